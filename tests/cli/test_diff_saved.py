"""diff with saved JSON reports."""

import gzip
import json

import pytest

from support import corrected
from support.harness import DEMO, DEMO_DATA, TESTDATA
from support.profiles import Build, interrupts

SAVED = TESTDATA / "reports" / "schema-1"
BINARY = f"--binary={DEMO}"


@pytest.fixture
def against_demo(bsdecode):
    return lambda saved, *options, **how: bsdecode("diff", "--format=json", "-", DEMO_DATA,
                                                   *options, stdin=saved, **how)


@pytest.mark.parametrize("name, options, view", [
    ("functions", [BINARY], "functions"),
    ("branches", [BINARY], "branches"),
    ("lines", [BINARY, "--by=thread,line"], "functions"),
    ("blocks-top", ["--no-symbols"], "blocks"),
    ("summary", [BINARY], "functions"),
    ("summary", [BINARY, "--view=mispredicts", "--offsets"], "mispredicts"),
])
def test_schema_1_still_opens(against_demo, name, options, view):
    report = against_demo(SAVED / f"{name}.json", "--fail-above=0", *options).json()
    assert report["view"] == view
    assert sum(row["verdict"] == "noise" for row in report["rows"]) >= 5
    assert all(row.get("old_weight") in (None, row["new_weight"]) for row in report["rows"])


@pytest.mark.parametrize("view", ["functions", "branches", "mispredicts", "blocks", "calls",
                                  "paths", "modes", "interrupts", "irqoff", "faults"])
def test_a_saved_side_is_as_good_as_its_recording(bsdecode, tmp_path, view):
    data, options = DEMO_DATA, (f"--view={view}", BINARY, "--format=json")
    if view in ("interrupts", "irqoff", "faults"):
        data = interrupts(tmp_path / "pt", [(14, 500), (33, 900), (14, 70)])
    saved = tmp_path / "saved.json"
    bsdecode("report", *options, data, "-o", saved)
    expected = bsdecode("diff", *options, data, data).json()["rows"]
    assert expected
    for sides in [(saved, data), (data, saved), (saved, saved)]:
        assert bsdecode("diff", *options, *sides).json()["rows"] == expected


@pytest.mark.parametrize("save", [
    lambda text: gzip.compress(text.encode()),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.encode("utf-16-be"),
    lambda text: "\n " + json.dumps(json.loads(text), indent=4, sort_keys=True),
    lambda text: json.dumps({**json.loads(text, parse_int=float), "added later": 2**64 - 1}),
], ids=["gzip", "bom", "utf-16", "utf-16-be", "sorted", "reals"])
def test_other_tools_may_have_handled_it(against_demo, save):
    text = (SAVED / "branches.json").read_text()
    assert against_demo(save(text), BINARY).json() == against_demo(text, BINARY).json()


def test_rows_that_top_left_out_are_neither_new_nor_gone(bsdecode, tmp_path):
    counts = {"a": 800, "b": 700, "c": 600, "d": 500, "e": 400}
    build, saved = Build(tmp_path, list(counts), pid=7), tmp_path / "saved.json"
    bsdecode("report", "--view=functions", "--top=2", "--format=json", build.binary,
             build.samples({"cycles": counts}), "-o", saved)
    command = ("diff", "--format=json", "--fail-above=0", build.binary)
    for sides, column in [((saved, build.path), "old_share"), ((build.path, saved), "new_share")]:
        report = bsdecode(*command, *sides).json()
        assert [(row["symbol"], row["verdict"], column in row) for row in report["rows"]] == [
            ("a", "noise", True), ("b", "noise", True), ("c", "unknown", False),
            ("d", "unknown", False), ("e", "unknown", False)]
        assert "leaves out rows with 50.00%" in report["remark"]

    # e cannot have been above b's 700 of 3,000.
    build.samples({"cycles": {"a": 800, "b": 700, "e": 1500}})
    row = bsdecode(*command, saved, build.path, status=1).json()["rows"][0]
    assert (row["symbol"], row["verdict"]) == ("e", "grew")
    assert row["change"] == pytest.approx(50 - 100 * 700 / 3000)


