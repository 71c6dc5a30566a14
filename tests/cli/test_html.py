"""report --format html, as headless Chromium shows it."""

import json
import re

import pytest

from support import ibs, sharing
from support.browser import Browser
from support.harness import DEMO, DEMO_DATA, require_tool
from support.perfdata import BASIC, Read, Recording, Sample
from support.profiles import Build, interrupts

DEMO_INPUT = (f"--binary={DEMO}", DEMO_DATA)
STACKS = {("main", "parse", "hash"): 30, ("main", "parse"): 20, ("main", "hash"): 10,
          ("main", "sort", "sort"): 40}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(require_tool("chromium"), tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(bsdecode, browser, tmp_path):
    """Opens a report. The test fails if the page throws, breaks its policy or loads anything."""
    def open_report(*arguments, dark=False, stdin=b""):
        bsdecode("report", "--format=html", "-o", tmp_path / "page.html", *arguments, stdin=stdin)
        browser.open(tmp_path / "page.html", dark)
        return browser

    yield open_report
    assert browser.problems() == []


def data_of(result):
    return json.loads(re.search(r'application/json">(.*?)</script>', result.stdout, re.S)[1])


def column(page, view, title):
    index = page.each(f"#{view} th").index(title) + 1
    return page.each(f"#{view} td:nth-child({index})")


def frames(page):
    """Each frame's name, depth, left edge and width, in percent."""
    return sorted(map(tuple, page.each(".flame div", """[e.textContent, e.offsetTop / 19,
        Math.round(parseFloat(e.style.left)), Math.round(parseFloat(e.style.width))]""")))


def test_summary_has_every_view_that_applies(show):
    page = show(*DEMO_INPUT)
    assert sorted(page.each("section", "e.id")) == [
        "blocks", "branches", "calls", "flame", "functions", "mispredicts", "modes", "paths"]
    assert page.each("h1") == ["demo.data"]
    assert "366 samples, 5,856 branches" in page.each(".headline")[0]
    assert "default-src 'none'" in page.each("meta[http-equiv]", "e.content")[0]


def test_ratios_and_times(show):
    recording = Recording()
    for name in "cycles", "instructions":
        recording.event(name, BASIC | Sample.ID | Sample.READ, read_format=Read.GROUP | Read.ID)
    for number in range(1, 62):
        recording.sample(read=[100 * number, 125 * number], time=10**9 * (1 + number // 61))
    page = show("--view=counters", "--by=time", "-", stdin=recording.file())
    assert page.each("#counters th")[2:] == ["cycles", "instructions", "IPC", "Time"]
    assert column(page, "counters", "IPC") == ["1.25", "~1.25"]
    assert column(page, "counters", "Time") == ["+0.000", "+1.000"]


def test_sorting_and_filtering(bsdecode, show):
    rows = bsdecode("report", "--view=branches", "--format=json", *DEMO_INPUT).json()["rows"]
    page = show("--view=branches", *DEMO_INPUT)
    assert page.each("section", "e.id") == ["branches"]
    assert column(page, "branches", "Count") == [f"{row['count']:,}" for row in rows]
    mispredicts = sorted(row["mispredicts"] for row in rows)
    page.click("th button", "Mispred")
    assert list(map(int, column(page, "branches", "Mispred"))) == mispredicts[::-1]
    page.click("th button", "Mispred")
    assert list(map(int, column(page, "branches", "Mispred"))) == mispredicts
    page.type("#branches input", "FIBO")
    wanted = [row for row in rows if "fibonacci" in (row["from_symbol"], row["to_symbol"])]
    assert page.each("#branches .status") == [f"{len(wanted)} of {len(rows)} rows"]
    assert len(page.each("tbody tr")) == len(wanted)


def test_more_rows_and_those_left_out(show):
    page = show("--top=30", *DEMO_INPUT)
    assert "the top 30 of 41 rows" in page.each("#branches .status")[0]
    assert len(page.each("#branches tbody tr")) == 12
    page.click("#branches .more")
    assert len(page.each("#branches tbody tr")) == 30


def test_accesses_do_not_hide_that_cache_lines_were_left_out(show):
    recording = sharing.recording_of(sharing.random_accesses(300, 5))
    page = show("--view=sharing", "--top=2", "-", stdin=recording.file())
    assert "the top 2 of 5 rows" in page.each("#sharing .status")[0]
    assert len(page.each("#sharing tbody tr")) > 5


def test_flame_graph_zooms_and_searches(show, tmp_path):
    build = Build(tmp_path, ["sort", "main", "parse", "hash"], pid=7)
    page = show(build.binary, build.stacks(STACKS))
    top = [("all", 0, 0, 100), ("app", 1, 0, 100), ("main", 2, 0, 100)]
    whole = sorted(top + [("hash", 3, 0, 10), ("parse", 3, 10, 50), ("hash", 4, 10, 30),
                          ("sort", 3, 60, 40), ("sort", 4, 60, 40)])
    assert frames(page) == whole
    page.click(".flame div", "parse")
    assert frames(page) == sorted(top + [("parse", 3, 0, 100), ("hash", 4, 0, 60)])
    page.click("#flame button", "Reset zoom")
    assert frames(page) == whole
    page.type("#flame input", "s")
    assert page.each("#flame .status") == ["100.00% matches"]
    page.type("#flame input", "ort")
    assert page.each("#flame .status") == ["40.00% matches"]
    assert page.each(".flame .match") == ["sort", "sort"]


def test_flame_graph_is_bounded_and_the_same_for_any_jobs(bsdecode, tmp_path):
    names = [f"f{i}" for i in range(30)]
    stacks = {(a, b, c): 1 for a in names for b in names for c in names}
    build = Build(tmp_path, names, pid=7)
    command = ("report", "--format=html", build.binary, build.stacks(stacks))
    result = bsdecode(*command, "--jobs=1")
    assert bsdecode(*command, "--jobs=5").stdout == result.stdout
    flame = data_of(result)["flame"]
    assert len(flame["events"][0]["rows"]) == 2 + 30 + 30**2
    assert flame["remark"].startswith("27,000 frames of at most 0.0037% each are left out")


def test_events_are_shown_one_at_a_time(show, tmp_path):
    build = Build(tmp_path, ["a", "b"], pid=7)
    page = show(build.binary, build.samples({"faults": {"a": 1}, "cycles": {"b": 5}}))
    assert column(page, "summary", "Samples") == ["1", "5"]
    assert column(page, "functions", "Function") == ["b"]
    page.each("#functions select", "(e.selectedIndex = 0, e.dispatchEvent(new Event('change')))")
    assert column(page, "functions", "Function") == ["a"]


def test_latency_histograms(show):
    loads = [ibs.Op(ip, data3=ibs.LOAD | ibs.L1_MISS | cycles << 32)
             for ip, cycles in [(0x1000, 20)] * 3 + [(0x2000, 300)]]
    page = show("--view=memory", "-", stdin=ibs.toolkit(loads))

    def bins():
        return [title for title in page.each("figure .bars span", "e.title") if ": 0 " not in title]

    assert bins() == ["20 to below 24: 3 (75.00%)", "256 to below 320: 1 (25.00%)"]
    page.click("td", "0x2000")
    assert bins() == ["256 to below 320: 1 (100.00%)"]


def test_timeline_zooms_and_names_its_spans(show, tmp_path):
    page = show(interrupts(tmp_path / "pt", [(14, 4000), (236, 5000)]))
    assert page.each("#timeline .status") == ["10.0 µs of 10.0 µs"]
    box = page.box("canvas")
    left, width, y = box["x"] + 200, box["width"] - 200, box["y"] + 30
    page.drag(left + width * 0.6, y, left + width * 0.8)
    assert page.each("#timeline .detail") == ["local timer on thread 100: 5.00 µs, at 5.000 µs"]
    assert float(page.each("#timeline .status")[0].split()[0]) == pytest.approx(2, abs=0.05)
    # Now that one span fills the track.
    pixels = page.each("canvas", "[...e.getContext('2d').getImageData(600, 30, 1, 1).data]")[0]
    assert pixels[3] == 255


def test_timeline_keeps_the_longest_spans(bsdecode, tmp_path):
    trace = interrupts(tmp_path / "pt", [(33, 50)] * 11000 + [(14, 700)] * 10000)
    result = bsdecode("report", "--format=html", "--jobs=1", trace)
    assert bsdecode("report", "--format=html", "--jobs=4", trace).stdout == result.stdout
    timeline = data_of(result)["timeline"]
    assert [row[4] for row in timeline["events"][0]["rows"]] == [700] * 20000
    assert "Left out, spans of 700 ns or less: 22,000." in timeline["remark"]


def test_names_stay_text(show, tmp_path):
    names = {"</script><img src=x>": "</script><img src=x>", "<!--<script>": "<!--<script>",
             "\x1b[2J\u202e": "\\x1b[2J\\xe2\\x80\\xae", "bad\udcff&amp;": "bad\\xff&amp;"}
    build = Build(tmp_path, list(names), pid=7)
    data = build.stacks({(name,): 1 for name in names}).rename(tmp_path / "<b>.data")
    page = show(build.binary, data)
    assert sorted(column(page, "functions", "Function")) == sorted(names.values())
    assert set(page.each(".flame div")) == {"all", "app", *names.values()}
    assert page.each("h1") == ["<b>.data"]
    assert page.each("img, main b, main script") == []


def test_warnings_and_filters_are_on_the_page(show):
    page = show("--mode=user", "-", stdin=DEMO_DATA.read_bytes()[:50000])
    assert page.each(".notes .damage")
    assert "without symbols" in " ".join(page.each(".notes .warning"))
    assert page.each(".headline")[0].endswith("; only --mode user")


def test_no_samples(show):
    recording = Recording()
    recording.event()
    recording.comm("idle")
    for options in [(), ("--view=functions",)]:
        assert show(*options, "-", stdin=recording.file()).each(".remark") == ["Nothing to show."]


def test_light_and_dark(show):
    def brightness(page):
        return int(re.search(r"\d+", page.each("body", "getComputedStyle(e).background")[0])[0])

    assert brightness(show(*DEMO_INPUT)) > 200
    page = show(*DEMO_INPUT, dark=True)
    assert brightness(page) < 50
    page.click(".theme")
    assert brightness(page) > 200
