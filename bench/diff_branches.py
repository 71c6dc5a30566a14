#!/usr/bin/env python3
"""diff beside report, on two recordings that each have 1.6 million distinct branches."""
import random
import struct
import sys
from pathlib import Path

from branches import benchmark_input
from harness import BSDECODE, ROOT, cached, measure_in_turns, show, verdict

sys.path.insert(0, str(ROOT / "tests"))
from support.perfdata import BASIC, PID, Branch, Recording, Sample  # noqa: E402

BRANCHES, FUNCTIONS, DEPTH, TEXT = 1_600_000, 100_000, 32, 0x400000


def recording_of(seed: int, is_named: bool) -> Path:
    """Every branch runs once, and the seed chooses a twentieth that run again."""
    def generate(path: Path) -> None:
        recording = Recording()
        recording.event("cycles", BASIC | Sample.BRANCH_STACK)
        recording.mmap2(TEXT, 32 * BRANCHES + 4096, "//anon" if is_named else "/opt/large")
        recording.sample(ip=TEXT, branches=[Branch(TEXT, TEXT)] * DEPTH)
        model = recording.records.pop()
        head, flags = model.data[:-24 * DEPTH], model.data[-8:]
        starts = list(range(0, BRANCHES, DEPTH))
        for start in starts + random.Random(seed).choices(starts, k=len(starts) // 20):
            sources = range(TEXT + 32 * (start + DEPTH), TEXT + 32 * start, -32)
            stack = b"".join(struct.pack("<QQ", source, source + 16) + flags for source in sources)
            recording.records.append(model._replace(data=head + stack))
        recording.write(path)
    return cached(f"distinct-branches{'-named' * is_named}-{seed}.data", generate)


def write_names(path: Path) -> None:
    size = 32 * BRANCHES // FUNCTIONS
    path.write_text("".join(f"{TEXT + size * number:x} {size:x} function_{number}\n"
                            for number in range(FUNCTIONS + 1)))


def compare(title: str, old: Path, new: Path, *options: str | Path) -> None:
    report, diff = measure_in_turns(
        [([BSDECODE, "report", "--view=branches", *options, new], None),
         ([BSDECODE, "diff", "--view=branches", *options, old, new], None)], runs=9)
    time, memory = diff.seconds / report.seconds, diff.megabytes / report.megabytes
    print(title)
    show("  report --view branches", report)
    show("  diff --view branches", diff, verdict(f"{time:.1f}x the time", time <= 3) + ", " +
         verdict(f"{memory:.1f}x the memory", memory <= 3))


def main() -> None:
    compare("Without symbols", recording_of(1, False), recording_of(2, False))
    compare(f"In {FUNCTIONS:,} functions", recording_of(1, True), recording_of(2, True),
            "--binary", cached(f"perf-{PID}.map", write_names))
    compare("The branch input with itself", benchmark_input(), benchmark_input())


if __name__ == "__main__":
    main()
