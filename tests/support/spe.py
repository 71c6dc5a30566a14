"""Writes Arm SPE records, and perf.data files that hold them."""

import random
from dataclasses import dataclass
from typing import Any, Sequence

from .perfdata import PID, Kind, Recording, Sample
from .pt import little

PMU_TYPE = 9
N1, V2, AMPERE_ONE, HIP12, OTHER_CORE = 0x410fd0c0, 0x410fd4f0, 0xc00fac40, 0x480fd060, 0x480fd010
TICK = 40  # nanoseconds
START = 50_000_000  # ticks, after the records that perf_data() adds
TEXT, KERNEL_TEXT, HEAP = 0xaaaa00400000, 0xffff800008010000, 0xffff90000000
OTHER, ACCESS, BRANCH = range(3)
STORE = CONDITIONAL = 1
(RETIRED, L1_ACCESS, L1_REFILL, TLB_ACCESS, TLB_WALK, NOT_TAKEN, MISPREDICTED, LLC_ACCESS, LLC_MISS,
 REMOTE) = (1 << bit for bit in range(1, 11))
L2_ACCESS, L2_MISS, MODIFIED, SNOOPED = (1 << bit for bit in (19, 20, 21, 23))
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8


def code(address: int) -> bytes:
    """Non-secure, and at EL2 in the kernel."""
    return little(address, 7) + (b"\xc0" if address >> 63 else b"\x80")


@dataclass
class Op:
    pc: int
    kind: int = OTHER
    subclass: int = 0
    events: int = RETIRED
    total: int = 10
    issue: int = 3
    ticks: int | None = None
    tid: int | None = None
    target: int | None = None
    previous: int | None = None
    address: int | None = None
    physical: int | None = None
    source: int | None = None

    def packets(self) -> list[bytes]:
        def optional(header: int, value: int | None, size: int) -> list[bytes]:
            return [] if value is None else [bytes([header]) + little(value, size)]

        places = ((b"\xb1", self.target), (b"\xb4", self.previous))
        return [b"\xb0" + code(self.pc), *optional(0x65, self.tid, 4),
                bytes([0x48 + self.kind, self.subclass]),
                *(optional(0x62, self.events, 4) if self.events >> 16
                  else optional(0x52, self.events, 2)),
                *optional(0x99, self.issue, 2), *optional(0x98, self.total, 2),
                *(header + code(place) for header, place in places if place is not None),
                *optional(0xb2, self.address, 8), *optional(0xb3, self.physical, 8),
                *optional(0x43, self.source, 1), *(optional(0x71, self.ticks, 8) or [b"\x01"])]

    def encode(self, size: int = 0) -> bytes:
        """Cores pad a record to a fixed size, before its last packet."""
        *body, last = self.packets()
        return b"".join(body).ljust(size - len(last), b"\0") + last


def encode(ops: Sequence[Op], size: int = 0) -> bytes:
    return b"".join(op.encode(size) for op in ops)


def load(pc: int, address: int, source: int | None = 0, events: int = L1_ACCESS, **more: Any) -> Op:
    return Op(pc, ACCESS, 0, RETIRED | events, address=address, source=source, **more)


def store(pc: int, address: int, events: int = L1_ACCESS, **more: Any) -> Op:
    return Op(pc, ACCESS, STORE, RETIRED | events, address=address, **more)


def branch(pc: int, target: int | None, missed: bool = False, subclass: int = CONDITIONAL,
           **more: Any) -> Op:
    """With no target, it was not taken."""
    events = RETIRED | NOT_TAKEN * (target is None) | MISPREDICTED * missed
    return Op(pc, BRANCH, subclass, events, target=target or pc + 4, **more)


