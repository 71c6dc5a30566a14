"""The views of trace events, on a trace whose durations can be read off its script."""

import re

import pytest

from support.harness import DEMO, golden
from support.pt import BRANCH, CYC, EVENT, NOTNT, OVF, RAW_OPTIONS, TIMED, Cfe, Packets
from support.pt import perf_time, pt_recording

HERE, THERE, HANDLER = 0x401010, 0x401100, 0xffffffff81000000


def scripted(timing):
    trace = Packets(timing)
    trace.psb()

    def after(nanoseconds):
        trace.wait(2 * nanoseconds)
        return trace

    for ip, nanoseconds in ((HERE, 100), (HERE, 120), (THERE, 5000)):
        after(1000).interrupt(236, ip)
        after(nanoseconds).iret(HANDLER)

    # A fault of 900 ns, 300 of them in an NMI; then two more on its page and one on the next.
    after(1000).interrupt(14, HERE, fault_address=0x7f0000001008)
    after(200).interrupt(2, HANDLER)
    after(300).iret(HANDLER)
    after(400).iret(HANDLER)
    for ip, address, nanoseconds in ((HERE, 0x7f0000001ff0, 80), (HERE, 0x7f0000001000, 90),
                                     (THERE, 0x7f0000002000, 110)):
        after(1000).interrupt(14, ip, fault_address=address)
        after(nanoseconds).iret(HANDLER)

    for reason, nanoseconds in ((48, 70), (12, 20_000), (48, 126), (48 | 1 << 27, 64)):
        after(1000).cfe(Cfe.VMEXIT, THERE, exit_qualification=0, exit_reason=reason)
        after(nanoseconds).cfe(Cfe.VMENTRY)

    for begin, end, nanoseconds in ((HERE, THERE, 40), (THERE, HERE, 2500), (HERE, THERE, 60)):
        after(1000).interrupt_flag(False, begin)
        after(nanoseconds).interrupt_flag(True, end)

    # One of each is open at an overflow, and seems to end after it.
    after(1000).interrupt(33, HERE)
    trace.interrupt_flag(False, HANDLER)
    trace.cfe(Cfe.VMEXIT, HERE, exit_reason=10)
    after(1000).add(OVF)
    after(1000).cfe(Cfe.VMENTRY)
    trace.interrupt_flag(True, HERE)
    trace.iret(HANDLER)
    return trace


@pytest.fixture
def report(bsdecode, tmp_path):
    def run(view, *options, timing=TIMED | CYC):
        recording = pt_recording(scripted(timing).data, EVENT | timing)
        recording.mmap2(0x401000, 0x1000, "/opt/demo/demo", 0x1000)
        recording.write(tmp_path / "perf.data")
        return bsdecode("report", "--view", view, "--binary", DEMO, *options, cwd=tmp_path)
    return run


def rows(result, *keys):
    return [tuple(row.get(key) for key in keys) for row in result.json()["rows"]]


TIMES = ("count", "unpaired", "total_ns", "median_ns", "p99_ns", "max_ns")


def test_interrupts(report):
    result = report("interrupts", "--format", "json")
    assert rows(result, "vector", "name", *TIMES, "self_ns", "interrupted_count") == [
        (236, "local timer", 3, 0, 5220, 120, 5000, 5000, 5220, 2),
        (14, "#PF", 4, 0, 1180, 90, 900, 900, 880, 3),
        (2, "NMI", 1, 0, 300, 300, 300, 300, 300, 1),
        (33, None, 1, 1, None, None, None, None, None, 1)]
    assert "no partner: 2" in result.stderr


def test_interrupts_by_instruction(report):
    found = rows(report("interrupts", "--by", "instruction", "--format", "json"),
                 "vector", "address", "total_ns")
    assert found[:3] == [(236, hex(THERE), 5000), (14, hex(HERE), 1070), (2, None, 300)]


def test_vmexits(report):
    assert rows(report("vmexits", "--format", "json"), "exit_reason", "name", *TIMES) == [
        (12, "HLT", 1, 0, 20_000, 20_000, 20_000, 20_000),
        (48, "EPT_VIOLATION", 3, 0, 260, 70, 126, 126),
        (10, "CPUID", 1, 1, None, None, None, None)]


def test_faults(report):
    assert rows(report("faults", "--format", "json"), "address", "page", *TIMES) == [
        (hex(HERE), "0x7f0000001000", 3, 0, 1070, 90, 900, 900),
        (hex(THERE), "0x7f0000002000", 1, 0, 110, 110, 110, 110)]


def test_irqoff(report):
    result = report("irqoff", "--format", "json")
    assert rows(result, "begin_address", "end_address", *TIMES) == [
        (hex(THERE), hex(HERE), 1, 0, 2500, 2500, 2500, 2500),
        (hex(HERE), hex(THERE), 2, 0, 100, 40, 60, 60),
        (None, None, 1, 1, None, None, None, None)]
    began = [event["time"] for event in scripted(TIMED | CYC).events if event.get("if") == 0]
    assert rows(result, "longest_time")[:2] == [(began[1],), (began[2],)]


