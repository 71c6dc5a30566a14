"""The tree and callers views, --under, and stacks that were cut short."""

import re
from collections import Counter

import pytest

from support import programs
from support.harness import DEMO
from support.live import drop_stacks_that_perf_loses
from support.perfdata import BASIC, Branch, BranchSample, Recording, Sample
from support.profiles import Build

STACKS = {
    ("main", "parse", "alloc"): 30,
    ("main", "parse"): 10,
    ("main", "emit", "alloc"): 15,
    ("main", "emit", "write"): 40,
    ("main",): 5,
}


@pytest.fixture
def report(bsdecode, tmp_path):
    def run(stacks, *options, command="report"):
        build = Build(tmp_path, sorted({name for stack in stacks for name in stack}), 77)
        return bsdecode(command, build.binary, *options, build.stacks(stacks))
    return run


def nodes(result):
    return [(row["depth"], row["symbol"], row["samples"], row.get("self_samples"))
            for row in result.json()["rows"]]


def test_tree(report):
    assert nodes(report(STACKS, "--view=tree", "--format=json")) == [
        (0, "main", 100, 5), (1, "emit", 55, 0), (2, "write", 40, 40), (2, "alloc", 15, 15),
        (1, "parse", 40, 10), (2, "alloc", 30, 30)]


def test_tree_is_drawn(report):
    lines = report(STACKS, "--view=tree").stdout.splitlines()[2:8]
    start = lines[0].index("main")
    assert [re.match(r"\W*\w+", line[start:])[0] for line in lines] == [
        "main", "├─ emit", "│  ├─ write", "│  └─ alloc", "└─ parse", "   alloc"]


def test_pruning_keeps_the_heaviest_nodes_with_their_parents(report):
    rows = nodes(report(STACKS, "--view=tree", "--format=json", "--top=4"))
    assert [row[:3] for row in rows] == [(0, "main", 100), (1, "emit", 55), (2, "write", 40),
                                         (1, "parse", 40)]


def test_callers_of_the_hottest_functions(report):
    rows = [row[:3] for row in nodes(report(STACKS, "--view=callers", "--format=json"))]
    assert rows[:8] == [(0, "alloc", 45), (1, "parse", 30), (2, "main", 30), (1, "emit", 15),
                        (2, "main", 15), (0, "write", 40), (1, "emit", 40), (2, "main", 40)]


def test_callers_of_a_function_anywhere_on_the_stack(report):
    assert nodes(report(STACKS, "--view=callers", "--symbol=parse", "--format=json")) == [
        (0, "parse", 40, 10), (1, "main", 40, None)]


def test_recursion_counts_a_sample_once(report):
    stacks = {("main", "walk", "walk", "walk", "leaf"): 7, ("main", "leaf"): 3}
    rows = nodes(report(stacks, "--view=callers", "--symbol=walk", "--format=json"))
    assert rows[0][:3] == (0, "walk", 7) and rows[-1][1:3] == ("main", 7)


def test_under_filters_any_command(report):
    rows = report(STACKS, "--view=functions", "--under=parse", "--format=json").json()["rows"]
    assert {row["symbol"]: row["samples"] for row in rows} == {"alloc": 30, "parse": 10, "main": 0}
    folded = report(STACKS, "--to=folded", "--under=emit", command="export").stdout
    assert [line.split()[0] for line in folded.splitlines()] == ["app;main;emit;alloc",
                                                                 "app;main;emit;write"]
    text = report(STACKS, "-F", "ip,sym", "-G", "--under=write,parse", command="script").stdout
    assert Counter(text.split()[1::2]) == {"write": 40, "alloc": 30, "parse": 10}
    dumped = report(STACKS, "--format=jsonl", "--under=parse", command="dump").jsonl()
    assert sum(record["kind"] == "sample" for record in dumped) == 40


def test_a_chain_at_the_depth_limit_is_truncated(report):
    stacks = {("deep",) * 126 + ("leaf",): 1, ("main",) + ("deep",) * 124 + ("leaf",): 3}
    result = report(stacks, "--view=tree", "--format=json")
    assert [row[1:3] for row in nodes(result) if row[0] == 0] == [("main", 3), ("[truncated]", 1)]
    assert "1 of 4 (25.0%)" in result.stderr
    assert "app;[truncated];deep;" in report(stacks, "--to=folded", command="export").stdout


