"""Writes perf.data in each of its forms.

    recording = Recording()
    recording.event("cycles:u", BASIC | Sample.BRANCH_STACK)
    recording.comm("demo")
    recording.mmap2(0x401000, 0x1000, "/opt/demo", pgoff=0x1000)
    recording.sample(ip=0x401020, branches=[Branch(0x401010, 0x401020, mispredicted=True)])
    recording.features.arch("x86_64")
    path = recording.write(tmp_path / "perf.data")

perfrecords.py has the records, and perffeatures.py the feature sections.
"""

import itertools
import struct
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from .perfabi import (BASIC, Branch, BranchSample, BranchType, Context, Event, Mode, Read, Sample,
                      c_string, padded)
from .perffeatures import Feature, Features
from .perfrecords import PID, Kind, Record, Records

__all__ = ["BASIC", "PID", "Branch", "BranchSample", "BranchType", "Context", "Event", "Feature",
           "Kind", "Mode", "Read", "Recording", "Sample"]

MAGIC = int.from_bytes(b"PERFILE2", "little")
HEADER_SIZE = 104
FIRST_TOOL_RECORD = 64
ZSTD_WITH_1K_BLOCKS = ("zstd", "--zstd=wlog=10", "--no-check", "--stdout")


class Recording(Records):
    """A perf.data in the making. `order` is "<" or ">".

    `old_magic` writes PERFFILE, and names the events in the event-types section. `layout_2010`
    implies it, and adds a 72-byte attr, the branch stack before RAW with plain flags, build ids
    with no pid, and no sample_id trailers. Without `event_desc` the events have no names.
    """

    def __init__(self, order: str = "<", *, attr_size: int | None = None, old_magic: bool = False,
                 layout_2010: bool = False, event_desc: bool = True) -> None:
        super().__init__(order, layout_2010)
        self.features = Features(self.encoder, layout_2010)
        self.attr_size = attr_size or (72 if layout_2010 else 128)
        self.old_magic = old_magic or layout_2010
        self.event_desc = event_desc

    def compress(self, kind: int = Kind.COMPRESSED, piece: int = 4000) -> None:
        """Replaces the kernel's records so far by COMPRESSED or COMPRESSED2 ones.

        The zstd stream is cut every `piece` bytes, so that frames and records straddle them.
        perf refuses a piece that completes no block; 1100 bytes or more always complete one.
        """
        plain, self.records = self.records, []
        for from_kernel, run in itertools.groupby(plain, lambda r: r.kind < FIRST_TOOL_RECORD):
            if not from_kernel:
                self.records += run
                continue
            stream = subprocess.run(ZSTD_WITH_1K_BLOCKS, input=_joined(list(run)),
                                    stdout=subprocess.PIPE, check=True).stdout
            for start in range(0, len(stream), piece):
                data = stream[start:start + piece]
                sized = self.encoder.words(len(data)) + padded(data)
                self.raw(kind, sized if kind == Kind.COMPRESSED2 else data)
        version, zstd, level, ratio, buffer_size = 0, 1, 1, 1, len(_joined(plain)) + 4096
        self.features.raw(Feature.COMPRESSED,
                          self.encoder.pack("IIIII", version, zstd, level, ratio, buffer_size))

    def file(self, killed: bool = False) -> bytes:
        """The seekable form. A killed perf leaves a data size of 0 and no feature sections."""
        return self._file(self.records, self._sections(), killed)

    def pipe(self) -> bytes:
        """The form of `perf record -o -`, in which the header comes as records."""
        record, words = self.encoder.record, self.encoder.words
        parts = [self._magic(), words(16)]
        for event in self.events:
            attr = event.encode(self.encoder, self.attr_size)
            parts.append(record(Kind.HEADER_ATTR, attr + words(*event.ids)))
        for feature, data in sorted(self._sections().items()):
            if feature == Feature.BUILD_ID:
                parts.append(data)
            elif feature == Feature.TRACING_DATA:
                size = self.encoder.pack("II", len(padded(data)), 0)
                parts.append(record(Kind.HEADER_TRACING_DATA, size) + padded(data))
            else:
                parts.append(record(Kind.HEADER_FEATURE, words(feature) + padded(data)))
        return b"".join(parts) + _joined(self.records)

    def write(self, path: Path, *, pipe: bool = False, killed: bool = False) -> Path:
        path.write_bytes(self.pipe() if pipe else self.file(killed))
        return path

    def write_directory(self, path: Path, threads: int = 2) -> Path:
        """The form of `perf record --threads`: samples are dealt out to data.0, data.1, ..."""
        samples = [record for record in self.records if record.kind == Kind.SAMPLE]
        others = [record for record in self.records if record.kind != Kind.SAMPLE]
        sections = self._sections()
        sections[Feature.DIR_FORMAT] = self.encoder.words(1)
        path.mkdir()
        (path / "data").write_bytes(self._file(others, sections, killed=False))
        for thread in range(threads):
            (path / f"data.{thread}").write_bytes(_joined(samples[thread::threads]))
        return path

    def _magic(self) -> bytes:
        return b"PERFFILE" if self.old_magic else self.encoder.words(MAGIC)

    def _sections(self) -> dict[int, bytes]:
        implied: dict[int, bytes] = {}
        if self.event_desc and not self.old_magic:
            implied[Feature.EVENT_DESC] = self.features.encode_event_desc(self.events,
                                                                          self.attr_size)
            if any(event.sample_type & Sample.BRANCH_STACK for event in self.events):
                implied[Feature.BRANCH_STACK] = b""
            if self.encoder.order == ">":
                # perf finds the word size of a foreign feature bitmap by looking for this bit.
                implied[Feature.HOSTNAME] = self.features.encode_string("localhost")
        return implied | self.features.sections

    def _event_types(self) -> bytes:
        if not (self.old_magic and self.event_desc):
            return b""
        return b"".join(self.encoder.words(event.config) + struct.pack("64s", c_string(event.name))
                        for event in self.events)

    def _spans(self, offset: int, parts: Sequence[bytes]) -> Iterator[bytes]:
        """The offset and size of each part, when they lie end to end from `offset`."""
        for part in parts:
            yield self.encoder.words(offset, len(part))
            offset += len(part)

    def _file(self, records: Sequence[Record], sections: dict[int, bytes], killed: bool) -> bytes:
        words = self.encoder.words
        id_lists = [words(*event.ids) for event in self.events]
        ids, types, data = b"".join(id_lists), self._event_types(), _joined(records)
        attrs = b"".join(event.encode(self.encoder, self.attr_size) + span
                         for event, span in zip(self.events, self._spans(HEADER_SIZE, id_lists)))
        attrs_span, types_span, data_span = self._spans(HEADER_SIZE + len(ids),
                                                        [attrs, types, b"" if killed else data])
        present = sum(1 << feature for feature in sections)
        header = (self._magic() + words(HEADER_SIZE, self.attr_size + 16) + attrs_span + data_span
                  + types_span + words(*(present >> shift for shift in range(0, 256, 64))))
        body = header + ids + attrs + types + data
        if killed:
            return body
        contents = [sections[feature] for feature in sorted(sections)]
        return b"".join([body, *self._spans(len(body) + 16 * len(contents), contents), *contents])


def _joined(records: Sequence[Record]) -> bytes:
    return b"".join(record.data for record in records)
