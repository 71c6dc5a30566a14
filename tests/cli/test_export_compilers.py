"""export --to afdo and --to sampleprof, and --to bolt from plain samples: against stepped programs,
LLVM's tools and the compilers themselves."""

import functools
import json
import re
import shutil
from collections import Counter

import pytest

from support import ibs
from support.afdo import read_afdo
from support.harness import DEMO, DEMO_DATA, TESTDATA
from support.lbr import lbr_recording, lbr_samples
from support.perfdata import BASIC, Branch, Recording
from support.programs import add_stacks, loaded, symbol_addresses
from support.ptflow import Style, encode, flow_recording

SOURCES = [TESTDATA / "pgo" / "shop.cc", TESTDATA / "pgo" / "audit.cc"]
FLAGS = ["-O2", "-static", "-nostdlib", "-fno-pie", "-fno-exceptions", "-fno-rtti",
         "-fno-stack-protector", "-Wl,--build-id"]
CLANG = ("clang++", "-g", "-fdebug-info-for-profiling")
FLOW_SENSITIVE = (*CLANG, "-mllvm", "-enable-fs-discriminator")
GCC = ("g++", "-g", "-fno-devirtualize-speculatively")  # GCC 16 would inline the virtual calls
KERNEL = 0xffffffff81000000
CHECKOUT = "_Z8checkoutPKN4shop5OrderEiPKPKNS_3TaxE"
FLAT, RATE = "_ZNK4shop4Flat2onEj", "_ZNK4shop4Rate2onEj"


@pytest.fixture(scope="module")
def llvm(tool):
    return lambda name: tool(f"{name}-19" if shutil.which(f"{name}-19") else name)


@pytest.fixture(scope="module")
def shop(tool, tracer, tmp_path_factory):
    """`shop(compiler, *flags)` builds and steps the program."""
    @functools.cache
    def traced(compiler, *flags):
        program = tmp_path_factory.mktemp("shop") / "shop"
        tool(compiler)(*FLAGS, *flags, *SOURCES, "-o", program)
        return tracer(program)
    return traced


@pytest.fixture
def export(bsdecode, tmp_path):
    def run(kind, binary, source, *options, **keywords):
        path = source.write(tmp_path / "perf.data") if isinstance(source, Recording) else source
        return bsdecode("export", "--to", kind, "--binary", binary, *options, path, **keywords)
    return run


@pytest.fixture
def profgen(llvm, perf, tmp_path):
    def run(binary, *source):
        llvm("llvm-profgen")(*source, f"--binary={binary}", "--format=text", "--output=peer",
                             cwd=tmp_path)
        return (tmp_path / "peer").read_text()
    return run


def unsymbolized(folder, ranges, branches):
    """Writes counted pairs for llvm-profgen, and returns its options."""
    with open(folder / "stepped", "w") as file:
        for link, pairs in (("-", ranges), ("->", branches)):
            print(len(pairs), *(f"{a:x}{link}{b:x}:{count}" for (a, b), count in pairs.items()),
                  sep="\n", file=file)
    return "--unsymbolized-profile=stepped", "--use-offset=0"


def whole_trace(trace, event_spacing=0):
    return flow_recording(trace, encode(trace, Style(event_spacing=event_spacing)).data)


def plain_samples(trace, addresses):
    recording = Recording()
    recording.event("cycles:u", BASIC)
    recording.comm("shop")
    for start, end, offset, path in trace.mappings:
        recording.mmap2(start, end - start, str(path), offset)
    for address in addresses:
        recording.sample(ip=address)
    return recording


def counted_steps(trace):
    """Those from the first taken branch's target to the last one's source: what ranges cover."""
    taken = [i for i, step in enumerate(trace.steps) if step.is_taken_branch]
    return trace.steps[taken[0] + 1:taken[-1] + 1]


