"""Who may use `moulin serve`, and how much: addresses, origins, tokens, TLS and limits."""

import base64
import contextlib
import http.client
import json
import select
import socket
import ssl
import subprocess

import pyarrow as pa
import pytest

from support.clients.flight import connect, make_certificate, rows
from support.harness import TIMEOUT, wait_until
from support.locks import lock_held

READER, WRITER = "reader-4f1c9a7e2b6d8035", "writer-9d2e7b1a5c3f6048"
NAMESPACES = "/v1/namespaces"
NEW = json.dumps({"namespace": ["sales"]})
ANY_PORTS = ("--http", "127.0.0.1:0", "--flight", "127.0.0.1:0", "--postgres", "127.0.0.1:0")


@pytest.fixture(autouse=True)
def no_tokens_but_the_tests(monkeypatch):
    monkeypatch.delenv("MOULIN_TOKENS", raising=False)


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens").write_text(f"# Dashboards\nread-only:{READER}\r\n\nread-write: {WRITER}\n")
    return ("--token-file", tmp_path / "tokens")


@pytest.fixture
def tls(tmp_path):
    certificate, key = make_certificate(tmp_path)
    return ("--tls-cert", certificate, "--tls-key", key)


def status_of(response):
    """An error must have Iceberg's body."""
    body = response.read()
    if response.status >= 400:
        error = json.loads(body)["error"]
        assert error["code"] == response.status and error["type"] and error["message"]
    return response.status


