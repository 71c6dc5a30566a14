"""Which file an address belongs to, by process and over time."""

import pytest

from support.perfdata import BASIC, Branch, Mode, Recording, Sample

KERNEL = 0xffffffff81000000


@pytest.fixture
def places(bsdecode, tmp_path):
    def decode(recording, *keys):
        path = recording.write(tmp_path / "perf.data")
        lines = bsdecode("dump", "--format", "jsonl", "--no-symbols", path).jsonl()
        return [tuple(line.get(key) for key in keys or ("dso", "offset"))
                for line in lines if line["kind"] == "sample"]
    return decode


@pytest.fixture
def recording():
    made = Recording()
    made.event()
    return made


def test_overlap_splits_the_older_mapping(places, recording):
    recording.mmap2(0x10000, 0x5000, "/old", pgoff=0x100000)
    recording.sample(ip=0x12000)
    recording.mmap(0x12000, 0x1000, "/new")
    for ip in (0x11fff, 0x12000, 0x12fff, 0x13000, 0x15000):
        recording.sample(ip=ip)
    assert places(recording) == [("/old", "0x102000"), ("/old", "0x101fff"), ("/new", "0x0"),
                                 ("/new", "0xfff"), ("/old", "0x103000"), ("[unknown]", "0x15000")]


def test_fork_copies_and_threads_share(places, recording):
    recording.comm("parent")
    recording.mmap2(0x1000, 0x1000, "/before")
    recording.fork(100, pid=200)
    recording.fork(100, pid=100, tid=101)
    recording.mmap2(0x1000, 0x1000, "/after", tid=101)
    recording.mmap2(0x5000, 0x1000, "/child", pid=200)
    recording.comm("worker", tid=101)
    for pid, tid, ip in (100, 100, 0x1000), (100, 101, 0x1000), (200, 200, 0x1000), \
            (200, 200, 0x5000), (100, 100, 0x5000):
        recording.sample(pid=pid, tid=tid, ip=ip)
    assert places(recording, "dso", "comm") == [
        ("/after", "parent"), ("/after", "worker"), ("/before", "parent"), ("/child", "parent"),
        ("[unknown]", "parent")]


def test_reused_pid_starts_afresh(places, recording):
    recording.mmap2(0x1000, 0x1000, "/first", pid=7)
    recording.sample(pid=7, ip=0x1000)
    recording.exit(pid=7)
    recording.fork(1, pid=7)
    recording.sample(pid=7, ip=0x1000)
    assert places(recording, "dso") == [("/first",), ("[unknown]",)]


def test_mappings_later_in_the_file(places, recording):
    for time in (5, 15, 25):
        recording.sample(ip=0x1000, time=time)
    recording.mmap2(0x1000, 0x1000, "/second", time=20)
    recording.mmap2(0x1000, 0x1000, "/first", time=10)
    assert places(recording, "dso") == [("[unknown]",), ("/first",), ("/second",)]


@pytest.mark.parametrize("fields", [BASIC, Sample.IP | Sample.TID])
def test_mappings_without_times_go_by_file_order(places, fields):
    recording = Recording()
    recording.event("cycles", fields, flags={"sample_id_all": 0})
    recording.sample(ip=0x9000)
    for name in ("/first", "/second"):
        recording.mmap(0x1000, 0x1000, name)
        recording.sample(ip=0x1000)
    recording.mmap(0x9000, 0x1000, "/late")
    assert places(recording, "dso") == [("/late",), ("/first",), ("/second",)]


def test_kernel_modules_and_guests(places, recording):
    module = 0xffffffffc0000000
    recording.mmap(0, 2**64 - 1, "[kernel.kallsyms]_text", KERNEL, pid=-1, mode=Mode.KERNEL)
    recording.mmap(module, 0x4000, "/lib/modules/kvm.ko", pid=-1, mode=Mode.KERNEL)
    recording.mmap(KERNEL, 1 << 24, "[guest.kernel.kallsyms]_text", KERNEL, pid=0,
                   mode=Mode.GUEST_KERNEL)
    recording.mmap2(0x1000, 0x1000, "/usr/bin/qemu")
    recording.mmap2(0x7000, 0x1000, "//anon")
    for mode, ip in (Mode.KERNEL, KERNEL + 8), (Mode.KERNEL, module + 8), \
            (Mode.GUEST_KERNEL, KERNEL + 8), (Mode.GUEST_USER, 0x1008), (Mode.USER, 0x5008), \
            (Mode.USER, 0x7008):
        recording.sample(ip=ip, mode=mode)
    assert places(recording) == [
        ("[kernel.kallsyms]", "0xffffffff81000008"), ("/lib/modules/kvm.ko", "0x8"),
        ("[guest.kernel.kallsyms]", "0xffffffff81000008"), ("[unknown]", "0x1008"),
        ("[unknown]", "0x5008"), ("/tmp/perf-100.map", "0x7008")]


def test_long_chain_of_forks(places, recording):
    for pid in range(1, 3000):
        recording.fork(pid - 1, pid=pid)
        recording.mmap2(pid << 12, 0x1000, f"/lib{pid}", pid=pid)
    for pid, owner in (2999, 1), (2999, 2999), (1500, 1500), (1500, 1501):
        recording.sample(pid=pid, ip=owner << 12)
    assert places(recording, "dso") == [("/lib1",), ("/lib2999",), ("/lib1500",), ("[unknown]",)]


def test_branches_at_one_address_go_to_the_file_of_their_process(bsdecode, tmp_path):
    """Enough stacks for the cache, which remembers where the last one lay."""
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    mappings = {100: ("/first", 0), 200: ("/second", 0), 300: ("/first", 0x4000)}
    for pid, (path, offset) in mappings.items():
        recording.mmap2(0x10000, 0x1000, path, pgoff=offset, pid=pid)
    stack = [Branch(0x10800 - 32 * n, 0x10810 - 32 * n) for n in range(16)]
    for pid in (100, 200, 100, 300) * 500:
        recording.sample(pid=pid, tid=pid, branches=stack)
    rows = bsdecode("report", "--view=branches", "--format=json", "--top=0", "--no-symbols",
                    recording.write(tmp_path / "perf.data")).json()["rows"]
    assert {(row["from_dso"], int(row["from_offset"], 16)): row["count"] for row in rows} == {
        (path, offset + 0x800 - 32 * n): 1000 if pid == 100 else 500
        for pid, (path, offset) in mappings.items() for n in range(16)}
