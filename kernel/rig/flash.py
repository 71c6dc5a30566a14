"""A flash image that holds an IMC catalog.

skiboot offers Linux the IMC units that it finds in the flash's IMA_CATALOG partition. QEMU's
machine comes without one. All numbers here are 32 bits, big-endian.
"""
import functools
import lzma
import operator
import struct

BLOCK = 4096
BLOCKS = 256
ENTRY_SIZE = 128
DATA_PARTITION, TABLE_PARTITION = 1, 3
POWER10_VERSIONS = (0x800100, 0x800200)


def _with_checksum(data: bytes) -> bytes:
    words = struct.unpack(f">{len(data) // 4}I", data)
    return data + struct.pack(">I", functools.reduce(operator.xor, words))


def _entry(name: bytes, number: int, kind: int, first_block: int, size: int) -> bytes:
    no_parent, flags = 0xFFFFFFFF, 0
    return _with_checksum(struct.pack(">16s7I80x", name, first_block, -(-size // BLOCK),
                                      no_parent, number, kind, flags, size))


def _catalog_partition(device_tree: bytes) -> bytes:
    packed = lzma.compress(device_tree, check=lzma.CHECK_CRC32)
    index = struct.pack(">4sI", b"IMCC", 1)
    for version in POWER10_VERSIONS:
        index += struct.pack(">3I", version, BLOCK, len(packed))
    return index.ljust(BLOCK, b"\0") + packed


def image(device_tree: bytes) -> bytes:
    catalog = _catalog_partition(device_tree)
    entries = [_entry(b"part", 1, TABLE_PARTITION, 0, BLOCK),
               _entry(b"IMA_CATALOG", 2, DATA_PARTITION, 1, len(catalog))]
    version, table_blocks = 1, 1
    header = _with_checksum(struct.pack(">4s6I16x", b"PART", version, table_blocks, ENTRY_SIZE,
                                        len(entries), BLOCK, BLOCKS))
    table = (header + b"".join(entries)).ljust(BLOCK, b"\0")
    return (table + catalog).ljust(BLOCKS * BLOCK, b"\xff")
