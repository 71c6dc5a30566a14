"""The exact control flow of a real program, from single-stepping it with tests/tracer."""

import ctypes
import re
import subprocess
import tempfile
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Iterable, NamedTuple

TESTS = Path(__file__).resolve().parents[1]
DEMO_DIRECTORY = TESTS.parent / "testdata" / "demo"

LINKS = {
    "fixed": ["-fno-pie", "-no-pie"],
    "pie": ["-fpie", "-pie"],
    "lld": ["-fpie", "-pie", "-fuse-ld=lld"],
    "freestanding": ["-ffreestanding", "-nostdlib", "-static", "-fno-pie", "-no-pie"],
}
# The calls and branches of the source stay calls and branches, and llvm-bolt can move them.
DEMO_FLAGS = ["-g", "-O1", "-fno-inline", "-fno-if-conversion", "-fno-stack-protector",
              "-fno-omit-frame-pointer", "-Wl,--emit-relocs,--build-id"]

LONGEST_INSTRUCTION = 15
DISASSEMBLY_WINDOW = 4096
DISASSEMBLY_LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.MULTILINE)
PREFIXES = re.compile(r"^((bnd|notrack|rep\w*|addr32|data16|[cd]s|rex\S*) +)+")


class Flow(Enum):
    OTHER, TAKEN, NOT_TAKEN, JUMP, INDIRECT_JUMP, CALL, INDIRECT_CALL, RETURN, SYSCALL = range(9)
    SIGNAL = 9  # the instruction did not run: a signal came first


class Step(NamedTuple):
    """An executed instruction. TAKEN and NOT_TAKEN are the outcomes of a conditional branch."""

    address: int
    length: int
    flow: Flow
    next: int  # the address executed after it; 0 for the last
    stack_pointer: int = 0  # before it

    @property
    def end(self) -> int:
        return self.address + self.length

    @property
    def is_taken_branch(self) -> bool:
        return self.flow not in (Flow.OTHER, Flow.NOT_TAKEN, Flow.SYSCALL, Flow.SIGNAL)


class Mapping(NamedTuple):
    start: int
    end: int
    pgoff: int
    path: Path

    def offset(self, address: int) -> int:
        return address - self.start + self.pgoff


@dataclass(frozen=True)
class Trace:
    """One run of `binary`: what it printed, its steps, and the mappings that they lie in."""

    binary: Path
    output: str
    steps: list[Step]
    mappings: list[Mapping]

    @cached_property
    def branches(self) -> list[tuple[int, int]]:
        """The source and target of each taken branch, oldest first. System calls are not among
        them, as in a recording of user space."""
        return [(step.address, step.next) for step in self.steps if step.is_taken_branch]

    def locate(self, address: int) -> tuple[Path, int]:
        """The file that holds an address, and the offset in it."""
        mapping = next(each for each in self.mappings if each.start <= address < each.end)
        return mapping.path, mapping.offset(address)


def build_tracer(directory: Path) -> Path:
    _run("gcc", "-O2", "-Wall", "-Wextra", "-Werror", TESTS / "tracer" / "tracer.c",
         "-o", directory / "tracer")
    return directory / "tracer"


def build_demo(link: str, output: Path, *flags: str) -> Path:
    """Builds testdata/demo/demo.c in one of the ways of LINKS."""
    _run("gcc", *DEMO_FLAGS, *LINKS[link], f"-ffile-prefix-map={DEMO_DIRECTORY}=.", *flags,
         "demo.c", "-o", output.resolve(), cwd=DEMO_DIRECTORY)
    return output


def build_id(binary: Path) -> bytes:
    """Empty if the file has none."""
    found = re.search(r"Build ID: (\w+)", _run("readelf", "--notes", binary))
    return bytes.fromhex(found[1]) if found else b""


def trace_program(tracer: Path, binary: Path, *args: str, aslr: bool = False) -> Trace:
    """Single-steps a program from its entry point. It must exit with 0."""
    binary = binary.resolve()
    with tempfile.NamedTemporaryFile("r") as log:
        output = _run(tracer, *["--aslr"] * aslr, log.name, binary, *args)
        address_lines, map_lines = log.read().split("\n\n")
    lines = [line.split() for line in address_lines.splitlines()]
    addresses = [int(words[0], 16) for words in lines]
    executed = set(addresses)
    mappings = []
    instructions: dict[int, tuple[int, Flow]] = {}
    for mapping in map(_parse_mapping, map_lines.splitlines()):
        if inside := [address for address in executed if mapping.start <= address < mapping.end]:
            if mapping.path.name == "[vdso]":
                mapping = mapping._replace(path=_copy_vdso(tracer.with_name("vdso.so")))
            mappings.append(mapping)
            instructions |= _disassemble(mapping, inside)
    steps = []
    for address, following, words in zip(addresses, addresses[1:] + [0], lines):
        length, flow = (0, Flow.SIGNAL) if "signal" in words else instructions[address]
        if flow is Flow.TAKEN and following == address + length:
            flow = Flow.NOT_TAKEN
        steps.append(Step(address, length, flow, following, int(words[1], 16)))
    return Trace(binary, output, steps, mappings)


def _run(*command: str | Path, cwd: Path | None = None) -> str:
    """The environment is fixed, since the path that libc takes depends on it."""
    return subprocess.run(command, cwd=cwd, env={"PATH": "/usr/local/bin:/usr/bin:/bin"},
                          stdout=subprocess.PIPE, text=True, check=True).stdout


def _parse_mapping(line: str) -> Mapping:
    span, _, pgoff, _, _, *path = line.split(maxsplit=5)
    start, end = span.split("-")
    return Mapping(int(start, 16), int(end, 16), int(pgoff, 16), Path(*path))


def _copy_vdso(path: Path) -> Path:
    """This process has the same one."""
    own = map(_parse_mapping, Path("/proc/self/maps").read_text().splitlines())
    vdso = next(mapping for mapping in own if mapping.path.name == "[vdso]")
    path.write_bytes(ctypes.string_at(vdso.start, vdso.end - vdso.start))
    return path


def _disassemble(mapping: Mapping, addresses: Iterable[int]) -> dict[int, tuple[int, Flow]]:
    """Lengths and kinds, from windows that start at executed addresses: libc whole is slow."""
    known: dict[int, tuple[int, Flow]] = {}
    for address in sorted(addresses):
        if address in known:
            continue
        start = mapping.offset(address)
        stop = start + DISASSEMBLY_WINDOW
        listing = _run("objdump", "-D", "-z", "-b", "binary", "-m", "i386:x86-64",
                       f"--insn-width={LONGEST_INSTRUCTION}", f"--start-address={start}",
                       f"--stop-address={stop + LONGEST_INSTRUCTION}", mapping.path)
        for digits, code, text in DISASSEMBLY_LINE.findall(listing):
            if (offset := int(digits, 16)) < stop:
                known[address + offset - start] = len(code.split()), _classify(text)
    return known


def _classify(text: str) -> Flow:
    """TAKEN stands for any conditional branch."""
    mnemonic = PREFIXES.sub("", text)
    if mnemonic.startswith("jmp"):
        return Flow.INDIRECT_JUMP if "*" in text else Flow.JUMP
    if mnemonic.startswith("call"):
        return Flow.INDIRECT_CALL if "*" in text else Flow.CALL
    if mnemonic.startswith(("j", "loop")):
        return Flow.TAKEN
    if mnemonic.startswith("ret"):
        return Flow.RETURN
    return Flow.SYSCALL if mnemonic.startswith("syscall") else Flow.OTHER
