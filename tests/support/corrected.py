"""Recordings whose reports have been corrected since revision 1 of the JSON report."""

from pathlib import Path

from .perfdata import BASIC, Branch, Context, Recording, Sample
from .profiles import Build

EXACT_IP = 1 << 14


def deep_calls(folder: Path) -> tuple[str | Path, ...]:
    build = Build(folder, ["main", "parse", "emit", "alloc"], 7)
    return build.binary, build.stacks({("main", "parse", "alloc"): 3000, ("main", "emit"): 900,
                                       ("main",): 100})


def skid(folder: Path) -> tuple[str | Path, ...]:
    build = Build(folder, ["main", "exact", "later"], 7)
    main, exact, later = (address + 4 for address in build.addresses.values())
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN, flags={"precise_ip": 2})
    recording.mmap2(main - 4, 0x1000, "//anon", pid=7)
    for i in range(2000):
        recording.sample(ip=exact, callchain=[Context.USER, later if i % 4 else exact, main],
                         misc=EXACT_IP, pid=7)
    return build.binary, recording.write(build.path)


def branches(folder: Path) -> tuple[str | Path, ...]:
    """Has calls of 4 bytes, and a path that leads across a missing branch."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    recording.features.arch("aarch64")
    recording.mmap2(0x10000, 0x10000, "/app")
    recording.mmap2(0x80000, 0x10000, "/libc.so")
    for stack in 1000 * [[(0x12020, 0x10104), (0x10100, 0x12000)],
                         [(0x14020, 0x10205), (0x10200, 0x14000)],
                         [(0x80500, 0x80600), (0x10300, 0x10400)]]:
        recording.sample(ip=stack[0][1], branches=[Branch(*pair) for pair in stack])
    return "--no-symbols", recording.write(folder / "perf.data")
