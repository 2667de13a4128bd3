"""What only a catalog in PostgreSQL meets. Other files run their tests on both catalogs."""

import contextlib
import datetime
import itertools
import os
import signal
import subprocess
import time
from pathlib import Path

import psycopg2
import pyarrow as pa
import pytest

from support.clients.web import status_of
from support.harness import (
    BINLOG,
    EXPIRE,
    MOULIN,
    TIMEOUT,
    Lake,
    SessionFailed,
    drop_file,
    on_disk,
    on_postgres,
    wait_until,
)
from support.kills import FAST, NO_KEY, Feed
from support.servers.postgres import COMMIT, EXECUTE, PASSWORD, Relay, postgres, query

pytestmark = [on_postgres, on_disk]


def moulin(*arguments, **environment):
    command = [MOULIN, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=TIMEOUT)


def start_frozen(lake, stack, sql, at):
    """Returns a process that was stopped as it sent the database a message that holds `at`."""

    def freeze(send):
        process = wait_until(lambda: started)[0]
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT)
        return send()

    started, relay = [], stack.enter_context(Relay(lake.url, at, freeze))
    started.append(Lake(lake.path, relay.url).start("sql", "-c", sql, stderr=subprocess.PIPE))
    lake.processes += started
    assert relay.reached.wait(TIMEOUT)
    return started[0]


