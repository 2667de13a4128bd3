"""The Flight SQL port itself: tokens, limits, cancellation, bad requests, and starting and stopping."""

import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from adbc_driver_manager import Error, OperationalError, ProgrammingError
from pyarrow import flight

from support.clients.flight import ENDLESS, SLOW, Protocol, connect, packed, rows
from support.clients.postgres import Wire
from support.harness import ROOT, TIMEOUT, bounds_memory, drop_file, wait_until

WRITER, OTHER, READER = "w" * 32, "o" * 32, "r" * 32
CANCELLING, NOT_CANCELLABLE = 2, 3


@pytest.fixture(autouse=True)
def table(lake):
    lake.rows("CREATE TABLE t (n BIGINT)")


@pytest.fixture
def guarded(lake, tmp_path):
    (tmp_path / "tokens").write_text(f"read-write:{WRITER}\nread-write:{OTHER}\nread-only:{READER}\n")
    return lake.serve("--token-file", tmp_path / "tokens")


def succeeds(call, refusal):
    try:
        call()
        return True
    except refusal:
        return False


def wait_for_a_free_session(server):
    wait_until(lambda: succeeds(lambda: Protocol(server).query("SELECT 1"), flight.FlightUnavailableError))


def drain(reader):
    """`read_all` would take a cancellation for Ctrl-C."""
    for _ in reader:
        pass


def cpu_ticks(server):
    return sum(map(int, Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]))


def wait_until_working(server):
    start = cpu_ticks(server)
    wait_until(lambda: cpu_ticks(server) > start + 30)


def wait_until_quiet(server):
    ticks = []
    wait_until(lambda: ticks.append(cpu_ticks(server)) or (len(ticks) > 10 and ticks[-1] - ticks[-10] < 3))


def test_a_token_is_needed_as_a_bearer_or_a_password(guarded):
    for token in [None, "x" * 32, "moulin-session~1.2.3~"]:
        with pytest.raises(flight.FlightUnauthenticatedError):
            Protocol(guarded, token).info("CommandGetCatalogs", {})
    with pytest.raises(ProgrammingError, match="UNAUTHENTICATED"):
        connect(guarded, options={"username": "me", "password": "wrong"})
    with connect(guarded, options={"username": "me", "password": WRITER}) as connection:
        rows(connection, "INSERT INTO t VALUES (1)")
        connection.commit()
    with connect(guarded, READER, autocommit=True) as connection, connection.cursor() as cursor:
        assert rows(connection, "FROM t") == [(1,)]
        with pytest.raises(ProgrammingError, match="UNAUTHORIZED"):
            cursor.executemany("INSERT INTO t VALUES (?)", [(2,), (3,)])
        with pytest.raises(ProgrammingError, match="UNAUTHORIZED"):
            cursor.adbc_ingest("t", pa.table({"n": [2]}), "append")
    assert WRITER not in guarded.log.read_text()


def test_handles_are_of_no_use_to_another_token(lake, guarded):
    owner, other = Protocol(guarded, WRITER), Protocol(guarded, OTHER)
    transaction, prepared, info = owner.begin(), owner.prepare("SELECT 1"), owner.start("SELECT 2")
    owner.query("INSERT INTO t VALUES (1)", transaction)
    for use in [
        lambda: other.query("FROM t", transaction),
        lambda: other.commit(transaction),
        lambda: other.info("CommandPreparedStatementQuery", {1: prepared}),
        lambda: other.rows(info),
        lambda: other.cancel(info),
    ]:
        with pytest.raises(KeyError, match="no such handle"):
            use()
    assert owner.rows(owner.info("CommandPreparedStatementQuery", {1: prepared})) == [(1,)]
    assert owner.rows(info) == [(2,)] and lake.rows("FROM t") == []
    owner.commit(transaction)
    assert lake.rows("FROM t") == [(1,)]


