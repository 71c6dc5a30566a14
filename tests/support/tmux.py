"""Runs a program in tmux, types keys, and waits for what its screen shows."""

import os
import re
import shlex
import subprocess
import time
from pathlib import Path
from typing import Callable, Mapping, Sequence, TypeVar

Found = TypeVar("Found")
PATIENCE = 120  # seconds; only a failing test waits that long

# It keeps the terminal open after the program, to show how that left it.
WRAPPER = """ulimit -c 0; trap : INT QUIT; echo "before the program"; stty -g >{folder}/before
{feed} sh -c 'echo $$ >{folder}/pid; exec "$@"' - {command} 2>{folder}/stderr
status=$?; stty -g >{folder}/after; echo "exit status $status."; exec cat
"""


class Terminal:
    """A tmux server of its own, with its socket and the program's standard error in `folder`."""

    def __init__(self, folder: Path, command: Sequence[str | Path], *, cwd: Path,
                 size: tuple[int, int] = (80, 24), env: Mapping[str, str] | None = None,
                 feed: Path | None = None) -> None:
        self.folder = folder
        self.columns, self.rows = size
        variables = {"HOME": str(folder), "TERM": "screen", **(env or {})}
        words = ["env", *(f"{name}={value}" for name, value in variables.items()), *command]
        (folder / "run").write_text(WRAPPER.format(
            folder=shlex.quote(str(folder)), command=shlex.join(map(str, words)),
            feed=f"cat {shlex.quote(str(feed))} |" if feed else ""))
        self.tmux("new-session", "-d", "-x", str(self.columns), "-y", str(self.rows), "-c",
                  str(cwd), "sh", str(folder / "run"))

    def tmux(self, *words: str) -> str:
        kept = {name: value for name, value in os.environ.items()
                if name == "PATH" or name.endswith("SAN_OPTIONS")}
        # The socket's path is relative, since the whole of it could be too long for one.
        return subprocess.run(["tmux", "-u", "-f", os.devnull, "-S", "socket", *words], check=True,
                              cwd=self.folder, env={**kept, "LANG": "C.UTF-8"},
                              stdout=subprocess.PIPE).stdout.decode()

    def close(self) -> None:
        self.tmux("kill-server")

    def lines(self, attributes: bool = False) -> list[str]:
        text = self.tmux("capture-pane", "-p", *(["-e"] if attributes else []))
        return [line.rstrip() for line in text.split("\n")[:-1]]

    def wait(self, find: Callable[[list[str]], Found | None], what: str = "") -> Found:
        """Until `find` makes something true of the screen's lines."""
        deadline = time.monotonic() + PATIENCE
        while not (found := find(lines := self.lines())):
            has_ended = any(line.startswith("exit status") for line in lines)
            if time.monotonic() > deadline or has_ended:
                screen = "\n".join(lines)
                raise AssertionError(f"the screen lacks {what}:\n{screen}\n{self.stderr()}")
            time.sleep(0.002)
        return found

    def shows(self, pattern: str) -> re.Match[str]:
        return self.wait(lambda lines: re.search(pattern, "\n".join(lines), re.M), pattern)

    def press(self, keys: str, then: str | None = None) -> None:
        """`keys` are tmux's names, between spaces; a word that names none is typed as it is."""
        self.tmux("send-keys", "--", *keys.split())
        if then:
            self.shows(then)

    def resize(self, columns: int, rows: int) -> None:
        self.columns, self.rows = columns, rows
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def pid(self) -> int:
        return int((self.folder / "pid").read_text())

    def stderr(self) -> str:
        path = self.folder / "stderr"
        return path.read_text(errors="replace") if path.exists() else ""

    def status(self) -> int:
        """Waits for the program's end."""
        return int(self.shows(r"exit status (\d+)\.")[1])

    def is_restored(self) -> bool:
        """Whether the screen, the cursor, the keypad and the modes are as before the program."""
        flags = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        return (flags.split() == ["0", "1", "0"] and "before the program" in self.lines()
                and (self.folder / "before").read_text() == (self.folder / "after").read_text())
