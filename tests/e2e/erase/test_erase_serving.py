"""ERASE in a lake that is in use, and what it sends on."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.exceptions import CommitFailedException, ValidationException

from support.clients.postgres import connect, failure, rows
from support.clients.rest import Rest
from support.harness import BINLOG, ONE_BUCKET, TIMEOUT, on_both_catalogs, on_disk, wait_until
from support.kills import kill_during
from support.servers.kafka import shared_broker
from support.sources import mirror, on, source  # noqa: F401
from support.traces import erase, places_with

ADA = "ada.lovelace@example.org"
ERASE = f"ERASE FROM t WHERE email = '{ADA}'"
PEOPLE = f"""CREATE TABLE t (id INT PRIMARY KEY, email STRING NOT NULL) WITH ({BINLOG});
    INSERT INTO t VALUES (1, '{ADA}'), (2, 'bo');"""


@on_both_catalogs
def test_it_finishes_beside_busy_writers_and_leaves_no_statement_with_a_value(lake):
    lake.rows(f"{PEOPLE} CREATE DYNAMIC TABLE d AS SELECT email, count(*) AS n FROM t GROUP BY ALL")
    server, stop = lake.serve(), threading.Event()

    def write(key):
        with connect(server) as own:
            for n in count():
                own.execute(f"INSERT INTO t VALUES ({key}, 'v{n}')")
                own.execute(f"UPDATE t SET email = email || '!' WHERE id = {key}")
                if stop.is_set():
                    return key, f"v{n}!"

    with connect(server) as client, ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, key) for key in (10, 11, 12)]
        try:
            client.execute(f"UPDATE t SET email = '{ADA}' WHERE id = 1 -- {ADA}")
            client.execute(f"SELECT '{ADA.upper()}', 'unrelated'")
            client.execute("SELECT 'unrelated'")
            assert ADA in str(failure(client, "SELECT email::INT FROM t WHERE id = 1"))
            assert ADA in str(failure(client, f'ERASE FROM t WHERE email = "{ADA}"'))
            assert rows(client, ERASE, prepare=True)[0][:3] == ("table", "main.t", 1)
            assert places_with(lake, ADA, ADA.upper()) == []
        finally:
            stop.set()
        written = [writer.result(TIMEOUT) for writer in writers]
        assert rows(client, "FROM t ORDER BY id") == [(2, "bo"), *written]
        history = {text for (text,) in rows(client, "SELECT query_text FROM information_schema.query_history")}
    assert {"SELECT ?, ?", "SELECT 'unrelated'", "ERASE FROM t WHERE ..."} <= history


def test_a_user_neither_learns_of_nor_changes_what_is_not_theirs(lake):
    lake.rows(f"""{PEOPLE} CREATE VIEW v AS FROM t WHERE email = '{ADA}'; CREATE DATABASE own;
        CREATE USER eve PASSWORD 'tests-only'; GRANT CREATE ON DATABASE own TO eve; GRANT DELETE ON t TO eve""")
    with connect(lake.serve(), "eve", "tests-only") as eve:
        assert "permission denied" in str(failure(eve, ERASE))
        eve.execute(f"CREATE TABLE own.mine (x STRING); INSERT INTO own.mine VALUES ('{ADA}')")
        report = rows(eve, f"ERASE FROM own.mine WHERE x IN ('{ADA}', 'insert')")
    assert [line for line in report if line[0] == "view" or (line[0] == "statements" and line[3])] == []
    history = [text for (text,) in lake.rows("SELECT query_text FROM information_schema.query_history")]
    assert any(text.startswith("INSERT INTO t") and ADA in text for text in history)
    assert "INSERT INTO own.mine VALUES (?)" in history


def test_it_waits_for_a_reader_of_the_old_files_whose_write_then_conflicts(lake):
    lake.rows(PEOPLE)
    server = lake.serve()
    with connect(server) as old, connect(server) as client, ThreadPoolExecutor() as pool:
        old.execute("BEGIN; UPDATE t SET email = email || '!' WHERE id = 1")
        erasure = pool.submit(lake.rows, ERASE)
        wait_until(lambda: rows(client, "SELECT id FROM t") == [(2,)])
        assert rows(old, "SELECT email FROM t WHERE id = 1") == [(ADA + "!",)]
        assert not erasure.done()
        assert "conflict" in str(failure(old, "COMMIT"))
        erasure.result(TIMEOUT)
    assert places_with(lake, ADA) == []


@pytest.mark.parametrize("key", ["PRIMARY KEY", "NOT NULL"])
def test_an_engine_that_loaded_the_table_before_cannot_bring_the_rows_back(lake, key):
    lake.rows(
        f"CREATE TABLE t (id INT {key}, email STRING) WITH ({ONE_BUCKET}); INSERT INTO t VALUES (1, '{ADA}'), (2, 'bo')"
    )
    table = Rest(lake.serve()).catalog().load_table("main.t")
    appending, deleting = table.transaction(), table.catalog.load_table("main.t").transaction()
    appending.append(pa.Table.from_pylist([{"id": 3, "email": "cy"}], table.schema().as_arrow()))
    # This writes the person's row again, in the file that is to replace the old one.
    deleting.delete("id = 2")
    lake.rows(ERASE)
    with pytest.raises((CommitFailedException, ValidationException)):
        deleting.commit_transaction()
    appending.commit_transaction()
    assert lake.rows("FROM t ORDER BY id") == [(2, "bo"), (3, "cy")]


@on_disk
def test_after_a_kill_the_same_statement_finishes_it(lake):
    lake.rows(f"{PEOPLE} CREATE DYNAMIC TABLE d AS SELECT list(email ORDER BY id) AS everyone FROM t")

    def finish():
        assert lake.value("SELECT count(*) FROM t WHERE id = 2") == 1
        lake.rows(ERASE)
        assert places_with(lake, ADA) == []
        assert lake.rows("FROM d") == [(["bo"],)]

    kill_during(lake, lambda: lake.rows(f"INSERT INTO t VALUES (1, '{ADA}'); REFRESH DYNAMIC TABLE d"), ERASE, finish)


def test_copies_downstream_get_a_delete_with_only_the_key(lake, make_lake, inbox):
    kafka, replica = shared_broker(), make_lake("replica")
    topic = kafka.topic()
    streams = "".join(f"CREATE STREAM {name} ON t PROPERTIES ('show_initial_rows' = 'true');" for name in "abc")
    runs = "ALTER PIPE to_table REFRESH; ALTER PIPE to_topic REFRESH; ALTER PIPE to_files REFRESH"
    lake.rows(f"""{PEOPLE} {streams} CREATE TABLE copy (id INT PRIMARY KEY, email STRING NOT NULL);
        CREATE STORAGE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{kafka.address}';
        CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE to_table AS INSERT INTO copy$change SELECT * FROM a;
        CREATE PIPE to_topic AS COPY INTO KAFKA k TOPIC '{topic}' FROM b USING DEBEZIUM_JSON;
        CREATE PIPE to_files AS COPY INTO VOLUME v FROM c USING PARQUET; {runs};
        CREATE TABLE plain WITH ({BINLOG}) AS FROM t""")
    for table in ("t", "plain"):
        lake.run("replicate", table, "--to", replica.path)
    report = erase(lake, f"{ERASE}; ERASE FROM plain WHERE id = 1")
    assert {
        ("table fed by a stream", "main.copy"),
        ("topic of pipe", "main.to_topic"),
        ("volume of pipe", "main.to_files"),
    } <= report.keys()
    lake.rows(runs)
    assert lake.rows("FROM copy") == [(2, "bo")]
    wait_until(lambda: len(kafka.read(topic)) == 3)
    last = json.loads(kafka.read(topic)[-1].value())
    assert (last["op"], last["before"]) == ("d", {"id": 1, "email": None})
    exported = pq.read_table(max(inbox.rglob("*.parquet"))).to_pylist()
    assert [(row["id"], row["email"], row["_change_action"]) for row in exported] == [(1, None, "DELETE")]
    for table in ("t", "plain"):
        lake.run("replicate", table, "--to", replica.path)
        assert replica.rows(f"FROM {table}") == [(2, "bo")]


def test_a_message_that_was_set_aside_goes_with_its_key(lake):
    kafka = shared_broker()
    topic = kafka.topic()
    kafka.send(topic, [{"id": 1, "email": ADA}, (ADA, b"\xff"), {"id": "x", "email": ADA}, {"id": "y", "email": "bo"}])
    lake.rows(f"""CREATE TABLE t (id INT PRIMARY KEY, email STRING);
        CREATE STORAGE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{kafka.address}';
        CREATE PIPE p AS COPY INTO t FROM KAFKA k TOPIC '{topic}' USING JSON ON_ERROR = CONTINUE;
        ALTER PIPE p REFRESH""")
    report = erase(lake, "ERASE FROM t WHERE id = 1")
    assert report["rejected rows", None]["stored_rows"] == 2
    assert ("topic of pipe", "main.p") in report
    assert places_with(lake, "lovelace") == []


@on("postgres")
def test_a_mirror_forgets_a_person_and_goes_on(mirror):  # noqa: F811
    lake = mirror.lake
    mirror.start(
        f"CREATE TABLE t (id INT PRIMARY KEY, email TEXT); INSERT INTO t VALUES (1, '{ADA}'), (2, 'bo'), (3, 'c')"
    )
    mirror.follow("UPDATE t SET email = 'new' WHERE id = 1", "DELETE FROM t WHERE id = 1")
    assert "backups" in erase(lake, f"ERASE FROM d.t WHERE email = '{ADA}'")["database of pipe", "main.p"]["to_do"]
    assert places_with(lake, ADA) == []
    mirror.follow("INSERT INTO t VALUES (4, 'di')")
    assert "still has 1 row" in erase(lake, "ERASE FROM d.t WHERE id = 3")["database of pipe", "main.p"]["to_do"]
    (problem,) = mirror.problems()
    assert problem["kind"] == "rows_erased"
    mirror.follow("DELETE FROM t WHERE id = 3")
    lake.rows(problem["remedy"].split("run ")[1])
    assert mirror.problems() == []