def lines_by_symbolizer(llvm, binary, counts, discriminators=False):
    """The most that an address of each line was counted, by the paths of support.afdo."""
    lambdas = [number for number, text in enumerate(SOURCES[0].read_text().splitlines(), 1)
               if "[](" in text]
    output = llvm("llvm-symbolizer")(f"--obj={binary}", "--output-style=JSON", "--no-demangle",
                                     stdin="".join(f"{address:#x}\n" for address in counts)).stdout
    lines = Counter()
    for count, answer in zip(counts.values(), map(json.loads, output.splitlines()), strict=True):
        path = ()
        for frame in reversed(answer["Symbol"]):
            start = frame["StartLine"] or max(line for line in lambdas if line <= frame["Line"])
            path += (frame["FunctionName"].split(".")[0],
                     ((frame["Line"] - start) % 65536, frame["Discriminator"] * discriminators))
        lines[path] = max(lines[path], count)
    return lines


def ran(profile):
    return {path: count for path, count in profile.lines.items() if count}


@pytest.mark.parametrize("build", [CLANG, FLOW_SENSITIVE, GCC], ids=["clang", "flow", "gcc"])
def test_sampleprof_equals_llvm_profgen(export, profgen, shop, tmp_path, build):
    """With interrupts, repeated entries and lost ones, as real hardware has."""
    def damage(number, entries):
        at = entries[4].source
        interrupted = (*entries[:5], Branch(KERNEL + 8, at), Branch(at, KERNEL), *entries[5:])
        return [entries, entries[:1] + entries, entries[:3] + entries[4:], interrupted][number % 4]

    trace = shop(*build)
    samples = [sample._replace(branches=damage(number, sample.branches))
               for number, sample in enumerate(lbr_samples(trace, interval=13))]
    result = export("sampleprof", trace.binary, lbr_recording(trace, samples))
    assert result.stdout == profgen(trace.binary, f"--perfdata={tmp_path}/perf.data")
    assert re.search(r"^    [\d.]+: [1-9]", result.stdout, re.M) and RATE in result.stdout
    assert "they cross a call, a return or a jump" in result.stderr


def test_sampleprof_from_a_trace_and_from_its_edge_table(export, profgen, shop, tmp_path):
    trace = shop(*CLANG)
    ranges = Counter((old[1], new[0]) for old, new in zip(trace.branches, trace.branches[1:]))
    expected = profgen(trace.binary, *unsymbolized(tmp_path, ranges, Counter(trace.branches)))
    assert f": 60 {FLAT}:48 {RATE}:12\n" in expected
    assert export("sampleprof", trace.binary, whole_trace(trace)).stdout == expected
    export("edges", trace.binary, whole_trace(trace), "-o", tmp_path / "edges.csv")
    assert export("sampleprof", trace.binary, tmp_path / "edges.csv", "--jobs=3").stdout == expected


@pytest.mark.parametrize("gcc", [11, 12, 13, 16])
def test_afdo_equals_the_stepped_counts(export, llvm, shop, gcc):
    trace = shop(*GCC)
    profile = read_afdo(export("afdo", trace.binary, whole_trace(trace),
                               f"--gcc-version={gcc}").stdout_bytes, gcc)
    counts = Counter(step.address for step in counted_steps(trace))
    assert ran(profile) == lines_by_symbolizer(llvm, trace.binary, counts, gcc >= 13)
    # The call of audit() never ran, and of the direct calls no target is listed.
    assert profile.lines[CHECKOUT, (12, 0)] == 0
    assert list(profile.targets.values()) == [{FLAT: 48, RATE: 12}]
    assert {CHECKOUT: 1, FLAT: 48, RATE: 12, "_ZL3mixjj": 60}.items() <= profile.entries.items()
    if gcc >= 16:
        hottest = sorted(profile.lines.values(), reverse=True)
        assert profile.summary == (sum(hottest), hottest[0], 60, len(hottest), len(profile.entries))
        lowest, lines = profile.cutoffs[900_000]
        assert hottest[lines - 1] == lowest > hottest[lines]
        assert sum(n for n in hottest if n > lowest) < 0.9 * sum(hottest) <= sum(hottest[:lines])


@pytest.mark.parametrize("kind", ["afdo", "sampleprof"])
def test_any_jobs_give_the_same_profile(export, shop, kind):
    trace = shop(*GCC)
    one, many = (export(kind, trace.binary, lbr_recording(trace), f"--jobs={jobs}")
                 for jobs in (1, 4))
    assert one == many


