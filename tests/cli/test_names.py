"""Code that is replaced, moved, stripped, generated or in the kernel gets its own name, or none."""

import json
import lzma
import os
import re
import shutil
import socket
import struct
import subprocess
import time
import urllib.request

import pytest

from support.harness import TESTDATA, require_tool
from support.naming import (BASE, V8_PADDING, Jitdump, addresses, archive, build, new_recording,
                            run, sampled, simpleperf_files)
from support.perfdata import PID, Branch, Context, Mode, Sample
from support.trace import build_id

KERNEL = 0xffffffff9a000000
MODULE = 0xffffffffc0400000
HUGE = 1 << 21
SECOND = 10**9


@pytest.fixture
def report(bsdecode, tmp_path):
    """The rows of `functions`, and the warnings by key."""
    def rows(recording, *options, **how):
        path = recording.write(tmp_path / "perf.data")
        result = bsdecode("report", "--view", "functions", "--format", "json", "--top", 0,
                          *options, path, **how).json()
        return result["rows"], {note["key"]: note["message"] for note in result["notes"]}
    return rows


@pytest.fixture
def hot(report):
    """Samples by name, and the warnings by key."""
    def counts(*args, **how):
        rows, notes = report(*args, **how)
        names = {row.get("symbol") for row in rows}
        return {name: sum(row["samples"] for row in rows if row.get("symbol") == name)
                for name in names}, notes
    return counts


@pytest.fixture
def lines(report):
    def run_report(recording, *options):
        rows, notes = report(recording, "--by", "line", *options)
        return {row.get("line"): row["samples"] for row in rows}, notes
    return run_report


@pytest.fixture
def app(tmp_path):
    return tmp_path / "app"


@pytest.fixture
def at(app):
    return build(app)


def test_two_builds_at_one_path(app, at, hot, bsdecode, tmp_path):
    recording = new_recording(fields=Sample.BRANCH_STACK)
    for pid, count in (1, 3), (2, 5):
        recording.mmap2(BASE, 1 << 20, str(app), inode=10 + pid, pid=pid)
        for _ in range(count):
            recording.sample(ip=BASE + at["beta"], pid=pid,
                             branches=[Branch(BASE + at["alpha"], BASE + at["beta"])])
    recording.features.build_id(str(app), build_id(app))
    names, notes = hot(recording)
    assert names == {None: 3, "beta": 5}
    assert str(app) in notes["replaced_files"]
    profile = bsdecode("export", "--to", "bolt", "--binary", app, tmp_path / "perf.data").stdout
    assert re.findall(r"^B \w+ \w+ (\d+)", profile, re.M) == ["5"]


def test_this_machine_knows_which_build_is_at_the_path(app, at, hot, tmp_path):
    other = tmp_path / "other"
    other_at = build(other, "-Dbeta=gamma")
    recording = new_recording(here=True)
    for pid, file in (1, app), (2, other):
        recording.mmap2(BASE, 1 << 20, str(app), inode=file.stat().st_ino, pid=pid)
        recording.sample(ip=BASE + other_at["gamma"], pid=pid)
    assert hot(recording)[0] == {"beta": 1, None: 1}
    assert hot(recording, "--binary", other)[0] == {"beta": 1, "gamma": 1}


def test_a_build_id_on_some_mappings_is_one_module(app, at, report):
    recording = sampled(app, [at["alpha"]], build_id=build_id(app))
    recording.mmap2(BASE, 1 << 20, str(app), pid=2)
    recording.sample(ip=BASE + at["alpha"], pid=2)
    assert [(row["symbol"], row["samples"]) for row in report(recording)[0]] == [("alpha", 2)]


@pytest.mark.parametrize("moved, newer, name", [
    (False, False, "beta"), (True, False, "beta"), (False, True, "beta"), (True, True, None)])
def test_a_file_that_changed_after_the_recording(moved, newer, name, app, at, hot, tmp_path):
    inode = app.stat().st_ino + moved
    os.utime(app, (0, time.time() + 3600 * newer))
    recording = sampled(app, [at["beta"]], here=True, inode=inode)
    names, notes = hot(recording)
    assert (names, "changed_files" in notes) == ({name: 1}, moved or newer)
    assert hot(recording, "--binary", app) == ({"beta": 1}, {})
    assert hot(recording, "--symfs", "/") == ({"beta": 1}, {})
    assert hot(sampled(app, [at["beta"]], inode=inode)) == ({"beta": 1}, {})