def random_ops(count: int, seed: int = 1, places: int = 500) -> list[Op]:
    """Each place has one kind of operation, as an instruction has."""
    rng = random.Random(seed)
    ops = []
    for number in range(count):
        place = rng.randrange(places)
        pc = (KERNEL_TEXT if place % 7 == 0 else TEXT) + 4 * place
        address = (0xffff0e3700000000 if pc >> 63 else HEAP) + 8 * rng.randrange(8 * places)
        events = rng.choice([0, L1_ACCESS, L1_ACCESS, L1_ACCESS | L1_REFILL,
                             L1_ACCESS | L1_REFILL | LLC_ACCESS,
                             L1_ACCESS | L1_REFILL | LLC_ACCESS | LLC_MISS | REMOTE])
        events |= rng.choice([0, TLB_ACCESS, TLB_ACCESS | TLB_WALK])
        op = (load(pc, address, rng.choice([0, 0, *range(8, 15)]), events) if place % 5 < 2
              else store(pc, address, events) if place % 5 == 2
              else branch(pc, rng.choice([None, pc + 64]), rng.random() < 0.1) if place % 5 == 3
              else Op(pc))
        op.issue = rng.randrange(200)
        op.total = op.issue + rng.randrange(1, 900)
        op.ticks, op.tid = START + 25 * number, PID + rng.randrange(2)
        ops.append(op)
    return ops


def perf_data(data: bytes | None, midrs: Sequence[int] = (N1,), version: int = 1, *,
              order: str = "<", **attr: Any) -> Recording:
    """Two threads of "app", on CPU 0. If `data` is None, the caller adds the AUXTRACE records."""
    recording = Recording(order, attr_size=136 if "config3" in attr else None)
    fields = Sample.IP | Sample.TID | Sample.TIME | Sample.CPU | Sample.IDENTIFIER | Sample.DATA_SRC
    recording.event("arm_spe_0//", fields, type=PMU_TYPE, **{"config": 1, "period": 1024, **attr})
    recording.features.arch("aarch64")
    recording.features.cpuid(f"{midrs[0]:#018x}")
    recording.time_conv(22, TICK << 22, 0)
    words = [PMU_TYPE, 1] if version == 1 else [2, 4, PMU_TYPE, len(midrs)]
    for cpu, midr in enumerate(midrs if version == 2 else []):
        parameters = [midr, PMU_TYPE, 1024, *[0xffff] * (cpu % 2)]
        words += [0x1010101010101010, cpu, len(parameters), *parameters]
    recording.auxtrace_info(4, words)
    recording.comm("app")
    recording.comm("worker", tid=PID + 1)
    recording.mmap2(TEXT, 0x100000, "/opt/app")
    if data is not None:
        recording.auxtrace(data, cpu=0)
    return recording


def set_time_conversion(recording: Recording, *words: int) -> None:
    recording.records = [record for record in recording.records if record.kind != Kind.TIME_CONV]
    if words:
        recording.raw(Kind.TIME_CONV, recording.encoder.words(*words))


def every_packet() -> bytes:
    """One record of each kind, and then one with the packets that have no meaning yet."""
    ops = [load(TEXT, 0x5a << 56 | HEAP + 8, 9, L1_ACCESS | L1_REFILL | TLB_ACCESS, total=96,
                physical=1 << 63 | 0x80001008),
           store(KERNEL_TEXT, 0xffff0e3700000040, L1_ACCESS | TLB_ACCESS | TLB_WALK, total=140),
           Op(TEXT + 4, ACCESS, 0x16, RETIRED | L1_ACCESS | SNOOPED | MODIFIED, address=HEAP),
           branch(TEXT + 8, None, missed=True), branch(TEXT + 8, TEXT + 64),
           branch(TEXT + 80, TEXT + 256, subclass=8, previous=TEXT + 64),
           Op(TEXT + 12, OTHER, 1, events=1 << 30)]
    for number, op in enumerate(ops):
        op.ticks, op.tid = START + 25 * number, PID + number % 2
    future = (b"\x20\xb0" + code(TEXT + 16) + b"\x20\x00\x21\xb1" + little(7, 8) + b"\x9c\5\0"
              + b"\x9a\2\0\x64" + little(PID, 4) + b"\x48\0\x42\2\1")
    return encode(ops, 64) + future
