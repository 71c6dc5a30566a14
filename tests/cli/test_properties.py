"""What holds for every format, on seeded random recordings."""

import gzip
import os
import random
import struct
import subprocess
import time

import pytest

from support import ibs, imc, pt, spe, specimens
from support.harness import DEMO, ROOT, TESTDATA
from support.perfdata import BASIC, Branch, Context, Kind, Read, Recording, Sample
from support.ptflow import Style, encode, flow_recording
from support.tracepoints import add_event, common, format_text, tracing_data

JSONL = ("dump", "--no-symbols", "--format", "jsonl")


class Encoded:
    """An input, what its records should decode to, and the offset at which each of them ends."""

    def __init__(self, data, expected, read, ends=(), flags=()):
        self.data, self.expected, self.read = bytes(data), expected, read
        self.ends, self.flags = ends, flags

    def decode(self, bsdecode, size=None):
        result = bsdecode(*JSONL, *self.flags, "-", stdin=self.data[:size],
                          status=0 if size is None else (0, 3))
        return [self.read(line) for line in result.jsonl() if line["kind"] in ("sample", "event")]


def sample_ends(recording, data):
    ends, at = [], data.index(recording.records[0].data)
    for record in recording.records:
        at += len(record.data)
        ends += [at] * (record.kind == Kind.SAMPLE)
    return ends


def code_address(rng):
    return specimens.TEXT + rng.randrange(0x2a0)


def random_perf(rng, count):
    """Any choice of optional fields lies around those that are compared."""
    recording = Recording(rng.choice("<>"))
    fields = BASIC | Sample.CPU | Sample.CALLCHAIN | Sample.BRANCH_STACK | Sample.IDENTIFIER
    events = [recording.event(
        f"event{number}", fields | rng.getrandbits(24) | Sample.CODE_PAGE_SIZE,
        regs_user=specimens.BP_SP_IP, regs_intr=3,
        read_format=rng.getrandbits(5) & ~Read.GROUP) for number in range(rng.randint(1, 3))]
    specimens.add_mappings(recording)
    expected, counted = [], {event.name: 0 for event in events}
    for _ in range(count):
        event, ip, cpu = rng.choice(events), code_address(rng), rng.randrange(4)
        period, page_size = rng.randint(1, 9999), 1 << rng.randint(12, 30)
        stack = [Branch(code_address(rng), code_address(rng), rng.random() < 0.3, rng.randrange(99))
                 for _ in range(rng.randrange(9))]
        counted[event.name] += period
        recording.sample(event, ip=ip, cpu=cpu, period=period, branches=stack,
                         read=[counted[event.name]],
                         callchain=[Context.USER, ip, *specimens.USER_CHAIN[rng.randint(1, 4):]],
                         raw=rng.randbytes(rng.randrange(20)), regs_user=[0, 0, ip],
                         regs_intr=[1, 2], stack_user=bytes(rng.randrange(30)),
                         aux=bytes(rng.randrange(9)), code_page_size=page_size)
        expected.append((recording.time, hex(ip), cpu, period, page_size,
                         [(hex(each.source), hex(each.target), each.mispredicted, each.cycles)
                          for each in stack]))
        if rng.random() < 0.05:
            recording.finished_round()

    def read(line):
        return (*(line[key] for key in ("time", "ip", "cpu", "period", "code_page_size")),
                [(each["from"], each["to"], each["mispredicted"], each.get("cycles", 0))
                 for each in line.get("branches", [])])

    data = recording.pipe() if rng.random() < 0.5 else recording.file()
    return Encoded(data, expected, read, sample_ends(recording, data))


