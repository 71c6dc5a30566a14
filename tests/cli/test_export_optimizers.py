"""export --to bolt and --to llvm, against worked examples and against LLVM's own tools."""

import re
import shlex
import shutil
from collections import Counter

import pytest

from support import harness
from support.harness import DEMO, DEMO_DATA
from support.lbr import lbr_recording, lbr_samples
from support.perfdata import BASIC, Branch, BranchSample, BranchType, Mode, Recording, Sample
from support.ptflow import Style, encode, flow_recording
from support.trace import DEMO_DIRECTORY, build_demo, build_id

KERNEL = 0xffffffff81000000
LIBRARY = 0x7f0000000000
WRONG_PATH = 1


def llvm_tool(tool, name):
    return tool(next((each for each in (f"{name}-19", name) if shutil.which(each)), name))


@pytest.fixture
def export(bsdecode, tmp_path):
    """Exports recordings, files or both, and returns the result."""
    def run(kind, *inputs, binary=DEMO, options=(), **keywords):
        paths = [each.write(tmp_path / f"{i}.data") if isinstance(each, Recording) else each
                 for i, each in enumerate(inputs)]
        return bsdecode("export", "--to", kind, "--binary", binary, *options, *paths, **keywords)
    return run


@pytest.fixture
def bolt(tool, tmp_path):
    """The sorted lines that perf2bolt makes of a perf.data or of an export's text."""
    def convert(binary, profile):
        flags = []
        if isinstance(profile, str):
            (tmp_path / "preagg").write_text(profile)
            profile, flags = tmp_path / "preagg", ["--pa"]
        else:
            harness.require_tool("perf")
        llvm_tool(tool, "perf2bolt")("--aggregate-only", *flags, "-p", profile,
                                     "-o", tmp_path / "fdata", binary)
        return sorted((tmp_path / "fdata").read_text().splitlines())
    return convert


@pytest.fixture
def profgen(tool, tmp_path):
    """The text profile that llvm-profgen makes of a perf.data or of an export's text."""
    def convert(binary, profile):
        flags = [f"--perfdata={profile}"]
        if isinstance(profile, str):
            (tmp_path / "unsymbolized").write_text(profile)
            flags = ["--unsymbolized-profile=unsymbolized", "--use-offset=0"]
        else:
            harness.require_tool("perf")
        llvm_tool(tool, "llvm-profgen")(*flags, f"--binary={binary}", "--format=text",
                                        "--output=profile", cwd=tmp_path)
        return (tmp_path / "profile").read_text()
    return convert