def test_afdo_counts_an_interrupted_instruction_once_and_no_false_repeat(export, shop):
    trace = shop(*GCC)
    lengths = {step.address: step.length for step in trace.steps}
    sources = {source for source, _ in trace.branches}

    def interrupt(entries):
        at = entries[5].target
        at += 0 if at in sources else lengths[at]
        return (*entries[:5], Branch(KERNEL + 8, at), Branch(at, KERNEL), *entries[5:])

    def repeat(entries):
        is_loop = any(entries[0][:2] == a == b for a, b in zip(trace.branches, trace.branches[1:]))
        return entries if is_loop else entries[:1] + entries

    def lines(edit):
        samples = [each._replace(branches=edit(each.branches)) for each in lbr_samples(trace)]
        result = export("afdo", trace.binary, lbr_recording(trace, samples))
        return read_afdo(result.stdout_bytes).lines

    assert lines(interrupt) == lines(repeat) == lines(tuple)


def test_a_loop_to_the_first_instruction_is_no_call_for_gcc(export, tool, tracer, tmp_path):
    (tmp_path / "a.c").write_text("""volatile int left = 9;
        __attribute__((noinline)) void spin(void) { while (--left); }
        void _start(void) { spin(); asm("syscall" : : "a"(60), "D"(0)); }""")
    tool("gcc")("-g", *FLAGS[:4], "a.c", "-o", "a", cwd=tmp_path)
    trace = tracer(tmp_path / "a")
    assert len({target for _, target in trace.branches[:9]}) == 1
    profile = read_afdo(export("afdo", trace.binary, whole_trace(trace)).stdout_bytes)
    assert profile.entries == {"spin": 1} and profile.lines == {("spin", (0, 0)): 9}


@pytest.mark.parametrize("gcc, expected", [
    (12, {(2, 0): 9}), (13, {(2, 0): 9, (2, 1): 9, (2, 1 | 4 << 8): 9}),
    (16, {(2, 0): 9, (2, 1): 9 + 4 * 9})])
def test_discriminators_of_each_gcc(export, tool, tracer, tmp_path, gcc, expected):
    """GCC 16 has 8 bits for the base, 7 for a loop's turns at once, and then the copy's number."""
    (tmp_path / "a.c").write_text(f"""volatile int left = 10;
        __attribute__((noinline)) void step(void) {{ asm volatile(
            ".loc 1 4 0 discriminator 1\\n nop\\n nop\\n"
            ".loc 1 4 0 discriminator {1 | 4 << 8 | 2 << 15}\\n nop\\n .loc 1 5\\n"); }}
        void _start(void) {{ while (--left) step(); asm("syscall" : : "a"(60), "D"(0)); }}""")
    tool("gcc")("-g", *FLAGS[:4], "a.c", "-o", "a", cwd=tmp_path)
    profile = read_afdo(export("afdo", tmp_path / "a", whole_trace(tracer(tmp_path / "a")),
                               f"--gcc-version={gcc}").stdout_bytes, gcc)
    assert {at: count for (name, at), count in profile.lines.items()
            if name == "step" and at[0] == 2} == expected


def follow_advice(result, compiler, *flags, cwd):
    """Runs the printed command, with the program's sources in their place."""
    words = re.search(r"^bsdecode: next: \S+ (.*) SOURCE\.\.\.$", result.stderr, re.M)[1].split()
    return compiler(*words, *FLAGS, *flags, *SOURCES, "-o", "better", cwd=cwd)


@pytest.fixture(scope="module")
def installed_gcc(tool):
    """So that another release is tested by putting its g++ first in PATH."""
    return "--gcc-version=" + tool("g++")("-dumpversion").stdout.strip().split(".")[0]


def block_counts(folder, source, unit, executions):
    """By function, from GCC's dump. GCC 16 scales them: `unit` is one that ran so many times."""
    dump = next(folder.glob(f"*{source}.*fixup_cfg3")).read_text()
    bodies = re.findall(r"^;; Function .*? \(([\w.]+), funcdef(.*?)^}", dump, re.M | re.S)
    counts = {name: [int(count) for count in re.findall(r"\[count: (\d+)\]", body)]
              for name, body in bodies}
    scale = counts[unit][0] // executions
    return {name: {round(count / scale) for count in each} for name, each in counts.items()}


