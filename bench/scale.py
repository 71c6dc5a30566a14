#!/usr/bin/env python3
"""Every command at one and ten times the benchmark size: time should grow linearly, memory not."""
import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from branches import LIBRARY, benchmark_input
from harness import BSDECODE, ROOT, Timing, cached, measure
from pipes import as_pipe, compressed

sys.path.append(str(ROOT / "tests"))
from support.perfdata import BASIC, Branch, Recording, Sample  # noqa: E402

COMMANDS = {
    "info": "info",
    "report": "report",
    "report --view branches": "report --view branches",
    "report --view blocks": "report --view blocks",
    "report --view calls": "report --view calls",
    "report --view paths": "report --view paths",
    "dump --format jsonl": "dump --format jsonl",
    "script -F pid,ip,brstack": "script -F pid,ip,brstack",
    "buildid-list": "buildid-list",
    "export --to bolt": f"export --to bolt --binary {LIBRARY}",
    "export --to edges": "export --to edges",
    "export --to pprof": "export --to pprof",
    "diff --view branches": "diff --view branches {other}",
}
LIBRARIES = 20


def forking(processes: int) -> Path:
    """Each process is forked from the one before, maps 20 libraries anew, and has 50 samples."""
    def generate(path: Path) -> None:
        recording = Recording()
        recording.event("cycles", BASIC | Sample.BRANCH_STACK)
        recording.mmap2(1 << 30, 1 << 20, str(LIBRARY), 16 << 20, pid=1)
        stack = [Branch((1 << 30) + 64 * n + 32, (1 << 30) + 64 * n + 64, n % 7 == 0, 9, 4)
                 for n in reversed(range(16))]
        stack += [Branch((2 << 30) + (n << 20) + 8, (2 << 30) + (n << 20), False, 9, 1)
                  for n in range(16)]
        for pid in range(2, 2 + processes):
            recording.fork(pid - 1, pid=pid)
            for n in range(LIBRARIES):
                recording.mmap2((2 << 30) + (n << 20), 1 << 20, f"/lib/{(pid + n) % 50}.so",
                                pid=pid)
            recording.sample(ip=1 << 30, branches=stack, pid=pid)
            recording.records += recording.records[-1:] * 49
        recording.write(path)

    return cached(f"forks-{processes}.data", generate)


def time_one(words: str, path: Path, piped: bool, runs: int) -> Timing:
    command = [BSDECODE, *words.format(other=path).split(), "-i", "-" if piped else str(path)]
    return measure(command, runs, ["cat", path] if piped else None)


def compare(title: str, inputs: Callable[[int], Path], piped: bool = False) -> None:
    paths = [inputs(1), inputs(10)]
    print(f"\n| {title} | 1x | 10x | Ratio | MB at 1x | MB at 10x |\n|---|--:|--:|--:|--:|--:|")
    for label, words in COMMANDS.items():
        small, large = (time_one(words, path, piped, runs) for path, runs in zip(paths, (3, 1)))
        print(f"| `{label}` | {small.seconds:.2f} s | {large.seconds:.2f} s "
              f"| {large.seconds / small.seconds:.1f} | {small.megabytes:.0f} "
              f"| {large.megabytes:.0f} |", flush=True)


def small_file() -> None:
    demo = ROOT / "testdata" / "demo"
    timing = measure([BSDECODE, "report", demo / "demo.data", "--binary", demo / "demo"], 21)
    print(f"\nThe summary of the bundled recording takes {timing.seconds * 1000:.0f} ms.")


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "file": lambda: compare("From a file", benchmark_input),
        "pipe": lambda: compare("From a pipe", lambda scale: as_pipe(benchmark_input(scale)), True),
        "zstd": lambda: compare("From zstd", lambda scale: compressed(benchmark_input(scale))),
        "forks": lambda: compare("1,000 and 10,000 processes", lambda scale: forking(1000 * scale)),
        "small": small_file,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    for name in parser.parse_args().only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
