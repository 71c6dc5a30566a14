"""The guest's report, picked out of the console log."""
import re
from dataclasses import dataclass, field


class RigError(Exception):
    """The test could not run, which says nothing about the driver."""


@dataclass
class Drain:
    timebase: int  # the records' ages count back from here
    before: int  # CLOCK_MONOTONIC_RAW before that timebase was read
    after: int  # and after the drain
    ring: bytearray = field(default_factory=bytearray)


@dataclass
class Outcome:
    """What came of one case."""
    errno: int
    event_id: int
    drains: list[Drain] = field(default_factory=list)
    lost: int = 0  # PERF_FORMAT_LOST
    file: bytearray = field(default_factory=bytearray)  # written by perf record


@dataclass
class Report:
    release: str
    arch: str
    pvr: int
    pmu_type: int
    caps: dict[str, str] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    finished: bool = False


def parse(log: str) -> Report:
    if fatal := re.search(r"^@ fatal (.*)", log, re.MULTILINE):
        raise RigError(f"the guest failed at {fatal[1]}")
    whole_lines = log.split("\n")[:-1]  # a guest that hangs may stop within one
    lines = [line.split()[1:] for line in whole_lines if line.startswith("@ ")]
    if not lines:
        raise RigError("the guest did not start")

    _, release, arch, pvr, pmu_type = lines[0]
    report = Report(release, arch, int(pvr), int(pmu_type))
    for line in lines[1:]:
        match line:
            case ["cap", name, value]:
                report.caps[name] = value
            case ["open", errno, event_id]:
                report.outcomes.append(Outcome(int(errno), int(event_id)))
            case ["feed", timebase, before, after]:
                report.outcomes[-1].drains.append(Drain(int(timebase), int(before), int(after)))
            case ["ring", digits]:
                report.outcomes[-1].drains[-1].ring += bytes.fromhex(digits)
            case ["perf"]:
                report.outcomes.append(Outcome(0, 0))
            case ["file", digits]:
                report.outcomes[-1].file += bytes.fromhex(digits)
            case ["close", lost]:
                report.outcomes[-1].lost = int(lost)
            case ["end"]:
                report.finished = True
            case _:
                raise RigError(f"garbled line from the guest: {' '.join(line)}")
    report.complaints = re.findall(r"\] ((?:BUG:|WARNING:|NIP \[c).*)", log)
    return report
