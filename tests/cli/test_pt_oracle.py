"""Control flow against libipt's block decoder, on generated traces and on real ones."""

import re
import subprocess
from itertools import islice
from typing import NamedTuple

import pytest

from support import harness
from support.pt import FUP, OVF, TIMED, TIP, Cfe
from support.ptflow import Encoder, Style
from support.ptpeer import build_peer, code_arguments
from support.trace import Flow, Step

DISASSEMBLY_LINE = re.compile(
    r"^ *(\w+):\t([0-9a-f ]+)\t(?:(?:bnd |notrack )?(jmp|call) +(?:(\w+) <)?)?", re.MULTILINE)
KERNEL, LOW = 0xffffffff81000000, 0x10000
KERNEL_SOURCE = """
system_call: swapgs
near_call:   call helper
skip:        {disp32} jnz,pt sysret
             nop
sysret:      sysretq
helper:      repz ret
handler:     push %rax
handler_jump: notrack jmp *%rax
iret:        iretq
far_call:    lcall *(%rax)
far_jump:    ljmp *(%rax)
far_return:  lretq
begin:       bnd jmp xbegin; nop
xbegin:      xbegin aborted
             jmp xend; nop
xend:        xend
aborted:     jmp *%rdx
"""
# Read as 64-bit code, the first two instructions would swallow the branch.
LOW_SOURCE = """
    .code32
narrow:      inc %eax; mov 0x12345678, %eax
narrow_skip: jz narrow_call
             nop
narrow_call: call narrow_return
widen:       ljmp $0x33, $0x1000
narrow_return: ret
"""


def run_tool(name, *arguments, source=None):
    return subprocess.run([harness.require_tool(name), *arguments], input=source, text=True,
                          stdout=subprocess.PIPE, check=True).stdout


def assemble(path, address, source):
    run_tool("gcc", "-nostdlib", "-static", "-no-pie", f"-Wl,-Ttext={address:#x},-e{address:#x}",
             "-Wl,--build-id=none", "-xassembler", "-", "-o", path, source=source)
    return path


class Instruction(NamedTuple):
    after: int
    always_branches: bool
    target: int | None  # of a direct jump or call


def disassemble(binary, machine="x86-64"):
    listing = run_tool("objdump", "-d", "-z", "--insn-width=15", "-M", machine, binary)
    return {int(address, 16): Instruction(int(address, 16) + len(code.split()), bool(jump),
                                          int(target, 16) if target else None)
            for address, code, jump, target in DISASSEMBLY_LINE.findall(listing)}


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    return build_peer(tmp_path_factory.mktemp("peer"))


@pytest.fixture(scope="module")
def stubs(tmp_path_factory):
    """Two binaries, their labels, and their instructions."""
    directory = tmp_path_factory.mktemp("stubs")
    binaries = [assemble(directory / "kernel", KERNEL, KERNEL_SOURCE),
                assemble(directory / "low", LOW, LOW_SOURCE)]
    labels = {name: int(address, 16)
              for address, name in re.findall(r"(\w+) t (\w+)", run_tool("nm", *binaries))}
    return binaries, labels, disassemble(binaries[0]) | disassemble(binaries[1], "i386")


def assert_counted_runs_match_the_walk(bsdecode, branches, *arguments):
    """Any filter makes a view walk the branches one by one."""
    for view in ("blocks", "branches"):
        report = ("report", "--view", view, "--format", "json", *arguments)
        counted, walked = bsdecode(*report).json(), bsdecode(*report, "--mode", "host").json()
        assert counted["rows"] == walked["rows"] and counted["totals"] == walked["totals"]
    assert sum(row["count"] for row in counted["rows"]) == branches


