"""Rules about branch stacks and call chains that every view must share."""

import re

import pytest

from support.harness import DEMO
from support.perfdata import BASIC, Branch, BranchSample, Context, Recording, Sample
from support.profiles import Build
from support.programs import add_stacks, instructions, loaded

APP, LIB = 0x400000, 0x7f0000000000
EXACT_IP = 1 << 14
FIBONACCI, CHECKSUM, START = 0x4010af, 0x4011c3, 0x40127a


@pytest.fixture
def rows(bsdecode, tmp_path):
    """A view of samples with these branches, which are given oldest first."""
    def run(stacks, *options, arch="x86_64"):
        recording = Recording()
        recording.event("cycles", BASIC | Sample.BRANCH_STACK)
        recording.features.arch(arch)
        recording.mmap2(APP, 0x10000, "/app")
        recording.mmap2(LIB, 0x10000, "/libc.so")
        for stack in stacks:
            recording.sample(ip=stack[-1][1], branches=[Branch(*pair) for pair in stack[::-1]])
        return bsdecode("report", "--no-symbols", "--format=json", *options,
                        recording.write(tmp_path / "perf.data")).json()["rows"]
    return run


def test_no_path_leads_across_a_missing_branch(rows):
    joined = [(APP + 0x100, APP + 0x200), (APP + 0x210, APP + 0x300)]
    broken = [(APP + 0x100, APP + 0x200), (LIB + 0x500, LIB + 0x600)]
    paths = rows([joined] * 3 + [broken] * 10, "--view=paths", "--path-length=2")
    assert [row["count"] for row in paths] == [3]


def test_an_entry_that_the_hardware_repeats_is_no_loop(rows):
    forward = [(APP + 0x100, APP + 0x200)] + [(APP + 0x210, APP + 0x300)] * 2
    backward = [(APP + 0x100, APP + 0x900)] + [(APP + 0x910, APP + 0x800)] * 2
    paths = rows([forward] + [backward] * 10, "--view=paths", "--path-length=2")
    assert [row["count"] for row in paths] == [10, 1]


@pytest.mark.parametrize("arch, size, calls", [("aarch64", 4, 1), ("ppc64le", 4, 1),
                                               ("aarch64", 5, 0), ("x86_64", 5, 1)])
def test_a_return_shows_the_call_before_it(rows, arch, size, calls):
    stack = [(APP + 0x100, APP + 0x2000), (APP + 0x2020, APP + 0x100 + size)]
    assert len(rows([stack] * 50, "--view=calls", arch=arch)) == calls


def test_lbr_call_stacks_are_no_executed_branches(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK,
                    branch_sample_type=BranchSample.USER | BranchSample.CALL_STACK)
    recording.mmap2(0x401000, 0x1000, str(DEMO), 0x1000)
    recording.sample(ip=FIBONACCI + 1, branches=[Branch(CHECKSUM + 13, FIBONACCI)])
    summary = bsdecode("report", recording.write(tmp_path / "perf.data")).stdout
    assert "fibonacci" in summary and "Hottest branches" not in summary


@pytest.mark.parametrize("chain", [[CHECKSUM + 4, START + 6], [FIBONACCI + 9, START + 6]],
                         ids=["elsewhere", "further on"])
def test_a_precise_sample_is_its_own_leaf(bsdecode, tmp_path, chain):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN, period=1, flags={"precise_ip": 2})
    recording.comm("demo")
    recording.mmap2(0x401000, 0x1000, str(DEMO), 0x1000)
    recording.sample(ip=FIBONACCI + 1, callchain=[Context.USER, *chain], misc=EXACT_IP)
    folded = bsdecode("export", "--to=folded", recording.write(tmp_path / "perf.data")).stdout
    assert folded == "demo;_start;fibonacci 1\n"


POWER = """
.abiversion 2
.macro function name
.globl \\name; .type \\name, @function; \\name: .cfi_startproc
.endm
.macro end name
.cfi_endproc; .size \\name, . - \\name
.endm
function _start; bl middle; nop; end _start
function middle
mflr 0; std 0, 16(1); stdu 1, -32(1); .cfi_def_cfa_offset 32; .cfi_offset 65, 16
bl leaf; li 3, 11; li 3, 12; end middle
function leaf; li 3, 13; blr; end leaf
"""


