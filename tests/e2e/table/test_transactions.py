"""Transactions, and several processes on one lake."""

import subprocess
from pathlib import Path

import pytest

from support.harness import BINLOG, EXPIRE, TIMEOUT, SessionFailed, on_both_catalogs

pytestmark = on_both_catalogs

with_and_without_key = pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["with_key", "without_key"])


def create(lake, key="PRIMARY KEY"):
    lake.rows(f"""
        CREATE TABLE t (id INT {key}, n INT) WITH ({BINLOG}); INSERT INTO t VALUES (1, 0), (2, 0);
        CREATE TABLE log (note STRING)""")


def begin(lake, sql):
    session = lake.session()
    session.rows(f"BEGIN; {sql}")
    return session


def run_together(lake, scripts):
    processes = [lake.start("--threads", 1, "sql", "-c", script, stderr=subprocess.PIPE) for script in scripts]
    for process in processes:
        _, errors = process.communicate(timeout=TIMEOUT)
        assert process.returncode == 0, errors[-500:]


@with_and_without_key
def test_writes_to_several_tables_are_seen_by_their_writer_and_then_by_all(lake, key):
    create(lake, key)
    both = "FROM t ORDER BY id; FROM log"
    writer = begin(lake, "INSERT INTO t VALUES (3, 3); UPDATE t SET n = n + 1; DELETE FROM t WHERE id = 1")
    writer.rows("INSERT INTO log SELECT 'sum ' || sum(n) FROM t")
    assert writer.rows(both) == [(2, 1), (3, 4), ("sum 5",)]
    assert lake.rows(both) == [(1, 0), (2, 0)]
    writer.rows("COMMIT")
    assert lake.rows(both) == [(2, 1), (3, 4), ("sum 5",)]
    assert lake.value("SELECT max(transaction_id) FROM t$transactions") == 2


@pytest.mark.parametrize(("ending", "code"), [("ROLLBACK", 0), ("", 0), ("INSERT INTO t VALUES (NULL, 0); COMMIT", 1)])
def test_a_transaction_that_does_not_commit_leaves_nothing(lake, ending, code):
    create(lake)
    lake.run("sql", "-c", f"BEGIN; TRUNCATE t; INSERT INTO log VALUES ('x'); {ending}", code=code)
    assert lake.rows("FROM t ORDER BY id; FROM log") == [(1, 0), (2, 0)]


def test_a_table_made_in_a_transaction_goes_with_its_rollback(lake):
    assert lake.rows("BEGIN; CREATE TABLE t AS SELECT 1; FROM t; ROLLBACK; SHOW TABLES") == [(1,)]


def test_a_killed_writer_leaves_nothing_and_blocks_nobody(lake):
    create(lake)
    writer = begin(lake, "UPDATE t SET n = 9")
    writer.process.kill()
    writer.process.wait()
    assert lake.rows("UPDATE t SET n = n + 1; SELECT n FROM t") == [(1,), (1,)]


@with_and_without_key
def test_case_4_a_transaction_deletes_and_updates_what_it_inserted(lake, key):
    create(lake, key)
    lake.rows("""
        BEGIN; INSERT INTO t VALUES (7, 1), (8, 1); DELETE FROM t WHERE id = 7; UPDATE t SET n = 2 WHERE id = 8;
        COMMIT""")
    assert lake.rows("FROM t WHERE id > 2; OPTIMIZE t; FROM t WHERE id > 2") == [(8, 2), (8, 2)]


@with_and_without_key
def test_a_truncate_takes_the_earlier_writes_of_its_transaction_and_not_the_later(lake, key):
    create(lake, key)
    sql = "BEGIN; INSERT INTO t VALUES (3, 3); TRUNCATE t; INSERT INTO t VALUES (4, 4); FROM t; COMMIT; FROM t"
    assert lake.rows(sql) == [(4, 4), (4, 4)]


