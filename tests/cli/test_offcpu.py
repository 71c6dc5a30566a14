"""Time off the CPU: the offcpu view, that time in the views of stacks, and in a trace export."""

import gzip
import re
from collections import Counter

import pytest

from support.page import Page
from support.perfdata import Sample
from support.switches import (APP, KERNEL_CODE, PREEMPTED, RUNNABLE, SIMPLEPERF_META, SLEEPING,
                              SUM_TIME, ZOMBIE, Switches)

OTHER = APP + 1


@pytest.fixture
def offcpu(bsdecode):
    return lambda recording, *options: bsdecode(
        "report", "--view=offcpu", "--format=json", *options, *recording.arguments()).json()


def waits(report):
    return {row["stack"]: (row["count"], row.get("blocked_ns"), row.get("preempted_ns"))
            for row in report["rows"]}


def two_threads(folder, order="<", **switch):
    recording = Switches(folder, order)
    recording.comm("worker", pid=APP, tid=OTHER, time=0)
    recording.come_back(500, **switch)
    recording.tick(700, "main;spin")
    recording.leave(1000, "main;read", **switch)
    recording.come_back(1000, OTHER, **switch)
    recording.leave(2000, "main;lock", OTHER, **switch)
    recording.come_back(2400, OTHER, **switch)
    recording.leave(4000, "main;read", cpu=1, preempted=True, **switch)
    recording.come_back(4050, **switch)
    recording.tick(5000, "main;spin")
    # Another CPU's buffer comes later in the file.
    recording.come_back(3000, cpu=1, **switch)
    return recording


TWO_THREADS = {"main;read": (2, 2000, 50), "main;lock": (1, 400, 0)}


@pytest.mark.parametrize("order, switch", [("<", {}), (">", {"other": (0, 0)})])
def test_switch_records_with_samples(offcpu, tmp_path, order, switch):
    report = offcpu(two_threads(tmp_path, order, **switch))
    assert waits(report) == TWO_THREADS
    assert [(row["symbol"], row["total_ns"]) for row in report["rows"]] == [("read", 2050),
                                                                            ("lock", 400)]
    assert "remark" not in report


@pytest.mark.parametrize("options, expected", [
    (["--tid", OTHER], {"main;lock": (1, 400, 0)}),
    (["--under=rea*"], {"main;read": (2, 2000, 50)}),
    (["--symbol=lock"], {"main;lock": (1, 400, 0)}),
    (["--dso=perf-77.map"], TWO_THREADS),
    (["--time=+0,+0.0000004"], {"main;read": (1, 100, 0)}),
    (["--top=1"], {"main;read": (2, 2000, 50)}),
    (["--time=0.000002100,0.000002500"], {"main;read": (1, 400, 0), "main;lock": (1, 300, 0)}),
])
def test_filters(offcpu, tmp_path, options, expected):
    assert waits(offcpu(two_threads(tmp_path), *options)) == expected


def test_by_thread(offcpu, tmp_path):
    rows = offcpu(two_threads(tmp_path), "--by=thread")["rows"]
    assert [(row["tid"], row["comm"], row["total_ns"]) for row in rows] == [
        (APP, "app", 2050), (OTHER, "worker", 400)]


def test_a_wait_counts_in_each_interval_that_it_covers(offcpu, tmp_path):
    rows = offcpu(two_threads(tmp_path), "--by=time", "--interval=1us", "--tid", APP)["rows"]
    # The first sample is at 700 ns.
    assert [(row["time"], row["total_ns"]) for row in rows] == [(0, 700), (1000, 1000),
                                                                (2000, 300), (3000, 50)]


def test_a_wait_of_too_many_intervals_stays_whole(offcpu, tmp_path):
    recording = Switches(tmp_path)
    recording.leave(1000, "main;read")
    recording.come_back(1000 + 10**18)
    report = offcpu(recording, "--by=time")
    assert waits(report) == {"main;read": (1, 10**18, 0)}
    assert "only in their first interval: 1;" in report["remark"]


@pytest.mark.parametrize("kernel", [
    ["schedule", "pipe_read", "vfs_read"],
    ["irqentry_exit", "sysvec_reschedule_ipi", "asm_sysvec_reschedule_ipi"]])
