"""What the guest asks the kernel for, which records it feeds, and how many must come out."""
from dataclasses import replace

from support.perfabi import BASIC, Sample

from scenario import BUFFER_RECORDS, PAGE_BYTES, TIMEBASE_HZ, Case, Feed, Record, Then

MILLISECOND = TIMEBASE_HZ // 1000
INSTANT = 128  # 250 ns: the least that the kernel converts from ticks without rounding

EVENT = "-e trace_imc/trace_cycles/GH"
RAW = BASIC | Sample.CPU | Sample.RAW  # what `perf record -R` asks for
EVERYTHING = (RAW | Sample.ADDR | Sample.ID | Sample.STREAM_ID | Sample.WEIGHT
              | Sample.DATA_SRC | Sample.IDENTIFIER | Sample.TRANSACTION | Sample.PHYS_ADDR
              | Sample.DATA_PAGE_SIZE)


def _record(serial: int, age: int, torn: bool = False) -> Record:
    """Serial numbers go through the four HV/PR values."""
    hv, pr = divmod(serial % 4, 2)
    return Record(
        age=age, ip=(0x10000000 if pr else 0xC000000000100000) + 4 * serial, hv=hv, pr=pr,
        # The low byte's top bits are the opposite of HV and PR, to catch a missing byte swap.
        val=hv << 63 | pr << 62 | serial << 8 | (3 - serial % 4) << 6,
        cpmc=tuple(counter << 32 | counter << 16 | serial for counter in (1, 2, 3, 4)),
        torn=torn)


def _records(count: int, first: int = 0, step: int = MILLISECOND, torn: int = -1) -> list[Record]:
    """The newest is a second old, so that the time of the drain cannot pass for theirs."""
    return [_record(first + i, TIMEBASE_HZ + (count - 1 - i) * step, i == torn)
            for i in range(count)]


def _overflow(sample_bytes: int) -> list[Feed]:
    """A full buffer for a smaller ring, then a feed that brings out the PERF_RECORD_LOST."""
    room = PAGE_BYTES // sample_bytes
    return [Feed(_records(BUFFER_RECORDS, step=4096), room, BUFFER_RECORDS - room),
            Feed(_records(4, first=BUFFER_RECORDS), 4)]


def _run(*counts: int, slot: int = 0, first: int = 0, between: Then = Then.TICK) -> list[Feed]:
    """Feeds from an engine that keeps running: each goes on where the one before ended."""
    feeds = []
    for count in counts:
        feeds.append(Feed(_records(count, first, INSTANT), min(count, BUFFER_RECORDS),
                          slot=slot, then=between))
        slot = (slot + count) % BUFFER_RECORDS
        first += count
    return [*feeds[:-1], replace(feeds[-1], then=Then.STOP)]


def _torn_at_tick() -> list[Feed]:
    """A tick comes while the eighth record is half written."""
    return [Feed(_records(8, step=INSTANT, torn=7), 7, then=Then.TICK),
            *_run(9, slot=7, first=7)]


def _restarts() -> list[Feed]:
    """Nothing says whether a restarted engine rewinds, so this one does both."""
    return [*_run(8, 8), *_run(8, 8, slot=16, first=16), *_run(40, 8, first=32),
            *_run(4, first=80)]


def _sibling(*runs: tuple[int, int]) -> list[Feed]:
    """Between two runs of the event come others for a sibling: the first slot, and how many."""
    others = [Feed(_records(count, 100, INSTANT), 0, slot=slot, for_sibling=True, then=Then.NOTHING)
              for slot, count in runs]
    others[-1] = replace(others[-1], then=Then.TICK)
    return [*_run(8), *others, *_run(8, slot=sum(runs[-1]) % BUFFER_RECORDS, first=8)]


def _as_guest(feed: Feed, *indices: int) -> Feed:
    """Gives these records the timebase of a guest that has just begun to count."""
    return replace(feed, records=[replace(record, fixed_timebase=i) if i in indices else record
                                  for i, record in enumerate(feed.records)])


def _sibling_ends_in_guest() -> list[Feed]:
    """The highest timebase is not that of the record before the engine's slot."""
    before, others, after = _sibling((8, 100))
    return [before, _as_guest(others, 98, 99), after]


def _full_with_guest() -> list[Feed]:
    """The lowest timebase is not that of the record in the engine's slot."""
    full, after = _run(BUFFER_RECORDS + 300, 8, between=Then.SET_PERIOD)
    return [_as_guest(full, 2000), after]


