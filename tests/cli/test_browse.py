"""browse in tmux. What it shows is held against the text reports, and against known samples."""

import os
import re
import shlex
import signal
import socket
import unicodedata
from collections import Counter

import pytest

from support import specimens
from support.harness import DEMO, DEMO_DATA, ROOT, SANITIZER_REPORT, require_tool
from support.lbr import lbr_recording, lbr_samples
from support.perfdata import BASIC, Context, Mode, Recording, Sample
from support.switches import Switches
from support.tmux import Terminal

OF_DEMO = ("demo.data", "--binary", "demo")
WIDE = (160, 50)
BASE, SECOND = 0x100000, 10 ** 9


@pytest.fixture
def browse(bsdecode, tmp_path):
    """Starts it, in the demo's folder unless the first argument is a path."""
    require_tool("tmux")
    terminals = []

    def start(*arguments, first=r"^\$ bsdecode .*\n.", **options):
        folder = tmp_path / f"terminal{len(terminals)}"
        folder.mkdir()
        path, *rest = arguments
        cwd, name = (DEMO.parent, path) if isinstance(path, str) else (path.parent, path.name)
        terminal = Terminal(folder, [bsdecode.path, "browse", name, *rest], cwd=cwd, **options)
        terminal.cwd = cwd
        terminals.append(terminal)
        terminal.shows(first)
        return terminal

    yield start
    try:
        # A sanitizer reports leaks at a normal exit.
        for terminal in terminals:
            if not (terminal.folder / "after").exists():
                terminal.press("Escape Q")
                assert terminal.status() == 0
            assert not SANITIZER_REPORT.search(terminal.stderr()), terminal.stderr()
    finally:
        for terminal in terminals:
            terminal.close()


def body(lines):
    """Without the bars and the cursor's margin."""
    return "\n".join(line[2:] for line in lines[1:-2]).rstrip().split("\n")


def commands_of(terminal):
    terminal.press("p")
    text = terminal.shows(r"(?s)\ATo print this screen\n(.*)^Escape: back")[1]
    terminal.press("Escape", r"^\$ bsdecode")
    return [shlex.split(line)[1:] for line in text.replace("\\\n", "").splitlines() if line]


@pytest.fixture
def equals_report(bsdecode):
    """Runs the commands that the screen names, and waits until it shows just their text."""
    def check(terminal):
        width = terminal.columns - 2
        commands = commands_of(terminal)
        text = "\n".join(bsdecode(*words, "--width", width, cwd=terminal.cwd).stdout
                         for words in commands)
        expected = text.split("\nNext: ")[0].rstrip().split("\n")
        assert len(expected) > 2
        terminal.press("Home")

        def agrees(lines):
            shown = body(lines)[2 if ": calls of " in lines[0] else 0:]
            # annotate ends a line that it cuts with two dots.
            return len(shown) >= min(len(expected), terminal.rows - 6) and (
                [line[:width - 2].rstrip() for line in shown]
                == [line[:width - 2].rstrip() for line in expected[:len(shown)]])

        terminal.wait(agrees, "\n".join(expected))
        return commands
    return check


def generated(tmp_path, names, samples, events=("cycles",), comm="app"):
    """`samples` are (names, innermost first; keywords). Each name is a function of a JIT map."""
    recording = Recording()
    made = {name: recording.event(name, BASIC | Sample.IDENTIFIER | Sample.CALLCHAIN, period=1)
            for name in events}
    recording.comm(comm, pid=7, tid=7, time=SECOND)
    recording.comm("helper", pid=7, tid=8, time=SECOND)
    recording.mmap2(BASE, 0x100000, "//anon", pid=7, tid=7, time=SECOND)
    at = {name: BASE + 0x40 * number for number, name in enumerate(names)}
    for stack, keywords in samples:
        keywords = {"tid": 7, **keywords}
        recording.sample(made[keywords.pop("event", events[0])], ip=at[stack[0]] + 8, pid=7,
                         callchain=[Context.USER, *(at[name] + 8 for name in stack)], **keywords)
    (tmp_path / "perf-7.map").write_text("".join(f"{at[name]:x} 40 {name}\n" for name in names))
    return recording.write(tmp_path / "app.data"), "--binary", "perf-7.map"


