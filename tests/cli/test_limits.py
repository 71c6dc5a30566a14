"""The limits of docs/limits.md, inputs that once took quadratic time, and paths that could block.

Everything runs under a cap on processor time and, unless a sanitizer needs the room, on memory.
"""

import gzip
import json
import lzma
import os
import stat
import struct

import pytest

from support import ibs, specimens
from support.harness import DEMO, DEMO_DATA, Program, require_tool
from support.perfdata import BASIC, Branch, Context, Feature, Kind, Mode, Recording, Sample
from support.specimens import JIT, KERNEL, MODULE, TEXT
from support.tracepoints import add_event, common, format_text, tracing_data

MAX_EVENTS, MAX_TASK_CHANGES = 1 << 14, 1 << 24
WITH_ID = BASIC | Sample.IDENTIFIER


def has_sanitizer(bsdecode):
    program = bsdecode.path.read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


@pytest.fixture(scope="module")
def capped(bsdecode):
    """The seconds are many times what any of these needs, and less than the quadratic ones took."""
    is_sanitized = has_sanitizer(bsdecode)
    prlimit = Program(require_tool("prlimit"), bsdecode.home)

    def run(*words, megabytes=600, seconds=8, **options):
        caps = [f"--cpu={seconds * 8}"] if is_sanitized else [f"--cpu={seconds}",
                                                              f"--as={megabytes << 20}"]
        return prlimit(*caps, bsdecode.path, *words, "--jobs", 2, timeout=600, **options)
    return run


def test_the_wide_loops_need_no_avx512(bsdecode, tool, tmp_path):
    """valgrind's processor has AVX2, and stops at anything newer."""
    if has_sanitizer(bsdecode):
        pytest.skip("valgrind cannot run a sanitizer")
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    for _ in range(500):
        recording.sample(branches=[Branch(0x1000 - 32 * n, 0x1010 - 32 * n) for n in range(32)])
    # It cannot read all of clang's debug information.
    tool("objcopy")("--strip-debug", bsdecode.path, tmp_path / "bsdecode")
    done = tool("valgrind")("-q", "--tool=none", tmp_path / "bsdecode", "report", "--view=branches",
                            "--format=json", "--top=0", recording.write(tmp_path / "perf.data"))
    assert [row["count"] for row in done.json()["rows"]] == [500] * 32


def test_compressed_files_of_a_directory_get_no_thread_each(capped, tool, tmp_path):
    """Their stacks and rings would not fit the address space."""
    recording = Recording()
    recording.event("cycles", BASIC)
    for _ in range(500):
        recording.sample(ip=0x1000)
    folder = recording.write_directory(tmp_path / "perf.data", threads=1)
    tool("zstd")("-q", folder / "data.0", "-o", tmp_path / "packed")
    packed = (tmp_path / "packed").read_bytes()
    for thread in range(100):
        (folder / f"data.{thread}").write_bytes(
            struct.pack("<IHH", Kind.COMPRESSED, 0, 8 + len(packed)) + packed)
    assert capped("info", "--format=json", "--buffer=16K", folder).json()["samples"] == 50000


def info(capped, data):
    return capped("info", "--format", "json", "-", stdin=data).json()


def notes(facts):
    return {note["key"]: note.get("count") for note in facts["notes"]}


def with_events(names, fields=WITH_ID, **attr):
    recording = Recording()
    for name in names:
        recording.sample(recording.event(name, fields, **attr), ip=TEXT, counters=False)
    return recording


def test_one_event_too_many(capped):
    header, attr = (pipe := with_events(["cycles"]).pipe())[:16], pipe[16:16 + 8 + 128 + 8]
    data = header + attr * (MAX_EVENTS + 1)
    assert "more than 16384 events" in capped("info", "-", stdin=data, status=3).stderr


@pytest.fixture(scope="module")
def most_events(tmp_path_factory):
    """Half of them have the names that the other half would get as repeats."""
    half = MAX_EVENTS // 2
    recording = with_events([f"x#{half + 1 + number}" for number in range(half)] + ["x"] * half,
                            WITH_ID | Sample.BRANCH_STACK)
    return recording.write(tmp_path_factory.mktemp("events") / "perf.data")


@pytest.mark.parametrize("command", ["info", "dump", "script", "report", "report --format html",
                                     "report --view functions", "export --to folded --event x"])
def test_the_most_events(capped, most_events, command):
    lines = capped(*command.split(), most_events).stdout.count("\n")
    assert lines >= (MAX_EVENTS if command in ("info", "dump", "script") else 1)


def test_every_event_has_a_pmu_with_a_long_name_and_many_capabilities(capped):
    recording = with_events(["cycles"] * 8000, type=9)
    name = "n" * (1 << 20)
    recording.features.pmu_mappings({f"pmu{n}": 10 + n for n in range(9000)} | {name: 9})
    recording.features.pmu_caps({name: {f"branch_{n}": "1" for n in range(30256)}})
    facts = info(capped, recording.file())
    assert facts["samples"] == 8000
    assert notes(facts) == {"long_names": 2, "surplus_capabilities": 30000}


