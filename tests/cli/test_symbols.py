"""Names, addresses and lines, against binutils, LLVM's tools and worked examples."""

import gzip
import os
import re
import shutil

import pytest

from support.harness import DEMO
from support.perfdata import BASIC, Branch, Mode, Recording, Sample
from support.trace import LINKS, build_demo, build_id

BASE = 0x7f1200000000
KERNEL = 0xffffffff9a000000
MODULE = 0xffffffffc0400000
FIBONACCI = 0x10af  # its offset in the demo
KALLSYMS = """\
ffffffff81000000 T _text
ffffffff81000100 T schedule
ffffffff81000200 t idle_loop
ffffffff81000300 D jiffies
ffffffffc0000000 t e1000_probe\t[e1000_core]
ffffffffc0000080 t e1000_clean\t[e1000_core]
"""
CALLER = """
int one(void), two(void);
int (*address_of_two(void))(void) { return two; }
int both(void) { return one() + two(); }
"""


def new_recording():
    recording = Recording()
    recording.event("cycles", BASIC | Sample.BRANCH_STACK)
    return recording


def mapping(path, identity=b""):
    recording = new_recording()
    recording.mmap2(BASE, 1 << 32, str(path), build_id=identity)
    return recording


def kernel_mapping(anchor="_text"):
    recording = new_recording()
    recording.mmap(KERNEL, 1 << 24, f"[kernel.kallsyms]{anchor}", KERNEL, pid=-1, mode=Mode.KERNEL)
    return recording


@pytest.fixture
def look_up(bsdecode, tmp_path):
    """Gives a row of `branches` for each address, in order, and the warnings."""
    def run(recording, addresses, *options, **where):
        for index, address in enumerate(addresses):
            recording.sample(ip=address, branches=[Branch(address, index + 1)], **where)
        result = bsdecode("report", "--view", "branches", "--format", "json", "--top", 0, *options,
                          recording.write(tmp_path / "perf.data"), timeout=20)
        rows = sorted(result.json()["rows"], key=lambda row: int(row["to_offset"], 16))
        assert len(rows) == len(addresses)
        return rows, result.stderr
    return run


@pytest.fixture
def names(look_up):
    def run(*args, **where):
        rows, warnings = look_up(*args, **where)
        return [row.get("from_symbol") for row in rows], warnings
    return run


@pytest.fixture
def functions(tool):
    """(name, address, size) of each function that has a size, by nm."""
    def run(binary):
        found = re.findall(r"^(\w+) (\w+) [Tt] (.+)$", tool("nm")("-S", binary).stdout, re.M)
        assert found
        return [(name, int(address, 16), int(size, 16)) for address, size, name in found]
    return run


@pytest.fixture
def mapped_at(tool):
    """Where a link-time address is when the whole file is mapped at BASE, by readelf."""
    def run(binary, addresses):
        offset, start = re.search(r"LOAD +(\w+) (\w+) .* R E",
                                  tool("readelf")("-lW", binary).stdout).groups()
        return [BASE + address - int(start, 16) + int(offset, 16) for address in addresses]
    return run


@pytest.mark.parametrize("link", LINKS)
def test_names_addresses_and_lines_equal_binutils(link, look_up, functions, mapped_at, tool,
                                                  tmp_path):
    binary = build_demo(link, tmp_path / "demo")
    expected = [(name, address) for name, start, size in functions(binary)
                for address in range(start, start + size)]
    addresses = [address for _, address in expected]
    rows, warnings = look_up(mapping(binary, build_id(binary)), mapped_at(binary, addresses))
    assert [(row["from_symbol"], int(row["from_address"], 16)) for row in rows] == expected
    lines = tool("addr2line")("-s", "-e", binary, *map(hex, addresses)).stdout.splitlines()
    assert [row.get("from_line") for row in rows] == [
        line.split()[0] if line.startswith("demo.c:") else None for line in lines]
    assert "symbols" not in warnings


