#include "export/exporter.h"

enum {
    LISTED_EVENTS = 5
};

extern const struct exporter afdo_exporter, sampleprof_exporter, bolt_exporter, llvm_exporter,
    lcov_exporter, pprof_exporter, folded_exporter, trace_exporter, edges_exporter;

const struct exporter *const *all_exporters(void)
{
    static const struct exporter *const exporters[] = {
        &afdo_exporter,  &sampleprof_exporter, &bolt_exporter,  &llvm_exporter,  &lcov_exporter,
        &pprof_exporter, &folded_exporter,     &trace_exporter, &edges_exporter, NULL,
    };
    return exporters;
}

void export_recording(const struct exporter *exporter, struct export_run *run, struct scan scan)
{
    run->has_trace |= !!(scan.recording->offers & HAS_TRACE);
    run->has_flow |= !!(scan.recording->offers & HAS_TRANSFERS);
    filter_join_waits(run->filter, &run->shared.waits, &scan);
    filter_apply(run->filter, &scan,
                 KINDS(KIND_SAMPLE) | (exporter->stream ? KINDS(KIND_EVENT) : 0) |
                     (exporter->shows_calls ? KINDS(KIND_CALLS) : 0) |
                     aggregates_call_kinds(&run->shared, scan.recording),
                 exporter->filters_edges ? SYMBOLS_LATER : SYMBOLS_OF_INSTRUCTIONS);
    if (exporter->stream) {
        scan.derive = NULL;
        exporter->stream(run, scan);
        return;
    }
    if (!exporter->keeps_cores_apart) {
        cores_join(&run->cores, run->catalog, run->filter);
        scan.counted_events = cores_leaders(&run->cores);
    }
    struct consumers consumers = {0};
    aggregates_enlist(&run->shared, &consumers);
    scan_last_samples(scan, consumers.list.items, consumers.list.count);
    vec_free(&consumers.list);
    aggregates_scan_calls(&run->shared, scan, filter_of_calls(run->filter));
}

bool export_finish(const struct exporter *exporter, struct export_run *run, struct error *error)
{
    cores_remark(&run->cores, run->catalog, &run->remarks);
    bool is_done = exporter->finish(run, error);
    remark_on_waits(&run->shared.waits.doubts, &run->remarks);
    if (run->target && target_assumed_no_slide(run->target))
        remark(&run->remarks,
               "warning: %s was taken to have run where it was linked, since the recording lacks "
               "the kernel's address or the file its symbols; under KASLR, give that boot's "
               "--kallsyms, or --binary %s@0xSLIDE",
               run->target->path, run->target->path);
    return is_done;
}

void export_release(const struct exporter *exporter, struct export_run *run)
{
    if (exporter->release)
        exporter->release(run);
    aggregates_free(&run->shared);
    cores_free(&run->cores);
}

void remark_on_export(struct export_run *run, u64 count, const char *one, const char *many,
                      const char *link, u64 other_count, const char *other_one,
                      const char *other_many)
{
    AUTO_BUFFER first = {0}, second = {0};
    put_quantity(&first, count, one, many);
    put_quantity(&second, other_count, other_one, other_many);
    remark(&run->remarks, "exported %s %s %s", buffer_text(&first), link, buffer_text(&second));
}

bool export_lacks(const struct export_run *run, const char *lack, const char *remedy,
                  struct error *error)
{
    if (!filter_is_empty(run->filter))
        return fail(error, "the export would be empty: no %s match the filters", lack);
    if (run->has_flow)
        return fail(error, "the export would be empty: no calls were found in the trace; is its "
                           "code given, by --binary or --symfs?");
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
    AUTO_BUFFER text = {0};
    put_format(&text, "events are never added together: chose %s, which has the most %s (",
               export_event_name(run, *event), unit);
    put_grouped(&text, amounts[*event]);
    put_text(&text, "), over");
    size_t others = 0;
    for (u32 i = 0; i < run->catalog->events.count; i++) {
        if (i == *event || !amounts[i] || others++ >= LISTED_EVENTS)
            continue;
        put_format(&text, "%s %s (", others > 1 ? "," : "", export_event_name(run, i));
        put_grouped(&text, amounts[i]);
        put_char(&text, ')');
    }
    if (others > LISTED_EVENTS)
        put_format(&text, " and %zu more", others - LISTED_EVENTS);
    put_text(&text, "; --event chooses another");
    if (others)
        remark(&run->remarks, "%s", buffer_text(&text));
    return true;
}