def test_a_client_without_a_session_is_told_what_would_not_last(lake):
    client = Protocol(lake.serve())
    for sql in ["USE main", "BEGIN", "CREATE TEMP TABLE x (n INT)", "BEGIN; INSERT INTO t VALUES (1)"]:
        with pytest.raises(pa.ArrowInvalid, match="cookies"):
            client.query(sql)
    assert client.query("BEGIN; INSERT INTO t VALUES (2); COMMIT; FROM t") == [(2,)]
    transaction = client.begin()
    prepared = client.prepare("INSERT INTO t VALUES (3)", transaction)
    client.commit(transaction)
    with pytest.raises(KeyError):
        client.info("CommandPreparedStatementQuery", {1: prepared})
    with pytest.raises(KeyError):
        client.query("INSERT INTO t VALUES (3)", transaction)


def test_keys_types_and_facts_are_listed(lake):
    lake.rows("CREATE TABLE k (a INT, b INT, c INT, PRIMARY KEY (c, a))")
    client = Protocol(lake.serve())
    keys = client.rows(client.info("CommandGetPrimaryKeys", {3: "k"}))
    assert keys == [("moulin", "main", "k", "c", 1, "k_pkey"), ("moulin", "main", "k", "a", 2, "k_pkey")]
    assert client.rows(client.info("CommandGetImportedKeys", {3: "k"})) == []
    assert client.rows(client.info("CommandGetDbSchemas", {1: "another"})) == []
    (decimal,) = client.rows(client.info("CommandGetXdbcTypeInfo", {1: 3}))
    assert (decimal[0], decimal[2], decimal[5]) == ("DECIMAL", 38, ["precision", "scale"])
    names = [row[0] for row in client.rows(client.info("CommandGetXdbcTypeInfo", {}))]
    lake.rows(f"CREATE TABLE every ({', '.join(f'c{i} {name}' for i, name in enumerate(names))})")
    assert client.rows(client.info("CommandGetSqlInfo", {1: bytes([0, 99, 8])})) == [(0, "Moulin"), (8, 1)]


@bounds_memory
def test_an_unread_result_holds_little_memory(lake):
    server = lake.serve()
    client = Protocol(server)
    reader = client.fetch(client.start("SELECT range, repeat('x', 1000) FROM range(1000000000)"))
    # More than the server may ever hold.
    for _ in range(500):
        assert reader.read_chunk().data.nbytes > 0
    wait_until_quiet(server)
    peak = int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())[1])
    assert peak < 400_000


@pytest.mark.parametrize("query", [SLOW, ENDLESS])
def test_cancel_flight_info_stops_a_query(lake, query):
    client = Protocol(lake.serve())
    info = client.start(query)
    reader = client.fetch(info)
    assert client.cancel(info) == CANCELLING
    with pytest.raises(flight.FlightCancelledError):
        drain(reader)
    assert client.cancel(client.start("INSERT INTO t VALUES (1)")) == NOT_CANCELLABLE


def test_a_driver_cancels_a_write_which_commits_nothing(lake):
    server = lake.serve()
    with connect(server, autocommit=True) as connection, connection.cursor() as cursor, ThreadPoolExecutor() as pool:
        write = pool.submit(cursor.execute, "INSERT INTO t FROM range(1000000000000) WHERE hash(range) % 1000 = 0")
        wait_until_working(server)
        cursor.adbc_cancel()
        with pytest.raises(OperationalError, match="CANCELLED"):
            write.result(TIMEOUT)
        assert rows(connection, "FROM t") == []


@pytest.mark.parametrize("sql", [SLOW, ENDLESS, f"INSERT INTO t {SLOW}"])
def test_the_work_of_a_client_that_dies_is_stopped(lake, sql):
    server = lake.serve("--max-sessions", 1)
    client = lake.start("sql", "--server", f"127.0.0.1:{server.flight_port}", "-c", sql, stdout=subprocess.DEVNULL)
    wait_until_working(server)
    with pytest.raises(flight.FlightUnavailableError, match="limit of 1 busy session"):
        Protocol(server).query("SELECT 1")
    client.kill()
    wait_for_a_free_session(server)


