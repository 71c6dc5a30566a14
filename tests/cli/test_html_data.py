"""What an HTML report holds, and its options. test_html.py looks at it in browsers."""

import random
from collections import Counter

import pytest

from support.harness import DEMO, DEMO_DATA
from support.page import Page
from support.perfdata import BASIC, Context, Recording, Sample
from support.profiles import BASE, FUNCTION_SIZE, Build, interrupts
from support.ptcalls import BY_CYCLES, OWN, one_thread, true_calls

DEMO_INPUT = (f"--binary={DEMO}", "-i", DEMO_DATA)


def page_of(bsdecode, *arguments, command="report", **options):
    return Page(bsdecode(command, "--format=html", *arguments, **options).stdout)


def paths(rows, name):
    """The samples of each row of a tree, by the names down to it."""
    path, found = [], Counter()
    for row in rows:
        path[row["depth"]:] = [row.get(name)]
        found[tuple(path)] += row["samples"]
    return found


def test_source_text_only_on_request(bsdecode):
    line = "n = (3 * n + 1) / 2;"
    plain = bsdecode("report", "--format=html", *DEMO_INPUT).stdout
    assert "demo.c:91" in plain and line not in plain
    assert line in bsdecode("report", "--format=html", "--source", *DEMO_INPUT).stdout


@pytest.mark.parametrize("options, message", [
    ("--source", "--source goes with --format html"),
    ("--format=html --source-dir=.", "go with --source"),
    ("--format=html --source --prefix-map=x", "--prefix-map takes OLD=NEW")])
def test_source_options_are_checked(bsdecode, options, message):
    assert message in bsdecode("report", *options.split(), *DEMO_INPUT, status=2).stderr


@pytest.fixture(scope="module")
def tangle(tmp_path_factory):
    """Random stacks with much recursion."""
    draw, names = random.Random(1), [f"f{i}" for i in range(6)]
    build = Build(tmp_path_factory.mktemp("tangle"), names, pid=7)
    stacks = {tuple(draw.choices(names, k=draw.randint(1, 7))): draw.randint(1, 4)
              for _ in range(200)}
    return stacks, (build.binary, build.stacks(stacks))


def test_inverted_graph_and_relatives_count_each_sample_once(bsdecode, tangle):
    stacks, arguments = tangle
    inverted, callers, callees = Counter(), Counter(), Counter()
    for stack, count in stacks.items():
        up = stack[::-1]
        for end in range(len(up) + 1):
            inverted[(None, *up[:end])] += count
        for start in map(up.index, set(up)):
            for end in range(start, len(up)):
                callers[up[start:end + 1]] += count
        for pair in set(zip(stack, stack[1:])):
            callees[pair] += count

    page = page_of(bsdecode, *arguments)
    assert paths(page.rows("inverted"), "function") == inverted
    rows = page.rows("relatives")
    assert paths([row for row in rows if row["relation"] == "caller"], "function") == callers
    as_text = bsdecode("report", "--format=json", "--view=callers", "--symbol=f*", *arguments)
    assert paths(as_text.json()["rows"], "symbol") == callers
    shown = Counter()
    for row in rows:
        if row["relation"] is None:
            caller = row["function"]
        elif row["relation"] == "callee":
            shown[caller, row["function"]] = row["samples"]
    assert shown == callees


def test_pictures_are_bounded_and_the_same_for_any_jobs(bsdecode, tmp_path):
    names = [f"f{i}" for i in range(30)]
    stacks = {(a, b, c): 1 for a in names for b in names for c in names}
    build = Build(tmp_path, names, pid=7)
    command = ("report", "--format=html", build.binary, build.stacks(stacks))
    result = bsdecode(*command, "--jobs=1")
    assert bsdecode(*command, "--jobs=5").stdout == result.stdout
    page = Page(result.stdout)
    for view, tops in ("flame", 2), ("inverted", 1):
        rows = page.rows(view)
        assert len(rows) == tops + 30 + 30**2
        assert page.tables[view]["remark"].startswith("Frames of at most 0.0037% each are left out")
        assert sum(sum((row["times"] or [])[2::3]) for row in rows) == 30**3


def test_long_names_do_not_swell_the_page(bsdecode, tmp_path):
    names = [f"Box<{f'Item{i}, ' * 400}int>::open{i}" for i in range(2000)]
    build = Build(tmp_path, names, pid=7)
    html = bsdecode("report", "--format=html", "--view=tree", "--top=5", build.binary,
                    build.stacks({(name,): 1 for name in names})).stdout
    assert sum(map(len, names)) > 7e6 and len(html) < 3e6
    assert {row["name"].split("::")[-1] for row in Page(html).rows("names")} == {
        f"open{i}" for i in range(2000)}