@pytest.mark.parametrize("calls, truncated", [(3, False), (4, True)])
def test_a_full_lbr_is_truncated(bsdecode, tmp_path, calls, truncated):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK,
                    branch_sample_type=BranchSample.USER | BranchSample.CALL_STACK)
    recording.features.cpu_pmu_caps({"branches": "4"})
    recording.mmap2(0x401000, 0x1000, str(DEMO), 0x1000)
    recording.sample(ip=0x4010b0, branches=[Branch(0x4011d0, 0x4010af)] * calls)
    folded = bsdecode("export", "--to=folded", recording.write(tmp_path / "perf.data")).stdout
    assert ("[truncated]" in folded) == truncated


@pytest.fixture(scope="module")
def live(tool, tmp_path_factory):
    """Records the C++ program with the given --call-graph."""
    folder = tmp_path_factory.mktemp("live")
    tool("g++")("-O2", "-g", "-fno-omit-frame-pointer", "-xc++", "-", "-o", folder / "app",
                stdin=programs.CPP)

    def record(method):
        data = folder / f"{method}.data"
        if tool("perf")("record", "-N", "-e", "cpu-clock:u", "-F", 2000, "-m", 1024, "--call-graph",
                        method, "-o", data, folder / "app", status=None).status:
            pytest.skip("perf record is not permitted")
        return data
    return record


def children_by_tree(rows):
    """What each function has under it, where a recursive call counts only once."""
    totals, path = Counter(), []
    for row in rows:
        path[row["depth"]:] = [row.get("symbol")]
        if path[-1] not in path[:-1]:
            totals[path[-1]] += row["share"]
    return totals


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_tree_agrees_with_perf_children(bsdecode, perf, live, method):
    data = live(method)
    if method == "dwarf":
        drop_stacks_that_perf_loses(perf, data)
    text = perf("report", "--children", "--no-inline", "--no-demangle", "-g", "none", "--stdio",
                "--sort=dso,sym", "-i", data).stdout
    theirs = {name: float(share) for share, name
              in re.findall(r"^ *([\d.]+)% +[\d.]+% +app +\[\.\] (main|_Z\S+)", text, re.M)}
    ours = children_by_tree(bsdecode("report", "--view=tree", "--no-inline", "--no-demangle",
                                     "--format=json", data).json()["rows"])
    assert len(theirs) >= 4 and theirs["main"] > 50
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=0.011)


@pytest.mark.parametrize("options", [["--view=tree"], ["--by=thread", "--format=html"]])
def test_unwinding_that_stops_early_is_reported(bsdecode, live, options):
    result = bsdecode("report", *options, live("dwarf,64"))
    assert re.search(r"cut short: .* \(\d+\.\d%\)", result.stderr)
    assert "deeper than the recorded copy" in result.stderr
    assert "[truncated]" in result.stdout


def test_under_warns_when_there_are_no_stacks(bsdecode, tmp_path):
    build = Build(tmp_path, ["main"], 7)
    data = build.samples({"cycles": {"main": 3}})
    assert "no call stacks" in bsdecode("report", build.binary, "--under=main", data).stderr
    assert not bsdecode("report", build.binary, "--under=main", build.stacks({("main",): 3})).stderr


@pytest.mark.parametrize("attr_size, truncated", [(96, True), (128, False)])
def test_the_limit_of_old_kernels_counted_the_markers(bsdecode, tmp_path, attr_size, truncated):
    recording = Recording(attr_size=attr_size)
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    data = programs.add_stacks(recording, [[0x1000] * 126]).write(tmp_path / "perf.data")
    assert ("[truncated]" in bsdecode("export", "--to=folded", data).stdout) == truncated


@pytest.mark.parametrize("width", [60, 100])
def test_every_name_in_a_tree_can_be_typed(bsdecode, live, width):
    data = live("fp")
    text = bsdecode("report", "--view=tree", "--width", width, data).stdout
    heading, *lines = text.splitlines()[1:]
    labels = {line[heading.index("Function"):].lstrip(" │├└─").split("  ")[0] for line in lines}
    shortened = [label for label in labels if ".." in label]
    assert len(shortened) > 5
    options = [f"--under={label}" for label in shortened]
    assert "match" not in bsdecode("report", "--view=modes", *options, data).stderr


def test_a_sample_without_a_chain_is_not_truncated(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.IDENTIFIER | Sample.CALLCHAIN)
    plain = recording.event("branches", BASIC | Sample.IDENTIFIER)
    programs.add_stacks(recording, [[0x1000] * 127]).sample(plain, ip=0x1000)
    data = recording.write(tmp_path / "perf.data")
    for event, truncated in ("cycles", True), ("branches", False):
        folded = bsdecode("export", "--to=folded", "--event", event, data).stdout
        assert ("[truncated]" in folded) == truncated
