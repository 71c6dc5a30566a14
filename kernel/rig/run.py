"""Boots a built kernel with the guest program and judges the result. kernel/test-qemu runs this.

usage: run.py KERNEL_BUILD RESULTS BSDECODE stock|fixes|patched
"""
import subprocess
import sys
from pathlib import Path

import checks
import console
import flash
import machine
import plan
import recording
from cases import CASES
from scenario import Case
from verdict import judge


def symbol_arguments(system_map: Path) -> str:
    """The addresses of what the guest reads and writes in the kernel."""
    symbols = (line.split() for line in system_map.read_text().splitlines())
    return " ".join(f"{name}={address}" for address, _, name in symbols
                    if name in ("trace_imc_mem", "__per_cpu_offset", "threads_per_core"))


def boot(kernel: Path, results: Path, cases: list[Case]) -> str:
    """Returns the console log."""
    (results / "initrd/plan").write_bytes(plan.encode(cases))
    catalog = subprocess.check_output(["dtc", "-O", "dtb", Path(__file__).with_name("catalog.dts")])
    (results / "flash.img").write_bytes(flash.image(catalog))
    qemu = ["qemu-system-ppc64", "-M", "powernv10", "-m", "2G", "-kernel", f"{kernel}/vmlinux",
            "-drive", "file=flash.img,format=raw,if=mtd",
            "-append", "console=hvc0 panic=-1 " + symbol_arguments(kernel / "System.map")]
    return machine.boot(qemu, results, "console.log")


def judge_report(report: console.Report, cases: list[Case], results: Path,
                 setup: checks.Setup) -> list[bool]:
    passed = []
    for case, outcome in zip(cases, report.outcomes):
        if case.refused:
            passed += judge(case.name, checks.of_refusal(outcome))
            continue
        path = results / f"{case.name}.data"
        path.write_bytes(outcome.file if case.perf_options
                         else recording.perf_data(report, case, outcome))
        path.with_suffix(".fed").write_bytes(b"".join(
            record.pack(drain.timebase)
            for feed, drain in zip(case.feeds, outcome.drains) for record in feed.records))
        passed += judge(case.name, checks.of_recording(report, case, outcome, path, setup))
    reached = ("cases reached", len(report.outcomes), len(cases))
    return passed + judge("kernel", [*checks.of_kernel(report, setup), reached])


def main(kernel: str, results: str, bsdecode: str, variant: str) -> int:
    setup = checks.Setup(bsdecode, features=variant != "fixes")
    cases = [case for case in CASES if setup.features or not case.needs_features]
    try:
        report = console.parse(boot(Path(kernel), Path(results), cases))
        passed = judge_report(report, cases, Path(results), setup)
    except (machine.RigError, subprocess.SubprocessError) as error:
        print(f"test-qemu: {error}; see {results}/console.log", file=sys.stderr)
        return 2
    print(f"Linux {report.release}: {sum(passed)} of {len(passed)} checks pass; "
          f"the recordings and console.log are in {results}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
