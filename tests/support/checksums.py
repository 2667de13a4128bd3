"""The checksums of a Parquet file, made from their description in docs/reference/storage.md."""

import struct

BLOCK = 16384


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def with_new_checksums(name, data):
    """As if a faulty writer had made the file of that name with these pages and this footer."""
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    count = int.from_bytes(data[footer - 8 : footer - 4], "little")
    pages = data[4 : footer - 8 - 4 * count]
    sums = struct.pack(f"<{count + 1}I", *(crc32c(pages[at : at + BLOCK]) for at in range(0, len(pages), BLOCK)), count)
    return b"PAR1" + pages + sums + struct.pack("<I", crc32c(name[:36].encode() + sums + data[footer:])) + data[footer:]
