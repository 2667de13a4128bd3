"""Moulin reads its own files by the page. DuckDB, on the same files, says what they hold."""

import duckdb
import pyarrow.parquet as pq
import pytest

from support.harness import BINLOG, ONE_BUCKET, reuses_processes, scanned

pytestmark = reuses_processes

COUNT = 400_000
KEYS = {"BIGINT": "range * 3", "STRING": "lpad((range * 3)::STRING, 20, '0')"}
VALUES = """
    range % 3 = 0 AS yes, if(range % 5 = 0, NULL, range % 7)::INT AS few, if(range < 200000, NULL, range) AS late,
    (hash(range) % 9999 / 100)::DECIMAL(6, 2) AS small, (range / 3)::DECIMAL(30, 4) AS large,
    (range / 7)::FLOAT AS single,
    DATE '1990-01-01' + (range % 20000)::INT AS dated, TIMESTAMP '2026-01-01' + to_seconds(range) AS seen,
    'city-' || (range % 50) AS city, if(range % 11 = 0, NULL, repeat('é', range % 9) || range) AS note,
    md5(range::STRING)::UUID AS mark, [range, NULL] AS pair"""


@pytest.mark.parametrize("key", KEYS)
def test_filters_and_dead_rows_give_what_another_reader_does(lake, key):
    lake.rows(f"""
        CREATE TABLE t PRIMARY KEY (id) WITH ({ONE_BUCKET})
        AS SELECT {KEYS[key]} AS id, {VALUES} FROM range({COUNT})""")
    path = lake.value("SELECT file_path FROM t$files").removeprefix("file://")
    group = pq.ParquetFile(path).metadata.row_group(0)
    bounded = [
        column["path_in_schema"]
        for at, column in enumerate(group.to_dict()["columns"])
        if group.column(at).has_column_index
    ]
    assert bounded == ["id", "seen"]
    gone = "late BETWEEN 210000 AND 300000 OR few = 6"
    lake.rows(f"DELETE FROM t WHERE {gone}")

    def at(row):
        return f"'{row * 3:020}'" if key == "STRING" else row * 3

    for condition in (
        "true",
        f"id = {at(0)}",
        f"id IN ({at(4096)}, {at(122879)}, {at(122880)}, {at(COUNT - 1)})",
        f"id BETWEEN {at(122000)} AND {at(130001)}",
        "city = 'city-7' AND yes",
        "note IS NULL AND small < 1",
        "late > 399990",
        "seen BETWEEN '2026-01-01 01:08:15' AND '2026-01-01 01:08:16' OR seen = '2026-01-02 10:08:00'",
        f"seen > '2026-01-01 05:00:00' AND id < {at(30000)}",
        "large = 100 OR dated = DATE '1990-01-05'",
        "few IS NULL AND seen >= '2026-01-05'",
    ):
        for columns in ("id, yes, few, late, small, large, single, dated, seen, city, note, mark", "note, pair"):
            sums = f"SELECT count(*), sum(hash({columns}))::STRING FROM {{}} WHERE {condition}"
            theirs = duckdb.sql(sums.format(f"(FROM '{path}' WHERE ({gone}) IS NOT TRUE)")).fetchall()
            assert lake.rows(sums.format("t")) == theirs, condition


@pytest.mark.parametrize("key", KEYS)
def test_a_few_changes_read_a_few_pages(lake, key):
    lake.rows(f"""
        CREATE TABLE t PRIMARY KEY (id) WITH ({ONE_BUCKET}, 'merge-function' = 'partial-update')
        AS SELECT {KEYS[key]} AS id, 0 AS n, md5(range::STRING) AS pad FROM range({COUNT});
        INSERT INTO t (id, n) SELECT {KEYS[key]}, 1
        FROM (VALUES (100), (4095), (122879), ({COUNT - 1}), ({COUNT})) v(range)""")
    changed = "SELECT count(*), count(pad) FROM t WHERE n = 1"
    assert lake.rows(changed) == [(5, 4)]
    assert scanned(lake, changed)["Bytes read"] < lake.value("SELECT file_size_in_bytes FROM t$files") / 10


def test_a_fold_copies_the_row_groups_that_lost_no_row(lake):
    lake.rows(f"""
        CREATE TABLE t (id BIGINT PRIMARY KEY, text STRING NOT NULL, share DOUBLE, pair BIGINT[]) WITH ({ONE_BUCKET});
        INSERT INTO t SELECT range * 7 % 400009 AS id, 'row ' || id, id / 3, [id] FROM range(400009);
        DELETE FROM t WHERE id = 5; ALTER TABLE t RENAME COLUMN text TO note, ADD COLUMN added INT; OPTIMIZE t""")
    stored = lake.iceberg().load_table("main.t").scan().to_arrow()  # noqa: F841
    check = (
        "SELECT count(DISTINCT id), count_if(note = 'row ' || id AND share = id / 3 AND pair = [id])::INT, max(added)"
    )
    assert duckdb.sql(f"{check} FROM stored").fetchall() == lake.rows(f"{check} FROM t") == [(400008, 400008, None)]


def test_a_large_fold_numbers_its_binlog_in_the_order_written(lake):
    lake.rows(f"CREATE TABLE t PRIMARY KEY (id) WITH ({BINLOG}) AS SELECT range AS id, 0 AS place FROM range(200003)")
    lake.rows(
        ";".join(f"INSERT INTO t SELECT range * {step} % 200003, range + 1 FROM range(150000)" for step in (7, 11))
    )
    assert lake.rows("""
        SELECT _transaction_id, count(DISTINCT _file_offset),
               count_if(_change_action = 'UPDATE_AFTER' AND _file_offset = 2 * place)::INT
        FROM t$binlog WHERE _transaction_id > 1 GROUP BY 1 ORDER BY 1""") == [(2, 300000, 150000), (3, 300000, 150000)]
