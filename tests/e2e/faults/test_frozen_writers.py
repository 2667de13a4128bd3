"""No query waits for a writer. The holders here never let go, so one that waited would fail or never end."""

import contextlib
import os
import random
import signal
import subprocess
import time

import pytest
import requests

from support.clients import flight, postgres
from support.clients.web import samples
from support.harness import BINLOG, TIMEOUT, on_both_catalogs, on_disk
from support.inlined import leave_inlined
from support.locks import catalog_held, lock_held

HOLDERS = {
    "catalog": catalog_held,
    "write": lambda lake: lock_held(lake, "write"),
    "upkeep": lambda lake: lock_held(lake, "upkeep"),
}
CHANGES = """
    FROM s; FROM net; FROM t$binlog; FROM s$snapshot ORDER BY id; FROM table_changes('t', 1, 3);
    SELECT stream_name, stale_after FROM information_schema.table_streams;
    SELECT stream_name, unit, lag FROM information_schema.table_stream_consumption"""


@pytest.fixture
def unfolded(lake):
    """Has changes in the binlog, in the change store and in the catalog."""
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, part INT) PARTITIONED BY (part) WITH ({BINLOG},
          'self-optimizing.enabled' = 'false');
        INSERT INTO t VALUES (1, 0), (2, 1); CREATE STREAM s ON t;
        CREATE STREAM net ON t PROPERTIES ('type' = 'min_delta'); INSERT INTO t VALUES (3, 0); OPTIMIZE t;
        INSERT INTO t VALUES (1, 1), (4, 0); DELETE FROM t WHERE id = 2""")
    leave_inlined(lake, lambda n: f"INSERT INTO t VALUES ({n % 7}, {n % 2})")
    return lake


@pytest.mark.parametrize(("catalog_kind", "held"), [("sqlite", "catalog"), ("sqlite", "write"), ("postgres", "upkeep")])
def test_a_stream_gives_what_its_fold_will(unfolded, held):
    with HOLDERS[held](unfolded):
        rows = unfolded.rows(f"FROM t ORDER BY id; {CHANGES}")
        assert unfolded.value("SELECT count(*) FROM t$transactions WHERE NOT folded") > 0
    assert rows == unfolded.rows(f"FROM t ORDER BY id; {CHANGES}")
    assert unfolded.value("SELECT count(*) FROM t$transactions WHERE NOT folded") == 0


@on_both_catalogs
def test_every_port_answers(unfolded):
    server = unfolded.serve("--max-optimizers", "0")
    both = "SELECT (SELECT count(*) FROM t), (SELECT count(*) > 10 FROM s)"
    with catalog_held(unfolded), flight.connect(server) as by_flight, postgres.connect(server) as by_postgres:
        assert flight.rows(by_flight, both) == postgres.rows(by_postgres, both) == [(7, True)]
        assert postgres.rows(by_postgres, "SELECT count(*) FROM information_schema.query_history")[0][0] >= 2
        assert requests.post(f"http://127.0.0.1:{server.port}/dashboard/sql", both, timeout=TIMEOUT).ok
        assert samples(server)["problems",] == 0


@on_disk
def test_a_writer_that_is_stopped_at_any_point(lake):
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE STREAM s ON t")
    script = lake.path.parent / "writes.sql"
    script.write_text("".join(f"INSERT INTO t VALUES ({n});{'OPTIMIZE t;' * (n % 5 == 0)}" for n in range(20_000)))
    writer, pauses = lake.start("sql", "-f", script, stderr=subprocess.DEVNULL), random.Random(1)
    reader = lake.session()
    for _ in range(12):
        time.sleep(pauses.uniform(0.01, 0.1))
        with contextlib.ExitStack() as stack:
            writer.send_signal(signal.SIGSTOP)
            stack.callback(writer.send_signal, signal.SIGCONT)
            os.waitid(os.P_PID, writer.pid, os.WSTOPPED | os.WNOWAIT)
            for sql in (lake.rows, reader.rows):
                assert sql("SELECT (SELECT count(*) FROM t) = (SELECT count(*) FROM s)") == [(True,)]
