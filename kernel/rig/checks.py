"""Compares what bsdecode and perf read from a recording with the records that were fed."""
import errno
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.perfabi import Sample

from console import Drain, Outcome, Report
from scenario import TIMEBASE_HZ, Case, Record
from verdict import Check

Line = dict[str, Any]
Fed = list[tuple[Record, Drain]]

CAPS = {"record_format": "1", "timebase_hz": str(TIMEBASE_HZ), "hv_pr_valid": "1"}
MODES = {(0, 0): "guest-kernel", (0, 1): "guest-user", (1, 0): "kernel", (1, 1): "user"}


@dataclass(frozen=True)
class Setup:
    bsdecode: str
    features: bool  # whether to ask for more than the fixes give


def _run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def _number(value: str | int | None) -> int | None:
    return int(value, 16) if isinstance(value, str) else value


def _nanoseconds(ticks: int) -> int:
    return ticks * 10**9 // TIMEBASE_HZ


def _record_checks(samples: list[Line], fed: Fed) -> Iterator[Check]:
    found = [sample.get("imc", {}) for sample in samples]
    yield ("HV and PR", [(imc.get("hv"), imc.get("pr")) for imc in found],
           [(record.hv, record.pr) for record, _ in fed])
    yield "val", [_number(imc.get("val")) for imc in found], [record.val for record, _ in fed]
    yield ("counters", [tuple(map(_number, imc.get("cpmc", ()))) for imc in found],
           [record.cpmc for record, _ in fed])
    yield ("timebase", [_number(imc.get("tb")) for imc in found],
           [record.timebase(drain.timebase) for record, drain in fed])


def _time_checks(case: Case, samples: list[Line], fed: Fed) -> Iterator[Check]:
    # A sample's time plus its record's age is the moment of the feed, on the event's clock.
    moments: dict[int, list[int]] = {drain.timebase: [] for _, drain in fed}
    outside = 0
    for sample, (record, drain) in zip(samples, fed):
        moment = sample.get("time", 0)
        if record.datable:
            moment += _nanoseconds(record.age)
            moments[drain.timebase].append(moment)
        outside = max(outside, drain.before - moment, moment - drain.after)
    unknown = len(samples) != len(fed)
    spread = max(max(each, default=0) - min(each, default=0) for each in moments.values())
    yield "error in spacing (ns)", None if unknown else spread, 0
    if not case.perf_options:  # perf's default clock cannot be read from user space
        yield "error in time (ns)", None if unknown else outside, 0


def _perf(path: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    # The guest's perf, since an older one on the host cannot read the attributes that it writes.
    return _run("qemu-ppc64le", path.parent / "initrd/perf", *arguments, "--force", "-i", path)


def _perf_checks(path: Path, samples: int, caps: dict[str, str]) -> Iterator[Check]:
    stats = _perf(path, "report", "--stats").stdout
    count = re.search(r"SAMPLE events: +(\d+)", stats)
    yield "samples that perf parses", int(count[1]) if count else 0, samples
    header = _perf(path, "report", "--header-only").stdout
    line = re.search(r"trace_imc pmu capabilities: (.*)", header)
    yield "caps that perf reads", dict(re.findall(r"(\w+)=(\w+)", line[1] if line else "")), caps


def _order_checks(case: Case, path: Path, samples: int) -> Iterator[Check]:
    # perf sorts round by round, and can find a sample late only after it has ended two.
    rounds = re.search(r"FINISHED_ROUND events: +(\d+)", _perf(path, "report", "--stats").stdout)
    yield "enough rounds", bool(rounds and int(rounds[1]) > 2), True
    warnings = _perf(path, "report", "--stdio").stderr
    yield "perf warns of the order", "out of order" in warnings, case.out_of_order
    script = _perf(path, "script", "-F", "ip")
    yield "samples after perf's sorting", len(script.stdout.splitlines()), samples


def _loss_checks(case: Case, outcome: Outcome, path: Path, lines: list[Line],
                 setup: Setup) -> Iterator[Check]:
    lost = sum(feed.lost for feed in case.feeds)
    overwritten = sum(feed.overwritten for feed in case.feeds) if setup.features else 0
    if not case.perf_options:
        yield "lost, by read()", outcome.lost, lost
    # The ring's count, and perf's repeat of it if dump shows that.
    yield ("lost, by dump", {line["lost"] for line in lines if line["kind"] == "lost"},
           {lost, overwritten} - {0})
    info = _run(setup.bsdecode, "info", "--format", "json", path).stdout
    yield "lost, by info", json.loads(info or "{}").get("lost_samples"), lost + overwritten


def _delivered(case: Case, outcome: Outcome, setup: Setup) -> Fed:
    """The records that must become samples, in the order of the times that those must have."""
    fed = []
    for feed, drain in zip(case.feeds, outcome.drains):
        records = feed.surviving[:feed.delivered]
        if setup.features:
            records.sort(key=lambda record: not record.datable)
        fed += [(record, drain) for record in records]
    return fed


def of_refusal(outcome: Outcome) -> Iterator[Check]:
    # Python's name for this number is ENOTSUP.
    names = {**errno.errorcode, 0: "accepted", errno.EOPNOTSUPP: "EOPNOTSUPP"}
    yield "refusal", names.get(outcome.errno), "EOPNOTSUPP"


def of_recording(report: Report, case: Case, outcome: Outcome, path: Path,
                 setup: Setup) -> Iterator[Check]:
    if len(outcome.drains) != len(case.feeds):
        yield f"drains (open gave errno {outcome.errno})", len(outcome.drains), len(case.feeds)
        return
    fed = _delivered(case, outcome, setup)
    # With the fixes alone a raw field is empty, which bsdecode takes for damage.
    strict = ["--strict"] if setup.features or Sample.RAW not in case.sample_type else []
    dump = _run(setup.bsdecode, "dump", "--imc", *strict, "--format", "jsonl", path)
    yield "exit status of dump", dump.returncode, 0
    lines = [json.loads(line) for line in dump.stdout.splitlines()]
    samples = [line for line in lines if line["kind"] == "sample"]
    if not case.timed:
        samples.sort(key=lambda sample: _number(sample.get("ip")) or 0)
        fed.sort(key=lambda each: each[0].ip)
    yield ("addresses", [_number(sample.get("ip")) for sample in samples],
           [record.ip for record, _ in fed])
    yield ("modes", [sample.get("mode") for sample in samples],
           [MODES[record.hv, record.pr] for record, _ in fed])
    if setup.features and Sample.RAW in case.sample_type:
        yield from _record_checks(samples, fed)
    if setup.features and case.timed:
        yield from _time_checks(case, samples, fed)
    if case.counted:
        yield from _loss_checks(case, outcome, path, lines, setup)
    yield from _perf_checks(path, len(fed), report.caps)
    if case.out_of_order is not None:
        yield from _order_checks(case, path, len(fed))


def of_kernel(report: Report, setup: Setup) -> Iterator[Check]:
    yield "caps", report.caps, CAPS if setup.features else {}
    yield "oopses and warnings", "; ".join(report.complaints), ""
    yield "survival", report.finished, True