def _guests_shifted(age: int = 0, fixed_timebase: int = 0) -> list[Feed]:
    """The guests' records, and only those, have a timebase that the host's cannot have had."""
    return [Feed([record if record.hv else replace(record, age=age, fixed_timebase=fixed_timebase)
                  for record in _records(10, first=2)], 10)]


def _fresh(index: int, slot: int, then: Then) -> Feed:
    """Eight of the host's records, as old as an engine's would be when they are written."""
    serials = (16 * index + 4 * (i // 2) + 2 + i % 2 for i in range(8))
    return Feed([_record(serial, INSTANT * (7 - i)) for i, serial in enumerate(serials)], 8,
                slot=slot, then=then)


_EIGHT = [Feed(_records(8), 8)]
_TWO_RUNS = [*_run(8, 8, 8, 8), *_run(8, 8, first=32)]
CASES = [
    Case("perf-record", RAW, _EIGHT, perf_options=f"-R {EVENT}"),
    Case("perf-ticks", RAW, _TWO_RUNS, perf_options=f"-R {EVENT}"),
    # The command that docs/capture.md gives for a stock kernel, where this case passes too.
    Case("perf-period", BASIC, _TWO_RUNS, perf_options=f"-c 1 {EVENT}", timed=False),
    # --no-buffering makes perf end a round whenever it can, as it would in a far longer recording.
    Case("perf-long", BASIC,
         [_fresh(i, i % 2 * 8, Then.STOP if i % 2 else Then.TICK) for i in range(200)],
         perf_options=f"--no-buffering {EVENT}", out_of_order=False),
    # An event for a CPU, with a fixed period, is not drained until perf ends.
    Case("perf-undrained", BASIC, [_fresh(0, 0, Then.MAP_CODE)],
         perf_options=f"-m 1 -a -c 1 {EVENT}", out_of_order=True, needs_features=True),

    Case("raw", RAW, _EIGHT),
    Case("plain", BASIC, _EIGHT),
    Case("no-sample-id-all", BASIC, _EIGHT, sample_id_all=False),
    Case("every-field", EVERYTHING, _EIGHT),
    Case("torn", RAW, [Feed(_records(8, torn=2), 2)]),
    Case("overflow", BASIC, _overflow(40)),
    Case("overflow-raw", RAW, _overflow(120), needs_features=True),
    Case("paused", RAW, [Feed(_records(8), 8), Feed(_records(5, first=8), 0, 5, paused=True),
                         Feed(_records(4, first=13), 4)]),

    Case("ticks", BASIC, _run(8, 8, 8, 8), frequency_mode=True),
    # Ticks divide the feed that wraps, and spacing is exact only within a drain.
    Case("ticks-wrap", BASIC, _run(1500, 1500, 1500, 1500), frequency_mode=True, timed=False),
    Case("ticks-torn", BASIC, _torn_at_tick(), frequency_mode=True),
    Case("restarts", BASIC, _restarts(), frequency_mode=True),
    Case("sibling", BASIC, _sibling((8, 100))),
    Case("sibling-wrap", BASIC, _sibling((8, BUFFER_RECORDS - 2))),
    Case("sibling-rewound", BASIC, _sibling((8, 100), (0, 4))),
    Case("sibling-guest", BASIC, _sibling_ends_in_guest()),
    Case("set-period", BASIC, _run(8, 8, between=Then.SET_PERIOD)),
    Case("overwritten", BASIC, _run(8, BUFFER_RECORDS + 300, between=Then.SET_PERIOD),
         ring_pages=4),
    Case("overwritten-rewound", BASIC, [*_EIGHT, *_run(BUFFER_RECORDS + 5, first=8)],
         ring_pages=4),
    Case("overwritten-guest", BASIC, _full_with_guest(), ring_pages=4, timed=False, counted=False),
    Case("timebase-ahead", BASIC, _guests_shifted(age=-3600 * TIMEBASE_HZ)),
    Case("timebase-behind", BASIC, _guests_shifted(fixed_timebase=1)),

    *(Case(name, BASIC | sample, [], refused=True) for name, sample in [
        ("branch-stack", Sample.BRANCH_STACK), ("user-registers", Sample.REGS_USER),
        ("registers", Sample.REGS_INTR), ("user-stack", Sample.STACK_USER), ("aux", Sample.AUX),
        ("code-page-size", Sample.CODE_PAGE_SIZE), ("read", Sample.READ)]),
    # Last, because a kernel that accepts it dies in the feed.
    Case("callchain", BASIC | Sample.CALLCHAIN, _EIGHT, refused=True),
]
