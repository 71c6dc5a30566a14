"""A vmlinux as --binary, and its rows in edge tables, over several boots under KASLR."""

import csv
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from support.afdo import read_afdo
from support.perfdata import BASIC, Branch, BranchSample, Mode, Recording, Sample
from support.programs import symbol_addresses
from support.trace import build_id

SOURCE = """volatile int v;
void _text(void) {}
__attribute__((noinline)) void callee(void) {
    v++;
}
void caller(void) {
    callee();
    v--;
}
"""
FLAGS = ["-O1", "-g", "-fno-pie", "-no-pie", "-fno-toplevel-reorder", "-mcmodel=kernel",
         "-nostdlib", "-static", "-fcf-protection=none",
         "-Wl,-Ttext=0xffffffff81000000,-Ttext-segment=0xffffffff80e00000,-e,_text,--build-id"]
SLIDES = (0x1e000000, 0x200000)
USER = 0x401000
SAMPLES = 5


class Kernel(NamedTuple):
    """Link-time addresses, from nm and objdump. `caller` starts with its call."""

    path: Path
    text: int
    caller: int
    callee: int
    callee_return: int
    after_call: int
    caller_return: int

    def boot(self, slide, identity=None, is_mapped=True):
        """In each sample a system call enters `caller`, which runs through and returns."""
        recording = Recording()
        recording.event("cycles", BASIC | Sample.BRANCH_STACK, branch_sample_type=BranchSample.ANY)
        if is_mapped:
            recording.mmap(self.text + slide, 1 << 24, "[kernel.kallsyms]_text", self.text + slide,
                           pid=-1, mode=Mode.KERNEL)
        if identity := build_id(self.path) if identity is None else identity:
            recording.features.build_id("[kernel.kallsyms]", identity, Mode.KERNEL)
        recording.mmap2(USER, 0x1000, "/bin/app")
        stack = [Branch(self.caller_return + slide, USER + 2),
                 Branch(self.callee_return + slide, self.after_call + slide),
                 Branch(self.caller + slide, self.callee + slide),
                 Branch(USER, self.caller + slide)]
        for _ in range(SAMPLES):
            recording.sample(ip=USER + 2, branches=stack)
        return recording

    def bolt(self, count):
        return sorted([f"B 0 {self.caller:x} {count} 0",
                       f"B {self.caller:x} {self.callee:x} {count} 0",
                       f"B {self.callee_return:x} {self.after_call:x} {count} 0",
                       f"B {self.caller_return:x} 0 {count} 0",
                       f"f {self.caller:x} {self.caller:x} {count}",
                       f"f {self.callee:x} {self.callee_return:x} {count}",
                       f"f {self.after_call:x} {self.caller_return:x} {count}"])


@pytest.fixture(scope="module")
def kernel(tool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "kernel.c").write_text(SOURCE)
    tool("gcc")(*FLAGS, "kernel.c", "-o", "vmlinux", cwd=folder)
    at = symbol_addresses(tool("nm"), folder / "vmlinux")
    text = tool("objdump")("-d", "--no-show-raw-insn", folder / "vmlinux").stdout
    listing = [(int(address, 16), mnemonic)
               for address, mnemonic in re.findall(r"^([0-9a-f]+):\t(\w+)", text, re.M)]
    _, *returns = (address for address, mnemonic in listing if mnemonic == "ret")
    assert dict(listing)[at["caller"]] == "call"
    return Kernel(folder / "vmlinux", at["_text"], at["caller"], at["callee"], returns[0],
                  at["caller"] + 5, returns[1])


@pytest.fixture
def boots(kernel, tmp_path):
    return [kernel.boot(slide).write(tmp_path / f"{slide:x}.data") for slide in SLIDES]


@pytest.fixture
def export(bsdecode, kernel):
    return lambda kind, *words, **keywords: bsdecode(
        "export", "--to", kind, "--binary", kernel.path, *words, **keywords)


def lines(result):
    return sorted(result.stdout.splitlines())


def test_boots_add_up_for_bolt(export, kernel, boots):
    result = export("bolt", *boots)
    assert lines(result) == kernel.bolt(2 * SAMPLES)
    assert "used 40 of 40 branches" in result.stderr and "warning" not in result.stderr


