#!/usr/bin/env python3
"""The BOLT, LLVM and edge table exports, beside the perf script that they replace."""
import subprocess

from branches import LIBRARY, benchmark_input, digest, perf_script
from harness import BSDECODE, WORK, Command, measure, show, verdict


def export(kind: str) -> Command:
    return [BSDECODE, "export", "--to", kind, "--binary", LIBRARY]


def main() -> None:
    path = benchmark_input()
    peer, ours = measure(perf_script(path), 3), measure([*export("bolt"), path], 11)
    ratio = peer.seconds / ours.seconds
    show("perf script -F pid,ip,brstack", peer)
    show("bsdecode export --to bolt", ours,
         f"{verdict(f'{ratio:.1f}x perf script, target 15', ratio >= 15)}; "
         f"{verdict('memory target 200 MB', ours.megabytes <= 200)}")
    many = measure([*export("bolt"), "--jobs=8", path], 3)
    show("  with --jobs 8", many, verdict("memory target 200 MB", many.megabytes <= 200))
    for kind in ("llvm", "edges"):
        timing = measure([*export(kind), path])
        show(f"bsdecode export --to {kind}", timing,
             f"{peer.seconds / timing.seconds:.1f}x perf script")

    table = WORK / "llvm.edges.csv"
    subprocess.run([*export("edges"), "-o", table, path], capture_output=True, check=True)
    show(f"--to bolt from that table of {table.stat().st_size / 1e6:.0f} MB",
         measure([*export("bolt"), table]))
    digests = {digest([*export("bolt"), f"--jobs={jobs}", source])
               for jobs, source in ((1, path), (2, path), (7, path), (2, table))}
    table.unlink()
    print(verdict("one profile for --jobs 1, 2 and 7, and from the table", len(digests) == 1))


if __name__ == "__main__":
    main()
