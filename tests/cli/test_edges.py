"""Edge tables: what export --to edges writes, and how every command reads it back."""

import csv
import io
import random
import re
import sqlite3

import pytest

from support.harness import DEMO, DEMO_DATA, TESTDATA, golden, manifest
from support.lbr import frozen_samples, lbr_recording
from support.perfdata import BASIC, Branch, BranchSample, Mode, Recording, Sample

# Never change these files, nor what the tests expect of them: users have tables like them.
VERSION_1 = TESTDATA / "edges" / "version-1.csv"
VERSION_2 = TESTDATA / "edges" / "version-2.csv"
CALL_STACKS = "covlizer/perf.data"
KERNEL = 0xffffffff81000000


@pytest.fixture
def table_of(bsdecode):
    def export(source, *options):
        data = source.file() if isinstance(source, Recording) else source
        return bsdecode("export", "--to=edges", *options, "-", stdin=data).stdout
    return export


@pytest.fixture
def view(bsdecode):
    def report(name, *inputs, **keywords):
        result = bsdecode("report", "--view", name, "--format=json", *inputs, **keywords)
        return result.json()["rows"]
    return report


def cells(text):
    return list(csv.reader(io.StringIO(text)))


def joined(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def changed(column, value, line=2):
    rows = cells(VERSION_1.read_text())
    rows[line - 1][rows[0].index(column)] = value
    return joined(rows)


def test_version_1_reads_for_ever(bsdecode, view):
    def pick(rows, *keys):
        return sorted(tuple(row.get(key, "-") for key in keys) for row in rows)

    assert pick(view("branches", "--no-symbols", VERSION_1), "event", "from_dso", "from_offset",
                "to_offset", "type", "count", "mispredicts") == [
        ("cycles", "/opt/demo/demo", "0x1030", "0x1040", "cond", 10, 3),
        ("cycles", "/opt/demo/demo", "0x1044", "0x1080", "-", 1, 1),
        ("cycles", "/opt/demo/demo", "0x1048", "0xffffffff81000100", "irq", 2, "-"),
        ("cycles", "/opt/demo/demo", "0x1050", "0x1000", "call", 5000000000, 0),
        ("cycles", "=a,b\\c", "0x10", "0x7f0000000020", "fault_data", 1, "-"),
        ("cycles", "[kernel.kallsyms]", "0xffffffff81000200", "0x1048", "eret", 2, "-"),
        ("ibs_op", "[unknown]", "0x401030", "-", "-", 4, 1)]
    assert pick(view("blocks", "--no-symbols", VERSION_1), "start_offset", "end_offset", "count",
                "cycles") == [("0x1000", "0x1010", 7, "-"), ("0x1040", "0x1048", 2, 6),
                              ("0x1040", "0x1050", 8, 40), ("0x1048", "0x1050", 2, 4)]
    export = ("export", "--binary", DEMO, "--event=cycles", VERSION_1)
    assert bsdecode(*export, "--to=bolt").stdout.splitlines() == [
        "B 401030 401040 10 3", "B 401050 401000 5000000000 0",
        "f 401000 401010 7", "F 401040 401050 10"]
    assert bsdecode(*export, "--to=llvm").stdout.splitlines() == [
        "4", "401000-401010:7", "401040-401048:2", "401040-401050:8", "401048-401050:2",
        "3", "1->401048:2", "401030->401040:10", "401050->401000:5000000000"]


def test_version_2_reads_for_ever(bsdecode, view, tmp_path):
    kallsyms = tmp_path / "kallsyms"
    kallsyms.write_text("ffffffff9f000000 T _text\nffffffff9f000100 T enter\n"
                        "ffffffff9f000200 T leave\nffffffff9f000300 T _etext\n")
    rows = view("branches", "--kallsyms", kallsyms, VERSION_2)
    assert sorted((row["from_offset"], row.get("from_symbol", "-"), row.get("to_symbol", "-"),
                   row["count"]) for row in rows) == [
        ("0x1030", "-", "-", 10), ("0x1048", "-", "enter", 2),
        ("0xffffffff80fffff0", "-", "-", 1), ("0xffffffff81000120", "enter", "leave", 5)]
    [block] = view("blocks", "--no-symbols", VERSION_2)
    assert (block["start_offset"], block["end_offset"], block["count"], block["cycles"]) == (
        "0xffffffff81000100", "0xffffffff81000120", 2, 6)
    assert [bsdecode("info", "--format=json", table).json()["edges_version"]
            for table in (VERSION_1, VERSION_2)] == [1, 2]


def test_a_table_exports_as_itself(table_of):
    assert sorted(table_of(VERSION_2).splitlines()) == sorted(VERSION_2.read_text().splitlines())
    updated = ["2" + row[1:].replace(":_text=0xffffffff81000000", "+_text").replace(
        "0xffffffff81000", "0x") if "_text" in row else row
        for row in VERSION_1.read_text().splitlines()]
    assert sorted(table_of(VERSION_1).splitlines()) == sorted(updated)


def test_golden_table(table_of):
    golden("export/demo.edges.csv", table_of(DEMO_DATA, "--symbol=fibonacci", "--binary", DEMO))


def test_halves_add_up_to_the_whole(bsdecode, table_of, view, demo_trace, tmp_path):
    trace = demo_trace("frozen")
    samples = frozen_samples(trace)
    halves = [tmp_path / "first.csv", tmp_path / "second.csv"]
    for path, part in zip(halves, (samples[:150], samples[150:])):
        path.write_text(table_of(lbr_recording(trace, part, path="/opt/demo/demo")))
    both = tmp_path / "both.csv"
    both.write_text("".join(path.read_text() for path in halves))
    for inputs in (halves, [both]):
        for name in ("branches", "blocks"):
            assert view(name, "--binary", DEMO, *inputs) == view(name, "--binary", DEMO, DEMO_DATA)
        for kind in ("bolt", "llvm", "edges"):
            export = ("export", "--to", kind, "--binary", DEMO)
            assert bsdecode(*export, *inputs).stdout == bsdecode(*export, DEMO_DATA).stdout


def without_slide(report):
    """The lines of a CSV report, with the kernel's addresses counted from the lowest of them."""
    address = re.compile(r"0x[0-9a-f]{8,}")
    kernel = {word for line in report.splitlines() if "[kernel.kallsyms]" in line
              for word in address.findall(line)}
    unmapped = set(re.findall(r"\[unknown\],(0x\w+)", report))
    moved = {word: int(word, 16) for word in kernel - unmapped}
    lowest = min(moved.values(), default=0)
    return sorted(address.sub(lambda found: hex(moved[found[0]] - lowest) if found[0] in moved
                              else found[0], report).splitlines())


@pytest.mark.parametrize("entry", [
    entry for entry in manifest("perf") if entry.branches and entry.name != CALL_STACKS])
def test_real_recordings_survive(bsdecode, view, tmp_path, entry):
    table = tmp_path / "table.csv"
    bsdecode("export", "--to=edges", "--no-symbols", "--perf", entry.path, "-o", table)
    summary = bsdecode("info", "--format=json", table).json()
    assert (summary["branches"], summary["mispredicts"]) == (entry.branches, entry.mispredicts)
    for name in ("branches", "blocks"):
        ours, expected = (bsdecode("report", "--view", name, "--format=csv", "--no-symbols", path,
                                   status=[0, 3]) for path in (table, entry.path))
        assert without_slide(ours.stdout) == without_slide(expected.stdout)


def test_odd_stacks_give_the_same_views(table_of, view):
    """Padding, wrong paths, repeats, kernel entries, and offsets and ranges of every size."""
    generator = random.Random(5)
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK, branch_sample_type=BranchSample.ANY)
    recording.mmap(KERNEL, 1 << 24, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
    recording.mmap2(0x400000, 1 << 33, "/bin/large")
    addresses = [0x400010, 0x400020, 0x400030, 0x410020, 0x803fffff, 0x80400000, 0x180400000,
                 0x10, KERNEL + 8, KERNEL + 16]
    for _ in range(600):
        near = addresses[:generator.choice([3, 3, 10])]
        stack = [Branch(0, 0) if generator.random() < 0.02 else
                 Branch(*generator.choices(near, k=2), generator.choice([None, False, True]),
                        generator.randrange(3), spec=int(generator.random() < 0.05))
                 for _ in range(generator.choice([1, 2, 16, 150]))]
        recording.sample(branches=stack[:generator.randrange(2)] + stack)
    table = table_of(recording)
    for name in ("branches", "blocks"):
        assert view(name, "-", stdin=table) == view(name, "-", stdin=recording.file())


def test_counts_beyond_16_bits(bsdecode, table_of):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK, branch_sample_type=BranchSample.ANY)
    recording.mmap2(0x401000, 0x1000, "/opt/demo/demo", 0x1000)
    recording.sample(branches=[Branch(0x401050, 0x401040, True, 0xffff)] * 2000)
    recording.records += recording.records[-1:] * 99
    assert [(row[2], *map(int, row[-5:])) for row in cells(table_of(recording, "-j1"))[1:]] == [
        ("branch", 200_000, 200_000, 200_000, 0, 0),
        ("range", 199_800, 0, 0, 199_800 * 0xffff, 199_800),
        ("range_of_repeat", 100, 0, 0, 100 * 0xffff, 100)]
    assert bsdecode("export", "--to=bolt", "--binary", DEMO, "-", stdin=recording.file()).stdout \
        == "B 401050 401040 200000 200000\nF 401040 401050 199900\n"


