"""Fixtures of the command-line tests."""

import functools
import os
import platform
from pathlib import Path
from typing import Any, Callable, Generator, TypeVar

import pytest

from support import harness
from support.harness import CorpusFile, Program
from support.ptcalls import build_calls
from support.trace import Trace, build_demo, build_tracer, trace_program

Hook = TypeVar("Hook")
hook_wrapper: Callable[[Hook], Hook] = pytest.hookimpl(hookwrapper=True, tryfirst=True)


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


@pytest.fixture(scope="session")
def tracer(tmp_path_factory: pytest.TempPathFactory) -> Callable[[Path], Trace]:
    """`tracer(program)` single-steps a program, once in a run of the tests."""
    if platform.machine() != "x86_64":
        pytest.skip("the tracer needs x86-64")
    for name in ("gcc", "objdump", "readelf"):
        harness.require_tool(name)
    stepper = build_tracer(tmp_path_factory.mktemp("tracer"))
    return functools.cache(lambda program: trace_program(stepper, program))


@pytest.fixture(scope="session")
def demo_trace(tracer: Callable[[Path], Trace],
               tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Trace]:
    """`demo_trace(link)` traces the demo built as in trace.LINKS, or the "frozen" one."""
    @functools.cache
    def traced(link: str) -> Trace:
        if link == "frozen":
            return tracer(harness.DEMO)
        if link == "lld":
            harness.require_tool("ld.lld")
        return tracer(build_demo(link, tmp_path_factory.mktemp(link) / "demo"))

    return traced


@pytest.fixture(scope="session")
def calls_trace(tracer: Callable[[Path], Trace], tmp_path_factory: pytest.TempPathFactory) -> Trace:
    """The run of tests/tracer/calls.cc."""
    harness.require_tool("g++")
    return tracer(build_calls(tmp_path_factory.mktemp("calls") / "calls"))


def pytest_make_parametrize_id(val: object) -> str | None:
    return val.name if isinstance(val, CorpusFile) else None


def forbid_skip_in_ci(report: pytest.TestReport | pytest.CollectReport) -> None:
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI. {reason}"


@hook_wrapper
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    forbid_skip_in_ci((yield).get_result())


@hook_wrapper
def pytest_make_collect_report() -> Generator[None, Any, None]:
    forbid_skip_in_ci((yield).get_result())
