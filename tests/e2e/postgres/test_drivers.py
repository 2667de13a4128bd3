"""psycopg 2 and 3 and asyncpg, as programs use them."""

import asyncio
import datetime
import io
import re
import sys
import threading
import uuid
from decimal import Decimal
from pathlib import Path

import asyncpg
import psycopg
import psycopg2
import psycopg2.extras
import pytest

from support.clients.postgres import ENDLESS, SLOW, connect, failure, rows, served, settings_of
from support.harness import ROOT, bounds_memory, printed_by
from support.limits import MIB

COLUMNS = """id BIGINT PRIMARY KEY, name TEXT, price DECIMAL(10, 2), ok BOOLEAN, day DATE, seen TIMESTAMPTZ,
    token UUID, bytes BYTEA, tags TEXT[], share DOUBLE"""
WHEN = datetime.datetime(2026, 1, 2, 3, 4, 5, 678, datetime.UTC)
ROW = (1, "it's é", Decimal("12.50"), True, WHEN.date(), WHEN, uuid.UUID(int=7), b"\0\xff\\", ["a", None, "b c"], 0.5)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("drivers")) as server:
        yield server


@pytest.fixture
def connection(server):
    with connect(server) as connection:
        connection.execute(f"CREATE OR REPLACE TABLE t ({COLUMNS})")
        yield connection


def with_asyncpg(server, work):
    async def run():
        connection = await asyncpg.connect(
            host="127.0.0.1", port=server.postgres_port, database="moulin", user="anyone"
        )
        try:
            await work(connection)
        finally:
            await connection.close()

    asyncio.run(run())


@pytest.mark.parametrize("mark, binary", [("%s", False), ("%t", False), ("%b", True)])
def test_psycopg_stores_and_reads_every_type(connection, mark, binary):
    insert = f"INSERT INTO t VALUES ({', '.join([mark] * len(ROW))}) RETURNING *"
    assert rows(connection, insert, ROW, binary=binary) == [ROW]
    # The later ones are prepared.
    for _ in range(8):
        assert rows(connection, f"FROM t WHERE id = {mark} AND name = {mark}", ROW[:2], binary=binary) == [ROW]
    assert rows(connection, f"SELECT id FROM t WHERE name = ANY({mark})", [["x", ROW[1]]]) == [(1,)]


def test_psycopg_pipelines_many_rows_as_one_transaction(connection):
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO t (id) VALUES (%s) RETURNING id * 2", [(i,) for i in range(3)], returning=True)
        assert [result.fetchone() for result in cursor.results()] == [(0,), (2,), (4,)]
        with pytest.raises(psycopg.errors.NotNullViolation):
            cursor.executemany("INSERT INTO t (id) VALUES (%s)", [(3,), (None,), (4,)])
    assert rows(connection, "SELECT count(*) FROM t") == [(3,)]


def test_psycopg_nests_transactions_by_savepoints(connection):
    with connection.transaction():
        connection.execute("INSERT INTO t (id) VALUES (1)")
        with pytest.raises(psycopg.errors.InvalidTextRepresentation), connection.transaction():
            connection.execute("DELETE FROM t")
            connection.execute("CREATE TABLE undone (x INT)")
            connection.execute("SELECT name::INT FROM (VALUES ('x')) v(name)")
        with connection.transaction():
            connection.execute("INSERT INTO t (id) VALUES (2)")
    assert rows(connection, "SELECT id FROM t ORDER BY id") == [(1,), (2,)]
    assert failure(connection, "FROM undone").sqlstate == "42P01"


def test_a_conflict_is_a_serialization_failure_and_works_when_tried_again(server, connection):
    connection.execute("INSERT INTO t (id, share) VALUES (1, 0)")
    with connect(server, autocommit=False) as slow:
        slow.execute("UPDATE t SET share = share + 1")
        connection.execute("UPDATE t SET share = share + 10")
        with pytest.raises(psycopg.errors.SerializationFailure):
            slow.commit()
        slow.execute("UPDATE t SET share = share + 1")
    assert rows(connection, "SELECT share FROM t") == [(11,)]


