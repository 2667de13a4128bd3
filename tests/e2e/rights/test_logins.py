"""Users and their passwords, at each of a server's ports."""

import base64
import concurrent.futures
import os
import time

import psycopg
import pytest
import requests
from adbc_driver_flightsql import dbapi

from support.clients import flight
from support.clients.postgres import connect, failure, rows
from support.clients.web import READER, WRITER, get
from support.harness import BINLOG, TIMEOUT, on_both_catalogs

# Its last letter can be composed in two ways.
PASSWORD = "planted: p'äss"
SET_UP = f"""CREATE TABLE open (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE TABLE closed (id INT PRIMARY KEY);
    CREATE STREAM changes ON open; INSERT INTO open VALUES (1);
    CREATE USER ann PASSWORD $${PASSWORD}$$; GRANT SELECT ON open TO ann"""


@pytest.fixture(autouse=True)
def no_tokens_but_the_tests(monkeypatch):
    monkeypatch.delenv("MOULIN_TOKENS", raising=False)


def post(server, path, **options):
    return requests.post(f"http://127.0.0.1:{server.port}{path}", timeout=TIMEOUT, **options)


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def refusal(server, user, password, **more):
    with pytest.raises(psycopg.OperationalError) as caught:
        connect(server, user, password, **more)
    return str(caught.value)


@on_both_catalogs
def test_one_user_has_the_same_grants_at_every_port(lake):
    lake.rows(SET_UP)
    server, login = lake.serve(), basic("ann", PASSWORD)
    with connect(server, "ann", PASSWORD, require_auth="scram-sha-256") as connection:
        assert rows(connection, "SELECT current_user, id FROM open") == [("ann", 1)]
        assert failure(connection, "FROM closed").sqlstate == "42501"

    with flight.connect(server, options={"username": "ann", "password": PASSWORD}, autocommit=True) as connection:
        assert flight.rows(connection, "FROM open") == [(1,)]
        assert "closed" not in str(connection.adbc_get_objects().read_all().to_pylist())
        for refused in (
            lambda c: c.execute("FROM closed"),
            lambda c: c.adbc_ingest("open", c.execute("FROM open").fetch_arrow_table(), "append"),
        ):
            with connection.cursor() as cursor, pytest.raises(dbapi.Error, match="permission denied"):
                refused(cursor)

    remote = ("--server", f"127.0.0.1:{server.flight_port}", "--user", "ann")
    environment = os.environ | {"MOULIN_PASSWORD": PASSWORD}
    assert lake.run("sql", *remote, "--format", "csv", "-c", "SHOW TABLES", env=environment).stdout == "name\nopen\n"
    assert "permission denied" in lake.run("tail", *remote, "--peek", "changes", env=environment, code=1).stderr

    tables = "/v1/namespaces/main/tables"
    assert [table["name"] for table in get(server, tables, headers=login).json()["identifiers"]] == ["open"]
    assert [get(server, f"{tables}/{name}", headers=login).status_code for name in ("open", "closed")] == [200, 403]
    assert [
        post(server, "/dashboard/sql", data=f"FROM {x}", headers=login).status_code for x in ("open", "closed")
    ] == [200, 403]
    metrics = get(server, "/metrics", headers=login).text
    assert 'table="open"' in metrics and 'closed"' not in metrics and 'changes"' not in metrics
    assert post(server, "/optimizer/poll", json={}, headers=login).status_code == 403
    assert get(server, "/metrics").status_code == 401


def test_loopback_is_open_until_there_is_a_user(lake):
    server = lake.serve()
    with connect(server) as first:
        first.execute("CREATE ROLE staff")
        assert get(server, "/metrics").status_code == 200
        first.execute("CREATE USER ann PASSWORD 'a'")
        assert get(server, "/metrics").status_code == 401 and "no password supplied" in refusal(server, "ann", None)
        first.execute("DROP USER ann")
    assert get(server, "/metrics").status_code == 200


def test_a_server_on_the_network_needs_users_and_stays_closed_without_them(lake):
    # It is not taken for a loopback address, though it is one.
    assert "tokens or users" in lake.run("serve", "--postgres=127.1:0", code=1).stderr
    lake.rows("CREATE USER ann PASSWORD 'a'")
    server = lake.serve("--postgres", "127.1:0")
    lake.rows("DROP USER ann")
    assert "authentication failed" in refusal(server, "ann", "a") and get(server, "/metrics").status_code == 401


