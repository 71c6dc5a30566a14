"""A trace's stacks in the views and exports, against a single-stepped run's stack pointer."""

import json
import re
from collections import Counter, namedtuple
from dataclasses import replace

import pytest

from support.pt import FUP, OVF, PGD, PGE, Packets, little
from support.ptcalls import BY_CYCLES, BY_MTC, OWN, one_thread, true_calls, two_threads
from support.ptflow import flow_recording

THUNK = "__x86_indirect_thunk_rax"
Slice = namedtuple("Slice", "name begin end outer")


@pytest.fixture(scope="module")
def calls(calls_trace):
    return true_calls(calls_trace)


@pytest.fixture(scope="module")
def run(calls_trace, tmp_path_factory):
    return one_thread(calls_trace, tmp_path_factory.mktemp("run") / "perf.data", BY_CYCLES)


def report(bsdecode, view, path, *options):
    return bsdecode("report", "--view", view, "--format", "json", path, *options).json()["rows"]


def own(names):
    return tuple(name for name in names if name in OWN)


def folded(bsdecode, path, *options):
    """By the program's own frames, for the stacks that end in one."""
    weights = Counter()
    for line in bsdecode("export", "--to", "folded", path, *options).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        if stack.split(";")[-1] in OWN:
            weights[own(stack.split(";"))] += int(weight)
    return weights


def true_stacks(calls):
    steps = Counter()
    for call in calls:
        # A retpoline calls a label of its own, which has no name.
        if call.name in OWN or call.callers[-1:] == [THUNK] and not call.name:
            steps[own([*call.callers, call.name])] += call.steps
    return +steps


@pytest.mark.parametrize("packets", [{}, {"defer_tips": True}, {"tnt_limit": 47}])
def test_without_times_stacks_weigh_their_instructions(bsdecode, calls_trace, calls, tmp_path,
                                                       packets):
    run = one_thread(calls_trace, tmp_path / "perf.data", replace(BY_MTC, timing=0, **packets))
    assert folded(bsdecode, run.path) == true_stacks(calls)


def test_callers_that_are_found_later_go_over_the_earlier_stacks(bsdecode, calls_trace, calls,
                                                                 tmp_path):
    deep = next(call for call in calls if call.callers.count("recurse") == 5)
    run = one_thread(calls_trace, tmp_path / "perf.data", BY_CYCLES, first=deep.begin + 1)
    stacks = folded(bsdecode, run.path)
    assert own([*deep.callers, deep.name]) in stacks
    assert set(stacks) <= {own([*call.callers, call.name]) for call in calls}


def test_with_times_they_weigh_the_time_that_was_traced(bsdecode, calls, run):
    """An instruction takes 1 ns, and the interrupts among them far longer."""
    rows = {row.get("symbol"): row for row in report(bsdecode, "functions", run.path)}
    spins = [call for call in calls if call.name == "spin"]
    assert rows["spin"]["samples"] == sum(call.steps for call in spins)
    assert 0 <= rows["spin"]["period"] - rows["spin"]["samples"] <= 10 * len(spins)
    assert rows["recurse"]["inclusive_samples"] == sum(
        call.steps for call in calls if "recurse" in (call.name, *call.callers))
    assert "weights are nanoseconds" in bsdecode("report", "--view", "tree", run.path).stdout


def test_tree_callers_and_under(bsdecode, calls, run):
    tree = report(bsdecode, "tree", run.path, "--under", "through_retpoline")
    assert [row["symbol"] for row in tree[-5:-2]] == ["main", "round_of_calls", "through_retpoline"]
    assert {row["symbol"] for row in tree[-2:]} == {"spin", THUNK}
    callers = Counter()
    for call in calls:
        if call.name == "spin" and call.callers[-1]:
            callers[call.callers[-1]] += call.steps
    rows = report(bsdecode, "callers", run.path, "--symbol", "spin")
    assert {row["symbol"]: row["samples"] for row in rows
            if row["depth"] == 1 and row.get("symbol") in OWN} == callers


def test_time_selects_the_slowest_call(bsdecode, run):
    slowest = next(row for row in report(bsdecode, "durations", run.path)
                   if row.get("symbol") == "try_catch")
    stacks = folded(bsdecode, run.path, "--time", slowest["longest_span"])
    assert {stack[:2] for stack in +stacks} == {("main", "try_catch")}


def test_threads_and_cpus_divide_the_stacks(bsdecode, calls_trace, calls, tmp_path):
    path = two_threads(calls_trace, tmp_path / "perf.data", BY_MTC).path
    rows = [row for row in report(bsdecode, "functions", path, "--by", "function,thread,cpu")
            if row.get("symbol") == "spin"]
    assert len(rows) == 4
    for tid in (100, 101):
        assert sum(row["samples"] for row in rows if row["tid"] == tid) == sum(
            call.steps for call in calls if call.name == "spin")
    assert folded(bsdecode, path, "--jobs", 1) == folded(bsdecode, path, "--jobs", 4)


def test_pprof_and_the_flame_graph(bsdecode, tool, run, tmp_path):
    spin = next(row for row in report(bsdecode, "functions", run.path)
                if row.get("symbol") == "spin")
    bsdecode("export", "--to", "pprof", "-o", tmp_path / "profile.pb.gz", run.path)
    top = tool("go")("tool", "pprof", "-symbolize=none", "-top", "-unit=ns", "-nodefraction=0",
                     tmp_path / "profile.pb.gz").stdout
    assert re.search(rf"^ *{spin['period']}ns .* spin$", top, re.MULTILINE)
    page = bsdecode("report", "--format", "html", run.path).stdout
    assert "Flame graph" in page and "Calls and their durations" in page


