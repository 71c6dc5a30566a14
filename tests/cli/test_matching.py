"""Names that users type, and labels that tell functions and files apart."""

import re

import pytest

from support.perfdata import Recording
from support.profiles import Build
from support.programs import add_stacks, loaded, symbol_addresses

COUNTS = {"run": 1, "job::run": 2, "job::stop": 4, "task::stop": 8, "table<int, long>::at": 16,
          "memcpy@@GLIBC_2.14": 32, "run_all": 64}
SOURCE = """volatile int sink;
void put(int x) { sink += x; }
void put(double x) { sink -= x; }
template <class T> struct box { static void open() { sink = sizeof(T); } };
template struct box<char>;
template struct box<long>;
extern "C" void release_block() { sink = 9; }
extern "C" void give_back() __attribute__((weak, alias("release_block")));
int main() {}
"""
SAMPLES = {"_Z3puti": 1, "_Z3putd": 2, "_ZN3boxIcE4openEv": 4, "_ZN3boxIlE4openEv": 8,
           "release_block": 16}


def selected(bsdecode, *arguments):
    """The counts are powers of two, so their sum says which functions matched."""
    rows = bsdecode("report", "--view=functions", "--format=json", *arguments).json()["rows"]
    return sum(row["samples"] for row in rows)


@pytest.mark.parametrize("option", ["--symbol", "--under"])
@pytest.mark.parametrize("word, expected", [
    ("run", 1), ("stop", 12), ("job::*", 6), ("run*", 67), ("memcpy", 32), ("at", 16),
    ("table<int, long>::at,run", 17),
])
def test_what_a_word_matches(bsdecode, tmp_path, option, word, expected):
    build = Build(tmp_path, list(COUNTS), 7)
    data = build.stacks({(name,): count for name, count in COUNTS.items()})
    assert selected(bsdecode, build.binary, option, word, data) == expected


def test_no_match_offers_the_nearest_names(bsdecode, tmp_path):
    build = Build(tmp_path, list(COUNTS), 7)
    result = bsdecode("report", build.binary, "--symbol=run_al", build.samples({"cycles": COUNTS}))
    assert "no samples match" in result.stderr and "the nearest: 'run_all'" in result.stderr


@pytest.fixture
def lookalikes(tool, tmp_path):
    program = tmp_path / "app"
    tool("g++")("-g", "-no-pie", "-xc++", "-", "-o", program, stdin=SOURCE)
    at = symbol_addresses(tool("nm"), program)
    stacks = [[at[name]] for name, count in SAMPLES.items() for _ in range(count)]
    return add_stacks(loaded(tool("readelf"), program), stacks).write(tmp_path / "perf.data")


def test_each_label_differs_and_selects_its_own_row(bsdecode, lookalikes):
    text = bsdecode("report", "--view=functions", lookalikes).stdout
    labels = {name: int(count) for count, name in re.findall(r"% +(\d+)  (\S+)", text)}
    assert labels == {"put(int)": 1, "put(double)": 2, "box<char>::open": 4, "box<long>::open": 8,
                      "release_block": 16}
    for name, count in labels.items():
        assert selected(bsdecode, "--symbol", name, lookalikes) == count
    assert len(bsdecode("export", "--to=folded", lookalikes).stdout.splitlines()) == 5


@pytest.mark.parametrize("word, expected", [("put", 3), ("open", 12), ("box<..>::open", 12),
                                            ("give_back", 16), ("_Z3putd", 2)])
def test_other_names_of_a_function(bsdecode, lookalikes, word, expected):
    assert selected(bsdecode, "--symbol", word, lookalikes) == expected


def test_files_with_one_base_name(bsdecode, tmp_path):
    recording = Recording()
    recording.event()
    for i, path in enumerate(["/opt/old/libx.so", "/opt/new/libx.so", "/opt/liby.so"]):
        recording.mmap2(0x10000 << i, 0x1000, path)
        for _ in range(1 << i):
            recording.sample(ip=0x10000 << i)
    data = recording.write(tmp_path / "perf.data")
    text = bsdecode("report", "--view=functions", data).stdout
    assert re.findall(r"\S+\.so", text) == ["liby.so", "new/libx.so", "old/libx.so"]
    for word, expected in {"libx.so": 3, "new/libx.so": 2, "lib?.so": 7, "/opt/old/*": 1}.items():
        assert selected(bsdecode, "--dso", word, data) == expected


def test_a_word_keeps_its_meaning_in_later_inputs(bsdecode, tmp_path):
    first, second = (Build(tmp_path, ["job::run", "run"], pid) for pid in (1, 2))
    files = [first.samples({"cycles": {"job::run": 1}}),
             second.samples({"cycles": {"job::run": 2, "run": 4}})]
    assert selected(bsdecode, first.binary, second.binary, "--symbol=run", *files) == 7
    assert selected(bsdecode, first.binary, second.binary, "--symbol=run", *files[::-1]) == 4
