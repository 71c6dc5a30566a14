"""`script` and `buildid-list` on generated input: perf 6.12's shape, the flags, and refusals."""

import random
import re

import pytest

from support.harness import DEMO, DEMO_DATA, golden
from support.perfdata import BASIC, Branch, Context, Mode, Read, Recording, Sample
from support.trace import build_id

SOFTWARE, RAW = 1, 4


@pytest.fixture
def script(bsdecode, tmp_path):
    def run(recording, *flags, status=0):
        return bsdecode("script", *flags, recording.write(tmp_path / "perf.data"), status=status)

    return run


def mixed():
    """Two processes, three types of event, and one record of each other kind."""
    recording = Recording()
    fields = BASIC | Sample.IDENTIFIER | Sample.CPU
    cycles = recording.event("cycles", fields | Sample.CALLCHAIN)
    faults = recording.event("page-faults", fields | Sample.ADDR, type=SOFTWARE, config=2)
    loads = recording.event("loads", fields | Sample.ADDR | Sample.WEIGHT_STRUCT | Sample.DATA_SRC
                            | Sample.PHYS_ADDR | Sample.DATA_PAGE_SIZE, type=RAW)
    recording.comm("one", exec=True)
    recording.mmap2(0x5000, 0x1000, "/opt/one", 0x2000)
    recording.mmap2(0x8000, 0x1000, "/opt/lib.so", build_id=bytes(range(20)))
    recording.mmap(0x9000, 0x1000, "/opt/old.so")
    recording.fork(100, pid=200)
    recording.comm("two", pid=200, cpu=1)
    recording.sample(cycles, ip=0x5010, period=7, callchain=[Context.USER, 0x5010, 0x8020, 0x9030])
    recording.switch(out=True, preempted=True, other=(200, 200))
    recording.sample(faults, ip=0x8010, addr=0x5100, pid=200, cpu=1)
    recording.sample(loads, ip=0x5020, addr=0xabc0, weight=(225, 3, 4), data_src=0x11868100242,
                     phys_addr=0x1abc0, data_page_size=2 << 20)
    recording.lost(5)
    recording.exit(pid=200, cpu=1)
    return recording


ALL_RECORDS = ["--show-mmap-events", "--show-task-events", "--show-switch-events",
               "--show-lost-events"]


@pytest.mark.parametrize("name, flags", [
    ("default", []),
    ("lines", ["-G", "--ns", "-F", "+pid,+srcline"]),
    ("brstack", ["-G", "-F", "pid,ip,brstack"]),
    ("brstacksym", ["-G", "-F", "ip,dsoff,brstacksym"]),
])
def test_demo_golden(bsdecode, name, flags):
    text = bsdecode("script", "--binary", DEMO, *flags, DEMO_DATA).stdout
    golden(f"script/{name}.txt", "".join(text.splitlines(True)[:4 if "brstack" in name else 24]))


def test_records_golden(script):
    golden("script/records.txt", script(mixed(), *ALL_RECORDS).stdout)


@pytest.mark.parametrize("flags, lines", [
    (["-F", "tid"], ["100", "200", "100"]),
    (["-F", "comm", "-F", "+cpu"], ["one [000]", "two [001]", "one [000]"]),
    (["-F", "comm,tid", "-F", "-comm,-iregs"], ["100", "200", "100"]),
    (["-F", "tid", "-F", "sw:event", "-F", "raw:"], ["100", "page-faults:"]),
    (["-F", "tid", "-F", "hw:+period"], ["100 7", "200", "100"]),
    (["-GF", "ip"], ["5010", "8010", "5020"]),
    (["-F", "ip", "--max-stack", 2], ["", "5010", "8020", "", "8010", "5020"]),
    (["-F", "tid", "-c", "two"], ["200"]),
    (["-F", "tid", "--comms", "one,none"], ["100", "100"]),
    (["-F", "tid", "-C", 1], ["200"]),
    (["-F", "tid", "--pid", 200], ["200"]),
    (["-F", "tid", "--tid", 100, "--event", "loads"], ["100"]),
    (["-F", "tid", "--dsos", "lib.so"], ["200"]),
    (["-F", "time", "--time", "1.000008,1.000009"], ["1.000009:"]),
    (["-F", "tid", "--pid", 200, "--show-lost-events"], ["200", "100 PERF_RECORD_LOST lost 5"]),
    (["-F", "tid", "-C", 1, "--show-lost-events"], ["200"]),
])
def test_fields_and_filters(script, flags, lines):
    assert [" ".join(line.split()) for line in script(mixed(), *flags).stdout.splitlines()] == lines