def our_flow(bsdecode, path, binaries):
    """(from, to, in a transaction) for each branch, and the reason of each gap."""
    options = [word for binary in binaries
               for word in ("--vmlinux" if binary.name == "kernel" else "--binary", binary)]
    flow = []
    for line in bsdecode("dump", "--flow", "--format", "jsonl", *options, path).jsonl():
        if line["kind"] == "gap":
            flow.append(line["pt"]["reason"])
        flow += [(int(each["from"], 16), int(each["to"], 16), bool(each.get("in_tx")))
                 for each in reversed(line.get("branches", []))]
    if branches := sum(isinstance(each, tuple) for each in flow):
        assert_counted_runs_match_the_walk(bsdecode, branches, *options, path)
    return flow


def libipt_flow(peer, path, binaries, code):
    """The same. A block runs on through direct branches, which the disassembly fills in."""
    flow, last, inside = [], None, False
    for line in peer("blocks", path, *code_arguments(binaries)).stdout.splitlines():
        what, ip, second = (int(word) if word.isdigit() else word for word in line.split())
        if last and ip and (ip != code[last].after or code[last].always_branches):
            flow.append((last, ip, inside))
        last, inside = None, what == "speculative"
        if what == "async":
            flow.append((ip, second, False))
        elif what == "overflow":
            flow.append(what)
        elif what in ("block", "speculative"):
            for _ in range(second - 1):
                if code[ip].target:
                    flow.append((ip, code[ip].target, inside))
                ip = code[ip].target or code[ip].after
            last = ip
    return flow


class DetourEncoder(Encoder):
    """Traces the kernel too, and sends the program through the stubs and back at random places."""

    def __init__(self, style, labels, code, detour):
        super().__init__(style)
        self.at, self.code, self.detour = labels, code, getattr(self, detour)

    def _inject(self, ip):
        self.detour(ip)

    def go(self, source, flow, target):
        address = self.at[source]
        self._execute(Step(address, self.code[address].after - address, flow, self.at[target]))

    def divert(self, ip, label):
        self.packets.ip(FUP, ip)
        self.packets.ip(TIP, self.at[label])

    def system_call(self, ip):
        self.divert(ip, "system_call")
        self.through_kernel(ip)

    def through_kernel(self, ip):
        self.go("near_call", Flow.CALL, "helper")
        self.go("helper", Flow.RETURN, "skip")
        self.packets.tnt(self.random.random() < 0.5)
        self.packets.ip(TIP, ip)

    def _execute(self, step):
        if step.flow is Flow.SYSCALL and step.next:
            self.packets.ip(TIP, self.at["system_call"])
            self.through_kernel(step.next)
        else:
            super()._execute(step)

    def interrupt(self, ip):
        self.packets.cfe(Cfe.INTR, ip, vector=14, owns_fup=False, fault_address=0x1302)
        self.packets.interrupt_flag(False, self.at["handler"], TIP)
        self.go("handler_jump", Flow.INDIRECT_JUMP, "iret")
        self.packets.iret(self.at["iret"])
        self.packets.interrupt_flag(True, ip, TIP)

    def far_transfers(self, ip):
        self.divert(ip, "far_call")
        for target in (self.at["far_return"], self.at["far_jump"], ip):
            self.packets.ip(TIP, target)

    def narrow_code(self, ip):
        self.packets.ip(FUP, ip)
        self.packets.add(b"\x99\x06")
        self.packets.ip(TIP, self.at["narrow"])
        self.packets.tnt(self.random.random() < 0.5)
        self.go("narrow_call", Flow.CALL, "narrow_return")
        self.go("narrow_return", Flow.RETURN, "widen")
        self.packets.add(b"\x99\x05")
        self.packets.ip(TIP, ip)

    def transaction(self, ip):
        self.divert(ip, "begin")
        self.packets.add(b"\x99\x21")
        self.packets.ip(FUP, self.at["xbegin"])
        if self.random.random() < 0.5:
            self.packets.add(b"\x99\x22")
            self.divert(self.at["xend"], "aborted")
        else:
            self.packets.add(b"\x99\x20")
            self.packets.ip(FUP, self.at["xend"])
        self.packets.ip(TIP, ip)