def test_a_pipe_repeats_features_that_concern_every_event(capped):
    recording = with_events(["cycles"] * MAX_EVENTS)
    recording.event_desc = False
    groups = struct.pack("<QIIII", Feature.GROUP_DESC, 1, 0, 0, MAX_EVENTS)
    simpleperf_names = struct.pack("<Q", 129) + b"event_type_info\0\0" * 3800
    encode = recording.encoder.record
    data = recording.pipe() + encode(Kind.HEADER_FEATURE, groups) * 600_000
    data += encode(Kind.HEADER_FEATURE, simpleperf_names) * 100
    assert info(capped, data)["samples"] == MAX_EVENTS


def test_many_tracepoint_events_share_the_last_of_many_formats(capped):
    recording = Recording(event_desc=False)
    for _ in range(4000):
        recording.sample(add_event(recording, "", 70000), raw=common(7) + bytes(4), counters=False)
    formats = [f"name: other\nID: {number}\n" for number in range(70000)]
    formats.append(format_text("wide", 70000, [(f"int f{n}", 8, 4, 1) for n in range(260)]))
    recording.features.tracing_data(tracing_data({"demo": formats}))
    facts = info(capped, recording.file())
    assert facts["samples"] == 4000 and "demo:wide" in str(facts)
    assert notes(facts)["tracepoint_unreadable_fields"] == 4000 * (4 + 260 - 256)


