"""Other engines' commits through the REST catalog."""

import threading

import pyarrow as pa
import pytest
from pyiceberg.exceptions import BadRequestError
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import LongType, StringType

from support.clients.rest import Rest, Writer, table_path
from support.harness import BINLOG, ONE_BUCKET, reuses_processes, wait_until

pytestmark = reuses_processes

QUIET = "'self-optimizing.enabled' = 'false'"
KEYS = ["PRIMARY KEY", "NOT NULL"]


@pytest.fixture
def rest(lake):
    return Rest(lake.serve())


def create(lake, key="PRIMARY KEY", properties=ONE_BUCKET):
    """The table t, with three rows, and a stream s from then on."""
    lake.rows(f"""CREATE TABLE t (id INT {key}, v STRING) WITH ({BINLOG}, {QUIET}, {properties});
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'); CREATE STREAM s ON t""")


def arrow(table, rows):
    schema = table.schema().as_arrow()
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=False)) for row in rows], schema)


def both_see(lake, rest, rows, name="t"):
    assert sorted(lake.rows(f"FROM {name}")) == rows
    read = rest.catalog().load_table(f"main.{name}").scan().to_arrow()
    assert sorted(tuple(row.values()) for row in read.to_pylist()) == rows


def changes(lake):
    """Those of the stream, by key and then in order."""
    return lake.rows("SELECT id, v, _change_action FROM s ORDER BY id, _transaction_id, _file_offset")


def update(key, old, new):
    return [(key, old, "UPDATE_BEFORE"), (key, new, "UPDATE_AFTER")]


def test_an_appended_row_replaces_the_row_of_its_key(lake, rest):
    create(lake)
    table = rest.catalog().load_table("main.t")
    lake.rows("INSERT INTO t VALUES (4, 'pending')")
    table.append(arrow(table, [(1, None), (4, "x"), (5, "first"), (5, "last")]), {"job": "nightly"})
    both_see(lake, rest, [(1, None), (2, "b"), (3, "c"), (4, "x"), (5, "last")])
    assert changes(lake) == [
        *update(1, "a", None),
        (4, "pending", "INSERT"),
        *update(4, "pending", "x"),
        (5, "first", "INSERT"),
        *update(5, "first", "last"),
    ]
    assert table.current_snapshot().summary["job"] == "nightly"
    assert lake.rows("FROM t AT (VERSION => 2) WHERE id IN (1, 4) ORDER BY id") == [(1, "a"), (4, "pending")]


RULES = {
    "partial": "'merge-function' = 'partial-update'",
    "sequence": "'sequence.field' = 'n'",
    "first": "'merge-function' = 'first-row'",
    "max": "'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'max'",
    "sum": "'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum'",
    "count": "'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'count'",
    "listagg": "'merge-function' = 'aggregate', 'fields.v.aggregate-function' = 'listagg'",
    "undeletable": "'merge-function' = 'partial-update', 'ignore-delete' = 'true'",
}


def create_with_rules(lake, rules):
    lake.rows(f"""CREATE TABLE t (id INT PRIMARY KEY, v STRING, n INT) WITH ({QUIET}, {ONE_BUCKET}, {RULES[rules]});
        INSERT INTO t VALUES (1, 'a', 5), (2, 'b', 5)""")


@pytest.mark.parametrize(
    ("rules", "first", "third"),
    [
        ("partial", (1, "a", 4), (3, "c", 1)),
        ("sequence", (1, "a", 5), (3, "c", 2)),
        ("first", (1, "a", 5), (3, "c", 2)),
        ("sum", (1, "a", 9), (3, "c", 3)),
    ],
)
def test_appended_rows_go_through_the_merge_rules(lake, rest, rules, first, third):
    create_with_rules(lake, rules)
    table = rest.catalog().load_table("main.t")
    table.append(arrow(table, [(1, None, 4), (3, "c", 2), (3, None, 1)]))
    both_see(lake, rest, [first, (2, "b", 5), third])


def upserts(rest):
    """As Flink writes them: 1 once, 2 deleted, 3 twice, 4 and then deleted, and 5 before and after a delete."""
    writer = Writer(rest.load())
    writer.delete_equal("id", [1, 2, 3, 4, 5, 5])
    rows = [(1, None, 4), (3, "c", 2), (3, None, 1), (4, "d", 1), (5, "e", 2), (5, None, 1)]
    writer.delete_positions(writer.append(rows), [1, 3, 4])
    return writer.commit()


