"""`moulin replicate`: a table or a database copied to another lake, and followed."""

import random
import re
import signal
import subprocess
import time

import pytest

from support.harness import BINLOG, TIMEOUT, on_disk, wait_until

pytestmark = on_disk

STATEMENT_BINLOG = "'binlog.enable' = 'true', 'binlog.format' = 'STATEMENT_AND_SNAPSHOT'"
KEY = ", PRIMARY KEY (id)"
SUM = "'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum'"
either_binlog = pytest.mark.parametrize("binlog", [BINLOG, STATEMENT_BINLOG], ids=["row", "statement"])
either_table = pytest.mark.parametrize("key", [KEY, ""], ids=["key", "no-key"])


class Pair:
    """Two lakes, with a session on each."""

    def __init__(self, make_lake):
        self.source, self.target = make_lake("source"), make_lake("target")
        self.sql, self.copy = self.source.session().rows, self.target.session().rows

    def replicate(self, name="t", code=0):
        """Returns the report."""
        return self.source.run("replicate", name, "--to", self.target.path, code=code).stderr

    def follow(self, name="t"):
        return self.source.start("replicate", name, "--to", self.target.path, "--follow", stderr=subprocess.PIPE)

    def agree(self, table="t"):
        query = f"SELECT * FROM {table} ORDER BY ALL"
        return self.sql(query) == self.copy(query)


@pytest.fixture
def pair(make_lake):
    return Pair(make_lake)


@either_binlog
@either_table
def test_a_table_is_copied_once_and_then_followed_by_its_changes(pair, binlog, key):
    pair.sql(f"""
        CREATE TABLE t (id INT, v STRING{key}) PARTITIONED BY (v) WITH ({binlog});
        INSERT INTO t SELECT range % 50, 'a' FROM range(100)""")
    assert "snapshot" in pair.replicate()
    assert pair.agree()
    pair.sql("INSERT INTO t VALUES (1, 'a'), (70, NULL)")
    assert "snapshot" not in pair.replicate()
    assert pair.agree()
    for statement in [
        "UPDATE t SET v = 'b' WHERE id < 9; DELETE FROM t WHERE id = 20",
        "OPTIMIZE t FULL; INSERT OVERWRITE t VALUES (1, 'c')",
        "TRUNCATE t; INSERT INTO t VALUES (2, 'd')",
    ]:
        pair.sql(statement)
        pair.replicate()
        assert pair.agree()
    assert "up to date" in pair.replicate()


@either_table
def test_a_delete_is_followed_without_a_new_snapshot(pair, key):
    pair.sql(f"CREATE TABLE t (id INT{key}) WITH ({BINLOG}); INSERT INTO t SELECT range % 50 FROM range(100)")
    pair.replicate()
    pair.sql("DELETE FROM t WHERE id = 1")
    report = pair.replicate()
    assert pair.agree()
    assert "snapshot" not in report


@either_binlog
@pytest.mark.parametrize(
    "merging", [SUM, "'merge-function' = 'partial-update'", "'merge-function' = 'first-row'", "'sequence.field' = 'n'"]
)
def test_a_copy_holds_what_the_merge_function_made_of_the_writes(pair, binlog, merging):
    pair.sql(f"CREATE TABLE t (id INT, n INT, v STRING{KEY}) WITH ({binlog}, {merging})")
    for statement in [
        "INSERT INTO t VALUES (1, 5, 'a'), (2, 5, 'a')",
        "INSERT INTO t VALUES (1, 3, NULL), (2, 7, NULL)",
        "UPDATE t SET n = 1, v = NULL WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 2, 'b')",
    ]:
        pair.sql(statement)
        pair.replicate()
        assert pair.agree()


@either_binlog
def test_a_database_is_followed_through_its_ddl(pair, binlog):
    def create(name):
        return f"CREATE TABLE {name} (id INT, v STRING{KEY}) WITH ({binlog}); INSERT INTO {name} VALUES (1, '{name}')"

    pair.sql(f"{create('outside')}; CREATE DATABASE shop; USE shop; {create('a')}; {create('b')}")
    pair.replicate("shop")
    assert pair.copy("SHOW TABLES; USE shop") == []
    for statement in [
        create("c"),
        "ALTER TABLE a ADD COLUMN n INT; INSERT INTO a VALUES (2, 'x', 7); ALTER TABLE a RENAME COLUMN v TO w",
        "INSERT INTO a VALUES (3, 'y', 8); ALTER TABLE a DROP COLUMN n; ALTER TABLE a ADD COLUMN n STRING",
        "ALTER TABLE a ALTER COLUMN id TYPE BIGINT; INSERT INTO a VALUES (1, 'z', ''), (5000000000, 'z', '')",
        "ALTER TABLE a RENAME TO x; ALTER TABLE b RENAME TO a; ALTER TABLE x RENAME TO b; TRUNCATE a",
        f"DROP TABLE c; {create('c')}; UPDATE c SET v = 'again'; DROP TABLE a",
    ]:
        pair.sql(statement)
        pair.replicate("shop")
        assert pair.copy("SHOW TABLES") == pair.sql("SHOW TABLES")
        for table, *_ in pair.sql("SHOW TABLES"):
            assert pair.copy(f"DESC {table}") == pair.sql(f"DESC {table}")
            assert pair.agree(table), statement


