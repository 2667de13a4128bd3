"""CALL register_table, on tables that Iceberg's Java and Python libraries wrote."""

# ruff: noqa: F811

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import FileFormat
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import IntegerType, LongType, NestedField, StringType, StructType

from support.clients.rest import Rest
from support.foreign_tables import Foreign, contents
from support.harness import BINLOG, SHARED_DATA, needs_shared_data, values
from support.servers.cloud import KEY_ID, REGION, SECRET, bucket, clean_environment  # noqa: F401

JAVA = SHARED_DATA / "iceberg-java-tables"
JAVA_TABLES = {
    "mytable": ("equality_deletes/warehouse/mydb/mytable/metadata/v7", "id"),
    "mytable_partitioned": ("equality_deletes/warehouse/mydb/mytable_partitioned/metadata/v6", "id"),
    "is_null_is_not_null": ("is_null_is_not_null/metadata/00001-43ceeb9a-cd0d-4556-b1e2-513b5bf88ff8", "id"),
    "hive_partitioned_table": ("hive_partitioned_table/metadata/v4", "user_id"),
}
SCHEMA = Schema(NestedField(1, "id", IntegerType()), NestedField(2, "name", StringType()))
BY_NAME = PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "name"))
ROWS = "FROM t ORDER BY ALL"
CLEAN = "CALL expire_snapshots('t', older_than => now(), retain_last => 1); VACUUM;"


@pytest.fixture
def foreign(tmp_path):
    return Foreign(tmp_path / "foreign", SCHEMA)


def register_java(lake, name, root=JAVA):
    return lake.run(
        "sql", "-c", f"CALL register_table('t', '{root}/data/persistent/{JAVA_TABLES[name][0]}.metadata.json')"
    )


def as_pyiceberg_reads(lake):
    return sorted(values(lake.iceberg().load_table("main.t").scan().to_arrow().to_pylist()))


@needs_shared_data
@pytest.mark.parametrize("name", JAVA_TABLES)
def test_a_java_table_is_read_and_taken_over(lake, tmp_path, name):
    copy = shutil.copytree(JAVA / "data", tmp_path / "copy/data").parent
    before = contents(copy)
    key = JAVA_TABLES[name][1]
    expected = sorted(map(json.loads, (JAVA / f"expected/{name}.jsonl").read_text().splitlines()), key=lambda x: x[key])
    register_java(lake, name, copy)
    assert lake.records(f"FROM t ORDER BY {key}") == expected
    assert f"main.t: ok, {len(expected)} rows" in lake.run("check").stdout

    assert lake.records(f"ALTER TABLE t ADD PRIMARY KEY ({key}); {CLEAN} FROM t ORDER BY {key}") == expected
    assert lake.rows("SELECT DISTINCT content FROM t$files") == [(0,)]
    assert contents(copy) == before
    copy.rename(tmp_path / "gone")
    assert lake.records(f"INSERT INTO t FROM t; OPTIMIZE t; FROM t ORDER BY {key}") == expected
    assert len(as_pyiceberg_reads(lake)) == len(expected)


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "versions"),
    [
        ("mytable", {1: [1, 2, 3, 4], 3: [3, 4], 4: [4], 5: [4, 5, 6], 6: [4, 5]}),
        ("mytable_partitioned", {1: [1, 2, 3, 4], 2: [1, 3, 4], 3: [1, 4], 4: [1, 4, 5, 6], 5: [1, 4, 5]}),
    ],
)
def test_each_snapshot_is_a_version_before_and_after_the_takeover(lake, name, versions):
    message = register_java(lake, name).stderr
    assert "registered 5 snapshots" in message
    assert ("left out past snapshots" in message) == (name == "mytable")
    read = "".join(f"SELECT list(id ORDER BY id) FROM t AT (VERSION => {version});" for version in versions)
    expected = [(ids,) for ids in versions.values()]
    assert lake.rows(read) == expected
    assert lake.rows(f"ALTER TABLE t ADD PRIMARY KEY (id); DELETE FROM t WHERE id = 4; {read}") == expected
    if name == "mytable":
        assert "has expired" in lake.error("FROM t AT (VERSION => 2)")
        assert lake.value("SELECT count(*) FROM t AT (TIMESTAMP => to_timestamp(1758879444))") == 4


