#!/usr/bin/env python3
"""What many cores would meet: each command's memory with 64 jobs, and its serial time.

With two jobs on two idle cores, the wall time is S + P/2 and the CPU time S + P, which gives S.
"""
import random
import struct
import sys
from itertools import accumulate
from pathlib import Path

from branches import LIBRARY, benchmark_input
from harness import BSDECODE, ROOT, Command, cached, measure, verdict

sys.path.insert(0, str(ROOT / "tests"))
from support.perfdata import BASIC, Context, Recording, Sample  # noqa: E402

ON_BRANCHES = ["report", "report --format html", "report --view branches", "report --view blocks",
               "report --view calls", "report --view paths", "annotate", "dump --format jsonl",
               "script -F ip,brstacksym", "export --to edges",
               f"export --to bolt --binary {LIBRARY}", "diff --view branches {other}"]
ON_STACKS = ["report", "report --format html", "report --view tree", "script", "export --to folded",
             "export --to pprof"]
TEXT, FUNCTIONS, STACKS, SAMPLES = 0x400000, 20_000, 100_000, 1_000_000
ALLOWED_MB = 250


def write_stacks(path: Path) -> None:
    """Each stack branches off an earlier one, and is drawn about ten times."""
    rng, recording = random.Random(1), Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.mmap2(TEXT, 256 * FUNCTIONS, "//anon")
    stacks = [[TEXT + 8]]
    for _ in range(STACKS):
        base = rng.choice(stacks)[-rng.randint(4, 40):]
        stacks.append([TEXT + 256 * rng.randrange(FUNCTIONS) + 8 for _ in range(3)] + base)
    for stack in stacks:
        recording.sample(ip=stack[0], callchain=[Context.USER, *stack], time=0)
    models = recording.records[-len(stacks):]
    weights = list(accumulate(rank ** -0.5 for rank in range(1, len(models) + 1)))
    recording.records[-len(stacks):] = [
        model._replace(data=model.data[:24] + struct.pack("<Q", 10**9 + 1000 * n) + model.data[32:])
        for n, model in enumerate(rng.choices(models, cum_weights=weights, k=SAMPLES))]
    recording.write(path)


def write_names(path: Path) -> None:
    path.write_text("".join(f"{TEXT + 256 * n:x} 100 function_{n}\n" for n in range(FUNCTIONS)))


def compare(title: str, commands: list[str], path: Path, *options: str | Path,
            runs: int = 5) -> None:
    print(f"\n| {title} | MB, 2 jobs | MB, 64 jobs | CPU, s | Serial, s | Share |")
    print("|---|--:|--:|--:|--:|--:|")
    for words in commands:
        command: Command = [BSDECODE, *words.format(other=path).split(), *options, "-i", path]
        few, many = measure([*command, "-j2"], runs), measure([*command, "-j64"], 1)
        serial = max(2 * few.seconds - few.cpu_seconds, 0)
        memory = verdict(f"{many.megabytes:.0f}", many.megabytes - few.megabytes <= ALLOWED_MB)
        print(f"| `{words}` | {few.megabytes:.0f} | {memory} | {few.cpu_seconds:.2f} "
              f"| {serial:.2f} | {serial / few.cpu_seconds:.0%} |", flush=True)


def main() -> None:
    compare("Branch stacks", ON_BRANCHES, benchmark_input())
    compare("Call stacks", ON_STACKS, cached("many-stacks.data", write_stacks),
            "--binary", cached("perf-200.map", write_names))
    if "--quick" not in sys.argv:
        compare("Ten times the branch stacks", ON_BRANCHES, benchmark_input(10), runs=1)


if __name__ == "__main__":
    main()