def test_the_symbol_is_the_innermost_of_the_user(offcpu, tmp_path, kernel):
    names = tmp_path / "kallsyms"
    names.write_text("".join(f"{KERNEL_CODE + 0x100 * i:x} T {name}\n" for i, name in enumerate(
        ["_text", *kernel, "_etext"])))
    recording = Switches(tmp_path)
    recording.leave(1000, "main;read", kernel=[KERNEL_CODE + 0x100 * i + 8 for i in (1, 2, 3)])
    recording.come_back(1500)
    [row] = offcpu(recording, "--kallsyms", names)["rows"]
    assert (row["symbol"], row["kernel_symbol"], row["stack"]) == (
        "read", kernel[1], ";".join(["main", "read", *kernel[::-1]]))


def test_the_cause_of_longer_waits_is_the_code_that_waits(bsdecode, tmp_path):
    names = tmp_path / "kallsyms"
    names.write_text("".join(f"{KERNEL_CODE + 0x100 * i:x} T {name}\n" for i, name in enumerate(
        ["_text", "schedule", "futex_wait", "_etext"])))
    paths = []
    for length in 100, 400:
        recording = Switches(tmp_path)
        for time in range(1000, 201_000, 1000):
            recording.leave(time, "main;lock", kernel=[KERNEL_CODE + 0x108, KERNEL_CODE + 0x208])
            recording.come_back(time + length)
        # An idle thread's one long wait must not drown the others in noise.
        recording.leave(500, "main;spin", tid=OTHER)
        recording.come_back(300_000, tid=OTHER)
        paths.append(recording.write(tmp_path / f"{length}.data"))
    text = bsdecode("diff", "--absolute", "--view=tree", "--event=offcpu-time", "--kallsyms", names,
                    recording.build.binary, *paths).stdout
    assert "Cause: lock, under main, grew from 20.0 us to 80.0 us." in text and "schedule" in text


def test_a_wait_takes_no_other_waits_stack(offcpu, tmp_path):
    recording = Switches(tmp_path)
    recording.leave(1000, "main;read")
    recording.come_back(1100)
    recording.leave(2000, None)
    recording.come_back(2030)
    recording.leave(3000, "main;lock")
    report = offcpu(recording)
    assert waits(report) == {"main;read": (1, 100, 0), "[unknown]": (1, 30, 0)}
    assert "no stack: 1;" in report["remark"] and "outlast the recording: 1." in report["remark"]


@pytest.mark.parametrize("option, counted", [
    (f"--tid={OTHER}", True), ("--under=spin", True), (f"--tid={APP}", False),
    ("--under=read", False)])
def test_remarks_count_only_what_the_filters_choose(offcpu, tmp_path, option, counted):
    recording = two_threads(tmp_path)
    recording.leave(6000, "main;spin", OTHER)
    recording.come_back(6100, OTHER)
    recording.leave(7000, "main;spin", OTHER)
    assert ("outlast the recording: 1." in offcpu(recording, option).get("remark", "")) == counted


def test_a_new_thread_does_not_end_the_wait_of_an_old_one(offcpu, tmp_path):
    recording = two_threads(tmp_path)
    recording.exit(pid=APP, tid=OTHER, time=6000)
    recording.leave(6100, "main;lock", OTHER)
    recording.fork(APP, pid=APP, tid=OTHER, time=9000)
    recording.come_back(9100, OTHER)
    report = offcpu(recording)
    assert waits(report) == TWO_THREADS and "remark" not in report


def test_one_chain_is_different_code_after_a_new_mapping(offcpu, tmp_path):
    recording = Switches(tmp_path)
    recording.leave(1000, "main;read")
    recording.come_back(1100)
    recording.mmap2(recording.build.addresses["read"], 0x100, "/lib/plugin.so", pid=APP, time=1500)
    recording.leave(2000, "main;read")
    recording.come_back(2030)
    assert waits(offcpu(recording)) == {"main;read": (1, 100, 0), "main;[plugin.so]": (1, 30, 0)}


@pytest.mark.parametrize("view", ["offcpu", "tree"])
def test_damage_is_counted_once(bsdecode, tmp_path, view):
    recording = two_threads(tmp_path)
    recording.sample(id=99)
    result = bsdecode("report", "--view", view, *recording.arguments())
    assert "does not describe, skipped: 1," in result.stderr


