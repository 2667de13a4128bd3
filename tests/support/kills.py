"""Tables in which a repeated row shows, rows to feed them, and a way to kill a statement in the middle."""

import os
import random
import signal
import time

import pytest

from support.harness import BINLOG, TIMEOUT, drop_file

KILLS = 10
ROWS = 1000
NO_KEY = f"(id BIGINT, n BIGINT) WITH ({BINLOG})"
SUMMED = f"""(id BIGINT, n BIGINT, PRIMARY KEY (id))
    WITH ({BINLOG}, 'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum')"""
FAST = "BATCH_INTERVAL_IN_SECONDS = '0.05'"
either_table = pytest.mark.parametrize("shape", [NO_KEY, SUMMED], ids=["no-key", "summed"])


class Feed:
    """Makes the rows (0, 1), (1, 1), (2, 1)... in files or statements, and knows what a table of them holds."""

    def __init__(self, folder=None):
        self.folder, self.count = folder, 0

    def files(self, how_many=10):
        for _ in range(how_many):
            text = "id,n\n" + "".join(f"{id},1\n" for id in range(self.count, self.count + ROWS))
            path = drop_file(self.folder, f"{self.count:09}.tmp", text)
            # An old date spares the server its wait for a new file to settle.
            os.utime(path, (1, 1))
            path.rename(path.with_suffix(".csv"))
            self.count += ROWS

    def insert(self, table, rows=10 * ROWS):
        self.count += rows
        return f"INSERT INTO {table} SELECT range, 1 FROM range({self.count - rows}, {self.count})"

    def is_in(self, sql, table):
        return sql(f"SELECT count(DISTINCT id), sum(n)::BIGINT FROM {table}") == [(self.count, self.count)]


def begin(lake, statement):
    """Hands a statement to a process that has already started up. The process prints `done` after it."""
    session = lake.session()
    session.rows("SELECT 1")
    print(f"{statement};\nSELECT 'done';", file=session.process.stdin, flush=True)
    return session.process


def finish(process):
    """Waits for a process from `begin`, and returns whether its statement succeeded."""
    return any("done" in line for line in process.stdout)


def kill_during(lake, prepare, statement, after_kill=lambda: None):
    """Kills the statement at random moments of the time that it takes, until KILLS kills have cut it short."""
    chance, cut_short = random.Random(2), 0
    prepare()
    process, start = begin(lake, statement), time.monotonic()
    assert finish(process)
    duration = time.monotonic() - start
    process.kill()
    for _ in range(20 * KILLS):
        prepare()
        process = begin(lake, statement)
        time.sleep(duration * chance.uniform(0.1, 1.2))
        process.kill()
        assert process.wait(TIMEOUT) == -signal.SIGKILL
        finished = finish(process)
        cut_short += not finished
        after_kill()
        if cut_short == KILLS:
            return
        # The moments drift towards the commit, as a backlog grows or the machine's load changes.
        duration *= 0.8 if finished else 1.2
    pytest.fail(f"only {cut_short} kills landed in the middle of the work")
