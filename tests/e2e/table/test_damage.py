"""Damage as the command line shows it. tests/unit/sql/damage_test.cc has the sweep over every kind of stored file."""

from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField, StringType

from support.checksums import crc32c, edit_catalog, with_new_checksums
from support.foreign_tables import Foreign, arrow

NUMBER = 0x0123456789ABCDEF


def flip(path, near):
    data = bytearray(path.read_bytes())
    data[data.index(near)] ^= 1
    path.write_bytes(data)


def test_other_readers_pass_over_the_checksums_which_are_as_the_docs_say(lake):
    lake.rows("CREATE TABLE t AS SELECT range AS n, md5(range::STRING) AS code FROM range(3000)")
    (path,) = lake.path.glob("warehouse/main/t-*/base/data/*")
    rows = lake.records("FROM t")
    assert pq.read_table(path).to_pylist() == rows
    assert duckdb.read_parquet(str(path)).to_arrow_table().to_pylist() == rows
    assert lake.iceberg().load_table("main.t").scan().to_arrow().to_pylist() == rows
    assert with_new_checksums(path.name, path.read_bytes()) == path.read_bytes()
    metadata = list(lake.path.glob("warehouse/main/t-*/base/metadata/*"))
    assert metadata and all(f"{crc32c(file.read_bytes()):08x}" in file.name for file in metadata)


def test_a_flipped_bit_fails_only_the_queries_that_read_it_until_the_file_is_restored(lake):
    lake.rows(f"""
        CREATE TABLE t (a BIGINT, b BIGINT, c BIGINT) WITH ('write.parquet.compression-codec' = 'uncompressed');
        INSERT INTO t SELECT range, range * 2, {NUMBER} + range FROM range(10000)""")
    (path,) = lake.path.glob("warehouse/main/t-*/base/data/*")
    whole = path.read_bytes()
    flip(path, NUMBER.to_bytes(8, "little"))
    assert lake.value("SELECT max(a) FROM t") == 9999
    for message in (
        lake.error("SELECT min(c) FROM t"),
        lake.error("OPTIMIZE t FULL"),
        lake.run("check", code=1).stderr,
    ):
        assert f"{path} is damaged" in message and "restore it" in message
    path.write_bytes(whole)
    assert lake.value("SELECT min(c) FROM t") == NUMBER


def test_damaged_statistics_and_indexes_are_repaired_as_check_says(lake):
    lake.rows("CREATE TABLE t AS SELECT range AS n FROM range(100); CREATE INDEX i ON t (n); ANALYZE t")
    (statistics,), (index,) = (lake.path.glob(f"warehouse/**/*.{ending}") for ending in ("stats", "puffin"))
    flip(statistics, b"ndv")
    flip(index, b"Moulin")
    error, warning = lake.run("check", code=1).stderr.splitlines()
    assert error.startswith("error") and statistics.name in error and "ANALYZE main.t" in error
    assert warning.startswith("warning") and index.name in warning and "delete it, and OPTIMIZE" in warning
    lake.rows("ANALYZE t")
    assert index.name in lake.run("check").stderr
    index.unlink()
    lake.rows("OPTIMIZE t")
    assert index.exists() and lake.run("check").stderr == ""


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_check_verifies_the_page_checksums_of_another_engines_file(lake, tmp_path, monkeypatch, version):
    theirs = Foreign(tmp_path / "theirs", Schema(NestedField(1, "n", LongType())))
    options = {"write_page_checksum": True, "compression": "none", "data_page_version": version, "data_page_size": 100}
    monkeypatch.setattr(pq, "write_table", partial(pq.write_table, **options))
    file = theirs.file(arrow(theirs.table.schema(), [(NUMBER + n,) for n in range(6000)]))
    theirs.commit(file)
    lake.rows(f"{theirs.register()} TRUNCATE t")
    lake.run("check")
    path = Path(file[1].file_path.removeprefix("file://"))
    whole = path.read_bytes()
    flip(path, (NUMBER + 5500).to_bytes(8, "little"))
    assert f"{path} is damaged: the page at" in lake.run("check", code=1).stderr
    path.write_bytes(whole + whole)
    assert f"{path} is damaged" in lake.error("FROM t AT (VERSION => 1)")
    path.write_bytes(whole)


def test_a_lost_catalog_is_named_and_not_replaced_by_an_empty_one(lake):
    lake.rows("CREATE TABLE t AS SELECT 1 AS n")
    path = lake.path / "catalog.db"
    whole = path.read_bytes()
    for content in (None, b"", whole[:5000], bytes(4096) + whole[4096:]):
        path.unlink() if content is None else path.write_bytes(content)
        for message in (lake.error("FROM t"), lake.run("check", code=1).stderr):
            assert str(path) in message and "restore it" in message
        assert (path.read_bytes() if path.exists() else None) == content
    path.write_bytes(whole)


def test_check_finds_any_zeroed_page_of_the_catalog(lake):
    lake.rows("CREATE TABLE t AS SELECT 1 AS n")
    path = lake.path / "catalog.db"
    whole = path.read_bytes()
    for at in range(0, len(whole), 4096):
        path.write_bytes(whole[:at] + bytes(4096) + whole[at + 4096 :])
        assert f"{path} is damaged" in lake.run("check", code=1).stderr, at
    print(len(whole) // 4096, "pages")
    path.write_bytes(whole)


def test_check_finds_a_catalog_that_has_lost_a_transaction(lake):
    lake.expect_sound = False
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
    edit_catalog(lake, "moulin_tables", "UPDATE moulin_tables SET last_txn = 1")
    assert "has transaction 2, which the catalog does not know" in lake.run("check", code=1).stderr


def test_another_engines_file_with_a_column_of_another_type_is_named(lake, tmp_path):
    lake.expect_sound = False
    theirs = Foreign(tmp_path / "theirs", Schema(NestedField(1, "n", LongType())))
    file = theirs.file(arrow(Schema(NestedField(1, "n", StringType())), [("one",)]))
    theirs.commit(file)
    lake.rows(theirs.register())
    for message in (lake.error("FROM t"), lake.run("check", code=1).stderr):
        assert f"{file[1].file_path} is damaged: a column is not of its table's type" in message


def test_a_table_whose_metadata_is_lost_can_be_purged(lake):
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    (folder,) = lake.path.glob("warehouse/main/t-*")
    lost = max(folder.glob("base/metadata/*.json"))
    lost.unlink()
    assert lost.name in lake.error("DROP TABLE t")
    assert lake.rows("DROP TABLE t PURGE; VACUUM; CREATE TABLE t AS SELECT 2 AS n; FROM t") == [(2,)]
    assert not folder.exists()
    assert lake.iceberg().list_tables("main") == [("main", "t")]
