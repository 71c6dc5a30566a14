"""oprofile and xenoprof buffers and IBS Toolkit dumps, and their agreement with perf.data."""

from collections import Counter

import pytest

from support import ibs
from support.harness import TESTDATA, golden
from support.ibs import (COOKIE, CPU, DOMAIN, ESC, KERNEL, TRACE, USER, XEN, Fetch, Op, flush, item,
                         words)

KERNEL_IP = 0xffffffff81234560
LOAD = Op(KERNEL_IP, 0x1200003, 3, 0xfa00060081, 0xffff880012345678, 0x12345678)
USER_LOAD = LOAD._replace(ip=0x401136, linear=0x8049678)
both_sizes = pytest.mark.parametrize("size", [4, 8])


def parse(text):
    return words(ESC if word == "ESC" else int(word, 16) for word in text.split())


@pytest.fixture
def dump(bsdecode):
    def run(data, *options):
        result = bsdecode("dump", "--format=jsonl", "--no-symbols", *options, "-", stdin=data)
        return result.jsonl(), result.stderr
    return run


@pytest.fixture
def rows(bsdecode):
    command = ("report", "--format=json", "--top=0", "--no-symbols")
    return lambda data, *options: bsdecode(*command, *options, "-", stdin=data).json()["rows"]


def test_worked_fetch_example(dump):
    [line], warnings = dump(parse("ESC 2 0 ESC 4 ESC 4 ESC d ffffffff81234560 81234560 ffffffff "
                                  "3d09 217002a 1234560 0"))
    assert (line["ip"], line["mode"], line["cpu"], warnings) == (hex(KERNEL_IP), "kernel", 0, "")
    assert line["ibs"].items() >= {
        "type": "fetch", "period": 250000, "fetch_latency": 42, "completed": 1, "page_size": 4096,
        "randomized": 1, "physical_address": "0x1234560"}.items()


def test_worked_op_example_and_its_garbled_twin(dump):
    start = "ESC e ffffffff81234560 81234560 ffffffff 1200003 0 3 0 60081 "
    good = start + "fa 12345678 ffff8800 12345678 0 "
    garbled = (start + "ESC d 12345678 ffff8800 12345678 "
               "ESC 4 ESC d 12345678 ffff8800 12345678 0 20000 0 0 ")
    lines, warnings = dump(parse(f"{good} ESC 4 {garbled} ESC 4 {good}"), "--ibs")
    assert len(lines) == 2
    for line in lines:
        assert line["ibs"].items() >= {
            "load": 1, "data_address": "0xffff880012345678", "miss_latency": 250, "level": "DRAM",
            "data_physical_address": "0x12345678"}.items()
    assert "garbled IBS items left out: 1, at offset 0x88" in warnings
    assert "13 or 14: 1" in warnings


@both_sizes
@pytest.mark.parametrize("target", [False, True])
def test_variants_are_detected(bsdecode, dump, size, target):
    samples = ibs.random_fetches(150) + ibs.random_ops(150)
    data = ibs.oprofile(samples, size, target)
    lines, warnings = dump(data)
    assert [line["ip"] for line in lines] == [hex(sample.ip) for sample in samples]
    assert any("branch_target" in line["ibs"] for line in lines) == target
    assert not warnings
    info = bsdecode("info", "--format=json", "-", stdin=data).json()
    assert (info["format"], info["complete"], info["samples"]) == ("ibs", True, 300)


@both_sizes
def test_buffer_without_its_start_needs_the_flag(bsdecode, dump, size):
    data = ibs.oprofile(ibs.random_ops(300), size)
    assert "--ibs" in bsdecode("dump", "-", stdin=data[3 * size:], status=3).stderr
    assert len(dump(data[3 * size:], "--ibs")[0]) == 300
    lines, warnings = dump(data[20 * size:], "--ibs")
    assert sum("ibs" in line for line in lines) == 200
    assert "bytes skipped" in warnings


def test_overrides(bsdecode, dump):
    data = ibs.oprofile(ibs.random_ops(10), target=True)
    assert len(dump(data, "--branch-target=yes", "--word-size=8")[0]) == 10
    assert "check --word-size and --branch-target" in dump(data, "--branch-target=no")[1]
    bsdecode("dump", "--word-size=5", "-", stdin=data, status=2)
    assert "neither" in bsdecode("dump", "--ibs", "-", stdin=b"some text\n" * 9, status=3).stderr