def test_tokens_are_passwords_under_any_name_and_keep_their_rights(lake, monkeypatch):
    lake.rows(SET_UP)
    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER},read-write:{WRITER}")
    server = lake.serve()
    with connect(server, "ann", WRITER) as writer, connect(server, "grafana", READER) as reader:
        writer.execute("INSERT INTO closed VALUES (7); CREATE USER bob PASSWORD 'b'")
        assert rows(reader, "FROM closed") == [(7,)]
        for sql in (
            "DELETE FROM closed",
            "GRANT admin TO ann",
            "ALTER USER ann PASSWORD 'x'",
            "COPY closed FROM STDIN",
        ):
            assert failure(reader, sql).sqlstate == "42501"
        assert rows(reader, "SELECT DISTINCT user_name FROM information_schema.query_history") == [("token:read-only",)]


def test_tls_is_required_once_it_is_set_up_and_a_login_is_bound_to_it(lake, tmp_path):
    lake.rows(SET_UP)
    certificate, key = flight.make_certificate(tmp_path)
    server = lake.serve("--tls-cert", certificate, "--tls-key", key)
    verified = {"sslmode": "verify-full", "sslrootcert": certificate}
    for binding in ("require", "disable"):
        with connect(server, "ann", PASSWORD, channel_binding=binding, **verified) as connection:
            assert len(rows(connection, "SELECT repeat('x', 1000), %s FROM range(5000)", ["y" * 1000])) == 5000
            assert len(rows(connection, "SELECT %s", ["y" * 3_000_000])[0][0]) == 3_000_000
    assert "only connections with TLS" in refusal(server, "ann", PASSWORD, sslmode="disable")


def test_a_user_changes_its_password_which_ends_its_tokens(lake):
    lake.rows(SET_UP)
    server = lake.serve()
    form = {"grant_type": "client_credentials", "client_id": "ann", "client_secret": PASSWORD}
    bearer = {"Authorization": "Bearer " + post(server, "/v1/oauth/tokens", data=form).json()["access_token"]}
    assert get(server, "/v1/namespaces", headers=bearer).json()["namespaces"] == [["main"]]
    with connect(server, "ANN", PASSWORD.replace("ä", "a\u0308")) as connection:
        verifier = connection.pgconn.encrypt_password(b"new", b"ann", b"scram-sha-256").decode()
        connection.execute(f"ALTER USER ann PASSWORD '{verifier}'")
    assert get(server, "/v1/namespaces", headers=bearer).status_code == 401
    assert post(server, "/v1/oauth/tokens", data=form).json()["error"] == "invalid_client"
    assert get(server, "/metrics", headers=basic("ann", PASSWORD)).status_code == 401
    connect(server, "ann", "new").close()


def test_failed_logins_take_turns_and_do_not_tell_who_exists(lake):
    lake.rows(SET_UP)
    server = lake.serve()
    start = time.monotonic()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        messages = set(pool.map(lambda user: refusal(server, user, "wrong"), ["ann", "ann", "ann", "nobody"]))
    assert time.monotonic() - start >= 1.5 and len(messages) == 1


def test_a_password_is_nowhere_but_as_a_verifier(lake):
    lake.rows(SET_UP)
    server = lake.serve()
    shown = []
    with connect(server, "ann", PASSWORD) as connection:
        for rest in (
            "PASSWORD planted",
            "IDENTIFIED BY 'planted'",
            "PASSWORD 'planted",
            "PASSWORD 'a'planted'",
            "'planted'",
        ):
            shown += [
                str(failure(connection, f"{start} {rest}"))
                for start in ("ALTER USER ann", "CREATE OR REPLACE USER bob")
            ]
            shown.append(lake.error(f"CREATE USER bob {rest}"))
        shown.append(str(failure(connection, "ALTRE USER ann PASSWORD 'planted'")))
        connection.execute("ALTER USER ann PASSWORD 'planted'")
        shown += [str(rows(connection, f"FROM {table}")) for table in ("pg_roles", "pg_user")]
    server.terminate()
    server.wait(TIMEOUT)
    shown += [str(lake.rows("FROM information_schema.query_history; SHOW USERS; SHOW GRANTS")), server.log.read_text()]
    assert [text for text in shown if "planted" in text or "SCRAM-SHA-256$" in text] == []
    stored = b"".join(path.read_bytes() for path in lake.path.rglob("*") if path.is_file())
    assert b"planted" not in stored and b"SCRAM-SHA-256$4096:" in stored