def test_clang_lines_and_cxx_names(look_up, names, functions, mapped_at, tool, tmp_path):
    source, binary = tmp_path / "shape.cc", tmp_path / "shape.so"
    source.write_text("\n\nnamespace geo { int area(int x) { return x * x; } }\n")
    tool("clang")("-g", "-shared", "-nostdlib", source, "-o", binary)
    addresses = mapped_at(binary, [functions(binary)[0][1]])
    (row,), _ = look_up(mapping(binary), addresses)
    assert (row["from_symbol"], row["from_line"]) == ("geo::area", "shape.cc:3")
    assert names(mapping(binary), addresses, "--no-demangle")[0] == ["_ZN3geo4areaEi"]


@pytest.mark.parametrize("flags", [
    "--target=x86_64-linux-gnu", "--target=x86_64-linux-gnu -Wl,-z,now",
    "--target=x86_64-linux-gnu -fcf-protection -Wl,-z,ibtplt",
    "--target=x86_64-linux-gnu -fuse-ld=lld", "--target=aarch64-linux-gnu -fuse-ld=lld",
    "--target=aarch64-linux-gnu -fuse-ld=lld -mbranch-protection=standard -Wl,-z,pac-plt",
])
def test_stubs_are_named_as_the_disassembler_names_them(flags, names, mapped_at, tool, tmp_path):
    binary = tmp_path / "caller.so"
    tool("clang")(*flags.split(), "-shared", "-fpic", "-nostdlib", "-xc", "-", "-o", binary,
                  stdin=CALLER)
    listing = tool("objdump" if "x86" in flags else "llvm-objdump")("-d", binary).stdout
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.M)
    assert sorted(name for _, name in stubs) == ["one@plt", "two@plt"]
    for inside in (0, 7):
        addresses = mapped_at(binary, [int(address, 16) + inside for address, _ in stubs])
        assert names(mapping(binary), addresses)[0] == [name for _, name in stubs]


def test_thumb_functions_and_labels(names, mapped_at, tool, tmp_path):
    binary = tmp_path / "thumb"
    source = (".thumb\n.globl _start\n.thumb_func\n_start: nop\n.word 7\nnop\n"
              ".thumb_func\nsecond: nop\nnop\n")
    tool("clang")("--target=armv7-linux-gnueabi", "-fuse-ld=lld", "-static", "-nostdlib",
                  "-Wl,-Ttext=0x20000", "-xassembler", "-", "-o", binary, stdin=source)
    addresses = mapped_at(binary, [0x20000 + offset for offset in (0, 2, 6, 8, 11, 12)])
    assert names(mapping(binary), addresses)[0] == ["_start"] * 3 + ["second"] * 2 + [None]


def test_binary_is_matched_by_build_id_or_else_name(names, tmp_path):
    renamed = shutil.copy(DEMO, tmp_path / "renamed")
    at = [BASE + FIBONACCI]
    assert names(mapping("/gone/demo", build_id(DEMO)), at, "--binary", renamed)[0] == ["fibonacci"]
    assert names(mapping("/gone/demo"), at, "--binary", DEMO)[0] == ["fibonacci"]
    found, warnings = names(mapping("/gone/demo"), at, "--binary", renamed)
    assert found == [None] and re.search("match nothing.*renamed", warnings)


def test_another_build_is_refused(names):
    for path, options in ((DEMO, []), ("/gone/demo", ["--binary", DEMO])):
        found, warnings = names(mapping(path, b"\x11" * 20), [BASE + FIBONACCI], *options)
        assert found == [None]
        assert re.search(f"build id differs.*{build_id(DEMO).hex()}.*{'11' * 20}", warnings)


def test_symfs_and_the_build_id_cache(names, tmp_path):
    digits = build_id(DEMO).hex()
    for option, place in (("--symfs", "gone/demo"),
                          ("--buildid-dir", f".build-id/{digits[:2]}/{digits[2:]}/elf")):
        root = tmp_path / option.strip("-")
        (root / place).parent.mkdir(parents=True)
        shutil.copy(DEMO, root / place)
        recording = mapping("/gone/demo", build_id(DEMO))
        assert names(recording, [BASE + FIBONACCI], option, root)[0] == ["fibonacci"]


