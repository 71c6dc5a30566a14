"""Arm SPE: records against perf and published ones, the two headers, threads, times and damage."""

import random
import re
from collections import Counter

import pytest

from support import spe
from support.harness import golden
from support.perfdata import PID, Sample
from support.spe import HEAP, START, TEXT, TICK, Op, load, store

OPS = spe.random_ops(3000)


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.file())
        return path
    return write


@pytest.fixture
def dump(bsdecode, save):
    def run(content, *options):
        lines = bsdecode("dump", "--spe", "--format=jsonl", *options, save(content)).jsonl()
        return [line for line in lines if "spe" in line]
    return run


@pytest.fixture
def notes(bsdecode, save):
    def run(content):
        info = bsdecode("info", "--spe", "--format=json", save(content)).json()
        return {note["key"]: note.get("count") for note in info["notes"]}
    return run


def identity(op):
    return op.pc, op.total, op.ticks, op.address


def identities(samples):
    return [(int(s["ip"], 16), s["spe"]["total_latency"], s["spe"].get("timestamp"),
             int(s["address"], 16) if "address" in s else None) for s in samples]


def test_worked_example(dump):
    data = bytes.fromhex("b0 341200080080ff c0  65 39300000  49 00  52 1600  99 0500  98 0d00"
                         "b2 48000000370eff 00  9a 0200  000000  43 08  71 00e1f505 00000000")
    [sample] = dump(spe.perf_data(data))
    assert {key: sample[key] for key in ("ip", "mode", "tid", "cpu", "time", "period")} == {
        "ip": "0xffff800008001234", "mode": "kernel", "tid": 12345, "cpu": 0, "time": 4 * 10**9,
        "period": 1024}
    assert sample["spe"] == {
        "operation": "load", "subclass": "general", "total_latency": 13, "issue_latency": 5,
        "events": ["retired", "l1d_access", "tlb_access"], "translation_latency": 2,
        "data_address": "0xffff0e3700000048", "data_source": 8, "data_from": "l2",
        "context_el2": 12345, "timestamp": 10**8, "el": 2}


@pytest.mark.parametrize("midr", [spe.N1, spe.OTHER_CORE])
def test_samples_equal_perfs(bsdecode, perf, save, midr):
    recording = spe.perf_data(spe.encode(OPS, 64), [midr])

    def lines(program):
        text = program("script", "--itrace=i1i", "--ns", "-F", "tid,time,ip,addr,weight,data_src",
                       "-i", save(recording)).stdout
        # The words for data_src change from one perf to the next, so its number has to do.
        return [re.sub(r"\|OP.*\|BLK +N/A", "", line).split() for line in text.splitlines()]

    ours = lines(bsdecode)
    # perf 6.1 prints only the fields that the event itself promises.
    recording.events[0].sample_type |= Sample.ADDR | Sample.WEIGHT
    assert len(ours) == len(OPS)
    assert ours == lines(perf)


def in_perfs_words(packet):
    kind, value = packet["packet"], packet.get("value")
    words = {"retired": "RETIRED", "l1d_access": "L1D-ACCESS", "l1d_refill": "L1D-REFILL",
             "tlb_access": "TLB-ACCESS", "tlb_walk": "TLB-REFILL", "not_taken": "NOT-TAKEN",
             "mispredicted": "MISPRED", "llc_access": "LLC-ACCESS", "llc_miss": "LLC-REFILL",
             "remote": "REMOTE-ACCESS", "load": "LD GP-REG", "store": "ST GP-REG",
             "branch": "B COND", "other": "OTHER INSN-OTHER"}
    if kind in ("pc", "target"):
        return (f"{'PC' if kind == 'pc' else 'TGT'} {int(packet['address'], 16) % 2**56:#x} "
                f"el{packet['el']} ns={packet['ns']}")
    if kind == "events":
        return " ".join(["EV", *(words[event] for event in packet["events"])])
    if kind == "operation":
        return words[packet["operation"]]
    if kind == "context_el2":
        return f"CONTEXT {value:#x} el2"
    return {"total_latency": f"LAT {value} TOT", "timestamp": f"TS {value}",
            "issue_latency": f"LAT {value} ISSUE", "data_source": f"DATA-SOURCE {value}",
            "data_address": f"VA {packet.get('payload')}"}[kind]


def test_packets_equal_perfs(bsdecode, perf, save):
    path = save(spe.perf_data(spe.encode(OPS, 64)))
    listed = re.findall(r"^\.  ([0-9a-f]{8}): (?: [0-9a-f]{2})+  +(\S.*?) *$",
                        perf("script", "-D", "-i", path).stdout, re.M)
    theirs = [(int(offset, 16), text) for offset, text in listed if text != "PAD"]
    ours = bsdecode("dump", "--packets", "--format=jsonl", path).jsonl()
    assert len(theirs) > 7 * len(OPS)
    assert [(int(packet["offset"], 16), in_perfs_words(packet))
            for packet in ours if packet["packet"] != "pad"] == theirs


