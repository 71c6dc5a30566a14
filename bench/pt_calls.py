"""Intel PT: `report --view durations` beside `perf script --call-trace`, and its memory.

perf is timed on a small part of each trace, and rates are compared. That is in its favour: it never
takes the frames of a finished run off its stack, so its lines grow with each repeat.
"""
from __future__ import annotations

from pathlib import Path

from harness import BSDECODE, Timing, measure, show, verdict
from pt_traces import recording

MEGABYTES, SMALL_MEGABYTES, PERF_MEGABYTES = 256, 64, 1
TARGET = 50
DURATIONS = ["report", "--view", "durations"]


def rate(seconds: float, path: Path) -> float:
    return path.stat().st_size / 1e6 / seconds


def time_ours(arguments: list[str], path: Path, runs: int = 3) -> Timing:
    return measure([BSDECODE, *arguments, path], runs=runs)


def compare(program: str) -> None:
    part, small, whole = (recording(program, size)
                          for size in (PERF_MEGABYTES, SMALL_MEGABYTES, MEGABYTES))
    theirs = measure(["perf", "script", "--call-trace", "-i", part], runs=3)
    peer = rate(theirs.seconds, part)
    show(f"{program}: perf script --call-trace", theirs, f"{peer:.2f} MB/s")

    ours = time_ours(DURATIONS, whole)
    ratio = rate(ours.seconds, whole) / peer
    show("report --view durations", ours,
         verdict(f"{rate(ours.seconds, whole):.0f} MB/s, {ratio:.0f} times; target {TARGET}",
                 ratio >= TARGET))
    alone = time_ours([*DURATIONS, "--jobs", "1"], whole, 1)
    by_cpu = rate(alone.cpu_seconds, whole) / rate(theirs.cpu_seconds, part)
    show("report --view durations --jobs 1", alone, f"{by_cpu:.0f} times, by CPU time")
    less = time_ours(DURATIONS, small, 1)
    show(f"report --view durations, on {SMALL_MEGABYTES} MB", less,
         verdict("memory does not grow", ours.megabytes < 1.5 * less.megabytes))

    for arguments in (["export", "--to", "folded"], ["script", "--call-trace"]):
        other = time_ours(arguments, small, 1)
        show(f"{' '.join(arguments)}, on {SMALL_MEGABYTES} MB", other,
             f"{rate(other.seconds, small) / peer:.0f} times")


def main() -> None:
    for program in ("gzip", "perl"):
        compare(program)


if __name__ == "__main__":
    main()
