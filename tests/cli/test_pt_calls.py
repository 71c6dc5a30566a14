"""Calls rebuilt from Intel PT, against a single-stepped run's stack pointer and worked examples."""

import subprocess
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from support import harness
from support.perfdata import Mode
from support.pt import BRANCH, CYC, FUP, OVF, PGD, PGE, START_TSC, TIMED, TIP, Packets
from support.pt import perf_time, pt_recording
from support.ptcalls import BY_CYCLES, BY_MTC, CHUNK_SIZE, OWN, one_thread, true_calls, two_threads

# What the source says, apart from any trace.
COUNTS = {"recurse": 15 + 25 + 41, "ping": 15, "pong": 12, "rare": 1, "dive": 3 * (4 + 2 + 3) + 2,
          "on_signal": 3, "on_fault": 3, "throw_out": 1, "getppid@plt": 3, "main": 1}


@pytest.fixture(scope="module")
def calls(calls_trace):
    return true_calls(calls_trace)


@pytest.fixture(scope="module")
def run(calls_trace, tmp_path_factory):
    return one_thread(calls_trace, tmp_path_factory.mktemp("run") / "perf.data", BY_CYCLES)


def report(bsdecode, view, path, *options):
    return bsdecode("report", "--view", view, "--format", "json", path, *options).json()["rows"]


def durations(bsdecode, path, *options):
    return {row.get("symbol"): row for row in report(bsdecode, "durations", path, *options)}


def check_durations(rows, calls, run, tid=100):
    """A call's two times lie between those of the packets before them and the true ones."""
    bounds = defaultdict(list)
    for call in calls:
        if call.name in OWN and call.begin >= run.first:
            begin, end = run.span(call, tid)
            bounds[call.name].append((max(end.shown - begin.true, 0), end.true - begin.shown))
    assert {name: (row["count"], row["timed"]) for name, row in rows.items() if name in OWN} == {
        name: (len(each), len(each)) for name, each in bounds.items()}
    for name, each in bounds.items():
        least, most = zip(*each)
        assert sum(least) <= rows[name]["total_ns"] <= sum(most), name
        assert max(least) <= rows[name]["max_ns"] <= max(most), name


@pytest.mark.parametrize("style", [BY_CYCLES, BY_MTC, replace(BY_MTC, compress_returns=False)])
def test_counts_are_exact_and_times_as_fine_as_the_trace(bsdecode, calls_trace, calls, tmp_path,
                                                         style):
    run = one_thread(calls_trace, tmp_path / "perf.data", style)
    assert run.path.stat().st_size > 5 * CHUNK_SIZE
    result = bsdecode("report", "--view", "durations", "--format", "json", run.path)
    rows = {row.get("symbol"): row for row in result.json()["rows"]}
    assert {name: rows[name]["count"] for name in COUNTS} == COUNTS
    check_durations(rows, calls, run)
    assert "not on the stack" not in result.stderr


def test_a_trace_may_start_in_mid_stack(bsdecode, calls_trace, calls, tmp_path):
    deep = next(call for call in calls if call.callers.count("recurse") == 5)
    run = one_thread(calls_trace, tmp_path / "perf.data", BY_CYCLES, first=deep.begin + 1)
    check_durations(durations(bsdecode, run.path), calls, run)


def test_threads_take_their_stacks_from_cpu_to_cpu(bsdecode, calls_trace, calls, tmp_path):
    run = two_threads(calls_trace, tmp_path / "perf.data", BY_CYCLES)
    rows = report(bsdecode, "durations", run.path, "--by", "thread", "--jobs", 1)
    assert rows == report(bsdecode, "durations", run.path, "--by", "thread", "--jobs", 5)
    for tid in run.instants:
        check_durations({row.get("symbol"): row for row in rows if row["tid"] == tid}, calls, run,
                        tid)
    slowest = report(bsdecode, "durations", run.path, "--symbol", "main")[0]
    text = bsdecode("report", "--view", "durations", "--symbol", "main", run.path).stdout
    assert f" {slowest['longest_tid']}  {slowest['longest_span']} " in text


def test_workers_pair_calls_as_the_stack_would(bsdecode, calls_trace, run, tmp_path):
    """--under needs each call's callers, so then no worker pairs any. By MTC, many calls tie."""
    for path in (run.path, two_threads(calls_trace, tmp_path / "perf.data", BY_MTC).path):
        for options in ([], ["--by", "cpu"], ["--time", "1.002010,"]):
            rows = report(bsdecode, "durations", path, *options)
            assert rows == report(bsdecode, "durations", path, *options, "--under", "_start")


def test_filters_choose_calls(bsdecode, calls, run):
    rows = durations(bsdecode, run.path, "--under", "recurse")
    assert {name: row["count"] for name, row in rows.items()} == Counter(
        call.name for call in calls if "recurse" in (call.name, *call.callers))
    assert set(durations(bsdecode, run.path, "--symbol", "p?ng")) == {"ping", "pong"}
    slowest = durations(bsdecode, run.path)["round_of_calls"]
    chosen = durations(bsdecode, run.path, "--time", slowest["longest_span"])
    assert chosen["on_signal"]["count"] == 1 and "main" not in chosen
    assert chosen["round_of_calls"]["max_ns"] == slowest["max_ns"]


