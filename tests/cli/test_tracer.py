"""The generated test data is what it claims to be: stock perf and LLVM's tools are the judges."""

import re

import pytest

from support.harness import DEMO, DEMO_DATA, Program, require_tool
from support.lbr import frozen_recording, lbr_recording, lbr_samples
from support.perfdata import (BASIC, Branch, BranchSample, BranchType, Context, Read, Recording,
                              Sample)
from support.trace import LINKS, Flow


def small_recording(order="<", **options):
    recording = Recording(order, **options)
    recording.event("cycles:u", BASIC | Sample.BRANCH_STACK)
    recording.comm("demo", exec=True)
    recording.mmap2(0x401000, 0x1000, "/opt/none", 0x1000)
    for index in range(500):
        recording.sample(ip=0x401000 + index, branches=[
            Branch(0x401100 + index, 0x401200, True, 300, BranchType.COND)])
    return recording


@pytest.mark.parametrize("form", ["file", "big-endian", "pipe", "directory", "zstd", "short attr"])
def test_perf_reads_each_form(perf, tmp_path, form):
    recording = small_recording(">" if form == "big-endian" else "<",
                                attr_size=80 if form == "short attr" else None)
    path = tmp_path / "perf.data"
    if form == "zstd":
        require_tool("zstd")
        recording.compress(piece=1100)
    if form == "directory":
        recording.write_directory(path)
    else:
        recording.write(path, pipe=form == "pipe")
    source, stdin = ("-", path) if form == "pipe" else (path, b"")
    text = perf("script", "-F", "comm,event,ip,sym,dso", "-i", source, stdin=stdin).stdout
    assert [line.split() for line in text.splitlines()] == [
        ["demo", "cycles:u:", f"{0x401000 + index:x}", "[unknown]", "(/opt/none)"]
        for index in range(500)]
    stacks = perf("script", "-F", "brstack", "-i", source, stdin=stdin).stdout.split()
    assert [entry.split("/")[:7] for entry in stacks if entry.startswith("0x")] == [
        [hex(0x401100 + index), "0x401200", "M", "-", "-", "300", "COND"] for index in range(500)]


def test_perf_finds_every_sample_field(perf, tmp_path):
    recording = Recording()
    everything = (2 * Sample.WEIGHT_STRUCT - 1) ^ Sample.WEIGHT
    recording.event("cycles", everything, regs_user=0b11, regs_intr=0b1,
                    read_format=Read.GROUP | Read.ID | Read.TIME_ENABLED,
                    branch_sample_type=BranchSample.ANY | BranchSample.HW_INDEX)
    recording.sample(ip=0x10, addr=0x20, read=[0x30], callchain=[Context.USER, 0x40], raw=b"raw",
                     branches=[Branch(0x50, 0x60)], regs_user=[0x70, 0x71], stack_user=bytes(16),
                     weight=(1, 2, 3), data_src=0x80, transaction=0x90, regs_intr=[0xa0],
                     phys_addr=0xb0, data_page_size=4096, code_page_size=2 << 20)
    dump = perf("script", "-D", "-F", "ip", "-i", recording.write(tmp_path / "perf.data")).stdout
    dump = " ".join(dump.split())
    for expected in ["100/100: 0x10 period: 1000 addr: 0x20", "value 0000000000000030",
                     "1: 0000000000000040", "0000000000000050 -> 0000000000000060",
                     "BX 0x0000000000000071", "ustack: size 16", "weight: 1,0x2",
                     "data_src: 0x80", "transaction: 90", "AX 0x00000000000000a0",
                     "phys_addr: 0xb0", "data page size: 4K", "code page size: 2M"]:
        assert expected in dump


def test_perf_reads_the_other_records_and_the_features(perf, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.IDENTIFIER | Sample.CPU)
    second = recording.event("instructions", BASIC | Sample.IDENTIFIER, config=1)
    recording.mmap(0x1000, 0x2000, "/old", 0x3000)
    recording.mmap2(0x4000, 0x1000, "/new", build_id=b"\xab" * 20)
    recording.fork(100, pid=101)
    recording.switch(out=True, other=(7, 8))
    recording.lost(5)
    recording.lost_samples(6, id=second.ids[0])
    recording.itrace_start()
    recording.aux(0x10, 0x20, flags=1)
    recording.time_conv(1, 2, 3)
    recording.exit(pid=101)
    features = recording.features
    features.hostname("box")
    features.arch("x86_64")
    features.nrcpus(4, 3)
    features.pmu_mappings({"ibs_op": 11})
    features.group_desc(("pair", 0, 2))
    features.cpu_pmu_caps({"branches": "32"})
    features.pmu_caps({"cpu_atom": {"branches": "16"}})
    features.build_id("/old", b"\xcd" * 20)
    path = recording.write(tmp_path / "perf.data")
    text = perf("report", "--header-only", "-i", path).stdout
    text += perf("script", "-D", "-i", path).stdout + perf("buildid-list", "-i", path).stdout
    for expected in ["[0x1000(0x2000) @ 0x3000]: x /old", f"<{'ab' * 20}>]: r-xp /new",
                     "FORK(101:101):(100:100)", "SWITCH_CPU_WIDE OUT", "lost:5", "lost samples :6",
                     "ITRACE_START pid: 100", "offset: 0x10 size: 0x20 flags: 0x1", "EXIT(101:101)",
                     "hostname : box", "nrcpus online : 3", "ibs_op = 11",
                     "pair{cycles,instructions}", "cpu pmu capabilities: branches=32",
                     "cpu_atom pmu capabilities: branches=16", f"{'cd' * 20} /old"]:
        assert expected in text


