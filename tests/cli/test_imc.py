"""POWER trace-IMC: raw buffers, and the trace_imc PMU in a perf.data."""

import struct

import pytest

from support.harness import golden
from support.imc import (BUFFER_SIZE, CHECK_MASK, KERNEL_IP, START, STEP, USER_IP, all_modes,
                         drained, filled_up, record, run, ticks)
from support.perfdata import BASIC, Mode, Recording, Sample

MODES = ["guest-kernel", "guest-user", "kernel", "user"]
WORKED_EXAMPLE = bytes.fromhex("""
    00 01 2e 5a 3b 7e 9f 10  c0 00 00 00 00 1a 2b 3c
    80 00 00 00 00 00 00 25  00 00 00 00 00 00 00 11
    00 00 00 00 00 00 00 22  00 00 00 00 00 00 00 33
    00 00 00 00 00 00 00 44  00 00 02 5a 3b 7e 9f 10""")
TORN = record(START + 3 * STEP, check=7)
SLOTS = BUFFER_SIZE // 64


@pytest.fixture
def dump(bsdecode):
    def samples_and_warnings(data, *flags):
        result = bsdecode("dump", "--imc", "--no-symbols", "--format", "jsonl", *flags, "-",
                          stdin=data)
        return [line for line in result.jsonl() if line["kind"] == "sample"], result.stderr
    return samples_and_warnings


@pytest.fixture
def info(bsdecode):
    return lambda data, *flags: bsdecode("info", "--imc", "--format", "json", *flags, "-",
                                         stdin=data).json()


def timebases(samples):
    return [int(sample["imc"]["tb"], 16) for sample in samples]


def modes(samples):
    return [sample["mode"] for sample in samples]


def test_worked_example(dump):
    (sample,), warnings = dump(WORKED_EXAMPLE)
    assert (sample["source"], sample["time"]) == ("imc", 649296985935531)
    assert (sample["ip"], sample["mode"]) == ("0xc0000000001a2b3c", "kernel")
    assert sample["imc"] == {"tb": "0x12e5a3b7e9f10", "hv": 1, "pr": 0,
                             "val": "0x8000000000000025",
                             "cpmc": [0x11, 0x22, 0x33, 0x44]}
    assert not warnings
    assert modes(dump(WORKED_EXAMPLE, "--power9")[0]) == ["kernel"]
    assert modes(dump(WORKED_EXAMPLE, "--hv-as-hypervisor")[0]) == ["hypervisor"]


@pytest.mark.parametrize("flags, expected", [
    ([], MODES),
    (["--hv-as-hypervisor"], ["guest-kernel", "guest-user", "hypervisor", "user"]),
    (["--power9"], ["kernel", "user", "kernel", "user"]),
])
def test_mode_rules(dump, flags, expected):
    samples, warnings = dump(b"".join(all_modes()), *flags)
    assert modes(samples) == expected and not warnings
    assert ("hv" in samples[0]["imc"]) == ("--power9" not in flags)


def test_power9_kernel_starts_at_0xc0(dump):
    data = record(1, 0xbfffffffffffffff) + record(2, 0xc000000000000000)
    assert modes(dump(data, "--power9")[0]) == ["user", "kernel"]


def test_power9_data_is_noticed(dump):
    data = b"".join(record(tb, KERNEL_IP if tb % 10 else USER_IP, 0, 0) for tb in range(1, 41))
    assert "--power9" in dump(data)[1]
    assert not dump(data, "--power9")[1] and not dump(data, "--power10")[1]


def test_a_little_firmware_time_is_no_contradiction(dump):
    assert not dump(run(0, 20) + record(START + 20 * STEP, 0x30001234))[1]


@pytest.mark.parametrize("tb, hz", [(1 << 62, 512_000_000), (START, 500_000_000),
                                    (START, 33_333_333)])
def test_time_is_exact(dump, tb, hz):
    assert dump(record(tb), "--timebase-hz", hz)[0][0]["time"] == tb * 10**9 // hz


STOPS = {
    # The buffer; what the kernel reads of it; why it stops; the rest, by time, with its labels.
    "fresh": (run(0, 3) + bytes(128), ticks(0, 3), "empty slot", {}),
    "wrapped": (run(6, 2) + run(2, 4), ticks(6, 2), "wrapped",
                dict.fromkeys(ticks(2, 4), "wrapped")),
    "leftovers": (run(900, 2) + run(2, 4), ticks(900, 2), "earlier run",
                  dict.fromkeys(ticks(2, 4), "stale")),
    "equal time": (run(0, 2) + run(1, 2), ticks(0, 2), "does not advance",
                   {START + STEP: "stale", START + 2 * STEP: "stray"}),
    "drained": (drained(run(0, 4)), [], "drained", dict.fromkeys(ticks(0, 4), "drained")),
    "drained and wrapped": (drained(run(6, 2) + run(2, 4)), [], "drained",
                            dict.fromkeys(ticks(2, 4), "wrapped")
                            | dict.fromkeys(ticks(6, 2), "drained")),
    "torn": (run(0, 3) + TORN + run(4, 2), ticks(0, 3), "torn",
             dict.fromkeys(ticks(4, 2), "torn")),
    "unmasked check word": (run(0, 1) + record(START + STEP, check=START + STEP), ticks(0, 1),
                            "torn", {}),
    "hole": (run(0, 2) + bytes(64) + run(3, 1), ticks(0, 2), "empty slot",
             {START + 3 * STEP: "stray"}),
}