def test_an_old_kernel_does_not_tell_why(offcpu, tmp_path):
    recording = Switches(tmp_path)
    recording.features.osrelease("4.14.0-3-amd64")
    recording.leave(1000, "main;read")
    recording.come_back(1100)
    report = offcpu(recording)
    assert waits(report) == {"main;read": (1, None, None)}
    assert report["rows"][0]["total_ns"] == 100


@pytest.mark.parametrize("fields", [Sample.CPU, 0])
def test_nothing_is_paired_across_a_loss(offcpu, tmp_path, fields):
    recording = Switches(tmp_path, fields=fields)
    recording.leave(1000, "main;read")
    recording.come_back(1100)
    recording.leave(2000, "main;lock")
    recording.lost(5, pid=APP, time=8000)
    recording.come_back(8000)
    recording.leave(9000, "main;read")
    recording.come_back(9010)
    report = offcpu(recording)
    assert waits(report) == {"main;read": (2, 110, 0)}
    assert "records were lost meanwhile: 1." in report["remark"]


@pytest.mark.parametrize("fields", [Sample.CPU, 0])
def test_a_loss_is_told_only_after_it(offcpu, tmp_path, fields):
    """The thread ran on CPU 1, whose buffer was full from 1500 on."""
    recording = Switches(tmp_path, fields=fields)
    recording.come_back(1500, OTHER, cpu=1)
    recording.leave(1000, "main;read")
    recording.come_back(1100)
    recording.leave(2000, "main;lock")
    recording.come_back(7000)
    recording.finished_round()
    recording.lost(5, pid=APP, tid=OTHER, time=8000, cpu=1)
    assert waits(offcpu(recording)) == {"main;read": (1, 100, 0)}


@pytest.mark.parametrize("order", "<>")
def test_sched_switch_alone(offcpu, tmp_path, order):
    recording = Switches(tmp_path, order)
    recording.sched_switch(1000, "main;read", APP, SLEEPING, OTHER)
    recording.sched_switch(1200, "main;spin", OTHER, PREEMPTED, 0)
    recording.sched_switch(1230, "main", 0, RUNNABLE, OTHER, cpu=1)
    recording.sched_switch(1300, "main;spin", OTHER, RUNNABLE, APP, cpu=1)
    recording.sched_switch(1304, "main", 0, RUNNABLE, OTHER)
    recording.sched_switch(1500, "main", OTHER, ZOMBIE, 0)
    recording.sched_switch(1900, "main", 0, RUNNABLE, OTHER)
    report = offcpu(recording)
    assert waits(report) == {"main;read": (1, 300, 0), "main;spin": (2, 0, 34)}
    assert "remark" not in report


def test_sched_switch_with_switch_records_counts_once(offcpu, tmp_path):
    recording = Switches(tmp_path)
    recording.sched_switch(990, "main;read", APP, SLEEPING, 0)
    recording.leave(1000, "main;read", other=(0, 0))
    recording.sched_switch(1990, "main", 0, RUNNABLE, APP)
    recording.come_back(2000, other=(0, 0))
    assert waits(offcpu(recording)) == {"main;read": (1, 1000, 0)}


@pytest.mark.parametrize("period, next_tid", [(1, 0), (10, APP)])
def test_sched_switch_that_misses_switches_gives_no_waits(bsdecode, tmp_path, period, next_tid):
    recording = Switches(tmp_path)
    recording.sched_switch(1000, "main;read", APP, SLEEPING, 0, period=period)
    recording.sched_switch(1500, "main", 0, RUNNABLE, next_tid)
    recording.sched_switch(2000, "main;read", APP, SLEEPING, 0)
    result = bsdecode("report", "--view=offcpu", *recording.arguments(), status=3)
    assert "--switch-events" in result.stderr


def test_early_simpleperf_waits_until_the_next_sample(offcpu, tmp_path):
    recording = Switches(tmp_path)
    recording.features.raw(SIMPLEPERF_META, b"trace_offcpu\0true\0")
    recording.sched_switch(1000, "main;read", APP, SLEEPING, 0)
    recording.tick(1100, "main;spin", OTHER)
    recording.sched_switch(1400, "main;lock", APP, SLEEPING, 0)
    recording.tick(1450, "main;spin")
    recording.tick(1700, "main;spin")
    report = offcpu(recording)
    assert waits(report) == {"main;read": (1, 400, 0), "main;lock": (1, 50, 0)}
    assert "next sample" in report["remark"]