def branches_by_perf(perf, path, *options):
    """Oldest first."""
    lines = perf("script", "-F", "brstack", "-i", path, *options).stdout.splitlines()
    return [tuple(int(address, 16) for address in entry.split("/")[:2])
            for line in lines for entry in reversed(line.split())]


@pytest.mark.parametrize("link", LINKS)
def test_perf_gives_the_true_branch_sequence(perf, demo_trace, tmp_path, link):
    trace = demo_trace(link)
    path = lbr_recording(trace).write(tmp_path / "perf.data")
    assert len(trace.branches) > 10000
    assert branches_by_perf(perf, path) == trace.branches[:len(trace.branches) // 32 * 32]


@pytest.mark.parametrize("link", LINKS)
def test_only_branches_break_the_flow(demo_trace, tmp_path, link):
    trace = demo_trace(link)
    assert trace.output == Program(DEMO, tmp_path)().stdout
    assert {step.flow for step in trace.steps} == set(Flow) - {Flow.SIGNAL}
    return_addresses = []
    for step in trace.steps[:-1]:
        assert step.is_taken_branch or step.next == step.end
        if step.flow in (Flow.CALL, Flow.INDIRECT_CALL):
            return_addresses.append(step.end)
        elif step.flow is Flow.RETURN:
            assert step.next == return_addresses.pop()


def test_processes_lie_at_their_own_addresses(perf, demo_trace, tmp_path):
    trace = demo_trace("pie")
    samples = lbr_samples(trace)[:10]
    recording = lbr_recording(trace, samples, processes={7: 0, 8: 0x100000})
    assert branches_by_perf(perf, recording.write(tmp_path / "perf.data"), "--pid", "8") == [
        (source + 0x100000, target + 0x100000) for source, target in trace.branches[:320]]


# fibonacci(14) makes 2 * F(15) - 1 calls, the first included.
FIBONACCI_CALLS = 2 * 610 - 1


@pytest.mark.parametrize("link", ["fixed", "pie"])
def test_bolt_optimises_the_demo_from_its_recording(tool, perf, demo_trace, tmp_path, link):
    trace = demo_trace(link)
    path, profile = lbr_recording(trace).write(tmp_path / "perf.data"), tmp_path / "demo.fdata"
    # Under a versioned name, perf2bolt acts as llvm-bolt unless it is told otherwise.
    tool("perf2bolt-19")("--aggregate-only", "-p", path, "-o", profile, trace.binary)
    calls = re.findall(r" 1 fibonacci\S* 0 \d+ (\d+)$", profile.read_text(), re.MULTILINE)
    assert sum(map(int, calls)) == FIBONACCI_CALLS
    tool("llvm-bolt-19")(trace.binary, "-data", profile, "-reorder-blocks=ext-tsp",
                         "-o", tmp_path / "bolted")
    assert Program(tmp_path / "bolted", tmp_path)().stdout == trace.output


@pytest.mark.parametrize("link", LINKS)
def test_llvm_profgen_counts_the_true_calls(tool, perf, demo_trace, tmp_path, link):
    trace = demo_trace(link)
    path, profile = lbr_recording(trace).write(tmp_path / "perf.data"), tmp_path / "demo.prof"
    tool("llvm-profgen-19")("--perfdata", path, "--binary", trace.binary, "--format=text",
                            "-o", profile, cwd=tmp_path)
    assert re.search(rf"^fibonacci:\d+:{FIBONACCI_CALLS}$", profile.read_text(), re.MULTILINE)


def test_the_committed_recording_is_of_the_committed_program(demo_trace):
    assert frozen_recording(demo_trace("frozen")).file() == DEMO_DATA.read_bytes()


def test_perf_follows_the_committed_call_chains(perf, tmp_path):
    (tmp_path / "opt").mkdir()
    (tmp_path / "opt" / "demo").symlink_to(DEMO.parent)
    text = perf("script", "-F", "ip,sym", "--symfs", tmp_path, "-i", DEMO_DATA).stdout
    chains = {tuple(sample.split()[1::2]) for sample in text.strip().split("\n\n")}
    assert ("by_value", "insertion_sort", "checksum", "_start") in chains
    assert {chain[-1] for chain in chains} == {"_start"}
