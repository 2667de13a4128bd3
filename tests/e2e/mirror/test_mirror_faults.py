"""Mirrors under kills, restarts of their source, and loads that are larger than their memory."""

import contextlib
import os
import random
import signal
import subprocess
import threading
import time

import psycopg2
import pymysql
import pytest

from support.harness import catalog_is_free
from support.sources import Mirror, on

SOURCE_ERRORS = (psycopg2.Error, pymysql.Error)
ACCOUNTS = 50
# Each payment changes a balance and is logged, in one transaction.
IMBALANCE = "SELECT (SELECT sum(balance) FROM d.accounts) - (SELECT coalesce(sum(amount), 0) FROM d.payments)"


@contextlib.contextmanager
def payments(source, seed):
    """Made all the while, also after a restart of the source."""
    ending, chance = threading.Event(), random.Random(seed)

    def pay():
        while not ending.is_set():
            with contextlib.suppress(*SOURCE_ERRORS), source.session() as run:
                while not ending.wait(0.005):
                    amount = chance.randint(1, 9)
                    update = (
                        f"UPDATE accounts SET balance = balance + {amount} WHERE id = {chance.randint(1, ACCOUNTS)}"
                    )
                    run(f"BEGIN; {update}; INSERT INTO payments (amount) VALUES ({amount}); COMMIT")
            ending.wait(0.05)

    thread = threading.Thread(target=pay)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()


class Application:
    """Changes tables and rows at random. A table has `id`, and other columns of whole numbers."""

    def __init__(self, source, seed):
        self.source, self.chance, self.names = source, random.Random(seed), (f"n{n}" for n in range(10**6))
        self.tables = {"accounts": [], "payments": []}

    def step(self):
        own = sorted(set(self.tables) - {"accounts", "payments"})
        if len(own) < 3:
            return self.create()
        if self.chance.random() < 0.7:
            writes = [self.write(self.chance.choice(own)) for _ in range(self.chance.randint(1, 4))]
            return ["BEGIN", *writes, self.chance.choice(["COMMIT"] * 5 + ["ROLLBACK"])]
        if self.chance.random() < 0.7:
            return [self.alter(self.chance.choice(sorted(self.tables)))]
        table = self.chance.choice(own)
        return [self.chance.choice([self.rename, self.rename, self.drop, "TRUNCATE {}".format])(table)]

    def create(self):
        table = next(self.names)
        self.tables[table] = ["a", "b"]
        keyed = f"CREATE TABLE {table} (id INT PRIMARY KEY, a INT, b INT)"
        create = keyed if self.chance.random() < 0.7 else self.source.keyless(table, "id INT, a INT, b INT")
        return [create, f"INSERT INTO {table} SELECT n, n, NULL FROM {self.source.numbers(20)}"]

    def write(self, table):
        id, column = self.chance.randint(1, 30), self.chance.choice(self.tables[table] or ["id"])
        value = "id" if column == "id" else self.chance.choice(["NULL", id, "id"])
        return self.chance.choice([
            f"DELETE FROM {table} WHERE id = {id}; INSERT INTO {table} (id) VALUES ({id})",
            f"DELETE FROM {table} WHERE id = {id}",
            f"UPDATE {table} SET {column} = {value} WHERE id % 3 = {id % 3}",
            f"DELETE FROM {table} WHERE id = {id + 1}; UPDATE {table} SET id = {id + 1} WHERE id = {id}",
        ])  # fmt: skip

    def alter(self, table):
        columns, new = self.tables[table], next(self.names)
        kind = self.chance.choice(["add", "drop", "rename", "retype"]) if columns else "add"
        if kind == "add":
            columns.append(new)
            return f"ALTER TABLE {table} ADD COLUMN {new} INT {self.chance.choice(['', 'DEFAULT 7'])}"
        old = self.chance.choice(columns)
        if kind == "retype":
            change = f"ALTER COLUMN {old} TYPE" if self.source.is_postgres else f"MODIFY {old}"
            return f"ALTER TABLE {table} {change} {self.chance.choice(['INT', 'BIGINT', 'DECIMAL(12)'])}"
        columns.remove(old)
        columns += [new] * (kind == "rename")
        return f"ALTER TABLE {table} " + (f"DROP COLUMN {old}" if kind == "drop" else f"RENAME COLUMN {old} TO {new}")

    def rename(self, table):
        new = next(self.names)
        self.tables[new] = self.tables.pop(table)
        return f"ALTER TABLE {table} RENAME TO {new}"

    def drop(self, table):
        del self.tables[table]
        return f"DROP TABLE {table}"


