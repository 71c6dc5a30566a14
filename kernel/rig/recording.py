"""A perf.data around the bytes of the guest's ring, with what `perf record` would add."""
from support.perfdata import Kind, Recording
from support.perfrecords import Record

from console import Outcome, Report
from scenario import Case


def perf_data(report: Report, case: Case, outcome: Outcome) -> bytes:
    recording = Recording()
    recording.events.append(case.event(report.pmu_type, outcome.event_id))
    for drain in outcome.drains:
        if drain.ring:
            recording.records.append(Record(Kind.SAMPLE, bytes(drain.ring)))
            recording.finished_round()
    if outcome.lost:
        # perf ends with the event's own count, which repeats the ring's PERF_RECORD_LOST.
        recording.lost_samples(outcome.lost, pid=0, time=0, mode=0)

    features = recording.features
    features.osrelease(report.release)
    features.arch(report.arch)
    features.nrcpus(1)
    features.cpuid(f"{report.pvr >> 16},{report.pvr & 0xFFFF}")
    features.pmu_mappings({"trace_imc": report.pmu_type})
    features.pmu_caps({"trace_imc": report.caps} if report.caps else {})
    return recording.file()
