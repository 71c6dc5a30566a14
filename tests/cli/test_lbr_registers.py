"""LBR registers as text."""

import pytest

from support.harness import golden
from support.perfdata import BASIC, Branch, Recording, Sample

KERNEL = 0xffffffff81234560
TOS = 0x1c9
SKYLAKE = "nr=32,from=0x680,to=0x6c0,info=0xdc0,format=5"


def text(*snapshots):
    return "".join(f"{msr:#x} {value:#x}\n" for each in snapshots for msr, value in each.items())


def ring(depth, tos, first=0x680, info=False):
    """Slot i branches from 0x1000 + i to 0x2000 + i."""
    second = {0x40: 0x60, 0x680: 0x6c0}[first]
    registers = {TOS: tos}
    for slot in range(depth):
        registers |= {first + slot: 0x1000 + slot, second + slot: 0x2000 + slot}
        registers |= {0xdc0 + slot: slot + 1} if info else {}
    return registers


@pytest.fixture
def dump(bsdecode):
    def samples_and_warnings(data, layout=None):
        flags = ["--lbr-layout", layout] if layout else []
        result = bsdecode("dump", "--lbr", *flags, "--format", "jsonl", "-", stdin=data)
        return result.jsonl(), result.stderr
    return samples_and_warnings


@pytest.fixture
def branches(dump):
    def of_the_only_snapshot(registers, layout=None):
        (sample,), _ = dump(text(registers), layout)
        return sample.get("branches", [])
    return of_the_only_snapshot


def slots(entries):
    return [int(entry["from"], 16) - 0x1000 for entry in entries]


@pytest.mark.parametrize("format, registers, source, target, flags", [
    (0, [0x80483f0_c1002000], 0xc1002000, 0x80483f0, {}),
    (1, [KERNEL, 0x401000], KERNEL, 0x401000, {}),
    (2, [0x401136, 0x401000], 0x401136, 0x401000, {}),
    (3, [0x8000000000401136, 0x10], 0x401136, 0x10, {"mispredicted": 1}),
    (3, [0x7fffffff81234560, 0x10], KERNEL, 0x10, {"mispredicted": 0}),
    (4, [0x5fffffff81234560, 0x10], KERNEL, 0x10, {"mispredicted": 0, "in_tx": 1}),
    (4, [0xa000000000401136, 0x10], 0x401136, 0x10, {"mispredicted": 1, "abort": 1}),
    ("4,tsx=0", [0x7fffffff81234560, 0x10], KERNEL, 0x10, {"mispredicted": 0}),
    (5, [KERNEL, 0x10, 0xc00000000000012c], KERNEL, 0x10,
     {"mispredicted": 1, "in_tx": 1, "cycles": 300}),
    (6, [0x8000000000401136, 0x002affff81234560], 0x401136, KERNEL,
     {"mispredicted": 1, "cycles": 42}),
    (7, [KERNEL, 0x10, 0x6000000000000007], KERNEL, 0x10, {"mispredicted": 0, "cycles": 7}),
])
def test_ring_formats(branches, format, registers, source, target, flags):
    (entry,) = branches({TOS: 0, **dict(zip([0x680, 0x6c0, 0xdc0], registers))},
                        f"nr=1,from=0x680,to=0x6c0,info=0xdc0,format={format}")
    assert entry == {"from": hex(source), "to": hex(target), **flags}


def test_ring_order(branches):
    assert slots(branches(ring(16, 2), "nehalem")) == [2, 1, 0, *range(15, 2, -1)]
    assert slots(branches(ring(4, 5, 0x40), "core2,format=1")) == [1, 0, 3, 2]


def test_architectural(branches):
    infos = [0x940000090000012c, 0x000000000000012c, *(kind << 56 for kind in (1, 2, 3, 5, 8))]
    registers = {0x1507: 0, 0x1508: 0x1008, 0x1608: 0x2008}
    for slot, info in enumerate(infos):
        registers |= {0x1500 + slot: 0x1000 + slot, 0x1600 + slot: 0x2000, 0x1200 + slot: info}
    entries = branches(registers)
    assert slots(entries) == list(range(7))
    assert (entries[0]["mispredicted"], entries[0]["cycles"]) == (1, 300)
    assert entries[0]["counters"] == [1, 2, 0, 0]
    assert "cycles" not in entries[1]
    assert [entry.get("type") for entry in entries] == [
        "call", "cond", "ind", "uncond", "ind_call", "ret", None]


