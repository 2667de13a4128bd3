"""Compares all that the lake and the topic hold at the end with the source."""

from collections import Counter

from soak.pipeline import TABLES
from soak.readers import iceberg_table
from support.clients.postgres import connect, rows
from support.harness import values
from torture.verify import replay


def compare(tally, reader, table, expected, found):
    """As bags of rows, since pgbench's history has no key."""
    expected, found = Counter(expected), Counter(found)
    tally.count("rows compared", reader, expected.total())
    for kind, wrong in {"lost": expected - found, "wrong row": found - expected}.items():
        if wrong:
            tally.find(kind, f"{table} by {reader}: {wrong.total()}, such as {next(iter(wrong))}")


def verify_tables(server, source):
    with connect(server) as connection:
        for name in TABLES:
            expected = source.run(f"SELECT * FROM {name}")
            compare(server.tally, "PostgreSQL's protocol", name, expected, rows(connection, f"FROM {name}"))
            scanned = iceberg_table(server, name).scan().to_arrow().to_pylist()
            compare(server.tally, "PyIceberg", name, expected, values(scanned))


def verify_topic(tally, reader, source):
    """Each change must follow from the one before it, and each payment must be one update."""
    rebuilt = replay(tally, "topic", reader.changes)
    compare(tally, "topic", "pgbench_accounts", source.run("SELECT aid, bid, abalance FROM pgbench_accounts"), rebuilt)
    payments = source.value("SELECT count(*) FROM pgbench_history")
    if reader.payments != payments:
        tally.find("lost" if reader.payments < payments else "doubled", f"topic: {reader.payments} of {payments}")


def verify_health(server):
    """A table that was copied again would be right, whatever had gone wrong before."""
    with connect(server) as connection:
        for problem in rows(connection, "SELECT kind, object_name, message FROM information_schema.problems"):
            server.tally.find("problem", problem)
        for (name,) in rows(
            connection, "SELECT table_name FROM information_schema.mirror_tables WHERE times_copied > 1"
        ):
            server.tally.find("copied again", name)
        for mode, count in rows(
            connection, "SELECT mode, count(*) FROM information_schema.dynamic_table_refreshes GROUP BY 1"
        ):
            server.tally.count("latest refreshes", str(mode).lower(), count)
    server.lake.run("check")
