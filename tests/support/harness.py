"""Runs bsdecode and its peers, and finds the corpus and the golden files."""

import csv
import difflib
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Collection, Mapping

import pytest

ROOT = Path(__file__).resolve().parents[2]
TESTDATA = ROOT / "testdata"
DEMO = TESTDATA / "demo" / "demo"
DEMO_DATA = TESTDATA / "demo" / "demo.data"
CORPUS = (ROOT / os.environ.get("BSDECODE_CORPUS", "../shared/corpus")).resolve()

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|:\d+:\d+: runtime error: ")
# These would make the output depend on who runs the tests, or reach for the network.
PERSONAL_VARIABLES = ("COLUMNS", "NO_COLOR", "PERF_BUILDID_DIR", "DEBUGINFOD_URLS")

Argument = str | int | Path


@dataclass(frozen=True)
class Result:
    status: int
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="backslashreplace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="backslashreplace")

    def json(self) -> Any:
        return json.loads(self.stdout_bytes.decode())

    def jsonl(self) -> list[Any]:
        return [json.loads(line.decode()) for line in self.stdout_bytes.splitlines()]


@dataclass(frozen=True)
class Program:
    """A program to call, by default from the root of the repository, with `home` as HOME."""

    path: Path
    home: Path

    def __call__(self, *args: Argument, stdin: bytes | str | Path = b"",
                 env: Mapping[str, str] | None = None, cwd: Path = ROOT,
                 status: int | Collection[int] | None = 0, timeout: float = 120) -> Result:
        """Fails the test on a signal, a sanitizer's report or a status not in `status`.

        `status=None` accepts any. `stdin` arrives through a pipe, even when it is a path.
        """
        command = [str(word) for word in (self.path, *args)]
        if isinstance(stdin, Path):
            stdin = stdin.read_bytes()
        inherited = {k: v for k, v in os.environ.items() if k not in PERSONAL_VARIABLES}
        done = subprocess.run(command, input=stdin.encode() if isinstance(stdin, str) else stdin,
                              env={**inherited, "HOME": str(self.home), **(env or {})}, cwd=cwd,
                              capture_output=True, timeout=timeout, check=False)
        result = Result(done.returncode, done.stdout, done.stderr)
        if problem := _problem(result, [status] if isinstance(status, int) else status):
            pytest.fail(f"{shlex.join(command)}: {problem}\n{result.stderr[-8000:]}")
        return result


def _problem(result: Result, statuses: Collection[int] | None) -> str | None:
    if result.status < 0:
        return f"killed by signal {-result.status}"
    if SANITIZER_REPORT.search(result.stderr):
        return "a sanitizer found an error"
    if statuses is not None and result.status not in statuses:
        return f"exit status {result.status}, expected {' or '.join(map(str, statuses))}"
    return None


def require_tool(name: str) -> Path:
    """The path of an installed program. Skips the test if there is none."""
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not installed")
    return Path(path)


def require_corpus() -> Path:
    if not (CORPUS / "manifest.tsv").is_file():
        pytest.skip(f"no corpus in {CORPUS}; set BSDECODE_CORPUS")
    return CORPUS


@dataclass(frozen=True)
class CorpusFile:
    """A row of the corpus's manifest. A count is None where none is known."""

    name: str
    kind: str
    arch: str
    features: frozenset[str]
    samples: int | None
    branches: int | None
    mispredicts: int | None

    @property
    def path(self) -> Path:
        return CORPUS / self.name


def manifest(kind: str | None = None, feature: str | None = None) -> list[CorpusFile]:
    """The real recordings of one kind or with one feature; empty without a corpus.

    For use as `@pytest.mark.parametrize("entry", manifest("perf"))`, which skips when empty.
    """
    path = CORPUS / "manifest.tsv"
    if not path.is_file():
        return []
    entries = []
    for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t"):
        counts = [None if row[key] == "-" else int(row[key])
                  for key in ("samples", "branches", "mispredicts")]
        features = frozenset(row["features"].split(","))
        if kind in (None, row["kind"]) and (feature is None or feature in features):
            entries.append(CorpusFile(row["file"], row["kind"], row["arch"], features, *counts))
    return entries


def golden(path: str | Path, text: str) -> None:
    """Compares `text` with testdata/`path`, or stores it there under testdata/regenerate."""
    test = os.environ.get("PYTEST_CURRENT_TEST", "golden")
    if "golden" not in test:
        pytest.fail('testdata/regenerate only finds tests with "golden" in their name')
    file = TESTDATA / path
    if os.environ.get("BSDECODE_REGENERATE") == "1":
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    elif not file.is_file():
        pytest.fail(f"{file} is missing; testdata/regenerate writes it")
    elif (expected := file.read_bytes().decode()) != text:
        changes = difflib.unified_diff(expected.splitlines(True), text.splitlines(True),
                                       str(file), "output")
        pytest.fail("".join(changes) + "\nIf this is intended, run testdata/regenerate.",
                    pytrace=False)
