"""Recordings made by the perf of this machine."""

import re
import struct
from pathlib import Path

from .harness import Program

SAMPLE, FINISHED_INIT = 9, 82
TIME_IN_SAMPLE = 24  # after the header, the instruction and the thread


def drop_stacks_that_perf_loses(perf: Program, data: Path) -> None:
    """Blanks the samples of a DWARF recording that perf does not unwind through `main`.

    Its unwinder gives up or skips frames in about one sample of a hundred in the C library, and
    there it is no reference. Only perf's own output decides which samples go.
    """
    text = perf("script", "--ns", "--no-inline", "-F", "time,ip,sym", "-i", data).stdout
    stacks = re.findall(r"^ *(\d+)\.(\d{9}): *\n((?:\t.*\n)*)", text, re.M)
    whole = {int(seconds + nanoseconds) for seconds, nanoseconds, stack in stacks
             if " main\n" in stack}
    assert len(whole) > len(stacks) / 2
    content = bytearray(data.read_bytes())
    offset, size = struct.unpack_from("=QQ", content, 40)
    end = offset + size
    while offset < end:
        kind, _, size = struct.unpack_from("=IHH", content, offset)
        if kind == SAMPLE:
            if struct.unpack_from("=Q", content, offset + TIME_IN_SAMPLE)[0] not in whole:
                struct.pack_into("=I", content, offset, FINISHED_INIT)
        offset += size
    data.write_bytes(content)
