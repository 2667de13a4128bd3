"""`moulin move-catalog`, from a folder to PostgreSQL."""

import contextlib
import sqlite3
import subprocess

import pytest
from pyiceberg.exceptions import NoSuchTableError

from support.checksums import edit_catalog
from support.harness import BINLOG, TIMEOUT, Lake, SessionFailed, drop_file, wait_until
from support.inlined import inlined, leave_inlined
from support.servers.postgres import COMMIT, PASSWORD, Relay, query


@pytest.fixture
def target(lake, make_lake):
    """Where `lake`, which has a table t of one row, may move."""
    lake.rows(f"CREATE TABLE t (id INT, n INT) WITH ({BINLOG}); INSERT INTO t VALUES (1, 1)")
    lake.expect_sound = False
    target = make_lake(kind="postgres")
    target.warehouse = None
    return target


def move(lake, target, code=0):
    return lake.run("move-catalog", "--to", target.url, code=code).stderr


def cells(rows):
    return sorted(
        (tuple(bytes(x) if isinstance(x, memoryview) else x.encode() if isinstance(x, str) else x for x in row))
        for row in rows
    )


def test_rows_that_wait_in_the_catalog_move(lake, target):
    lake.rows("CREATE TABLE busy (id INT PRIMARY KEY, bytes BLOB)")
    count = leave_inlined(lake, lambda n: rf"INSERT INTO busy VALUES ({n}, '\x00\xFF')", "busy")
    move(lake, target)
    assert inlined(target, "busy") > 0
    assert target.rows("SELECT count(*), hex(bytes) FROM busy GROUP BY ALL") == [(count, "00FF")]


def test_everything_moves_and_goes_on_where_it_was(lake, target, inbox):
    drop_file(inbox, "a.csv", b"id,n\n2,2\n\xff,0\n")
    lake.rows(f"""
        CREATE DATABASE d; CREATE TABLE d.gone AS SELECT 5; DROP TABLE d.gone; CREATE VIEW w AS FROM t;
        CREATE STORAGE CONNECTION c TYPE S3 ENDPOINT = 'http://127.0.0.1:1' ACCESS_KEY = 'a' SECRET_KEY = 'b';
        CREATE STREAM s ON t; CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE p AS COPY INTO t FROM VOLUME v USING CSV ON_ERROR = CONTINUE; ALTER PIPE p REFRESH;
        CREATE TABLE sink AS SELECT id FROM s; INSERT INTO t VALUES (3, 3)""")
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 450) SELECT"
    for table, rows in {
        "moulin_garbage": "VALUES (41, 'file:///nothing', 9e15, 0)",
        "moulin_states": "VALUES ('optimizing', 'server', 1, '{}', 0)",
        "moulin_checkpoints": f"{many} 1 << 40, 'topic ' || i, x'00ff', 0 FROM n",
    }.items():
        edit_catalog(lake, table, f"INSERT INTO {table} {rows}")
    with contextlib.closing(sqlite3.connect(lake.path / "catalog.db")) as old, old:
        old.text_factory = bytes
        old.execute("INSERT INTO moulin_inlined_rows VALUES (1 << 40, 1, 0, x'00ff')")
        names = old.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        before = {name.decode(): cells(old.execute(f"SELECT * FROM {name.decode()}")) for (name,) in names.fetchall()}
    assert PASSWORD not in move(lake, target)
    del before["moulin_settings"]
    for name, rows in before.items():
        assert rows and cells(query(target.url, f"SELECT * FROM {name}")) == rows, name
    assert query(target.url, "SELECT nextval(pg_get_serial_sequence('moulin_garbage', 'id'))") == [(42,)]

    drop_file(inbox, "b.csv", "id,n\n4,4\n")
    assert target.rows("ALTER PIPE p REFRESH; SELECT id FROM w ORDER BY id") == [(1,), (2,), (3,), (4,)]
    assert target.rows("SELECT id FROM s") == [(3,), (4,)]
    assert target.rows("FROM t AT (VERSION => 1); UNDROP TABLE d.gone; FROM d.gone") == [(1, 1), (5,)]
    assert target.iceberg().load_table("main.t").scan().to_arrow().num_rows == 4


