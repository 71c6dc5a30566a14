"""The guest's report, picked out of the console log."""
from dataclasses import dataclass, field

import machine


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
    lines = machine.report_lines(log)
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
                raise machine.RigError(f"garbled line from the guest: {' '.join(line)}")
    report.complaints = machine.complaints(log)
    return report
