"""The forms of perf.data, on files whose content is known because the test wrote it."""

import bz2
import gzip
import lzma
import shutil
import struct

import pytest

from support.harness import TESTDATA
from support.perfdata import (BASIC, Branch, BranchSample, BranchType, Context, Kind, Mode, Read,
                              Recording, Sample)

STACKS = [[Branch(0x401100 + n, 0x401200 + n, n % 3 == 0, 300 + n, BranchType.COND),
           Branch(0x401300, 0x401010, False, 7, BranchType.CALL)] for n in range(400)]


def branchy(**form):
    recording = Recording(**form)
    recording.event("cycles", BASIC | Sample.RAW | Sample.BRANCH_STACK)
    recording.comm("app")
    recording.mmap(0x400000, 0x10000, "/opt/app")
    for stack in STACKS:
        recording.sample(ip=stack[0].target, raw=b"abcd", branches=stack)
    return recording


def compressed(kind):
    recording = branchy()
    recording.compress(kind, piece=200)
    return recording


def samples(bsdecode, path, *options, **how):
    lines = bsdecode("dump", "--format", "jsonl", "--no-symbols", *options, path, **how).jsonl()
    return [line for line in lines if line["kind"] == "sample"]


def info(bsdecode, path):
    return bsdecode("info", "--format", "json", path).json()


def notes(bsdecode, path):
    return {note["key"]: note.get("count") for note in info(bsdecode, path)["notes"]}


def assert_whole(found):
    assert [[(int(b["from"], 16), int(b["to"], 16), b["mispredicted"], b["cycles"])
             for b in sample["branches"]] for sample in found] \
        == [[branch[:4] for branch in stack] for stack in STACKS]
    assert {(s["dso"], s["comm"], s["event"], s["raw"]) for s in found} \
        == {("/opt/app", "app", "cycles", "61626364")}


FORMS = {
    "file": lambda: branchy().file(),
    "pipe": lambda: branchy().pipe(),
    "big-endian": lambda: branchy(order=">").file(),
    "big-endian pipe": lambda: branchy(order=">").pipe(),
    "old magic": lambda: branchy(old_magic=True).file(),
    "old magic, big-endian": lambda: branchy(order=">", old_magic=True).file(),
    "short attr": lambda: branchy(attr_size=80).file(),
    "attr of the future": lambda: branchy(attr_size=400).file(),
    "attr of the future, pipe": lambda: branchy(attr_size=400).pipe(),
    "compressed": lambda: compressed(Kind.COMPRESSED).file(),
    "compressed2": lambda: compressed(Kind.COMPRESSED2).file(),
    "compressed2 pipe": lambda: compressed(Kind.COMPRESSED2).pipe(),
    "gzip": lambda: gzip.compress(branchy().file()),
    "gzip in two members": lambda: b"".join(
        map(gzip.compress, (branchy().file()[:999], branchy().file()[999:]))),
    "xz": lambda: lzma.compress(branchy().file(), preset=1),
    "xz in two padded streams": lambda: b"".join(
        lzma.compress(part, preset=1) + bytes(8)
        for part in (branchy().file()[:999], branchy().file()[999:])),
}


@pytest.mark.parametrize("form", FORMS)
def test_form(bsdecode, tmp_path, tool, form):
    tool("zstd")
    path = tmp_path / "perf.data"
    path.write_bytes(FORMS[form]())
    assert_whole(samples(bsdecode, path, "--strict"))
    assert_whole(samples(bsdecode, "-", "--strict", stdin=path))


def test_zstd_wrapper(bsdecode, tool):
    assert_whole(samples(bsdecode, "-", stdin=tool("zstd")(stdin=branchy().file()).stdout_bytes))


def test_directory_is_merged_in_time_order(bsdecode, tmp_path):
    directory = branchy().write_directory(tmp_path / "perf.data", threads=11)
    assert_whole(samples(bsdecode, directory, "--strict"))


def test_killed_recording(bsdecode, tmp_path):
    path = branchy().write(tmp_path / "perf.data", killed=True)
    assert len(samples(bsdecode, path)) == len(STACKS)
    assert info(bsdecode, path)["complete"] is False
    assert "not finished" in bsdecode("report", "--strict", path, status=3).stderr


def test_finished_recording_with_no_records(bsdecode, tmp_path):
    recording = Recording()
    recording.event("my-event")
    path = recording.write(tmp_path / "perf.data")
    assert info(bsdecode, path)["complete"] is True
    assert info(bsdecode, path)["events"][0]["event"] == "my-event"
    for command in (["report"], ["report", "--view", "branches"], ["dump"]):
        assert "has no samples" in bsdecode(*command, path).stderr


