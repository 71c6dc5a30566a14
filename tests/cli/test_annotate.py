"""annotate: its instructions against objdump, its shares against perf, its sources and its text."""

import csv
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import ibs
from support.harness import DEMO, DEMO_DATA, golden
from support.perfdata import BASIC, Branch, BranchType, Mode, Recording, Sample

TEXT = 0x401000
OF_DEMO = ("-i", "testdata/demo/demo.data", "--binary", "testdata/demo/demo")

X86_KINDS = [(r"jmp\w* +\*", "ind"), (r"call\w* +\*", "ind_call"), ("jmp", "uncond"),
             ("call", "call"), ("j|loop|xbegin", "cond"), ("ret", "ret"), ("syscall", "syscall")]
AARCH64_KINDS = [(r"b\s", "uncond"), (r"bl\s", "call"), (r"b\.|[ct]bn?z", "cond"),
                 (r"br\s", "ind"), (r"blr\s", "ind_call"), ("ret", "ret"), ("svc", "syscall")]
CONDITION = "b(?:d?n?z[tf]?|eq|ne|lt|gt|le|ge|so|ns|c)"
PPC64_KINDS = [(r"ba?\s", "uncond"), (r"bla?\s|bcl +20,", "call"), ("bctrl|blrl", "ind_call"),
               ("bctr", "ind"), ("blr", "ret"), (CONDITION + r"lr[+-]?(\s|$)", "cond_ret"),
               (CONDITION + r"(ctr)?l[+-]?(\s|$)", "cond_call"),
               (CONDITION + r"(ctr|a)?[+-]?(\s|$)", "cond"), (r"scv?(\s|$)", "syscall")]
MACHINES = {
    "x86_64-linux-gnu": ("/usr/lib/x86_64-linux-gnu", X86_KINDS),
    "aarch64-linux-gnu": ("/usr/aarch64-linux-gnu/lib", AARCH64_KINDS),
    "powerpc64le-linux-gnu": ("/usr/powerpc64le-linux-gnu/lib", PPC64_KINDS),
}


@pytest.fixture
def assemble(tool, tmp_path):
    """A program whose function `whole` is at TEXT, and a recording that maps it there."""
    def build(body, machine="x86_64-linux-gnu", fields=0, as_flags=(), ld_flags=()):
        program = tmp_path / "program"
        tool(f"{machine}-as")(*as_flags, "-o", tmp_path / "a.o", stdin=".text\n.globl whole\n"
                              f".type whole, %function\nwhole:\n{body}\n.size whole, .-whole\n")
        tool(f"{machine}-ld")(f"-Ttext={TEXT:#x}", "-ewhole", "-o", program, tmp_path / "a.o",
                              *ld_flags)
        offset = re.search(r"\.text +\w+ +\w+ +\w+ +(\w+)",
                           tool(f"{machine}-objdump")("-h", program).stdout)[1]
        recording = Recording()
        recording.event("cycles", BASIC | fields)
        recording.mmap2(TEXT, 1 << 24, str(program), int(offset, 16))
        return program, recording
    return build


@pytest.fixture
def annotate(bsdecode):
    return lambda recording, *words, **keywords: bsdecode("annotate", "-i", "-", *words,
                                                          stdin=recording.file(), **keywords)


