"""Boots a built kernel as each processor and judges the result. kernel/test-lbr runs this.

usage: lbr_run.py KERNEL_IMAGE RESULTS BSDECODE
"""
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import machine
from lbr_processors import PROCESSORS, Processor
from lbr_registers import ARCH_TYPES, Branch, branches, registers
from verdict import Check, judge

BRANCHES_FILE = "/sys/module/fake_cpu/parameters/branches"


def boot(image: str, processor: Processor, dump: Path) -> str:
    """Leaves the processor's registers in `dump`, and returns the console log."""
    text = "".join(f"{msr:x},{value:x}\n" for msr, value in sorted(registers(processor).items()))
    dump.write_text(text)
    (dump.parent / "initrd/registers").write_text(text)
    parameters = ["console=ttyS0", "panic=-1", "reboot=t", *processor.kernel_parameters()]
    qemu = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", processor.qemu_cpu(), "-kernel", image,
            "-append", " ".join(parameters)]
    return machine.boot(qemu, dump.parent, f"{processor.name}.log")


def decoded(branch: dict[str, Any]) -> Branch:
    return Branch(int(branch["from"], 16), int(branch["to"], 16), branch.get("mispredicted", 0),
                  branch.get("cycles", 0), ARCH_TYPES.index(branch.get("type", ARCH_TYPES[0])),
                  branch.get("in_tx", 0), branch.get("abort", 0))


def decoding_checks(processor: Processor, layout: str, dump: Path,
                    bsdecode: str) -> Iterator[Check]:
    run = subprocess.run(
        [bsdecode, "dump", "--lbr", "--lbr-layout", layout, "--strict", "--no-symbols",
         "--format", "jsonl", dump], capture_output=True, text=True, timeout=120, check=False)
    yield "exit status of dump --strict", run.returncode, 0
    yield "its warnings", [line for line in run.stderr.splitlines() if "warning" in line], []
    found = [decoded(branch) for line in run.stdout.splitlines()
             for branch in json.loads(line).get("branches", [])]
    yield "branches that bsdecode reads", found, branches(processor)


def checks(processor: Processor, log: str, dump: Path, bsdecode: str) -> Iterator[Check]:
    lines = machine.report_lines(log)
    yield "oopses and warnings", "; ".join(machine.complaints(log)), ""
    yield "survival", lines[-1], ["end"]

    pmu = "/sys/bus/event_source/devices/" + ("cpu_core" if processor.hybrid else "cpu")
    files = {path.removeprefix(f"{pmu}/"): " ".join(words) for path, *words in lines}
    yield "the driver registers", "type" in files, True
    yield "caps/branches", int(files.get("caps/branches", 0)), processor.depth
    yield "caps/branch_fields", files.get("caps/branch_fields"), processor.fields or None
    layout = files.get("caps/lbr_layout")
    yield ("depth in caps/lbr_layout", layout and layout.split(",")[0],
           f"nr={processor.depth}" if processor.depth else None)

    if processor.depth and not processor.is_amd:
        # This shows that the made-up registers mean to the kernel what they mean to the test.
        found = [Branch(*(int(word, 16) for word in words))
                 for path, *words in lines if path == BRANCHES_FILE]
        yield "branches that the driver reads", found, branches(processor)
    if layout:
        if processor.doubles_aborts and processor.records("tsx"):
            layout = f"{files['caps/pmu_name']},{layout}"  # the layout alone does not say so
        yield from decoding_checks(processor, layout, dump, bsdecode)


def main(image: str, results: str, bsdecode: str) -> int:
    passed = []
    for processor in PROCESSORS:
        dump = Path(results, f"{processor.name}.msr")
        try:
            log = boot(image, processor, dump)
            passed += judge(processor.name, checks(processor, log, dump, bsdecode))
        except (machine.RigError, subprocess.SubprocessError) as error:
            print(f"test-lbr: {error}; see {dump.with_suffix('.log')}", file=sys.stderr)
            return 2
    print(f"{len(PROCESSORS)} processors: {sum(passed)} of {len(passed)} checks pass; "
          f"the registers and logs are in {results}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
