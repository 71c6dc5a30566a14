"""Call stacks, against perf on live recordings and against stacks that are built word by word."""

import re
import struct
from collections import Counter

import pytest

from support.harness import DEMO
from support.live import drop_stacks_that_perf_loses
from support.perfdata import BASIC, Branch, BranchSample, Context, Mode, Recording, Sample

WORKLOAD = """
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
static volatile long sink;
KEEP void spin(int n) { while (n--) sink++; }
KEEP void handler(int number) { spin(2000 * number); sink++; }
KEEP void interrupted(void) { raise(SIGUSR1); sink++; }
KEEP void recurse(int n) { if (n) recurse(n - 1); else spin(20000); sink++; }
KEEP void realigned(int n)
{
    _Alignas(64) volatile char fixed[64];
    volatile char sized[n];
    fixed[0] = sized[0] = 1;
    spin(20000);
    sink += fixed[0] + sized[0];
}
KEEP int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
KEEP void sort(void) { int all[300]; for (int i = 0; i < 300; i++) all[i] = i * 7919 % 301;
                       qsort(all, 300, sizeof *all, compare); sink += all[0]; }
KEEP void enter_kernel(void) { for (int i = 0; i < 100; i++) sink += getppid(); }
int main(void)
{
    signal(SIGUSR1, handler);
    while (clock() < CLOCKS_PER_SEC / 4) {
        interrupted(), recurse(9), realigned(40), sort(), enter_kernel();
    }
}
"""
OWN_FUNCTIONS = {"main", *re.findall(r"^KEEP \w+ (\w+)", WORKLOAD, re.M)}

TEXT, STACK, JIT = 0x10000, 0x7ff00000, 0x50000000
X86 = """
.macro function name, offset
.org \\offset; .globl \\name; \\name: .cfi_startproc
.endm
function _start, 0;    .cfi_undefined {ip}; .skip 16; .cfi_endproc
function outer, 0x100; .cfi_def_cfa {bx}, 2 * {word}; .skip 16; .cfi_endproc
function leaf, 0x200;  .skip 4; .cfi_def_cfa_offset 2 * {word}; .skip 4; .cfi_endproc
.org 0x300; bare: .skip 16
"""
AARCH64 = """
.globl _start; _start: .cfi_startproc; .cfi_undefined x30; nop; nop; .cfi_endproc
.org 0x100; outer: .cfi_startproc; .cfi_negate_ra_state; .cfi_def_cfa_offset 32
.cfi_offset x30, -24; nop; nop; .cfi_endproc
.org 0x200; leaf: .cfi_startproc; nop; nop; .cfi_endproc
"""
BX, BP, SP, IP = 1, 6, 7, 8


def inclusive(bsdecode, data, *options):
    """The number of samples that have each function on their stack, and the warnings."""
    result = bsdecode("report", "--view", "functions", "--format", "json", "--top", 0, *options,
                      data)
    counts = Counter()
    for row in result.json()["rows"]:
        counts[row.get("symbol")] += row["inclusive_samples"]
    return counts, result.stderr


def inclusive_by_perf(perf, data):
    counts = Counter()
    for stack in perf("script", "-F", "ip,sym", "--no-inline", "-i", data).stdout.split("\n\n"):
        counts.update(set(re.findall(r"^\s+[0-9a-f]+ (.+)$", stack, re.M)))
    return counts


@pytest.mark.parametrize("method, flags", [
    ("fp", "-fno-omit-frame-pointer"), ("dwarf,16384", "-fomit-frame-pointer"),
])
def test_live_stacks_equal_perf(method, flags, bsdecode, perf, tool, tmp_path):
    program, data = tmp_path / "workload", tmp_path / "perf.data"
    tool("gcc")("-O2", flags, "-xc", "-", "-o", program, stdin=WORKLOAD)
    if perf("record", "-e", "cpu-clock", "-F", 2000, "-m", 1024, "--call-graph", method, "-o", data,
            program, status=None).status:
        pytest.skip("perf record is not permitted")
    if method != "fp":
        drop_stacks_that_perf_loses(perf, data)
    ours, _ = inclusive(bsdecode, data, "--buildid-dir", perf.home / ".debug")
    theirs = inclusive_by_perf(perf, data)
    assert ours["spin"] > 20
    assert {name: ours[name] for name in OWN_FUNCTIONS} == {
        name: theirs[name] for name in OWN_FUNCTIONS}
    if method != "fp":
        assert ours["main"] >= ours["spin"] and ours["interrupted"] >= ours["handler"] > 0


def test_lbr_call_stacks_equal_perf(bsdecode, perf, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN | Sample.BRANCH_STACK,
                    branch_sample_type=BranchSample.USER | BranchSample.CALL_STACK)
    recording.comm("demo")
    recording.mmap2(0x401000, 0x1000, str(DEMO), 0x1000)
    calls = [Branch(0x4011d0, 0x4010af), Branch(0x401280, 0x4011c3)]
    recording.sample(ip=0x4010b0, callchain=[Context.USER, 0x4010b0], branches=calls)
    recording.sample(ip=2**64 - 2**20, branches=calls[1:], mode=Mode.KERNEL,
                     callchain=[Context.KERNEL, 2**64 - 2**20, Context.USER, 0x4011c8])
    data = recording.write(tmp_path / "perf.data")
    ours, _ = inclusive(bsdecode, data)
    theirs = inclusive_by_perf(perf, data)
    for name, count in {"fibonacci": 1, "checksum": 2, "_start": 2}.items():
        assert ours[name] == theirs[name] == count


