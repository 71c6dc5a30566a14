"""`dump --packets` against libipt's packet decoder and `perf script -D`; detection and damage."""

import re
import struct

import pytest

from support.harness import golden, manifest
from support.pt import BRANCH, CYC, EVENT, NOTNT, PSB, PSBEND, TIMED, pt_recording
from support.ptpeer import build_peer

# One of each packet that libipt 2.0 knows, and every form of IP.
CLASSIC = PSB + bytes.fromhex(
    "19 01020304050607  0273 0410 00 0a01  0203 1800  9901  9921  0243 813412000000"
    "02c8 0100020000  0223  00  06 fe 80  02a3 ffeeddccbb81  d1 0010400000ffffff  2d 3412"
    "4d 78563412  6d 000000810080  8d 112233445566  0d  3d 0100  01  a3  ff08  070304  59 7f"
    "02c388 0102030405060708  0212 01020304  02b2 0102030405060708  3d 0200  0262  02e2  3d 0300"
    "02c2 2000000001000000  0222 8021  02a2 2601000000  0283  02f3")
EVENT_TRACE_AND_BLOCKS = bytes.fromhex(
    "025300 00503412007f0000  0213 810e  3d 0400  9905  0263 81  0c 01020304  59 01  14 05060708"
    "0233  0c  0263 04  04 0102030405060708  02b3  3d 0500")
TRIGGERS = bytes.fromhex("d9 2001  d9 c002 3412  3d 0600")

# The two keys whose values the peer prints.
PEER_KEYS = {
    "mode.exec": ("cs_l", "cs_d"), "mode.tsx": ("in_tx", "abort"), "pip": ("cr3", "non_root"),
    "vmcs": ("vmcs",), "tsc": ("tsc",), "tma": ("ctc", "fast_counter"), "mtc": ("ctc",),
    "cyc": ("cycles",), "cbr": ("ratio",), "mnt": ("payload",), "ptw": ("fup", "payload"),
    "exstop": ("fup",), "mwait": ("hints", "extensions"), "pwre": ("state", "sub_state"),
    "pwrx": ("last_state", "deepest_state"),
}
IP_BITS = {0: 0, 1: 16, 2: 32, 3: 48, 4: 48, 6: 64}


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    return build_peer(tmp_path_factory.mktemp("peer"))


def packets_of(bsdecode, path):
    return bsdecode("dump", "--pt", "--packets", "--format", "jsonl", path).jsonl()


def number(value):
    return int(value, 16) if isinstance(value, str) else value


def assert_equal_to_libipt(ours, listing):
    theirs = [line.split() for line in listing.splitlines()]
    assert len(ours) == len(theirs) > 10
    last_ip = 0
    for packet, (offset, name, first, second) in zip(ours, theirs):
        first, second = int(first), int(second)
        assert (number(packet["offset"]), packet["packet"]) == (int(offset), name)
        if name == "psb":
            last_ip = 0
        elif name.startswith("tnt"):
            assert packet["branches"] == "".join(
                "NT"[second >> bit & 1] for bit in reversed(range(first)))
        elif name.startswith(("tip", "fup")):
            last_ip = last_ip >> IP_BITS[first] << IP_BITS[first] | second
            if first == 3:
                last_ip = second | (0xffff << 48 if second >> 47 else 0)
            assert packet.get("ip") == (hex(last_ip) if first else None)
        for key, value in zip(PEER_KEYS.get(name, ()), (first, second)):
            assert number(packet[key]) == value, packet


def aux_buffers(data):
    """The trace of each CPU of a little-endian perf.data that has one AUXTRACE record for each."""
    heading = struct.pack("<IHH", 71, 0, 48)
    buffers = {}
    for found in re.finditer(re.escape(heading), data):
        size, offset, _, _, _, cpu = struct.unpack_from("<QQQIII", data, found.end())
        assert offset == 0 and cpu not in buffers
        buffers[cpu] = data[found.start() + 48:][:size]
    return buffers


def assert_equal_to_perf(ours, dump):
    theirs = re.findall(r"^\.  ([0-9a-f]{8}): (?: [0-9a-f]{2})+ +([A-Z][\w.]+) ?(.*)$", dump, re.M)
    theirs = [(int(offset, 16), name.lower().replace("ptwrite", "ptw").replace("trace", ""), rest)
              for offset, name, rest in theirs if name != "PAD"]
    ours = [packet for packet in ours if packet["packet"] != "pad"]
    assert len(ours) == len(theirs) > 10
    for packet, (offset, name, rest) in zip(ours, theirs):
        assert (number(packet["offset"]), re.sub(r"\.\d+", "", packet["packet"])) == (offset, name)
        values = [int(digits, 16) for digits in re.findall(r"0x([0-9a-f]+)", rest)]
        keys = {"cfe": ("type", "vector"), "evd": ("type", "payload"), "bip": ("id", "payload"),
                "tma": PEER_KEYS["tma"], "tsc": ("tsc",), "mtc": ("ctc",), "cyc": ("cycles",),
                "cbr": ("ratio",), "ptw": ("payload",)}.get(name)
        if keys:
            assert [number(packet[key]) for key in keys] == values, packet
        elif name == "tnt":
            assert packet["branches"] == rest.split()[0]
        elif "ip" in packet:
            assert number(packet["ip"]) % 2**16 == values[0] % 2**16


