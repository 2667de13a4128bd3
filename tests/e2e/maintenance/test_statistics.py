"""Table and partition statistics. tests/interop/test_spark.py has Java read the sketches."""

import json
import re
import struct
from datetime import date
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from support.clients.rest import Rest, table_path
from support.harness import wait_until

ROWS = "SELECT range AS id, nullif(range % 51, 50) AS n, 'v' || range % 3000 AS s, [1] AS l FROM range"


def metadata(lake):
    return lake.iceberg().load_table("main.t").metadata


def path_of(file):
    return Path(file.statistics_path.removeprefix("file://"))


def counts(lake):
    return {column: count for _, column, count in lake.rows("SHOW STATISTICS FROM t")}


def files_on_disk(lake):
    return set(lake.path.rglob("moulin-statistics-*"))


@pytest.fixture
def table(lake):
    lake.rows(f"CREATE TABLE t (id BIGINT PRIMARY KEY, n INT, s STRING, l INT[]); INSERT INTO t {ROWS}(40000)")
    return lake


def test_analyze_writes_a_puffin_file_of_the_live_rows(table):
    table.rows("OPTIMIZE t; DELETE FROM t WHERE n = 7; ANALYZE t")
    found = counts(table)
    assert found == {"id": pytest.approx(table.value("SELECT count(*) FROM t"), rel=0.05), "n": 49, "s": 3000}
    snapshot = metadata(table).current_snapshot()
    (file,) = metadata(table).statistics
    data = path_of(file).read_bytes()
    footer = data[-file.file_footer_size_in_bytes :]
    assert (file.snapshot_id, file.file_size_in_bytes) == (snapshot.snapshot_id, len(data))
    assert data[:4] == footer[:4] == b"PFA1" and footer[-12:] == struct.pack("<i4x4s", len(footer) - 16, b"PFA1")
    blobs = json.loads(footer[4:-12])["blobs"]
    assert [{k: v for k, v in blob.items() if k not in ("offset", "length")} for blob in blobs] == [
        blob.model_dump() for blob in file.blob_metadata
    ]
    for field, (blob, count) in enumerate(zip(file.blob_metadata, found.values(), strict=True), 1):
        assert (blob.type, blob.fields) == ("apache-datasketches-theta-v1", [field])
        assert (blob.snapshot_id, blob.sequence_number) == (snapshot.snapshot_id, snapshot.sequence_number)
        assert blob.properties == {"ndv": str(count)}


def test_statistics_follow_new_snapshots_until_they_are_stale_and_then_go(table):
    table.rows("ALTER TABLE t SET ('snapshot.keep.duration' = '0'); ANALYZE t; ANALYZE; VACUUM t")
    (first,) = metadata(table).statistics
    assert files_on_disk(table) == {path_of(first), path_of(metadata(table).partition_statistics[0])}
    table.rows(f"INSERT INTO t {ROWS}(40000, 41000); OPTIMIZE t FULL; ALTER TABLE t ADD COLUMN x INT; VACUUM t")
    (moved,) = metadata(table).statistics
    assert moved.snapshot_id == metadata(table).current_snapshot_id != first.snapshot_id
    assert moved.blob_metadata == first.blob_metadata and files_on_disk(table) == {path_of(first)}
    table.rows("UPDATE t SET n = 1; OPTIMIZE t")
    assert counts(table) == {}
    table.rows("VACUUM t")
    assert metadata(table).statistics == [] and files_on_disk(table) == set()


