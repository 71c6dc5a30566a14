"""`report` on 1 GB of Arm SPE, beside `perf report` and beside a quarter of the input."""
from __future__ import annotations

import functools
import struct
import sys
from array import array
from pathlib import Path

from harness import BSDECODE, ROOT, cached, measure, show, verdict

sys.path.append(str(ROOT / "tests"))
from support import spe  # noqa: E402
from support.perfdata import Recording  # noqa: E402

SIZE = 10**9
CPUS = 8
RECORD_SIZE = 64  # as on a Neoverse N1; the last 8 bytes are the timestamp
RECORDS_IN_BUFFER = 1 << 16
DISTINCT_ADDRESSES = 20_000
TICKS_APART = 25
DATA_SPAN = 40  # where the file's header has the offset and the size of the records


def write_buffers(recording: Recording, size: int, path: Path) -> None:
    """Appends rounds in which each CPU fills a buffer with the same operations at new times."""
    ops = spe.random_ops(RECORDS_IN_BUFFER, places=DISTINCT_ADDRESSES)
    words = array("Q", spe.encode(ops, RECORD_SIZE))
    length, duration = RECORD_SIZE * RECORDS_IN_BUFFER, TICKS_APART * RECORDS_IN_BUFFER
    with path.open("ab") as file:
        for number in range(-(-size // length)):
            turn, cpu = divmod(number, CPUS)
            start = spe.START + turn * duration + cpu
            words[7::8] = array("Q", range(start, start + duration, TICKS_APART))
            recording.records = []
            recording.aux(turn * length, length, cpu=cpu, time=(start + duration) * spe.TICK)
            recording.auxtrace(words.tobytes(), offset=turn * length, idx=cpu, cpu=cpu)
            if cpu == CPUS - 1:
                recording.finished_round()
            file.writelines(record.data for record in recording.records)


def write_input(size: int, path: Path) -> None:
    """It has the first version of the header, which every perf reads."""
    recording = spe.perf_data(None)
    # Any program with symbols will do, since neither tool reads its code.
    recording.mmap2(spe.TEXT, 4 * DISTINCT_ADDRESSES, "/usr/bin/python3", 0x100000)
    empty = recording.file()
    start, old_size = struct.unpack_from("<QQ", empty, DATA_SPAN)
    end = start + old_size
    path.write_bytes(empty[:end])
    write_buffers(recording, size, path)
    added = path.stat().st_size - end
    # The feature sections follow the records, behind a table of their offsets and sizes.
    features = bytearray(empty[end:])
    for entry in range(0, struct.unpack_from("<Q", features)[0] - end, 16):
        [offset] = struct.unpack_from("<Q", features, entry)
        struct.pack_into("<Q", features, entry, offset + added)
    with path.open("r+b") as file:
        file.seek(DATA_SPAN)
        file.write(struct.pack("<QQ", start, old_size + added))
        file.seek(end + added)
        file.write(features)


def main() -> None:
    small, large = (cached(f"spe-{size // 10**6}M", functools.partial(write_input, size))
                    for size in (SIZE // 4, SIZE))
    quarter, whole = (measure([BSDECODE, "report", path], runs=3) for path in (small, large))
    growth = whole.megabytes / quarter.megabytes
    show("bsdecode report, 1 GB of SPE", whole,
         f"{large.stat().st_size / whole.seconds / 1e6:.0f} MB/s")
    show("bsdecode report, a quarter of it", quarter,
         verdict(f"the whole takes {growth:.2f} times the memory", growth < 1.5))
    # By default perf makes several samples of a record, and with --itrace=i1i only one.
    pairs: list[tuple[list[str], list[str]]] = [
        ([], []), (["--view", "functions"], ["--itrace=i1i"])]
    for ours, theirs in pairs:
        own = measure([BSDECODE, "report", *ours, large], runs=3) if ours else whole
        peer = measure(["perf", "report", "--stdio", *theirs, "-i", large], runs=1)
        ratio = peer.seconds / own.seconds
        if ours:
            show(" ".join(["bsdecode report", *ours]), own)
        show(" ".join(["perf report --stdio", *theirs]), peer,
             verdict(f"bsdecode is {ratio:.1f} times as fast", ratio >= 10))


if __name__ == "__main__":
    main()
