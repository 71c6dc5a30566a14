"""Samples that carry counter values, and the view that shows events side by side."""

import random
import re
import struct
from collections import Counter

import pytest

from support.harness import DEMO, manifest
from support.perfdata import BASIC, Branch, BranchSample, Read, Recording, Sample

READING = BASIC | Sample.ID | Sample.READ
GROUP = Read.GROUP | Read.ID
ID_INDEX = 69


def group(names=("cycles", "instructions"), fields=0, order="<", read_format=GROUP, **attr):
    recording = Recording(order)
    for name in names:
        recording.event(name, READING | fields, read_format=read_format, **attr)
    return recording


@pytest.fixture
def periods(bsdecode, tmp_path):
    def run(recording, *args):
        path = recording.write(tmp_path / "perf.data")
        text = bsdecode("script", "-F", "event,period", *args, "-i", path).stdout
        return [(name, int(period)) for period, name in re.findall(r"(\d+) +(\S+):", text)]
    return run


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("more", [0, Read.TIME_ENABLED | Read.TIME_RUNNING | Read.LOST])
def test_each_member_has_its_increases(periods, order, more):
    recording = group(order=order, read_format=GROUP | more)
    for values in [100, 7], [250, 7], [300, 57]:
        recording.sample(read=values)
    assert periods(recording) == [("cycles", 100), ("instructions", 7), ("cycles", 150),
                                  ("cycles", 50), ("instructions", 50)]


def test_a_lone_counter_has_its_times_between_value_and_id(periods):
    recording = group(["cycles"], read_format=Read.ID | Read.TIME_ENABLED | Read.LOST)
    for value in 10, 35:
        recording.sample(read=[value])
    assert periods(recording) == [("cycles", 10), ("cycles", 25)]


def test_a_filter_does_not_move_increases_to_other_samples(periods):
    recording = group()
    recording.sample(read=[100, 10], tid=1)
    recording.sample(read=[130, 15], tid=2)
    assert periods(recording, "--tid", 2, "--event", "instructions") == [("instructions", 5)]


def test_inherited_counters_are_each_threads_own(periods):
    recording = group(["cycles"], flags={"inherit": 1})
    for tid, value in (1, 100), (2, 30), (1, 110), (2, 50), (2, 4):
        recording.sample(read=[value], tid=tid)
    assert [period for _, period in periods(recording)] == [100, 30, 10, 20, 4]


def test_a_cpus_counter_is_shared_whatever_its_attribute_says(periods):
    recording = group(["cycles"], flags={"inherit": 1})
    recording.raw(ID_INDEX, struct.pack("<QQQQq", 1, recording.events[0].ids[0], 0, 0, -1))
    for tid, value in (1, 100), (2, 130):
        recording.sample(read=[value], tid=tid)
    assert [period for _, period in periods(recording)] == [100, 30]


def test_increases_carry_across_chunks(bsdecode, tmp_path):
    recording, rng = group(flags={"inherit": 1}), random.Random(1)
    values, expected = {}, Counter()
    for number in range(8000):
        # The threads of the start are silent for several chunks.
        tid = rng.choice([1, 2] if number < 50 or number > 7900 else [3, 4])
        ip, gains = rng.choice([0x100, 0x200]), [rng.randint(1, 999), rng.randint(0, 2)]
        values[tid] = [old + gain for old, gain in zip(values.get(tid, [0, 0]), gains)]
        recording.sample(ip=ip, tid=tid, read=values[tid])
        expected.update({("cycles", hex(ip)): gains[0], ("instructions", hex(ip)): gains[1]})
    path = recording.write(tmp_path / "perf.data")
    for jobs in 1, 3:
        rows = bsdecode("report", "--by", "ip", "--format", "json", "-j", jobs, path).json()["rows"]
        assert {(row["event"], row["offset"]): row["period"] for row in rows} == expected


def test_samples_and_branches_count_once(bsdecode, tmp_path):
    recording = group(fields=Sample.BRANCH_STACK)
    for value in 10, 20:
        recording.sample(read=[value, value], branches=[Branch(0x10, 0x20)])
    path = recording.write(tmp_path / "perf.data")
    info = bsdecode("info", "--format", "json", path).json()
    assert (info["samples"], info["branches"]) == (2, 2)
    rows = bsdecode("report", "--view", "branches", "--format", "json", path).json()["rows"]
    assert [(row["event"], row["count"]) for row in rows] == [("cycles", 2)]
    assert len(bsdecode("dump", "--format", "jsonl", path).jsonl()) == 2
    lines = bsdecode("dump", "--format", "jsonl", "--event", "instructions", path).jsonl()
    assert [line["period"] for line in lines] == [10, 10]