def test_amd(branches):
    valid, speculative, bad, field = 1 << 63, 1 << 62, 1 << 61, (1 << 58) - 1
    pairs = [(1 << 63 | KERNEL & field, valid | KERNEL & field), (0x1001, 0x2001),
             (0x1002, valid | bad | 0x2002), (0x1003, speculative | 0x2003),
             (0x1004, valid | speculative | 0x2004)]
    entries = branches({0xc0010300 + i: value for i, value in enumerate(sum(pairs, ()))})
    assert [(entry["from"], entry["to"], entry["mispredicted"], entry["speculation"])
            for entry in entries] == [(hex(KERNEL), hex(KERNEL), 1, "none"),
                                      ("0x1003", "0x2003", 0, "wrong-path"),
                                      ("0x1004", "0x2004", 0, "right-path")]
    (entry,) = branches({0xc0010300: KERNEL % 2**48, 0xc0010301: valid | 1}, "zen4,bits=48")
    assert entry["from"] == hex(KERNEL)


@pytest.mark.parametrize("control, expected", [(0x30020, [2, 1]), (0x20, range(15, 0, -1)),
                                               (0x30000, [])])
def test_brs(branches, control, expected):
    registers = {0xc000010f: control}
    for slot in range(16):
        registers |= {0xc0010300 + 2 * slot: 0x1000 + slot,
                      0xc0010301 + 2 * slot: 0x2000 if slot else 2**64 - 2}
    assert slots(branches(registers, "zen3")) == list(expected)


def test_haswell_records_an_abort_twice(branches):
    registers = ring(16, 3) | {0x681: 1 << 61 | 0x1001}
    assert slots(branches(registers, "haswell"))[:3] == [3, 1, 0]
    assert slots(branches(registers, "broadwell"))[:3] == [3, 2, 1]


def test_call_stack_ends_at_a_zero(branches):
    registers = ring(16, 2) | {0x680: 0, 0x6c0: 0}
    assert len(branches(registers, "haswell")) == 15
    assert slots(branches(registers | {0x1c8: 0x3c4}, "haswell")) == [2, 1]


@pytest.mark.parametrize("registers, layout, expected", [
    (ring(32, 0, info=True), None, SKYLAKE),
    (ring(32, 0, info=True), SKYLAKE + "\n", SKYLAKE),
    (ring(32, 0, info=True), "Ice Lake", SKYLAKE),
    (ring(32, 0, info=True), "nr=32,from=680,to=6c0,info=dc0", SKYLAKE),
    (ring(32, 0), "goldmont", "nr=32,from=0x680,to=0x6c0,info=0x0,format=6"),
    (ring(16, 0), "format=3", "nr=16,from=0x680,to=0x6c0,info=0x0,format=3"),
    (ring(16, 0) | {0x345: 0x31c4}, None, "nr=16,from=0x680,to=0x6c0,info=0x0,format=4"),
    (ring(8, 0) | {0x345: 1}, None, "nr=8,from=0x680,to=0x6c0,info=0x0,format=3"),
    ({0x1500: 1, 0x14cf: 32}, None, "nr=32,from=0x1500,to=0x1600,info=0x1200,format=arch"),
    ({0x1500: 1}, "nr=8,from=0x1500,to=0x1600,info=0x1200,format=arch",
     "nr=8,from=0x1500,to=0x1600,info=0x1200,format=arch"),
    ({0xc0010300: 1}, "nr=16,from=0xc0010300,to=0xc0010301,format=lbrextv2",
     "nr=16,from=0xc0010300,to=0xc0010301,info=0x0,format=amd,bits=57"),
])
def test_layout(bsdecode, registers, layout, expected):
    flags = ["--lbr-layout", layout] if layout else []
    facts = bsdecode("info", "--lbr", *flags, "--format", "json", "-", stdin=text(registers)).json()
    assert facts["lbr_layout"] == expected


def test_layout_line_in_the_file(dump):
    (sample,), _ = dump("nr=16,from=0x680,to=0x6c0,info=0x0,format=3\n" + text(ring(16, 4)))
    assert sample["lbr"] == {"line": 2, "format": "3", "tos": 4}


