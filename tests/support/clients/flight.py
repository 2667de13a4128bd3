"""Clients of a server's Flight SQL port: ADBC's driver, and the bare protocol for what no driver sends."""

import subprocess

import pyarrow as pa
from adbc_driver_flightsql import dbapi
from pyarrow import flight

from support.harness import ROOT, TIMEOUT

# Gives a row at once, and goes on for longer than any test.
ENDLESS = "SELECT range AS n FROM range(1000000000000)"
# Gives no row for as long.
SLOW = "SELECT max(hash(range)) FROM range(1000000000000)"


def make_certificate(folder):
    """The paths of a self-signed certificate for 127.0.0.1, and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    command = [ROOT / ".env/tools/bin/openssl", *request, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def connect(server, token=None, scheme="grpc", options=(), **more):
    """An ADBC connection. As DBAPI has it, autocommit is off unless it is asked for."""
    header = {"adbc.flight.sql.authorization_header": f"Bearer {token}"} if token else {}
    return dbapi.connect(f"{scheme}://127.0.0.1:{server.flight_port}", db_kwargs=header | dict(options), **more)


def rows(connection, sql, parameters=None):
    with connection.cursor() as cursor:
        return cursor.execute(sql, parameters).fetchall()


def encoded(fields):
    """A protobuf message, from its fields by number. Each is a small integer, text or bytes."""
    message = b""
    for number, value in fields.items():
        if isinstance(value, int):
            message += bytes([number << 3, value])
            continue
        data = value.encode() if isinstance(value, str) else value
        groups = [len(data) >> shift & 127 for shift in range(0, max(len(data).bit_length(), 1), 7)]
        message += bytes([number << 3 | 2, *(group | 128 for group in groups[:-1]), groups[-1]]) + data
    return message


def packed(name, fields):
    """One of FlightSql.proto's messages, as a google.protobuf.Any."""
    return encoded({1: f"type.googleapis.com/arrow.flight.protocol.sql.{name}", 2: encoded(fields)})


def leading_bytes(message):
    """The first field of a message, and the rest."""
    length, at = 0, 1
    while True:
        length |= (message[at] & 127) << 7 * (at - 1)
        at += 1
        if message[at - 1] < 128:
            return message[at : at + length], message[at + length :]


class Protocol:
    """Keeps no cookies, so it has no session but those of its handles."""

    def __init__(self, server, token=None):
        self.client = flight.connect(f"grpc://127.0.0.1:{server.flight_port}")
        headers = [(b"authorization", f"Bearer {token}".encode())] if token else []
        self.options = flight.FlightCallOptions(headers=headers, timeout=TIMEOUT)

    def info(self, name, fields):
        return self.client.get_flight_info(flight.FlightDescriptor.for_command(packed(name, fields)), self.options)

    def start(self, sql, transaction=b""):
        return self.info("CommandStatementQuery", {1: sql, 2: transaction})

    def fetch(self, info):
        return self.client.do_get(info.endpoints[0].ticket, self.options)

    def rows(self, info):
        return [tuple(row.values()) for row in self.fetch(info).read_all().to_pylist()]

    def query(self, sql, transaction=b""):
        return self.rows(self.start(sql, transaction))

    def act(self, kind, body):
        return [result.body.to_pybytes() for result in self.client.do_action(flight.Action(kind, body), self.options)]

    def handle(self, kind, fields):
        (result,) = self.act(kind, packed(f"Action{kind}Request", fields))
        return leading_bytes(leading_bytes(leading_bytes(result)[1])[0])[0]

    def begin(self):
        return self.handle("BeginTransaction", {})

    def commit(self, transaction):
        self.act("EndTransaction", packed("ActionEndTransactionRequest", {1: transaction, 2: 1}))

    def prepare(self, sql, transaction=b""):
        return self.handle("CreatePreparedStatement", {1: sql, 2: transaction})

    def cancel(self, info):
        """The protocol's CancelStatus."""
        return self.act("CancelFlightInfo", encoded({1: info.serialize()}))[0][1]

    def append(self, table, schema: pa.Schema):
        """A writer of rows to ingest."""
        command = packed("CommandStatementIngest", {1: encoded({1: 2, 2: 2}), 2: table})
        return self.client.do_put(flight.FlightDescriptor.for_command(command), schema, self.options)[0]