def ask(server, path=NAMESPACES, body=None, headers=(), token=None, trust=None):
    kind, options = (http.client.HTTPSConnection, {"context": trust}) if trust else (http.client.HTTPConnection, {})
    headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
    with contextlib.closing(kind("127.0.0.1", server.port, timeout=TIMEOUT, **options)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        return status_of(connection.getresponse())


def send(server, data):
    client = socket.create_connection(("127.0.0.1", server.port), TIMEOUT)
    client.sendall(data)
    return client


def answer_to(client):
    with client, http.client.HTTPResponse(client) as response:
        response.begin()
        return status_of(response)


def databases(lake):
    return [row[0] for row in lake.rows("SHOW DATABASES")]


@pytest.mark.parametrize("option", ["--http", "--flight"])
def test_an_address_not_known_as_loopback_needs_tokens(lake, option):
    # The system reads 127.1 as 127.0.0.1, so nothing is exposed whatever the server does.
    ports = dict(zip(ANY_PORTS[::2], ANY_PORTS[1::2], strict=True)) | {option: "127.1:0"}
    error = lake.run("serve", *(f"{name}={value}" for name, value in ports.items()), code=1).stderr
    assert "127.1:0 is not a loopback address" in error and "--token-file" in error


def test_tokens_allow_such_an_address(lake, tokens):
    server = lake.start(
        "serve", "--http=127.1:0", "--flight=127.0.0.1:0", "--postgres=127.0.0.1:0", *tokens, stderr=subprocess.PIPE
    )
    assert any("listening on http://127.1:" in line for line in server.stderr)


def test_a_web_page_cannot_drive_the_server(lake):
    server = lake.serve()
    own = f"127.0.0.1:{server.port}"
    for headers in [
        {"Host": "page.example"},
        {"Host": f"localhost.page.example:{server.port}", "Origin": f"http://localhost.page.example:{server.port}"},
        {"Origin": "http://page.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        assert ask(server, body=NEW, headers=headers | {"Content-Type": "text/plain"}) == 403, headers
        assert ask(server, headers=headers) == 403, headers
    assert databases(lake) == ["main"]
    for headers in [{"Host": "LOCALHOST"}, {"Host": "[::1]:80"}, {"Origin": f"http://{own}"}]:
        assert ask(server, headers=headers) == 200, headers


def test_the_body_of_a_refused_request_is_not_read_as_another(lake):
    server = lake.serve()
    inner = f"POST {NAMESPACES} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(NEW)}\r\n\r\n{NEW}"
    for header in ["Origin: http://page.example", "Cookie: " + "c" * 9000]:
        with send(server, f"POST /v1/config HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n{inner}".encode()) as client:
            client.shutdown(socket.SHUT_WR)
            assert client.makefile("rb").read().count(b"HTTP/1.1 ") == 1
    assert databases(lake) == ["main"]


def test_every_endpoint_but_healthz_and_the_login_page_needs_a_token(lake, tokens):
    server = lake.serve(*tokens)
    assert ask(server, "/healthz") == 200
    for path in [
        "/v1/config",
        NAMESPACES,
        "/dashboard/visitor",
        "/dashboard/app.js/../visitor",
        "/metrics",
        "/healthz/../v1/config",
    ]:
        for token in [None, "wrong", WRITER[:-1], WRITER + "0", WRITER.upper()]:
            assert ask(server, path, token=token) == 401, (path, token)
    assert ask(server, "/healthz", NEW) == 401
    for value in ["Bearer", "Basic", "Basic !!!!", "Basic =", "Basic A", WRITER, f"Digest {WRITER}"]:
        assert ask(server, headers={"Authorization": value}) == 401, value
    login = base64.b64encode(f"anyone:{READER}".encode()).decode()
    for value in [f"bearer {READER}", f"Basic {login}", f"Basic {login.rstrip('=')}"]:
        assert ask(server, headers={"Authorization": value}) == 200, value

    assert ask(server, body=NEW, token=READER) == 403
    assert ask(server, body=NEW, token=WRITER, headers={"Origin": "http://page.example"}) == 403
    assert databases(lake) == ["main"]
    assert ask(server, body=NEW, token=WRITER, headers={"Host": "lake.example"}) == 200
    assert databases(lake) == ["main", "sales"]
    assert READER not in server.log.read_text() and WRITER not in server.log.read_text()


def test_tokens_come_from_the_environment_too(lake, monkeypatch):
    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER},read-write:{WRITER}")
    server = lake.serve()
    assert [ask(server, body=NEW, token=token) for token in (None, READER, WRITER)] == [401, 403, 200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no token"),
        ("# none yet", "holds no token"),
        (WRITER, "entry 1 must be"),
        (f"read-only:{READER}\nadmin:{WRITER}", "entry 2 must be"),
        ("read-write:short", "16 or more"),
        (f"read-write:{WRITER} # the loader's", "without spaces"),
        (f"read-only:{WRITER}\nread-write:{WRITER}", "entry 2 repeats"),
    ],
)
def test_a_wrong_list_of_tokens_stops_the_server_and_is_not_shown(lake, tmp_path, text, message):
    (tmp_path / "tokens").write_text(text)
    error = lake.run("serve", *ANY_PORTS, "--token-file", tmp_path / "tokens", code=1).stderr
    assert message in error and WRITER not in error and READER not in error


def test_the_servers_secrets_may_not_lie_under_a_root(lake, tokens, tls, tmp_path):
    for options in (tokens, tls):
        error = lake.run("serve", *ANY_PORTS, *options, "--allow-root", tmp_path, code=1).stderr
        assert f"{options[-1]} is under an --allow-root" in error


def test_tls_covers_both_ports(lake, tokens, tls):
    server = lake.serve(
        *tokens,
        *tls,
    )
    trust = ssl.create_default_context(cafile=tls[1])
    with pytest.raises((http.client.HTTPException, ConnectionError)):
        ask(server, "/healthz")
    with pytest.raises(ssl.SSLCertVerificationError):
        ask(server, "/healthz", trust=ssl.create_default_context())
    assert ask(server, trust=trust) == 401
    assert ask(server, body=NEW + " " * 1_000_000, token=WRITER, trust=trust) == 200
    assert f"https://127.0.0.1:{server.port}" in server.log.read_text()

    options = {"adbc.flight.sql.client_option.tls_root_certs": tls[1].read_text()}
    with connect(server, READER, "grpc+tls", options) as connection:
        assert rows(connection, "SELECT 42") == [(42,)]


def test_a_handshake_that_never_ends_is_cut_off(lake, tls):
    with send(lake.serve(*tls, "--request-timeout", "200ms"), b"\x16\x03") as client:
        assert client.recv(1) == b""


def test_wrong_tls_files_stop_the_server(lake, tls):
    assert "--tls-key" in lake.run("serve", *ANY_PORTS, *tls[:2], code=2).stderr
    assert "PEM certificate" in lake.run("serve", *ANY_PORTS, tls[0], tls[3], *tls[2:], code=1).stderr
    assert "PEM key" in lake.run("serve", *ANY_PORTS, *tls[:3], tls[1], code=1).stderr


def test_a_body_is_limited_however_it_is_sent(lake):
    server = lake.serve("--max-request-size", "64KB")

    def forms(name, size):
        body = json.dumps({"namespace": [name]}).ljust(size).encode()
        return {
            "plain": (body, {"Content-Type": "application/x-www-form-urlencoded"}),
            "chunked": ((body[at : at + 1000] for at in range(0, size, 1000)), {}),
            "compressed": (pa.compress(body, "zstd", asbytes=True), {"Content-Encoding": "zstd"}),
        }[name]

    for name in ("plain", "chunked", "compressed"):
        assert ask(server, NAMESPACES, *forms(name, 65537)) == 413, name
        assert ask(server, NAMESPACES, *forms(name, 5_000_000)) == 413, name
        assert ask(server, NAMESPACES, *forms(name, 65536)) == 200, name
    assert ask(server, body=NEW, headers={"Content-Encoding": "br"}) == 415
    assert ask(server, body=NEW, headers={"Content-Encoding": "zstd"}) == 400
    # It does not wait for a body that it will refuse.
    assert answer_to(send(server, b"POST /v1/namespaces HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n")) == 413


def test_a_malformed_request_gets_an_error_and_the_server_goes_on(lake):
    server = lake.serve()
    post = b"POST /v1/namespaces HTTP/1.1\r\n"
    for request, status in [
        (b"\x00\xff\xfe nonsense\r\n\r\n", 400),
        (b"GET /v1/config HTTP/9\r\n\r\n", 400),
        (b"GET /v1/config HTTP/1.1\r\nno colon\r\n\r\n", 400),
        (b"GET /v1/config HTTP/1.1\r\n" + b"A: b\r\n" * 200 + b"\r\n", 400),
        (b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\n\r\n", 414),
        (b"GET /" + b"a" * 8000 + b" HTTP/1.1\r\n\r\n", 404),
        (b"GET /\xff%0a%zz HTTP/1.1\r\n\r\n", 404),
        (b"GET /healthz HTTP/1.1\r\nContent-Length: 1\r\n\r\nx", 400),
        (post + b"Content-Length: many\r\n\r\n", 400),
        (post + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (post + b"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n", 400),
        (post + b"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 1\r\n\r\n{", 400),
    ]:
        assert answer_to(send(server, request)) == status, request[:80]
    assert ask(server) == 200


@pytest.mark.parametrize(
    "start",
    [
        b"",
        b"GET /",
        b"GET /v1/config HTTP/1.1\r\nA: ",
        b"POST /v1/namespaces HTTP/1.1\r\nContent-Length: 99999\r\n\r\n",
    ],
)
def test_a_client_that_trickles_its_request_is_cut_off(lake, start):
    client = send(lake.serve("--request-timeout", "500ms"), start)
    while not select.select([client], [], [], 0.1)[0]:
        client.sendall(b"a" if start else b"")
    assert answer_to(client) == 408


def test_slow_clients_hold_up_neither_healthz_nor_a_stop(lake):
    server = lake.serve("--request-timeout", "1h")
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(send(server, b"GET /v1/config HT"))
        assert ask(server, "/healthz") == 200
        server.terminate()
        assert server.wait(TIMEOUT) == 0


def test_slow_catalog_calls_do_not_hold_up_healthz(lake):
    lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ('self-optimizing.enabled' = 'false');
        INSERT INTO t VALUES (1); OPTIMIZE t; INSERT INTO t VALUES (2)""")
    server = lake.serve()
    # Loading the table folds it, which waits for this lock.
    with lock_held(lake, "upkeep"):
        loads = [send(server, b"GET /v1/namespaces/main/tables/t HTTP/1.1\r\n\r\n") for _ in range(70)]
        wait_until(lambda: len(select.select(loads, [], [], 0)[0]) == 6)
        assert ask(server, "/healthz") == 200
    assert sorted(map(answer_to, loads)) == [200] * 64 + [429] * 6