@pytest.mark.parametrize("view", ["interrupts", "vmexits", "faults", "irqoff"])
def test_views_golden(report, view):
    golden(f"pt/{view}.txt", report(view).stdout)
    golden(f"pt/{view}.csv", report(view, "--format", "csv").stdout)


def test_without_timing_packets_there_are_counts(report):
    assert rows(report("interrupts", "--format", "json", timing=0), "vector", "count",
                "total_ns") == [(14, 4, None), (236, 3, None), (2, 1, None), (33, 1, None)]
    assert "no times" in report("interrupts", timing=0).stdout


def test_another_threads_return_is_no_partner(bsdecode, tmp_path):
    trace = Packets()
    trace.psb()
    trace.interrupt(236, HERE)
    trace.wait(1000)
    switch = perf_time(trace.tsc)
    trace.wait(1000)
    trace.iret(HANDLER)
    recording = pt_recording(None, EVENT | TIMED | CYC, per_cpu=True)
    recording.itrace_start(pid=7)
    recording.switch(other=(7, 7), pid=9, time=switch)
    recording.auxtrace(bytes(trace.data), cpu=0)
    result = bsdecode("report", "--view", "interrupts", "--format", "json",
                      recording.write(tmp_path / "perf.data"))
    assert rows(result, "count", "unpaired", "total_ns") == [(1, 1, None)]


def test_missing_code_does_not_part_an_interrupt_from_its_return(bsdecode):
    trace = Packets()
    trace.psb()
    trace.interrupt(236, HERE)
    trace.wait(200)
    trace.psb(HANDLER)
    trace.iret(HANDLER)
    result = bsdecode("report", "--tsc-hz", 2 * 10**9, "-", stdin=bytes(trace.data))
    assert "100 ns" in result.stdout


def report_raw(bsdecode, trace, view, *options):
    return bsdecode("report", "--view", view, *RAW_OPTIONS, *options, "-", stdin=bytes(trace.data))


def test_the_hosts_return_does_not_end_the_guests_interrupt(bsdecode):
    trace = Packets()
    trace.psb()
    trace.interrupt(14, HERE)
    trace.wait(200)
    trace.cfe(Cfe.VMEXIT_INTR, HANDLER, vector=236)
    trace.wait(200)
    trace.iret(HANDLER)
    trace.interrupt(33, HANDLER)
    trace.wait(100)
    trace.iret(HANDLER)
    trace.cfe(Cfe.VMENTRY)
    trace.wait(500)
    trace.iret(HANDLER)
    assert rows(report_raw(bsdecode, trace, "interrupts", "--format", "json"), "vector",
                "total_ns") == [(14, 500), (33, 50)]
    assert rows(report_raw(bsdecode, trace, "vmexits", "--format", "json"), "name",
                "total_ns") == [("EXTERNAL_INTERRUPT", 150)]


def test_a_view_says_that_none_of_its_events_happened(bsdecode):
    trace = Packets()
    trace.psb()
    trace.interrupt(236, HERE)
    assert "No VM exits were found" in report_raw(bsdecode, trace, "vmexits").stdout


def test_filters_choose_spans_by_their_beginnings(report):
    result = report("interrupts", "--mode", "user", "--format", "json")
    assert rows(result, "vector", "total_ns", "self_ns") == [
        (236, 5220, 5220), (14, 1180, 880), (33, None, None)]
    assert rows(report("interrupts", "--mode", "kernel", "--format", "json"), "vector",
                "total_ns") == [(2, 300)]
    assert rows(report("interrupts", "--symbol", "collatz_steps", "--format", "json"), "vector",
                "total_ns") == [(236, 5000), (14, 110)]


def test_a_trace_says_why_it_has_no_branches(bsdecode, tmp_path):
    trace = Packets()
    trace.psb(HERE)
    for config, advice in ((BRANCH, "--binary"), (BRANCH | NOTNT, "notnt"), (EVENT, "branch=0")):
        path = pt_recording(trace.data, config).write(tmp_path / "perf.data")
        result = bsdecode("report", "--view", "branches", path, status=3)
        assert advice in re.search("cannot show.*", result.stderr)[0]


def test_only_the_views_that_a_trace_can_feed_are_suggested(bsdecode, corpus):
    assert "branches, blocks" in bsdecode("info", corpus / "quipper/perf.data.intel_pt-4.14").stdout
    assert "interrupts" not in bsdecode("report", corpus / "lldb/3842849.trace").stdout


def test_there_are_no_packets_without_a_trace(bsdecode):
    assert "needs an Intel PT trace" in bsdecode("dump", "--packets", DEMO.with_suffix(".data"),
                                                 status=3).stderr
