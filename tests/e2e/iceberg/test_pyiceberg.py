"""PyIceberg, which shares no code with Moulin, reads the lake through catalog.db."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest
from pyiceberg.avro.file import AvroFile
from pyiceberg.conversions import from_bytes
from pyiceberg.expressions import EqualTo, GreaterThan, IsNull, LessThan
from pyiceberg.types import StringType
from sqlalchemy.exc import DatabaseError

from support.harness import BINLOG, on_both_catalogs, values

# For each type, a low and a high value: as SQL, and as Python.
TYPES = {
    "BOOLEAN": [("false", False), ("true", True)],
    "INT": [("-2147483000", -2147483000), ("2147483647", 2**31 - 1)],
    "BIGINT": [("-5000000001", -5000000001), ("9223372036854775807", 2**63 - 1)],
    "FLOAT": [("-1.5", -1.5), ("0.25", 0.25)],
    # PyIceberg rounds a partition value of this type to a float, so these two are exact as floats.
    "DOUBLE": [("-1e10", -1e10), ("0.125", 0.125)],
    "DECIMAL(9, 2)": [("-1.28", Decimal("-1.28")), ("1.28", Decimal("1.28"))],
    "DECIMAL(18, 0)": [("-1", Decimal(-1)), ("9" * 18, Decimal("9" * 18))],
    "DECIMAL(25, 5)": [("-0.00001", Decimal("-0.00001")), ("9" * 20 + ".5", Decimal("9" * 20 + ".50000"))],
    "DATE": [("'1969-12-31'", date(1969, 12, 31)), ("'2026-05-09'", date(2026, 5, 9))],
    "TIME": [("'00:00:01'", time(0, 0, 1)), ("'23:59:59.999999'", time(23, 59, 59, 999999))],
    "TIMESTAMP": [
        ("'1969-12-31 23:59:59.5'", datetime(1969, 12, 31, 23, 59, 59, 500000)),
        ("'2026-05-09 10:00:00'", datetime(2026, 5, 9, 10)),
    ],
    "TIMESTAMPTZ": [
        ("'1970-01-01 00:00:00+01'", datetime(1969, 12, 31, 23, tzinfo=UTC)),
        ("'2026-05-09 12:00:00+02'", datetime(2026, 5, 9, 10, tzinfo=UTC)),
    ],
    "STRING": [("'a b/c'", "a b/c"), ("repeat('冰川', 12)", "冰川" * 12)],
    "UUID": [(f"'{UUID(int=n)}'", UUID(int=n)) for n in (1, 2**127 + 5)],
    "FIXED(3)": [(r"'\x00ab'", b"\0ab"), (r"'\xFFab'", b"\xffab")],
    "BINARY": [(r"'\x00'", b"\0"), (r"'\xFF\xFFabc'", b"\xff\xffabc")],
}
TRANSFORMS = {
    "c": list(TYPES),
    "bucket(1000, c)": [name for name in TYPES if name not in ("BOOLEAN", "FLOAT", "DOUBLE")],
    "truncate(2, c)": ["INT", "BIGINT", "DECIMAL(9, 2)", "DECIMAL(25, 5)", "STRING", "BINARY"],
    "year(c)": ["DATE", "TIMESTAMP", "TIMESTAMPTZ"],
    "month(c)": ["DATE", "TIMESTAMP", "TIMESTAMPTZ"],
    "day(c)": ["DATE", "TIMESTAMP", "TIMESTAMPTZ"],
    "hour(c)": ["TIMESTAMP", "TIMESTAMPTZ"],
}


def load(lake, name="t"):
    return lake.iceberg().load_table(f"main.{name}")


def read(table, *columns, **scan):
    return sorted(values(table.scan(selected_fields=columns or ("*",), **scan).to_arrow().to_pylist()))


def local(url):
    return Path(url.removeprefix("file://"))


@pytest.fixture
def changed(lake):
    """A table with two folded transactions and one pending."""
    lake.rows(f"""
        CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ({BINLOG}, 'change.file-index.hash-bucket' = '2');
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'); OPTIMIZE t;
        INSERT INTO t$change VALUES (1, 'A', 'INSERT', 1, 1), (2, NULL, 'DELETE', 1, 2); OPTIMIZE t;
        INSERT INTO t VALUES (4, 'd')""")
    return lake


def test_the_base_store_is_the_table_as_last_folded(changed):
    table = load(changed)
    assert table.format_version == 2
    assert table.schema().identifier_field_names() == {"id"}
    assert read(table) == [(1, "A"), (3, "c")]
    assert read(table, row_filter="v = 'a'") == []
    assert read(table, row_filter="id = 3") == [(3, "c")]
    assert len(list(table.scan(row_filter="id = 3").plan_files())) == 1


def test_the_change_store_holds_rows_as_they_were_written(changed):
    table = load(changed, "t_change_")
    columns = ("id", "v", "_change_action", "_transaction_id", "_file_offset")
    assert read(table, *columns, row_filter="_transaction_id >= 2") == [
        (1, "A", "INSERT", 2, 1),
        (2, None, "DELETE", 2, 2),
        (4, "d", "INSERT", 3, 1),
    ]
    assert read(table, "v", row_filter="id = 1") == [("A",), ("a",)]


def test_the_binlog_holds_whole_images(changed):
    table = load(changed, "t_binlog_")
    assert read(table, "id", "v", "_change_action", row_filter="_transaction_id = 2") == [
        (1, "A", "UPDATE_AFTER"),
        (1, "a", "UPDATE_BEFORE"),
        (2, "b", "DELETE"),
    ]
    assert read(table, "id", row_filter="_change_action = 'INSERT'") == [(1,), (2,), (3,)]


@on_both_catalogs
def test_the_catalog_follows_renames_and_drops(changed):
    changed.rows("CREATE DATABASE sales; ALTER TABLE t RENAME TO u; CREATE TABLE gone (n INT); DROP TABLE gone")
    catalog = changed.iceberg()
    assert sorted(catalog.list_namespaces()) == [("main",), ("sales",)]
    assert sorted(name for _, name in catalog.list_tables("main")) == ["u", "u_binlog_", "u_change_"]


def test_every_primitive_type_is_read_and_filtered_in_every_store(lake):
    columns = ", ".join(f"c{i} {name}" for i, name in enumerate(TYPES))
    low, high = ([pair[side] for pair in TYPES.values()] for side in (0, 1))
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, {columns}) WITH ({BINLOG});
        INSERT INTO t VALUES (0, {", ".join(sql for sql, _ in low)}), (1, {", ".join(sql for sql, _ in high)});
        INSERT INTO t (id) VALUES (2); OPTIMIZE t""")
    names = [f"c{i}" for i in range(len(TYPES))]
    expected = [(0, *(v for _, v in low)), (1, *(v for _, v in high)), (2, *[None] * len(TYPES))]
    for store in ("t_change_", "t_binlog_", "t"):
        table = load(lake, store)
        assert read(table, "id", *names) == expected
    for name, kind, (_, least), (_, most) in zip(names, TYPES, low, high, strict=True):
        assert read(table, "id", row_filter=IsNull(name)) == [(2,)], kind
        if kind != "UUID":  # Arrow cannot compare these.
            assert read(table, "id", row_filter=GreaterThan(name, least)) == [(1,)], kind
            assert read(table, "id", row_filter=LessThan(name, most)) == [(0,)], kind


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_filter_finds_the_one_partition_of_its_value(lake, transform):
    session = lake.session()
    for i, kind in enumerate(TRANSFORMS[transform]):
        (low, least), (high, most) = TYPES[kind]
        session.rows(f"""
            CREATE TABLE t{i} (id INT, c {kind}) PARTITIONED BY ({transform});
            INSERT INTO t{i} VALUES (0, {low}), (1, {high}), (2, NULL)""")
        table = load(lake, f"t{i}")
        assert read(table) == [(0, least), (1, most), (2, None)], kind
        if (transform, kind) == ("c", "UUID"):
            continue  # PyIceberg compares the partition's UUID with the literal's bytes, which are never equal.
        for condition in (EqualTo("c", least), EqualTo("c", most), IsNull("c")):
            assert len(list(table.scan(row_filter=condition).plan_files())) == 1, (kind, condition)


