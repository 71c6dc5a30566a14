"""usage: seeds.py BSDECODE DIRECTORY

Writes DIRECTORY/seeds/TARGET/ for each fuzz target: testdata/fuzz/TARGET/, other test data, and
what it takes a compiler or bsdecode to make. Beside it go the files that the targets name.
"""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

from support import specimens
from support.specimens import Specimens

TESTDATA = Path(__file__).resolve().parents[2] / "testdata"
DEMO = TESTDATA / "demo" / "demo"
LIBRARY = "int far(int); int near(int n) { return far(n) + 1; } int (*table[])(int) = {near};"
# Unwind rules that are expressions, over the addresses that mixed.data has samples at.
EXPRESSIONS = """
.globl _start; _start: _ZN4demo4stubEv: .cfi_startproc
.cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
.skip 0x100; .cfi_endproc
_RNvCs1234_4demo6signal: .cfi_startproc; .cfi_signal_frame
.cfi_escape 0x0f, 3, 0x77, 0, 0x06, 0x10, 6, 4, 0x77, 8, 0x23, 8, 0x16, 3, 3, 0x31, 0x12, 0x1c
.skip 0x100; .cfi_endproc
framed: .cfi_startproc; .cfi_def_cfa 6, 16; .cfi_offset 6, -16; .cfi_register 3, 6
.skip 0x100; .cfi_endproc
"""


def stored(*patterns: str) -> Specimens:
    return {path.name: path.read_bytes() for pattern in patterns for path in TESTDATA.glob(pattern)}


def output(directory: Path, *command: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(command, cwd=directory, input=stdin, capture_output=True,
                          check=True).stdout


def elf_files(directory: Path) -> Specimens:
    def made(*command: str | Path, source: str = LIBRARY) -> bytes:
        output(directory, *command, stdin=source.encode())
        return (directory / "made").read_bytes()

    gcc = ("gcc", "-xc", "-", "-o", "made", "-O1", "-fPIC", "-nostdlib")
    link = (*gcc, "-shared", "-Wl,-z,norelro")
    return {
        "demo": DEMO.read_bytes(),
        "debug": made("objcopy", "--only-keep-debug", "--compress-debug-sections", DEMO, "made"),
        "stripped": made("objcopy", "--strip-all", f"--add-gnu-debuglink={DEMO}", DEMO, "made"),
        "plt": made(*link, "-gdwarf-4", "-fno-asynchronous-unwind-tables"),
        "plt-ibt": made(*link, "-fcf-protection", "-Wl,-z,ibtplt", "-s"),
        "expressions": made("gcc", "-xassembler", "-", "-o", "made", "-nostdlib", "-static",
                            source=EXPRESSIONS),
        "module": made(*gcc, "-c", "-ffunction-sections"),
    }


def main(bsdecode: Path, directory: Path) -> None:
    def of_mixed(*words: str) -> bytes:
        return output(directory, bsdecode, *words, "--binary", "demo", "--symfs", "in",
                      "mixed.data")

    (directory / "in").mkdir(parents=True, exist_ok=True)
    shutil.copy(DEMO, directory)
    specimens.mixed().write(directory / "mixed.data")
    reports = {view: of_mixed("report", "--format", "json", "--top", "3", "--view", view)
               for view in ("summary", "functions", "branches", "blocks", "paths", "modes")}
    (directory / "saved.json").write_bytes(reports["functions"])
    edges = of_mixed("export", "--to", "edges")
    lbr = stored("lbr/*.msr")
    targets = {
        "perf-payloads": stored("kernel/*.data"),
        "imc": stored("imc/*.imc"),
        "ibs": stored("ibs/[otx]*.bin"),
        "lbr": lbr | {"gzip": gzip.compress(lbr["arch.msr"], mtime=0)},
        "edges": {"table": edges, "utf-16": edges[:1500].decode().encode("utf-16")},
        "saved": reports,
        "elf": elf_files(directory),
    }
    shutil.copytree(TESTDATA / "fuzz", directory / "seeds", dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("README.md"))
    for target, seeds in targets.items():
        (directory / "seeds" / target).mkdir(parents=True, exist_ok=True)
        for name, data in seeds.items():
            (directory / "seeds" / target / name).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
