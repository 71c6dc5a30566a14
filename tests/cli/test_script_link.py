"""bsdecode as `perf`, for perf2bolt and llvm-profgen. The real perf gives the expected profiles."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import DEMO_DATA, Program
from support.lbr import lbr_recording
from support.perfdata import BASIC, PID, Branch, Kind, Recording, Sample
from support.perfrecords import Record


@pytest.fixture
def link(bsdecode, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "perf").symlink_to(bsdecode.path)
    return Program(tmp_path / "bin" / "perf", bsdecode.home)


@dataclass
class Tools:
    """Each gives the profile's lines, with `perf` the first of that name in PATH."""

    perf2bolt: Program
    llvm_profgen: Program
    directory: Path

    def bolt(self, perf, binary, recording, *flags):
        return sorted(self._run(self.perf2bolt, perf, "--aggregate-only", *flags, "-p",
                                self._write(recording), binary))

    def llvm(self, perf, binary, recording):
        return self._run(self.llvm_profgen, perf, "--format=text", "--binary", binary,
                         "--perfdata", self._write(recording))

    def _write(self, recording):
        return recording.write(self.directory / "perf.data")

    def _run(self, tool, perf, *flags):
        output = self.directory / "profile"
        output.unlink(missing_ok=True)
        tool(*flags, "-o", output, cwd=self.directory,
             env={"PATH": f"{perf.path.parent}:{os.environ['PATH']}"})
        return output.read_text().splitlines()


@pytest.fixture
def tools(tool, tmp_path):
    return Tools(tool("perf2bolt-19"), tool("llvm-profgen-19"), tmp_path)


@pytest.mark.parametrize("how", ["fixed", "pie", "lld"])
def test_llvm_profgen(tools, perf, link, demo_trace, how):
    trace = demo_trace(how)
    recording = lbr_recording(trace)
    assert tools.llvm(link, trace.binary, recording) == tools.llvm(perf, trace.binary,
                                                                   recording) != []


@pytest.mark.parametrize("how", ["fixed", "pie"])
@pytest.mark.parametrize("flags", [[], ["-nl"]])
def test_perf2bolt(tools, perf, link, demo_trace, how, flags):
    trace = demo_trace(how)
    recording = lbr_recording(trace)
    expected = tools.bolt(perf, trace.binary, recording, *flags)
    assert len(expected) > 10
    assert tools.bolt(link, trace.binary, recording, *flags) == expected


def test_perf2bolt_cannot_place_a_small_lld_pie_from_either(tools, perf, link, demo_trace):
    trace = demo_trace("lld")
    recording = lbr_recording(trace)
    assert tools.bolt(link, trace.binary, recording) == tools.bolt(perf, trace.binary,
                                                                   recording) == []


@pytest.mark.parametrize("flags", [[], ["-nl"]])
def test_call_chains_are_kept_from_perf2bolt(tools, perf, link, demo_trace, flags):
    trace = demo_trace("pie")
    expected = tools.bolt(perf, trace.binary, lbr_recording(trace), *flags)
    with_chains = lbr_recording(trace, callchains=True)
    assert tools.bolt(link, trace.binary, with_chains, *flags) == expected != []


class OldRecording(Recording):
    def mmap2(self, start, length, path, pgoff=0, inode=0, **where):
        self.mmap(start, length, path, pgoff, **where)


@pytest.mark.parametrize("route", [Tools.bolt, Tools.llvm])
def test_old_mmap_records(tools, perf, link, demo_trace, route):
    trace = demo_trace("pie")
    old = lbr_recording(trace, recording=OldRecording())
    assert Kind.MMAP2 not in {record.kind for record in old.records}
    expected = route(tools, perf, trace.binary, lbr_recording(trace))
    assert route(tools, link, trace.binary, old) == expected != []


@pytest.mark.parametrize("route", [Tools.bolt, Tools.llvm])
def test_processes_at_different_addresses(tools, perf, link, demo_trace, route):
    trace = demo_trace("pie")
    alike = lbr_recording(trace, processes={100: 0, 200: 0})
    apart = lbr_recording(trace, processes={100: 0, 200: -0x7000_0000})
    expected = route(tools, perf, trace.binary, alike)
    assert route(tools, link, trace.binary, apart) == expected != []


def test_llvm_profgen_gets_call_chains_as_contexts(tools, bsdecode, link, demo_trace, tmp_path):
    """perf 6.1 prints chains as offsets, so here the reference is our text with no workarounds."""
    trace = demo_trace("pie")
    alike = lbr_recording(trace, callchains=True, processes={100: 0, 200: 0})
    apart = lbr_recording(trace, callchains=True, processes={100: 0, 200: -0x10000})
    bsdecode("script", "--show-mmap-events", "-F", "ip,brstack", "-o", tmp_path / "text",
             alike.write(tmp_path / "alike.data"))
    tools.llvm_profgen("--format=text", "--binary", trace.binary, "--perfscript",
                       tmp_path / "text", "-o", tmp_path / "expected")
    profile = tools.llvm(link, trace.binary, apart)
    assert profile == (tmp_path / "expected").read_text().splitlines() != []
    assert profile != tools.llvm(link, trace.binary,
                                 lbr_recording(trace, processes={100: 0, 200: 0}))


def test_perf2bolt_finds_a_renamed_binary_by_build_id(tools, perf, link, demo_trace, tmp_path):
    trace = demo_trace("pie")
    recording = lbr_recording(trace)
    renamed = shutil.copy(trace.binary, tmp_path / "renamed")
    assert tools.bolt(link, renamed, recording) == tools.bolt(perf, trace.binary, recording) != []


def test_a_branch_not_taken_has_a_flag_of_one_letter(link, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    recording.sample(ip=0x30, branches=[Branch(0x10, 0x20, mispredicted=False)])
    kind, data = recording.records.pop()
    not_taken = int.from_bytes(data[-8:], "little") | 1 << 33
    recording.records.append(Record(kind, data[:-8] + not_taken.to_bytes(8, "little")))
    result = link("script", "-F", "pid,ip,brstack", "-i", recording.write(tmp_path / "perf.data"))
    assert result.stdout.split() == [str(PID), "30", "0x10/0x20/P/-/-/0//-"]


def test_absent_data_addresses_are_no_failure(bsdecode, link):
    flags = ["script", "-F", "pid,event,addr,ip", "-f", "-i", DEMO_DATA]
    result = link(*flags)
    assert (result.stdout, result.stderr) == ("", "")
    assert "'addr'" in bsdecode(*flags, status=3).stderr


@pytest.mark.parametrize("flags", [
    ["-F", "pid,ip,brstack"], ["--show-mmap-events", "--no-itrace"],
    ["--show-mmap-events", "-F", "comm,pid"], ["--show-mmap-events", "-F", "ip,brstack"]])
def test_workarounds_apply_only_through_the_link(bsdecode, link, flags):
    own = bsdecode("script", *flags, DEMO_DATA).stdout
    assert len(link("script", *flags, DEMO_DATA).stdout) != len(own)
    assert "0x1000000" not in own


def test_other_command_lines_are_served_as_they_are(bsdecode, link):
    assert link("script", DEMO_DATA).stdout == bsdecode("script", DEMO_DATA).stdout


@pytest.mark.parametrize("command", ["record", "report", "diff", "inject"])
def test_other_commands_are_refused(link, command):
    result = link(command, DEMO_DATA, status=2)
    assert f"real perf for '{command}'" in result.stderr
    assert not result.stdout