def test_files_of_old_and_new_partitionings_are_read_together(lake):
    lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY, d DATE, region STRING) PARTITIONED BY (month(d));
        INSERT INTO t SELECT range, DATE '2026-01-01', 'east' FROM range(8); OPTIMIZE t;
        ALTER TABLE t SET PARTITIONED BY (region);
        ALTER TABLE t SET ('base.file-index.hash-bucket' = '8');
        UPDATE t SET region = 'west' WHERE id < 2; OPTIMIZE t""")
    table = load(lake)
    assert read(table, "id", row_filter="region = 'west'") == [(0,), (1,)]
    assert read(table, "id", row_filter="d < '2026-02-01'") == [(n,) for n in range(8)]
    assert read(table, "region", row_filter="id = 1") == [("west",)]


@pytest.mark.parametrize("store", ["t", "t_change_", "t_binlog_"])
def test_a_former_partition_column_can_be_dropped_after_a_rewrite(lake, store):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, region STRING, n INT) PARTITIONED BY (region) WITH ({BINLOG});
        INSERT INTO t VALUES (1, 'east', 1); OPTIMIZE t;
        ALTER TABLE t SET PARTITIONED BY (truncate(10, n)); OPTIMIZE t FULL;
        ALTER TABLE t DROP COLUMN region;
        INSERT INTO t VALUES (2, 2); OPTIMIZE t""")
    table = load(lake, store)
    assert read(table, "id", "n") == [(1, 1), (2, 2)]
    assert read(table, "id", "n", row_filter="id = 1") == [(1, 1)]


