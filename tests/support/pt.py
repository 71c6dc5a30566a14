"""Writes Intel PT packets, and a perf.data around them.

    trace = Packets()
    trace.psb(0x401000)
    trace.wait(800)
    trace.interrupt(14, 0x401001, fault_address=0x7f0012345000)
    path = pt_recording(trace.data, EVENT | TIMED).write(tmp_path / "perf.data")

`trace.events` then lists what a decoder should find. ptflow.py encodes a whole program's run.
"""

import struct
from enum import IntEnum
from typing import Any

from .perfdata import Recording, Sample

PSB = b"\x02\x82" * 8
PSBEND = b"\x02\x23"
OVF = b"\x02\xf3"
TIP, PGE, PGD, FUP = 0x0d, 0x11, 0x01, 0x1d

# perf_event_attr.config. Without BRANCH, PT turns branch tracing off.
PT, CYC, MTC, TSC, BRANCH, EVENT, NOTNT = (1 << bit for bit in (0, 1, 9, 10, 13, 31, 55))
MTC_PERIOD = 3
TIMED = TSC | MTC | MTC_PERIOD << 14
PMU_TYPE = 8
ET_EXEC, ET_CORE = 2, 4

# The TSC runs at 2 GHz, as does the core, and the crystal at a 50th of that.
TSC_PER_CRYSTAL = 50
TSC_PER_MTC = TSC_PER_CRYSTAL << MTC_PERIOD
CORE_RATIO = 24
TIME_ZERO = 10**9
START_TSC = 4_000_000
RAW_OPTIONS = ("--tsc-hz", "2000000000", "--tsc-ctc-ratio", "100/2", "--nominal-ratio", "24")


class Cfe(IntEnum):
    INTR, IRET, SMI, RSM, SIPI, INIT, VMENTRY, VMEXIT, VMEXIT_INTR, SHUTDOWN = range(1, 11)
    UINTR, UIRET, SWINTR, SYSCALL = range(12, 16)


EVENT_DATA = ("fault_address", "exit_qualification", "exit_reason")


def perf_time(tsc: int) -> int:
    return TIME_ZERO + tsc // 2


def little(value: int, size: int) -> bytes:
    return (value % (1 << 8 * size)).to_bytes(size, "little")


def code_file(code: bytes, address: int, kind: int = ET_EXEC) -> bytes:
    """An ELF file with one executable segment and nothing else."""
    header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack(
        "<HHIQQQIHHHHHH", kind, 62, 1, 0, 64, 0, 0, 64, 56, 1, 64, 0, 0)
    segment = struct.pack("<IIQQQQQQ", 1, 5, 4096, address, address, len(code), len(code), 4096)
    return (header + segment).ljust(4096, b"\0") + code


