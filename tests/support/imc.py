"""Writes POWER trace-IMC records and buffers."""

import struct
from typing import Sequence

RECORD_SIZE = 64
BUFFER_SIZE = 256 << 10
CHECK_MASK = (1 << 42) - 1
START, STEP = 0x12e5a3b7e9f10, 4000
KERNEL_IP, USER_IP = 0xc0000000001a2b3c, 0x10000a40


def record(tb: int, ip: int = KERNEL_IP, hv: int = 1, pr: int = 0, *, pidr: int = 0x25,
           cpmc: Sequence[int] = (1, 2, 3, 4), check: int | None = None) -> bytes:
    return struct.pack(">8Q", tb, ip, hv << 63 | pr << 62 | pidr, *cpmc,
                       tb & CHECK_MASK if check is None else check)


def ticks(first: int, count: int) -> list[int]:
    """The timebases of `count` records, from the `first` one that the hardware wrote."""
    return [START + STEP * number for number in range(first, first + count)]


def run(first: int, count: int) -> bytes:
    return b"".join(map(record, ticks(first, count)))


def all_modes() -> list[bytes]:
    """Guest kernel, guest user, host kernel, host user."""
    return [record(tb, (USER_IP if bits & 1 else KERNEL_IP) + 4 * bits, bits >> 1, bits & 1)
            for bits, tb in enumerate(ticks(0, 4))]


def drained(buffer: bytes) -> bytes:
    return bytes(8) + buffer[8:]


def filled_up(records: bytes, size: int = BUFFER_SIZE) -> bytes:
    return records.ljust(size, b"\0")