@needs_shared_data
def test_a_filter_finds_partition_values_that_the_files_lack(lake):
    register_java(lake, "hive_partitioned_table")
    assert lake.rows("SELECT user_id FROM t WHERE event_type = 'view' AND event_date > '2024-01-03'") == [(86420,)]
    assert lake.value("SELECT count(DISTINCT event_date) FROM t") == 4


def test_equality_deletes_go_by_sequence_number_and_match_nulls(lake, foreign):
    foreign.append((1, "a"), (2, None), (3, "c"), (None, "d"), (0, "zero"))
    again = foreign.data_file([(1, "again"), (5, "e"), (6, "f")])
    foreign.commit(again, foreign.equality_deletes([1], [(1,), (None,)]), foreign.position_deletes(again, [1]))
    foreign.commit(foreign.equality_deletes([1, 2], [(2, None), (3, "other")]))
    foreign.append((2, None))
    expected = [(0, "zero"), (1, "again"), (2, None), (3, "c"), (6, "f")]
    assert lake.rows(foreign.register() + ROWS) == expected
    assert lake.rows("SELECT count(*) FROM t; SELECT name FROM t WHERE id = 1") == [(5,), ("again",)]
    assert lake.rows(f"OPTIMIZE t MAJOR; {ROWS}") == expected
    assert lake.rows("SELECT DISTINCT content FROM t$files") == [(0,)]
    assert (
        lake.value("SELECT summary['total-equality-deletes'] FROM t$snapshots ORDER BY -sequence_number LIMIT 1") == "0"
    )


def test_equality_deletes_span_row_groups(lake, foreign):
    foreign.commit(foreign.data_file([(i, "old") for i in range(30_000)]))
    foreign.commit(foreign.equality_deletes([1], [(i,) for i in range(0, 30_000, 3)]))
    assert lake.rows(foreign.register() + "SELECT count(*), count(*) FILTER (id % 3 = 0) FROM t") == [(20_000, 0)]


def test_equality_deletes_keep_to_their_partition_unless_they_have_none(lake, foreign):
    with foreign.table.update_spec() as spec:
        spec.add_identity("name")
    foreign.append((1, "a"), (2, "a"), (1, "b"), (2, "b"), (3, "b"))
    foreign.commit(foreign.equality_deletes([1], [(1,)], ("a",)), foreign.equality_deletes([1], [(2,)], spec_id=0))
    assert lake.rows(foreign.register() + ROWS) == [(1, "b"), (3, "b")]


def test_a_delete_column_may_be_nested_widened_or_dropped(lake, tmp_path):
    place = StructType(NestedField(4, "zip", IntegerType()), NestedField(5, "city", StringType()))
    foreign = Foreign(tmp_path / "foreign", Schema(*SCHEMA.fields, NestedField(3, "place", place)))
    places = [None, {"city": None}, {"city": "x"}, {"city": "y"}, {"city": "y"}, {"city": "y"}]
    foreign.append(*((i, f"n{i}", place) for i, place in enumerate(places)))
    foreign.commit(foreign.equality_deletes([5], [({"city": None},), ({"city": "x"},)]))
    foreign.commit(foreign.equality_deletes([2], [("n3",)]), foreign.equality_deletes([1], [(4,)]))
    with foreign.table.update_schema() as schema:
        schema.delete_column("name").update_column("id", LongType())
    assert lake.rows(foreign.register() + "SELECT id, place.city FROM t") == [(5, "y")]


def test_a_position_delete_spares_a_file_that_is_added_after_it(lake, foreign):
    data = foreign.data_file([(1, "a"), (2, "b")])
    foreign.commit(foreign.position_deletes(data, [0]))
    foreign.commit(data)
    assert lake.rows(foreign.register() + ROWS) == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("scheme", ["file://", "file:", ""])