@pytest.mark.parametrize("name", STOPS)
def test_stops_where_the_kernel_stops(dump, info, name):
    data, accepted, reason, beyond = STOPS[name]
    samples, warnings = dump(data)
    assert timebases(samples) == accepted
    assert ("--salvage" in warnings) == bool(beyond)
    facts = info(data)
    assert reason in facts["imc_stop"] and f"offset {64 * len(accepted):#x}" in facts["imc_stop"]
    assert facts["imc_records_beyond"] == len(beyond)
    assert facts["complete"] == (reason != "torn")


@pytest.mark.parametrize("name", STOPS)
def test_salvage_marks_what_it_recovers(dump, name):
    data, accepted, _, beyond = STOPS[name]
    samples, _ = dump(data, "--salvage")
    assert timebases(samples) == sorted([*accepted, *beyond])
    assert {int(sample["imc"]["tb"], 16): sample["imc"]["salvaged"]
            for sample in samples if "salvaged" in sample["imc"]} == beyond


def test_drained_timebase_is_restored_across_the_check_words_wrap(dump):
    first = (START | CHECK_MASK) - 10
    samples, _ = dump(drained(record(first) + record(first + STEP)), "--salvage")
    assert timebases(samples) == [first, first + STEP]


@pytest.mark.parametrize("stop", [SLOTS - 1, SLOTS + 1, 2 * SLOTS + 7])
def test_stop_in_a_long_buffer(info, stop):
    facts = info(run(50_000, stop) + run(0, 3 * SLOTS - stop))
    assert (facts["samples"], facts["imc_records_beyond"]) == (stop, 3 * SLOTS - stop)
    assert facts["imc_buffers"] == 1


def test_given_size_holds_even_for_a_stop_at_256k(info):
    facts = info(run(50_000, SLOTS) + run(0, SLOTS), "--imc-buffer-size", "512K")
    assert (facts["samples"], facts["imc_buffers"]) == (SLOTS, 1)


@pytest.mark.parametrize("jobs", [1, 3])
def test_buffers_are_found_and_merged_by_time(dump, jobs):
    data = filled_up(run(5, 3)) + run(0, SLOTS) + filled_up(b"") + filled_up(run(1, 2))
    samples, warnings = dump(data, "--jobs", jobs)
    expected = [(tb, buffer) for buffer, first, count in [(0, 5, 3), (1, 0, SLOTS), (3, 1, 2)]
                for tb in ticks(first, count)]
    assert [(int(each["imc"]["tb"], 16), each["imc"]["buffer"]) for each in samples] \
        == sorted(expected)
    assert not warnings


def test_wrapped_buffers_are_found_though_time_rises_between_them(info):
    def wrapped(first):
        return run(first + SLOTS, 10) + run(first + 10, SLOTS - 10)
    facts = info(wrapped(0) + wrapped(10_000))
    assert (facts["imc_buffers"], facts["samples"]) == (2, 20)


def test_other_buffer_size(dump):
    data = filled_up(run(4, 2), 1024) + filled_up(run(0, 3), 1024)
    assert "--imc-buffer-size" in dump(data)[1]
    assert timebases(dump(data, "--imc-buffer-size", "1K")[0]) == ticks(0, 3) + ticks(4, 2)


def test_cut_file(bsdecode, dump):
    data = run(0, 5)[:-10]
    samples, warnings = dump(data)
    assert len(samples) == 4 and "0x100" in warnings
    bsdecode("dump", "--imc", "--strict", "-", stdin=data, status=3)


@pytest.mark.parametrize("data, flags, status, message", [
    (b"not a trace " * 40, [], 3, "no trace-IMC record"),
    (b"short", [], 3, "less than one"),
    (struct.pack("<8Q", *struct.unpack(">8Q", WORKED_EXAMPLE)), [], 3, "little-endian"),
    (WORKED_EXAMPLE, ["--imc-buffer-size", "1000"], 2, "multiple of 64"),
    (WORKED_EXAMPLE, ["--timebase-hz", "0"], 2, "--timebase-hz"),
    (WORKED_EXAMPLE, ["--power9", "--power10"], 2, "exclude"),
], ids=range(6))
def test_refusals(bsdecode, data, flags, status, message):
    assert message in bsdecode("dump", "--imc", *flags, "-", stdin=data, status=status).stderr


def test_detection(bsdecode):
    for data in (run(0, 8), drained(run(0, 8))):
        assert bsdecode("info", "--format", "json", "-", stdin=data).json()["format"] == "imc"
    assert "give --imc" in bsdecode("info", "-", stdin=WORKED_EXAMPLE, status=3).stderr


