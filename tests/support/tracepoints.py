"""Writes the tracing data of a perf.data, and recordings of tracepoints."""

import struct
from typing import Mapping, Sequence

from .perfdata import BASIC, Event, Recording, Sample

TYPE_TRACEPOINT = 2
SAMPLE_TYPE = BASIC | Sample.IDENTIFIER | Sample.CPU | Sample.RAW

# A field is its declaration, offset, size and signedness.
Field = tuple[str, int, int, int]
COMMON_FIELDS = [("unsigned short common_type", 0, 2, 0), ("unsigned char common_flags", 2, 1, 0),
                 ("unsigned char common_preempt_count", 3, 1, 0), ("int common_pid", 4, 4, 1)]
PAGE_FIELDS = [("u64 timestamp", 0, 8, 0), ("local_t commit", 8, 8, 1), ("int overwrite", 8, 1, 1),
               ("char data", 16, 4080, 1)]


def _lines(fields: Sequence[Field]) -> str:
    return "".join("\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n" % field for field in fields)


def format_text(name: str, id: int, fields: Sequence[Field], print_fmt: str = '""') -> str:
    return (f"name: {name}\nID: {id}\nformat:\n{_lines(COMMON_FIELDS)}\n{_lines(fields)}\n"
            f"print fmt: {print_fmt}\n")


def tracing_data(systems: Mapping[str, Sequence[str]], order: str = "<",
                 long_size: int = 8, strings: str = "") -> bytes:
    def sized(text: str) -> bytes:
        return struct.pack(order + "Q", len(text.encode())) + text.encode()

    data = b"\x17\x08\x44tracing0.6\0" + struct.pack(order + "BBI", order == ">", long_size, 4096)
    data += b"header_page\0" + sized(_lines(PAGE_FIELDS)) + b"header_event\0" + sized("#\n")
    data += struct.pack(order + "II", 0, len(systems))
    for system, formats in systems.items():
        data += system.encode() + b"\0" + struct.pack(order + "I", len(formats))
        data += b"".join(map(sized, formats))
    no_kallsyms, no_commands = bytes(4), bytes(8)
    data += no_kallsyms + struct.pack(order + "I", len(strings)) + strings.encode()
    return data + no_commands


def add_event(recording: Recording, name: str, id: int) -> Event:
    return recording.event(name, SAMPLE_TYPE, type=TYPE_TRACEPOINT, config=id, period=1)


def common(id: int, order: str = "<", pid: int = 100) -> bytes:
    return struct.pack(order + "HBBi", id, 1, 2, pid)
