"""A perf.data around the bytes of the guest's ring, laid out as `perf record` does it."""
import struct

from cases import Case, Sample
from console import Outcome, Report

HEADER_SIZE = 104
RECORD_LOST_SAMPLES, RECORD_FINISHED_ROUND = 13, 68
OSRELEASE, ARCH, NRCPUS, CPUID, EVENT_DESC, PMU_MAPPINGS, PMU_CAPS = 4, 6, 7, 9, 12, 16, 31


def _u32(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def _u64(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def _string(text: str) -> bytes:
    size = (len(text) // 64 + 1) * 64
    return _u32(size) + text.encode().ljust(size, b"\0")


def _record(kind: int, body: bytes = b"") -> bytes:
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def _data(case: Case, outcome: Outcome) -> bytes:
    data = b"".join(bytes(drain.ring) + _record(RECORD_FINISHED_ROUND)
                    for drain in outcome.drains if drain.ring)
    if outcome.lost:
        # perf ends with the event's own count, which repeats the ring's PERF_RECORD_LOST.
        sample_id = {Sample.TID: 0, Sample.TIME: 0, Sample.ID: outcome.event_id,
                     Sample.STREAM_ID: 0, Sample.CPU: 0, Sample.IDENTIFIER: outcome.event_id}
        data += _record(RECORD_LOST_SAMPLES, _u64(outcome.lost, *(
            value for sample, value in sample_id.items() if sample in case.sample_type)))
    return data


def _features(report: Report, attr: bytes, event_id: int) -> dict[int, bytes]:
    features = {
        OSRELEASE: _string(report.release),
        ARCH: _string(report.arch),
        NRCPUS: _u32(1, 1),
        CPUID: _string(f"{report.pvr >> 16},{report.pvr & 0xFFFF}"),
        EVENT_DESC: (_u32(1, len(attr)) + attr + _u32(1) + _string("trace_imc/trace_cycles/")
                     + _u64(event_id)),
        PMU_MAPPINGS: _u32(1, report.pmu_type) + _string("trace_imc"),
        PMU_CAPS: _u32(0),
    }
    if report.caps:
        caps = b"".join(_string(name) + _string(value) for name, value in report.caps.items())
        features[PMU_CAPS] = _u32(1, len(report.caps)) + caps + _string("trace_imc")
    return features


def perf_data(report: Report, case: Case, outcome: Outcome) -> bytes:
    attr = case.attr(report.pmu_type)
    ids = _u64(outcome.event_id)
    attrs = attr + _u64(HEADER_SIZE, len(ids))
    data = _data(case, outcome)
    features = _features(report, attr, outcome.event_id)

    attrs_at = HEADER_SIZE + len(ids)
    data_at = attrs_at + len(attrs)
    header = b"PERFILE2" + _u64(HEADER_SIZE, len(attrs), attrs_at, len(attrs), data_at, len(data),
                                0, 0, sum(1 << bit for bit in features), 0, 0, 0)
    table = b""
    section_at = data_at + len(data) + 16 * len(features)
    for section in features.values():
        table += _u64(section_at, len(section))
        section_at += len(section)
    return header + ids + attrs + data + table + b"".join(features.values())
