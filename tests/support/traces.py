"""Looks for values in all bytes of a lake, the compressed ones too."""

import contextlib

import fastavro
import pyarrow.parquet as pq

from support.servers.postgres import postgres, query


def bytes_of(path):
    raw = path.read_bytes()
    if raw.startswith(b"PAR1") and raw.endswith(b"PAR1"):
        return raw + repr(pq.read_table(path).to_pylist()).encode()
    if raw.startswith(b"Obj\x01"):
        with path.open("rb") as file:
            return raw + repr(list(fastavro.reader(file))).encode()
    return raw


def catalog_files(lake):
    """Those in which PostgreSQL keeps the catalog's tables, with their indexes and long values."""
    server = postgres()
    server.admin("CHECKPOINT")
    own = "relkind IN ('r', 'i', 't') AND oid >= 16384"
    names = query(lake.url, f"SELECT pg_relation_filepath(oid) FROM pg_class WHERE {own}")
    return [server.folder / "data" / name for (name,) in names]


def places_with(lake, *values):
    """The names of the lake's files that have one of the values. Bounds keep only a value's first 16 characters."""
    found = []
    for path in sorted([*lake.path.rglob("*"), *(catalog_files(lake) if lake.url else ())]):
        # A server deletes files meanwhile.
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            content = bytes_of(path)
            found += [str(path)] * any(value[:16].encode() in content for value in values)
    return found


def erase(lake, statement):
    """Its report, by place and name."""
    return {(line.pop("place"), line.pop("name")): line for line in lake.records(statement)}
