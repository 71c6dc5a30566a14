"""Pipes and compressed files: one result however the bytes come, and a spool only where needed."""

import collections
import functools
import gzip
import lzma
import os
import random
import select
import subprocess
import time

import pytest

from support import specimens
from support.harness import DEMO, ROOT
from support.perfdata import BASIC, PID, Branch, Context, Kind, Read, Recording, Sample

CPUS = 3
LIBRARY = 0x7000_0000
SMALL = ("--buffer", "16K")  # so that these recordings take dozens of batches
FIELDS = (BASIC | Sample.CPU | Sample.CALLCHAIN | Sample.BRANCH_STACK | Sample.IDENTIFIER |
          Sample.READ)
ONE_PASS = [
    "script --show-mmap-events --show-task-events", "dump --format jsonl", "report",
    "report --view functions --by comm,dso --format csv", "report --view counters --format json",
    "report --by time --interval 100us --format csv", "export --to edges", "export --to pprof",
]
MORE_PASSES = ["report --by thread --format csv", "report --time 10%,60% --format json",
               "script --symbol interpret", "export --to trace"]


def drained(timeline, order, rng):
    """In each round perf empties one CPU's buffer after another, while all go on filling."""
    buffers = [collections.deque() for _ in range(CPUS)]
    for cpu, moment, record in timeline:
        buffers[cpu].append((moment, record))
    now, marker = 0, Recording(order)
    marker.finished_round()
    while any(buffers):
        for buffer in buffers:
            now += rng.randrange(12_000)
            while buffer and buffer[0][0] <= now:
                yield buffer.popleft()[1]
        yield marker.records[0]


@functools.cache
def busy(seed, steps=1500):
    """Processes fork and map one library over another. Gives the true samples by name and file."""
    rng, recording = random.Random(seed), Recording("<>"[seed % 2])
    group = Read.GROUP | Read.ID
    plain = recording.event("branches", FIELDS & ~Sample.READ)
    leader = recording.event("cycles", FIELDS, read_format=group)
    recording.event("instructions", FIELDS, read_format=group)
    recording.features.arch("x86_64")
    recording.mmap2(specimens.TEXT, 0x1000, "/opt/demo/demo", 0x1000)
    head, truth, totals = list(recording.records), collections.Counter(), [0, 0]
    processes, timeline = {}, []
    for step in range(steps):
        cpu, choice, known = rng.randrange(CPUS), rng.random(), len(recording.records)
        pid = rng.choice(list(processes) or [0])
        if not processes or choice < 0.02:
            recording.fork(pid or PID, pid=1000 + step, cpu=cpu)
            recording.comm(f"task{step}", pid=1000 + step, cpu=cpu, time=recording.time)
            processes[1000 + step] = [f"task{step}", processes.get(pid, [0, None])[1]]
        elif choice < 0.04:
            processes[pid][0] = f"renamed{step}"
            recording.comm(processes[pid][0], pid=pid, cpu=cpu)
        elif choice < 0.1 or not processes[pid][1]:
            processes[pid][1] = f"/lib/{step}.so"
            recording.mmap2(LIBRARY, 0x1000, processes[pid][1], pid=pid, cpu=cpu)
        else:
            code = [specimens.TEXT + rng.randrange(0x2a0) for _ in range(5)]
            ip = rng.choice([code[0], LIBRARY + 8])
            totals = [total + rng.randint(1, 999) for total in totals]
            recording.sample(plain if cpu else leader, ip=ip, pid=pid, cpu=cpu, read=totals,
                             callchain=[Context.USER, ip, *specimens.USER_CHAIN[1:]],
                             branches=[Branch(*code[1:3]), Branch(*code[3:5], True)])
            truth[tuple(processes[pid])] += ip > LIBRARY and cpu > 0
        timeline += [(cpu, recording.time, record) for record in recording.records[known:]]
    recording.records = head + list(drained(timeline, recording.encoder.order, rng))
    return recording, +truth


def compressed(recording, tool):
    """As perf record -z: one frame, flushed before each of the tool's own records."""
    copy = Recording(recording.encoder.order)
    copy.events, copy.records = recording.events, list(recording.records)
    copy.compress(Kind.COMPRESSED2, piece=1100)
    return copy


