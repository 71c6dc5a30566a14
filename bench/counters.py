#!/usr/bin/env python3
"""Counters, time and tracepoints beside perf, on live recordings and on ten times their samples."""
import struct
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import BSDECODE, WORK, Timing, against_perf, cached, measure, show, verdict

SAMPLE = 9
SAMPLE_TIME_FEATURE = 21
TIME = 24  # in a sample, after the header, the instruction and the thread
VALUES = 56  # of a group's sample without --sample-cpu: after the time, id, period and size
FUNCTIONS = 200
TARGET = 5
INTERVALS = ("1s", "10s")  # for the two sizes

WORKLOAD = "#include <stdlib.h>\n#include <unistd.h>\n" + "".join(f"""
__attribute__((noinline)) void work{number}(void) {{
    volatile char *page = malloc(1 << 20);
    for (int i = 0; i < {number % 5}; i++) page[4096 * (i + 1)] = 1;
    for (volatile int i = 0; i < {1000 + 50 * number}; i++);
    free((void *)page);
}}""" for number in range(FUNCTIONS)) + f"""
#include <malloc.h>
int main(void) {{
    mallopt(M_MMAP_THRESHOLD, 65536);
    for (int i = 0; i < 300; i++) {{
        {"".join(f"work{number}();" for number in range(FUNCTIONS))}
        usleep(10);
    }}
}}"""


def compile_workload(path: Path) -> None:
    subprocess.run(["cc", "-O1", "-x", "c", "-o", path, "-"], input=WORKLOAD.encode(), check=True)


def recorder(*events: str) -> Callable[[Path], None]:
    def record(path: Path) -> None:
        with tempfile.TemporaryDirectory() as home:
            subprocess.run(["perf", "record", "-q", "-m", "4096", *events, "-o", path,
                            WORK / "counters-workload"], check=True, env={
                                "HOME": home, "PATH": "/usr/bin:/usr/local/bin"})
    return record


def repeat(source: Path, path: Path, samples: int, counters: int) -> None:
    """Plays the samples again and again, with times and counter values that go on rising."""
    content = source.read_bytes()
    start, size = struct.unpack_from("=QQ", content, 40)
    others, taken, offset = [], [], start
    while offset < start + size:
        kind, _, length = struct.unpack_from("=IHH", content, offset)
        record = bytearray(content[offset:offset + length])
        if kind == SAMPLE:
            taken.append(record)
        elif kind not in (4, 68):  # the thread must not exit, and the rounds are made anew
            others.append(record)
        offset += length
    taken.sort(key=lambda record: int(struct.unpack_from("=Q", record, TIME)[0]))
    stride = (len(taken[0]) - VALUES) // counters if counters else 0
    words = [TIME // 8, *((VALUES + stride * number) // 8 for number in range(counters))]
    views = [memoryview(record).cast("Q") for record in taken]
    # A counter is known by its id, which follows its value.
    steps = {view[word + 1]: view[word] for view in views for word in words[1:]}
    span = views[-1][words[0]] - views[0][words[0]] + 1
    with path.open("wb") as out:
        out.write(content[:start] + b"".join(others))
        for number in range(samples):
            view = views[number % len(views)]
            out.write(view)
            view[words[0]] += span
            for word in words[1:]:
                view[word] += steps[view[word + 1]]
            if number % 4096 == 4095:
                out.write(struct.pack("=IHH", 68, 0, 8))
        grown = out.tell() - start - size
        features = int.from_bytes(content[72:104], "little").bit_count()
        for place, length in struct.iter_unpack("=QQ", content[offset:offset + 16 * features]):
            out.write(struct.pack("=QQ", place + grown, length))
        out.write(content[offset + 16 * features:])
        # perf takes its percentages from the first and last time that the header states.
        present = int.from_bytes(content[72:104], "little")
        entry = offset + 16 * (present % (1 << SAMPLE_TIME_FEATURE)).bit_count()
        out.seek(struct.unpack_from("=Q", content, entry)[0] + grown + 8)
        out.write(struct.pack("=Q", max(view[words[0]] for view in views) - span))
        out.seek(48)
        out.write(struct.pack("=Q", size + grown))


def inputs(name: str, usual: int, events: list[str], counters: int = 0) -> list[Path]:
    """`usual` samples make about 30 MB, from where on pages of the input are given back."""
    live = cached(f"{name}-live.data", recorder(*events))

    def maker(samples: int) -> Callable[[Path], None]:
        return lambda path: repeat(live, path, samples, counters)
    return [cached(f"{name}-{samples}.data", maker(samples))
            for samples in (usual, 10 * usual)]


def compare(paths: list[Path], words: str, peer_words: str) -> None:
    """Memory follows the rows, so an {interval} in the words grows with the input."""
    def both_sizes(program: str, text: str) -> list[Timing]:
        return [measure([program, *text.format(interval=interval).split(), "-i", path], runs)
                for path, interval, runs in zip(paths, INTERVALS, (9, 3))]

    usual, large = both_sizes(BSDECODE, words)
    peer, large_peer = both_sizes("perf", f"{peer_words} -f")
    growth = large.seconds / usual.seconds
    show(f"perf {peer_words}".format(interval=INTERVALS[0]), peer)
    show("  on ten times as much", large_peer)
    show(f"bsdecode {words}".format(interval=INTERVALS[0]), usual,
         against_perf(usual, peer, TARGET))
    show("  on ten times as much", large, "; ".join([
        against_perf(large, large_peer, TARGET),
        verdict(f"{growth:.1f}x the time", growth <= 12),
        verdict(f"{large.megabytes / usual.megabytes:.2f}x the memory",
                large.megabytes <= 1.25 * usual.megabytes + 8)]))


def main() -> None:
    cached("counters-workload", compile_workload)
    group = inputs("group", 200_000,
                   ["-F", "10000", "-e", "{cpu-clock,task-clock,page-faults}:uS"], 3)
    compare(group, "report --view counters", "report --stdio --group -s dso,sym")
    compare(group, "script", "script")
    plain = inputs("plain", 800_000, ["-F", "10000", "-e", "cpu-clock:u"])
    compare(plain, "report --by time,function --interval {interval}",
            "report --stdio -s time,sym --time-quantum {interval}")
    compare(plain, "report --view functions --time +0,", "report --stdio --time 0,")
    compare(plain, "report --view functions --time 10%,90%", "report --stdio --time 10%-90%")
    traced = inputs("tracepoints", 300_000, ["-e", "kmem:mm_page_alloc,syscalls:sys_enter_mmap"])
    compare(traced, "script", "script")


if __name__ == "__main__":
    main()
