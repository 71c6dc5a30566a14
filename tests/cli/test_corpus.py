"""Real recordings, against the manifest's counts and against perf."""

import re

import pytest

from support.harness import manifest

WITH_COUNTS = [entry for entry in manifest("perf") if entry.samples is not None]
WITH_BRANCHES = [entry for entry in manifest("perf") if entry.branches]
ENTRY = re.compile(r"(0x\w+)/(0x\w+)/([PM-])/[X-]/[A-]/(\d+)/(\w*)")
# Their attributes are longer than Debian 12's perf accepts.
TOO_NEW = ("autofdo/hierarchical_discriminator_test.x86_64.perf.data", "covlizer/perf.data")
PREDICTIONS = {"P": 0, "M": 1, "-": None}


@pytest.mark.parametrize("entry", WITH_COUNTS)
def test_info_gives_the_manifests_counts(bsdecode, entry):
    info = bsdecode("info", "--format", "json", entry.path).json()
    assert (info["schema"], info["format"], info["samples"]) == (1, "perf", entry.samples)
    assert info["complete"] == ("unfinished" not in entry.features)
    if entry.branches is not None:
        assert (info["branches"], info["mispredicts"]) == (entry.branches, entry.mispredicts)


@pytest.mark.parametrize("entry", manifest("perf"))
def test_report_and_dump_account_for_every_sample(bsdecode, entry):
    info = bsdecode("info", "--format", "json", entry.path).json()
    samples = info["samples"]
    summary = bsdecode("report", entry.path)
    assert f"{samples:,} sample" in summary.stdout if samples else "no samples" in summary.stderr
    assert len(summary.stdout.splitlines()) <= 30
    assert max(map(len, summary.stdout.splitlines())) <= 100

    rows = bsdecode("report", "--view", "functions", "--format", "json", entry.path).json()["rows"]
    assert sum(row["samples"] for row in rows) == sum(event["samples"] for event in info["events"])
    assert sum(row["samples"] for row in rows) == samples or "sample-read" in entry.features
    dumped = [line for line in bsdecode("dump", "--format", "jsonl", entry.path).jsonl()
              if line["kind"] == "sample"]
    assert len(dumped) == samples
    times = [line["time"] for line in dumped if "time" in line]
    assert times == sorted(times)
    bsdecode("dump", entry.path)


@pytest.mark.parametrize("entry", [each for each in WITH_BRANCHES if each.name not in TOO_NEW])
def test_branches_equal_perfs(bsdecode, perf, entry):
    text = perf("script", "-f", "-G", "-F", "brstack", "-i", entry.path).stdout
    expected = [[(source, target, PREDICTIONS[flag], int(cycles), kind.lower())
                 for source, target, flag, cycles, kind in ENTRY.findall(line)
                 if (source, target) != ("0x0", "0x0")] for line in text.splitlines()]
    found = [[(branch["from"], branch["to"], branch.get("mispredicted"), branch.get("cycles", 0),
               branch.get("type", "")) for branch in line.get("branches", [])]
             for line in bsdecode("dump", "--format", "jsonl", entry.path).jsonl()]
    assert sum(map(len, expected)) == entry.branches
    assert [stack for stack in found if stack] == [stack for stack in expected if stack]


@pytest.mark.parametrize("entry", WITH_BRANCHES)
def test_branch_view_adds_up_for_any_number_of_jobs(bsdecode, entry):
    command = ("report", "--view", "branches", "--format", "json", entry.path)
    result = bsdecode(*command, "--jobs", 1)
    assert sum(row["count"] for row in result.json()["rows"]) == entry.branches
    assert sum(row.get("mispredicts", 0) for row in result.json()["rows"]) == entry.mispredicts
    assert bsdecode(*command, "--jobs", 5) == result


def view(bsdecode, name, path):
    return bsdecode("report", "--view", name, "--format", "json", "--no-symbols", path).json()


def test_known_answers_of_gzip(bsdecode, corpus):
    """The binary is linked at 0x400000, so 0x4078ce is at offset 0x78ce."""
    def top(name, count):
        return [(row["from_offset"], row["to_offset"], row["count"], row["mispredicts"])
                for row in view(bsdecode, name, corpus / "autofdo/test.lbr")["rows"][:count]]

    assert top("branches", 1) == [("0x78ce", "0x78b0", 21790, 0)]
    assert top("mispredicts", 2) == [("0x1731", "0x1700", 18021, 1789),
                                     ("0x1711", "0x1850", 1223, 1044)]


def test_blocks_need_neither_cycles_nor_binary(bsdecode, corpus):
    report = view(bsdecode, "blocks", corpus / "autofdo/test.lbr")
    assert "no cycle counts" in report["remark"]
    first = report["rows"][0]
    assert (first["start_offset"], first["end_offset"]) == ("0x78b0", "0x78ce")
    assert "cycles" not in first
    assert "repeated_newest" not in [note["key"] for note in report["notes"]]


def test_repeated_newest_entries_are_flagged(bsdecode, corpus):
    report = view(bsdecode, "blocks", corpus / "autofdo/propeller_sample_1.perfdata1")
    counts = {note["key"]: note["count"] for note in report["notes"]}
    assert counts == {"repeated_newest": 966, "backward_ranges": 733, "throttled": 926}
    false_ranges = {("0x957", "0xa6e"), ("0x8d0", "0x967")}
    assert not false_ranges & {("0x" + row["start_offset"][-3:], "0x" + row["end_offset"][-3:])
                               for row in report["rows"]}


def test_call_stack_mode_is_a_chain_and_not_history(bsdecode, corpus):
    path = corpus / "covlizer/perf.data"
    assert "unfiltered branch history" in bsdecode("report", "--view=blocks", path, status=3).stderr
    rows = view(bsdecode, "functions", path)["rows"]
    assert any(row["inclusive_samples"] > row["samples"] for row in rows)


def test_samples_that_lack_a_promised_field(bsdecode, corpus):
    result = bsdecode("dump", "--format", "jsonl", corpus / "trace-imc/stock-raw-missing.data")
    assert [line["mode"] for line in result.jsonl()] == ["guest-kernel", "guest-user", "kernel",
                                                         "user"]
    assert "end before all the fields that their event promises: 4" in result.stderr


@pytest.mark.parametrize("entry", [each for each in WITH_COUNTS if each.samples])
def test_a_recording_does_not_differ_from_itself(bsdecode, entry):
    assert bsdecode("diff", "--fail-above", 0, entry.path, entry.path).stdout
