"""Fixtures of the command-line tests."""

import os
from pathlib import Path
from typing import Any, Callable, Generator

import pytest

from support import harness
from support.harness import CorpusFile, Program


@pytest.fixture(scope="session")
def bsdecode(tmp_path_factory: pytest.TempPathFactory) -> Program:
    path = harness.ROOT / os.environ.get("BSDECODE", "build/bsdecode")
    if not path.is_file():
        pytest.fail(f"{path} does not exist; build it, or set BSDECODE", pytrace=False)
    return Program(path, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def tool(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Program]:
    """`tool("zstd")` is called as `bsdecode` is. Skips the test if it is not installed."""
    return lambda name: Program(harness.require_tool(name), tmp_path_factory.mktemp("home"))


@pytest.fixture
def perf(tool: Callable[[str], Program]) -> Program:
    return tool("perf")


@pytest.fixture(scope="session")
def corpus() -> Path:
    return harness.require_corpus()


def pytest_make_parametrize_id(val: object) -> str | None:
    return val.name if isinstance(val, CorpusFile) else None


def forbid_skip_in_ci(report: pytest.TestReport | pytest.CollectReport) -> None:
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI. {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    forbid_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    forbid_skip_in_ci((yield).get_result())