def test_symbols_follow_the_mode(bsdecode, tmp_path):
    for side in ("host", "guest"):
        (tmp_path / side).write_text(f"c000000000000000 T _text\nc0000000001a2b00 T in_{side}\n"
                                     "c0000000001a3000 T _etext\n")
    data = record(1, hv=0) + record(2) + record(3)
    rows = bsdecode("report", "--imc", "--view", "functions", "--format", "json", "--kallsyms",
                    tmp_path / "host", "--guest-kallsyms", tmp_path / "guest", "-",
                    stdin=data).json()["rows"]
    assert [(row["symbol"], row["samples"]) for row in rows] == [("in_host", 2), ("in_guest", 1)]


def perf_data(caps=None, cpuid=None, order="<", kernel_modes=None, records=None):
    recording = Recording(order)
    recording.event("trace_imc/trace_cycles/", BASIC | Sample.RAW, type=8, config=0x10200000)
    recording.features.pmu_mappings({"trace_imc": 8})
    if caps:
        recording.features.pmu_caps({"trace_imc": caps})
    if cpuid:
        recording.features.cpuid(cpuid)
    power10 = [Mode.GUEST_KERNEL, Mode.GUEST_USER, Mode.KERNEL, Mode.USER]
    for data, mode in zip(records or all_modes(), kernel_modes or power10):
        recording.sample(ip=int.from_bytes(data[8:16], "big"), raw=data, mode=mode)
    return recording.file()


@pytest.mark.parametrize("setup, flags, by_bits, reason", [
    ({"caps": {"hv_pr_valid": "1"}, "cpuid": "78,4610"}, [], True, "hv_pr_valid=1"),
    ({"caps": {"hv_pr_valid": "0"}}, [], False, "hv_pr_valid=0"),
    ({"cpuid": "78,4610"}, [], False, "POWER9"),
    ({"cpuid": "0x004e1202"}, [], False, "POWER9"),
    ({"cpuid": "130,512", "order": ">"}, [], True, "POWER10"),
    ({"cpuid": "78,4610"}, ["--power10"], True, "--power10"),
    ({"caps": {"hv_pr_valid": "1"}}, ["--power9"], False, "--power9"),
    ({}, [], True, "assumed"),
])
def test_perf_data_chooses_the_rule(dump, info, setup, flags, by_bits, reason):
    samples, warnings = dump(perf_data(**setup), *flags)
    assert modes(samples) == (MODES if by_bits else ["kernel", "user"] * 2)
    assert timebases(samples) == ticks(0, 4) and not warnings
    assert reason in info(perf_data(**setup), *flags)["imc_mode_rule"]


def test_perf_data_of_an_unnamed_power9(dump):
    assert "--power9" in dump(perf_data(kernel_modes=[Mode.KERNEL, Mode.USER] * 2))[1]


def test_perf_data_clock(dump):
    data = perf_data({"timebase_hz": "500000000"})
    assert dump(data)[0][0]["imc"]["tb_ns"] == START * 2
    assert dump(data, "--timebase-hz", 250_000_000)[0][0]["imc"]["tb_ns"] == START * 4


@pytest.mark.parametrize("setup, message", [
    ({"caps": {"record_format": "2"}}, "record_format=2"),
    ({"records": [TORN]}, "no whole trace-IMC record"),
    ({"records": [WORKED_EXAMPLE[:20]]}, "no whole trace-IMC record"),
])
def test_perf_data_records_that_are_not_interpreted(dump, setup, message):
    samples, warnings = dump(perf_data(**setup))
    assert samples and all("imc" not in each and "raw" in each for each in samples)
    assert message in warnings


@pytest.mark.parametrize("name", ["patched-raw", "stock", "stock-raw-missing"])
def test_recordings_of_the_driver(corpus, dump, name):
    data = (corpus / "trace-imc" / f"{name}.data").read_bytes()
    samples, warnings = dump(data)
    assert modes(samples) == MODES
    assert modes(dump(data, "--hv-as-hypervisor")[0])[2] == "hypervisor"
    assert ("end before" in warnings) == (name == "stock-raw-missing")
    counters = [each["imc"]["cpmc"][0] for each in samples if "imc" in each]
    assert counters == ([0x1100, 0x1101, 0x1102, 0x1103] if name == "patched-raw" else [])


def test_unnamed_pmu_is_not_guessed(bsdecode, corpus):
    result = bsdecode("dump", "--format", "jsonl", corpus / "trace-imc" / "patched-raw.data")
    assert not any("imc" in line for line in result.jsonl()) and "--imc" in result.stderr


@pytest.mark.parametrize("name, command", [
    ("dump.txt", ["dump"]),
    ("dump.jsonl", ["dump", "--format", "jsonl"]),
    ("dump-salvage.txt", ["dump", "--salvage"]),
    ("dump-power9.txt", ["dump", "--power9"]),
    ("report.txt", ["report"]),
    ("modes.json", ["report", "--view", "modes", "--format", "json"]),
])
def test_golden(bsdecode, name, command):
    result = bsdecode(*command, "--imc", "--no-symbols", "testdata/imc/wrapped.imc")
    golden(f"imc/{name}", result.stdout)