def test_columns_evolve_by_id_in_every_store(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, a STRING, b STRING, f FLOAT) WITH ({BINLOG});
        INSERT INTO t VALUES (1, 'a', 'dropped', 0.5); OPTIMIZE t;
        ALTER TABLE t DROP COLUMN b; ALTER TABLE t RENAME COLUMN a TO b; ALTER TABLE t ADD COLUMN a INT;
        ALTER TABLE t ALTER COLUMN id TYPE BIGINT; ALTER TABLE t ALTER COLUMN f TYPE DOUBLE;
        INSERT INTO t VALUES (5000000000, 'x', 0.1, 7); OPTIMIZE t""")
    for store in ("t", "t_change_", "t_binlog_"):
        table = load(lake, store)
        assert read(table, "id", "b", "f", "a") == [(1, "a", 0.5, None), (5000000000, "x", 0.1, 7)]
        assert read(table, "id", row_filter="b = 'a'") == [(1,)]


def test_nested_values_are_read(lake):
    lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY, s STRUCT(a INT, tags STRING[]), m MAP(STRING, INT[]), j JSON);
        INSERT INTO t VALUES (1, {a: 5, tags: ['x', NULL]}, MAP {'k': [1], 'e': []}, '{"a":1}'), (2, NULL, NULL, NULL);
        OPTIMIZE t; ALTER TABLE t RENAME COLUMN s.a TO n""")
    table = load(lake)
    assert read(table) == [
        (1, {"n": 5, "tags": ["x", None]}, [("k", [1]), ("e", [])], '{"a":1}'),
        (2, None, None, None),
    ]


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["with_key", "without_key"])
def test_position_deletes_of_several_commits_add_up(lake, key):
    lake.rows(f"""
        CREATE TABLE t (id BIGINT {key}, part BIGINT) PARTITIONED BY (part);
        INSERT INTO t SELECT range, range % 2 FROM range(9000); OPTIMIZE t;
        DELETE FROM t WHERE id % 101 = 0; OPTIMIZE t;
        DELETE FROM t WHERE id % 103 = 0; OPTIMIZE t""")
    table = load(lake)
    assert {file.content for task in table.scan().plan_files() for file in task.delete_files} == {1}
    assert read(table, "id") == [(n,) for n in range(9000) if n % 101 and n % 103]


