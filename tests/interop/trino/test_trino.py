"""Stock Trino, through the REST catalog."""

import itertools

import pytest
from trino_server import Trino, TrinoFailed, running_trino

from busy_table import HOT_KEYS, OURS, ROWS
from served_lake import PASSWORD, USER, in_both_warehouses
from support.servers.cloud import KEY_ID, REGION, SECRET

CATALOG_NAMES = (f"moulin{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with running_trino(tmp_path_factory.mktemp("trino")) as started:
        yield started


@pytest.fixture
def trino(port, served, relay):
    catalog = next(CATALOG_NAMES)
    settings = {
        "iceberg.catalog.type": "rest",
        "iceberg.rest-catalog.uri": relay.url,
        "iceberg.rest-catalog.warehouse": "trino",
        "iceberg.rest-catalog.security": "OAUTH2",
        "iceberg.rest-catalog.oauth2.credential": f"{USER}:{PASSWORD}",
        "fs.native-s3.enabled": "true",
        "s3.endpoint": served.storage,
        "s3.region": REGION,
        "s3.path-style-access": "true",
        "s3.aws-access-key": KEY_ID,
        "s3.aws-secret-key": SECRET,
    }
    pairs = ", ".join(f"\"{name}\" = '{value}'" for name, value in settings.items())
    Trino(port)(f"CREATE CATALOG {catalog} USING iceberg WITH ({pairs})")
    return Trino(port, catalog)


def test_reads_fresh_and_evolved_rows_beside_a_pipe(trino, busy):
    busy.sql(f"{ROWS}; CALL create_tag('t', 'first'); UPDATE t SET region = 'us' WHERE id = 1")
    assert trino("SELECT id FROM t WHERE region = 'us' ORDER BY id") == [(1,), (3,)]
    busy.sql("""
        DELETE FROM t WHERE id = 2;
        ALTER TABLE t ADD COLUMN price DECIMAL(9, 2), ALTER COLUMN n TYPE BIGINT;
        INSERT INTO t VALUES (4, 'uk', 5000000000, 1.25)""")
    rows = [(1, "us", 10, None), (3, "us", 30, None), (4, "uk", 5_000_000_000, "1.25")]
    assert trino(f"SELECT * FROM t WHERE {OURS} ORDER BY id") == rows
    assert trino(f"SELECT id FROM t FOR VERSION AS OF 'first' WHERE {OURS} ORDER BY id") == [(1,), (2,), (3,)]
    assert trino("SELECT _change_action FROM t_binlog_ WHERE id = 2 ORDER BY _transaction_id") == [
        ("INSERT",),
        ("DELETE",),
    ]
    for _ in range(3):
        busy.await_commit()
        ((committed,),) = busy.sql(f"SELECT n FROM t WHERE id = {HOT_KEYS.start}")
        ((n, count),) = trino(f"SELECT n, count(*) FROM t WHERE id IN {tuple(HOT_KEYS)} GROUP BY n")
        assert n >= committed and count == len(HOT_KEYS)


@in_both_warehouses
def test_writes_a_table_with_a_key_beside_a_pipe(trino, busy, relay):
    for statement in (
        ROWS,
        "INSERT INTO t VALUES (1, 'us', 11), (4, 'eu', 40)",
        "DELETE FROM t WHERE n = 20 AND id < 100",
        """MERGE INTO t USING (VALUES (3, 'eu', 31), (4, 'eu', NULL), (5, 'us', 50)) u(id, region, n) ON t.id = u.id
           WHEN MATCHED AND u.n IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET region = u.region, n = u.n
           WHEN NOT MATCHED THEN INSERT VALUES (u.id, u.region, u.n)""",
        "UPDATE t SET n = n + 1 WHERE id = 5",
    ):
        relay.meanwhile(busy.move_on)
        trino(statement)
    expected = [(1, "us", 11), (3, "eu", 31), (5, "us", 51)]
    assert busy.rows() == trino(f"SELECT * FROM t WHERE {OURS} ORDER BY id") == expected
    assert busy.changes() == [
        *[(1, 10, "INSERT"), (1, 10, "UPDATE_BEFORE"), (1, 11, "UPDATE_AFTER")],
        *[(2, 20, "INSERT"), (2, 20, "DELETE")],
        *[(3, 30, "INSERT"), (3, 30, "UPDATE_BEFORE"), (3, 31, "UPDATE_AFTER")],
        *[(4, 40, "INSERT"), (4, 40, "DELETE")],
        *[(5, 50, "INSERT"), (5, 50, "UPDATE_BEFORE"), (5, 51, "UPDATE_AFTER")],
    ]
    busy.settle()


@pytest.mark.parametrize("key", ["PRIMARY KEY", "NOT NULL"])
@pytest.mark.parametrize("upkeep", ["SELECT 1", "OPTIMIZE t FULL"])
def test_an_update_fails_whole_if_its_row_was_written_meanwhile(trino, served, relay, key, upkeep):
    served.sql(f"CREATE TABLE t (id INT {key}, n INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)")
    relay.meanwhile(lambda: served.sql(f"UPDATE t SET n = 10 WHERE id = 1; {upkeep}"))
    with pytest.raises(TrinoFailed, match="Failed to commit"):
        trino("UPDATE t SET n = n + 1 WHERE id < 3")
    assert served.sql("FROM t ORDER BY id") == [(1, 10), (2, 0), (3, 0)]


def test_a_user_who_may_only_insert_saves_statistics_and_cannot_delete(trino, served):
    served.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    served.allow_only("SELECT, INSERT")
    trino("INSERT INTO t VALUES (1, 0), (2, 0)")
    assert {row[0]: row[2] for row in trino("SHOW STATS FOR t")} == {"id": 2, "n": 1, None: None}
    with pytest.raises(TrinoFailed, match=r"Forbidden.*DELETE"):
        trino("DELETE FROM t WHERE id = 1")
    assert served.sql("SELECT id FROM t ORDER BY id") == [(1,), (2,)]


@in_both_warehouses
def test_creates_alters_writes_and_drops_tables(trino, served):
    trino("CREATE TABLE t (id INT NOT NULL, region VARCHAR, n INT) WITH (partitioning = ARRAY['region'])")
    trino(ROWS)
    trino("CREATE TABLE u WITH (sorted_by = ARRAY['n']) AS SELECT * FROM t WHERE id > 1")
    trino("ALTER TABLE u ADD COLUMN note VARCHAR")
    trino("ALTER TABLE u RENAME COLUMN n TO amount")
    served.sql("INSERT INTO u VALUES (4, 'us', 40, 'from Moulin')")
    trino("UPDATE u SET amount = amount + 1 WHERE region = 'us'")
    trino("ALTER TABLE u EXECUTE optimize")
    trino("ANALYZE u")
    trino("COMMENT ON TABLE u IS 'copied'")
    trino("ALTER TABLE u RENAME TO w")
    expected = [(2, "eu", 20, None), (3, "us", 31, None), (4, "us", 41, "from Moulin")]
    assert served.sql("FROM w ORDER BY id") == trino("SELECT * FROM w ORDER BY id") == expected

    trino("DELETE FROM t WHERE region = 'eu'")
    served.sql("ALTER TABLE t ADD PRIMARY KEY (id)")
    trino("INSERT INTO t VALUES (3, 'eu', 31)")
    assert served.sql("FROM t") == trino("SELECT * FROM t") == [(3, "eu", 31)]
    trino("DROP TABLE w")
    assert served.sql("SHOW TABLES") == [("t",)]


def test_every_type_goes_both_ways(trino, served):
    trino("""
        CREATE TABLE t AS SELECT true AS b, BIGINT '7' AS l, REAL '1.5' AS f, DECIMAL '12.345' AS d,
          DECIMAL '12345678901234567890.5' AS wide, DATE '2026-03-04' AS day, TIME '10:00:01.000002' AS t,
          TIMESTAMP '2026-03-04 10:00:00.123456' AS ts, TIMESTAMP '2026-03-04 10:00:00.123456 +01:00' AS tz,
          UUID '12151fd2-7586-11e9-8f9e-2a86e4085a59' AS id, X'6162' AS bytes, ARRAY[1, NULL] AS list,
          MAP(ARRAY['k'], ARRAY[2]) AS pairs, CAST(ROW(1, 'é') AS ROW(a INT, s VARCHAR)) AS nested""")
    assert served.sql("SELECT COLUMNS(*)::STRING FROM t") == [
        (
            *("true", "7", "1.5", "12.345", "12345678901234567890.5", "2026-03-04", "10:00:01.000002"),
            *("2026-03-04 10:00:00.123456", "2026-03-04 09:00:00.123456+00", "12151fd2-7586-11e9-8f9e-2a86e4085a59"),
            *("ab", "[1, NULL]", "{k=2}", "{'a': 1, 's': é}"),
        )
    ]
    served.sql("CREATE TABLE u AS FROM t")
    assert trino("SELECT * FROM u") == trino("SELECT * FROM t")


def test_lists_creates_and_drops_schemas(trino, served):
    served.sql("CREATE TABLE t (id INT PRIMARY KEY); CREATE VIEW v AS FROM t")
    served.sql(f"GRANT CREATE ON DATABASE moulin TO {USER}")
    trino("CREATE SCHEMA sales")
    trino("CREATE TABLE sales.orders AS SELECT 1 AS id")
    assert trino("SHOW SCHEMAS") == [("information_schema",), ("main",), ("sales",)]
    assert trino("SHOW TABLES") == [("t",)]
    assert trino("SELECT * FROM information_schema.views") == []
    columns = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema IN ('main', 'sales')"
    assert sorted(trino(columns)) == [("orders", "id"), ("t", "id")]
    assert served.sql("FROM sales.orders") == [(1,)]
    trino("DROP SCHEMA sales CASCADE")
    assert served.sql("SHOW DATABASES") == [("main",)]


def test_a_location_of_the_users_own_is_refused(trino, served):
    served.sql(f"GRANT CREATE ON DATABASE moulin TO {USER}")
    elsewhere = f"WITH (location = 's3://{served.bucket.name}/elsewhere')"
    for statement in (f"CREATE TABLE t (id INT) {elsewhere}", f"CREATE SCHEMA s {elsewhere}"):
        with pytest.raises(TrinoFailed, match="leave out the location"):
            trino(statement)
    assert served.bucket.listed() == []


def test_replaces_a_table_in_its_folder(trino, served):
    trino("CREATE OR REPLACE TABLE t AS SELECT 1 AS id")
    trino("CREATE OR REPLACE TABLE t AS SELECT 'two' AS id, 2 AS n")
    assert served.sql("FROM t") == trino("SELECT * FROM t") == [("two", 2)]
    assert len({key.split("/")[2] for key in served.bucket.listed()}) == 1
