"""diff between recordings: folding, noise and the gate."""

import csv
import math
import random
import subprocess
from statistics import NormalDist

import pytest

from support import ibs
from support.harness import DEMO, DEMO_DATA, golden, require_tool
from support.perfdata import BASIC, Branch, Recording, Sample
from support.profiles import Build, drawn, interrupts

BEFORE = {"parse": 500, "hash": 300, "copy": 100, "legacy": 100}
AFTER = {"parse": 980, "hash": 300, "copy": 500, "fresh": 220}


@pytest.fixture
def old(tmp_path):
    return Build(tmp_path, ["parse", "hash", "copy", "legacy"], pid=101)


@pytest.fixture
def new(tmp_path):
    return Build(tmp_path, ["fresh", "copy", "hash", "parse"], pid=202)


@pytest.fixture
def diff(bsdecode, old, new):
    """Compares two builds with other names and addresses, by default BEFORE with AFTER."""
    old.samples({"cycles": BEFORE})
    new.samples({"cycles": AFTER})
    return lambda *options, **how: bsdecode("diff", old.binary, new.binary, old.path, new.path,
                                            *options, **how)


def test_builds_compare_by_symbol_biggest_change_first(diff):
    report = diff("--format=json").json()
    assert (report["schema"], report["view"]) == (1, "functions")
    assert [(row["symbol"], row["old_share"], row["new_share"], row["change"], row["verdict"])
            for row in report["rows"]] == [
        ("copy", 10, 25, 15, "grew"), ("hash", 30, 15, -15, "shrank"), ("fresh", 0, 11, 11, "new"),
        ("legacy", 10, 0, -10, "gone"), ("parse", 50, 49, -1, "noise")]
    assert report["remark"] == "The file perf-101.map is compared with perf-202.map."
    lines = list(csv.DictReader(diff("--format=csv", "--top=2").stdout.splitlines()))
    assert [(line["symbol"], line["change"]) for line in lines] == [("copy", "15.0"),
                                                                    ("hash", "-15.0")]


def test_golden_text(diff):
    golden("diff/functions.txt", diff("--fail-above=12", status=1).stdout)


def test_noise_is_the_manuals_formula(diff):
    rows = diff("--format=json").json()["rows"]
    deviations = NormalDist().inv_cdf(1 - 0.001 / len(rows) / 2)
    for row in rows:
        sides = [(row["old_share"] / 100, 1000), (row["new_share"] / 100, 2000)]
        pooled = sum(share * draws for share, draws in sides) / 3000
        variance = sum(max(pooled * (1 - pooled), share * (1 - share)) / draws
                       for share, draws in sides)
        margin = deviations * math.sqrt(variance) + (1 / 1000 + 1 / 2000) / 2
        assert row["noise"] == pytest.approx(100 * margin, abs=1e-4)


@pytest.mark.parametrize("limit, regressions", [
    ("0", ["copy", "fresh"]), ("11", ["copy"]), ("14.9%", ["copy"]), ("15", [])])
def test_gate(diff, limit, regressions):
    result = diff("--format=json", f"--fail-above={limit}", status=int(bool(regressions)))
    assert [row["symbol"] for row in result.json()["rows"] if row["regression"]] == regressions
    assert ("copy (cycles), by 15.00" in result.stderr) == bool(regressions)


def test_gate_sees_rows_that_are_not_shown_and_keeps_its_output(diff, tmp_path):
    diff("--fail-above=12", "--top=1", "-o", tmp_path / "out", status=1)
    assert "OVER" in (tmp_path / "out").read_text()


def test_few_samples_do_not_trip_the_gate_and_it_says_so(diff, old, new):
    old.samples({"cycles": {"parse": 8, "hash": 2}})
    new.samples({"cycles": {"parse": 4, "hash": 6}})
    assert "within noise: 1; record more" in diff("--fail-above=5").stdout


def test_branches_of_one_sample_count_once(diff, old, new):
    """As 1,600 independent branches a side, 50% against 62% would be 6.8 deviations."""
    old.loops({"parse": 50, "hash": 50})
    new.loops({"parse": 62, "hash": 38})
    rows = diff("--view=branches", "--format=json", "--fail-above=0").json()["rows"]
    assert [(row["from_symbol"], row["to_symbol"], row["change"], row["verdict"]) for row in rows
            ] == [("hash", "hash", -12, "noise"), ("parse", "parse", 12, "noise")]
    assert len(diff("--view=branches", "--format=json", "--offsets").json()["rows"]) == 4
    old.loops({"parse": 500, "hash": 500})
    new.loops({"parse": 620, "hash": 380})
    diff("--view=branches", "--fail-above=10", status=1)


