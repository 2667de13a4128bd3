"""Stock DuckDB, with its Iceberg extension, through the REST catalog."""

import pytest

from busy_table import HOT_KEYS, OURS, ROWS
from served_lake import PASSWORD, USER, in_both_warehouses
from support.harness import ROOT
from support.servers.cloud import KEY_ID, REGION, SECRET

PACKAGES = ROOT / ".env/duckdb-iceberg"
QUIET = "'self-optimizing.enabled' = 'false'"


@pytest.fixture
def duckdb(monkeypatch):
    """The release that the extensions are for, which is later than the one that other tests use."""
    monkeypatch.syspath_prepend(PACKAGES)
    import duckdb

    return duckdb


@pytest.fixture
def duck(duckdb, served):
    """Runs statements in the lake. DuckDB downloads nothing."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ("httpfs", "avro", "iceberg"):
        folder = PACKAGES / f"duckdb_extension_{name}/extensions/v{duckdb.__version__}"
        connection.load_extension(str(folder / f"{name}.duckdb_extension"))
    connection.execute(f"""
        CREATE SECRET (TYPE s3, KEY_ID '{KEY_ID}', SECRET '{SECRET}', REGION '{REGION}',
          ENDPOINT '{served.storage.removeprefix("http://")}', URL_STYLE 'path', USE_SSL false);
        CREATE SECRET moulin (TYPE iceberg, CLIENT_ID '{USER}', CLIENT_SECRET '{PASSWORD}',
          OAUTH2_SERVER_URI '{served.uri}/v1/oauth/tokens');
        ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{served.uri}', SECRET moulin,
          ACCESS_DELEGATION_MODE 'none', DEFAULT_SCHEMA 'main')""")
    return lambda sql: connection.execute(sql).fetchall()


def test_reads_every_commit_at_once(served, duck):
    sql = served.sql
    sql(f"CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH ({QUIET})")
    assert duck("FROM lake.main.t") == []
    for statement in (
        "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)",
        "UPDATE t SET n = 11 WHERE id = 1; DELETE FROM t WHERE id = 2",
        "INSERT INTO t VALUES (4, 40); OPTIMIZE t FULL; INSERT INTO t VALUES (5, 50)",
        "ALTER TABLE t ADD COLUMN note STRING",
        "INSERT INTO t VALUES (6, 60, 'x'); INSERT OVERWRITE t VALUES (7, 70, 'y')",
    ):
        sql(statement)
        assert duck("FROM lake.main.t ORDER BY id") == sql("FROM t ORDER BY id")


def test_a_commit_that_comes_while_a_statement_starts_hides_no_earlier_one(served, duck):
    sql = served.sql
    sql(f"CREATE TABLE t (id INT PRIMARY KEY) WITH ({QUIET}); INSERT INTO t VALUES (1); OPTIMIZE t")
    sql("INSERT INTO t VALUES (2)")
    duck("BEGIN; SELECT now()")
    sql("INSERT INTO t VALUES (3)")
    assert duck("FROM lake.main.t WHERE id < 3 ORDER BY id") == [(1,), (2,)]


def test_reads_and_inserts_beside_a_pipe(served, duck, busy):
    served.allow_only("SELECT, INSERT")
    for key in range(8):
        busy.await_commit()
        ((committed,),) = busy.sql(f"SELECT n FROM t WHERE id = {HOT_KEYS.start}")
        ((n, count),) = duck(f"SELECT n, count(*) FROM lake.main.t WHERE id IN {tuple(HOT_KEYS)} GROUP BY n")
        assert n >= committed and count == len(HOT_KEYS)
        duck(f"INSERT INTO lake.main.t VALUES ({key}, 'us', {key})")
    expected = [(key, "us", key) for key in range(8)]
    assert busy.rows() == duck(f"FROM lake.main.t WHERE {OURS} ORDER BY id") == expected
    assert busy.changes() == [(key, key, "INSERT") for key in range(8)]
    busy.settle()


def test_updates_deletes_and_merges_beside_a_pipe(duck, busy):
    busy.sql(ROWS)
    for statement in (
        "UPDATE lake.main.t SET region = 'us', n = 11 WHERE id = 1",
        "DELETE FROM lake.main.t WHERE id = 2",
        """MERGE INTO lake.main.t USING (VALUES (3, 'eu', 31), (4, 'eu', 40)) u(id, region, n) ON t.id = u.id
           WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT""",
    ):
        duck(f"BEGIN; {statement}")
        busy.move_on()
        duck("COMMIT")
    expected = [(1, "us", 11), (3, "eu", 31), (4, "eu", 40)]
    assert busy.rows() == duck(f"FROM lake.main.t WHERE {OURS} ORDER BY id") == expected
    assert busy.changes() == [
        *[(1, 10, "INSERT"), (1, 10, "UPDATE_BEFORE"), (1, 11, "UPDATE_AFTER")],
        *[(2, 20, "INSERT"), (2, 20, "DELETE")],
        *[(3, 30, "INSERT"), (3, 30, "UPDATE_BEFORE"), (3, 31, "UPDATE_AFTER")],
        (4, 40, "INSERT"),
    ]
    busy.settle()


@pytest.mark.parametrize("key", ["PRIMARY KEY", "NOT NULL"])
@pytest.mark.parametrize("first", ["SELECT 1", "INSERT INTO t VALUES (1)"])
def test_an_insert_lands_though_moulin_commits_before_it(served, duck, key, first):
    sql = served.sql
    sql(f"CREATE TABLE t (id INT {key}); {first}")
    duck("BEGIN; INSERT INTO lake.main.t VALUES (2)")
    sql("INSERT INTO t VALUES (3); OPTIMIZE t FULL")
    duck("COMMIT")
    assert sql("FROM t WHERE id > 1 ORDER BY id") == [(2,), (3,)]


@pytest.mark.parametrize("rival", [1, 2])
def test_an_update_fails_only_if_its_row_was_written_meanwhile(served, duckdb, duck, rival):
    sql = served.sql
    sql(f"CREATE TABLE t (id INT, v STRING) WITH ({QUIET}); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    duck("BEGIN; UPDATE lake.main.t SET v = 'theirs' WHERE id = 1")
    sql(f"UPDATE t SET v = 'ours' WHERE id = {rival}")
    if rival == 1:
        with pytest.raises(duckdb.Error, match="409"):
            duck("COMMIT")
    else:
        duck("COMMIT")
    assert sql("FROM t ORDER BY id") == ([(1, "ours"), (2, "b")] if rival == 1 else [(1, "theirs"), (2, "ours")])


def test_inserts_follow_the_merge_rules(served, duck):
    sql = served.sql
    sql("""
        CREATE TABLE t (id INT PRIMARY KEY, a STRING, version INT)
          WITH ('merge-function' = 'partial-update', 'sequence.field' = 'version');
        INSERT INTO t VALUES (1, 'a', 5), (2, 'b', 5)""")
    duck("INSERT INTO lake.main.t VALUES (1, NULL, 6), (2, 'late', 4)")
    assert sql("FROM t ORDER BY id") == duck("FROM lake.main.t ORDER BY id") == [(1, "a", 6), (2, "b", 5)]


@in_both_warehouses
def test_changes_a_table_with_totals_exactly(served, duck):
    sql = served.sql
    sql("""
        CREATE TABLE t (id INT PRIMARY KEY, n INT)
          WITH ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum');
        INSERT INTO t VALUES (1, 5), (2, 5), (3, 5)""")
    duck("INSERT INTO lake.main.t VALUES (1, 1), (1, 2)")
    duck("UPDATE lake.main.t SET n = 2 WHERE id = 2")
    duck("DELETE FROM lake.main.t WHERE id = 3")
    duck("BEGIN; INSERT INTO lake.main.t VALUES (4, 1); UPDATE lake.main.t SET n = 7 WHERE id = 4; COMMIT")
    assert sql("FROM t ORDER BY id") == duck("FROM lake.main.t ORDER BY id") == [(1, 8), (2, 2), (4, 7)]


@in_both_warehouses
def test_creates_a_table(served, duck):
    duck("CREATE TABLE lake.main.t AS SELECT 1 AS id, 'a' AS v")
    duck("INSERT INTO lake.main.t VALUES (2, 'b')")
    assert served.sql("FROM t ORDER BY id") == [(1, "a"), (2, "b")]