@pytest.mark.parametrize("entry", manifest("pt-raw"))
def test_real_raw_traces_equal_libipt(bsdecode, peer, entry):
    assert_equal_to_libipt(packets_of(bsdecode, entry.path), peer("list", entry.path).stdout)
    info = bsdecode("info", "--format", "json", entry.path).json()
    assert (info["format"], info["complete"]) == ("pt", True)


@pytest.mark.parametrize("entry", manifest("perf", "pt"))
def test_real_recordings_equal_libipt(bsdecode, peer, entry, tmp_path):
    ours = packets_of(bsdecode, entry.path)
    buffers = aux_buffers(entry.path.read_bytes())
    assert set(buffers) == {packet["cpu"] for packet in ours}
    for cpu, data in buffers.items():
        (tmp_path / "raw").write_bytes(data)
        assert_equal_to_libipt([packet for packet in ours if packet["cpu"] == cpu],
                               peer("list", tmp_path / "raw").stdout)


@pytest.mark.parametrize("entry", [e for e in manifest("perf", "pt") if "pipe" not in e.features])
def test_real_recordings_equal_perf(bsdecode, perf, entry):
    assert_equal_to_perf(packets_of(bsdecode, entry.path),
                         perf("script", "-D", "-f", "-i", entry.path).stdout)


def test_every_packet_equals_libipt(bsdecode, peer, tmp_path):
    (path := tmp_path / "all.pt").write_bytes(CLASSIC)
    assert_equal_to_libipt(packets_of(bsdecode, path), peer("list", path).stdout)


def test_every_packet_equals_perf(bsdecode, perf, tmp_path):
    path = pt_recording(CLASSIC + EVENT_TRACE_AND_BLOCKS, EVENT).write(tmp_path / "perf.data")
    assert_equal_to_perf(packets_of(bsdecode, path), perf("script", "-D", "-i", path).stdout)


def test_listing_golden(bsdecode):
    trace = CLASSIC + EVENT_TRACE_AND_BLOCKS + TRIGGERS
    golden("pt/packets.txt", bsdecode("dump", "--pt", "--packets", "-", stdin=trace).stdout)


def test_bad_packet_is_listed_and_skipped_to_the_next_psb(bsdecode):
    trace = PSB + PSBEND + b"\x02\xff\x06\x02\x82" + PSB + PSBEND + b"\x19\x01"
    result = bsdecode("dump", "--pt", "--packets", "--format", "jsonl", "-", stdin=trace)
    assert [(line["offset"], line["packet"]) for line in result.jsonl()] == [
        ("0x0", "psb"), ("0x10", "psbend"), ("0x12", "bad"),
        ("0x17", "psb"), ("0x27", "psbend"), ("0x29", "cut")]
    assert "0x12" in result.stderr and "0x29" in result.stderr
    bsdecode("dump", "--pt", "--strict", "-", stdin=trace, status=3)


def test_a_file_without_psb_is_refused(bsdecode):
    assert "no PSB" in bsdecode("dump", "--pt", "-", stdin=bytes(100), status=3).stderr


def test_info_spells_out_the_configuration(bsdecode, tmp_path):
    def info(config, **more):
        path = pt_recording(PSB + PSBEND, config, **more).write(tmp_path / "perf.data")
        return bsdecode("info", path).stdout

    shown = info(BRANCH | EVENT | NOTNT | CYC | TIMED, address_filter="filter 0x1000/16")
    assert "cyc,mtc,tsc,branch,mtc_period=3,event,notnt" in shown
    assert "filter 0x1000/16" in shown
    assert re.search(r"(?i)event trace capability\W+yes", shown)
    shown = info(0)
    assert "branch=0" in shown
    assert re.search(r"(?i)event trace capability\W+no\b", shown)


@pytest.mark.parametrize("padding", [0, 7, 2**14 - 40, 2**14 - 25, 2**14 - 20])
def test_a_packet_that_runs_into_a_psb_is_cut(bsdecode, padding):
    """Wherever they lie in the scanner's window of 16 KB."""
    tip, start = bytes.fromhex("cd 0010400000000000"), PSB + PSBEND
    trace = start + bytes(padding) + b"".join(tip[:size] + start for size in range(1, len(tip) + 1))
    result = bsdecode("dump", "--pt", "--packets", "--format", "jsonl", "-", stdin=trace)
    assert [line["packet"] for line in result.jsonl() if line["packet"] != "pad"] == [
        "psb", "psbend", *["cut", "psb", "psbend"] * 8, "tip", "psb", "psbend"]
