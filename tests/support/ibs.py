"""Makes AMD IBS samples, and writes them in each of the three containers."""

import random
import struct
from typing import Iterable, NamedTuple, Sequence

from .perfdata import BASIC, Mode, Recording, Sample

ESC = -1
CONTEXT, CPU, COOKIE, KERNEL, USER, MODULE, TGID, TRACE, TRACE_END, XEN, DOMAIN = range(1, 12)
FETCH, OP = 13, 14

OP_CTL = 0x3d09 | 1 << 17 | 1 << 18
FETCH_CTL = 0x3d09 | 1 << 48 | 1 << 49
LOAD, STORE, L1_TLB_MISS, L2_TLB_MISS, L1_MISS = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 7
WRITE_COMBINING, UNCACHEABLE, NO_MISS_BUFFER = 1 << 13, 1 << 14, 1 << 16
LINEAR_VALID, PHYSICAL_VALID, L2_MISS, PREFETCH = 1 << 17, 1 << 18, 1 << 20, 1 << 21
RETURN, TAKEN, MISPREDICTED, BRANCH, RIP_INVALID = (1 << bit for bit in range(34, 39))
COMPLETED, ICACHE_MISS, FETCH_PHYSICAL_VALID = 1 << 50, 1 << 51, 1 << 52
L1_ITLB_MISS, L2_ITLB_MISS, OP_CACHE_MISS = 1 << 55, 1 << 56, 1 << 60
CAP_TARGET, CAP_EXTENDED, CAP_DATA4, CAP_ZEN4 = 1 << 5, 1 << 9, 1 << 10, 1 << 11

PID = 100
PMU_TYPES = {"cpu": 4, "ibs_fetch": 10, "ibs_op": 11}


class Cpu(NamedTuple):
    family: int
    model: int
    caps: int

    @property
    def option(self) -> str:
        return f"--cpu-model={self.family},{self.model}"


K10 = Cpu(0x10, 0x02, 0x1f)
CARRIZO = Cpu(0x15, 0x60, 0x7ff)
ZEN2 = Cpu(0x17, 0x31, 0x3ff)
MILAN = Cpu(0x19, 0x01, 0x3ff)
ZEN4 = Cpu(0x19, 0x11, 0xbff)
ZEN5 = Cpu(0x1a, 0x02, 0x81bff)


class Op(NamedTuple):
    ip: int
    data: int = 0
    data2: int = 0
    data3: int = 0
    linear: int = 0
    physical: int = 0
    target: int = 0
    data4: int = 0
    control: int = OP_CTL


class Fetch(NamedTuple):
    ip: int
    control: int = FETCH_CTL
    physical: int = 0
    extended: int = 0


def in_kernel(sample: Op | Fetch) -> bool:
    return bool(sample.ip >> 63)


def _code_address(rng: random.Random, places: int) -> int:
    index = int(places * rng.random() ** 3)
    return (0xffffffff81000000 if index % 5 == 4 else 0x401000) + 4 * index


def _random_access(rng: random.Random, op: Op) -> Op:
    data2, data3 = 0, rng.choice([LOAD, LOAD, STORE]) | LINEAR_VALID | PHYSICAL_VALID
    data3 |= rng.randint(1, 6) << 22
    if rng.random() < 0.1:
        data3 |= L1_TLB_MISS | rng.choice([0, L2_TLB_MISS]) | rng.randint(7, 90) << 48
    if rng.random() < 0.3:
        beyond_l2 = rng.random() < 0.5
        data3 |= L1_MISS | L2_MISS * beyond_l2
        if data3 & LOAD:
            data2 = rng.choice([2, 3, 3, 0x13]) * beyond_l2
            data3 |= (rng.randint(60, 900) if beyond_l2 else rng.randint(9, 20)) << 32
    offset = 8 * int(8192 * rng.random() ** 2)
    return op._replace(data2=data2, data3=data3, linear=0x7ffd12340000 + offset,
                       physical=0x112340000 + offset)


def random_ops(count: int, places: int = 12, seed: int = 1) -> list[Op]:
    """Loads, stores, branches and other ops, as any Zen could report them."""
    rng = random.Random(seed)
    ops = []
    for _ in range(count):
        op = Op(_code_address(rng, places), rng.randint(20, 400) << 16 | rng.randint(1, 12))
        if op.ip // 4 % 4 < 2:
            op = _random_access(rng, op)
        elif op.ip // 4 % 4 == 2:
            taken = rng.random() < 0.7
            flags = BRANCH | TAKEN * taken | MISPREDICTED * (rng.random() < 0.2)
            op = op._replace(data=op.data | flags, target=op.ip + (0x40 if taken else 2))
        ops.append(op)
    return ops


def random_fetches(count: int, places: int = 12, seed: int = 1) -> list[Fetch]:
    rng = random.Random(seed)
    fetches = []
    for _ in range(count):
        ip = _code_address(rng, places)
        missed = rng.random() < 0.2
        control = FETCH_CTL | COMPLETED | FETCH_PHYSICAL_VALID | ICACHE_MISS * missed
        control |= (rng.randint(20, 300) if missed else rng.randint(3, 9)) << 32
        control |= rng.choice([0] * 8 + [L1_ITLB_MISS, L1_ITLB_MISS | L2_ITLB_MISS])
        fetches.append(Fetch(ip, control, ip & 0xfffffff))
    return fetches


def words(values: Iterable[int], size: int = 8) -> bytes:
    return b"".join((value % 2 ** (8 * size)).to_bytes(size, "little") for value in values)


def halves(sample: Op | Fetch) -> list[int]:
    registers = sample[:6] if isinstance(sample, Op) else sample[:3]
    return [register >> shift & 0xffffffff for register in registers for shift in (0, 32)]


