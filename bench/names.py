#!/usr/bin/env python3
"""Naming beside perf: 100,000 files from perf inject --jit, and live programs in six languages."""
import argparse
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from harness import BSDECODE, ROOT, WORK, cached, measure, show, verdict

sys.path.insert(0, str(ROOT / "tests"))
from support.naming import BASE, Jitdump, new_recording  # noqa: E402

FILES = 100_000
# For each language: the source's name and text, how to build it, and how to run it.
PROGRAMS = {
    "C++": ("a.cc", """#include <chrono>\n#include <map>\n#include <string>\n#include <unistd.h>
        int main() { std::map<std::string, long> m; for (int i = 0; i < 1000000; i++) {
        m[std::to_string(i % 9999)] += std::chrono::steady_clock::now().time_since_epoch().count();
        getppid(); } }""", "g++ -O2 -g a.cc -o cxx", "./cxx"),
    "Rust": ("a.rs", """fn main() { let mut m = std::collections::HashMap::new();
        for i in 0..3000000u64 { m.insert((i % 9999).to_string(), std::time::Instant::now()); } }
        """, "rustc -O -g a.rs -o rust", "./rust"),
    "Go": ("a.go", """package main\nimport ("fmt"; "time")\nfunc main() {
        m := map[string]time.Time{}
        for i := 0; i < 2000000; i++ { m[fmt.Sprint(i % 9999)] = time.Now() } }""",
           "go build -o go a.go", "./go"),
    "Python": ("a.py",
               "import time\nm = {}\nfor i in range(1500000): m[str(i % 9999)] = time.time()",
               "true", "python3 a.py"),
    "node": ("a.js", "const m = new Map();\n"
             "for (let i = 0; i < 3000000; i++) m.set('k' + i % 9999, Date.now());",
             "true", "node --perf-basic-prof a.js"),
    "Java": ("A.java", """public class A { public static void main(String[] a) {
        var m = new java.util.HashMap<String, Long>();
        for (int i = 0; i < 5000000; i++) m.put("k" + i % 9999, System.nanoTime()); } }""",
             "javac A.java", "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit A"),
}
LAYOUTS = {"plain": "-o p.data", "-z": "-z -o p.data", "pipe": "-o - >p.data"}


def shell(command: str, folder: Path) -> str:
    """With a build-id cache of its own, so that neither tool profits from earlier recordings."""
    home = {} if command.startswith(("rustc", "go ")) else {"HOME": str(folder)}
    return subprocess.run(command, shell=True, cwd=folder, env=os.environ | home, check=True,
                          capture_output=True, text=True, errors="replace").stdout


def named_samples(program: str, folder: Path) -> tuple[int, Counter[tuple[str, ...]]]:
    """How many samples there are, and those that have a name, by thread, time and address."""
    lines = shell(f"{program} script -i p.data --ns -F tid,time,ip,sym", folder).splitlines()
    return len(lines), Counter(tuple(line.split()[:3]) for line in lines
                               if not line.rstrip().endswith("[unknown]"))


def compare_live() -> None:
    folder = WORK / "languages"
    folder.mkdir(parents=True, exist_ok=True)
    print(f"{'':<14}{'samples':>8}{'perf':>8}{'bsdecode':>10}{'only perf':>11}")
    for language, (name, source, build, command) in PROGRAMS.items():
        (folder / name).write_text(source)
        shell(build, folder)
        for layout, options in LAYOUTS.items():
            shutil.rmtree(folder / ".debug", ignore_errors=True)
            shell(f"rm -f p.data; perf record -q -e cpu-clock -F 2000 {options} {command}", folder)
            count, theirs = named_samples("perf", folder)
            _, ours = named_samples(BSDECODE, folder)
            print(f"{language:<8}{layout:<6}{count:>8}{theirs.total():>8}{ours.total():>10}"
                  f"{(theirs - ours).total():>11}", flush=True)


def make_injected(path: Path) -> None:
    folder = WORK / "jitted"
    folder.mkdir(exist_ok=True)
    dump, recording = Jitdump(), new_recording(clockid=1, flags={"use_clockid": True})
    recording.comm("java", pid=7)
    recording.mmap2(BASE - 4096, 4096, str(folder / "jit-7.dump"), pid=7)
    recording.mmap2(BASE, 64 * FILES, "//anon", pid=7)
    for number in range(FILES):
        dump.load(recording.time + 1, BASE + 64 * number, f"Lapp/Main;m{number}(I)V", number)
        recording.sample(ip=BASE + 64 * number + 1, pid=7)
    (folder / "jit-7.dump").write_bytes(dump.data)
    recording.write(folder / "direct.data")
    shell(f"perf inject --jit -i direct.data -o {path}; rm -rf .debug", folder)


def compare_jitted() -> None:
    path = cached("injected.data", make_injected)
    peer = measure(["perf", "report", "--stdio", "--sort", "dso,sym", "-i", path], 1)
    show("perf report", peer)
    for label, data in ("the same files", path), ("the jitdump", WORK / "jitted" / "direct.data"):
        ours = measure([BSDECODE, "report", "--view", "functions", "--top", "0", data], 3)
        speed, memory = peer.seconds / ours.seconds, ours.megabytes / peer.megabytes
        show(f"bsdecode report, {label}", ours,
             f"{verdict(f'{speed:.1f}x perf, target 1', speed >= 1)}; "
             f"{verdict(f'{memory:.2f} of its memory', memory <= 1)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["jitted", "live"])
    only = parser.parse_args().only
    if only != "jitted":
        compare_live()
    if only != "live":
        compare_jitted()


if __name__ == "__main__":
    main()