def test_symbol_filter(bsdecode):
    names = bsdecode("script", "--binary", DEMO, "-GF", "ip,sym", DEMO_DATA).stdout.splitlines()
    name = names[-1].split()[1]
    chosen = bsdecode("script", "--binary", DEMO, "-GF", "ip,sym", "-S", name, DEMO_DATA).stdout
    assert chosen.splitlines() == [line for line in names if line.split()[1] == name] != names


@pytest.mark.parametrize("flags, status, words", [
    (["--header"], 2, "--header is not supported"),
    (["-GD"], 2, "-D/--dump-raw-trace is not supported"),
    (["--itrace=i1usl"], 2, "--itrace=i1usl is not supported"),
    (["-F", "ip,uregs"], 2, "field 'uregs' is not supported"),
    (["-F", "synth:ip"], 2, "'synth' is not supported"),
    (["-F", "brstak"], 2, "did you mean 'brstack'"),
    (["-F", "hx:ip"], 2, "unknown event type 'hx'"),
    (["-F", "+ip,sym"], 2, "cannot mix"),
    (["-F", ""], 2, "at least one field"),
    (["-F", "ip,symoff"], 2, "needs 'sym'"),
    (["-F", "srcline"], 2, "needs 'ip'"),
    (["-F", "hw:trace"], 2, "no field 'trace'"),
    (["-F", "code_page_size"], 3, "use perf record --code-page-size"),
    (["-F", "trace:comm"], 3, "has none"),
])
def test_refusals(script, flags, status, words):
    result = script(mixed(), *flags, status=status)
    assert words in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("command", ["script", "buildid-list"])
def test_every_flag_of_perf_is_taken_or_refused_by_name(bsdecode, perf, command):
    usage = perf(command, "-h", status=None)
    flags = re.findall(r"^ {4}(?:(-\w), | {4})(--[\w-]+)", usage.stderr + usage.stdout, re.M)
    assert len(flags) > 4
    manual = bsdecode(command, "--help").stdout
    for short, long in flags:
        if not re.search(rf"^  {short and short + ', '}{long} ", manual, re.M):
            for flag in filter(None, (short, long)):
                assert f"{long} is not supported" in bsdecode(command, flag, status=2).stderr


def branch_recording():
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    recording.mmap2(0x5555_5555_5000, 0x1000, "/opt/pie", 0x1000)
    return recording


@pytest.mark.parametrize("fields", ["brstack", "brstackoff"])
def test_branches_of_every_length(script, fields):
    """Outside any mapping offsets are addresses, so the vector and the plain writer must agree."""
    chance = random.Random(1)
    values = [0, *(chance.getrandbits(bits) | 1 << bits - 1 for bits in range(1, 65))]
    cycles = [0, 9, 10, 99, 100, 999, 1000, 65535]
    branches = [Branch(a, b, cycles=chance.choice(cycles), mispredicted=chance.random() < 0.5)
                for a in values for b in chance.sample(values, 8)]
    recording = branch_recording()
    recording.sample(branches=branches)
    assert script(recording, "-F", fields).stdout == "".join(
        f" {each.source:#x}/{each.target:#x}/{'PM'[each.mispredicted]}/-/-/{each.cycles}//- "
        for each in branches) + "\n"


def test_brstackoff_gives_offsets_in_a_pie(script):
    recording = branch_recording()
    recording.sample(branches=[Branch(0x5555_5555_5010, 0x5555_5555_5020)])
    assert script(recording, "-F", "brstackoff").stdout.startswith(" 0x1010/0x1020/")