@pytest.mark.parametrize("name, command", [
    ("dump.txt", "dump --spe"), ("dump.jsonl", "dump --format=jsonl"), ("info.txt", "info"),
    ("packets.txt", "dump --packets"), ("report.txt", "report")])
def test_golden(bsdecode, name, command):
    recording = spe.perf_data(spe.every_packet(), version=2, config=3)
    golden(f"spe/{name}", bsdecode(*command.split(), "-", stdin=recording.file()).stdout)


@pytest.mark.parametrize("order", "<>")
def test_both_headers_and_a_raw_buffer_give_the_same_records(dump, order):
    data = spe.encode(OPS[:200])
    first, second = (dump(spe.perf_data(data, [spe.N1] * 3, version, order=order))
                     for version in (1, 2))
    raw = dump(data, "--spe-cpu=neoverse-n1", f"--spe-hz={10**9 // TICK}")
    assert identities(first) == [identity(op) for op in OPS[:200]]
    assert second == first
    assert [(s["spe"], s["time"], s["tid"]) for s in raw] == \
        [(s["spe"], s["time"], s["tid"]) for s in first]


def test_each_cpu_has_its_own_data_sources(dump, notes):
    recording = spe.perf_data(None, [spe.V2, spe.AMPERE_ONE, spe.HIP12, spe.OTHER_CORE], 2)
    for cpu in range(4):
        recording.auxtrace(load(TEXT, HEAP, 8, ticks=START + cpu).encode(), idx=cpu, cpu=cpu)
    assert [s["spe"].get("data_from") for s in dump(recording)] == ["l2", "l1", "dram", None]
    assert notes(recording)["spe_unknown_sources"] == 1
    assert {s["spe"]["data_from"] for s in dump(recording, "--spe-cpu=0xc00fac40")} == {"l1"}
    recording.auxtrace(load(TEXT, HEAP, 8, ticks=START + 9).encode(), idx=9)
    assert "data_from" not in dump(recording)[-1]["spe"]


@pytest.mark.parametrize("words, complaint", [
    ([2], "too short"), ([3, 4, 9, 0], "version 3"), ([2, 4, 9, 2**60], "entry 1 is cut"),
    ([2, 4, 9, 1, 0x1010101010101010, 0, 2**61, 0, 0], "entry 1 is cut"), ([77, 1], "PMU type 77")])
def test_bad_headers(bsdecode, save, words, complaint):
    recording = spe.perf_data(OPS[0].encode())
    recording.auxtrace_info(4, words)
    assert complaint in bsdecode("info", save(recording), status=3).stderr


def test_a_raw_buffer_needs_its_flag_and_a_record(bsdecode, save):
    assert "give --spe" in bsdecode("info", save(spe.encode(OPS[:9])), status=3).stderr
    assert "no whole record" in bsdecode("info", "--spe", save(bytes(99)), status=3).stderr
    assert "--spe-cpu needs" in bsdecode("info", "--spe", "--spe-cpu=z80", save(OPS[0].encode()),
                                         status=2).stderr


def test_threads_come_from_the_record_the_switches_or_the_buffer(dump):
    recording = spe.perf_data(spe.encode([Op(TEXT, ticks=START + 10), Op(TEXT, ticks=START + 30),
                                          Op(TEXT, ticks=START + 40, tid=PID + 1)]))
    recording.switch(cpu=0, time=START * TICK)
    recording.switch(out=True, other=(7, 8), cpu=0, time=(START + 20) * TICK)
    recording.auxtrace(Op(TEXT, ticks=START + 50).encode(), idx=1, tid=PID + 1)
    assert [(s["pid"], s["tid"]) for s in dump(recording)] == [
        (PID, PID), (7, 8), (PID, PID + 1), (PID, PID + 1)]


def test_without_times_threads_are_guesses(dump, notes):
    recording = spe.perf_data(spe.encode([Op(TEXT), Op(TEXT, tid=PID + 1)]), config=0)
    assert [(s["tid"], s.get("time")) for s in dump(recording)] == [(PID, None), (PID + 1, None)]
    assert notes(recording)["spe_guessed_threads"] == 1