@pytest.mark.parametrize("names", [("old", "new"), ("new", "old")])
def test_recordings_from_before_and_after_a_rebuild(names, app, at, bsdecode, tmp_path):
    inode = app.stat().st_ino
    sampled(app, [at["alpha"]] * 3, here=True, inode=inode + 1).write(tmp_path / "old")
    os.utime(tmp_path / "old", (0, time.time() - 3600))
    sampled(app, [at["beta"]], here=True, inode=inode).write(tmp_path / "new")
    result = bsdecode("report", "--view", "functions", "--format", "json", *names, cwd=tmp_path)
    assert [(row.get("symbol"), row["samples"]) for row in result.json()["rows"]] == [
        (None, 3), ("beta", 1)]
    assert "newer than the recording" in result.stderr


@pytest.mark.parametrize("during", [True, False])
def test_a_program_that_was_replaced_before_perf_read_its_id(during, app, at, hot, tmp_path):
    recording = sampled(app, [at["beta"]], here=True, inode=app.stat().st_ino)
    recording.features.build_id(str(app), build_id(app))
    steps = [(tmp_path / "perf.data").touch,
             lambda: os.replace(shutil.copy(app, tmp_path / "next"), app)]
    for step in steps if during else reversed(steps):
        step()
        time.sleep(0.05)
    if run("stat", "-c", "%W", app).strip() == "0":
        pytest.skip("this file system has no birth times")
    names, notes = hot(recording)
    assert (names, "replaced_files" in notes) == ({None if during else "beta": 1}, during)


@pytest.mark.parametrize("kind", ["apk", "jitdump"])
def test_an_apk_or_a_jitdump_that_was_replaced(kind, app, at, hot, tmp_path):
    if kind == "apk":
        path, start = tmp_path / "base.apk", BASE
        path.write_bytes(archive({"lib/libapp.so": app.read_bytes()}))
        address = BASE + path.read_bytes().index(b"\x7fELF") + at["beta"]
    else:
        path, start, address, dump = tmp_path / "jit-1.dump", 2 * BASE, BASE, Jitdump()
        dump.load(0, BASE, "beta", 1)
        path.write_bytes(dump.data)

    def recorded(*inodes):
        recording = new_recording(here=True, clockid=1)
        for pid, inode in enumerate(inodes, 1):
            recording.mmap2(start, 1 << 20, str(path), inode=inode, pid=pid)
            recording.sample(ip=address, pid=pid)
        return recording

    inode = path.stat().st_ino
    names, notes = hot(recorded(inode + 1, inode))
    assert names == {None: 1, "beta": 1}
    os.utime(path, (0, time.time() + 3600))
    names, notes = hot(recorded(inode + 1))
    assert names == {None: 1}
    assert hot(recorded(inode + 1), "--binary", path)[0] == {"beta": 1}
    names, notes = hot(recorded(inode))
    assert (names, "changed_files" in notes) == ({"beta": 1}, kind == "apk")


def test_a_cut_file_is_said_to_be_cut(app, at, hot):
    size = app.stat().st_size
    os.truncate(app, size - 100)
    message = hot(sampled(app, [at["beta"]]))[1]["unusable_symbol_files"]
    assert f"{app}: offset {size - 100:#x}: the file is cut short" in message
    assert f"{size} bytes" in message


def test_hypervisor_samples_are_not_in_the_process(app, at, hot):
    recording = sampled(app, [at["alpha"]])
    recording.sample(ip=BASE + at["beta"], mode=Mode.HYPERVISOR)
    assert hot(recording)[0] == {"alpha": 1, None: 1}


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_discarded_code_takes_no_lines(version, app, lines):
    source = ("volatile int v;\nint main(void) { v = 1; v = 2; v = 3; v = 4; return v; }\n"
              "void dead(void) {\n" + "v += 3;\n" * 1000 + "}\n")
    found = build(app, version, "-ffunction-sections", "-Wl,--gc-sections", source=source)
    assert "dead" not in found
    assert lines(sampled(app, range(found["main"], found["main"] + 40)))[0] == {"app.c:2": 40}


def running_kernel():
    """The addresses in /proc/kallsyms, which are all 0 for a user who may not see them."""
    with open("/proc/kallsyms") as kallsyms:
        return {name: int(address, 16) for address, _, name, *_ in map(str.split, kallsyms)}


@pytest.mark.parametrize("here, slide", [(True, 0), (True, HUGE), (False, 0)])
def test_the_running_kernel_serves_only_its_own_boot(here, slide, hot):
    kernel = running_kernel()
    text = (kernel["_text"] or KERNEL) + slide
    recording = new_recording(here)
    recording.mmap(text, 1 << 26, "[kernel.kallsyms]_text", text, pid=-1, mode=Mode.KERNEL)
    recording.sample(ip=text + kernel["schedule"] - kernel["_text"], mode=Mode.KERNEL)
    is_running = here and not slide and kernel["_text"]
    assert hot(recording)[0] == {"schedule" if is_running else None: 1}