@pytest.mark.parametrize("registers, layout, status, message", [
    (ring(16, 0), None, 3, "format 3 or 4"),
    (ring(32, 0), None, 3, "format 6"),
    ({0xc0010300: 1, 0xc0010301: 2}, None, 3, "zen4 or zen3"),
    (ring(16, 0) | {0x1500: 1}, None, 3, "both at 0x680 and at 0x1500"),
    ({0x10: 1}, None, 3, "known LBR FROM register"),
    (ring(16, 0), "alderlake", 3, "start at 0x1500"),
    (ring(16, 0), "skylak", 2, "did you mean 'skylake'"),
    (ring(16, 0), "nr=12,format=3", 2, "power of two"),
    (ring(16, 0), "nr=0", 2, "from 1 to 64"),
    (ring(16, 0), "format=9", 2, "0 to 7"),
    (ring(16, 0), "fromm=1", 2, "did you mean 'from'"),
])
def test_refusals(bsdecode, registers, layout, status, message):
    flags = ["--lbr-layout", layout] if layout else []
    result = bsdecode("dump", "--lbr", *flags, "-", stdin=text(registers), status=status)
    assert message in result.stderr


@pytest.mark.parametrize("changes, count, message", [
    ({TOS: None}, 16, "0x1c9"),
    ({0x6c5: None}, 15, "only one of FROM and TO"),
    ({0x685: None, 0x6c5: None}, 15, "does not list"),
    ({0x690: 1}, 16, "not in the layout"),
    ({0x6c5: 0x002affff81234560}, 16, "check the format"),
    ({0x685: 0x7fffffff81234560}, 16, "tsx=0"),
])
def test_doubts_are_reported(dump, changes, count, message):
    registers = {msr: value for msr, value in (ring(16, 9) | changes).items() if value is not None}
    (sample,), warnings = dump(text(registers), "haswell")
    assert len(sample["branches"]) == count and message in warnings


@pytest.mark.parametrize("line, encoding", [
    ("{:x} {:x}\n", "ascii"),
    ("0X{:X}=0X{:016X}\r\n", "utf-8-sig"),
    ("  {:#x} :\t{:#x}  # a comment\n\n", "ascii"),
    ("{:x},{:x} // another\r", "utf-16"),
    ('"{:#x}";"{:#x}";\n', "ascii"),
    ("MSR {:X}H\u00a0{:_x} (a remark)\n", "utf-8"),
    ("msr[{:x}] = 00000000`{:08x}\n", "ascii"),
])
def test_spellings(bsdecode, branches, line, encoding):
    registers = ring(32, 0x1a, info=True)
    data = "MSR,Value\n" + "".join(line.format(*pair) for pair in registers.items())
    result = bsdecode("dump", "--format", "jsonl", "-", stdin=data.encode(encoding))
    assert result.jsonl()[0]["branches"] == branches(registers) and not result.stderr


@pytest.mark.parametrize("line", [
    "(XEN) {msr:x} {value:x}",
    "(XEN) [2024-05-06 07:08:09.123] MSR {msr:#x} = {value:016x} (a remark)",
    "(d1) {msr:x}: {value:x}",
    "[  123.456789] {msr:x} {value:x}",
    "<6>[  123.456789][  T123] lbr_dump: msr[{msr:x}] = {value:x}",
    "[Mon May  6 07:08:09 2024] {msr:x} {value:x}",
    "May  6 07:08:09 host kernel: [  123.456789] {msr:x} {value:x}",
    "read_msr: {msr:x}, value {value:x}",
    "{msr:x}: {high:08x} {low:08x}",
    "(XEN) MSR {msr:#010x} {high:#010x}:{low:#010x}",
    "{msr:x} hi={high:x} lo={low:x}",
    "{msr:x}: EAX={low:#x}, EDX={high:#x}",
])
def test_console_spellings(bsdecode, branches, line):
    registers = ring(32, 0x1a, info=True) | {0x680: KERNEL}
    data = "(a comment of 5 words)\n" + "".join(
        line.format(msr=msr, value=value, high=value >> 32, low=value % 2**32) + "\n"
        for msr, value in registers.items())
    result = bsdecode("dump", "--format", "jsonl", "-", stdin=data)
    assert [sample["branches"] for sample in result.jsonl()] == [branches(registers)]
    assert not result.stderr


