"""What the patched kernel puts out, against the records and registers that it was fed."""

import struct

import pytest

from support.harness import TESTDATA, golden
from support.perfabi import c_string

KERNEL = TESTDATA / "kernel"
MODES = ["guest-kernel", "guest-user", "kernel", "user"]
# Which of the records fed became samples.
DELIVERED = {"perf-record": range(8), "paused": [*range(8), *range(13, 17)]}
LBR_KEYS = ["from", "to", "mispredicted", "cycles", "type", "in_tx", "abort"]
ARCH_LBR_TYPES = ["cond", "ind", "uncond", "ind_call", "call", "ret"]


def fed(name):
    records = list(struct.iter_unpack(">8Q", (KERNEL / f"{name}.fed").read_bytes()))
    return [records[i] for i in DELIVERED[name]]


def dump(bsdecode, path):
    return bsdecode("dump", "--imc", "--strict", "--no-symbols", "--format", "jsonl", path)


def samples(bsdecode, path):
    return [line for line in dump(bsdecode, path).jsonl() if line["kind"] == "sample"]


def number(value):
    return int(value, 16) if isinstance(value, str) else value


def with_cap(tmp_path, name, value):
    """perf-record.data with another value for one cap."""
    data = bytearray((KERNEL / "perf-record.data").read_bytes())
    at = data.index(c_string(name, 64)) + 64 + 4
    data[at:at + 64] = c_string(value, 64)
    (tmp_path / "perf.data").write_bytes(data)
    return tmp_path / "perf.data"


@pytest.mark.parametrize("name", DELIVERED)
def test_samples_equal_the_records_fed(bsdecode, name):
    found = samples(bsdecode, KERNEL / f"{name}.data")
    assert {sample["mode"] for sample in found} == set(MODES)
    for sample, (tb, ip, val, *cpmc, _) in zip(found, fed(name), strict=True):
        imc = sample["imc"]
        assert (sample["ip"], sample["mode"]) == (hex(ip), MODES[val >> 62])
        assert (number(imc["tb"]), imc["val"]) == (tb, hex(val))
        assert (imc["hv"], imc["pr"]) == divmod(val >> 62, 2)
        assert [number(counter) for counter in imc["cpmc"]] == cpmc


def test_samples_are_as_far_apart_as_their_records(bsdecode):
    times = [sample["time"] for sample in samples(bsdecode, KERNEL / "perf-record.data")]
    ticks = [record[0] for record in fed("perf-record")]
    assert [time - times[0] for time in times] == [(tb - ticks[0]) * 125 // 64 for tb in ticks]


def test_lost_records_are_counted_once(bsdecode):
    path = KERNEL / "paused.data"
    lines = dump(bsdecode, path).jsonl()
    assert [line["lost"] for line in lines if line["kind"] == "lost"] == [5]
    assert [line["samples"] for line in lines if line.get("record") == "lost_total"] == [5]
    assert bsdecode("info", "--format", "json", path).json()["lost_samples"] == 5


def test_caps_say_whether_hv_and_pr_are_known(bsdecode, tmp_path):
    found = samples(bsdecode, with_cap(tmp_path, "hv_pr_valid", "0"))
    assert [{"hv", "pr"} & set(sample["imc"]) for sample in found] == [set()] * 8


@pytest.mark.parametrize("name", DELIVERED)
def test_golden_dump(bsdecode, name):
    golden(f"kernel/{name}.jsonl", dump(bsdecode, KERNEL / f"{name}.data").stdout)


@pytest.mark.parametrize("name", ["core2-format0", "haswell-no-tsx", "knights-landing", "goldmont",
                                  "skylake", "sapphire-rapids"])
def test_lbr_layout_gives_the_branches_that_the_driver_reads(bsdecode, name):
    (_, layout), *rows = map(str.split, (KERNEL / f"lbr/{name}.driver").read_text().splitlines())
    (sample,) = bsdecode("dump", "--lbr", "--lbr-layout", layout, "--strict", "--no-symbols",
                         "--format", "jsonl", KERNEL / f"lbr/{name}.msr").jsonl()
    for branch, (_, *words) in zip(sample["branches"], rows, strict=True):
        branch["type"] = ARCH_LBR_TYPES.index(branch.get("type", "cond"))
        assert [number(branch.get(key, 0)) for key in LBR_KEYS] == [int(word, 16) for word in words]
