#include "export/exporter.h"

enum {
    LISTED_EVENTS = 5
};

extern const struct exporter bolt_exporter, llvm_exporter, pprof_exporter, folded_exporter,
    trace_exporter, edges_exporter;

const struct exporter *const *all_exporters(void)
{
    static const struct exporter *const exporters[] = {
        &bolt_exporter,  &llvm_exporter, &pprof_exporter, &folded_exporter, &trace_exporter,
        &edges_exporter, NULL,
    };
    return exporters;
}

void export_remark(struct export_run *run, struct buffer *text)
{
    vec_push(&run->remarks, xstrdup(buffer_text(text)));
    text->size = 0;
}

void export_remark_count(struct export_run *run, const char *what, u64 count)
{
    if (!count)
        return;
    AUTO_BUFFER text = {0};
    put_format(&text, "%s: ", what);
    put_grouped(&text, count);
    export_remark(run, &text);
}

bool export_lacks(const struct export_run *run, const char *lack, const char *remedy,
                  struct error *error)
{
    if (!filter_is_empty(run->filter))
        return fail(error, "the export would be empty: no %s match the filters", lack);
    return fail(error, "the export would be empty: the input has no %s; record with: %s", lack,
                remedy);
}

bool largest_event(const struct catalog *catalog, const u64 *amounts, u32 *event)
{
    const char *const *names = catalog->events.items;
    *event = 0;
    for (u32 i = 1; i < catalog->events.count; i++)
        if (amounts[i] > amounts[*event] ||
            (amounts[i] == amounts[*event] && strcmp(names[i], names[*event]) < 0))
            *event = i;
    return catalog->events.count && amounts[*event];
}

bool export_choose_event(struct export_run *run, const u64 *amounts, const char *unit, u32 *event)
{
    if (!largest_event(run->catalog, amounts, event))
        return false;
    const char *const *names = run->catalog->events.items;
    AUTO_BUFFER text = {0};
    put_format(&text, "events are never added together: chose %s, which has the most %s (",
               names[*event], unit);
    put_grouped(&text, amounts[*event]);
    put_text(&text, "), over");
    size_t others = 0;
    for (u32 i = 0; i < run->catalog->events.count; i++) {
        if (i == *event || !amounts[i] || others++ >= LISTED_EVENTS)
            continue;
        put_format(&text, "%s %s (", others > 1 ? "," : "", names[i]);
        put_grouped(&text, amounts[i]);
        put_char(&text, ')');
    }
    if (others > LISTED_EVENTS)
        put_format(&text, " and %zu more", others - LISTED_EVENTS);
    put_text(&text, "; --event chooses another");
    if (others)
        export_remark(run, &text);
    return true;
}
