/* The cache lines that cores fight over, and under each the instructions that touch its bytes. */
#include "aggregate/false_sharing.h"
#include "columns/accesses.h"
#include "columns/places.h"
#include "table/leaders.h"
#include "views/view.h"

enum {
    SHARE_COLUMN,
    CONTENDED_COLUMN,
    HITM_COLUMN,
    MEAN_LATENCY_COLUMN,
    TOTAL_LATENCY_COLUMN,
    LOADS_COLUMN,
    STORES_COLUMN,
    ATOMICS_COLUMN,
    SHARING_COLUMN,
    FALSE_LOADS_COLUMN,
    TRUE_LOADS_COLUMN,
    LABEL_COLUMN,
    CACHE_LINE_COLUMN,
    PHYSICAL_COLUMN,
    PID_COLUMN,
    BYTE_COLUMN,
    SIZE_COLUMN,
    DATA_COLUMN,
    DATA_FILE_COLUMN,
    THREADS_COLUMN,
    CPUS_COLUMN,
    DEPTH_COLUMN,
    NUMBER_COLUMN,
    INSTRUCTION_COLUMNS,
};

static const struct column_spec columns[INSTRUCTION_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT, COLUMN_OPTIONAL},
    {"contended", "Contended", COLUMN_COUNT},
    {"hitm", NULL, COLUMN_COUNT},
    {"mean_latency", "Latency", COLUMN_REAL, COLUMN_OPTIONAL},
    {"total_latency", NULL, COLUMN_COUNT},
    {"loads", NULL, COLUMN_COUNT},
    {"stores", "Stores", COLUMN_COUNT},
    {"atomics", "Atomic", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"sharing", "Sharing", COLUMN_TEXT},
    {"false_sharing_loads", NULL, COLUMN_COUNT},
    {"true_sharing_loads", NULL, COLUMN_COUNT},
    {"position", "Cache line", COLUMN_TEXT, COLUMN_NO_DATA | COLUMN_BRANCHES | COLUMN_WHOLE},
    {"cache_line", NULL, COLUMN_HEX, COLUMN_KEY},
    {"physical_address", NULL, COLUMN_HEX},
    {"pid", NULL, COLUMN_ID},
    {"byte", NULL, COLUMN_ID},
    {"size", NULL, COLUMN_COUNT},
    {"data", "Data", COLUMN_TEXT},
    {"data_file", NULL, COLUMN_TEXT},
    {"threads", "Threads", COLUMN_TEXT, COLUMN_WHOLE},
    {"cpus", "CPUs", COLUMN_TEXT, COLUMN_WHOLE | COLUMN_OPTIONAL},
    {"depth", NULL, COLUMN_COUNT, COLUMN_NO_DATA},
    {"number", NULL, COLUMN_ID, COLUMN_NO_DATA},
};

enum {
    ACCESSES_FOR_PEOPLE = 12, /* under each line */
    IDS_FOR_PEOPLE = 9,       /* characters of a list of threads or CPUs */
};

static void request(struct view_run *run)
{
    struct sharing *sharing = NEW(struct sharing);
    sharing->symbols = run->symbols;
    view_consume(run, &contention_consumer, sharing);
}

static void scan_again(struct view_run *run, const struct scan *scan)
{
    sharing_scan_again(run->consumer.context, *scan);
}

static void release(void *sharing)
{
    sharing_free(sharing);
    free(sharing);
}

static struct access_sums sums_of(const struct shared_line *stretch)
{
    struct access_sums sums = {0};
    for (size_t i = 0; i < stretch->count; i++)
        add_access_sums(&sums, &stretch->accesses[i].sums);
    return sums;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const i32 *)a, *(const i32 *)b);
}

