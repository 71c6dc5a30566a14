"""Reads the text of `perf script`, in the shape of any version, into fields."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

ORIGIN = re.compile(r" *(?P<comm>.*?) +(?P<pid>-?\d+)/(?P<tid>-?\d+) +(?:\[(?P<cpu>-?\d+)\] +)?"
                    r"(?:(?P<mode>[KUHGg]+) +)?(?:(?P<time>\d+\.\d+): +)?(?P<rest>.*)")
EVENT = re.compile(r"(?:(\d+) +)?(\S+):(?: +|$)(.*)")
FRAME = re.compile(r"([0-9a-f]+) (\S.*?) \(([^()]*?(?:\(deleted\))?)(?:\+0x([0-9a-f]+))?\)$")


class Frame(NamedTuple):
    address: int
    symbol: str
    dso: str
    offset: int | None  # with the field dsoff


@dataclass
class Line:
    """A sample printed with at least comm, pid, tid and event. Absent fields are None."""

    comm: str
    pid: int
    tid: int
    cpu: str | None
    mode: str | None  # with perf's field misc
    time: str | None
    period: str | None
    event: str
    middle: list[str]  # the words between the event and the instruction
    frames: list[Frame] = field(default_factory=list)


def _frame(found: re.Match[str]) -> Frame:
    return Frame(int(found[1], 16), found[2], found[3], int(found[4], 16) if found[4] else None)


def parse_samples(text: str) -> list[Line]:
    lines: list[Line] = []
    for row in filter(None, text.split("\n")):
        if row.startswith("\t"):
            if not (frame := FRAME.match(row.strip())):
                raise ValueError(f"not a frame: {row!r}")
            lines[-1].frames.append(_frame(frame))
            continue
        if not (origin := ORIGIN.match(row)) or not (event := EVENT.match(origin["rest"])):
            raise ValueError(f"not a sample: {row!r}")
        # The instruction has a column of 16, which sets it apart from the numbers before it.
        place = re.search(r"(?:^| )[0-9a-f]+ \S+ \([^()]*(\(deleted\))?\)$", event[3])
        own = FRAME.match(place[0].strip()) if place else None
        lines.append(Line(origin["comm"], int(origin["pid"]), int(origin["tid"]), origin["cpu"],
                          origin["mode"], origin["time"], event[1], event[2],
                          event[3][:place.start() if place else None].split(),
                          [_frame(own)] if own else []))
    return lines
