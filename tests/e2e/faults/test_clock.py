"""Real processes whose clock jumps. `ClockJumps` has the rules one by one."""

import time

import pytest

from support.clients.postgres import connect, rows
from support.harness import BINLOG, PRELOAD_FAKETIME, Lake, drop_file, preloads, wait_until

EXPIRING = "'data-expire.enabled' = 'true', 'data-expire.field' = 'seen', 'data-expire.retention-time' = '30d'"
AT_NOW = "SELECT id FROM t AT (TIMESTAMP => now()) ORDER BY id"

pytestmark = preloads


class Jumping(Lake):
    """The same lake, for processes whose clock `set` moves, also while they run."""

    def __init__(self, lake):
        super().__init__(lake.path)
        self.processes = lake.processes
        self.set("+0")

    def set(self, offset):
        self.offset = drop_file(self.path.parent, "clock", offset)

    def command(self, *arguments):
        clock = [f"FAKETIME_TIMESTAMP_FILE={self.offset}", "FAKETIME_CACHE_DURATION=1"]
        return ["env", *PRELOAD_FAKETIME, *clock, *super().command(*arguments)]


@pytest.fixture
def jumping(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, seen TIMESTAMPTZ DEFAULT now()) WITH ({BINLOG}, {EXPIRING},
          'self-optimizing.minor.trigger.interval' = '1s');
        CREATE STREAM s ON t; INSERT INTO t (id) VALUES (1); INSERT INTO t (id) VALUES (2)""")
    return Jumping(lake)


@pytest.mark.parametrize("offset", ["+365d", "-365d"])
def test_a_commit_and_a_vacuum_at_the_wrong_time(lake, jumping, offset):
    jumping.set(offset)
    assert abs(jumping.value("SELECT epoch(now())") - time.time()) > 360 * 86400
    assert "warning: the clock" in jumping.run("sql", "-c", "INSERT INTO t VALUES (3, NULL); VACUUM").stderr
    assert "clock_jumped" in jumping.run("status", code=1).stdout
    assert jumping.rows(AT_NOW) == lake.rows(AT_NOW) == [(1,), (2,), (3,)]
    assert lake.rows(f"INSERT INTO t (id) VALUES (4); VACUUM; {AT_NOW}") == [(1,), (2,), (3,), (4,)]
    assert lake.rows("SELECT id FROM s") == [(1,), (2,), (3,), (4,)]
    assert lake.rows("SELECT id FROM t AT (VERSION => 1)") == [(1,)]
    assert lake.rows("FROM t$transactions WHERE abs(epoch(committed_at) - epoch(now())) > 600") == []
    theirs = lake.iceberg().load_table("main.t").metadata
    dates = [theirs.last_updated_ms, *(entry.timestamp_ms for entry in [*theirs.snapshots, *theirs.snapshot_log])]
    assert all(abs(date / 1000 - time.time()) < 600 for date in dates)
    lake.run("status")


def test_a_server_goes_on_through_a_jump_and_back(lake, jumping):
    lake.rows("CREATE DYNAMIC TABLE total TARGET_LAG = '1 second' AS SELECT count(*) AS n FROM t")
    server = jumping.serve()
    sql = lake.session().rows

    def is_ahead():
        with connect(server) as client:
            return rows(client, "SELECT epoch(now())")[0][0] > time.time() + 86400

    for id, offset in [(3, "+365d"), (4, "+0")]:
        jumping.set(offset)
        wait_until(lambda offset=offset: is_ahead() == (offset != "+0"))
        sql(f"INSERT INTO t (id) VALUES ({id})")
        wait_until(lambda id=id: sql("SELECT count(*) FROM t$base; FROM total") == [(id,), (id,)])
    assert sql("SELECT count(*) FROM s") == [(4,)]
