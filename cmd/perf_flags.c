#include "cmd/perf_flags.h"

#include "base/text.h"

#define TABLES "report annotate diff"
#define READERS TABLES " script"

static const struct perf_flag flags[] = {
    {TABLES, "stdio"},
    {TABLES, "stdio2"},
    {TABLES, "force", 'f'},
    {TABLES, "demangle"},
    {"report browse", "no-children"},
    {"browse", "tui"},
    {"browse", "force", 'f'},
    {"report annotate", "show-nr-samples"},
    {"annotate", "print-line", 'l'},
    {"annotate", "source"},

    {"report browse diff", "branch-stack", 'b', .option = "view", "branches"},
    {"report browse", "mem-mode", .option = "view", "memory"},
    {"report browse", "children", .option = "sort", "inclusive"},
    {TABLES " browse", "dsos", 'd', .option = "dso"},
    {"report browse", "comms", 'c', .option = "comm"},
    {"diff", "comms", 'C', .option = "comm"},
    {"report browse diff", "symbols", 'S', .option = "symbol"},
    {"annotate", "symbol", 's', .option = "symbol"},
    {"report annotate browse", "cpu", 'C', .option = "cpu"},
    {"report annotate browse", "vmlinux", 'k', .option = "vmlinux"},
    {"annotate browse", "disassembler-style", 'M', .option = "syntax"},
    {"annotate", "no-source", .option = "show", "instructions"},

    {"report", "call-graph", 'g',
     "use --view tree for the call tree, --view callers for each function's callers, or --view "
     "functions for a flat list"},
    {"report", "inverted", 'G', "use --view tree"},
    {"report", "branch-history", .advice = "use --view paths"},
    {"report", "total-cycles", .advice = "use --view blocks"},
    {"report", "group", .advice = "use --view counters"},
    {"report", "hierarchy", 'H', "use --by, as in --by comm,dso,symbol"},
    {"report", "threads", 'T', "use --by thread"},
    {"report", "parent", 'p', "use --under NAME"},
    {"report", "time-quantum", .advice = "use --by time --interval TIME"},
    {"report", "itrace", .advice = "an instruction trace is decoded without it"},
    {"report annotate", "percent-limit", .advice = "use --top N"},
    {"report", "fields", 'F', "use --by to choose the rows, and --format csv for every column"},
    {"report diff", "field-separator", 't', "use --format csv"},
    {"report annotate", "show-total-period", .advice = "use --format csv, which has every column"},
    {"report annotate", "tui", .advice = "use bsdecode browse"},
    {"report annotate", "gtk", .advice = "use report --format html for a page to explore"},
    {"diff", "compute", 'c', "shares are compared, or amounts with --absolute"},
    {"report script", "header", .advice = "use bsdecode info"},
    {"report script", "header-only", .advice = "use bsdecode info"},
    {"report script", "show-info", 'I', "use bsdecode info"},
    {"report", "stats", .advice = "use bsdecode info"},
    {READERS, "verbose", 'v', "bsdecode info says what was lost, and where symbols came from"},
    {READERS, "dump-raw-trace", 'D', "use bsdecode dump"},
    {TABLES, "quiet", 'q', "warnings go to standard error, which can be redirected"},
};

static bool applies(const struct perf_flag *flag, const char *command)
{
    struct span rest = span_of(flag->commands);
    for (struct span word; (word = span_next_word(&rest, " ")).size;)
        if (span_equals(word, command))
            return true;
    return false;
}

const struct perf_flag *find_perf_flag(const char *command, struct span name, char letter)
{
    for (const struct perf_flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
        if ((letter ? flag->letter == letter : span_equals(name, flag->name)) &&
            applies(flag, command))
            return flag;
    return NULL;
}