def test_a_new_lake_needs_a_warehouse_and_keeps_it(lake, tmp_path):
    refused = moulin("--lake", lake.url, "sql", "-c", "SELECT 1")
    assert refused.returncode == 1 and "--warehouse" in refused.stderr
    assert query(lake.url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []
    lake.rows("CREATE TABLE t AS SELECT 7 AS n")
    plain = lake.url.replace("postgresql:", "postgres:").replace(f":{PASSWORD}", "")
    assert moulin("sql", "--format", "csv", "-c", "FROM t", MOULIN_LAKE=plain, PGPASSWORD=PASSWORD).stdout == "n\n7\n"
    assert "cannot be changed" in moulin("--lake", lake.url, "--warehouse", tmp_path / "other", "check").stderr


def test_a_machine_that_lacks_the_warehouse_folder_is_refused(lake, tmp_path):
    lake.rows("SELECT 1")
    lake.path.rename(tmp_path / "away")
    assert "this machine lacks" in lake.error("CREATE TABLE t (id INT)")
    (tmp_path / "away").rename(lake.path)


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("postgresql://moulin:hunter2@{at}/postgres", "password authentication failed"),
        ("postgresql://moulin@{at}/postgres?password=hunter2", "password authentication failed"),
        ("postgresql://moulin@{at}/postgres?pass%77ord=hunter2", "password authentication failed"),
        ("postgresql://moulin:a@hunter2@{at}/postgres", "%40"),
        ("postgresql://moulin:1/hunter2@{at}/postgres", "%2F"),
        ("postgresql://moulin:hunter2%zz@{at}/postgres", "%25"),
        ("postgresql://moulin@{at}/postgres?password=a&hunter2", "not of the form"),
        ("postgresql://127.0.0.1:hunter2/postgres", "not of the form"),
        ("postgresql+psycopg2://moulin:hunter2@{at}/postgres", "a folder or a postgresql:// URL"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(url, told):
    done = moulin("--lake", url.format(at=f"127.0.0.1:{postgres().port}"), "check")
    assert done.returncode == 1 and told in done.stderr and "hunter2" not in done.stderr


def test_a_url_in_the_wrong_place_is_not_repeated(lake, tmp_path):
    for arguments in (["check", "t", lake.url], ["--warehouse", lake.url, "check"]):
        done = moulin("--lake", tmp_path / "folder", *arguments)
        assert done.returncode != 0 and "postgresql://" in done.stderr and PASSWORD not in done.stderr


def test_a_database_that_is_not_utf8_is_refused(make_database, tmp_path):
    url = make_database("TEMPLATE template0 ENCODING 'LATIN1'")
    assert "UTF8" in Lake(tmp_path / "latin", url).error("SELECT 1")


def test_a_lake_of_a_newer_format_is_refused(lake):
    lake.rows("SELECT 1")
    lake.expect_sound = False
    query(lake.url, "UPDATE moulin_settings SET value = '99' WHERE name = 'format_version'")
    assert "format version 99" in lake.error("SELECT 1")


def test_each_schema_of_a_database_can_hold_a_lake(lake, tmp_path):
    query(lake.url, "CREATE SCHEMA other")
    other = Lake(tmp_path / "other", lake.url + "?options=-csearch_path%3Dother")
    lake.rows("CREATE TABLE t AS SELECT 1")
    assert other.rows("CREATE TABLE t AS SELECT 2; FROM t") == [(2,)]
    assert lake.rows("FROM t") == [(1,)]
    with pytest.raises(psycopg2.Error, match="only Moulin may drop"):
        query(lake.url, "DELETE FROM other.iceberg_tables")


def test_a_lake_joins_the_tables_that_pyiceberg_made_first(lake):
    catalog = lake.iceberg()
    lake.rows('CREATE TABLE "Äpfel" (id INT PRIMARY KEY); INSERT INTO "Äpfel" VALUES (1); OPTIMIZE "Äpfel"')
    table = catalog.load_table("main.Äpfel")
    assert table.scan().to_arrow().to_pylist() == [{"id": 1}]
    with pytest.raises(Exception, match="only Moulin"):
        table.append(pa.table({"id": [2]}, schema=table.schema().as_arrow()))


def test_a_table_is_replicated_to_and_from_postgres(lake, make_lake):
    first, last = make_lake("first", "sqlite"), make_lake("last", "sqlite")
    first.rows(f"CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}); INSERT INTO t VALUES (1)")
    assert "--to-warehouse" in first.run("replicate", "t", "--to", lake.url, code=1).stderr
    first.run("replicate", "t", "--to", lake.url, "--to-warehouse", lake.warehouse)
    lake.run("replicate", "t", "--to", last.path)
    assert last.rows("FROM t") == [(1,)]
    assert "itself" in lake.run("replicate", "t", "--to", lake.url + "?application_name=x", code=1).stderr


def test_commits_are_dated_by_the_clock_of_the_database(lake):
    query(
        lake.url,
        "CREATE FUNCTION clock_timestamp() RETURNS timestamptz RETURN pg_catalog.clock_timestamp() + interval '3 days'",
    )
    ahead = Lake(lake.path, lake.url + "?options=-csearch_path%3Dpublic,pg_catalog")
    ahead.rows("CREATE TABLE t AS SELECT 1")
    ((lead,),) = query(lake.url, "SELECT to_timestamp(committed_at / 1000) - now() FROM moulin_transactions")
    assert abs(lead - datetime.timedelta(days=3)) < datetime.timedelta(hours=1)


def test_a_process_waits_for_a_free_connection(lake):
    lake.rows("CREATE TABLE t (id INT)")
    log, limit = postgres().folder / "log", 4
    postgres().admin(f"ALTER DATABASE {(name := lake.url.rpartition('/')[2])} CONNECTION LIMIT {limit}")
    wait_until(lambda: postgres().admin(f"SELECT 1 FROM pg_stat_activity WHERE datname = '{name}'") == [])
    others = [psycopg2.connect(lake.url) for _ in range(limit)]
    waiting = lake.start("sql", "-c", "INSERT INTO t VALUES (1)")
    wait_until(lambda: f'too many connections for database "{name}"' in log.read_text())
    for other in others:
        other.close()
    assert waiting.wait(TIMEOUT) == 0
    assert lake.rows("FROM t") == [(1,)]


@pytest.mark.parametrize("arrives", [True, False], ids=["reply", "request"])
def test_a_commit_whose_connection_breaks_is_reported_as_it_turned_out(lake, arrives):
    lake.rows("CREATE TABLE t (id INT)")
    with Relay(lake.url, COMMIT, lambda send: arrives and not send()) as relay:
        Lake(lake.path, relay.url).run("sql", "-c", "INSERT INTO t VALUES (1)", code=0 if arrives else 1)
        assert relay.reached.is_set()
    assert lake.rows("FROM t") == [(1,)] * arrives
    assert len(list(lake.path.rglob("*.parquet"))) == arrives


@pytest.mark.parametrize("arrives", [True, False], ids=["reply", "request"])
def test_a_commit_that_meets_a_restart_of_the_database_is_reported_as_it_turned_out(lake, arrives):
    def restart(send):
        if arrives:
            send()
            wait_until(lambda: query(lake.url, "SELECT 1 FROM moulin_transactions"))
        postgres().stop()
        postgres().start()

    lake.rows("CREATE TABLE t (id INT)")
    with Relay(lake.url, COMMIT, restart) as relay:
        done = Lake(lake.path, relay.url).run("sql", "-c", "INSERT INTO t VALUES (1)", code=0 if arrives else 1)
    assert arrives or "run the transaction again" in done.stderr
    assert lake.rows("FROM t") == [(1,)] * arrives


@pytest.mark.parametrize("when", ["NOT DEFERRABLE", "INITIALLY DEFERRED"], ids=["statement", "commit"])
def test_a_deadlock_or_a_serialization_failure_is_tried_again_and_a_full_disk_is_not(lake, when):
    lake.rows("CREATE TABLE t (id INT)")
    query(
        lake.url,
        f"""CREATE SEQUENCE tries;
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE states TEXT[] := '{{deadlock_detected, serialization_failure, NULL, disk_full}}';
                state TEXT := states[nextval('tries')];
        BEGIN IF state IS NOT NULL THEN RAISE '%', state USING ERRCODE = state; END IF; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON moulin_transactions {when}
        FOR EACH ROW EXECUTE FUNCTION fail()""",
    )
    lake.rows("INSERT INTO t VALUES (1)")
    assert "failed: disk_full" in lake.error("INSERT INTO t VALUES (2)")
    assert lake.rows("FROM t") == [(1,)]
    assert len(list(lake.path.rglob("*.parquet"))) == 1


def test_a_path_that_is_too_long_for_the_columns_that_pyiceberg_made_is_bad_input(lake):
    lake.iceberg()
    lake.warehouse = lake.path.joinpath(*["x" * 200] * 5)
    assert "too long for the catalog" in lake.error("CREATE TABLE t (id INT)")


@pytest.mark.parametrize("source", ["stream", "files"])
def test_a_connection_that_breaks_at_any_query_of_a_pass_is_an_outage_and_no_bad_input(lake, inbox, source):
    statement = {
        "stream": "INSERT INTO t SELECT id FROM s",
        "files": "COPY INTO t FROM (SELECT id FROM VOLUME v (id INT) USING CSV JOIN one ON true) ON_ERROR = CONTINUE",
    }
    sql = lake.session().rows
    sql(f"""
        CREATE TABLE t (id INT); CREATE TABLE one AS SELECT 1 AS n; CREATE VOLUME v LOCATION '{inbox}';
        CREATE TABLE source (id INT) WITH ({BINLOG}); CREATE STREAM s ON source;
        CREATE PIPE p MAX_SKIP_BATCH_COUNT_ON_ERROR = '0' AS {statement[source]}""")
    rows = 0
    for nth in itertools.count(1):
        if sql("SELECT count(*) FROM t") == [(rows,)]:
            rows += 1
            sql(f"INSERT INTO source VALUES ({rows})")
            drop_file(inbox, f"{rows}.csv", f"id\n{rows}\n")
        with Relay(lake.url, EXECUTE, lambda send: False, nth) as relay:
            command = Lake(lake.path, relay.url).command("sql", "-c", "ALTER PIPE p REFRESH")
            done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        assert done.returncode == 0 or "the catalog postgresql://" in done.stderr or "lost its lock" in done.stderr
        assert sql("SHOW PIPES")[0][1] == "RUNNING", done.stderr
        if not relay.reached.is_set():
            break
    assert nth > 20
    assert sql("FROM t ORDER BY id; FROM load_errors('t')") == [(id + 1,) for id in range(rows)]


def test_a_writer_frozen_inside_its_catalog_transaction_is_passed_and_commits_nothing(lake):
    lake.rows("CREATE TABLE t (id INT)")
    with contextlib.ExitStack() as stack:
        frozen = start_frozen(lake, stack, "INSERT INTO t VALUES (1)", "INSERT INTO moulin_commits")
        lake.rows(f"INSERT INTO t VALUES (2); {EXPIRE}")
        frozen.send_signal(signal.SIGCONT)
        assert "run the transaction again" in frozen.communicate(timeout=TIMEOUT)[1]
    assert lake.rows("FROM t") == [(2,)]


def test_a_commit_under_a_lost_lock_is_fenced_off(lake):
    lake.rows("CREATE TABLE t (id INT)")

    def end_the_session_that_holds_the_lock(send):
        holders = "SELECT DISTINCT pid FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'"
        assert query(lake.url, f"SELECT pg_terminate_backend(pid, 60000) FROM ({holders}) AS holders") == [(True,)]
        return send()

    with Relay(lake.url, "SET LOCAL lock_timeout", end_the_session_that_holds_the_lock) as relay:
        assert "lost its lock" in Lake(lake.path, relay.url).error("INSERT INTO t VALUES (1)")
    assert lake.rows("FROM t") == []


def test_another_engine_that_stalls_in_its_commit_is_passed(lake):
    lake.rows("CREATE TABLE t (id INT)")
    with contextlib.closing(psycopg2.connect(lake.url)) as engine:
        engine.cursor().execute("UPDATE iceberg_tables SET metadata_location = 'nowhere'")
        lake.rows("INSERT INTO t VALUES (1)")
        with pytest.raises(psycopg2.Error):
            engine.commit()
    assert lake.rows("FROM t") == [(1,)]


def test_an_idle_reader_keeps_its_files_and_a_frozen_one_fails_cleanly(lake):
    def files_of(table):
        return [Path(url.removeprefix("file://")) for (url,) in lake.rows(f"SELECT file_path FROM {table}$files")]

    lake.rows("CREATE TABLE t AS SELECT 1 AS n")
    (first,), frozen = files_of("t"), lake.session()
    frozen.rows("BEGIN; DESCRIBE t")
    lake.rows(f"INSERT OVERWRITE t VALUES (2); {EXPIRE}")
    idle = lake.session()
    idle.rows("BEGIN; DESCRIBE t")
    frozen.process.send_signal(signal.SIGSTOP)
    lake.rows(f"INSERT OVERWRITE t VALUES (3); {EXPIRE}")
    cleaner = lake.session()
    wait_until(lambda: cleaner.rows("VACUUM") or not first.exists())
    frozen.process.send_signal(signal.SIGCONT)
    with pytest.raises(SessionFailed, match="run the transaction again"):
        frozen.rows("FROM t")
    assert idle.rows("FROM t; COMMIT; FROM t") == [(2,), (3,)]


def test_a_process_that_is_frozen_as_it_connects_does_not_blame_the_database(lake):
    lake.rows("CREATE TABLE t (id INT)")
    with contextlib.ExitStack() as stack:
        frozen = start_frozen(lake, stack, "INSERT INTO t VALUES (1)", at="client_encoding")
        # Longer than it waits for a connection.
        time.sleep(11)
        frozen.send_signal(signal.SIGCONT)
        errors = frozen.communicate(timeout=TIMEOUT)[1]
    assert frozen.returncode == 0, errors
    assert lake.rows("FROM t") == [(1,)]


def test_a_server_and_a_shell_outlast_a_crash_of_the_database(lake, inbox):
    feed, sql = Feed(inbox), lake.session().rows
    sql(f"""
        CREATE TABLE t {NO_KEY}; CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE p {FAST} MAX_SKIP_BATCH_COUNT_ON_ERROR = '0' AS COPY INTO t FROM VOLUME v USING CSV""")
    server = lake.serve()
    feed.files()
    wait_until(lambda: feed.is_in(sql, "t"))
    feed.files(30)
    postgres().stop()
    try:
        assert status_of(server, "/healthz") == 503
        wait_until(lambda: "cannot connect to the catalog" in server.log.read_text())
        assert "cannot connect to the catalog" in lake.error("INSERT INTO t VALUES (0, 1)")
    finally:
        postgres().start()
    feed.files()
    wait_until(lambda: feed.is_in(sql, "t"))
    assert status_of(server, "/healthz") == 200
    assert [row["pipes"] for row in lake.records("SHOW SERVERS")] == ["main.p"]
    assert PASSWORD not in server.log.read_text() + str(sql("FROM information_schema.job_history"))
