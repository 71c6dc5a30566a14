"""The records of a perf.data, in the order in which a test adds them.

Every kernel record takes the keywords of `Origin`: pid, tid, time, cpu, mode, misc and id.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Sequence

from .perfabi import (BASIC, Branch, BranchSample, Encoder, Event, Mode, Read, Sample, c_string,
                      padded)

PID = 100
MISC_MMAP_DATA = MISC_COMM_EXEC = MISC_SWITCH_OUT = 1 << 13
MISC_MMAP_BUILD_ID = MISC_SWITCH_PREEMPT = 1 << 14
REGS_ABI_64 = 2


class Kind(IntEnum):
    MMAP, LOST, COMM, EXIT, THROTTLE, UNTHROTTLE, FORK, READ, SAMPLE, MMAP2 = range(1, 11)
    AUX, ITRACE_START, LOST_SAMPLES, SWITCH, SWITCH_CPU_WIDE = range(11, 16)
    CALLCHAIN_DEFERRED = 22
    HEADER_ATTR, HEADER_EVENT_TYPE, HEADER_TRACING_DATA, HEADER_BUILD_ID = range(64, 68)
    FINISHED_ROUND, ID_INDEX, AUXTRACE_INFO, AUXTRACE = range(68, 72)
    TIME_CONV, HEADER_FEATURE, COMPRESSED, FINISHED_INIT, COMPRESSED2 = range(79, 84)


class Record(NamedTuple):
    kind: int
    data: bytes


@dataclass
class Origin:
    """Who made a record, where and when. `misc` is or-ed to the mode; `id` selects the event."""

    pid: int
    tid: int
    time: int
    id: int
    cpu: int = 0
    mode: int = Mode.USER
    misc: int = 0


class Records:
    """Events and their records. A record with no `time` comes 1 us after the one before."""

    def __init__(self, order: str, layout_2010: bool) -> None:
        self.encoder = Encoder(order)
        self.layout_2010 = layout_2010
        self.events: list[Event] = []
        self.records: list[Record] = []
        self.time = 1_000_000_000

    def event(self, name: str = "cycles", sample_type: int = BASIC, **attr: Any) -> Event:
        """Adds an event; see Event for `attr`. Several need Sample.ID or Sample.IDENTIFIER."""
        event = Event(name, sample_type, **attr)
        event.flags = {"sample_id_all": not self.layout_2010, **event.flags}
        if "ids" not in attr:
            event.ids = [len(self.events) + 1]
        self.events.append(event)
        return event

    def raw(self, kind: int, body: bytes = b"", misc: int = 0, after: bytes = b"") -> None:
        """Adds any record, exactly as given. Its size does not count `after`."""
        self.records.append(Record(kind, self.encoder.record(kind, body, misc) + after))

    def sample(
        self, event: Event | None = None, *, ip: int = 0, addr: int = 0, period: int | None = None,
        read: Sequence[int] = (), callchain: Sequence[int] = (), raw: bytes = b"",
        branches: Sequence[Branch] = (), hw_idx: int | None = -1, regs_user: Sequence[int] = (),
        stack_user: bytes = b"", weight: int | tuple[int, int, int] = 0, data_src: int = 0,
        transaction: int = 0, regs_intr: Sequence[int] = (), phys_addr: int = 0, cgroup: int = 0,
        data_page_size: int = 0, code_page_size: int = 0, aux: bytes = b"",
        counters: bool | None = None, **where: int,
    ) -> None:
        """Adds a sample of `event` (default: the first), with the fields of its sample_type.

        `branches` is newest first. `read` has a value for each event of the group. `hw_idx=None`
        leaves that word out, as the kernel does when it has no stack. `counters` says whether
        branch counters follow the stack; by default they do if any event asks for them.
        """
        event = event or self.events[0]
        origin = self._origin(where, event)
        pack, words = self.encoder.pack, self.encoder.words
        if isinstance(weight, tuple):
            weight = weight[0] | weight[1] << 32 | weight[2] << 48
        raw = raw + bytes(-(len(raw) + 4) % 8)
        stack_user, aux = padded(stack_user), padded(aux)
        stack_size = words(len(stack_user))
        raw_and_stack = [
            (Sample.RAW, pack("I", len(raw)) + raw),
            (Sample.BRANCH_STACK, self._branch_stack(event, branches, hw_idx, counters)),
        ]
        fields = [
            (Sample.IDENTIFIER, words(origin.id)),
            (Sample.IP, words(ip)),
            (Sample.TID, pack("II", origin.pid, origin.tid)),
            (Sample.TIME, words(origin.time)),
            (Sample.ADDR, words(addr)),
            (Sample.ID, words(origin.id)),
            (Sample.STREAM_ID, words(origin.id)),
            (Sample.CPU, pack("II", origin.cpu, 0)),
            (Sample.PERIOD, words(event.period if period is None else period)),
            (Sample.READ, self._read_values(event, read or [0], origin.time)),
            (Sample.CALLCHAIN, words(len(callchain), *callchain)),
            *(reversed(raw_and_stack) if self.layout_2010 else raw_and_stack),
            (Sample.REGS_USER, words(REGS_ABI_64 if regs_user else 0, *regs_user)),
            (Sample.STACK_USER, stack_size + stack_user + (stack_size if stack_user else b"")),
            (Sample.WEIGHT | Sample.WEIGHT_STRUCT, words(weight)),
            (Sample.DATA_SRC, words(data_src)),
            (Sample.TRANSACTION, words(transaction)),
            (Sample.REGS_INTR, words(REGS_ABI_64 if regs_intr else 0, *regs_intr)),
            (Sample.PHYS_ADDR, words(phys_addr)),
            (Sample.CGROUP, words(cgroup)),
            (Sample.DATA_PAGE_SIZE, words(data_page_size)),
            (Sample.CODE_PAGE_SIZE, words(code_page_size)),
            (Sample.AUX, words(len(aux)) + aux),
        ]
        self.raw(Kind.SAMPLE, _selected(event, fields), origin.mode | origin.misc)

    def mmap(self, start: int, length: int, path: str, pgoff: int = 0, **where: int) -> None:
        """For the kernel and its modules pass pid=-1, mode=Mode.KERNEL."""
        origin = self._origin(where)
        body = self.encoder.pack("IIQQQ", origin.pid, origin.tid, start, length, pgoff)
        self._add(Kind.MMAP, body + c_string(path), origin)

    def mmap2(self, start: int, length: int, path: str, pgoff: int = 0, *, prot: str = "r-x",
              build_id: bytes = b"", inode: int = 1, **where: int) -> None:
        origin = self._origin(where)
        pack = self.encoder.pack
        body = pack("IIQQQ", origin.pid, origin.tid, start, length, pgoff)
        if build_id:
            body += pack("Bxxx", len(build_id)) + build_id.ljust(20, b"\0")
            origin.misc |= MISC_MMAP_BUILD_ID
        else:
            body += pack("IIQQ", 8, 1, inode, 0)
        if "x" not in prot:
            origin.misc |= MISC_MMAP_DATA
        protection = sum(1 << bit for bit, letter in enumerate("rwx") if letter in prot)
        map_private = 2
        self._add(Kind.MMAP2, body + pack("II", protection, map_private) + c_string(path), origin)

    def comm(self, name: str, exec: bool = False, **where: int) -> None:
        origin = self._origin(where)
        origin.misc |= MISC_COMM_EXEC * exec
        self._add(Kind.COMM, self.encoder.pack("II", origin.pid, origin.tid) + c_string(name),
                  origin)

    def fork(self, ppid: int, ptid: int | None = None, **where: int) -> None:
        """`pid` and `tid` name the child; a new thread has pid == ppid."""
        self._task(Kind.FORK, ppid, ptid, self._origin(where))

    def exit(self, ppid: int = 1, ptid: int | None = None, **where: int) -> None:
        self._task(Kind.EXIT, ppid, ptid, self._origin(where))

    def lost(self, count: int, **where: int) -> None:
        origin = self._origin(where)
        self._add(Kind.LOST, self.encoder.words(origin.id, count), origin)

    def lost_samples(self, count: int, **where: int) -> None:
        self.kernel_record(Kind.LOST_SAMPLES, self.encoder.words(count), **where)

    def throttle(self, throttled: bool = True, **where: int) -> None:
        origin = self._origin(where)
        self._add(Kind.THROTTLE if throttled else Kind.UNTHROTTLE,
                  self.encoder.words(origin.time, origin.id, origin.id), origin)

    def switch(self, out: bool = False, *, preempted: bool = False,
               other: tuple[int, int] | None = None, **where: int) -> None:
        """With `other`, the pid and tid of the next or previous task, it is CPU-wide."""
        origin = self._origin(where)
        origin.misc |= MISC_SWITCH_OUT * out | MISC_SWITCH_PREEMPT * preempted
        if other is None:
            self._add(Kind.SWITCH, b"", origin)
        else:
            self._add(Kind.SWITCH_CPU_WIDE, self.encoder.pack("II", *other), origin)

    def itrace_start(self, **where: int) -> None:
        origin = self._origin(where)
        self._add(Kind.ITRACE_START, self.encoder.pack("II", origin.pid, origin.tid), origin)

    def aux(self, offset: int, size: int, flags: int = 0, **where: int) -> None:
        self.kernel_record(Kind.AUX, self.encoder.words(offset, size, flags), **where)

    def callchain_deferred(self, cookie: int, callchain: Sequence[int], **where: int) -> None:
        body = self.encoder.words(cookie, len(callchain), *callchain)
        self.kernel_record(Kind.CALLCHAIN_DEFERRED, body, **where)

    def kernel_record(self, kind: int, body: bytes, **where: int) -> None:
        """Adds any record, followed by the sample_id trailer that its event asks for."""
        self._add(kind, body, self._origin(where))

    def auxtrace_info(self, type: int, words: Sequence[int], tail: bytes = b"") -> None:
        body = self.encoder.pack("II", type, 0) + self.encoder.words(*words)
        self.raw(Kind.AUXTRACE_INFO, body + padded(tail))

    def auxtrace(self, data: bytes, *, offset: int = 0, reference: int = 0, idx: int = 0,
                 tid: int = PID, cpu: int = -1) -> None:
        data = padded(data)
        body = self.encoder.pack("QQQIIII", len(data), offset, reference, idx, tid, cpu, 0)
        self.raw(Kind.AUXTRACE, body, after=data)

    def time_conv(self, shift: int, mult: int, zero: int) -> None:
        self.raw(Kind.TIME_CONV, self.encoder.pack("QQQQQBBxxxxxx", shift, mult, zero, 0, 0, 1, 0))

    def finished_round(self) -> None:
        self.raw(Kind.FINISHED_ROUND)

    def _origin(self, where: dict[str, int], event: Event | None = None) -> Origin:
        self.time = where.get("time", self.time + 1000)
        pid = where.get("pid", PID)
        ids = (event or self.events[0]).ids or [0]
        return Origin(**{"pid": pid, "tid": max(pid, 0), "time": self.time, "id": ids[0], **where})

    def _add(self, kind: int, body: bytes, origin: Origin) -> None:
        event = next((event for event in self.events if origin.id in event.ids), self.events[0])
        pack, words = self.encoder.pack, self.encoder.words
        if event.flags["sample_id_all"]:
            body += _selected(event, [
                (Sample.TID, pack("II", origin.pid, origin.tid)),
                (Sample.TIME, words(origin.time)),
                (Sample.ID, words(origin.id)),
                (Sample.STREAM_ID, words(origin.id)),
                (Sample.CPU, pack("II", origin.cpu, 0)),
                (Sample.IDENTIFIER, words(origin.id)),
            ])
        self.raw(kind, body, origin.mode | origin.misc)

    def _task(self, kind: int, ppid: int, ptid: int | None, origin: Origin) -> None:
        ptid = ppid if ptid is None else ptid
        body = self.encoder.pack("IIIIQ", origin.pid, ppid, origin.tid, ptid, origin.time)
        self._add(kind, body, origin)

    def _branch_stack(self, event: Event, branches: Sequence[Branch], hw_idx: int | None,
                      counters: bool | None) -> bytes:
        if branches and not event.sample_type & Sample.BRANCH_STACK:
            raise ValueError(f"the sample_type of {event.name} lacks BRANCH_STACK")
        data = self.encoder.words(len(branches))
        if event.branch_sample_type & BranchSample.HW_INDEX and hw_idx is not None:
            data += self.encoder.words(hw_idx)
        data += b"".join(branch.encode(self.encoder, self.layout_2010) for branch in branches)
        if counters is None:
            counters = any(each.branch_sample_type & BranchSample.COUNTERS for each in self.events)
        if counters:
            data += self.encoder.words(*(branch.counters for branch in branches))
        return data

    def _read_values(self, event: Event, values: Sequence[int], time: int) -> bytes:
        form = event.read_format
        times = [time for bit in (Read.TIME_ENABLED, Read.TIME_RUNNING) if form & bit]

        def id_and_lost(member: Event) -> list[int]:
            return ([member.ids[0]] if form & Read.ID else []) + ([0] if form & Read.LOST else [])

        if not form & Read.GROUP:
            return self.encoder.words(values[0], *times, *id_and_lost(event))
        members = self.events[self.events.index(event):]
        return self.encoder.words(len(values), *times) + b"".join(
            self.encoder.words(value, *id_and_lost(member))
            for value, member in zip(values, members))


def _selected(event: Event, fields: Sequence[tuple[Sample, bytes]]) -> bytes:
    sample_type = int(event.sample_type)
    return b"".join(data for bit, data in fields if sample_type & bit.value)
