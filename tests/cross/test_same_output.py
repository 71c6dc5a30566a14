"""A cross-built bsdecode against build/bsdecode; scripts/check-big-endian runs this."""

import os
import re
from pathlib import Path

import pytest

from support import harness
from support.harness import DEMO, DEMO_DATA, ROOT, TESTDATA, Program
from support.perfdata import BASIC, Branch, Recording, Sample

COMMITTED = [*TESTDATA.glob("*/*.data"), *TESTDATA.glob("*/*.imc"), *TESTDATA.glob("*/*.msr"),
             *TESTDATA.glob("ibs/*.bin")]
COMMANDS = ["info --format json", "dump --format jsonl --no-symbols", "report --no-symbols"]
PT_TRACES = harness.manifest(feature="pt")
NO_LIBIPT = "the Intel PT errata of the trace's CPU are not all known"
NO_ZYDIS = "ranges used without a check against the code"


@pytest.fixture
def foreign(tmp_path):
    return Program(Path(os.environ["BSDECODE"]), tmp_path)


@pytest.fixture
def same(foreign, tmp_path):
    """Runs both programs, and returns what both printed."""
    native = Program(ROOT / "build" / "bsdecode", tmp_path)

    def run(command, *arguments, status=0, before=None):
        expected = native(*command.split(), *arguments, status=status)
        found = foreign(*command.split(), *arguments, status=expected.status)
        end = expected.stdout_bytes.index(before) if before else None
        assert found.stdout_bytes[:end].splitlines() == expected.stdout_bytes[:end].splitlines()
        assert re.sub(f".*({NO_LIBIPT}|{NO_ZYDIS}).*\n", "", found.stderr) == expected.stderr
        return found.stdout

    return run


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("path", sorted(COMMITTED), ids=lambda path: path.name)
def test_committed_recordings(same, path, command):
    assert same(command, *(["--ibs"] if path.parent.name == "ibs" else []), path)


@pytest.mark.parametrize("order", "<>")
def test_both_byte_orders(same, tmp_path, order):
    recording = Recording(order)
    recording.event("cycles:u", BASIC | Sample.BRANCH_STACK)
    recording.comm("demo")
    recording.mmap2(0x401000, 0x1000, "/opt/demo", pgoff=0x1000)
    recording.sample(ip=0x401020, branches=[Branch(0x401010, 0x401020, mispredicted=True)])
    path = recording.write(tmp_path / "perf.data")
    for command in COMMANDS:
        same(command, path)
    assert "0x401010/0x401020/M/" in same("script -F brstack", path)


@pytest.mark.parametrize("command", [
    "script -F +brstacksym,+srcline", "export --to bolt", "export --to llvm", "export --to folded",
    "export --to trace", "export --to edges", "export --to pprof",
])
def test_symbols_of_a_little_endian_program(same, command):
    assert same(command, DEMO_DATA, "--binary", DEMO)


def test_the_page_up_to_its_instructions(same):
    """Without Zydis they are shown as bytes."""
    page = same("report --format html", DEMO_DATA, "--binary", DEMO, before=b'{"view":"code"')
    assert "because Zydis is not installed" in page


@pytest.mark.parametrize("entry", [each for each in harness.manifest() if each not in PT_TRACES],
                         ids=lambda entry: entry.name)
def test_corpus(same, entry):
    assert re.search(r'"format": *"', same("info --format json", entry.path))
    same("dump --format jsonl --no-symbols", entry.path)
    same("report --no-symbols", entry.path, status=(0, 3))


@pytest.mark.parametrize("entry", PT_TRACES, ids=lambda entry: entry.name)
def test_intel_pt_has_its_packets_and_its_flow(same, entry):
    assert "psb" in same("dump --pt --packets", entry.path)
    same("dump --format jsonl --no-symbols", entry.path)
    same("dump --pt --flow", entry.path)
