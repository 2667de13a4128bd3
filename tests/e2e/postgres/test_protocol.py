"""PostgreSQL's protocol, message by message."""

import socket
import struct
import time

import pytest

from support.clients.postgres import (
    ENDLESS,
    FLUSH,
    SLOW,
    SYNC,
    Wire,
    bind,
    connect,
    execute,
    message,
    parse,
    query,
    rows,
    served,
    text,
)
from support.harness import wait_until
from support.limits import limit


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("protocol"), "CREATE DATABASE sales") as server:
        yield server


@pytest.fixture
def wire(server):
    with Wire(server) as wire:
        wire.ask(query("CREATE OR REPLACE TABLE t (id INT PRIMARY KEY)"))
        yield wire


def ids(server):
    with connect(server) as connection:
        return [id for (id,) in rows(connection, "SELECT id FROM t ORDER BY id")]


def insert(id):
    return parse("INSERT INTO t VALUES ($1)") + bind(id) + execute()


def test_a_session_starts_with_its_settings_and_a_key(server):
    with Wire(server, application_name="mine", options="-c TimeZone=Asia/Tokyo") as wire:
        assert (wire.greeting[:2], wire.greeting[-1]) == (["R", "K"], "Z:I")
        told = {"S:application_name=mine", "S:TimeZone=Asia/Tokyo", "S:client_encoding=UTF8", "S:integer_datetimes=on"}
        assert told <= set(wire.greeting)
        assert wire.ask(query("SET TIME ZONE 'UTC'")) == ["C:SET", "S:TimeZone=UTC", "Z:I"]
        assert wire.ask(query("RESET ALL")) == ["C:RESET", "S:TimeZone=Asia/Tokyo", "Z:I"]


def test_a_database_of_the_lake_is_the_schema_to_start_in(server):
    with Wire(server, database="sales") as wire:
        assert wire.ask(query("SELECT current_schema()"))[1] == "D:sales"
    with Wire(server, database="salse") as wire:
        assert wire.greeting[-1] == "E:3D000" and "connect to moulin" in wire.fields["M"]


def test_a_newer_version_is_negotiated_down_and_an_older_is_refused(server):
    with Wire(server, version=(3 << 16) + 2, **{"_pq_.new": "1"}) as wire:
        assert (wire.greeting[0], wire.greeting[-1]) == ("v", "Z:I")
    with Wire(server, version=2 << 16) as wire:
        assert wire.greeting == ["E:0A000"]


def test_each_statement_has_its_tag(wire):
    for sql, tag in {
        "INSERT INTO t VALUES (1), (2)": "INSERT 0 2",
        "WITH x AS (SELECT 3) INSERT INTO t FROM x": "INSERT 0 1",
        "UPDATE t SET id = 4 WHERE id = 3": "UPDATE 1",
        "DELETE FROM t WHERE id = 4 RETURNING id": "DELETE 1",
        "MERGE INTO t USING (SELECT 5 AS id) s USING (id) WHEN NOT MATCHED THEN INSERT": "MERGE 1",
        "FROM t": "SELECT 3",
        "CREATE OR REPLACE TABLE u AS FROM t": "SELECT 3",
        "create or replace view v as from t": "CREATE VIEW",
        "TRUNCATE u": "TRUNCATE TABLE",
        "SHOW DateStyle": "SHOW",
        "/* nothing */ DROP TABLE u": "DROP TABLE",
    }.items():
        assert wire.ask(query(sql))[-2:] == [f"C:{tag}", "Z:I"], sql
    assert wire.ask(query(" ; -- none")) == ["I", "Z:I"]
    assert wire.ask(parse(""), bind(), message("D", b"P\0"), execute(), SYNC) == ["1", "2", "n", "I", "Z:I"]


def test_the_statements_of_one_query_are_one_transaction(server, wire):
    failing = "INSERT INTO t VALUES (1); SELECT nope; INSERT INTO t VALUES (2)"
    assert wire.ask(query(failing)) == ["C:INSERT 0 1", "E:42703", "Z:I"]
    assert ids(server) == []
    wire.ask(query("INSERT INTO t VALUES (1); COMMIT; INSERT INTO t VALUES (2); SELECT nope"))
    assert ids(server) == [1]
    assert wire.ask(query("INSERT INTO t VALUES (3); OPTIMIZE t; INSERT INTO t VALUES (4)"))[-2] == "C:INSERT 0 1"
    assert ids(server) == [1, 3, 4]


