"""`script` and `buildid-list` beside perf, on real recordings and on ones made now.

Each difference that is let pass is one that docs/script.md lists.
"""

import re
import subprocess
from pathlib import Path

import pytest

from support.harness import manifest, require_tool
from support.live import drop_stacks_that_perf_loses
from support.script_text import parse_samples

KERNEL = "[kernel.kallsyms]"
UNKNOWN = "[unknown]"

# perf 6.1 fails on these.
UNREAD = {
    "autofdo/hierarchical_discriminator_test.x86_64.perf.data", "covlizer/perf.data",
    "kitscript/perf.data", "linux-perf-data/fibo.compressed2.pipe.data",
    "linux-perf-data/sleep.compressed.data", "linux-perf-data/sleep.compressed2.pipe.data",
    "linux-perf-data/sleep.data", "linuxtracepoints/perf.data", "quipper/perf.data.piped.host-3.2",
    "quipper/perf.data.piped.intel_pt-4.14", "simpleperf/perf_with_big_trace_data.data",
    "simpleperf/perf_with_trace_offcpu_v2.data", "simpleperf/perf_with_tracepoint_event.data",
    "simpleperf/perf_with_tracepoint_event_dynamic_field.data",
}
HIDES_KERNEL_ADDRESS = "simpleperf/perf_b.data"
STORES_SYMBOLS = "simpleperf/perf_with_add_counter.data"
READ = [entry for entry in manifest("perf") if entry.name not in UNREAD]

WORKLOAD = """
#include <stdlib.h>
static volatile long total;
void leaf(int n) { for (int i = 0; i < n; i++) total += i; }
void middle(void) { leaf(20000); free(malloc(100)); total++; }
int main(void) { for (int i = 0; i < 3000; i++) middle(); return 0; }
"""


@pytest.fixture
def both(bsdecode, perf, tmp_path):
    """Runs `script` of perf and then ours, with no symbols to find."""
    def run(path, *flags, theirs=(), ours=()):
        shared = ["script", "-f", "--no-itrace", "--symfs", tmp_path, "-i", path, *flags]
        return perf(*shared, *theirs).stdout, bsdecode(*shared, *ours).stdout

    return run


def same_comm(theirs, ours, tid):
    """perf forgets the name of a thread that has exited."""
    return theirs in (ours, f":{tid}")


def same_dso(theirs, ours):
    module = re.fullmatch(r".*/(.*)\.ko(\.\w+)?", ours)
    return (theirs == ours
            or bool(module) and theirs == f"[{module[1].replace('-', '_')}]"
            or ours == KERNEL and "vmlinux" in theirs)


def is_kernel(dso):
    return dso == KERNEL or dso.endswith(".ko")


def check_instruction(entry, theirs, ours):
    """perf looks for the address only in the half that the sample's mode names."""
    for expected, frame in zip(theirs.frames, ours.frames, strict=True):
        skidded = expected.dso == UNKNOWN and is_kernel(frame.dso) != (theirs.mode == "K")
        hidden = entry.name == HIDES_KERNEL_ADDRESS and (theirs.mode, frame.dso) == ("K", KERNEL)
        assert frame.address == expected.address
        assert frame.symbol == expected.symbol or entry.name == STORES_SYMBOLS
        assert same_dso(expected.dso, frame.dso) or skidded or hidden, (theirs, ours)


def samples_side_by_side(entry, texts):
    theirs, ours = map(parse_samples, texts)
    assert len(ours) == entry.samples * (2 if "sample-read" in entry.features else 1)
    return zip(theirs, ours, strict=True)


@pytest.mark.parametrize("entry", READ)
def test_default_fields(both, entry):
    texts = both(entry.path, "-G", "--ns", "-F", "+pid", theirs=["-F", "+misc"],
                 ours=["-F", "-retire_lat"])
    has_own_names = entry.features & {"simpleperf", "hiperf"}
    for theirs, ours in samples_side_by_side(entry, texts):
        assert (ours.pid, ours.tid, ours.cpu, ours.time) == (theirs.pid, theirs.tid, theirs.cpu,
                                                             theirs.time)
        assert same_comm(theirs.comm, ours.comm, ours.tid)
        assert ours.period == theirs.period
        assert ours.event == theirs.event or has_own_names
        if ours.period is not None:
            check_instruction(entry, theirs, ours)
            # The words for a memory level changed after perf 6.1.
            assert numbers(ours.middle) == numbers(theirs.middle)


def numbers(words):
    return [word for word in words if re.fullmatch("[0-9a-f]+", word)]