@pytest.mark.parametrize("moved", [False, True])
def test_a_table_is_found_however_its_paths_are_spelled_and_wherever_it_is_now(lake, tmp_path, scheme, moved):
    foreign = Foreign(
        tmp_path / "an old place", SCHEMA, f"{scheme}{tmp_path}/an old place/table", partition_spec=BY_NAME
    )
    data = foreign.data_file([(1, "a"), (2, "a")], ("a",))
    foreign.commit(data)
    foreign.commit(foreign.position_deletes(data, [0]))
    folder = foreign.folder.rename(tmp_path / "new") if moved else foreign.folder
    metadata = folder / "metadata" / Path(foreign.table.metadata_location).name
    lake.run("sql", "-c", f"CALL register_table('t', '{metadata.relative_to(tmp_path)}')", cwd=tmp_path)
    assert lake.rows(ROWS) == as_pyiceberg_reads(lake) == [(2, "a")]


def test_a_metadata_file_may_be_kept_apart_from_its_table(lake, foreign, tmp_path):
    foreign.append((1, "a"))
    (tmp_path / "apart/metadata").mkdir(parents=True)
    copy = shutil.copy(foreign.table.metadata_location.removeprefix("file://"), tmp_path / "apart/metadata")
    assert lake.rows(f"CALL system.register_table(table => 't', metadata_file => '{copy}'); {ROWS}") == [(1, "a")]


def test_a_table_of_format_version_1_keeps_its_history_and_tags(lake, tmp_path):
    foreign = Foreign(tmp_path / "foreign", SCHEMA, partition_spec=BY_NAME, properties={"format-version": "1"})
    foreign.append((1, "a"))
    foreign.table.manage_snapshots().create_tag(foreign.table.current_snapshot().snapshot_id, "first").commit()
    with foreign.table.update_spec() as spec:
        spec.remove_field("name")
    foreign.append((2, "b"))
    lake.rows(foreign.register() + "INSERT INTO t VALUES (3, 'c'); DELETE FROM t WHERE id = 1; VACUUM")
    assert lake.rows(ROWS) == as_pyiceberg_reads(lake) == [(2, "b"), (3, "c")]
    assert lake.rows("FROM t AT (VERSION => 2) ORDER BY id") == [(1, "a"), (2, "b")]
    assert lake.rows(f"ALTER TABLE t ADD PRIMARY KEY (id); {CLEAN} FROM t AT (VERSION => 'first')") == [(1, "a")]


def test_files_without_field_ids_are_read_by_the_name_mapping(lake, tmp_path):
    point = {"x": 1, "y": 2}
    schema = pa.schema(
        {
            "id": pa.int64(),
            "point": pa.struct({"x": pa.int32(), "y": pa.int32()}),
            "path": pa.list_(pa.struct({"x": pa.int32(), "y": pa.int32()})),
            "named": pa.map_(pa.string(), pa.struct({"x": pa.int32(), "y": pa.int32()})),
        }
    )
    foreign = Foreign(tmp_path / "foreign", schema)
    rows = pa.Table.from_pylist([{"id": 7, "point": point, "path": [point], "named": [("k", point)]}], schema)
    pq.write_table(rows.select(["named", "path", "point", "id"]), tmp_path / "plain.parquet")
    foreign.table.add_files([str(tmp_path / "plain.parquet")])
    with foreign.table.update_schema() as change:
        change.rename_column("id", "number").rename_column("point.y", "z").delete_column("point.x")
    read = "SELECT number, point, path[1].y, named['k'].x FROM t WHERE number = 7"
    assert lake.rows(foreign.register() + read) == [(7, {"z": 2}, 2, 1)]
    assert lake.rows(f"ALTER TABLE t ADD PRIMARY KEY (number); {read}") == [(7, {"z": 2}, 2, 1)]

    foreign.table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    assert "has no Iceberg field ids" in lake.error(foreign.register("u") + "FROM u")
    lake.rows("DROP TABLE u")


