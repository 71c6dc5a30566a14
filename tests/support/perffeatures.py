"""The feature sections of a perf.data, which describe the machine and the recording."""

from enum import IntEnum
from typing import Mapping, Sequence

from .perfabi import Encoder, Event, Mode, c_string

Feature = IntEnum(
    "Feature",
    "TRACING_DATA BUILD_ID HOSTNAME OSRELEASE VERSION ARCH NRCPUS CPUDESC CPUID TOTAL_MEM CMDLINE "
    "EVENT_DESC CPU_TOPOLOGY NUMA_TOPOLOGY BRANCH_STACK PMU_MAPPINGS GROUP_DESC AUXTRACE STAT "
    "CACHE SAMPLE_TIME MEM_TOPOLOGY CLOCKID DIR_FORMAT BPF_PROG_INFO BPF_BTF COMPRESSED "
    "CPU_PMU_CAPS CLOCK_DATA HYBRID_TOPOLOGY PMU_CAPS")

HEADER_BUILD_ID = 67
MISC_BUILD_ID_SIZE = 1 << 15


class Features:
    """Collects the sections of one recording."""

    def __init__(self, encoder: Encoder, layout_2010: bool) -> None:
        self.sections: dict[int, bytes] = {}
        self._encoder = encoder
        self._layout_2010 = layout_2010

    def raw(self, feature: int, data: bytes) -> None:
        self.sections[feature] = data

    def build_id(self, path: str, build_id: bytes, mode: int = Mode.USER, pid: int = -1) -> None:
        if self._layout_2010:
            body = build_id.ljust(24, b"\0")
        else:
            body = self._encoder.pack("I", pid) + build_id.ljust(20, b"\0")
            body += self._encoder.pack("Bxxx", len(build_id))
            mode |= MISC_BUILD_ID_SIZE
        entry = self._encoder.record(HEADER_BUILD_ID, body + c_string(path, 64), mode)
        self.raw(Feature.BUILD_ID, self.sections.get(Feature.BUILD_ID, b"") + entry)

    def hostname(self, name: str) -> None:
        self.raw(Feature.HOSTNAME, self.encode_string(name))

    def osrelease(self, release: str) -> None:
        self.raw(Feature.OSRELEASE, self.encode_string(release))

    def arch(self, name: str) -> None:
        self.raw(Feature.ARCH, self.encode_string(name))

    def cpuid(self, text: str) -> None:
        """On x86: vendor, family, model and stepping, as in "AuthenticAMD,25,17,1"."""
        self.raw(Feature.CPUID, self.encode_string(text))

    def nrcpus(self, available: int, online: int | None = None) -> None:
        self.raw(Feature.NRCPUS, self._encoder.pack("II", available, online or available))

    def cmdline(self, *words: str) -> None:
        self.raw(Feature.CMDLINE, self._list([self.encode_string(word) for word in words]))

    def pmu_mappings(self, types: Mapping[str, int]) -> None:
        self.raw(Feature.PMU_MAPPINGS, self._list(
            [self._encoder.pack("I", type) + self.encode_string(name)
             for name, type in types.items()]))

    def group_desc(self, *groups: tuple[str, int, int]) -> None:
        """Each group is its name, the index of its leader, and its number of members."""
        self.raw(Feature.GROUP_DESC, self._list(
            [self.encode_string(name) + self._encoder.pack("II", *span)
             for name, *span in groups]))

    def cpu_pmu_caps(self, caps: Mapping[str, str]) -> None:
        self.raw(Feature.CPU_PMU_CAPS, self._caps(caps))

    def pmu_caps(self, pmus: Mapping[str, Mapping[str, str]]) -> None:
        self.raw(Feature.PMU_CAPS, self._list(
            [self._caps(caps) + self.encode_string(name) for name, caps in pmus.items()]))

    def tracing_data(self, data: bytes) -> None:
        self.raw(Feature.TRACING_DATA, data)

    def encode_event_desc(self, events: Sequence[Event], attr_size: int) -> bytes:
        return self._encoder.pack("II", len(events), attr_size) + b"".join(
            event.encode(self._encoder, attr_size) + self._encoder.pack("I", len(event.ids))
            + self.encode_string(event.name) + self._encoder.words(*event.ids) for event in events)

    def encode_string(self, text: str) -> bytes:
        data = c_string(text, 64)
        return self._encoder.pack("I", len(data)) + data

    def _list(self, items: Sequence[bytes]) -> bytes:
        return self._encoder.pack("I", len(items)) + b"".join(items)

    def _caps(self, caps: Mapping[str, str]) -> bytes:
        return self._list([self.encode_string(name) + self.encode_string(text)
                           for name, text in caps.items()])
