"""Another engine's compressed metadata unpacks only so far, under a cap on memory."""

import gzip
import io
import random
import zlib
from pathlib import Path

import fastavro
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField

from support.avro import with_block
from support.foreign_tables import Foreign
from support.limits import MIB, capped, limit

LIMIT = limit("Unpacked size of Iceberg metadata")


def packed(framing):
    """Four times the limit, in a file so large that only the limit itself stops it."""
    packer = zlib.compressobj(wbits=framing)
    start = packer.compress(random.Random(1).randbytes(4 * MIB)) + packer.flush(zlib.Z_FULL_FLUSH)
    spaces = packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH)
    return start + spaces * (4 * LIMIT // MIB)


@pytest.mark.parametrize("file", ["metadata", "manifest list", "manifest"])
def test_metadata_unpacks_only_to_the_limit(lake, tmp_path, file):
    theirs = Foreign(tmp_path / "theirs", Schema(NestedField(1, "n", LongType())))
    theirs.append((1,))
    snapshot = theirs.table.current_snapshot()
    url = {
        "metadata": theirs.table.metadata_location,
        "manifest list": snapshot.manifest_list,
        "manifest": snapshot.manifests(theirs.table.io)[0].manifest_path,
    }[file]
    path = Path(url.removeprefix("file://"))
    sound = path.read_bytes()
    if file == "metadata":
        path.write_bytes(packed(31))
    else:
        path.write_bytes(with_block(fastavro.reader(io.BytesIO(sound)).writer_schema, 1, packed(-15), "deflate"))
    error = capped(lake, theirs.register() + "FROM t", 1).stderr
    assert f"past the limit of {LIMIT} bytes" in error and path.name in error
    path.write_bytes(gzip.compress(sound) if file == "metadata" else sound)
    assert lake.rows(theirs.register("u") + "FROM u") == [(1,)]