def item(sample: Op | Fetch, target: bool = False, offset: int | None = None) -> list[int]:
    """The words of an IBS item in an oprofile buffer."""
    code = OP if isinstance(sample, Op) else FETCH
    last = [sample.target] if target and isinstance(sample, Op) else []
    return [ESC, code, sample.ip if offset is None else offset, *halves(sample), *last]


def flush(cpu: int = 0, pid: int = PID) -> list[int]:
    """What the kernel writes before a CPU's first sample."""
    return [ESC, CPU, cpu, ESC, KERNEL, ESC, CONTEXT, pid, 0, ESC, TGID, pid]


def oprofile(samples: Sequence[Op | Fetch], size: int = 8, target: bool = False) -> bytes:
    """Mainline's buffer, with a flush for every hundred samples."""
    stream: list[int] = []
    mode = KERNEL
    for index, sample in enumerate(samples):
        if index % 100 == 0:
            stream += flush(index // 100 % 4)
            mode = KERNEL
        if mode != (wanted := KERNEL if in_kernel(sample) else USER):
            mode = wanted
            stream += [ESC, mode]
        stream += item(sample, target)
    return words(stream, size)


def xenoprof(samples: Sequence[Op | Fetch], size: int = 8) -> bytes:
    """One flush of dom0's buffer, by the steps of Xen's producer, and so with its faults.

    Every value is queued as a sample of its own, with a mode marker before any that is 13 or 14.
    The flush takes what follows such a marker for an item, and drops the rest up to the next one.
    """
    marker = 2 ** (8 * size) - 1
    slots: list[tuple[int, int]] = []
    for sample in samples:
        for value in item(sample)[1:]:
            if value in (FETCH, OP):
                slots.append((marker, KERNEL if in_kernel(sample) else USER))
            slots.append((value & marker, USER))
    values = [value for value, _ in slots] + [0] * 14
    stream = flush()
    dropping = False
    for index, (value, mode) in enumerate(slots):
        if value == marker:
            stream += [ESC, mode]
            code = values[index + 1]
            if dropping := code in (FETCH, OP):
                stream += [ESC, *values[index + 1:index + (15 if code == OP else 9)]]
        elif not dropping:
            stream += [value, 0]
    return words(stream, size)


def toolkit_header(is_op: bool, cpu: Cpu = ZEN4, version: int = 1) -> bytes:
    kind = "Op" if is_op else "Fetch"
    flags = {"IbsFetchCtlExtd": cpu.caps & CAP_EXTENDED}
    if is_op:
        flags = {"BrnTrgt": cpu.caps & CAP_TARGET, "RipInvalidChk": cpu.caps & 1 << 7,
                 "IbsOpData4": cpu.caps & CAP_DATA4, "IBSOpData2_4_5": 1,
                 "IbsData3_20_31_48_63": cpu.caps & CAP_EXTENDED}
    lines = [f"IBS {kind} Sample File", f"AMD Processor Family: {cpu.family:#x}",
             f"AMD Processor Model: {cpu.model:#x}", f"IBS {kind} Structure Version: {version}",
             *(f"{key}: {int(bool(value))}" for key, value in flags.items()), "", "=" * 45, ""]
    return "\n".join(lines).encode()


def toolkit_record(sample: Op | Fetch, tsc: int = 0, cpu: int = 0) -> bytes:
    if isinstance(sample, Op):
        registers = [sample.control, sample.ip, sample.data, sample.data2, sample.data3,
                     sample.data4, sample.linear, sample.physical, sample.target]
    else:
        registers = [sample.control, sample.extended, sample.ip, sample.physical]
    return (words([*registers, tsc, 0x1aa000])
            + struct.pack("<4I", PID + 1, PID, cpu, in_kernel(sample)))


def toolkit(samples: Sequence[Op | Fetch], cpu: Cpu = ZEN4) -> bytes:
    """A dump holds samples of one type."""
    return toolkit_header(isinstance(samples[0], Op), cpu) + b"".join(
        toolkit_record(sample, 250_000 * (index + 1), index % 4)
        for index, sample in enumerate(samples))


def perf_raw(sample: Op | Fetch, caps: int) -> bytes:
    if isinstance(sample, Op):
        registers = [sample.control, *sample[:6]]
        optional = [(CAP_TARGET, sample.target), (CAP_DATA4, sample.data4)]
    else:
        registers = [sample.control, sample.ip, sample.physical]
        optional = [(CAP_EXTENDED, sample.extended)]
    return words([caps], 4) + words(registers + [value for cap, value in optional if caps & cap])


def perf_header(cpu: Cpu = ZEN4) -> Recording:
    """A recording with the features that name the processor and its PMUs, and no event yet."""
    recording = Recording()
    recording.features.arch("x86_64")
    recording.features.cpuid(f"AuthenticAMD,{cpu.family},{cpu.model},1")
    recording.features.pmu_mappings(PMU_TYPES)
    if cpu.caps & CAP_ZEN4:
        recording.features.pmu_caps({"ibs_op": {"zen4_ibs_extensions": "1"}})
    return recording


def perf_data(samples: Sequence[Op | Fetch], cpu: Cpu = ZEN4) -> Recording:
    recording = perf_header(cpu)
    names = ["ibs_op" if isinstance(sample, Op) else "ibs_fetch" for sample in samples]
    sample_type = BASIC | Sample.IDENTIFIER | Sample.CPU | Sample.RAW
    events = {name: recording.event(f"{name}//", sample_type, type=PMU_TYPES[name], period=250_000)
              for name in dict.fromkeys(names)}
    for name, sample in zip(names, samples):
        recording.sample(events[name], ip=sample.ip, raw=perf_raw(sample, cpu.caps),
                         mode=Mode.KERNEL if in_kernel(sample) else Mode.USER)
    return recording
