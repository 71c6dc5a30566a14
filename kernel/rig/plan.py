"""Turns cases into the steps that guest.c follows."""
import enum
import struct
from collections.abc import Iterable, Iterator

from support.perfabi import Encoder

from scenario import BUFFER_RECORDS, Case, Feed, Record, Then

# Longer than any feed spans, so that feeds do not overlap in time.
GAP_MILLISECONDS = 50
# Their records fill over half of a ring of one page, which wakes perf.
MAPPINGS = 400


class Step(enum.IntEnum):
    """As in guest.c."""
    OPEN = 0
    PERF_RECORD = enum.auto()
    WRITE = enum.auto()
    ENABLE = enum.auto()
    DISABLE = enum.auto()
    PAUSE = enum.auto()
    SET_PERIOD = enum.auto()
    SET_THREADS = enum.auto()
    AWAIT_TICK = enum.auto()
    SLEEP = enum.auto()
    MAP_CODE = enum.auto()
    REPORT = enum.auto()
    END = enum.auto()


def _step(kind: Step, argument: int = 0, payload: bytes = b"") -> bytes:
    return struct.pack("<3I", kind, argument, len(payload)) + payload


def _planned(record: Record) -> bytes:
    return (struct.pack("<qQ", record.age, record.fixed_timebase)
            + struct.pack(">6Q", record.ip, record.val, *record.cpmc)
            + struct.pack("<Q", record.torn))


def _write(feed: Feed) -> bytes:
    return _step(Step.WRITE, (feed.slot + feed.overwritten) % BUFFER_RECORDS,
                 b"".join(map(_planned, feed.surviving)))


def _enable(feed: Feed) -> bytes:
    if feed.then is Then.NOTHING:
        return b""
    if not feed.for_sibling:
        return _step(Step.ENABLE)
    # QEMU 7.2 boots only with one thread in a core, so the kernel is told otherwise for a moment.
    return _step(Step.SET_THREADS, 2) + _step(Step.ENABLE) + _step(Step.SET_THREADS, 1)


def _own_event(case: Case) -> Iterator[bytes]:
    yield _step(Step.OPEN, case.ring_pages, case.event().encode(Encoder("<"), 128))
    endings = {
        # Not left to a task switch, in which a stock kernel that oopses can hang without a word.
        Then.STOP: _step(Step.DISABLE),
        Then.TICK: _step(Step.AWAIT_TICK),
        Then.NOTHING: b"",
        Then.SET_PERIOD: _step(Step.SET_PERIOD) + _step(Step.AWAIT_TICK),
    }
    for feed in case.feeds:
        yield from (_step(Step.PAUSE, feed.paused), _write(feed), _enable(feed),
                    endings[feed.then], _step(Step.REPORT))
        if feed.then is Then.STOP:
            yield _step(Step.SLEEP, GAP_MILLISECONDS)


def _under_perf(case: Case) -> Iterator[bytes]:
    yield _step(Step.PERF_RECORD, 0, case.perf_options.encode() + b"\0")
    endings = {
        Then.STOP: _step(Step.SLEEP, GAP_MILLISECONDS),
        Then.TICK: _step(Step.AWAIT_TICK),
        Then.MAP_CODE: 3 * (_step(Step.MAP_CODE, MAPPINGS) + _step(Step.SLEEP, GAP_MILLISECONDS)),
    }
    for feed in case.feeds:
        yield from (_write(feed), endings[feed.then], _step(Step.REPORT))


def encode(cases: Iterable[Case]) -> bytes:
    return b"".join(b"".join(_under_perf(case) if case.perf_options else _own_event(case))
                    + _step(Step.END) for case in cases)
