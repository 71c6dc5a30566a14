"""Boots a built kernel with the guest program and judges the result. kernel/test-qemu runs this.

usage: run.py KERNEL_BUILD RESULTS BSDECODE
"""
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import cases
import checks
import console
import flash
import recording

BOOT_SECONDS = 180


def symbol_arguments(system_map: Path) -> str:
    """The two addresses from which the guest finds the driver's buffer."""
    symbols = (line.split() for line in system_map.read_text().splitlines())
    return " ".join(f"{name}={address}" for address, _, name in symbols
                    if name in ("trace_imc_mem", "__per_cpu_offset"))


def boot(kernel: Path, results: Path) -> str:
    """Returns the console log."""
    (results / "initrd/plan").write_bytes(cases.plan())
    (results / "initrd.cpio").write_bytes(subprocess.check_output(
        ["cpio", "--create", "--format=newc", "--quiet"], cwd=results / "initrd",
        input=b"dev\nproc\nsys\ninit\nperf\nplan\n"))
    catalog = subprocess.check_output(["dtc", "-O", "dtb", Path(__file__).with_name("catalog.dts")])
    (results / "flash.img").write_bytes(flash.image(catalog))
    qemu = ["qemu-system-ppc64", "-M", "powernv10", "-m", "2G", "-nic", "none", "-display", "none",
            "-monitor", "none", "-serial", "file:console.log", "-no-reboot",
            "-kernel", f"{kernel}/vmlinux", "-initrd", "initrd.cpio",
            "-drive", "file=flash.img,format=raw,if=mtd",
            "-append", "console=hvc0 panic=-1 " + symbol_arguments(kernel / "System.map")]
    try:
        subprocess.run(qemu, cwd=results, stdin=subprocess.DEVNULL, timeout=BOOT_SECONDS,
                       check=True)
    except subprocess.TimeoutExpired:
        print(f"The guest was still running after {BOOT_SECONDS} s; judging what it reported")
    return (results / "console.log").read_text(errors="replace")


def difference(found: object, expected: object) -> str:
    if not (isinstance(found, list) and isinstance(expected, list)):
        return f"{found!r}, expected {expected!r}"
    if len(found) != len(expected):
        return f"{len(found)} samples, expected {len(expected)}"
    index = next(i for i, value in enumerate(found) if value != expected[i])
    return f"sample {index} has {found[index]!r}, expected {expected[index]!r}"


def judge(name: str, to_check: Iterable[checks.Check]) -> list[bool]:
    """Prints the verdict on one case, and returns whether each of its checks passed."""
    done = list(to_check)
    passed = [found == expected for _, found, expected in done]
    print(f"{'ok  ' if all(passed) else 'FAIL'} {name} ({sum(passed)} of {len(passed)})")
    for what, found, expected in done:
        if found != expected:
            print(f"       {what}: {difference(found, expected)}")
    return passed


def judge_report(report: console.Report, results: Path, bsdecode: str) -> list[bool]:
    passed = []
    for case, outcome in zip(cases.CASES, report.outcomes):
        if case.refused:
            passed += judge(case.name, checks.of_refusal(outcome))
            continue
        path = results / f"{case.name}.data"
        path.write_bytes(outcome.file if case.through_perf
                         else recording.perf_data(report, case, outcome))
        path.with_suffix(".fed").write_bytes(b"".join(
            record.pack(drain.timebase)
            for feed, drain in zip(case.feeds, outcome.drains) for record in feed.records))
        passed += judge(case.name, checks.of_recording(report, case, outcome, path, bsdecode))
    reached = ("cases reached", len(report.outcomes), len(cases.CASES))
    return passed + judge("kernel", [*checks.of_kernel(report), reached])


def main(kernel: str, results: str, bsdecode: str) -> int:
    try:
        report = console.parse(boot(Path(kernel), Path(results)))
        passed = judge_report(report, Path(results), bsdecode)
    except (console.RigError, subprocess.SubprocessError) as error:
        print(f"test-qemu: {error}; see {results}/console.log", file=sys.stderr)
        return 2
    print(f"Linux {report.release}: {sum(passed)} of {len(passed)} checks pass; "
          f"the recordings and console.log are in {results}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