@both_sizes
def test_plain_samples_cookies_and_traces(dump, rows, size):
    data = words([ESC, 6, *flush(3, 42), 0xc0100000, 1,
                  ESC, USER, ESC, COOKIE, 0xabc0, 0x1234, 0, *item(USER_LOAD, offset=0x1136),
                  ESC, COOKIE, 0, 0x7000, 0, ESC, COOKIE, ESC,
                  ESC, TRACE, ESC, KERNEL, 0xc0100010, 1, 0xc0100020, 0, 0xc0100030, 0,
                  ESC, TRACE, 0xc0100040, 1], size)
    lines, warnings = dump(data)
    assert [(line["event"], line["mode"], line.get("ip")) for line in lines] == [
        ("counter1", "kernel", "0xc0100000"), ("counter0", "user", None),
        ("ibs_op", "user", "0x401136"), ("counter0", "user", "0x7000"),
        ("counter1", "kernel", "0xc0100010"), ("counter1", "kernel", "0xc0100040")]
    assert {(line["cpu"], line["pid"], line["tid"]) for line in lines} == {(3, 42, 42)}
    assert (lines[2]["ibs"]["cookie"], lines[2]["ibs"]["file_offset"]) == ("0xabc0", "0x1136")
    assert "0xc0100030" in str(lines[4]) and "0xc0100030" not in str(lines[5])
    assert ("[cookie 0xabc0]", "0x1234") in [
        (row["dso"], row["offset"]) for row in rows(data, "--view=modes", "--by=instruction")]
    assert not warnings


def domains(size=8):
    return words([*flush(), ESC, KERNEL, *item(LOAD), ESC, DOMAIN, 7, ESC, USER, *item(USER_LOAD),
                  ESC, KERNEL, *item(LOAD), ESC, XEN, *item(LOAD), ESC, DOMAIN, ESC,
                  *flush(1), ESC, USER, *item(USER_LOAD)], size)


@both_sizes
def test_domains(dump, rows, size):
    lines, warnings = dump(domains(size))
    assert [(line["ibs"]["domain"], line["mode"], "pid" in line) for line in lines] == [
        (0, "kernel", True), (7, "guest-user", False), (7, "guest-kernel", False),
        (7, "hypervisor", False), (0, "user", True)]
    assert not warnings
    assert len(dump(domains(size), "--domain=7")[0]) == 3
    by_domain = rows(domains(size), "--view=memory", "--by=domain")
    assert [(row["domain"], row["samples"]) for row in by_domain] == [(7, 3), (0, 2)]


@both_sizes
def test_xen_garbles_exactly_the_items_with_a_half_of_13_or_14(dump, size):
    samples = [op for op in ibs.random_ops(3000) if size == 8 or not ibs.in_kernel(op)]
    samples[5:5] = [USER_LOAD._replace(physical=13 << 32), Fetch(0x401000, physical=14 << 32),
                    USER_LOAD._replace(data3=14 << 32 | 0x60081, physical=14)]
    sound = [sample for sample in samples if not {13, 14} & set(ibs.halves(sample))]
    assert len(samples) - len(sound) > 10
    lines, warnings = dump(ibs.xenoprof(samples, size))
    assert [(line["ip"], line["ibs"]["registers"]["op_data"]) for line in lines] == [
        (hex(op.ip), hex(op.data)) for op in sound]
    assert f"garbled IBS items left out: {len(samples) - len(sound)}," in warnings


def test_halves_leaked_by_a_32_bit_dom0(dump):
    lines, warnings = dump(ibs.xenoprof([LOAD, USER_LOAD], 4))
    assert [line["event"] for line in lines] == ["ibs_op", "ibs_op"]
    assert "of IBS registers: 10" in warnings


def test_phantom_before_domain_13_and_an_invalid_fetch(dump):
    lines, warnings = dump(words([*flush(), *item(Fetch(0x1000, control=0)), ESC, KERNEL,
                                  *item(Fetch(0x2000)), ESC, DOMAIN, 13, ESC, KERNEL, *item(LOAD)]))
    assert [line["ibs"]["domain"] for line in lines] == [13]
    assert "13 or 14: 1" in warnings and "garbled IBS items left out: 1" in warnings


@both_sizes
def test_a_read_may_end_at_any_word(bsdecode, size):
    parts = [[ESC, CPU, 0], [ESC, 1, 5, 0], [ESC, 7, 5], [ESC, COOKIE, 0], [0x1000, 0], item(LOAD),
             item(Fetch(KERNEL_IP))]
    for part in parts:
        for kept in range(1, len(part)):
            data = words([*flush(), *item(LOAD), *part[:kept], *flush(1), *item(LOAD)], size)
            info = bsdecode("info", "--format=json", "-", stdin=data).json()
            assert (info["samples"], info["complete"]) == (2, False), (part, kept)


def test_unknown_code_and_lost_bytes(bsdecode, dump):
    good = words([*flush(), *item(LOAD)])
    data = good + words([ESC, 12, 1, 2]) + b"abc" + good + good[:-5]
    lines, warnings = dump(data)
    assert len(lines) == 2
    assert "CPU switch: 35, first at offset 0xd8 (unknown code 0xc)" in warnings
    assert "cut short: 1" in warnings
    bsdecode("dump", "--strict", "-", stdin=data, status=3)


