"""HTML reports as Chromium and Firefox show them. Each browser starts once, so all are here.

Expected figures are those of the text reports, or of recordings that were made to have them.
"""

import re
from collections import Counter

import pytest

from support import ibs, sharing
from support.chromium import Chromium
from support.firefox import Firefox
from support.harness import DEMO, DEMO_DATA, require_corpus, require_tool
from support.perfdata import BASIC, Context, Read, Recording, Sample
from support.profiles import BASE, Build, interrupts
from support.ptcalls import BY_CYCLES, one_thread

DEMO_INPUT = (f"--binary={DEMO}", "-i", DEMO_DATA)
STACKS = {("main", "parse", "hash"): 30, ("main", "parse"): 20, ("main", "hash"): 10,
          ("main", "sort", "sort"): 40}
# Divisions that wait for each other: four of every five are in line 5.
SHOP = """namespace shop {
inline long discount(volatile long &price, long n) { price = price / n + 999; return price; }
template <class T> struct Basket { __attribute__((noipa)) static T total(T n, T rounds) {
    for (volatile T sum = 1; rounds--; discount(sum, n))
        sum = (((sum / n + 999) / n + 999) / n + 999) / n + 999;
    return n; } };
inline long checkout(long n) { return Basket<long>::total(n, 12000000) - n; }
}
int main(int count, char **) { return shop::checkout(count) != 0; }
"""
in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Chromium(require_tool("chromium"), tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    browser = Firefox(require_tool("firefox-esr"), tmp_path_factory.mktemp("firefox"))
    yield browser
    browser.close()


@pytest.fixture
def browser(request):
    return request.getfixturevalue(getattr(request, "param", "chromium"))


@pytest.fixture
def show(bsdecode, browser, tmp_path):
    """Opens a report. The test fails if the page throws, breaks its policy or loads anything."""
    def open_report(*arguments, command="report", stdin=b""):
        bsdecode(command, "--format=html", "-o", tmp_path / "page.html", *arguments, stdin=stdin)
        browser.open(tmp_path / "page.html")
        return browser

    yield open_report
    assert browser.problems() == []


@pytest.fixture
def stacks(tmp_path):
    build = Build(tmp_path, ["sort", "main", "parse", "hash"], pid=7)
    return build.binary, build.stacks(STACKS)


@pytest.fixture(scope="module")
def live(tool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / "shop.cc").write_text(SHOP)
    tool("g++")("-O2", "-g", "shop.cc", "-o", "shop", cwd=folder)
    if tool("perf")("record", "-N", "-e", "cpu-clock:u", "-F", 2000, "-m", 1024, "--call-graph",
                    "dwarf,1024", "-o", "perf.data", "./shop", cwd=folder, status=None).status:
        pytest.skip("perf record is not permitted")
    return folder / "perf.data"


def column(page, view, title):
    index = page.each(f"#{view} th").index(title) + 1
    return page.each(f"#{view} td:nth-child({index})")


def words(page, rows):
    """Each row's words. A long name is whole in its cell's title or its link's."""
    cells = """[...e.cells].map((cell) => cell.title || cell.textContent).join(" ")"""
    return [row.split() for row in page.each(rows, cells)]


def text_rows(bsdecode, *arguments, command="report"):
    """The words of the rows of a text table."""
    lines = bsdecode(command, "--width=0", *arguments).stdout.split("\n\n")[-1].splitlines()
    return [line.split() for line in lines[2:] if not line.endswith(".")]


def in_any_column(rows):
    return [sorted(row) for row in rows]


def frames(page):
    """Each frame's name, depth, left edge and width, in percent."""
    return sorted(map(tuple, page.each(".flame div", """[e.textContent, e.offsetTop / 19,
        Math.round(parseFloat(e.style.left)), Math.round(parseFloat(e.style.width))]""")))


def is_on_screen(page, selector):
    return page.each(selector, """((box) => e.contains(document.elementFromPoint(
        box.x + box.width / 2, box.y + box.height / 2)))(e.getBoundingClientRect())""")


def said(page, view):
    return page.each(f"#{view} .detail")[-1]


@in_both_browsers
def test_newcomer_finds_the_hottest_line_and_its_caller(bsdecode, show, live):
    page = show("--source", live)
    hottest = text_rows(bsdecode, "--by=line", live)[0]
    assert words(page, "#lines tbody tr")[0] == hottest[:1] + hottest[2:]
    page.click("#lines td:last-child a", "shop.cc:5")
    assert page.each("h1") == ["shop::Basket<long>::total"]
    assert page.each("#code .hottest td.code")[0] == f"shop.cc:5  {SHOP.splitlines()[4].strip()}"
    assert is_on_screen(page, "#code .chosen td:first-child") == [True]
    tree = text_rows(bsdecode, "--view=callers", "--symbol=shop::Basket<long>::total", live)
    assert page.each("#callers .direct a")[0] == "shop::checkout (inlined)"
    assert words(page, "#callers .direct")[0][:2] == tree[1][:2]

    page.click("#callers .direct a")
    assert page.each("#callers .direct a") == ["main"]
    assert "shop::Basket<long>::total" in page.each("#callees a")
    page.click("#callees a", "shop::Basket<long>::total")
    assert "its own code, without what is inlined" in page.each("#callees .faint")
    # An inlined function's code is in the function that holds it.
    page.click("#callees a", "shop::discount (inlined)")
    assert page.each("#code .summary a") == ["shop::Basket<long>::total"]
    assert set(page.each("#code .hottest button")) == {"shop.cc:2"}
    assert page.each("#code .marked")
    page.back()
    assert page.each("h1") == ["shop::Basket<long>::total"]
    page.press("Escape")
    assert is_on_screen(page, "#lines tr:first-child td:last-child a") == [True]


@in_both_browsers
def test_newcomer_finds_the_worst_loop(bsdecode, show):
    worst = text_rows(bsdecode, "--view=loops", *DEMO_INPUT)[0]
    page = show("--source", *DEMO_INPUT)
    page.click("nav button", "loops")
    assert words(page, "#loops tbody tr")[0] == worst
    page.click("#loops td a")
    assert page.each("h1") == ["collatz_steps"]
    assert is_on_screen(page, "#code .chosen td:first-child") == [True]
    assert words(page, "#code .chosen")[0][-4:] == [";", "loop,", worst[2], "trips"]
    assert "demo.c:90  if (n & 1)" in page.each("#code .source")
    assert page.each("#callers .direct a") == ["checksum"]
    # Its closing jump leads back into it.
    page.click("#code .instruction button", "+0x10")
    assert words(page, "#code .chosen")[0][2:] == ["+0x10add", "eax,", "0x1"]


def test_tables_equal_the_text_reports(bsdecode, show):
    page = show(*DEMO_INPUT)
    views = ["functions", "lines", "branches", "mispredicts", "modes", "blocks", "calls", "paths",
             "loops"]
    assert page.each("section", "e.id") == ["activity", "flame", *views]
    assert f"{page.each('h1')[0]}: {page.each('.headline')[0]}\n" in bsdecode(
        "report", *DEMO_INPUT).stdout
    assert "default-src 'none'" in page.each("meta[http-equiv]", "e.content")[0]
    for view in set(views) - {"lines", "calls"}:
        expected = text_rows(bsdecode, f"--view={view}", "--top=12", *DEMO_INPUT)
        assert in_any_column(words(page, f"#{view} tbody tr")) == in_any_column(expected), view
    by_line = text_rows(bsdecode, "--by=line", "--top=12", *DEMO_INPUT)
    assert words(page, "#lines tbody tr") == [row[:1] + row[2:] for row in by_line]


@pytest.mark.parametrize("function", ["interpret", "insertion_sort", "fibonacci"])
def test_code_and_callers_equal_the_text_reports(bsdecode, show, function):
    page = show("--source", *DEMO_INPUT)
    page.click("#functions a", function)
    opening, hottest, listing = bsdecode("annotate", function, "--width=0",
                                         *DEMO_INPUT).stdout.split("\n\n")

    def squeezed(lines):
        return [re.sub(r"[\s┌│└├─▾▸]", "", line) for line in lines]

    assert squeezed(page.each("#code .tall tbody tr")) == squeezed(listing.splitlines()[1:])
    assert squeezed(page.each("#code .hottest tbody tr")) == squeezed(hottest.splitlines()[1:])
    assert page.each("#code .summary")[0].split("; ") == [
        line.split(": ")[1] for line in opening.splitlines()[1:]]
    tree = bsdecode("report", "--view=callers", "--symbol", function, *DEMO_INPUT).stdout
    shown = squeezed(page.each("#callers .caller"))
    assert shown[:2] == [line.removesuffix("demo") for line in squeezed(tree.splitlines()[3:5])]

    page.click("#code button", "Source")
    source = bsdecode("annotate", function, "--show=source", *DEMO_INPUT).stdout.split("\n\n")[2]
    assert set(squeezed(source.splitlines()[1:])) <= set(squeezed(page.each("#code .tall tr")))


def test_recursion_counts_a_sample_once(show, stacks):
    page = show(*stacks)
    page.click("#functions a", "main")
    assert words(page, "#callees tbody tr") == [
        ["50.00%", "50", "parse"], ["40.00%", "40", "sort"], ["10.00%", "10", "hash"]]
    page.click("#callees a", "sort")
    assert page.each(".figures b") == ["40.00%", "40.00%", "40"]
    assert words(page, "#callers tbody tr") == [
        ["40.00%", "40", "▾sort"], ["40.00%", "40", "▾main"]]
    page.click("#callers .toggle")
    assert page.each("#callers a") == ["sort"]
    assert "not among them" in page.each("#code .remark")[0]
    page.click(".figures button")
    assert page.each(".flame .match") == ["sort", "sort"]
    assert is_on_screen(page, "#flame .status") == [True]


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
    mispredicts = sorted(row["mispredicts"] for row in rows)
    page.click("th button", "Mispred")
    assert list(map(int, column(page, "branches", "Mispred"))) == mispredicts[::-1]
    page.click("th button", "Mispred")
    assert list(map(int, column(page, "branches", "Mispred"))) == mispredicts
    page.click("th button", "Line")
    numbers = [int(line.split(":")[1]) for line in column(page, "branches", "Line")]
    assert numbers == sorted(numbers) and numbers[0] < 100 < numbers[-1]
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
    page.click("#functions a")
    assert "among the page's top 30 rows" in page.each("#own-branches .remark")[0]


def test_sorting_by_inclusive_finds_what_has_no_samples_of_its_own(show, stacks):
    page = show("--top=2", *stacks)
    page.click("#functions th button", "Inclusive")
    assert [row[1::2] for row in words(page, "#functions tbody tr")][:2] == [
        ["100.00%", "main"], ["50.00%", "parse"]]


def test_accesses_do_not_hide_that_cache_lines_were_left_out(show):
    recording = sharing.recording_of(sharing.random_accesses(300, 5))
    page = show("--view=sharing", "--top=2", "-", stdin=recording.file())
    assert "the top 2 of 5 rows" in page.each("#sharing .status")[0]
    assert len(page.each("#sharing tbody tr")) > 5


@in_both_browsers
def test_flame_graph_zooms_inverts_and_takes_keys(show, stacks):
    page = show(*stacks)
    top = [("all", 0, 0, 100), ("app", 1, 0, 100), ("main", 2, 0, 100)]
    whole = sorted(top + [("hash", 3, 0, 10), ("parse", 3, 10, 50), ("hash", 4, 10, 30),
                          ("sort", 3, 60, 40), ("sort", 4, 60, 40)])
    zoomed = sorted(top + [("parse", 3, 0, 100), ("hash", 4, 0, 60)])
    assert frames(page) == whole
    page.click(".flame div", "parse")
    assert frames(page) == zoomed
    page.click("#flame button", "Inverted")
    assert [frame for frame in frames(page) if frame[1] in (1, 2)] == [
        ("hash", 1, 0, 40), ("main", 2, 30, 10), ("main", 2, 80, 20), ("parse", 1, 80, 20),
        ("parse", 2, 0, 30), ("sort", 1, 40, 40), ("sort", 2, 40, 40)]
    page.click("#flame button", "Top down")
    page.point(0, 0)
    page.focus("#flame .tall")
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert said(page, "flame") == "40.00%, 40 samples: sort in perf-7.map"
    page.press("ArrowLeft", "Enter")
    assert frames(page) == zoomed
    page.press("Enter")
    assert page.each("h1") == ["parse"]
    page.press("Escape", "Home")
    assert frames(page) == whole


def test_flame_search_counts_the_frames_that_were_left_out(bsdecode, show, tmp_path):
    names = [f"f{i}" for i in range(28)]
    counts = {(a, b, c, "needle"): 1 for a in names for b in names for c in names[:14]}
    counts[(*names * 2, "needle")] = 3
    build = Build(tmp_path, [*names, "needle", "idle"], pid=7)
    arguments = build.binary, build.stacks({**counts, ("idle",): 9000})
    share = text_rows(bsdecode, "--view=functions", *arguments)[0][1]
    page = show(*arguments)
    assert "are left out" in page.each("#flame .remark")[0]
    page.type("#flame input", "need")
    assert page.each("#flame .status") == [f"{share} matches"]
    assert page.each("#flame .found span") == [f"{share} needle"]
    # The one frame that is left of it is narrow, and deeper than the box is tall.
    assert page.each("#flame .tall", "e.scrollTop")[0] > 0
    page.press("Enter")
    assert page.each(".flame .match") == ["needle"]
    page.type("#flame input", "e")
    assert page.each("#flame .status")[0].startswith("At least")


def test_flame_search_finds_code_without_symbols(show):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.mmap2(BASE, 0x1000, "/no/libz.so")
    for ip in [BASE + 0x10] * 3 + [BASE + 0x20]:
        recording.sample(ip=ip, callchain=[Context.USER, ip])
    page = show("-", stdin=recording.file())
    page.type("#flame input", column(page, "functions", "Function")[0])
    assert page.each("#flame .found span") == ["75.00% libz.so+0x10"]
    assert page.each(".flame .match") == ["[libz.so]"]


@in_both_browsers
def test_a_dragged_span_has_the_figures_of_its_time_option(bsdecode, show):
    page = show(*DEMO_INPUT)
    box = page.box("#activity .bars")
    page.drag(box["x"] + box["width"] * 0.31, box["y"] + 20, box["x"] + box["width"] * 0.42)
    for _ in "dragged", "by keys":
        option = page.each("#activity code")[0].split()
        expected = text_rows(bsdecode, "--view=functions", *option, *DEMO_INPUT)
        assert sorted(words(page, "#span tbody tr")) == sorted(expected)
        samples = sum(int(row[2]) for row in expected)
        assert 0 < samples < 60 and f": {samples} samples" in page.each("#activity .status")[0]
        widths = {name: width for name, depth, _, width in frames(page) if depth == 4 and name}
        inclusive = {row[3]: float(row[1][:-1]) for row in expected}
        assert widths and widths == pytest.approx({name: inclusive[name] for name in widths}, abs=1)
        page.focus("#activity .bars")
        page.press("Home", "ArrowRight")
        page.press(*["ArrowRight"] * 4, shift=True)
        assert page.evaluate("location.hash") == "#span=1-5"
    page.press("Escape")
    assert page.each("#span") == []


def test_one_event_for_the_page_and_the_address_keeps_it(show, tmp_path):
    build = Build(tmp_path, ["qb", "qc", "x"], pid=7)
    page = show(build.binary, build.samples({"faults": {"qb": 1, "qc": 2, "x": 1},
                                             "cycles": {"qb": 3, "qc": 4, "x": 5}}))
    assert len(page.each("select")) == 1
    assert column(page, "summary", "Samples") == ["12", "4"]
    page.click("#functions th button", "Function")
    page.type("#functions input", "q")
    page.focus("nav select")
    page.press("ArrowUp")
    for _ in "as it is", "opened again":
        assert column(page, "functions", "Function") == ["qb", "qc"]
        assert column(page, "functions", "Samples") == ["1", "2"]
        assert column(page, "modes", "Samples") == ["4"]
        page.open(tmp_path / "page.html", page.evaluate("location.hash"))
    page.evaluate("new Promise((r) => { onhashchange = () => r(); location.hash = 'a=b' })")
    assert column(page, "functions", "Samples") == ["5", "4", "3"]


def test_tracepoints_are_listed_by_name(bsdecode, show):
    data = require_corpus() / "simpleperf" / "perf_with_tracepoint_event.data"
    [row] = bsdecode("report", "--view=tracepoints", "--format=json", data).json()["rows"]
    page = show("--view=tracepoints", data)
    assert words(page, "#tracepoints tbody tr") == [[row["event"], str(row["samples"])]]


def test_a_table_of_one_event_does_not_choose_the_event_of_the_page(show):
    page = show(require_corpus() / "simpleperf" / "perf_with_trace_offcpu_v2.data")
    assert page.each("#tracepoints td a") == ["sched:sched_switch"]
    assert page.each("nav select", "e.value") == ["cpu-clock"]


def test_a_rows_histogram_opens_beside_it_and_takes_keys(show):
    loads = [ibs.Op(ip, data3=ibs.LOAD | ibs.L1_MISS | cycles << 32)
             for ip, cycles in [(0x1000, 20)] * 3 + [(0x2000, 300)] * 2]
    page = show("--view=memory", "-", stdin=ibs.toolkit(loads))
    page.focus("figure .bars")
    page.press("ArrowRight")
    assert said(page, "memory") == "20 to below 24: 3 (60.00%)"
    page.press("ArrowRight")
    assert said(page, "memory") == "256 to below 320: 2 (40.00%)"
    page.click(".spark")
    assert page.each(".enlarged figcaption") == ["Latencies in cycles of 0x2000: 2 timed"]
    assert page.each(".enlarged .counts span") == ["2", "1", "0"]
    assert is_on_screen(page, ".enlarged .bars") == [True]
    page.press("Tab", "End")
    assert said(page, "memory") == "256 to below 320: 2 (100.00%)"

    box = page.box("td.percent")
    page.drag(box["x"] + 2, box["y"] + box["height"] / 2, box["right"] - 2)
    assert page.evaluate("getSelection().toString()").strip() == page.each("td.percent")[0]


def test_a_wide_table_keeps_its_names_in_sight(show):
    page = show("--view=memory", require_corpus() / "quipper" / "perf.data.weight_struct")
    assert page.each("#memory th")[0] == "Function"
    assert max(page.each("#memory td a", "e.getClientRects().length")) <= 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000


def test_long_names_keep_their_method_and_their_share(show, tmp_path):
    names = [f"store::Index<std::map<{'std::pair<int, long>, ' * 20}{key}>>::rebalance"
             f"({'const store::Node &, ' * 9}int)" for key in ("Apple", "Pear")]
    build = Build(tmp_path, ["main", *names], pid=7)
    page = show(build.binary, build.stacks({("main", names[0]): 1, ("main", names[1]): 4}))
    pear, apple, _ = column(page, "functions", "Function")
    assert "::rebalance" in pear and "Pear" in pear and "Apple" in apple and len(pear) < 100
    assert page.each(".flame div")[3] == "store::Index::rebalance"
    page.click(".flame div", "store::Index::rebalance")
    assert re.fullmatch(r"20.00%, 1 sample: store::Index<.*>::rebalance\(\.\.\) in .*",
                        said(page, "flame"))
    page.click("#flame .detail a")
    assert page.each("h1") == [names[0]]
    narrow = {"std::_Invoker<std::tuple<main()::<lambda()> > >::run": "std::_Invoker::run",
              "std::operator< <char, std::allocator<char> >": "std::operator<",
              "Log<int>::operator<<(char const*, int) const": "Log::operator<<",
              "main(int, char **)::<lambda(int)>::operator()": "<lambda>::operator()"}
    assert {name: page.evaluate(f"fitted({name!r}, 20)") for name in narrow} == narrow


def test_the_longest_interrupt_is_easy_to_reach(bsdecode, show, tmp_path):
    trace = interrupts(tmp_path / "pt", [(33, 300)] * 1000 + [(236, 900)] + [(33, 300)] * 1000)
    longest = "900 ns at 1.300000 ms on thread 100: local timer"
    page = show("--view=interrupts", trace)
    assert in_any_column(words(page, "#interrupts tbody tr")) == in_any_column(
        text_rows(bsdecode, "--view=interrupts", trace))
    box = page.box("canvas")
    page.point(box["x"] + 170 + (box["width"] - 170) / 2 + 1, box["y"] + 30)
    assert said(page, "timeline") == longest
    page.point(0, 0)
    for lead in "#timeline .longest button", "#interrupts tr:last-child td.duration button":
        page.click(lead)
        assert page.each("#timeline .status")[0].startswith("1.80 us of")
        page.press("ArrowRight")
        assert said(page, "timeline") == "300 ns at 1.301900 ms on thread 100: vector 33"
        page.press("ArrowLeft", "Escape")
        assert said(page, "timeline") == longest
        assert page.each("#timeline .status") == ["2.60 ms of 2.60 ms"]


def test_timeline_zooms_to_a_dragged_stretch(show, tmp_path):
    page = show(interrupts(tmp_path / "pt", [(14, 4000), (236, 5000)]))
    assert page.each("#timeline .status") == ["10.0 us of 10.0 us"]
    box = page.box("canvas")
    left, width, y = box["x"] + 170, box["width"] - 170, box["y"] + 30
    page.drag(left + width * 0.6, y, left + width * 0.8)
    assert said(page, "timeline") == "5.00 us at 5.000 us on thread 100: local timer"
    assert float(page.each("#timeline .status")[0].split()[0]) == pytest.approx(2, abs=0.05)
    # Now that one span fills the track.
    pixels = page.each("canvas", "[...e.getContext('2d').getImageData(600, 30, 1, 1).data]")[0]
    assert pixels[3] == 255


def test_the_slowest_call_leads_to_the_timeline_and_its_function(bsdecode, show, calls_trace,
                                                                 tmp_path):
    trace = one_thread(calls_trace, tmp_path / "perf.data", BY_CYCLES).path
    page = show("--view=durations", trace)
    assert in_any_column(words(page, "#durations tbody tr")[:20]) == in_any_column(
        text_rows(bsdecode, "--view=durations", trace))
    page.type("#durations input", "throw_out")
    [longest] = column(page, "durations", "Max")
    page.click("#durations td.duration button")
    assert re.fullmatch(f"{longest} at .* on thread 100: throw_out", said(page, "timeline"))
    page.press("ArrowUp")
    assert said(page, "timeline").endswith(": dive")
    page.press("Enter", "Enter")
    assert page.each("h1") == ["dive"]
    assert "throw_out" in page.each("#callees a") and page.each("#code .instruction")


def test_diff_has_a_flame_graph_of_the_changes(bsdecode, show, tmp_path):
    names = ["main", "parse", "hash", "sort", "dropped"]
    old, new = Build(tmp_path, names, pid=7), Build(tmp_path, names[::-1], pid=8)
    same = {("main", "sort"): 400}
    arguments = (old.binary, new.binary, "--absolute",
                 old.stacks({**same, ("main", "parse", "hash"): 300, ("main", "dropped"): 300}),
                 new.stacks({**same, ("main", "parse", "hash"): 1200}))
    page = show(*arguments, command="diff")
    text = bsdecode("diff", "--view=tree", *arguments).stdout
    assert page.each(".findings li") == text.split("\n\n")[0].splitlines()
    assert words(page, "#functions tbody tr") == text_rows(bsdecode, *arguments, command="diff")
    assert ("hash", 3, 0, 75) in frames(page)
    colours = dict(page.each(".flame div", "[e.textContent, e.style.getPropertyValue('--hue')]"))
    assert colours == {"all": "", "main": "4", "parse": "4", "hash": "4", "sort": ""}
    assert page.each(".flame .cause") == ["hash"]
    page.click(".flame div", "hash")
    row = next(line for line in text.split("\n\n")[1].splitlines() if " hash " in line)
    assert re.findall(r"[-+]?\d[\d,.]*\d%?", said(page, "flame"))[2:] == row.split()[:5]
    page.click("#functions button", "dropped")
    assert page.each("#flame [aria-pressed=true]") == ["Old widths"]
    assert said(page, "flame").startswith("gone") and ("dropped", 2, 0, 30) in frames(page)


def test_names_stay_text(show, tmp_path):
    names = {"</script><img src=x>": "</script><img src=x>", "<!--<script>": "<!--<script>",
             "\x1b[2J\u202e": "\\x1b[2J\\xe2\\x80\\xae", "bad\udcff&amp;": "bad\\xff&amp;"}
    build = Build(tmp_path, list(names), pid=7)
    data = build.stacks({(name,): 1 for name in names}).rename(tmp_path / "<b>.data")
    page = show(build.binary, data)
    assert sorted(column(page, "functions", "Function")) == sorted(names.values())
    assert set(page.each(".flame div")) == {"all", "app", *names.values()}
    assert page.each("h1") == ["<b>.data"]
    page.click("#functions a", "</script><img src=x>")
    assert page.each("h1") == ["</script><img src=x>"]
    assert page.each("img, h1 b, main script") == []


def test_source_stays_text(show, tmp_path):
    line = "</script><img src=x>\t<!--"
    (tmp_path / "demo.c").write_text(f"{line}\n" * 200)
    page = show("--source", "--source-dir", tmp_path, *DEMO_INPUT)
    page.click("#functions a")
    assert page.each("#code .hottest td.code")[0].endswith(line.replace("\t", " " * 4))
    assert page.each("img, main script") == []


def test_a_wrong_address_does_no_harm(show, tmp_path):
    page = show(*DEMO_INPUT)
    page.open(tmp_path / "page.html", "#event=x&function=y&number=length&span=900-999&flame=z"
              "&flame.zoom=1e9&functions.sort=-q&timeline=a")
    assert page.evaluate("location.hash").startswith("#event=x")
    assert column(page, "functions", "Function")[0] == "interpret"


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


def luminance(colour):
    """As WCAG defines it."""
    levels = [int(level) / 255 for level in re.findall(r"\d+", colour)]
    assert len(levels) == 3
    return sum(share * (level / 12.92 if level <= 0.04045 else ((level + 0.055) / 1.055) ** 2.4)
               for share, level in zip((0.2126, 0.7152, 0.0722), levels))


def test_frame_labels_are_legible_in_both_themes(show, tmp_path):
    names = [f"f{i}" for i in range(300)]
    build = Build(tmp_path, names, pid=7)
    page = show(build.binary, build.stacks({(name,): 1 for name in names}))
    page.type("#flame input", "f11")
    # The hues of kernel frames and of the timeline too.
    page.evaluate("[...document.querySelectorAll('.flame div')].slice(150)"
                  ".forEach((e, i) => e.style.setProperty('--hue', 2.4 * i))")
    backgrounds = []
    for _ in "light", "dark":
        backgrounds += map(luminance, page.each("body", "getComputedStyle(e).backgroundColor"))
        looks = page.each(".flame div", "((s) => [s.color, s.backgroundColor, s.opacity])"
                                        "(getComputedStyle(e))")
        assert Counter(opacity for _, _, opacity in looks) == {"1": 302}
        pairs = [sorted(luminance(colour) + 0.05 for colour in look[:2]) for look in looks]
        assert min(light / dark for dark, light in pairs) >= 4.5
        page.click(".theme")
    assert backgrounds[0] > 0.8 and backgrounds[1] < 0.05


def test_the_theme_follows_the_system(show, chromium):
    chromium.prefer("dark")
    try:
        assert show(*DEMO_INPUT).each(".theme") == ["Light"]
    finally:
        chromium.prefer("light")