def test_a_pipeline_commits_at_its_sync_and_skips_all_after_an_error(server, wire):
    answers = wire.ask(insert(b"1"), insert(b"one"), insert(b"2"), SYNC)
    assert answers == ["1", "2", "C:INSERT 0 1", "1", "E:22P02", "Z:I"]
    assert ids(server) == []
    assert wire.ask(insert(b"1"), FLUSH, until="C")[-1] == "C:INSERT 0 1"
    assert ids(server) == []
    assert wire.ask(SYNC) == ["Z:I"]
    assert ids(server) == [1]


def test_a_transaction_has_postgresqls_states(server, wire):
    for sql, answers in [
        ("COMMIT", ["N:25P01", "C:COMMIT", "Z:I"]),
        ("BEGIN", ["C:BEGIN", "Z:T"]),
        ("BEGIN", ["N:25001", "C:BEGIN", "Z:T"]),
        ("INSERT INTO t VALUES (1)", ["C:INSERT 0 1", "Z:T"]),
        ("OPTIMIZE t", ["E:25001", "Z:E"]),
        ("SELECT 1", ["E:25P02", "Z:E"]),
        ("SET application_name = 'x'", ["E:25P02", "Z:E"]),
        ("COMMIT", ["C:ROLLBACK", "Z:I"]),
        ("BEGIN READ ONLY", ["C:BEGIN", "Z:T"]),
        ("INSERT INTO t VALUES (2)", ["E:25006", "Z:E"]),
        ("ROLLBACK", ["C:ROLLBACK", "Z:I"]),
        ("START TRANSACTION ISOLATION LEVEL REPEATABLE READ", ["C:BEGIN", "Z:T"]),
        ("INSERT INTO t VALUES (3)", ["C:INSERT 0 1", "Z:T"]),
        ("COMMIT AND CHAIN", ["C:COMMIT", "Z:T"]),
        ("ABORT", ["C:ROLLBACK", "Z:I"]),
    ]:
        assert wire.ask(query(sql)) == answers, sql
    assert ids(server) == [3]


def test_a_setting_ends_with_a_rollback_or_if_it_is_local(wire):
    wire.ask(query("SET application_name = kept; BEGIN; SET LOCAL application_name = 'local'; COMMIT"))
    wire.ask(query("BEGIN; SET application_name TO undone; ROLLBACK"))
    assert wire.ask(query("SHOW application_name"))[1] == "D:kept"
    assert wire.ask(query("CREATE TEMP TABLE mine (x INT)"))[0] == "C:CREATE TABLE"
    assert wire.ask(query("DISCARD ALL")) == ["C:DISCARD ALL", "S:application_name", "Z:I"]
    assert wire.ask(query("FROM mine"))[0] == "E:42P01"


SETTING_STEPS = [
    ("BEGIN; SET a.b = 1; SAVEPOINT s; SET a.b = 2; SAVEPOINT t; SET a.b = 3; ROLLBACK TO t", "2"),
    ("SET LOCAL a.b = 4; RELEASE t; ROLLBACK TO s", "1"),
    ("SET LOCAL a.b = 5; SAVEPOINT t; SET a.b = 6; ROLLBACK TO t", "5"),
    ("COMMIT", "1"),
    ("BEGIN; SELECT set_config('a.b', '7', false); ROLLBACK", "1"),
    ("BEGIN; RESET ALL; ROLLBACK", "1"),
    ("BEGIN; SAVEPOINT s; SET a.b = 8; RELEASE s; COMMIT", "8"),
]


def test_settings_follow_savepoints(wire):
    for sql, value in SETTING_STEPS:
        wire.ask(query(sql))
        assert wire.ask(query("SHOW a.b"))[1] == f"D:{value}", sql


def test_a_rollback_undoes_a_use(wire):
    wire.ask(query("CREATE DATABASE shop"))
    for end, database in [("ROLLBACK", "main"), ("ROLLBACK TO s; COMMIT", "main"), ("COMMIT", "shop")]:
        wire.ask(query(f"BEGIN; SAVEPOINT s; USE shop; {end}"))
        assert wire.ask(query("SELECT current_schema()"))[1] == f"D:{database}"


def test_a_session_may_set_its_own_limits_on_being_idle(lake):
    server = lake.serve()
    with Wire(server) as idle, Wire(server) as in_transaction, Wire(server) as outside:
        outside.ask(query("SET idle_in_transaction_session_timeout = 1"))
        idle.ask(query("SET idle_session_timeout = '200ms'"))
        in_transaction.ask(query("BEGIN; SET idle_in_transaction_session_timeout = '200ms'"))
        assert (idle.ask(), in_transaction.ask()) == (["E:57P05"], ["E:25P03"])
        assert outside.ask(query("SELECT 1"))[1] == "D:1"


