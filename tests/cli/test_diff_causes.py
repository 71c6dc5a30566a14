"""What got slower: inclusive and absolute comparison, trees, and baselines with options."""

import csv
import json
import subprocess

import pytest

from support.harness import golden, require_tool
from support.profiles import Build, drawn

FUNCTIONS = ["main", "request", "parse", "hash", "render", "_ZN3app3logEv", "idle"]
MILLISECOND = 1_000_000
BEFORE = {("main", "request", "parse"): 250, ("main", "request", "hash"): 250,
          ("main", "render"): 400, ("main", "render", "hash"): 100}
# request calls both of its callees twice as often, and has no samples of its own.
AFTER = {**BEFORE, ("main", "request", "parse"): 500, ("main", "request", "hash"): 500}


@pytest.fixture
def old(tmp_path):
    return Build(tmp_path, FUNCTIONS, pid=101)


@pytest.fixture
def new(tmp_path):
    return Build(tmp_path, FUNCTIONS[::-1], pid=202)


@pytest.fixture
def diff(bsdecode, old, new):
    def run(*options, before=BEFORE, after=AFTER, **how):
        old.stacks(before, "cpu-clock", MILLISECOND)
        new.stacks(after, "cpu-clock", MILLISECOND)
        return bsdecode("diff", old.binary, new.binary, old.path, new.path, *options, **how)
    return run


def columns(report, *keys):
    return [tuple(row.get(key) for key in keys) for row in report["rows"]]


def causes(result):
    rows = [row for row in result.json()["rows"] if "cause" in row]
    return [row["symbol"] for row in sorted(rows, key=lambda row: row["cause"])]


def test_shares_blame_untouched_code_and_point_onwards(diff):
    text = diff("--width=0").stdout
    assert text.startswith("Total of cpu-clock: from 1.00 s to 1.50 s (+50.00%).")
    assert "diff --absolute --view tree" in text
    assert "--absolute" not in diff(after=BEFORE).stdout


def test_amounts_leave_untouched_code_alone(diff):
    report = diff("--absolute", "--format=json").json()
    assert columns(report, "symbol", "difference", "change", "verdict")[:2] == [
        ("hash", 250 * MILLISECOND, 25, "grew"), ("parse", 250 * MILLISECOND, 25, "grew")]
    assert ("render", 0, "noise") in columns(report, "symbol", "difference", "verdict")
    assert columns(report["tables"][0], "old_weight", "new_weight", "change", "verdict") == [
        (1000 * MILLISECOND, 1500 * MILLISECOND, 50, "grew")]


def test_inclusive_names_the_function_before_its_callers(diff):
    report = diff("--absolute", "--inclusive", "--format=json").json()
    assert columns(report, "symbol", "old_observations", "new_observations")[:2] == [
        ("request", 500, 1000), ("main", 1000, 1500)]
    report = diff("--inclusive", "--format=json").json()
    assert columns(report, "symbol", "old_share", "new_share")[0] == (
        "request", 50, pytest.approx(200 / 3))


def test_a_speedup_has_a_negative_difference(diff):
    result = diff("--absolute", "--format=csv", before=AFTER, after=BEFORE)
    heading, first = list(csv.reader(result.stdout.splitlines()))[:2]
    assert heading[-2:] == ["difference", "cause"] and first[-2] == str(-250 * MILLISECOND)
    assert "from 1.50 s to 1.00 s (-33.33%)" in result.stderr


@pytest.mark.parametrize("options, worst", [
    (["--absolute", "--fail-above=50"], None),
    (["--absolute", "--fail-above=150"], None),
    (["--absolute", "--fail-above=30"], "the total"),
    (["--absolute", "--fail-above=20"], "hash"),
    (["--absolute", "--inclusive", "--fail-above=30"], "request"),
    (["--absolute", "--view=tree", "--fail-above=30"], "request"),
    (["--fail-above=10"], None),
    (["--inclusive", "--fail-above=10"], "request"),
])
def test_gates(diff, options, worst):
    result = diff(*options, status=1 if worst else 0)
    assert not worst or f"the most: {worst} (cpu-clock)" in result.stderr


def test_a_slowdown_of_everything_shows_only_in_amounts(diff):
    slower = {stack: 2 * count for stack, count in BEFORE.items()}
    diff("--fail-above=0", after=slower)
    assert causes(diff("--absolute", "--view=tree", "--format=json", after=slower)) == ["main"]


def test_amounts_raise_no_false_alarm_where_another_row_grew(bsdecode, tmp_path):
    names = [f"f{i}" for i in range(100)]
    steady = {name: 1 / (i + 1) for i, name in enumerate(names[1:])}
    old, new = Build(tmp_path, names, pid=1), Build(tmp_path, names, pid=2)
    old.samples({"cycles": drawn(steady, 3000, seed=1)})
    new.samples({"cycles": drawn({**steady, "f0": sum(steady.values())}, 6000, seed=2)})
    report = bsdecode("diff", "--absolute", "--format=json", old.binary, new.binary, old.path,
                      new.path).json()
    assert [row["symbol"] for row in report["rows"] if row["verdict"] != "noise"] == ["f0"]


