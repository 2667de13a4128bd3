"""Processes are killed, frozen and raced in the middle of their work, and no row is lost or doubled.

Every table here has no key, or sums its writes, so that a repeat cannot hide behind an upsert. These aim at one
statement each; test_torture.py has every role at once.
"""

import fcntl
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from support.harness import catalog_is_free, on_disk
from support.kills import NO_KEY, ROWS, SUMMED, Feed, begin, finish, kill_during

pytestmark = on_disk


@pytest.fixture
def sql(lake):
    return lake.session().rows


@pytest.mark.parametrize("shape, mode", [(SUMMED, "LIST"), (NO_KEY, "LIST_PURGE")], ids=["listed", "purged"])
def test_a_killed_pipe_loads_every_file_once(lake, sql, tmp_path, shape, mode):
    feed, purge = Feed(tmp_path / "in"), mode == "LIST_PURGE"
    sql(f"""
        CREATE TABLE t {shape}; CREATE STREAM s ON t; CREATE VOLUME v LOCATION '{feed.folder}';
        CREATE PIPE p INGEST_MODE = '{mode}' AS COPY INTO t FROM VOLUME v USING CSV PURGE = {purge}""")

    def ledger_matches_table():
        assert sql("SELECT (SELECT sum(n) FROM t) = sum(rows_loaded) FROM load_history('t')") == [(True,)]

    kill_during(lake, feed.files, "ALTER PIPE p REFRESH", ledger_matches_table)
    sql("ALTER PIPE p REFRESH")
    assert feed.is_in(sql, "t") and feed.is_in(sql, "s")
    assert len(list(feed.folder.iterdir())) == (0 if purge else feed.count // ROWS)


def test_a_killed_copy_is_whole_or_absent(lake, sql, tmp_path):
    feed = Feed(tmp_path / "in")
    feed.files()
    sql(f"CREATE TABLE t {SUMMED}; CREATE VOLUME v LOCATION '{feed.folder}'")

    def every_key_was_added_equally_often():
        assert sql("SELECT count(*), count(DISTINCT n) FROM t") == [(feed.count, 1)]

    kill_during(lake, lambda: None, "COPY INTO t FROM VOLUME v USING CSV", every_key_was_added_equally_often)


def exported_ids(folder, form):
    files = sorted(folder.glob("[!.]*"))
    if form == "PARQUET":
        return [id for file in files for id in pq.read_table(file)["id"].to_pylist()]
    return [json.loads(line)["id"] for file in files for line in file.read_text().splitlines()]


@pytest.mark.parametrize("form", ["JSON", "PARQUET"])
def test_a_killed_pipe_writes_every_change_to_its_volume_once(lake, sql, tmp_path, form):
    feed = Feed()
    sql(f"""
        CREATE TABLE t {NO_KEY}; CREATE STREAM s ON t; CREATE VOLUME v LOCATION '{tmp_path}/out';
        CREATE PIPE p AS COPY INTO VOLUME v FROM s USING {form}""")
    kill_during(lake, lambda: sql(feed.insert("t", 3 * ROWS)), "ALTER PIPE p REFRESH")
    sql("ALTER PIPE p REFRESH")
    assert sorted(exported_ids(tmp_path / "out", form)) == list(range(feed.count))


def test_racing_consumers_take_every_change_once(lake, sql):
    feed, losses = Feed(), 0
    sql(f"CREATE TABLE t {SUMMED}; CREATE TABLE a {NO_KEY}; CREATE TABLE b {SUMMED}; CREATE STREAM s ON t")
    for _ in range(4):
        sql(feed.insert("t"))
        racers = [lake.session() for _ in range(3)]
        for racer, sink in zip(racers, "aab", strict=True):
            racer.rows(f"BEGIN; INSERT INTO {sink} SELECT id, n FROM s")
        with ThreadPoolExecutor() as pool:
            commits = [pool.submit(racer.rows, "COMMIT") for racer in racers]
        losses += sum("another consumer" in str(commit.exception()) for commit in commits)
    assert losses == 8
    assert feed.is_in(sql, "(FROM a UNION ALL FROM b)")


def held_locks(lake):
    held = set()
    for path in (lake.path / "locks").glob("*.write"):
        with path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                held.add(path)
    return held


def freeze_in_lock(lake, prepare, statement):
    """Returns a process that is stopped while it holds a table's write lock, short of its commit."""
    others = held_locks(lake)
    prepare()
    process = begin(lake, statement)
    process.stdin.close()
    while True:
        process.send_signal(signal.SIGSTOP)
        state = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert state.si_code == os.CLD_STOPPED, "the statement ended before it could be frozen"
        if held_locks(lake) - others and catalog_is_free(lake):
            return process
        process.send_signal(signal.SIGCONT)
        time.sleep(0.001)


def test_writers_frozen_past_their_lease_are_passed_and_repeat_nothing_when_they_wake(lake, sql, tmp_path):
    files, changes, direct = Feed(tmp_path / "in"), Feed(), Feed()
    sql(f"""
        CREATE TABLE loaded {SUMMED}; CREATE VOLUME v LOCATION '{files.folder}';
        CREATE PIPE p AS COPY INTO loaded FROM VOLUME v USING CSV;
        CREATE TABLE t {NO_KEY}; CREATE STREAM s ON t; CREATE TABLE sink {SUMMED};
        CREATE TABLE written {SUMMED}; CREATE STREAM written_changes ON written""")
    refresh, consume = "ALTER PIPE p REFRESH", "INSERT INTO sink SELECT id, n FROM s"
    frozen = [
        freeze_in_lock(lake, lambda: files.files(200), refresh),
        freeze_in_lock(lake, lambda: sql(changes.insert("t", 200 * ROWS)), consume),
        freeze_in_lock(lake, lambda: None, direct.insert("written", 200 * ROWS)),
    ]
    lake.rows(f"{refresh}; {consume}; {direct.insert('written')}")
    assert files.is_in(sql, "loaded") and changes.is_in(sql, "sink")
    for process in frozen:
        process.send_signal(signal.SIGCONT)
    *_, blind_write_landed = [finish(process) for process in frozen]
    assert files.is_in(sql, "loaded") and changes.is_in(sql, "sink")
    assert blind_write_landed and direct.is_in(sql, "written") and direct.is_in(sql, "written_changes")