def test_a_table_partitioned_by_a_field_of_a_struct_can_be_written(lake, tmp_path):
    schema = Schema(SCHEMA.fields[0], NestedField(2, "place", StructType(NestedField(3, "city", StringType()))))
    spec = PartitionSpec(PartitionField(3, 1000, IdentityTransform(), "city"))
    foreign = Foreign(tmp_path / "foreign", schema, partition_spec=spec)
    foreign.commit(foreign.data_file([(1, {"city": "x"}), (2, {"city": "x"})], ("x",)))
    assert "left out the partition field city" in lake.run("sql", "-c", foreign.register()).stderr
    lake.rows("INSERT INTO t VALUES (3, {'city': 'y'}); DELETE FROM t WHERE id = 1")
    assert lake.rows("SELECT id, place.city FROM t ORDER BY id") == [(2, "x"), (3, "y")]


def test_properties_are_kept_unless_they_cannot_work(lake, tmp_path):
    properties = {"team": "x", "write.data.path": str(tmp_path / "data"), "write.format.default": "orc"}
    schema = Schema(NestedField(1, "id", IntegerType(), required=True), identifier_field_ids=[1])
    foreign = Foreign(tmp_path / "foreign", schema, properties=properties | {"moulin.primary-key": "1"})
    message = lake.run("sql", "-c", foreign.register()).stderr
    assert "left out the property write.data.path; the property write.format.default" in message
    assert lake.rows("INSERT INTO t VALUES (1), (1); ALTER TABLE t ADD COLUMN c INT; SHOW TBLPROPERTIES t") == [
        ("team", "x")
    ]
    assert lake.rows("ALTER TABLE t UNSET ('team'); SHOW TBLPROPERTIES t; SELECT count(*) FROM t") == [(2,)]
    assert lake.iceberg().load_table("main.t").schema().identifier_field_ids == [1]
    assert not (tmp_path / "data").exists()


def test_writing_cleaning_and_purging_leave_the_original_and_its_other_registration_alone(lake, foreign):
    foreign.append((1, "a"), (2, "b"))
    foreign.commit(foreign.equality_deletes([1], [(2,)]))
    before = contents(foreign.folder)
    changes = lake.rows(f"""
        {foreign.register()} {foreign.register("u")} ALTER TABLE t SET ({BINLOG}); CREATE STREAM s ON t;
        UPDATE t SET name = 'x'; SELECT name, _change_action FROM s""")
    assert changes == [("a", "UPDATE_BEFORE"), ("x", "UPDATE_AFTER")]
    assert lake.rows(f"OPTIMIZE t FULL; {CLEAN} {ROWS}; TRUNCATE t; {CLEAN} DROP TABLE t PURGE") == [(1, "x")]
    assert lake.rows("FROM u; DROP TABLE u PURGE; VACUUM") == [(1, "a")]
    assert contents(foreign.folder) == before
    assert not contents(lake.path / "warehouse")
    assert "already exists" in lake.error(foreign.register() * 2)


def test_what_cannot_be_read_is_refused_and_leaves_nothing(lake, foreign, tmp_path):
    def refusal(location):
        return lake.error(f"CALL register_table('t', '{location}')")

    foreign.append((1, "a"))
    good = Path(foreign.table.metadata_location.removeprefix("file://"))
    assert "name the table's newest metadata file" in refusal(foreign.folder)
    (tmp_path / "v3.json").write_text(json.dumps(json.loads(good.read_text()) | {"format-version": 3}))
    assert "format version 3" in refusal(tmp_path / "v3.json")
    (tmp_path / "cut.json").write_text(good.read_text()[:200])
    assert "cannot read the table metadata" in refusal(tmp_path / "cut.json")
    assert "does not exist" in lake.error(foreign.register("nowhere.t"))
    assert "cannot run inside BEGIN" in lake.error("BEGIN;" + foreign.register())
    for kind in (FileFormat.ORC, FileFormat.AVRO):
        foreign.commit(foreign.file(pa.table({"id": [1]}), file_format=kind), replace=True)
        assert f"is {kind.value}, and only Parquet is supported" in lake.error(foreign.register())
    foreign.commit(foreign.file(pa.table({"id": [1]}), file_path=f"{tmp_path}/lost.parquet"), replace=True)
    assert "lost.parquet is missing" in lake.error(foreign.register())
    assert lake.rows("SHOW TABLES") == []
    assert not contents(lake.path / "warehouse")

    foreign.commit(foreign.data_file([(2, "b")]), replace=True)
    assert lake.rows(f"{foreign.register()} {ROWS}; FROM t AT (VERSION => 1)") == [(2, "b"), (1, "a")]