def random_tracepoints(rng, count):
    order, codes = rng.choice("<>"), [rng.choice("bBhHiIqQ") for _ in range(rng.randint(1, 9))]
    fields, offset = [], 8
    for number, code in enumerate(codes):
        size = struct.calcsize(order + code)
        fields.append((f"{'su'[code.isupper()]}{8 * size} f{number}", offset, size, code.islower()))
        offset += size
    recording = Recording(order)
    add_event(recording, "demo:random", 7)
    recording.features.tracing_data(
        tracing_data({"demo": [format_text("random", 7, fields)]}, order))
    raws = [rng.randbytes(offset - 8) for _ in range(count)]
    for raw in raws:
        recording.sample(raw=common(7, order) + raw)
    data = recording.pipe()
    return Encoded(data, [list(struct.unpack(order + "".join(codes), raw)) for raw in raws],
                   lambda line: list(line["tracepoint"].values()), sample_ends(recording, data))


def random_imc(rng, count):
    rows = [(tb, rng.getrandbits(1), [rng.getrandbits(32) for _ in range(4)])
            for tb in imc.ticks(rng.randrange(1 << 20), count)]
    data = b"".join(imc.record(tb, imc.USER_IP if pr else imc.KERNEL_IP, 1, pr, cpmc=counters)
                    for tb, pr, counters in rows)
    return Encoded(data, [(hex(tb), *rest) for tb, *rest in rows],
                   lambda line: tuple(line["imc"][key] for key in ("tb", "pr", "cpmc")),
                   range(64, len(data) + 1, 64), ["--imc"])


def random_ibs(write, *flags):
    def make(rng, count):
        ops = ibs.random_ops(count, seed=rng.getrandbits(32))
        ends = [len(write(ops[:number + 1])) for number in range(count)] if count < 100 else ()
        return Encoded(write(ops), [hex(op.ip) for op in ops], lambda line: line["ip"], ends,
                       ["--ibs", *flags])
    return make


def random_pt(rng, count):
    trace, ends = pt.Packets(), []
    for number in range(count):
        if number % 40 == 0:
            trace.psb()
        trace.wait(rng.randrange(1, 3000))
        if number % 2:
            trace.iret(code_address(rng))
        else:
            trace.interrupt(rng.randrange(32, 256), code_address(rng))
        ends.append(len(trace.data))
    return Encoded(trace.data, [(each["event"], each.get("vector"), each["ip"])
                                for each in trace.events],
                   lambda line: (line["pt"]["event"], line["pt"].get("vector"), line.get("ip")),
                   ends, ["--pt", *pt.RAW_OPTIONS])


def random_spe(rng, count):
    ops = spe.random_ops(count, seed=rng.getrandbits(32))
    ends = [len(spe.encode(ops[:number + 1])) for number in range(count)] if count < 100 else ()
    return Encoded(spe.encode(ops), [hex(op.pc) for op in ops], lambda line: line["ip"], ends,
                   ["--spe", "--spe-cpu=neoverse-n1", "--spe-hz=25000000"])


def random_lbr(rng, count):
    stacks = [[(code_address(rng), code_address(rng)) for _ in range(rng.randint(1, 8))]
              for _ in range(count)]
    text = "---\n".join("".join(
        f"{0x1500 + slot:#x} {source:x}\n{0x1600 + slot:x}={target:#X}\n{0x1200 + slot:x}: 0\n"
        for slot, (source, target) in enumerate(stack)) for stack in stacks)
    return Encoded(text.encode(), stacks, lambda line: [
        (int(each["from"], 16), int(each["to"], 16)) for each in line["branches"]], (), ["--lbr"])


# With the number of records that makes several chunks.
FORMATS = {
    "perf": (random_perf, 2500),
    "tracepoints": (random_tracepoints, 8000),
    "imc": (random_imc, 14000),
    "oprofile": (random_ibs(ibs.oprofile, "--word-size=8", "--branch-target=no"), 8000),
    "toolkit": (random_ibs(ibs.toolkit), 8000),
    "pt": (random_pt, 30000),
    "spe": (random_spe, 14000),
    "lbr": (random_lbr, 1200),
}