def test_the_folder_then_says_where_the_lake_went_even_to_processes_that_have_it_open(lake, target):
    shell, server = lake.session(), lake.serve()
    shell.rows("FROM t")
    move(lake, target)
    shown = target.url.replace(f":{PASSWORD}", "")
    assert f"moved to {shown}" in lake.error("SELECT 1")
    with pytest.raises(SessionFailed, match="moved to"):
        shell.rows("INSERT INTO t VALUES (2, 2)")
    wait_until(lambda: f"moved to {shown}" in server.log.read_text())
    with pytest.raises(NoSuchTableError):
        lake.iceberg().load_table("main.t")
    assert not any(PASSWORD.encode() in path.read_bytes() for path in lake.path.glob("catalog.db*"))
    assert target.rows("FROM t") == [(1, 1)]


def test_an_open_transaction_holds_a_move_off(lake, target):
    shell = lake.session()
    shell.rows("BEGIN; INSERT INTO t VALUES (2, 2)")
    assert "in a transaction" in move(lake, target, code=1)
    shell.rows("COMMIT")
    move(lake, target)
    assert target.rows("FROM t ORDER BY id") == [(1, 1), (2, 2)]


def test_a_lake_whose_folder_was_moved_before_keeps_its_files(lake, target, tmp_path):
    lake.path = lake.path.rename(tmp_path / "elsewhere")
    move(lake, target)
    assert target.rows("INSERT INTO t VALUES (2, 2); FROM t ORDER BY id") == [(1, 1), (2, 2)]
    assert not (tmp_path / "lake").exists()


def test_a_target_that_is_not_empty_and_a_source_that_is_no_lake_are_refused(lake, target, make_lake, tmp_path):
    taken = make_lake("taken", "postgres")
    taken.rows("CREATE TABLE u AS SELECT 9")
    assert "not empty" in move(lake, taken, code=1)
    assert lake.rows("FROM t") == [(1, 1)] and taken.rows("FROM u") == [(9,)]
    assert "no lake" in move(Lake(tmp_path / "typo"), target, code=1)
    assert not (tmp_path / "typo").exists()
    assert "takes a folder" in move(taken, target, code=1)
    move(lake, target)
    assert "already moved" in move(lake, taken, code=1)


def kill_move(lake, target, commit, lands):
    """Kills a move as it sends the target its first or second commit."""

    def kill(send):
        process = wait_until(lambda: started)[0]
        process.kill()
        process.wait(TIMEOUT)
        if lands:
            send()

    started = []
    with Relay(target.url, COMMIT, kill, commit) as relay:
        started.append(lake.start("move-catalog", "--to", relay.url, stderr=subprocess.DEVNULL))
        assert relay.reached.wait(TIMEOUT)


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
def test_a_move_killed_at_its_copy_leaves_the_folder_in_charge(lake, target, lands):
    kill_move(lake, target, 1, lands)
    assert ("not finished moving" if lands else "no lake") in target.error("FROM t")
    lake.rows("INSERT INTO t VALUES (2, 2)")
    move(lake, target)
    assert target.rows("FROM t ORDER BY id") == [(1, 1), (2, 2)]


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
def test_a_move_killed_at_its_last_step_is_completed_by_the_next(lake, target, lands):
    kill_move(lake, target, 2, lands)
    assert "moved to" in lake.error("FROM t")
    if not lands:
        assert "run move-catalog again" in target.error("FROM t")
    move(lake, target)
    assert target.rows("FROM t") == [(1, 1)]


def test_the_copy_of_a_killed_move_never_comes_to_life_once_the_lake_has_gone_elsewhere(lake, target, make_database):
    abandoned = Lake(lake.path, make_database())
    kill_move(lake, abandoned, 1, True)
    move(lake, target)
    assert "already moved" in move(lake, abandoned, code=1)
    assert "not finished moving" in abandoned.error("FROM t")
