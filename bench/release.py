#!/usr/bin/env python3
"""Each command beside an earlier build of bsdecode, on the input of branches.py."""
import argparse

from branches import LIBRARY, benchmark_input
from harness import BSDECODE, run_once, show, verdict

VIEWS = ("functions", "branches", "mispredicts", "blocks", "calls", "paths")
COMMANDS = [
    "info", "report", "report --format html",
    *(f"report --view {view}" for view in VIEWS),
    *(f"export --to {kind}" for kind in ("bolt", "edges", "folded", "pprof")),
    "script", "script -F pid,ip,brstack", "script -F ip,brstacksym", "dump --format jsonl",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="the earlier build's executable")
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    path = benchmark_input()
    for command in COMMANDS:
        words = [*command.split(), *([f"--binary={LIBRARY}"] if "bolt" in command else [])]
        # The two take turns, so that a busy spell of the host slows both.
        pairs = [[run_once([program, *words, path]) for program in (arguments.earlier, BSDECODE)]
                 for _ in range(arguments.runs)]
        pairs.sort(key=lambda pair: pair[1].seconds / pair[0].seconds)
        earlier, ours = pairs[len(pairs) // 2]
        ratio, target = ours.seconds / earlier.seconds, 0.5 if "html" in command else 1.1
        show(f"bsdecode {command}", ours,
             verdict(f"{ratio:.2f}x the earlier time, target {target}", ratio <= target))


if __name__ == "__main__":
    main()
