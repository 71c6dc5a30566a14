#!/usr/bin/env python3
"""diff beside report, on two recordings that each have 1.6 million distinct branches."""
import random
import struct
import sys
from pathlib import Path

from harness import BSDECODE, ROOT, cached, measure, show, verdict

sys.path.insert(0, str(ROOT / "tests"))
from support.perfdata import BASIC, Branch, Recording, Sample  # noqa: E402

BRANCHES, DEPTH, TEXT = 1_600_000, 32, 0x400000


def recording_of(seed: int) -> Path:
    """Every branch runs once, and the seed chooses a twentieth that run again."""
    def generate(path: Path) -> None:
        recording = Recording()
        recording.event("cycles", BASIC | Sample.BRANCH_STACK)
        recording.mmap2(TEXT, 32 * BRANCHES + 4096, "/opt/large")
        recording.sample(ip=TEXT, branches=[Branch(TEXT, TEXT)] * DEPTH)
        model = recording.records.pop()
        head, flags = model.data[:-24 * DEPTH], model.data[-8:]
        starts = list(range(0, BRANCHES, DEPTH))
        for start in starts + random.Random(seed).choices(starts, k=len(starts) // 20):
            sources = range(TEXT + 32 * (start + DEPTH), TEXT + 32 * start, -32)
            stack = b"".join(struct.pack("<QQ", source, source + 16) + flags for source in sources)
            recording.records.append(model._replace(data=head + stack))
        recording.write(path)
    return cached(f"distinct-branches-{seed}.data", generate)


def main() -> None:
    old, new = recording_of(1), recording_of(2)
    report = measure([BSDECODE, "report", "--view=branches", new], runs=3)
    diff = measure([BSDECODE, "diff", "--view=branches", old, new], runs=3)
    time, memory = diff.cpu_seconds / report.cpu_seconds, diff.megabytes / report.megabytes
    show("report --view branches", report)
    show("diff --view branches", diff, verdict(f"{time:.1f}x the CPU time", time <= 3) + ", " +
         verdict(f"{memory:.1f}x the memory", memory <= 3))


if __name__ == "__main__":
    main()
