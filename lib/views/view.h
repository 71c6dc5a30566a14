/*
 * A view takes aggregates in and gives one table out. It asks what samples had, never where they
 * came from, and it prints nothing. A new view is one file and one line in registry.c.
 */
#pragma once

#include "aggregate/aggregates.h"
#include "aggregate/groups.h"
#include "code/instruction.h"
#include "table/table.h"

#define BRANCH_REMEDY "perf record -j any,u,save_type -- COMMAND"
#define STACK_REMEDY "perf record -g -- COMMAND"
#define HAS_STACK (HAS_CHAIN | HAS_USER_STATE)

/* One view in one query. */
struct view_run {
    struct symbols *symbols;
    const struct settings *settings;
    unsigned jobs;
    struct aggregates *shared;
    struct grouping grouping;

    size_t shown;       /* if not 0, only this many of each event's heaviest rows will be shown */
    bool is_implied;    /* the user did not name it: it is part of a summary or a page */
    bool is_compared;   /* only its keys, weights and observations will be read */
    bool may_use_arcs;  /* and all its rows, by a reader that takes them as table/arcs.h has them */
    bool is_for_people; /* as text or HTML */
    bool is_on_screen;  /* in the text summary, which no program reads */
    bool is_on_page;    /* in HTML, whose reader can sort the rows by another column */
    bool has_selection; /* --dso or --symbol was given */
    /* For a view that `matches_stacks`, or after `choose_places`; NULL without --symbol. */
    bool (*is_chosen)(const void *context, struct function function);
    void *chosen_context;
    /* For a view that `filters_rows` and must do so itself: keeps those of the places that --dso
     * and --symbol accept, in their order, and returns their number. Give it all at once. */
    size_t (*choose_places)(void *context, struct place *places, size_t count);
    /* That of the first recording which names one, for code that is in no ELF file. */
    enum instruction_set instruction_set;

    /* For an aggregate that only this view has. */
    struct consumer consumer;
    struct group_setup group_setup;
};

struct view {
    const char *name;
    const char *title; /* above its table and in --help */
    const struct option_spec *options;

    u32 kinds;          /* of the samples that it is about */
    u32 needs;          /* it is about those that have any of these HAS_* bits, and every edge */
    u32 suits;          /* it is suggested only if the totals have also seen all of these */
    const char *lack;   /* completes "this input has no ..." */
    const char *remedy; /* the command line that records what it needs */

    /* Unless it has one of these, --dso and --symbol choose samples by their instruction. */
    bool filters_rows;   /* they choose rows, by any of their places, unless rows are groups */
    bool matches_stacks; /* --symbol names functions anywhere on the stack */

    bool orders_itself; /* it chooses and orders its rows, and works out their totals */
    bool is_tree;
    bool has_event_columns; /* it compares events, so its columns are known only after the scan */
    unsigned text_rows;     /* the default of --top as text, if not the usual one */
    unsigned summary_rank;  /* the summary shows the lowest ranks that have rows; 0: never */
    bool is_screen_extra;   /* the text summary ends with it, beyond its share of tables */

    u32 group_keys;            /* GROUP_KEYS that --by and --sort may name */
    const char *default_group; /* what they default to */
    u32 fixed_group_keys;      /* always among the keys */
    bool groups_by_field;      /* any other word names a payload field */

    /* Optional: refuses bad values of its options. */
    bool (*check)(const struct settings *settings, struct error *error);
    /* Before the first scan: requires what it needs of the shared aggregates, or calls
     * view_consume. */
    void (*request)(struct view_run *run);
    /* Optional, after each scan: reads the recording once more. */
    void (*scan_again)(struct view_run *run, const struct scan *scan);
    /* Optional, after the last: refuses options that make no sense for these samples. */
    bool (*check_samples)(struct view_run *run, struct error *error);
    /*
     * Adds columns and rows, and names the table's weight, observations and share. Rows take the
     * catalog's event numbers. It is also called with empty aggregates, to learn the columns.
     * Returns false if the samples turned out to lack what the view needs.
     */
    bool (*finish)(struct view_run *run, struct table *table);
    /* Optional: adds to the rows that have been chosen, what would cost too much for all. */
    void (*refine)(struct view_run *run, struct table *table);
    /* Optional: frees the context of its consumer. */
    void (*release)(void *context);
};

/* A NULL `context` stands for the run's struct group_setup. */
static inline void view_consume(struct view_run *run, const struct consumer_type *type,
                                void *context)
{
    run->group_setup = (struct group_setup){&run->grouping, run->symbols};
    consumer_init(&run->consumer, type, context ? context : &run->group_setup, run->jobs);
}

static inline void view_run_free(const struct view *view, struct view_run *run)
{
    consumer_free(&run->consumer);
    if (view->release && run->consumer.context)
        view->release(run->consumer.context);
}

/* The details of a stack tree that people read. */
static inline unsigned readable_stacks(const struct view_run *run)
{
    return STACKS_BY_FUNCTION | (wants_inlined(run->settings, true) ? STACKS_WITH_INLINED : 0);
}

/* The clocks of several recordings may be unrelated. */
static inline bool has_one_clock(const struct view_run *run)
{
    return run->shared->totals.recordings == 1;
}

/* The entries of LBR call stacks are no executed branches, so only a view asked for by name lists
 * them. */
static inline unsigned call_stack_details(const struct view_run *run)
{
    return run->is_implied ? 0 : EDGES_CALL_STACKS;
}

/* Ends with NULL. */
extern const struct view *const all_views[];
/* The parts of the HTML report that --view does not offer. */
extern const struct view activity_view, flame_view, inverted_view, timeline_view, hot_lines_view,
    relatives_view, hot_code_view;
/* The timeline without calls, which take a scan of their own. */
extern const struct view event_timeline_view;
/* The `tree` view, of just the samples that the query's other views have asked for. */
extern const struct view companion_tree_view;

/* The table of `bsdecode annotate`, whose options are that command's. */
extern const struct view annotate_view;

/* Whether the samples have the kind of data that the view is about. */
bool view_suits(const struct view *view, const struct totals *totals);