@pytest.mark.parametrize("name", FORMATS)
def test_decoding_gives_what_was_encoded(bsdecode, name):
    for seed in range(20):
        encoded = FORMATS[name][0](random.Random(seed), 30)
        assert encoded.decode(bsdecode) == encoded.expected, f"seed {seed}"


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"lbr"}))
def test_a_record_is_read_once_its_last_byte_is_there(bsdecode, name):
    for seed in range(2):
        encoded = FORMATS[name][0](random.Random(seed), 6)
        assert len(encoded.ends) == 6
        for index, end in enumerate(encoded.ends):
            assert encoded.decode(bsdecode, end) == encoded.expected[:index + 1]
            # A PT event is known before the packet with its address is.
            short = encoded.decode(bsdecode, end - 1)
            assert (short[:index] if name == "pt" else short) == encoded.expected[:index]


def outputs(bsdecode, path, flags, jobs):
    commands = [("info",), ("dump", "--format", "jsonl"), ("report", "--format", "html"),
                ("export", "--to", "edges"), ("export", "--to", "trace"),
                ("export", "--to", "pprof"), ("script",)]
    results = [bsdecode(*command, *flags, "--binary", DEMO, "--jobs", jobs, path, status=(0, 3))
               for command in commands]
    assert [result.status for result in results[:3]] == [0, 0, 0]
    return results


@pytest.mark.parametrize("name", FORMATS)
def test_any_number_of_jobs_gives_one_result(bsdecode, tmp_path, name):
    make, count = FORMATS[name]
    encoded = make(random.Random(1), count)
    (path := tmp_path / "input").write_bytes(encoded.data)
    alone = outputs(bsdecode, path, encoded.flags, 1)
    assert [encoded.read(line) for line in alone[1].jsonl()
            if line["kind"] in ("sample", "event")] == encoded.expected
    for jobs in (2, 7):
        assert outputs(bsdecode, path, encoded.flags, jobs) == alone


def test_any_number_of_jobs_follows_one_flow(bsdecode, demo_trace, tmp_path):
    trace = demo_trace("frozen")
    data = encode(trace, Style(timing=0, event_spacing=30)).data
    path = flow_recording(trace, bytes(data) * (1 + 600_000 // len(data)), 0).write(tmp_path / "in")
    tables = [bsdecode("export", "--to", "edges", "--jobs", jobs, path) for jobs in (1, 2, 7)]
    assert tables[0] == tables[1] == tables[2] and tables[0].stdout.count("\n") > 20


def test_an_edge_table_reports_what_its_recording_does(bsdecode):
    for seed in range(5):
        data = random_perf(random.Random(seed), 200).data
        table = bsdecode("export", "--to", "edges", "--no-symbols", "-", stdin=data).stdout_bytes
        direct, stored = (bsdecode("report", "--view", "branches", "--format", "csv", "-",
                                   "--no-symbols", stdin=each).stdout for each in (data, table))
        assert direct == stored and direct.count("\n") > 100


@pytest.mark.parametrize("wrap", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("name", FORMATS)
def test_a_pipe_in_any_pieces_equals_the_file(bsdecode, tmp_path, name, wrap):
    rng = random.Random(2)
    encoded = FORMATS[name][0](rng, 300)
    (path := tmp_path / "input").write_bytes(data := wrap(encoded.data))
    command = [*JSONL, *encoded.flags]
    with open(tmp_path / "output", "wb") as output, subprocess.Popen(
            [bsdecode.path, *command, "-"], stdin=subprocess.PIPE, stdout=output, bufsize=0,
            cwd=ROOT) as process:
        while data:
            data = data[process.stdin.write(data[:rng.randint(1, 2 ** rng.randrange(13))]):]
            time.sleep(0.0005)  # so that the pieces do not run together
    assert process.returncode == 0
    assert (tmp_path / "output").read_bytes() == bsdecode(*command, path).stdout_bytes != b""


def test_golden_fuzz_seeds(tool):
    tool("zstd")
    for target, seeds in specimens.by_fuzz_target().items():
        for name, data in seeds.items():
            path = TESTDATA / "fuzz" / target / f"seed-{name}"
            if os.environ.get("BSDECODE_REGENERATE") == "1":
                path.write_bytes(data)
            # Another release of zstd may give other bytes.
            assert "compressed" in name or path.read_bytes() == data, "run testdata/regenerate"
