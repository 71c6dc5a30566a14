#!/usr/bin/env python3
"""annotate beside perf annotate, on over 200 MB of branch stacks from a single-stepped program."""
import subprocess
import sys
from pathlib import Path

from harness import BSDECODE, ROOT, WORK, cached, measure, show, verdict

sys.path.insert(0, str(ROOT / "tests"))
from support.lbr import lbr_recording, lbr_samples  # noqa: E402
from support.trace import build_demo, build_tracer, trace_program  # noqa: E402

SAMPLES = 280_000
FUNCTION = "interpret"


def make(path: Path) -> None:
    trace = trace_program(build_tracer(WORK), build_demo("pie", WORK / "annotate-demo"))
    run = lbr_samples(trace, interval=53, unit="cycles")
    laps = -(-SAMPLES // len(run))
    samples = [sample._replace(cycle=sample.cycle + lap * run[-1].cycle)
               for lap in range(laps) for sample in run]
    lbr_recording(trace, samples).write(path)


def main() -> None:
    path = cached("annotate.data", make)
    peer = ["perf", "annotate", "--stdio", "-f", "-i", str(path), FUNCTION]
    if FUNCTION not in subprocess.run(peer, capture_output=True, text=True, check=True).stdout:
        sys.exit("perf annotate listed nothing")
    theirs, ours = measure(peer, 3), measure([BSDECODE, "annotate", FUNCTION, "-i", path], 7)
    ratio = theirs.seconds / ours.seconds
    show(f"perf annotate --stdio ({path.stat().st_size / 1e6:.0f} MB)", theirs)
    show("bsdecode annotate", ours,
         f"{verdict(f'{ratio:.1f}x perf annotate, target 3', ratio >= 3)}; "
         f"{verdict('memory target 150 MB', ours.megabytes <= 150)}")
    show("bsdecode report --view loops", measure([BSDECODE, "report", "--view", "loops", path]))


if __name__ == "__main__":
    main()