def test_time_order_whatever_the_jobs(script):
    recording = branch_recording()
    times = random.Random(2).sample(range(2 * 10**9, 3 * 10**9), 4000)
    for time in times:
        recording.sample(time=time, branches=[Branch(time, time + 1)] * 8)
    outputs = {script(recording, "--ns", "-F", "time,brstack", "-j", n).stdout for n in (1, 2, 5)}
    assert len(outputs) == 1
    assert [int(line.split(":")[0].replace(".", "")) for line in outputs.pop().splitlines()] == (
        sorted(times))


def test_names_stay_text(script):
    recording = Recording()
    recording.event("bad\x1bevent")
    recording.comm("a\nb\x1b[2J")
    recording.mmap2(0x1000, 0x1000, "/x\x07\ny")
    recording.sample(ip=0x1000)
    recording.sample(ip=0x1000)
    lines = script(recording, *ALL_RECORDS).stdout.split("\n")
    assert len(lines) == 5 and all(line.isprintable() for line in lines)
    assert all(r"a\x0ab\x1b[2J" in line and r"/x\x07\x0ay" in line for line in lines[1:4])


def test_what_is_left_out_is_said(script):
    recording = Recording()
    recording.event("cycles", BASIC | Sample.READ, read_format=Read.LOST)
    assert "has no samples" in script(recording).stderr
    recording.sample(ip=1, read=[5])
    assert "counter values" in script(recording).stderr
    assert "no branch stacks" in script(recording, "-F", "ip,brstack").stderr
    assert "no samples match" in script(recording, "--pid", 9).stderr


def test_an_instruction_trace_is_said_to_be_left_out(bsdecode, corpus):
    path = corpus / "quipper/perf.data.intel_pt-4.14"
    assert "instruction trace is not shown" in bsdecode("script", path).stderr
    assert "instruction trace" not in bsdecode("script", "--no-itrace", path).stderr


def test_a_piped_instruction_trace_is_read(bsdecode, corpus):
    path = corpus / "quipper/perf.data.piped.intel_pt-4.14"
    samples = bsdecode("info", "--format", "json", path).json()["samples"]
    assert len(bsdecode("script", "-F", "tid", "-", stdin=path).stdout.splitlines()) == samples > 0


def test_tracepoints_print_their_fields(bsdecode, corpus):
    text = bsdecode("script", "-F", "trace", corpus / "linuxtracepoints/perf.data").stdout
    assert text.startswith("prev_comm=perf prev_pid=2384 prev_prio=120 prev_state=D ==> "
                           "next_comm=migration/0 next_pid=17 ")


def test_an_input_that_is_no_perf_data(bsdecode):
    lines = bsdecode("script", "--ibs", "testdata/ibs/toolkit-op.bin").stdout.splitlines()
    samples = bsdecode("info", "--ibs", "--format", "json", "testdata/ibs/toolkit-op.bin").json()
    assert len(lines) == samples["samples"] > 0
    assert all(" ibs_op" in line for line in lines)


def test_build_ids(bsdecode, tmp_path):
    recording = branch_recording()
    recording.features.build_id("/opt/pie", b"\x11" * 20)
    recording.features.build_id("/opt/idle", b"\x22" * 8)
    recording.features.build_id("/opt/pie", b"\x11" * 20)
    recording.mmap2(0x1000, 0x1000, "/opt/idle")
    recording.sample(ip=0x5555_5555_5010, mode=Mode.USER)
    path = recording.write(tmp_path / "perf.data")
    lines = [f"{'11' * 20} /opt/pie", f"{'22' * 8:40} /opt/idle"]
    assert bsdecode("buildid-list", "-f", "-i", path).stdout.splitlines() == lines
    assert bsdecode("buildid-list", "-H", path).stdout.splitlines() == lines[:1]


def test_no_build_ids(bsdecode, tmp_path):
    result = bsdecode("buildid-list", branch_recording().write(tmp_path / "perf.data"))
    assert not result.stdout and "no build ids" in result.stderr


def test_the_build_id_of_an_elf_file(bsdecode, tool):
    tool("readelf")
    assert bsdecode("buildid-list", "-i", DEMO).stdout == build_id(DEMO).hex() + "\n"