def test_without_times_there_are_counts(bsdecode, calls_trace, tmp_path):
    run = one_thread(calls_trace, tmp_path / "perf.data", replace(BY_MTC, timing=0))
    rows = durations(bsdecode, run.path)
    assert {name: rows[name]["count"] for name in COUNTS} == COUNTS
    assert not any("total_ns" in row for row in rows.values())
    assert "no times" in bsdecode("report", "--view", "durations", run.path).stdout


def test_an_input_without_a_trace_has_no_durations(bsdecode):
    result = bsdecode("report", "--view", "durations", harness.DEMO_DATA, status=3)
    assert "intel_pt" in result.stderr


USER, KERNEL = 0x401000, 0xffffffff81000000
# Each function starts at a multiple of 0x10. The same code serves as the kernel.
OUTER, INNER, ENTRY, LEAF, HANDLER, ENDLESS = range(0, 0x60, 0x10)
FUNCTIONS = {"outer": "call *%rax; call *%rax; ret", "inner": "syscall; ret",
             "entry": "call *%rax; sysretq", "leaf": "nop; ret", "handler": "call *%rax; iretq",
             "endless": "call *%rax"}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A folder that has the program, and a kcore_dir."""
    folder = tmp_path_factory.mktemp("small")
    (kcore := folder / "kcore_dir").mkdir()
    source = "".join(
        f".balign 16; .type {name}, @function; {name}: {code}; .size {name}, .-{name}\n"
        for name, code in FUNCTIONS.items())
    for path, address in ((folder / "program", USER), (kcore / "kcore", KERNEL)):
        subprocess.run([harness.require_tool("gcc"), "-nostdlib", "-static", "-no-pie",
                        f"-Wl,-Ttext={address:#x},--build-id=none,-e0", "-xassembler", "-", "-o",
                        path], input=source, text=True, check=True)
    (kcore / "kallsyms").write_text(f"{KERNEL:x} T _text\n{KERNEL:x} T _stext\n" + "".join(
        f"{KERNEL + 16 * index:x} T kernel_{name}\n" for index, name in enumerate(FUNCTIONS)))
    (kcore / "modules").write_text("")
    return folder


class Example:
    """A trace of the small program. Each packet comes 100 ns after the one before."""

    def __init__(self, folder, per_cpu=False):
        self.folder = folder
        self.recording = pt_recording(None, BRANCH | TIMED | CYC, per_cpu=per_cpu)
        self.recording.mmap2(USER, 0x1000, str(folder / "program"), 0x1000)
        self.recording.mmap(KERNEL, 0x1000, "[kernel.kallsyms]_text", KERNEL, pid=-1,
                            mode=Mode.KERNEL)
        self.cpus = [Packets() for _ in range(1 + per_cpu)]
        self.tsc = START_TSC
        for packets in self.cpus:
            packets.psb()

    def add(self, opcode, *addresses, cpu=0):
        for address in addresses:
            self.tsc += 200
            self.cpus[cpu].wait(self.tsc - self.cpus[cpu].tsc)
            self.cpus[cpu].ip(opcode, address)

    def switch(self, tid, cpu=0):
        self.recording.switch(other=(0, 0), tid=tid, cpu=cpu, time=perf_time(self.tsc + 100))

    def write(self, tmp_path):
        for cpu, packets in enumerate(self.cpus):
            self.recording.auxtrace(bytes(packets.data), reference=1, idx=cpu,
                                    cpu=cpu if len(self.cpus) > 1 else -1)
        directory = self.recording.write_directory(tmp_path / "perf.data", threads=0)
        (directory / "kcore_dir").symlink_to(self.folder / "kcore_dir")
        return directory


def times(bsdecode, path):
    return {name: (row["count"], row["unpaired"], row.get("total_ns"), row.get("self_ns"))
            for name, row in durations(bsdecode, path).items()}


def test_system_calls_and_interrupts_nest_in_what_they_stop(bsdecode, small, tmp_path):
    example = Example(small)
    example.add(PGE, USER + OUTER)
    example.add(TIP, USER + INNER, KERNEL + ENTRY, KERNEL + LEAF)
    example.add(FUP, KERNEL + LEAF + 1)
    example.add(TIP, KERNEL + HANDLER, KERNEL + LEAF, KERNEL + HANDLER + 2, KERNEL + LEAF + 1,
                KERNEL + ENTRY + 2, USER + INNER + 2, USER + OUTER + 2)
    assert times(bsdecode, example.write(tmp_path)) == {
        "inner": (1, 0, 1000, 200), "kernel_entry": (1, 0, 800, 200),
        "kernel_leaf": (2, 0, 600 + 100, 300 + 100), "kernel_handler": (1, 0, 300, 200)}


def test_a_signal_handler_is_entered_from_a_traced_kernel(bsdecode, small, tmp_path):
    example = Example(small)
    example.add(PGE, USER + OUTER)
    example.add(TIP, USER + INNER, KERNEL + ENTRY + 2, USER + LEAF, USER + INNER,
                KERNEL + ENTRY + 2)
    # As sigreturn does, it goes back to another place than it was called from.
    example.add(TIP, USER + INNER + 2, USER + OUTER + 2)
    rows = times(bsdecode, example.write(tmp_path))
    assert rows["leaf"] == (1, 0, 100, 100) and rows["kernel_entry"] == (2, 0, 200, 200)


@pytest.mark.parametrize("gap", ["none", "overflow", "missing_code"])
def test_nothing_is_paired_across_a_gap(bsdecode, small, tmp_path, gap):
    example = Example(small)
    example.add(PGE, USER + OUTER)
    example.add(TIP, USER + INNER)
    if gap == "overflow":
        example.cpus[0].add(OVF)
        example.add(FUP, USER + INNER + 2)
    else:
        example.add(*((PGD, None) if gap == "none" else (TIP, KERNEL + 0x5000)))
        example.add(PGE if gap == "none" else TIP, USER + INNER + 2)
    example.add(TIP, USER + OUTER + 2, USER + LEAF, USER + OUTER + 4)
    rows = times(bsdecode, example.write(tmp_path))
    assert rows["inner"] == ((1, 0, 300, 300) if gap == "none" else (1, 1, None, None))
    assert rows["leaf"] == (1, 0, 100, 100)


@pytest.mark.parametrize("runs_in_gap", [False, True])
def test_a_gap_on_a_cpu_costs_only_the_threads_that_ran_there(bsdecode, small, tmp_path,
                                                              runs_in_gap):
    example = Example(small, per_cpu=True)
    example.switch(100)
    example.add(PGE, USER + OUTER)
    example.add(TIP, USER + INNER)
    example.add(PGD, None)
    example.switch(101)
    example.switch(102, cpu=1)
    example.add(PGE, USER + LEAF, cpu=1)
    example.cpus[1].add(OVF)
    example.tsc += 1000
    example.switch(100 if runs_in_gap else 103, cpu=1)
    example.tsc += 1000
    example.switch(100)
    example.add(PGE, USER + INNER + 2)
    example.add(TIP, USER + OUTER + 2)
    assert times(bsdecode, example.write(tmp_path))["inner"][:2] == (1, int(runs_in_gap))


def test_threads_change_within_a_traced_kernel(bsdecode, small, tmp_path):
    example = Example(small, per_cpu=True)
    example.switch(100)
    example.add(PGE, USER + OUTER)
    example.add(TIP, USER + INNER, KERNEL + ENTRY, KERNEL + LEAF)
    for tid in (101, 100):
        example.tsc += 400
        example.switch(tid)
        example.tsc += 400
        example.add(TIP, KERNEL + ENTRY + 2, USER + INNER + 2, USER + OUTER + 2)
        if tid == 101:
            example.add(TIP, USER + INNER, KERNEL + ENTRY, KERNEL + LEAF)
    rows = report(bsdecode, "durations", example.write(tmp_path), "--by", "thread")
    assert {row["tid"]: row.get("total_ns") for row in rows if row["symbol"] == "inner"} == {
        100: 200 + (400 + 600) + (400 + 300), 101: None}


def test_each_idle_task_has_a_track_in_the_export(bsdecode, small, tmp_path):
    example = Example(small, per_cpu=True)
    for cpu in range(2):
        example.recording.switch(other=(100, 100), pid=0, tid=0, cpu=cpu,
                                 time=perf_time(example.tsc + 100))
    for opcode, address in ((PGE, ENTRY), (TIP, LEAF), (TIP, ENTRY + 2)):
        for cpu in range(2):
            example.add(opcode, KERNEL + address, cpu=cpu)
    events = bsdecode("export", "--to", "trace", example.write(tmp_path)).json()["traceEvents"]
    tracks = {each["args"]["name"]: each["tid"] for each in events if each["ph"] == "M"}
    for cpu in range(2):
        assert [(each["ph"], each["name"]) for each in events
                if each["tid"] == tracks[f"CPU {cpu}: idle"] and each["ph"] != "M"] == [
            ("B", "kernel_entry"), ("B", "kernel_leaf"), ("E", "kernel_leaf"),
            ("E", "kernel_entry")]


def test_a_stack_is_bounded(bsdecode, small, tmp_path):
    example = Example(small)
    example.add(PGE, USER + ENDLESS)
    example.cpus[0].data += bytes([TIP | 1 << 5, ENDLESS, 0x10]) * 40000
    result = bsdecode("report", "--view", "durations", "--format", "json", example.write(tmp_path))
    assert [(row["count"], row["unpaired"]) for row in result.json()["rows"]] == [(40000, 40000)]
    assert "over 32,768 frames" in result.stderr