def test_debuglink_is_followed_only_if_its_checksum_holds(look_up, functions, mapped_at, tool,
                                                          tmp_path):
    binary = build_demo("lld", tmp_path / "demo", "-Wl,--build-id=none")
    name, start, _ = next(each for each in functions(binary) if each[0] == "fibonacci")
    debug = tmp_path / "demo.debug"
    tool("objcopy")("--only-keep-debug", "--compress-debug-sections", binary, debug)
    tool("objcopy")("--strip-all", f"--add-gnu-debuglink={debug}", binary)
    (row,), _ = look_up(mapping(binary), mapped_at(binary, [start]))
    assert row["from_symbol"] == name and row["from_line"].startswith("demo.c:")
    debug.write_bytes(debug.read_bytes() + b"\0")
    (row,), warnings = look_up(mapping(binary), mapped_at(binary, [start]))
    assert "from_symbol" not in row and "another build" in warnings


@pytest.mark.parametrize("link", LINKS)
def test_a_debug_file_is_enough(link, names, functions, mapped_at, tool, tmp_path):
    binary, debug = build_demo(link, tmp_path / "demo"), tmp_path / "demo.debug"
    tool("objcopy")("--only-keep-debug", binary, debug)
    listed = functions(binary)
    addresses = mapped_at(binary, [start for _, start, _ in listed])
    found, _ = names(mapping("/gone/demo", build_id(binary)), addresses, "--binary", debug)
    assert found == [name for name, _, _ in listed]


def test_dwz_supplement_is_read_unless_it_is_a_fifo(look_up, functions, mapped_at, tool, tmp_path):
    binary, twin = (build_demo("pie", tmp_path / name, "-gdwarf-4") for name in "ab")
    common = tmp_path / "common"
    tool("dwz")("-m", common, binary, twin)
    name, start, _ = next(each for each in functions(binary) if each[0] == "fibonacci")
    (row,), _ = look_up(mapping(binary), mapped_at(binary, [start]))
    assert row["from_line"].startswith("demo.c:")
    common.unlink()
    os.mkfifo(common)
    (row,), _ = look_up(mapping(binary), mapped_at(binary, [start]))
    assert row["from_symbol"] == name


