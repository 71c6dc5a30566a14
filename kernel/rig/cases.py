"""What the guest asks the kernel for, which records it feeds, and how many must come out."""
import enum
import struct
import time
from dataclasses import dataclass

TIMEBASE_HZ = 512_000_000
MILLISECOND = TIMEBASE_HZ // 1000
RING_BYTES = 65536
BUFFER_RECORDS = 4096
STEP_OPEN, STEP_FEED, STEP_FEED_PAUSED, STEP_CLOSE = range(4)  # as in guest.c

# PERF_SAMPLE_*, from bit 0 up.
Sample = enum.IntFlag("Sample", "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW "
                      "BRANCH_STACK REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION "
                      "REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE")
PLAIN = Sample.IP | Sample.TID | Sample.TIME | Sample.PERIOD  # 40 bytes a sample
RAW = PLAIN | Sample.CPU | Sample.RAW  # 120 bytes; what `perf record -R` asks for
EVERYTHING = (RAW | Sample.ADDR | Sample.READ | Sample.ID | Sample.STREAM_ID | Sample.WEIGHT
              | Sample.DATA_SRC | Sample.IDENTIFIER | Sample.TRANSACTION | Sample.PHYS_ADDR
              | Sample.DATA_PAGE_SIZE)


@dataclass(frozen=True)
class Record:
    age: int  # in ticks, at the moment of the feed
    ip: int
    hv: int
    pr: int
    val: int
    cpmc: tuple[int, ...]
    torn: bool

    def pack(self, timebase: int) -> bytes:
        """As it stood in the driver's buffer."""
        written = timebase - self.age
        return struct.pack(">8Q", written, self.ip, self.val, *self.cpmc,
                           written % 2**42 ^ self.torn)

    def pack_for_guest(self) -> bytes:
        return (struct.pack("<Q", self.age) + struct.pack(">6Q", self.ip, self.val, *self.cpmc)
                + struct.pack("<Q", self.torn))


@dataclass(frozen=True)
class Feed:
    """One buffer of records. The first `delivered` become samples, and `lost` are counted."""
    records: list[Record]
    delivered: int
    lost: int = 0
    paused: bool = False


@dataclass(frozen=True)
class Case:
    name: str
    sample_type: Sample
    feeds: list[Feed]
    refused: bool = False
    sample_id_all: bool = True
    raw_clock: bool = True  # CLOCK_MONOTONIC_RAW, which the guest can read too
    frequency: bool = False

    def attr(self, pmu_type: int) -> bytes:
        """A 128-byte perf_event_attr."""
        trace_cycles, period, read_id_and_lost, disabled = 0x10200000, 4000, 0x14, 1
        flags = disabled | self.frequency << 10 | self.sample_id_all << 18 | self.raw_clock << 25
        any_branch = 8 if Sample.BRANCH_STACK in self.sample_type else 0
        user_registers = int(Sample.REGS_USER in self.sample_type)
        stack_bytes = 64 if Sample.STACK_USER in self.sample_type else 0
        clock = time.CLOCK_MONOTONIC_RAW if self.raw_clock else 0
        registers = int(Sample.REGS_INTR in self.sample_type)
        return struct.pack("<2I5Q24x2Q2IQ24x", pmu_type, 128, trace_cycles, period,
                           self.sample_type, read_id_and_lost, flags, any_branch, user_registers,
                           stack_bytes, clock, registers)


def _records(count: int, first: int = 0, step: int = MILLISECOND, torn: int = -1) -> list[Record]:
    """Records that go through the four HV/PR values, the newest of them a second old."""
    records = []
    for i in range(count):
        serial = first + i
        hv, pr = divmod(serial % 4, 2)
        records.append(Record(
            age=TIMEBASE_HZ + (count - 1 - i) * step,
            ip=(0x10000000 if pr else 0xC000000000100000) + 4 * serial,
            hv=hv, pr=pr,
            # The low byte's top bits are the opposite of HV and PR, to catch a missing byte swap.
            val=hv << 63 | pr << 62 | serial << 8 | (3 - serial % 4) << 6,
            cpmc=tuple(counter << 32 | counter << 16 | serial for counter in (1, 2, 3, 4)),
            torn=i == torn))
    return records


def _overflow(sample_bytes: int) -> list[Feed]:
    """A full buffer for a smaller ring, then a feed that brings out the PERF_RECORD_LOST."""
    room = RING_BYTES // sample_bytes
    return [Feed(_records(BUFFER_RECORDS, step=4096), room, BUFFER_RECORDS - room),
            Feed(_records(4, first=BUFFER_RECORDS), 4)]


_EIGHT = [Feed(_records(8), 8)]
CASES = [
    Case("raw", RAW, _EIGHT),
    Case("plain", PLAIN, _EIGHT),
    Case("perf-defaults", RAW, _EIGHT, raw_clock=False, frequency=True),
    Case("no-sample-id-all", PLAIN, _EIGHT, sample_id_all=False),
    Case("every-field", EVERYTHING, _EIGHT),
    Case("torn", RAW, [Feed(_records(8, torn=2), 2)]),
    Case("overflow", PLAIN, _overflow(40)),
    Case("overflow-raw", RAW, _overflow(120)),
    Case("paused", RAW, [Feed(_records(8), 8), Feed(_records(5, first=8), 0, 5, paused=True),
                         Feed(_records(4, first=13), 4)]),
    *(Case(name, PLAIN | sample, [], refused=True) for name, sample in [
        ("branch-stack", Sample.BRANCH_STACK), ("user-registers", Sample.REGS_USER),
        ("registers", Sample.REGS_INTR), ("user-stack", Sample.STACK_USER), ("aux", Sample.AUX),
        ("code-page-size", Sample.CODE_PAGE_SIZE)]),
    # Last, because a kernel that accepts it dies in the feed.
    Case("callchain", PLAIN | Sample.CALLCHAIN, _EIGHT, refused=True),
]


def plan() -> bytes:
    """CASES as steps for the guest."""
    steps = []
    for case in CASES:
        steps.append((STEP_OPEN, case.attr(pmu_type=0)))
        for feed in case.feeds:
            steps.append((STEP_FEED_PAUSED if feed.paused else STEP_FEED,
                          b"".join(record.pack_for_guest() for record in feed.records)))
        steps.append((STEP_CLOSE, b""))
    return b"".join(struct.pack("<2I", kind, len(payload)) + payload for kind, payload in steps)