/* 3,5-8, as --tid and --cpu take it. People get a count in place of a long list. */
static void set_ids(const struct view_run *run, struct table *table, size_t row, size_t column,
                    const struct shared_line *stretch)
{
    VEC(i32) ids = {0};
    for (const struct line_access *each = stretch->accesses;
         each < stretch->accesses + stretch->count; each++) {
        i32 id = column == THREADS_COLUMN ? each->key.tid : each->key.cpu;
        if (id != NO_ID)
            vec_push(&ids, id);
    }
    vec_sort(&ids, compare_ids);
    AUTO_BUFFER text = {0};
    u64 distinct = 0;
    for (size_t first = 0, last; first < ids.count; first = last + 1) {
        for (last = first; last + 1 < ids.count && (i64)ids.items[last + 1] - ids.items[last] <= 1;)
            last++;
        put_format(&text, "%s%d", first ? "," : "", ids.items[first]);
        if (ids.items[last] != ids.items[first])
            put_format(&text, "-%d", ids.items[last]);
        distinct += (u64)((i64)ids.items[last] - ids.items[first]) + 1;
    }
    if (run->is_for_people && text.size > IDS_FOR_PEOPLE && distinct > 1) {
        text.size = 0;
        put_format(&text, "%" PRIu64 " %s", distinct,
                   column == THREADS_COLUMN ? "threads" : "CPUs");
    }
    table_set_text(table, row, column, text.size ? buffer_text(&text) : NULL);
    vec_free(&ids);
}

/* What a line and its accesses both show. */
static void set_sums(struct table *table, size_t row, const struct access_sums *sums)
{
    table_set(table, row, CONTENDED_COLUMN, sums->contended);
    table_set(table, row, HITM_COLUMN, sums->hitm);
    table_set_ratio(table, row, MEAN_LATENCY_COLUMN, sums->latency, sums->timed);
    if (sums->timed)
        table_set(table, row, TOTAL_LATENCY_COLUMN, sums->latency);
    table_set(table, row, LOADS_COLUMN, sums->loads);
    table_set(table, row, STORES_COLUMN, sums->stores);
    if (sums->atomics)
        table_set(table, row, ATOMICS_COLUMN, sums->atomics);
    table_set(table, row, CACHE_LINE_COLUMN, sums->virtual_line);
}

/* Loads and stores are often separate events, so all rows go under the one with the most loads. */
static u32 chief_event(const struct sharing *sharing)
{
    u32 chief = 0;
    for (u32 event = 0; event < sharing->contended_by_event.count; event++)
        if (sharing->contended_by_event.items[event] > sharing->contended_by_event.items[chief])
            chief = event;
    return chief;
}

static void remark_on_lines(struct table *table, const struct sharing *sharing)
{
    if (sharing->lines.count)
        remark(&table->notes, "A contended load took its line from another core's cache. "
                              "Latencies are theirs, in cycles.");
    else if (!sharing->has_snoops)
        remark(&table->notes, "No load says whether another core had its line. Either none had, or "
                              "this processor does not tell.");
    else if (!sharing->without_address)
        remark(&table->notes, "No sampled load took its line from another core's cache.");
    remark_count(&table->notes, "Contended loads without a data address", sharing->without_address,
                 "; record with -d.");
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, INSTRUCTION_COLUMNS);
    add_place_columns(table, "", "Instruction", SHOW_LINE);
    for (size_t column = INSTRUCTION_COLUMNS; column < table->columns.count; column++)
        table->columns.items[column].spec.flags &= ~(unsigned)(COLUMN_KEY | COLUMN_BRANCHES);
    table->weight = table->observations = CONTENDED_COLUMN;
    table->share = SHARE_COLUMN;

    struct sharing *sharing = run->consumer.context;
    sharing_seal(sharing);
    remark_on_lines(table, sharing);
    u32 event = chief_event(sharing);
    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    vec_each (line, &sharing->lines) {
        struct access_sums sums = sums_of(line);
        if (!leaders_admit(&leaders, event, sums.contended, sums.contended))
            continue;
        size_t row = table_add_row(table, event);
        set_sums(table, row, &sums);
        table_set(table, row, NUMBER_COLUMN, (u64)(line - sharing->lines.items));
    }
    return true;
}

static void describe_line(const struct view_run *run, struct table *table, size_t row,
                          const struct shared_line *line)
{
    struct line_key key = line->accesses->key.line;
    if (key.space == SPACE_PHYSICAL)
        table_set(table, row, PHYSICAL_COLUMN, key.address);
    else if (key.space <= INT32_MAX)
        table_set(table, row, PID_COLUMN, key.space);
    AUTO_FREE char *label = xasprintf("0x%" PRIx64, table_get(table, row, CACHE_LINE_COLUMN));
    table_set_text(table, row, LABEL_COLUMN, label);

    struct sharing_votes votes = judge_sharing(line);
    table_set(table, row, FALSE_LOADS_COLUMN, votes.of_false);
    table_set(table, row, TRUE_LOADS_COLUMN, votes.of_true);
    if (votes.of_false || votes.of_true)
        table_set_text(table, row, SHARING_COLUMN,
                       votes.of_true > votes.of_false ? "true" : "false");

    const struct line_access *busiest = line->accesses;
    for (size_t i = 1; i < line->count; i++)
        if (line->accesses[i].sums.contended > busiest->sums.contended)
            busiest = &line->accesses[i];
    set_datum(table, row, DATA_COLUMN, run->symbols, whole_datum(busiest->sums.data));
    set_ids(run, table, row, THREADS_COLUMN, line);
    set_ids(run, table, row, CPUS_COLUMN, line);
}