def test_partition_statistics_cover_every_spec_in_order(lake):
    lake.rows("""
        CREATE TABLE t (region STRING, d DATE, n INT) PARTITIONED BY (region);
        INSERT INTO t VALUES ('us', '2026-05-09', 1), ('eu', '2026-05-09', 2), ('eu', NULL, 3), (NULL, NULL, 4);
        ALTER TABLE t SET PARTITIONED BY (region, day(d)); INSERT INTO t VALUES ('eu', '2026-05-10', 5); ANALYZE t""")

    def read():
        (file,) = metadata(lake).partition_statistics
        assert file.snapshot_id == metadata(lake).current_snapshot_id
        assert file.file_size_in_bytes == path_of(file).stat().st_size
        return pq.read_table(path_of(file))

    assert read()["total_record_count"].to_pylist() == [1, 2, 1, 1]
    lake.rows("DELETE FROM t WHERE n = 3; ANALYZE t")
    ids = [int(field.metadata[b"PARQUET:field_id"]) for field in [*read().schema, *read().schema[0].type]]
    assert ids == [*range(1, 13), 1000, 1001]
    assert [field.nullable for field in read().schema] == [False] * 5 + [True] * 7
    rows = read().to_pylist()
    assert [
        (*row["partition"].values(), row["data_record_count"], row["position_delete_record_count"]) for row in rows
    ] == [(None, None, 1, 0), ("eu", None, 2, 1), ("eu", date(2026, 5, 10), 1, 0), ("us", None, 1, 0)]
    assert rows[1]["total_record_count"] is None
    assert rows[1]["last_updated_snapshot_id"] == metadata(lake).current_snapshot_id
    files = [task.file for task in lake.iceberg().load_table("main.t").scan().plan_files()]
    assert sorted((row["spec_id"], row["total_data_file_size_in_bytes"]) for row in rows) == sorted(
        (file.spec_id, file.file_size_in_bytes) for file in files
    )


def estimates(lake, query):
    plan = lake.run("sql", "-c", f"EXPLAIN {query}").stdout
    return [int(rows.replace(",", "")) for rows in re.findall(r"~([\d,]+) rows?", plan)]


def test_the_planner_uses_distinct_counts_and_nothing_that_could_lose_rows(table):
    table.rows("OPTIMIZE t")
    lookup, join = "SELECT id FROM t WHERE n = 7", "SELECT a.id, b.id FROM t a JOIN t b USING (s)"
    assert (estimates(table, lookup)[-1], estimates(table, join)[0]) == (8000, 40000)
    table.rows("ANALYZE t")
    assert (estimates(table, lookup)[-1], estimates(table, join)[0]) == (40000 // 50, 40000 * 40000 // 3000)
    table.rows("INSERT INTO t VALUES (-1, 1000, NULL, NULL)")
    assert table.rows("SELECT id FROM t WHERE n > 500; SELECT id FROM t WHERE s IS NULL") == [(-1,), (-1,)]


def test_another_engines_statistics_are_used_but_their_paths_are_never_touched(table):
    table.rows("ALTER TABLE t SET ('snapshot.keep.duration' = '0', 'self-optimizing.enabled' = 'false'); OPTIMIZE t")
    rest = Rest(table.serve())
    snapshot = rest.load()["current-snapshot-id"]
    live = next(iter(table.iceberg().load_table("main.t").scan().plan_files())).file.file_path
    blob = {"type": "apache-datasketches-theta-v1", "snapshot-id": snapshot, "sequence-number": 1, "fields": [2]}
    file = {"snapshot-id": snapshot, "statistics-path": live, "file-size-in-bytes": 9, "file-footer-size-in-bytes": 4}
    file["blob-metadata"] = [blob | {"properties": {"ndv": "400"}}, blob | {"fields": [3], "properties": {"ndv": "x"}}]
    update = {"action": "set-statistics", "statistics": file}
    rest.call("POST", table_path(), {"requirements": [], "updates": [update]})
    assert counts(table) == {"n": 400}
    assert estimates(table, "SELECT id FROM t WHERE n = 7")[-1] == 100
    table.rows("INSERT INTO t VALUES (-1, 1, 'a', NULL); OPTIMIZE t; VACUUM t")
    assert metadata(table).statistics == []
    assert table.value("SELECT count(s) FROM t") == 40001


def test_the_service_analyzes_again_only_after_a_fifth_of_the_rows_have_changed(table):
    table.rows("ALTER TABLE t SET ('self-optimizing.minor.trigger.interval' = '100')")
    table.serve()
    assert wait_until(lambda: counts(table))["n"] == 50
    (first,) = metadata(table).statistics
    table.rows("UPDATE t SET n = 100 WHERE id < 1000")
    wait_until(lambda: metadata(table).statistics[0].snapshot_id != first.snapshot_id)
    assert metadata(table).statistics[0].statistics_path == first.statistics_path
    table.rows("UPDATE t SET n = 101 WHERE id >= 30000")
    wait_until(lambda: counts(table).get("n") == 52)
    history = "SELECT count(*) FROM information_schema.optimizing_history WHERE kind = 'analyze'"
    assert wait_until(lambda: (runs := table.value(history)) >= 2 and runs) == 2