def test_own_writes_go_through_the_merge_function(lake):
    assert lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY, n INT)
          WITH ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum');
        INSERT INTO t VALUES (1, 1);
        BEGIN; INSERT INTO t VALUES (1, 2); SELECT n FROM t; UPDATE t SET n = n * 10; INSERT INTO t VALUES (1, 4);
        COMMIT; SELECT n FROM t""") == [(3,), (34,)]


def test_a_transaction_sees_all_tables_as_of_one_moment(lake):
    create(lake)
    reader = begin(lake, "FROM t")
    lake.rows("BEGIN; DELETE FROM t; INSERT INTO log VALUES ('emptied'); COMMIT; ALTER TABLE t ADD COLUMN c INT")
    assert reader.rows("FROM t ORDER BY id; FROM log") == [(1, 0), (2, 0)]
    assert reader.rows("COMMIT; FROM t; FROM log") == [("emptied",)]


@with_and_without_key
@pytest.mark.parametrize(
    ("rival", "left"),
    [
        ("UPDATE t SET n = 5 WHERE id = 1", [(5,)]),
        (f"UPDATE t SET n = 5 WHERE id = 1; OPTIMIZE t FULL; {EXPIRE}", [(5,)]),
        ("DELETE FROM t WHERE id = 1", []),
        ("TRUNCATE t", []),
    ],
    ids=["update", "expired_update", "delete", "truncate"],
)
def test_the_second_to_commit_a_change_to_a_row_fails_whole(lake, key, rival, left):
    create(lake, key)
    loser = begin(lake, "INSERT INTO log VALUES ('lost'); UPDATE t SET n = n + 1 WHERE id = 1")
    lake.rows(rival)
    with pytest.raises(SessionFailed, match=r"error: .*main\.t\b"):
        loser.rows("COMMIT")
    assert lake.rows("SELECT n FROM t WHERE id = 1; FROM log") == left


@with_and_without_key
def test_changes_to_different_rows_both_commit(lake, key):
    create(lake, key)
    session = begin(lake, "UPDATE t SET n = 1 WHERE id = 1")
    lake.rows("UPDATE t SET n = 2 WHERE id = 2")
    assert session.rows("COMMIT; FROM t ORDER BY id") == [(1, 1), (2, 2)]


def test_optimizing_is_no_conflict(lake):
    create(lake)
    session = begin(lake, "DELETE FROM t WHERE id = 1")
    lake.rows(f"OPTIMIZE t FULL; {EXPIRE}")
    assert session.rows("COMMIT; FROM t") == [(2, 0)]


def test_blind_writes_do_not_conflict_and_the_last_commit_wins(lake):
    create(lake)
    session = begin(lake, "INSERT INTO t VALUES (1, 10)")
    lake.rows("INSERT INTO t VALUES (1, 20)")
    assert session.rows("COMMIT; SELECT n FROM t WHERE id = 1") == [(10,)]


def test_of_two_merges_that_insert_one_key_the_second_fails(lake):
    create(lake)
    merge = "MERGE INTO t USING (SELECT 7 AS id) s USING (id) WHEN NOT MATCHED THEN INSERT VALUES (7, {})"
    loser = begin(lake, merge.format(1))
    lake.rows(merge.format(2))
    with pytest.raises(SessionFailed, match=r"error: .*main\.t\b"):
        loser.rows("COMMIT")
    assert lake.value("SELECT n FROM t WHERE id = 7") == 2


def test_a_write_does_not_land_in_a_new_table_of_the_same_name(lake):
    create(lake)
    session = begin(lake, "INSERT INTO t VALUES (3, 3)")
    lake.rows("DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    with pytest.raises(SessionFailed, match="dropped"):
        session.rows("COMMIT")
    assert lake.rows("FROM t") == []


def test_a_write_commits_into_columns_that_changed_meanwhile(lake):
    create(lake)
    session = begin(lake, "INSERT INTO t VALUES (3, 3)")
    lake.rows("ALTER TABLE t RENAME COLUMN n TO m; ALTER TABLE t ADD COLUMN n STRING")
    assert session.records("COMMIT; FROM t WHERE id = 3") == [{"id": 3, "m": 3, "n": None}]


def test_eight_processes_that_each_add_one_fifty_times_end_at_400(lake):
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)")
    run_together(lake, ["UPDATE t SET n = n + 1;" * 50] * 8)
    assert lake.rows("SELECT n FROM t; SELECT max(transaction_id) FROM t$transactions") == [(400,), (401,)]


def test_no_update_of_a_table_without_a_key_is_lost(lake):
    lake.rows("CREATE TABLE t AS SELECT 0 AS n")
    run_together(lake, ["UPDATE t SET n = n + 1;" * 10] * 4 + ["OPTIMIZE t FULL;" * 5])
    assert lake.rows("FROM t") == [(40,)]


def test_transactions_that_write_two_tables_in_opposite_orders_do_not_deadlock(lake):
    lake.rows("CREATE TABLE a (id UUID PRIMARY KEY); CREATE TABLE b LIKE a")
    script = "BEGIN; INSERT INTO {} VALUES (uuid()); INSERT INTO {} VALUES (uuid()); COMMIT;"
    run_together(lake, [script.format(*order) * 10 for order in ("ab", "ba")])
    assert lake.rows("SELECT count(*) FROM a; SELECT count(*) FROM b") == [(20,), (20,)]


def test_many_processes_create_one_new_lake_and_table_at_once(lake):
    script = "CREATE TABLE IF NOT EXISTS t (id INT PRIMARY KEY); INSERT INTO t VALUES ({})"
    run_together(lake, [script.format(n) for n in range(12)])
    assert lake.rows("FROM t ORDER BY id") == [(n,) for n in range(12)]


@with_and_without_key
def test_the_files_of_a_reader_survive_expiry_until_it_ends(lake, key):
    create(lake, key)
    urls = lake.rows("OPTIMIZE t; SELECT file_path FROM t$files")
    files = [Path(url.removeprefix("file://")) for (url,) in urls]
    reader = begin(lake, "FROM log")
    lake.rows(f"INSERT OVERWRITE t VALUES (9, 9); {EXPIRE}")
    assert reader.rows("FROM t ORDER BY id; COMMIT") == [(1, 0), (2, 0)]
    lake.rows(EXPIRE)
    assert files
    assert not any(file.exists() for file in files)