@pytest.mark.parametrize("kind", ["bolt", "llvm", "sampleprof", "edges"])
def test_a_group_gives_the_profile_of_its_leader_alone(bsdecode, kind):
    def export(names):
        recording = group(names, Sample.BRANCH_STACK)
        recording.mmap2(0x401000, 0x1000, "/opt/demo/demo", 0x1000)
        for value in 1000, 2000:
            recording.sample(ip=0x401000, read=[value] * len(names), branches=[
                Branch(0x401010, 0x4011f9), Branch(0x4011f4, 0x401000)])
        binary = ("--binary", DEMO) * (kind != "edges")
        return bsdecode("export", "--to", kind, *binary, "-", stdin=recording.file()).stdout
    assert export(["cycles", "branches"]) == export(["cycles"])


def test_members_share_an_lbr_call_stack(bsdecode, tmp_path):
    recording = group(fields=Sample.BRANCH_STACK,
                      branch_sample_type=BranchSample.CALL_STACK | BranchSample.USER)
    recording.sample(ip=0x30, read=[10, 4], branches=[Branch(0x10, 0x20)])
    rows = bsdecode("report", "--by", "ip", "--event", "instructions", "--format", "json",
                    recording.write(tmp_path / "perf.data")).json()["rows"]
    assert {row["offset"]: row["inclusive_period"] for row in rows} == {"0x30": 4, "0x10": 4}


def test_values_that_cannot_be_used_are_said(bsdecode, tmp_path):
    def keys(recording):
        info = bsdecode("info", "--format", "json", recording.write(tmp_path / "perf.data")).json()
        return {note["key"]: note.get("count") for note in info["notes"]}

    falling, backward, unknown = group(), group(flags={"write_backward": 1}), group()
    for recording in falling, backward, unknown:
        recording.sample(read=[10, 10])
        recording.sample(read=[20, 5])
    unknown.events.pop()
    assert keys(falling) == {"falling_counters": 1}
    assert keys(backward) == {"unused_counts": None}
    assert keys(unknown) == {"unknown_counters": 2}


@pytest.mark.parametrize("entry", manifest("perf", "sample-read"))
def test_real_increases_equal_perfs(bsdecode, perf, entry):
    ours, theirs = (program("script", "-f", "-F", "period", "-i", entry.path).stdout.split()
                    for program in (bsdecode, perf))
    assert ours == theirs and len(ours) > entry.samples


def counters(bsdecode, path, *args):
    rows = bsdecode("report", "--view", "counters", "--format", "json", "--by", "ip", *args,
                    path).json()["rows"]
    return {row["offset"]: row for row in rows}


def read_at(recording, gains):
    """`gains` has, for each sample, its address and what each counter gained."""
    values = [0] * len(recording.events)
    for ip, *more in gains:
        values = [value + gain for value, gain in zip(values, more)]
        recording.sample(ip=ip, read=values)
    return recording


@pytest.fixture
def grouped(tmp_path):
    recording = group(["cycles:u", "instructions:u", "cpu/branches/u", "branch-misses:u"])
    gains = [(0x100, 1000, 2500, 100, 0)] * 59 + [(0x100, 1000, 2500, 100, 300)]
    return read_at(recording, gains + [(0x200, 40000, 200000, 0, 0)]).write(tmp_path / "perf.data")


def test_totals_and_known_ratios(bsdecode, grouped):
    hot, cold = counters(bsdecode, grouped).values()
    assert (hot["cycles:u"], hot["instructions:u"], hot["samples"]) == (60000, 150000, 60)
    assert (hot["share"], hot["ipc"], hot["branch_miss_rate"]) == (60, 2.5, 5)
    # The misses rose once, but were read 60 times.
    assert not hot["ipc_uncertain"] and not hot["branch_miss_rate_uncertain"]
    assert (cold["ipc"], cold["ipc_uncertain"], cold["branch-misses:u"]) == (5, True, 0)
    assert "branch_miss_rate" not in cold
    text = bsdecode("report", "--view", "counters", "--by", "ip", grouped).stdout
    assert " 2.50 " in text and " ~5.00 " in text


def test_any_ratio(bsdecode, grouped):
    row = counters(bsdecode, grouped, "--ratio", "branch-misses/instructions",
                   "--ratio", "cpu/branches/u/cycles")["0x100"]
    assert (row["ratio"], row["ratio_2"]) == (0.002, 0.1)
    assert "cycles:u" in bsdecode("report", "--ratio", "cycles/cycels", grouped, status=2).stderr
    assert "two events" in bsdecode("report", "--ratio", "cycles", grouped, status=2).stderr