@pytest.mark.parametrize(
    ("rules", "rows"),
    [
        ("partial", [(1, "a", 4), (3, "c", 1), (5, None, 1)]),
        ("sequence", [(1, "a", 5), (3, "c", 2), (5, None, 1)]),
        ("first", [(1, "a", 5), (3, "c", 2), (5, None, 1)]),
        ("max", [(1, "a", 5), (3, "c", 2), (5, None, 1)]),
        ("undeletable", [(1, "a", 4), (2, "b", 5), (3, "c", 1), (4, "d", 1), (5, "e", 1)]),
    ],
)
def test_upserts_go_through_the_merge_rules_with_those_that_the_writer_superseded(lake, rest, rules, rows):
    create_with_rules(lake, rules)
    rest.call("POST", table_path(), upserts(rest))
    both_see(lake, rest, rows)


@pytest.mark.parametrize("rules", ["sum", "count", "listagg"])
def test_upserts_are_refused_where_they_would_count_twice_and_a_delete_by_key_is_not(lake, rest, rules):
    create_with_rules(lake, rules)
    before = lake.rows("FROM t ORDER BY id")
    repeated = Writer(rest.load())
    repeated.delete_positions(repeated.append([(3, "c", 1), (3, "c", 2)]), [0])
    for body in (upserts(rest), repeated.commit()):
        message = rest.refused("POST", table_path(), body, 400)
        assert f"the function {rules}" in message and "t_change_" in message
    both_see(lake, rest, before)
    writer = Writer(rest.load())
    writer.delete_equal("id", [1])
    rest.call("POST", table_path(), writer.commit("delete"))
    both_see(lake, rest, before[1:])


@pytest.mark.parametrize("rules", RULES)
def test_rows_that_an_engine_replaces_are_exact(lake, rest, rules):
    create_with_rules(lake, rules)
    writer = Writer(rest.load())
    writer.delete_positions(writer.data_files()[0].file_path, [0, 1])
    writer.append([(1, None, 3), (7, "moved", 3)])
    rest.call("POST", table_path(), writer.commit())
    both_see(lake, rest, [(1, None, 3), (7, "moved", 3)])
    table = rest.catalog().load_table("main.t")
    table.overwrite(arrow(table, [(2, "back", 0), (7, None, 2)]))
    both_see(lake, rest, [(2, "back", 0), (7, None, 2)])


def test_a_row_appended_beside_replaced_ones_still_goes_through_the_rules(lake, rest):
    create_with_rules(lake, "partial")
    table = rest.catalog().load_table("main.t")
    table.overwrite(arrow(table, [(1, None, 1), (2, None, 1)]), "id = 1")
    both_see(lake, rest, [(1, None, 1), (2, "b", 1)])


def test_old_images_appended_to_the_change_store_are_taken_back(lake, rest):
    create_with_rules(lake, "sum")
    store = rest.catalog().load_table("main.t_change_")
    store.append(arrow(store, [(1, "a", 5, "UPDATE_BEFORE"), (1, "a", 7, "UPDATE_AFTER"), (2, "b", 2, "DELETE")]))
    both_see(lake, rest, [(1, "a", 7), (2, "b", 3)])


@pytest.mark.filterwarnings("ignore:Merge on read")
@pytest.mark.parametrize("key", KEYS)
def test_rewritten_files_give_the_stream_only_the_rows_that_changed(lake, rest, key):
    create(lake, key)
    table = rest.catalog().load_table("main.t")
    table.delete("id = 2")
    table.overwrite(arrow(table, [(1, "a"), (3, "x"), (4, "d")]))
    both_see(lake, rest, [(1, "a"), (3, "x"), (4, "d")])
    third = update(3, "c", "x") if key == "PRIMARY KEY" else [(3, "c", "DELETE"), (3, "x", "INSERT")]
    assert changes(lake) == [(2, "b", "DELETE"), *third, (4, "d", "INSERT")]
    assert lake.rows("SELECT operation FROM t$transactions") == [("INSERT",), ("OVERWRITE",), ("OVERWRITE",)]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(("column", "values"), [("id", [1, 2, 9]), ("v", ["a", "b", "x"])])
