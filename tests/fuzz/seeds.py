"""usage: seeds.py BSDECODE DIRECTORY

Writes DIRECTORY/seeds/TARGET/ for each fuzz target: testdata/fuzz/TARGET/, other test data, and
what it takes a compiler or bsdecode to make. Beside it go the files that the targets name.
"""

import gzip
import lzma
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from support import naming, pt, sharing, specimens, switches
from support.perfdata import BASIC, Read, Recording, Sample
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


def go_table() -> bytes:
    """One function over the demo's code, with a file and a line."""
    header = struct.pack("<IHBB8Q", 0xfffffff0, 0, 1, 8, 1, 1, 0x401000, 72, 80, 84, 92, 104)
    values = bytes([0, 2, 0x80, 8, 0, 20, 0x80, 8, 0, 0, 0, 0])
    functions = struct.pack("<13I", 0, 12, 0x400, 0, 0, 0, 0, 0, 1, 5, 0, 0, 0)
    return header + b"main.f\0\0" + bytes(4) + b"main.go\0" + values + functions


def generated_code(directory: Path) -> Specimens:
    recording = naming.sampled("//anon", [0, 8, 0x48, 0x108])
    recording.mmap2(0x1000, 0x1000, "/tmp/jit-100.dump")
    recording.write(directory / "jit.data")
    dump = naming.Jitdump()
    dump.lines(naming.BASE, (naming.BASE, 1, b"a.js"), (naming.BASE + 8, 2, b"\xff"))
    dump.load(1, naming.BASE, "La/B;f([ILa/C;)V", 1)
    dump.load(2, naming.BASE + 0x40, "camlList__$2b_1", 2)
    dump.move(3, naming.BASE, naming.BASE + 0x100, 1)
    return {"dump": bytes(dump.data)}


def archives(directory: Path) -> Specimens:
    recording = naming.sampled("/app/base.apk", [0x1100, 0x1200])
    recording.mmap2(0x400000, 0x2000, "/app/base.apk!/lib/demo.so")
    recording.sample(ip=0x401100)
    recording.write(directory / "apk.data")
    return {"apk": naming.archive({"a.dex": b"dex", "lib/demo.so": DEMO.read_bytes()})}


def with_stored_symbols(feature: int) -> bytes:
    recording = naming.sampled("/system/lib/libx.so", [0x1040])
    recording.features.raw(feature, naming.simpleperf_files(second_form=feature == 132))
    return recording.file()


def patched_trace() -> bytes:
    """Intel PT with an address filter, errata, and code that only TEXT_POKE records give."""
    trace, code = pt.Packets(0), bytes.fromhex("eb00 7400 e800000000 0f22d8 c3")
    trace.psb(0x1000)
    trace.tnt(True)
    trace.ip(pt.PGD, None)
    recording = pt.pt_recording(None, pt.BRANCH, address_filter="filter 0x1000/8,stop 0/4@/demo")
    recording.features.cpuid("GenuineIntel,6,85,4")
    recording.time_conv(1, 1, 0)
    recording.kernel_record(20, struct.pack("<QHH", 0x1000, 13, 15) + code * 2 + b"\xc3\xc3")
    recording.auxtrace(bytes(trace.data))
    return recording.file()


def traced_code(directory: Path) -> Specimens:
    """Dumps and a core file, for a trace that starts at each of their first bytes in each width."""
    trace = pt.Packets(0)
    trace.psb()
    for address in range(0x1000, 0x1040):
        for width in (0, 1, 2):
            trace.add(bytes([0x99, width]))
            trace.ip(pt.PGE, address)
            trace.tnt(address % 2 == 0)
            trace.ip(pt.TIP, address + 0x40)
            trace.ip(pt.PGD, None)
    (directory / "wander.pt").write_bytes(trace.data)
    code = DEMO.read_bytes()[0x1000:0x1200]
    prefixes = bytes.fromhex("d500a1 0010000000000000 62f4fc1081c1 45230100 c4e27d1800 c5f877"
                             "8fe878c0c100 660f78c00102 670f3a0f0001 0f22d8 c7f8 00000000 7400 c3")
    return {"dump": code, "prefixes": prefixes, "core": pt.code_file(code, 0x1000, pt.ET_CORE)}


