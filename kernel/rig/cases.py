"""What the guest asks the kernel for, which records it feeds, and how many must come out."""
import struct
import time
from dataclasses import dataclass

from support.perfabi import BASIC, Encoder, Event, Read, Sample

TIMEBASE_HZ = 512_000_000
MILLISECOND = TIMEBASE_HZ // 1000
RING_BYTES = 65536
BUFFER_RECORDS = 4096
STEP_OPEN, STEP_FEED, STEP_FEED_PAUSED, STEP_CLOSE, STEP_PERF_RECORD = range(5)  # as in guest.c

RAW = BASIC | Sample.CPU | Sample.RAW  # what `perf record -R` asks for
EVERYTHING = (RAW | Sample.ADDR | Sample.ID | Sample.STREAM_ID | Sample.WEIGHT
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

    def pack_for_guest(self) -> bytes:
        return b"".join(record.pack_for_guest() for record in self.records)


@dataclass(frozen=True)
class Case:
    name: str
    sample_type: Sample
    feeds: list[Feed]
    refused: bool = False
    sample_id_all: bool = True
    through_perf: bool = False  # the guest's `perf record -R` opens the event and writes the file

    def event(self, pmu_type: int = 0, event_id: int = 0) -> Event:
        """It runs on CLOCK_MONOTONIC_RAW, which the guest can read too."""
        return Event(
            "trace_imc/trace_cycles/", self.sample_type, pmu_type, config=0x10200000,
            read_format=Read.ID | Read.LOST, clockid=time.CLOCK_MONOTONIC_RAW, ids=[event_id],
            flags={"disabled": 1, "use_clockid": 1, "sample_id_all": self.sample_id_all},
            regs_user=int(Sample.REGS_USER in self.sample_type),
            regs_intr=int(Sample.REGS_INTR in self.sample_type),
            stack_user=64 if Sample.STACK_USER in self.sample_type else 0)

    def steps(self) -> list[tuple[int, bytes]]:
        if self.through_perf:
            return [(STEP_PERF_RECORD, self.feeds[0].pack_for_guest())]
        return [(STEP_OPEN, self.event().encode(Encoder("<"), 128)),
                *((STEP_FEED_PAUSED if feed.paused else STEP_FEED, feed.pack_for_guest())
                  for feed in self.feeds),
                (STEP_CLOSE, b"")]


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
    Case("perf-record", RAW, _EIGHT, through_perf=True),
    Case("raw", RAW, _EIGHT),
    Case("plain", BASIC, _EIGHT),
    Case("no-sample-id-all", BASIC, _EIGHT, sample_id_all=False),
    Case("every-field", EVERYTHING, _EIGHT),
    Case("torn", RAW, [Feed(_records(8, torn=2), 2)]),
    Case("overflow", BASIC, _overflow(40)),
    Case("overflow-raw", RAW, _overflow(120)),
    Case("paused", RAW, [Feed(_records(8), 8), Feed(_records(5, first=8), 0, 5, paused=True),
                         Feed(_records(4, first=13), 4)]),
    *(Case(name, BASIC | sample, [], refused=True) for name, sample in [
        ("branch-stack", Sample.BRANCH_STACK), ("user-registers", Sample.REGS_USER),
        ("registers", Sample.REGS_INTR), ("user-stack", Sample.STACK_USER), ("aux", Sample.AUX),
        ("code-page-size", Sample.CODE_PAGE_SIZE), ("read", Sample.READ)]),
    # Last, because a kernel that accepts it dies in the feed.
    Case("callchain", BASIC | Sample.CALLCHAIN, _EIGHT, refused=True),
]


def plan() -> bytes:
    """CASES as steps for the guest."""
    return b"".join(struct.pack("<2I", kind, len(payload)) + payload
                    for case in CASES for kind, payload in case.steps())