def test_a_partly_saved_function_has_not_grown(bsdecode, tmp_path):
    build, saved = Build(tmp_path, ["a", "b"], pid=7), tmp_path / "saved.json"
    bsdecode("report", "--view=branches", "--top=1", "--format=json", build.binary,
             build.loops({"a": 900, "b": 100}), "-o", saved)
    rows = bsdecode("diff", "--format=json", "--fail-above=0", build.binary, saved,
                    build.path).json()["rows"]
    assert [row["verdict"] for row in rows] == ["unknown", "unknown"]


def test_odd_names_match_their_saved_form(bsdecode, tmp_path):
    names = ["bad\udcff", "\x1b[31mred", "</script>"]
    build = Build(tmp_path, names, pid=7)
    saved = bsdecode("report", "--view=functions", "--format=json", build.binary,
                     build.samples({"cycles": dict.fromkeys(names, 1)})).stdout_bytes
    rows = bsdecode("diff", "--format=json", build.binary, "-", build.path, stdin=saved).json()
    assert [(row["symbol"], row["change"]) for row in rows["rows"]] == [
        ("</script>", 0), ("\\x1b[31mred", 0), ("bad\\xff", 0)]


@pytest.mark.parametrize("old, new, message", [
    ('"schema":1', '"schema":2', "has schema 2, and this release reads up to schema 1"),
    ('"schema":1', '"scheme":1', 'no "schema"'),
    ('"view":"functions"', '"view":"future"', "no view called 'future'"),
    ('"keys"', '"locks"', 'lacks "keys"'),
    ('"keys":["dso"', '"keys":[1', "key 1 is not a string"),
    ('"independent"', '"dependent"', "the total of cycles:u needs"),
    ('"samples":123', '"samples":-1', 'row 1 has no valid "samples"'),
    ('"offset":"0x', '"offset":"x', 'row 1 has no valid "offset"'),
    ('"period":', '"period":99', "weighs more than its total"),
    ('"totals":[{"event":"', '"totals":[{"event":"x', "row 1 has no event"),
    ('"rows":[\n', '"rows":[\n<<<<<<< HEAD\n', "invalid JSON at line 5, column 1"),
])
def test_bad_reports(against_demo, old, new, message):
    text = (SAVED / "functions.json").read_text()
    assert old in text
    result = against_demo(text.replace(old, new, 1), status=3)
    assert "standard input: " in result.stderr and message in result.stderr


def test_mismatches_with_the_command_line(bsdecode, against_demo):
    assert "give the --by" in against_demo(SAVED / "lines.json", BINARY, status=2).stderr
    assert "no rows of the calls view" in against_demo(SAVED / "summary.json", "--view=calls",
                                                       status=3).stderr
    assert "as it was saved" in against_demo(SAVED / "functions.json", "--mode=user").stderr
    bsdecode("diff", "--mode=user", SAVED / "functions.json", SAVED / "functions.json", status=2)


def test_damage_is_remembered(bsdecode, against_demo):
    saved = bsdecode("report", "--view=functions", "--format=json", "-",
                     stdin=DEMO_DATA.read_bytes()[:50000]).stdout
    assert "made from a damaged recording" in against_demo(saved).stderr
    against_demo(saved, "--strict", status=3)


@pytest.mark.parametrize("name, options", [
    ("deep_calls-calls", []), ("skid-calls", []), ("skid-functions", []),
    ("branches-calls", []), ("branches-paths", ["--path-length=2"]),
])
def test_a_baseline_passes_although_its_view_was_corrected(bsdecode, tmp_path, name, options):
    *symbols, data = getattr(corrected, name.split("-")[0])(tmp_path)
    report = bsdecode("diff", "--format=json", "--fail-above=0", *symbols, *options,
                      SAVED / "corrected" / f"{name}.json", data).json()
    assert report["rows"] and {row["verdict"] for row in report["rows"]} == {"noise"}


def test_saved_reports_of_two_revisions_get_a_warning(bsdecode, tmp_path):
    new = tmp_path / "new.json"
    bsdecode("report", "--view=calls", "--format=json", *corrected.skid(tmp_path), "-o", new)
    assert "count differently" in bsdecode("diff", SAVED / "corrected/skid-calls.json", new).stderr
    assert "count differently" not in bsdecode("diff", new, new).stderr


def test_rows_that_overlap_do_not_inflate_the_share_without_symbols(bsdecode, tmp_path):
    _, data = corrected.deep_calls(tmp_path)
    text = bsdecode("diff", "--view=calls", "--no-symbols", data, data).stdout
    assert "(100% of a side)" in text
