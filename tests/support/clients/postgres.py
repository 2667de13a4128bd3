"""Clients of a server's PostgreSQL port: psycopg, and the bare protocol for what no driver sends."""

import contextlib
import socket
import struct

import psycopg
import pytest

from support.harness import TIMEOUT, Lake

# Gives a row at once, and goes on for longer than any test.
ENDLESS = "SELECT range AS n FROM range(1000000000000)"
# Gives no row for as long.
SLOW = "SELECT max(hash(range)) FROM range(1000000000000)"


def settings_of(server, user="anyone", password=None):
    """What libpq and its like connect with."""
    settings = {"host": "127.0.0.1", "port": server.postgres_port, "dbname": "moulin", "user": user}
    return settings | ({"password": password} if password else {})


def connect(server, user="anyone", password=None, **more):
    return psycopg.connect(**({"autocommit": True} | settings_of(server, user, password) | more))


def rows(connection, sql, parameters=None, **options):
    return connection.execute(sql, parameters, **options).fetchall()


def failure(connection, sql, parameters=None):
    """The error with which a statement fails."""
    with pytest.raises(psycopg.Error) as caught:
        connection.execute(sql, parameters)
    return caught.value


@contextlib.contextmanager
def served(folder, setup="", *options):
    """A server on a new lake, for the tests of one file to share. It has the lake as `lake`."""
    lake = Lake(folder / "lake")
    try:
        lake.rows(setup)
        server = lake.serve(*options)
        server.lake = lake
        yield server
    finally:
        lake.stop_processes()
    lake.run("check")


def text(*strings):
    return b"".join(string.encode() + b"\0" for string in strings)


def message(kind, body=b""):
    return kind.encode() + struct.pack("!i", len(body) + 4) + body


def parse(sql, name="", types=()):
    return message("P", text(name, sql) + struct.pack(f"!H{len(types)}I", len(types), *types))


def bind(*values, portal="", statement="", binary=False):
    cells = b"".join(struct.pack("!i", -1) if v is None else struct.pack("!i", len(v)) + v for v in values)
    return message("B", text(portal, statement) + struct.pack("!hhH", 1, binary, len(values)) + cells + b"\0\0")


def execute(portal="", rows=0):
    return message("E", text(portal) + struct.pack("!i", rows))


def query(sql):
    return message("Q", text(sql))


SYNC, FLUSH = message("S"), message("H")


class Wire:
    """A connection to an open server. An answer is a word: its type, and what tells it from others of that type."""

    def __init__(self, server, version=3 << 16, starts=True, **parameters):
        self.socket = socket.create_connection(("127.0.0.1", server.postgres_port), TIMEOUT)
        self.file = self.socket.makefile("rb")
        if starts:
            pairs = (part for pair in ({"user": "anyone"} | parameters).items() for part in pair)
            self.greeting = self.ask(message("?", struct.pack("!i", version) + text(*pairs, ""))[1:])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.file.close()
        self.socket.close()

    def read(self):
        """None once the server has closed the connection."""
        try:
            head = self.file.read(5)
        except ConnectionResetError:
            return None
        if len(head) < 5:
            return None
        kind, body = chr(head[0]), self.file.read(struct.unpack("!i", head[1:])[0] - 4)
        if kind == "K":
            self.key = body
        if kind in "EN":
            self.fields = {chr(field[0]): field[1:].decode() for field in body.split(b"\0") if field}
            return f"{kind}:{self.fields['C']}"
        if kind == "D":
            return "D:" + body[6:].decode(errors="replace")
        return f"{kind}:" + body.rstrip(b"\0").decode().replace("\0", "=") if kind in "CSZ" else kind

    def ask(self, *messages, until="ZG"):
        """The answers, up to one that the server then waits after."""
        self.socket.sendall(b"".join(messages))
        answers = []
        while (answer := self.read()) is not None:
            answers.append(answer)
            if answer[0] in until:
                break
        return answers
