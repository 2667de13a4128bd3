"""Orphans, sort orders, growing buckets and data lifecycle, as users and other engines see them."""

import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from support.harness import BINLOG, MOULIN, on_both_catalogs, wait_until

POINTS = "SELECT i AS id, (hash(i) % 1000)::INT AS x, (hash(i + 0.5) % 1000)::INT AS y FROM range(1000000) r(i)"
ONE_BUCKET = "'base.file-index.hash-bucket' = '1'"


def files_of(lake):
    return {path for path in (lake.path / "warehouse").rglob("*") if path.is_file()}


def data_files(lake):
    return [Path(url.removeprefix("file://")) for (url,) in lake.rows("SELECT file_path FROM t$files")]


def share_to_read(lake, column, value):
    """Of the table's rows, those in row groups whose bounds enclose the value."""
    wanted = total = 0
    for footer in map(pq.read_metadata, data_files(lake)):
        for group in map(footer.row_group, range(footer.num_row_groups)):
            bounds = group.column(footer.schema.names.index(column)).statistics
            wanted += group.num_rows * (bounds.min <= value <= bounds.max)
            total += group.num_rows
    return wanted / total


@pytest.mark.parametrize("spelling", ["{path}/", "file://{path}", "{link}"])
def test_only_a_stray_file_goes_however_the_lake_is_spelled(lake, tmp_path, spelling):
    def run(location, sql):
        done = subprocess.run([MOULIN, "--lake", location, "sql", "--format", "csv", "-c", sql], capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().split()

    run(
        f"file://{lake.path}",
        f"""CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}, 'clean-orphan-file.min-existing-time-minutes' = '0');
        INSERT INTO t VALUES (1), (2); OPTIMIZE t; DELETE FROM t WHERE id = 1; OPTIMIZE t; INSERT INTO t VALUES (3)""",
    )
    (tmp_path / "link").symlink_to(lake.path)
    location = spelling.format(path=lake.path, link=tmp_path / "link")
    needed = files_of(lake)
    stray = data_files(lake)[0].with_name("stray.parquet")
    stray.write_text("stray")
    listed = ["orphan_file_location", f"file://{stray}"]
    assert run(location, "CALL remove_orphan_files('t', dry_run => true)") == listed
    assert stray.exists()
    assert run(location, "CALL remove_orphan_files('t')") == listed
    assert files_of(lake) == needed


@on_both_catalogs
def test_the_server_removes_orphans_and_expired_rows_unasked(lake):
    lake.rows(
        """CREATE TABLE t (id INT PRIMARY KEY, seen TIMESTAMPTZ) WITH ('data-expire.enabled' = 'true',
          'data-expire.field' = 'seen', 'data-expire.retention-time' = '5s',
          'clean-orphan-file.min-existing-time-minutes' = '0');
        INSERT INTO t VALUES (1, now()), (2, now() + INTERVAL 1 DAY); OPTIMIZE t"""
    )
    stray = data_files(lake)[0].with_name("stray.parquet")
    stray.write_text("stray")
    lake.serve()
    wait_until(lambda: not stray.exists() and lake.rows("SELECT id FROM t") == [(2,)])


def test_a_sort_order_prunes_and_is_recorded_for_other_engines(lake):
    lake.rows(f"CREATE TABLE t PRIMARY KEY (id) WITH ({ONE_BUCKET}, 'sort-order' = 'x, y') AS {POINTS}")
    lake.rows("OPTIMIZE t MAJOR")
    assert share_to_read(lake, "x", 500) < 0.05
    table = lake.iceberg().load_table("main.t")
    assert [field.source_id for field in table.sort_order().fields] == [2, 3]
    assert {task.file.sort_order_id for task in table.scan().plan_files()} == {table.sort_order().order_id}

    lake.rows("ALTER TABLE t SET ('sort-order' = 'ZORDER(x, y)'); ALTER TABLE t RENAME COLUMN y TO z; OPTIMIZE t MAJOR")
    assert ("sort-order", "zorder(x, z)") in lake.rows("SHOW TBLPROPERTIES t")
    for column in "xz":
        assert sum(share_to_read(lake, column, value) for value in range(50, 1000, 100)) / 10 < 0.1
    table = lake.iceberg().load_table("main.t")
    assert table.sort_order().is_unsorted
    assert {task.file.sort_order_id for task in table.scan().plan_files()} == {None}

    assert lake.rows("INSERT INTO t VALUES (7, -1, -1); OPTIMIZE t; FROM t WHERE id = 7") == [(7, -1, -1)]
    differences = f"FROM t EXCEPT ALL {POINTS}; SELECT count(*) FROM t"
    assert lake.rows(differences) == [(7, -1, -1), (1000000,)]


def test_auto_sorts_by_the_column_that_queries_filter_on(lake):
    lake.rows(f"CREATE TABLE t PRIMARY KEY (id) WITH ({ONE_BUCKET}, 'sort-order' = 'auto') AS {POINTS} LIMIT 200000")
    assert share_to_read(lake, "y", 500) == 1
    lake.rows("SELECT count(*) FROM t WHERE y < 5;" * 4 + "OPTIMIZE t MINOR")
    lake.rows("OPTIMIZE t MAJOR")
    assert share_to_read(lake, "y", 500) < 0.05
    lake.rows("ALTER TABLE t DROP COLUMN y; OPTIMIZE t FULL")
    assert lake.iceberg().load_table("main.t").sort_order().is_unsorted


def test_buckets_double_only_where_their_count_was_left_unset(lake):
    for name, more in ("t", ""), ("fixed", ", 'base.file-index.hash-bucket' = '4'"):
        properties = f"'base.file-index.max-bucket-size' = '64KB' {more}"
        lake.rows(f"CREATE TABLE {name} PRIMARY KEY (id) WITH ({properties}) AS {POINTS} LIMIT 100000")
        lake.rows(f"INSERT INTO {name} VALUES (1, -1, -1); OPTIMIZE {name} MAJOR; ALTER TABLE {name} ADD COLUMN z INT")
    assert lake.value("SELECT count(*) FROM fixed$files") == 4
    table = lake.iceberg().load_table("main.t")
    sizes = [path.stat().st_size for path in data_files(lake)]
    assert table.spec().fields[-1].transform.num_buckets == len(sizes) > 4
    assert sum(sizes) / len(sizes) <= 64 * 1024
    assert table.scan(row_filter="id = 1").to_arrow()["x"].to_pylist() == [-1]


@pytest.mark.parametrize(
    ("key", "column_type", "as_value"),
    [
        ("PRIMARY KEY", "TIMESTAMPTZ", "{}"),
        ("", "DATE", "{}"),
        ("", "TIMESTAMP", "{}"),
        ("PRIMARY KEY", "BIGINT", "epoch({})::BIGINT"),
    ],
)
def test_expired_rows_are_deleted_as_streams_see(lake, key, column_type, as_value):
    old, new = (as_value.format(f"now() - INTERVAL {days} DAY") for days in (33, 27))
    lake.rows(
        f"""CREATE TABLE t (id INT {key}, seen {column_type}) WITH ({BINLOG}, 'data-expire.enabled' = 'true',
          'data-expire.field' = 'seen', 'data-expire.retention-time' = '30d',
          'data-expire.datetime-number-format' = 'TIMESTAMP_S');
        INSERT INTO t VALUES (1, {old}), (2, {old}), (3, NULL); OPTIMIZE t; UPDATE t SET seen = {new} WHERE id = 2;
        INSERT INTO t VALUES (4, {old}); CREATE STREAM s ON t; ALTER TABLE t RENAME COLUMN seen TO met;
        VACUUM t; VACUUM t"""
    )
    assert lake.rows("SELECT id FROM t ORDER BY id") == [(2,), (3,)]
    changes = lake.rows("SELECT id, _change_action, _transaction_id FROM s ORDER BY id")
    assert changes == [(1, "DELETE", 4), (4, "DELETE", 4)]
    assert lake.value("SELECT operation FROM t$transactions ORDER BY transaction_id DESC LIMIT 1") == "EXPIRE"


def test_settings_that_cannot_work_are_refused(lake):
    lake.rows("CREATE TABLE t (id BIGINT, tags TEXT[], day DATE)")
    for properties, message in {
        "'sort-order' = 'id, nope'": "cannot sort by 'nope'",
        "'sort-order' = 'zorder(id, tags)'": "cannot sort by 'tags'",
        "'sort-order' = 'zorder()'": "from 1 to 6 columns",
        "'data-expire.enabled' = 'true', 'data-expire.field' = 'day'": "retention-time such as 90d",
        "'data-expire.retention-time' = '30'": "needs a unit",
        "'data-expire.field' = 'id'": "TIMESTAMP_MS or TIMESTAMP_S",
    }.items():
        assert message in lake.error(f"ALTER TABLE t SET ({properties})")
    assert "gc.enabled" in lake.error("ALTER TABLE t SET ('gc.enabled' = 'false'); CALL remove_orphan_files('t')")