def test_many_kernel_modules_and_a_long_kallsyms(capped, tmp_path):
    count = 60_000
    recording = with_events(["cycles"])
    recording.mmap(KERNEL, 1 << 24, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
    lines = [f"{KERNEL:x} T _text"]
    for number in range(count):
        start = MODULE + 0x1000 * number
        recording.mmap(start, 0x1000, f"[m{number}]", pid=-1, mode=Mode.KERNEL)
        recording.sample(ip=start, mode=Mode.KERNEL)
        lines += [f"{start:x} t f{number}\t[m{number}]"] * (number % 2)
    (tmp_path / "kallsyms").write_text("\n".join(lines))
    result = capped("script", "-F", "ip,sym", "--kallsyms", tmp_path / "kallsyms", "-",
                    stdin=recording.file())
    assert result.stdout.split()[3::2] == [f"f{number}" if number % 2 else "[unknown]"
                                           for number in range(count)]


def test_many_mappings_in_ascending_order_each_of_another_file(capped):
    count = 40_000
    recording = with_events(["cycles"])
    for number in range(count):
        recording.mmap(JIT + 0x1000 * number, 0x1000, f"/gone/{number}")
    for number in range(count):
        recording.sample(ip=JIT + 0x1000 * number)
    result = capped("report", "--by", "dso", "--format", "csv", "-", stdin=recording.file())
    assert result.stdout.count("/gone/") == count


def repeated(tool, head, body, times):
    """zstd frames may simply follow each other."""
    return b"".join(tool("zstd")("-c", stdin=part).stdout_bytes * count
                    for part, count in ((head, 1), (body, times)))


def test_one_task_change_too_many(capped, tool):
    recording = Recording()
    recording.event("cycles", Sample.IP, flags={"sample_id_all": False})
    names = b"".join(recording.encoder.record(Kind.COMM, struct.pack("<II4s", tid, tid, b"a"))
                     for tid in range(256)) * 256
    data = repeated(tool, recording.pipe(), names, MAX_TASK_CHANGES // 256**2 + 1)
    result = capped("info", "-", stdin=data, status=3, megabytes=2000, seconds=20)
    assert "more than 16777216 mappings, forks, thread names" in result.stderr
    starved = capped("info", "-", stdin=data, status=3, megabytes=700, seconds=20).stderr
    assert "out of memory" in starved or starved == result.stderr


@pytest.mark.parametrize("inside", [False, True], ids=["wrapper", "records"])
def test_a_decompression_bomb(capped, tool, inside):
    data = repeated(tool, b"", bytes(1 << 25), 50)
    if inside:
        recording = with_events(["cycles"])
        recording.raw(Kind.COMPRESSED, data)
        data = recording.pipe()
    assert "expands more than 8192 times" in capped("info", "-", stdin=data, status=3).stderr


def with_ever_more_memory(bsdecode, words):
    """Runs until the command succeeds. A sanitizer can only limit the size of each block."""
    if has_sanitizer(bsdecode):
        options = "allocator_may_return_null=1:max_allocation_size_mb=1"
        yield Program(require_tool("env"), bsdecode.home)(
            f"ASAN_OPTIONS={options}:log_path=stdout", f"TSAN_OPTIONS={options}:log_path=stdout",
            bsdecode.path, "info", "-", stdin=lzma.compress(bytes(9)), status=None)
        yield bsdecode(*words)
        return
    prlimit = Program(require_tool("prlimit"), bsdecode.home)
    for kilobytes in range(512, 1 << 17, 128):
        # The loader, too, can run out.
        if (result := prlimit(f"--data={kilobytes << 10}", bsdecode.path, *words,
                              status=None)).status != 127:
            yield result
        if result.status == 0:
            return


@pytest.mark.parametrize("library", ["libdw", "jansson", "liblzma"])
def test_no_memory_inside_a_library(bsdecode, tmp_path, library):
    lines = ["report", "--by=line", "--format=json", "--jobs=1", "--binary", DEMO]
    report = bsdecode(*lines, DEMO_DATA).json()
    (saved := tmp_path / "saved.json").write_text(json.dumps({**report, "more": [{}] * 20000}))
    (packed := tmp_path / "packed").write_bytes(lzma.compress(DEMO_DATA.read_bytes(), preset=3))
    words = {"libdw": [*lines, DEMO_DATA], "jansson": ["diff", "--fail-above=1", saved, saved],
             "liblzma": [*lines, packed]}[library]
    *failures, success = with_ever_more_memory(bsdecode, words)
    assert {(each.status, each.stderr[:23]) for each in failures} == {
        (3, "bsdecode: out of memory")}
    assert success == bsdecode(*words)


def test_the_deepest_call_chain_is_whole(capped):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.sample(ip=TEXT, callchain=[Context.USER, *range(TEXT, TEXT + 8180)])
    data = recording.file()
    assert capped("export", "--to", "folded", "-", stdin=data).stdout.count(";") >= 8179
    assert capped("report", "--format", "html", "-", stdin=data).stdout.endswith("</html>\n")


def test_an_oprofile_trace_is_cut_and_counted(capped):
    trace_begin = 8
    data = ibs.words([*ibs.flush(), ibs.ESC, trace_begin, *[TEXT, 0] * 100_000])
    assert notes(info(capped, data))["oprofile_deep_trace"] == 100_000 - 512


def test_lines_of_any_length(capped, tmp_path):
    long = "x" * (16 << 20)
    assert info(capped, f"1500 1\n1600 2\n1200 0\n# {long}\n")["branches"] == 1
    (tmp_path / "perf-100.map").write_text(f"{JIT:x} 40 {long}\n")
    assert long in capped("script", "-F", "ip,sym", "--binary", tmp_path / "perf-100.map", "-",
                          stdin=specimens.mixed().file()).stdout


def make_device(path):
    """Like /dev/zero, and so endless. Without the right to make one, a link has to do."""
    try:
        os.mknod(path, stat.S_IFCHR | 0o600, os.stat("/dev/zero").st_rdev)
    except PermissionError:
        path.symlink_to("/dev/zero")


def make_socket(path):
    os.mknod(path, stat.S_IFSOCK | 0o600)


def make_sparse(path):
    with open(path, "wb") as file:
        file.write(b"\x7fELF")
        file.truncate(1 << 36)


HAZARDS = {
    "fifo": os.mkfifo,
    "device": make_device,
    "socket": make_socket,
    "directory": os.mkdir,
    "loop": lambda path: path.symlink_to(path),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(DEMO.read_bytes()[:5000]),
    "garbled": lambda path: path.write_bytes(DEMO.read_bytes()[:24] + b"\xff" * 5000),
    "compressed": lambda path: path.write_bytes(gzip.compress(bytes(1 << 20))[:-9]),
    "sparse": make_sparse,
}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_no_path_in_a_recording_blocks(capped, tmp_path, hazard):
    """A program, a module, a JIT map, the cache's files and a kcore are all the hazard."""
    recording = specimens.mixed()
    recording.mmap(MODULE, 0x1000, "/m.ko.gz", pid=-1, mode=Mode.KERNEL)
    recording.sample(ip=MODULE, mode=Mode.KERNEL, regs_user=[0, 0, 0])
    recording.features.build_id("[kernel.kallsyms]", b"\xab" * 20, Mode.KERNEL)
    directory = recording.write_directory(tmp_path / "perf.data")
    cached = f"cache/.build-id/ab/{'ab' * 19}"
    for name in ("opt/demo/demo", "m.ko.gz", "tmp/perf-100.map", f"{cached}/elf",
                 f"{cached}/kallsyms", "perf.data/kcore_dir/kcore", "perf.data/kcore_dir/kallsyms"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        HAZARDS[hazard](tmp_path / name)
    result = capped("script", "-F", "ip,sym,srcline", "-G", "--symfs", tmp_path, "--buildid-dir",
                    tmp_path / "cache", directory)
    assert result.stdout.count("[unknown]") == 13


@pytest.mark.parametrize("hazard", ["fifo", "device"])
def test_no_file_of_a_directory_or_debug_link_blocks(capped, tool, tmp_path, hazard):
    directory = specimens.mixed().write_directory(tmp_path / "perf.data")
    HAZARDS[hazard](directory / "data.2")
    (link := tmp_path / "demo.debug").write_bytes(b"debug")
    tool("objcopy")("--strip-debug", f"--add-gnu-debuglink={link}", DEMO, tmp_path / "demo")
    link.unlink()
    HAZARDS[hazard](link)
    result = capped("report", "--by", "line", "--binary", tmp_path / "demo", directory)
    assert "data.2" in result.stderr and "fibonacci" in result.stdout
