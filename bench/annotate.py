#!/usr/bin/env python3
"""annotate beside perf annotate, on two recordings of over 200 MB.

One repeats the samples of a single-stepped run of the demo, which is so small that perf spends
little on each sample. The other repeats those of a real recording of gzip, and needs its
executable: set BSDECODE_GZIP to testdata/test.binary of github.com/google/autofdo.
"""
import os
import struct
import subprocess
import sys
from pathlib import Path

from harness import BSDECODE, ROOT, WORK, cached, measure, show, verdict

sys.path.insert(0, str(ROOT / "tests"))
from support.harness import CORPUS  # noqa: E402
from support.lbr import lbr_recording, lbr_samples  # noqa: E402
from support.perfrecords import Kind  # noqa: E402
from support.trace import build_demo, build_tracer, trace_program  # noqa: E402

DEMO_SAMPLES = 280_000
GZIP_REPEATS = 55
GZIP_PATH = "export/hda3/tmp/test.binary"  # as recorded
DATA_SECTION, FEATURE_BITS = 40, slice(72, 104)  # in perf.data's header


def make_demo(path: Path) -> None:
    trace = trace_program(build_tracer(WORK), build_demo("pie", WORK / "annotate-demo"))
    run = lbr_samples(trace, interval=53, unit="cycles")
    samples = [sample._replace(cycle=sample.cycle + lap * run[-1].cycle)
               for lap in range(-(-DEMO_SAMPLES // len(run))) for sample in run]
    lbr_recording(trace, samples).write(path)


def make_gzip(path: Path) -> None:
    file = bytearray((CORPUS / "autofdo/test.lbr").read_bytes())
    start, size = struct.unpack_from("<QQ", file, DATA_SECTION)
    end, samples = start + size, bytearray()
    at = start
    while at < end:
        kind, _, length = struct.unpack_from("<IHH", file, at)
        if kind in (Kind.SAMPLE, Kind.FINISHED_ROUND):
            samples += file[at:at + length]
        at += length
    more = samples * GZIP_REPEATS
    struct.pack_into("<QQ", file, DATA_SECTION, start, size + len(more))
    for feature in range(int.from_bytes(file[FEATURE_BITS], "little").bit_count()):
        entry = end + 16 * feature
        struct.pack_into("<Q", file, entry, struct.unpack_from("<Q", file, entry)[0] + len(more))
    path.write_bytes(file[:end] + more + file[end:])


def compare(name: str, path: Path, function: str, *options: str) -> None:
    peer = ["perf", "annotate", "--stdio", "-f", *options, "-i", str(path), function]
    if "Percent" not in subprocess.run(peer, capture_output=True, text=True, check=True).stdout:
        sys.exit("perf annotate listed nothing")
    theirs = measure(peer)
    ours = measure([BSDECODE, "annotate", *options, "-i", path, function], 7)
    ratio = theirs.seconds / ours.seconds
    show(f"perf annotate --stdio ({name}, {path.stat().st_size / 1e6:.0f} MB)", theirs)
    show("bsdecode annotate", ours,
         f"{verdict(f'{ratio:.1f}x perf annotate, target 3', ratio >= 3)}; "
         f"{verdict('memory target 150 MB', ours.megabytes <= 150)}")
    show("bsdecode report --view loops",
         measure([BSDECODE, "report", "--view", "loops", *options, path]))


def main() -> None:
    compare("demo", cached("annotate.data", make_demo), "interpret")
    if "BSDECODE_GZIP" not in os.environ:
        print("gzip is left out: BSDECODE_GZIP is not set")
        return
    binary = WORK / "gzip-root" / GZIP_PATH
    binary.parent.mkdir(parents=True, exist_ok=True)
    binary.write_bytes(Path(os.environ["BSDECODE_GZIP"]).read_bytes())
    compare("gzip", cached("annotate-gzip.data", make_gzip), "longest_match",
            f"--symfs={WORK / 'gzip-root'}")


if __name__ == "__main__":
    main()
