"""Intel PT events: what they are, when they happen, in which thread, and what a gap does."""

import random
import re

import pytest

from support.harness import manifest
from support.perfdata import PID
from support.pt import (BRANCH, CYC, EVENT, FUP, MTC, NOTNT, OVF, PGD, PGE, PSB, PSBEND,
                        RAW_OPTIONS, START_TSC, TIMED, TIP, TSC, TSC_PER_MTC, Cfe, Packets,
                        perf_time, pt_recording)
from support.ptflow import Style, encode, flow_recording

CONFIG = EVENT | TIMED | CYC


@pytest.fixture
def dump(bsdecode, tmp_path):
    """The events and gaps of a recording, each with its `pt` object flattened into it."""
    def run(recording, *options, pipe=False, keys=("ip", "time")):
        path = recording.write(tmp_path / "perf.data", pipe=pipe)
        return flatten(bsdecode("dump", "--pt", "--format", "jsonl", *options, path), keys)
    return run


def flatten(result, keys=("ip", "time")):
    return [line["pt"] | {key: line[key] for key in keys if key in line}
            for line in result.jsonl() if line["kind"] in ("event", "gap")]


def busy_stream(count, psb_every=8, tsc=START_TSC):
    trace = Packets(tsc=tsc)
    for number in range(count):
        if number % psb_every == 0:
            trace.psb()
        trace.wait(700 + number % 50)
        trace.interrupt(32 + number % 200, 0x401000 + number)
    return trace


def test_vm_exit_without_branch_tracing(dump):
    trace = PSB + bytes.fromhex("9905 0223  025301 8101000000000000  025302 3000000000000000"
                                "0213 8800 5d01104000  0213 0700")
    assert dump(pt_recording(trace, EVENT)) == [
        {"event": "vmexit", "exit_qualification": "0x181", "exit_reason": 48, "ip": "0x401001"},
        {"event": "vmentry"}]


def test_time_from_tsc_tma_mtc_and_cyc(dump):
    trace = PSB + bytes.fromhex("19 00001000000000  0273 0410000a00  0203 1800  9905  0223"
                                "5901 0213 8120 5d01104000  5903 0213 8200 3d2110"
                                "a3 5904 43  0213 8121 3d0610")
    assert dump(pt_recording(trace, CONFIG)) == [
        {"event": "intr", "vector": 32, "ip": "0x401001", "time": 1_000_524_383},
        {"event": "iret", "ip": "0x401021", "time": 1_000_524_783},
        {"event": "intr", "vector": 33, "ip": "0x401006", "time": 1_000_524_987}]


def test_long_mtc_period_and_the_top_byte_of_the_tsc(dump):
    # The crystal is at 0x35400; TMA gives its low 16 bits, and an MTC its bits 17 to 10.
    recording = pt_recording(None, EVENT | TSC | MTC | 10 << 14)
    recording.auxtrace(PSB + bytes.fromhex("19 00000100000000 0273 0054000000 0223 59d7 02130200"),
                       reference=2**56 + 0x20000)
    assert dump(recording) == [{"event": "iret", "time": perf_time(2**56 + 0x10000 + 2048 * 50)}]


def test_every_type_of_event(dump):
    trace = Packets()
    trace.psb()
    with_vector = (Cfe.INTR, Cfe.SIPI, Cfe.VMEXIT_INTR, Cfe.UINTR, Cfe.SWINTR)
    for kind in Cfe:
        trace.wait(10)
        trace.cfe(kind, 0xffffffff81000000 + kind, vector=40 if kind in with_vector else None)
    assert dump(pt_recording(trace.data, CONFIG)) == trace.events


def test_ptwrite_and_power_events(dump):
    trace = PSB + bytes.fromhex(
        "0203 1800 0223  0212 78563412  02b2 0100000000000080 5d00104000  02c2 2000000001000000"
        "0222 8021  02e2 3d0810  0203 0c00  02a2 2601000000  0213 0b00")
    assert dump(pt_recording(trace, 0)) == [
        {"event": "ptwrite", "payload": "0x12345678"},
        {"event": "ptwrite", "payload": "0x8000000000000001", "ip": "0x401000"},
        {"event": "mwait", "hints": "0x20", "extensions": "0x1", "ip": "0x401008"},
        {"event": "pwre", "state": 2, "sub_state": 1, "hardware": 1},
        {"event": "exstop", "ip": "0x401008"},
        {"event": "cbr", "ratio": 12},
        {"event": "pwrx", "last_state": 2, "deepest_state": 6, "wake_reason": "0x1"},
        {"event": "cfe", "type": 11}]


def test_notnt_has_events_and_no_flow(dump, bsdecode, tmp_path):
    trace = Packets()
    trace.psb(0x401000)
    trace.ip(TIP, 0x7f0000001000)
    trace.cfe(Cfe.INTR, 0x7f0000001004, vector=2, owns_fup=False)
    trace.interrupt_flag(False, 0xffffffff81000000, TIP)
    assert dump(pt_recording(trace.data, CONFIG | BRANCH | NOTNT), "--flow") == trace.events