def test_a_table_of_this_lake_is_refused_but_one_of_another_is_not(lake, make_lake):
    lake.rows(f"CREATE TABLE k (id INT PRIMARY KEY) WITH ({BINLOG}); INSERT INTO k VALUES (1); OPTIMIZE k")
    register = f"CALL register_table('t', '{lake.iceberg().load_table('main.k').metadata_location}');"
    assert "in this lake's own warehouse" in lake.error(register)
    assert make_lake("other").rows(f"{register} INSERT INTO t VALUES (1); {ROWS}") == [(1,), (1,)]


def test_a_table_in_a_bucket_is_only_read(lake, tmp_path, bucket, monkeypatch):
    access = {"endpoint": bucket.server.url, "access-key-id": KEY_ID, "secret-access-key": SECRET, "region": REGION}
    foreign = Foreign(tmp_path / "foreign", SCHEMA, f"s3a://{bucket.name}/t", {f"s3.{x}": access[x] for x in access})
    foreign.append((1, "a"), (2, "b"))
    before = bucket.listed()
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", bucket.server.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    assert lake.rows(f"{foreign.register()} DELETE FROM t WHERE id = 1; {ROWS}") == [(2, "b")]
    lake.run("check")
    assert lake.rows(f"ALTER TABLE t ADD PRIMARY KEY (id); {CLEAN} {ROWS}") == [(2, "b")]
    assert bucket.listed() == before


def test_a_remote_client_registers_only_what_is_all_under_its_roots(lake, foreign, tmp_path):
    rest = Rest(lake.serve("--allow-root", foreign.folder))

    def refusal(location):
        body = {"name": "u", "metadata-location": str(location)}
        return rest.refused("POST", "namespaces/main/register", body, 403, "ForbiddenException")

    foreign.append((1, "a"))
    body = {"name": "t", "metadata-location": foreign.table.metadata_location}
    assert rest.catalog().register_table("main.t", body["metadata-location"]).scan().count() == 1
    rest.refused("POST", "namespaces/main/register", body, 409, "AlreadyExistsException")
    rest.refused("POST", "namespaces/none/register", body, 404, "NoSuchNamespaceException")

    private = Foreign(tmp_path / "private", SCHEMA)
    private.append((2, "secret"))
    assert "private" in refusal(private.table.metadata_location)
    assert "private" in refusal(tmp_path / "private/absent.json")
    (secret,) = private.folder.glob("data/*.parquet")
    (foreign.folder / "link.parquet").symlink_to(secret)
    for path in (secret, foreign.folder / "link.parquet", f"{foreign.folder}/../../private/table/data/{secret.name}"):
        foreign.commit(foreign.file(pa.table({"id": [2]}), file_path=str(path)), replace=True)
        assert ".parquet" in refusal(foreign.table.metadata_location)
    # Time travel would reach them, too.
    foreign.commit(foreign.data_file([(3, "c")]), replace=True)
    assert ".parquet" in refusal(foreign.table.metadata_location)
    metadata = json.loads(Path(private.table.metadata_location.removeprefix("file://")).read_text())
    (foreign.folder / "pointer.json").write_text(json.dumps(metadata))
    assert ".avro" in refusal(foreign.folder / "pointer.json")
    assert lake.rows("SHOW TABLES") == [("t",)]
