"""Usage errors, where output goes, and how a run ends."""

import contextlib
import csv
import fcntl
import os
import pty
import re
import resource
import shutil
import signal
import struct
import subprocess
import termios

import pytest

from support.harness import DEMO, DEMO_DATA
from support.perfdata import BASIC, Branch, Recording, Sample

HOSTILE = '=cmd|"\x1b[2J\udcff</script>,\n\u202e'


@pytest.mark.parametrize("words, hint", [
    ("reprot", "did you mean 'report'"),
    ("report --veiw branches", "did you mean '--view'"),
    ("report --vie branches", "did you mean '--view'"),
    ("report --view brances", "did you mean 'branches'"),
    ("report --view branches --sort cuont", "did you mean 'count'"),
    ("report --by thraed", "did you mean 'thread'"),
    ("report --view blocks --by cpu", "cannot be broken down"),
    ("report --format jsn", "did you mean 'json'"),
    ("report --mode usr", "did you mean 'user'"),
    ("report --event cycels", "did you mean 'cycles:u'"),
    ("report --event cycles,typo", "unknown --event 'typo'"),
    ("info --pid 5", "takes no filters"),
    ("dump --packets --cpu 1", "do not apply"),
    ("report --top -1", "--top takes a number"),
    ("report --jobs 0", "--jobs takes a number"),
    ("report --pid x", "--pid takes numbers"),
    ("report --time 2,1", "--time takes START,END"),
    ("report --view paths --path-length 99", "from 2 to 16"),
    ("report --strict=yes", "takes no value"),
    ("report --imc --ibs", "cannot be combined"),
    ("dump other.data", "too many files"),
])
def test_wrong_usage(bsdecode, words, hint):
    result = bsdecode(*words.split(), DEMO_DATA, status=2)
    assert hint in result.stderr and not result.stdout


def test_ways_to_name_the_input(bsdecode, tmp_path):
    assert "perf.data: No such file" in bsdecode("dump", cwd=tmp_path, status=3).stderr
    shutil.copy(DEMO_DATA, tmp_path / "perf.data")
    expected = bsdecode("dump", DEMO_DATA).stdout
    for words in ([], ["-i", "perf.data"], ["--input=perf.data"], ["--perf", "--", "perf.data"]):
        assert bsdecode("dump", *words, cwd=tmp_path).stdout == expected


def test_info_goes_on_after_a_bad_file(bsdecode):
    result = bsdecode("info", "--format", "json", "missing", DEMO_DATA, status=3)
    assert result.json()["samples"] == 366 and "missing: No such file" in result.stderr


