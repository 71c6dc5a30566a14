"""Intel PT recordings of real programs, for the benchmarks.

A program is single-stepped once, its run is encoded as perf's default settings would record it,
with TSC and MTC packets, and that is repeated, with the clock running on, to the size asked for.
"""
from __future__ import annotations

import functools
import pickle
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness import ROOT, WORK, cached

sys.path.insert(0, str(ROOT / "tests"))
from support.pt import PSB, START_TSC, TIMED, TSC_PER_CRYSTAL, little  # noqa: E402
from support.ptflow import Style, encode, flow_recording  # noqa: E402
from support.trace import Trace, build_tracer, trace_program  # noqa: E402

TEXT = "/usr/share/common-licenses/GPL-3"
COUNT_WORDS = "while (<>) { $n{lc $_}++ for /\\w+/g; last if $. == 80 } print for sort keys %n"
PLAIN = Style(TIMED, event_spacing=0, psb_spacing=16 << 10)
PROGRAMS = {
    # Far more events than a real machine has, which is the harder case for the event views.
    "demo": ([str(ROOT / "testdata" / "demo" / "demo")],
             replace(PLAIN, event_spacing=5000, runs=8)),
    # Branches that depend on the data, in a few loops.
    "gzip": (["/usr/bin/gzip", "--keep", "--force", str(WORK / "pt-text")], PLAIN),
    # Much code, with many calls and indirect branches.
    "perl": (["/usr/bin/perl", "-e", COUNT_WORDS, TEXT], PLAIN),
}
RECORD_SIZE = 1 << 20
# After this many ticks, TMA and MTC packets have the same values again.
CLOCK_CYCLE = TSC_PER_CRYSTAL << 16


@dataclass(frozen=True)
class Run:
    trace: Trace  # without its steps
    data: bytes
    ticks: int
    instructions: int


@functools.cache
def stepped(program: str) -> Run:
    def make(path: Path) -> None:
        (binary, *arguments), style = PROGRAMS[program]
        (WORK / "pt-text").write_bytes(Path(TEXT).read_bytes()[:24000])
        trace = trace_program(build_tracer(WORK), Path(binary), *arguments)
        packets = encode(trace, style)
        path.write_bytes(pickle.dumps(Run(replace(trace, steps=[]), bytes(packets.data),
                                          packets.tsc - START_TSC, len(trace.steps) * style.runs)))
    run: Run = pickle.loads(cached(f"pt-{program}.run", make).read_bytes())
    return run


def repeats(program: str, megabytes: int) -> Iterator[bytes]:
    run = stepped(program)
    clocks = [found.end() for found in re.finditer(re.escape(PSB + b"\x19"), run.data)]
    period = (run.ticks // CLOCK_CYCLE + 1) * CLOCK_CYCLE
    data = bytearray(run.data)
    for _ in range(-(-megabytes * 10**6 // len(data))):
        yield bytes(data)
        for at in clocks:
            data[at:at + 7] = little(int.from_bytes(data[at:at + 7], "little") + period, 7)


def raw_trace(program: str, megabytes: int) -> Path:
    def make(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(repeats(program, megabytes))
    return cached(f"pt-{program}-{megabytes}.pt", make)


def recording(program: str, megabytes: int) -> Path:
    def make(path: Path) -> None:
        data = b"".join(repeats(program, megabytes))
        made = flow_recording(stepped(program).trace, None, TIMED)
        for offset in range(0, len(data), RECORD_SIZE):
            made.auxtrace(data[offset:offset + RECORD_SIZE], offset=offset, reference=1)
        made.write(path)
    return cached(f"pt-{program}-{megabytes}.data", make)
