"""Samples that carry counter values, and the view that shows events side by side."""

import random
import re
import struct
from collections import Counter

import pytest

from support.harness import manifest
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