@pytest.mark.parametrize("options", ["-z -o p.data", "--buildid-mmap -o p.data", "-o - >p.data"])
def test_stacks_go_through_the_running_vdso(options, app, bsdecode, tool, tmp_path):
    build(app, source="#include <time.h>\nint main(void) { struct timespec t;\n"
          "for (int i = 0; i < 4000000; i++) clock_gettime(CLOCK_MONOTONIC, &t); }")
    require_tool("perf")
    tool("sh")("-c", f"perf record -q -F 500 -e cpu-clock:u --call-graph dwarf {options} ./app",
               cwd=tmp_path)
    stacks = bsdecode("script", "-F", "ip,sym,dso", "-i", tmp_path / "p.data").stdout.split("\n\n")
    through = [stack for stack in stacks if "[vdso]" in stack]
    assert through and all(" main " in stack for stack in through)


def test_bpf_programs_have_their_ksymbol_names(hot):
    recording = new_recording()
    recording.kernel_record(17, struct.pack("<QIHH", MODULE, 0x40, 1, 0) + b"bpf_prog_1_drop\0",
                            mode=Mode.KERNEL)
    for offset in 0, 0x3f, 0x40:
        recording.sample(ip=MODULE + offset, mode=Mode.KERNEL)
    assert hot(recording)[0] == {"bpf_prog_1_drop": 2, None: 1}


@pytest.mark.parametrize("flags", [
    "--target=x86_64-linux-gnu", "--target=x86_64-linux-gnu -gz=zlib -gdwarf-4",
    "--target=aarch64-linux-gnu", "--target=powerpc64-linux-gnu -mabi=elfv2"])
def test_a_module_in_xz_has_names_and_lines(flags, report, hot, tool, tmp_path):
    source, plain, packed = (tmp_path / name for name in ("drv.c", "drv.ko", "drv.ko.xz"))
    source.write_text('__attribute__((section(".init.text"))) int start(int n) { return n + 9; }\n'
                      "int first(int n) { return n * 3; }\nint second(int n) { return n * 5; }\n")
    tool("clang")(*flags.split(), "-c", "-g", "-O1", source, "-o", plain)
    packed.write_bytes(lzma.compress(plain.read_bytes(), check=lzma.CHECK_CRC32))
    found = re.findall(r"^(\w+) T (first|second)$", tool("llvm-nm")(plain).stdout, re.M)
    recording = new_recording()
    recording.mmap(MODULE, 0x1000, str(packed), pid=-1, mode=Mode.KERNEL)
    for address, _ in found:
        recording.sample(ip=MODULE + int(address, 16), mode=Mode.KERNEL)
    rows, _ = report(recording, "--by", "line")
    assert sorted((row["symbol"], row["line"]) for row in rows) == [
        ("first", "drv.c:2"), ("second", "drv.c:3")]
    os.truncate(packed, 200)
    assert "the xz data is cut short" in hot(recording)[1]["unusable_symbol_files"]


@pytest.mark.parametrize("kind", ["module", "huge pages", "java", "two builds"])
def test_a_first_revision_baseline_is_read_under_its_own_rules(kind, app, at, bsdecode, tmp_path):
    recording, dso, offset, more = new_recording(), str(app), at["beta"], {}
    if kind == "module":
        run("gcc", "-c", app.with_suffix(".c"), "-o", app)
        dso, offset = f"{app}.ko.xz", 4
        (tmp_path / "app.ko.xz").write_bytes(lzma.compress(app.read_bytes()))
        recording.mmap(BASE, 0x1000, dso, pid=-1, mode=Mode.KERNEL)
    else:
        recording.mmap2(BASE, HUGE, dso)
    if kind in ("huge pages", "java"):
        recording.mmap2(BASE, HUGE if kind == "huge pages" else 0x2000, "//anon")
        dso = f"/tmp/perf-{PID}.map"
    if kind == "java":
        (tmp_path / "tmp").mkdir()
        jit_map(tmp_path / dso[1:], (offset, 8, "La/B;f()V"))
        more = {"symbol": "La/B;f()V"}
    recording.sample(ip=BASE + offset)
    if kind == "two builds":
        recording.mmap2(BASE, HUGE, dso, inode=2)
        more = {"symbol": "beta"}
    row = {"event": "cycles", "samples": 1, "period": 1000, "dso": dso,
           "offset": hex(offset + BASE * dso.endswith(".map")), **more}
    totals = {"event": "cycles", "rows": 1, "weight": 1000, "observations": 1, "independent": 1}
    (tmp_path / "old.json").write_text(json.dumps({
        "schema": 1, "view": "functions", "keys": ["dso", "offset"], "weight": "period",
        "observations": "samples", "totals": [totals], "rows": [row]}))
    options = ["--symfs", tmp_path] if kind == "java" else []
    (now,) = bsdecode("diff", "--format", "json", *options, tmp_path / "old.json",
                      recording.write(tmp_path / "perf.data")).json()["rows"]
    assert (now["dso"], now.get("symbol")) == (dso, more.get("symbol"))
    assert "no symbols for" not in bsdecode("diff", *options, tmp_path / "old.json",
                                            tmp_path / "perf.data").stdout