@pytest.mark.parametrize("words, time", [
    ([], None), ([1, 3, 500], 500 + 0x10 * 3 // 2), ([0, 1, 0, 0x5f0, 0xff, 1], 0x10),
    ([0, 1, 0, 0x5f0, 0xff, 0x101], 0x610)])
def test_time_conversion(dump, words, time):
    recording = spe.perf_data(Op(TEXT, ticks=0x10).encode())
    spe.set_time_conversion(recording, *words)
    assert [s.get("time") for s in dump(recording)] == [time]


@pytest.mark.parametrize("shuffled", [False, True])
def test_chunks_and_buffers_may_end_anywhere(bsdecode, save, dump, notes, shuffled):
    rng = random.Random(2)

    def record(op):
        *body, last = op.packets()
        return b"".join([*(rng.sample(body, len(body)) if shuffled else body), last])

    data = b"".join(map(record, OPS)) * 5
    recording = spe.perf_data(None)
    for offset in range(0, len(data), 70001):
        recording.auxtrace(data[offset:offset + 70001], offset=offset, cpu=0)
    assert Counter(identities(dump(recording))) == Counter(map(identity, OPS * 5))
    assert notes(recording) == {}


def test_a_record_cut_at_any_byte_is_counted_and_joined_to_nothing(dump, notes):
    records = [op.encode(64) for op in OPS[:378]]
    cut = {2 * number + 1: number % 63 + 1 for number in range(188)}
    data = b"".join(record[:cut.get(number, 64)] for number, record in enumerate(records))
    assert identities(dump(data)) == [identity(op) for number, op in enumerate(OPS[:378])
                                      if number not in cut]
    assert notes(data)["spe_cut_records"] == len(cut)


def test_a_cut_record_is_not_joined_to_a_pc_whose_bytes_look_like_headers(dump, notes):
    wholes = [Op(pc, ticks=START, tid=PID)
              for pc in (TEXT + 0xb0, TEXT + 0xb4, TEXT + 0xb000, TEXT + 0xb36c, 0xaaaab0b0b0b0)]
    cut = Op(TEXT + 4, ticks=START, tid=PID).encode()
    pairs = [(cut[:size], whole) for whole in wholes for size in range(1, len(cut))]
    data = b"".join(start + whole.encode() for start, whole in pairs)
    assert identities(dump(data)) == [identity(whole) for _, whole in pairs]
    assert notes(data)["spe_cut_records"] == len(pairs)


def test_a_whole_record_may_end_in_what_looks_like_another(dump, notes):
    """From the PC's third byte on, it reads as a PC that ends in the thread's second byte."""
    ops = [Op(0xaaaa00b00000, ticks=START, tid=0x8001)] * 3
    assert identities(dump(spe.encode(ops))) == [identity(op) for op in ops]
    assert "spe_cut_records" not in notes(spe.encode(ops))


def test_a_bad_byte_costs_one_record(bsdecode, save, dump, notes):
    records = [op.packets() for op in OPS[:400]]
    for number, packets in enumerate(records[1::2]):
        packets[number % len(packets)] = b"\xff" + packets[number % len(packets)][1:]
    data = b"".join(b"".join(packets) for packets in records)
    assert identities(dump(data)) == [identity(op) for op in OPS[:400:2]]
    assert notes(data)["spe_bad_records"] == 200
    result = bsdecode("dump", "--spe", "--packets", "--strict", save(data), status=3)
    assert f"{len(OPS[0].encode()):08x}  bad byte=0xff" in result.stdout
    assert f"200, first at offset {len(OPS[0].encode()):#x}" in result.stderr


def test_a_record_without_a_pc_is_no_sample(dump, notes):
    data = OPS[0].encode() + OPS[1].encode()[9:] + OPS[2].encode()
    assert identities(dump(data)) == [identity(OPS[0]), identity(OPS[2])]
    assert notes(data)["spe_records_without_pc"] == 1


@pytest.mark.parametrize("size, flags, partial", [
    (128, spe.TRUNCATED, 0), (100, spe.TRUNCATED | spe.PARTIAL, 1), (128, spe.PARTIAL, 1)])
def test_losses_and_collisions(bsdecode, save, dump, notes, size, flags, partial):
    recording = spe.perf_data(spe.encode(OPS[:2], 64)[:size])
    recording.aux(0, size, flags, cpu=0)
    recording.auxtrace(spe.encode(OPS[2:4], 64), offset=size, cpu=0)
    recording.aux(size, 128, spe.COLLISION, cpu=0)
    assert identities(dump(recording)) == [identity(op) for op in OPS[:2 - partial] + OPS[2:4]]
    counts = notes(recording)
    assert (counts["aux_collisions"], counts["spe_lost_data"]) == (1, 1)
    assert counts.get("spe_partial_records", 0) == partial
    bsdecode("report", "--strict", save(recording))


def test_filters_that_skew_rates_are_named(bsdecode, save):
    def report(**attr):
        return bsdecode("report", save(spe.perf_data(store(TEXT, HEAP, tid=PID).encode(), **attr)))

    assert "(with mispredicted, without l1d_refill, 30 cycles or more)" in report(
        config1=spe.MISPREDICTED, config2=30, config3=spe.L1_REFILL).stderr
    assert "kept only" not in report(config1=spe.RETIRED).stderr
