#!/usr/bin/env python3
"""The offcpu view beside perf, on live recordings of threads that hand a byte to and fro.

Recording sched_switch needs root.
"""
import argparse
import json
import subprocess
from collections.abc import Callable
from pathlib import Path

from counters import TARGET
from harness import BSDECODE, Command, against_perf, cached, measure, show, verdict

# Each round, a thread waits at the end of one of 256 stacks.
PROGRAM = r"""
#include <stdlib.h>
#include <unistd.h>
static int from, to;
void descend(unsigned path, int depth);
void left(unsigned path, int depth) { descend(path, depth); }
void right(unsigned path, int depth) { descend(path, depth); }
void descend(unsigned path, int depth)
{
    char byte = 0;
    if (depth)
        (path & 1 ? left : right)(path >> 1, depth - 1);
    else if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
        exit(0);
}
int main(int argc, char **argv)
{
    int there[2], back[2];
    if (pipe(there) || pipe(back))
        return 1;
    int is_child = !fork();
    from = is_child ? there[0] : back[0], to = is_child ? back[1] : there[1];
    for (unsigned round = atoi(argv[1]); round; round--)
        descend(round, 8);
}
"""
SOURCES = {
    "records": ["-e", "context-switches/period=1/", "--switch-events"],
    "tracepoint": ["-a", "-e", "sched:sched_switch"],
}


def build(path: Path) -> None:
    subprocess.run(["gcc", "-xc", "-", "-fno-omit-frame-pointer", "-o", path],
                   input=PROGRAM.encode(), check=True)


def recorder(source: str, rounds: int) -> Callable[[Path], None]:
    def record(path: Path) -> None:
        subprocess.run(["perf", "record", "-q", "-N", "-g", "-m", "2048", *SOURCES[source],
                        "-o", path, "taskset", "-c", "0", cached("pingpong", build), str(rounds)],
                       check=True)
    return record


def peer_of(source: str, path: Path) -> Command:
    """perf has no report of waits by stack. These print each wait's stack, for a script to sum."""
    if source == "tracepoint":
        return ["perf", "sched", "timehist", "--max-stack", "127", "-f", "-i", path]
    return ["perf", "script", "--show-switch-events", "--no-inline", "-F", "tid,time,ip,sym", "-f",
            "-i", path]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100_000,
                        help="of the smaller recording; the default is as many switches as a busy "
                             "server makes in ten seconds")
    rounds = parser.parse_args().rounds
    view = [BSDECODE, "report", "--view=offcpu"]
    for source in SOURCES:
        small, large = (cached(f"offcpu-{source}-{count}.data", recorder(source, count))
                        for count in (rounds, 10 * rounds))
        rows = json.loads(subprocess.run([*view, "--format=json", small], capture_output=True,
                                         check=True).stdout)["rows"]
        print(f"{source}: {small.stat().st_size / 1e6:.0f} MB, "
              f"{sum(row['count'] for row in rows):,} waits in {len(rows):,} stacks")
        peer, large_peer = measure(peer_of(source, small), 3), measure(peer_of(source, large), 1)
        show(" ".join(map(str, peer_of(source, small)[:3])), peer)
        show("  on the larger", large_peer)
        for inlined in (view, [BSDECODE, "export", "--to=folded", "--event=offcpu-time"]):
            command = [*inlined, "--no-inline"]  # like the peers
            ours, tenfold = measure([*command, small], 9), measure([*command, large], 3)
            growth = large.stat().st_size / small.stat().st_size
            time, memory = tenfold.seconds / ours.seconds, tenfold.megabytes / ours.megabytes
            show(" ".join(command[1:]), ours, against_perf(ours, peer, TARGET))
            show(f"  on {growth:.1f} times as much", tenfold,
                 f"{against_perf(tenfold, large_peer, TARGET)}; "
                 f"{verdict(f'{time:.1f}x the time', time <= 1.2 * growth)}; "
                 f"{verdict(f'{memory:.2f}x the memory', memory <= 1.25)}")
            show("  the smaller without --no-inline", measure([*inlined, small]))


if __name__ == "__main__":
    main()