def test_equality_deletes_become_position_deletes(lake, rest, key, column, values):
    create(lake, key)
    writer = Writer(rest.load())
    writer.delete_equal(column, values)
    writer.delete_positions(writer.append([(1, "gone"), (1, "x")]), [0])
    answer = rest.call("POST", table_path(), writer.commit())["metadata"]
    assert answer["current-snapshot-id"] == writer.id
    # PyIceberg refuses a table with equality deletes.
    both_see(lake, rest, [(1, "x"), (3, "c")])
    first = update(1, "a", "x") if key == "PRIMARY KEY" else [(1, "a", "DELETE"), (1, "x", "INSERT")]
    assert changes(lake) == [*first, (2, "b", "DELETE")]


def test_rows_appended_to_the_change_store_are_restamped_and_merged(lake, rest):
    create(lake, properties="'merge-function' = 'first-row'")
    store = rest.catalog().load_table("main.t_change_")
    rows = [(4, "later", "INSERT", 70, 2), (4, "d", "INSERT", 70, 1), (1, "x", "INSERT"), (2, None, "DELETE")]
    store.append(arrow(store, rows))
    both_see(lake, rest, [(1, "a"), (3, "c"), (4, "d")])
    assert lake.rows("SELECT _transaction_id, count(*) FROM t$change GROUP BY 1 ORDER BY 1") == [(1, 3), (2, 4)]
    with pytest.raises(BadRequestError, match="use INSERT, UPDATE_BEFORE"):
        store.append(arrow(store, [(5, "e", "UPSERT")]))
    with pytest.raises(BadRequestError, match="only takes appends"):
        store.delete()
    assert changes(lake) == [(2, "b", "DELETE"), (4, "d", "INSERT")]


@pytest.mark.parametrize("key", KEYS)
def test_a_commit_is_stale_once_the_table_has_moved(lake, rest, key):
    create(lake, key)
    rest.introduce()
    writer = Writer(rest.load())
    writer.append([(4, "d")])
    lake.rows("INSERT INTO t VALUES (5, 'e'); OPTIMIZE t")
    for _ in range(2):
        rest.refused("POST", table_path(), writer.commit("append"), 409, "CommitFailedException")

    # The next try is not held back by Moulin's own commits, but still is by another engine's.
    for rival, status in [(True, 409), (False, 200)]:
        writer = Writer(rest.load())
        writer.append([(4, "d")])
        lake.rows("UPDATE t SET v = v || '!' WHERE id = 1; OPTIMIZE t")
        if rival:
            table = rest.catalog().load_table("main.t")
            table.append(arrow(table, [(6, "f")]))
        body = writer.commit("append")
        rest.call("POST", table_path(), body, status)
    rest.refused("POST", table_path(), body, 409, "CommitFailedException")
    both_see(lake, rest, [(1, "a!!"), (2, "b"), (3, "c"), (4, "d"), (5, "e"), (6, "f")])


def test_each_of_trinos_statements_loads_the_newest_version(lake, rest):
    create(lake)
    overrides = rest.call("GET", "config?warehouse=trino")["overrides"]
    rest.headers = {"X-Moulin-Client": overrides["header.X-Moulin-Client"]}
    first = rest.load(query="?snapshots=all")
    lake.rows("INSERT INTO t VALUES (4, 'd')")
    assert first != rest.load(query="?snapshots=all") == rest.load()


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("rival", [1, 2])
@pytest.mark.parametrize("engine", ["Spark", "Trino", "ClickHouse"])
def test_a_client_that_scanned_rows_to_change_them_conflicts_only_on_those_rows(lake, rest, key, rival, engine):
    create(lake, key)
    overrides = rest.call("GET", "config" + "?warehouse=trino" * (engine == "Trino"))["overrides"]
    named = {"X-Moulin-Client": overrides["header.X-Moulin-Client"]}
    rest.headers = {"User-Agent": "ClickHouse/26.12.1.1"} if engine == "ClickHouse" else named
    loaded = rest.load(query="?snapshots=all")
    if engine == "Spark":
        report = {"report-type": "scan-report", "snapshot-id": loaded["current-snapshot-id"], "metrics": {}}
        report["projected-field-ids"] = [1, 2147483646, 2147483645]
        rest.call("POST", table_path() + "/metrics", report, 204)
    lake.rows(f"UPDATE t SET v = 'ours' WHERE id = {rival}; OPTIMIZE t")
    # Iceberg's Java library refreshes a table before it commits, and gives up if that has new deletes.
    assert engine == "ClickHouse" or rest.load() == loaded

    writer = Writer(loaded)
    writer.delete_positions(writer.data_files()[0].file_path, [0])
    writer.append([(1, "theirs")])
    rest.call("POST", table_path(), writer.commit(), 409 if rival == 1 else 200)
    assert rest.load()["current-snapshot-id"] != loaded["current-snapshot-id"]
    both_see(lake, rest, [(1, "ours"), (2, "b"), (3, "c")] if rival == 1 else [(1, "theirs"), (2, "ours"), (3, "c")])


