"""The memory and fetch views."""

import math
import re
from collections import defaultdict

import pytest

from support import ibs
from support.ibs import Fetch, Op
from support.perfdata import BASIC, Recording, Sample


@pytest.fixture
def rows(bsdecode):
    command = ("report", "--format=json", "--top=0", "--no-symbols")
    return lambda data, *options: bsdecode(*command, *options, "-", stdin=data).json()["rows"]


@pytest.mark.parametrize("key, column, value_of", [
    ("instruction", "offset", lambda op: op.ip),
    ("cacheline", "cache_line", lambda op: op.linear // 64 * 64),
    ("page", "page", lambda op: op.linear // 4096 * 4096),
], ids=["instruction", "cacheline", "page"])
def test_figures_match_the_samples(rows, key, column, value_of):
    ops = ibs.random_ops(12000)
    groups = defaultdict(list)
    for op in ops:
        if op.data3:
            groups[hex(value_of(op))].append(op)
    found = rows(ibs.toolkit(ops), "--view=memory", f"--by={key}", "--jobs=3")
    assert found == rows(ibs.toolkit(ops), "--view=memory", f"--by={key}", "--jobs=1")
    assert sorted(row[column] for row in found) == sorted(groups)
    for row in found:
        group = groups[row[column]]
        for name, bit in [("loads", ibs.LOAD), ("stores", ibs.STORE), ("l1_misses", ibs.L1_MISS),
                          ("tlb_misses", ibs.L1_TLB_MISS), ("tlb_walks", ibs.L2_TLB_MISS)]:
            assert row[name] == sum(bool(op.data3 & bit) for op in group)
        assert row["l1_miss_rate"] == pytest.approx(100 * row["l1_misses"] / len(group), abs=0.01)
        assert row["from_remote_dram"] == sum(op.data2 == 0x13 for op in group)
        assert sum(row[name] for name in row if name.startswith("from_")) == len(group)
        latencies = sorted(filter(None, (op.data3 >> 32 & 0xffff for op in group)))
        assert row.get("total_latency", 0) == sum(latencies)
        for percent in (50, 90, 99) if latencies else ():
            exact = latencies[math.ceil(len(latencies) * percent / 100) - 1]
            assert row[f"p{percent}_latency"] == pytest.approx(exact, rel=0.01)


def test_unknown_is_not_zero(rows):
    [row] = rows(ibs.toolkit([Op(0x401000, data3=ibs.STORE | ibs.UNCACHEABLE)]), "--view=memory")
    assert (row["stores"], row["from_uncached"]) == (1, 1)
    assert not row.keys() & {"l1_miss_rate", "tlb_miss_rate", "mean_latency", "p99_latency"}


def test_samples_that_touched_no_memory_make_no_table(bsdecode):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.DATA_SRC | Sample.WEIGHT)
    recording.sample(ip=0x401000, data_src=0x1e05080021)
    for data in (recording.file(), ibs.toolkit([Op(0x401000)])):
        result = bsdecode("report", "--view=memory", "-", stdin=data, status=None)
        assert "no sampled loads or stores" in result.stderr


def test_real_recording_agrees_with_perf(rows, perf, corpus):
    path = corpus / "quipper/perf.data.weight_struct"
    expected = defaultdict(list)
    for line in perf("script", "-F", "addr,data_src,weight", "-i", path).stdout.splitlines():
        level = re.search(r"\|LVL (?:Local )?(\w+)", line)[1]
        level = {"LFB": "fill-buffer", "RAM": "DRAM"}.get(level, level)
        expected[level].append(int(line.split()[-1]))
    found = rows(path.read_bytes(), "--view=memory", "--by=level")
    assert sum(map(len, expected.values())) == 14
    assert {row["level"]: (row["loads"], row["total_latency"]) for row in found} == {
        level: (len(weights), sum(weights)) for level, weights in expected.items()}
    # One of L3's four loads missed the last TLB. The others hit "L1 or L2", which is no answer.
    [l3] = [row for row in found if row["level"] == "L3"]
    assert (l3["tlb_walk_rate"], l3.get("tlb_miss_rate")) == (25, None)


def test_data_src_of_the_worked_example_gives_the_same_row_as_its_registers(rows):
    op = Op(0x401136, 0x1200003, 0x13, 0xfa09160081, 0x7ffd12345678, 0x112345678)
    recording = ibs.perf_header()
    recording.event("ibs_op//", BASIC | Sample.ADDR | Sample.DATA_SRC | Sample.WEIGHT,
                    type=ibs.PMU_TYPES["ibs_op"])
    recording.sample(ip=op.ip, addr=op.linear, data_src=0x103a29082042, weight=250)
    options = ("--view=memory", "--by=cacheline,level,instruction")
    [row] = rows(recording.file(), *options)
    assert (row["level"], row["mean_latency"]) == ("remote-DRAM", 250)
    assert [row] == rows(ibs.perf_data([op]).file(), *options)


def test_fetch_rates_leave_out_what_never_reached_the_cache(rows):
    done = ibs.FETCH_CTL | ibs.COMPLETED
    fetches = [Fetch(0x401000, control) for control in (
        done | 4 << 32, done | ibs.ICACHE_MISS | ibs.OP_CACHE_MISS | 100 << 32,
        done | ibs.L1_ITLB_MISS | 20 << 32, done | ibs.L1_ITLB_MISS | ibs.L2_ITLB_MISS | 75 << 32,
        ibs.FETCH_CTL | 1 << 32)]
    [row] = rows(ibs.toolkit(fetches), "--view=fetch")
    assert row.items() >= {"samples": 5, "completed": 4, "icache_miss_rate": 25, "mean_latency": 40,
                           "op_cache_misses": 1, "itlb_miss_rate": 50, "itlb_walks": 1,
                           "p50_latency": 20, "max_latency": 100}.items()
    [row] = rows(ibs.toolkit(fetches, ibs.MILAN), "--view=fetch")
    assert not row.keys() & {"icache_misses", "icache_miss_rate", "op_cache_miss_rate"}