def check_chain(theirs, ours, has_own_symbols=False):
    for expected, frame in zip(theirs, ours, strict=True):
        if expected.dso == UNKNOWN and is_kernel(frame.dso):
            assert frame.address == expected.address
            continue
        # perf 6.1 prints offsets in the file, where 6.12 prints addresses.
        assert expected.address in (frame.address, frame.offset)
        assert frame.symbol == expected.symbol or has_own_symbols
        assert same_dso(expected.dso, frame.dso)


@pytest.mark.parametrize("entry", [entry for entry in READ if "callchain" in entry.features])
def test_call_chains(both, entry):
    texts = both(entry.path, "--max-stack", 1000, "-F", "comm,pid,tid,event,ip,sym,dso",
                 ours=["-F", "+dsoff"])
    for theirs, ours in samples_side_by_side(entry, texts):
        if theirs.frames:
            check_chain(theirs.frames, ours.frames, entry.name == STORES_SYMBOLS)
        else:
            assert len(ours.frames) == 1


@pytest.mark.parametrize("entry", [entry for entry in READ if entry.branches])
def test_branch_stacks(both, entry):
    theirs, ours = both(entry.path, "-G", "-F", "pid,ip,brstack")
    assert ours.count("/0x") >= entry.branches
    speculation = re.compile(r"/(-|[A-Z_]+_PATH) ")  # new since perf 6.1
    for expected, line in zip(theirs.splitlines(), ours.splitlines(), strict=True):
        assert speculation.sub(" ", line).split() == speculation.sub(" ", expected).split()


@pytest.mark.parametrize("entry", READ)
def test_other_records(both, entry):
    theirs, ours = ([line.strip() for line in text.splitlines() if "PERF_RECORD_" in line]
                    for text in both(entry.path, "-F", "pid,tid", "--show-mmap-events",
                                     "--show-task-events", "--show-switch-events"))
    assert [line.split() for line in ours] == [line.split() for line in theirs]


@pytest.mark.parametrize("entry", READ)
def test_build_ids(bsdecode, perf, entry):
    theirs, ours = (program("buildid-list", "-f", "-i", entry.path).stdout.splitlines()
                    for program in (perf, bsdecode))
    assert sorted(ours) == sorted(line for line in theirs if not line.startswith(" "))


@pytest.fixture
def record(perf, tmp_path):
    def run(*flags, build=("-fno-omit-frame-pointer",)):
        program, data = tmp_path / "workload", tmp_path / "perf.data"
        # No PLT, since perf 6.1 takes its stubs for a part of _init.
        subprocess.run([require_tool("gcc"), "-g", "-O1", "-fno-inline", "-fno-builtin", "-fno-plt",
                        *build, "-xc", "-", "-o", program], input=WORKLOAD, text=True, check=True)
        if perf("record", "-N", "-o", data, *flags, program, status=None).status:
            pytest.skip("perf cannot record here")
        return data

    return run


def in_workload(line):
    return line.frames and Path(line.frames[0].dso).name == "workload"


@pytest.mark.parametrize("method, build", [("fp", "-fno-omit-frame-pointer"),
                                           ("dwarf", "-fomit-frame-pointer")])
def test_live_call_graphs(bsdecode, perf, record, method, build):
    data = record("-e", "cpu-clock:u", "--call-graph", method, build=[build])
    if method == "dwarf":
        drop_stacks_that_perf_loses(perf, data)
    flags = ["script", "--no-inline", "--ns", "-F", "+pid", "-i", data]
    theirs = parse_samples(perf(*flags).stdout)
    ours = parse_samples(bsdecode(*flags, "-F", "+dsoff").stdout)
    for expected, line in zip(theirs, ours, strict=True):
        assert {**vars(line), "frames": None} == {**vars(expected), "frames": None}
        # In the dynamic linker's first steps, the two unwinders give up at different frames.
        if in_workload(line):
            check_chain(expected.frames, line.frames)
    callers = [[frame.symbol.split("+")[0] for frame in line.frames] for line in ours]
    assert sum(names[:1] == ["leaf"] and "main" in names for names in callers) > len(ours) / 2


@pytest.mark.parametrize("event, fields", [
    ("cpu-clock:u", "comm,tid,time,period,event,ip,sym,symoff,dso,srcline"),
    ("page-faults:u", "comm,event,addr,ip,data_page_size,code_page_size"),
])
def test_live_fields(bsdecode, perf, record, event, fields):
    period = 1 if event.startswith("page") else 2_000_000
    data = record("-e", event, "-c", period, "-d", "--data-page-size", "--code-page-size")
    flags = ["script", "-F", fields, "-i", data, *["--dsos", "workload"] * ("dso" in fields)]
    assert bsdecode(*flags).stdout.split() == perf(*flags).stdout.split() != []
