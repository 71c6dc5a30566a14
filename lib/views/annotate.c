/* A row for each instruction of the chosen functions. Every event has the same rows. */
#include "views/annotate_rows.h"

static bool check(const struct settings *settings, struct error *error)
{
    static const char *const syntaxes[] = {"intel", "att", NULL};
    return settings_choice(settings, "syntax", syntaxes, &(unsigned){0}, error);
}

static bool finish(struct view_run *run, struct table *table)
{
    struct choice choice = choose_code(run, &table->notes);
    add_instruction_rows(run, table, &choice);
    choice_free(&choice);
    return table->rows.count;
}

const struct view annotate_view = {
    .name = "annotate",
    .title = "Instructions",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_IP | HAS_PLACE | HAS_BRANCHES,
    .filters_rows = true,
    .orders_itself = true,
    .fixed_group_keys = GROUP_KEYS(GROUP_INSTRUCTION),
    .check = check,
    .request = request_instruction_rows,
    .finish = finish,
};
