"""Hybrid CPUs: one `-e cycles` is an event for each kind of core."""

import csv
import re
from collections import Counter

import pytest

from support.harness import DEMO
from support.perfdata import BASIC, Branch, BranchSample, Recording, Sample

HYBRID = {"cpu_core/cycles/u": 6, "cpu_atom/cycles/u": 4, "cpu_core/instructions/u": 7}


def recording_of(counts):
    """So many samples of each event, all alike, each with a period of 1."""
    recording = Recording()
    events = [recording.event(name, BASIC | Sample.IDENTIFIER | Sample.BRANCH_STACK,
                              branch_sample_type=BranchSample.ANY) for name in counts]
    recording.mmap2(0x401000, 0x1000, "/opt/demo/demo", 0x1000)
    for event, count in zip(events, counts.values()):
        for _ in range(count):
            recording.sample(event, ip=0x401000, period=1, branches=[Branch(0x401030, 0x401040)])
    return recording.file()


@pytest.fixture
def export(bsdecode):
    return lambda kind, counts, *options: bsdecode(
        "export", "--to", kind, "--binary", DEMO, *options, "-", stdin=recording_of(counts))


@pytest.mark.parametrize("options, count", [
    ((), 10), (("--event=cycles",), 10), (("--event=cpu_atom/cycles/",), 4),
    (("--event=instructions:u",), 7)])
def test_the_kinds_of_core_add_up(export, options, count):
    result = export("bolt", HYBRID, *options)
    assert result.stdout == f"B 401030 401040 {count} 0\n"
    assert ("added up the kinds of core: cpu_core/cycles/u with cpu_atom/cycles/u"
            in result.stderr) == (count == 10)
    assert export("folded", HYBRID, *options).stdout.endswith(f" {count}\n")


def test_the_choice_names_the_sum(export):
    assert "chose cycles:u, which has the most samples (10), over cpu_core/instructions/u (7)" \
        in export("folded", HYBRID).stderr


@pytest.mark.parametrize("other, count", [
    ("cpu_atom/cycles:u/", 10), ("cycles:u", 10), ("armv8_cortex_a53/cycles/u", 10),
    ("cpu_atom/cycles/k", 6), ("uncore_imc/cycles/u", 6)])
def test_only_the_core_may_differ(export, other, count):
    assert export("folded", {"cpu_core/cycles/u": 6, other: 4}).stdout.endswith(f" {count}\n")


def test_a_later_file_joins_an_earlier_one(bsdecode, tmp_path):
    for pmu, count in ("cpu_core", 6), ("cpu_atom", 4):
        (tmp_path / pmu).write_bytes(recording_of({f"{pmu}/cycles/u": count}))
    result = bsdecode("export", "--to=folded", tmp_path / "cpu_core", tmp_path / "cpu_atom")
    assert result.stdout.endswith(" 10\n")


def test_edge_tables_keep_them_apart_until_they_are_read(bsdecode, export):
    table = export("edges", HYBRID).stdout
    assert {row["event"]: int(row["count"]) for row in csv.DictReader(table.splitlines())} == HYBRID
    assert bsdecode("export", "--to=bolt", "--binary", DEMO, "-", stdin=table).stdout \
        == "B 401030 401040 10 0\n"


def test_pprof_has_one_sample_type_for_both(export, tool, tmp_path):
    export("pprof", HYBRID, "-o", tmp_path / "profile")
    text = tool("go")("tool", "pprof", "-top", "-symbolize=none", tmp_path / "profile").stdout
    assert re.search(r"Type: cycles:u\n.* of 10 total", text)


@pytest.mark.parametrize("word, chosen", [
    ("cycles", {"cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/", "cpu/cycles/k"}),
    ("cycles:ppp", {"cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/"}),
    ("cpu_core/cycles/", {"cpu_core/cycles:ppp/"}),
    ("cpu_core/event=1,umask=2/,ibs_op//", {"cpu_core/event=1,umask=2/u", "ibs_op//p"}),
    ("sched:sched_switch", {"sched:sched_switch"})])
def test_what_a_name_selects(bsdecode, word, chosen):
    names = ["cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/", "cpu/cycles/k", "uncore/cycles/",
             "cpu_core/event=1,umask=2/u", "ibs_op//p", "sched:sched_switch"]
    rows = bsdecode("report", "--view=functions", "--format=json", "--event", word, "-",
                    stdin=recording_of(Counter(names))).json()["rows"]
    assert {row["event"] for row in rows} == chosen