def test_a_real_recording_of_simpleperf(bsdecode, corpus):
    path = corpus / "simpleperf/perf_with_trace_offcpu_v2.data"
    left, expected = {}, Counter()
    for record in bsdecode("dump", "--format=jsonl", path).jsonl():
        if record.get("direction") == "out":
            left[record["tid"]] = record
        elif record.get("direction") == "in" and (out := left.pop(record["tid"], None)):
            expected["preempted_ns" if out.get("preempted") else "blocked_ns"] += (
                record["time"] - out["time"])
    rows = bsdecode("report", "--view=offcpu", "--format=json", path).json()["rows"]
    assert expected["blocked_ns"] > 10**7
    assert {key: sum(row[key] for row in rows) for key in expected} == expected
    assert rows[0]["dso"].endswith("/libc.so")


@pytest.mark.parametrize("in_raw, order", [(False, "<"), (True, "<"), (True, ">")])
def test_perf_record_off_cpu(bsdecode, offcpu, tmp_path, in_raw, order):
    recording = Switches(tmp_path, order)
    recording.tick(1000, "main;spin")
    recording.leave(1100, "main;read")
    recording.come_back(1800)
    recording.off_cpu(3000, "main;read", 700, in_raw=in_raw)
    recording.off_cpu(SUM_TIME, "main;read", 20, in_raw=in_raw)
    recording.off_cpu(SUM_TIME + 1, "main;lock", 9 * 10**9, in_raw=in_raw)
    assert waits(offcpu(recording, "--comm=app")) == {"main;read": (2, 720, 0),
                                                      "main;lock": (1, 9 * 10**9, 0)}
    assert "samples in 2.00 us" in bsdecode("report", *recording.arguments()).stdout
    assert "184467" not in bsdecode("info", "--format=json", *recording.arguments()).stdout


def test_off_cpu_ids_in_either_order(offcpu, tmp_path):
    recording = Switches(tmp_path)
    recording.comm("worker", pid=APP, tid=OTHER, time=0)
    recording.off_cpu(3000, "main;read", 700, in_raw=True, ids=(OTHER, APP))
    recording.off_cpu(SUM_TIME, "main;read", 20, in_raw=True, ids=(APP, OTHER))
    [row] = offcpu(recording, "--by=thread")["rows"]
    assert (row["tid"], row["stack"], row["blocked_ns"]) == (OTHER, "main;read", 720)


def test_cut_off_cpu_data_is_counted(offcpu, tmp_path):
    recording = Switches(tmp_path)
    recording.off_cpu(3000, "main;read", 700, in_raw=True, cut=36)
    recording.off_cpu(4000, "main;lock", 5, in_raw=True)
    report = offcpu(recording)
    assert waits(report) == {"main;lock": (1, 5, 0)}
    assert "cut_off_cpu_samples" in str(report["notes"])


def test_waits_in_the_views_of_stacks(bsdecode, tmp_path):
    arguments = two_threads(tmp_path).arguments()

    def periods(*options):
        rows = bsdecode("report", "--format=json", *options, *arguments).json()["rows"]
        return [(row["symbol"], row["period"]) for row in rows if row["event"] == "offcpu-time"]

    assert periods("--view=tree") == [("main", 2450), ("read", 2050), ("lock", 400)]
    assert periods("--view=callers", "--symbol=lock", "--event=offcpu-time") == [
        ("lock", 400), ("main", 400)]
    assert periods("--view=functions", "--event=offcpu-time")[:2] == [("read", 2050), ("lock", 400)]
    assert re.search(r"2.05 us +2 +├─ read", bsdecode("report", "--view=tree", *arguments).stdout)
    # Saved reports of these have no such rows.
    assert periods("--view=functions") == []
    assert "offcpu-time" not in bsdecode("report", "--format=json", *arguments).stdout
    page = bsdecode("report", "--view=offcpu", "--format=html", *arguments).stdout
    assert Page(page).rows("flame")[0]["weight"] == 2450
    assert '"context-switches"' not in page