def test_lone_statements_that_conflict_are_run_again_and_return_their_rows_once(server, connection):
    connection.execute("INSERT INTO t (id, share) VALUES (1, 0)")
    seen = []

    def count():
        with connect(server) as own:
            for _ in range(10):
                seen.extend(rows(own, "UPDATE t SET share = share + %s RETURNING share", [1]))

    threads = [threading.Thread(target=count) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert sorted(seen) == [(n,) for n in range(1, 31)]


def test_errors_have_their_sqlstates(connection):
    for sql, state in {
        "SELEC 1": "42601",
        "CREATE TABLE (": "42601",
        "FROM nope": "42P01",
        "FROM nowhere.nope": "42P01",
        "DROP TABLE nope": "42P01",
        "DROP VIEW nope": "42P01",
        "DROP PIPE nope": "42704",
        "SELECT nope FROM t": "42703",
        "SELECT nope(1)": "42883",
        "CREATE TABLE t (x INT)": "42P07",
        "CREATE SCHEMA main": "42P06",
        "CREATE TABLE nowhere.t (x INT)": "3F000",
        "SELECT 'x'::INT": "22P02",
        "SELECT 2147483647::INT + 1::INT": "22003",
        "INSERT INTO t (id) VALUES (NULL)": "23502",
        "FROM read_csv('x.csv')": "42501",
        "SET nope = 1": "42704",
        "FETCH nope": "34000",
        "SAVEPOINT s": "25P01",
    }.items():
        assert failure(connection, sql).sqlstate == state, sql


def test_psycopg_cancels(connection):
    threading.Timer(0.3, connection.cancel).start()
    assert isinstance(failure(connection, SLOW), psycopg.errors.QueryCanceled)
    assert rows(connection, "SELECT 1") == [(1,)]


def test_psycopg_cursors_are_read_in_turns_beside_other_statements(connection):
    with connection.transaction(), connection.cursor("a") as a, connection.cursor("b", binary=True) as b:
        a.execute("SELECT range FROM range(%s)", [5000])
        b.execute("SELECT -range FROM range(5000)")
        assert (a.fetchone(), b.fetchmany(2)) == ((0,), [(0,), (-1,)])
        connection.execute("INSERT INTO t (id) VALUES (1)")
        a.scroll(2990)
        assert [n for (n,) in a] == list(range(2991, 5000))
        assert len(b.fetchall()) == 4998
    with connection.cursor("held", withhold=True) as held:
        held.execute("SELECT id FROM t")
        connection.execute("DELETE FROM t")
        assert held.fetchall() == [(1,)]
    with connection.transaction(), connection.cursor("endless") as endless:
        assert endless.execute(ENDLESS).fetchmany(2) == [(0,), (1,)]


@bounds_memory
def test_a_large_result_streams_in_bounded_memory(lake):
    server = lake.serve()

    def peak():
        return int(Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10

    large = "SELECT repeat('x', 1000) || range FROM range(1600000)"
    with connect(server) as connection:
        rows(connection, "SELECT 1")
        before = peak()
        with connection.cursor().copy(f"COPY ({large}) TO STDOUT") as copy:
            assert sum(1 for _ in copy) == 1_600_000
        with connection.transaction(), connection.cursor("large") as cursor:
            cursor.itersize = 5000
            assert sum(1 for _ in cursor.execute(large)) == 1_600_000
    # A quarter of one result. DuckDB's own buffer holds some dozens of batches.
    assert peak() - before < 400 * MIB


def test_psycopg2(server, connection):
    psycopg2.extras.register_uuid()
    old = psycopg2.connect(**settings_of(server))
    with old, old.cursor() as cursor:
        cursor.execute(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(ROW))}) RETURNING id", ROW)
        assert (cursor.fetchall(), cursor.rowcount) == ([(1,)], 1)
        psycopg2.extras.execute_values(cursor, "INSERT INTO t (id, tags) VALUES %s", [(2, []), (3, ["x"])])
        cursor.copy_from(io.StringIO("4\tfour\n"), "t", columns=("id", "name"))
        cursor.execute("SELECT * FROM t WHERE id = %s AND seen < %s + %s", (1, WHEN, datetime.timedelta(1, 2, 3)))
        assert [bytes(x) if isinstance(x, memoryview) else x for x in cursor.fetchone()] == list(ROW)
    with old, old.cursor("named") as cursor:
        cursor.itersize = 3
        cursor.execute("SELECT id, tags FROM t WHERE id > 1 ORDER BY id")
        assert list(cursor) == [(2, []), (3, ["x"]), (4, None)]
    old.set_session(readonly=True)
    with pytest.raises(psycopg2.errors.ReadOnlySqlTransaction), old, old.cursor() as cursor:
        cursor.execute("DELETE FROM t")
    old.close()