/* One instruction's accesses to one byte, by all threads. */
struct site {
    struct shared_line stretch;
    struct access_sums sums;
};

struct sites {
    VEC(struct site) list;
};

static void find_sites(struct sites *sites, const struct shared_line *line)
{
    for (const struct line_access *each = line->accesses; each < line->accesses + line->count;
         each++) {
        if (each == line->accesses || each->key.byte != each[-1].key.byte ||
            !same_place(key_place(each->key.instruction), key_place(each[-1].key.instruction)))
            vec_push(&sites->list, (struct site){{each}});
        vec_last(&sites->list)->stretch.count++;
        add_access_sums(&vec_last(&sites->list)->sums, &each->sums);
    }
}

static int in_line_order(const void *a, const void *b)
{
    return COMPARE(((const struct site *)a)->stretch.accesses,
                   ((const struct site *)b)->stretch.accesses);
}

static int busiest_first(const void *left, const void *right)
{
    const struct access_sums *a = &((const struct site *)left)->sums;
    const struct access_sums *b = &((const struct site *)right)->sums;
    int order = COMPARE(b->contended + b->stores, a->contended + a->stores);
    return order ? order : in_line_order(left, right);
}

/* Returns how many it left out. */
static size_t keep_busiest(struct sites *sites, size_t most)
{
    size_t count = sites->list.count;
    if (count <= most)
        return 0;
    vec_sort(&sites->list, busiest_first);
    sites->list.count = most;
    vec_sort(&sites->list, in_line_order);
    return count - most;
}

static size_t add_site_row(const struct view_run *run, struct table *table, u32 event,
                           const struct site *site)
{
    const struct access_key *key = &site->stretch.accesses->key;
    size_t row = table_add_row(table, event);
    set_sums(table, row, &site->sums);
    table_set(table, row, DEPTH_COLUMN, 1);
    table_set(table, row, BYTE_COLUMN, key->byte);
    if (site->sums.size)
        table_set(table, row, SIZE_COLUMN, site->sums.size);
    AUTO_FREE char *label = xasprintf("+0x%" PRIx64, key->byte);
    table_set_text(table, row, LABEL_COLUMN, label);
    set_datum(table, row, DATA_COLUMN, run->symbols, site->sums.data);
    set_ids(run, table, row, THREADS_COLUMN, &site->stretch);
    set_ids(run, table, row, CPUS_COLUMN, &site->stretch);
    set_instruction(table, row, INSTRUCTION_COLUMNS, run->symbols, key_place(key->instruction));
    return row;
}

static void refine(struct view_run *run, struct table *table)
{
    const struct sharing *sharing = run->consumer.context;
    table->depth = DEPTH_COLUMN;
    table->parts_name = "accesses";
    VEC(size_t) order = {0};
    struct sites sites = {0};
    size_t left_out = 0;
    for (size_t row = 0, rows = table->rows.count; row < rows; row++) {
        const struct shared_line *line =
            &sharing->lines.items[table_get(table, row, NUMBER_COLUMN)];
        describe_line(run, table, row, line);
        vec_push(&order, row);
        sites.list.count = 0;
        find_sites(&sites, line);
        left_out += run->is_for_people ? keep_busiest(&sites, ACCESSES_FOR_PEOPLE) : 0;
        vec_each (site, &sites.list)
            vec_push(&order, add_site_row(run, table, table->rows.items[row], site));
    }
    table_select(table, order.items, order.count);
    remark_count(&table->notes, "Rarer accesses that only JSON and CSV list", left_out, ".");
    vec_free(&sites.list);
    vec_free(&order);
}

const struct view sharing_view = {
    .name = "sharing",
    .title = "Contended cache lines",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_MEMORY,
    .lack = "sampled loads or stores",
    .remedy = "perf c2c record -- COMMAND",
    .request = request,
    .scan_again = scan_again,
    .finish = finish,
    .refine = refine,
    .release = release,
};