def test_mini_debug_info(app, at, hot, tmp_path):
    mini, packed = tmp_path / "mini", tmp_path / "mini.xz"
    run("objcopy", "--only-keep-debug", app, mini)
    run("strip", app)
    packed.write_bytes(lzma.compress(mini.read_bytes()))
    run("objcopy", f"--add-section=.gnu_debugdata={packed}", app)
    assert hot(sampled(app, [at["beta"]])) == ({"beta": 1}, {})
    os.truncate(packed, 100)
    run("objcopy", f"--update-section=.gnu_debugdata={packed}", app)
    names, notes = hot(sampled(app, [at["beta"]]))
    assert names == {None: 1} and ".gnu_debugdata" in notes["unusable_symbol_files"]


def test_zstd_debug_sections(app, at, lines):
    run("objcopy", "--compress-debug-sections=zstd", app)
    assert lines(sampled(app, [at["beta"]])) == ({"app.c:3": 1}, {})
    app.write_bytes(app.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"junk"))
    found, notes = lines(sampled(app, [at["beta"]]))
    assert found == {None: 1} and str(app) in notes["broken_debug_info"]


def test_stripped_go_has_the_names_and_lines_that_go_gives(report, tool, tmp_path):
    # The formatter comes with the compiler, which spares the test a build.
    root = tool("go")("env", "GOROOT").stdout.strip()
    binary = shutil.copy(f"{root}/bin/gofmt", tmp_path)
    run("strip", binary)
    offset, start, size = (int(word, 16) for word in re.search(
        r"LOAD +(\w+) (\w+) \w+ (\w+) .* R E", run("readelf", "-lW", binary)).groups())
    places = range(start + 0x2000, start + size - 0x2000, 4099)
    answers = tool("go")("tool", "addr2line", binary,
                         stdin="".join(f"{place:x}\n" for place in places)).stdout.splitlines()
    expected = {place: (name, os.path.basename(line))
                for place, name, line in zip(places, answers[::2], answers[1::2])
                if not line.endswith((":-1", ":0"))}
    rows, _ = report(sampled(binary, [place - start + offset for place in expected]),
                     "--by", "instruction")
    assert len(expected) > 100
    assert {int(row["address"], 16): (row["symbol"], row["line"]) for row in rows} == expected


@pytest.mark.parametrize("before, name", [(0, "main.main"), (0x100, None)])
def test_a_go_table_that_does_not_say_where_its_code_starts(before, name, hot, tool, tmp_path):
    binary = tmp_path / "gofmt"
    shutil.copy(f"{tool('go')('env', 'GOROOT').stdout.strip()}/bin/gofmt", binary)
    run("strip", binary)
    sections = run("readelf", "-SW", binary)
    (text, offset, size), (_, table, _) = (
        [int(word, 16) for word in re.search(rf" {section} +\w+ +(\w+) (\w+) (\w+)",
                                             sections).groups()]
        for section in (".text", ".gopclntab"))
    places = range(text, text + size, 16)
    answers = tool("go")("tool", "addr2line", binary,
                         stdin="".join(f"{place:x}\n" for place in places)).stdout.splitlines()
    main = places[answers[::2].index("main.main")]
    elf = bytearray(binary.read_bytes())
    elf[table + 24:table + 32] = bytes(8)
    # As if an external linker had put C's start-up code first.
    binary.write_bytes(elf.replace(struct.pack("<3Q", text, offset, size), struct.pack(
        "<3Q", text - before, offset - before, size + before)))
    assert hot(sampled(binary, [main - text + offset]))[0] == {name: 1}


@pytest.mark.parametrize("feature", [128, 132])
def test_symbols_that_simpleperf_stored(feature, hot):
    recording = sampled("/system/lib/libx.so", [0x103f, 0x1040, 0x105f, 0x1060])
    recording.features.raw(feature, simpleperf_files(second_form=feature == 132))
    assert hot(recording) == ({"x::run": 2, None: 2}, {})
    recording.mmap2(BASE, 1 << 20, "/system/lib/libx.so", inode=99)
    recording.sample(ip=BASE + 0x1040)
    assert hot(recording)[0] == {"x::run": 1, None: 4}


