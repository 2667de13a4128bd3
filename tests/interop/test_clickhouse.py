"""Stock ClickHouse, as the library chDB, through the REST catalog."""

import json

import pytest

from busy_table import HOT_KEYS, OURS, ROWS
from served_lake import PASSWORD, USER
from support.harness import ROOT
from support.servers.cloud import KEY_ID, SECRET

T = "lake.`main.t`"


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.syspath_prepend(ROOT / ".env/clickhouse")
        from chdb.session import Session

        with Session(str(tmp_path_factory.mktemp("clickhouse"))) as started:
            yield started


@pytest.fixture
def click(session, served, relay):
    def run(sql):
        lines = session.query(sql, "JSONCompactEachRow").bytes().splitlines()
        return [tuple(json.loads(line)) for line in lines]

    run(f"""
        CREATE DATABASE lake ENGINE = DataLakeCatalog('{relay.url}/v1', '{KEY_ID}', '{SECRET}')
        SETTINGS catalog_type = 'rest', warehouse = 'moulin', catalog_credential = '{USER}:{PASSWORD}',
          storage_endpoint = '{served.storage}/{served.bucket.name}', vended_credentials = false""")
    run("SET allow_insert_into_iceberg = 1")
    yield run
    run("DROP DATABASE lake")


def test_reads_every_commit_at_once(served, click):
    served.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    assert click("SHOW TABLES FROM lake") == [("main.t",)]
    assert click(f"SELECT * FROM {T}") == []
    for statement in (
        "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)",
        "UPDATE t SET n = 11 WHERE id = 1; DELETE FROM t WHERE id = 2",
        "INSERT INTO t VALUES (4, 40); OPTIMIZE t FULL; INSERT INTO t VALUES (5, 50)",
        "ALTER TABLE t ADD COLUMN note STRING, ALTER COLUMN n TYPE BIGINT, RENAME COLUMN n TO amount",
        "INSERT INTO t VALUES (6, 60, 'x'); INSERT OVERWRITE t VALUES (7, 70, 'y')",
    ):
        served.sql(statement)
        rows = served.sql("FROM t ORDER BY id")
        assert click(f"SELECT * FROM {T} ORDER BY id") == rows
        assert click(f"SELECT count() FROM {T}") == [(len(rows),)]
        assert click(f"SELECT * FROM {T} WHERE id = {rows[-1][0]}") == rows[-1:]


def test_reads_and_writes_beside_a_pipe(click, busy, relay):
    busy.sql(ROWS)
    for statement in (
        f"INSERT INTO {T} VALUES (3, 'eu', 31), (4, 'eu', 40)",
        f"ALTER TABLE {T} UPDATE n = n + 1 WHERE id = 1",
        f"ALTER TABLE {T} DELETE WHERE id = 2",
    ):
        relay.meanwhile(busy.move_on)
        click(statement)
        ((committed,),) = busy.sql(f"SELECT n FROM t WHERE id = {HOT_KEYS.start}")
        ((n, count),) = click(f"SELECT n, count() FROM {T} WHERE id IN {tuple(HOT_KEYS)} GROUP BY n")
        assert n >= committed and count == len(HOT_KEYS)
    expected = [(1, "eu", 11), (3, "eu", 31), (4, "eu", 40)]
    assert busy.rows() == click(f"SELECT * FROM {T} WHERE {OURS} ORDER BY id") == expected
    assert busy.changes() == [
        *[(1, 10, "INSERT"), (1, 10, "UPDATE_BEFORE"), (1, 11, "UPDATE_AFTER")],
        *[(2, 20, "INSERT"), (2, 20, "DELETE")],
        *[(3, 30, "INSERT"), (3, 30, "UPDATE_BEFORE"), (3, 31, "UPDATE_AFTER")],
        (4, 40, "INSERT"),
    ]
    busy.settle()


@pytest.mark.parametrize("key", ["PRIMARY KEY", "NOT NULL"])
@pytest.mark.parametrize("upkeep", ["OPTIMIZE t", "OPTIMIZE t FULL"])
def test_an_update_runs_again_if_its_row_was_written_meanwhile(served, click, relay, key, upkeep):
    served.sql(f"CREATE TABLE t (id INT {key}, n INT); INSERT INTO t VALUES (1, 0), (2, 0)")
    relay.meanwhile(lambda: served.sql(f"UPDATE t SET n = n + 10 WHERE id = 1; {upkeep}"))
    click(f"ALTER TABLE {T} UPDATE n = n + 1 WHERE id = 1")
    assert served.sql("FROM t ORDER BY id") == [(1, 11), (2, 0)]


def test_a_user_who_may_only_insert_cannot_delete(served, click):
    served.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    served.allow_only("SELECT, INSERT")
    click(f"INSERT INTO {T} VALUES (1), (2)")
    with pytest.raises(Exception, match="DELETE"):
        click(f"ALTER TABLE {T} DELETE WHERE id = 1")
    assert served.sql("FROM t ORDER BY id") == [(1,), (2,)]


def test_creates_alters_and_drops_a_table(served, click):
    click(f"CREATE TABLE {T} (id Int32, v Nullable(String))")
    click(f"INSERT INTO {T} VALUES (1, 'a'), (2, NULL)")
    click(f"ALTER TABLE {T} ADD COLUMN n Nullable(Int64)")
    served.sql("INSERT INTO t VALUES (3, 'c', 30)")
    expected = [(1, "a", None), (2, None, None), (3, "c", 30)]
    assert served.sql("FROM t ORDER BY id") == click(f"SELECT * FROM {T} ORDER BY id") == expected
    assert len({key.split("/")[2] for key in served.bucket.listed()}) == 1
    click(f"DROP TABLE {T}")
    assert served.sql("SHOW TABLES") == []


@pytest.mark.parametrize("partitions", ["day(seen), truncate(1, s)", "dt, bucket(2, id)"])
def test_every_type_goes_both_ways(served, click, partitions):
    served.sql(f"""
        CREATE TABLE t (id BIGINT, b BOOLEAN, f FLOAT, d DECIMAL(9, 2), wide DECIMAL(30, 1), dt DATE, ts TIMESTAMP,
          seen TIMESTAMPTZ, u UUID, s STRING, list INT[], pairs MAP(STRING, INT), nested STRUCT(a INT, s STRING))
          PARTITIONED BY ({partitions});
        INSERT INTO t VALUES (1, true, 1.5, 12.34, 12345678901234567890.5, '2026-03-04', '2026-03-04 10:00:00.123456',
          '2026-03-04 23:30:00.5+00', '12151fd2-7586-11e9-8f9e-2a86e4085a59', 'éa', [1, NULL], MAP {{'k': 2}},
          {{'a': 1, 's': 'x'}})""")
    (row,) = served.sql("FROM t")
    click(f"INSERT INTO {T} SELECT * FROM {T}")
    assert served.sql("FROM t") == [row, row]
    assert served.sql("SELECT count(DISTINCT partition) FROM t$files") == [(1,)]
    assert served.sql("SELECT count(*) FROM t WHERE seen = '2026-03-04 23:30:00.5+00' AND s = 'éa' AND d > 12") == [
        (2,)
    ]
