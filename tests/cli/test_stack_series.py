"""Samples that are laid out alike take short cuts, which a change of any kind must end.

Big-endian samples never take them, so the same recording in that order is a second witness.
"""

import random
from collections import Counter

import pytest

from support.perfabi import BranchSample
from support.perfdata import BASIC, Branch, Kind, Mode, Recording, Sample

START, SIZE, ELSEWHERE = 0x400000, 0x10000, 0x700000
PIDS = (100, 101, 164)  # the first and the last share a place in the locator
LAYOUTS = {
    "plain": (BASIC | Sample.IDENTIFIER, BranchSample.ANY),
    "index": (BASIC | Sample.ID, BranchSample.ANY | BranchSample.HW_INDEX),
    "addresses": (BASIC | Sample.ID | Sample.ADDR, BranchSample.ANY),
    "calls": (BASIC | Sample.ID, BranchSample.CALL_STACK | BranchSample.HW_INDEX),
}
HIDDEN_FEATURES = ["", "-AVX512F", "-AVX2"]


def make_stack(rng, depth):
    stack, end = [], START + 0x28
    for _ in range(depth):
        stack.append(Branch(START + 0x28 + 0x40 * rng.randrange(12), end - 8, rng.random() < 0.2,
                            rng.randrange(9)))
        end = stack[-1].source
    if depth and rng.random() < 0.1:
        at = rng.randrange(depth)
        stack[at] = rng.choice([Branch(0, 0), stack[at - 1], stack[at]._replace(source=ELSEWHERE),
                                stack[at]._replace(target=stack[at].target + 0x800)])
    return stack


def make_recording(order, layout):
    """Also counts its branches and their mispredicts, by event, file and offsets."""
    rng, recording = random.Random(1), Recording(order)
    fields, branch_filter = LAYOUTS[layout]
    events = [recording.event(name, fields | Sample.BRANCH_STACK, branch_sample_type=branch_filter)
              for name in ("cycles", "branches")]
    counts, misses, files = Counter(), Counter(), dict.fromkeys(PIDS, "/nowhere/app")
    for pid in PIDS:
        recording.mmap2(START, SIZE, files[pid], pid=pid)
    for turn in range(60):
        event, depth = rng.choice(events), rng.choice([0, 1, 5, 8, 16, 16, 24, 32, 32, 32])
        pids, mode = rng.sample(PIDS, rng.randint(1, 3)), rng.choice([Mode.USER, Mode.KERNEL])
        length = rng.choice([1, 32, 33, 34, 100])
        # It comes before the samples in the file, but takes effect in their midst.
        change, changed = recording.time + 1000 * (length // 2) + 1500, pids[0]
        if turn % 7 == 3:
            now = recording.time
            recording.mmap2(START, SIZE, f"/nowhere/{turn % 2}", pid=changed, time=change)
            recording.time = now
        for index in range(length):
            pid, stack, time = rng.choice(pids), make_stack(rng, depth), recording.time + 1000
            if turn % 7 == 3 and time > change:
                files[changed] = f"/nowhere/{turn % 2}"
            if not index and turn % 2:  # it teaches the counting loops nothing
                stack = [Branch(0, 0)] * depth
            is_padded = depth and rng.random() < 0.02
            stack = stack[:-1] if is_padded else stack
            which = event if rng.random() < 0.97 else rng.choice(events)
            recording.sample(which, ip=START + rng.randrange(99), addr=rng.randrange(2), pid=pid,
                             branches=stack, hw_idx=rng.randrange(-1, 3), mode=mode, time=time,
                             cpu=rng.randrange(4), period=rng.randint(1, 9))
            recording.time = time
            if is_padded:  # to the size of the others
                recording.raw(Kind.SAMPLE, recording.records.pop().data[8:] + bytes(24), mode)
            for branch in stack:
                if START <= branch.source < START + SIZE:
                    key = (which.name, files[pid], branch.source - START, branch.target - START)
                    counts[key] += 1
                    misses[key] += branch.mispredicted
        if turn % 7 == 3:
            files[changed], recording.time = f"/nowhere/{turn % 2}", max(recording.time, change)
    return recording, {key: (counts[key], misses[key]) for key in counts}


@pytest.fixture(scope="module", params=LAYOUTS)
def twins(request, tmp_path_factory):
    paths = []
    for order in "<>":
        recording, counts = make_recording(order, request.param)
        paths.append(recording.write(tmp_path_factory.mktemp(request.param) / "perf.data"))
    return *paths, counts


@pytest.mark.parametrize("hidden", HIDDEN_FEATURES)
def test_every_branch_is_counted_where_it_ran(bsdecode, twins, hidden):
    little, _, expected = twins
    rows = bsdecode("report", "--view=branches", "--top=0", "--format=json", little,
                    env={"GLIBC_TUNABLES": f"glibc.cpu.hwcaps={hidden}"}).json()["rows"]
    assert {(row["event"], row["from_dso"], int(row["from_offset"], 16), int(row["to_offset"], 16)):
            (row["count"], row["mispredicts"])
            for row in rows if row.get("from_dso", "").startswith("/nowhere/")
            and row.get("to_dso") == row["from_dso"]} == {
        key: value for key, value in expected.items() if 0 <= key[3] < SIZE}


@pytest.mark.parametrize("command", [
    "report --view=branches --top=0 --format=json", "report --view=mispredicts --format=json",
    "report --view=branches --pid=101 --format=json", "report --format=json", "export --to=edges",
    "dump --format=jsonl"])
def test_the_byte_order_changes_nothing(bsdecode, twins, command):
    is_refused = "calls" in twins[0].parent.name and command.startswith("export")
    outputs = []
    for path in twins[:2]:
        done = bsdecode(*command.split(), "-i", path, status=3 if is_refused else 0)
        outputs.append((done.stdout + done.stderr).replace(str(path), "").splitlines())
    assert outputs[0] == outputs[1]


def test_a_guest_does_not_get_the_mappings_of_the_host(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    recording.mmap2(START, SIZE, "/nowhere/host", pid=100)
    stack = [Branch(START + 0x1000 - 0x40 * n, START + 0x1020 - 0x40 * n) for n in range(32)]
    for _ in range(200):
        recording.sample(pid=100, branches=stack)
    # The guest's series follows this one, whose padding leaves the loops set for the host.
    recording.sample(pid=101, mode=Mode.GUEST_USER, branches=[Branch(0, 0)] * 32)
    for _ in range(20):
        recording.sample(pid=100, mode=Mode.GUEST_USER, branches=stack)
    rows = bsdecode("report", "--view=branches", "--top=0", "--format=json", "--jobs=1",
                    recording.write(tmp_path / "perf.data")).json()["rows"]
    assert Counter((row.get("from_dso") == "/nowhere/host", row["count"]) for row in rows) == {
        (True, 200): 32, (False, 20): 32}
