"""Which data an address belongs to, and where perf's data_src says that it came from."""

import json
import subprocess

import pytest

from support import ibs, naming
from support.harness import require_tool
from support.perfdata import BASIC, Mode, Recording, Sample
from support.sharing import CODE, DATA, HIT, LOAD, Access, recording_of

PROGRAM = """
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#define PAGE(...) __VA_ARGS__ __attribute__((aligned(4096), used))
PAGE(static volatile long counters[4]);
PAGE(volatile long settings[512]) = {1};
PAGE(static volatile char large[64 << 12]);
PAGE(const char constants[1 << 20]) = {1};
int main(int count, char **words)
{
    counters[1] = settings[2] = count;
    for (int i = 0; i < 64; i++)
        large[i << 12] = 1;
    volatile char *heap = malloc(100000), *stack = __builtin_alloca(1 << 20);
    volatile char *anon = mmap(0, 1 << 16, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile char *file = mmap(0, 1, PROT_READ, MAP_PRIVATE, open(words[1], O_RDONLY), 0);
    heap[50000] = stack[0] = anon[0] = *file;
    void *volatile more = malloc(100000);
    return ((const volatile char *)constants)[count << 18];
}
"""


@pytest.mark.parametrize("link", ["-pie", "-no-pie", "-fuse-ld=lld"])
def test_page_faults_are_named_by_variable_or_mapping(bsdecode, perf, tmp_path, link):
    subprocess.run([require_tool("gcc"), "-O1", link, "-xc", "-", "-o", tmp_path / "app"],
                   input=PROGRAM.encode(), check=True)
    (tmp_path / "table.bin").write_text("x")
    if perf("record", "-N", "-d", "-e", "page-faults:u", "-c", 1, "-o", "perf.data", "./app",
            "table.bin", cwd=tmp_path, status=None).status:
        pytest.skip("perf cannot record here")

    def samples(view, key):
        rows = bsdecode("report", f"--view={view}", f"--by={key}", "--symbol=main", "--format=json",
                        cwd=tmp_path).json()["rows"]
        return {row.get(key): row["samples"] for row in rows}

    found = samples("memory", "data")
    assert found.items() >= {"counters+0x8": 1, "settings+0x10": 1, "large": 64, "constants": 1,
                             "[heap]": 1, "[anon]": 1, str(tmp_path / "table.bin"): 1}.items()
    assert "[stack]" in found and None not in found
    assert samples("functions", "data") == found

    script = perf("script", "-F", "addr,ip,sym", "-i", tmp_path / "perf.data").stdout
    pages = {hex(int(line.split()[0], 16) & ~0xfff) for line in script.splitlines()
             if line.endswith(" main")}
    assert samples("memory", "page").keys() == samples("functions", "page").keys() == pages


def data_rows(bsdecode, recording, *options):
    rows = bsdecode("report", "--view=memory", "--by=data", "--format=json", *options, "-",
                    stdin=recording.file()).json()["rows"]
    return sorted((row["data"], row.get("data_file", ""), row["samples"]) for row in rows)


def compile_data(path, source, *flags):
    """Gives the addresses of its symbols."""
    naming.run("gcc", "-O1", "-nostdlib", *flags, "-xc", "-", "-o", path, stdin=source)
    return {name: int(address, 16)
            for address, _, name in map(str.split, naming.run("nm", path).splitlines())}


@pytest.mark.parametrize("mapped", [0x1000, 0x400000], ids=["code", "all"])
def test_variables_of_a_moved_kernel(bsdecode, tmp_path, mapped):
    """The array lies where the others would be if KASLR had not moved them."""
    at = compile_data(tmp_path / "vmlinux", "long jiffies[2] = {1}; char log_buf[3 << 20];"
                      "const char banner[64] = {1}; void _text(void) {}", "-static", "-no-pie",
                      "-fno-pic", "-mcmodel=kernel", "-Wl,-Ttext=0xffffffff81000000,-e,_text")
    at = {name: address + 0x200000 for name, address in at.items()}
    recording = Recording()
    recording.event("mem", BASIC | Sample.ADDR)
    recording.mmap(at["_text"], mapped, "[kernel.kallsyms]_text", at["_text"], pid=-1,
                   mode=Mode.KERNEL)
    for address in (at["jiffies"] + 8, at["banner"], at["log_buf"] + (5 << 19), at["_end"] + 8,
                    0xffff888000001000):
        recording.sample(ip=at["_text"], addr=address, mode=Mode.KERNEL)
    assert [(name, samples) for name, _, samples in data_rows(
        bsdecode, recording, "--vmlinux", tmp_path / "vmlinux")] == [
        ("[kernel]", 2), ("banner", 1), ("jiffies+0x8", 1), ("log_buf", 1)]


