"""export --to pprof, folded and trace."""

import os
import pty
import re
import subprocess
from collections import Counter

import pytest

from support.harness import DEMO, DEMO_DATA, golden
from support.perfdata import BASIC, Context, Recording, Sample
from support.pt import CYC, EVENT, OVF, TIMED, Cfe, Packets, perf_time, pt_recording

DEMO_INPUT = ("--binary", DEMO, DEMO_DATA)


@pytest.fixture
def pprof(bsdecode, tool, tmp_path):
    def run(inputs, *flags):
        bsdecode("export", "--to=pprof", "-o", tmp_path / "profile.pb.gz", *inputs)
        return tool("go")("tool", "pprof", "-symbolize=none", "-nodefraction=0", *flags,
                          tmp_path / "profile.pb.gz").stdout
    return run


def top(text):
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", text, re.MULTILINE)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def rows_of(bsdecode, *inputs):
    return bsdecode("report", "--view=functions", "--format=json", *inputs).json()["rows"]


def two_events():
    recording = Recording()
    first, second = (recording.event(name, BASIC | Sample.ID | Sample.CALLCHAIN) for name in "ab")
    recording.comm("a;b\x1b\"")
    recording.mmap2(0x1000, 0x1000, "/lib/libx.so")
    for event, period in ((first, 7), (second, 10), (second, 20)):
        recording.sample(event, ip=0x1010, period=period, callchain=[Context.USER, 0x1010, 0x9000])
    return recording


def test_pprof_agrees_with_report(bsdecode, pprof):
    rows = rows_of(bsdecode, *DEMO_INPUT)
    assert top(pprof(DEMO_INPUT, "-top")) == {
        row["symbol"]: (row["period"], row["inclusive_period"]) for row in rows}
    assert top(pprof(DEMO_INPUT, "-top", "-sample_index=cycles:u_samples")) == {
        row["symbol"]: (row["samples"], row["inclusive_samples"]) for row in rows}
    assert re.search(r"fibonacci .*demo\.c:\d+", pprof(DEMO_INPUT, "-top", "-lines"))


@pytest.mark.parametrize("name", ["perf.data.callgraph-3.8",
                                  "multi-event-single-process.perf.data"])
def test_pprof_totals_of_real_recordings(bsdecode, pprof, corpus, name):
    inputs = ("--no-symbols", corpus / "quipper" / name)
    totals = Counter()
    for row in rows_of(bsdecode, *inputs):
        totals[row["event"]] += row["period"]
    assert totals
    for event, total in totals.items():
        text = pprof(inputs, "-top", "-unit=ns", f"-sample_index={event}")
        assert re.search(f" of {total}(ns)? total", text)


def test_pprof_keeps_events_apart(pprof, tmp_path):
    inputs = [two_events().write(tmp_path / "perf.data")]
    assert top(pprof(inputs, "-top"))["[libx.so]"] == (30, 30)
    assert top(pprof(inputs, "-top", "-sample_index=a"))["[libx.so]"] == (7, 7)


def test_pprof_is_not_written_to_a_terminal(bsdecode):
    reader, terminal = pty.openpty()
    done = subprocess.run([bsdecode.path, "export", "--to=pprof", DEMO_DATA], stdout=terminal,
                          stderr=subprocess.PIPE, check=False)
    os.close(reader)
    os.close(terminal)
    assert done.returncode == 2 and b"give -o FILE" in done.stderr


def test_folded_golden(bsdecode):
    text = bsdecode("export", "--to=folded", *DEMO_INPUT).stdout
    golden("export/demo.folded", text)
    leaves = Counter()
    for stack, period in map(str.split, text.splitlines()):
        leaves[stack.split(";")[-1]] += int(period)
    assert leaves == {row["symbol"]: row["period"] for row in rows_of(bsdecode, *DEMO_INPUT)
                      if row["period"]}


def test_folded_has_one_event_and_harmless_names(bsdecode):
    result = bsdecode("export", "--to=folded", "-", stdin=two_events().pipe())
    assert result.stdout == 'a:b\\x1b";[unknown];[libx.so] 30\n'
    assert "chose b, which has the most samples (2), over a (1)" in result.stderr


