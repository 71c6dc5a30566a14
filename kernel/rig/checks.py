"""Compares what bsdecode and perf read from a recording with the records that were fed.

A check is a name, the value found and the value expected.
"""
import errno
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support.perfabi import Sample

from cases import TIMEBASE_HZ, Case, Record
from console import Drain, Outcome, Report

Check = tuple[str, object, object]
Line = dict[str, Any]
Fed = list[tuple[Record, Drain]]

CAPS = {"record_format": "1", "timebase_hz": str(TIMEBASE_HZ), "hv_pr_valid": "1"}
MODES = {(0, 0): "guest-kernel", (0, 1): "guest-user", (1, 0): "kernel", (1, 1): "user"}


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
           [drain.timebase - record.age for record, drain in fed])


def _time_checks(case: Case, samples: list[Line], fed: Fed) -> Iterator[Check]:
    # A sample's time plus its record's age is the moment of the feed, on the event's clock.
    moments: dict[int, list[int]] = {drain.timebase: [] for _, drain in fed}
    outside = 0
    for sample, (record, drain) in zip(samples, fed):
        moment = sample.get("time", 0) + _nanoseconds(record.age)
        moments[drain.timebase].append(moment)
        outside = max(outside, drain.before - moment, moment - drain.after)
    unknown = len(samples) != len(fed)
    spread = max(max(each, default=0) - min(each, default=0) for each in moments.values())
    yield "error in spacing (ns)", None if unknown else spread, 0
    if not case.through_perf:  # perf's default clock cannot be read from user space
        yield "error in time (ns)", None if unknown else outside, 0


def _perf_checks(path: Path, samples: int, caps: dict[str, str]) -> Iterator[Check]:
    # The guest's perf, since an older one on the host cannot read the attributes that it writes.
    report = ("qemu-ppc64le", path.parent / "initrd/perf", "report", "--force", "-i", path)
    stats = _run(*report, "--stats").stdout
    count = re.search(r"SAMPLE events: +(\d+)", stats)
    yield "samples that perf parses", int(count[1]) if count else 0, samples
    header = _run(*report, "--header-only").stdout
    line = re.search(r"trace_imc pmu capabilities: (.*)", header)
    yield "caps that perf reads", dict(re.findall(r"(\w+)=(\w+)", line[1] if line else "")), caps


def of_refusal(outcome: Outcome) -> Iterator[Check]:
    # Python's name for this number is ENOTSUP.
    names = {**errno.errorcode, 0: "accepted", errno.EOPNOTSUPP: "EOPNOTSUPP"}
    yield "refusal", names.get(outcome.errno), "EOPNOTSUPP"


def of_recording(report: Report, case: Case, outcome: Outcome, path: Path,
                 bsdecode: str) -> Iterator[Check]:
    if len(outcome.drains) != len(case.feeds):
        yield f"drains (open gave errno {outcome.errno})", len(outcome.drains), len(case.feeds)
        return
    fed = [(record, drain) for feed, drain in zip(case.feeds, outcome.drains)
           for record in feed.records[:feed.delivered]]
    lost = sum(feed.lost for feed in case.feeds)

    dump = _run(bsdecode, "dump", "--imc", "--strict", "--format", "jsonl", path)
    yield "exit status of dump --strict", dump.returncode, 0
    lines = [json.loads(line) for line in dump.stdout.splitlines()]
    samples = [line for line in lines if line["kind"] == "sample"]
    yield ("addresses", [_number(sample.get("ip")) for sample in samples],
           [record.ip for record, _ in fed])
    yield ("modes", [sample.get("mode") for sample in samples],
           [MODES[record.hv, record.pr] for record, _ in fed])
    if Sample.RAW in case.sample_type:
        yield from _record_checks(samples, fed)
    yield from _time_checks(case, samples, fed)

    if not case.through_perf:
        yield "lost, by read()", outcome.lost, lost
    # The ring's count, and perf's repeat of it if dump shows that.
    yield ("lost, by dump", {line["lost"] for line in lines if line["kind"] == "lost"},
           {lost} if lost else set())
    info = _run(bsdecode, "info", "--format", "json", path).stdout
    yield "lost, by info", json.loads(info or "{}").get("lost_samples"), lost
    yield from _perf_checks(path, len(fed), report.caps)


def of_kernel(report: Report) -> Iterator[Check]:
    yield "caps", report.caps, CAPS
    yield "oopses and warnings", "; ".join(report.complaints), ""
    yield "survival", report.finished, True