@pytest.mark.parametrize(("key", "name"), [("PRIMARY KEY", "t"), ("PRIMARY KEY", "t_change_"), ("NOT NULL", "t")])
def test_appends_do_not_starve_beside_a_writer_that_never_rests(lake, rest, key, name):
    create(lake, key)
    done, written = threading.Event(), []

    def write():
        session = lake.session()
        while not done.is_set():
            session.rows(f"INSERT INTO t VALUES ({1000 + len(written)}, 'ours'); OPTIMIZE t")
            written.append(1)

    rival = threading.Thread(target=write)
    rival.start()
    try:
        table = rest.catalog().load_table(f"main.{name}")
        for number in range(10, 16):
            table.append(arrow(table, [(number, "theirs", "INSERT")]))
    finally:
        done.set()
        rival.join()
    for source in "ts":
        counts = lake.rows(f"SELECT v, count(*), count(DISTINCT id) FROM {source} WHERE id > 3 GROUP BY v ORDER BY v")
        assert counts == [("ours", len(written), len(written)), ("theirs", 6, 6)]


def test_a_commit_with_files_that_cannot_be_taken_changes_nothing(lake, rest, tmp_path):
    create(lake)
    loaded = rest.load()
    outside = tmp_path / "outside.parquet"
    climbing = loaded["location"] + "/../../../../../outside.parquet"
    for entry, complaint in [
        ({"url": f"file://{outside}"}, "outside the table's folder"),
        ({"url": climbing}, "outside the table's folder"),
        ({"file_format": "ORC"}, "only Parquet"),
    ]:
        writer = Writer(loaded)
        writer.append([(4, "d")], **entry)
        assert complaint in rest.refused("POST", table_path(), writer.commit(), 400)
    writer = Writer(loaded)
    damaged = writer.append([(4, "d")])
    (tmp_path / damaged.removeprefix("file://")).write_text("not Parquet")
    body = writer.commit()
    assert damaged in rest.refused("POST", table_path(), body, 400)
    body["updates"][0]["snapshot"]["manifest-list"] = str(outside)
    assert "outside the table's folder" in rest.refused("POST", table_path(), body, 400)
    assert "OPTIMIZE" in rest.refused("POST", table_path(), writer.commit("replace"), 400)
    assert rest.load() == loaded


def test_the_files_that_a_writer_hands_over_are_deleted_and_no_others(lake, rest):
    create(lake, properties="'snapshot.keep.duration' = '0'")
    table = rest.catalog().load_table("main.t")
    table.overwrite(arrow(table, [(1, "x"), (4, "d")]))
    writer = Writer(rest.load())
    writer.folder = writer.folder.replace("file:///", "file:/")  # As Java spells it.
    writer.append([(4, "d")])
    rest.call("POST", table_path(), writer.commit())
    (incoming,) = lake.path.glob("warehouse/main/*/base/incoming")
    lake.rows("VACUUM t")
    assert [file for file in incoming.rglob("*") if file.is_file()] == []
    both_see(lake, rest, [(1, "x"), (4, "d")])


@pytest.mark.parametrize("name", ["t", "t_change_"])
def test_a_writers_last_checkpoint_outlives_its_snapshot(lake, rest, name):
    create(lake, properties="'snapshot.keep.duration' = '0'")
    for job, checkpoint in [("a", "1"), ("b", "7"), ("a", "2")]:
        table = rest.catalog().load_table(f"main.{name}")
        marker = {"flink.job-id": job, "flink.operator-id": "sink", "flink.max-committed-checkpoint-id": checkpoint}
        table.append(arrow(table, [(9, job, "INSERT")]), marker)
    written = table.current_snapshot().snapshot_id
    for _ in range(2):
        lake.rows("INSERT INTO t VALUES (4, 'd'); OPTIMIZE t; VACUUM t")
        table.refresh()
        assert table.snapshot_by_id(written) is None
        found, snapshot = {}, table.current_snapshot()
        while snapshot:
            if job := snapshot.summary["flink.job-id"]:
                found.setdefault(job, snapshot.summary["flink.max-committed-checkpoint-id"])
            snapshot = table.snapshot_by_id(snapshot.parent_snapshot_id)
        assert found == {"a": "2", "b": "7"}
    both_see(lake, rest, [(1, "a"), (2, "b"), (3, "c"), (4, "d"), (9, "a")])


