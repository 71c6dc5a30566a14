"""`report --view sharing` beside `perf c2c report`, and on ten times the samples."""
from __future__ import annotations

import functools
import sys
from pathlib import Path

from harness import BSDECODE, ROOT, cached, measure, show, verdict

sys.path.append(str(ROOT / "tests"))
from support.sharing import random_accesses, recording_of  # noqa: E402

DISTINCT_SAMPLES = 500_000
SHARED_LINES, PRIVATE_LINES = 2_000, 200_000


def write_input(repeats: int, path: Path) -> None:
    recording = recording_of(random_accesses(DISTINCT_SAMPLES, SHARED_LINES, PRIVATE_LINES))
    recording.finished_round()
    first = len(recording.records) - DISTINCT_SAMPLES - 1
    recording.records += recording.records[first:] * (repeats - 1)
    recording.write(path)


def main() -> None:
    usual, large = (cached(f"sharing-{repeats}x", functools.partial(write_input, repeats))
                    for repeats in (1, 10))
    peer = measure(["perf", "c2c", "report", "--stdio", "--no-source", "-i", usual], runs=1)
    ours, tenfold = (measure([BSDECODE, "report", "--view", "sharing", path])
                     for path in (usual, large))
    ratio, growth = peer.seconds / ours.seconds, tenfold.megabytes / ours.megabytes
    show(f"perf c2c report, {DISTINCT_SAMPLES:,} samples", peer)
    show("bsdecode report --view sharing", ours, verdict(f"{ratio:.0f} times as fast", ratio >= 10))
    show("the same, on ten times the samples", tenfold,
         verdict(f"{growth:.2f} times the memory", growth < 1.5))


if __name__ == "__main__":
    main()
