"""`moulin sql --server`, and the options that it shares with `tail`."""

import os
import signal
import socket
import subprocess

import pytest

from support.clients.flight import ENDLESS, SLOW, make_certificate
from support.harness import BINLOG, MOULIN, TIMEOUT, drop_file
from support.terminal import END_OF_INPUT, INTERRUPT, Terminal

WRITER, READER = "w" * 32, "r" * 32
SCRIPT = """
CREATE DATABASE d; USE d; SET TimeZone = 'Asia/Tokyo';
CREATE TABLE t (id INT PRIMARY KEY, v STRING, doc JSON);
INSERT INTO t VALUES (1, '冰, "x"', '{{"a": 1}}'), (2, '', NULL);
BEGIN; DELETE FROM t; FROM t; ROLLBACK;
FROM t ORDER BY id;
SELECT to_timestamp(0) AS zoned, 9.50 AS price, 170141183460469231731687303715884105727 AS huge, 'nan'::DOUBLE AS odd,
       {{'a': [1, NULL]}} AS nested, '\\xFF'::BLOB AS bytes, INTERVAL 3 DAY AS span, 1 AS odd;
CREATE VOLUME v LOCATION '{inbox}'; COPY INTO t FROM VOLUME v USING CSV; OPTIMIZE t; SHOW CREATE TABLE t;
FROM range(30000);
BEGIN; INSERT INTO t (id) VALUES (9)
"""


def address(server):
    return f"127.0.0.1:{server.flight_port}"


def remote(folder, *arguments, token=None):
    """Runs the program with no lake."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MOULIN_")}
    environment |= {"MOULIN_TOKEN": token} if token else {}
    options = {"cwd": folder, "env": environment, "capture_output": True, "text": True, "timeout": TIMEOUT}
    done = subprocess.run([MOULIN, *arguments], input="", **options)
    assert not (folder / "lake").exists()
    return done.returncode, done.stdout, done.stderr


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return tmp_path / "elsewhere"


@pytest.mark.parametrize(
    ("form", "ending", "code"),
    [("table", "", 0), ("csv", ";\n  ALTER TABLE t FROB; SELECT 1", 1), ("jsonl", "; SELECT 'x'::INT", 1)],
)
def test_all_that_is_printed_is_as_it_is_locally(lake, make_lake, inbox, elsewhere, form, ending, code):
    drop_file(inbox, "a.csv", "id,v\n3,c\n")
    call = ("sql", "--format", form, "-c", SCRIPT.format(inbox=inbox) + ending)
    local = make_lake("local").run(*call, code=code)
    server = lake.serve("--allow-root", inbox)
    assert remote(elsewhere, *call, "--server", f"grpc://{address(server)}") == (code, local.stdout, local.stderr)
    assert lake.rows("SELECT id FROM d.t ORDER BY id") == [(1,), (2,), (3,)]


def test_an_interrupt_cancels_the_statement_and_the_shell_goes_on(lake):
    lake.rows("CREATE TABLE t (n DECIMAL(20))")
    terminal = Terminal(lake, "sql", "--format", "jsonl", "--server", address(lake.serve()))
    terminal.enter("BEGIN;\n")
    terminal.enter(f"INSERT INTO t {SLOW};\n", prompt="moulin*> ")
    terminal.expect("<==>")
    terminal.press(INTERRUPT)
    terminal.expect("error: interrupted")
    terminal.enter("ROLLBACK; SELECT count(*) AS n FROM t;\n", prompt="moulin*> ")
    terminal.expect('{"n":0}')
    terminal.enter(END_OF_INPUT)
    assert terminal.process.wait(TIMEOUT) == 0


@pytest.mark.parametrize(("end", "code", "said"), [("close", 141, ""), ("signal", 1, "error: interrupted\n")])
def test_a_long_result_ends_as_it_does_locally(lake, end, code, said):
    call = ("sql", "--format", "csv", "-c", ENDLESS, "--server", address(lake.serve()))
    process = lake.start(*call, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdout.readline() == "n\n"
    process.stdout.close() if end == "close" else process.send_signal(signal.SIGINT)
    assert (process.wait(TIMEOUT), process.stderr.read()) == (code, said)


def test_tokens_and_tls(lake, tmp_path, elsewhere, monkeypatch):
    lake.rows(f"CREATE TABLE t (n INT) WITH ({BINLOG}); CREATE STREAM s ON t")
    certificate, key = make_certificate(tmp_path)
    monkeypatch.setenv("MOULIN_TOKENS", f"read-write:{WRITER}\nread-only:{READER}")
    server = lake.serve("--tls-cert", certificate, "--tls-key", key)
    url = ("--server", f"grpc+tls://{address(server)}")
    trusting = (*url, "--ca-file", certificate)
    insert = ("sql", "-c", "INSERT INTO t VALUES (1)")
    for options, token, message in [
        (trusting, None, "MOULIN_TOKEN"),
        (trusting, "x" * 32, "MOULIN_TOKEN"),
        (trusting, f"{WRITER}\n{READER}", "one word"),
        (trusting, READER, "read-only"),
        (url, WRITER, "cannot connect"),
        (("--server", address(server)), WRITER, "cannot connect"),
        (("--server", address(server), "--ca-file", certificate), WRITER, "grpc+tls://"),
    ]:
        code, _, errors = remote(elsewhere, *insert, *options, token=token)
        assert code == 1 and message in errors and errors.count("\n") == 1 and WRITER not in errors, errors
    (tmp_path / "token").write_text(WRITER + "\n")
    assert remote(elsewhere, *insert, *trusting, "--token-file", tmp_path / "token") == (0, "", "1 row affected\n")
    assert remote(elsewhere, "tail", "s", *trusting, token=READER)[:2] == (1, "")
    assert "INSERT" in remote(elsewhere, "tail", "s", "--peek", *trusting, token=READER)[1]
    assert lake.value("SELECT count(*) FROM s") == 1


def test_a_wrong_address_is_an_error(elsewhere):
    for url in ["http://127.0.0.1:1", "127.0.0.1", ""]:
        assert remote(elsewhere, "sql", "--server", url)[0] == 2
    assert remote(elsewhere, "sql", "--token-file", "token")[0] == 2
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, _, errors = remote(elsewhere, "sql", "--server", f"127.0.0.1:{closed.getsockname()[1]}")
    assert code == 1 and errors.startswith("error: cannot connect to grpc://127.0.0.1:")


def test_a_follower_fails_when_its_server_stops(lake):
    lake.rows(f"CREATE TABLE t (n INT) WITH ({BINLOG}); CREATE STREAM s ON t; INSERT INTO t VALUES (1)")
    server = lake.serve()
    follower = lake.start("tail", "s", "-f", "--format", "jsonl", "--server", address(server), stdout=subprocess.PIPE)
    assert "INSERT" in follower.stdout.readline()
    server.terminate()
    assert follower.wait(TIMEOUT) == 1