def test_rows_from_a_client_that_dies_are_not_written(lake):
    server = lake.serve()
    program = f"""
import os, types, pyarrow as pa
from support.clients.flight import Protocol
batch = pa.record_batch({{"n": range(100000)}})
writer = Protocol(types.SimpleNamespace(flight_port={server.flight_port})).append("t", batch.schema)
for _ in range(50):
    writer.write_batch(batch)
os._exit(3)"""
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT / "tests", timeout=TIMEOUT).returncode == 3
    wait_until_quiet(server)
    assert lake.rows("FROM t") == []


@pytest.mark.parametrize("sql", [f"INSERT INTO t {SLOW}", "COPY INTO t FROM VOLUME v USING JSON"])
def test_a_statement_has_a_limit_of_time(lake, inbox, sql):
    drop_file(inbox, "0.json", "".join(f'{{"n": {n}}}\n' for n in range(500_000)))
    for copy in range(1, 2000):
        (inbox / f"{copy}.json").hardlink_to(inbox / "0.json")
    lake.rows(f"CREATE VOLUME v LOCATION '{inbox}'")
    with connect(lake.serve("--statement-timeout", "2s", "--allow-root", inbox), autocommit=True) as connection:
        with pytest.raises(OperationalError, match=r"TIMEOUT.*limit of 2 s"):
            rows(connection, sql)
        assert rows(connection, "FROM t") == []


def test_an_idle_transaction_is_undone_and_an_idle_connection_loses_nothing(lake):
    server = lake.serve("--idle-timeout", "2s", "--max-sessions", 1)
    with connect(server) as quiet, quiet.cursor() as cursor, connect(server) as writer:
        assert cursor.execute("SELECT ?", [1]).fetchall() == [(1,)]
        quiet.commit()
        rows(writer, "INSERT INTO t VALUES (1)")
        wait_for_a_free_session(server)
        with pytest.raises(ProgrammingError, match="idle for more than"):
            rows(writer, "INSERT INTO t VALUES (2)")
        with pytest.raises(ProgrammingError, match="rolled back"):
            rows(writer, "INSERT INTO t VALUES (2)")
        writer.rollback()
        rows(writer, "INSERT INTO t VALUES (3)")
        writer.commit()
        assert cursor.execute("SELECT ?", [2]).fetchall() == [(2,)]
    assert lake.rows("FROM t") == [(3,)]


def test_a_result_that_is_not_read_expires(lake):
    server = lake.serve("--idle-timeout", "1s", "--max-sessions", 1)
    client = Protocol(server)
    reader = client.fetch(client.start(ENDLESS))
    wait_for_a_free_session(server)
    with pytest.raises((flight.FlightCancelledError, flight.FlightTimedOutError)):
        drain(reader)


def test_closing_a_connection_frees_its_session(lake):
    server = lake.serve("--max-sessions", 1)
    for _ in range(3):
        with connect(server) as connection:
            rows(connection, "INSERT INTO t VALUES (1)")
    assert lake.rows("FROM t") == []


def test_a_restart_is_not_taken_for_the_same_session(lake):
    server = lake.serve()
    with connect(server, autocommit=True) as connection:
        rows(connection, "BEGIN")
        server.terminate()
        assert server.wait(TIMEOUT) == 0
        lake.serve("--flight", f"127.0.0.1:{server.flight_port}")
        with pytest.raises(ProgrammingError, match="restarted"):
            wait_until(lambda: succeeds(lambda: rows(connection, "INSERT INTO t VALUES (1)"), OperationalError))
        assert rows(connection, "FROM t") == []


