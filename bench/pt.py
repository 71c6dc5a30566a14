"""Intel PT: events and flow beside libipt's loops, and the listing and the flow beside perf.

The input is the single-stepped demo program, encoded as perf's default settings and Event Trace
would record it, and repeated. perf is timed on a part of it, and rates are compared.
"""
from __future__ import annotations

import functools
import subprocess
import sys
from pathlib import Path

from harness import BSDECODE, ROOT, WORK, Command, Timing, cached, measure, show, verdict

sys.path.insert(0, str(ROOT / "tests"))
from support.pt import TIMED  # noqa: E402
from support.ptflow import Style, encode, flow_recording  # noqa: E402
from support.trace import Trace, build_tracer, trace_program  # noqa: E402

MEGABYTES, SMALL_MEGABYTES, BLOCK_MEGABYTES, PERF_MEGABYTES = 256, 64, 16, 4
RECORD_SIZE = 1 << 20
# Far more events than a real machine has, which is the harder case.
STYLE = Style(TIMED, event_spacing=5000, psb_spacing=16 << 10, runs=8)


@functools.cache
def demo() -> tuple[Trace, bytes]:
    run = trace_program(build_tracer(WORK), ROOT / "testdata" / "demo" / "demo")
    return run, bytes(encode(run, STYLE).data)


def packets(megabytes: int) -> bytes:
    segment = demo()[1]
    return segment * -(-megabytes * 10**6 // len(segment))


def raw_trace(megabytes: int) -> Path:
    def make(path: Path) -> None:
        path.write_bytes(packets(megabytes))
    return cached(f"pt-{megabytes}.pt", make)


def recording(megabytes: int) -> Path:
    def make(path: Path) -> None:
        data, made = packets(megabytes), flow_recording(demo()[0], None, STYLE.timing)
        for offset in range(0, len(data), RECORD_SIZE):
            made.auxtrace(data[offset:offset + RECORD_SIZE], offset=offset, reference=1)
        made.write(path)
    return cached(f"pt-{megabytes}.data", make)


def rate(timing: Timing, path: Path) -> float:
    return path.stat().st_size / 1e6 / timing.seconds


def compare(arguments: list[str], peer_name: str, peer: Command, peer_input: Path,
            target: int) -> None:
    theirs = measure([*peer, peer_input], runs=3)
    peer_rate = rate(theirs, peer_input)
    show(peer_name, theirs, f"{peer_rate:.1f} MB/s")
    label, whole = " ".join(arguments), recording(MEGABYTES)
    ours = measure([BSDECODE, *arguments, whole], runs=3)
    ratio = rate(ours, whole) / peer_rate
    show(label, ours, verdict(f"{rate(ours, whole):.0f} MB/s, {ratio:.1f} times; target {target}",
                              ratio >= target))
    alone = measure([BSDECODE, *arguments, "--jobs", "1", whole], runs=1)
    show(f"{label} --jobs 1", alone, f"{rate(alone, whole) / peer_rate:.1f} times")
    small = measure([BSDECODE, *arguments, recording(SMALL_MEGABYTES)], runs=1)
    show(f"{label}, on {SMALL_MEGABYTES} MB", small,
         verdict("memory does not grow", ours.megabytes < 1.5 * small.megabytes))


def compare_with_block_decoder(peer: Path) -> None:
    """One core each. libipt only walks, and the rewrite that it needs is not timed."""
    def rewrite(path: Path) -> None:
        subprocess.run([peer, "rewrite", raw_trace(BLOCK_MEGABYTES), path], check=True)
    raw, whole = cached(f"pt-{BLOCK_MEGABYTES}-rewritten.pt", rewrite), recording(BLOCK_MEGABYTES)
    code = [str(word) for each in demo()[0].mappings
            for word in (each.path, each.pgoff, each.end - each.start, each.start)]
    theirs = measure([peer, "walk", raw, *code], runs=3)
    show("pt_blk_next loop", theirs, f"{rate(theirs, raw):.1f} MB/s")
    ours = measure([BSDECODE, "report", "--view", "branches", "--jobs", "1", whole], runs=3)
    show("report --view branches --jobs 1", ours,
         f"{rate(ours, whole):.0f} MB/s, {rate(ours, whole) / rate(theirs, raw):.1f} times")


def main() -> None:
    raw, part, peer = raw_trace(MEGABYTES), recording(PERF_MEGABYTES), WORK / "pt_peer"
    subprocess.run(["cc", "-O2", ROOT / "bench" / "pt_peer.c", "-lipt", "-o", peer], check=True)
    compare(["report", "--view", "interrupts"], "pt_pkt_next loop", [peer, "count"], raw, 3)
    compare(["dump", "--pt", "--packets"], "perf script -D", ["perf", "script", "-D", "-i"],
            part, 30)
    compare(["report", "--view", "branches"], "perf script --itrace=b",
            ["perf", "script", "--itrace=b", "-i"], part, 5)
    compare_with_block_decoder(peer)


if __name__ == "__main__":
    main()