def test_trace_has_samples_as_instants(bsdecode):
    events = bsdecode("export", "--to=trace", *DEMO_INPUT).json()["traceEvents"]
    instants = [event for event in events if event["ph"] == "i"]
    samples = [line for line in bsdecode("dump", "--format=jsonl", *DEMO_INPUT).jsonl()
               if line["kind"] == "sample"]
    assert len(instants) == 366
    assert [(round(each["ts"] * 1000), each["tid"], each["args"]["ip"]) for each in instants] == \
        [(each["time"], each["tid"], each["ip"]) for each in samples]
    assert Counter(each["name"] for each in instants) == {
        row["symbol"]: row["samples"] for row in rows_of(bsdecode, *DEMO_INPUT) if row["samples"]}
    assert {"ph": "M", "pid": 100, "tid": 100, "name": "thread_name",
            "args": {"name": "demo"}} in events


def traced_events(timing):
    """Returns the recording, and the time of its first event. A nanosecond is two ticks."""
    trace = Packets(timing)
    trace.psb()
    trace.wait(2000)
    start = perf_time(trace.tsc)
    for action in (lambda: trace.interrupt(14, 0x401010, fault_address=0x5000),
                   lambda: trace.interrupt(2, 0x401011), trace.iret,
                   lambda: trace.interrupt_flag(False, 0x401012), trace.iret,
                   lambda: trace.interrupt_flag(True, 0x401013),
                   lambda: trace.cfe(Cfe.VMEXIT, 0x401014, exit_reason=12),
                   lambda: trace.cfe(Cfe.VMENTRY),
                   lambda: trace.interrupt(33, 0x401015), lambda: trace.add(OVF)):
        action()
        trace.wait(200)
    return pt_recording(trace.data, EVENT | timing), start


def test_trace_has_spans_as_slices(bsdecode):
    recording, start = traced_events(TIMED | CYC)
    result = bsdecode("export", "--to=trace", "-", stdin=recording.file())
    events = result.json()["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    assert sorted((round(each["ts"] * 1000) - start, each.get("dur"), each["name"],
                   tracks[each["tid"]]) for each in events if each["ph"] != "M")[:5] == [
        (0, 0.4, "#PF", "thread 100: interrupts"),
        (100, 0.1, "NMI", "thread 100: interrupts"),
        (300, 0.2, "interrupts off", "thread 100: interrupts off"),
        (600, 0.1, "VM exit: HLT", "thread 100: VM exits"),
        (800, None, "vector 33 (unpaired)", "thread 100: interrupts")]
    assert [each["args"]["fault_address"] for each in events if each["name"] == "#PF"] == ["0x5000"]
    assert "trace data lost" in [each["name"] for each in events]
    assert "exported 4 slices" in result.stderr and "shown as instants: 1" in result.stderr


def test_trace_needs_times(bsdecode):
    result = bsdecode("export", "--to=trace", "-", stdin=traced_events(0)[0].file(), status=3)
    assert not result.stdout and "left out for having no time: 5" in result.stderr


@pytest.mark.parametrize("kind", ["bolt", "llvm", "pprof", "folded", "trace", "edges"])
def test_an_empty_export_is_an_error(bsdecode, kind):
    recording = Recording()
    recording.event()
    recording.comm("idle")
    words = ("export", "--to", kind, "--binary", DEMO)
    result = bsdecode(*words, "-", stdin=recording.file(), status=3)
    assert not result.stdout and "would be empty: the input has no" in result.stderr
    for option in ("--pid=7", "--symbol=nothing"):
        result = bsdecode(*words, option, DEMO_DATA, status=3)
        assert not result.stdout and "match the filters" in result.stderr


@pytest.mark.parametrize("kind", ["pprof", "folded", "trace", "edges"])
def test_jobs_change_nothing(bsdecode, corpus, kind):
    files = [corpus / "quipper" / "perf.data.callgraph_and_branch-3.4", corpus / "autofdo/test.lbr"]
    results = {bsdecode("export", "--to", kind, "--no-symbols", f"--jobs={jobs}", *files)
               for jobs in (1, 2, 7)}
    assert len(results) == 1
