"""A lake of an older format version is upgraded when it is opened: whole or not at all, on both catalogs."""

import contextlib
import fcntl
import json
import re
import sqlite3
import subprocess

import psycopg2
import pytest

from support.harness import TIMEOUT, Lake, in_sqlite, on_both_catalogs, wait_until
from support.inlined import in_catalog as ask
from support.servers.postgres import query
from support.stored_lakes import ARCHIVES, changed_answers, unpack, version_of

pytestmark = on_both_catalogs

NEWEST = version_of(ARCHIVES[-1])
POSTGRES_SHAPE = """
    SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable, collation_name)
    FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger
    UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE proname LIKE 'moulin%'"""


@pytest.fixture(params=ARCHIVES[:-1], ids=lambda path: path.name)
def old(request, lake, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    unpack(request.param, lake)
    return lake


def version(lake):
    return int(ask(lake, "SELECT value FROM moulin_settings WHERE name = 'format_version'")[0][0])


def shape(lake):
    statements = ask(lake, POSTGRES_SHAPE if lake.url else "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
    return sorted(re.sub(r"\s", "", text) for (text,) in statements)


def everything(lake):
    sqlite_tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    tables = ask(lake, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'" if lake.url else sqlite_tables)
    rows = {}
    for (table,) in tables:
        cells = ask(lake, f"SELECT * FROM {table}")
        rows[table] = sorted(repr([bytes(x) if isinstance(x, memoryview) else x for x in row]) for row in cells)
    return shape(lake), rows


def test_it_becomes_as_a_new_one_and_gives_its_answers(old, make_lake):
    new = make_lake("new")
    openers = [lake.start("sql", "-c", "SELECT 1", stdout=subprocess.DEVNULL) for lake in (old, old, old, new)]
    assert [opener.wait(TIMEOUT) for opener in openers] == [0] * 4
    assert version(old) == version(new) == NEWEST
    assert shape(old) == shape(new)
    assert changed_answers(old) == []


def test_a_backup_does_not_upgrade_it(old, tmp_path):
    before = version(old)
    assert "the Moulin that wrote it" in old.run("backup", "--to", tmp_path / "backups", code=1).stderr
    assert version(old) == before


def test_its_pipes_keep_their_ends_and_places(old):
    mirrors = {"mirror_mysql", "mirror_postgres"} if version(old) >= 4 else set()
    pipes = {pipe["pipe_name"]: pipe for pipe in old.records("SHOW PIPES")}
    assert set(pipes) == {"export", "follow", "load_files", "load_topic", "publish", *mirrors}
    assert "'stored-lake-out'" in old.value("SHOW CREATE PIPE publish")
    ((body,),) = ask(old, "SELECT body FROM moulin_checkpoints WHERE name LIKE 'kafka/%'")
    topic = json.loads(body if isinstance(body, str) else bytes(body))
    assert [(number, place["next_offset"]) for number, place in topic["partitions"]] == [(0, 2)]
    assert len(topic["topic_id"]) == 2 and all(topic["topic_id"])


@contextlib.contextmanager
def held_at_its_last_statement(lake):
    """A migration ends with the settings. Gives a function that tells whether one has come that far."""
    if lake.url:
        with contextlib.closing(psycopg2.connect(lake.url)) as holder:
            holder.cursor().execute("SELECT FROM moulin_settings WHERE name = 'format_version' FOR UPDATE")
            yield lambda: query(lake.url, "SELECT 1 FROM pg_locks WHERE locktype <> 'advisory' AND NOT granted")
        return
    # It writes more than SQLite's cache holds, which then shows in the log, and goes on for ever.
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    with contextlib.closing(sqlite3.connect(lake.path / "catalog.db")) as catalog:
        catalog.executescript(f"""
            CREATE TRIGGER hold AFTER UPDATE ON moulin_settings BEGIN
              INSERT INTO moulin_states (kind, name, made_at, body) VALUES ('ballast', '', 0, zeroblob(1 << 25));
              SELECT ({endless}); END""")
    log = lake.path / "catalog.db-wal"
    yield lambda: log.exists() and log.stat().st_size > 1 << 23
    in_sqlite(lake, "DROP TRIGGER hold")


def test_a_kill_leaves_it_as_it_was(old):
    before = everything(old)
    with held_at_its_last_statement(old) as is_there:
        opener = old.start("sql", "-c", "SELECT 1")
        wait_until(is_there)
        opener.kill()
        opener.wait()
    assert everything(old) == before
    assert changed_answers(old) == []
    assert version(old) == NEWEST


@contextlib.contextmanager
def announced_server(lake):
    """What a running server of any version keeps."""
    if lake.url:
        with contextlib.closing(psycopg2.connect(lake.url)) as server:
            server.autocommit = True
            server.cursor().execute("SELECT pg_advisory_lock(-7); INSERT INTO moulin_servers VALUES ('{}', -7)")
            yield
            server.cursor().execute("DELETE FROM moulin_servers")
    else:
        (lake.path / "locks/servers").mkdir(parents=True)
        with (lake.path / "locks/servers/old").open("w") as server:
            fcntl.flock(server, fcntl.LOCK_EX)
            yield


def test_it_waits_until_the_older_servers_have_stopped(old):
    with announced_server(old):
        assert "stop all its servers" in old.error("SELECT 1")
        assert version(old) < NEWEST
    assert old.value("SELECT 1") == 1 and version(old) == NEWEST


def test_an_older_process_that_has_it_open_commits_nothing_more(old):
    marker = "INSERT INTO moulin_commits VALUES ('of version 1', 0)"
    old.rows("SELECT 1")
    with pytest.raises((sqlite3.Error, psycopg2.Error), match=r"3 columns|format_version"):
        ask(old, marker)


def test_a_move_upgrades_its_source_and_not_a_target_that_it_refuses(old, make_lake, make_database):
    other = make_lake("other", "sqlite")
    other.rows("SELECT 1")
    if old.url:
        before = everything(old)
        assert "not empty" in other.run("move-catalog", "--to", old.url, code=1).stderr
        assert everything(old) == before
    else:
        # As the source of a move, it is upgraded on the way.
        moved = Lake(old.path, make_database())
        old.run("move-catalog", "--to", moved.url)
        old.expect_sound = False
        assert version(moved) == NEWEST
