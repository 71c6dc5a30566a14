"""Executions, branch rates and loops, against single-stepped runs and against callgrind."""

import functools
import re
from collections import Counter, defaultdict

import pytest

from support.harness import ROOT
from support.lbr import lbr_recording, lbr_samples
from support.perfdata import BASIC, Branch, Recording, Sample
from support.ptflow import Style, encode, flow_recording
from support.trace import LINKS, Flow

CALLS = (Flow.CALL, Flow.INDIRECT_CALL)
DEPTH = 32


class Run:
    """A recording, and the steps that lie between its first branch and its last."""

    def __init__(self, trace, form, path):
        self.trace, self.form, self.path = trace, form, path
        taken = [i for i, step in enumerate(trace.steps) if step.is_taken_branch]
        if form == "pt":
            flow_recording(trace, encode(trace, Style()).data).write(path)
        else:
            # Neighbouring stacks share one entry, so that each range is in exactly one.
            samples = lbr_samples(trace, DEPTH, DEPTH - 1)
            taken = taken[:len(samples) * (DEPTH - 1)]
            if form == "untyped":
                samples = [sample._replace(branches=tuple(each._replace(type=0)
                                                          for each in sample.branches))
                           for sample in samples]
            lbr_recording(trace, samples).write(path)
        self.first, self.end = taken[0] + 1, taken[-1] + 1
        self.steps = trace.steps[self.first:self.end]
        self.executions = Counter(step.address for step in self.steps)
        self.taken = Counter(step.address for step in self.steps if step.is_taken_branch)


