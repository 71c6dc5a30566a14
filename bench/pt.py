"""Intel PT: events and flow beside libipt's loops, and the listing and the flow beside perf.

The inputs are those of pt_traces.py. The peers are timed on a part of each, and rates are compared.
"""
from __future__ import annotations

import subprocess
from pathlib import Path

from harness import BSDECODE, ROOT, WORK, Command, Timing, cached, measure, show, verdict
from pt_traces import raw_trace, recording, stepped

MEGABYTES, SMALL_MEGABYTES, BLOCK_MEGABYTES, PERF_MEGABYTES = 256, 64, 16, 4


def rate(timing: Timing, path: Path) -> float:
    return path.stat().st_size / 1e6 / timing.seconds


def compare(arguments: list[str], peer_name: str, peer: Command, peer_input: Path,
            target: int) -> None:
    theirs = measure([*peer, peer_input], runs=3)
    peer_rate = rate(theirs, peer_input)
    show(peer_name, theirs, f"{peer_rate:.1f} MB/s")
    label, whole = " ".join(arguments), recording("demo", MEGABYTES)
    ours = measure([BSDECODE, *arguments, whole], runs=3)
    ratio = rate(ours, whole) / peer_rate
    show(label, ours, verdict(f"{rate(ours, whole):.0f} MB/s, {ratio:.1f} times; target {target}",
                              ratio >= target))
    alone = measure([BSDECODE, *arguments, "--jobs", "1", whole], runs=1)
    show(f"{label} --jobs 1", alone, f"{rate(alone, whole) / peer_rate:.1f} times")
    small = measure([BSDECODE, *arguments, recording("demo", SMALL_MEGABYTES)], runs=1)
    show(f"{label}, on {SMALL_MEGABYTES} MB", small,
         verdict("memory does not grow", ours.megabytes < 1.5 * small.megabytes))


def compare_with_block_decoder(peer: Path, program: str) -> None:
    """One core each, by CPU time. libipt only walks, and the rewrite that it needs is not timed."""
    def rewrite(path: Path) -> None:
        subprocess.run([peer, "rewrite", raw_trace(program, BLOCK_MEGABYTES), path], check=True)
    raw = cached(f"pt-{program}-{BLOCK_MEGABYTES}-rewritten.pt", rewrite)
    code = [str(word) for each in stepped(program).trace.mappings
            for word in (each.path, each.pgoff, each.end - each.start, each.start)]
    theirs = measure([peer, "walk", raw, *code], runs=3)
    peer_rate = raw.stat().st_size / 1e6 / theirs.cpu_seconds
    show(f"{program}: pt_blk_next loop", theirs, f"{peer_rate:.1f} MB/s")
    report = [BSDECODE, "report", "--view", "branches", "--jobs", "1"]
    whole = recording(program, MEGABYTES)
    ours = measure([*report, whole], runs=3)
    our_rate = whole.stat().st_size / 1e6 / ours.cpu_seconds
    show(f"{program}: report --view branches --jobs 1", ours,
         verdict(f"{our_rate:.0f} MB/s, {our_rate / peer_rate:.1f} times; target 10",
                 our_rate >= 10 * peer_rate))
    small = measure([*report, recording(program, SMALL_MEGABYTES)], runs=1)
    show(f"{program}: the same on {SMALL_MEGABYTES} MB", small,
         verdict("memory does not grow", ours.megabytes < 1.5 * small.megabytes))


def main() -> None:
    raw, part = raw_trace("demo", MEGABYTES), recording("demo", PERF_MEGABYTES)
    peer = WORK / "pt_peer"
    subprocess.run(["cc", "-O2", ROOT / "bench" / "pt_peer.c", "-lipt", "-o", peer], check=True)
    compare(["report", "--view", "interrupts"], "pt_pkt_next loop", [peer, "count"], raw, 3)
    compare(["dump", "--pt", "--packets"], "perf script -D", ["perf", "script", "-D", "-i"],
            part, 30)
    compare(["report", "--view", "branches"], "perf script --itrace=b",
            ["perf", "script", "--itrace=b", "-i"], part, 5)
    for program in ("gzip", "perl"):
        compare_with_block_decoder(peer, program)


if __name__ == "__main__":
    main()
