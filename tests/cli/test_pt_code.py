"""Where Intel PT's code comes from, where tracing ends, and the CPUs' errata: worked examples."""

import struct
import subprocess

import pytest

from support import harness
from support.naming import Jitdump
from support.perfdata import Mode
from support.pt import BRANCH, CYC, FUP, OVF, PGD, PGE, PSB, PSBEND, TIME_ZERO, TIMED, TIP
from support.pt import ET_CORE, ET_EXEC, Cfe, Packets, code_file, perf_time, pt_recording

BASE, KERNEL = 0x1000, 0xffffffff81000000
SKIP = "7402 9090 90c3"  # je +2; nop; nop; nop; ret
TEXT_POKE = 20
GUEST = bytes.fromhex("0243 011000000000")
HOST = bytes.fromhex("0243 001000000000")


def code_of(parts):
    """`parts` is code in hex, or maps offsets to that."""
    code = b""
    for offset, text in ({0: parts} if isinstance(parts, str) else parts).items():
        code = code.ljust(offset, b"\xcc") + bytes.fromhex(text)
    return code


def packets(*items, timing=0):
    """Each item is bytes, a TNT's outcome, or an opcode and an address."""
    trace = Packets(timing)
    trace.psb()
    return add(trace, *items)


def add(trace, *items):
    for item in items:
        if isinstance(item, tuple):
            trace.ip(*item)
        else:
            (trace.tnt if isinstance(item, bool) else trace.add)(item)
    trace.flush()
    return trace


def skipping(address):
    return (PGE, address), True, (FUP, address + 5), (PGD, None)


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name
    return write


@pytest.fixture
def flow(bsdecode, file):
    """Branches, oldest first, with the reasons of gaps and the events among them."""
    def run(source, *options, code=None):
        content = source.data if isinstance(source, Packets) else source.file()
        if code:
            options += ("--binary", file("code", code_file(code_of(code), BASE)))
        found = []
        for line in bsdecode("dump", "--pt", "--flow", "--format", "jsonl", *options,
                             file("trace", content)).jsonl():
            if line["kind"] == "gap":
                found.append(line["pt"]["reason"])
            elif line["kind"] == "event":
                found.append(f"{line['pt']['event']}@{line.get('ip', '')[2:]}")
            found += [f"{each['from'][-4:]}>{each['to'][-4:]}"
                      for each in reversed(line.get("branches", []))]
        return found
    return run


@pytest.mark.parametrize("guest", [False, True])
@pytest.mark.parametrize("address", [BASE, KERNEL + BASE])
@pytest.mark.parametrize("kind", [ET_EXEC, ET_CORE, None])
def test_a_raw_trace_takes_any_code_for_any_mode(flow, file, kind, address, guest):
    binary = (file("code", code_file(code_of(SKIP), address, kind)) if kind else
              f"{file('memory', code_of(SKIP))}@{address:#x}")
    trace = packets(GUEST if guest else HOST, *skipping(address))
    assert flow(trace, "--binary", binary) == ["1000>1004"]


def test_a_dump_overrules_the_program_and_is_missed_if_unused(flow, file, bsdecode):
    """The dump turns the second instruction into a jump."""
    trace, dump = packets(*skipping(BASE)), file("memory", bytes.fromhex("7401"))
    assert flow(trace, "--binary", f"{dump}@0x1001", code="90 9090 9090f4") == ["1001>1004"]
    assert "gave no code" in bsdecode("dump", "--flow", "--binary", f"{dump}@0x5000", "-",
                                      stdin=bytes(trace.data)).stderr
    assert "not an ELF file" in bsdecode("dump", "--binary", dump, "-", stdin=bytes(trace.data),
                                         status=3).stderr


@pytest.mark.parametrize("name", ["//anon", "/gone/library.so"])
def test_a_core_file_stands_in_for_a_mapping(flow, file, name):
    recording = pt_recording(packets(*skipping(0x7f0000001000)).data, BRANCH)
    recording.mmap2(0x7f0000001000, 0x1000, name, 0x3000)
    core = file("core", code_file(code_of(SKIP), 0x7f0000001000, ET_CORE))
    assert flow(recording) == ["missing_code"]
    assert flow(recording, "--binary", core) == ["1000>1004"]


