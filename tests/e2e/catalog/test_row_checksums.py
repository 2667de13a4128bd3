"""A changed bit in the catalog is found, stops only its own object, and is put back."""

import pyarrow as pa
import pytest

from support.checksums import edit_catalog
from support.clients.postgres import connect
from support.harness import BINLOG, Lake, drop_file, in_sqlite, on_both_catalogs
from support.inlined import in_catalog

PROBLEMS = "SELECT kind, object_name FROM information_schema.problems"
REPAIR = "CALL repair_catalog()"
# 1 and 3 differ in one bit.
SKIP_TWO = """UPDATE moulin_objects SET definition = replace(definition, '"txn":1', '"txn":3') WHERE name = 's'"""


@pytest.fixture
def shop(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}, 'binlog.ttl_seconds' = '0',
          'binlog.max_extension_seconds' = '3600'); INSERT INTO t VALUES (1);
        CREATE STREAM s ON t; INSERT INTO t VALUES (2); INSERT INTO t VALUES (3); CREATE STREAM other ON t;
        INSERT INTO t VALUES (4); CREATE TABLE u AS SELECT 7 AS n""")
    return lake


@on_both_catalogs
def test_a_streams_offset(shop):
    in_catalog(shop, SKIP_TWO)
    for error in (shop.error("FROM s"), shop.run("check", code=1).stderr):
        assert "stream main.s fails its checksum" in error and REPAIR in error
    assert "warning: the record of stream main.s" in shop.run("sql", "-c", "SHOW STREAMS").stderr
    assert shop.rows(f"SELECT id FROM other; {PROBLEMS}; VACUUM") == [(4,), ("damaged", "s")]
    assert [outcome for _, outcome in shop.rows(REPAIR)] == ["mended"]
    assert shop.rows(f"SELECT id FROM s; {PROBLEMS}") == [(2,), (3,), (4,)]


def test_a_tables_record_and_the_date_of_a_transaction(shop):
    in_sqlite(shop, "UPDATE moulin_tables SET last_txn = 5 WHERE name = 't'")
    for statement in ("FROM t", "INSERT INTO t VALUES (5)", "ALTER TABLE t RENAME TO v", "VACUUM"):
        assert "table main.t fails its checksum" in shop.error(statement)
    assert shop.rows("INSERT INTO u VALUES (8); SHOW TABLES") == [("t",), ("u",)]
    shop.rows(REPAIR)

    (second,) = shop.rows("SELECT committed_at::STRING FROM t$transactions WHERE transaction_id = 2")[0]
    in_sqlite(shop, "UPDATE moulin_transactions SET committed_at = committed_at + (1 << 50) WHERE txn = 2")
    assert "a transaction of table main.t" in shop.error(f"FROM t AT (TIMESTAMP => TIMESTAMPTZ '{second}')")
    shop.rows(REPAIR)


def test_a_file_is_not_loaded_twice(shop, inbox):
    drop_file(inbox, "1.csv", "n\n1\n")
    copy = "COPY INTO u FROM VOLUME v USING CSV"
    shop.rows(f"CREATE VOLUME v LOCATION '{inbox}'; CREATE PIPE p AS {copy}; ALTER PIPE p REFRESH")
    in_sqlite(shop, "UPDATE moulin_loads SET loaded_version = ''")
    for statement in (copy, "ALTER PIPE p REFRESH"):
        assert "load history of table main.u" in shop.error(statement)
    assert "drop_lost => true" in shop.error(REPAIR)
    assert shop.rows("DROP PIPE p; FROM u ORDER BY n") == [(1,), (7,)]
    assert [outcome for _, outcome in shop.rows("CALL repair_catalog(drop_lost => true)")] == ["dropped"]


def test_what_cannot_be_mended_can_be_given_up(shop):
    in_sqlite(shop, "UPDATE moulin_objects SET definition = 'scrambled' WHERE name = 's'")
    in_sqlite(shop, "UPDATE moulin_tables SET created_at = 7 WHERE name = 'u'")
    in_sqlite(shop, "UPDATE moulin_events SET body = 'scrambled' WHERE id = 1")
    assert "an event of table main.t" in shop.run("sql", "-c", "FROM information_schema.table_metrics").stderr
    shop.rows("DROP TABLE u PURGE; CALL repair_catalog(drop_lost => true); CREATE STREAM s ON t")


def test_a_damaged_user_does_not_open_the_server_to_all(lake):
    lake.rows("CREATE USER ann PASSWORD 'a long enough secret'")
    in_sqlite(lake, "UPDATE moulin_objects SET version = 3 WHERE name = 'ann'")
    server = lake.serve()
    with pytest.raises(Exception, match="password"):
        connect(server)
    lake.rows(REPAIR)
    connect(server, "ann", "a long enough secret").close()


def test_backup_restore_and_move_carry_the_checksums(shop, make_lake, make_database, tmp_path):
    in_sqlite(shop, SKIP_TWO)
    assert "stream main.s" in shop.run("backup", "--to", tmp_path / "backups").stderr
    shop.expect_sound = False
    restored = Lake(tmp_path / "restored")
    restored.run("restore", "--from", tmp_path / "backups")
    moved = Lake(restored.path, make_database())
    restored.run("move-catalog", "--to", moved.url)
    moved.warehouse = None
    assert "stream main.s fails its checksum" in moved.error("FROM s")
    moved.rows(REPAIR)
    assert moved.rows("SELECT id FROM s") == [(2,), (3,), (4,)]
    moved.run("check")


@on_both_catalogs
def test_another_engines_commit_is_no_damage(lake):
    lake.rows("CREATE TABLE t AS SELECT 1::BIGINT AS n")
    lake.iceberg().load_table("main.t").append(pa.table({"n": [2]}))
    lake.run("check")
    in_catalog(lake, "UPDATE moulin_tables SET last_txn = 3")
    assert "fails its checksum" in lake.error("FROM t")
    lake.rows(REPAIR)
    assert lake.rows("INSERT INTO t VALUES (3); FROM t ORDER BY n") == [(1,), (2,), (3,)]


def test_the_manuals_formula_gives_the_programs_checksums(shop):
    for table in ("moulin_tables", "moulin_objects", "moulin_transactions", "moulin_events"):
        before = in_sqlite(shop, f"SELECT checksum FROM {table}")
        edit_catalog(shop, table, f"UPDATE {table} SET checksum = 0")
        assert before and in_sqlite(shop, f"SELECT checksum FROM {table}") == before