def elf_files(directory: Path) -> Specimens:
    def made(*command: str | Path, source: str = LIBRARY) -> bytes:
        output(directory, *command, stdin=source.encode())
        return (directory / "made").read_bytes()

    gcc = ("gcc", "-xc", "-", "-o", "made", "-O1", "-fPIC", "-nostdlib")
    (directory / "mini.xz").write_bytes(lzma.compress(DEMO.read_bytes()))
    (directory / "go.table").write_bytes(go_table())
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
        "module-lines": made(*gcc, "-c", "-g", "-gz"),
        "zstd": made("objcopy", "--compress-debug-sections=zstd", DEMO, "made"),
        "mini": made("objcopy", "-S", "--add-section=.gnu_debugdata=mini.xz", DEMO, "made"),
        "go": made("objcopy", "-S", "--add-section=.gopclntab=go.table", DEMO, "made"),
        "discarded": made(*gcc, "-g", "-static", "-ffunction-sections", "-Wl,--gc-sections",
                          source=f"{LIBRARY} void _start(void) {{ for (;;); }}"),
    }


def waits(directory: Path) -> Specimens:
    records, tracepoints, measured = (switches.Switches(directory) for _ in range(3))
    for time in (1000, 2000, 3000):
        records.leave(time, "main;read", preempted=time == 2000)
        records.come_back(time + 100)
        tracepoints.sched_switch(time, "main;lock", switches.APP, switches.SLEEPING, 0)
        tracepoints.sched_switch(time + 100, "main", 0, switches.RUNNABLE, switches.APP)
    records.lost(1, time=4000)
    measured.off_cpu(1000, "main;read", 50, in_raw=True)
    measured.off_cpu(switches.SUM_TIME, "main;lock", 50, in_raw=True)
    return {"switches": records.file(), "sched-switch": tracepoints.file(),
            "off-cpu": measured.file()}


def accesses(directory: Path) -> Specimens:
    """Contended loads and stores, in and around the data of the demo and of the kernel."""
    recording = sharing.recording_of(sharing.random_accesses(8, 1), pids=())
    specimens.add_mappings(recording)
    for start, path in ((0x403000, "//anon"), (0x403000, "[heap]"), (specimens.STACK, "[stack]")):
        recording.mmap2(start, 0x1000, path, prot="rw-")
    for number, address in enumerate([0x400100, 0x402048, 0x402050, 0x403000, 0x403008, 0x404000,
                                      specimens.STACK - 8, specimens.KERNEL + (1 << 24)]):
        recording.sample(recording.events[0], ip=specimens.TEXT + number, addr=address, weight=99,
                         data_src=sharing.SOURCES["atomic hitm"], tid=100 + number % 2,
                         phys_addr=address * (number % 3 == 0))
    return {"accesses": recording.write(directory / "accesses.data").read_bytes()}


def feeds() -> dict[str, bytes]:
    recording = Recording()
    recording.event("cycles", BASIC | Sample.READ, read_format=Read.ID)
    for number in range(12):
        recording.fork(100, pid=101 + number)
        recording.mmap2(specimens.TEXT, 0x1000, "/opt/demo/demo", 0x1000, inode=1 + number // 9)
        for step in range(6):
            recording.sample(ip=specimens.TEXT + 9 * step, read=[recording.time])
        recording.finished_round()
    seeds = {"rounds": recording.pipe(), "gzip": gzip.compress(recording.file(), mtime=0),
             "trace": gzip.compress(patched_trace(), mtime=0)}
    recording.compress(piece=100)
    return seeds | {"z": recording.pipe(), "z-file": recording.file()}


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
    # Only whole reports compare as trees or inclusively.
    reports |= {name: of_mixed("report", "--format", "json", *words.split()) for name, words in [
        ("tree", "--view tree"), ("callers", "--view callers --symbol * --by thread"),
        ("options", "--view functions --no-demangle --inline --under * --time 0%,90%")]}
    edges = of_mixed("export", "--to", "edges")
    lbr = stored("lbr/*.msr")
    targets = {
        "perf-payloads": stored("kernel/*.data") | {"pt-patched": patched_trace()},
        "perf-feed": feeds(),
        "tracepoint": waits(directory),
        "imc": stored("imc/*.imc"),
        "ibs": stored("ibs/[otx]*.bin"),
        "lbr": lbr | {"gzip": gzip.compress(lbr["arch.msr"], mtime=0)},
        "edges": {"table": edges, "utf-16": edges[:1500].decode().encode("utf-16")},
        "saved": reports,
        "elf": elf_files(directory),
        "code": traced_code(directory),
        "jitdump": generated_code(directory),
        "apk": archives(directory),
        "perf": {f"simpleperf-{feature}": with_stored_symbols(feature) for feature in (128, 132)}
        | accesses(directory),
    }
    shutil.copytree(TESTDATA / "fuzz", directory / "seeds", dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("README.md"))
    for target, seeds in targets.items():
        (directory / "seeds" / target).mkdir(parents=True, exist_ok=True)
        for name, data in seeds.items():
            (directory / "seeds" / target / name).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
