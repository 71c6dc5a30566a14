"""script on an instruction trace, against perf's text and a single-stepped run."""

import re
from dataclasses import replace

import pytest

from support import harness
from support.pt import BRANCH, FUP, OVF, PGD, PGE, TIMED, Packets, little, pt_recording
from support.ptcalls import BY_CYCLES, BY_MTC, one_thread, two_threads
from support.ptflow import flow_recording
from support.trace import Flow

# perf has other lines than ours for most of the trace's events.
EVENT_LINE = re.compile(r"^.*:  (psb offs|cbr|event=).*\n", re.MULTILINE)
TIME = re.compile(r" +(\d+)\.(\d+): ")


@pytest.fixture(scope="module")
def run(calls_trace, tmp_path_factory):
    return one_thread(calls_trace, tmp_path_factory.mktemp("run") / "perf.data", BY_CYCLES)


@pytest.fixture(scope="module")
def demo(demo_trace, tmp_path_factory):
    """It has no library, whose aliases perf might choose among differently."""
    trace = demo_trace("frozen")
    trace = replace(trace, steps=trace.steps[:6000])
    return one_thread(trace, tmp_path_factory.mktemp("demo") / "perf.data", BY_CYCLES).path


def plain(text):
    """Ids are wider than in perf 6.1, which also adds ":HG" to the generated event's name."""
    text = TIME.sub(" ", EVENT_LINE.sub("", text)).replace(":HG:", ":")
    return [re.sub(r" +(?=branches|instructions|100 )", " ", line) for line in text.splitlines()]


def times(text):
    return [int(seconds + fraction) for seconds, fraction in TIME.findall(EVENT_LINE.sub("", text))]


@pytest.mark.parametrize("flags", [
    "--call-trace", "--insn-trace", "--itrace=b", "--itrace=cr", "--itrace=i97i",
    "--itrace=bi10i -F pid,ip,sym,period,event"])
def test_the_text_is_perfs(bsdecode, perf, demo, flags):
    theirs, ours = (program("script", "--ns", *flags.split(), "-i", demo).stdout
                    for program in (perf, bsdecode))
    assert plain(theirs)
    for line, expected in zip(plain(ours), plain(theirs), strict=True):
        # Right after some events, perf does not have the instruction's bytes.
        assert expected in (line, line.split(" insn:")[0])
    assert theirs.count(" insn:") >= 0.99 * ours.count(" insn:")
    # An instruction takes 1 ns. perf's time can lag by a few branches that were not taken.
    assert all(abs(a - b) < 50 for a, b in zip(times(ours), times(theirs), strict=True))


def test_calls_are_indented_as_by_perf_through_every_construct(bsdecode, perf, calls_trace,
                                                               tmp_path):
    # Wherever the tests run, the path is too long for its column.
    (binary := tmp_path / ("long" * 13)).symlink_to(calls_trace.binary)
    mappings = [each._replace(path=binary) if each.path == calls_trace.binary else each
                for each in calls_trace.mappings]
    run = one_thread(replace(calls_trace, mappings=mappings), tmp_path / "perf.data", BY_MTC)

    def calls(program):
        text = EVENT_LINE.sub("", program("script", "--call-trace", "-i", run.path).stdout)
        lines = re.findall(r"\((\S+) *\)\t( *)(.*?) *$", text, re.MULTILINE)
        # Which aliases and debug files name a library's functions differs by machine.
        return [(file, len(indent) if name and not re.fullmatch("[0-9a-f]+", name) else None,
                 name) for file, indent, name in lines if file == str(binary)[:49]
                and "@plt" not in name and name != "_init"]
    ours = calls(bsdecode)
    assert ours == calls(perf) and len(ours) > 300


def addresses(text):
    return [int(address, 16) for address in re.findall(r"^ +([0-9a-f]+) insn:", text, re.M)]


def executed(trace):
    return [step.address for step in trace.steps if step.flow is not Flow.SIGNAL]


def test_instructions_are_those_that_were_stepped(bsdecode, calls_trace, run):
    text = bsdecode("script", "--insn-trace", "-F", "ip", run.path).stdout
    assert addresses(text) == executed(calls_trace)


