"""What the views, BOLT and the compiler profiles make of Arm SPE."""

import re
import shutil
from types import SimpleNamespace

import pytest

from support import spe
from support.spe import HEAP, L1_ACCESS, L1_REFILL, TEXT, Op, branch, load, store

SOURCE = """volatile int often, seldom;
__attribute__((noinline)) void work(int n) {
    if (n & 1)
        seldom = n;
    often = n;
}
void _start(void) { for (int i = 0;; i++) work(i); }
"""


@pytest.fixture(scope="module")
def llvm(tool):
    return lambda name: tool(next(filter(shutil.which, (f"{name}-19", f"{name}-14")), name))


@pytest.fixture(scope="module")
def app(tool, llvm, tmp_path_factory):
    """`work` starts with a branch that is taken for an even number."""
    directory = tmp_path_factory.mktemp("spe")
    (directory / "app.c").write_text(SOURCE)
    tool("ld.lld")
    tool("clang")("--target=aarch64-linux-gnu", "-O1", "-g", "-nostdlib", "-static", "-fuse-ld=lld",
                  "-Wl,--emit-relocs", "-o", "app", "app.c", cwd=directory)
    listing = llvm("llvm-objdump")("-d", "--no-show-raw-insn",
                                   directory / "app").stdout
    work, caller = listing.split("<_start>:")
    code = [(int(address, 16), text)
            for address, text in re.findall(r"^ +(\w+): +\t(.*)$", work, re.M)]
    assert code[0][1].startswith("tbz") and code[-1][1] == "ret"
    return SimpleNamespace(path=directory / "app", start=code[0][0], end=code[-1][0],
                           call=int(re.search(r"(\w+): +\tbl\t", caller)[1], 16),
                           target=int(re.search(r"0x(\w+) <", code[0][1])[1], 16))


def calls(app, has_previous=False):
    """Every operation of 40 calls: 30 take the branch, and 1 of those and 3 others mispredict."""
    ops = []
    for number in range(40):
        taken = number < 30
        ops.append(branch(app.start, app.target if taken else None, 29 <= number < 33,
                          previous=app.start if has_previous else None))
        ops += [Op(pc) for pc in range(app.target if taken else app.start + 4, app.end, 4)]
        ops.append(branch(app.end, 0x1000, subclass=2,
                          previous=(app.target if taken else app.start) if has_previous else None))
    return spe.encode(ops)


@pytest.fixture
def rows(bsdecode):
    def report(view, data, *options):
        return bsdecode("report", "--spe", "--view", view, "--format=json", *options, "-",
                        stdin=data).json()["rows"]
    return report