def test_a_tree_keeps_callers_apart_and_leads_to_the_cause(diff):
    report = diff("--absolute", "--view=tree", "--format=json").json()
    assert columns(report, "depth", "symbol", "change", "cause") == [
        (0, "main", 50, None), (1, "request", 50, 1), (2, "parse", 25, None),
        (2, "hash", 25, None), (1, "render", 0, None), (2, "hash", 0, None)]


def test_trees_compare_interval_by_interval(diff):
    report = diff("--absolute", "--view=tree", "--by=time", "--interval=1000s",
                  "--format=json").json()
    assert columns(report, "time", "symbol", "cause")[:2] == [(0, "main", None), (0, "request", 1)]


def test_each_event_has_its_own_cause(bsdecode, old, new, tmp_path):
    def saved(build, name, counts):
        build.stacks(counts["a"], "cycles", 1000)
        first = bsdecode("report", "--view=tree", "--format=json", build.binary, build.path).json()
        build.stacks(counts["b"], "branches", 1000)
        second = bsdecode("report", "--view=tree", "--format=json", build.binary, build.path).json()
        (tmp_path / name).write_text(json.dumps(
            {**first, **{key: first[key] + second[key] for key in ("totals", "rows")}}))
        return tmp_path / name

    sides = (saved(old, "old.json", {"a": BEFORE, "b": BEFORE}),
             saved(new, "new.json", {"a": {**BEFORE, ("main", "idle"): 500}, "b": AFTER}))
    report = bsdecode("diff", "--absolute", "--format=json", *sides).json()
    assert [row for row in columns(report, "event", "symbol", "cause") if row[2]] == [
        ("cycles", "idle", 1), ("branches", "request", 1)]


def test_golden_tree(diff):
    golden("diff/tree.txt", diff("--absolute", "--view=tree", "--fail-above=30", status=1).stdout)


@pytest.mark.parametrize("changes, expected", [
    ({}, []),
    ({("main", "render", "hash"): 600}, ["hash"]),
    ({("main", "render"): 900}, ["render"]),
    ({("main", "render"): 0}, ["render"]),
    ({("main", "render", "idle", "parse"): 300, ("main", "render", "idle"): 5}, ["parse"]),
    ({("main", "render", "idle"): 300, ("main", "request", "parse"): 600}, ["idle", "parse"]),
])
def test_the_cause_is_the_deepest_frame_with_the_change(diff, changes, expected):
    assert causes(diff("--absolute", "--view=tree", "--format=json",
                       after={**BEFORE, **changes})) == expected


def test_pruning_keeps_the_way_to_the_cause(diff):
    report = diff("--absolute", "--view=tree", "--format=json", "--top=3",
                  after={**BEFORE, ("main", "render", "hash"): 600}).json()
    assert columns(report, "symbol", "cause") == [("main", None), ("render", None), ("hash", 1)]


def test_text_hides_what_is_both_slight_and_unchanged(diff):
    after = {**AFTER, ("main", "render", "idle"): 2}
    text = diff("--absolute", "--view=tree", after=after).stdout
    assert "top 6 of 7" in text and "render" in text and "idle" not in text
    assert "idle" in diff("--absolute", "--view=tree", "--top=7", after=after).stdout


def test_callers_show_through_whom_a_function_grew(diff):
    result = diff("--absolute", "--view=callers", "--symbol=hash", "--format=json")
    assert causes(result) == []
    assert columns(result.json(), "depth", "symbol", "change")[:3] == [
        (0, "hash", 25), (1, "request", 25), (2, "main", 25)]


def test_what_cannot_be_compared_is_refused(bsdecode, old, new):
    sides = old.samples({"cycles": {"main": 9}}), new.samples({"cpu-clock": {"main": 9}})
    assert "only shares compare" in bsdecode("diff", "--absolute", *sides, status=3).stderr
    assert "perf record -g" in bsdecode("diff", "--inclusive", *sides, status=3).stderr
    assert "Total of" not in bsdecode("diff", *sides).stdout


@pytest.fixture
def save(bsdecode, old, tmp_path):
    old.stacks({**BEFORE, ("main", "_ZN3app3logEv"): 300}, "cpu-clock", MILLISECOND)

    def run(*options, name="saved.json"):
        bsdecode("report", old.binary, old.path, "--format=json", "-o", tmp_path / name, *options)
        return tmp_path / name
    return run


@pytest.mark.parametrize("view, options", [("tree", []), ("functions", ["--inclusive"])])
def test_a_saved_side_is_as_good_as_its_recording(bsdecode, save, old, new, view, options):
    saved = save(f"--view={view}")
    new.stacks(AFTER, "cpu-clock", MILLISECOND)
    common = ["diff", "--absolute", *options, old.binary, new.binary]
    expected = bsdecode(*common, f"--view={view}", old.path, new.path).stdout
    assert " ms " in expected and bsdecode(*common, saved, new.path).stdout == expected
    cut = save(f"--view={view}", "--top=2")
    assert "only if it is whole" in bsdecode(*common, cut, new.path, status=3).stderr