def test_threads_are_merged_by_time(bsdecode, calls_trace, tmp_path):
    trace = replace(calls_trace, steps=calls_trace.steps[:5000])
    path = two_threads(trace, tmp_path / "perf.data", BY_MTC).path
    text = bsdecode("script", "--itrace=b", "--ns", "--jobs", 3, path).stdout
    assert text == bsdecode("script", "--itrace=b", "--ns", "--jobs", 1, path).stdout
    assert times(text) == sorted(times(text))
    one = bsdecode("script", "--insn-trace", "-F", "ip", "--tid", 101, path).stdout
    assert addresses(one) == executed(trace)


def test_a_cpu_has_the_lines_that_it_has_among_all(bsdecode, calls_trace, tmp_path):
    trace = replace(calls_trace, steps=calls_trace.steps[:5000])
    path = two_threads(trace, tmp_path / "perf.data", BY_MTC).path
    whole, part = ([line.rstrip() for line in
                    bsdecode("script", "--call-trace", *options, path).stdout.splitlines()]
                   for options in ([], ["--cpu", 1]))
    assert part and part == [line for line in whole if "[001]" in line]


def test_a_file_chooses_events_too(bsdecode, run):
    inside = [line["pt"]["event"] for line in
              bsdecode("dump", "--format", "jsonl", "--dso", "calls", run.path).jsonl()]
    text = bsdecode("script", "--itrace=I", "--dso", "calls", run.path).stdout
    assert inside and re.findall(r"event=(\w+)", text) == inside


@pytest.mark.parametrize("flag", ["--call-trace", "--insn-trace", "--itrace=bi7i"])
def test_last_gives_the_end(bsdecode, demo, flag):
    whole = [line.rstrip() for line in bsdecode("script", flag, demo).stdout.splitlines()]
    for count in (1, 50, 10**6):
        last = bsdecode("script", flag, "--last", count, demo).stdout.splitlines()
        assert [line.rstrip() for line in last] == whole[-count:]


def test_a_period_of_time_counts_the_instructions_between(bsdecode, demo):
    text = bsdecode("script", "--itrace=i1us", "--ns", "-F", "time,period", demo).stdout
    periods = [int(line.split()[1]) for line in text.splitlines()]
    assert 5000 < sum(periods) <= 6000 and len(periods) > 6


def test_events_and_gaps_stand_in_their_place(bsdecode, demo_trace, tmp_path):
    trace, packets = demo_trace("frozen"), Packets()
    first, second, third, call = (step.address for step in trace.steps[:4])
    packets.psb()
    packets.ip(PGE, first)
    packets.add(b"\x02\xb2" + little(0x6f6c6c6568, 8))
    packets.ip(FUP, first)
    packets.interrupt(14, third)
    packets.ip(FUP, call)
    packets.ip(PGD, None)
    packets.add(OVF)
    path = flow_recording(trace, packets.data).write(tmp_path / "perf.data")
    lines = bsdecode("script", "--insn-trace", "-F", "ip", path).stdout.splitlines()
    assert [" ".join(line.split(" insn:")[0].split()) for line in lines] == [
        f"{first:x}", "IP: 1 payload: 0x6f6c6c6568 hello", f"{second:x}", "event=intr vector=14",
        f"{third:x}", "instruction trace error type 1 time 1.002000000 cpu -1 pid 100 tid 100 "
        "ip 0 code 7: Overflow packet"]


@pytest.mark.parametrize("flags, status, words", [
    ("--call-trace", 3, "no instruction trace"),
    ("--last 5", 2, "--last needs"),
    ("--call-trace --insn-trace", 2, "only one of"),
    ("--itrace=bx", 2, "takes the letters"),
    ("--call-trace --under main", 2, "does not apply"),
])
def test_refusals(bsdecode, flags, status, words):
    assert words in bsdecode("script", *flags.split(), harness.DEMO_DATA, status=status).stderr


def test_a_trace_without_flow_or_code_says_so(bsdecode, tmp_path):
    packets = Packets()
    packets.psb(0x401000)
    path = pt_recording(packets.data, TIMED).write(tmp_path / "events.data")
    assert "no control flow" in bsdecode("script", "--itrace=b", path, status=3).stderr
    path = pt_recording(packets.data, TIMED | BRANCH).write(tmp_path / "perf.data")
    assert "is its code given" in bsdecode("script", "--itrace=b", path).stderr
    for kind in ("folded", "trace"):
        assert "is its code given" in bsdecode("export", "--to", kind, path, status=3).stderr


def test_an_empty_listing_says_what_would_fill_it(bsdecode, demo):
    assert "shorter period" in bsdecode("script", "--itrace=i1ms", demo).stderr
    assert "no events of the kinds" in bsdecode("script", "--itrace=w", demo).stderr
