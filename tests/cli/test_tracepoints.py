"""Tracepoints: their fields in `dump`, and the `tracepoints` view."""

import re
import struct
from collections import Counter

import pytest

from support.harness import golden
from support.perfdata import Recording
from support.tracepoints import add_event, common, format_text, tracing_data

EVERY_KIND = [
    ("char comm[8]", 8, 8, 0),
    ("pid_t pid", 16, 4, 1),
    ("short small", 20, 2, 1),
    ("u16 port", 22, 2, 0),
    ("u64 large", 24, 8, 0),
    ("const void * where", 32, 8, 0),
    ("unsigned long call_site", 40, 8, 0),
    ("int pair[2]", 48, 8, 1),
    ("__u8 saddr[sizeof(struct in_addr)]", 56, 4, 0),
    ("__data_loc char[] path", 60, 4, 0),
    ("__data_loc u32[] numbers", 64, 4, 0),
    ("__rel_loc char[] near", 68, 4, 0),
]
DECODED = {"comm": "12345678", "pid": -7, "small": -2, "port": 65535, "large": 2**64 - 1,
           "where": "0xffff888000001000", "call_site": "0xffffffff81000010", "pair": [1, -1],
           "saddr": "7f000001", "path": "/a/b", "numbers": [5, 6], "near": "hi"}


def every_kind(order="<", path=5 << 16 | 80):
    return common(7, order) + struct.pack(
        order + "8sihHQQQii4sIIIII5s3s", b"12345678", -7, -2, 65535, 2**64 - 1, 0xffff888000001000,
        0xffffffff81000010, 1, -1, b"\x7f\0\0\1", path, 8 << 16 | 72, 3 << 16 | 13, 5, 6, b"/a/b",
        b"hi")


def one_event(fields, samples, order="<", print_fmt='""', **options):
    recording = Recording(order, **options)
    add_event(recording, "demo:kinds", 7)
    formats = {"other": [format_text("first", 70, [])],
               "demo": [format_text("kinds", 7, fields, print_fmt)]}
    recording.features.tracing_data(tracing_data(formats, order))
    for raw in samples:
        recording.sample(ip=0xffffffff81000000, raw=raw)
    return recording


@pytest.fixture
def dump(bsdecode):
    def samples_and_warnings(data, *flags):
        result = bsdecode("dump", "--no-symbols", "--format", "jsonl", *flags, "-", stdin=data)
        return [line for line in result.jsonl() if line["kind"] == "sample"], result.stderr
    return samples_and_warnings


@pytest.fixture
def report(bsdecode):
    return lambda data, *flags: bsdecode("report", "--view", "tracepoints", "--format", "json",
                                         "--top", 0, *flags, "-", stdin=data).json()["rows"]


@pytest.mark.parametrize("form", [Recording.file, Recording.pipe])
@pytest.mark.parametrize("order", "<>")
def test_every_kind_of_field(dump, order, form):
    (sample,), warnings = dump(form(one_event(EVERY_KIND, [every_kind(order)], order)))
    assert (sample["source"], sample["tracepoint"], warnings) == ("tracepoint", DECODED, "")


def test_generated_fields_agree_with_perf(dump, perf, tmp_path):
    shown = ('"pid=%d port=%u path=%s near=%s second=%d", REC->pid, REC->port, __get_str(path), '
             '__get_rel_str(near), REC->pair[1]')
    fields = [field for field in EVERY_KIND if "sizeof" not in field[0]]
    path = one_event(fields, [every_kind()], print_fmt=shown).write(tmp_path / "perf.data")
    expected = "pid={pid} port={port} path={path} near={near} second={pair[1]}".format(
        **dump(path)[0][0]["tracepoint"])
    assert perf("script", "-F", "trace", "-i", path).stdout.strip() == expected