@pytest.mark.parametrize("timing", [TIMED, TIMED | CYC])
def test_injected_events_agree_with_the_truth_and_with_perf(dump, perf, demo_trace, tmp_path,
                                                            timing):
    run = demo_trace("frozen")
    trace = encode(run, Style(timing, event_spacing=10))
    ours = dump(flow_recording(run, trace.data, timing))
    assert len(ours) > 3000
    assert ours == trace.events

    theirs = perf("script", "--itrace=Ie", "--ns", "-F", "time,event,ip,synth",
                  "-i", tmp_path / "perf.data").stdout.splitlines()
    assert len(theirs) == len(ours)
    # Without CYC, perf now and then adds a guess from the instructions since the last MTC.
    leads = [int(line.split(":")[0].replace(".", "")) - event["time"]
             for event, line in zip(ours, theirs)]
    assert set(leads) <= set(range(1 if timing & CYC else TSC_PER_MTC // 2))
    assert leads.count(0) > 0.98 * len(leads)
    for event, line in zip(ours, theirs):
        if event["event"] == "iflag":
            assert re.search(r"IFLAG: \d->(\d)", line)[1] == str(event["if"])
        else:
            name, has_ip, vector = re.search(r"cfe: (\w+) IP: (\d) vector: (\d+)", line).groups()
            assert (name.lower(), int(vector)) == (event["event"], event.get("vector", 0))
            assert int(has_ip) == ("ip" in event)
        if "ip" in event:
            assert "0x" + line.split()[-1] == event["ip"]
        data = {name: int(value, 16) for name, value in re.findall(r"(PFA|VMX.): (\w+)", line)}
        assert data == {name: int(str(event[key]), 0) for name, key in (
            ("PFA", "fault_address"), ("VMXQ", "exit_qualification"), ("VMXR", "exit_reason"))
            if key in event}


@pytest.mark.parametrize("pipe", [False, True])
def test_records_that_split_packets_and_many_chunks(dump, pipe):
    trace = busy_stream(50_000)
    recording = pt_recording(None, CONFIG)
    for offset in range(0, len(trace.data), 30_001):
        recording.auxtrace(bytes(trace.data[offset:offset + 30_001]), offset=offset)
    assert len(trace.data) > 3 * 2**18
    assert dump(recording, "--jobs", 1 + 2 * pipe, pipe=pipe) == trace.events


def test_cpus_merge_in_time_order_and_switches_give_the_thread(dump):
    streams = [busy_stream(40), busy_stream(40, tsc=START_TSC + 350)]
    switch = perf_time(START_TSC + 10_000)
    recording = pt_recording(None, CONFIG, per_cpu=True)
    recording.itrace_start(pid=7, cpu=0)
    recording.itrace_start(pid=8, cpu=5)
    recording.switch(out=True, other=(9, 10), pid=7, cpu=0, time=switch)
    recording.switch(other=(7, 7), pid=9, tid=10, cpu=0, time=switch)
    for index, cpu in enumerate((0, 5)):
        recording.auxtrace(bytes(streams[index].data), idx=index, cpu=cpu)
    expected = [event | {"cpu": 5, "pid": 8, "tid": 8} for event in streams[1].events]
    expected += [event | ({"cpu": 0, "pid": 7, "tid": 7} if event["time"] < switch else
                          {"cpu": 0, "pid": 9, "tid": 10}) for event in streams[0].events]
    assert dump(recording, keys=("ip", "time", "cpu", "pid", "tid")) == sorted(
        expected, key=lambda event: event["time"])


def test_a_thread_buffer_names_its_thread(dump):
    recording = pt_recording(busy_stream(1).data, CONFIG)
    assert dump(recording, keys=("pid", "tid", "cpu", "mode")) == [
        {"event": "intr", "vector": 32, "pid": PID, "tid": PID, "mode": "user"}]


def psb_offsets(trace):
    return [found.start() for found in re.finditer(re.escape(PSB), trace.data)]


def vectors_and_gaps(events):
    return [event.get("reason") or event["vector"] - 32 for event in events]


def test_snapshots_drop_their_overlap_and_show_their_gaps(dump):
    trace = busy_stream(80)
    psb = psb_offsets(trace)
    recording = pt_recording(None, CONFIG, snapshots=True)
    for start, end in ((5, psb[3] + 61), (psb[2] - 9, psb[5]), (psb[3] - 3, psb[5]),
                       (psb[7] - 3, psb[9])):
        recording.auxtrace(bytes(trace.data[start:end]))
    assert vectors_and_gaps(dump(recording)) == [*range(8, 40), "lost_data", *range(56, 72)]


@pytest.mark.parametrize("flagged", [False, True])
def test_lost_data_is_a_gap(dump, flagged):
    trace = busy_stream(24)
    psb = psb_offsets(trace)
    first, second = bytes(trace.data[:psb[1]]), bytes(trace.data[psb[2]:])
    recording = pt_recording(None, CONFIG)
    if flagged:
        recording.aux(0, len(first), flags=1)
        recording.auxtrace(first + second)
    else:
        recording.auxtrace(first)
        recording.auxtrace(second, offset=psb[2])
    assert vectors_and_gaps(dump(recording)) == [*range(8), "lost_data", *range(16, 24)]


def test_overflow_and_bad_packet_forget_pending_data(dump):
    fault_address = bytes.fromhex("025300 0010000000000000")
    interrupt = bytes.fromhex("0213 010e")
    trace = (PSB + PSBEND + fault_address + OVF + interrupt + fault_address + b"\x05" + interrupt
             + PSB + PSBEND + interrupt)
    fault = {"event": "intr", "vector": 14}
    assert dump(pt_recording(trace, EVENT)) == [
        {"reason": "overflow"}, fault, {"reason": "bad_packet"}, fault]


def test_a_raw_trace_has_times_only_with_its_clock(bsdecode):
    trace = busy_stream(20)
    data, command = bytes(trace.data), ("dump", "--format", "jsonl", "-")
    assert flatten(bsdecode(*command, *RAW_OPTIONS, stdin=data)) == [
        event | {"time": event["time"] - perf_time(0)} for event in trace.events]
    assert flatten(bsdecode(*command, stdin=data))[0] == {
        "event": "intr", "vector": 32, "ip": "0x401000", "tsc": hex(START_TSC)}
    bsdecode(*command, "--tsc-ctc-ratio", "1/0", stdin=data, status=2)


@pytest.mark.parametrize("entry", manifest(feature="pt"))
def test_real_traces_lose_only_the_flow_without_their_code(bsdecode, entry):
    lines = flatten(bsdecode("dump", "--pt", "--flow", "--no-symbols", "--format", "jsonl",
                             entry.path))
    assert {line["reason"] for line in lines if "reason" in line} <= {"missing_code"}


@pytest.mark.parametrize("entry", [e for e in manifest("perf", "pt") if "pipe" not in e.features])
def test_real_traces_start_at_the_time_and_in_the_thread_that_perf_says(bsdecode, perf, entry):
    errors = perf("script", "-f", "--itrace=e", "--ns", "-i", entry.path).stdout
    theirs = re.findall(r"trace error type 1 time (\S+) cpu (\d+) pid \S+ tid (\d+)", errors)
    ours = flatten(bsdecode("dump", "--pt", "--flow", "--no-symbols", "--format", "jsonl",
                            entry.path), keys=("time", "cpu", "tid"))
    gaps = [line for line in ours if "reason" in line]
    assert len(gaps) == 2
    for gap in gaps:
        time, _, tid = next(error for error in theirs if int(error[1]) == gap["cpu"])
        assert int(tid) == gap["tid"]
        assert 0 <= int(time.replace(".", "")) - gap["time"] < 20_000


def test_damage_never_depends_on_the_jobs(bsdecode, demo_trace):
    run = demo_trace("frozen")
    data = encode(run).data
    data *= 2**19 // len(data) + 1
    chance = random.Random(2)
    for _ in range(400):
        data[chance.randrange(len(data))] = chance.randrange(256)
    results = [bsdecode("dump", "--pt", "--flow", "--binary", run.binary, *RAW_OPTIONS,
                        "--jobs", jobs, "-", stdin=bytes(data)) for jobs in (1, 3)]
    assert results[0] == results[1]
    assert "not valid" in results[0].stderr


def test_events_are_the_same_when_branch_packets_are_skipped(bsdecode):
    chance = random.Random(3)
    ip_packets = [(opcode | form << 5, size) for opcode in (TIP, PGE, PGD, FUP)
                  for form, size in ((0, 0), (1, 2), (2, 4), (3, 6), (4, 6), (6, 8))]
    trace = Packets()
    trace.psb()
    for _ in range(3000):
        for _ in range(chance.randrange(60)):
            opcode, size = chance.choice(ip_packets)
            trace.data += chance.choice([
                bytes([opcode]) + chance.randbytes(size), bytes([chance.randrange(4, 256, 2)]),
                b"\0", b"\xfb", b"\xff\x02", b"\x0f\x03\x02", b"\x59" + chance.randbytes(1)])
        trace.data += b"\x02\x13\x81\x20\x3d\x02\x13"

    def events(*options):
        lines = flatten(bsdecode("dump", "--format", "jsonl", *RAW_OPTIONS, *options, "-",
                                 stdin=bytes(trace.data)))
        return [line for line in lines if "event" in line]

    assert len(skipped := events()) == 3000
    assert skipped == events("--flow")