@pytest.mark.parametrize("pipe", [False, True])
def test_cut_file_gives_what_came_before(bsdecode, tmp_path, pipe):
    recording = branchy()
    data = recording.pipe() if pipe else recording.file()
    start = data.index(recording.records[2 + 100].data)
    path = tmp_path / "cut.data"
    path.write_bytes(data[:start + 30])
    result = bsdecode("dump", "--format", "jsonl", path)
    assert sum(line["kind"] == "sample" for line in result.jsonl()) == 100
    assert f"cut.data: the data ends inside a record at offset {start:#x}" in result.stderr
    bsdecode("dump", "--strict", path, status=3)


@pytest.mark.parametrize("kind, name", [("tar", "a tar archive"), ("gztar", "a tar archive"),
                                        ("zip", "a zip archive"), ("bztar", "with bzip2")])
def test_archives_are_named(bsdecode, tmp_path, kind, name):
    """Text is the hard case: it is recognised by most of its lines."""
    archive = shutil.make_archive(tmp_path / "run", kind, TESTDATA / "lbr", "arch.msr")
    assert f"{name}; unpack it first" in bsdecode("info", archive, status=3).stderr


@pytest.mark.parametrize("compress, name", [(bz2.compress, "with bzip2"), (lzma.compress, "twice")])
def test_only_one_wrapper_is_undone(bsdecode, compress, name):
    data = gzip.compress(compress(branchy().file()))
    assert f"this is compressed {name}" in bsdecode("info", "-", stdin=data, status=3).stderr


@pytest.mark.parametrize("saved, flags, missing", [(0, 0, 4096), (1024, 0, 3072), (4096, 0, None),
                                                   (1024, 2, None)])
