"""The sharing view."""

import csv
import re
from collections import Counter

import pytest

from support import ibs
from support.harness import golden
from support.sharing import CODE, DATA, Access, random_accesses, recording_of


@pytest.fixture
def report(bsdecode):
    def run(accesses, *options, pids=(100,)):
        return bsdecode("report", "--view=sharing", "--no-symbols", *options, "-",
                        stdin=recording_of(accesses, pids).file())
    return run


@pytest.fixture
def rows(report):
    return lambda accesses, *options, **how: report(accesses, "--format=json", *options,
                                                    **how).json()["rows"]


def counters(stride):
    """Four threads, each adding to its own counter. A load is contended if another thread has
    written to its line since."""
    owners, accesses = {}, []
    for step in range(40):
        tid = 101 + step % 4
        address = DATA + stride * (tid - 101)
        kind = "hitm" if owners.get(address // 64, tid) != tid else "load"
        owners[address // 64] = tid
        accesses += [Access(kind, address, tid), Access("store", address, tid, CODE + 4)]
    return accesses


def test_padding_ends_false_sharing(rows, report):
    [line] = rows(counters(8))
    assert line.items() >= {"cache_line": hex(DATA), "hitm": 39, "loads": 40, "stores": 40,
                            "sharing": "false", "threads": "101-104", "cpus": "0,5-7",
                            "mean_latency": 100, "pid": 100, "data": "[anon]"}.items()
    assert [(a["byte"], a["threads"], a["stores"]) for a in line["accesses"]] == [
        (8 * i, str(101 + i), stores) for i in range(4) for stores in (0, 10)]
    assert rows(counters(64)) == []
    assert "No sampled load took its line" in report(counters(64)).stdout
    assert [line["sharing"] for line in rows(counters(0))] == ["true"]


def test_golden_text(report):
    lock = [Access("atomic hitm", DATA + 0x1010, 101 + i % 2, CODE + 0x40, 300) for i in range(9)]
    golden("memory/sharing.txt", report(counters(16) + lock, "--width=120").stdout)


@pytest.mark.parametrize("accesses, verdict", [
    ([("hitm", 0, 1), ("store", 8, 2)], "false"),
    ([("hitm", 0, 1), ("store", 0, 2)], "true"),
    # Readers of a constant that lies beside somebody's counter.
    ([("hitm", 0, 1), ("hitm", 0, 2), ("store", 8, 3)], "false"),
    ([("atomic hitm", 0, 1), ("atomic hitm", 0, 2), ("load", 8, 3)], "true"),
    ([("hitm", 0, 1), ("hitm", 0, 1), ("hitm", 8, 1), ("store", 8, 2)], "false"),
    # No store of another thread was sampled.
    ([("hitm", 0, 1), ("hitm", 8, 2)], "false"),
    ([("hitm", 0, 1), ("hitm", 0, 2)], "true"),
    ([("hitm", 0, 1), ("hitm", 0, 2), ("load", 8, 3)], None),
    ([("hitm", 0, 1), ("store", 8, 1)], None),
    ([("peer", 0, 1), ("store", 8, 2)], "false"),
    # Nothing says that the line was ever written.
    ([("peer", 0, 1), ("peer", 8, 2)], None),
    ([("peer", 0, 1), ("peer", 0, 2)], None),
])
def test_verdicts(rows, accesses, verdict):
    [line] = rows([Access(kind, DATA + byte, 100 + thread) for kind, byte, thread in accesses])
    assert line.get("sharing") == verdict
    assert line["hitm"] == sum("hitm" in kind for kind, _, _ in accesses)


def test_processes_share_a_line_only_by_its_physical_address(rows):
    def accesses(physical):
        return [Access("hitm", DATA, 100, physical=physical),
                Access("store", DATA + 0x1008, 200, pid=200, physical=physical and physical + 8),
                Access("store", DATA, 300, pid=300, physical=physical and physical + 0x1000)]
    [line] = rows(accesses(0x5000), pids=(100, 200, 300))
    assert (line["physical_address"], line["threads"], line["sharing"]) == (
        "0x5000", "100,200", "false")
    [line] = rows(accesses(0), pids=(100, 200, 300))
    assert (line["threads"], line["stores"]) == ("100", 0)


def test_lines_and_offsets_agree_with_perf_c2c(rows, perf, tmp_path):
    accesses = random_accesses(6000, 40, private_lines=500)
    path = recording_of(accesses).write(tmp_path / "perf.data")
    text = perf("c2c", "report", "--stdio", "--show-all", "--no-source", "-i", path).stdout
    table, pareto = text.split("Shared Data Cache Line Table")[1].split("Distribution Pareto")
    # Index, address, node, pages, share, HITMs: all, local, remote; records, loads, stores.
    lines = [words for words in map(str.split, table.splitlines())
             if len(words) > 10 and words[1].startswith("0x") and int(words[5])]
    found = rows(accesses, "--jobs=3")
    assert len(lines) >= 30 and found == rows(accesses, "--jobs=1")
    assert {row["cache_line"]: (row["hitm"], row["loads"], row["stores"]) for row in found} == {
        words[1]: (int(words[5]), int(words[9]), int(words[10])) for words in lines}

    # Under each line: five shares, offset, node, pages, code address, three latencies, records.
    expected, line = Counter(), None
    for words in map(str.split, pareto.splitlines()):
        if len(words) == 7 and re.fullmatch("0x7f[0-9a-f]+", words[-1]):
            line = words[-1] if int(words[1]) + int(words[2]) else None
        elif line and len(words) > 12 and words[0].endswith("%"):
            expected[line, int(words[5], 16), int(words[8], 16) - CODE] += int(words[12])
    assert expected == {(row["cache_line"], access["byte"], int(access["offset"], 16)):
                        access["loads"] + access["stores"]
                        for row in found for access in row["accesses"]
                        if access["hitm"] or access["stores"]}


def test_ibs_gives_sizes_and_physical_addresses(bsdecode):
    def op(data3, byte, log_size, data2=0):
        valid = ibs.LINEAR_VALID | ibs.PHYSICAL_VALID | (log_size + 1) << 22
        return ibs.Op(CODE, 0, data2, data3 | valid, DATA + byte, 0x5000 + byte)

    near_cache, owned = 2, 1 << 5
    missed = ibs.LOAD | ibs.L1_MISS | ibs.L2_MISS | 150 << 32
    ops = [op(missed, 4, 2, near_cache), op(missed, 4, 2, near_cache | owned), op(ibs.LOAD, 4, 2),
           op(ibs.STORE, 0, 3)]

    def run(cpu):
        recording = ibs.perf_data(ops, cpu)
        last = recording.records[-1]
        own = recording.encoder.pack("II", ibs.PID, ibs.PID)
        assert last.data.count(own) == 1
        other = recording.encoder.pack("II", ibs.PID, ibs.PID + 1)
        recording.records[-1] = last._replace(data=last.data.replace(own, other))
        return bsdecode("report", "--view=sharing", "--format=json", "-",
                        stdin=recording.file()).json()

    [line] = run(ibs.ZEN4)["rows"]
    # The store of eight bytes covers the four that the load reads.
    assert line.items() >= {"hitm": 1, "loads": 3, "stores": 1, "sharing": "true",
                            "physical_address": "0x5000", "mean_latency": 150}.items()
    assert "this processor does not tell" in run(ibs.MILAN)["remark"]


def test_text_keeps_the_busiest_accesses_and_csv_all(report):
    accesses = [Access("hitm", DATA + byte, 101) for byte in range(20) for _ in range(byte + 1)]
    text = report(accesses).stdout
    assert re.findall(r"─ \+(0x\w+)", text) == [hex(byte) for byte in range(8, 20)]
    assert "only JSON and CSV list: 8" in text
    lines = list(csv.DictReader(report(accesses, "--format=csv").stdout.splitlines()))
    assert [line["byte"] for line in lines] == ["", *map(str, range(20))]


def test_a_narrow_terminal_gets_whole_addresses_and_counts_of_threads(report, rows):
    accesses = [Access("hitm", DATA, 2345670 + 3 * i) for i in range(40)]
    lines = report(accesses, "--width=80").stdout.splitlines()
    assert max(map(len, lines)) <= 80 and hex(DATA) in lines[2]
    assert lines[1].index("Threads") == lines[2].index("40 threads") == lines[3].index("40 threads")
    assert rows(accesses)[0]["threads"] == ",".join(str(access.tid) for access in accesses)


def test_a_contended_load_without_an_address_is_counted(report):
    assert "without a data address: 1" in report([Access("hitm", 0, 101)]).stdout


def test_a_saved_report_compares_with_its_recording(bsdecode, tmp_path):
    path = recording_of(random_accesses(300, 5)).write(tmp_path / "perf.data")
    bsdecode("report", "--view=sharing", "--format=json", "-o", tmp_path / "saved.json", path)
    changes = bsdecode("diff", "--format=json", tmp_path / "saved.json", path).json()["rows"]
    assert len(changes) == 5 and all(row["old_weight"] == row["new_weight"] for row in changes)
