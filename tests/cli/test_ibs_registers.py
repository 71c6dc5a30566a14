"""The IBS register decoder, against worked examples and against perf's own dump."""

import random
import re

import pytest

from support import ibs
from support.ibs import Fetch, Op
from support.perfdata import BASIC, Sample

MISSED_LOAD = ibs.LOAD | ibs.L1_MISS | ibs.L2_MISS | ibs.LINEAR_VALID | 200 << 32


@pytest.fixture
def decode(bsdecode):
    def run(recording, *options):
        lines = bsdecode("dump", "--format=jsonl", *options, "-", stdin=recording.file()).jsonl()
        return [line for line in lines if line["kind"] == "sample"]
    return run


@pytest.fixture
def fields(decode):
    return lambda sample, cpu: decode(ibs.perf_data([sample], cpu))[0]["ibs"]


def test_worked_example_of_raw_data(decode):
    recording = ibs.perf_header()
    recording.event("ibs_op//", BASIC | Sample.RAW, type=ibs.PMU_TYPES["ibs_op"])
    recording.sample(ip=0x401136, raw=bytes.fromhex(
        "ff0b0000 093d0e0025000000 3611400000000000 0300200100000000 1300000000000000"
        "81001609fa000000 78563412fd7f0000 7856341201000000 0000000000000000"))
    [line] = decode(recording)
    assert (line["source"], line["ip"]) == ("ibs", "0x401136")
    assert line["ibs"].items() >= {
        "type": "op", "period": 250000, "counts_ops": 1, "tag_to_retire": 288, "load": 1,
        "completion_to_retire": 3, "store": 0, "width": 8, "data_address": "0x7ffd12345678",
        "data_physical_address": "0x112345678", "l1_miss": 1, "l2_miss": 1, "open_requests": 2,
        "miss_latency": 250, "level": "remote-DRAM"}.items()
    assert line["ibs"]["registers"]["op_data3"] == "0xfa09160081"


def test_real_registers_from_the_perf_manual(fields):
    """The values of the Zen 4 store in perf-amd-ibs(1)."""
    found = fields(Op(0xffffffff8204aea7, 0x10002550001, 0x13, 0x31960092, 0xff110008a5398920,
                      0x8a5398920, control=0x2c30006186a), ibs.ZEN4)
    assert found.items() >= {
        "period": 100000, "count": 707, "counts_ops": 0, "tag_to_retire": 597, "microcode": 1,
        "store": 1, "l1_tlb_hit_2m": 1, "width": 32, "open_requests": 12}.items()
    assert not found.keys() & {"miss_latency", "data_source", "level", "taken"}


OP_NAMES = {
    "MaxCnt": "period", "CurCnt": "count", "CntCtl": "counts_ops", "L3MissOnly": "l3_miss_only",
    "CompToRetCtr": "completion_to_retire", "TagToRetCtr": "tag_to_retire", "OpReturn": "return",
    "OpBrnTaken": "taken", "OpBrnMisp": "mispredicted", "BrnRet": "branch", "BrnFuse": "fused",
    "RipInvalid": "rip_invalid", "Microcode": "microcode", "LdOp": "load", "StOp": "store",
    "IbsDCLinAd": "data_address", "IbsDCPhysAd": "data_physical_address",
    "IbsBrTarget": "branch_target"}
ACCESS_NAMES = {
    "DcL1TlbMiss": "l1_tlb_miss", "DcL2TlbMiss": "l2_tlb_miss", "DcL1TlbHit2M": "l1_tlb_hit_2m",
    "DcL1TlbHit1G": "l1_tlb_hit_1g", "DcL2TlbHit2M": "l2_tlb_hit_2m", "DcMiss": "l1_miss",
    "DcL2TlbHit1G": "l2_tlb_hit_1g", "DcMisAcc": "misaligned", "DcWcMemAcc": "write_combining",
    "DcUcMemAcc": "uncacheable", "DcLockedOp": "locked", "DcMissNoMabAlloc": "no_new_miss_buffer",
    "L2Miss": "l2_miss", "SwPf": "prefetch", "OpMemWidth": "width",
    "OpDcMissOpenMemReqs": "open_requests", "TlbRefillLat": "tlb_refill_latency"}
