"""Samples a traced program as a CPU with last branch records would have.

Addresses, branch types and call chains are real. Mispredicts, cycles and times are modelled.
"""

from collections import deque
from pathlib import Path
from typing import Literal, Mapping, NamedTuple, Sequence

from .perfdata import BASIC, PID, Branch, BranchSample, BranchType, Context, Recording, Sample
from .trace import Flow, Step, Trace, build_id

BRANCH_TYPES = {
    Flow.TAKEN: BranchType.COND,
    Flow.JUMP: BranchType.UNCOND,
    Flow.INDIRECT_JUMP: BranchType.IND,
    Flow.CALL: BranchType.CALL,
    Flow.INDIRECT_CALL: BranchType.IND_CALL,
    Flow.RETURN: BranchType.RET,
}
MISPREDICT_PENALTY = 14
START_TIME = 1_000_000_000


class LbrSample(NamedTuple):
    ip: int
    cycle: int  # since the program's start
    period: int  # cycles since the previous sample
    branches: tuple[Branch, ...]  # newest first
    callers: tuple[int, ...]  # return addresses, innermost first


class Predictor:
    """A two-bit counter for each conditional branch, and the last target of each indirect one."""

    def __init__(self) -> None:
        self._counters: dict[int, int] = {}
        self._targets: dict[int, int] = {}

    def mispredicts(self, step: Step) -> bool:
        if step.flow in (Flow.TAKEN, Flow.NOT_TAKEN):
            taken = step.flow is Flow.TAKEN
            counter = self._counters.get(step.address, 1)
            self._counters[step.address] = min(counter + 1, 3) if taken else max(counter - 1, 0)
            return (counter >= 2) != taken
        if step.flow in (Flow.INDIRECT_JUMP, Flow.INDIRECT_CALL):
            expected = self._targets.get(step.address)
            self._targets[step.address] = step.next
            return expected != step.next
        return False


def lbr_samples(trace: Trace, depth: int = 32, interval: int = 32,
                unit: Literal["branches", "cycles"] = "branches") -> list[LbrSample]:
    """Takes a sample every `interval` taken branches or cycles.

    With an interval of `depth` branches, each branch before the last sample is in exactly one.
    An instruction costs one cycle, and MISPREDICT_PENALTY more after a mispredicted branch.
    """
    predictor = Predictor()
    stack: deque[Branch] = deque(maxlen=depth)
    callers: deque[int] = deque()
    samples = []
    cycle = branch_cycle = sample_cycle = taken = 0
    due = interval
    mispredicted = False
    for step in trace.steps:
        cycle += 1 + MISPREDICT_PENALTY * mispredicted
        if (taken if unit == "branches" else cycle) >= due:
            samples.append(LbrSample(step.address, cycle, cycle - sample_cycle, tuple(stack),
                                     tuple(callers)))
            sample_cycle = cycle
            due += interval
        mispredicted = predictor.mispredicts(step)
        if step.is_taken_branch:
            stack.appendleft(Branch(step.address, step.next, mispredicted,
                                    min(cycle - branch_cycle, 0xffff), BRANCH_TYPES[step.flow]))
            branch_cycle = cycle
            taken += 1
        if step.flow in (Flow.CALL, Flow.INDIRECT_CALL):
            callers.appendleft(step.end)
        elif step.flow is Flow.RETURN:
            callers.popleft()
    return samples


def lbr_recording(trace: Trace, samples: Sequence[LbrSample] | None = None, *,
                  processes: Mapping[int, int] | None = None, callchains: bool = False,
                  path: str | Path | None = None, build_ids: bool = True,
                  recording: Recording | None = None) -> Recording:
    """A recording of `samples` (default: `lbr_samples(trace)`), at one cycle a nanosecond.

    `processes` maps each pid to how far its addresses are moved; all run the same steps, side
    by side. `path` is recorded in place of the binary's own. `recording` is an empty one to fill,
    for another byte order or layout.
    """
    recording = recording or Recording()
    processes = processes or {PID: 0}
    recording.event(
        "cycles:u", BASIC | Sample.CPU | Sample.BRANCH_STACK | Sample.CALLCHAIN * callchains,
        branch_sample_type=BranchSample.USER | BranchSample.ANY | BranchSample.TYPE_SAVE,
        flags=dict.fromkeys(["exclude_kernel", "exclude_hv", "mmap", "mmap2", "comm", "task"], 1))
    recording.features.arch("x86_64")
    recording.features.nrcpus(len(processes))
    names = {mapping.path: str(mapping.path) for mapping in trace.mappings}
    names[trace.binary] = str(path or trace.binary)
    for file, name in names.items():
        if build_ids and (identity := build_id(file)):
            recording.features.build_id(name, identity)
    for cpu, (pid, shift) in enumerate(processes.items()):
        recording.comm(Path(names[trace.binary]).name[:15], exec=True, pid=pid, cpu=cpu,
                       time=START_TIME)
        for start, end, pgoff, file in trace.mappings:
            recording.mmap2(start + shift, end - start, names[file], pgoff, pid=pid, cpu=cpu,
                            inode=1 + list(names).index(file), time=START_TIME)
    for sample in lbr_samples(trace) if samples is None else samples:
        for cpu, (pid, shift) in enumerate(processes.items()):
            chain = [address + shift for address in (sample.ip, *sample.callers)]
            branches = [each._replace(source=each.source + shift, target=each.target + shift)
                        for each in sample.branches]
            recording.sample(ip=chain[0], callchain=[Context.USER, *chain], branches=branches,
                             period=sample.period, pid=pid, cpu=cpu, time=START_TIME + sample.cycle)
    for cpu, pid in enumerate(processes):
        recording.exit(pid=pid, cpu=cpu)
    recording.finished_round()
    return recording


def frozen_samples(trace: Trace) -> list[LbrSample]:
    """The samples of testdata/demo/demo.data. The interval is prime, to fall on every loop's
    instructions alike."""
    return lbr_samples(trace, depth=16, interval=487, unit="cycles")


def frozen_recording(trace: Trace) -> Recording:
    """testdata/demo/demo.data, given the trace of testdata/demo/demo."""
    return lbr_recording(trace, frozen_samples(trace), callchains=True, path="/opt/demo/demo")
