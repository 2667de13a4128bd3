"""The checksums of a Parquet file and of the catalog's rows, made from the words of docs/reference/storage.md."""

import contextlib
import sqlite3
import struct
import zlib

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


def crc32_of_cells(cells):
    def encoded(cell):
        if isinstance(cell, bytes):
            return b"T" + struct.pack("<q", len(cell)) + cell
        return (b"N" if cell is None else b"I") + struct.pack("<q", cell or 0)

    return zlib.crc32(b"".join(map(encoded, cells)))


def row_checksum(table, row):
    """`row` has each column's value, with text as bytes."""
    apart = {"moulin_tables": ("version", "base_metadata"), "moulin_events": ("id",), "moulin_garbage": ("id",)}
    checksum = crc32_of_cells(cell for name, cell in row.items() if name not in ("checksum", *apart.get(table, ())))
    return checksum | crc32_of_cells([row["base_metadata"]]) >> 1 << 32 if table == "moulin_tables" else checksum


def edit_catalog(lake, table, sql, *parameters):
    """Runs a statement in a SQLite catalog, and gives the rows of `table` the checksums that the program would."""
    with contextlib.closing(sqlite3.connect(lake.path / "catalog.db", timeout=60)) as catalog, catalog:
        catalog.text_factory = bytes
        catalog.execute(sql, parameters)
        names = [column[0] for column in catalog.execute(f"SELECT * FROM {table}").description]
        if "checksum" in names:
            catalog.create_function("sum_of", -1, lambda *row: row_checksum(table, dict(zip(names, row, strict=True))))
            cells = (f"iif(typeof({name}) = 'text', CAST({name} AS BLOB), {name})" for name in names)
            catalog.execute(f"UPDATE {table} SET checksum = sum_of({', '.join(cells)})")