class OverflowEncoder(Encoder):
    """Loses 200 instructions of every 2,000."""

    def run(self, steps):
        super().run(self.with_losses(steps))

    def with_losses(self, steps):
        kept = [step for number, step in enumerate(steps) if number % 2000 < 1800]
        self.losses = iter([(number + 1) % 1800 == 0 for number in range(len(kept))])
        self.following = islice(kept, 1, None)
        return kept

    def _execute(self, step):
        super()._execute(step)
        following = next(self.following, None)
        if next(self.losses) and following:
            self.packets.add(OVF)
            self.packets.last_ip = 0
            self.returns.clear()
            self.packets.ip(FUP, following.address)


@pytest.fixture
def both(bsdecode, peer, stubs, demo_trace, tmp_path):
    """Our flow and libipt's, for the demo as an encoder writes it."""
    def decode(encoder):
        run = demo_trace("frozen")
        binaries, code = [run.binary, *stubs[0]], disassemble(run.binary) | stubs[2]
        encoder.run(run.steps)
        (path := tmp_path / "demo.pt").write_bytes(encoder.packets.data)
        peer("rewrite", path, rewritten := tmp_path / "rewritten.pt")
        return our_flow(bsdecode, path, binaries), libipt_flow(peer, rewritten, binaries, code)
    return decode


@pytest.mark.parametrize("style", [
    Style(),
    Style(0, event_spacing=0, compress_returns=False),
    Style(TIMED, event_spacing=0, psb_spacing=64, tnt_limit=47),
    Style(0, event_spacing=500, defer_tips=True),
    Style(0, event_spacing=0, tnt_limit=47, defer_tips=True),
], ids=["events", "noretcomp", "long TNT", "deferred TIP", "long TNT and deferred TIP"])
def test_encodings_of_the_demo(both, demo_trace, style):
    ours, theirs = both(Encoder(style))
    assert ours == theirs
    assert [branch[:2] for branch in ours] == demo_trace("frozen").branches


@pytest.mark.parametrize("detour, label", [
    ("system_call", "sysret"), ("interrupt", "iret"), ("far_transfers", "far_jump"),
    ("narrow_code", "narrow_skip"), ("transaction", "xend")])
def test_detours(both, stubs, detour, label):
    _, labels, code = stubs
    ours, theirs = both(DetourEncoder(Style(event_spacing=100), labels, code, detour))
    assert ours == theirs
    assert sum(branch[0] == labels[label] for branch in ours) > 100


def test_overflows(both):
    ours, theirs = both(OverflowEncoder(Style(0, event_spacing=0)))
    # libipt reports no block at the target of the last branch before an overflow.
    shown = [each for each, following in zip(ours, ours[1:] + [None]) if following != "overflow"]
    assert len(shown) <= len(theirs) <= len(ours)
    assert is_subsequence(shown, theirs) and is_subsequence(theirs, ours)
    assert ours.count("overflow") == theirs.count("overflow") > 10


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(each in rest for each in part)


# The corpus lacks these traces' programs. The stand-ins have the same branches and system calls at
# the same addresses, which the projects' own tests list.
@pytest.mark.parametrize("name, address, source, branches", [
    ("lldb/3842849.trace", 0x400500,
     ".org 0x1f, 0x90; jmp 2f; 1: .org 0x29, 0x90; 2: .org 0x2d, 0x90; jle 1b; nop; ret",
     [(0x40051f, 0x400529, False)] + [(0x40052d, 0x400521, False)] * 4),
    ("dynamorio/pt.bin", 0x401000, ".org 25, 0x90; syscall; .org 37, 0x90; syscall", []),
])
def test_real_traces(bsdecode, peer, corpus, tmp_path, name, address, source, branches):
    program = assemble(tmp_path / "program", address, source)
    assert our_flow(bsdecode, corpus / name, [program]) == branches
    assert libipt_flow(peer, corpus / name, [program], disassemble(program)) == branches