class Packets:
    """One stream. `timing` says which of TSC, MTC and CYC packets it has."""

    def __init__(self, timing: int = TIMED | CYC, tsc: int = START_TSC) -> None:
        self.timing = timing
        self.data = bytearray()
        self.events: list[dict[str, Any]] = []  # the `pt` object, with `time` and `ip` added
        self.tsc = tsc
        self.shown_tsc = tsc  # as far as the packets have told
        self.last_ip = 0
        self.interrupts_on = True
        self.outcomes: list[bool] = []
        self.deferred: list[int] = []  # targets whose TIPs wait for the TNT in hand

    def add(self, packet: bytes) -> None:
        """Adds any packet, after the branch outcomes and the cycles that come before it."""
        self.flush()
        self._cyc()
        self.data += packet

    def wait(self, ticks: int) -> None:
        end = self.tsc + ticks
        while self.timing & MTC and (edge := (self.tsc // TSC_PER_MTC + 1) * TSC_PER_MTC) <= end:
            self.tsc = edge
            self.add(b"\x59" + little(edge // TSC_PER_MTC, 1))
            self.shown_tsc = edge
        self.tsc = end

    def psb(self, ip: int | None = None) -> None:
        self.add(PSB)
        self.last_ip = 0
        if self.timing & TSC:
            self.data += b"\x19" + little(self.tsc, 7)
            self.shown_tsc = self.tsc
        if self.timing & MTC:
            crystal, fast = divmod(self.tsc, TSC_PER_CRYSTAL)
            self.data += b"\x02\x73" + little(crystal, 3)[:2] + b"\0" + little(fast, 2)
        self.data += bytes([2, 3, CORE_RATIO, 0, 0x99, 1 | self.interrupts_on << 2])
        if ip is not None:
            self.ip(FUP, ip)
        self.data += PSBEND

    def tnt(self, taken: bool, limit: int = 6) -> None:
        """A `limit` above 6, up to 47, makes long TNT packets."""
        self.outcomes.append(taken)
        if len(self.outcomes) >= limit:
            self.flush()

    def flush(self) -> None:
        outcomes, self.outcomes = self.outcomes, []
        deferred, self.deferred = self.deferred, []
        if outcomes:
            bits = int("1" + "".join("01"[taken] for taken in outcomes), 2)
            self.add(bytes([bits << 1]) if len(outcomes) <= 6 else b"\x02\xa3" + little(bits, 6))
            for target in deferred:
                self.ip(TIP, target)

    def ip(self, opcode: int, address: int | None) -> None:
        """An IP packet, in the shortest form."""
        self.flush()
        if address is None:
            self.add(bytes([opcode]))
            return
        changed = address ^ self.last_ip
        form, size = ((1, 2) if changed < 2**16 else (2, 4) if changed < 2**32 else
                      (3, 6) if address >> 47 in (0, 0x1ffff) else (6, 8))
        self.add(bytes([opcode | form << 5]) + little(address, size))
        self.last_ip = address

    def cfe(self, kind: Cfe, ip: int | None = None, *, vector: int | None = None,
            owns_fup: bool = True, **data: int) -> None:
        """`data` is among EVENT_DATA. Without `owns_fup`, a TIP or TIP.PGD must follow `ip`."""
        for name, value in data.items():
            self.add(bytes([2, 0x53, EVENT_DATA.index(name)]) + little(value, 8))
        self.add(bytes([2, 0x13, kind | (owns_fup and ip is not None) << 7, vector or 0]))
        if ip is not None:
            self.ip(FUP, ip)
        shown: dict[str, int | str] = {name: value if name == "exit_reason" else hex(value)
                                       for name, value in data.items()}
        self._expect(ip, event=kind.name.lower(), vector=vector, **shown)

    def interrupt(self, vector: int, ip: int | None = None, **data: int) -> None:
        self.cfe(Cfe.INTR, ip, vector=vector, owns_fup=True, **data)

    def iret(self, ip: int | None = None) -> None:
        self.cfe(Cfe.IRET, ip)

    def interrupt_flag(self, on: bool, ip: int, opcode: int = FUP) -> None:
        self.interrupts_on = on
        self.add(bytes([0x99, 1 | on << 2]))
        self.ip(opcode, ip)
        self._expect(ip, event="iflag", **{"if": int(on)})

    def _expect(self, address: int | None, **fields: str | int | None) -> None:
        fields["ip"] = None if address is None else hex(address)
        fields["time"] = perf_time(self.shown_tsc) if self.timing & TSC else None
        self.events.append({key: value for key, value in fields.items() if value is not None})

    def _cyc(self) -> None:
        cycles = self.tsc - self.shown_tsc
        if not (self.timing & CYC and cycles):
            return
        self.shown_tsc = self.tsc
        self.data.append((cycles & 31) << 3 | (cycles > 31) << 2 | 3)
        cycles >>= 5
        while cycles:
            self.data.append((cycles & 127) << 1 | (cycles > 127))
            cycles >>= 7


def pt_recording(data: bytes | bytearray | None, config: int, *, per_cpu: bool = False,
                 snapshots: bool = False, address_filter: str = "") -> Recording:
    """A recording of the thread "demo". If `data` is None, the caller adds the AUXTRACE records."""
    recording = Recording()
    recording.time = TIME_ZERO
    fields = Sample.IP | Sample.TID | Sample.IDENTIFIER
    if config & TSC:
        fields |= Sample.TIME
    if per_cpu:
        fields |= Sample.CPU
    recording.event("intel_pt//", fields, type=PMU_TYPE, config=PT | config, period=1,
                    flags={"context_switch": per_cpu})
    shift, multiplier, switch_records, capable = 1, 1, 3 * per_cpu, bool(config & EVENT)
    text = address_filter.encode()
    tail = text.ljust(len(text) // 8 * 8 + 8, b"\0") if text else b""
    recording.auxtrace_info(
        1, [PMU_TYPE, shift, multiplier, TIME_ZERO, 1, TSC, 1 << 11, switch_records, snapshots,
            per_cpu, MTC, 15 << 14, 2 * TSC_PER_CRYSTAL, 2, CYC, CORE_RATIO, len(text)],
        tail + little(capable, 8))
    recording.comm("demo")
    if data is not None:
        recording.auxtrace(bytes(data), reference=START_TSC)
    return recording