def test_a_large_table(table_of):
    """More rows than the reader holds in memory, or than one of many workers may count."""
    heading = VERSION_1.read_text().splitlines()[0]
    rows = [f"1,e,branch,,bare,,[unknown],{i:#x},bare,,[unknown],0x1,,,,," for i in range(90_000)]
    text = "\n".join([heading, *(row + "1,0,0,0,0" for row in rows * 2), ""])
    assert table_of(text, "--jobs=64").splitlines()[1:] == [row + "2,0,0,0,0" for row in rows]


def test_summed_in_a_database(table_of):
    heading, *rows = cells(VERSION_1.read_text())
    database = sqlite3.connect(":memory:")
    database.execute(f"create table edges ({', '.join(heading)})")
    database.executemany(f"insert into edges values ({', '.join('?' * len(heading))})", rows * 3)
    keys = ", ".join(name for name in heading if not name.endswith("count"))
    sums = ", ".join(f"sum({name})" for name in heading if name.endswith("count"))
    result = database.execute(f"select {sums}, {keys} from edges group by {keys}")
    summed = joined([[column[0] for column in result.description], *result], delimiter="|")
    assert table_of(summed) == table_of(VERSION_1.read_text() * 3)


def with_numbers(rows, spell):
    return [rows[0], *(row[:-5] + [spell(int(cell)) for cell in row[-5:]] for row in rows[1:])]


