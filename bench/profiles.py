#!/usr/bin/env python3
"""The profiles for compilers beside llvm-profgen and create_gcov, on 240 MB of branch stacks.

With a small program the time goes into reading the recording, and with a large one into its debug
information. Both are built with DWARF 4, since create_gcov aborts on DWARF 5.
"""
import argparse
import filecmp
import itertools
import random
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import inlined
from harness import BSDECODE, ROOT, Command, cached, measure, show, verdict

sys.path.insert(0, str(ROOT / "tests"))
from support.perfdata import BASIC, Branch, BranchSample, Recording, Sample  # noqa: E402
from support.trace import build_demo, build_id  # noqa: E402

SAMPLES, DEPTH, WALK = 300_000, 32, 1_000_000
BASE = 0x555555554000
STAY = 60  # branches, before the walk leaves for another function
ALWAYS_TAKEN = ("jmp", "call", "ret", "ud2")
INSTRUCTION = re.compile(r"^ +(\w+):\t(?:notrack |bnd |repz )?(\w+) *(?:([0-9a-f]+) <)?", re.M)


class Instruction(NamedTuple):
    mnemonic: str
    target: int | None
    end: int


def disassemble(program: Path) -> tuple[dict[int, Instruction], list[int]]:
    """The instructions by address, and where functions start."""
    text = subprocess.check_output(["objdump", "-d", "-j.text", "--no-show-raw-insn", program],
                                   text=True)
    code = {int(this[1], 16): Instruction(this[2], int(this[3], 16) if this[3] else None,
                                          int(following[1], 16))
            for this, following in itertools.pairwise(INSTRUCTION.finditer(text))}
    return code, [int(start, 16) for start in re.findall(r"^(\w+) <\w+>:$", text, re.M)]


def walk(program: Path, rng: random.Random) -> Iterator[tuple[int, int]]:
    """Taken branches that the code allows, over a few hot functions and a long tail of others."""
    code, functions = disassemble(program)
    rng.shuffle(functions)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(functions) + 1)))
    at, taken = functions[0], 0
    callers: list[int] = []
    while True:
        mnemonic, target, end = code.get(at, Instruction("ud2", None, 0))
        is_conditional = mnemonic.startswith("j") and mnemonic != "jmp"
        if not (rng.random() < 0.4 if is_conditional else mnemonic in ALWAYS_TAKEN):
            at = end
            continue
        taken += 1
        if mnemonic == "ret" and callers:
            target = callers.pop()
        if target not in code or (taken > STAY and not is_conditional):
            target, taken = rng.choices(functions, cum_weights=weights)[0], 0
            callers.clear()
        elif mnemonic == "call":
            callers.append(end)
        assert target
        yield at, target
        at = target


def record(program: Path, path: Path) -> None:
    """Python packs too slowly to make every sample, so one is the pattern for all."""
    recording = Recording()
    recording.event("cycles:u", BASIC | Sample.BRANCH_STACK, branch_sample_type=BranchSample.ANY)
    recording.features.build_id(str(program), build_id(program))
    recording.comm(program.name[:15])
    segments = subprocess.check_output(["readelf", "-lW", program], text=True)
    (offset, address, size), = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", segments)
    recording.mmap2(BASE + int(address, 16), int(size, 16), str(program), int(offset, 16))
    rng = random.Random(1)
    branches = list(itertools.islice(walk(program, rng), WALK))
    packed = b"".join(struct.pack("<3Q", BASE + source, BASE + target, 2)
                      for source, target in reversed(branches))
    recording.sample(ip=BASE + branches[0][1], branches=[Branch(0, 0)] * DEPTH)
    pattern = recording.records.pop()
    head = pattern.data[:-24 * DEPTH]
    for number in range(SAMPLES):
        at = 24 * rng.randrange(WALK - DEPTH)
        recording.records.append(pattern._replace(data=head + packed[at:at + 24 * DEPTH]))
        if number % 512 == 511:
            recording.finished_round()
    recording.write(path)


def build_small(path: Path) -> None:
    build_demo("pie", path, "-gdwarf-4")


def build_large(path: Path) -> None:
    inlined.build(path, "-gdwarf-4")


def compare(name: str, build: Callable[[Path], None], folder: Path, with_peers: bool) -> None:
    program = cached(name, build)
    data = cached(f"{name}.data", lambda path: record(program, path))
    print(f"a program of {program.stat().st_size / 1e6:.2f} MB, "
          f"a recording of {data.stat().st_size / 1e6:.0f} MB")
    peers: dict[str, Command] = {
        "sampleprof": [shutil.which("llvm-profgen-19") or "llvm-profgen", f"--perfdata={data}",
                       f"--binary={program}", "--format=text",
                       f"--output={folder}/sampleprof.peer"],
        "afdo": ["create_gcov", f"--profile={data}", f"--binary={program}",
                 f"--gcov={folder}/afdo.peer"],
    }
    for kind, peer_command in peers.items():
        ours = measure([BSDECODE, "export", "--to", kind, "--binary", program, "-o", folder / kind,
                        data], 7)
        remark = verdict("memory target 200 MB", ours.megabytes < 200)
        if with_peers:
            peer = measure(peer_command, 1)
            show(Path(peer_command[0]).name, peer)
            ratio = peer.seconds / ours.seconds
            remark = f"{verdict(f'{ratio:.1f}x, target 15', ratio >= 15)}; {remark}"
        show(f"bsdecode export --to {kind}", ours, remark)
    if with_peers:
        print(verdict("the same text as llvm-profgen's",
                      filecmp.cmp(folder / "sampleprof", folder / "sampleprof.peer", False)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the other tools")
    with_peers = not parser.parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        compare("demo-dwarf4", build_small, Path(folder), with_peers)
        compare("orders-dwarf4", build_large, Path(folder), with_peers)


if __name__ == "__main__":
    main()
