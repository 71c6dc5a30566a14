#!/usr/bin/env python3
"""The size of the HTML report of two large C++ recordings, and how long browsers take to open it.

One is of the program of inlined.py, which has debug information and deep inlining. The other is of
Clang as it compiles a part of that program, which gives far more functions and stacks.
"""
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import BSDECODE, ROOT, WORK, cached, measure, show, verdict
from inlined import TYPES, UNIT, build

sys.path.insert(0, str(ROOT / "tests"))
from support.browser import Browser  # noqa: E402
from support.chromium import Chromium  # noqa: E402
from support.firefox import Firefox  # noqa: E402

MOST_MEGABYTES, MOST_SECONDS = 10, 2
OPENINGS = 3


def record(path: Path, *command: str | Path, source: str = "") -> None:
    subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "4000", "-m", "2048",
                    "--call-graph", "dwarf,16384", "-z", "-o", path, *command],
                   input=source.encode(), check=True)


def record_clang(path: Path) -> None:
    record(path, "clang++", "-std=c++17", "-O2", "-g", f"-DTYPES={3 * TYPES}", "-xc++", "-c", "-",
           "-o", "/dev/null", source=UNIT.replace("@", "0"))


def seconds_to_open(browser: Browser, page: Path) -> float:
    """From asking for the page until it has been painted."""
    browser.load("about:blank", (1000, 800))
    start = time.perf_counter()
    browser.open(page)
    return time.perf_counter() - start


def seconds_to_drill_down(browser: Browser) -> float:
    start = time.perf_counter()
    browser.click("#functions td a")
    browser.settle()
    seconds = time.perf_counter() - start
    if browser.problems() or not browser.each("#callers tr"):
        sys.exit(f"the page does not work: {browser.problems()}")
    return seconds


def make_page(recording: Path) -> Path:
    page = WORK / f"{recording.stem}.html"
    timing = measure([BSDECODE, "report", "--format", "html", "--source", "-o", page, recording], 1)
    size = page.stat().st_size / 1e6
    show(f"report --format html --source {recording.name}", timing,
         verdict(f"a page of {size:.1f} MB, target {MOST_MEGABYTES}", size < MOST_MEGABYTES))
    return page


def main() -> None:
    program = cached("orders", build)
    pages = [make_page(cached("orders-dense.data", lambda path: record(path, program))),
             make_page(cached("clang.data", record_clang))]
    for start, name in ((Chromium, "chromium"), (Firefox, "firefox-esr")):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            browser = start(Path(name), Path(profile))
            try:
                for page in pages:
                    seconds = sorted(seconds_to_open(browser, page) for _ in range(OPENINGS))
                    median = seconds[OPENINGS // 2]
                    opens = f"opens in {median:.2f} s, target {MOST_SECONDS}"
                    print(f"{name}, {page.name}: {verdict(opens, median <= MOST_SECONDS)}; "
                          f"a function in {seconds_to_drill_down(browser):.2f} s", flush=True)
            finally:
                browser.close()


if __name__ == "__main__":
    main()
