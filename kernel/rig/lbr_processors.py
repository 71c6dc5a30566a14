"""The processors that kernel/test-lbr imitates: what they tell the kernel, and what they record.

Every intel_pmu_lbr_init_*() and every LBR format occurs, as do both of AMD's mechanisms.
"""
from dataclasses import dataclass, replace

MSR_PERF_CAPABILITIES = 0x345

CORE_MSRS = (0x40, 0x60, 0)
NEHALEM_MSRS = (0x680, 0x6C0, 0)
SKYLAKE_MSRS = (0x680, 0x6C0, 0xDC0)
ARCH_MSRS = (0x1500, 0x1600, 0x1200)
AMD_MSRS = (0xC0010300, 0xC0010301, 0)


@dataclass(frozen=True)
class Processor:
    name: str
    model: int
    depth: int  # 0 if it has no branch records, or none that Linux uses
    msrs: tuple[int, int, int]  # FROM, TO and INFO of slot 0
    format: int | str  # how the registers are laid out
    fields: str  # what it records; "tsx" also turns TSX on
    family: int = 6
    stepping: int = 10
    claimed_format: int | None = None  # in IA32_PERF_CAPABILITIES, where that is wrong
    doubles_aborts: bool = False
    hybrid: bool = False
    address_bits: int = 48

    @property
    def is_amd(self) -> bool:
        return self.family > 6

    def records(self, field: str) -> bool:
        return field in self.fields.split(",")

    def qemu_cpu(self) -> str:
        vendor = "AuthenticAMD" if self.is_amd else "GenuineIntel"
        return (f"qemu64,vendor={vendor},family={self.family},model={self.model},"
                f"stepping={self.stepping},level=0x1c,xlevel=0x80000022"
                + (",+la57" if self.address_bits == 57 else ""))

    def kernel_parameters(self) -> list[str]:
        leaves = self._amd_leaves() if self.is_amd else self._intel_leaves()
        parameters = ["fake_cpu.cpuid=" + ",".join(f"{word:x}" for word in leaf) for leaf in leaves]
        if isinstance(self.format, int):
            claimed = self.format if self.claimed_format is None else self.claimed_format
            parameters.append(f"fake_cpu.msr={MSR_PERF_CAPABILITIES:x},{claimed:x}")
        return parameters

    def _intel_leaves(self) -> list[tuple[int, ...]]:
        pdcm, rtm, hybrid, arch_lbr = 1 << 15, 1 << 11, 1 << 15, 1 << 19
        is_arch = self.format == "arch"
        leaves: list[tuple[int, ...]] = [
            (0x1, 0, 0, pdcm, 0),
            (0x7, 0, rtm * self.records("tsx"), 0, hybrid * self.hybrid | arch_lbr * is_arch),
            (0xA, 0x07300403, 0, 0, 0x603)]  # version 3, four counters and three fixed ones
        if is_arch:
            depths, all_filters = 2 ** (self.depth // 8) - 1, 7
            fields = sum(self.records(name) << bit
                         for bit, name in enumerate(("mispredict", "cycles", "type")))
            leaves.append((0x1C, depths, all_filters, fields, 0))
        if self.hybrid:
            leaves.append((0x1A, 0x40 << 24, 0, 0, 0))  # a performance core
        return leaves

    def _amd_leaves(self) -> list[tuple[int, ...]]:
        core_counters, brs, perfmon_v2, lbr_v2, counters = 1 << 23, 1 << 31, 1, 2, 6
        leaves: list[tuple[int, ...]] = [(0x80000001, 0, 0, core_counters, 0)]
        if self.format == "brs":
            leaves.append((0x80000008, 0, brs, 0, 0))
        if self.format == "amd":
            leaves.append((0x80000022, perfmon_v2 | lbr_v2, self.depth << 4 | counters, 0, 0))
        return leaves


_HASWELL = Processor("haswell", 0x3C, 16, NEHALEM_MSRS, 4, "mispredict,tsx", doubles_aborts=True)
_SKYLAKE = Processor("skylake", 0x5E, 32, SKYLAKE_MSRS, 5, "mispredict,cycles,tsx")
_ARCH = Processor("gracemont", 0xBE, 32, ARCH_MSRS, "arch", "mispredict,cycles,type")
_ZEN4 = Processor("zen4", 0x11, 16, AMD_MSRS, "amd", "mispredict", family=0x19)
PROCESSORS = [
    *(Processor(f"core2-format{number}", 0x17, 4, CORE_MSRS, number, "none")
      for number in range(3)),
    Processor("bonnell", 0x1C, 8, CORE_MSRS, 2, "none"),
    Processor("bonnell-erratum", 0x1C, 0, CORE_MSRS, 2, "", stepping=2),
    Processor("silvermont", 0x37, 8, CORE_MSRS, 3, "mispredict"),
    Processor("nehalem", 0x1A, 16, NEHALEM_MSRS, 3, "mispredict"),
    Processor("sandybridge", 0x2A, 16, NEHALEM_MSRS, 3, "mispredict"),
    _HASWELL,
    replace(_HASWELL, name="haswell-no-tsx", fields="mispredict"),
    Processor("broadwell", 0x3D, 16, NEHALEM_MSRS, 4, "mispredict,tsx"),
    Processor("knights-landing", 0x57, 8, NEHALEM_MSRS, 3, "mispredict", claimed_format=1),
    _SKYLAKE,
    replace(_SKYLAKE, name="skylake-no-tsx", fields="mispredict,cycles"),
    replace(_SKYLAKE, name="icelake", model=0x6A, address_bits=57),
    Processor("goldmont", 0x5C, 32, NEHALEM_MSRS, 6, "mispredict,cycles"),
    Processor("tremont", 0x86, 32, SKYLAKE_MSRS, 7, "mispredict,cycles"),
    _ARCH,
    replace(_ARCH, name="alderlake", model=0x97, hybrid=True),
    replace(_ARCH, name="sapphire-rapids", model=0x8F, fields="mispredict,cycles,type,tsx"),
    # No such parts are known, but CPUID can describe them and the driver would set them up.
    replace(_ARCH, name="arch-8-bare", depth=8, fields="none"),
    replace(_ARCH, name="arch-16-cycles", depth=16, fields="cycles"),
    replace(_ARCH, name="arch-24-type", depth=24, fields="mispredict,type"),
    Processor("zen2", 0x31, 0, AMD_MSRS, "none", "", family=0x17),
    Processor("zen3", 0x01, 16, AMD_MSRS, "brs", "none", family=0x19),
    _ZEN4,
    replace(_ZEN4, name="zen4-la57", address_bits=57),
]