@pytest.mark.parametrize("word", ["ipc", "instructions", "instructions:u"])
def test_sorting_by_an_event_or_a_ratio(bsdecode, grouped, word):
    assert list(counters(bsdecode, grouped, "--sort", word, "--top", 1)) == ["0x200"]


def test_sorting_by_nothing(bsdecode, grouped):
    assert "ipc" in bsdecode("report", "--view", "counters", "-s", "ipx", grouped, status=2).stderr


def test_events_sampled_apart_on_two_kinds_of_core(bsdecode, tmp_path):
    recording = Recording()
    for name, samples, period in (("cpu_core/cycles/", 60, 10), ("cpu_atom/cycles/", 60, 10),
                                  ("cpu_core/instructions/", 60, 30),
                                  ("cpu_atom/instructions/", 3, 100), ("share", 1, 7)):
        event = recording.event(name, BASIC | Sample.ID)
        for _ in range(samples):
            recording.sample(event, ip=0x100, period=period)
    path = recording.write(tmp_path / "perf.data")
    row = counters(bsdecode, path, "--ratio", "instructions/cycles")["0x100"]
    assert (row["ipc_cpu_core"], row["ipc_cpu_atom"], row["ratio"]) == (3, 0.5, 1.75)
    assert (row["ipc_cpu_core_uncertain"], row["ipc_cpu_atom_uncertain"]) == (False, True)
    assert (row["share"], row["share_total"]) == (100, 7)


@pytest.mark.parametrize("names", [("cycles/period=10/u", "instructions/freq=99,call-graph=no/u"),
                                   ("cpu/cycles,period=10/u", "instructions/period=30/:u")])
def test_terms_of_sampling_do_not_hide_what_an_event_counts(bsdecode, tmp_path, names):
    recording = Recording()
    for name, period in zip((*names, "cpu/cycles,cmask=1/u"), (10, 30, 7)):
        recording.sample(recording.event(name, BASIC | Sample.ID), ip=0x100, period=period)
    path = recording.write(tmp_path / "perf.data")
    row = counters(bsdecode, path, "--ratio", "instructions:u/cycles")["0x100"]
    assert row["ipc"] == row["ratio"] == 3
    row = counters(bsdecode, path, "--event", "cycles")["0x100"]
    assert [name for name in row if "/" in name] == [names[0]]


def test_no_ipc_of_events_that_count_different_code(bsdecode, tmp_path):
    recording = read_at(group(["cycles", "instructions:u", "cache-misses"]), [(0x100, 10, 20, 0)])
    row = counters(bsdecode, recording.write(tmp_path / "perf.data"))["0x100"]
    assert "ipc" not in row and row["cache-misses"] == 0


def test_the_summary_shows_ipc_only_as_text(bsdecode, grouped):
    assert re.search(r"IPC.*\n.* 2\.50 ", bsdecode("report", grouped).stdout)
    tables = bsdecode("report", "--format", "json", grouped).json()["tables"]
    assert [table["view"] for table in tables] == ["functions", "modes"]


WORKLOAD = """
#include <stdlib.h>
#include <sys/prctl.h>
void spinner(void) { for (volatile long i = 0; i < 20000000; i++); }
void toucher(void) {
    volatile char *p = malloc(16 << 20);
    for (long i = 0; i < 16 << 20; i += 4096) { p[i] = 1; for (volatile int j = 0; j < 3000; j++); }
}
/* With huge pages, toucher would have fewer faults than the loader leaves to spinner. */
int main(void) { prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L); spinner(); toucher(); }
"""


@pytest.mark.parametrize("events", ["{cpu-clock,page-faults}:uS",
                                    "{cpu-clock/period=200000/,page-faults/period=9/}:u"])
def test_live_totals_equal_perf_reports(bsdecode, perf, tool, tmp_path, events):
    (tmp_path / "app.c").write_text(WORKLOAD)
    tool("cc")("-o", tmp_path / "app", tmp_path / "app.c")
    data = tmp_path / "perf.data"
    perf("record", "-q", "-e", events, "-o", data, tmp_path / "app")
    text = perf("report", "--group", "--stdio", "-F", "period,sym", "-i", data).stdout
    theirs = {name: [int(clock), int(faults)] for clock, faults, name
              in re.findall(r"^ +(\d+) +(\d+) +\[\.\] (spinner|toucher)\b", text, re.M)}
    rows = bsdecode("report", "--view", "counters", "--format", "json", data).json()["rows"]
    ours = {row["symbol"]: [value for key, value in row.items() if re.match("cpu-c|page-f", key)]
            for row in rows if row.get("symbol") in ("spinner", "toucher")}
    assert ours == theirs and ours["toucher"][1] > ours["spinner"][1]