def test_a_real_simpleperf_file_is_named_throughout(bsdecode, corpus):
    path = corpus / "simpleperf" / "perf_with_trace_offcpu_v2.data"
    rows = bsdecode("report", "--view", "functions", "--format", "json", "--top", 0,
                    path).json()["rows"]
    assert any(row.get("symbol", "").startswith("art::") for row in rows)
    generated = [row for row in rows if "jit_app_cache" in row["dso"]]
    assert generated and all("symbol" in row for row in generated)


def test_libraries_inside_an_apk(app, at, hot, tmp_path):
    apk, entry = tmp_path / "base.apk", "lib/x86_64/libapp.so"
    apk.write_bytes(archive({"classes.dex": b"dex" * 99, entry: app.read_bytes()}))
    offset = apk.read_bytes().index(b"\x7fELF")
    assert hot(sampled(apk, [offset + at["beta"]])) == ({"beta": 1}, {})
    recording = sampled(f"/data/app/base.apk!/{entry}", [at["alpha"]], build_id=build_id(app))
    assert hot(recording, "--binary", apk) == ({"alpha": 1}, {})
    recording = sampled(f"{apk}!/{entry}", [at["alpha"]], build_id=b"other build")
    assert hot(recording)[0] == {None: 1}


@pytest.mark.parametrize("flags", ["", "-fexceptions -m32 -nostdlib -Wl,-emain"])
def test_stripped_code_is_grouped_by_function(flags, app, report, bsdecode, tmp_path):
    found = build(app, *flags.split())
    run("strip", app)
    rows, _ = report(sampled(app, [found[name] + offset for name in ("alpha", "beta")
                                   for offset in (0, 5, 11)]))
    assert sorted((int(row["address"], 16), row["samples"], row.get("symbol")) for row in rows) == [
        (found["alpha"], 3, None), (found["beta"], 3, None)]
    text = bsdecode("report", "--view", "functions", tmp_path / "perf.data").stdout
    assert f"app+{found['beta']:#x}" in text


@pytest.mark.parametrize("command", [
    "script", "script -F ip,sym,symoff,srcline,brstacksym", "dump", "dump --format jsonl", "report",
    "report --format html", "report --view tree", "report --view callers --symbol demo+0x10af",
    "report --view paths", "report --view loops", "report --view calls", "annotate",
    "export --to pprof", "export --to folded", "export --to trace"])
def test_every_command_takes_functions_that_have_no_name(command, bsdecode, tmp_path):
    run("strip", "-o", tmp_path / "demo", TESTDATA / "demo" / "demo")
    result = bsdecode(*command.split(), "--binary", tmp_path / "demo",
                      "-i", TESTDATA / "demo" / "demo.data")
    assert result.stdout and "(null)" not in result.stdout


def test_a_baseline_of_a_stripped_program_from_the_first_release(bsdecode, tmp_path):
    stripped = tmp_path / "demo"
    run("strip", "-o", stripped, TESTDATA / "demo" / "demo")
    baseline = TESTDATA / "reports" / "stripped" / "functions.json"
    words = ("--binary", stripped, TESTDATA / "demo" / "demo.data")
    bsdecode("diff", "--fail-above", "0.01", baseline, *words)
    now = bsdecode("report", "--view", "functions", "--format", "json", "--top", 0, *words).json()
    assert len(now["rows"]) < baseline.read_text().count('"samples"') / 2


