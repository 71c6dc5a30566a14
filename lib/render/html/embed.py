#!/usr/bin/env python3
"""Usage: embed.py OUTPUT.c FILE.css... FILE.js...  Defines what assets.h declares."""

import base64
import hashlib
import sys
from pathlib import Path


def definitions(name: str, sources: list[Path]) -> str:
    # Reading as text turns CRLF into LF, as a browser does before it checks the digest.
    content = "".join("\n" + path.read_text(encoding="utf-8") for path in sources).encode("ascii")
    for markup in (b"</script", b"</style", b"<!--"):
        if markup in content.lower():
            sys.exit(f"embed.py: the {name} holds {markup.decode()}, which would end its element")
    digest = base64.b64encode(hashlib.sha256(content).digest()).decode()
    return (f"const char html_{name}[] = {{{','.join(map(str, content))},0}};\n"
            f'const char html_{name}_digest[] = "sha256-{digest}";\n')


def main() -> None:
    output, *sources = map(Path, sys.argv[1:])
    output.write_text(
        '#include "render/html/assets.h"\n'
        + definitions("style", [path for path in sources if path.suffix == ".css"])
        + definitions("script", [path for path in sources if path.suffix == ".js"]))


if __name__ == "__main__":
    main()