def test_real_fields_agree_with_perf(corpus, dump, perf):
    path = corpus / "linuxtracepoints" / "pipe.data"
    lines = perf("script", "-i", path).stdout.splitlines()
    samples, _ = dump(path)
    assert len(samples) == len(lines) == 551
    compared = 0
    for line, sample in zip(lines, samples):
        assert f" {sample['event']}: " in line
        printed = dict(re.findall(r"(\w+)=(.*?)(?= \w+=| ==>|$)", line.split(sample["event"])[1]))
        printed.pop("prev_state", None)  # perf prints it as letters
        assert printed == {key: str(sample["tracepoint"][key]) for key in printed}
        compared += len(printed)
    assert compared >= 6 * len(samples)


@pytest.mark.parametrize("name, count, field", [
    ("linuxtracepoints/perf.data", 539, "next_comm"),
    ("simpleperf/perf_with_tracepoint_event.data", None, "prev_comm"),
    ("simpleperf/perf_with_tracepoint_event_dynamic_field.data", 10, "name"),
])
def test_real_recordings(corpus, dump, name, count, field):
    samples, _ = dump(corpus / name)
    assert count in (None, len(samples))
    assert any(sample.get("tracepoint", {}).get(field) for sample in samples)
    assert all(sample["tracepoint"] for sample in samples if sample["source"] == "tracepoint")


def test_common_fields(dump):
    (sample,), _ = dump(one_event([], [common(7)]).file(), "--common-fields")
    assert sample["tracepoint"] == {"common_type": 7, "common_flags": 1, "common_preempt_count": 2,
                                    "common_pid": 100}


@pytest.mark.parametrize("fields, expected", [
    ([("char buf[]", 8, 0, 0)], {"buf": "0123456789abcdef"}),
    ([("char buf", 8, 0, 0)], {"buf": "0123456789abcdef"}),
    ([("u8 a", 8, 1, 0)], {"a": 48, "trailing_bytes": (b"123456789abcdef" + bytes(4)).hex()}),
    ([("u8 a", 8, 1, 0), ("u8 a", 23, 1, 0)], {"a": 48, "a#5": 102}),
    ([('const char __attribute__((btf_type_tag("user"))) * p', 20, 4, 0)], {"p": "0x66656463"}),
    ([("struct odd s", 21, 3, 0)], {"s": b"def".hex()}),
])
def test_data_without_a_length_or_a_type(dump, fields, expected):
    (sample,), _ = dump(one_event(fields, [common(7) + b"0123456789abcdef"]).file())
    assert sample["tracepoint"] == expected


@pytest.mark.parametrize("raw, missing", [
    (every_kind(path=0xffff << 16 | 80), {"path"}),
    (every_kind()[:60], {"path", "numbers", "near"}),
])
def test_fields_beyond_the_data(dump, raw, missing):
    (sample,), warnings = dump(one_event(EVERY_KIND, [raw]).file())
    assert sample["tracepoint"] == {key: DECODED[key] for key in DECODED.keys() - missing}
    assert "beyond their data" in warnings


@pytest.mark.parametrize("declaration", ["", "int", "int a[", "int (*f)(void)", "[] x", "int 9",
                                         "char[] x", 'char "x', "int " + "a" * 500])
def test_bad_declaration_costs_only_its_field(dump, declaration):
    fields = [(declaration, 12, 4, 0), ("int good", 8, 4, 1)]
    data = one_event(fields, [common(7) + bytes(8)], print_fmt='"%d", ((( REC->').file()
    (sample,), warnings = dump(data)
    assert sample["tracepoint"] == {"good": 0} and "not understood" in warnings


@pytest.mark.parametrize("formats, message", [
    (tracing_data({}), "not in the file"),
    (tracing_data({"demo": [format_text("kinds", 7, [])]})[:-60], "cut or corrupt"),
])
def test_without_a_format_the_bytes_remain(dump, formats, message):
    recording = one_event([], [common(7) + b"abcd"])
    recording.features.tracing_data(formats)
    (sample,), warnings = dump(recording.file())
    assert sample["raw"].endswith(b"abcd".hex()) and message in warnings