def test_a_jitdump_gives_the_code_of_each_time(flow, file):
    trace, dump = packets(timing=TIMED | CYC), Jitdump(flags=1)
    for index, code in enumerate([SKIP, "90 7401 90 90f4"]):
        trace.wait(1000)
        dump.load(trace.tsc, BASE, f"version{index}", index, code_of(code))
        trace.wait(1000)
        add(trace, *skipping(BASE))
    recording = pt_recording(None, BRANCH | TIMED | CYC)
    recording.time_conv(1, 1, TIME_ZERO)
    recording.mmap2(0x7f0000000000, 0x1000, str(file("jit-7.dump", dump.data)))
    recording.auxtrace(bytes(trace.data), reference=1)
    assert flow(recording) == ["1000>1004", "1001>1004"]


def test_text_pokes_change_the_kernel_from_their_time_on(flow, file):
    """A static key goes from a jump to a nop and back. The image has neither."""
    nop, jump = bytes.fromhex("6690"), bytes.fromhex("eb02")
    trace, recording = packets(timing=TIMED | CYC), pt_recording(None, BRANCH | TIMED | CYC)
    recording.mmap(KERNEL, 0x2000, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
    for old, new in [(jump, nop), (nop, jump), (b"", b"")]:
        add(trace, (PGE, KERNEL + BASE), (FUP, KERNEL + BASE + 6), (PGD, None)).wait(1000)
        body = struct.pack("<QHH", KERNEL + BASE + 1, len(old), len(new)) + old + new
        recording.kernel_record(TEXT_POKE, body.ljust(16, b"\0"), time=perf_time(trace.tsc))
        trace.wait(1000)
    recording.auxtrace(bytes(trace.data), reference=1)
    image = file("text", code_of("90 cccc 9090 90f4"))
    assert flow(recording, "--binary", f"{image}@{KERNEL + BASE:#x}") == ["1001>1005"] * 2


def counted(bsdecode, path, *options):
    rows = bsdecode("report", "--view", "branches", "--format", "json", *options, path).json()
    return {f"{row['from_offset'][-4:]}>{row['to_offset'][-4:]}": row["count"]
            for row in rows["rows"] if row["count"]}


def test_counted_runs_take_a_patch_that_comes_in_the_middle_of_a_loop(bsdecode, file):
    """`nop; jmp rax` becomes `jmp rax`, with no other packet than TIPs and times."""
    trace, recording = packets(timing=TIMED), pt_recording(None, BRANCH | TIMED)
    recording.mmap(KERNEL, 0x2000, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
    add(trace, (PGE, KERNEL + BASE), *[(TIP, KERNEL + BASE)] * 100).wait(1000)
    body = struct.pack("<QHH", KERNEL + BASE, 2, 2) + code_of("90ff ffe0")
    recording.kernel_record(TEXT_POKE, body, time=perf_time(trace.tsc))
    trace.wait(1000)
    recording.auxtrace(bytes(add(trace, *[(TIP, KERNEL + BASE)] * 100).data), reference=1)
    image = file("text", code_of("90 ffe0"))
    # The block that had begun before the patch ends as it was.
    assert counted(bsdecode, file("trace", recording.file()), "--binary",
                   f"{image}@{KERNEL + BASE:#x}") == {"1001>1000": 101, "1000>1000": 99}


def test_counted_runs_cross_a_gigabyte_boundary(bsdecode, file):
    """A jump goes over it, and an indirect one by turns comes back and stays beyond it."""
    start = 2**30 - 4
    trace = packets((PGE, start), *[(TIP, start + 4), (TIP, start)] * 100)
    image = file("text", code_of("eb02 cccc ffe0"))
    assert counted(bsdecode, file("trace", trace.data), "--binary", f"{image}@{start:#x}") == {
        "fffc>0000": 100, "0000>0000": 100, "0000>fffc": 100}


APX = """
    add r16, r17; mov r20, 0x1122334455667788; imul r18, [r19 + 8 * r21 + 0x100]
    add r16, r17, 0x12345; add r16w, r17w, 0x1234; shld r16, r17, r18, 3; push2 r16, r17
    ccmpe {dfv=of} r16, 0x1234; cteste {dfv=of} dword ptr [r16], 0x12345; {nf} neg r16
    popp r16; movzx r16d, byte ptr [r17]; vaddps zmm0, zmm1, [r16 + 64]; urdmsr r16, 0x12345
    call r16; jmp qword ptr [r17 + 8]; jmpabs 0x1000; ret
"""


def test_apx_has_the_lengths_that_llvm_gives_it(flow):
    listing = subprocess.run(
        [harness.require_tool("llvm-mc-19"), "-triple=x86_64", "-x86-asm-syntax=intel",
         "-show-encoding"], input=APX, text=True, stdout=subprocess.PIPE, check=True).stdout
    encodings = [line.split("encoding: [")[1].strip("]").replace("0x", "").replace(",", "")
                 for line in listing.splitlines() if "encoding" in line]
    starts = [BASE + len("".join(encodings[:count])) // 2 for count in range(len(encodings))]
    call, jump, absolute, ret = starts[-4:]
    trace = packets((PGE, BASE), (TIP, ret), True, (TIP, absolute), (TIP, BASE),
                    *[item for start in starts[1:-3] for item in ((FUP, start), (PGD, None),
                                                                  (PGE, start))])
    assert flow(trace, code="".join(encodings)) == [
        f"{call:x}>{ret:x}", f"{ret:x}>{jump:x}", f"{jump:x}>{absolute:x}", f"{absolute:x}>1000"]


# A jump, a call to 1100, and there another call.
CALLS = {0: "eb00 e8f9000000 90f4", 0x100: "e8fb000000 c3", 0x200: "c3"}


@pytest.mark.parametrize("code, options, expected", [
    (CALLS, [], ["1000>1002", "unknown_end"]),
    (CALLS, ["--pt-filter", "0x1000/0x100"], ["1000>1002", "1002>1100"]),
    (CALLS, ["--pt-filter", "0x1000/0x10,0x1100/0x10"], ["1000>1002", "1002>1100", "1100>1200"]),
    ({0: "e8fb000000", 0x100: "c3"}, [], ["1000>1100"]),
    ({**CALLS, 0x200: "0f05"}, [], ["1000>1002", "1002>1100", "1100>1200"]),  # a system call
    ("eb00 0f22d8 eb00 0f05", [], ["1000>1002"]),  # mov cr3, rax
])
def test_where_tracing_ends_without_an_address(flow, code, options, expected):
    assert flow(packets((PGE, BASE), (PGD, None)), *options, code=code) == expected


def test_a_write_to_cr3_that_has_a_pip_is_traced_on(flow):
    assert flow(packets((PGE, BASE), HOST, (PGD, None)), code="0f22d8 eb00 480f07") == ["1003>1005"]


def test_a_recorded_filter_is_by_offset_in_its_file(flow, file):
    path = file("library", code_file(code_of(CALLS), 0))
    recording = pt_recording(packets((PGE, 0x71000), (PGD, None)).data, BRANCH,
                             address_filter=f"filter 0x1000/0x100@{path}")
    recording.mmap2(0x71000, 0x1000, str(path), 0x1000)
    assert flow(recording) == ["1000>1002", "1002>1100"]


def test_an_interrupt_in_missing_code_is_a_branch(flow):
    trace = packets((PGE, 0x8000), (FUP, 0x9000), (TIP, BASE), True, (FUP, BASE + 5), (PGD, None))
    assert flow(trace, code=SKIP) == ["missing_code", "9000>1000", "1000>1004"]


def test_no_branch_is_walked_towards_an_address_that_cannot_be_reached(flow):
    assert flow(packets((PGE, BASE), (FUP, BASE + 6), (PGD, None)), code="eb00 eb00 7400 90") == [
        "code_mismatch"]


LONG_TMA, ABORT = bytes.fromhex("0273 0101 01 0100 06"), bytes.fromhex("9922")


@pytest.mark.parametrize("cpu, items, sound, faulty", [
    ("6/94", [bytes([0xf7]) + OVF + bytes(64), (FUP, BASE), True, (FUP, BASE + 5)],
     ["1000>1004"], ["overflow", "1000>1004"]),
    ("6/0x55", [LONG_TMA, True, (FUP, BASE + 5)], ["bad_packet"], ["1000>1004"]),
    ("6/61", [True, ABORT, (FUP, BASE + 2), (TIP, BASE + 4), (FUP, BASE + 5)],
     ["1000>1004", "code_mismatch", "1002>1004"], ["1000>1004", "1002>1004"]),
], ids=["SKD007", "SKZ84", "BDM64"])
def test_errata_go_by_the_cpu(flow, cpu, items, sound, faulty):
    trace = packets((PGE, BASE), *items, (PGD, None))
    assert flow(trace, "--pt-cpu", "6/151", code=SKIP) == sound
    assert flow(trace, "--pt-cpu", cpu, code=SKIP) == faulty
    recording = pt_recording(trace.data, BRANCH)
    recording.features.cpuid(f"GenuineIntel,6,{int(cpu[2:], 0)},3")
    assert flow(recording, code=SKIP) == faulty


def test_an_overflow_in_a_cyc_is_found_without_the_flow(bsdecode):
    trace = PSB + PSBEND + b"".join(bytes(count) + b"\xf7" + OVF for count in range(130))
    result = bsdecode("dump", "--pt-cpu", "6/94", "--format", "jsonl", "-", stdin=trace)
    assert [line["pt"]["reason"] for line in result.jsonl()] == ["overflow"] * 130


@pytest.mark.parametrize("option", ["--pt-cpu=6", "--pt-filter=0x1000", "--pt-filter=1/0"])
def test_bad_options_are_refused(bsdecode, option):
    assert option.split("=")[0] in bsdecode("dump", option, "-", stdin=PSB + PSBEND,
                                            status=2).stderr


def test_a_trigger_is_at_the_instruction_that_its_count_reaches(flow):
    def trigger(count, owns_fup=False):
        return struct.pack("<BBBH", 0xd9, 0x40 | owns_fup << 7, 1, count)

    trace = packets((PGE, BASE), trigger(3), trigger(1), trigger(1, True), (FUP, BASE + 7),
                    trigger(5), (FUP, BASE + 9), (PGD, None))
    found = flow(trace, code="90 eb01 f4 90 90 90 90 90 7400")
    assert found == ["1001>1004", "trig@1005", "trig@1006", "trig@1008", "trig@"]


def test_event_data_that_does_not_fit_its_event_is_left_out(bsdecode):
    trace = packets()
    trace.cfe(Cfe.IRET, fault_address=0xf00)
    trace.cfe(Cfe.INTR, BASE, vector=14, exit_qualification=1)
    result = bsdecode("dump", "--format", "jsonl", "-", stdin=bytes(trace.data))
    assert [line["pt"] for line in result.jsonl()] == [{"event": "iret"},
                                                       {"event": "intr", "vector": 14}]
    assert "do not fit their type, and are left out: 2" in result.stderr


def test_a_psb_group_ends_at_what_it_cannot_hold(flow):
    trace = Packets(0)
    add(trace, PSB, (FUP, BASE), True, (FUP, BASE + 5), (PGD, None))
    assert flow(trace, code=SKIP) == ["1000>1004"]


@pytest.mark.parametrize("mode, listing", [
    # inc; inc; mov 0x1234, %eax; int $0x80
    ("9902", ["1000 40", "1001 40", "1002 a134120000", "1007 cd80"]),
    # REX twice, and mov with an address of eight bytes; syscall
    ("9901", ["1000 4040a134120000cd809090", "100b 0f05"]),
])
def test_script_lists_a_raw_trace_with_addresses_and_in_its_width(bsdecode, file, mode, listing):
    code = file("code", code_of("40 40 a134120000 cd80 9090 0f05"))
    arguments = (file("trace", packets(bytes.fromhex(mode), (PGE, BASE), (PGD, None)).data),
                 "--binary", f"{code}@{BASE:#x}")
    lines = bsdecode("script", "--insn-trace", *arguments).stdout.splitlines()
    assert [f"{line.split()[1]} {line.split('insn:')[1].replace(' ', '')}"
            for line in lines if "insn:" in line] == listing
    stop = bsdecode("script", "--itrace=b", *arguments).stdout.splitlines()[-1]
    assert listing[-1].split()[0] in stop.split("=>")[0]
    assert "no calls were" in bsdecode("report", "--view", "durations", *arguments, status=3).stderr