def test_the_link_register_of_power_counts_only_while_it_is_live(bsdecode, tool, tmp_path):
    program = tmp_path / "app"
    tool("clang")("--target=powerpc64le-linux-gnu", "-fuse-ld=lld", "-static", "-nostdlib",
                  "-xassembler", "-", "-o", program, stdin=POWER)
    code = instructions(tool("powerpc64le-linux-gnu-objdump"), program)
    in_start = code[0][0] + 4
    after_call, later, in_leaf = (next(address for address, text in code if f"r3,{n}" in text)
                                  for n in (11, 12, 13))
    recording = loaded(tool("readelf"), program)
    recording.features.arch("ppc64le")
    add_stacks(recording, [[later, after_call, in_start]] * 2 + [[in_leaf, after_call, in_start]])
    folded = bsdecode("export", "--to=folded", recording.write(tmp_path / "perf.data")).stdout
    assert folded.splitlines() == ["app;_start;middle 2", "app;_start;middle;leaf 1"]


def test_the_depth_of_stacks_does_not_dilute_the_share_of_a_call(bsdecode, tmp_path):
    outer = tuple(f"f{n}" for n in range(20))
    old, new = (Build(tmp_path, [*outer, "alpha", "beta"], pid) for pid in (1, 2))
    files = [build.stacks({(*outer, "alpha"): count, (*outer, "beta"): 1000 - count})
             for build, count in ((old, 250), (new, 500))]
    calls = bsdecode("report", "--view=calls", "--top=0", old.binary, files[0]).stdout
    assert re.search(r"25.00% .*f19 .*alpha", calls)
    bsdecode("diff", "--view=calls", "--fail-above=10", old.binary, new.binary, *files, status=1)


def test_dump_and_script_name_a_return_address_alike(bsdecode, tmp_path):
    """The call is the last instruction of checksum(), so it returns to the next function."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.mmap2(0x401000, 0x1000, str(DEMO), 0x1000)
    data = add_stacks(recording, [[FIBONACCI, START]]).write(tmp_path / "perf.data")
    for command in ["dump"], ["script", "-F", "ip,sym"]:
        text = bsdecode(*command, data).stdout
        assert "checksum" in text and "_start" not in text


def test_a_compressed_debug_frame_unwinds(bsdecode, perf, tool, tmp_path):
    source = "volatile int v;" + "".join(f"int f{n}(int x) {{ return x * {n} + v; }}"
                                         for n in range(300)) + """
        __attribute__((noipa)) void leaf(void) { for (int i = 0; i < 50000000; i++) v += i; }
        __attribute__((noipa)) void middle(void) { leaf(); v++; }
        int main(void) { middle(); return 0; }"""
    program, data = tmp_path / "app", tmp_path / "perf.data"
    tool("gcc")("-O1", "-g", "-fno-asynchronous-unwind-tables", "-xc", "-", "-o", program,
                stdin=source)
    tool("objcopy")("--strip-debug", "--keep-section=.debug_frame", program)
    tool("objcopy")("--compress-debug-sections=zlib", program)
    assert re.search(r"\.debug_frame .* C ", tool("readelf")("-SW", program).stdout)
    if perf("record", "-N", "-e", "cpu-clock:u", "-F", 1000, "--call-graph", "dwarf", "-o", data,
            program, status=None).status:
        pytest.skip("perf record is not permitted")
    assert ";main;middle;leaf " in bsdecode("export", "--to=folded", data).stdout


def test_samples_with_the_same_callers_keep_their_own_leaves(bsdecode, tmp_path):
    build = Build(tmp_path, ["main", "parse", "hash", "copy"], pid=1)
    at = {name: address + 4 for name, address in build.addresses.items()}
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.comm("app", pid=1)
    recording.mmap2(build.addresses["main"], 0x10000, "//anon", pid=1)
    # In the third, the chain was recorded without the sample's own instruction.
    for own, chain in 2 * [("hash", "hash parse main"), ("copy", "copy parse main"),
                           ("copy", "hash parse main"), ("parse", "parse main"), ("main", "main")]:
        recording.sample(ip=at[own], callchain=[Context.USER, *map(at.get, chain.split())], pid=1,
                         period=1)
    folded = bsdecode("export", "--to=folded", build.binary,
                      recording.write(build.path)).stdout
    assert sorted(folded.splitlines()) == [
        "app;main 2", "app;main;parse 2", "app;main;parse;copy 2", "app;main;parse;hash 2",
        "app;main;parse;hash;copy 2"]