def test_state_crosses_chunk_borders(bsdecode, dump):
    trace = [ESC, TRACE, 0x10, 0, 0x20, 0, 0x30, 0]
    data = words([*flush(2), ESC, DOMAIN, 3, ESC, USER, *(trace + item(USER_LOAD)) * 6000])
    lines, _ = dump(data, "--jobs=3")
    seen = Counter((line["cpu"], line["mode"], line["ip"], "'0x30'" in str(line)) for line in lines)
    assert seen == {
        (2, "guest-user", "0x10", True): 6000, (2, "guest-user", "0x401136", False): 6000}


def test_toolkit_records(dump):
    [op], _ = dump(ibs.toolkit([LOAD._replace(data=ibs.BRANCH | ibs.TAKEN, target=0x99, data4=1)],
                               ibs.CARRIZO))
    assert (op["pid"], op["tid"], op["mode"], "time" in op) == (100, 101, "kernel", False)
    assert op["ibs"].items() >= {"load_resync": 1, "branch_target": "0x99", "tsc": 250000,
                                 "cr3": "0x1aa000", "data_address": hex(LOAD.linear)}.items()
    [fetch], _ = dump(ibs.toolkit([Fetch(0x401000, extended=33)]))
    assert (fetch["ip"], fetch["ibs"]["tlb_refill_latency"]) == ("0x401000", 33)


def test_toolkit_damage(bsdecode, dump):
    lines, warnings = dump(ibs.toolkit([LOAD, LOAD._replace(control=0), LOAD, LOAD])[:-1])
    assert len(lines) == 2
    assert "no valid IBS sample: 1" in warnings and "ends inside a record" in warnings
    for header, cause in [(ibs.toolkit_header(True, version=2), "version 2"),
                          (ibs.toolkit_header(True)[:-9], "has not ended")]:
        assert cause in bsdecode("dump", "-", stdin=header, status=3).stderr


@pytest.mark.parametrize("options", [[], [ibs.ZEN4.option]], ids=["cpu-unknown", "cpu-given"])
@pytest.mark.parametrize("view, key", [("memory", "instruction"), ("memory", "cacheline"),
                                       ("memory", "level"), ("fetch", "instruction")])
def test_containers_agree(rows, view, key, options):
    samples = ibs.random_fetches(3000)
    if view == "memory":
        samples = ibs.random_ops(3000) + [USER_LOAD._replace(data=ibs.RIP_INVALID, data3=0x1060001)]
    tables = [rows(data, f"--view={view}", f"--by={key}", *options) for data in (
        ibs.perf_data(samples).file(), ibs.toolkit(samples), ibs.oprofile(samples),
        ibs.oprofile(samples, 4, target=True))]
    # Without the model, a miss that is reported as 0 cannot be told from a reserved bit.
    ignored = ("event",) if options else ("event", "l2_", "l3_", "op_cache_")
    tables = [[{name: value for name, value in row.items() if not name.startswith(ignored)}
               for row in table] for table in tables]
    assert len(tables[0]) > 4
    assert tables[1:] == [tables[0]] * 3


def test_branch_ops_feed_the_branch_views(rows):
    taken = Op(0x401000, ibs.BRANCH | ibs.TAKEN, target=0x402000)
    missed = taken._replace(data=taken.data | ibs.MISPREDICTED)
    data = ibs.toolkit([taken, taken, missed, LOAD, Op(0x403000, ibs.BRANCH | ibs.MISPREDICTED)])
    assert [(row["from_offset"], row.get("to_offset"), row["count"], row["mispredicts"])
            for row in rows(data, "--view=branches")][0] == ("0x401000", "0x402000", 3, 1)
    assert sum(row["mispredicts"] for row in rows(data, "--view=mispredicts")) == 2


EXAMPLES = {
    "oprofile": lambda: ibs.oprofile(ibs.random_ops(16, seed=11) + ibs.random_fetches(4),
                                     target=True),
    "xenoprof": domains,
    "toolkit-op": lambda: ibs.toolkit(ibs.random_ops(16, seed=11)),
    "toolkit-fetch": lambda: ibs.toolkit(ibs.random_fetches(8)),
    "perf": lambda: ibs.perf_data(ibs.random_ops(16, seed=11) + ibs.random_fetches(4)).file(),
}


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("command", ["info", "dump", "report"])
def test_golden(bsdecode, name, command):
    path = (TESTDATA / "ibs" / f"{name}.bin").relative_to(TESTDATA.parent)
    assert (TESTDATA.parent / path).read_bytes() == EXAMPLES[name]()
    options = [] if command == "info" else ["--no-symbols"]
    golden(f"ibs/{name}.{command}.txt", bsdecode(command, "--ibs", *options, path).stdout)
