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

from support.harness import DEMO, DEMO_DATA, ROOT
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
    ("report --stdio -g graph,0.5,caller", "-g/--call-graph is not supported; use --view tree"),
    ("report --percent-limit=1", "use --top N"),
    ("report --header-only", "use bsdecode info"),
    ("script -D -i", "use bsdecode dump"),
    ("report -n -1", "--top takes a number"),
    ("report -dso demo", "did you mean '--dso'"),
])
def test_wrong_usage(bsdecode, words, hint):
    result = bsdecode(*words.split(), DEMO_DATA, status=2)
    assert hint in result.stderr and not result.stdout


@pytest.mark.parametrize("typed, ours", [
    ("report --stdio --no-children -f", "report"),
    ("report -n --stdio --sort dso", "report --sort dso"),
    ("report -fbn", "report --view branches"),
    ("report --children", "report --sort inclusive"),
    ("report -Sfibonacci --dsos demo", "report --symbol fibonacci --dso demo"),
    ("report --comms=other", "report --comm other"),
    ("annotate --stdio -l -M att --no-source", "annotate --syntax att --show instructions"),
    ("annotate -s fibonacci", "annotate fibonacci"),
])
def test_flags_of_perf(bsdecode, typed, ours):
    results = [bsdecode(command, "--binary", DEMO, "-i", DEMO_DATA, *flags)
               for command, *flags in (typed.split(), ours.split())]
    assert results[0] == results[1]


def test_ways_to_name_the_input(bsdecode, tmp_path):
    assert "perf.data: No such file" in bsdecode("dump", cwd=tmp_path, status=3).stderr
    expected = bsdecode("dump", DEMO_DATA).stdout
    assert bsdecode("dump", cwd=tmp_path, stdin=DEMO_DATA).stdout == expected
    shutil.copy(DEMO_DATA, tmp_path / "perf.data")
    assert bsdecode("dump", cwd=tmp_path, stdin="perf.data comes first").stdout == expected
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


@pytest.fixture
def shell(bsdecode, tool, tmp_path):
    """Runs a script in tmp_path, where `report` reports on the demo."""
    report = 'program=$0 data=$1; report() { "$program" report "$data" "$@"; }; '
    return lambda script, **options: tool("bash")("-c", report + script, bsdecode.path, DEMO_DATA,
                                                  cwd=tmp_path, **options)


@pytest.mark.parametrize("path, number", [("/dev/stderr", 2), ("/dev/fd/7", 7), ("link", 7),
                                          ("/proc/self/fd/7", 7), ("/dev/stdout", 1)])
@pytest.mark.parametrize("redirection", [">", ">>"])
def test_output_to_a_descriptor_joins_a_log(shell, tmp_path, path, number, redirection):
    (tmp_path / "link").symlink_to("/dev/fd/7")
    shell(f"{{ echo before >&{number}; report --no-symbols -o {path}; echo after >&{number}; }} "
          f"{number}{redirection}log")
    expected = shell("report --no-symbols").stdout
    assert (tmp_path / "log").read_text() == f"before\n{expected}after\n"


def test_output_to_the_shell_s_descriptor_is_appended(shell, tmp_path):
    shell("exec 7>>log; echo before >&7; (report -o /proc/$$/fd/7 7>&-); echo after >&7")
    assert (tmp_path / "log").read_text() == f"before\n{shell('report').stdout}after\n"


@pytest.mark.parametrize("redirection", ["7<log", "7>&-"])
def test_output_to_a_descriptor_that_is_not_for_writing(shell, tmp_path, redirection):
    (tmp_path / "log").write_text("old")
    assert "Bad file descriptor" in shell(f"report -o /dev/fd/7 {redirection}", status=3).stderr
    assert (tmp_path / "log").read_text() == "old"


@pytest.mark.parametrize("closed", ["2>&-", "<&- >&- 2>&-"])
def test_messages_stay_out_of_the_output_with_standard_error_closed(shell, tmp_path, closed):
    expected = shell("report --symbol nothing")
    shell(f"report --symbol nothing -o out {closed}")
    assert expected.stderr and (tmp_path / "out").read_text() == expected.stdout


def test_closed_standard_output_is_a_failed_write(shell):
    assert "cannot write standard output" in shell("report >&-", status=3).stderr


def test_output_spares_a_read_only_file(shell, tmp_path):
    result = shell("echo old >out; chmod 444 out; report -o out", status=3)
    assert "cannot write out: Permission denied" in result.stderr
    assert ((tmp_path / "out").read_text(), os.listdir(tmp_path)) == ("old\n", ["out"])


@pytest.mark.parametrize("setup", ["echo old >sub/real; ln -s sub/real out",
                                   "ln -s real sub/link; ln -s sub/link out",
                                   "seq 9999 >sub/real; ln sub/real out"])
