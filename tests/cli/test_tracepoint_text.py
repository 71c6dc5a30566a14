"""`script` prints a tracepoint by its own format."""

import struct

import pytest

from support.harness import require_corpus
from support.perfdata import Feature, Mode, Recording
from support.tracepoints import add_event, common, format_text, tracing_data

KERNEL = 0xffffffff81000000
FIELDS = [("int n", 8, 4, 1), ("unsigned int u", 12, 4, 0), ("unsigned long ip", 16, 8, 0),
          ("char name[8]", 24, 8, 0), ("__data_loc char[] path", 32, 4, 0),
          ("u16 ports[2]", 36, 4, 0), ("u8 address[16]", 40, 16, 0), ("const char * why", 56, 8, 0)]
AS_FIELDS = "n=-2 u=77 ip=0xffffffff81000010 name=sh path=/a\\x1bb ports={80,443}"
STATES = '{ 0x01, "S" }, { (1 << 2), "D" }, { ((unsigned long)8) | 64, "X" }, { UNKNOWN, "?" }'

# What C's rules and the kernel's helpers give for the values in `payload`.
CASES = {
    '"%d %u %x %5d|%-5d|%05d %+d", REC->n, REC->n, REC->u, REC->n, REC->n, REC->n, REC->u':
        "-2 4294967294 4d    -2|-2   |-0002 +77",
    '"%#x %#o %X %.4d %hhu %lld %c 100%%", REC->u, REC->u, REC->u, REC->u, REC->n, '
    '(long long)REC->n, REC->u': "0x4d 0115 4D 0077 254 -2 M 100%",
    '"%s " "%s %4s|%.1s|%.*s|%*d", REC->name, __get_str(path), REC->name, REC->name, 2, '
    '__get_str(path), 3, 7': "sh /a\\x1bb   sh|s|/a|  7",
    '"%d %d %d %d", 1 + REC->u * 2 - 3, REC->u >> 2 & 3 | 8, -(int)REC->u / 10, ~REC->n % 2':
        "152 11 -7 1",
    '"%d %d %d %d", REC->n < 0, REC->n < 0U, (u8)REC->n, !REC->u || REC->u && 1': "1 0 254 1",
    '"%s %d", REC->n > 0 ? "up" : REC->n ? REC->name : "flat", REC->ports[1]': "sh 443",
    f'"%s,%s", __print_flags(REC->u, "|", {STATES}), __print_flags(REC->u & 3 | 32, "|", {STATES})':
        "S|D|X,S|0x20",
    '"%s %s", __print_symbolic(REC->n, { 1, "one" }, { -2, "ENOENT" }), '
    '__print_symbolic(REC->u, { 1, "one" })': "ENOENT 0x4d",
    '"%s,%s,%s", __print_hex(REC->address, 3), __print_hex_str(REC->address, 2), '
    '__print_array(REC->ports, 2, sizeof(u16))': "20 01 0d,2001,{0x50,0x1bb}",
    '"%pI4 %pI6c %pM", REC->address, REC->address, REC->address':
        "32.1.13.184 2001:db8::1 20:01:0d:b8:00:00",
    '"%p %pS %ps %ps %p", (void *)REC->ip, (void *)REC->ip, REC->ip, REC->u, base + REC->u':
        "0xffffffff81000010 schedule+0x10 schedule 0x4d ?",
    '"%s\\n", REC->why': "idle",
}
UNFOLLOWED = [
    '"%d", jiffies_to_msecs(REC->u)', '"%d", REC->u + KERNEL_ENUM', '"%d %d", REC->u',
    '"%d", REC->absent', '"%d", REC->u / (REC->n + 2)', '"%d", REC->ports[REC->u]', '"%n", REC->u',
    '"%pV", REC->ip', '"%pI6", REC->name', '"open', 'REC->u', '"%d", ' + "(" * 5000 + "1",
    '"%d", ' + "REC->u + " * 5000 + "1", '"%d", ' + "1 ? " * 5000, '"%d", ' + "-" * 5000 + "1",
    '"' + "%1000d" * 300 + '"' + ", 1" * 300,
]


def payload(number, order):
    return common(number, order) + struct.pack(
        order + "iIQ8sI2H16sQ", -2, 77, KERNEL + 0x10, b"sh", 5 << 16 | 64, 80, 443,
        bytes.fromhex("20010db8" + "00" * 11 + "01"), KERNEL + 0x800) + b"/a\x1bb\0"


@pytest.fixture
def printed(bsdecode, tmp_path):
    def run(formats, *args, order="<"):
        recording = Recording(order)
        events = [add_event(recording, f"demo:e{n}", n + 1) for n in range(len(formats))]
        recording.mmap(KERNEL, 0x1000, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
        for event in events:
            recording.sample(event, raw=payload(event.config, order))
        texts = [format_text(f"e{n}", n + 1, FIELDS, text) for n, text in enumerate(formats)]
        recording.features.raw(Feature.TRACING_DATA, tracing_data(
            {"demo": texts}, order, strings=f'{KERNEL + 0x800:#x} : "idle"\n'))
        kallsyms = tmp_path / "kallsyms"
        kallsyms.write_text(f"{KERNEL:x} t _text\n{KERNEL:x} T schedule\n{KERNEL + 99:x} T end\n")
        result = bsdecode("script", "-F", "trace", "--kallsyms", kallsyms, *args, "-i",
                          recording.write(tmp_path / "perf.data"))
        return [line.strip() for line in result.stdout.splitlines()]
    return run


@pytest.mark.parametrize("order", "<>")
def test_formats(printed, order):
    assert printed(list(CASES), order=order) == list(CASES.values())


def test_a_format_that_cannot_be_followed_gives_the_fields(printed):
    assert [line[:len(AS_FIELDS)] for line in printed(UNFOLLOWED)] == [AS_FIELDS] * len(UNFOLLOWED)


def test_common_fields_are_printed_by_name(printed):
    assert printed(['"text"'], "--common-fields")[0].startswith("common_type=1 ")


def test_a_real_recording_equals_perfs(bsdecode, perf):
    path = require_corpus() / "linuxtracepoints/pipe.data"
    command = ("script", "-f", "-F", "trace:event,trace", "-i", path)
    ours, theirs = (program(*command).stdout.splitlines() for program in (bsdecode, perf))
    assert ours == theirs and any("prev_state=S" in line for line in ours)
