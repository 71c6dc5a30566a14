"""Inlined frames, against llvm-symbolizer and in every output that has stacks."""

import os
import re
from pathlib import Path

import pytest

from support import programs
from support.page import Page
from support.programs import add_stacks, instructions, loaded

MOST_ADDRESSES = 6000
HEADER = """static volatile long sink;
static inline __attribute__((always_inline)) void store(long value)
{
    sink = value ^ 0x7777;
}
"""
SOURCE = """#include "store.h"
static inline __attribute__((always_inline)) void fill(long value)
{
    store(value);
}
__attribute__((noipa)) void outer(long value)
{
    fill(value);
    sink += 0x5555;
}
static inline __attribute__((always_inline)) void start(long value)
{
    outer(value);
}
int main(int count, char **words)
{
    start(count);
    return 0;
}
"""


def frames_by_llvm(tool, program, addresses):
    """For each address, the (function, file:line) of each frame, innermost first."""
    answers = tool("llvm-symbolizer")("--output-style=JSON", "--no-demangle", f"--obj={program}",
                                      stdin="".join(f"{a:#x}\n" for a in addresses)).jsonl()
    return [[(frame["FunctionName"], f"{Path(frame['FileName']).name}:{frame['Line']}")
             for frame in answer["Symbol"]] for answer in answers]


def frames_by_script(bsdecode, data):
    text = bsdecode("script", "-F", "ip,sym,srcline", "--no-demangle", data).stdout
    return [re.findall(r"^\t +[0-9a-f]+ (.*)(?:\n  (\S+))?", sample, re.M)
            for sample in re.split(r"\n\n+", text.strip("\n"))]