def test_output_goes_through_links(shell, tmp_path, setup):
    shell(f"mkdir sub; {setup}")
    link = (tmp_path / "out").lstat().st_ino
    shell("report -o out")
    assert (tmp_path / "sub/real").read_text() == shell("report").stdout
    shell("report -o out missing", status=3)
    assert (tmp_path / "out").read_text() == shell("report").stdout
    assert (tmp_path / "out").lstat().st_ino == link and not list(tmp_path.rglob(".*"))


def test_output_to_a_loop_of_links_or_the_longest_name(shell, tmp_path):
    assert "Too many levels" in shell("ln -s out out; report -o out", status=3).stderr
    shell(f"report -o {'n' * 255}")
    assert (tmp_path / ("n" * 255)).read_text() == shell("report").stdout


def test_output_keeps_the_owner(shell, tmp_path):
    """Only root can give a file away; others can choose among their groups."""
    owner = (123, 456) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    target = tmp_path / "out"
    target.touch()
    os.chown(target, *owner)
    shell("report -o out")
    assert (target.stat().st_uid, target.stat().st_gid) == owner and target.read_text()


def test_full_disk(bsdecode, tmp_path):
    assert "No space left" in bsdecode("dump", "-o", "/dev/full", DEMO_DATA, status=3).stderr
    done = subprocess.run(
        [bsdecode.path, "dump", "-o", tmp_path / "out", DEMO_DATA], capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert (done.returncode, os.listdir(tmp_path)) == (3, [])
    assert b"cannot write" in done.stderr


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


def test_a_small_input_gets_few_threads(bsdecode, long_recording):
    """Its 4 MB are 21 chunks. The workers are held up while the output is not read."""
    with start(bsdecode, "dump", "--jobs=64", long_recording) as process:
        process.stdout.read(10)
        threads = os.listdir(f"/proc/{process.pid}/task")
        process.stdout.close()
    assert len(threads) <= 5  # TSan has one of its own


def test_input_that_shrinks(bsdecode, long_recording):
    with start(bsdecode, "dump", "--jobs=1", long_recording) as process:
        process.stdout.read(10)
        os.truncate(long_recording, 0)
        assert b"shrank" in process.communicate()[1]
        assert process.returncode == 3


PATIENCE = b"bsdecode: reading to the end of the pipe; interrupt again to stop at once\n"


def feed(process, data):
    """More than a pipe holds, so the program is reading by the time that this returns."""
    assert len(data) > 2 << 20
    process.stdin.write(data)
    process.stdin.flush()


@pytest.mark.parametrize("words", ["report --view branches -", "script -F ip -i -", "info -",
                                   "diff --view branches {} -"])
def test_first_interrupt_reads_a_pipe_to_its_end(bsdecode, long_recording, words):
    data, words = long_recording.read_bytes(), words.format(long_recording).split()
    with start(bsdecode, *words) as process:
        feed(process, data[:3 << 20])
        process.send_signal(signal.SIGINT)
        assert process.stderr.readline() == PATIENCE
        output, _ = process.communicate(data[3 << 20:])
    assert (process.returncode, output) == (0, bsdecode(*words, stdin=data).stdout_bytes)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_second_interrupt_or_another_signal_leaves_no_file(bsdecode, tmp_path, number):
    with start(bsdecode, "dump", "-o", tmp_path / "out", "-") as process:
        feed(process, bytes(4 << 20))
        assert os.listdir(tmp_path)
        if number == signal.SIGINT:
            process.send_signal(number)
            assert process.stderr.readline() == PATIENCE
        process.send_signal(number)
        assert process.stderr.read() == b"bsdecode: interrupted\n"
        assert (process.wait(), os.listdir(tmp_path)) == (-number, [])


@pytest.mark.parametrize("is_piped", [False, True])
def test_one_interrupt_is_enough_with_no_pipe_left_to_read(bsdecode, long_recording, is_piped):
    with start(bsdecode, "dump", "-" if is_piped else long_recording) as process:
        process.stdin.write(long_recording.read_bytes() if is_piped else b"")
        process.stdin.close()
        # The rest of the output does not fit into the pipe, so the program cannot finish.
        process.stdout.read(10)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == b"bsdecode: interrupted\n"
        assert process.wait() == -signal.SIGINT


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


def test_a_person_is_told_when_perf_data_hides_a_pipe(bsdecode, tmp_path):
    (tmp_path / "perf.data").symlink_to(ROOT / DEMO_DATA)

    def run(stderr, **source):
        return subprocess.run([bsdecode.path, "info"], cwd=tmp_path, stdout=subprocess.DEVNULL,
                              stderr=stderr, check=True, **source).stderr

    def on_screen(**source):
        master, slave = pty.openpty()
        run(slave, **source)
        os.write(slave, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(master, 4096)
        os.close(slave)
        os.close(master)
        return shown

    assert b"reading perf.data; to read the pipe" in on_screen(input=b"")
    assert b"pipe" not in on_screen(stdin=subprocess.DEVNULL)
    assert b"pipe" not in run(subprocess.PIPE, input=b"")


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
