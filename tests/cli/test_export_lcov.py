"""export --to lcov, against gcov and against the steps of a real run."""

import json
import re
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import pytest

from support.harness import DEMO, DEMO_DATA
from support.lbr import lbr_recording, lbr_samples
from support.ptflow import Style, encode, flow_recording
from support.trace import LINKS, Flow

HEADER = """static inline __attribute__((always_inline)) int twice(int n) {
    return 2 * n;
}
"""
SOURCE = """#include "../include/twice.h"
volatile int sink, limit = 30;
void unused(int n) {
    if (n)
        sink = 1;
}
__attribute__((noinline)) void classify(int n) {
    if (n % 3 == 0)
        sink = twice(n);
    else if (n > 1000)
        sink = -1;
    else
        sink += twice(sink) & 1;
}
__attribute__((noinline)) void drain(void) {
    do
        sink--;
    while (sink > 0);
}
int main(void) {
    for (int i = 0; i < limit; i++)
        classify(i);
    drain();
    return 0;
}
#if !__STDC_HOSTED__
void _start(void) { __asm__ volatile("syscall" : : "a"(60), "D"(main())); }
#endif
"""
START_LINE = 27


@dataclass
class Section:
    lines: dict[int, int] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)
    functions: dict[str, int] = field(default_factory=dict)
    branches: defaultdict[int, list[str]] = field(default_factory=lambda: defaultdict(list))


def sections(text):
    found = {}
    for key, _, value in (line.partition(":") for line in text.splitlines()):
        first, *rest = value.split(",")
        if key == "SF":
            section = found[value] = Section()
        elif key == "DA":
            section.lines[int(first)] = int(rest[0])
        elif key == "FN":
            section.starts[rest[0]] = int(first)
        elif key == "FNDA":
            section.functions[rest[0]] = int(first)
        elif key == "BRDA":
            section.branches[int(first)].append(rest[2])
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("lcov")
    for name, text in ("include/twice.h", HEADER), ("src/app.c", SOURCE):
        (root / name).parent.mkdir()
        (root / name).write_text(text)
    return root / "src"


@pytest.fixture(scope="module")
def run_of(tool, tracer, folder):
    def traced(*flags):
        program = folder / "".join(("app", *flags))
        if not program.exists():
            tool("gcc")(*flags, *LINKS["freestanding"], "app.c", "-o", program, cwd=folder)
        return tracer(program)
    return traced


@pytest.fixture
def export(bsdecode):
    def of(trace, *options, recording=None, **keywords):
        recording = recording or flow_recording(trace, encode(trace, Style(event_spacing=0)).data)
        return bsdecode("export", "--to=lcov", "--binary", trace.binary, *options, "-",
                        stdin=recording.file(), **keywords)
    return of


def test_a_trace_equals_gcov(export, run_of, tool, folder):
    tool("gcc")("--coverage", "app.c", "-o", "counted", cwd=folder)
    tool(str(folder / "counted"))()
    report = json.loads(tool("gcov")("-b", "--json-format", "--stdout", "counted-app.gcda",
                                     cwd=folder).stdout)
    [theirs] = (file for file in report["files"] if file["file"] == "app.c")
    ours = sections(export(run_of("-g", "-O0")).stdout)[str(folder / "app.c")]

    lines = {line["line_number"]: line["count"] for line in theirs["lines"]}
    # gcov counts a line again after its inlined call, and a first line with the loop below it.
    assert (lines[13], lines[15]) == (40, 54)
    lines |= {13: 20, 15: 1}
    assert {number: ours.lines.get(number) for number in lines} == lines
    assert 0 in lines.values()
    assert {name: (ours.starts[name], count) for name, count in ours.functions.items()
            if name != "_start"} == {
        each["name"]: (each["start_line"], each["execution_count"]) for each in theirs["functions"]}
    # gcov orders the two ways by its own blocks, and tells a branch that never ran by its line.
    assert {number: sorted(int(way.replace("-", "0")) for way in ways)
            for number, ways in ours.branches.items()} == {
        line["line_number"]: sorted(way["count"] for way in line["branches"])
        for line in theirs["lines"] if line["branches"]}
    assert ours.branches[4] == ["-", "-"]


