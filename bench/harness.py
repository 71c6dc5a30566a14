"""What the benchmarks share: timing a command beside its peer, and printing the ratio."""
from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BSDECODE = os.environ.get("BSDECODE", str(ROOT / "build" / "bsdecode"))
# Generated inputs are large and slow to make, so they are kept between runs.
WORK = Path(os.environ.get("BSDECODE_BENCH_DIR", ROOT / "build-bench"))

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory


def run_once(command: Command, feeder: Command | None = None) -> Timing:
    """Runs with the output discarded; `feeder` writes its standard input through a pipe."""
    # GNU time measures the memory, since a child of this process would inherit our own peak.
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        source = subprocess.Popen(feeder, stdout=subprocess.PIPE) if feeder else None
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *command],
            stdin=source.stdout if source else subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        seconds = time.perf_counter() - start
        if source and source.stdout:
            source.stdout.close()
            source.wait()
        if done.returncode:
            sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stderr.decode()}")
        user, system, kilobytes = map(float, usage.read().split())
    return Timing(seconds, user + system, kilobytes * 1024 / 1e6)


def typical(timings: Iterable[Timing]) -> Timing:
    """The run with the median wall time, and the highest memory of any."""
    ordered = sorted(timings, key=lambda t: t.seconds)
    median = ordered[len(ordered) // 2]
    return Timing(median.seconds, median.cpu_seconds, max(t.megabytes for t in ordered))


def measure(command: Command, runs: int = 5, feeder: Command | None = None) -> Timing:
    return typical(run_once(command, feeder) for _ in range(runs))


def measure_in_turns(commands: Sequence[tuple[Command, Command | None]], runs: int) -> list[Timing]:
    """For commands with their feeders. When a shared host slows down, it then slows them all."""
    rounds = [[run_once(*command) for command in commands] for _ in range(runs)]
    return [typical(timings) for timings in zip(*rounds)]


def evict(path: Path) -> None:
    """Linux caches a file in the pieces that it was written in, and small pieces are slow to map.
    Read back from the disk, it is held the same way whether it is new or from an earlier day."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """The input called `name`, made if it is not there yet, and read into the page cache."""
    path = WORK / name
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        WORK.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(name + ".partial")
        make(partial)
        evict(partial)
        partial.rename(path)
    run_once(["cat", path])
    return path


def show(label: str, timing: Timing, remark: str = "") -> None:
    print(f"{label:<52} {timing.seconds:8.3f} s {timing.cpu_seconds:7.2f} s CPU "
          f"{timing.megabytes:6.0f} MB  {remark}".rstrip(), flush=True)


def against_perf(ours: Timing, peer: Timing, target: float) -> str:
    speed = peer.seconds / ours.seconds
    return verdict(f"{speed:.1f}x perf, target {target:g}", speed >= target)


def verdict(text: str, met: bool) -> str:
    return f"{text} ({'met' if met else 'MISSED'})"