@pytest.fixture
def two_threads(tmp_path):
    """For ten seconds: thread 7 parses in the first six, and thread 8 then sorts."""
    samples = [(["parse", "main"] if tick < 60 else ["sort", "worker"],
                {"tid": 7 if tick < 60 else 8, "time": 2 * SECOND + tick * SECOND // 10})
               for tick in range(100)]
    samples += [(["sort", "worker"], {"event": "misses", "tid": 8, "time": 9 * SECOND})] * 9
    samples += [(["parse", "main"], {"event": "misses", "time": 3 * SECOND})] * 3
    return generated(tmp_path, ["main", "parse", "worker", "sort"], samples, ("cycles", "misses"))


LIVE = """#include <ctime>
namespace ledger {
template <class T> __attribute__((noinline)) T scramble(T state, int rounds) {
    do state = (state * state + 7) % (state / 3 + 1000003) + 11; while (--rounds); // hottest
    return state;
}
__attribute__((noinline)) long settle(long seed) { return scramble<long>(seed, 200000) + 1; }
}
int main(int count, char **) {
    long sum = count;
    while (clock() < CLOCKS_PER_SEC / 10) sum += ledger::settle(sum);
    return !sum;
}
"""


def test_hottest_line_of_a_live_program_and_its_caller(browse, equals_report, tool, tmp_path):
    (tmp_path / "ledger.cc").write_text(LIVE)
    tool("g++")("-O2", "-g", "ledger.cc", "-o", "ledger", cwd=tmp_path)
    if tool("perf")("record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 1000,
                    "--call-graph", "dwarf,1024", "-o", "perf.data", "./ledger",
                    cwd=tmp_path, status=None).status:
        pytest.skip("perf record is not permitted")
    number = 1 + next(i for i, line in enumerate(LIVE.split("\n")) if "hottest" in line)
    terminal = browse(tmp_path / "perf.data")
    terminal.shows(r"^>.* ledger::scramble<long> +ledger$")
    terminal.shows(r"^Enter: callers and callees of ledger::scramble<long>")
    terminal.press("Enter", r"^Enter: the code of ledger::scramble<long>")
    terminal.shows(r"ledger::scramble<long>.*\n.*[└├]─ ledger::settle.*\n.* main\b")
    terminal.shows(r"^ +[\d.]+% +\d+ +ledger::settle +ledger::scramble<long>$")
    terminal.press("Enter", r": code of ledger::scramble<long>")
    share = terminal.shows(r"^> +([\d.]+)% .*\+0x")[1]
    terminal.press("Home", rf"Hottest lines\n +[\d.]+%  ledger\.cc:{number}  do state = ")
    terminal.resize(160, 80)
    equals_report(terminal)
    shares = re.findall(r"^. +([\d.]+)% .*\+0x", "\n".join(terminal.lines()), re.M)
    assert float(share) == max(map(float, shares))

    terminal.press("q Escape", r": summary ")
    terminal.press("b line Enter", rf"^>.* ledger::scramble<long> .* ledger\.cc:{number}$")
    terminal.press("Enter", r": code of ledger::scramble<long>")
    terminal.press("c", r"[└├]─ ledger::settle")


def test_worst_loop_of_the_stepped_program(browse, demo_trace, tool, tmp_path):
    listing = tool("nm")("-n", DEMO).stdout
    starts = [(int(at, 16), name) for at, name in re.findall(r"^(\w+) [tT] (\w+)", listing, re.M)]
    trace = demo_trace("frozen")
    steps = Counter(step.address for step in trace.steps)
    # Each stack overlaps the one before by a branch, so every range is recorded once.
    samples = lbr_samples(trace, 32, 31)
    cycles = Counter()
    for branch in (branch for sample in samples for branch in sample.branches[:31]):
        cycles[max(start for start in starts if start[0] <= branch.source)] += branch.cycles
    (start, name), _ = cycles.most_common(1)[0]
    assert name == "interpret"  # which is one loop around a switch

    data = lbr_recording(trace, samples).write(tmp_path / "perf.data")
    terminal = browse(data, "--binary", DEMO)
    terminal.press("v loops Enter", r": loops ")
    iterations, offset = terminal.shows(rf"^> +[\d.]+% +([\d,]+) .* {name}\+(0x\w+)").groups()
    assert int(iterations.replace(",", "")) == pytest.approx(steps[start + int(offset, 16)], abs=31)
    terminal.press("Enter", rf"demo\.c:53  switch \(\*next.*\n>.* {iterations} .*┌ +\+{offset} ")


@pytest.mark.parametrize("size", [(80, 24), WIDE], ids=["small", "wide"])
def test_every_view_equals_its_report(browse, equals_report, size):
    terminal = browse(*OF_DEMO, size=size)
    assert equals_report(terminal) == [["report", "-i", *OF_DEMO]]
    views = "functions branches mispredicts blocks calls paths modes tree callers loops"
    for view in views.split():
        terminal.press(f"v {view} Enter", rf"\Ademo.data: {view} ")
        assert equals_report(terminal)[0][:3] == ["report", "--view", view]


@pytest.mark.parametrize("name", ["event_trace", "tracepoints", "ibs"])
def test_other_sources_equal_their_reports(browse, equals_report, bsdecode, tmp_path, name):
    content = {"event_trace": specimens.event_trace,
               "tracepoints": lambda: next(iter(specimens.tracepoints().values())),
               "ibs": lambda: specimens.perf_payloads()["ibs"]}[name]()
    (tmp_path / "trace").write_bytes(content)
    terminal = browse(tmp_path / "trace", *(["--pt"] if name == "event_trace" else []), size=WIDE)
    equals_report(terminal)
    first = bsdecode("report", "--format=json", *commands_of(terminal)[0][1:],
                     cwd=tmp_path).json()["tables"][0]["view"]
    terminal.press(f"v {first} Enter", rf"\Atrace: {first} ")
    equals_report(terminal)


def test_enter_leads_through_callers_to_code_and_escape_back(browse, equals_report):
    terminal = browse(*OF_DEMO, size=WIDE)
    terminal.press("Down Down Down Enter", r"^> insertion_sort in demo")
    terminal.shows(r"└─ checksum")
    terminal.shows(r" insertion_sort\+0x63 .* by_value$")
    assert [words[2] for words in equals_report(terminal)] == ["callers", "calls"]
    terminal.press("/ checksum Enter Enter", r"^> checksum in demo")
    terminal.press("Escape", r"^>.*└─ checksum")
    terminal.press("Home Enter", r": code of insertion_sort")
    for keys, option in [("s", "instructions"), ("s", "source"), ("s o", "att"), ("z", "att")]:
        terminal.press(keys)
        words, = equals_report(terminal)
        assert option in words and ("--all" in words) == (keys != "z")
    terminal.press("q", r": calls of insertion_sort")
    terminal.press("Escape", r"^>.* 54  insertion_sort")
    terminal.press("Escape", r"This is the first screen")


def test_jumps_calls_and_returns_are_followed(browse, bsdecode):
    rows = bsdecode("annotate", "interpret", "--format=json", "-i", *OF_DEMO,
                    cwd=DEMO.parent).json()["rows"]
    hottest = [row["symbol_offset"] for row in sorted(rows, key=lambda row: -row["share"])]

    def on(offset, text=""):
        return rf"^>.* \+{offset} +{text}"

    terminal = browse(*OF_DEMO)
    terminal.press("a", on(hottest[0]))
    terminal.shows(r"^The hottest line is demo.c:55, with 26.02%")
    terminal.press("Tab", on(hottest[1]))
    terminal.press("Tab BTab Tab", on(hottest[2]))
    terminal.press("H / +0x1d Enter", on("0x1d", r"jmp \+0x5$"))
    terminal.press("Enter", on("0x5", "lea"))
    terminal.press("Escape", on("0x1d"))
    terminal.press("Home / +0x11 Enter Enter", r"^>.* interpret\+0x11 .* interpret\+0x18$")
    terminal.press("Down Enter", on("0x47"))
    terminal.press("Home Down Down Down Down Enter", on("0x[59ce]|" + on("0x11")))
    terminal.press("End / ret Enter", r"^>.* ret$")
    terminal.press("Enter", r": calls of interpret")
    terminal.press("/ checksum Enter a", r": code of checksum")
    terminal.press("/ call Space fibonacci Enter", r"^Enter: go to fibonacci ")
    terminal.press("Enter", r": code of fibonacci")
    terminal.shows(on("0x0"))
    terminal.press("Escape", r"^>.* call fibonacci")


def test_the_hottest_instruction_comes_with_its_source(browse):
    terminal = browse(*OF_DEMO, size=(80, 8))
    terminal.press("Down a", r"^>.* \+0xd ")
    terminal.press("End H Tab Tab Tab", r"demo\.c:89 .*\n.*\+0x10 .*\n>.*\+0x13 ")


def test_a_jump_into_cold_code_unfolds_it(browse):
    terminal = browse(*OF_DEMO, size=WIDE)
    terminal.press("/ checksum Enter", r": functions ")
    terminal.press("a z Home / cold Enter", r"^>.* \.\.\. \d+ cold instructions")
    terminal.press("Enter", r"^\$ bsdecode annotate checksum .*--all")
    terminal.shows(r"^>.* \+0x\w+  ")


def test_narrowing_to_a_thread_a_time_and_a_function(browse, equals_report, two_threads):
    terminal = browse(*two_threads, "--view", "functions", size=WIDE)
    terminal.shows(r"^> 60.00% +60.00% +60  parse ")
    terminal.press("t", r"^> 60.00% +60 +7  app\n  40.00% +40 +8  helper")
    terminal.press("Down Enter", r"\[tid 8\]: functions .*\n.*\n.*\n> 100.00% +100.00% +40  sort ")
    assert "--tid 8" in shlex.join(equals_report(terminal)[0])
    terminal.press("t", r"\Aapp.data: functions (.*\n)+.* 60  parse ")
    terminal.press("T +5,+7.45 Enter", r"^> 60.00% +60.00% +15  sort .*\n  40.00% +40.00% +10  pa")
    equals_report(terminal)
    terminal.press("Escape T Enter", r"functions by time")
    terminal.press("/ +6.0 Enter Enter", r"\[time \+6,\+6.9{9}\]: functions (.*\n)+.* 10  sort")
    terminal.press("x", r"\Aapp.data: functions ")
    terminal.press("/ worker Enter u", r"\[under worker\](.*\n)+> 100.00% +100.00% +40  sort ")
    terminal.press("x f comm Enter app Enter", r"\[comm app\](.*\n)+> 100.00% +100.00% +60  parse")
    terminal.press("F", r"\[comm app\] \[symbol parse\]")
    equals_report(terminal)
    terminal.press("f tid Enter many Enter", r"^--tid takes numbers or ranges")
    terminal.press("f tid Enter 9 Enter", r"no samples match the filters")


def test_narrowing_to_a_file_and_to_the_kernel(browse, equals_report, tmp_path):
    recording = Recording()
    recording.event("cycles", period=1)
    recording.mmap2(BASE, 0x1000, "/gone/server")
    recording.mmap2(2 * BASE, 0x1000, "/gone/libzip.so")
    for address, mode, count in [(BASE, Mode.USER, 5), (2 * BASE, Mode.USER, 3),
                                 (2 * BASE + 8, Mode.USER, 1), (2 ** 64 - BASE, Mode.KERNEL, 2)]:
        for _ in range(count):
            recording.sample(ip=address, mode=mode)
    terminal = browse(recording.write(tmp_path / "perf.data"), size=WIDE)
    terminal.press("Down d", r"\[dso /gone/libzip.so\]: summary (.*\n)+> 75.00% +3 .*\n  25.00%")
    equals_report(terminal)
    terminal.press("d k", r"\Aperf.data \[mode kernel\]: summary (.*\n)+> 100.00% +2 ")
    terminal.press("k b dso Enter", r"^> 45.45% +5  /gone/server")
    terminal.press("Enter", r"\[dso /gone/server\]: functions (.*\n)+> 100.00% +5  server\+0x0$")
    terminal.press("a", r"cannot be listed: it needs /gone/server; give it with --binary")
    terminal.press("i", r"warning: .*/gone/server")
    terminal.press("Escape", r"\d warnings?: i")


def test_events(browse, equals_report, two_threads):
    terminal = browse(*two_threads, size=WIDE)
    terminal.press("Tab Tab", r"\[event misses\]: summary (.*\n)+> 75.00% +75.00% +9  sort")
    equals_report(terminal)
    terminal.press("v functions Enter", r"Hottest code \(misses\)")
    terminal.press("Tab", r"Hottest code \(cycles\)\n.*\n> 60.00%")
    assert "--event cycles" in shlex.join(equals_report(terminal)[0])
    terminal.press("e misses Enter", r"Hottest code \(misses\)")
    terminal.press("Enter", r"callers \(misses\)\n.*\n +75.00% +75.00% +9  sort .*\n.*└─ worker")
    equals_report(terminal)


def test_a_wait_leads_to_the_callers_that_waited(browse, equals_report, tmp_path):
    recording = Switches(tmp_path)
    for tick in range(1, 9):
        recording.tick(tick * 1000, "main;spin")
    recording.leave(10_000, "main;lock")
    recording.come_back(3_010_000)
    binary, path = recording.arguments()
    terminal = browse(path, binary, size=WIDE)
    terminal.press("v offcpu Enter", r"^> 100.00% +3.00 ms .* lock, main")
    terminal.press("Enter", r"^ +100.00% +100.00% +3.00 ms +1  lock .*\n.*└─ main")


@pytest.fixture
def many_functions(tmp_path):
    """main calls 700 others, of which the earlier have more samples."""
    names = [f"step{number:03}" for number in range(700)]
    samples = [([name, "main"], {}) for number, name in enumerate(names)
               for _ in range(3 if number < 5 else 1)]
    return generated(tmp_path, [*names, "main"], samples)


def test_sorting_chooses_among_all_rows(browse, equals_report, many_functions):
    terminal = browse(*many_functions)
    terminal.press("s Inclusive Enter", r"top 500 of 701\)\n.*\n> 0.00% +100.00% +0  main")
    equals_report(terminal)
    terminal.press("L 0 Enter", r"Hottest code \(cycles\)")
    for title, first in [("Function", "main"), ("Self", "step000"), ("Inclusive", "main")]:
        terminal.press(f"s {title} Enter", rf"^>.* {first} ")
        equals_report(terminal)
    terminal.press("v tree Enter s", r"always ordered by weight")


def test_search_and_scrolling_reach_rows_that_were_left_out(browse, many_functions):
    terminal = browse(*many_functions)
    terminal.press("/ step65 Enter", r"^>.* step650 ")
    terminal.shows(r"\Aapp.data: functions .*\n +Self +Inclusive +Samples +Function")
    terminal.press("n n N", r"^>.* step651 ")
    terminal.press("N N", r"^>.* step659 (.*\n)+The search went on from the end")
    terminal.press("/ step00", r"^>.* step000 (.*\n)+/step00$")
    terminal.press("Escape", r"^>.* step659 ")
    terminal.press("/ STEP Enter", r"^Not found: STEP")
    terminal.press("Escape v functions Enter End", r"^>.* step499 ")
    terminal.press("Down", r"^>.* step500 (.*\n)+.*--top 5000")


def test_a_long_table_equals_its_report_wherever_it_is_entered(browse, bsdecode, tmp_path):
    """Its rows are written out of order. The names differ only where they are shortened."""
    names = [f"{'long' * 9}_{number:04}_{'name' * 15}" for number in range(5000)]
    samples = [([name], {}) for name in [*names, *names[2000:2010]]]
    terminal = browse(*generated(tmp_path, names, samples), "--view", "functions", "-n", "0")
    for keys, name in [("End", "4999"), ("/ _1023_ Enter", "1023"), ("s Function Enter", "0000"),
                       ("Right End Left", "4999"), ("/ _2048_ Enter", "2048")]:
        terminal.press(keys, rf"^>.*{name}_")
        text = bsdecode(*commands_of(terminal)[0], "--width", 78, cwd=tmp_path).stdout
        terminal.wait(lambda lines: "\n".join(body(lines)[1:]) in text, "the report's rows")
    assert len(set(text.splitlines())) == len(names) + 2


def test_trees_collapse(browse):
    terminal = browse(*OF_DEMO, "--view", "tree")
    terminal.press("Down +", r"^>\+.*checksum.*\n\n")
    terminal.press("+ / insertion Enter +", r"^>\+.* insertion_sort.*\n(?!.*by_)")
    terminal.press("C", r"^>\+.* _start.*\n\n")
    terminal.press("+", r"^> .* _start.*\n \+.*checksum.*\n\n")
    terminal.press("/ by_value Enter", r"^>.* by_value")
    terminal.press("I", r"^\$ bsdecode report --view tree --top 500 --no-inline ")
    terminal.press("I v functions Enter I", r"^\$ bsdecode report --view functions .*--inline ")


def columns_of(text):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def test_wide_characters_and_escape_sequences_stay_text(browse, equals_report, tmp_path):
    names = ["解析する", "plain", "長い名前" * 12 + "終", "evil\x1b]2;owned\x07\x1b[2J\u202e"]
    samples = [([name], {}) for rank, name in enumerate(names) for _ in range(9 - rank)]
    arguments = generated(tmp_path, names, samples, comm="\x1b[31mred")
    terminal = browse(*arguments, "--view", "functions")
    equals_report(terminal)
    rows = [line for line in terminal.lines() if line.endswith("perf-7.map") and "%" in line]
    assert len(rows) == 4 and {columns_of(row) for row in rows} <= {79, 80}
    assert len({columns_of(row) for row in rows}) == 1
    terminal.press("/ 名前長い名前長い名前長い名前長い名前長い名前長い名前 Enter", r"^>.*\.\..*終 ")
    terminal.press("Right Right Right", r"^> .*(長い名前){5}")
    terminal.press("Left Left Left Down Enter", r"^> evil\\x1b\]2;owned\\x07\\x1b\[2J\\xe2")
    terminal.press("t", r"\\x1b\[31mred")
    assert "owned" not in terminal.tmux("display", "-p", "#{pane_title}")

    plain = browse(*arguments, "--view", "functions", env={"LC_ALL": "C"})
    plain.shows(r"^>.* \?{8}  ")
    plain = browse(*OF_DEMO, "--view", "tree", env={"LC_ALL": "C"})
    plain.shows(r"`- checksum(.*\n)+.*\|- interpret")


def test_resizing(browse, equals_report):
    terminal = browse(*OF_DEMO, "--view", "branches", env={"COLUMNS": "40", "LINES": "10"})
    equals_report(terminal)
    terminal.press("End")
    row = terminal.shows(r"^> +(\S+) .* (\S+)\n\$ ").groups()
    assert not any(" Line " in line for line in terminal.lines())
    for size in (3, 2), (1, 1), (20, 5), WIDE:
        terminal.resize(*size)
        terminal.press("Up Down")
    terminal.shows(rf"^> +{row[0]} .* {re.escape(row[1])}\b")
    terminal.shows(r" Line ")
    equals_report(terminal)


def test_keys_that_the_terminal_type_lacks_are_not_taken_for_escape(browse):
    terminal = browse(*OF_DEMO, env={"TERM": "vt100"})
    terminal.press("v functions Enter", r"^>.* interpret")
    control_right, f5 = "\x1b[1;5C", "\x1b[15~"
    terminal.press("End", r"\Ademo.data: functions (.*\n)+>.* _start")
    terminal.press("Home Down", r"^>.* interpret")
    terminal.press(f"{control_right} {f5} \x1b[B", r"\Ademo.data: functions (.*\n)+>.* collatz")


def test_colours(browse):
    colour = re.compile(r"\x1b\[(\d+;)*[34][0-7]m")
    for env, has_colour in [({}, True), ({"NO_COLOR": "1"}, False)]:
        terminal = browse(*OF_DEMO, env=env)
        terminal.press("a", r"^The hottest line")
        screen = "\n".join(terminal.lines(attributes=True))
        assert bool(colour.search(screen)) == has_colour
        assert re.search(r"\x1b\[[\d;]*7m(\x1b\[\d+m)*> ", screen)


def test_the_manual_shows_real_screens(browse):
    screens = re.findall(r"^```\n(.*?)\n```", (ROOT / "docs/browse.md").read_text(), re.M | re.S)
    terminal = browse(*OF_DEMO, size=(80, 16))
    steps = ["C-l", "Down Down Down Enter", "Escape Up Up a"]
    for keys, screen in zip(steps, screens, strict=True):
        terminal.press(keys, rf"\A{re.escape(screen)}\Z")


def test_help_names_the_keys(browse):
    terminal = browse(*OF_DEMO, size=WIDE)
    terminal.press("?", r"\AKeys in tables(.*\n)+ +s +sort by a column")
    terminal.press("Escape a", r": code of")
    terminal.press("F1", r"\AKeys in code(.*\n)+ +H +the hottest instruction")
    terminal.press("q", r": code of")


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGINT, signal.SIGTERM, signal.SIGHUP,
                                    signal.SIGQUIT, signal.SIGABRT], ids=str)
