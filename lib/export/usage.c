#include "export/usage.h"

#include "symbols/elf_file.h"

enum {
    LISTED_RESTS = 6
};

struct rest {
    char *label;
    u64 count;
};

struct rests {
    VEC(struct rest) list;
};

static size_t count_reasons(const struct export_run *run)
{
    return REASON_COUNT + run->catalog->modules.count;
}

struct usage usage_for(struct export_run *run)
{
    size_t modules = run->catalog->modules.count;
    struct usage usage = {run, xcalloc(modules, sizeof *usage.matches),
                          xcalloc(count_reasons(run), sizeof *usage.unused)};
    for (u32 module = 0; module < modules; module++)
        usage.matches[module] = target_match(run->target, module);
    return usage;
}

void usage_free(struct usage *usage)
{
    free(usage->matches);
    free(usage->unused);
}

u64 usage_total(const struct usage *usage)
{
    u64 all = usage->used;
    for (size_t reason = 0; reason < count_reasons(usage->run); reason++)
        all += usage->unused[reason];
    return all;
}

static char *describe_reason(const struct usage *usage, size_t reason)
{
    static const char *const labels[REASON_COUNT] = {
        [REASON_WRONG_PATH] = "on a wrong path, never retired",
        [REASON_NOT_TAKEN] = "not taken",
        [REASON_KERNEL] = "to, from or in the kernel",
        [REASON_EXIT] = "leaving it",
        [REASON_OUTSIDE_CODE] = "outside its code",
    };
    if (reason < REASON_COUNT)
        return xstrdup(labels[reason]);
    u32 number = (u32)(reason - REASON_COUNT);
    const struct module *module = catalog_module(usage->run->catalog, number);
    if (usage->matches[number] == TARGET_OTHER_BUILD)
        return xasprintf("in another build of it (build id %s)",
                         build_id_text(&module->build_id).digits);
    return module->kind == MODULE_KIND_NONE  ? xstrdup("outside any mapped file")
           : module->kind == MODULE_KIND_JIT ? xstrdup("in generated code")
                                             : xasprintf("in %s", module->path);
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct rest *)a)->label, ((const struct rest *)b)->label);
}

static int compare_rests(const void *a, const void *b)
{
    int order = COMPARE(((const struct rest *)b)->count, ((const struct rest *)a)->count);
    return order ? order : compare_labels(a, b);
}

/* Largest first. Equal labels are added up, which leaves entries with no count at the end. */
static void list_rests(const struct usage *usage, struct rests *rests)
{
    for (size_t reason = 0; reason < count_reasons(usage->run); reason++)
        if (usage->unused[reason])
            vec_push(&rests->list,
                     (struct rest){describe_reason(usage, reason), usage->unused[reason]});
    vec_sort(&rests->list, compare_labels);
    vec_each (rest, &rests->list) {
        if (rest > rests->list.items && !compare_labels(rest - 1, rest)) {
            rest->count += rest[-1].count;
            rest[-1].count = 0;
        }
    }
    vec_sort(&rests->list, compare_rests);
}

static void put_rests(struct buffer *out, const struct usage *usage)
{
    struct rests rests = {0};
    list_rests(usage, &rests);
    u64 elsewhere = 0;
    for (size_t i = 0; i < rests.list.count; i++) {
        struct rest *rest = &rests.list.items[i];
        if (i < LISTED_RESTS && rest->count) {
            put_text(out, i ? "; " : "");
            put_grouped(out, rest->count);
            put_format(out, " %s", rest->label);
        } else {
            elsewhere += rest->count;
        }
        free(rest->label);
    }
    if (elsewhere) {
        put_text(out, "; ");
        put_grouped(out, elsewhere);
        put_text(out, " elsewhere");
    }
    vec_free(&rests.list);
}

bool explain_no_usage(const struct usage *usage, const char *one, struct error *error)
{
    const struct target *target = usage->run->target;
    AUTO_BUFFER rests = {0};
    put_rests(&rests, usage);
    return fail(error, "the export would be empty: no %s is in %s (build id %s): %s", one,
                target->path,
                target->build_id.size ? build_id_text(&target->build_id).digits : "none",
                buffer_text(&rests));
}

void remark_on_usage(const struct usage *usage, const char *one, const char *many,
                     const char *ending)
{
    u64 all = usage_total(usage);
    AUTO_BUFFER text = {0}, rests = {0};
    put_grouped(&text, usage->used);
    put_text(&text, " of ");
    put_quantity(&text, all, one, many);
    struct notes *remarks = &usage->run->remarks;
    remark(remarks, "%s: used %s (%.1f%%)%s", usage->run->target->path, buffer_text(&text),
           100.0 * (double)usage->used / (double)all, ending);
    put_rests(&rests, usage);
    if (rests.size)
        remark(remarks, "the rest: %s", buffer_text(&rests));
}