@pytest.mark.parametrize("source", ["trace", "samples"])
def test_gcc_uses_the_counts(export, tool, shop, installed_gcc, tmp_path, source):
    trace = shop(*GCC)
    recording = (whole_trace(trace) if source == "trace"
                 else plain_samples(trace, [step.address for step in trace.steps]))
    result = export("afdo", trace.binary, recording, installed_gcc, "-o", "shop.afdo", cwd=tmp_path)
    assert ("coarser" in result.stderr) == (source == "samples")
    follow_advice(result, tool("g++"), *GCC[1:], "-fdump-tree-fixup_cfg3", cwd=tmp_path)
    counts = block_counts(tmp_path, "shop.cc", FLAT, 48)
    assert counts[FLAT] == {48} and counts[RATE] == {12} and {1, 60} <= counts[CHECKOUT]
    # GCC 16 puts a guess of its own in place of a count of 0.
    assert 0 in counts[CHECKOUT] or installed_gcc.endswith("16")
    # From an inlined static function and an inlined lambda, which have no linkage names.
    assert {len(range(0, 60, 7)), len(range(0, 60, 16))} <= counts[CHECKOUT]
    assert tool("sh")("-c", "./better", cwd=tmp_path).stdout == trace.output


def test_gcc_finds_the_counts_of_functions_that_it_made_up(export, tool, tracer, installed_gcc,
                                                           tmp_path):
    build = ["-g", "-std=c++20", "-fopenmp", *FLAGS, TESTDATA / "pgo" / "generated.cc"]
    tool("g++")(*build, "-o", "a", cwd=tmp_path)
    recording = whole_trace(tracer(tmp_path / "a"))
    export("afdo", tmp_path / "a", recording, installed_gcc, "-o", tmp_path / "a.afdo")
    tool("g++")(*build, "-fauto-profile=a.afdo", "-fdump-tree-fixup_cfg3", "-o", "b", cwd=tmp_path)
    counts = block_counts(tmp_path, "generated.cc", "GOMP_parallel", 1)
    # GCC 16 reads the region's 13 too, and then overwrites it with the count of its entry.
    region = 65 if installed_gcc.endswith("16") else 13
    for pattern, count in ("_Z5visit", 5), ("_ZZ7lambdas", 8), ("_omp_fn", region), ("actor", 11):
        assert any(count in each for name, each in counts.items() if pattern in name), pattern
    # GCC 16 tells them from the functions that they came from.
    names = read_afdo(export("afdo", tmp_path / "a", recording, "--gcc-version=16").stdout_bytes,
                      16).entries
    assert names["_Z6regionv"] == names["_Z6regionv._omp_fn.0"] == 1
    assert ".isra" in tool("nm")(tmp_path / "a").stdout and ".isra" not in "".join(names)


def test_the_default_is_questioned_for_another_gcc(export, shop, tmp_path):
    trace = shop(*GCC)

    def said(release, *options):
        (tmp_path / "shop").write_bytes(re.sub(rb"(GNU C\+\+\d+ )\d\d", rb"\g<1>%d" % release,
                                               trace.binary.read_bytes()))
        return export("afdo", tmp_path / "shop", lbr_recording(trace), *options).stderr

    assert re.search("warning: .* but GCC 14 built .* with --gcc-version 14\n", said(14))
    assert "warning" not in said(12) + said(14, "--gcc-version=12")


def test_clang_uses_the_counts(export, tool, shop, tmp_path):
    trace = shop(*CLANG)
    result = export("sampleprof", trace.binary, whole_trace(trace), "-o", "shop.prof", cwd=tmp_path)
    said = follow_advice(result, tool("clang++"), "-Rpass-analysis=sample-profile",
                         "-Rpass=sample-profile|pgo-icall-prom", cwd=tmp_path).stderr
    applied = re.findall(r"shop.cc:(\d+):\d+: remark: Applied (\d+) samples", said)
    lines = SOURCES[0].read_text().splitlines()
    assert {("return price + 3;", "48"), ("return price + price / 8;", "12"),
            ("sum = audit(sum);", "0"), ("sum = mix(sum, price);", "60")} <= {
        (lines[int(number) - 1].strip(), count) for number, count in applied}
    assert f"Promote indirect call to {FLAT}" in said
    assert tool("sh")("-c", "./better", cwd=tmp_path).stdout == trace.output


