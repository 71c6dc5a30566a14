#!/usr/bin/env python3
"""Sums the branches of many recordings into one edge table, with Apache Spark.

    spark-submit sum_edges.py recordings.txt fleet.csv

Every executor needs bsdecode, and must see the recordings at the listed paths.
"""
import argparse
import csv
import importlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# A row's key is a tuple of cells. These keys stand for anything else that the driver must learn.
HEADING, SKIPPED, WARNING = "heading", "skipped", "warning"

Key = tuple[str, ...]
Counts = tuple[int, ...]


def edges_of(bsdecode: str, recording: str, timeout: float) -> Iterator[tuple[Key, Counts]]:
    """A missing bsdecode fails the job. A recording that it cannot read does not."""
    command = [bsdecode, "export", "--to=edges", "--jobs=1", f"--input={recording}"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True,
                              encoding="utf-8", timeout=timeout, check=False)
    except subprocess.TimeoutExpired:
        yield (SKIPPED, recording, f"not read within {timeout:g} s"), ()
        return
    messages = done.stderr.splitlines()
    if done.returncode:
        yield (SKIPPED, recording, " ".join(messages) or f"status {done.returncode}"), ()
        return
    yield from (((WARNING, line), ()) for line in messages if "warning:" in line)
    rows = csv.reader(done.stdout.splitlines())
    heading = next(rows)
    yield (HEADING, *heading), ()
    keys = sum(not name.endswith("count") for name in heading)
    for row in rows:
        yield tuple(row[:keys]), tuple(map(int, row[keys:]))


def add(first: Counts, second: Counts) -> Counts:
    return tuple(a + b for a, b in zip(first, second))


def main() -> None:
    parser = argparse.ArgumentParser(description="Sums many recordings into one edge table.")
    parser.add_argument("list", type=Path, help="a file with the path of a recording on each line")
    parser.add_argument("output", type=Path, help="the edge table to write")
    parser.add_argument("--bsdecode", default="bsdecode", help="its path on the executors")
    parser.add_argument("--timeout", type=float, default=3600, help="seconds for one recording")
    options = parser.parse_args()
    recordings = [line for line in options.list.read_text("utf-8-sig").splitlines() if line]

    # Imported by name, so that the type checker does not need Spark.
    with importlib.import_module("pyspark").SparkContext(appName="bsdecode edges") as spark:
        sums = (spark.parallelize(recordings, min(len(recordings), 10_000) or 1)
                .flatMap(lambda path: edges_of(options.bsdecode, path, options.timeout))
                .reduceByKey(add, 4 * spark.defaultParallelism).cache())
        notices = sorted(sums.filter(lambda row: not row[1]).keys().collect())
        for kind, *words in notices:
            if kind != HEADING:
                print(f"skipped: {words[0]}: {words[1]}" if kind == SKIPPED else words[0],
                      file=sys.stderr)
        headings = [words for kind, *words in notices if kind == HEADING]
        if len(headings) != 1:
            sys.exit("the executors write different versions of the table" if headings else
                     "no recording could be read")
        with options.output.open("w", encoding="utf-8", newline="") as output:
            writer = csv.writer(output, lineterminator="\n")
            writer.writerow(headings[0])
            writer.writerows(key + counts for key, counts in sums.toLocalIterator() if counts)
    skipped = sum(notice[0] == SKIPPED for notice in notices)
    print(f"wrote {options.output}; recordings listed: {len(recordings)}, skipped: {skipped}",
          file=sys.stderr)


if __name__ == "__main__":
    main()
