"""Encodes a single-stepped run as Intel PT would trace it in user mode, with invented events."""

import random
from dataclasses import dataclass

from .perfdata import Recording
from .pt import BRANCH, CYC, EVENT, PGD, PGE, TIMED, TIP, Cfe, Packets, pt_recording
from .trace import Flow, Step, Trace

RETURN_STACK = 64
FAULT_AREA = 0x7f0012340000
INDIRECT = (Flow.INDIRECT_CALL, Flow.INDIRECT_JUMP)


@dataclass(frozen=True)
class Style:
    timing: int = TIMED | CYC
    event_spacing: int = 40  # instructions, on average; 0 for no events
    psb_spacing: int = 2048  # bytes
    tnt_limit: int = 6
    compress_returns: bool = True
    defer_tips: bool = False
    runs: int = 1  # of the program, one after the other


class Encoder:
    def __init__(self, style: Style) -> None:
        self.style = style
        self.packets = Packets(style.timing)
        self.random = random.Random(1)
        self.returns: list[int] = []
        self.next_psb = 0

    def run(self, steps: list[Step]) -> None:
        packets, spacing = self.packets, self.style.event_spacing
        self._psb(None)
        packets.ip(PGE, steps[0].address)
        for step in steps:
            if len(packets.data) >= self.next_psb:
                self._psb(step.address)
            if spacing and self.random.random() * spacing < 1:
                self._inject(step.address)
            packets.wait(1)
            self._execute(step)

    def _psb(self, ip: int | None) -> None:
        self.packets.psb(ip)
        self.returns.clear()
        self.next_psb = len(self.packets.data) + self.style.psb_spacing

    def _execute(self, step: Step) -> None:
        packets = self.packets
        if step.flow in (Flow.CALL, Flow.INDIRECT_CALL) and step.next != step.end:
            self.returns = self.returns[1 - RETURN_STACK:] + [step.end]
        expected = self.returns.pop() if step.flow is Flow.RETURN and self.returns else None
        if step.flow in (Flow.TAKEN, Flow.NOT_TAKEN):
            packets.tnt(step.flow is Flow.TAKEN, self.style.tnt_limit)
        elif step.next == expected and self.style.compress_returns:
            packets.tnt(True, self.style.tnt_limit)
        elif step.flow in INDIRECT and self.style.defer_tips and packets.outcomes:
            packets.deferred.append(step.next)
        elif step.flow in (Flow.RETURN, *INDIRECT):
            packets.ip(TIP, step.next)
        elif step.flow is Flow.SYSCALL:
            packets.ip(PGD, None)
            packets.wait(300)
            if step.next:
                packets.ip(PGE, step.next)

    def _inject(self, ip: int) -> None:
        packets, choose = self.packets, self.random.choice
        kind = choose(["interrupt", "interrupt", "fault", "exit", "flag"])
        if kind == "flag":
            packets.interrupt_flag(not packets.interrupts_on, ip)
            return
        if kind == "exit":
            packets.cfe(Cfe.VMEXIT, ip, vector=None, owns_fup=False, exit_qualification=0x181,
                        exit_reason=choose([1, 12, 48]))
        elif kind == "fault":
            packets.cfe(Cfe.INTR, ip, vector=14, owns_fup=False,
                        fault_address=FAULT_AREA + self.random.randrange(0x4000))
        else:
            packets.cfe(Cfe.INTR, ip, vector=choose([33, 236, 253]), owns_fup=False)
        packets.ip(PGD, None)
        packets.wait(self.random.randrange(200, 2000))
        if self.random.random() < 0.1:
            packets.interrupt(2)
            packets.wait(self.random.randrange(100, 900))
            packets.iret()
        packets.cfe(Cfe.VMENTRY if kind == "exit" else Cfe.IRET)
        packets.ip(PGE, ip)


def encode(trace: Trace, style: Style = Style()) -> Packets:
    encoder = Encoder(style)
    for _ in range(style.runs):
        encoder.run(trace.steps)
    return encoder.packets


def flow_recording(trace: Trace, data: bytes | bytearray | None, timing: int = TIMED | CYC, *,
                   snapshots: bool = False) -> Recording:
    """A per-thread recording that has the run's mappings."""
    recording = pt_recording(None, BRANCH | EVENT | timing, snapshots=snapshots)
    for mapping in trace.mappings:
        recording.mmap2(mapping.start, mapping.end - mapping.start, str(mapping.path),
                        mapping.pgoff)
    if data is not None:
        recording.auxtrace(bytes(data), reference=1)
    return recording