def test_a_tag_and_every_store_are_read_after_expiry(changed):
    changed.rows("""
        CALL create_tag('t', 'audit');
        DELETE FROM t WHERE id < 4; OPTIMIZE t FULL;
        ALTER TABLE t SET ('change.data.ttl.minutes' = '0');
        CALL rewrite_manifests('t'); CALL expire_snapshots('t', older_than => now(), retain_last => 1); VACUUM t""")
    table = load(changed)
    assert len(table.snapshots()) == 2
    assert read(table) == [(4, "d")]
    assert read(table, snapshot_id=table.snapshot_by_name("audit").snapshot_id) == [(1, "A"), (3, "c"), (4, "d")]
    assert read(load(changed, "t_change_")) == []
    assert len(read(load(changed, "t_binlog_"), "id")) == 9


def test_case_28_the_bounds_of_a_manifest_enclose_a_long_partition_value(lake):
    value = "abcdefghijklmnopqrstuvwx"
    lake.rows(f"CREATE TABLE t (s STRING) PARTITIONED BY (s); INSERT INTO t VALUES ('{value}')")
    table = load(lake)
    (manifest,) = table.current_snapshot().manifests(table.io)
    (summary,) = manifest.partitions
    assert from_bytes(StringType(), summary.lower_bound) <= value <= from_bytes(StringType(), summary.upper_bound)
    assert read(table, row_filter=EqualTo("s", value)) == [(value,)]


def fields_in(schema):
    if isinstance(schema, dict):
        yield from schema.get("fields", [])
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from fields_in(part)


def test_case_29_avro_headers_hold_the_schema_field_ids_and_record_names(changed):
    table = load(changed)
    snapshot = table.current_snapshot()
    names = {snapshot.manifest_list: "manifest_file"}
    names |= {manifest.manifest_path: "manifest_entry" for manifest in snapshot.manifests(table.io)}
    for url, name in names.items():
        with AvroFile(table.io.new_input(url)) as file:
            header = file.header.meta
        schema = json.loads(header["avro.schema"])
        assert schema["name"] == name
        assert all("field-id" in field for field in fields_in(schema))
        if name == "manifest_entry":
            assert json.loads(header["schema"]) == json.loads(local(table.metadata_location).read_text())["schemas"][0]


@pytest.mark.parametrize("definition", ["(id INT PRIMARY KEY)", f"(id INT) WITH ({BINLOG})"], ids=["key", "binlog"])
@on_both_catalogs
def test_its_writes_to_a_table_with_a_key_or_a_binlog_are_refused(lake, definition):
    lake.rows(f"CREATE TABLE t {definition}; INSERT INTO t VALUES (1)")
    table = load(lake)
    with pytest.raises(DatabaseError, match=r"(?i)moulin"):
        table.append(pa.Table.from_pylist([{"id": 2}], table.schema().as_arrow()))
    with pytest.raises(DatabaseError, match=r"(?i)moulin"):
        lake.iceberg().drop_table("main.t")
    assert lake.rows("FROM t") == [(1,)]


@on_both_catalogs
def test_its_writes_to_a_plain_table_are_read_and_built_on(lake):
    lake.rows("CREATE TABLE t (id INT, v STRING) PARTITIONED BY (v); INSERT INTO t VALUES (1, 'ours')")
    table = load(lake)
    table.append(pa.Table.from_pylist([{"id": n, "v": "theirs"} for n in (2, 3)], table.schema().as_arrow()))
    assert lake.rows("FROM t ORDER BY id") == [(1, "ours"), (2, "theirs"), (3, "theirs")]
    lake.rows("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (4, 'ours')")
    assert read(load(lake), "id") == [(1,), (3,), (4,)]
    assert lake.rows("FROM t AT (VERSION => 1)") == [(1, "ours")]


@on_both_catalogs
def test_a_column_that_it_adds_to_a_plain_table_is_seen(lake):
    lake.rows("CREATE TABLE t AS SELECT 1 AS id")
    load(lake).update_schema().add_column("note", StringType()).commit()
    assert lake.rows("INSERT INTO t VALUES (2, 'x'); FROM t ORDER BY id") == [(1, None), (2, "x")]
