"""The true calls of a single-stepped run, and that run as a trace that knows when each step was.

The truth comes from the stack pointer, which a trace does not have: a call is over at the first
branch after which its return address is no longer on the stack.
"""

import bisect
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .perfrecords import PID
from .pt import BRANCH, CYC, EVENT, FUP, PGD, PGE, TIMED, Packets, perf_time, pt_recording
from .ptflow import Encoder, Style, flow_recording
from .trace import TESTS, Flow, Step, Trace

SOURCE = TESTS / "tracer" / "calls.cc"
OWN = {"main", "__x86_indirect_thunk_rax",
       *re.findall(r"^FUNCTION .* (\w+)\(.*\)$", SOURCE.read_text(), re.MULTILINE)}
WITHOUT_PACKET = (Flow.OTHER, Flow.JUMP, Flow.CALL)
CHUNK_SIZE = 256 << 10
# With one branch to a TNT packet, CYC packets time each.
BY_CYCLES = Style(TIMED | CYC, event_spacing=400, psb_spacing=256, tnt_limit=1)
BY_MTC = Style(TIMED, event_spacing=0, psb_spacing=128)


def build_calls(output: Path) -> Path:
    subprocess.run(["g++", "-O2", "-fno-pie", "-no-pie", "-fcf-protection=none", "-Wl,-z,lazy",
                    "-static-libstdc++", "-static-libgcc", SOURCE, "-o", output], check=True)
    return output


@dataclass
class Call:
    name: str | None  # None outside the program's own file
    slot: int  # where its return address is
    begin: int  # the step that entered it
    end: int | None = None  # the step that ended it
    callers: list[str | None] = field(default_factory=list)
    steps: int = 0  # its own


class Functions:
    def __init__(self, binary: Path) -> None:
        listing = subprocess.run(["nm", "--synthetic", "--defined-only", "-n", binary], text=True,
                                 stdout=subprocess.PIPE, check=True).stdout
        self.names = {int(address, 16): name for address, kind, name in
                      map(str.split, listing.splitlines()) if kind in "TtWw"}
        self.starts = sorted(self.names)

    def is_entered(self, step: Step) -> bool:
        start = self.starts[bisect.bisect(self.starts, step.address) - 1]
        return ".cold" not in self.names.get(step.next, ".cold") and step.next != start


def true_calls(trace: Trace) -> list[Call]:
    """In the order in which they began."""
    functions, calls, stack = Functions(trace.binary), [], list[Call]()
    for index, (step, after) in enumerate(zip(trace.steps, trace.steps[1:])):
        if stack and step.flow is not Flow.SIGNAL:
            stack[-1].steps += 1
        if not step.is_taken_branch and step.flow is not Flow.SIGNAL:
            continue
        while stack and stack[-1].slot < after.stack_pointer:
            stack.pop().end = index
        if step.flow not in (Flow.CALL, Flow.INDIRECT_CALL, Flow.SIGNAL):
            if not (stack and stack[-1].slot == after.stack_pointer and functions.is_entered(step)):
                continue
            stack.pop().end = index
        calls.append(Call(functions.names.get(step.next), after.stack_pointer, index,
                          callers=[call.name for call in stack]))
        stack.append(calls[-1])
    return calls


class Instant(NamedTuple):
    """When a step ended, and the latest time before that which the packets of a branch show."""

    shown: int
    true: int


class WholeAddressPackets(Packets):
    """perf 6.1 can misread the first address after a PSB if that is shortened."""

    def ip(self, opcode: int, address: int | None) -> None:
        self.flush()
        self.last_ip = self.last_ip or 1 << 62
        super().ip(opcode, address)


