#!/usr/bin/env python3
"""The branch report and the summary beside perf, on 412 MB of branch stacks."""
import argparse
import hashlib
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from harness import (BSDECODE, ROOT, Command, against_perf, cached, evict, measure, run_once, show,
                     verdict)

GENERATOR = Path(os.environ.get("BSDECODE_PERFGEN", ROOT.parent / "shared/tools/perfgen.py"))
LIBRARY = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", "libLLVM-14.so.1")
SAMPLES = 500_000
ROUNDS = 5


def benchmark_input(scale: int = 1) -> Path:
    def generate(path: Path) -> None:
        if not GENERATOR.is_file() or not LIBRARY.is_file():
            sys.exit(f"this needs {LIBRARY} (libllvm14) and {GENERATOR} (set BSDECODE_PERFGEN)")
        subprocess.run([sys.executable, GENERATOR, LIBRARY, path, f"--samples={SAMPLES * scale}"],
                       check=True)

    return cached("llvm.data" if scale == 1 else f"llvm-x{scale}.data", generate)


def perf_script(path: Path) -> Command:
    return ["perf", "script", "-F", "pid,ip,brstack", "-f", "-i", path]


def digest(command: Command) -> str:
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return hashlib.sha256(output).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out perf report -b")
    quick = parser.parse_args().quick
    path = benchmark_input()
    evict(path)  # in case something that maps it was the first to read it
    run_once(["cat", path])
    report: Command = [BSDECODE, "report", "--view", "branches", path]

    show("cat", measure(["cat", path]))
    # The host's speed drifts, so each round times the peer again.
    for _ in range(ROUNDS):
        peer = measure(perf_script(path), 1)
        ours, summary = measure(report, 7), measure([BSDECODE, "report", path], 7)
        show("perf script -F pid,ip,brstack", peer)
        show("bsdecode report --view branches", ours,
             f"{against_perf(ours, peer, 30)}; "
             f"{verdict('memory target 200 MB', ours.megabytes <= 200)}")
        show("bsdecode report", summary, against_perf(summary, peer, 15))
    if not quick:
        slow = measure(["perf", "report", "-b", "--stdio", "-f", "-i", path], 1)
        show("perf report -b", slow, f"bsdecode is {slow.seconds / ours.seconds:.0f}x as fast")
    digests = {digest([*report, "--top=0", "--format=csv", f"--jobs={n}"]) for n in (1, 2, 7)}
    print(verdict("all rows are the same for --jobs 1, 2 and 7", len(digests) == 1))


if __name__ == "__main__":
    main()
