"""Runs a guest under QEMU and picks its report out of the console log."""
import re
import subprocess
from pathlib import Path

BOOT_SECONDS = 300


class RigError(Exception):
    """The test could not run, which says nothing about the driver."""


def boot(qemu: list[str], results: Path, log: str) -> str:
    """Boots with results/initrd/ as the root, and returns the log, which stays in `results`."""
    root = results / "initrd"
    (results / "initrd.cpio").write_bytes(subprocess.check_output(
        ["cpio", "--create", "--format=newc", "--quiet"], cwd=root,
        input="".join(f"{path.name}\n" for path in root.iterdir()).encode()))
    command = [*qemu, "-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot",
               "-serial", f"file:{log}", "-initrd", "initrd.cpio"]
    try:
        subprocess.run(command, cwd=results, stdin=subprocess.DEVNULL, timeout=BOOT_SECONDS,
                       check=True)
    except subprocess.TimeoutExpired:
        print(f"The guest was still running after {BOOT_SECONDS} s; judging what it reported")
    return (results / log).read_text(errors="replace")


def report_lines(log: str) -> list[list[str]]:
    """The words of each line that the guest's init printed."""
    if fatal := re.search(r"^@ fatal (.*)", log, re.MULTILINE):
        raise RigError(f"the guest failed at {fatal[1]}")
    whole_lines = log.split("\n")[:-1]  # a guest that hangs may stop within one
    lines = [line.split()[1:] for line in whole_lines if line.startswith("@ ")]
    if not lines:
        raise RigError("the guest did not start")
    return lines


def complaints(log: str) -> list[str]:
    """The kernel's oopses and warnings."""
    return re.findall(r"\] ((?:BUG:|WARNING:|NIP \[c|RIP: 0010).*)", log)