def test_a_rollback_to_a_savepoint_closes_the_cursors_made_since(wire):
    declare = "DECLARE {} CURSOR FOR FROM t".format
    wire.ask(query(f"BEGIN; INSERT INTO t VALUES (1); SAVEPOINT s; {declare('kept')}; RELEASE s; SAVEPOINT t"))
    wire.ask(query(f"UPDATE t SET id = 2; {declare('undone')}; ROLLBACK TO t"))
    assert wire.ask(query("FETCH kept"))[1] == "D:1"
    assert wire.ask(query("FETCH undone"))[0] == "E:34000"


def test_a_rollback_tells_what_it_cannot_undo(wire):
    assert wire.ask(query("BEGIN; OPTIMIZE t; ROLLBACK"))[-3:] == ["N:25001", "C:ROLLBACK", "Z:I"]
    assert wire.fields["M"] == "OPTIMIZE commits by itself, so it is not rolled back"
    assert wire.ask(query("BEGIN; ROLLBACK")) == ["C:BEGIN", "C:ROLLBACK", "Z:I"]


def test_portals_give_their_rows_in_turns(wire):
    wire.ask(query("BEGIN"))
    wire.ask(parse("SELECT range + $1 FROM range(3)", "s"), SYNC)
    wire.ask(bind(b"10", portal="a", statement="s"), bind(b"20", portal="b", statement="s"), SYNC)
    assert wire.ask(execute("a", 2), execute("b", 1), SYNC) == ["D:10", "D:11", "s", "D:20", "s", "Z:T"]
    assert wire.ask(execute("a", 2), execute("b"), SYNC) == ["D:12", "C:SELECT 1", "D:21", "D:22", "C:SELECT 2", "Z:T"]
    wire.ask(query("COMMIT"))
    assert wire.ask(execute("a"), SYNC) == ["E:34000", "Z:I"]


def test_the_first_rows_of_an_endless_query_come_at_once_and_leave_the_transaction_sound(server, wire):
    assert wire.ask(parse(ENDLESS), bind(), execute(rows=1), SYNC) == ["1", "2", "D:0", "s", "Z:I"]
    wire.ask(query("BEGIN; INSERT INTO t VALUES (1)"))
    assert wire.ask(parse(ENDLESS), bind(), execute(rows=2), SYNC)[2:] == ["D:0", "D:1", "s", "Z:T"]
    assert wire.ask(query("COMMIT")) == ["C:COMMIT", "Z:I"]
    assert ids(server) == [1]


def test_a_write_with_a_limit_on_its_rows_is_done_whole(server, wire):
    answers = wire.ask(parse("INSERT INTO t FROM range(3) RETURNING id"), bind(), execute(rows=1), SYNC)
    assert answers[2:] == ["D:0", "C:INSERT 0 3", "Z:I"]
    assert ids(server) == [0, 1, 2]


