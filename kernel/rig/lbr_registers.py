"""Makes up branches, and the registers in which a processor would hold them."""
from typing import NamedTuple

from lbr_processors import Processor

MSR_LBR_TOS = 0x1C9
MSR_AMD_BRANCH_CONTROL = 0xC000010F
ARCH_TYPES = ["cond", "ind", "uncond", "ind_call", "call", "ret"]  # by their number in INFO


class Branch(NamedTuple):
    """What the processor does not record is 0."""
    source: int
    target: int
    mispredict: int
    cycles: int
    type: int
    in_tx: int
    abort: int


def _branch(processor: Processor, age: int) -> Branch:
    # The lowest kernel address and a high user address show a sign extension from the wrong bit.
    half = 2 ** (processor.address_bits - 1)
    user, kernel = (0x8048000, 0xC1000000) if processor.format == 0 else (half // 2, 2**64 - half)
    return Branch(
        source=(kernel if age % 2 else user) + 0x100 * age + 0x10,
        target=(kernel if age % 4 < 2 else user) + 0x100 * age + 0x80,
        mispredict=int(processor.records("mispredict") and age % 3 == 0),
        cycles=0xFFFF - 1000 * age if processor.records("cycles") else 0,
        type=age % len(ARCH_TYPES) if processor.records("type") else 0,
        in_tx=int(processor.records("tsx") and age in (6, 8)),
        abort=int(processor.records("tsx") and age == 6))


def branches(processor: Processor) -> list[Branch]:
    """As many as fill the registers, the newest first."""
    doubled = processor.doubles_aborts and processor.records("tsx")
    return [_branch(processor, age) for age in range(processor.depth - doubled)]


def _entries(processor: Processor) -> list[Branch]:
    entries = []
    for branch in branches(processor):
        if branch.abort and processor.doubles_aborts:
            entries.append(branch._replace(abort=0))
        entries.append(branch)
    return entries


def _words(processor: Processor, entry: Branch) -> tuple[int, ...]:
    """The FROM, TO and INFO values of one slot, as far as the format has them."""
    source, target = entry.source, entry.target
    flags = entry.mispredict << 63 | entry.in_tx << 62 | entry.abort << 61
    match processor.format:
        case 0:
            return (target << 32 | source,)
        case 4 if processor.records("tsx"):
            return flags | source % 2**61, target
        case 3 | 4:
            return flags | source % 2**63, target
        case 6:
            return flags | source % 2**63, entry.cycles << 48 | target % 2**48
        case 5 | 7:
            return source, target, flags | entry.cycles
        case "arch":
            cycles_valid = processor.records("cycles")
            return source, target, flags | cycles_valid << 60 | entry.type << 56 | entry.cycles
        case "amd":
            valid, mask = 1 << 63, 2**processor.address_bits - 1
            return flags | source & mask, valid | target & mask
        case "brs":
            return source, target % 2**61
    return source, target


def registers(processor: Processor) -> dict[int, int]:
    depth = processor.depth
    if isinstance(processor.format, int):
        top = 2  # so that the ring wraps
        values, slots = {MSR_LBR_TOS: top}, [(top - age) % depth for age in range(depth)]
    elif processor.format == "brs":
        full = 1 << 5
        values, slots = {MSR_AMD_BRANCH_CONTROL: full}, list(reversed(range(depth)))
    else:
        values, slots = {}, list(range(depth))
    stride = 2 if processor.is_amd else 1
    for slot, entry in zip(slots, _entries(processor), strict=True):
        for first, word in zip(processor.msrs, _words(processor, entry)):
            values[first + stride * slot] = word
    return values