def test_a_table_is_followed_through_a_rename_and_a_drop(pair):
    pair.sql(f"CREATE TABLE t (id INT{KEY}) WITH ({BINLOG})")
    pair.replicate()
    pair.sql("ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (1)")
    pair.replicate()
    assert pair.agree("u")
    pair.sql("DROP TABLE u")
    pair.replicate()
    assert pair.copy("SHOW TABLES") == []


def test_follow_reports_its_lag_and_stops_on_a_signal(pair):
    pair.sql(f"CREATE TABLE t (id INT{KEY}) WITH ({BINLOG})")
    follower = pair.follow()
    follower.stderr.readline()
    pair.sql("INSERT INTO t VALUES (1)")
    assert re.search(r"at transaction 1, lag 0 transactions", follower.stderr.readline())
    assert pair.agree()
    follower.terminate()
    assert follower.wait(TIMEOUT) == 0


@pytest.mark.parametrize(
    ("key", "properties"), [("", BINLOG), ("", STATEMENT_BINLOG), (KEY, f"{STATEMENT_BINLOG}, {SUM}")]
)
def test_a_killed_replication_resumes_without_loss_or_repeat(pair, key, properties):
    pair.sql(f"CREATE TABLE t (id INT, n BIGINT{key}) WITH ({properties})")
    write, totals = "INSERT INTO t SELECT range, 1 FROM range(20000)", "SELECT count(*), sum(n) FROM t"
    pair.replicate()
    pair.sql(write)
    start = time.monotonic()
    pair.replicate()
    duration, chance, cut_short = time.monotonic() - start, random.Random(4), 0
    for _ in range(40):
        pair.sql(write)
        follower = pair.follow()
        time.sleep(duration * chance.uniform(0.4, 1.1))
        follower.kill()
        assert follower.wait(TIMEOUT) == -signal.SIGKILL
        cut_short += pair.copy(totals) != pair.sql(totals)
        if cut_short == 4:
            break
    assert cut_short == 4
    assert "snapshot" not in pair.replicate()
    assert pair.copy(totals) == pair.sql(totals)


def test_two_replications_of_one_table_apply_each_change_once(pair):
    pair.sql(f"CREATE TABLE t (id INT) WITH ({BINLOG})")
    pair.replicate()
    followers = [pair.follow(), pair.follow()]
    for id in range(4):
        pair.sql(f"INSERT INTO t SELECT {id} FROM range(1000)")
        wait_until(pair.agree)
    for follower in followers:
        follower.terminate()
        follower.wait(TIMEOUT)
    assert pair.agree()


@either_binlog
@either_table
def test_a_copy_that_fell_behind_retention_takes_a_new_snapshot(pair, binlog, key):
    pair.sql(f"""
        CREATE TABLE t (id INT{key}) WITH (
          {binlog}, 'binlog.max_history_nums' = '1', 'change.data.ttl.minutes' = '0', 'snapshot.keep.duration' = '0');
        INSERT INTO t VALUES (1), (2)""")
    pair.replicate()
    pair.sql("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3); INSERT INTO t VALUES (4)")
    pair.sql("OPTIMIZE t FULL; VACUUM t")
    assert "snapshot" in pair.replicate()
    assert pair.agree()


def test_a_stream_on_the_copy_sees_its_changes(pair):
    pair.sql(f"CREATE TABLE t (id INT, v STRING{KEY}) WITH ({BINLOG}); INSERT INTO t VALUES (1, 'a'), (2, 'a')")
    pair.replicate()
    pair.copy("CREATE STREAM s ON t")
    pair.sql("UPDATE t SET v = 'b' WHERE id = 1")
    pair.replicate()
    assert pair.copy("SELECT v, _change_action FROM s") == [("a", "UPDATE_BEFORE"), ("b", "UPDATE_AFTER")]


def test_a_copy_that_somebody_wrote_to_is_made_whole_again(pair):
    pair.sql(f"CREATE TABLE t (id INT{KEY}) WITH ({BINLOG}); INSERT INTO t VALUES (1)")
    pair.replicate()
    pair.copy("INSERT INTO t VALUES (2)")
    pair.replicate()
    assert pair.agree()


def test_a_wrong_name_or_target_is_an_error_that_harms_nothing(pair):
    pair.sql(f"CREATE TABLE t (id INT{KEY}) WITH ({BINLOG})")
    pair.copy("CREATE TABLE t AS SELECT 'mine' AS v")
    assert "absent" in pair.replicate("absent", code=1)
    assert "already has a table" in pair.replicate(code=1)
    assert "itself" in pair.source.run("replicate", "t", "--to", f"{pair.source.path}/.", code=1).stderr
    assert pair.copy("SELECT * FROM t") == [("mine",)]