class TimedEncoder(Encoder):
    """Also knows signals, and can pad the trace so that a short run spans many chunks."""

    def __init__(self, style: Style, padding: int = 0) -> None:
        super().__init__(style)
        self.packets = WholeAddressPackets(style.timing)
        self.padding = padding
        self.instants: list[Instant] = []
        self.shown = self.packets.tsc
        self.is_in_kernel = False

    def play(self, steps: list[Step]) -> None:
        """Goes on with a run whose tracing is off, and turns it off again."""
        if not self.packets.data:
            self._psb(None)
        self.packets.ip(PGE, steps[0].address)
        self.shown = self.packets.shown_tsc
        for step, after in zip(steps, [*steps[1:], None]):
            if not self.is_in_kernel:
                self._before(step)
            self._take(step, after)
        if steps[-1].next:
            self.packets.ip(FUP, steps[-1].next)
            self.packets.ip(PGD, None)

    def _before(self, step: Step) -> None:
        if len(self.packets.data) >= self.next_psb:
            self.packets.add(bytes(self.padding))
            self._psb(step.address)
        if self.style.event_spacing and self.random.random() * self.style.event_spacing < 1:
            self._inject(step.address)

    def _take(self, step: Step, after: Step | None) -> None:
        packets = self.packets
        packets.wait(2)
        if step.flow is Flow.SIGNAL:
            if not self.is_in_kernel:
                packets.ip(FUP, step.address)
                packets.ip(PGD, None)
            packets.wait(500)
            packets.ip(PGE, step.next)
            self.is_in_kernel = False
        elif step.flow is Flow.SYSCALL and after and after.flow is Flow.SIGNAL:
            packets.ip(PGD, None)
            self.is_in_kernel = True
        else:
            self._execute(step)
        if step.flow not in WITHOUT_PACKET:
            self.shown = packets.shown_tsc
        self.instants.append(Instant(perf_time(self.shown), perf_time(packets.tsc)))


@dataclass(frozen=True)
class Run:
    """A recording, and for each of its threads the instants of the steps from `first` on."""

    path: Path
    instants: dict[int, list[Instant]]
    first: int = 0

    def span(self, call: Call, tid: int = PID) -> tuple[Instant, Instant]:
        assert call.end is not None
        instants = self.instants[tid]
        return instants[call.begin - self.first], instants[call.end - self.first]


def one_thread(trace: Trace, path: Path, style: Style, first: int = 0) -> Run:
    encoder = TimedEncoder(style, CHUNK_SIZE // 4)
    encoder.play(trace.steps[first:])
    flow_recording(trace, encoder.packets.data, style.timing).write(path)
    return Run(path, {PID: encoder.instants}, first)


def two_threads(trace: Trace, path: Path, style: Style) -> Run:
    """Both make the whole run, side by side on two CPUs, which they swap every so often."""
    recording = pt_recording(None, BRANCH | EVENT | style.timing, per_cpu=True)
    recording.fork(PID, tid=PID + 1)
    for mapping in trace.mappings:
        recording.mmap2(mapping.start, mapping.end - mapping.start, str(mapping.path),
                        mapping.pgoff)
    cpus = [TimedEncoder(style, CHUNK_SIZE // 4) for _ in range(2)]
    instants: dict[int, list[Instant]] = {PID: [], PID + 1: []}
    cuts = [index for index in range(0, len(trace.steps), 701)
            if trace.steps[index].flow is not Flow.SIGNAL]
    for turn, (first, end) in enumerate(zip(cuts, [*cuts[1:], len(trace.steps)])):
        now = max(encoder.packets.tsc for encoder in cpus) + 1000
        for cpu, encoder in enumerate(cpus):
            tid = PID + (cpu + turn) % 2
            recording.switch(other=(0, 0), tid=tid, cpu=cpu, time=perf_time(now))
            encoder.packets.wait(now + 1000 - encoder.packets.tsc)
            encoder.instants = instants[tid]
            encoder.play(trace.steps[first:end])
    for cpu, encoder in enumerate(cpus):
        recording.auxtrace(bytes(encoder.packets.data), reference=1, idx=cpu, cpu=cpu)
    return Run(recording.write(path), instants)
