"""Recordings of threads that leave a CPU and come back, in each of the forms that say so."""

import struct
from pathlib import Path
from typing import Any, Sequence

from .perfdata import BASIC, Context, Event, Mode, Recording, Sample
from .profiles import BASE, FUNCTION_SIZE, Build
from .tracepoints import TYPE_TRACEPOINT, common, format_text, tracing_data

APP = 77
SOFTWARE, CONTEXT_SWITCHES, BPF_OUTPUT = 1, 3, 10
SIMPLEPERF_META = 129
SCHED_SWITCH = 316
SLEEPING, RUNNABLE, PREEMPTED, ZOMBIE = 1, 0, 0x100, 0x20
SUM_TIME = 0xffffffff00000000
KERNEL_CODE = 0xffffffff81000000
SCHED_SWITCH_FIELDS = [
    ("char prev_comm[16]", 8, 16, 0), ("pid_t prev_pid", 24, 4, 1), ("int prev_prio", 28, 4, 1),
    ("long prev_state", 32, 8, 1), ("char next_comm[16]", 40, 16, 0), ("pid_t next_pid", 56, 4, 1),
    ("int next_prio", 60, 4, 1)]


class Switches(Recording):
    """The process APP has these functions. A stack is their names, joined by ";"."""

    def __init__(self, folder: Path, order: str = "<", fields: int = Sample.CPU) -> None:
        super().__init__(order)
        self.build = Build(folder, ["main", "read", "lock", "spin"], APP)
        self.fields = BASIC | Sample.IDENTIFIER | fields
        self.clock = self.event("cpu-clock", self.fields | Sample.CALLCHAIN, type=SOFTWARE)
        self.comm("app", pid=APP, time=0)
        self.mmap2(BASE, FUNCTION_SIZE * 4, "//anon", pid=APP, time=0)

    def chain(self, stack: str) -> list[int]:
        return [Context.USER, *(self.build.addresses[name] + 4 for name in stack.split(";")[::-1])]

    def named(self, name: str, fields: int, **attr: Any) -> Event:
        known = [event for event in self.events if event.name == name]
        return known[0] if known else self.event(name, self.fields | fields, **attr)

    def tick(self, time: int, stack: str, tid: int = APP) -> None:
        chain = self.chain(stack)
        self.sample(self.clock, ip=chain[1], callchain=chain, pid=APP, tid=tid, time=time)

    def leave(self, time: int, stack: str | None, tid: int = APP, cpu: int = 0,
              kernel: Sequence[int] = (), **switch: Any) -> None:
        """A sample of context-switches, unless `stack` is None, and then the record."""
        event = self.named("context-switches", Sample.CALLCHAIN, type=SOFTWARE,
                           config=CONTEXT_SWITCHES, period=1)
        if stack:
            chain = ([Context.KERNEL, *kernel] if kernel else []) + self.chain(stack)
            self.sample(event, ip=chain[1], callchain=chain, pid=APP, tid=tid, time=time - 1,
                        cpu=cpu, mode=Mode.KERNEL if kernel else Mode.USER)
        self.switch(True, pid=APP, tid=tid, time=time, cpu=cpu, **switch)

    def come_back(self, time: int, tid: int = APP, cpu: int = 0, **switch: Any) -> None:
        self.switch(pid=APP, tid=tid, time=time, cpu=cpu, **switch)

    def sched_switch(self, time: int, stack: str, tid: int, state: int, next_tid: int,
                     cpu: int = 0, period: int = 1) -> None:
        order = self.encoder.order
        event = self.named("sched:sched_switch", Sample.CALLCHAIN | Sample.RAW,
                           type=TYPE_TRACEPOINT, config=SCHED_SWITCH, period=period)
        self.features.tracing_data(tracing_data(
            {"sched": [format_text("sched_switch", SCHED_SWITCH, SCHED_SWITCH_FIELDS)]}, order))
        raw = common(SCHED_SWITCH, order, tid) + struct.pack(
            order + "16siiq16sii", b"app", tid, 120, state, b"app", next_tid, 120)
        chain = self.chain(stack)
        self.sample(event, ip=chain[1], callchain=chain, raw=raw, pid=APP if tid else 0, tid=tid,
                    time=time, cpu=cpu)

    def off_cpu(self, time: int, stack: str, nanoseconds: int, *, in_raw: bool,
                ids: tuple[int, int] = (APP, APP), cut: int | None = None) -> None:
        """A sample of `perf record --off-cpu`, in its newer form or its older."""
        event = self.named("offcpu-time", Sample.RAW if in_raw else Sample.CALLCHAIN,
                           type=SOFTWARE, config=BPF_OUTPUT, period=1)
        chain = self.chain(stack)
        if in_raw:
            raw = self.encoder.pack("II", *ids) + self.encoder.words(nanoseconds, len(chain),
                                                                     *chain, 0)
            self.sample(event, raw=raw[:cut], pid=9999, mode=Mode.KERNEL, time=time)
        else:
            self.sample(event, ip=chain[1], callchain=chain, period=nanoseconds, pid=ids[0],
                        tid=ids[1], time=time)

    def arguments(self) -> tuple[str, Path]:
        return self.build.binary, self.write(self.build.path)