def test_trace_that_was_announced_and_not_saved(bsdecode, tmp_path, saved, flags, missing):
    recording = Recording()
    recording.event()
    recording.aux(0, 1024, flags)
    recording.aux(1024, 3072, flags)
    if saved:
        recording.auxtrace(bytes(saved))
    notes = info(bsdecode, recording.write(tmp_path / "perf.data"))["notes"]
    assert {note["key"]: note.get("count") for note in notes}.get("missing_trace") == missing


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress], ids=["gzip", "xz"])
def test_cut_wrapper_gives_what_came_before(bsdecode, compress):
    data = compress(branchy().file())
    result = bsdecode("info", "--format", "json", "-", stdin=data[:len(data) // 2])
    assert 100 < result.json()["samples"] < len(STACKS)
    assert "compressed file is damaged" in result.stderr


def test_record_of_size_zero_stops_the_walk(bsdecode, tmp_path):
    recording = branchy()
    data = bytearray(recording.file())
    start = data.index(recording.records[2 + 7].data)
    data[start + 6:start + 8] = bytes(2)
    result = bsdecode("info", "--format", "json", "-", stdin=bytes(data))
    assert (result.json()["samples"], result.json()["complete"]) == (7, False)
    assert f"invalid record header at offset {start:#x}" in result.stderr


def test_count_beyond_the_record(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", Sample.IP | Sample.BRANCH_STACK)
    recording.raw(Kind.SAMPLE, struct.pack("<5Q", 0x1234, 2**61, 1, 2, 3), Mode.USER)
    recording.sample(ip=0x5678, branches=[Branch(1, 2)])
    path = recording.write(tmp_path / "perf.data")
    assert [(s["ip"], "branches" in s) for s in samples(bsdecode, path)] \
        == [("0x1234", False), ("0x5678", True)]
    assert notes(bsdecode, path) == {"malformed_samples": 1}


@pytest.mark.parametrize("order, flags", [("<", "c112104300000000"), (">", "8012c1c080000000")])
def test_worked_example_of_the_flags(bsdecode, tmp_path, order, flags):
    recording = Recording(order)
    recording.event("cycles", Sample.BRANCH_STACK)
    recording.raw(Kind.SAMPLE, struct.pack(order + "3Q", 1, 0x10, 0x20) + bytes.fromhex(flags))
    assert samples(bsdecode, recording.write(tmp_path / "perf.data"))[0]["branches"] == [
        {"from": "0x10", "to": "0x20", "mispredicted": 1, "cycles": 300, "type": "cond",
         "speculation": "right-path", "privilege": "user"}]


def test_worked_example_of_2010(bsdecode, tmp_path):
    recording = Recording(layout_2010=True)
    recording.event("cycles", 0xc01)
    recording.raw(Kind.SAMPLE, bytes.fromhex(
        "3611400000000000 0100000000000000 0011400000000000 3611400000000000"
        "0100000000000000 0400000000000000"), Mode.USER)
    [sample] = samples(bsdecode, recording.write(tmp_path / "perf.data"), "--strict")
    assert (sample["ip"], sample["raw"]) == ("0x401136", "00000000")
    assert sample["branches"] == [{"from": "0x401100", "to": "0x401136", "mispredicted": 1}]


@pytest.mark.parametrize("order", "<>")
def test_layout_of_2010(bsdecode, tmp_path, order):
    found = samples(bsdecode, branchy(order=order, layout_2010=True).write(tmp_path / "perf.data"))
    assert [sample["branches"][0].get("mispredicted") for sample in found[:4]] == [1, None, None, 1]
    assert {(sample["raw"], sample["dso"]) for sample in found} == {("61626364", "/opt/app")}


@pytest.mark.parametrize("order", "<>")
def test_every_field(bsdecode, tmp_path, order):
    recording = Recording(order)
    recording.event("cycles", (1 << 25) - 1 - Sample.WEIGHT, read_format=31, regs_user=0b101,
                    regs_intr=0b10, branch_sample_type=BranchSample.ANY | BranchSample.HW_INDEX)
    recording.sample(
        ip=1, addr=2, period=3, read=[4], callchain=[Context.USER, 5, 6], raw=b"\7\7\7\7",
        branches=[Branch(8, 9, True, in_tx=True, abort=True, type=15, new_type=1), Branch(0, 0)],
        hw_idx=10, regs_user=[11, 12], stack_user=bytes(16), weight=(13, 14, 15), data_src=0x142,
        transaction=17, regs_intr=[18], phys_addr=19, cgroup=20, data_page_size=21,
        code_page_size=22, aux=bytes(24), pid=25, tid=26, cpu=27, time=28)
    assert samples(bsdecode, recording.write(tmp_path / "perf.data"), "--strict") == [{
        "source": "perf", "kind": "sample", "event": "cycles", "time": 28, "cpu": 27, "pid": 25,
        "tid": 26, "mode": "user", "ip": "0x1", "dso": "[unknown]", "offset": "0x1", "period": 4,
        "address": "0x2", "id": 1, "stream_id": 1, "data_src": "0x142", "transaction": "0x11",
        "memory": {"load": 1, "store": 0, "level": "L1", "l1_miss": 0, "latency": 13},
        "phys_addr": "0x13", "cgroup": 20, "data_page_size": 21, "code_page_size": 22,
        "weight": 13, "weight2": 14, "weight3": 15, "hw_idx": 10, "time_enabled": 28,
        "time_running": 28, "counts": [{"value": 4, "id": 1, "lost": 0}], "raw": "07070707",
        "regs_user": {"0": "0xb", "2": "0xc"}, "regs_intr": {"1": "0x12"}, "stack_bytes": 16,
        "aux_bytes": 24, "callchain": ["0x5", "0x6"], "branch_stack": "history",
        "branches": [{"from": "0x8", "to": "0x9", "mispredicted": 1, "type": "fault_data",
                      "in_tx": 1, "abort": 1}]}]


@pytest.mark.parametrize("hw_idx", [None, 5])
def test_empty_stack_with_and_without_its_index(bsdecode, tmp_path, hw_idx):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK | Sample.WEIGHT,
                    branch_sample_type=BranchSample.ANY | BranchSample.HW_INDEX)
    recording.sample(hw_idx=hw_idx, weight=77)
    path = recording.write(tmp_path / "perf.data")
    [sample] = samples(bsdecode, path)
    assert (sample.get("hw_idx"), sample["weight"], notes(bsdecode, path)) == (hw_idx, 77, {})


def test_counters_follow_the_group(bsdecode, tmp_path):
    recording = Recording()
    fields = BASIC | Sample.ID | Sample.BRANCH_STACK | Sample.WEIGHT
    leader = recording.event("leader", fields)
    recording.event("member", fields, branch_sample_type=BranchSample.ANY | BranchSample.COUNTERS)
    loner = recording.event("loner", fields)
    recording.features.group_desc(("{group}", 0, 2))
    recording.features.cpu_pmu_caps({"branch_counter_nr": "2", "branch_counter_width": "2"})
    recording.sample(leader, branches=[Branch(1, 2, counters=0x9), Branch(3, 4, counters=3)],
                     weight=5)
    recording.sample(loner, branches=[Branch(1, 2)], counters=False, weight=6)
    found = samples(bsdecode, recording.write(tmp_path / "perf.data"), "--strict")
    assert [[branch.get("counters") for branch in sample["branches"]] for sample in found] \
        == [[[1, 2], [3, 0]], [None]]
    assert [sample["weight"] for sample in found] == [5, 6]


def test_fields_that_the_hardware_lacks_are_unknown(bsdecode, tmp_path):
    """Without mispredict reporting, the kernel marks every branch as predicted."""
    recording = Recording()
    fields = BASIC | Sample.ID | Sample.BRANCH_STACK
    events = [recording.event(name, fields, config=pmu << 32)
              for name, pmu in (("cpu_core/cycles/", 4), ("cpu_atom/cycles/", 8))]
    recording.features.pmu_mappings({"cpu_core": 4, "cpu_atom": 8})
    recording.features.pmu_caps({"cpu_core": {"branch_fields": "mispredict,cycles,type"},
                                 "cpu_atom": {"branch_fields": "none"}})
    for event in events:
        recording.sample(event, branches=[Branch(1, 2, False, 9)])
    path = recording.write(tmp_path / "perf.data")
    assert [sample["branches"] for sample in samples(bsdecode, path)] == [
        [{"from": "0x1", "to": "0x2", "mispredicted": 0, "cycles": 9}],
        [{"from": "0x1", "to": "0x2"}]]
    rows = bsdecode("report", "--view", "branches", "--format", "json", path).json()["rows"]
    assert [(row["event"], row.get("mispredicts")) for row in rows] \
        == [("cpu_core/cycles/", 0), ("cpu_atom/cycles/", None)]


@pytest.mark.parametrize("id_field", [Sample.IDENTIFIER, Sample.ID])
def test_events_with_different_layouts(bsdecode, tmp_path, id_field):
    recording = Recording()
    first = recording.event("a", BASIC | id_field, ids=[11, 12])
    second = recording.event("a", Sample.IP | Sample.TIME | Sample.READ | id_field, ids=[13],
                             read_format=Read.ID)
    recording.sample(second, ip=0x100, read=[9])
    recording.sample(first, ip=0x200, id=12)
    recording.sample(first, ip=0x300, id=99)
    path = recording.write(tmp_path / "perf.data")
    assert [(s["event"], s["ip"]) for s in samples(bsdecode, path)] \
        == [("a#2", "0x100"), ("a", "0x200")]
    assert notes(bsdecode, path) == {"unknown_events": 1}


def test_deferred_call_chain(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    for cookie in (7, 8):
        recording.sample(callchain=[Context.KERNEL, 2**64 - 2**20, Context.USER_DEFERRED, cookie])
    recording.callchain_deferred(7, [0x10, 0x20])
    path = recording.write(tmp_path / "perf.data")
    assert notes(bsdecode, path) == {"missing_deferred_frames": 1}
    assert [sample["callchain"] for sample in samples(bsdecode, path)] \
        == [["0xfffffffffff00000", "0x10", "0x20"], ["0xfffffffffff00000"]]


def test_deferred_frames_in_other_chunks_and_of_other_threads(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN | Sample.RAW)
    recording.callchain_deferred(1, [0x10], tid=5)
    recording.callchain_deferred(2, [0x99], tid=6)
    for cookie in 1, 2, 2, 3:
        for _ in range(4):
            recording.sample(raw=bytes(60000), tid=7)
        recording.sample(callchain=[Context.USER_DEFERRED, cookie], tid=5)
    recording.callchain_deferred(2, [0x20, 0x21], tid=5)
    recording.kernel_record(Kind.CALLCHAIN_DEFERRED, struct.pack("<QQQ", 3, 9, 0x30), tid=5)
    path = recording.write(tmp_path / "perf.data")
    assert notes(bsdecode, path) == {"missing_deferred_frames": 1, "cut_deferred_chains": 1}
    assert [sample.get("callchain", []) for sample in samples(bsdecode, path, "--tid", 5)] \
        == [["0x10"], ["0x20", "0x21"], ["0x20", "0x21"], []]


@pytest.mark.parametrize("depth, is_cut", [(127, False), (510, True)])
def test_deferred_frames_have_a_limit_of_their_own(bsdecode, tmp_path, depth, is_cut):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.sample(ip=1, callchain=[Context.USER_DEFERRED, 7])
    recording.callchain_deferred(7, range(1, depth + 1))
    result = bsdecode("report", "--view", "tree", recording.write(tmp_path / "perf.data"))
    assert ("cut short" in result.stderr) == is_cut


def test_unknown_things_are_skipped_and_counted(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | 1 << 40)
    for kind in (45, 200, 40000):
        recording.raw(kind, b"12345")
    recording.sample(ip=0x10)
    recording.features.raw(77, b"whatever")
    recording.features.raw(200, b"whatever")
    path = recording.write(tmp_path / "perf.data")
    assert [sample["ip"] for sample in samples(bsdecode, path, "--strict")] == ["0x10"]
    assert notes(bsdecode, path) \
        == {"unknown_records": 3, "unknown_features": 2, "unknown_sample_fields": 1}


def test_losses(bsdecode, tmp_path):
    recording = Recording()
    recording.event()
    recording.sample()
    recording.lost(30)
    recording.lost_samples(4)
    recording.throttle()
    recording.throttle(False)
    recording.lost_samples(30, time=0)  # perf's closing total of what LOST has already told
    recording.lost_samples(9, misc=1 << 15)  # left out by a BPF filter
    path = recording.write(tmp_path / "perf.data")
    assert notes(bsdecode, path) == {"lost_samples": 34, "throttled": 1, "filtered_samples": 9}
    lines = bsdecode("dump", "--format", "jsonl", path).jsonl()
    assert [line["lost"] for line in lines if line["kind"] == "lost"] == [30, 4]
    assert {line["record"]: line["samples"] for line in lines if line["kind"] == "record"} == {
        "lost_total": 30, "bpf_filtered": 9}
    assert "samples lost while recording: 34" in bsdecode("report", path).stderr


def test_time_order_across_chunks(bsdecode, tmp_path):
    """As from eight CPUs' buffers, drained in turn, with no FINISHED_ROUND."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CPU | Sample.RAW)
    order = [(n // 3, cpu, n) for drain in range(3) for cpu in range(8)
             for n in range(drain * 90, drain * 90 + 90)]
    for time, cpu, n in order:
        recording.sample(ip=n, time=time, cpu=cpu, raw=bytes(1020))
    path = recording.write(tmp_path / "perf.data")
    for jobs in (1, 4):
        assert [(s["time"], s["cpu"], int(s["ip"], 16))
                for s in samples(bsdecode, path, "--jobs", jobs)] == sorted(order)


def test_large_file_whose_payloads_look_like_records(bsdecode, tmp_path):
    """Above 4 MiB, workers guess where records start. Here most of their guesses are wrong."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.RAW)
    decoy = bytes(4) + struct.pack("<IHH4Q", Kind.SAMPLE, 0, 40, 0, 0, 0, 0) * 50
    expected = []
    for n in range(7000):
        if n % 1000 == 0:
            recording.mmap2(0x1000, 0x8000, f"/lib{n // 1000}", time=n + 10000)
            recording.finished_round()
        time = 10000 + (n * 7 % 6999)
        recording.sample(ip=0x1000 + n, time=time, raw=decoy)
        expected.append((time, n, f"/lib{time // 1000 - 10}"))
    path = recording.write(tmp_path / "perf.data")
    for jobs in (1, 3):
        text = bsdecode("script", "--ns", "-F", "time,ip,dso", "--jobs", jobs, path).stdout
        assert [(int(time[2:-1]), int(ip, 16) - 0x1000, dso[1:-1])
                for time, ip, dso in map(str.split, text.splitlines())] == sorted(expected)


@pytest.mark.parametrize("content, cause", [
    (b"", "the file is empty"),
    (b"PERFILE2\x68", "offset 0x9: the file ends inside its header"),
    (b"PERFILE2" + struct.pack("<12Q", 104, 2**40, *[0] * 10), "offset 0x10: "),
    (b"PERFILE2" + struct.pack("<12Q", 104, 144, 104, 2**50, *[0] * 8), "offset 0x68: "),
    (b"Dear diary,\n" * 20, "not a format that bsdecode recognises"),
])
def test_unreadable_input(bsdecode, tmp_path, content, cause):
    path = tmp_path / "bad.data"
    path.write_bytes(content)
    message = bsdecode("info", path, status=3).stderr
    assert f"{path}: " in message and cause in message
