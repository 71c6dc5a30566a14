"""Small recordings whose figures are known in advance, for tests of diff and of HTML reports."""

import random
from pathlib import Path
from typing import Mapping, Sequence

from .perfdata import BASIC, Branch, Context, Recording, Sample
from .pt import CYC, EVENT, TIMED, Packets, pt_recording

BASE = 0x400000
FUNCTION_SIZE = 0x100


class Build:
    """A program with these functions, in this order. Its symbols are a JIT map in `folder`."""

    def __init__(self, folder: Path, functions: Sequence[str], pid: int) -> None:
        self.pid = pid
        self.addresses = {name: BASE + FUNCTION_SIZE * i for i, name in enumerate(functions)}
        self.path = folder / f"perf-{pid}.data"
        self.map = folder / f"perf-{pid}.map"
        self.map.write_text("".join(f"{address:x} {FUNCTION_SIZE:x} {name}\n"
                                    for name, address in self.addresses.items()),
                            errors="surrogateescape")
        self.binary = f"--binary={self.map}"

    def _start(self, events: Sequence[str], fields: int = 0) -> Recording:
        recording = Recording()
        for event in events:
            recording.event(event, BASIC | Sample.PERIOD | Sample.IDENTIFIER | fields)
        recording.comm("app", pid=self.pid)
        recording.mmap2(BASE, FUNCTION_SIZE * len(self.addresses), "//anon", pid=self.pid)
        return recording

    def samples(self, events: Mapping[str, Mapping[str, int]]) -> Path:
        """So many samples of each event in each function."""
        recording = self._start(list(events))
        for event, counts in zip(recording.events, events.values()):
            for name, count in counts.items():
                for _ in range(count):
                    recording.sample(event, ip=self.addresses[name] + 4, period=10, pid=self.pid)
        return recording.write(self.path)

    def loops(self, counts: Mapping[str, int], depth: int = 16) -> Path:
        """So many samples in each function, whose branches all lie in that function."""
        recording = self._start(["cycles"], Sample.BRANCH_STACK)
        for name, count in counts.items():
            start = self.addresses[name]
            stack = [Branch(start + 0x20, start + 0x30), Branch(start + 0x40, start + 0x10)]
            for _ in range(count):
                recording.sample(ip=start, branches=stack * (depth // 2), pid=self.pid)
        return recording.write(self.path)

    def stacks(self, counts: Mapping[tuple[str, ...], int], event: str = "cycles",
               period: int = 10) -> Path:
        """So many samples with each call chain, outermost function first."""
        recording = self._start([event], Sample.CALLCHAIN)
        for names, count in counts.items():
            chain = [self.addresses[name] + 4 for name in reversed(names)]
            for _ in range(count):
                recording.sample(ip=chain[0], callchain=[Context.USER, *chain], period=period,
                                 pid=self.pid)
        return recording.write(self.path)


def drawn(weights: Mapping[str, float], count: int, seed: int) -> dict[str, int]:
    """The counts of a random run of a program that spends its time by `weights`."""
    names = random.Random(seed).choices(list(weights), list(weights.values()), k=count)
    return {name: names.count(name) for name in weights}


def interrupts(path: Path, spans: Sequence[tuple[int, int]]) -> Path:
    """A PT trace of (vector, nanoseconds), with interrupts off meanwhile, 1 us apart."""
    trace = Packets()
    trace.psb(0x401000)
    for vector, nanoseconds in spans:
        trace.wait(2000)
        trace.interrupt(vector, 0x401000)
        trace.interrupt_flag(False, 0x402000 + vector)
        trace.wait(2 * nanoseconds)
        trace.interrupt_flag(True, 0x403000)
        trace.iret(0x403001)
    return pt_recording(trace.data, EVENT | TIMED | CYC).write(path)