def test_namesakes_are_told_apart_and_anonymous_memory_is_one_row(bsdecode, tmp_path):
    recording = Recording()
    recording.event("mem", BASIC | Sample.ADDR)
    for base, name, prot in ((0x10000000, "liba.so", "rw-"), (0x20000000, "libb.so", "rwx")):
        at = compile_data(tmp_path / name, "long lock = 1; void f(void) {}", "-shared")
        recording.mmap2(base + 0x1000, 0x1000, str(tmp_path / name), 0x1000)
        recording.mmap2(DATA + base, 0x1000, "//anon", prot=prot)
        for address in (base + at["lock"], DATA + base):
            recording.sample(ip=base + at["f"], addr=address)
    assert data_rows(bsdecode, recording) == [
        ("[anon]", "", 2), ("lock", "liba.so", 1), ("lock", "libb.so", 1)]
    assert "need --by data" in bsdecode("report", "--view=memory", "-", stdin=recording.file(),
                                        status=3).stderr


def number(level, hops=0, remote=False):
    return LOAD | HIT | level << 33 | remote << 37 | hops << 43


MISS, PEER = 1 << 7, 1 << 39
# PERF_MEM_HOPS_0 is 1, and means another core of the same node.
LEVELS = [
    (number(7), "L0", False), (number(1), "L1", False), (number(7) ^ HIT ^ MISS, None, None),
    (number(2), "L2", True), (number(3), "L3", True), (number(4), "L4", True),
    (number(5), "fill-buffer", True), (number(12), "fill-buffer", True),
    (number(6), "memory-side-cache", True), (number(6) ^ HIT ^ MISS, None, True),
    (number(8), "uncached", True), (number(9), "CXL", True), (number(10), "IO", True),
    (number(13), "DRAM", True), (number(14, 2, True), "PMEM", True), (number(15), None, None),
    (number(2, 1, True), "peer-cache", True), (number(3, 1, True), "peer-cache", True),  # POWER
    (number(11, 3, True), "remote-cache", True), (number(13, 2, True), "remote-DRAM", True),
    (number(11, 1, True), "peer-cache", True), (number(11, 2, True), "remote-cache", True),  # AMD
    (LOAD | HIT | 1 << 11 | 1 << 15, "peer-cache", True),
    (number(4, 0, True), "remote-cache", True), (LOAD | HIT | 1 << 15, "remote-cache", True),
    (number(2) | PEER, "peer-cache", True),  # Arm
]


def levels_recording():
    recording = Recording()
    recording.event("mem", BASIC | Sample.DATA_SRC)
    for source, _, _ in LEVELS:
        recording.sample(ip=CODE, data_src=source)
    return recording.file()


def test_every_level_and_hop(bsdecode):
    found = [line["memory"] for line in bsdecode("dump", "--format=jsonl", "-",
                                                 stdin=levels_recording()).jsonl()]
    assert [(access.get("level"), access.get("l1_miss")) for access in found] == [
        (level, missed) for _, level, missed in LEVELS]


def test_a_first_revision_baseline_keeps_its_levels(bsdecode, tmp_path):
    recording = Recording()
    recording.event("mem", BASIC | Sample.DATA_SRC)
    for _ in range(100):
        recording.sample(ip=CODE, data_src=number(2, 1, True))
    totals = {"event": "mem", "rows": 1, "weight": 100, "observations": 100, "independent": 100}
    saved = {"schema": 1, "view": "memory", "keys": ["level"], "weight": "samples",
             "observations": "samples", "totals": [totals],
             "rows": [{"event": "mem", "samples": 100, "level": "remote-cache"}]}
    bsdecode("diff", "--by=level", "--fail-above=0", "-", recording.write(tmp_path / "perf.data"),
             stdin=json.dumps(saved))


def test_text_leads_with_what_costs_most_and_json_with_what_is_commonest(bsdecode):
    accesses = [Access("load", DATA, 100, latency=5)] * 30 + [
        Access("hitm", DATA + 64, 100, latency=425)] * 2
    command = ("report", "--view=memory", "--by=cacheline", "--top=1", "-")
    data = recording_of(accesses).file()
    text = bsdecode(*command, stdin=data).stdout
    titles, first = (line.split() for line in text.splitlines()[1:3])
    assert "Total" in titles and (first[0], first[-1]) == ("85.00%", hex(DATA + 64))
    assert "850" in first and "another core: 2; see --view sharing" in text.replace("\n", " ")
    [row] = bsdecode(*command, "--format=json", stdin=data).json()["rows"]
    assert (row["cache_line"], row["share"], row["latency_share"]) == (hex(DATA), 93.75, 15)


@pytest.mark.parametrize("pmu, config1, text", [
    ("ibs_op", 256, "loads slower than 256 cycles only"),
    ("ibs_fetch", 640, "fetches slower than 640 cycles only"),
    ("ibs_op", 0, None)])
def test_info_shows_the_latency_filters_of_ibs(bsdecode, pmu, config1, text):
    recording = ibs.perf_header(ibs.ZEN5)
    recording.event(f"{pmu}//", BASIC, type=ibs.PMU_TYPES[pmu], config1=config1)
    recording.sample(ip=CODE)
    info = " ".join(bsdecode("info", "-", stdin=recording.file()).stdout.split())
    assert text in info if text else "slower" not in info