FETCH_NAMES = {
    "MaxCnt": "period", "Cnt": "count", "Lat": "fetch_latency", "Comp": "completed",
    "IcMiss": "icache_miss", "L1TlbMiss": "l1_tlb_miss", "L2TlbMiss": "l2_tlb_miss",
    "RandEn": "randomized", "L2Miss": "l2_miss", "L3MissOnly": "l3_miss_only",
    "FetchOcMiss": "op_cache_miss", "FetchL3Miss": "l3_miss", "L1TlbPgSz": "page_size",
    "IbsItlbRefillLat": "tlb_refill_latency", "IbsFetchPhysAd": "physical_address"}


def perf_fields(perf, path):
    """What `perf script -D` prints of each sample's registers."""
    samples = []
    for line in perf("script", "-D", "-i", path).stdout.splitlines():
        if line.startswith(("ibs_op_ctl:", "ibs_fetch_ctl:")):
            samples.append({})
        if match := re.match(r"(ibs_\w+|ic_ibs\w+|Ibs\w+):\t([0-9a-f]{16})(.*)", line):
            samples[-1][match[1]] = hex(int(match[2], 16))
            for name, number, unit in re.findall(r"\b([A-Z]\w+) +(\d+)([KMG]B)?", match[3]):
                samples[-1][name] = int(number) << {"": 0, "KB": 10, "MB": 20, "GB": 30}[unit]
    return samples


@pytest.mark.parametrize("cpu", [ibs.ZEN2, ibs.MILAN, ibs.ZEN4], ids=["zen2", "milan", "zen4"])
def test_random_registers_agree_with_perf(decode, perf, tmp_path, cpu):
    bits = random.Random(7).getrandbits
    sources = [1, 2, 3, 5, 6, 7] + ([0x40, 0x44] if cpu == ibs.ZEN4 else [4])
    ops = [Op(bits(47), bits(41), sources[index % len(sources)] | bits(2) << 4, bits(64), bits(64),
              bits(48), bits(47), control=bits(59) | ibs.OP_CTL & ~0xffff) for index in range(600)]
    fetches = [Fetch(bits(47), bits(62) | 3 << 48, bits(48), bits(16)) for _ in range(200)]
    recording = ibs.perf_data(ops + fetches, cpu)
    theirs = perf_fields(perf, recording.write(tmp_path / "perf.data"))
    ours = decode(recording)
    assert len(theirs) == len(ours) == 800
    sourced = 0
    for expected, line in zip(theirs, ours):
        found = line["ibs"]
        names = dict(FETCH_NAMES if found["type"] == "fetch" else OP_NAMES)
        if found["type"] == "op" and (expected["LdOp"] or expected["StOp"] or expected["SwPf"]):
            names |= ACCESS_NAMES
        if expected.get("LdOp") and expected["DcMiss"]:
            names["DcMissLat"] = "miss_latency"
            if expected.get("L2Miss"):
                sourced += 1
                names |= {"DataSrc": "data_source", "RmtNode": "remote_node"}
                if cpu != ibs.MILAN:
                    names["CacheHitSt"] = "line_owned"
        if cpu == ibs.ZEN2 and found.get("page_size") == 16384:
            del names["L1TlbPgSz"]  # perf calls this code reserved
        assert {name: found.get(name) for name in names.values()} == {
            name: expected.get(key) for key, name in names.items()}
        if not found.get("rip_invalid"):
            assert line["ip"] == expected.get("IbsOpRip", expected.get("IbsFetchLinAd"))
    assert sourced > 10


