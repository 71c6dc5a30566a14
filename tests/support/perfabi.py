"""The kernel's side of perf.data: its constants, the event attribute and the branch entry."""

import struct
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import Iterable, Mapping, NamedTuple, Sequence

Sample = IntFlag(
    "Sample",
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "
    "STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
    "DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT")
Read = IntFlag("Read", "TIME_ENABLED TIME_RUNNING ID GROUP LOST")
BranchSample = IntFlag(
    "BranchSample",
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "
    "IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS")

BASIC = Sample.IP | Sample.TID | Sample.TIME | Sample.PERIOD


class Mode(IntEnum):
    UNKNOWN, KERNEL, USER, HYPERVISOR, GUEST_KERNEL, GUEST_USER = range(6)


class BranchType(IntEnum):
    UNKNOWN, COND, UNCOND, IND, CALL, IND_CALL, RET, SYSCALL = range(8)
    SYSRET, COND_CALL, COND_RET, ERET, IRQ, SERROR, NO_TX, EXTENDED = range(8, 16)


class Context(IntEnum):
    """Markers within a call chain."""

    HYPERVISOR = 2**64 - 32
    KERNEL = 2**64 - 128
    USER = 2**64 - 512
    USER_DEFERRED = 2**64 - 640
    GUEST = 2**64 - 2048
    GUEST_KERNEL = 2**64 - 2176
    GUEST_USER = 2**64 - 2560


ATTR_FLAGS = (
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap "
    "comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data sample_id_all "
    "exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec "
    "use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup "
    "text_poke build_id inherit_thread remove_on_exec sigtrap defer_callchain defer_output").split()
BRANCH_FLAG_WIDTHS = (1, 1, 1, 1, 16, 4, 2, 4, 3)


def padded(data: bytes, multiple: int = 8) -> bytes:
    return data + bytes(-len(data) % multiple)


def c_string(text: str, multiple: int = 8) -> bytes:
    """Lone surrogates, as os.fsdecode makes them, stand for bytes that are not UTF-8."""
    return padded(text.encode(errors="surrogateescape") + b"\0", multiple)


@dataclass(frozen=True)
class Encoder:
    """Packs values in one byte order, "<" or ">"."""

    order: str

    def pack(self, layout: str, *values: int | bytes) -> bytes:
        """As struct.pack, but a negative value wraps, so that -1 is all ones in any width."""
        widths = (8 * struct.calcsize("=" + code) for code in layout if code != "x")
        wrapped = [value % (1 << width) if isinstance(value, int) and value < 0 else value
                   for value, width in zip(values, widths, strict=True)]
        return struct.pack(self.order + layout, *wrapped)

    def words(self, *values: int) -> bytes:
        return struct.pack(f"{self.order}{len(values)}Q", *(value % 2**64 for value in values))

    def bit_fields(self, values: Iterable[int], widths: Iterable[int]) -> int:
        """A big-endian compiler fills a word from the top."""
        word = used = 0
        for value, width in zip(values, widths):
            if value >> width:
                raise ValueError(f"{value} does not fit in {width} bits")
            word |= value << (used if self.order == "<" else 64 - used - width)
            used += width
        return word

    def record(self, kind: int, body: bytes, misc: int = 0) -> bytes:
        return self.pack("IHH", kind, misc, 8 + len(body)) + body


class Branch(NamedTuple):
    """An entry of a branch stack. `mispredicted` is None where the hardware does not say."""

    source: int
    target: int
    mispredicted: bool | None = None
    cycles: int = 0
    type: int = BranchType.UNKNOWN
    in_tx: bool = False
    abort: bool = False
    spec: int = 0
    new_type: int = 0
    priv: int = 0
    counters: int = 0

    def encode(self, encoder: Encoder, layout_2010: bool) -> bytes:
        if layout_2010:
            return encoder.words(self.source, self.target, bool(self.mispredicted))
        flags = (self.mispredicted is True, self.mispredicted is False, self.in_tx, self.abort,
                 self.cycles, self.type, self.spec, self.new_type, self.priv)
        word = encoder.bit_fields(flags, BRANCH_FLAG_WIDTHS)
        return encoder.words(self.source, self.target, word)


@dataclass
class Event:
    """A perf_event_attr, with its name and ids. `flags` is like {"precise_ip": 2}."""

    name: str = "cycles"
    sample_type: int = BASIC
    type: int = 0
    config: int = 0
    period: int = 1000
    read_format: int = 0
    branch_sample_type: int = BranchSample.ANY
    flags: Mapping[str, int] = field(default_factory=dict)
    config1: int = 0
    config2: int = 0
    config3: int = 0
    regs_user: int = 0
    stack_user: int = 0
    regs_intr: int = 0
    clockid: int = 0
    ids: Sequence[int] = ()

    def encode(self, encoder: Encoder, size: int) -> bytes:
        if unknown := set(self.flags) - set(ATTR_FLAGS):
            raise ValueError(f"no such attr flags: {unknown}")
        flags = encoder.bit_fields((self.flags.get(name, 0) for name in ATTR_FLAGS),
                                   (2 if name == "precise_ip" else 1 for name in ATTR_FLAGS))
        branch_filter = self.branch_sample_type if self.sample_type & Sample.BRANCH_STACK else 0
        attr = encoder.pack("II", self.type, size)
        attr += encoder.words(self.config, self.period, self.sample_type, self.read_format, flags,
                              0, self.config1, self.config2, branch_filter, self.regs_user)
        attr += encoder.pack("II", self.stack_user, self.clockid)
        attr += encoder.words(self.regs_intr, 0, 0, 0, self.config3)
        return attr[:size].ljust(size, b"\0")
