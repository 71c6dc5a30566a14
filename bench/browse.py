#!/usr/bin/env python3
"""browse on 412 MB of branch stacks: its first screen beside the summary, and its keys."""
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

from branches import benchmark_input
from harness import BSDECODE, verdict

RUNS, KEY_TARGET = 7, 0.1
ROWS, COLUMNS = 50, 160
DOWN, RIGHT, LEFT, END = "\x1bOB", "\x1bOC", "\x1bOD", "\x1bOF"
PAGE_DOWN, ESCAPE = "\x1b[6~", "\x1b"
# The browser takes keys in order. It answers this one by clearing the screen and drawing all of
# it, so the title shows that the keys before it are done. That drawing counts in their time.
REDRAW, CLEARED, TITLE = "\x0c", b"\x1b[H\x1b[2J", b"help: ?"


class Browser:
    def __init__(self, path: Path) -> None:
        self.terminal, its_end = pty.openpty()
        fcntl.ioctl(its_end, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        start = time.perf_counter()
        self.process = subprocess.Popen(
            [BSDECODE, "browse", path], stdin=its_end, stdout=its_end, stderr=subprocess.DEVNULL,
            env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"})
        os.close(its_end)
        self.read_until(b"$ bsdecode report")
        self.first_screen = time.perf_counter() - start

    def read_until(self, *marks: bytes) -> None:
        seen = b""
        for mark in marks:
            while mark not in seen:
                if not select.select([self.terminal], [], [], 30)[0]:
                    sys.exit(f"browse never drew {mark!r}")
                seen += os.read(self.terminal, 1 << 16)
            seen = seen.split(mark, 1)[1]

    def press(self, keys: str) -> float:
        start = time.perf_counter()
        os.write(self.terminal, keys.encode())
        # A key right after Escape would spare it the wait for the rest of a sequence.
        if keys == ESCAPE:
            select.select([self.terminal], [], [])
        os.write(self.terminal, REDRAW.encode())
        self.read_until(CLEARED, TITLE)
        seconds = time.perf_counter() - start
        while select.select([self.terminal], [], [], 0.02)[0]:
            os.read(self.terminal, 1 << 16)
        return seconds

    def close(self) -> None:
        os.write(self.terminal, b"Q")
        self.process.wait()
        os.close(self.terminal)


def time_summary(path: Path) -> float:
    start = time.perf_counter()
    subprocess.run([BSDECODE, "report", path], stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


# What is done, its keys, and whether that takes a scan.
TOUR = [
    ("Down", DOWN, False),
    ("Enter on a function", "\r", True),
    ("Enter again, for its code", "\r", True),
    ("Tab, in the code", "\t", False),
    ("s, in the code", "s", False),
    ("q, out of the code", "q", False),
    ("Enter, to the same code", "\r", False),
    ("the branches view", "vbranches\r", True),
    ("PgDn", PAGE_DOWN, False),
    ("Right, for whole names", RIGHT, False),
    ("Left", LEFT, False),
    ("a search", "/llvm\r", False),
    ("sorting, which chooses other rows", "sMispred\r", True),
    ("back to the summary by the menu", "vsummary\r", False),
    ("Escape, back to the branches", ESCAPE, False),
    ("all rows of the branches", "L0\r", True),
    ("End, among all rows", END, False),
    ("a search of all rows that fails, at once", "/?\r", False),
    ("another, of the rows that are now written", "/!\r", False),
    ("Right, among all rows", RIGHT, False),
    ("Left, which fits them to the width again", LEFT, False),
    ("sorting all rows", "sCount\r", False),
]


def main() -> None:
    path = benchmark_input()
    summaries, firsts = [], []
    for _ in range(RUNS):
        summaries.append(time_summary(path))
        browser = Browser(path)
        firsts.append(browser.first_screen)
        browser.close()
    summary, first = statistics.median(summaries), statistics.median(firsts)
    print(f"{'bsdecode report':<42} {summary:7.3f} s")
    print(f"{'the first screen of browse':<42} {first:7.3f} s  "
          + verdict(f"{first / summary:.2f} of the summary's time, target 1", first <= summary))

    tours = []
    for _ in range(3):
        browser = Browser(path)
        tours.append([browser.press(keys) for _, keys, _ in TOUR])
        browser.close()
    for (name, _, scans), times in zip(TOUR, zip(*tours)):
        seconds = statistics.median(times)
        print(f"{name:<42} {seconds:7.3f} s  "
              + (f"a scan; {seconds / summary:.2f} of the summary's time" if scans else
                 verdict(f"{seconds / KEY_TARGET:.2f} of 100 ms", seconds <= KEY_TARGET)))


if __name__ == "__main__":
    main()