@pytest.mark.parametrize("cpu, data2, data3, level", [
    (ibs.ZEN4, 3, ibs.LOAD, "L1"),
    (ibs.ZEN4, 3, ibs.LOAD | ibs.L1_MISS, "L2"),
    (ibs.ZEN4, 1, MISSED_LOAD, "L3"),
    (ibs.ZEN4, 2, MISSED_LOAD, "peer-cache"),
    (ibs.ZEN4, 4, MISSED_LOAD, None),
    (ibs.ZEN4, 5, MISSED_LOAD, "remote-cache"),
    (ibs.ZEN4, 6, MISSED_LOAD, "PMEM"),
    (ibs.ZEN4, 0x40, MISSED_LOAD, "CXL"),
    (ibs.ZEN4, 0, MISSED_LOAD | ibs.NO_MISS_BUFFER, "fill-buffer"),
    (ibs.ZEN4, 3, ibs.LOAD | ibs.UNCACHEABLE, "uncached"),
    (ibs.ZEN4, 7, ibs.LOAD | ibs.UNCACHEABLE, "IO"),
    (ibs.ZEN2, 1, MISSED_LOAD, None),
    (ibs.ZEN2, 4, MISSED_LOAD, "remote-cache"),
    (ibs.ZEN2, 0x43, MISSED_LOAD, "DRAM"),
    (ibs.MILAN, 3, MISSED_LOAD | ibs.NO_MISS_BUFFER, "fill-buffer"),
    (ibs.MILAN, 3, ibs.LOAD | ibs.L1_MISS | ibs.PREFETCH, None),
    (ibs.K10, 3, ibs.LOAD | ibs.L1_MISS, "DRAM"),
    (ibs.K10, 1, ibs.LOAD | ibs.L1_MISS, "L3"),
    (ibs.K10, 0x12, ibs.LOAD | ibs.L1_MISS, "remote-cache"),
    (ibs.Cpu(0x14, 1, 0xff), 0x13, ibs.LOAD | ibs.L1_MISS, "DRAM"),
    (ibs.Cpu(0x14, 1, 0xff), 3, ibs.LOAD | ibs.L1_MISS | ibs.WRITE_COMBINING, None),
])
def test_level(fields, cpu, data2, data3, level):
    assert fields(Op(0x401000, 0, data2, data3), cpu).get("level") == level


@pytest.mark.parametrize("cpu, present, absent", [
    (ibs.K10, "resync load_bank_conflict store_bank_conflict forwarded forwarding_cancelled",
     "l2_miss width microcode rip_invalid fused branch_target l3_miss_only"),
    (ibs.Cpu(0x14, 1, 0xff), "resync forwarded", "l1_tlb_hit_1g l2_tlb_hit_1g load_bank_conflict"),
    (ibs.Cpu(0x15, 1, 0xff), "load_bank_conflict", "l2_tlb_miss l2_tlb_hit_2m no_new_miss_buffer"),
    (ibs.Cpu(0x15, 0x10, 0xff), "no_new_miss_buffer", "l2_tlb_miss resync"),
    (ibs.CARRIZO, "load_resync microcode l2_miss l2_tlb_miss", "forwarded"),
    (ibs.ZEN4, "l3_miss_only l1_tlb_hit_2m", "load_resync page_size latency_threshold"),
    (ibs.ZEN5, "page_size latency_threshold", "l1_tlb_hit_2m l2_tlb_hit_1g streaming_store"),
])
def test_fields_of_each_family(fields, cpu, present, absent):
    found = fields(Op(0x401000, ibs.BRANCH, 3, MISSED_LOAD | ibs.PHYSICAL_VALID, target=0x402000,
                      control=ibs.OP_CTL | 1 << 63), cpu).keys()
    assert set(present.split()) <= found
    assert not set(absent.split()) & found


def test_zen5(fields, bsdecode):
    op = Op(0x401000, 0, 3, MISSED_LOAD | 1 << 4, control=ibs.OP_CTL | 1 << 63 | 3 << 59)
    assert not fields(op, ibs.ZEN5).keys() & {"l1_tlb_miss", "page_size"}
    found = fields(op._replace(data3=op.data3 | ibs.PHYSICAL_VALID), ibs.ZEN5)
    assert (found["page_size"], found["latency_threshold"]) == (2 << 20, 512)
    assert "data_physical_address" not in found  # zeroed for an unprivileged user
    info = bsdecode("info", "-", stdin=ibs.perf_data([op], ibs.ZEN5).file())
    assert "slower than 512" in info.stdout