def test_unnamed_event_is_named_from_its_format(dump):
    (sample,), _ = dump(one_event([], [common(7)], event_desc=False).file())
    assert sample["event"] == "demo:kinds"


def two_events(count):
    """Wake-ups of three tasks in turn, and one interrupt whose `pid` is text."""
    recording = Recording()
    wakeup, irq = add_event(recording, "sched:wakeup", 1), add_event(recording, "irq:entry", 2)
    recording.features.tracing_data(tracing_data({
        "sched": [format_text("wakeup", 1, [("char task[8]", 8, 8, 0), ("int pid", 16, 4, 1)])],
        "irq": [format_text("entry", 2, [("int irq", 8, 4, 1), ("char pid[4]", 12, 4, 0)])]}))
    recording.comm("demo")
    for i in range(count):
        task = struct.pack("<8si", [b"make", b"cc1", b"cc1"][i % 3], i % 3 - 1)
        recording.sample(wakeup, raw=common(1) + task, cpu=i % 2, ip=0x1000)
    recording.sample(irq, raw=common(2) + struct.pack("<i4s", 9, b"none"), ip=0x2000)
    return recording.file()


def counts(rows, *keys):
    return {tuple(row.get(key) for key in keys): row["samples"] for row in rows}


@pytest.mark.parametrize("jobs", [1, 4])
def test_view_groups_by_fields_and_keys(report, jobs):
    data = two_events(18_000)
    assert counts(report(data, "--jobs", jobs), "event") == {("sched:wakeup",): 18_000,
                                                             ("irq:entry",): 1}
    assert counts(report(data, "--jobs", jobs, "--by", "task,cpu"), "task", "cpu") == {
        ("make", 0): 3000, ("make", 1): 3000, ("cc1", 0): 6000, ("cc1", 1): 6000}


def test_view_counts_the_samples_that_lack_the_fields(bsdecode):
    result = bsdecode("report", "--view", "tracepoints", "--by", "irq", "-", stdin=two_events(3))
    assert "asked for: 3." in result.stdout and "sched:wakeup" not in result.stdout


def test_view_field_named_like_a_key(report):
    data = two_events(3)
    assert counts(report(data, "--by", "pid", "--event", "sched:wakeup"), "pid") == {(100,): 3}
    assert counts(report(data, "--by", "field.pid", "--event", "sched:wakeup"), "field.pid") == {
        (-1,): 1, (0,): 1, (1,): 1}
    assert {row["field.pid"] for row in report(data, "--by", "field.pid")} == {
        "-1", "0", "1", "none"}


def test_view_keeps_every_kind_of_value(report):
    (row,) = report(one_event(EVERY_KIND, [every_kind()]).file(), "--by", "where,large,pair,saddr")
    assert [row[key] for key in ("where", "large", "pair", "saddr")] == [
        DECODED["where"], str(2**64 - 1), "1,-1", "7f000001"]


def test_view_lists_the_fields_for_an_unknown_one(bsdecode):
    result = bsdecode("report", "--view", "tracepoints", "--by", "tusk", "-", stdin=two_events(3),
                      status=2)
    assert "irq, field.pid, task" in result.stderr and not result.stdout


def test_view_agrees_with_perf(corpus, perf, report):
    path = corpus / "linuxtracepoints" / "pipe.data"
    expected = Counter(re.findall(r"next_comm=(.*) next_pid", perf("script", "-i", path).stdout))
    rows = report(path, "--by", "next_comm", "--event", "sched:sched_switch")
    assert expected and {row["next_comm"]: row["samples"] for row in rows} == expected


@pytest.mark.parametrize("name, command", [
    ("dump.txt", ["dump"]),
    ("dump.jsonl", ["dump", "--format", "jsonl"]),
    ("report.txt", ["report"]),
    ("by-task.txt", ["report", "--view", "tracepoints", "--by", "task,irq"]),
])
def test_golden(bsdecode, name, command):
    result = bsdecode(*command, "--no-symbols", "-", stdin=two_events(4))
    golden(f"tracepoint/{name}", result.stdout)