@on("postgres", "postgres14", "mysql", "mariadb")
@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("MIRROR_SEEDS", "1"))))
def test_random_changes_kills_and_restarts_end_with_equal_tables(own_source, lake, seed):
    mirror = Mirror(lake, source := own_source())
    accounts = "CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)"
    mirror.start(
        accounts,
        f"INSERT INTO accounts SELECT n, 0 FROM {source.numbers(ACCOUNTS)}",
        source.keyless("payments", "amount INT"),
    )
    application, chance, reader, server = Application(source, seed), random.Random(seed), lake.session(), lake.serve()
    totals = set()
    with payments(source, seed):
        for step in range(1, 161):
            source.run(*application.step())
            assert reader.rows(f"{IMBALANCE} = 0") == [(True,)], step
            totals |= set(reader.rows("SELECT count(*) FROM d.payments"))
            time.sleep(chance.uniform(0, 0.08))
            if chance.random() < 0.06:
                server.kill()
                server.wait()
                server = lake.serve()
            if step % 60 == 0:
                source.server.stop(*[signal.SIGINT] * (source.is_postgres and step == 120))
                source.server.start()
            if step % 40 == 0:
                mirror.refresh()
    mirror.refresh()
    mirror.check()
    assert len(totals) > 5 and {problem["kind"] for problem in mirror.problems()} <= {"source_table_dropped"}


@on("postgres", "mysql")
def test_a_copy_that_is_killed_goes_on_and_stops_no_writer(mirror, source, lake):
    count, large = 400_000, "REPEAT(LPAD(CONCAT(n), 32, '-'), CASE WHEN n % 1000 = 0 THEN 300 ELSE 6 END)"
    source.run(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, body TEXT)",
        *["ALTER TABLE t ALTER body SET STORAGE EXTERNAL"] * source.is_postgres,
    )
    source.run(
        f"INSERT INTO t SELECT n, 0, {large} FROM {source.numbers(count)}",
        f"ANALYZE {'TABLE' * (not source.is_postgres)} t",
    )
    mirror.create()
    reader = lake.session()
    copier = lake.start("--threads", "1", "sql", "-c", "ALTER PIPE p REFRESH", stdout=subprocess.DEVNULL)
    progress = "SELECT rows_copied, rows_estimated FROM information_schema.mirror_tables WHERE rows_copied > 0"
    # Mostly frozen, so that its first batch ends early however fast the machine is.
    while not (shown := reader.rows(progress)):
        copier.send_signal(signal.SIGCONT)
        time.sleep(0.01)
        copier.send_signal(signal.SIGSTOP)
        time.sleep(0.05)
    ((copied, estimated),) = shown
    assert copied < count and estimated > count / 2 and reader.rows("SHOW TABLES FROM d") == []
    # In PostgreSQL, the rows move to the pages that these deletes free, and the log lacks their large values.
    source.run("DELETE FROM t WHERE id < 5000")
    copier.kill()
    copier.wait()
    source.run(*["VACUUM t"] * source.is_postgres, "UPDATE t SET n = 1 WHERE id % 1000 = 0")
    mirror.refresh()
    totals = "SELECT count(*), sum(id), sum(n), sum(length(body)) FROM "
    assert [tuple(map(int, row)) for row in lake.rows(totals + "d.t")] == source.run(totals + "t")
    read = lake.value("SELECT sum(rows_produced) FROM information_schema.job_history WHERE job_type = 'PIPE'")
    assert int(read) < count + 10_000


@on("postgres")
def test_a_run_that_another_overtakes_is_a_conflict(mirror, source, lake):
    count = 400_000
    source.run("CREATE TABLE t (id INT PRIMARY KEY)", f"INSERT INTO t SELECT n FROM {source.numbers(count)}")
    mirror.create()
    reader = lake.session()
    slow = lake.start("sql", "-c", "ALTER PIPE p REFRESH", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    slow.send_signal(signal.SIGSTOP)
    writers = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
    # It is frozen after it has begun, at a moment when it holds nothing that the other run would wait for.
    while not reader.rows("FROM information_schema.mirror_tables") or not catalog_is_free(lake) or source.run(writers):
        slow.send_signal(signal.SIGCONT)
        time.sleep(0.005)
        slow.send_signal(signal.SIGSTOP)
        time.sleep(0.05)
    mirror.refresh("DELETE FROM t WHERE id = 1")
    slow.send_signal(signal.SIGCONT)
    assert "conflict: another process has run the mirror meanwhile" in slow.communicate()[1]
    assert lake.value("SELECT count(*) FROM d.t") == count - 1


@on("postgres", "mysql")
def test_a_transaction_that_is_larger_than_memory(mirror, source, lake):
    mirror.start("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    for change, count in [
        (f"INSERT INTO t SELECT n, REPEAT(LPAD(CONCAT(n), 32, '-'), 30) FROM {source.numbers(300_000)}", 300_000),
        ("DELETE FROM t WHERE id > 1", 1),
    ]:
        source.run(change)
        lake.run("--memory", "128MB", "sql", "-c", "ALTER PIPE p REFRESH")
        assert lake.value("SELECT count(*) FROM d.t") == count
    assert mirror.copies() == 0


@on("postgres")
def test_too_many_tables_are_refused(mirror, source, lake):
    source.run(*("".join(f"CREATE TABLE t{part}_{n} (n INT);" for n in range(667)) for part in range(3)))
    source.run(*("".join(f"ALTER TABLE t{part}_{n} REPLICA IDENTITY FULL;" for n in range(667)) for part in range(3)))
    mirror.connect()
    assert "at most 2000 tables" in lake.error(mirror.statement())
    mirror.create("EXCLUDE ('t0_0')")
