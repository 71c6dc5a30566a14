"""`report` on 1 GB of IBS ops in each container, beside `cat` and beside a quarter of the input."""
from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from pathlib import Path

from harness import BSDECODE, ROOT, cached, measure, show, verdict

sys.path.append(str(ROOT / "tests"))
from support import ibs as samples  # noqa: E402

SIZE = 10**9
DISTINCT_OPS = 100_000
DISTINCT_ADDRESSES = 20_000


def perf_data(ops: list[samples.Op]) -> tuple[bytes, bytes]:
    """In the form of a pipe, whose header does not depend on how many records follow."""
    recording = samples.perf_data(ops)
    whole = recording.pipe()
    start = len(whole) - sum(len(record.data) for record in recording.records)
    return whole[:start], whole[start:]


# Each gives a header, and a body that may be repeated.
CONTAINERS: dict[str, Callable[[list[samples.Op]], tuple[bytes, bytes]]] = {
    "oprofile": lambda ops: (b"", samples.oprofile(ops)),
    "oprofile32": lambda ops: (b"", samples.oprofile(ops, size=4)),
    "toolkit": lambda ops: (samples.toolkit_header(True),
                            b"".join(map(samples.toolkit_record, ops))),
    "perf": perf_data,
}


def write_input(container: str, size: int, path: Path) -> None:
    header, body = CONTAINERS[container](samples.random_ops(DISTINCT_OPS, DISTINCT_ADDRESSES))
    with path.open("wb") as file:
        file.write(header)
        while file.tell() < size:
            file.write(body)


def main() -> None:
    for container in CONTAINERS:
        small, large = (cached(f"ibs-{container}-{size // 10**6}M",
                               functools.partial(write_input, container, size))
                        for size in (SIZE // 4, SIZE))
        cat = measure(["cat", large])
        quarter, whole = (measure([BSDECODE, "report", "--ibs", path]) for path in (small, large))
        speed, ratio = large.stat().st_size / whole.seconds / 1e6, whole.seconds / cat.seconds
        growth = whole.megabytes / quarter.megabytes
        show(f"cat, 1 GB of IBS in {container}", cat)
        show("bsdecode report", whole,
             verdict(f"{speed:.0f} MB/s, {ratio:.1f} times cat", speed >= 500 or ratio <= 20))
        show("bsdecode report, a quarter of it", quarter,
             verdict(f"the whole takes {growth:.2f} times the memory", growth < 1.5))


if __name__ == "__main__":
    main()