def test_the_summary_keeps_its_tables(bsdecode, run):
    tables = bsdecode("report", "--format", "json", run.path).json()["tables"]
    assert not {"functions", "durations"} & {table["view"] for table in tables}


def test_diff_compares_branches_unless_a_view_is_named(bsdecode, calls_trace, tmp_path):
    run = one_thread(calls_trace, tmp_path / "perf.data", BY_MTC)
    assert "Hottest branches, old and new" in bsdecode("diff", run.path, run.path).stdout
    for view in ("functions", "durations"):
        result = bsdecode("diff", "--view", view, "--format", "json", run.path, run.path).json()
        assert max(row["noise"] for row in result["rows"]) < 100


def test_what_times_cannot_give_is_explained(bsdecode, calls_trace, run, tmp_path):
    assert "too coarse" in bsdecode("report", "--view", "functions", "--by", "line", run.path,
                                    status=3).stderr
    timeless = one_thread(replace(calls_trace, steps=calls_trace.steps[:500]),
                          tmp_path / "perf.data", replace(BY_MTC, timing=0)).path
    assert "has no times" in bsdecode("export", "--to", "trace", timeless, status=3).stderr
    assert "or instructions" in bsdecode("report", "--view", "tree", run.path, timeless).stdout


def events_of(bsdecode, path, *options):
    text = bsdecode("export", "--to", "trace", path, *options).stdout
    return json.loads(text, parse_float=lambda digits: int(digits.replace(".", "")))["traceEvents"]


def slices_of(events, tid=100):
    """Pairs a track's events in the file's order, and gives each slice the names around it."""
    stack, slices, now = [], [], 0
    for event in events:
        if event["tid"] != tid or event["ph"] not in "BE":
            continue
        assert event["ts"] >= now
        now = event["ts"]
        if event["ph"] == "B":
            stack.append(Slice(event["name"], now, None, tuple(outer.name for outer in stack)))
            assert "args" not in event
        else:
            slices.append(stack.pop()._replace(end=now))
            assert event["name"] == slices[-1].name and "args" in event
    assert not stack
    return slices


@pytest.mark.parametrize("style, is_whole", [(BY_CYCLES, True), (BY_MTC, False)])
def test_slices_are_the_calls(bsdecode, calls_trace, calls, tmp_path, style, is_whole):
    deep = next(call for call in calls if call.callers.count("recurse") == 5)
    run = one_thread(calls_trace, tmp_path / "perf.data", style, 0 if is_whole else deep.begin + 1)
    slices = [each for each in slices_of(events_of(bsdecode, run.path, "--min-duration", 0))
              if each.name in OWN]
    ended = sorted((call for call in calls if call.name in OWN and call.end >= run.first),
                   key=lambda call: (call.end, -call.begin))
    for found, call in zip(slices, ended, strict=True):
        assert (found.name, own(found.outer)) == (call.name, own(call.callers))
        if call.begin >= run.first:
            begin, end = run.span(call)
            assert begin.shown <= found.begin <= begin.true and end.shown <= found.end <= end.true


def test_interrupts_are_among_the_slices_and_options_choose_them(bsdecode, run):
    slices = slices_of(events_of(bsdecode, run.path))
    assert {"[system call]", "[#PF]", "[interrupt]"} <= {each.name for each in slices}
    assert slices_of(events_of(bsdecode, run.path, "--min-duration", "1.5us")) == [
        each for each in slices if each.end - each.begin >= 1500]
    assert [each[:3] for each in slices_of(events_of(bsdecode, run.path, "--symbol", "dive"))
            if each.name[0] != "["] == [each[:3] for each in slices if each.name == "dive"]
    slowest = next(row for row in report(bsdecode, "durations", run.path)
                   if row.get("symbol") == "round_of_calls")
    chosen = slices_of(events_of(bsdecode, run.path, "--time", slowest["longest_span"]))
    assert ("round_of_calls", slowest["max_ns"]) in {
        (each.name, each.end - each.begin) for each in chosen if not each.outer}
    assert "--min-duration takes" in bsdecode("export", "--to", "trace", "--min-duration", "soon",
                                              run.path, status=2).stderr


def test_writes_and_gaps_are_instants_of_the_thread(bsdecode, demo_trace, tmp_path):
    trace, packets = demo_trace("frozen"), Packets()
    packets.psb()
    packets.ip(PGE, trace.steps[0].address)
    packets.wait(200)
    packets.add(b"\x02\x12" + little(0x2a, 4))
    packets.wait(200)
    packets.ip(FUP, trace.steps[2].address)
    packets.ip(PGD, None)
    packets.add(OVF)
    events = events_of(bsdecode, flow_recording(trace, packets.data).write(tmp_path / "perf.data"))
    assert [(each["ph"], each["name"], each["ts"] % 1000) for each in events
            if each["tid"] == 100 and each["ph"] != "M"] == [
        ("B", "_start", 0), ("E", "_start", 200), ("i", "ptwrite 0x2a", 100),
        ("i", "gap: overflow", 200)]
