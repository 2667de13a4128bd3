"""A statement that waits hears a cancel, and a query keeps no pipe waiting."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from adbc_driver_manager import Error, OperationalError

from support.clients.flight import SLOW, connect, rows
from support.harness import TIMEOUT, Lake, drop_file, on_both_catalogs, on_postgres, wait_until
from support.locks import lock_held
from support.servers.postgres import postgres, query


@on_both_catalogs
def test_a_wait_for_a_lock_ends_at_an_interrupt_and_at_the_time_limit(lake):
    lake.rows("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
    server = lake.serve("--statement-timeout", "2s")
    with lock_held(lake, "write"), connect(server, autocommit=True) as connection:
        shell = lake.start("sql", "-c", "INSERT INTO t VALUES (2)", stderr=subprocess.PIPE)
        with pytest.raises(OperationalError, match=r"TIMEOUT.*limit of 2 s"):
            rows(connection, "INSERT INTO t VALUES (3)")
        assert shell.poll() is None
        shell.send_signal(signal.SIGINT)
        assert "interrupted" in shell.communicate(timeout=60)[1]
    assert lake.rows("INSERT INTO t VALUES (4); FROM t ORDER BY n") == [(1,), (4,)]


def waiting_connections(port):
    """How many the listener has not accepted yet."""
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return sum(int(x[4].split(":")[1], 16) for x in sockets if x[1].endswith(f":{port:04X}") and x[3] == "0A")


@on_postgres
def test_a_wait_to_connect_to_a_silent_catalog_ends_at_an_interrupt(lake):
    shell, database = Lake(lake.path, lake.url + "?connect_timeout=600").session(), postgres()
    try:
        shell.rows("CREATE TABLE t (n INT)")
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        query(lake.url, f"SELECT pg_terminate_backend(pid) {others}")
        database.process.send_signal(signal.SIGSTOP)
        print("FROM t;", file=shell.process.stdin, flush=True)
        wait_until(lambda: waiting_connections(database.port))
        shell.process.send_signal(signal.SIGINT)
        shell.process.wait(60)
        assert "interrupted" in Path(shell.errors.name).read_text()
    finally:
        database.process.send_signal(signal.SIGCONT)
        shell.process.kill()


def test_a_slow_query_under_a_cluster_does_not_hold_up_its_pipes(lake, inbox):
    lake.rows(f"""
        CREATE VCLUSTER small VCLUSTER_SIZE = 1; CREATE TABLE t (id INT); CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE p VIRTUAL_CLUSTER = 'small' AS COPY INTO t FROM VOLUME v USING CSV""")
    watcher = lake.session()
    with connect(lake.serve(), autocommit=True) as connection, connection.cursor() as cursor:
        rows(connection, "USE VCLUSTER small")
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(lambda: cursor.execute(SLOW).fetchall())
            try:
                # By the second file, the query has surely begun.
                for count in (1, 2):
                    drop_file(inbox, f"{count}.csv", f"id\n{count}\n")
                    wait_until(lambda count=count: watcher.rows("SELECT count(*) FROM t") == [(count,)])
                assert not slow.done()
            finally:
                cursor.adbc_cancel()
            assert isinstance(slow.exception(TIMEOUT), (Error, OSError))