def test_a_saved_tree_must_be_one(bsdecode, save):
    saved = save("--view=tree")
    saved.write_text(saved.read_text().replace('"depth":1', '"depth":7', 1))
    assert "row 2 of the tree has no parent" in bsdecode("diff", saved, saved, status=3).stderr


@pytest.mark.parametrize("options", [
    ["--no-demangle"], ["--under=request"], ["--symbol=hash", "--symbol=parse"], ["--by=dso"],
    ["--inline"], ["--no-symbols"], ["--time=+0,"], ["--time=,50%"]])
def test_a_recording_is_read_as_the_baseline_was(bsdecode, save, old, options):
    result = bsdecode("diff", "--fail-above=0", "--format=json", old.binary,
                      save("--view=functions", *options), old.path)
    assert " ".join(options).replace("=", " ") in result.stderr
    rows = result.json()["rows"]
    assert rows and all(row["old_weight"] == row["new_weight"] for row in rows)


def test_mangled_names_give_away_the_option_of_a_first_revision(bsdecode, save, old):
    saved = save("--view=functions", "--no-demangle")
    report = json.loads(saved.read_text())
    del report["revision"], report["options"]
    saved.write_text(json.dumps(report))
    assert "--no-demangle" in bsdecode("diff", "--fail-above=0", old.binary, saved, old.path).stderr


@pytest.mark.parametrize("saved_with, given, message", [
    ([], ["--no-demangle"], "saved with no --no-demangle, and diff was given --no-demangle"),
    (["--under=request"], ["--under=render"], "saved with --under request"),
    ([], ["--inline"], "saved with no inlined functions"),
    (["--pid=101"], [], "give the --pid"),
    (["--time=+0,99999"], [], "give the --time"),
])
def test_other_options_are_refused(bsdecode, save, old, saved_with, given, message):
    saved = save("--view=functions", *saved_with)
    assert message in bsdecode("diff", old.binary, *given, saved, old.path, status=2).stderr


def test_two_reports_need_the_same_options(bsdecode, save):
    plain, under = save("--view=tree"), save("--view=tree", "--under=render", name="under.json")
    assert "the new one with --under render" in bsdecode("diff", plain, under, status=2).stderr
    bsdecode("diff", plain, save("--view=tree", "--inline", "--pid=101", name="same.json"))


def test_a_report_that_repeats_an_option_is_compared_at_once(bsdecode, save):
    saved = save("--view=functions", "--under=main")
    report = json.loads(saved.read_text())
    saved.write_text(json.dumps({**report, "options": report["options"] * 50_000}))
    assert "noise" in bsdecode("diff", saved, saved).stdout


def test_a_report_cannot_name_files(bsdecode, save, old):
    saved = save("--view=functions", "--comm=app")
    saved.write_text(saved.read_text().replace('"name":"comm"', '"name":"binary"'))
    assert "--binary, which this" in bsdecode("diff", saved, old.path, status=3).stderr


LIVE_PROGRAM = """
#define KEEP __attribute__((noipa)) void
#define WORK(name) KEEP name(int n) { for (volatile int i = 0; i < n; i++) {} }
WORK(parse) WORK(hash) WORK(untouched)
KEEP request(int n) { for (int i = 0; i < CALLS; i++) parse(n), hash(n); }
int main(void)
{
    for (unsigned i = 0, random = 1; i < 1500; i++) {
        int n = (random = random * 1103515245 + 12345) >> 16;
        request(n), untouched(3 * n);
    }
}
"""


def test_a_seeded_regression_is_named_first(bsdecode, perf, tmp_path):
    for name, calls in [("fast", 1), ("slow", 4)]:
        subprocess.run([require_tool("gcc"), "-O0", "-falign-functions=64", f"-DCALLS={calls}",
                        "-xc", "-", "-o", tmp_path / name], input=LIVE_PROGRAM.encode(), check=True)
        if perf("record", "-N", "-g", "-e", "cpu-clock:u", "-F", 4000, "-o", f"{name}.data",
                f"./{name}", cwd=tmp_path, status=None).status:
            pytest.skip("perf cannot record here")
    # Shares, since a busy machine may run one of the two at half the speed.
    common = ["diff", "--format=json", "fast.data", "slow.data"]
    assert causes(bsdecode(*common, "--view=tree", cwd=tmp_path))[0] == "request"


def test_stacks_that_were_cut_short_have_a_named_root(bsdecode, tmp_path):
    build = Build(tmp_path, ["main", "spin"], pid=303)
    path = build.stacks({("main",): 50, ("spin",) * 127: 50})
    rows = bsdecode("diff", "--view", "tree", "--format", "json", build.binary, path, path).json()
    assert {row["symbol"] for row in rows["rows"] if not row["depth"]} == {"main", "[truncated]"}
