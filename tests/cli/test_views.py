"""The views, against the single-stepped demo program and against perf on live recordings."""

import csv
import re
from collections import Counter

import pytest

from support.harness import DEMO, DEMO_DATA, ROOT, golden
from support.lbr import lbr_recording, lbr_samples
from support.perfdata import BASIC, Branch, BranchSample, Context, Mode, Recording, Sample
from support.trace import Flow

VIEWS = ["functions", "branches", "mispredicts", "blocks", "calls", "paths", "modes"]


@pytest.fixture(scope="module")
def trace(demo_trace):
    return demo_trace("frozen")


@pytest.fixture(scope="module")
def samples(trace):
    return lbr_samples(trace)


@pytest.fixture(scope="module")
def data(trace, samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("views") / "perf.data"
    return lbr_recording(trace, samples, callchains=True).write(path)


@pytest.fixture
def rows(bsdecode):
    def report(view, *arguments):
        return bsdecode("report", "--view", view, "--format", "json", *arguments).json()["rows"]
    return report


@pytest.fixture(scope="module")
def source(tool, trace):
    """The function and line of each executed address, by addr2line."""
    addresses = sorted({step.address for step in trace.steps})
    lines = tool("addr2line")("-fs", "-e", DEMO, *map(hex, addresses)).stdout.splitlines()
    return {address: (name, line.split()[0])
            for address, name, line in zip(addresses, lines[::2], lines[1::2])}


def ends(row, first="from", second="to"):
    return int(row[first + "_address"], 16), int(row[second + "_address"], 16)


def test_branches(rows, data, trace, samples, source):
    recorded = [branch for sample in samples for branch in sample.branches]
    missed = Counter(branch[:2] for branch in recorded if branch.mispredicted)
    found = rows("branches", data)
    assert {ends(row): row["count"] for row in found} == Counter(trace.branches[:len(recorded)])
    for row in found:
        assert row["mispredicts"] == missed[ends(row)]
        assert row["mispredict_rate"] == pytest.approx(100 * row["mispredicts"] / row["count"],
                                                       abs=1e-5)
        assert (row["from_symbol"], row["from_line"]) == source[ends(row)[0]]
    assert [(ends(row), row["mispredicts"]) for row in rows("mispredicts", data)] \
        == sorted(missed.items(), key=lambda item: (-item[1], item[0]))


def test_mispredict_penalty(rows, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    for missed, cycles in (True, 30), (True, 20), (False, 5):
        recording.sample(branches=[Branch(0x30, 0x40, False, cycles),
                                   Branch(0x10, 0x20, missed, 99)])
    [row] = rows("mispredicts", recording.write(tmp_path / "perf.data"))
    assert (row["from_offset"], row["penalty"], row["lost_cycles"]) == ("0x10", 20, 40)


def test_blocks(rows, data, samples):
    counts, cycles = Counter(), Counter()
    for sample in samples:
        for newer, older in zip(sample.branches, sample.branches[1:]):
            counts[older.target, newer.source] += 1
            cycles[older.target, newer.source] += newer.cycles
    found = rows("blocks", data)
    assert {ends(row, "start", "end"): (row["count"], row["cycles"]) for row in found} \
        == {key: (counts[key], cycles[key]) for key in counts}
    assert [row["cycles"] for row in found] == sorted(cycles.values(), reverse=True)


def test_wrong_path_branches_are_in_no_block(rows, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    recording.sample(branches=[Branch(0x30, 0x40, spec=3), Branch(0x24, 0x90, spec=1),
                               Branch(0x10, 0x20, spec=2)])
    [row] = rows("blocks", recording.write(tmp_path / "perf.data"))
    assert (row["start_offset"], row["end_offset"]) == ("0x20", "0x30")


def true_calls(trace, samples):
    steps = [step for step in trace.steps if step.is_taken_branch]
    steps = steps[:sum(len(sample.branches) for sample in samples)]
    return [step for step in steps if step.flow in (Flow.CALL, Flow.INDIRECT_CALL)]


def untyped(samples):
    return [sample._replace(branches=tuple(branch._replace(type=0) for branch in sample.branches))
            for sample in samples]


@pytest.mark.parametrize("strip", [list, untyped])
def test_calls(rows, tmp_path, trace, samples, source, strip):
    found = rows("calls", lbr_recording(trace, strip(samples)).write(tmp_path / "perf.data"))
    assert {(row["from_symbol"], row["to_symbol"]): row["count"]
            for row in found if row["type"] != "ind"} \
        == Counter((source[step.address][0], source[step.next][0])
                   for step in true_calls(trace, samples))
    comparators = [row for row in found if row["type"] == "ind_call"]
    assert [row["targets"] for row in comparators] == [2, 2]
    assert sum(row["site_share"] for row in comparators) == pytest.approx(100)
    assert {row["from_symbol"] for row in found if row["type"] == "ind"} == {"interpret"}


def test_calls_without_types_or_symbols_are_real_calls(rows, tmp_path, trace, samples):
    path = lbr_recording(trace, untyped(samples)).write(tmp_path / "perf.data")
    found = {int(row["from_offset"], 16) for row in rows("calls", "--no-symbols", path)}
    assert len(found) >= 2
    assert found <= {trace.locate(step.address)[1] for step in true_calls(trace, samples)}


@pytest.mark.parametrize("counts", [[1] * 20, [3] + [5] * 20, [*range(1, 20), 30, 2]])
def test_branches_that_are_not_shown_cause_no_warning(bsdecode, tmp_path, counts):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    for number, count in enumerate(counts, 1):
        start = number << 20
        recording.mmap2(start, 0x1000, f"/nowhere/file{number}")
        for _ in range(count):
            recording.sample(branches=[Branch(start + 0x800 * (number % 2), start + 0x40 * number)])
    done = bsdecode("report", "--view=branches", "--top=1", "--format=json",
                    recording.write(tmp_path / "perf.data"))
    [row] = done.json()["rows"]
    assert f"files without symbols: 1 ({row['from_dso']})" in done.stderr


def test_paths_that_are_not_shown_cause_no_warning(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    for number in range(1, 61):
        start = number << 20
        recording.mmap2(start, 0x1000, f"/nowhere/file{number}")
        for _ in range(number):
            recording.sample(branches=[Branch(start + 0x30, start + 0x40),
                                       Branch(start + 0x10, start + 0x20)])
    done = bsdecode("report", "--view=paths", "--path-length=2", "--top=2",
                    recording.write(tmp_path / "perf.data"))
    assert "files without symbols: 2 (/nowhere/file59" in done.stderr
    assert "top 2 of 60" in done.stdout


@pytest.mark.parametrize("length", [2, 5, 16])
def test_paths(rows, data, samples, length):
    paths = Counter(tuple(branch[:2] for branch in sample.branches[start:start + length])
                    for sample in samples for start in range(len(sample.branches) - length + 1))
    found = rows("paths", "--path-length", length, data)
    assert Counter((*ends(row), row["count"]) for row in found) \
        == Counter((path[-1][0], path[0][1], count) for path, count in paths.items())


def test_a_path_is_one_row_whether_or_not_it_had_predictions(rows, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    for start, missed in (0x100, True), (0x100, None), (0x100, None), (0x200, None), (0x300, False):
        recording.sample(branches=[Branch(start + 8, 0x900, missed), Branch(0x80, start, missed)])
    found = rows("paths", "--path-length=2", recording.write(tmp_path / "perf.data"))
    assert [(row["count"], row.get("mispredicts")) for row in found] in (
        [(3, 2), (1, None), (1, 0)], [(3, 2), (1, 0), (1, None)])


def test_many_branches_are_summed_alike_by_any_jobs(rows, tmp_path):
    """Enough of them for the tables to be made on several threads."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    loops = [(0x10000 + 64 * n, 1 + n % 3) for n in range(9000)]
    for start, turns in loops:
        leave, back = Branch(start + 32, 0x80, False), Branch(start + 16, start, True)
        recording.sample(branches=[leave, *[back] * turns, Branch(0x90, start, False)])
    data = recording.write(tmp_path / "perf.data")
    found = rows("mispredicts", "--jobs=4", data)
    assert {int(row["to_offset"], 16): (row["count"], row["times_taken"], row["times_not_taken"])
            for row in found} == {start: (turns, turns, 1) for start, turns in loops}
    for view in "blocks", "calls":
        assert rows(view, "--jobs=4", "--top=50", data) == rows(view, "--jobs=1", "--top=50", data)


def test_functions(rows, data, samples, source, trace):
    call_before = {step.end: step.address for step in trace.steps}
    own, inclusive = Counter(), Counter()
    for sample in samples:
        own[source[sample.ip][0]] += sample.period
        stack = (sample.ip, *map(call_before.get, sample.callers))
        for name in {source[address][0] for address in stack}:
            inclusive[name] += sample.period
    assert {row["symbol"]: (row["period"], row["inclusive_period"])
            for row in rows("functions", data)} \
        == {name: (own[name], inclusive[name]) for name in inclusive}
    by_line = Counter(source[sample.ip] for sample in samples)
    assert {(row["symbol"], row["line"]): row["samples"]
            for row in rows("functions", "--by", "line", data) if row["samples"]} == by_line
    assert rows("functions", "--sort", "inclusive", data)[0]["symbol"] == "_start"


def test_processes_at_different_addresses_add_up(rows, tmp_path, trace, samples, data):
    path = lbr_recording(trace, samples, processes={1: 0, 2: 1 << 40}).write(tmp_path / "two.data")
    once = [(ends(row), row["count"]) for row in rows("branches", data)]
    assert [(ends(row), row["count"] / 2) for row in rows("branches", path)] == once
    assert [(ends(row), row["count"] / 3) for row in rows("branches", path, data)] == once


@pytest.fixture
def mixed(tmp_path):
    """Sample n weighs 2**n, so a sum tells which samples are in it."""
    recording = Recording()
    events = [recording.event(name, BASIC | Sample.ID | Sample.CPU) for name in ("a:u", "b")]
    for pid, name in (1, "one"), (2, "two"):
        recording.comm(name, pid=pid, time=0)
        recording.mmap2(0x1000, 0x1000, f"/lib/{name}.so", pid=pid, time=0)
    recording.comm("helper", pid=1, tid=5, time=0)
    for n, (event, pid, tid, cpu, mode) in enumerate([
            (0, 1, 1, 0, Mode.USER), (0, 1, 5, 1, Mode.USER), (0, 2, 2, 2, Mode.HYPERVISOR),
            (0, 2, 2, 3, Mode.GUEST_KERNEL), (1, 1, 1, 0, Mode.KERNEL)]):
        recording.sample(events[event], ip=0x1000, period=2**n, pid=pid, tid=tid, cpu=cpu,
                         mode=mode, time=10**9 * (n + 1) + 1)
    return recording.write(tmp_path / "mixed.data")


@pytest.mark.parametrize("options, expected", [
    ("--event a", 15), ("--event b,a:u", 31), ("--pid 2", 12), ("--tid 5,2", 14),
    ("--comm helper --comm two", 14), ("--cpu 1-2", 6), ("--mode guest", 8),
    ("--mode kernel,hypervisor", 20), ("--time 2.000000001,3.000000001", 6), ("--time ,2", 1),
    ("--time 4,", 24), ("--dso one.so", 19), ("--dso /lib/one.so --cpu 0", 17),
])
def test_filter(rows, mixed, options, expected):
    assert sum(row["period"] for row in rows("functions", *options.split(), mixed)) == expected


def test_filter_that_matches_nothing_says_so(bsdecode, mixed):
    for command in (["report"], ["report", "--view", "modes"], ["dump"]):
        assert "no samples match" in bsdecode(*command, "--pid", 9, mixed).stderr


def test_symbol_filter_takes_either_end_of_a_branch(rows, data):
    everything = rows("branches", data)
    assert [ends(row) for row in rows("branches", "--symbol", "by_value", data)] \
        == [ends(row) for row in everything if "by_value" in (row["from_symbol"], row["to_symbol"])]


@pytest.mark.parametrize("view, options, keys, expected", [
    ("functions", "--by process", "pid comm", [(2, "two", 12), (1, "one", 3)]),
    ("functions", "--sort tid", "tid comm", [(2, "two", 12), (5, "helper", 2), (1, "one", 1)]),
    ("functions", "--by cpu --top 2", "cpu", [(3, 8), (2, 4)]),
    ("functions", "--sort dso", "dso", [("[unknown]", 12), ("/lib/one.so", 3)]),
    ("modes", "", "mode", [("guest-kernel", 8), ("hypervisor", 4), ("user", 3)]),
])
def test_breakdown(rows, mixed, view, options, keys, expected):
    found = rows(view, *options.split(), mixed)
    assert [(*(row[key] for key in keys.split()), row["period"])
            for row in found if row["event"] == "a:u"] == expected
    assert [(row["period"], row["share"]) for row in found if row["event"] == "b"] == [(16, 100)]


def test_calls_from_call_chains(rows, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.sample(ip=0x10, callchain=[Context.USER, 0x10, 0x21, 0x21, 0x21, 0x31])
    assert [(row["from_offset"], row["to_offset"], row["count"])
            for row in rows("calls", recording.write(tmp_path / "perf.data"))] \
        == [("0x20", "0x10", 1), ("0x20", "0x20", 1), ("0x30", "0x20", 1)]


@pytest.mark.parametrize("view", ["branches", "mispredicts", "blocks", "calls", "paths"])
def test_view_that_the_file_cannot_feed(bsdecode, mixed, view):
    result = bsdecode("report", "--view", view, mixed, status=3)
    assert "perf record -j" in result.stderr and not result.stdout


def test_filtered_stacks_make_no_blocks(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK, branch_sample_type=BranchSample.ANY_CALL)
    recording.sample(branches=[Branch(0x30, 0x40), Branch(0x10, 0x20)])
    path = recording.write(tmp_path / "perf.data")
    assert "unfiltered" in bsdecode("report", "--view", "blocks", path, status=3).stderr


@pytest.mark.parametrize("view", VIEWS)
def test_top_rows_are_the_first_of_all_rows(bsdecode, data, view):
    command = ("report", "--view", view, "--format", "json", data)
    everything, top = bsdecode(*command).json(), bsdecode(*command, "--top", 3, "-j", 3).json()
    assert (top["rows"], top["totals"]) == (everything["rows"][:3], everything["totals"])


@pytest.mark.parametrize("view", VIEWS)
def test_csv_has_the_cells_of_json(bsdecode, rows, view):
    arguments = ("--binary", DEMO, DEMO_DATA)
    text = bsdecode("report", "--view", view, "--format", "csv", *arguments).stdout
    for line, row in zip(csv.DictReader(text.splitlines()), rows(view, *arguments), strict=True):
        assert {key: type(row[key])(cell) for key, cell in line.items() if cell} == row


@pytest.mark.parametrize("view", ["summary", *VIEWS])
def test_golden_report(bsdecode, view):
    result = bsdecode("report", "--view", view, "--top", 5, "--binary", DEMO.relative_to(ROOT),
                      DEMO_DATA.relative_to(ROOT))
    golden(f"demo/{view}.txt", result.stdout)


@pytest.mark.parametrize("name, arguments", [
    ("info.txt", ["info"]),
    ("info.json", ["info", "--format", "json"]),
    ("branches.json", ["report", "--view=branches", "--format=json", "--top=3", "--binary", DEMO]),
    ("branches.csv", ["report", "--view=branches", "--format=csv", "--top=3", "--no-symbols"]),
    ("dump.txt", ["dump", "--time", ",1.000001", "--binary", DEMO]),
    ("dump.jsonl", ["dump", "--time", ",1.000001", "--format", "jsonl", "--no-symbols"]),
])
def test_golden_output(bsdecode, name, arguments):
    golden(f"demo/{name}", bsdecode(*arguments, "testdata/demo/demo.data").stdout)


@pytest.mark.parametrize("form", [[], ["-z"], ["--threads"], ["--threads", "-z"]], ids=" ".join)
def test_live_recording_agrees_with_perf_report(rows, perf, tmp_path, form):
    path = tmp_path / "perf.data"
    loop = "i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done"
    perf("record", "-N", "-e", "cpu-clock", "-g", *form, "-o", path,
         "sh", "-c", f"({loop}) & {loop}; wait")
    text = perf("report", "-i", path, "--stdio", "--no-children", "-g", "none",
                "-F", "sample,pid,dso", "-t", "|").stdout
    expected = Counter()
    for count, tid, dso in re.findall(r"^ *(\d+) *\| *(\d+):[^|]*\|(\S+)", text, re.MULTILINE):
        expected[int(tid), dso] += int(count)
    assert expected.total() > 20
    assert {(row["tid"], row["dso"].split("/")[-1]): row["samples"]
            for row in rows("functions", "--by", "thread,dso", path) if row["samples"]} == expected


def test_branches_beyond_what_their_cache_holds(rows, tmp_path):
    """Counts over 16 bits, offsets either side of 4 GiB, and more files than it has numbers for."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    recording.mmap2(0x1000, 0x2000, "/huge", pgoff=2**32 - 0x1000)
    for n in range(600):
        recording.mmap2(0x10000 + n * 0x1000, 0x1000, f"/lib{n}")
    recording.sample(branches=[Branch(0x1fff, 0x2000, True)] * 999 + [Branch(0, 0)]
                     + [Branch(0x1fff, 0x2000, False, type=4), Branch(2**64 - 1, 0x1000)])
    recording.records += recording.records[-1:] * 199
    recording.sample(branches=[Branch(0x10008 + n * 0x1000, 0x2000) for n in range(600)])
    found = rows("branches", "--jobs", 1, recording.write(tmp_path / "perf.data"))
    assert [(row["from_dso"], row["from_offset"], row["to_offset"], row["count"],
             row.get("mispredicts"), row.get("type")) for row in found] == [
        ("/huge", "0xffffffff", "0x100000000", 200000, 199800, "call"),
        ("[unknown]", "0xffffffffffffffff", "0xfffff000", 200, None, None),
        *sorted((f"/lib{n}", "0x8", "0x100000000", 1, None, None) for n in range(600))]


def test_boots_of_one_kernel_add_up(rows, tmp_path):
    (tmp_path / "kallsyms").write_text("ffffffff81000000 T _text\nffffffff81000100 T schedule\n"
                                       "ffffffff81000200 T _etext\n")
    paths = []
    for base in (0xffffffff85000000, 0xffffffff9a000000):
        recording = Recording()
        recording.event()
        recording.mmap(base, 1 << 20, "[kernel.kallsyms]_text", base, pid=-1, mode=Mode.KERNEL)
        recording.sample(ip=base + 0x108, mode=Mode.KERNEL)
        paths.append(recording.write(tmp_path / f"{base:x}.data"))
    [row] = rows("functions", "--kallsyms", tmp_path / "kallsyms", *paths)
    assert (row["symbol"], row["samples"]) == ("schedule", 2)


def test_builds_of_one_path_are_one_dso(rows, tmp_path):
    recording = Recording()
    recording.event()
    for pid in (1, 2):
        recording.mmap2(0x1000, 0x1000, "/opt/a", build_id=bytes([pid]) * 20, pid=pid)
        recording.sample(ip=0x1000, pid=pid)
    [row] = rows("functions", "--by", "dso", recording.write(tmp_path / "perf.data"))
    assert row["samples"] == 2


def test_report_says_what_the_samples_lack(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    recording.mmap2(0x1000, 0x1000, "/opt/absent")
    recording.sample(ip=0x1000, mode=Mode.UNKNOWN,
                     branches=[Branch(1, 2, True), Branch(1, 0, False), Branch(1, 0)])
    path = recording.write(tmp_path / "perf.data")
    report = bsdecode("report", "--by", "cpu,function", "--format", "json", path).json()
    assert "--sample-cpu" in report["remark"]
    assert "missing_symbols" in [note["key"] for note in report["notes"]]
    assert "3 branches (50.0% mispredicted)" in bsdecode("report", path).stdout
    assert "which mode" in bsdecode("report", "--view", "modes", path, status=3).stderr