def test_terminal_is_restored(browse, ending):
    terminal = browse(*OF_DEMO)
    assert terminal.tmux("display", "-p", "#{alternate_on}") == "1\n"
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.pid(), ending)
    assert terminal.status() == (0 if isinstance(ending, str) else 128 + ending)
    assert terminal.is_restored()


def test_terminal_is_restored_when_the_file_shrinks(browse, tmp_path):
    (tmp_path / "perf.data").write_bytes(DEMO_DATA.read_bytes())
    terminal = browse(tmp_path / "perf.data")
    os.truncate(tmp_path / "perf.data", 0)
    terminal.press("v blocks Enter")
    assert terminal.status() == 3 and terminal.is_restored()
    assert "shrank" in terminal.stderr()


def test_long_work_shows_and_can_be_cancelled(browse, tmp_path):
    """A symbol server that does not answer keeps the work going for as long as the test needs."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.listen()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
               "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"), "DEBUGINFOD_TIMEOUT": "600"}
        terminal = browse("demo.data", "--view", "modes", "--debuginfod", env=env)
        for key in "Escape", "C-c":
            terminal.press("v functions Enter", r"Escape cancels$")
            terminal.press(key, r"\Ademo.data: modes (.*\n)+Cancelled$")
        terminal.press("q")
        assert terminal.status() == 0 and terminal.is_restored()

        terminal = browse("demo.data", "--debuginfod", env=env, first=r"Escape cancels$")
        terminal.press("q")
        assert terminal.status() == 0 and terminal.is_restored()


def test_a_pipe_and_several_files(browse, equals_report):
    terminal = browse("-", "--binary", "demo", feed=DEMO_DATA)
    terminal.shows(r"standard input: 366 samples")
    terminal.press("a", r"^>.*26.02% +329 ")
    terminal = browse("demo.data", *OF_DEMO, "--tid", "1-9", "--tid", "10-99999")
    terminal.shows(r"2 files: 732 samples")
    terminal.press("Enter", r"^ +33.66% +33.66% +246  interpret")
    equals_report(terminal)


def test_warnings_are_those_of_report_however_many_scans(browse, bsdecode, tmp_path):
    (tmp_path / "cut.data").write_bytes(DEMO_DATA.read_bytes()[:100_001])
    expected = bsdecode("report", "cut.data", "--binary", DEMO, "--strict", cwd=tmp_path, status=3)
    terminal = browse(tmp_path / "cut.data", "--binary", DEMO, "--strict")
    for view in "blocks", "paths":
        terminal.press(f"v {view} Enter", rf": {view} .*warnings?: i")
    terminal.press("q")
    assert (terminal.status(), terminal.stderr()) == (3, expected.stderr)


@pytest.mark.parametrize("arguments, env, status, message", [
    (["demo.data"], {"TERM": "dumb"}, 2, "type 'dumb'; set TERM, or use bsdecode report"),
    (["demo.data"], {"TERM": "unheard-of"}, 2, "type 'unheard-of'"),
    (["demo.data", "--view", "loop-the-loop"], {}, 2, "unknown view"),
    (["demo.data", "--event", "cycels"], {}, 2, "unknown --event"),
    (["demo.data", "--view", "memory"], {}, 3, "cannot show the memory view"),
    (["absent.data"], {}, 3, "absent.data: No such file"),
])
def test_failures_at_the_start(browse, arguments, env, status, message):
    terminal = browse(*arguments, env=env, first="exit status")
    assert terminal.status() == status and message in terminal.stderr() and terminal.is_restored()


def test_without_a_terminal_it_points_to_report(bsdecode, tmp_path):
    result = bsdecode("browse", DEMO_DATA, status=2)
    assert not result.stdout and "needs a terminal; bsdecode report" in result.stderr
    assert "report -o" in bsdecode("browse", DEMO_DATA, "-o", tmp_path / "out", status=2).stderr
    assert list(tmp_path.iterdir()) == []