def test_inlined_copies_add_up_in_their_header(export, run_of, folder):
    header = sections(export(run_of("-g", "-O0")).stdout)[str(folder.parent / "include/twice.h")]
    assert (header.lines, header.functions, header.starts) == ({2: 30}, {"twice": 30}, {"twice": 1})


def test_optimised_code_equals_its_steps(export, run_of, tool, folder):
    trace = run_of("-g", "-O2")
    first, *_, last = (i for i, step in enumerate(trace.steps) if step.is_taken_branch)
    steps = trace.steps[first + 1:last + 1]
    addresses = sorted({step.address for step in steps})
    answers = tool("addr2line")("-e", trace.binary, *map(hex, addresses)).stdout.splitlines()
    lines = {address: int(found[1]) for address, answer in zip(addresses, answers)
             if (found := re.search(r"app\.c:(\d+)", answer))}
    ours = sections(export(trace).stdout)[str(folder / "app.c")]

    most = Counter()
    for address, count in Counter(step.address for step in steps).items():
        if address in lines:
            most[lines[address]] = max(most[lines[address]], count)
    assert {number: count for number, count in ours.lines.items() if count} == most
    ways = Counter((step.address, step.flow) for step in steps)
    branches = defaultdict(list)
    for address in addresses:
        if ways[address, Flow.NOT_TAKEN] or ways[address, Flow.TAKEN]:
            branches[lines[address]] += [str(ways[address, Flow.NOT_TAKEN]),
                                         str(ways[address, Flow.TAKEN])]
    assert {number: each for number, each in ours.branches.items() if "-" not in each} == branches
    # The loop of drain() starts at its first instruction.
    assert ours.functions == {"unused": 0, "classify": 30, "drain": 1, "main": 1, "_start": 0}


def test_samples_give_a_lower_bound(export, run_of, folder):
    trace = run_of("-g", "-O0")
    samples = lbr_samples(trace, depth=8, interval=50)
    result = export(trace, recording=lbr_recording(trace, samples[:2]))
    assert "sampled coverage is a lower bound" in result.stderr
    sampled, whole = (sections(each.stdout)[str(folder / "app.c")]
                      for each in (result, export(trace)))
    assert sampled.lines.keys() == whole.lines.keys()
    assert all(sampled.lines[number] <= count for number, count in whole.lines.items())
    assert sampled.lines[8] and not sampled.lines[START_LINE]
    assert sampled.functions["main"] == 1, "its body was seen, though not its entry"


def test_genhtml_reads_it_as_suggested(export, run_of, tool, tmp_path):
    result = export(run_of("-g", "-O0"), "-o", "app.info", cwd=tmp_path)
    name, *words = shlex.split(re.search("next: (.*)", result.stderr)[1])
    report = tool(name)(*words, cwd=tmp_path)
    assert not report.stderr
    ours = re.search(r"covered (\d+ of \d+) lines, (\d+ of \d+) functions and (\d+ of \d+)",
                     result.stderr).groups()
    assert tuple(re.findall(r"\((\d+ of \d+) ", report.stdout)) == ours
    [page] = tmp_path.glob("*.coverage/src/app.c.gcov.html")
    assert re.search(r"lineNoCov.* 0 : +sink = -1;", page.read_text())


def test_a_binary_without_lines_is_refused(export, run_of):
    result = export(run_of("-O0"), status=3)
    assert "build it with -g" in result.stderr and not result.stdout


def test_names_stay_text(export, run_of, folder):
    trace = run_of("-g", "-O0")
    odd = folder / "odd"
    odd.write_bytes(trace.binary.read_bytes().replace(b"twice.h", b"a\nDA:9,").replace(
        b"classify", b"a,b\nFN:1"))
    found = sections(export(replace(trace, binary=odd), recording=lbr_recording(trace)).stdout)
    assert str(folder.parent / "include/a\\x0aDA:9,") in found
    assert "a;b\\x0aFN:1" in found[str(folder / "app.c")].functions


def test_an_edge_table_gives_the_same(bsdecode):
    table = bsdecode("export", "--to=edges", DEMO_DATA).stdout
    words = ("export", "--to=lcov", "--binary", DEMO)
    assert bsdecode(*words, "-", stdin=table).stdout == bsdecode(*words, DEMO_DATA).stdout