def test_a_recording_without_a_build_id(export, kernel):
    result = export("bolt", "-", stdin=kernel.boot(SLIDES[0], b"").file())
    assert lines(result) == kernel.bolt(SAMPLES) and "warning" not in result.stderr


def test_another_build_is_refused(export, kernel):
    result = export("bolt", "-", stdin=kernel.boot(0, b"\x12" * 20).file(), status=3)
    assert f"in another build of it (build id {'12' * 20})" in result.stderr


def test_a_recording_that_does_not_say_where_the_kernel_was(bsdecode, export, kernel, tmp_path):
    unmoved = export("bolt", "-", stdin=kernel.boot(0, is_mapped=False).file())
    assert lines(unmoved) == kernel.bolt(SAMPLES)
    assert "was taken to have run where it was linked" in unmoved.stderr
    moved = kernel.boot(SLIDES[0], is_mapped=False).file()
    export("bolt", "-", stdin=moved, status=3)
    result = bsdecode("export", "--to=bolt", "--binary", f"{kernel.path}@{SLIDES[0]:#x}", "-",
                      stdin=moved)
    assert lines(result) == kernel.bolt(SAMPLES) and "warning" not in result.stderr


def test_the_tables_of_two_boots_have_the_same_keys(export, kernel, boots):
    first, second = (export("edges", boot).stdout for boot in boots)
    assert first == second
    assert {(row["edges_version"], row["from_space"], int(row["from_offset"], 16))
            for row in csv.DictReader(first.splitlines()) if row["kind"] == "range"} == {
        ("2", "kernel+_text", address - kernel.text)
        for address in (kernel.caller, kernel.callee, kernel.after_call)}
    assert lines(export("bolt", "-", stdin=first + second)) == kernel.bolt(2 * SAMPLES)


def test_version_1_rows_of_two_boots(bsdecode, export, kernel, boots, tmp_path):
    def row(slide):
        space = f"kernel:_text={kernel.text + slide:#x},{build_id(kernel.path).hex()}," \
                "[kernel.kallsyms]"
        return f"1,cycles,branch,,{space},{kernel.caller + slide:#x},{space}," \
               f"{kernel.callee + slide:#x},,,,,3,0,0,0,0\n"

    table = tmp_path / "table.csv"
    heading = export("edges", boots[0]).stdout.splitlines(True)[0]
    table.write_text(heading + "".join(map(row, SLIDES)))
    assert export("bolt", table).stdout == f"B {kernel.caller:x} {kernel.callee:x} 6 0\n"
    assert [line[-11:] for line in export("edges", table).stdout.splitlines()[1:]] \
        == [",,6,0,0,0,0"]
    for inputs in ([table, boots[1]], [boots[1], table]):
        rows = bsdecode("report", "--view=branches", "--format=json", "--vmlinux", kernel.path,
                        *inputs).json()["rows"]
        calls = Counter(row["count"] for row in rows if row.get("to_symbol") == "callee")
        assert calls == {6 + SAMPLES: 1}


def test_boots_add_up_for_the_compilers(export, kernel, boots):
    """Lines count from each function's first. `callee` returns on its closing brace."""
    count = 2 * SAMPLES
    profile = read_afdo(export("afdo", *boots).stdout_bytes)
    assert profile.entries == {"caller": count, "callee": count}
    assert profile.lines == {(name, (line, 0)): count
                             for name, last in (("callee", 2), ("caller", 3))
                             for line in range(1, last + 1)}
    assert re.search(rf"^caller:\d+:{count}\n 1: {count} callee:{count}\n 2: {count}\n",
                     export("sampleprof", *boots).stdout, re.M)
    assert {f"{kernel.callee:x}-{kernel.callee_return:x}:{count}",
            f"{kernel.caller:x}->{kernel.callee:x}:{count}"} <= set(lines(export("llvm", *boots)))


def test_a_module_is_refused_by_name(bsdecode, tool, kernel, boots, tmp_path):
    tool("gcc")("-g", "-c", kernel.path.with_name("kernel.c"), "-o", tmp_path / "driver.ko")
    result = bsdecode("export", "--to=sampleprof", "--binary", tmp_path / "driver.ko", *boots,
                      status=3)
    assert "driver.ko is a kernel module or an object file" in result.stderr