@pytest.mark.parametrize("machine", MACHINES)
def test_all_of_libc_decodes_as_in_objdump(annotate, assemble, tool, tmp_path, machine):
    folder, kinds = MACHINES[machine]
    tool(f"{machine}-objcopy")("-Obinary", "-j.text", f"{folder}/libc.so.6", tmp_path / "text")
    program, recording = assemble(f'.incbin "{tmp_path}/text"', machine)
    recording.sample(ip=TEXT)
    # Without symbols, objdump does not take included bytes for data.
    tool(f"{machine}-strip")(program, "-o", tmp_path / "bare")
    listing = tool(f"{machine}-objdump")("-dz", "--no-show-raw-insn", tmp_path / "bare").stdout
    kind_of = re.compile("(?:(?:bnd|notrack|repz) )*(?:%s)" % "|".join(
        f"(?P<kind{i}>{pattern})" for i, (pattern, _) in enumerate(kinds)))
    expected = []
    for address, text in re.findall(r"^ *(\w+):\t(.*)", listing, re.MULTILINE):
        match = kind_of.match(text)
        kind = kinds[int(match.lastgroup[4:])][1] if match else ""
        target = kind in ("cond", "uncond", "call", "cond_call") and re.search(
            r"(0x\w+)\s*(//.*)?$", text)
        expected.append(("0x" + address, kind, target[1] if target else ""))

    lines = csv.reader(annotate(recording, "--format=csv").stdout.splitlines())
    address, kind, target, text = map(next(lines).index,
                                      ["address", "type", "target_address", "instruction"])
    found, unknown = [], 0
    for row in lines:
        found.append((row[address], row[kind], row[target]))
        unknown += row[text].startswith(".byte")
        assert row[text].endswith(row[target])
    assert len(found) == len(expected) > 200_000
    assert [pair for pair in zip(found, expected) if pair[0] != pair[1]][:10] == []
    # Capstone lacks the newest extensions.
    data = len(re.findall(r"\t(\.long|udf)\b", listing))
    assert unknown <= (0 if "x86" in machine else data + len(found) // 100)


POWER10 = {"paddi 3,4,100000": None, "bdnz whole": "cond", "beqctrl": "cond_call", "rfid": "eret",
           "bctar 20,0": "ind", "bl whole": "call"}


@pytest.mark.parametrize("machine, as_flags, ld_flags, code", [
    ("aarch64", ["-march=armv8.8-a"], [], {
        "braa x1, x2": "ind", "blraaz x1": "ind_call", "retab": "ret", "eret": "eret",
        "bc.eq whole": "cond", "b.al whole": "uncond", "paciasp": None}),
    ("powerpc64le", ["-mpower10"], [], POWER10),
    ("powerpc64le", ["-mpower10", "-mbig"], ["-melf64ppc"], POWER10),
    ("x86_64", [], [], {"iretq": "eret", "sysretq": "sysret", "xend": None, "jrcxz whole": "cond",
                        "vpaddd %zmm1, %zmm2, %zmm3": None, "int $0x80": "syscall"}),
    ("x86_64", ["--32"], ["-melf_i386"], {"inc %eax": None, "call whole": "call", "aaa": None}),
], ids=["aarch64", "ppc64le", "ppc64", "x86_64", "i386"])
def test_instructions_that_libc_lacks(annotate, assemble, machine, as_flags, ld_flags, code):
    _, recording = assemble("\n".join(code), machine + "-linux-gnu", 0, as_flags, ld_flags)
    recording.sample(ip=TEXT)
    found = annotate(recording, "--format=json").json()["rows"]
    assert [(row.get("type"), row.get("target")) for row in found] \
        == [(kind, "whole" if "whole" in text else None) for text, kind in code.items()]


def test_shares_agree_with_perf_annotate(bsdecode, perf, tool, tmp_path):
    program, data = tmp_path / "workload", tmp_path / "perf.data"
    tool("gcc")("-O1", "-g", "-no-pie", "-xc", "-", "-o", program, stdin="""
        int main(void) {
            volatile unsigned sum = 1;
            for (unsigned i = 1; i < 40000000; i++) sum = i % 3 ? sum / i + i : sum * 7;
        }""")
    perf("record", "-N", "-e", "cpu-clock", "-o", data, program)
    text = perf("annotate", "--stdio", "-i", data, "main").stdout
    expected = {int(address, 16): float(share)
                for share, address in re.findall(r"^ +([\d.]+) +: +([0-9a-f]+):", text, re.M)}
    found = bsdecode("annotate", "-i", data, "--format=json").json()["rows"]
    assert sum(share > 0 for share in expected.values()) > 2
    assert {int(row["address"], 16): row["share"] for row in found} \
        == pytest.approx(expected, abs=0.006)


def test_bytes_and_ranges_that_do_not_fit(annotate, assemble):
    _, recording = assemble("1: mov $1, %eax; jz 1b; ret; .byte 6; jmp 1b; .byte 0xe8",
                            fields=Sample.BRANCH_STACK)
    fitting, inside, no_branch, past_return = (0, 5), (1, 5), (0, 0), (0, 9)
    for start, end in fitting, inside, no_branch, past_return:
        recording.sample(ip=TEXT + 2, branches=[Branch(TEXT + end, 0x10), Branch(8, TEXT + start)])
    report = annotate(recording, "--format=json").json()
    assert [(row["instruction"], row["executions"]) for row in report["rows"]] == [
        ("mov eax, 0x1", 1), ("jz 0x401000", 1), ("ret", 0), (".byte 0x06", 0),
        ("jmp 0x401000", 0), (".byte 0xe8", 0)]
    assert re.search("do not fit the instructions: 3.*inside an instruction.*: 4.*no line data",
                     report["remark"])


def test_att_syntax(annotate, assemble):
    code = ["mov $0x1, %eax", "jmp *%rax", "call *0x8(%rbx)", "jmp 0x401000"]
    _, recording = assemble(";".join(code).replace("0x401000", "whole"))
    recording.sample(ip=TEXT)
    found = annotate(recording, "--syntax=att", "--format=json").json()["rows"]
    assert [row["instruction"].replace("q ", " ") for row in found] == code


def test_an_interrupted_instruction_runs_once(annotate, assemble):
    _, recording = assemble("nop; nop; nop; ret", fields=Sample.BRANCH_STACK)
    kernel = 0xffffffff81000000
    recording.sample(ip=TEXT, branches=[Branch(TEXT + 3, 0x10), Branch(kernel + 9, TEXT + 1),
                                        Branch(TEXT + 1, kernel), Branch(8, TEXT)])
    assert [row["executions"] for row in annotate(recording, "--format=json").json()["rows"]] \
        == [1, 1, 1, 1]


@pytest.mark.parametrize("typed", [False, True])
def test_interrupts_change_no_rate_or_trip_count(annotate, assemble, bsdecode, typed):
    """Each of six calls turns four times, and is interrupted once: at each instruction in turn."""
    _, recording = assemble("nop; 1: dec %eax; dec %ebx; jnz 1b; ret", fields=Sample.BRANCH_STACK)
    kernel, header, latch = 0xffffffff81000000, TEXT + 1, TEXT + 5

    def branch(source, target, kind):
        return Branch(source, target, type=kind if typed else BranchType.UNKNOWN)

    def rows(*words):
        return bsdecode("report", "--format=json", "-", *words,
                        stdin=recording.file()).json()["rows"]

    back = branch(latch, header, BranchType.COND)
    for at in 2 * [header, TEXT + 3, latch]:
        recording.sample(ip=TEXT, branches=[
            branch(0x10, TEXT, BranchType.CALL), back, back, branch(at, kernel, BranchType.IRQ),
            branch(kernel + 9, at, BranchType.ERET), back,
            branch(TEXT + 7, 0x15, BranchType.RET)][::-1])
    assert [(row["iterations"], row["trip_count"], row["instructions"])
            for row in rows("--view=loops")] == [(24, 4, 72)]
    assert [(row["executions"], row.get("trip_count"))
            for row in annotate(recording, "--format=json").json()["rows"]] \
        == [(6, None), (24, 4), (24, None), (24, None), (6, None)]
    hottest = rows("--view=branches")[0]
    assert (hottest["times_taken"], hottest["times_not_taken"]) == (18, 6)
    [whole] = rows("--view=branches", "--by=function", "--symbol=whole")
    assert (whole["times_taken"], whole["times_not_taken"]) == (18 + 6, 6)


def test_a_system_call_is_taken(assemble, bsdecode):
    _, recording = assemble("nop; syscall; ret", fields=Sample.BRANCH_STACK)
    kernel = 0xffffffff81000000
    recording.sample(ip=TEXT, branches=[Branch(TEXT + 3, 0x10), Branch(kernel + 9, TEXT + 3),
                                        Branch(TEXT + 1, kernel), Branch(8, TEXT)])
    found = bsdecode("report", "--view=branches", "--format=json", "-",
                     stdin=recording.file()).json()["rows"]
    assert [row["taken_rate"] for row in found if row.get("from_symbol_offset") == "0x1"] == [100]


@pytest.mark.parametrize("offsets, is_wrong", [((0, 0, 1), False), ((0, 1, 2), True)])
def test_a_wrong_binary_is_reported_before_the_listing(annotate, assemble, offsets, is_wrong):
    _, recording = assemble("mov $1, %eax; ret")
    for offset in offsets:
        recording.sample(ip=TEXT + offset)
    assert ("NOT THE CODE THAT RAN" in annotate(recording).stdout.split("mov eax")[0]) == is_wrong


def test_plain_samples_fold_and_show_loops_and_events(annotate, assemble):
    program, _ = assemble(".fill 20, 1, 0x90; 1: dec %eax; jnz 1b; .fill 20, 1, 0x90; ret")
    recording = Recording()
    events = [recording.event(name, BASIC | Sample.IDENTIFIER) for name in ("cycles", "misses")]
    recording.mmap2(TEXT, 0x1000, str(program), 0x1000)
    for event, offset in (0, 20), (0, 20), (0, 20), (0, 22), (1, 22):
        recording.sample(events[event], ip=TEXT + offset)
    text = annotate(recording).stdout
    assert re.search(r"Share 1: cycles: 4 samples.*\nShare 2: misses: 1 sample ", text)
    assert re.search(r"75.00% +┌ +\+0x14 +dec eax  ; loop\n"
                     r" +25.00% +100.00% +└ +\+0x16 +jnz \+0x14", text)
    assert re.findall(r"(\d+) cold instructions", text) == ["17", "18"]
    assert annotate(recording, "--all").stdout.count(" nop\n") == 40


def test_memory_samples(annotate, assemble):
    _, recording = assemble("mov (%rax), %eax; ret", fields=Sample.WEIGHT | Sample.DATA_SRC)
    load, hit, in_l1, in_dram = 2, 2 << 5, 8 << 5, 0x80 << 5
    for latency, level in (4, in_l1), (4, in_l1), (4, in_l1), (200, in_dram):
        recording.sample(ip=TEXT, weight=latency, data_src=load | hit | level)
    row = annotate(recording, "--format=json").json()["rows"][0]
    assert (row["mean_latency"], row["l1_misses"], row["l1_miss_rate"]) == (53, 1, 25)
    assert re.search(r"53.0 +25.00% .* mov eax", annotate(recording).stdout)


def test_kernel_by_vmlinux(annotate):
    start = 0xffffffff81000000
    recording = Recording()
    recording.event("cycles", BASIC)
    recording.mmap(start, 0x10000, "[kernel.kallsyms]interpret", start, pid=-1, mode=Mode.KERNEL)
    recording.sample(ip=start + 5, mode=Mode.KERNEL)
    assert "give it with --vmlinux" in annotate(recording, status=3).stderr
    found = annotate(recording, "--vmlinux", DEMO, "--format=json").json()["rows"]
    assert [(row["symbol"], row["symbol_offset"], row["line"]) for row in found if row["samples"]] \
        == [("interpret", "0x5", "demo.c:53")]


def test_kernel_by_kcore(bsdecode, tool, tmp_path):
    start, folder = 0xffffffff81000000, tmp_path / "perf.data"
    (folder / "kcore_dir").mkdir(parents=True)
    tool("gcc")("-nostdlib", "-static", "-no-pie", f"-Wl,-Ttext={start:#x},--build-id=none,-s",
                "-xassembler", "-", "-o", folder / "kcore_dir/kcore",
                stdin="1: cli; call 1b; ret\n")
    (folder / "kcore_dir/kallsyms").write_text(
        f"{start:x} T _text\n{start + 1:x} T schedule\n{start + 7:x} T _etext\n")
    recording = Recording()
    recording.event("cycles", BASIC)
    recording.mmap(start, 0x10000, "[kernel.kallsyms]_text", start, pid=-1, mode=Mode.KERNEL)
    recording.sample(ip=start + 6, mode=Mode.KERNEL)
    recording.write(folder / "data")
    found = bsdecode("annotate", "-i", folder, "--format=json").json()["rows"]
    assert [(row["address"], row["instruction"], row["samples"]) for row in found] \
        == [(hex(start + 1), f"call {start:#x}", 0), (hex(start + 6), "ret", 1)]


def test_what_is_missing_is_named(bsdecode):
    assert "it needs /opt/demo/demo" in bsdecode("annotate", "-i", DEMO_DATA, status=3).stderr
    assert "the nearest: 'interpret'" in bsdecode("annotate", "intrepret", *OF_DEMO,
                                                  status=3).stderr
    for option in "--prefix-map=a", "--source-dir=README.md", "--show=x", "--syntax=x":
        bsdecode("annotate", *OF_DEMO, option, status=2)


def test_sources(bsdecode, tmp_path):
    def listing(*options):
        return bsdecode("annotate", "interpret", "-i", DEMO_DATA, "--binary", tmp_path / "demo",
                        *options).stdout

    shutil.copy(DEMO, tmp_path)
    os.mkfifo(tmp_path / "demo.c")
    assert re.search(r"Source not found: \S*demo.c", listing())
    (tmp_path / "moved").mkdir()
    source = tmp_path / "moved" / "demo.c"
    source.write_text(Path(DEMO.parent, "demo.c").read_text().replace("a += b;", "=a\033[2J\tb"))
    path = re.search(r'"source_file":"([^"]*)demo.c"', listing("--format=json"))[1]
    for option in f"--source-dir={source.parent}", f"--prefix-map={path}={source.parent}":
        assert "demo.c:55  =a\\x1b[2J" in listing(option)
        assert "newer" not in listing(option) and "\033" not in listing(option, "--format=csv")
    os.utime(tmp_path / "demo", (0, 0))
    assert "newer than the binary" in listing(option)


def test_a_source_of_empty_lines_takes_little_memory(bsdecode, tool, tmp_path):
    (tmp_path / "demo.c").write_bytes(b"\n" * (60 << 20))
    # A sanitizer needs more address space than the limit leaves.
    limit = "unlimited" if re.search(b"__[at]san_init", bsdecode.path.read_bytes()) else 600 << 20
    result = tool("prlimit")(f"--as={limit}", bsdecode.path, "annotate", *OF_DEMO, "--jobs=2",
                             "--source-dir", tmp_path)
    assert "Executed" in result.stdout


@pytest.mark.parametrize("strip, name", [("--strip-debug", "interpret"), ("-s", "demo+0x116c")])
def test_summary_ends_with_a_command_that_works(bsdecode, tool, tmp_path, strip, name):
    data = shutil.copy(DEMO_DATA, tmp_path / "it's a.data")
    tool("strip")(strip, DEMO, "-o", tmp_path / "demo")
    summary = bsdecode("report", data, "--binary", tmp_path / "demo", "--width=80").stdout
    words = shlex.split(summary.split("Next: ")[1].replace("\\\n", ""))
    assert words[:3] == ["bsdecode", "annotate", name]
    assert bsdecode(*words[1:]).stdout.startswith(f"{name} in demo\n")


def test_sampled_branches_have_rates_and_no_flow(annotate, assemble):
    program, _ = assemble("1: dec %eax; jnz 1b; ret")
    recording = ibs.perf_header()
    recording.event("ibs_op//", BASIC | Sample.RAW, type=ibs.PMU_TYPES["ibs_op"])
    recording.mmap2(TEXT, 0x1000, str(program), 0x1000)
    taken = ibs.Op(TEXT + 2, ibs.BRANCH | ibs.TAKEN)._replace(target=TEXT)
    missed = ibs.Op(TEXT + 2, ibs.BRANCH | ibs.MISPREDICTED)._replace(target=TEXT + 4)
    for op in taken, taken, taken, missed, ibs.Op(TEXT, 1):
        recording.sample(ip=op.ip, raw=ibs.perf_raw(op, ibs.ZEN4.caps))
    text = annotate(recording).stdout
    assert re.search(r"80.00% +4 +75.00% +25.00% .* jnz", text)
    assert "seen to run" not in text


def test_hardware_that_records_both_ways(bsdecode):
    ops = ibs.random_ops(4000)
    rows = bsdecode("report", "--view=branches", "--format=json", "-",
                    stdin=ibs.toolkit(ops)).json()["rows"]
    assert {row["taken"] for row in rows} == {0, 1}
    for row in rows:
        same = [other for other in rows if other["from_offset"] == row["from_offset"]]
        assert [row["times_not_taken"], row["times_taken"]] == [
            sum(other["count"] for other in same if other["taken"] == way) for way in (0, 1)]
        assert row["miss_rate"] == pytest.approx(
            100 * sum(other["mispredicts"] for other in same) / row["executions"], abs=1e-4)


@pytest.mark.parametrize("name, arguments", [
    ("annotate.txt", ["annotate", "insertion_sort"]),
    ("annotate-source.txt", ["annotate", "insertion_sort", "--show=source", "--top=0"]),
    ("annotate-instructions.txt", ["annotate", "--show=instructions", "--width=100"]),
    ("loops.txt", ["report", "--view=loops"]),
])
def test_golden_listing(bsdecode, name, arguments):
    golden(f"demo/{name}", bsdecode(*arguments, *OF_DEMO).stdout)