def write_branches(path, counts):
    """So many executions of a branch at each (file, offset)."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    starts = {name: (number + 1) << 24 for number, name in enumerate({f: 0 for f, _ in counts})}
    for name, start in starts.items():
        recording.mmap2(start, 1 << 24, name)
    sources = [starts[name] + at for (name, at), count in counts.items() for _ in range(count)]
    for first in range(0, len(sources), 32):
        recording.sample(branches=[Branch(at, at + 2) for at in sources[first:first + 32]])
    return recording.write(path)


def test_branches_in_many_files_are_all_compared_whatever_the_jobs(bsdecode, tmp_path):
    """Enough for several workers, and no file has branches in more than one partition."""
    places = [(f"/lib/{file}.so", file * 2048 + 4 * i) for file in range(400) for i in range(100)]
    grown = places[12345]
    old = write_branches(tmp_path / "old", dict.fromkeys(places, 1))
    new = write_branches(tmp_path / "new", dict.fromkeys(places, 1) | {grown: 500})
    for jobs in 1, 2, 4, 8:
        text = bsdecode("diff", "--view=branches", "--format=csv", "--top=0", "--no-symbols",
                        f"--jobs={jobs}", old, new).stdout
        found = [(row["from_dso"], int(row["from_offset"], 16))
                 for row in csv.DictReader(text.splitlines())]
        assert found[0] == grown and sorted(found) == sorted(places)


def test_the_heaviest_function_decides_between_files(bsdecode, tool, tmp_path):
    """Between those that a renamed one may pair with, and those of one base name. Each of the
    others ran more in all, and there are many so that chance does not find the right one."""
    (tmp_path / "code.c").write_text("".join(f"int f{n}(int x) {{ return x * {n} + 1; }}\n"
                                             for n in range(3)))
    renamed = tmp_path / "new.so"
    tool("cc")("-shared", "-fPIC", tmp_path / "code.c", "-o", renamed)
    at = {words[-1]: int(words[0], 16) for line in tool("nm")(renamed).stdout.splitlines()
          if len(words := line.split()) == 3}

    def write_copies(pattern, others, seventeenth):
        paths = [tmp_path / pattern.format(number) for number in reversed(range(10, 40))]
        for path in paths:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(renamed.read_bytes())
        weights = dict.fromkeys(paths, others) | {tmp_path / pattern.format(17): seventeenth}
        return write_branches(tmp_path / "old", {(str(path), at[f"f{n}"]): weights[path][n]
                                                 for path in paths for n in range(3)})

    def shown_path(old):
        rows = bsdecode("diff", "--view=branches", "--format=json", old, old).json()["rows"]
        return {row["from_dso"] for row in rows}

    new = write_branches(tmp_path / "new", {(str(renamed), at["f0"]): 100})
    old = write_copies("{}.so", (40, 120, 0), (100, 0, 0))
    done = bsdecode("diff", "--view=branches", old, new)
    assert "17.so is compared with new.so" in done.stdout + done.stderr
    assert shown_path(write_copies("{}/lib.so", (40, 40, 40), (100, 0, 0))) == {
        str(tmp_path / "17/lib.so")}
    # Ties go by the path, and not by the order of the mappings.
    assert shown_path(write_copies("{}/lib.so", (40, 0, 0), (40, 0, 0))) == {
        str(tmp_path / "10/lib.so")}


def test_many_rows_raise_no_false_alarm(bsdecode, tmp_path):
    weights = {f"f{i}": 1 / (i + 10) for i in range(150)}
    builds = [Build(tmp_path, list(weights), pid) for pid in range(1, 6)]
    for build in builds:
        build.samples({"cycles": drawn(weights, 1500 * build.pid, seed=build.pid)})
    for a in builds:
        for b in builds:
            bsdecode("diff", "--fail-above=0", a.binary, b.binary, a.path, b.path)


def test_one_heavy_sample_is_noise(bsdecode, tmp_path):
    for name, period in [("old", 1), ("new", 2000)]:
        recording = Recording()
        recording.event("cycles", BASIC | Sample.PERIOD)
        for _ in range(2000):
            recording.sample(ip=0x1000, period=1)
        recording.sample(ip=0x2000, period=period)
        recording.write(tmp_path / name)
    rows = bsdecode("diff", "--format=json", "--fail-above=0", "old", "new", cwd=tmp_path).json()
    assert [round(abs(row["change"])) for row in rows["rows"]] == [50, 50]


@pytest.mark.parametrize("before, after, pairs, remark", [
    (["cycles:u"], ["cycles:ppp"], {"cycles:ppp": 0}, "cycles:u is compared with cycles:ppp"),
    (["cycles"], ["cpu-clock"], {"cpu-clock": 0}, "cycles is compared with cpu-clock"),
    (["cycles", "branches:u"], ["branches", "cpu/cycles/u"],
     {"branches": -50, "cpu/cycles/u": 50}, "cycles is compared with cpu/cycles/u"),
    (["cycles:u", "cycles:k"], ["cycles:k", "faults"], {"cycles:k": -50},
     "only the old side has it: cycles:u"),
])
def test_events_are_paired_and_never_added(diff, old, new, before, after, pairs, remark):
    counts = [{"parse": 1, "hash": 3}, {"parse": 3, "hash": 1}]
    old.samples(dict(zip(before, counts)))
    new.samples(dict(zip(after, counts)))
    report = diff("--format=json").json()
    assert {row["event"]: row["change"] for row in report["rows"]
            if row["symbol"] == "parse"} == pairs
    assert remark in report["remark"]


def test_no_common_event(diff, old, new):
    old.samples({"a": BEFORE, "b": BEFORE})
    assert "no event is on both sides" in diff(status=3).stderr


def test_threads_compare_by_name(diff):
    rows = diff("--by=thread", "--format=json").json()["rows"]
    assert [(row["comm"], row["change"]) for row in rows] == [("app", 0)]


def test_filters_apply_to_both_sides(diff):
    rows = diff("--symbol=hash,copy", "--format=json").json()["rows"]
    assert [(row["old_share"], row["new_share"]) for row in rows] == [(25, 62.5), (75, 37.5)]


def test_without_symbols_offsets_are_compared(bsdecode, old, new):
    report = bsdecode("diff", "--no-symbols", "--format=json", old.samples({"cycles": BEFORE}),
                      new.samples({"cycles": {"fresh": 1}})).json()
    assert "compared by file and offset" in report["remark"]
    first = report["rows"][0]
    assert (first["offset"], first["old_share"], first["new_share"]) == ("0x400004", 50, 100)


def test_symbols_on_one_side_make_no_row_new(bsdecode, old, new):
    command = ("diff", new.binary, old.samples({"cycles": BEFORE}), new.samples({"cycles": AFTER}))
    report = bsdecode(*command, "--format=json").json()
    assert [row["change"] for row in report["rows"]] == [0]
    assert "The old side has no symbols" in report["remark"]
    assert "cannot judge" in bsdecode(*command, "--fail-above=1", status=3).stderr


@pytest.mark.parametrize("view", ["interrupts", "irqoff"])
def test_spans_compare_by_their_total_time(bsdecode, tmp_path, view):
    old = interrupts(tmp_path / "old", [(33, 1000), (236, 1000)] * 300)
    new = interrupts(tmp_path / "new", [(33, 1000), (33, 1000), (33, 1000), (236, 1000)] * 150)
    rows = bsdecode("diff", f"--view={view}", "--format=json", "--fail-above=20", old, new,
                    status=1).json()["rows"]
    assert sorted((row["old_share"], row["new_share"]) for row in rows) == [(50, 25), (50, 75)]


def test_the_default_view_suits_both_sides(bsdecode, tmp_path):
    ops = tmp_path / "ops"
    ops.write_bytes(ibs.toolkit(ibs.random_ops(200)))
    assert bsdecode("diff", "--format=json", ops, ops).json()["view"] == "memory"
    assert bsdecode("diff", "--format=json", ops, DEMO_DATA).json()["view"] == "functions"


@pytest.mark.parametrize("arguments, status, message", [
    ([DEMO_DATA], 2, "needs two inputs"),
    (["-", "-"], 2, "only one side"),
    (["--fail-above=2,5", DEMO_DATA, DEMO_DATA], 2, "not '2,5'"),
    (["--fail-above=nan", DEMO_DATA, DEMO_DATA], 2, "not 'nan'"),
    (["--view=memory", DEMO_DATA, DEMO_DATA], 3, "perf mem record"),
    (["--view=functions", "--pid=1", DEMO_DATA, DEMO_DATA], 3, "match the filters"),
    ([DEMO_DATA, "absent"], 3, "absent"),
    ([DEMO_DATA, DEMO], 3, "testdata/demo/demo:"),
])
def test_refusals(bsdecode, arguments, status, message):
    assert message in bsdecode("diff", *arguments, status=status).stderr


LIVE_PROGRAM = """
#define WORK(name) __attribute__((noipa)) void name(int n) { while (n--) __asm__ volatile(""); }
WORK(first) WORK(second) WORK(third)
int main(void)
{
    for (unsigned i = 0, random = 1; i < 4000; i++) {
        int n = (random = random * 1103515245 + 12345) >> 16;
        first(n), second(n * FACTOR), third(n);
    }
}
"""


def test_live_recordings(bsdecode, perf, tmp_path):
    for name, factor in [("app-1", 1), ("app-2", 4)]:
        subprocess.run([require_tool("gcc"), "-O2", "-falign-functions=64", f"-DFACTOR={factor}",
                        "-xc", "-", "-o", tmp_path / name], input=LIVE_PROGRAM.encode(), check=True)
    for output, name in [("a", "app-1"), ("b", "app-1"), ("slow", "app-2")]:
        if perf("record", "-N", "-e", "cpu-clock:u", "-F", 4000, "-o", output, f"./{name}",
                cwd=tmp_path, status=None).status:
            pytest.skip("perf cannot record here")
    bsdecode("diff", "--fail-above=0", "a", "b", cwd=tmp_path)
    result = bsdecode("diff", "--fail-above=10", "a", "slow", cwd=tmp_path, status=1)
    assert "the most: second" in result.stderr


@pytest.mark.parametrize("view", ["branches", "mispredicts"])
@pytest.mark.parametrize("options", ["--top 7", "--top 0 --offsets", "--top 2 --fail-above 0.01",
                                     "--top 30 --absolute --offsets"])
def test_two_recordings_compare_as_their_saved_reports_do(bsdecode, tmp_path, view, options):
    """Only recordings are joined as numbers. Most changes here tie, and some code has no name."""
    paths, saved = [], []
    for seed, names in enumerate([["run", "step", "step", "old"], ["new", "step", "run", "step"]]):
        rng, recording, pid = random.Random(seed), Recording(), 300 + seed
        events = [recording.event(name, BASIC | Sample.BRANCH_STACK | Sample.IDENTIFIER)
                  for name in ["cycles", "branches", f"only{seed}"]]
        recording.mmap2(0x10000, 0x1000, "//anon", pid=pid)
        recording.mmap2(0x20000, 0x1000, "/lib/bare.so", pid=pid)
        code = [0x10000 + 0x28 * n for n in range(30)] + [0x20000 + 8 * n for n in range(70)]
        for _ in range(900):
            stack = [Branch(rng.choice(code), rng.choice(code + [0]), rng.random() < 0.5)
                     for _ in range(8)]
            recording.sample(rng.choice(events), pid=pid,
                             branches=stack + [Branch(0x20000, 0x10000, True)] * 8 * seed)
        (tmp_path / "tmp").mkdir(exist_ok=True)
        (tmp_path / f"tmp/perf-{pid}.map").write_text(
            "".join(f"{0x10000 + 0x100 * n:x} 100 {name}\n" for n, name in enumerate(names)))
        paths.append(recording.write(tmp_path / f"{seed}.data"))
        saved.append(tmp_path / f"{seed}.json")
        bsdecode("report", "--view", view, "--symfs", tmp_path, "--format", "json", "-o", saved[-1],
                 paths[-1])
    direct, spelled_out = (bsdecode("diff", "--view", view, "--symfs", tmp_path, *options.split(),
                                    "--width", 0, *sides, status=(0, 1))
                           for sides in (paths, saved))
    assert (direct.status, direct.stdout) == (spelled_out.status, spelled_out.stdout)
    assert direct.status == ("fail" in options) and "is compared with" in direct.stdout
