"""The terms in which cases.py describes an event, and what a trace engine writes meanwhile."""
import enum
import struct
import time
from dataclasses import dataclass

from support.perfabi import Event, Read, Sample

TIMEBASE_HZ = 512_000_000
PAGE_BYTES = 65536
BUFFER_RECORDS = 4096


@dataclass(frozen=True)
class Record:
    age: int  # in ticks, at the moment of the feed; negative if it is ahead of the clock
    ip: int
    hv: int
    pr: int
    val: int
    cpmc: tuple[int, ...]
    torn: bool
    fixed_timebase: int = 0  # in place of the age, for a time before the kernel's clock began

    @property
    def datable(self) -> bool:
        """Whether its sample should have its time, and not that of the drain."""
        return self.age >= 0 and not self.fixed_timebase

    def timebase(self, at_feed: int) -> int:
        return self.fixed_timebase or at_feed - self.age

    def pack(self, at_feed: int) -> bytes:
        """As it stood in the driver's buffer."""
        written = self.timebase(at_feed)
        return struct.pack(">8Q", written, self.ip, self.val, *self.cpmc,
                           written % 2**42 ^ self.torn)


class Then(enum.Enum):
    """What happens after the engine has written a feed."""
    STOP = enum.auto()  # the event is disabled, or perf's workload sleeps
    TICK = enum.auto()  # the task runs on through a timer tick
    NOTHING = enum.auto()  # the event is not even enabled
    SET_PERIOD = enum.auto()  # PERF_EVENT_IOC_PERIOD
    MAP_CODE = enum.auto()  # the workload maps code and sleeps, so that perf writes some rounds


@dataclass(frozen=True)
class Feed:
    """Records that the engine writes from `slot` on, around the end of the buffer if need be.

    Of those that it does not overwrite, the first `delivered` become samples, and `lost` are
    counted as not fitting in the ring.
    """
    records: list[Record]
    delivered: int
    lost: int = 0
    paused: bool = False
    slot: int = 0
    for_sibling: bool = False  # there is no event here, but another thread of the core has one
    then: Then = Then.STOP

    @property
    def overwritten(self) -> int:
        return max(0, len(self.records) - BUFFER_RECORDS)

    @property
    def surviving(self) -> list[Record]:
        return self.records[self.overwritten:]


@dataclass(frozen=True)
class Case:
    name: str
    sample_type: Sample
    feeds: list[Feed]
    refused: bool = False
    sample_id_all: bool = True
    frequency_mode: bool = False
    ring_pages: int = 1
    perf_options: str = ""  # if given, the guest's `perf record` opens the event with these
    timed: bool = True  # whether to check the samples' times, and the order that they give
    counted: bool = True  # whether the driver can know how many records were lost
    out_of_order: bool | None = None  # whether perf warns of that, if the case asks
    needs_features: bool = False  # it makes no sense with the fixes alone

    def event(self, pmu_type: int = 0, event_id: int = 0) -> Event:
        """It runs on CLOCK_MONOTONIC_RAW, which the guest can read too."""
        return Event(
            "trace_imc/trace_cycles/", self.sample_type, pmu_type, config=0x10200000,
            read_format=Read.ID | Read.LOST, clockid=time.CLOCK_MONOTONIC_RAW, ids=[event_id],
            flags={"disabled": 1, "use_clockid": 1, "sample_id_all": self.sample_id_all,
                   "freq": self.frequency_mode},
            regs_user=int(Sample.REGS_USER in self.sample_type),
            regs_intr=int(Sample.REGS_INTR in self.sample_type),
            stack_user=64 if Sample.STACK_USER in self.sample_type else 0)