SAVED_AS = {
    "bom-crlf": lambda rows: "\ufeff" + joined(rows, lineterminator="\r\n"),
    "utf-16-tabs": lambda rows: joined(rows, delimiter="\t").encode("utf-16"),
    "semicolons": lambda rows: "sep=;\n" + joined(rows, delimiter=";"),
    "quoted": lambda rows: joined(rows, quoting=csv.QUOTE_ALL),
    "reordered": lambda rows: joined(row[::-1] for row in rows),
    "empty-rows": lambda rows: joined(each for row in rows for each in ([], [""] * 21, row)),
    "title-and-extra-column": lambda rows: "Fleet\n" + joined(["host", *row, ""] for row in rows),
    "capitals": lambda rows: joined([[name.upper() for name in rows[0]], *rows[1:]]),
    "nulls": lambda rows: joined([cell or "\\N" for cell in row] for row in rows),
    "floats": lambda rows: joined(with_numbers(rows, "{}.0".format)),
    "thousands": lambda rows: joined(with_numbers(rows, "{:,}".format)),
    "no-last-newline": lambda rows: joined(rows).rstrip(),
    "two-layouts": lambda rows: joined(rows[:4]) + joined(
        (row[::-1] for row in rows[:1] + rows[4:]), delimiter=";"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_by_other_programs(table_of, form):
    assert table_of(SAVED_AS[form](cells(VERSION_1.read_text()))) == table_of(VERSION_1)


@pytest.mark.parametrize("name", ["=cmd|x", "'=x", "-a", "/a,b;\"c\"", "/a\\x2db", " a ",
                                  "/a\nb\x1b", "/é\u202e", "\\N", "NULL", "/a\tb"])
def test_names_come_back(table_of, view, name):
    recording = Recording()
    recording.event(name, BASIC | Sample.BRANCH_STACK, branch_sample_type=BranchSample.ANY)
    recording.mmap2(0x1000, 0x1000, name)
    recording.sample(branches=[Branch(0x1010, 0x1020)])
    table = table_of(recording)
    assert not any(cell.startswith(tuple("=+-@")) for row in cells(table) for cell in row)
    [row] = view("branches", "-", stdin=table)
    assert (row["event"], row["from_dso"]) == (name, name)


@pytest.mark.parametrize("column, value, cause", [
    ("edges_version", "3", "this is version 3 of the edge table"),
    ("count", "1.2E+11", "count '1.2E+11' was rounded to scientific notation"),
    ("from_build_id", "1.23457E+39", "from_build_id '1.23457E+39' was rounded"),
    ("to_build_id", "12E+11", "to_build_id '12E+11' was rounded"),
    ("to_offset", "1,2E+11", "to_offset '1,2E+11' was rounded"),
    ("from_build_id", "123", "from_build_id '123' has an odd number of digits"),
    ("from_offset", "4144", "from_offset '4144' is not hexadecimal with its 0x"),
    ("count", "10.000", "count '10.000' could have a decimal mark or a thousands separator"),
    ("count", "10.5", "count '10.5' is not a whole number"),
    ("count", "-1", "count '-1' is not a whole number"),
    ("count", "", "count '' is empty"),
    ("count", "2", "prediction_count '6' is more than count"),
    ("kind", "jump", "kind 'jump' is no kind of branch or range"),
    ("type", "far", "type 'far' is no type of branch"),
    ("from_space", "disk", "from_space 'disk' is no kind of address space"),
])
def test_spoilt_cells_are_named(bsdecode, column, value, cause):
    result = bsdecode("report", "-", stdin=changed(column, value), status=3)
    assert f"line 2: {cause}" in result.stderr


@pytest.mark.parametrize("text, cause", [
    ("edges_version,novel\n3,x\n", "line 2: this is version 3 of the edge table"),
    (changed("cycle_count", "other", line=1), "the heading lacks the column cycle_count"),
    (changed("cycle_count", "count", line=1), "line 1: the heading has the column count twice"),
    (changed("count", str(2**64 - 1)), "more than 64 bits"),
    (VERSION_1.read_text() + "1,cycles\n", "the row has 2 cells, and its heading has 21"),
    ("a,b\n1,2\n", "no line is the heading of an edge table"),
], ids=["newer", "missing", "twice", "overflow", "short", "other"])
def test_spoilt_tables_are_refused(bsdecode, text, cause):
    assert cause in bsdecode("report", "--edges", "-", stdin=text, status=3).stderr


def test_a_cut_table_gives_the_rows_before(bsdecode):
    lines = VERSION_1.read_text().splitlines(True)
    text = "".join(lines[:2]) + lines[2][:70]
    result = bsdecode("export", "--to=edges", "-", stdin=text)
    assert result.stdout == "".join(lines[:2])
    assert f"ends within a row at offset {len(lines[0] + lines[1]):#x} (line 3)" in result.stderr
    bsdecode("export", "--to=edges", "--strict", "-", stdin=text, status=3)


def test_a_last_row_with_no_line_ending_is_read_with_a_warning(bsdecode):
    text = VERSION_1.read_text()
    whole, unended = (bsdecode("export", "--to=edges", "--strict", "-", stdin=each)
                      for each in (text, text.rstrip()))
    assert unended.stdout == whole.stdout and "line ending" not in whole.stderr
    assert f"may be cut short (line {len(text.splitlines())})" in unended.stderr


def test_diff(bsdecode, tmp_path):
    (tmp_path / "new.csv").write_text(changed("count", "5000000000"))
    rows = bsdecode("diff", "--view=branches", "--format=json", "--no-symbols", VERSION_1,
                    tmp_path / "new.csv").json()["rows"]
    assert {row["from_offset"] for row in rows if row["event"] == "cycles"} >= {"0x1030", "0x1050"}
    words = ("diff", "--view=branches", "--fail-above=10", "--no-symbols", VERSION_1)
    bsdecode(*words, VERSION_1)
    bsdecode(*words, tmp_path / "new.csv", status=1)
