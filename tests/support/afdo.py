"""Reads GCC's AutoFDO profiles as the auto-profile.cc of each release does."""

import io
import struct
from dataclasses import dataclass, field

# A function's name, and then for each inlined call its position and its name. A position is the
# line's offset and its discriminator.
LinePath = tuple[object, ...]


@dataclass
class Profile:
    entries: dict[str, int] = field(default_factory=dict)
    lines: dict[LinePath, int] = field(default_factory=dict)  # each path ends in a position
    targets: dict[LinePath, dict[str, int]] = field(default_factory=dict)
    summary: tuple[int, ...] = ()  # total, highest, most entries, lines, functions
    cutoffs: dict[int, tuple[int, int]] = field(default_factory=dict)


class Reader:
    def __init__(self, data: bytes, gcc: int) -> None:
        self.stream, self.gcc = io.BytesIO(data), gcc
        self.profile = Profile()
        self.names: list[str] = []

    def take(self, layout: str) -> tuple[int, ...]:
        return struct.unpack("<" + layout, self.stream.read(struct.calcsize("<" + layout)))

    def word(self) -> int:
        return self.take("I")[0]

    def name(self) -> str:
        text = self.stream.read(self.word() * (4 if self.gcc < 12 else 1))
        assert text.endswith(b"\0") and (self.gcc < 16 or self.word() == 0xffffffff)
        return text.rstrip(b"\0").decode()

    def body(self, outer: LinePath) -> str:
        name, positions, calls = self.take("3I")
        for _ in range(positions):
            position, targets, count = self.take("IIq")
            path = (*outer, self.names[name], divmod(position, 1 << 16))
            assert path not in self.profile.lines
            self.profile.lines[path] = count
            for _ in range(targets):
                _, target, count = self.take("Iqq")
                self.profile.targets.setdefault(path, {})[self.names[target]] = count
        for _ in range(calls):
            self.body((*outer, self.names[name], divmod(self.word(), 1 << 16)))
        return self.names[name]

    def read(self) -> Profile:
        is_new = self.gcc >= 16
        assert self.take("3I") == (0x67636461, 3 if is_new else 2 if self.gcc >= 12 else 1, 0)
        if is_new:
            assert self.word() == 0xa8000000
            self.profile.summary = self.take("5q")
            for _ in range(self.take("q")[0]):
                share, lowest, lines = self.take("Iqq")
                self.profile.cutoffs[share] = lowest, lines
        assert self.take("2I")[0] == 0xaa000000 and not (is_new and self.word())
        self.names = [self.name() for _ in range(self.word())]
        assert self.names[0] == "" and len(set(self.names)) == len(self.names)
        assert self.take("2I")[0] == 0xac000000
        for _ in range(self.word()):
            entries = self.take("2q" if is_new else "q")[0]
            self.profile.entries[self.body(())] = entries
        assert self.take("3I")[::2] == (0xae000000, 0)
        return self.profile


def read_afdo(data: bytes, gcc: int = 12) -> Profile:
    return Reader(data, gcc).read()
