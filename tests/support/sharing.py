"""Recordings of loads and stores, as `perf c2c record` makes them on Intel."""

import random
from typing import Iterable, NamedTuple

from .perfdata import BASIC, Feature, Recording, Sample

CODE, DATA, DATA_SIZE = 0x401000, 0x7f0000000000, 1 << 30
CPUS = 8

# From union perf_mem_data_src.
LOAD, STORE, HIT = 1 << 1, 1 << 2, 1 << 6
# With the remote bit set as well, perf c2c would count a remote load twice.
L1, L3, REMOTE_CACHE = 1 << 8 | 1 << 33, 1 << 11 | 3 << 33, 1 << 15
NO_SNOOP, HITM, LOCKED, PEER = 1 << 20, 1 << 23, 1 << 25, 1 << 39
SOURCES = {
    "load": LOAD | HIT | L1 | NO_SNOOP,
    "hitm": LOAD | HIT | L3 | HITM,
    "remote hitm": LOAD | HIT | REMOTE_CACHE | HITM,
    "atomic hitm": LOAD | HIT | L3 | HITM | LOCKED,
    "peer": LOAD | HIT | L3 | PEER,
    "store": STORE | HIT | L1,
}


class Access(NamedTuple):
    kind: str  # of SOURCES
    address: int
    tid: int
    ip: int = CODE
    latency: int = 100
    pid: int = 100
    physical: int = 0


def _describe_machine(recording: Recording) -> None:
    """perf c2c refuses a file without these."""
    encoder, features = recording.encoder, recording.features
    features.arch("x86_64")
    features.nrcpus(CPUS)
    node = encoder.pack("I", 0) + encoder.words(1 << 20, 1 << 19)
    node += features.encode_string(f"0-{CPUS - 1}")
    features.raw(Feature.NUMA_TOPOLOGY, encoder.pack("I", 1) + node)


def recording_of(accesses: Iterable[Access], pids: Iterable[int] = (100,)) -> Recording:
    """Loads and stores are two events. A thread stays on one CPU."""
    recording = Recording()
    fields = (BASIC | Sample.IDENTIFIER | Sample.CPU | Sample.ADDR | Sample.DATA_SRC
              | Sample.WEIGHT | Sample.PHYS_ADDR)
    loads = recording.event("cpu/mem-loads,ldlat=30/P", fields, type=4, config=0x1cd)
    stores = recording.event("cpu/mem-stores/P", fields, type=4, config=0x82d0)
    _describe_machine(recording)
    for pid in pids:
        recording.comm("app", pid=pid)
        recording.mmap2(CODE, 0x1000, "/opt/app", pid=pid)
        recording.mmap2(DATA, DATA_SIZE, "//anon", prot="rw-", pid=pid)
    for access in accesses:
        is_store = access.kind == "store"
        recording.sample(stores if is_store else loads, ip=access.ip, addr=access.address,
                         data_src=SOURCES[access.kind], weight=0 if is_store else access.latency,
                         phys_addr=access.physical, pid=access.pid, tid=access.tid,
                         cpu=access.tid % CPUS)
    return recording


def random_accesses(count: int, lines: int, private_lines: int = 0) -> list[Access]:
    """Eight threads on so many shared lines. With `private_lines`, most accesses go to those."""
    rng = random.Random(count)
    kinds = ["load", "load", "store", "hitm", "hitm", "remote hitm"]
    accesses = []
    for _ in range(count):
        tid, word = 100 + rng.randrange(8), rng.randrange(8)
        if private_lines and rng.random() < 0.9:
            kind, line = rng.choice(kinds[:3]), lines + rng.randrange(private_lines)
        else:
            kind, line = rng.choice(kinds), int(lines * rng.random() ** 2)
        accesses.append(Access(kind, DATA + 64 * line + 8 * word, tid,
                               CODE + 16 * word + 4 * (kind == "store"), rng.randrange(50, 500)))
    return accesses
