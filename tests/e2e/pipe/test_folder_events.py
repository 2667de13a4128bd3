"""Pipes that watch a local folder. Their table has no key, so a file loaded twice would show."""

import shutil

import pytest

from support.harness import drop_file, wait_until

PIPE = "CREATE PIPE p INGEST_MODE = 'EVENT_NOTIFICATION' AS COPY INTO t FROM VOLUME v USING CSV"


@pytest.fixture
def sql(lake, inbox):
    run = lake.session().rows
    run(f"CREATE TABLE t (id INT); CREATE VOLUME v LOCATION '{inbox}' RECURSIVE = true")
    return run


def wait_for(sql, *ids):
    wait_until(lambda: len(sql("FROM t")) >= len(ids))
    assert sql("FROM t ORDER BY id") == [(id,) for id in ids]


@pytest.mark.parametrize("earlier_files", [0, 1100])
def test_each_file_loads_once_however_it_arrives(lake, sql, inbox, tmp_path, earlier_files):
    for number in range(earlier_files):
        drop_file(inbox, f"old-{number}.csv", "id\n")
    drop_file(inbox, "before.csv", "id\n0\n")
    sql(PIPE)
    lake.serve()
    wait_for(sql, 0)
    for id, name in enumerate(["t+0+12.csv", "my file.csv", "50%25.csv"], 1):
        drop_file(inbox, name, f"id\n{id}\n")
    drop_file(inbox / "d=1", "x.csv", "id\n4\n")
    drop_file(inbox, "left.tmp", "id\n99\n")
    with (inbox / "slow.csv").open("w") as slow:
        print("id\n6", file=slow, flush=True)
        drop_file(inbox / "d=1", "y.csv", "id\n5\n")
        wait_for(sql, *range(6))
        print("7", file=slow)
    drop_file(tmp_path / "tree/deep", "z.csv", "id\n8\n")
    (tmp_path / "tree").rename(inbox / "tree")
    wait_for(sql, *range(9))
    sql("ALTER PIPE p REFRESH")
    wait_for(sql, *range(9))


def test_a_watch_outlives_its_folder_and_a_pause(lake, sql, inbox):
    sql(f"{PIPE} PURGE = true")
    lake.serve()
    first = drop_file(inbox, "1.csv", "id\n1\n")
    wait_until(lambda: not first.exists())
    shutil.rmtree(inbox, ignore_errors=True)
    drop_file(inbox, "2.csv", "id\n2\n")
    wait_for(sql, 1, 2)
    sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    drop_file(inbox, "3.csv", "id\n3\n")
    sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    wait_for(sql, 1, 2, 3)


def test_a_folder_takes_no_queue(lake, sql):
    assert "leave the queue out" in lake.error(
        "CREATE PIPE p AWS_SQS_QUEUE = 'q' AS COPY INTO t FROM VOLUME v USING CSV"
    )