@pytest.fixture(scope="module")
def recorded(tool, tracer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")

    @functools.cache
    def build(compiler):
        tool(compiler)("-O2", "-g", "-fno-stack-protector", *LINKS["freestanding"],
                       ROOT / "tests/tracer/loops.c", "-o", folder / compiler)
        return folder / compiler

    return functools.cache(lambda compiler, form: Run(tracer(build(compiler)), form,
                                                      folder / f"{compiler}-{form}.data"))


@pytest.fixture(params=[(compiler, form) for compiler in ("gcc", "clang")
                        for form in ("lbr", "untyped", "pt")], ids="-".join)
def run(request, recorded):
    return recorded(*request.param)


@pytest.fixture
def annotate(bsdecode):
    return lambda path, *words: bsdecode("annotate", "-i", path, "--format=json", *words).json()


@pytest.fixture
def rows(bsdecode):
    return lambda *words: bsdecode("report", "--format=json", "--view", *words).json()["rows"]


def counts(found, key, address="address"):
    return {int(row[address], 16): row[key] for row in found if row.get(key)}


def true_loops(run):
    """The natural loops by the textbook: each header's body, entries and iterations."""
    before, callers, arrivals = defaultdict(set), [], Counter()
    for index, step in enumerate(run.trace.steps[:-1]):
        source = step.address
        if step.flow in CALLS:
            callers.append(source)
            source = None
        elif step.flow is Flow.RETURN:
            source = callers.pop()
        before[step.next].add(source)
        arrivals[source, step.next] += run.first <= index + 1 < run.end
    before[run.trace.steps[0].address].add(None)

    loops = {}
    for header in [node for node in before if len(before[node]) > 1]:
        body = set()
        for latch in before[header]:
            reached, pending = {header}, [latch]
            while pending:
                if (node := pending.pop()) not in reached:
                    reached.add(node)
                    pending += before.get(node, ())
            if None not in reached:
                body |= reached
        if body:
            entries = sum(arrivals[source, header] for source in before[header] - body)
            loops[header] = (body, entries, run.executions[header])
    return loops


def test_every_instruction_and_branch_is_exact(annotate, run):
    report = annotate(run.path, "*")
    assert "remark" not in report
    assert len(run.executions) > 100
    assert counts(report["rows"], "executions") == run.executions
    assert counts(report["rows"], "times_taken") == run.taken
    assert counts(report["rows"], "times_not_taken") == Counter(
        step.address for step in run.steps if step.flow is Flow.NOT_TAKEN)


def test_rates_need_no_binary(rows, run):
    found = rows("branches", run.path, *["--no-symbols"] * (run.form != "pt"))
    by_offset = {run.trace.locate(address)[1]: address for address in run.executions}
    seen = 0
    for row in found:
        if address := by_offset.get(int(row["from_offset"], 16)):
            seen += row["times_not_taken"] > 0
            assert (row["executions"], row["times_taken"]) \
                == (run.executions[address], run.taken[address])
            assert row["taken_rate"] == pytest.approx(100 * row["times_taken"] / row["executions"])
            if "mispredict_rate" in row:
                assert row["miss_rate"] == pytest.approx(
                    row["mispredict_rate"] * row["taken_rate"] / 100, abs=1e-4)
    assert seen > 5


def test_loops_are_exact(rows, annotate, run):
    expected = true_loops(run)
    found = rows("loops", run.path)
    assert len(expected) >= 7
    assert {int(row["header_address"], 16) for row in found} == set(expected)
    holders = []
    for row in found:
        header = int(row["header_address"], 16)
        body, entries, iterations = expected[header]
        assert (row["entries"], row["iterations"], row["side_entries"]) == (entries, iterations, 0)
        assert row["instructions"] == sum(run.executions[address] for address in body)
        if entries >= 5 or run.form == "pt":
            assert row["trip_count"] == pytest.approx(iterations / entries)
        else:
            assert "trip_count" not in row
        holders[row["depth"]:] = [header]
        assert set(holders) == {other for other in expected if header in expected[other][0]}
    assert counts(annotate(run.path, "*")["rows"], "entries") \
        == {header: loop[1] for header, loop in expected.items()}


def test_typed_branches_give_loops_without_the_binary(rows, recorded):
    path = recorded("gcc", "lbr").path
    bare, named = ([(row["offset"], row["depth"], row["iterations"], row["entries"])
                    for row in rows("loops", path, *options)] for options in (["--no-symbols"], []))
    assert bare == named != []


def test_cycles_of_blocks_and_loops(annotate, rows, recorded):
    """The model takes a cycle for each instruction, and more only after a mispredict."""
    run = recorded("gcc", "lbr")
    cycles, timed, instructions = Counter(), Counter(), Counter()
    order = {address: i for i, address in enumerate(sorted(run.executions))}
    for sample in lbr_samples(run.trace, DEPTH, DEPTH - 1):
        for newer, older in zip(sample.branches, sample.branches[1:]):
            cycles[newer.source] += newer.cycles
            timed[newer.source] += 1
            instructions[newer.source] += order[newer.source] - order[older.target] + 1
    found = annotate(run.path, "*")["rows"]
    assert counts(found, "cycles") == cycles
    assert counts(found, "ipc") == pytest.approx(
        {end: instructions[end] / cycles[end] for end in cycles}, abs=1e-5)
    [last] = [row for row in rows("loops", run.path) if row["symbol"] == "_start"]
    assert last["cycles_per_iteration"] == pytest.approx(last["instructions_per_iteration"], 0.05)


def test_callgrind_agrees(annotate, recorded, tool, tmp_path):
    run = recorded("gcc", "pt")
    tool("valgrind")("--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes",
                     "--dump-line=no", "--compress-pos=no", "--vgdb=no",
                     f"--callgrind-out-file={tmp_path}/out", run.trace.binary)
    executions, taken = Counter(), Counter()
    for before, address, cost in re.findall(r"^(?:(calls=|jcnd=\d+).*\n)?0x(\w+) ?(\d*)",
                                            (tmp_path / "out").read_text(), re.MULTILINE):
        if before.startswith("jcnd"):
            taken[int(address, 16)] += int(before[5:])
        elif cost and not before:
            executions[int(address, 16)] += int(cost)
    found = annotate(run.path, "sort,interpret,walk,work")["rows"]
    listed = {int(row["address"], 16) for row in found}
    conditional = [row for row in found if row.get("type") == "cond"]
    assert len(conditional) > 8
    assert counts(found, "executions") == {k: v for k, v in executions.items() if k in listed}
    assert counts(conditional, "times_taken") == {k: v for k, v in taken.items() if k in listed}


def test_edge_table_gives_the_same(annotate, bsdecode, recorded, tmp_path):
    run = recorded("clang", "lbr")
    bsdecode("export", "--to=edges", run.path, "-o", tmp_path / "edges.csv")
    assert counts(annotate(tmp_path / "edges.csv", "*")["rows"], "executions") == run.executions


def test_cold_part_belongs_to_its_function(annotate, recorded):
    path = recorded("gcc", "pt").path
    for name in "interpret", "interpret.cold":
        found = annotate(path, name)["rows"]
        assert {row["symbol"] for row in found if "loop_depth" in row} \
            == {row["symbol"] for row in found} == {"interpret", "interpret.cold"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlined_function_is_listed_in_all_its_copies(annotate, recorded, tool, compiler):
    run = recorded(compiler, "pt")
    text = tool("llvm-symbolizer")("--output-style=GNU", "-a", "-e", run.trace.binary,
                                   *map(hex, run.executions)).stdout
    inside = {int(address, 16) for address in re.findall(r"^0x(\w+)\ndraw$", text, re.MULTILINE)}
    report = annotate(run.path, "draw")
    found = report["rows"]
    assert "is inlined" in report["remark"]
    assert counts(found, "executions") == {address: run.executions[address] for address in inside}
    assert {(row["symbol"], row["inline_path"]) for row in found} \
        == {("sort", "draw at loops.c:29"), ("interpret", "draw at loops.c:42")}


def test_targets_of_an_indirect_call(annotate, recorded):
    found = annotate(recorded("gcc", "pt").path, "work")["rows"]
    assert [(row["targets"], row["top_targets"]) for row in found if "targets" in row] \
        == [(2, "66.7% walk, 33.3% ask")]


@pytest.mark.parametrize("key, columns", [("function", ["symbol"]), ("line", ["symbol", "line"]),
                                          ("dso", ["dso"])])
@pytest.mark.parametrize("view", ["branches", "mispredicts"])
def test_branches_add_up_by_their_sources(rows, recorded, view, key, columns):
    run = recorded("gcc", "lbr")
    sums, sources = defaultdict(Counter), defaultdict(set)
    for row in rows("branches", run.path):
        group = tuple(row["from_" + column] for column in columns)
        sums[group].update(count=row["count"], mispredicts=row["mispredicts"])
        sources[group].add(int(row["from_address"], 16))
    assert {tuple(row[column] for column in columns):
            (row["count"], row["mispredicts"], row.get("executions", 0))
            for row in rows(view, "--by", key, run.path)} \
        == {group: (total["count"], total["mispredicts"],
                    sum(run.executions[source] for source in sources[group]))
            for group, total in sums.items() if total["mispredicts"] or view == "branches"}


def test_filters_choose_groups_and_loops(rows, recorded):
    path = recorded("gcc", "lbr").path
    [whole] = [row for row in rows("branches", "--by=function", path) if row["symbol"] == "sort"]
    assert [row["count"] for row in rows("branches", "--by=dso", "--symbol=sort", path)] \
        == [whole["count"]]
    assert rows("loops", "--symbol=sort", path) \
        == [row for row in rows("loops", path) if row["symbol"] == "sort"] != []


def test_summary_has_loops_only_as_text(bsdecode, rows, recorded):
    path = recorded("gcc", "lbr").path
    hottest = rows("loops", path)[0]
    assert re.search(rf"Hottest loops.*\n.*\n *{hottest['share']:.2f}% +{hottest['iterations']:,} ",
                     bsdecode("report", path).stdout)
    assert [table["view"] for table in bsdecode("report", "--format=json", path).json()["tables"]] \
        == ["functions", "branches", "mispredicts"]


def test_loop_with_two_entries_says_so(rows, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    call, latch = Branch(0x10, 0x100, type=4), Branch(0x130, 0x110, type=1)
    leave = Branch(0x140, 0x15, type=6)
    for start in [call], [call, Branch(0x104, 0x120, type=1)]:
        recording.sample(branches=[*start, latch, latch, leave][::-1])
    [row] = rows("loops", recording.write(tmp_path / "perf.data"))
    assert (row["offset"], row["iterations"], row["entries"], row["side_entries"]) \
        == ("0x110", 5, 2, 1)
