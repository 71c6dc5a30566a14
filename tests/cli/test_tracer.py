"""The generated test data is what it claims to be: stock perf and LLVM's tools are the judges."""

import pytest

from support.harness import require_tool
from support.perfdata import (BASIC, Branch, BranchSample, BranchType, Context, Read, Recording,
                              Sample)


def small_recording(order="<", **options):
    recording = Recording(order, **options)
    recording.event("cycles:u", BASIC | Sample.BRANCH_STACK)
    recording.comm("demo", exec=True)
    recording.mmap2(0x401000, 0x1000, "/opt/none", 0x1000)
    for index in range(50):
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
        recording.compress(piece=64)
    if form == "directory":
        recording.write_directory(path)
    else:
        recording.write(path, pipe=form == "pipe")
    source, stdin = ("-", path) if form == "pipe" else (path, b"")
    text = perf("script", "-F", "comm,event,ip,dso", "-i", source, stdin=stdin).stdout
    assert [line.split() for line in text.splitlines()] == [
        ["demo", "cycles:u:", f"{0x401000 + index:x}", "(/opt/none)"] for index in range(50)]
    stacks = perf("script", "-F", "brstack", "-i", source, stdin=stdin).stdout.split()
    assert [entry.split("/")[:7] for entry in stacks] == [
        [hex(0x401100 + index), "0x401200", "M", "-", "-", "300", "COND"] for index in range(50)]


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
                     "BX 0x0000000000000071", "ustack: size 16", "weight: 1,0x2,0x3",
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
