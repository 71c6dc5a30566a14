"""--time from the first sample, --by time, and the summary's line of activity."""

import re

import pytest

from support.perfdata import BASIC, Branch, Recording, Sample
from support.ptcalls import BY_CYCLES, one_thread
from support.tracepoints import add_event, common

START, MS = 500 * 10**9 + 7, 10**6


def recording_at(milliseconds, fields=BASIC, **more):
    recording = Recording()
    recording.event("cycles", fields)
    recording.comm("early", time=5)
    for time in milliseconds:
        recording.sample(ip=0x100 + time // 1000, time=START + time * MS, **more)
    return recording


@pytest.fixture
def seconds(tmp_path):
    """A sample each second from 0 to 10, the first of them not first in the file."""
    return recording_at([*range(1000, 10001, 1000), 0]).write(tmp_path / "perf.data")


def rows(bsdecode, *args):
    return bsdecode("report", "--format", "json", *args).json()["rows"]


@pytest.mark.parametrize("span, expected", [
    ("+1,+2.5", [1, 2]), ("+9", [9, 10]), (",+1500ms", [0, 1]), ("25%,40%", [3, 4]),
    ("90%,", [9, 10]), (",0%", [0]), ("+8,90%", [8, 9]), ("502,+3", [2, 3]), ("20%/2", [2, 3, 4]),
    ("0%-10%", [0, 1]), ("100%,100%", [10]),
])
def test_spans(bsdecode, seconds, span, expected):
    result = bsdecode("script", "-F", "ip", "--time", span, "-i", seconds)
    assert [int(word, 16) - 0x100 for word in result.stdout.split()] == expected
    assert not result.stderr


@pytest.mark.parametrize("span", ["+2,+1", "101%", "+", "1-2", "10%/11", "+1h", "5%,x", "0%/1"])
def test_bad_spans(bsdecode, seconds, span):
    assert "--time takes" in bsdecode("report", "--time", span, seconds, status=2).stderr


@pytest.mark.parametrize("span", ["3,4", "+11,+12", "511,", "+1,3"])
def test_a_span_that_misses_says_where_the_recording_is(bsdecode, seconds, span):
    assert ("span 10.0 s, from 500.000000 to 510.000000"
            in bsdecode("report", "--time", span, seconds).stderr)


def test_a_span_between_samples_is_no_miss(bsdecode, seconds):
    assert "outside" not in bsdecode("report", "--time", "+1.2,+1.4", seconds).stderr


def test_without_times(bsdecode, tmp_path):
    path = recording_at([0], Sample.IP).write(tmp_path / "perf.data")
    assert "no sample has a time" in bsdecode("report", "--time", "+0", path).stderr
    assert "have no times" in bsdecode("report", "--by", "time", path).stdout


def test_the_ends_may_lie_in_any_chunk(bsdecode, tmp_path):
    middle = [5000] * 3000
    path = recording_at([*middle, 0, 10000, *middle, *middle, 9000], BASIC | Sample.RAW,
                        raw=bytes(60)).write(tmp_path / "perf.data")
    for span, expected in ((",+1", 0), ("+9.5", 10), ("95%", 10)):
        result = bsdecode("script", "-F", "ip", "--time", span, "-i", path)
        assert (int(result.stdout, 16) - 0x100, result.stderr) == (expected, "")


def test_each_file_counts_from_its_own_start(bsdecode, seconds, tmp_path):
    later = recording_at([60000, 61000]).write(tmp_path / "later.data")
    found = rows(bsdecode, "--by", "time", "--interval", "1s", "--time", ",+1", seconds, later)
    assert [(row["time"], row["samples"]) for row in found] == [(0, 2), (10**9, 2)]


@pytest.mark.parametrize("view", ["functions", "modes", "counters", "tree"])
def test_rows_by_time_are_in_time_order(bsdecode, tmp_path, view):
    recording = recording_at([0, 99, 250, 260, 270, 5000], BASIC | Sample.CALLCHAIN)
    found = rows(bsdecode, "--view", view, "--by", "time", recording.write(tmp_path / "perf.data"))
    assert [(row["time"] // MS, row["samples"]) for row in found] == [(0, 2), (200, 3), (5000, 1)]


def test_top_counts_in_each_interval(bsdecode, tmp_path):
    path = recording_at([0, 1000, 1001, 2000, 3000, 3001, 3002]).write(tmp_path / "perf.data")
    by_time = ("--by", "time,ip", "--interval", "2s", "--top", 1, path)
    assert [row["offset"] for row in rows(bsdecode, *by_time)] == ["0x101", "0x103"]
    assert [row["offset"] for row in rows(bsdecode, *by_time, "--sort", "samples")] == ["0x103"]
    assert re.findall(r"\+\S+", bsdecode("report", *by_time).stdout) == ["+0.000", "+2.000"]


def test_intervals_stay_in_place_under_a_filter(bsdecode, seconds):
    found = rows(bsdecode, "--by", "time", "--interval", "2s", "--time", "+3,+4", seconds)
    assert [row["time"] for row in found] == [2 * 10**9, 4 * 10**9]


def test_branches_by_time(bsdecode, tmp_path):
    recording = recording_at([0, 10, 100], BASIC | Sample.BRANCH_STACK, branches=[
        Branch(0x1010, 0x20, True), Branch(0x30, 0x40, False), Branch(0, 0)])
    recording.mmap2(0x1000, 0x1000, "/opt/lib", time=1)
    path = recording.write(tmp_path / "perf.data")
    for view in "branches", "mispredicts":
        found = rows(bsdecode, "--view", view, "--by", "time", path)
        assert [(row["time"] // MS, row["count"], row["mispredicts"], row["mispredict_rate"])
                for row in found] == [(0, 4, 2, 50), (100, 2, 1, 50)]
    found = rows(bsdecode, "--view", "branches", "--by", "time", "--dso", "lib", path)
    assert [row["count"] for row in found] == [2, 1]


@pytest.mark.parametrize("words", [["--interval", "1s"], ["--by", "time", "--interval", "0"],
                                   ["--by", "time", "--interval", "0.5ns"]])
def test_bad_intervals(bsdecode, seconds, words):
    assert "--interval" in bsdecode("report", *words, seconds, status=2).stderr


def test_activity(bsdecode, tmp_path):
    """Busy for a second, idle for one, and half as busy for the third."""
    times = [*range(0, 1000, 2), *range(2002, 3000, 4)]
    path = recording_at(times, BASIC | Sample.RAW, raw=bytes(900)).write(tmp_path / "perf.data")
    for jobs in 1, 3:
        line = bsdecode("report", "-j", jobs, path).stdout.splitlines()[1]
        assert line.startswith(f"Activity: |{'█' * 10}{' ' * 10}{'▄' * 10}| 100 ms a bar")
    assert "Activity" not in bsdecode("report", path, path).stdout


@pytest.mark.parametrize("view, key", [("durations", "count"), ("functions", "period"),
                                       ("branches", "count")])
def test_a_traces_intervals_add_up(bsdecode, calls_trace, tmp_path, view, key):
    path = one_thread(calls_trace, tmp_path / "perf.data", BY_CYCLES).path
    whole = rows(bsdecode, "--view", view, "--by", "function", path)
    parts = rows(bsdecode, "--view", view, "--by", "function,time", "--interval", "5us", path)
    assert sum(row[key] for row in parts) == sum(row[key] for row in whole)
    assert len({row["time"] for row in parts}) > 2


def test_halves_of_a_trace(bsdecode, calls_trace, tmp_path):
    path = one_thread(calls_trace, tmp_path / "perf.data", BY_CYCLES).path
    whole, early, late = (sum(row["period"] for row in rows(bsdecode, "--by", "dso", *span, path))
                          for span in ([], ["--time", "0%,50%"], ["--time", "50%,100%"]))
    assert early and late and early + late == whole


def test_tracepoints_need_an_interval(bsdecode, tmp_path):
    recording = Recording()
    recording.sample(add_event(recording, "demo:tick", 1), raw=common(1))
    command = ("--view", "tracepoints", "--by", "time", recording.write(tmp_path / "perf.data"))
    assert "--interval" in bsdecode("report", *command, status=2).stderr
    assert [row["time"] for row in rows(bsdecode, *command, "--interval", "1s")] == [0]
