#!/usr/bin/env python3
"""Pipes and compressed files beside the plain file, with no directory for temporary files."""
import argparse
import os
import shutil
import struct
import subprocess
from pathlib import Path

from branches import benchmark_input
from harness import BSDECODE, Command, cached, measure_in_turns, show, verdict

COMMANDS = ["info", "report", "report --view branches", "script -F pid,ip,brstack",
            "export --to pprof"]
ATTR, COMPRESSED = 64, 81
ALLOWED = 2.5  # times the peer, on top of the plain file's time


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def as_pipe(path: Path) -> Path:
    """The form of perf record -o -. The generator's files have one event and no features."""
    def convert(target: Path) -> None:
        with open(path, "rb") as source, open(target, "wb") as out:
            _, _, _, attrs, _, data, _ = struct.unpack("<7Q", source.read(56))
            source.seek(attrs)
            out.write(b"PERFILE2" + struct.pack("<Q", 16) + record(ATTR, source.read(128)))
            source.seek(data)
            shutil.copyfileobj(source, out)

    return cached(path.name + ".pipe", convert)


def compressed(path: Path) -> Path:
    def compress(target: Path) -> None:
        subprocess.run(["zstd", "-1", "-T0", "-qf", path, "-o", target], check=True)

    return cached(path.name + ".zst", compress)


def compressed_inside(pipe: Path) -> Path:
    """The form of perf record -z: one zstd frame, cut into records."""
    def convert(target: Path) -> None:
        with open(pipe, "rb", buffering=0) as source, open(target, "wb") as out:
            out.write(source.read(16 + 8 + 128))
            with subprocess.Popen(["zstd", "-1", "-T0", "-c"], stdin=source,
                                  stdout=subprocess.PIPE) as zstd:
                while zstd.stdout and (piece := zstd.stdout.read(60_000)):
                    out.write(record(COMPRESSED, piece))

    return cached(pipe.name + ".z", convert)


def compare(scale: int, runs: int) -> None:
    path = benchmark_input(scale)
    pipe, wrapped = as_pipe(path), compressed(path)
    inside = compressed_inside(pipe)
    print(f"\n{path.stat().st_size / 1e6:.0f} MB")
    for words in COMMANDS:
        command: Command = [BSDECODE, *words.split(), "-i"]
        plain, outer, unpack, inner, copy, piped = measure_in_turns(
            [([*command, path], None), ([*command, wrapped], None),
             (["zstd", "-dc", wrapped], None), ([*command, inside], None),
             (["cat"], ["cat", pipe]), ([*command, "-"], ["cat", pipe])], runs)
        show(words, plain)
        show("  zstd -dc", unpack)
        show("  cat | cat", copy)
        for label, timing, peer in [("zstd", outer, unpack), ("perf record -z", inner, unpack),
                                    ("pipe", piped, copy)]:
            times = (timing.seconds - plain.seconds) / peer.seconds
            show(f"  {label}", timing,
                 verdict(f"plain + {times:.1f}x the peer, target {ALLOWED}", times <= ALLOWED))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the tenfold size")
    quick = parser.parse_args().quick
    os.environ["TMPDIR"] = "/nonexistent"
    compare(1, 7)
    if not quick:
        compare(10, 3)


if __name__ == "__main__":
    main()