def test_output_replaces_its_target_only_when_whole(bsdecode, tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("old")
    target.chmod(0o640)
    bsdecode("report", "-o", target, DEMO_DATA, "missing", status=3)
    assert target.read_text() == "old"
    bsdecode("report", "-o", target, DEMO_DATA)
    assert target.read_text() == bsdecode("report", DEMO_DATA).stdout
    assert (target.stat().st_mode & 0o777, os.listdir(tmp_path)) == (0o640, ["out.txt"])


def test_output_never_overwrites_an_input(bsdecode, tmp_path):
    data, binary = shutil.copy(DEMO_DATA, tmp_path), shutil.copy(DEMO, tmp_path)
    (tmp_path / "link").symlink_to(data)
    recording = Recording()
    recording.event()
    directory = recording.write_directory(tmp_path / "threads")
    for target in (data, binary, tmp_path / "link", directory / "data.1"):
        result = bsdecode("report", "--binary", binary, "-o", target, data, directory, status=2)
        assert "would overwrite an input" in result.stderr
    assert (tmp_path / "demo.data").read_bytes() == DEMO_DATA.read_bytes()


def test_full_disk(bsdecode, tmp_path):
    assert "No space left" in bsdecode("dump", "-o", "/dev/full", DEMO_DATA, status=3).stderr
    done = subprocess.run(
        [bsdecode.path, "dump", "-o", tmp_path / "out", DEMO_DATA], capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert (done.returncode, os.listdir(tmp_path)) == (3, [])
    assert b"cannot write" in done.stderr


def test_unusable_temporary_directory(bsdecode):
    result = bsdecode("info", "-", stdin=DEMO_DATA, env={"TMPDIR": "/nonexistent"}, status=3)
    assert "set TMPDIR" in result.stderr


def start(bsdecode, *arguments):
    return subprocess.Popen([bsdecode.path, *arguments], stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


@pytest.fixture
def long_recording(tmp_path):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    recording.sample(branches=[Branch(0x2000, 0x1000)] * 32)
    recording.records *= 5000
    return recording.write(tmp_path / "long.data")


def test_closed_pipe_ends_quietly(bsdecode, long_recording):
    with start(bsdecode, "dump", long_recording) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_input_that_shrinks(bsdecode, long_recording):
    with start(bsdecode, "dump", "--jobs=1", long_recording) as process:
        process.stdout.read(10)
        os.truncate(long_recording, 0)
        assert b"shrank" in process.communicate()[1]
        assert process.returncode == 3


def test_interrupt_leaves_no_file(bsdecode, tmp_path):
    with start(bsdecode, "dump", "-o", tmp_path / "out", "-") as process:
        # More than a pipe holds, so the program is reading by the time that this returns.
        process.stdin.write(bytes(4 << 20))
        assert os.listdir(tmp_path)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == b"bsdecode: interrupted\n"
        assert (process.wait(), os.listdir(tmp_path)) == (-signal.SIGINT, [])


def on_terminal(bsdecode, columns, *arguments, **env):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
    output = b""
    with subprocess.Popen([bsdecode.path, *arguments], stdout=slave, env=env):
        os.close(slave)
        with contextlib.suppress(OSError):
            while block := os.read(master, 4096):
                output += block
    os.close(master)
    return output.decode().replace("\r", "")


def test_colour_and_width_follow_the_terminal(bsdecode):
    arguments = ("report", "--binary", DEMO, DEMO_DATA)
    assert "\x1b[" in on_terminal(bsdecode, 72, *arguments)
    plain = on_terminal(bsdecode, 72, *arguments, NO_COLOR="1")
    assert "\x1b" not in plain and "collatz_steps+0x1d" in plain
    assert max(map(len, plain.splitlines())) <= 72


def test_listing_shows_heat_on_a_terminal(bsdecode):
    lines = on_terminal(bsdecode, 80, "annotate", "--binary", DEMO, "-i", DEMO_DATA).splitlines()
    assert [line[:7] for line in lines if "add eax, edx" in line] == ["\x1b[1;31m"]
    assert max(len(re.sub("\x1b.*?m", "", line)) for line in lines) == 80


def test_long_names_keep_what_matters(bsdecode, tmp_path):
    name = ("std::_Hashtable<std::basic_string<char, std::char_traits<char> >, "
            "std::pair<int, long>, std::allocator<int> >::_M_find_before_node")
    (tmp_path / "perf-100.map").write_text(f"1000 100 {name}\n")
    recording = Recording()
    recording.event()
    recording.mmap2(0x1000, 0x1000, "//anon")
    recording.sample(ip=0x1010)
    arguments = ("report", "--view", "functions", "--binary", tmp_path / "perf-100.map",
                 recording.write(tmp_path / "perf.data"))
    assert name in bsdecode(*arguments).stdout
    assert "std::_Hashtable<..>::_M_find_before_node" in bsdecode(*arguments, "--width", 80).stdout


@pytest.fixture
def hostile(tmp_path):
    recording = Recording()
    recording.event(HOSTILE, BASIC | Sample.BRANCH_STACK)
    recording.features.hostname(HOSTILE)
    recording.comm(HOSTILE)
    recording.mmap2(0x1000, 0x1000, HOSTILE)
    recording.sample(ip=0x1010, branches=[Branch(0x1000, 0x1010, True)])
    return recording.write(tmp_path / "perf.data")


@pytest.mark.parametrize("words", [
    "info", "info --format json", "dump", "dump --format jsonl", "report", "report --format json",
    "report --by comm,dso", "report --view branches --format csv", "report --event x",
])
def test_text_stays_text(bsdecode, hostile, words):
    result = bsdecode(*words.split(), hostile, status=(0, 2))
    text = (result.stdout_bytes + result.stderr_bytes).decode()
    assert "cmd|" in text and not re.search("[\0-\t\v-\x1f\u202e]|,\n\\\\", text)


def test_text_survives_in_json_and_is_inert_in_csv(bsdecode, hostile):
    command = ("report", "--by", "comm", hostile, "--format")
    [row] = bsdecode(*command, "json").json()["rows"]
    assert row["comm"] == HOSTILE.replace("\udcff", "\\xff")
    [row] = csv.DictReader(bsdecode(*command, "csv").stdout.splitlines())
    assert row["comm"] == "'=cmd|\"\\x1b[2J\\xff</script>,\\x0a\\xe2\\x80\\xae"


def test_decompression_bomb_is_refused(bsdecode):
    """A zstd frame of run-length blocks: 4 bytes for each 128 KiB, and 128 GiB in all."""
    block = ((128 << 10) << 3 | 1 << 1).to_bytes(3, "little") + b"\0"
    result = bsdecode("info", "-", stdin=bytes.fromhex("28b52ffd0050") + block * 2**20, status=3)
    assert "expands more than" in result.stderr
