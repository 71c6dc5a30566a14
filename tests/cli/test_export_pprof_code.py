"""pprof's -disasm and -list, which need the addresses that the binary was linked for."""

import re

import pytest

from support.perfdata import BASIC, Recording
from support.programs import symbol_addresses
from support.trace import LINKS

C = """volatile int v;
void work(void) {
    v = 1;
}
int main(void) { work(); }
"""
GO = """package main
//go:noinline
func work(v *int) { *v = 1 }
func main() { work(new(int)) }
"""
WORK_LINE = 3
DISASM, LIST = r"-disasm=\bwork\b", r"-list=\bwork\b"
LOADED_AT = 0x550000000000
LIBRARY_AT = 0x7f0000000000


def load(recording, readelf, program, base):
    """Maps its code as the kernel does, in whole pages. Returns what to add to its addresses."""
    headers = readelf("-lW", program).stdout
    base *= "type is DYN" in headers
    offset, address, size = (int(word, 16) for word in re.search(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", headers).groups())
    slack = address % 4096
    recording.mmap2(base + address - slack, size + slack, str(program), offset - slack)
    return base


@pytest.fixture
def build(tool, tmp_path):
    def built(link, name="app"):
        if link == "go":
            (tmp_path / "app.go").write_text(GO)
            tool("go")("build", "-o", name, "app.go", cwd=tmp_path)
        else:
            (tmp_path / "app.c").write_text(C)
            if link == "lld":
                tool("ld.lld")
            tool("gcc")("-g", "-O1", "-fno-inline", "-fcf-protection=none", *LINKS[link], "app.c",
                        "-o", name, cwd=tmp_path)
        at = symbol_addresses(tool("nm"), tmp_path / name)
        return tmp_path / name, at["main.work" if link == "go" else "work"]
    return built


@pytest.fixture
def pprof(bsdecode, tool, tmp_path):
    """Exports the recording, and gives a function that runs pprof on that."""
    def exported(recording, *options):
        bsdecode("export", "--to=pprof", "-o", tmp_path / "profile", *options, "-",
                 stdin=recording.file())
        return lambda *words: tool("go")("tool", "pprof", *words, tmp_path / "profile").stdout
    return exported


def recording_with(tool, *programs):
    """Each program is its path, where it is loaded, an address in it and the samples there."""
    recording = Recording()
    recording.event("cycles", BASIC)
    for path, base, address, count in programs:
        shift = load(recording, tool("readelf"), path, base)
        for _ in range(count):
            recording.sample(ip=address + shift, period=1)
    return recording


def counted_instructions(listing):
    return {int(address, 16): int(count)
            for count, address in re.findall(r"^ +(\d+) +\d+ +([0-9a-f]+): ", listing, re.M)}


@pytest.mark.parametrize("link", ["fixed", "pie", "lld", "go"])
def test_disassembly_and_source(build, pprof, tool, link):
    program, work = build(link)
    run = pprof(recording_with(tool, (program, LOADED_AT, work, 7)))
    assert counted_instructions(run(DISASM)) == {work: 7}
    assert re.findall(r"^ +7 +7 +(\d+):(.*)", run(LIST), re.M) == [
        (str(WORK_LINE), (GO if link == "go" else C).splitlines()[WORK_LINE - 1])]


def test_a_busier_library_at_the_same_addresses(build, pprof, tool):
    (program, work), (library, same) = build("pie"), build("pie", "libapp.so")
    assert same == work
    recording = recording_with(tool, (library, LIBRARY_AT, work, 9), (program, LOADED_AT, work, 7))
    assert counted_instructions(pprof(recording)(DISASM, program)) == {work: 7}
    assert counted_instructions(pprof(recording, "--binary", library)(DISASM)) == {work: 9}


def test_a_binary_that_was_not_at_its_recorded_path(build, pprof, tool, tmp_path):
    program, work = build("lld")
    recording = recording_with(tool, (program, LOADED_AT, work, 7))
    (tmp_path / "copy").mkdir()
    run = pprof(recording, "--binary", program.rename(tmp_path / "copy" / "app"))
    assert counted_instructions(run(DISASM)) == {work: 7}


@pytest.mark.parametrize("link", ["fixed", "pie"])
def test_pprof_can_find_the_names_later(build, pprof, tool, link):
    program, work = build(link)
    run = pprof(recording_with(tool, (program, LOADED_AT, work, 7)), "--no-symbols")
    assert re.search(r"^ +7 +100%.* work$", run("-top"), re.M)