def test_flow_sensitive_profiles_are_converted(export, llvm, tool, shop, tmp_path):
    trace = shop(*FLOW_SENSITIVE)
    result = export("sampleprof", trace.binary, whole_trace(trace), "-o", "shop.prof", cwd=tmp_path)
    tool("sh")("-c", re.search(r"^bsdecode: next: (.*)$", result.stderr, re.M)[1], cwd=tmp_path)
    assert "fs-discriminator" in llvm("llvm-profdata")(
        "show", "--sample", "--show-sec-info-only", tmp_path / "shop.profdata").stdout


def test_plain_samples_count_by_line(export, llvm, shop):
    trace = shop(*GCC)
    addresses = [step.address for step in trace.steps[::7]]
    recording = plain_samples(trace, [*addresses, KERNEL])
    result = export("afdo", trace.binary, recording)
    assert ran(read_afdo(result.stdout_bytes)) == \
        lines_by_symbolizer(llvm, trace.binary, Counter(addresses))
    assert f"used {len(addresses):,} of {len(addresses) + 1:,} samples" in result.stderr
    assert read_afdo(export("afdo", trace.binary, recording, "--symbol=checkout").stdout_bytes) \
        .entries.keys() == {CHECKOUT}


def test_ibs_counts_as_plain_samples(export, llvm, shop):
    """Its branches make no ranges. It has no mappings here, so the addresses are link-time ones."""
    trace = shop(*GCC)
    steps = trace.steps[::5]
    ops = [ibs.Op(step.address, (ibs.BRANCH | ibs.TAKEN) * step.is_taken_branch, target=step.next)
           for step in steps]
    result = export("afdo", trace.binary, ibs.perf_data(ops))
    assert ran(read_afdo(result.stdout_bytes)) == \
        lines_by_symbolizer(llvm, trace.binary, Counter(step.address for step in steps))
    assert "coarser" in result.stderr


def test_plain_samples_equal_llvm_profgen_but_for_entries(export, profgen, shop, tmp_path):
    trace = shop(*CLANG)
    counts = Counter(step.address for step in trace.steps)
    ranges = {(address, address): count for address, count in counts.items()}
    text = export("sampleprof", trace.binary, plain_samples(trace, counts.elements())).stdout
    assert re.sub(r"^(\S+):\d+$", r"\1:0", text, flags=re.M) == \
        profgen(trace.binary, *unsymbolized(tmp_path, ranges, {}))
    assert re.search(rf"^{FLAT}:\d+:48$", text, re.M)


def test_plain_samples_for_bolt(export, llvm, perf, tool, shop, tmp_path):
    """Each `mix` gets samples, since BOLT tells local functions apart by a number."""
    trace = shop(*GCC, "-Wl,--emit-relocs")
    both = [int(address, 16)
            for address in re.findall(r"(\w+) t _ZL3mix", tool("nm")(trace.binary).stdout)]
    recording = plain_samples(trace, [*both, *(step.address for step in trace.steps[::3])])
    result = export("bolt", trace.binary, recording, "-o", "ours", cwd=tmp_path)
    llvm("perf2bolt")("--aggregate-only", "-nl", "-p", "perf.data", "-o", "peer", trace.binary,
                      cwd=tmp_path)
    ours, peer = (sorted((tmp_path / name).read_text().splitlines()) for name in ("ours", "peer"))
    assert ours == peer and "1 _ZL3mixjj/2 0 1" in ours
    log = tool("sh")("-c", re.search(r"^bsdecode: next: (.*)$", result.stderr, re.M)[1],
                     cwd=tmp_path).stdout
    assert re.search(r"[1-9]\d* out of \d+ functions in the binary .* non-empty execution", log)
    assert tool("sh")("-c", "./shop.bolt", cwd=tmp_path).stdout == trace.output


def test_the_next_command_spares_the_profile(export, shop, tmp_path):
    trace = shop(*GCC)
    result = export("bolt", trace.binary, lbr_recording(trace), "-o", "./shop.bolt", cwd=tmp_path)
    assert " -o shop.bolt.new --pa -p ./shop.bolt " in result.stderr


def test_samples_beside_branch_history_are_counted_as_left_out(export, shop):
    trace = shop(*GCC)
    samples = lbr_samples(trace)
    mixed = export("afdo", trace.binary, lbr_recording(
        trace, [*samples, *(each._replace(branches=()) for each in samples[:5])]))
    assert "left out for lack of branch history: 5\n" in mixed.stderr
    assert mixed.stdout_bytes == export("afdo", trace.binary, lbr_recording(trace)).stdout_bytes