@pytest.mark.parametrize("has_stacks", [False, True])
def test_each_interval_has_the_samples_of_its_time(bsdecode, tmp_path, has_stacks):
    draw, names = random.Random(2), ["a", "b", "c"]
    build = Build(tmp_path, names, pid=7)
    recording = Recording()
    recording.event("cycles", BASIC | Sample.PERIOD | (Sample.CALLCHAIN if has_stacks else 0))
    recording.mmap2(BASE, 3 * FUNCTION_SIZE, "//anon", pid=7)
    # Out of order, so that the intervals widen in both directions.
    samples = [(10**12 + draw.randrange(10**9), draw.choice(names), draw.randint(1, 99))
               for _ in range(3000)]
    for time, name, period in samples:
        ip = build.addresses[name]
        recording.sample(ip=ip, time=time, period=period, pid=7, callchain=[Context.USER, ip])
    whole, *rows = page_of(bsdecode, build.binary, "-", stdin=recording.file()).rows("activity")
    expected = Counter()
    for time, name, period in samples:
        expected[name, (time - whole["start"]) // whole["length"]] += period
    assert {(row["function"], interval): weight for row in rows
            for interval, weight in zip(row["self"][::3], row["self"][1::3])} == expected
    assert 64 <= len(whole["inclusive"]) // 3 <= 128


def test_a_function_that_is_hot_only_briefly_keeps_its_times(bsdecode, tmp_path):
    steady = [f"f{i}" for i in range(7000)]
    build = Build(tmp_path, [*steady, "burst"], pid=7)
    recording = Recording()
    recording.event("cycles", BASIC | Sample.PERIOD)
    recording.mmap2(BASE, 7001 * FUNCTION_SIZE, "//anon", pid=7)
    for time in 10**9, 2 * 10**9:
        for name in steady:
            recording.sample(ip=build.addresses[name], time=time, period=2, pid=7)
    recording.sample(ip=build.addresses["burst"], time=3 * 10**9, period=3, pid=7)
    rows = page_of(bsdecode, build.binary, "-", stdin=recording.file()).rows("activity")
    assert len(rows) < len(steady) and "burst" in [row["function"] for row in rows]


def test_several_recordings_have_no_common_time(bsdecode):
    page = page_of(bsdecode, *DEMO_INPUT, "-i", DEMO_DATA)
    assert "activity" not in page.tables and "times" not in page.rows("flame")[0]


def test_timeline_keeps_the_longest_spans(bsdecode, tmp_path):
    trace = interrupts(tmp_path / "pt", [(33, 50)] * 11000 + [(14, 700)] * 10000)
    result = bsdecode("report", "--format=html", "--jobs=1", trace)
    assert bsdecode("report", "--format=html", "--jobs=4", trace).stdout == result.stdout
    page = Page(result.stdout)
    assert [row["duration"] for row in page.rows("timeline")] == [700] * 20000
    assert "Left out, spans of 700 ns or less: 22,000." in page.tables["timeline"]["remark"]


@pytest.mark.parametrize("first", [0, 0.4])
def test_timeline_nests_calls_as_the_stepped_program_made_them(bsdecode, calls_trace, tmp_path,
                                                               first):
    start = int(first * len(calls_trace.steps))
    run = one_thread(calls_trace, tmp_path / "perf.data", BY_CYCLES, start)
    spans = [row for row in page_of(bsdecode, run.path).rows("timeline") if row["kind"] == "calls"]
    path = []
    for span in spans:
        assert span["depth"] <= len(path)
        if before := path[span["depth"]:]:
            assert before[0]["start"] + before[0]["duration"] <= span["start"]
        path[span["depth"]:] = [span]
        assert all(outer["start"] + outer["duration"] >= span["start"] + span["duration"]
                   for outer in path)
    made = Counter(call.name for call in true_calls(calls_trace) if call.begin > start)
    shown = Counter(span["function"] for span in spans if not span["cut"])
    for name in "dive", "throw_out", "try_catch":
        assert name in OWN and shown[name] == made[name]
    assert sum(shown.values()) > 100


@pytest.mark.parametrize("name", ["autofdo/test.lbr", "simpleperf/perf_with_trace_offcpu_v2.data"])
def test_headline_is_that_of_the_summary(bsdecode, corpus, name):
    headline = page_of(bsdecode, corpus / name).data["headline"].split(";")[0]
    assert f": {headline}" in bsdecode("report", "--width=0", corpus / name).stdout.splitlines()[0]


def test_diff_keeps_its_gate_and_reads_saved_trees(bsdecode, tmp_path):
    old, new = (Build(tmp_path, ["main", "a", "b"], pid) for pid in (7, 8))
    before = old.stacks({("main", "a"): 500, ("main", "b"): 500})
    after = new.stacks({("main", "a"): 900, ("main", "b"): 100})
    for view, has_flame in ("tree", True), ("functions", False):
        saved = bsdecode("report", "--format=json", "--view", view, old.binary, before).stdout
        page = page_of(bsdecode, "--fail-above=5", new.binary, "-", after, command="diff",
                       stdin=saved, status=1)
        assert [row["label"] for row in page.rows(view) if row["mark"] == "OVER"] == ["a"]
        assert ("changes" in page.tables) == has_flame
        assert ("needs call stacks" in page.tables[view]["remark"]) != has_flame