def assert_equal_llvm(bsdecode, tool, program, readable=None):
    addresses = [address for address, _ in instructions(tool("objdump"), program)]
    addresses = addresses[::len(addresses) // MOST_ADDRESSES + 1]
    recording = add_stacks(loaded(tool("readelf"), program), ([a] for a in addresses))
    ours = frames_by_script(bsdecode, recording.write(program.with_name("perf.data")))
    theirs = frames_by_llvm(tool, readable or program, addresses)
    assert len(ours) == len(theirs) > 2000
    assert sum(len(frames) > 1 for frames in theirs) > 500
    for address, got, expected in zip(addresses, ours, theirs):
        assert len(got) == len(expected), hex(address)
        # Where DWARF has no linkage name, LLVM gives the name without its scopes.
        for (name, _), (bare, _) in zip(got[:-1], expected):
            assert name == bare or name.endswith("::" + bare), hex(address)
        for (_, line), (_, wanted) in zip(got, expected):
            assert line == wanted or wanted.endswith(":0"), hex(address)


def build_cpp(tool, folder, compiler, *flags):
    (folder / "app.cc").write_text(programs.CPP)
    tool(compiler)("-O2", "-g", *flags, "-c", "app.cc", cwd=folder)
    tool(compiler)("-O2", "-g", *flags, "-no-pie", "app.o", "-o", "app", cwd=folder)
    return folder / "app"


@pytest.mark.parametrize("command", [
    "g++ -gdwarf-5", "g++ -gdwarf-4", "g++ -gdwarf-5 -gsplit-dwarf", "g++ -gdwarf-4 -gsplit-dwarf",
    "g++ -flto", "clang++ -gdwarf-5", "clang++ -gdwarf-4", "clang++ -gdwarf-5 -gsplit-dwarf",
    "clang++ -flto=thin -fuse-ld=lld",
])
def test_cpp_equals_llvm(bsdecode, tool, tmp_path, command):
    assert_equal_llvm(bsdecode, tool, build_cpp(tool, tmp_path, *command.split()))


def test_dwz_changes_nothing(bsdecode, tool, tmp_path):
    program = build_cpp(tool, tmp_path, "g++")
    for copy in "plain", "twin":
        (tmp_path / copy).write_bytes(program.read_bytes())
    tool("dwz")("-m", tmp_path / "common.debug", program, tmp_path / "twin")
    assert ".gnu_debugaltlink" in tool("readelf")("-SW", program).stdout
    assert_equal_llvm(bsdecode, tool, program, tmp_path / "plain")


def test_rust_equals_llvm(bsdecode, tool, tmp_path):
    # With rustup, rustc finds its toolchain through HOME.
    tool("rustc")("-O", "-g", "-Crelocation-model=static", "-", "-o", tmp_path / "app",
                  stdin=programs.RUST, env={"HOME": os.environ.get("HOME", "/")})
    assert_equal_llvm(bsdecode, tool, tmp_path / "app")


def test_go_equals_llvm(bsdecode, tool, tmp_path):
    (tmp_path / "app.go").write_text(programs.GO)
    tool("go")("build", "app.go", cwd=tmp_path)
    assert_equal_llvm(bsdecode, tool, tmp_path / "app")


@pytest.fixture
def example(tool, tmp_path):
    """Builds SOURCE, and records 30 samples in store() and 10 in outer() itself."""
    def build(*flags):
        (tmp_path / "store.h").write_text(HEADER)
        (tmp_path / "app.c").write_text(SOURCE)
        tool("gcc")("-O1", "-g", "-no-pie", *flags, "app.c", "-o", "app", cwd=tmp_path)
        code = instructions(tool("objdump"), tmp_path / "app")
        store, own, call = (next(address for address, text in code if word in text)
                            for word in ("0x7777", "0x5555", "<outer>"))
        stacks = [[store, call + 5]] * 30 + [[own, call + 5]] * 10
        recording = add_stacks(loaded(tool("readelf"), tmp_path / "app"), stacks)
        return recording.write(tmp_path / "perf.data")
    return build


def functions(bsdecode, data, *options):
    return bsdecode("report", "--view=functions", "--format=json", *options, data).json()["rows"]


def test_folded(bsdecode, example):
    data = example()
    assert bsdecode("export", "--to=folded", data).stdout.splitlines() == [
        "app;main;start;outer 10", "app;main;start;outer;fill;store 30"]
    assert bsdecode("export", "--to=folded", "--no-inline", data).stdout == "app;main;outer 40\n"


def test_script(bsdecode, example):
    data = example()
    sample = bsdecode("script", "-F", "ip,sym", data).stdout.split("\n\n")[0]
    assert re.findall(r"^\t +\w+ (.*)", sample, re.M) == [
        "store (inlined)", "fill (inlined)", "outer", "start (inlined)", "main"]
    assert "inlined" not in bsdecode("script", "-F", "ip,sym", "--no-inline", data).stdout


def test_pprof(bsdecode, tool, example, tmp_path):
    bsdecode("export", "--to=pprof", "-o", tmp_path / "profile", example())
    text = tool("go")("tool", "pprof", "-symbolize=none", "-traces", tmp_path / "profile").stdout
    assert re.search(r"30 +store \(inline\)\s+fill \(inline\)\s+outer\s+start \(inline\)\s+main",
                     text)


def test_flame_graph(bsdecode, example):
    data = example()

    def frames(*options):
        page = Page(bsdecode("report", "--format=html", *options, data).stdout)
        return {row["function"] for row in page.rows("flame")}

    assert {"fill", "start"} <= frames()
    assert frames("--no-inline") & {"outer", "start"} == {"outer"}


def test_functions_are_outer_ones_unless_asked(bsdecode, example):
    def counts(*options):
        return {row["symbol"]: (row["samples"], row["inclusive_samples"])
                for row in functions(bsdecode, data, *options)}
    data = example()
    assert counts() == {"outer": (40, 40), "main": (0, 40)}
    assert counts("--inline") == {"store": (30, 30), "fill": (0, 30), "outer": (10, 40),
                                  "start": (0, 40), "main": (0, 40)}


def test_a_line_in_a_header_says_where_it_was_inlined(bsdecode, example, tmp_path):
    row = functions(bsdecode, example(), "--by=line")[0]
    assert (row["line"], row["inlined_at"]) == ("store.h:4", "app.c:4")
    assert row["source_file"] == str(tmp_path / "store.h")


def test_the_summary_shows_the_inlined_part_of_a_function(bsdecode, example):
    assert re.search(r"100.00% .* outer .*\n +75.00% .*(fill|store) \(inlined\)",
                     bsdecode("report", example()).stdout)


def test_filters_see_inlined_functions(bsdecode, example):
    data = example()
    assert functions(bsdecode, data, "--under=fill")[0]["samples"] == 30
    assert functions(bsdecode, data, "--under=start")[0]["samples"] == 40
    assert functions(bsdecode, data, "--inline", "--symbol=store")[0]["samples"] == 30


def test_broken_dwarf_costs_only_the_inlined_frames(bsdecode, tool, example, tmp_path):
    data = example()
    (tmp_path / "noise").write_bytes(b"\xff" * 400)
    tool("objcopy")("--update-section", ".debug_abbrev=noise", "app", cwd=tmp_path)
    result = bsdecode("export", "--to=folded", data)
    assert result.stdout == "app;main;outer 40\n"
    assert "inlined frames" in result.stderr and str(tmp_path / "app") in result.stderr


@pytest.mark.parametrize("replace", [lambda path: None, os.mkfifo], ids=["missing", "fifo"])
def test_a_lost_dwo_file_is_named(bsdecode, example, tmp_path, replace):
    data = example("-gsplit-dwarf")
    [dwo] = tmp_path.glob("*.dwo")
    dwo.unlink()
    replace(dwo)
    result = bsdecode("export", "--to=folded", data, timeout=20)
    assert result.stdout == "app;main;outer 40\n"
    assert ".dwo" in result.stderr


def test_offsets_are_from_the_real_function_that_holds_the_address(bsdecode, tool, tmp_path):
    """An inlined call can lie partly in its function and partly in the .cold part of it."""
    program = build_cpp(tool, tmp_path, "g++")
    addresses = [address for address, _ in instructions(tool("objdump"), program)]
    recording = add_stacks(loaded(tool("readelf"), program), ([a] for a in addresses))
    text = bsdecode("script", "-F", "ip,sym,symoff", recording.write(tmp_path / "data")).stdout
    assert ".cold+" in text
    for sample in text.strip("\n").split("\n\n"):
        assert len(set(re.findall(r"\+0x\w+", sample))) <= 1


def test_a_dwo_file_is_found_beside_its_program(bsdecode, example, tmp_path):
    data = example("-gsplit-dwarf", f"-ffile-prefix-map={tmp_path}=.")
    assert "outer;fill;store 30" in bsdecode("export", "--to=folded", data).stdout


def test_a_function_that_is_inlined_into_itself_counts_once(bsdecode, tool, tmp_path):
    program = tmp_path / "app"
    tool("gcc")("-O3", "-g", "-no-pie", "-xc", "-", "-o", program, stdin="""
        long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        int main(int count, char **words) { return fib(count); }""")
    start = programs.symbol_addresses(tool("nm"), program)["fib"]
    stacks = [[start + offset] for offset in range(200)]
    data = add_stacks(loaded(tool("readelf"), program), stacks).write(tmp_path / "perf.data")
    report = bsdecode("report", "--view=callers", "--symbol=fib", "--format=json", data).json()
    tops = [row for row in report["rows"] if row["depth"] == 0]
    assert any(row["inlined"] for row in tops) and sum(row["samples"] for row in tops) == 200
    assert "(inlined)" not in bsdecode("report", data).stdout
    # The real function is on every stack once more, with the inlined ones between.
    deeper = [[*stack, stack[0] + 1] for stack in stacks]
    add_stacks(loaded(tool("readelf"), program), deeper).write(data)
    inlined = sum(row["samples"] for row in tops if row["inlined"])
    for word, expected in ("fib+0x10", 200), ("fib (inlined)", inlined):
        rows = bsdecode("report", "--view=callers", "--symbol", word, "--format=json", data).json()
        assert [row["samples"] for row in rows["rows"] if row["depth"] == 0] == [expected]
