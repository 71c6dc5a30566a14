"""libipt as an oracle, through bench/pt_peer.c."""

import re
import subprocess
from pathlib import Path
from typing import Iterable

from . import harness

CODE_SEGMENT = re.compile(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E")


def build_peer(directory: Path) -> harness.Program:
    program = directory / "pt_peer"
    subprocess.run([harness.require_tool("gcc"), harness.ROOT / "bench" / "pt_peer.c", "-lipt",
                    "-o", program], check=True)
    return harness.Program(program, directory)


def code_arguments(binaries: Iterable[Path]) -> list[str]:
    """The executable segments, at their link-time addresses, as the peer takes them."""
    words = []
    for binary in binaries:
        headers = subprocess.run([harness.require_tool("readelf"), "-lW", binary], check=True,
                                 stdout=subprocess.PIPE, text=True).stdout
        for offset, address, size in CODE_SEGMENT.findall(headers):
            words += [str(binary), offset, size, address]
    return words