def test_long_period(fields):
    assert fields(Op(1, control=0x10e848 | 3 << 17), ibs.ZEN2)["period"] == 2_000_000


def test_erratum_1197_drops_and_counts(bsdecode):
    result = bsdecode("dump", "--format=jsonl", "-",
                      stdin=ibs.toolkit([Fetch(0), Fetch(0x401000)], ibs.MILAN))
    assert [line["ip"] for line in result.jsonl()] == ["0x401000"]
    assert "(erratum 1197): 1" in result.stderr


@pytest.mark.parametrize("name", ["milan", "19h,1", "0x19,0x01", "25:1", "AuthenticAMD,25,1,1"])
def test_cpu_model_overrides_the_file(decode, name):
    recording = ibs.perf_data([Fetch(0x401000)], ibs.ZEN2)
    assert "icache_miss" in decode(recording)[0]["ibs"]
    assert "icache_miss" not in decode(recording, "--cpu-model", name)[0]["ibs"]


def test_bad_cpu_model(bsdecode):
    result = bsdecode("info", "--cpu-model=bobct", "-", stdin=ibs.toolkit([Op(1)]), status=2)
    assert "did you mean 'bobcat'" in result.stderr


@pytest.mark.parametrize("kind, config, unit", [(0, 0, "cycles"), (4, 0xc1, "dispatched ops")])
@pytest.mark.parametrize("raw", [Sample.RAW, 0], ids=["raw", "no-raw"])
def test_precise_event_served_by_ibs(bsdecode, decode, kind, config, unit, raw):
    recording = ibs.perf_header()
    recording.event("precise", BASIC | raw, type=kind, config=config, flags={"precise_ip": 2})
    op = Op(0x401000, 0, 3, MISSED_LOAD, control=ibs.OP_CTL | bool(config) << 19)
    recording.sample(ip=op.ip, raw=ibs.perf_raw(op, ibs.ZEN4.caps))
    [line] = decode(recording, "--ibs")
    assert line.get("ibs", {}).get("miss_latency") == (200 if raw else None)
    assert f"IBS counts {unit}" in bsdecode("info", "--ibs", "-", stdin=recording.file()).stdout
    recording.features.cpuid("GenuineIntel,6,85,4")
    assert "ibs" not in decode(recording)[0]


def test_unnamed_pmu_needs_the_flag(decode):
    recording = ibs.perf_data([Op(0x401000), Fetch(0x401000)])
    recording.features.pmu_mappings({"cpu": 4})
    for event in recording.events:
        event.name = f"raw {event.type}"
    assert not any("ibs" in line for line in decode(recording))
    assert [line["ibs"]["type"] for line in decode(recording, "--ibs")] == ["op", "fetch"]


def test_unusable_registers_keep_the_sample(bsdecode):
    recording = ibs.perf_data([Op(0x401000), Op(0x401004, control=0x3d09)])
    recording.sample(ip=0x401008, raw=bytes(12))
    result = bsdecode("dump", "--format=jsonl", "-", stdin=recording.file())
    assert ["ibs" in line for line in result.jsonl()] == [True, False, False]
    assert "too short to decode: 1" in result.stderr
    assert "enabled and valid: 1" in result.stderr


def test_settings(bsdecode):
    recording = ibs.perf_data([Op(1, control=ibs.OP_CTL | 1 << 19 | 1 << 16),
                               Fetch(1, ibs.FETCH_CTL | 1 << 57)])
    text = bsdecode("info", "-", stdin=recording.file()).stdout
    assert "IBS counts dispatched ops, first period 250000, L3 misses only" in text
    assert "IBS counts fetches, first period 250000, randomized" in text
