#!/usr/bin/env python3
"""Folded stacks with inlined frames beside perf, from a DWARF recording of a large C++ program."""
import os
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BSDECODE, Timing, cached, measure, show, verdict

UNITS, TYPES = 16, 12
# Each type of each unit has its own instances of the standard library's templates.
UNIT = """
#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>
namespace unit@ {
template <int N> struct Order { long id; std::string name; };
template <int N> long work(std::mt19937 &random) {
    std::vector<Order<N>> all;
    std::map<long, Order<N>> by_id;
    std::unordered_map<std::string, std::deque<Order<N>>> by_name;
    for (int i = 0; i < 2000; i++) all.push_back({long(random() % 999), std::to_string(i % 300)});
    std::sort(all.begin(), all.end(), [](auto &a, auto &b) { return a.name < b.name; });
    std::stable_sort(all.begin(), all.end(), [](auto &a, auto &b) { return a.id < b.id; });
    for (auto &order : all) by_id[order.id] = order, by_name[order.name].push_back(order);
    return by_id.size() + by_name.size();
}
template <int... N> long all(std::mt19937 &random, std::integer_sequence<int, N...>) {
    return (work<N>(random) + ...);
}
}
long run@(int seed) {
    std::mt19937 random(seed);
    return unit@::all(random, std::make_integer_sequence<int, TYPES>());
}
"""


def build(path: Path, debug: str = "-g") -> None:
    declarations = "".join(f"long run{n}(int);" for n in range(UNITS))
    calls = "".join(f"run{n}(round);" for n in range(UNITS))
    sources = [UNIT.replace("@", str(n)) for n in range(UNITS)]
    sources.append(f"#include <ctime>\n{declarations} int main() {{ for (int round = 0;"
                   f" clock() < 10 * CLOCKS_PER_SEC; round++) {{ {calls} }} }}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        def compile_unit(n: int) -> Path:
            source = Path(folder, f"unit{n}.cc")
            source.write_text(sources[n])
            subprocess.run(["g++", "-O2", debug, f"-DTYPES={TYPES}", "-c", source], cwd=folder,
                           check=True)
            return source.with_suffix(".o")
        subprocess.run(["g++", *pool.map(compile_unit, range(len(sources))), "-o", path],
                       check=True)


def helpers_peak(stop: threading.Event) -> float:
    """The most memory that addr2line takes. perf never waits for it, so GNU time misses it."""
    peak = 0.0
    while not stop.wait(1):
        sizes = subprocess.run(["ps", "-C", "addr2line", "-o", "rss="], capture_output=True).stdout
        peak = max(peak, sum(map(int, sizes.split())) * 1024 / 1e6)
    return peak


def measure_perf(path: Path) -> Timing:
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        helpers = pool.submit(helpers_peak, stop)
        try:
            own = measure(["perf", "script", "--inline", "-f", "-i", path], 1)
        finally:
            stop.set()
    print(f"perf takes {own.megabytes:.0f} MB, and its addr2line {helpers.result():.0f} MB")
    return Timing(own.seconds, own.cpu_seconds, own.megabytes + helpers.result())


def main() -> None:
    program = cached("orders", build)

    def record(path: Path) -> None:
        subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "100", "-m",
                        "2048", "--call-graph", "dwarf", "-o", path, program], check=True)

    path = cached("orders.data", record)
    print(f"a program of {program.stat().st_size / 1e6:.0f} MB, "
          f"a recording of {path.stat().st_size / 1e6:.0f} MB")
    peer = measure_perf(path)
    ours = measure([BSDECODE, "export", "--to", "folded", path])
    ratio = peer.seconds / ours.seconds
    show("perf script --inline", peer)
    show("bsdecode export --to folded", ours,
         f"{verdict(f'{ratio:.1f}x perf script, target 10', ratio >= 10)}; "
         f"{verdict('less memory', ours.megabytes < peer.megabytes)}")
    show("  with --no-inline", measure([BSDECODE, "export", "--to", "folded", "--no-inline", path]))
    show("bsdecode script", measure([BSDECODE, "script", path]))


if __name__ == "__main__":
    main()