def test_malformed_and_oversized_requests_leave_the_server_working(lake):
    server = lake.serve("--max-message-size", "64KB")
    client = Protocol(server)
    for call in [
        lambda: client.client.get_flight_info(flight.FlightDescriptor.for_command(b"\xff\xff")),
        lambda: client.client.get_flight_info(flight.FlightDescriptor.for_path("t")),
        lambda: client.client.do_get(flight.Ticket(b"\xff")).read_all(),
        lambda: client.start(b"SELECT '\xff'"),
        lambda: client.act("CreatePreparedStatement", b"\xff"),
        lambda: client.act("CancelFlightInfo", b""),
        lambda: client.query(f"SELECT {'é' * 20000}"),
        lambda: client.query(f"SELECT {'(' * 20000}"),
    ]:
        with pytest.raises(pa.ArrowInvalid):
            call()
    for call in [
        lambda: client.client.do_get(flight.Ticket(packed("TicketStatementQuery", {1: b"\xff/"}))).read_all(),
        lambda: client.info("CommandPreparedStatementQuery", {}),
        lambda: client.commit(b""),
    ]:
        with pytest.raises(KeyError):
            call()
    with pytest.raises(pa.ArrowNotImplementedError):
        client.act("Unknown", b"")
    with connect(server, autocommit=True) as connection, connection.cursor() as cursor:
        with pytest.raises(Error, match=r"the statement has 100009 bytes.*--max-message-size"):
            cursor.execute(f"SELECT '{'x' * 100_000}'")
        batches = [pa.record_batch({"n": [1]}), pa.record_batch({"n": range(100_000)})]
        with pytest.raises(Error, match=r"a batch of rows has 800000 bytes.*--max-message-size"):
            cursor.adbc_ingest("t", pa.Table.from_batches(batches), "append")
    assert client.query("SELECT count(*) FROM t") == [(0,)]
    assert " error " not in server.log.read_text()


def test_stopping_cancels_statements(lake):
    server = lake.serve()
    client = Protocol(server)
    unread = client.fetch(client.start(ENDLESS))
    with ThreadPoolExecutor() as pool:
        write = pool.submit(client.query, f"INSERT INTO t {SLOW}")
        wait_until_working(server)
        server.terminate()
        assert server.wait(TIMEOUT) == 0
        for result in [write.result, lambda: drain(unread)]:
            with pytest.raises(flight.FlightUnavailableError):
                result()
    assert server.log.read_text().splitlines()[3].endswith(" stopped")
    assert lake.rows("FROM t") == []


@pytest.mark.parametrize("then", ["pass", f"cursor.execute('{SLOW}')", f"cursor.execute('{ENDLESS}').fetchone()"])
def test_a_client_that_is_killed_frees_its_session_its_transaction_and_its_query(lake, then):
    server = lake.serve("--max-sessions", 1)
    program = f"""if True:
        import time
        from adbc_driver_flightsql import dbapi
        cursor = dbapi.connect("grpc://127.0.0.1:{server.flight_port}").cursor()
        cursor.execute("INSERT INTO t VALUES (1)")
        print("ready", flush=True)
        {then}
        time.sleep(600)"""

    def is_admitted():
        with Wire(server) as other:
            return other.greeting[-1] == "Z:I"

    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as client:
        try:
            assert client.stdout.readline() == "ready\n"
            time.sleep(1)
            assert not is_admitted()
        finally:
            client.kill()
    wait_until(is_admitted, 10)
    assert lake.rows("FROM t") == []


def test_two_servers_never_share_a_port(lake):
    address = f"127.0.0.1:{lake.serve().flight_port}"
    errors = lake.run("serve", "--http", "127.0.0.1:0", "--flight", address, code=1).stderr
    assert errors.startswith(f"error: cannot listen on {address}")


def test_a_server_goes_on_without_flight_if_the_default_port_is_taken(lake):
    with socket.socket() as holder:
        # If this fails, the port is taken all the same.
        succeeds(lambda: (holder.bind(("127.0.0.1", 8815)), holder.listen()), OSError)
        server = lake.start("serve", "--http", "127.0.0.1:0", "--postgres", "127.0.0.1:0", stderr=subprocess.PIPE)
        assert "warning cannot listen on 127.0.0.1:8815" in server.stderr.readline()
        assert "PostgreSQL's protocol on" in server.stderr.readline()
        assert "listening on" in server.stderr.readline()


def test_other_commands_do_not_load_grpc(lake):
    loaded = lake.run("sql", "-c", "SELECT 1", env=os.environ | {"LD_DEBUG": "files"}).stderr
    assert "libduckdb" in loaded and "grpc" not in loaded and "libarrow" not in loaded