@pytest.mark.parametrize(
    "messages, state",
    [
        (parse("SELECT 1; SELECT 2"), "42601"),
        (parse("SELECT 1", "s") + parse("SELECT 2", "s"), "42P05"),
        (bind(statement="none"), "26000"),
        (parse("SELECT $1") + bind(), "08P01"),
        (parse("SELECT $1", types=[23]) + bind(b"\1", binary=True), "22P03"),
        (parse("SELECT $1", types=[25]) + bind(b"\xff"), "22021"),
        (parse("SELECT $1", types=[21]) + bind(b"70000"), "22003"),
        (parse("SELECT $70000"), "42000"),
        (message("P", b"no end"), "08P01"),
        (message("B", text("", "") + b"\0\0\0\1\x7f\xff\xff\xff"), "08P01"),
        (message("D", b"X\0"), "08P01"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_fails_its_batch_and_no_more(wire, messages, state):
    assert wire.ask(messages, SYNC)[-2:] == [f"E:{state}", "Z:I"]
    assert wire.ask(query("SELECT 1"))[1] == "D:1"


@pytest.mark.parametrize(
    "data, state",
    [
        (b"Q" + struct.pack("!i", limit("`--max-message-size`") + 5), "54000"),
        (b"Q\0\0\0\3", "08P01"),
        (message("?"), "08P01"),
    ],
    ids=["long", "short", "unknown"],
)
def test_a_message_that_cannot_be_ends_the_connection_at_once(wire, data, state):
    assert wire.ask(data) == [f"E:{state}"] and wire.fields["S"] == "FATAL"


@pytest.mark.parametrize("data", [b"GET / HTTP/1.1\r\n\r\n", struct.pack("!i", limit("A message of a login") + 1)])
def test_what_is_no_first_message_is_refused(server, data):
    with Wire(server, starts=False) as wire:
        assert wire.ask(data) == ["E:08P01"]


def test_a_connection_keeps_only_so_many_statements_and_portals(wire):
    most = limit("Prepared statements of a connection")
    for first in range(0, most, 1000):
        assert set(wire.ask(*(parse("", f"s{first + i}") for i in range(1000)), SYNC)) == {"1", "Z:I"}
    assert wire.ask(parse("", "more"), SYNC) == ["E:54000", "Z:I"]
    most = limit("Cursors and portals of a connection")
    answers = wire.ask(*(bind(portal=f"p{i}", statement="s0") for i in range(most + 1)), SYNC)
    assert answers == ["2"] * most + ["E:54000", "Z:I"]
    assert wire.ask(query("DEALLOCATE ALL")) == ["C:DEALLOCATE ALL", "Z:I"]
    assert wire.ask(parse("", "more"), SYNC) == ["1", "Z:I"]


def test_a_cancel_needs_the_sessions_key(server, wire):
    def cancel(key):
        with Wire(server, starts=False) as other:
            assert other.ask(struct.pack("!ii", 16, 80877102) + key) == []

    wire.socket.sendall(query(SLOW))
    time.sleep(0.2)
    cancel(wire.key[:4] + bytes(4))
    wire.socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        wire.socket.recv(1, socket.MSG_PEEK)
    wire.socket.settimeout(60)
    cancel(wire.key)
    assert wire.ask()[-2:] == ["E:57014", "Z:I"]
    cancel(wire.key)
    assert wire.ask(query("SELECT 1"))[1] == "D:1"


def test_a_statement_ends_at_the_sessions_time_limit(wire):
    wire.ask(query("SET statement_timeout = '200ms'"))
    assert wire.ask(query(SLOW))[-2:] == ["E:57014", "Z:I"] and "statement timeout" in wire.fields["M"]


def test_a_copy_that_is_given_up_or_cut_off_loads_nothing(server, wire):
    assert wire.ask(query("COPY t FROM STDIN")) == ["G"]
    assert wire.ask(message("d", b"1\n2\n"), message("f", text("no more"))) == ["E:57014", "Z:I"]
    assert wire.ask(parse("COPY t FROM STDIN"), bind(), execute(), SYNC) == ["1", "2", "G"]
    assert wire.ask(message("d", b"1"), message("d", b"0\n"), message("c"), SYNC) == ["C:COPY 1", "Z:I"]
    with Wire(server) as other:
        other.ask(query("COPY t FROM STDIN"))
        other.socket.sendall(message("d", b"3\n"))
    assert ids(server) == [10]


def test_a_client_that_dies_frees_its_session_its_transaction_and_its_query(lake):
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY)")
    server = lake.serve("--max-sessions", 1)

    def is_admitted():
        with Wire(server) as next_one:
            return next_one.greeting[-1] == "Z:I"

    for last_words in (query(SLOW), query(ENDLESS), parse(ENDLESS) + bind() + execute(rows=1) + SYNC, b""):
        with Wire(server) as dying:
            assert dying.ask(query("BEGIN; INSERT INTO t VALUES (1)"))[-1] == "Z:T"
            dying.socket.sendall(last_words)
            with Wire(server) as refused:
                assert refused.greeting[-1] == "E:53300"
        wait_until(is_admitted, 10)
        time.sleep(0.1)
    assert lake.rows("FROM t") == []


def test_clients_that_are_silent_or_are_there_at_a_stop_are_told_why_they_are_closed(lake):
    server = lake.serve("--idle-timeout", "1s", "--request-timeout", "500ms")
    with Wire(server) as idle, Wire(server) as in_transaction, Wire(server, starts=False) as mute:
        in_transaction.ask(query("BEGIN"))
        assert (idle.ask(), in_transaction.ask(), mute.ask()) == (["E:57P05"], ["E:25P03"], ["E:57014"])
    with Wire(server) as busy:
        busy.socket.sendall(query(SLOW))
        time.sleep(0.2)
        server.terminate()
        assert busy.ask()[-1] == "E:57P01"
    assert server.wait(30) == 0


def test_a_port_that_is_taken_is_an_error(lake):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        errors = lake.run("serve", "--http=127.0.0.1:0", "--flight=127.0.0.1:0", "--postgres", address, code=1).stderr
    assert f"cannot listen on {address}" in errors and "--postgres" in errors