def stacks(*all_stacks, kind=BranchSample.ANY):
    """A recording of the frozen demo. Each stack is given oldest first."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK, branch_sample_type=kind)
    recording.mmap(KERNEL, 1 << 24, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
    recording.mmap2(0x401000, 0x1000, "/opt/demo/demo", 0x1000)
    recording.mmap2(LIBRARY, 0x1000, "/lib/libother.so")
    for stack in all_stacks:
        recording.sample(ip=0x401000, branches=[Branch(*each) for each in reversed(stack)])
    return recording


def bolt_branches(text):
    return {(int(line[1], 16), int(line[2], 16)): int(line[3])
            for line in map(str.split, text.splitlines()) if line[0] == "B"}


def bolt_ranges(text):
    ranges = Counter()
    for kind, start, end, count, *_ in map(str.split, text.splitlines()):
        if kind != "B":
            ranges[int(start, 16), int(end, 16)] += int(count)
    return ranges


def code_segment(tool, binary):
    """Its offset, address and size."""
    found = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) .* R E", tool("readelf")("-lW", binary).stdout)
    return [int(number, 16) for number in found.groups()]


def linked_branches(tool, trace, binary, branches):
    """Counts branches at link-time addresses, which readelf and the recorded mappings give."""
    offset, address, _ = code_segment(tool, binary)

    def link(runtime):
        path, at = trace.locate(runtime)
        return at - offset + address if path == binary else 0

    counts = Counter((link(source), link(target)) for source, target in branches)
    counts.pop((0, 0), None)
    return dict(counts)


def sampled(samples):
    return [branch[:2] for sample in samples for branch in sample.branches]


# In the demo, one function runs from 0x401000 to 0x401010, and another from 0x401025 past 0x401090.
WORKED = [(LIBRARY + 0x10, 0x401030), (0x401040, 0x401050, True), (0x401060, 0x401000),
          (0x401010, LIBRARY + 0x20), (LIBRARY + 0x30, LIBRARY + 0x40)]


def test_bolt_worked_example(export):
    result = export("bolt", stacks(WORKED, WORKED[1:3]))
    assert result.stdout.splitlines() == [
        "B 0 401030 1 0", "B 401010 0 1 0", "B 401040 401050 2 2", "B 401060 401000 2 0",
        "f 401000 401010 1", "f 401030 401040 1", "F 401050 401060 2"]
    assert "used 6 of 7 branches (85.7%) and 4 ranges" in result.stderr
    assert "the rest: 1 in /lib/libother.so\n" in result.stderr


def test_llvm_worked_example(export):
    result = export("llvm", stacks(WORKED, WORKED[1:3]))
    assert result.stdout.splitlines() == [
        "2", "401000-401010:1", "401030-401040:1",
        "3", "1->401030:1", "401040->401050:2", "401060->401000:2"]
    assert "the rest: 1 in /lib/libother.so; 1 leaving it\n" in result.stderr
    # There is a jmp at 0x401053.
    assert "and 2 ranges" in result.stderr and "a return or a jump: 2\n" in result.stderr


def test_llvm_takes_history_of_one_entry(export):
    result = export("llvm", stacks([(0x401088, 0x401011)]))
    assert result.stdout == "0\n1\n401088->401011:1\n" and "without ranges" in result.stderr


def test_an_interrupt_is_passed_over_for_bolt_and_kept_for_llvm(export):
    recording = stacks([(0x401030, 0x401040), (0x401048, KERNEL), (KERNEL + 8, KERNEL + 16),
                        (KERNEL + 24, 0x401048), (0x401050, 0x401060)])
    result = export("bolt", recording)
    assert result.stdout.splitlines() == [
        "B 401030 401040 1 0", "B 401050 401060 1 0", "F 401040 401050 1"]
    assert "3 to, from or in the kernel" in result.stderr
    assert export("llvm", recording).stdout.splitlines() == [
        "2", "401040-401048:1", "401048-401050:1",
        "3", "1->401048:1", "401030->401040:1", "401050->401060:1"]


def test_wrong_paths_padding_and_backward_ranges(export):
    wrong = Branch(0x401044, 0x401080, spec=WRONG_PATH)
    result = export("bolt", stacks([(0, 0), (0x401030, 0x401040), wrong, (0x401050, 0x401060)],
                                   [(0x401030, 0x401040), (0x401030, 0x401040)]))
    assert result.stdout.splitlines() == [
        "B 401030 401040 3 0", "B 401050 401060 1 0", "F 401040 401050 1"]
    assert "1 on a wrong path, never retired" in result.stderr
    assert "ranges left out as backward, made up by a repeat or partly outside the binary: 1" in \
        result.stderr


def test_filtered_branches_have_no_ranges(export):
    recording = stacks(WORKED[1:3], kind=BranchSample.ANY_CALL)
    result = export("bolt", recording)
    assert result.stdout == "B 401040 401050 1 1\nB 401060 401000 1 0\n"
    assert "without ranges" in result.stderr
    assert "unfiltered branch history" in export("llvm", recording, status=3).stderr


def test_branches_not_taken_are_no_profile(export):
    result = export("bolt", harness.TESTDATA / "edges" / "version-1.csv",
                    options=["--event=ibs_op"], status=3)
    assert result.stderr.endswith(": 4 not taken\n")


def test_call_stacks_count_only_as_samples(export):
    result = export("bolt", stacks(WORKED, kind=BranchSample.CALL_STACK))
    assert result.stdout == "no_lbr cycles:\n1 next_random/1 0 1\n"
    assert "LBR call stacks left out, since they do not count executions: 5" in result.stderr


def test_events_are_not_added(export):
    recording = Recording()
    first, second = (recording.event(name, BASIC | Sample.ID | Sample.BRANCH_STACK,
                                     branch_sample_type=BranchSample.ANY) for name in "ab")
    recording.mmap2(0x401000, 0x1000, "/opt/demo/demo", 0x1000)
    for event in (first, second, second):
        recording.sample(event, branches=[Branch(0x401030, 0x401040)])
    recording.sample(first, branches=[Branch(LIBRARY, LIBRARY + 8)] * 9)
    result = export("bolt", recording)
    assert result.stdout == "B 401030 401040 2 0\n"
    assert "chose b, which has the most branches in the binary (2), over a (1)" in result.stderr
    result = export("bolt", recording, options=["--event", "a"])
    assert result.stdout == "B 401030 401040 1 0\n" and "chose" not in result.stderr


def test_filters(export, demo_trace):
    trace = demo_trace("frozen")
    both = lbr_recording(trace, processes={100: 0, 200: 0})
    assert export("bolt", both, options=["--pid=200"]).stdout == \
        export("bolt", lbr_recording(trace)).stdout
    assert export("bolt", stacks(WORKED), options=["--dso=libother.so"]).stdout == \
        "B 0 401030 1 0\nB 401010 0 1 0\n"
    assert "match the filters" in export("bolt", both, options=["--pid=1"], status=3).stderr


@pytest.mark.parametrize("link", ["fixed", "pie", "lld"])
def test_same_profiles_as_from_perf_data(export, bolt, profgen, demo_trace, tmp_path, link):
    trace = demo_trace(link)
    data = lbr_recording(trace, lbr_samples(trace, interval=23)).write(tmp_path / "perf.data")
    ours = bolt(trace.binary, export("bolt", data, binary=trace.binary).stdout)
    assert any("fibonacci" in line for line in ours)
    # perf2bolt 19 finds nothing in a small lld binary.
    assert bolt(trace.binary, data) in ([ours, []] if link == "lld" else [ours])
    ours = profgen(trace.binary, export("llvm", data, binary=trace.binary).stdout)
    assert "fibonacci:" in ours and ours == profgen(trace.binary, data)


def edited_recording(trace, edit):
    """Every third stack goes through `edit`."""
    return lbr_recording(trace, [
        sample._replace(branches=edit(sample.branches)) if number % 3 == 0 else sample
        for number, sample in enumerate(lbr_samples(trace, interval=23))])


def test_same_profiles_with_interrupts(export, bolt, profgen, demo_trace, tmp_path):
    def interrupt(entries):
        at = entries[4].source
        return (*entries[:5], Branch(KERNEL + 8, at, False), Branch(at, KERNEL, False),
                *entries[5:])

    trace = demo_trace("pie")
    data = edited_recording(trace, interrupt).write(tmp_path / "perf.data")
    for kind, convert in (("bolt", bolt), ("llvm", profgen)):
        ours = convert(trace.binary, export(kind, data, binary=trace.binary).stdout)
        assert ours and ours == convert(trace.binary, data)


def test_same_bolt_profile_with_repeats(export, bolt, demo_trace, tmp_path):
    trace = demo_trace("pie")
    data = edited_recording(trace, lambda entries: entries[:1] + entries).write(tmp_path / "data")
    ours = bolt(trace.binary, export("bolt", data, binary=trace.binary).stdout)
    assert ours and ours == bolt(trace.binary, data)


def test_same_llvm_profile_with_repeats_and_lost_branches(export, profgen, demo_trace, tmp_path):
    def damage(entries):
        # llvm-profgen alone lets a range cross an indirect jump.
        has_switch = any(each.type == BranchType.IND for each in entries)
        return entries if has_switch else entries[:1] + entries[:3] + entries[4:]

    trace = demo_trace("pie")
    data = edited_recording(trace, damage)
    result = export("llvm", data.write(tmp_path / "data"), binary=trace.binary)
    assert "they cross a call, a return or a jump" in result.stderr
    assert profgen(trace.binary, result.stdout) == profgen(trace.binary, tmp_path / "data") != ""


@pytest.mark.parametrize("link", ["fixed", "pie", "lld"])
def test_the_printed_commands_work(export, tool, demo_trace, tmp_path, link):
    for name in ("llvm-bolt", "llvm-profgen"):
        llvm_tool(tool, name)
    trace = demo_trace(link)
    shutil.copy(trace.binary, tmp_path / "it's new")
    for kind in ("llvm", "bolt"):
        result = export(kind, lbr_recording(trace), binary="it's new", options=["-o", "a profile"],
                        cwd=tmp_path)
        command = re.search(r"^bsdecode: next: (.*)$", result.stderr, re.MULTILINE)[1]
        log = tool("sh")("-c", command, cwd=tmp_path).stdout
    assert re.search(r"[1-9]\d* out of \d+ functions in the binary .* non-empty execution", log)
    assert tool("sh")("-c", shlex.quote("./it's new.bolt"), cwd=tmp_path).stdout == trace.output
    assert "fibonacci" in llvm_tool(tool, "llvm-profdata")(
        "show", "--sample", tmp_path / "it's new.prof").stdout


@pytest.mark.parametrize("link, flags", [
    ("lld", []), ("pie", ["-Wl,-z,max-page-size=65536"]), ("lld", ["-Wl,-z,max-page-size=65536"]),
    ("pie", ["-Wl,-z,max-page-size=65536,-z,noseparate-code"]),
], ids=["lld", "64K", "lld-64K", "64K-joined"])
def test_layouts(export, tool, tmp_path, link, flags):
    harness.require_tool("ld.lld")
    binary = build_demo(link, tmp_path / "demo", *flags)
    offset, address, size = code_segment(tool, binary)
    symbols = {line[-1]: line[0] for line in map(str.split, tool("nm")(binary).stdout.splitlines())}
    source, target = (int(symbols[name], 16) for name in ("main", "fibonacci"))
    recording = stacks()
    # As kernels with small and with large pages would map it.
    for pid, page in enumerate([0x1000, 0x10000][:1 + len(flags)], 200):
        base = pid << 32
        recording.mmap2(base + address - address % page, size + address % page, str(binary),
                        offset - address % page, pid=pid)
        recording.sample(branches=[Branch(base + source, base + target)], pid=pid)
    assert bolt_branches(export("bolt", recording, binary=binary).stdout) == {
        (source, target): 1 + len(flags)}


def test_shared_library(export, bolt, tool, tracer, tmp_path):
    library = tmp_path.resolve() / "libdemo.so"
    gcc = tool("gcc")
    gcc("-g", "-O1", "-fno-inline", "-shared", "-fpic", "-Dmain=run", "-Wl,--emit-relocs",
        DEMO_DIRECTORY / "demo.c", "-o", library)
    gcc("-xc", "-", "-xnone", library, "-o", tmp_path / "main",
        stdin="int run(void); int main(void) { return run(); }")
    trace = tracer(tmp_path / "main")
    samples = lbr_samples(trace)
    data = lbr_recording(trace, samples).write(tmp_path / "perf.data")
    text = export("bolt", data, binary=library).stdout
    assert bolt_branches(text) == linked_branches(tool, trace, library, sampled(samples))
    assert bolt(library, text) == bolt(library, data) != []


def test_many_processes_and_many_files(export, demo_trace):
    trace = demo_trace("pie")
    one = lbr_recording(trace)
    three = lbr_recording(trace, processes={100: 0, 200: 0x1230000, 300: -0x770000})
    for kind in ("bolt", "llvm"):
        assert export(kind, three, binary=trace.binary).stdout == \
            export(kind, one, one, one, binary=trace.binary).stdout
    single = bolt_branches(export("bolt", one, binary=trace.binary).stdout)
    assert bolt_branches(export("bolt", three, binary=trace.binary).stdout) == \
        {branch: 3 * count for branch, count in single.items()}


def test_renamed_binary_call_chains_and_old_mappings(export, demo_trace):
    trace = demo_trace("frozen")
    samples = lbr_samples(trace)
    old = Recording()
    old.event("cycles", BASIC | Sample.BRANCH_STACK, branch_sample_type=BranchSample.ANY)
    old.mmap(0x401000, 0x1000, "/opt/demo/demo", 0x1000)
    for sample in samples:
        old.sample(ip=sample.ip, branches=sample.branches)
    for recording in (lbr_recording(trace, path="/srv/other-name"),
                      lbr_recording(trace, callchains=True), old):
        assert bolt_branches(export("bolt", recording).stdout) == Counter(sampled(samples))


def test_another_build_is_refused(export, demo_trace, tmp_path):
    output = tmp_path / "profile"
    result = export("bolt", DEMO_DATA, binary=demo_trace("pie").binary, options=["-o", output],
                    status=3)
    assert f"5,856 in another build of it (build id {build_id(DEMO).hex()})" in result.stderr
    assert "next" not in result.stderr and not output.exists()


@pytest.mark.parametrize("jobs, pipe", [(1, False), (3, True)])
def test_processor_trace(export, demo_trace, tmp_path, jobs, pipe):
    trace = demo_trace("frozen")
    recording = flow_recording(trace, encode(trace, Style(event_spacing=0)).data)
    data = recording.write(tmp_path / "perf.data", pipe=pipe)
    text = export("bolt", data, options=[f"--jobs={jobs}"]).stdout
    assert bolt_branches(text) == Counter(trace.branches)
    assert bolt_ranges(text) == Counter(
        (older[1], newer[0]) for older, newer in zip(trace.branches, trace.branches[1:]))


def test_processor_trace_with_interrupts_feeds_both_tools(export, bolt, profgen, tool, demo_trace):
    trace = demo_trace("pie")
    recording = flow_recording(trace, encode(trace).data)
    text = export("bolt", recording, binary=trace.binary).stdout
    assert bolt_branches(text) == linked_branches(tool, trace, trace.binary, trace.branches)
    assert any("fibonacci" in line for line in bolt(trace.binary, text))
    assert "fibonacci:" in profgen(trace.binary,
                                   export("llvm", recording, binary=trace.binary).stdout)


@pytest.mark.parametrize("words, message", [
    ([], "export needs --to"), (["--to=bolts"], "bolt"), (["--to=llvm"], "--binary"),
    (["--to=bolt", "--binary", DEMO, "--no-symbols"], "--no-symbols"),
])
def test_usage(bsdecode, words, message):
    assert message in bsdecode("export", *words, DEMO_DATA, status=2).stderr
