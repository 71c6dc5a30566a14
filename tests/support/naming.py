"""Small programs, recordings of them, and the files that hold names."""

import io
import os
import re
import struct
import subprocess
import zipfile
from pathlib import Path
from typing import Any, Mapping, Sequence

from .perfdata import BASIC, Recording, Sample

BASE = 0x7f1200000000
TWO_FUNCTIONS = """volatile int v;
__attribute__((noinline)) void alpha(void) { for (int i = 0; i < 99; i++) v += i; }
__attribute__((noinline)) void beta(void) { for (int i = 0; i < 77; i++) v ^= i; }
int main(void) { alpha(); beta(); }
"""
V8_PADDING = 0xdeadbeef


def run(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def addresses(binary: Path) -> dict[str, int]:
    found = re.findall(r"^(\w+) [Tt] (.+)$", run("nm", binary), re.M)
    return {name: int(address, 16) for address, name in found}


def build(binary: Path, *flags: str, source: str = TWO_FUNCTIONS) -> dict[str, int]:
    """Gives the addresses of its functions. In a program, they are also offsets in the file."""
    binary.with_suffix(".c").write_text(source)
    run("gcc", "-O1", "-g", "-fPIE", "-pie", *flags, binary.with_suffix(".c"), "-o", binary)
    return addresses(binary)


def new_recording(here: bool = False, fields: int = 0, **attr: Any) -> Recording:
    recording = Recording()
    recording.event("cycles", BASIC | fields, **attr)
    if here:
        recording.features.hostname(os.uname().nodename)
        recording.features.osrelease(os.uname().release)
    return recording


def sampled(path: str | Path, offsets: Sequence[int], here: bool = False, **more: Any) -> Recording:
    """The whole file mapped at BASE, and a sample at each offset."""
    recording = new_recording(here, Sample.BRANCH_STACK)
    recording.mmap2(BASE, 1 << 30, str(path), **more)
    for offset in offsets:
        recording.sample(ip=BASE + offset)
    return recording


class Jitdump:
    """As tools/perf/Documentation/jitdump-specification.txt of Linux describes it."""

    def __init__(self, order: str = "<", padding: int = 0, flags: int = 0) -> None:
        self.order = order
        self.data = bytearray(
            struct.pack(f"{order}6IQQ", 0x4a695444, 1, 40, 62, padding, 7, 0, flags))

    def record(self, kind: int, time: int, layout: str, *values: int, rest: bytes = b"") -> None:
        body = struct.pack(self.order + layout, *values) + rest
        self.data += struct.pack(f"{self.order}IIQ", kind, 16 + len(body), time) + body

    def load(self, time: int, address: int, name: str, index: int,
             code: bytes = b"\x90" * 64) -> None:
        self.record(0, time, "II4Q", 7, 7, address, address, len(code), index,
                    rest=name.encode() + b"\0" + code)

    def move(self, time: int, old: int, new: int, index: int) -> None:
        self.record(1, time, "II5Q", 7, 7, new, old, new, 64, index)

    def lines(self, address: int, *entries: tuple[int, int, bytes]) -> None:
        self.record(2, 0, "QQ", address, len(entries), rest=b"".join(
            struct.pack(f"{self.order}QII", at, number, 0) + file + b"\0"
            for at, number, file in entries))


def archive(entries: Mapping[str, bytes]) -> bytes:
    """A zip file whose libraries are stored, and whose other entries are compressed."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as writer:
        for name, content in entries.items():
            writer.writestr(zipfile.ZipInfo(name), content,
                            zipfile.ZIP_STORED if name.endswith(".so") else zipfile.ZIP_DEFLATED)
    return data.getvalue()


def simpleperf_files(second_form: bool) -> bytes:
    """A feature section for /system/lib/libx.so, whose code is linked at 0x5000, offset 0x1000."""
    path, name = b"/system/lib/libx.so", b"_ZN1x3runEv"
    if second_form:
        symbol = b"\x08\xc0\xa0\x01\x10\x20\x1a" + bytes([len(name)]) + name
        entry = (b"\x0a" + bytes([len(path)]) + path + b"\x10\x02\x18\x80\xa0\x01\x22"
                 + bytes([len(symbol)]) + symbol + b"\x32\x03\x08\x80\x20")
    else:
        entry = (path + b"\0" + struct.pack("<IQIQI", 2, 0x5000, 1, 0x5040, 0x20) + name + b"\0"
                 + struct.pack("<Q", 0x1000))
    return struct.pack("<I", len(entry)) + entry