def test_functions_count_every_operation(rows, app):
    [row] = rows("functions", calls(app), "--binary", app.path)
    assert (row["symbol"], row["samples"]) == (
        "work", 40 + 30 * ((app.end - app.target) // 4 + 1) + 10 * (app.end - app.start) // 4)


@pytest.mark.parametrize("has_previous", [False, True])
def test_branch_rates_are_exact(bsdecode, rows, app, has_previous):
    speculated = Op(app.start, spe.BRANCH, spe.CONDITIONAL, spe.NOT_TAKEN).encode()
    data = calls(app, has_previous) + speculated
    listing = bsdecode("annotate", "work", "--spe", "--binary", app.path, "--format=json",
                       "-i", "-", stdin=data).json()["rows"]
    for table in (rows("branches", data), rows("mispredicts", data), listing):
        assert {(row["times_taken"], row["times_not_taken"], row["taken_rate"], row["miss_rate"])
                for row in table if row.get("times_not_taken")} == {(30, 10, 75, 10)}


def test_previous_targets_give_blocks_and_no_paths(bsdecode, rows, app):
    data = calls(app, has_previous=True)
    assert sorted(row["count"] for row in rows("blocks", data)) == [10, 30, 30]
    assert "as long as a path" in bsdecode("report", "--spe", "--view=paths", "--path-length=2",
                                           "-", stdin=data, status=3).stderr


def export(bsdecode, kind, app, data, *options):
    return bsdecode("export", "--to", kind, "--spe", "--binary", app.path, *options, "-",
                    stdin=data)


@pytest.mark.parametrize("has_previous", [False, True])
def test_bolt_puts_each_outcome_on_its_edge(bsdecode, llvm, app, tmp_path, has_previous):
    result = export(bsdecode, "bolt", app, calls(app, has_previous))
    assert "warning" not in result.stderr
    (tmp_path / "profile").write_text(result.stdout)
    printed = llvm("llvm-bolt")(app.path, "-o", tmp_path / "bolted", "--pa", "-p",
                                tmp_path / "profile", "--reorder-blocks=ext-tsp", "--print-profile",
                                "--print-only=work").stdout
    edges = re.findall(r"mispreds: (\d+), count: (\d+)", re.search(r"Successors: .*", printed)[0])
    assert edges == [("1", "30"), ("0" if has_previous else "3", "10")]
    assert "1 out of 2 functions in the binary" in printed


@pytest.mark.parametrize("has_previous", [False, True])
@pytest.mark.parametrize("kind", ["sampleprof", "llvm"])
def test_compiler_profiles_count_lines_and_calls(bsdecode, llvm, app, tmp_path, kind, has_previous):
    call = branch(app.call, app.start, subclass=0, previous=app.call if has_previous else None)
    data = calls(app, has_previous) + call.encode() * 40
    result = export(bsdecode, kind, app, data)
    assert "coarser" not in result.stderr
    (tmp_path / "profile").write_text(result.stdout)
    if kind == "llvm":
        llvm("llvm-profgen")("--unsymbolized-profile=profile", "--use-offset=0", "--format=text",
                             f"--binary={app.path}", "--output=profile", cwd=tmp_path)
    shown = llvm("llvm-profdata")("show", "--sample", tmp_path / "profile").stdout
    work = re.search(r"Function: work: \d+, 40, .*?}", shown, re.S)[0]
    assert {"1: 40", "2: 10", "3: 40"} <= set(re.findall(r"\d+: \d+", work))
    assert "40, calls: work:40" in shown


def test_gcc_gets_a_profile(bsdecode, app):
    result = export(bsdecode, "afdo", app, calls(app))
    assert b"work\0" in result.stdout_bytes and "sampled operations" in result.stderr


def test_branches_alone_are_a_poor_compiler_profile(bsdecode, app):
    data = spe.encode([branch(app.start, app.target), branch(app.start, None)])
    assert "warning: only branches" in export(bsdecode, "sampleprof", app, data).stderr
    assert "warning" not in export(bsdecode, "sampleprof", app, calls(app)).stderr


MISS = L1_ACCESS | L1_REFILL


@pytest.mark.parametrize("midr, op, level, l1_misses", [
    (spe.N1, load(TEXT, HEAP, 0), "L1", 0),
    (spe.N1, load(TEXT, HEAP, 8, MISS), "L2", 1),
    (spe.N1, load(TEXT, HEAP, 9, MISS), "peer-cache", 1),
    (spe.V2, load(TEXT, HEAP, 11, MISS), "L3", 1),
    (spe.N1, load(TEXT, HEAP, 13, MISS), "remote-cache", 1),
    (spe.N1, load(TEXT, HEAP, 14, MISS), "DRAM", 1),
    (spe.N1, load(TEXT, HEAP, None, MISS), None, 1),
    (spe.N1, store(TEXT, HEAP), None, 0),
    (spe.AMPERE_ONE, load(TEXT, HEAP, 7, MISS), "DRAM", 1),
    (spe.HIP12, load(TEXT, HEAP, 9, MISS), "remote-DRAM", 1),
    (spe.OTHER_CORE, load(TEXT, HEAP, 14), "L1", 0),
    (spe.OTHER_CORE, load(TEXT, HEAP, 0, MISS | spe.L2_ACCESS), "L2", 1),
    (spe.OTHER_CORE, load(TEXT, HEAP, 0, MISS | spe.LLC_ACCESS), "L3", 1),
    (spe.OTHER_CORE, load(TEXT, HEAP, 0, MISS | spe.LLC_ACCESS | spe.LLC_MISS), None, 1)])
def test_memory_levels(rows, midr, op, level, l1_misses):
    [row] = rows("memory", op.encode(), f"--spe-cpu={midr}", "--by=level")
    assert (row.get("level"), row["l1_misses"]) == (level, l1_misses)


@pytest.mark.parametrize("midr, source, events, is_contended", [
    (spe.N1, 9, 0, True), (spe.N1, 12, 0, True), (spe.N1, 13, 0, True), (spe.N1, 11, 0, False),
    (spe.N1, 8, spe.MODIFIED, False), (spe.AMPERE_ONE, 0, 0, True), (spe.HIP12, 3, 0, True),
    (spe.HIP12, 2, 0, False), (spe.OTHER_CORE, None, spe.SNOOPED | spe.MODIFIED, True)])
def test_sharing(bsdecode, midr, source, events, is_contended):
    """Two threads each update a counter of their own in one line, and the same one in the next."""
    recording = spe.perf_data(None, [midr] * 2, version=2)
    for cpu in range(2):
        ops = [op for address in (HEAP + 8 * cpu, HEAP + 64) for op in (
            load(TEXT, address, source, MISS | events, tid=100 + cpu),
            store(TEXT + 8, address, tid=100 + cpu))]
        recording.auxtrace(spe.encode(ops * 10), idx=cpu, cpu=cpu)
    found = bsdecode("report", "--view=sharing", "--format=json", "-", stdin=recording.file())
    assert {row["cache_line"]: (row["contended"], row["stores"], row["sharing"])
            for row in found.json()["rows"]} == (
        {hex(HEAP): (20, 20, "false"), hex(HEAP + 64): (20, 20, "true")} if is_contended else {})