@pytest.fixture
def served(app, at, tmp_path):
    """Debian's debuginfod on loopback, with `app`, which is then gone from its path."""
    (tmp_path / "served").mkdir()
    identity = build_id(shutil.copy(app, tmp_path / "served"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        [require_tool("debuginfod"), "-p", str(port), "-d", ":memory:", "-F", tmp_path / "served"],
        stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL, env={})
    url = f"http://127.0.0.1:{port}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        for _ in range(300):
            try:
                opener.open(f"{url}/buildid/{identity.hex()}/debuginfo").close()
                break
            except OSError:
                time.sleep(0.1)
        yield url
    finally:
        server.kill()
        server.wait()


def servers(url, tmp_path):
    return {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
            "DEBUGINFOD_TIMEOUT": "1", "DEBUGINFOD_RETRY_LIMIT": "0", "no_proxy": "127.0.0.1"}


def test_debuginfod_is_asked_only_with_its_flag(served, app, at, hot, tmp_path):
    recording = sampled(app, [at["beta"]], build_id=build_id(app))
    env = servers(served, tmp_path)
    run("strip", app)
    assert hot(recording, env=env)[0] == {None: 1}
    assert not (tmp_path / "cache").exists()
    assert hot(recording, "--debuginfod", env=env) == ({"beta": 1}, {})
    app.unlink()
    assert hot(recording, "--debuginfod", env=env) == ({"beta": 1}, {})
    names, notes = hot(sampled(app, [0], build_id=b"unknown"), "--debuginfod", env=env)
    assert (names, list(notes)) == ({None: 1}, ["missing_symbols"])


@pytest.mark.parametrize("listens", [False, True], ids=["down", "silent"])
def test_a_failing_debuginfod_is_asked_once(listens, hot, tmp_path):
    recording = new_recording()
    for number in range(1, 200):
        recording.mmap2(BASE * number, 4096, f"/gone/{number}", build_id=bytes([number] * 20))
        recording.sample(ip=BASE * number)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        env = servers(f"http://127.0.0.1:{server.getsockname()[1]}", tmp_path)
        names, notes = hot(recording, "--debuginfod", env=env, timeout=60)
    assert names == {None: 199} and "debuginfod_failed" in notes


def test_debuginfod_needs_a_server(bsdecode):
    assert "DEBUGINFOD_URLS" in bsdecode("report", "--debuginfod", status=2).stderr


def with_dump(tmp_path, dump, monotonic=True, **attr):
    path = tmp_path / "jit-7.dump"
    path.write_bytes(dump.data)
    recording = new_recording(clockid=int(monotonic), **attr)
    recording.mmap2(BASE - 4096, 4096, str(path))
    recording.mmap2(BASE, 0x10000, "//anon")
    return recording


@pytest.mark.parametrize("order", "<>")
def test_jitdump_names_code_by_time(order, hot, tmp_path):
    dump = Jitdump(order)
    dump.load(2 * SECOND, BASE, "old", 1)
    dump.record(4, 0, "QQQ", 0, 0, 0)
    dump.move(4 * SECOND, BASE, BASE + 0x1000, 1)
    dump.load(4 * SECOND, BASE, "Lapp/Main;run([BI)V", 2)

    def recorded(monotonic):
        recording = with_dump(tmp_path, dump, monotonic)
        recording.sample(ip=BASE + 8, time=3 * SECOND)
        recording.mmap2(BASE, 0x10000, "//anon", time=5 * SECOND)
        for address in BASE + 8, BASE + 63, BASE + 64, BASE + 0x1008:
            recording.sample(ip=address)
        return recording

    assert hot(recorded(True))[0] == {"old": 2, "app.Main.run(byte[], int)": 2, None: 1}
    names, notes = hot(recorded(False))
    assert names == {"old": 1, "app.Main.run(byte[], int)": 3, None: 1}
    assert "-k mono" in notes["untimed_jit_code"]
    dump.data = dump.data[:-1]
    names, notes = hot(recorded(True))
    assert "old" in names and "jit-7.dump" in notes["damaged_jitdump"]


@pytest.mark.parametrize("monotonic", [True, False])
def test_each_process_keeps_its_own_jitdump(monotonic, hot, tmp_path):
    parent, child = Jitdump(), Jitdump()
    parent.load(SECOND, BASE, "of_parent", 1)
    child.load(4 * SECOND, BASE, "of_child", 1)
    (tmp_path / "jit-8.dump").write_bytes(child.data)
    recording = with_dump(tmp_path, parent, monotonic)
    recording.fork(PID, pid=8, time=2 * SECOND)
    recording.mmap2(BASE - 4096, 4096, str(tmp_path / "jit-8.dump"), pid=8, time=3 * SECOND)
    recording.sample(ip=BASE, pid=8, time=5 * SECOND)
    recording.sample(ip=BASE, time=5 * SECOND)
    # Another process gets the child's pid.
    recording.fork(1, pid=8, time=6 * SECOND)
    recording.mmap2(BASE, 4096, "//anon", pid=8, time=7 * SECOND)
    recording.sample(ip=BASE, pid=8, time=8 * SECOND)
    assert hot(recording)[0] == {"of_parent": 1, "of_child": 1, None: 1}


@pytest.mark.parametrize("padding, shift", [(0, 0), (V8_PADDING, 0x40)])
def test_jitdump_lines(padding, shift, lines, tmp_path):
    dump = Jitdump(padding=padding)
    dump.lines(BASE, (BASE + shift, 10, b"/src/a.js"), (BASE + shift + 16, 12, b"\xff"),
               (BASE + shift + 32, 13, b"\xca\xc4"))
    dump.load(0, BASE, "f", 1)
    recording = with_dump(tmp_path, dump)
    for offset in 0, 15, 16, 32:
        recording.sample(ip=BASE + offset)
    assert lines(recording) == ({"a.js:10": 2, "a.js:12": 1, None: 1}, {})


def test_annotate_reads_the_code_in_a_jitdump(bsdecode, tmp_path):
    dump = Jitdump()
    dump.load(0, BASE, "twice", 1, code=bytes.fromhex("01ff c3"))
    recording = with_dump(tmp_path, dump)
    recording.sample(ip=BASE + 2)
    rows = bsdecode("annotate", "twice", "--format", "json", "-i",
                    recording.write(tmp_path / "perf.data")).json()["rows"]
    assert [(int(row["address"], 16), row["instruction"][:3]) for row in rows] == [
        (BASE, "add"), (BASE + 2, "ret")]


def test_annotate_takes_a_function_that_has_only_bounds(app, at, bsdecode, tmp_path):
    run("strip", app)
    path = sampled(app, [at["beta"] + 5]).write(tmp_path / "perf.data")
    rows = bsdecode("annotate", "--format", "json", "-i", path).json()["rows"]
    assert int(rows[0]["address"], 16) == at["beta"] and rows[-1]["instruction"].startswith("ret")


def test_node_is_named_from_its_jitdump(bsdecode, perf, tmp_path):
    (tmp_path / "spin.js").write_text(
        "function spin(n) {\n  let s = 0;\n  for (let i = 0; i < n; i++) s = (s * 31 + i) | 0;\n"
        "  return s;\n}\nfor (let i = 0; i < 3000; i++) spin(100000);\n")
    perf("record", "-q", "-N", "-o", "perf.data", "-k", "mono", "-e", "cpu-clock:u", "-F", 500,
         require_tool("node"), "--perf-prof", "spin.js", cwd=tmp_path)
    row = bsdecode("report", "--view", "functions", "--by", "line", "--format", "json",
                   cwd=tmp_path).json()["rows"][0]
    # node at times garbles the path, and then there is no line.
    assert "spin" in row["symbol"] and row.get("line", ":3").endswith(":3")


def jit_samples(offsets, name="//anon"):
    recording = new_recording()
    recording.mmap2(BASE, 0x10000, name)
    for offset in offsets:
        recording.sample(ip=BASE + offset)
    return recording


def jit_map(path, *entries):
    path.write_text("".join(f"{BASE + start:x} {size:x} {name}\n" for start, size, name in entries))
    return path


def test_the_later_line_of_a_map_wins(hot, tmp_path):
    path = jit_map(tmp_path / f"perf-{PID}.map", (0x40, 0x40, "freed"), (0, 0x100, "wide"),
                   (0x80, 0x10, "inner"), (0x200, 8, "alone"), (0x200, 8, "alone"))
    names, notes = hot(jit_samples([0, 0x50, 0x80, 0x90, 0x100, 0x200]), "--binary", path)
    assert names == {"wide": 3, "inner": 1, None: 1, "alone": 1}
    assert ": 2 (" in notes["overlapping_jit_symbols"]


def test_code_in_a_memfd_and_a_map_from_a_container(hot, tmp_path):
    path = jit_map(tmp_path / "perf-7.map", (0, 0x100, "handle"))
    recording = jit_samples([8], "/memfd:doublemapper (deleted)")
    assert hot(recording, "--binary", path) == ({"handle": 1}, {})
    recording.mmap2(BASE, 0x10000, "//anon", pid=PID + 1)
    names, notes = hot(recording, "--binary", path)
    assert names == {None: 1} and "unmatched_binary" in notes


@pytest.mark.parametrize("raw, shown", [
    ("Ljava/lang/StringLatin1;equals([B[B)Z", "java.lang.StringLatin1.equals(byte[], byte[])"),
    ("La/B$C;match(La/D;I[[La/E;)Z", "a.B$C.match(a.D, int, a.E[][])"),
    ("Ljava/lang/Object;<init>()V", "java.lang.Object<init>()"),
    ("camlStdlib__bytes__$2b$2b_2205", "Stdlib.bytes.++_2205"),
    ("LazyCompile:*f; (x)", "LazyCompile:*f; (x)"), ("La/B;f([", "La/B;f(["),
    ("caml_alloc", "caml_alloc"),
])
def test_java_and_ocaml_names(raw, shown, hot, tmp_path):
    path = jit_map(tmp_path / f"perf-{PID}.map", (0, 8, raw))
    assert hot(jit_samples([0]), "--binary", path)[0] == {shown: 1}
    assert hot(jit_samples([0]), "--binary", path, "--no-demangle")[0] == {raw: 1}


@pytest.mark.parametrize("mappings, name", [
    ([(0, HUGE, "app"), (0x1000, 0x1000, "/anon_hugepage (deleted)")], "beta"),
    ([(0x1000, 0x1000, "app"), (0, HUGE, "//anon")], "beta"),
    ([(0, HUGE, "/anon_hugepage"), (HUGE, 0x1000, "app")], "beta"),
    ([(0, 0x1000, "app"), (0x1000, HUGE, "/anon_hugepage")], "beta"),
    ([(0, HUGE, "app"), (0x1000, 0x1000, "//anon")], None),
    ([(0, 0x2000, "app"), (0, 64 * HUGE, "//anon")], None),
])
def test_code_on_huge_pages_keeps_its_file(mappings, name, app, at, hot):
    recording = new_recording()
    for start, size, path in mappings:
        recording.mmap2(BASE + start, size, str(app) if path == "app" else path, start)
    recording.sample(ip=BASE + at["beta"])
    assert hot(recording)[0] == {name: 1}


def test_jitted_files_without_program_headers(lines, report, tmp_path):
    library = tmp_path / "method.so"
    build(library, "-shared", "-nostdlib", source="\nint method(int n) { return n + 1; }\n")
    elf, offset = bytearray(library.read_bytes()), addresses(library)["method"]
    elf[32:40], elf[56:58] = bytes(8), bytes(2)
    recording = new_recording()
    for number in range(50):
        (tmp_path / f"jitted-1-{number}.so").write_bytes(elf)
        recording.mmap2(BASE + 64 * number, 4, f"{tmp_path}/jitted-1-{number}.so", offset)
        recording.sample(ip=BASE + 64 * number)
    rows, _ = report(recording)
    assert [(row["symbol"], int(row["address"], 16)) for row in rows] == [("method", offset)] * 50
    assert [row["line"] for row in report(recording, "--by", "line")[0]] == ["method.c:2"] * 50


@pytest.mark.parametrize("protection, frames", [("r-x", 2), ("rw-", 1)])
def test_a_return_address_in_data_ends_the_stack(protection, frames, app, at, bsdecode, tmp_path):
    recording = new_recording(fields=Sample.CALLCHAIN | Sample.REGS_USER | Sample.STACK_USER,
                              regs_user=0x1c0, stack_user=8)
    recording.features.arch("x86_64")
    recording.mmap2(BASE, 1 << 20, str(app))
    recording.mmap2(2 * BASE, 4096, "//anon", prot=protection)
    recording.sample(ip=BASE + at["beta"], regs_user=[0, 0x7000, BASE + at["beta"]],
                     callchain=[Context.KERNEL], stack_user=struct.pack("<Q", 2 * BASE + 8))
    text = bsdecode("script", "-F", "ip", "-i", recording.write(tmp_path / "perf.data")).stdout
    assert len(text.split()) == frames


@pytest.mark.parametrize("name, frames", [("runtime.other", 3), ("runtime.systemstack.abi0", 2)])
def test_a_stack_ends_where_go_switches_stacks(name, frames, app, bsdecode, tmp_path):
    found = build(app, "-nostdlib", "-Wl,-eleaf", source=f"""
        __attribute__((section(".go.buildinfo"))) const char info[] = "go";
        int outer(int n) __asm__("{name}"); int outer(int n) {{ return n + 1; }}
        int leaf(int n) {{ return n + 2; }}""")
    recording = new_recording(fields=Sample.CALLCHAIN | Sample.REGS_USER | Sample.STACK_USER,
                              regs_user=0x1c0, stack_user=16)
    recording.features.arch("x86_64")
    recording.mmap2(BASE, 1 << 20, str(app))
    leaf = BASE + found["leaf"]
    recording.sample(ip=leaf, regs_user=[0, 0x7000, leaf], callchain=[Context.KERNEL],
                     stack_user=struct.pack("<QQ", BASE + found[name] + 1, leaf + 1))
    text = bsdecode("script", "-F", "ip", "-i", recording.write(tmp_path / "perf.data")).stdout
    assert len(text.split()) == frames


def test_info_says_where_each_files_symbols_came_from(app, at, bsdecode, tmp_path):
    stripped = tmp_path / "stripped"
    run("strip", "-o", stripped, app)
    recording = new_recording()
    for number, path in enumerate([app, stripped, "/gone", "//anon"], 1):
        recording.mmap2(BASE + number * 0x100000, 0x10000, str(path))
        for _ in range(5 - number):
            recording.sample(ip=BASE + number * 0x100000 + at["beta"])
    recording.mmap2(BASE, 4096, "/never/sampled")
    path = recording.write(tmp_path / "perf.data")
    result = bsdecode("info", "--format", "json", path)
    files = result.json()["files"]
    assert [(file["dso"], file["share"], file["symbols"]) for file in files] == [
        (str(app), 40, "symtab"), (str(stripped), 30, "eh_frame"), ("/gone", 20, "none"),
        (f"/tmp/perf-{PID}.map", 10, "none")]
    assert ["reason" in file and "remedy" in file for file in files] == [False, True, True, True]
    assert not result.stderr
    assert "20.00% /gone: no symbols; the file was not found; give it" in bsdecode(
        "info", path).stdout