def test_asyncpg_finds_the_types_of_parameters(server, connection):
    async def work(own):
        marks = ", ".join(f"${i + 1}" for i in range(len(ROW)))
        assert tuple(await own.fetchrow(f"INSERT INTO t VALUES ({marks}) RETURNING *", *ROW)) == ROW
        upsert = "INSERT INTO t (id, name) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET name = excluded.name"
        await own.executemany(upsert, [(2, "b"), (3, "c"), (2, "B")])
        assert await own.execute("UPDATE t SET share = $2 WHERE id > $1", 1, 2.5) == "UPDATE 2"
        for sql, parameters, expected in [
            ("SELECT name FROM t WHERE id = $1", [2], "B"),
            ("SELECT count(*) FROM t WHERE id = ANY($1)", [[1, 3, 9]], 2),
            ("SELECT count(*) FROM t WHERE name = ANY($1::text[])", [["c"]], 1),
            ("SELECT count(*) FROM t WHERE price = $1", [Decimal("12.504")], 0),
            ("SELECT id FROM t WHERE name LIKE $1 || '%' AND seen >= $2", ["it", WHEN], 1),
            ("SELECT id FROM t ORDER BY id LIMIT $1 OFFSET $2", [1, 2], 3),
            ("SELECT $1", ["text"], "text"),
            ("SELECT $1::int + 1", [1], 2),
            ("SELECT max(range) FROM range($1::bigint)", [5], 4),
            ("SELECT $1::interval", [datetime.timedelta(1, 2)], datetime.timedelta(1, 2)),
            (ENDLESS, [], 0),
        ]:
            assert await own.fetchval(sql, *parameters) == expected, sql

    with_asyncpg(server, work)


def test_asyncpg_copies_streams_cancels_and_follows_an_altered_table(server, connection):
    async def work(own):
        assert await own.copy_records_to_table("t", records=[ROW, (2, *ROW[1:])]) == "COPY 2"
        async with own.transaction():
            assert [record["id"] async for record in own.cursor("FROM t ORDER BY id", prefetch=1)] == [1, 2]
        assert len(await own.fetchrow("FROM t")) == len(ROW)
        connection.execute("ALTER TABLE t ADD COLUMN more INT")
        assert len(await own.fetchrow("FROM t")) == len(ROW) + 1
        with pytest.raises(TimeoutError):
            await own.fetch(SLOW, timeout=0.3)
        await own.reset()
        assert await own.fetchval("SHOW transaction_isolation") == "repeatable read"

    with_asyncpg(server, work)


def test_a_materialized_view_is_dropped_and_made_again_in_one_transaction(server):
    with connect(server) as own:
        own.execute("CREATE ROLE readers; CREATE MATERIALIZED VIEW again AS SELECT 1 AS x")
        own.execute("GRANT SELECT ON again TO readers")
        replace = "BEGIN; DROP MATERIALIZED VIEW again; CREATE MATERIALIZED VIEW IF NOT EXISTS again AS {}; COMMIT"
        assert failure(own, replace.format("FROM absent")).sqlstate == "42P01"
        own.execute("ROLLBACK")
        assert rows(own, "FROM again") == [(1,)]
        own.execute(replace.format("SELECT 2 AS x"))
        assert (rows(own, "FROM again"), rows(own, "SHOW GRANTS FOR readers")) == ([(2,)], [])


@pytest.mark.parametrize(
    "change",
    ["EXECUTE add(1)", "ALTER DYNAMIC TABLE d SUSPEND", "CREATE INDEX i ON t (name)", "COMMENT ON TABLE t IS 'x'"],
)
def test_no_change_is_committed_or_lost_by_a_statement_that_commits_itself(connection, change):
    connection.execute("CREATE OR REPLACE DYNAMIC TABLE d AS SELECT 1 AS x")
    connection.execute("CREATE OR REPLACE DYNAMIC TABLE e AS SELECT 1 AS x")
    connection.execute("PREPARE add AS INSERT INTO t (id) VALUES ($1)")
    drop, create = "DROP DYNAMIC TABLE e", "CREATE DYNAMIC TABLE e AS SELECT 2 AS x"
    for steps in ([change, "OPTIMIZE t"], [change, drop, create], [drop, change, create]):
        assert failure(connection, "; ".join(["BEGIN", *steps])).sqlstate == "25001"
        connection.execute("ROLLBACK")
    assert failure(connection, f"BEGIN READ ONLY; {change}").sqlstate == "25006"
    connection.execute("ROLLBACK; BEGIN; FROM pg_tables; OPTIMIZE t; COMMIT")
    assert (rows(connection, "FROM t"), rows(connection, "FROM e")) == ([], [(1,)])


def test_a_commit_fails_if_a_cursor_undoes_the_transaction(connection):
    fails_late = "SELECT if(range = 9000000, 'x', '1')::BIGINT FROM range(10000000)"
    connection.execute(f"BEGIN; INSERT INTO t (id) VALUES (1); DECLARE c CURSOR WITH HOLD FOR {fails_late}")
    assert failure(connection, "COMMIT").sqlstate == "22P02"
    assert rows(connection, "FROM t") == []


def test_the_manuals_program_prints_what_it_shows(lake, tmp_path):
    page = (ROOT / "docs/guides/connect-a-tool.md").read_text().replace(":5433", f":{lake.serve().postgres_port}")
    ((program, shown),) = re.findall(r"```py\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert printed_by([sys.executable, "-c", program], tmp_path).stdout == shown