def test_a_diff_of_waits_folds_long_stacks(bsdecode, tmp_path):
    recording = Switches(tmp_path)
    stack = ";".join(["main", *["lock", "read"] * 20])
    recording.leave(1000, stack)
    recording.come_back(1100)
    binary, path = recording.arguments()
    lines = bsdecode("diff", "--view=offcpu", "--width=80", binary, path, path).stdout.splitlines()
    assert "".join(line.split()[-1] for line in lines[4:]) == stack
    assert max(map(len, lines)) <= 80


def test_waits_in_exports(bsdecode, tmp_path):
    arguments = two_threads(tmp_path).arguments()
    folded = bsdecode("export", "--to=folded", "--event=offcpu-time", *arguments)
    assert folded.stdout == "app;main;read 2050\nworker;main;lock 400\n"
    counted = bsdecode("export", "--to=folded", *arguments)
    assert counted.stdout == "app;main;read 2\nworker;main;lock 1\n"
    assert "--event offcpu-time" in counted.stderr
    profile = gzip.decompress(bsdecode("export", "--to=pprof", *arguments).stdout_bytes)
    assert b"offcpu-time" in profile


def test_trace_shows_when_threads_ran(bsdecode, tmp_path):
    events = bsdecode("export", "--to=trace", *two_threads(tmp_path).arguments()).json()
    events = events["traceEvents"]
    slices = [(event["name"], round(1000 * event["ts"]), round(1000 * event["dur"]),
               event["args"]["cpu"], event["args"].get("stack"))
              for event in events if event["ph"] == "X" and event["tid"] == APP]
    assert slices == [
        ("running", 500, 500, 0, None), ("blocked", 1000, 2000, 0, ["read", "main"]),
        ("running", 3000, 1000, 1, None), ("preempted", 4000, 50, 1, ["read", "main"]),
        ("running", 4050, 950, 0, None)]
    assert [event["args"]["stack"] for event in events
            if event.get("args", {}).get("event") == "cpu-clock"] == [["spin", "main"]] * 2


# The program measures each function's time off the CPU, from inside and from outside, since it can
# be preempted at the very call. So the load of the machine does not matter.
# It makes the system call itself, since the C library has no frame pointers.
SLEEPER = r"""
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
static long away(void) { return now(CLOCK_MONOTONIC) - now(CLOCK_THREAD_CPUTIME_ID); }
void rest(long ms)
{
    long number = SYS_nanosleep;
    struct timespec time = {0, ms * 1000000};
    __asm__ volatile("syscall" : "+a"(number) : "D"(&time), "S"(0), "m"(time) : "rcx", "r11");
}
void nap(void) { for (int i = 0; i < 10; i++) rest(20); }
void slumber(void) { rest(400); }
void spin(void)
{
    for (long end = now(CLOCK_THREAD_CPUTIME_ID) + 100000000; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 1000000; i++)
            ;
}
int main(void)
{
    void (*functions[])(void) = {nap, spin, slumber};
    for (int i = 0; i < 3; i++) {
        long start = away();
        functions[i]();
        printf("%ld\n", away() - start);
    }
}
"""


@pytest.mark.parametrize("stacks", ["fp", "dwarf,1024"])
def test_a_live_program_gets_the_times_that_it_measured(bsdecode, perf, tool, tmp_path, stacks):
    program, data = tmp_path / "sleeper", tmp_path / "perf.data"
    tool("gcc")("-xc", "-", "-o", program, "-fno-omit-frame-pointer", stdin=SLEEPER)
    run = perf("record", "-q", "-N", "--call-graph", stacks, "-e", "context-switches/period=1/",
               "--switch-events", "-o", data, program)
    nap, spin, slumber = map(int, run.stdout.split())
    rows = bsdecode("report", "--view=offcpu", "--format=json", data).json()["rows"]

    def under(function, key):
        return sum(row[key] for row in rows if function in row["stack"].split(";"))

    # The program also counts as time away what a hypervisor took, so that is only an upper bound.
    for function, asked, away in ("nap", 200e6, nap), ("slumber", 400e6, slumber):
        assert under(function, "blocked_ns") >= 0.95 * asked
        assert under(function, "total_ns") <= 1.05 * away
    assert under("spin", "total_ns") <= 1.05 * spin + 5e6
    assert max(rows, key=lambda row: row["blocked_ns"])["symbol"] == "rest"
