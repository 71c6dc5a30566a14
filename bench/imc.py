#!/usr/bin/env python3
"""`report` on 1 GB of trace-IMC records, as one buffer and as many, beside `cat`."""
from __future__ import annotations

import functools
import json
import random
import subprocess
import sys
from array import array
from pathlib import Path

from harness import BSDECODE, Timing, cached, measure, show, verdict

RECORD_WORDS, RECORD_SIZE, BUFFER_RECORDS = 8, 64, 4096
START, STEP, CHECK_MASK = 0x12e5a3b7e9f10, 4000, (1 << 42) - 1
ADDRESSES = 20_000
LARGE, SMALL = 4096, 512  # in buffers of 256 KiB


def make_records(path: Path, buffers: int, restart: bool) -> None:
    """With `restart`, the buffers cover the same time, as those of different threads do."""
    chance = random.Random(1)
    places = []
    for _ in range(ADDRESSES):
        hv_pr = chance.randrange(4)
        base = 0x10000000 if hv_pr & 1 else 0xc000000000000000
        places.append((base + 4 * chance.randrange(1 << 22), hv_pr << 62 | 0x25))
    with path.open("wb") as out:
        for number in range(buffers):
            first = START + (number if restart else number * BUFFER_RECORDS * STEP)
            ticks = range(first, first + BUFFER_RECORDS * STEP, STEP)
            addresses, vals = zip(*chance.choices(places, k=BUFFER_RECORDS))
            words = array("Q", [250]) * (RECORD_WORDS * BUFFER_RECORDS)
            words[0::RECORD_WORDS] = array("Q", ticks)
            words[1::RECORD_WORDS] = array("Q", addresses)
            words[2::RECORD_WORDS] = array("Q", vals)
            words[7::RECORD_WORDS] = array("Q", [tick & CHECK_MASK for tick in ticks])
            if sys.byteorder == "little":
                words.byteswap()
            words.tofile(out)


def time_report(buffers: int, restart: bool) -> tuple[Path, Timing]:
    path = cached(f"imc-{buffers}-{'many' if restart else 'one'}.imc",
                  functools.partial(make_records, buffers=buffers, restart=restart))
    rows = json.loads(subprocess.check_output(
        [BSDECODE, "report", "--imc", "--view", "modes", "--format", "json", path]))["rows"]
    if sum(row["samples"] for row in rows) * RECORD_SIZE != path.stat().st_size:
        sys.exit(f"{path}: the report does not count every record")
    return path, measure([BSDECODE, "report", "--imc", path])


def main() -> None:
    for restart, shape in ((False, "one buffer"), (True, "buffers of 256 KiB")):
        _, small = time_report(SMALL, restart)
        path, large = time_report(LARGE, restart)
        cat = measure(["cat", path])
        speed, ratio = path.stat().st_size / 1e6 / large.seconds, large.seconds / cat.seconds
        show(f"cat, 1 GB in {shape}", cat)
        show(f"report --imc, 1 GB in {shape}", large,
             verdict(f"{speed:.0f} MB/s, {ratio:.1f} times cat", speed >= 500 or ratio <= 20))
        growth = large.megabytes / small.megabytes
        show("report --imc, an eighth of that", small,
             verdict(f"memory grows {growth:.2f} times", growth <= 1.5))


if __name__ == "__main__":
    main()
