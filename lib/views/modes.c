/* Where the time went, by privilege level: user, kernel, hypervisor or guest. */
#include "columns/groups.h"
#include "table/leaders.h"
#include "views/view.h"
enum {
    SHARE_COLUMN,
    SAMPLES_COLUMN,
    PERIOD_COLUMN,
    GROUP_COLUMNS
};

static const struct column_spec columns[GROUP_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},
    {"period", NULL, COLUMN_COUNT},
};

static void request(struct view_run *run)
{
    view_consume(run, &amounts_consumer, NULL);
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, GROUP_COLUMNS);
    add_group_columns(table, &run->grouping);
    table->weight = PERIOD_COLUMN;
    table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
    const struct groups *groups = consumer_result(&run->consumer);
    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    groups_each (key, groups) {
        const struct amount *amount = groups_value(groups, key);
        if (!leaders_admit(&leaders, group_event(key), amount->weight, amount->samples))
            continue;
        size_t row = add_group_row(table, GROUP_COLUMNS, &run->grouping, run->symbols, key);
        table_set(table, row, SAMPLES_COLUMN, amount->samples);
        table_set(table, row, PERIOD_COLUMN, amount->weight);
    }
    return table->columns.items[table_find_column(table, "mode")].cells;
}

const struct view modes_view = {
    .name = "modes",
    .title = "Samples by privilege level",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_EVENT,
    .suits = HAS_MODE,
    .lack = "samples that say in which mode they were taken",
    .remedy = "perf record -- COMMAND",
    .summary_rank = 90,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .fixed_group_keys = GROUP_KEYS(GROUP_MODE),
    .request = request,
    .finish = finish,
};
