#include "tests/fuzz/targets.h"

#include "base/types.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

#define EVERYTHING                                                                        \
    "info", "info --format json", "dump --flow", "dump --flow --format jsonl", "report",  \
        "report --format html", "report --format json --by thread,cpu,dso",               \
        "report --view modes --format csv", "export --to edges", "export --to trace",     \
        "export --to pprof", "export --to folded", "report --view tree",                  \
        "report --view callers --symbol * --under *", "report --view offcpu --by thread", \
        "report --view counters --by time,function --time 10%,90%"

#define BRANCHES                                                                          \
    "report --view branches --format csv", "report --view blocks", "report --view calls", \
        "report --view paths --format json", "report --view mispredicts --by line",       \
        "report --view loops", "report --view branches --by function", "annotate",        \
        "annotate * --format json"

#define OPTIMIZERS                                                               \
    "export --to bolt", "export --to llvm", "export --to afdo --gcc-version 16", \
        "export --to sampleprof", "export --to lcov"

#define SCRIPT                                                                              \
    "script --show-mmap-events --show-task-events --show-switch-events --show-lost-events", \
        "script -F ip,sym,dso,srcline,brstack,brstacksym,brstackoff"

#define SYMBOLS                                                                          \
    "dump", "report --view functions --by line", "report --view branches --format json", \
        "script -F ip,sym,symoff,dso,srcline", "report --view functions --inline"

#define MEMORY                                                            \
    "report --view memory --by data,page,level", "report --view sharing", \
        "report --view sharing --format json"

#define DEMO "--binary demo -i input"
#define PT_CLOCK "--tsc-hz 2000000000 --tsc-ctc-ratio 100/2 --nominal-ratio 24"

static const struct fuzz_target targets[] = {
    {"perf", "input", LIST(EVERYTHING, BRANCHES, MEMORY, SCRIPT, OPTIMIZERS), LIST(DEMO)},
    {"perf-feed", "input", LIST(EVERYTHING, SCRIPT, "report --view counters"),
     LIST("--buffer 1K " DEMO, "--buffer 1K --binary demo -i -", "--buffer 4K --spool -i -")},
    {"perf-payloads", "input",
     LIST(EVERYTHING, "script", "report --view memory", "report --view fetch", "dump --imc",
          "dump --ibs", "dump --pt --packets", "dump --spe --packets"),
     LIST(DEMO)},
    {"tracepoint", "input",
     LIST("info", "buildid-list", "dump --common-fields", "dump --format jsonl",
          "report --view tracepoints", "report --view offcpu", "script", "export --to trace"),
     LIST("input")},
    {"imc", "input", LIST(EVERYTHING),
     LIST("input", "--imc input", "--imc --salvage input",
          "--imc --salvage --power9 --imc-buffer-size 512 --timebase-hz 1 input")},
    {"ibs", "input", LIST(EVERYTHING, MEMORY, "report --view fetch"),
     LIST("input", "--ibs input", "--ibs --word-size 4 --cpu-model k10 input",
          "--ibs --word-size 8 --branch-target yes --cpu-model zen4 input")},
    {"pt", "input",
     LIST(EVERYTHING, BRANCHES, "dump --packets", "dump --packets --format jsonl",
          "report --view interrupts", "report --view irqoff", "report --view durations",
          "script --call-trace", "script --insn-trace --last 100", "script --itrace=bi1use"),
     LIST("--pt " DEMO, "--pt --pt-cpu 6/94 --pt-filter 0x401000/0x200 " PT_CLOCK " " DEMO,
          "--pt --pt-cpu 6/85 " PT_CLOCK " input")},
    {"spe", "input",
     LIST(EVERYTHING, BRANCHES, OPTIMIZERS, "dump --packets", "dump --packets --format jsonl",
          MEMORY, "script -F tid,addr,weight,data_src,phys_addr"),
     LIST("--spe " DEMO, "--spe --spe-cpu neoverse-n1 --spe-hz 25000000 " DEMO,
          "--spe --spe-cpu hip12 --spe-hz 1 input")},
    {"code", "memory", LIST("dump --flow", "report --view blocks", "report --view durations"),
     LIST("--binary memory@0x1000 wander.pt", "--binary memory wander.pt")},
    {"lbr", "input", LIST(EVERYTHING, BRANCHES),
     LIST("input", "--lbr --binary demo input", "--lbr --lbr-layout haswell input",
          "--lbr --lbr-layout zen4 input")},
    {"edges", "input", LIST(EVERYTHING, BRANCHES, OPTIMIZERS), LIST(DEMO)},
    {"saved", "input",
     LIST("diff", "diff --offsets --format json", "diff --fail-above 1 --format csv",
          "diff --absolute --fail-above 1", "diff --inclusive --format json",
          "diff --absolute --inclusive --top 2", "diff --absolute --view tree --format csv",
          "diff --format html"),
     LIST("input input", "input saved.json", "--binary demo mixed.data input")},
    {"listing", "perf-100.map", LIST(SYMBOLS),
     LIST("--kallsyms perf-100.map mixed.data", "--binary perf-100.map mixed.data")},
    {"elf", "in/demo",
     LIST(SYMBOLS, OPTIMIZERS, "annotate --all", "report --view loops",
          "report --view memory --by data accesses.data"),
     LIST("--binary in/demo -i mixed.data", "--binary in/demo -i mixed.data --vmlinux in/demo")},
    {"jitdump", "jit-100.dump", LIST(SYMBOLS, "info"), LIST("--binary jit-100.dump jit.data")},
    {"apk", "base.apk", LIST(SYMBOLS, "info"), LIST("--binary base.apk apk.data")},
};

const struct fuzz_target *find_fuzz_target(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
        if (!strcmp(targets[i].name, name))
            return &targets[i];
    return NULL;
}