def in_pieces(bsdecode, words, data, rng, tmp_path):
    with open(tmp_path / "output", "wb") as output, subprocess.Popen(
            [bsdecode.path, *map(str, words), "-i", "-"], stdin=subprocess.PIPE, stdout=output,
            stderr=subprocess.PIPE, bufsize=0, cwd=ROOT) as process:
        while data:
            data = data[process.stdin.write(data[:rng.randint(1, 2 ** rng.randrange(17))]):]
            time.sleep(0.0002)  # so that the pieces do not run together
        messages = process.communicate()[1]
    assert process.returncode == 0 and b"a copy" not in messages
    return (tmp_path / "output").read_bytes()


@pytest.fixture(scope="module")
def forms(tool, tmp_path_factory):
    """The files of one recording, by name. "plain" is the one that the others must equal."""
    recording = busy(1)[0]
    packed = compressed(recording, tool)
    contents = {
        "plain": recording.file(), "pipe": recording.pipe(), "z": packed.file(),
        "z-pipe": packed.pipe(), "gzip": gzip.compress(recording.file()),
        "xz-pipe": lzma.compress(recording.pipe()),
        "zstd": tool("zstd")("-c", stdin=recording.file()).stdout_bytes,
        "zstd-z": tool("zstd")("-c", stdin=packed.file()).stdout_bytes,
    }
    paths = {name: tmp_path_factory.mktemp(name) / "perf.data" for name in contents}
    for name, path in paths.items():
        path.write_bytes(contents[name])
    return paths


def test_batches_give_each_sample_the_mapping_and_name_of_its_moment(bsdecode):
    for seed in range(3):
        recording, truth = busy(seed)
        result = bsdecode("report", "--by", "comm,dso", "--event", "branches", "--format", "json",
                          *SMALL, "-", stdin=recording.pipe())
        rows = result.json()["rows"]
        assert {(row["comm"], row["dso"]): row["samples"] for row in rows
                if row["dso"].startswith("/lib/")} == truth
        assert len(truth) > 50 and "--spool" not in result.stderr and "copy" not in result.stderr


@pytest.mark.parametrize("command", ONE_PASS + MORE_PASSES)
def test_each_compression_equals_the_file_without_a_copy(bsdecode, forms, command):
    def run(name, *more):
        return bsdecode(*command.split(), "--binary", DEMO, *more, cwd=forms[name].parent)

    expected = run("plain")
    assert len(expected.stdout_bytes) > 200
    for name in "z", "gzip", "xz-pipe", "zstd", "zstd-z":
        assert run(name, *SMALL, "--jobs", 1 + len(name) % 3) == expected, name


@pytest.mark.parametrize("command", ONE_PASS)
def test_a_pipe_in_any_pieces_equals_the_file_without_a_copy(bsdecode, forms, command, tmp_path):
    words, rng = [*command.split(), "--binary", DEMO], random.Random(command)
    expected = bsdecode(*words, "-i", "-", stdin=forms["plain"]).stdout_bytes
    for name in "pipe", "z-pipe", "xz-pipe":
        more = ["--buffer", f"{rng.randint(8, 40)}K", "--jobs", rng.randint(1, 4)]
        assert in_pieces(bsdecode, words + more, forms[name].read_bytes(), rng,
                         tmp_path) == expected, name


@pytest.mark.parametrize("command, name, reason", [
    (MORE_PASSES[0], "pipe", "a thread is shown under the name that it had last"),
    (MORE_PASSES[1], "z-pipe", "--time is placed"),
    (MORE_PASSES[2], "pipe", "a filter's names"),
    (MORE_PASSES[3], "pipe", "more than one pass"),
    ("report --spool", "pipe", "--spool was given"),
    ("report", "plain", "event names and build ids at its end"),
])
def test_a_pipe_that_needs_a_spool_says_why(bsdecode, forms, tmp_path, command, name, reason):
    words = [*command.split(), "--binary", DEMO, "-i", "-"]
    held = bsdecode(*words, stdin=forms["plain"])
    assert "copy" not in held.stderr
    for folder, place in (tmp_path, tmp_path), (tmp_path / "none", "memory"):
        result = bsdecode(*words, *SMALL, stdin=forms[name], env={"TMPDIR": str(folder)})
        assert result.stdout_bytes == held.stdout_bytes
        [line] = [line for line in result.stderr.splitlines() if "copy" in line]
        assert f"standard input: keeping a copy in {place}, since" in line and reason in line
    assert not os.listdir(tmp_path)