@pytest.mark.parametrize("kind, build, message", [
    ("afdo", ["gcc"], "has no line data; build it with -g,"),
    ("sampleprof", ["clang", "-gline-tables-only"], "build it with -g -fdebug-info-for-profiling"),
    ("sampleprof", ["clang", "-g", "-fpseudo-probe-for-profiling"], "pseudo probes .* --to llvm"),
])
def test_binaries_that_are_refused(export, tool, tracer, tmp_path, kind, build, message):
    (tmp_path / "a.c").write_text("""volatile int left = 9;
        static int next(void) { return --left; }
        void _start(void) { while (next()); asm("syscall" : : "a"(60), "D"(0)); }""")
    tool(build[0])(*build[1:], *FLAGS[:4], "a.c", "-o", "a", cwd=tmp_path)
    result = export(kind, tmp_path / "a", whole_trace(tracer(tmp_path / "a")), "-o",
                    tmp_path / "profile", status=3)
    assert re.search(message, result.stderr) and not (tmp_path / "profile").exists()


def test_a_function_whose_ranges_are_damaged_is_left_out(export, tool, tmp_path):
    (tmp_path / "a.c").write_text("""volatile int v;
        __attribute__((cold, noinline)) void rare(void) { v = 1; }
        void split(void) { if (v) rare(), v++; }
        void _start(void) { v = 2; }""")
    tool("gcc")("-g", *FLAGS[:4], "a.c", "-o", "a", cwd=tmp_path)
    program, readelf = tmp_path / "a", tool("readelf")
    recording = add_stacks(loaded(readelf, program), (
        [symbol_addresses(tool("nm"), program)[name]] for name in ("split", "_start")))
    sections = readelf("-SW", program).stdout
    section = int(re.search(r"debug_rnglists +\w+ +\w+ (\w+)", sections)[1], 16)
    # The first list is that of `split`: its hot part, its cold part, and the end.
    end = int(re.search(r"(\w+) <End of list>", readelf("-wR", program).stdout)[1], 16)
    content = bytearray(program.read_bytes())
    content[section + end] = 0xff
    program.write_bytes(content)
    result = export("afdo", program, recording)
    assert read_afdo(result.stdout_bytes).entries.keys() == {"_start"}
    assert "as in split\n" in result.stderr and "cannot be read" in result.stderr


def test_code_without_lines_is_counted(export, tool, tmp_path):
    program = tmp_path / "shop"
    tool("g++")("-O2", "-c", SOURCES[1], "-o", tmp_path / "audit.o")
    tool("g++")("-g", *FLAGS, SOURCES[0], tmp_path / "audit.o", "-o", program)
    at = symbol_addresses(tool("nm"), program)

    def sampled(*names, **keywords):
        recording = add_stacks(loaded(tool("readelf"), program), ([at[name]] for name in names))
        return export("afdo", program, recording, **keywords)

    result = sampled(FLAT, FLAT, FLAT, "memmove")
    assert "lack of line data: 25.0% of those samples, as in memmove\n" in result.stderr
    assert "no line data for the functions that ran" in sampled("memmove", status=3).stderr


@pytest.mark.parametrize("kind", ["afdo", "sampleprof"])
def test_never_an_empty_profile(export, shop, kind):
    trace = shop(*GCC)
    assert "no taken branch is in" in export(kind, trace.binary, DEMO_DATA, status=3).stderr
    elsewhere = plain_samples(trace, [0x401000])
    assert "no sample is in" in export(kind, DEMO, elsewhere, status=3).stderr
    # One byte into their instructions, as with another build that has no build id.
    samples = [each._replace(branches=[Branch(source, target + 1) for source, target, *_
                                       in each.branches if target == trace.branches[-9][1]])
               for each in lbr_samples(trace)]
    result = export(kind, trace.binary, lbr_recording(trace, samples), status=3)
    assert "no range fits the code" in result.stderr and not result.stdout


def test_an_untested_gcc_is_refused(export):
    assert "from 11 to 16" in export("afdo", DEMO, DEMO_DATA, "--gcc-version=17", status=2).stderr
