#!/usr/bin/env python3
"""diff beside perf, on live recordings of a program before and after one function became slower."""
import json
import random
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from counters import TARGET, repeat
from harness import BSDECODE, Timing, against_perf, cached, measure, show, verdict

USUAL_SAMPLES = 250_000  # a minute of one core, at perf's default rate
LAYERS, WIDTH, CALLEES = 8, 300, 3
SLOWED = "f1_0"

# perf diff compares only a function's own samples. These give one side's figures, for a script
# to join; the join is not timed.
PEERS = {
    "--view tree": "--no-children --sort comm --call-graph graph,0,caller",
    "--inclusive": "--children --sort dso,sym --call-graph none",
}


def source() -> str:
    """Each function spins, and calls one of a few in the next layer, chosen as it runs."""
    chance = random.Random(1)
    text = ["#include <stdlib.h>", "static int times;"]
    for layer in reversed(range(LAYERS)):
        for number in range(WIDTH):
            name = f"f{layer}_{number}"
            callees = ", ".join(f"f{layer + 1}_{n}" for n in chance.sample(range(WIDTH), CALLEES))
            calls = "" if layer + 1 == LAYERS else (
                f"static void (*const next[])(void) = {{{callees}}};"
                f"for (int i = {'times' if name == SLOWED else 1}; i; i--) "
                f"next[rand() % {CALLEES}]();")
            text.append(f"void {name}(void) {{ for (volatile int i = 0; i < 2000; i++); {calls} }}")
    requests = "".join(f"f1_{number}();" for number in range(10))
    return "\n".join([*text, "int main(int argc, char **argv) { times = atoi(argv[1]);",
                      f"for (int i = 0; i < 20000; i++) {{ {requests} }} }}"])


def build(path: Path) -> None:
    subprocess.run(["cc", "-fno-omit-frame-pointer", "-xc", "-", "-o", path],
                   input=source().encode(), check=True)


def recorder(times: int) -> Callable[[Path], None]:
    def record(path: Path) -> None:
        subprocess.run(["perf", "record", "-q", "-N", "-g", "-m", "4096", "-F", "20000", "-e",
                        "cpu-clock", "-o", path, cached("diff-workload", build), str(times)],
                       check=True)
    return record


def side(times: int, samples: int) -> Path:
    live = cached(f"diff-{times}-live.data", recorder(times))
    return cached(f"diff-{times}-{samples}.data", lambda path: repeat(live, path, samples, 0))


def pair(samples: int) -> list[Path]:
    return [side(1, samples), side(3, samples * 6 // 5)]


def check_answer(command: list[str | Path]) -> None:
    rows = json.loads(subprocess.run([*command, "--format=json"], capture_output=True,
                                     check=True).stdout)["rows"]
    first = next((row for row in rows if row.get("cause") == 1), rows[0])
    print(f"{len(rows):,} rows, led by {first.get('symbol')}")
    if first.get("symbol") != SLOWED:
        sys.exit(f"the function that became slower is {SLOWED}")


def measure_peer(words: str, paths: list[Path], runs: int) -> Timing:
    old, new = (measure(["perf", "report", "--stdio", "--no-inline", *words.split(), "-f", "-i",
                         path], runs) for path in paths)
    return Timing(old.seconds + new.seconds, old.cpu_seconds + new.cpu_seconds,
                  max(old.megabytes, new.megabytes))


def compare_with_perf_diff(paths: list[Path]) -> None:
    """Its answer is that of the functions view. A tree is more work, and names the cause."""
    peer = measure(["perf", "diff", "--period", "--sort", "dso,sym", "-f", *paths], 3)
    show("perf diff --period", peer)
    for view in ("functions", "tree"):
        command = [BSDECODE, "diff", "--absolute", "--view", view, "--no-inline"]
        ours = measure([*command, *paths])
        show(" ".join(command[1:]), ours, against_perf(ours, peer, TARGET))


def main() -> None:
    usual, large = pair(USUAL_SAMPLES), pair(10 * USUAL_SAMPLES)
    for label, paths in (("usual", usual), ("tenfold", large)):
        print(f"the {label} size")
        compare_with_perf_diff(paths)
    for words, peer_words in PEERS.items():
        inlined = [BSDECODE, "diff", "--absolute", *words.split()]
        command = [*inlined, "--no-inline"]  # like perf
        check_answer([*command, *usual])
        peer, large_peer = measure_peer(peer_words, usual, 3), measure_peer(peer_words, large, 1)
        ours, tenfold = measure([*command, *usual], 9), measure([*command, *large], 3)
        time, memory = tenfold.seconds / ours.seconds, tenfold.megabytes / ours.megabytes
        show("perf report of each side", peer, peer_words)
        show("  on ten times as much", large_peer)
        show(" ".join(command[1:]), ours, against_perf(ours, peer, TARGET))
        show("  on ten times as much", tenfold,
             f"{against_perf(tenfold, large_peer, TARGET)}; "
             f"{verdict(f'{time:.1f}x the time', time <= 12)}; "
             f"{verdict(f'{memory:.2f}x the memory', memory <= 1.25)}")
        show("  without --no-inline", measure([*inlined, *usual]))


if __name__ == "__main__":
    main()