def test_a_compressed_file_far_from_the_order_of_time_is_spooled(bsdecode, tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.RAW)
    for number in range(3000):
        recording.sample(ip=number, time=1_000_000 - number, raw=bytes(8000))
    (path := tmp_path / "in").write_bytes(gzip.compress(recording.file(), 1))
    result = bsdecode("script", "-F", "ip", "--jobs", 1, *SMALL, path)
    assert [int(word, 16) for word in result.stdout.split()] == list(reversed(range(3000)))
    assert "since its records are far from the order of time" in result.stderr


def rounds_of_samples(recording, count, **where):
    for _ in range(count):
        for _ in range(20):
            recording.sample(ip=LIBRARY + 8, **where)
        recording.finished_round()


def started():
    recording = Recording()
    recording.event("cycles", BASIC | Sample.IDENTIFIER)
    recording.comm("app")
    recording.mmap2(0x1000, 0x1000, "/bin/app")
    return recording


def samples_by_file(result):
    return {row["dso"]: row["samples"] for row in result.json()["rows"]}


BY_FILE = ("report", "--by", "dso", "--format", "json", *SMALL, "-")


def test_a_mapping_later_than_its_rounds_allow_is_counted(bsdecode):
    recording = started()
    rounds_of_samples(recording, 100)
    recording.mmap2(LIBRARY, 0x1000, "/lib/late.so", time=0)
    result = bsdecode(*BY_FILE, stdin=recording.pipe())
    assert "only after samples that they may concern: 1; --spool" in result.stderr
    assert sum(samples_by_file(result).values()) == 2000
    result = bsdecode(*BY_FILE, "--spool", stdin=recording.pipe())
    assert samples_by_file(result) == {"/lib/late.so": 2000} and "concern" not in result.stderr