@pytest.mark.parametrize("key", KEYS)
def test_another_engine_evolves_all_the_stores(lake, rest, key):
    create(lake, key, "'sequence.field' = 'v'" if key == "PRIMARY KEY" else ONE_BUCKET)
    table = rest.catalog().load_table("main.t")
    lake.rows("INSERT INTO t VALUES (4, 'd')")
    with table.transaction() as transaction:
        with transaction.update_schema() as schema:
            schema.add_column("place", StringType()).rename_column("v", "w").update_column("id", LongType())
        with transaction.update_spec() as spec:
            spec.add_field("place", IdentityTransform(), "where")
    table.append(arrow(table, [(2**40, "e", "north")]))
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "wide").commit()
    rows = [(1, "a", None), (2, "b", None), (3, "c", None), (4, "d", None), (2**40, "e", "north")]
    both_see(lake, rest, rows)
    assert lake.rows("SELECT id, w, place FROM s") == rows[3:]
    assert lake.value("DELETE FROM t; SELECT count(*) FROM t AT (VERSION => 'wide')") == 5
    assert table.spec().fields[0].name == "where"
    assert table.properties.get("sequence.field") == ("w" if key == "PRIMARY KEY" else None)


def test_a_fold_is_dated_by_its_last_commit_and_ages_from_when_it_was_written(lake, rest):
    create(lake)
    sql = lake.session().rows
    first = rest.load()["current-snapshot-id"]
    sql("INSERT INTO t VALUES (4, 'd')")
    ((before,),) = sql("SELECT epoch_ms(now())")
    sql("INSERT INTO t VALUES (5, 'e')")
    ((after,),) = sql("SELECT epoch_ms(now()) + 1")
    wait_until(lambda: sql(f"SELECT epoch_ms(now()) > {after}") == [(True,)])
    loaded = rest.load()
    assert before <= loaded["snapshots"][-1]["timestamp-ms"] == loaded["snapshot-log"][-1]["timestamp-ms"] < after
    # Until the fold, other engines were given the first snapshot.
    sql(f"CALL expire_snapshots('t', older_than => to_timestamp({after} / 1000), retain_last => 1)")
    assert first in [snapshot["snapshot-id"] for snapshot in rest.load()["snapshots"]]


def test_a_fold_is_dated_after_its_parent(lake, rest):
    create(lake)
    lake.rows("OPTIMIZE t; INSERT INTO t VALUES (4, 'd'); CALL rewrite_manifests('t')")
    lake.rows("OPTIMIZE t; INSERT INTO t VALUES (5, 'e'); CALL rewrite_manifests('t')")
    snapshots = rest.load()["snapshots"]
    assert [snapshot["summary"]["operation"] for snapshot in snapshots[-2:]] == ["replace", "append"]
    assert snapshots[-1]["timestamp-ms"] == snapshots[-2]["timestamp-ms"] + 1


def test_a_staged_table_appears_with_its_rows(lake, rest):
    rows = pa.table({"id": [1, 1], "v": ["a", "b"]})
    with rest.catalog().create_table_transaction("main.t", rows.schema) as transaction:
        transaction.append(rows)
        assert lake.rows("SHOW TABLES") == []
    both_see(lake, rest, [(1, "a"), (1, "b")])
    assert lake.rows("SHOW TBLPROPERTIES t") == []


def test_a_plain_table_takes_branches_rollbacks_and_expiry(lake, rest):
    lake.rows("CREATE TABLE t (id INT, v STRING); INSERT INTO t VALUES (1, 'a')")
    table = rest.catalog().load_table("main.t")
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_branch(first, "audit").commit()
    table.append(arrow(table, [(2, "b")]), branch="audit")
    table.append(arrow(table, [(3, "c")]))
    third = table.current_snapshot().snapshot_id
    both_see(lake, rest, [(1, "a"), (3, "c")])
    table.manage_snapshots().set_current_snapshot(ref_name="audit").commit()
    table.maintenance.expire_snapshots().by_id(third).commit()
    lake.rows("INSERT INTO t VALUES (4, 'd')")
    both_see(lake, rest, [(1, "a"), (2, "b"), (4, "d")])
    assert table.refresh().snapshot_by_id(third) is None