def test_only_return_addresses_belong_to_the_instruction_before(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.mmap2(0x401000, 0x1000, str(DEMO), 0x1000)
    fibonacci, start = 0x4010af, 0x40127a
    recording.sample(ip=2**64 - 2**20, mode=Mode.KERNEL,
                     callchain=[Context.KERNEL, 2**64 - 2**20, Context.USER, fibonacci, start])
    counts, _ = inclusive(bsdecode, recording.write(tmp_path / "perf.data"))
    assert set(counts) == {None, "fibonacci", "checksum"}


@pytest.fixture
def unwind(bsdecode, tool, tmp_path):
    """Assembles a program, and unwinds one sample of it. Registers go by perf's numbers."""
    def run(machine, source, registers, stack, *options):
        program = tmp_path / "program"
        tool("clang")(f"--target={machine}-linux-gnu", "-fuse-ld=lld", "-static", "-nostdlib",
                      f"-Wl,-Ttext={TEXT:#x}", "-xassembler", "-", "-o", program, stdin=source)
        offset = re.search(r"\.text +\w+ +\w+ (\w+)", tool("readelf")("-SW", program).stdout)[1]
        recording = Recording()
        recording.event("cycles", BASIC | Sample.CALLCHAIN | Sample.REGS_USER | Sample.STACK_USER,
                        regs_user=sum(1 << number for number in registers), stack_user=8192)
        recording.features.arch(machine)
        recording.mmap2(TEXT, 0x1000, str(program), int(offset, 16))
        recording.mmap2(JIT, 0x1000, "//anon")
        values = [registers[number] for number in sorted(registers)]
        recording.sample(ip=values[-1], regs_user=values, stack_user=stack)
        content = recording.file()
        if machine == "i386":
            with_abi = [struct.pack("<QQ", abi, values[0]) for abi in (2, 1)]
            content = content.replace(*with_abi)
        (tmp_path / "perf.data").write_bytes(content)
        counts, warnings = inclusive(bsdecode, tmp_path / "perf.data", *options)
        return set(counts) - {None}, [line for line in warnings.splitlines() if "stacks" in line]
    return run


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


X86_64 = X86.format(ip="%rip", bx="%rbx", word=8)
IN_LEAF = {BX: STACK + 24, SP: STACK, IP: TEXT + 0x204}
LEAF_STACK = (0, TEXT + 0x110, 0, 0, TEXT + 8)
WHOLE = ({"leaf", "outer", "_start"}, [])


@pytest.mark.parametrize("section", [".eh_frame", ".debug_frame"])
def test_x86_64(section, unwind):
    source = f".cfi_sections {section}\n{X86_64}"
    assert unwind("x86_64", source, IN_LEAF, words(*LEAF_STACK)) == WHOLE


def test_i386(unwind):
    source = X86.format(ip="%eip", bx="%ebx", word=4)
    stack = struct.pack("<5I", *LEAF_STACK)
    assert unwind("i386", source, {**IN_LEAF, BX: STACK + 12}, stack) == WHOLE


def test_aarch64_with_a_signed_return_address(unwind):
    registers = {30: TEXT + 0x108, 31: STACK, 32: TEXT + 0x200}
    assert unwind("aarch64", AARCH64, registers, words(0, 0x2a << 48 | TEXT + 4, 0, 0)) == WHOLE


@pytest.mark.parametrize("registers, stack, found, cause", [
    (IN_LEAF, LEAF_STACK[:4], {"leaf", "outer"}, "deeper than the recorded copy"),
    (IN_LEAF, (0, 0xdead0000), {"leaf"}, "did not lead to a caller"),
    ({**IN_LEAF, BX: STACK}, LEAF_STACK, {"leaf", "outer"}, "did not lead to a caller"),
    (IN_LEAF, (0, TEXT + 0x308), {"leaf", "bare"}, "no unwind information"),
    ({BP: STACK + 8, SP: STACK, IP: JIT}, (0, 0, TEXT + 8), {"_start"}, "frame pointer"),
    ({BP: 8, SP: STACK, IP: JIT}, (0, 0, TEXT + 8), set(), "no unwind information"),
    ({IP: TEXT + 0x204}, LEAF_STACK, {"leaf"}, "for want of"),
])
def test_a_doubtful_stack_is_kept_and_counted(registers, stack, found, cause, unwind):
    names, (*cut, warning) = unwind("x86_64", X86_64, registers, words(*stack))
    assert names == found and cause in warning and ": 1" in warning
    # The frame pointer led all the way out.
    assert len(cut) == (cause != "frame pointer")
    assert all("cut short: 1 of 1 (100.0%)" in text for text in cut)


def test_unwinding_needs_the_binary(unwind):
    _, (_, warning) = unwind("x86_64", X86_64, IN_LEAF, words(*LEAF_STACK), "--no-symbols")
    assert "file was not read" in warning
