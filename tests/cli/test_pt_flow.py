"""Control flow from Intel PT, against single-stepped runs and worked examples."""

import re
import subprocess
from collections import Counter

import pytest

from support import harness
from support.perfdata import Mode
from support.pt import BRANCH, CYC, EVENT, FUP, OVF, PGD, PGE, PSB, TIMED, TIP, Packets
from support.pt import perf_time, pt_recording
from support.ptflow import Style, encode, flow_recording

KERNEL = 0xffffffff81000000
SOURCE = """
    .intel_syntax noprefix
    .globl _start
_start: nop; mov rax, [rbx]; cli; sti; nop
    jz 1f                   # 401007
    nop
1:  jmp rax                 # 40100a
    .org 0x20
    nop; iretq              # 401020
    .org 0x30
    call 2f                 # 401030
    jmp rax                 # 401035
    .org 0x40
2:  syscall                 # 401040
    ret                     # 401042
    .org 0x50
3:  jmp 3b                  # 401050
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "program"
    subprocess.run([harness.require_tool("gcc"), "-nostdlib", "-static", "-no-pie", "-xassembler",
                    "-", "-o", path], input=SOURCE, text=True, check=True)
    return path


def dump(bsdecode, path, *options):
    return bsdecode("dump", "--pt", "--flow", "--format", "jsonl", *options, path).jsonl()


def flow_of(lines):
    """Branches, oldest first, and the reasons of gaps."""
    flow = []
    for line in lines:
        if line["kind"] == "gap":
            flow.append(line["pt"]["reason"])
        flow += [(int(branch["from"], 16), int(branch["to"], 16))
                 for branch in reversed(line.get("branches", []))]
    return flow


@pytest.fixture
def decode(bsdecode, program, tmp_path):
    def run(data):
        recording = pt_recording(None, BRANCH | EVENT)
        recording.mmap2(0x401000, 0x1000, str(program), 0x1000)
        recording.auxtrace(bytes(data))
        return dump(bsdecode, recording.write(tmp_path / "perf.data"))
    return run


def events_of(lines):
    return [(*line["pt"].values(), line.get("ip")) for line in lines if line["kind"] == "event"]


def test_page_fault_in_a_user_only_trace(decode):
    lines = decode(PSB + bytes.fromhex("9905 0223  51 00104000  025300 00503412007f0000"
                                       "0213 010e 3d0110 01  0213 0200 310110  06 01"))
    assert events_of(lines) == [("intr", 14, "0x7f0012345000", "0x401001"), ("iret", None)]
    assert flow_of(lines) == [(0x401007, 0x40100a)]


def test_flag_changes_and_a_traced_handler(decode):
    lines = decode(PSB + bytes.fromhex("9905 5d00104000 0223  9901 3d0410  9905 3d0510"
                                       "0213 01ec 3d0710 9901 2d2010  0213 8200 3d2110 9905 2d0710"
                                       "04 01"))
    assert events_of(lines) == [
        ("iflag", 0, "0x401004"), ("iflag", 1, "0x401005"), ("intr", 236, "0x401007"),
        ("iflag", 0, "0x401020"), ("iret", "0x401021"), ("iflag", 1, "0x401007")]
    assert flow_of(lines) == [(0x401007, 0x401020), (0x401021, 0x401007)]


def started_at(ip):
    trace = Packets(timing=0)
    trace.psb(ip)
    return trace


def test_a_tip_may_follow_the_tnt_that_goes_beyond_it(decode):
    trace = started_at(0x401000)
    for taken in (True, False, True):
        trace.tnt(taken)
    trace.ip(TIP, 0x401000)
    trace.ip(TIP, 0x401006)
    assert flow_of(decode(trace.data)) == [
        (0x401007, 0x40100a), (0x40100a, 0x401000), (0x40100a, 0x401006), (0x401007, 0x40100a)]


def test_a_missing_kernel_costs_only_the_kernel(decode):
    trace = started_at(0x401030)
    trace.ip(TIP, KERNEL)
    trace.tnt(False)
    trace.ip(TIP, KERNEL + 0x100)
    trace.ip(TIP, 0x401042)
    trace.tnt(True)
    trace.ip(TIP, 0x401000)
    assert flow_of(decode(trace.data)) == [
        (0x401030, 0x401040), (0x401040, KERNEL), "missing_code", (0x401042, 0x401035),
        (0x401035, 0x401000)]


def test_the_flow_resumes_after_each_kind_of_gap(decode):
    trace = started_at(0x401000)
    trace.ip(TIP, 0x401042)  # where a TNT is due
    trace.tnt(True)
    trace.ip(TIP, 0x401035)
    trace.ip(TIP, 0x401030)
    trace.add(OVF)
    trace.ip(FUP, 0x401006)
    trace.tnt(True)
    trace.ip(PGD, None)
    assert flow_of(decode(trace.data)) == [
        "code_mismatch", "unknown_caller", (0x401035, 0x401030), "overflow", (0x401007, 0x40100a)]


def test_an_endless_loop_is_a_gap_and_no_branches(decode):
    trace = started_at(0x401050)
    trace.tnt(True)
    trace.flush()
    assert flow_of(decode(trace.data)) == ["code_mismatch"]


def test_a_branch_out_of_an_address_filter(decode):
    trace = started_at(0x401030)
    trace.ip(PGD, 0x401040)
    trace.ip(PGE, 0x401035)
    trace.ip(PGD, 0x500000)
    assert flow_of(decode(trace.data)) == [(0x401030, 0x401040), (0x401035, 0x500000)]


def test_a_range_goes_on_through_a_fup_that_comes_before_its_tip_pge(bsdecode, program):
    trace = started_at(0x401030)
    trace.ip(FUP, 0x401040)
    trace.ip(PGD, None)
    trace.psb(0x401040)
    trace.ip(PGE, 0x401040)
    trace.ip(TIP, 0x401000)
    found = bsdecode("report", "--view", "blocks", "--binary", program, "--format", "json", "-",
                     stdin=bytes(trace.data)).json()["rows"]
    assert [(row["start_address"], row["end_address"]) for row in found] == [("0x401040",) * 2]


def test_each_process_on_a_cpu_runs_its_own_code(bsdecode, program, tmp_path):
    trace = Packets()
    trace.psb()
    recording = pt_recording(None, BRANCH | TIMED | CYC, per_cpu=True)
    recording.mmap2(0x401000, 0x1000, str(program), 0x1000, pid=7)
    recording.mmap2(0x401000, 0x1000, str(program), 0x1001, pid=8)
    for pid in (7, 8, 7):
        recording.switch(other=(0, 0), pid=pid, time=perf_time(trace.tsc))
        trace.wait(1000)
        trace.ip(PGE, 0x401000)
        trace.tnt(True)
        trace.ip(PGD, None)
        trace.wait(1000)
    recording.auxtrace(bytes(trace.data), cpu=0)
    lines = dump(bsdecode, recording.write(tmp_path / "perf.data"))
    assert [(line["pid"], *flow_of([line])) for line in lines if "branches" in line] == [
        (7, (0x401007, 0x40100a)), (8, (0x401006, 0x401009)), (7, (0x401007, 0x40100a))]


def test_kernel_code_comes_from_a_kcore_directory(bsdecode, tmp_path):
    recording = pt_recording(None, BRANCH)
    recording.mmap(KERNEL, 0x1000, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
    trace = started_at(KERNEL)
    trace.tnt(True)
    trace.ip(PGD, None)
    recording.auxtrace(bytes(trace.data))
    directory = recording.write_directory(tmp_path / "perf.data", threads=0)
    (kcore := directory / "kcore_dir").mkdir()
    subprocess.run([harness.require_tool("gcc"), "-nostdlib", "-static", "-no-pie", "-xassembler",
                    f"-Wl,-Ttext={KERNEL:#x},--build-id=none", "-", "-o", kcore / "kcore"],
                   input=SOURCE, text=True, check=True)
    (kcore / "kallsyms").write_text(f"{KERNEL:x} T _text\n{KERNEL:x} T _stext\n")
    (kcore / "modules").write_text("")
    assert flow_of(dump(bsdecode, directory)) == [(KERNEL + 7, KERNEL + 10)]


@pytest.mark.parametrize("link, style", [
    ("frozen", Style(event_spacing=10)),
    ("frozen", Style(TIMED, event_spacing=0, psb_spacing=64, tnt_limit=47)),
    ("frozen", Style(0, compress_returns=False)),
    ("pie", Style(TIMED | CYC)),
])
def test_the_demo_decodes_to_its_true_branches(bsdecode, demo_trace, tmp_path, link, style):
    run = demo_trace(link)
    recording = flow_recording(run, encode(run, style).data, style.timing)
    assert flow_of(dump(bsdecode, recording.write(tmp_path / "perf.data"))) == run.branches


def test_perf_reads_the_same_branches_from_the_encoder(perf, demo_trace, tmp_path):
    run = demo_trace("frozen")
    path = flow_recording(run, encode(run).data).write(tmp_path / "perf.data")
    lines = perf("script", "--itrace=be", "-i", path).stdout.splitlines()
    pairs = [tuple(int(word, 16) for word in re.findall(r"(?:branches:\S*|=>) +(\w+)", line))
             for line in lines]
    assert [pair for pair in pairs if all(pair)] == run.branches


def test_a_raw_trace_takes_its_code_from_binary(bsdecode, demo_trace, tmp_path):
    run = demo_trace("frozen")
    (path := tmp_path / "demo.pt").write_bytes(encode(run).data)
    lines = dump(bsdecode, path, "--binary", run.binary)
    assert flow_of(lines) == run.branches
    types = Counter(branch["type"] for line in lines for branch in line.get("branches", []))
    flows = Counter(step.flow for step in run.steps if step.is_taken_branch)
    assert sorted(types.values()) == sorted(flows.values())
    assert set(flow_of(dump(bsdecode, path))) == {"missing_code"}


def test_views_count_exactly_across_stacks_and_chunks(bsdecode, demo_trace, tmp_path):
    run, runs = demo_trace("frozen"), 3
    data = encode(run, Style(event_spacing=10, psb_spacing=256)).data * runs
    assert len(data) > 3 * 2**18
    path = flow_recording(run, data).write(tmp_path / "perf.data")
    branches = [(run.locate(source)[1], run.locate(target)[1]) for source, target in run.branches]

    def counted(view, *keys):
        rows = bsdecode("report", "--view", view, "--top", 0, "--format", "json", path).json()
        counts = Counter()
        for row in rows["rows"]:
            counts[tuple(int(row[key], 16) for key in keys)] += row["count"]
        return counts

    assert counted("branches", "from_offset", "to_offset") == Counter(branches * runs)
    ranges = [(before[1], after[0]) for before, after in zip(branches, branches[1:])]
    assert counted("blocks", "start_offset", "end_offset") == Counter(ranges * runs)
    paths = bsdecode("report", "--view", "paths", "--path-length", 16, "--format", "json",
                     path).json()
    assert paths["totals"][0]["observations"] == (len(branches) - 15) * runs