@pytest.mark.parametrize("line", [
    "  a (b) [7]-12    [{cpu:03}] d.h1.   12.345678: read_msr: {msr:x}, value {value:x}",
    "   perf    12 [{cpu:03}]    12.345678: msr:read_msr: {msr:x}, value {value:x}",
    "[   12.345678] CPU {cpu}: {msr:x} {value:x}",
    "(XEN) cpu{cpu}: {msr:x} {value:x}",
    "[   12.345678][   C{cpu}] {msr:x} {value:x}",
])
def test_lines_of_two_cpus_interleaved(dump, line):
    data = "# tracer: nop\n"
    for tops in ((3, 4), (5, 6)):
        for pair in zip(*(ring(16, top).items() for top in tops)):
            data += "".join(line.format(cpu=cpu, msr=msr, value=value) + "\n"
                            for cpu, (msr, value) in zip((10, 2), pair))
    samples, warnings = dump(data, "nehalem")
    assert [(each["cpu"], slots(each["branches"])[0], len(each["branches"])) for each in samples
            ] == [(10, 3, 16), (2, 4, 16), (10, 5, 16), (2, 6, 16)]
    assert not warnings


def test_traced_writes_and_faults_are_no_readings(dump):
    data = "write_msr: 680, value 0\nread_msr: 681, value 0 #GP\n" + text(ring(16, 15))
    (sample,), warnings = dump(data, "nehalem")
    assert slots(sample["branches"]) == list(range(15, -1, -1))
    assert "reads of an MSR that failed, left out: 1" in warnings


@pytest.mark.parametrize("banner", ["--- cpu 1 ---", "=== CPU1 ===", "(XEN) --- cpu#1 ---",
                                    "(XEN) *** Dumping CPU1 state ***", "[ 1.5] CPU 1:"])
def test_banner_names_the_cpu(dump, banner):
    samples, warnings = dump(f"cpu 0\n{text(ring(16, 0))}{banner}\n{text(ring(16, 0))}", "nehalem")
    assert [sample["cpu"] for sample in samples] == [0, 1] and not warnings


@pytest.mark.parametrize("line", ["0x680", "680 1 2", "680 8.00E+15", "680 " + "f" * 17,
                                  "(XEN) 680", "[680] 1 2", "680: 1 2", "680 hi=1 hi=2",
                                  "680 hi=100000000 lo=0"])
def test_bad_line(bsdecode, dump, line):
    data = "# first\n" + line + "\n" + text(ring(32, 0, info=True))
    (sample,), warnings = dump(data)
    assert len(sample["branches"]) == 32 and "line 2" in warnings
    bsdecode("dump", "--lbr", "--strict", "-", stdin=data, status=3)


def test_many_snapshots(dump):
    samples, warnings = dump(text(*(ring(16, tos) for tos in range(600))), "nehalem")
    assert [slots(sample["branches"])[0] for sample in samples] == [i % 16 for i in range(600)]
    assert not warnings


def test_snapshots_that_list_different_slots(dump):
    samples, _ = dump("681 1001\n6c1 2001\n1c9 1\n\n682 1002\n6c2 2002\n1c9 2\n", "nehalem")
    assert [slots(sample["branches"]) for sample in samples] == [[1], [2]]


def test_cpu_headings(dump):
    one = text({0x1500: 1, 0x1600: 2, 0x1200: 0})
    samples, _ = dump(f"cpu 3\n{one}---\n{one}CPU12:\n{one}")
    assert [sample["cpu"] for sample in samples] == [3, 3, 12]


def test_flag_selects_the_events_with_branch_stacks(dump):
    recording = Recording()
    plain = recording.event("plain", BASIC | Sample.IDENTIFIER)
    stacked = recording.event("stacked", BASIC | Sample.IDENTIFIER | Sample.BRANCH_STACK)
    recording.sample(plain, ip=1)
    recording.sample(stacked, ip=2, branches=[Branch(3, 4)])
    assert [(line["ip"], len(line["branches"])) for line in dump(recording.file())[0]] == [
        ("0x2", 1)]


@pytest.mark.parametrize("name, command", [
    ("dump.txt", ["dump"]),
    ("dump.jsonl", ["dump", "--format", "jsonl"]),
    ("report.txt", ["report"]),
    ("branches.csv", ["report", "--view", "branches", "--format", "csv"]),
])
def test_golden(bsdecode, name, command):
    golden(f"lbr/{name}", bsdecode(*command, "--no-symbols", "testdata/lbr/arch.msr").stdout)
