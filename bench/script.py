#!/usr/bin/env python3
"""`script` beside perf's, on 412 MB of branch stacks over a large library."""
import argparse
import subprocess
from itertools import zip_longest

from branches import benchmark_input, perf_script
from harness import BSDECODE, Command, measure, show, verdict


def same_branches(ours: Command, peer: Command) -> bool:
    """Word for word, apart from the empty speculation that perf 6.1 does not print."""
    with (subprocess.Popen(ours, stdout=subprocess.PIPE) as left,
          subprocess.Popen(peer, stdout=subprocess.PIPE) as right):
        assert left.stdout and right.stdout
        return all(a.replace(b"/- ", b" ").split() == b.replace(b"/- ", b" ").split()
                   for a, b in zip_longest(left.stdout, right.stdout, fillvalue=b""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only -F pid,ip,brstack")
    quick = parser.parse_args().quick
    path = benchmark_input()
    script: Command = [BSDECODE, *perf_script(path)[1:]]

    cat, peer, ours = measure(["cat", path]), measure(perf_script(path), 3), measure(script, 11)
    alone = measure([*script, "--jobs=1"], 11)
    ratio = peer.seconds / ours.seconds
    show("cat", cat)
    show("perf script -F pid,ip,brstack", peer)
    show("bsdecode script -F pid,ip,brstack", ours,
         f"{verdict(f'{ratio:.1f}x perf, target 40', ratio >= 40)}; "
         f"{verdict('memory target 200 MB', ours.megabytes <= 200)}; "
         f"{ours.seconds / cat.seconds:.1f}x the time of cat")
    show("  with --jobs 1", alone, f"{peer.seconds / alone.seconds:.1f}x perf")
    if quick:
        return
    for flags in (["-F", "+pid"], ["-F", "ip,brstacksym"]):
        words = ["script", *flags, "-f", "-i", str(path)]
        peer, ours = measure(["perf", *words], 1), measure([BSDECODE, *words], 3)
        show(" ".join(["perf script", *flags]), peer)
        show(" ".join(["bsdecode script", *flags]), ours,
             f"{peer.seconds / ours.seconds:.1f}x perf")
    print(verdict("every branch is printed as perf prints it",
                  same_branches(script, perf_script(path))))


if __name__ == "__main__":
    main()