def test_data_addresses_need_a_copy_only_for_rows_by_data(bsdecode):
    """perf records them with every --call-graph dwarf."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.ADDR | Sample.DATA_SRC)
    recording.mmap2(LIBRARY, 0x1000, "/bin/app")
    rounds_of_samples(recording, 100, addr=0x5000)
    summary = bsdecode("report", *SMALL, "-", stdin=recording.pipe())
    assert "2,000 samples" in summary.stdout and "copy" not in summary.stderr
    by_data = bsdecode("report", "--by", "data", *SMALL, "-", stdin=recording.pipe())
    assert "since data is named by mappings" in by_data.stderr


def test_an_event_that_is_announced_late_ends_the_reading(bsdecode):
    recording, other = started(), Recording()
    rounds_of_samples(recording, 100)
    other.event("other", BASIC | Sample.IDENTIFIER, ids=[999])
    other.sample(ip=1)
    result = bsdecode(*BY_FILE, "--strict", stdin=recording.pipe() + other.pipe()[16:], status=3)
    assert "announced after its first samples" in result.stderr
    assert sum(samples_by_file(result).values()) == 2000


def test_a_program_that_is_replaced_does_not_lend_its_names(bsdecode, tmp_path):
    recording = started()
    for inode in 5, 6:
        recording.mmap2(LIBRARY, 0x1000, "/lib/rebuilt.so", inode=inode)
        rounds_of_samples(recording, 100)
    result = bsdecode("info", "--format", "json", *SMALL, "-", stdin=recording.pipe())
    assert [each["samples"] for each in result.json()["files"]] == [2000, 2000]


class Live:
    """bsdecode at the end of a pipe that stays open."""

    def __init__(self, bsdecode, *words):
        self.process = subprocess.Popen([bsdecode.path, *map(str, words), "-i", "-"], bufsize=0,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=subprocess.STDOUT)
        self.text = b""

    def wait_for(self, is_enough):
        while not is_enough(self.text):
            assert select.select([self.process.stdout], [], [], 20)[0], self.text
            self.text += (more := self.process.stdout.read(1 << 16))
            assert more, self.text

    def end(self, data=b""):
        self.text += self.process.communicate(data)[0]
        assert self.process.returncode == 0
        return self.text.decode()


@pytest.mark.parametrize("words, rounds", [("script -F tid,ip", 9), ("dump --event cycles", 2)])
@pytest.mark.parametrize("is_packed", [False, True], ids=["plain", "z"])
def test_settled_rounds_are_printed_while_the_pipe_is_open(bsdecode, tool, words, rounds,
                                                           is_packed):
    recording = started()
    rounds_of_samples(recording, rounds)
    live = Live(bsdecode, *words.split())
    data = (compressed(recording, tool) if is_packed else recording).pipe()
    live.process.stdin.write(data)
    live.wait_for(lambda text: text.count(b"70000008") >= 20 * (rounds - 1))
    assert live.text.count(b"70000008") == 20 * (rounds - 1)
    assert live.end() == bsdecode(*words.split(), "-i", "-", stdin=data).stdout


def test_generated_code_is_named_by_the_map_as_it_is_at_the_end(bsdecode, tmp_path):
    (tmp_path / "tmp").mkdir()
    recording = started()
    rounds_of_samples(recording, 100, pid=7)
    recording.mmap2(LIBRARY, 0x1000, "//anon")
    rounds_of_samples(recording, 100)
    live = Live(bsdecode, "report", "--view", "functions", "--symfs", tmp_path, *SMALL)
    live.process.stdin.write(recording.pipe())
    live.wait_for(lambda text: b"generated code has all its names only at the end" in text)
    (tmp_path / f"tmp/perf-{PID}.map").write_text(f"{LIBRARY:x} 100 compiled_last\n")
    assert "compiled_last" in live.end()


def test_printing_waits_for_a_map_that_is_still_growing_under_symfs(bsdecode, tmp_path):
    (tmp_path / "tmp").mkdir()
    (names := tmp_path / f"tmp/perf-{PID}.map").write_text(f"{LIBRARY + 256:x} 10 first\n")
    recording = started()
    recording.mmap2(LIBRARY, 0x1000, "//anon")
    rounds_of_samples(recording, 100)
    live = Live(bsdecode, "script", "-F", "ip,sym", "--symfs", tmp_path, *SMALL)
    live.process.stdin.write(recording.pipe())
    live.wait_for(lambda text: b"\n" in text)
    names.write_text(names.read_text() + f"{LIBRARY:x} 100 compiled_last\n")
    assert live.end().count("compiled_last") == 2000


def test_call_chains_that_are_deferred_only_later_are_joined(bsdecode):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.CALLCHAIN)
    recording.mmap2(0x1000, 0x1000, "/bin/app")
    rounds_of_samples(recording, 100, callchain=[Context.USER, 0x1100])
    for cookie in range(1, 51):
        rounds_of_samples(recording, 1, callchain=[Context.USER_DEFERRED, cookie])
        recording.callchain_deferred(cookie, [0x1234])
    result = bsdecode("script", "-F", "ip", *SMALL, "-i", "-", stdin=recording.pipe())
    assert result.stdout.split().count("1234") == 1000 and "warning" not in result.stderr


def test_printing_does_not_call_a_first_context_switch_late(bsdecode):
    recording = started()
    rounds_of_samples(recording, 100)
    recording.kernel_record(Kind.SWITCH, b"")
    result = bsdecode("script", "--show-switch-events", *SMALL, "-i", "-", stdin=recording.pipe())
    assert result.stdout.count("PERF_RECORD_SWITCH") == 1 and "concern" not in result.stderr


def test_printing_says_why_it_waits(bsdecode):
    recording = started()
    rounds_of_samples(recording, 3)
    live = Live(bsdecode, "script", "--dso", "app")
    live.process.stdin.write(recording.pipe())
    live.wait_for(lambda text: b"waiting for the end of the pipe, since a filter's names" in text)
    live.end()


def test_a_buffer_may_be_larger_than_memory(bsdecode):
    recording = started()
    rounds_of_samples(recording, 2)
    assert "40 samples" in bsdecode("report", "--buffer", "64G", "-", stdin=recording.pipe()).stdout


@pytest.mark.parametrize("value", ["", "100", "0K", "1T", "K"])
def test_a_buffer_needs_a_size(bsdecode, value):
    assert "such as 256M" in bsdecode("info", f"--buffer={value}", "-", status=2).stderr