def test_missing_files_are_named_in_one_line(names, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    paths = [str(tmp_path / "fifo"), *(f"/gone/lib{letter}.so" for letter in "dcba")]
    addresses = [BASE + 0x1000 * index for index in range(len(paths))]

    def warnings(*options):
        recording = new_recording()
        for address, path in zip(addresses, paths):
            recording.mmap2(address, 0x1000, path)
        return names(recording, addresses, *options)[1]

    (line,) = [line for line in warnings().splitlines() if "/gone/" in line]
    assert "/gone/liba.so, /gone/libb.so, /gone/libc.so and 2 more" in line and "--binary" in line
    assert "/gone/" not in warnings("--no-symbols")


def test_addresses_without_mappings_take_a_bias(names):
    address = 0x400000 + FIBONACCI
    assert names(new_recording(), [address], "--binary", DEMO)[0] == ["fibonacci"]
    found, _ = names(new_recording(), [BASE + address, address], "--binary", f"{DEMO}@{BASE:#x}")
    assert found == ["fibonacci", None]


@pytest.mark.parametrize("content", [
    KALLSYMS.encode(), KALLSYMS.replace("\n", "\r\n").encode("utf-16"),
    gzip.compress(KALLSYMS.encode(), mtime=0),
], ids=["plain", "windows", "gzip"])
def test_kallsyms_from_another_boot(content, names, tmp_path):
    (tmp_path / "kallsyms").write_bytes(content)
    recording = kernel_mapping()
    recording.mmap(MODULE, 0x4000, "/lib/modules/0/e1000-core.ko.xz", pid=-1, mode=Mode.KERNEL)
    found, _ = names(recording, [KERNEL + 0x1ff, KERNEL + 0x200, KERNEL + 0x300, MODULE + 0x90],
                     "--kallsyms", tmp_path / "kallsyms", mode=Mode.KERNEL)
    assert found == ["schedule", "idle_loop", None, "e1000_clean"]


def test_a_guest_has_its_own_kallsyms(names, tmp_path):
    (tmp_path / "kallsyms").write_text(KALLSYMS + "cut off\n")
    at = [0xffffffff81000100]
    found, warnings = names(new_recording(), at, "--kallsyms", tmp_path / "kallsyms",
                            mode=Mode.GUEST_KERNEL)
    assert found == [None] and "--guest-kallsyms" in warnings
    found, warnings = names(new_recording(), at, "--guest-kallsyms", tmp_path / "kallsyms",
                            mode=Mode.GUEST_KERNEL)
    assert found == ["schedule"] and re.search("unreadable lines.*line 7", warnings)


def test_a_stray_address_does_not_make_the_kernel_missing(names):
    found, warnings = names(kernel_mapping("next_random"), [KERNEL, 2**63], "--vmlinux", DEMO,
                            mode=Mode.KERNEL)
    assert found == ["next_random", None] and "the kernel" not in warnings


def test_vmlinux_is_relocated(look_up):
    (row,), _ = look_up(kernel_mapping("next_random"), [KERNEL + FIBONACCI - 0x1000],
                        "--vmlinux", DEMO, mode=Mode.KERNEL)
    assert (row["from_symbol"], row["from_address"]) == ("fibonacci", hex(0x400000 + FIBONACCI))


def test_module_sections_follow_one_another(names, tool, tmp_path):
    source = ('.text\nfirst: .skip 20\n.section .init.text,"ax"\ninit: .skip 64\n'
              '.section .exit.text,"ax"\n.balign 16\nlast: .skip 4\n')
    tool("clang")("-c", "-xassembler", "-", "-o", tmp_path / "a.ko", stdin=source)
    packed = tmp_path / "a.ko.gz"
    packed.write_bytes(gzip.compress((tmp_path / "a.ko").read_bytes()))
    recording = kernel_mapping()
    recording.mmap(MODULE, 0x4000, str(packed), pid=-1, mode=Mode.KERNEL)
    found, _ = names(recording, [MODULE + 19, MODULE + 20, MODULE + 32], mode=Mode.KERNEL)
    assert found == ["first", None, "last"]


def test_jit_map(names, tmp_path):
    (tmp_path / "tmp").mkdir()
    jit_map = tmp_path / "tmp" / "perf-100.map"
    jit_map.write_text(f"{BASE:x} 40 stale\n{BASE:x} 20 Ljava/lang/String;::hashCode (I)\n")
    for options in (["--symfs", tmp_path], ["--binary", jit_map]):
        found, _ = names(mapping("//anon"), [BASE + 0x1f, BASE + 0x20], *options)
        assert found == ["Ljava/lang/String;::hashCode (I)", None]


@pytest.mark.parametrize("option, content, cause", [
    ("--binary", None, "No such file"),
    ("--binary", b"#!/bin/sh\n", "not an ELF file"),
    ("--vmlinux", DEMO.read_bytes()[:64], "damaged"),
    ("--symfs", b"", "Not a directory"),
    ("--kallsyms", b"0000000000000000 T _text\n", "kptr_restrict"),
    ("--guest-kallsyms", b"Permission denied\n", "no line has the form"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_an_unusable_file_is_an_error(option, content, cause, bsdecode, tmp_path):
    if content is not None:
        (tmp_path / "given").write_bytes(content)
    result = bsdecode("report", option, tmp_path / "given", DEMO.with_suffix(".data"), status=3)
    assert f"{option} {tmp_path / 'given'}: " in result.stderr and cause in result.stderr
