"""What Moulin writes keeps the rules of Iceberg's specification, also for values and histories at their edges."""

from itertools import cycle

import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.schema import Schema
from pyiceberg.types import IntegerType, ListType, MapType, NestedField, StringType, StructType

from support.harness import BINLOG, ONE_BUCKET
from support.iceberg_spec import POSITION_ID, Stored

DOUBLES = ["'nan'", "-('nan'::DOUBLE)", "'-0.0'", "0", "'inf'", "'-inf'", "5e-324"]
EDGES = {
    "BOOLEAN": ["true", "false"],
    "INT": ["-2147483648", "2147483647"],
    "BIGINT": ["-9223372036854775808", "9223372036854775807"],
    "FLOAT": DOUBLES,
    "DOUBLE": DOUBLES,
    **{
        f"DECIMAL({digits}, 0)": [f"'{'9' * digits}'", f"'-{'9' * digits}'", "-128", "128"]
        for digits in (4, 9, 18, 19, 25, 38)
    },
    "DATE": ["'0001-01-01'", "'1969-12-31'", "'9999-12-31'"],
    "TIME": ["'00:00:00'", "'23:59:59.999999'"],
    "TIMESTAMP": ["'1969-12-31 23:59:59.999999'", "'9999-12-31'"],
    "TIMESTAMPTZ": ["'1970-01-01 00:00:00+01'"],
    # Bounds are cut at 16 characters, and in the footer at 256 bytes. Some cannot be rounded up.
    "STRING": [
        "''",
        "repeat(chr(1114111), 99)",
        "repeat(chr(55295), 17)",
        "repeat('é', 200)",
        "'a' || repeat('冰', 99)",
        "repeat(chr(127), 300)",
    ],
    "UUID": ["'00000000-0000-0000-0000-000000000001'", "'ffffffff-0000-0000-0000-000000000000'"],
    "FIXED(300)": [r"repeat('\xFF'::BLOB, 300)", r"repeat('a'::BLOB, 300)"],
    "BINARY": ["''", r"repeat('\xFF'::BLOB, 300)", r"'a'::BLOB || repeat('\xFF'::BLOB, 300)"],
    "STRUCT(d DECIMAL(20, 2), t TIME[])": ["{d: -1.5, t: ['01:00', NULL]}", "{d: NULL, t: []}"],
    "MAP(STRING, DECIMAL(30, 0)[])": ["MAP {'k': [-1, NULL]}"],
}
CASTS = {"FIXED(300)": "BLOB", "BINARY": "BLOB"}


def stored(lake, name="t"):
    return Stored(lake.iceberg().load_table(f"main.{name}"))


@pytest.mark.parametrize("mode", ["truncate(16)", "full"])
def test_counts_bounds_and_parquet_types_of_extreme_values(lake, mode):
    columns = ", ".join(f"c{i} {kind}" for i, kind in enumerate(EDGES))
    cycles = [cycle([f"({value})::{CASTS.get(kind, kind)}" for value in (*EDGES[kind], "NULL")]) for kind in EDGES]
    rows = [", ".join(map(next, cycles)) for _ in range(8)]
    inserts = "".join(f"INSERT INTO t VALUES ({row});" for row in rows)
    lake.rows(f"""
        CREATE TABLE t ({columns}) WITH ('write.metadata.metrics.default' = '{mode}');
        {inserts} OPTIMIZE t FULL""")
    table = stored(lake)
    assert table.broken_rules() == set()
    assert len(table.files) == len(rows) + 1
    for i, kind in enumerate(EDGES):
        if kind.startswith("DECIMAL"):
            largest = int(EDGES[kind][0].strip("'"))
            (rewritten,) = (file for file in table.parquet.values() if file.rows == len(rows))
            assert set(rewritten.columns[i + 1]) == {largest, -largest, -128, 128, None}
            assert lake.value(f"SELECT count(*) FROM t WHERE c{i} = '{-largest}'") == 2


def test_partitions_of_nan_and_both_zeros_get_their_own_deletes(lake):
    values = ", ".join(
        f"({2 * i + copy}, ({value})::FLOAT)" for i, value in enumerate([*DOUBLES, "NULL"]) for copy in (0, 1)
    )
    lake.rows(f"""
        CREATE TABLE t (id INT, f FLOAT) PARTITIONED BY (f);
        INSERT INTO t VALUES {values}; DELETE FROM t WHERE id % 2 = 0""")
    table = stored(lake)
    assert table.broken_rules() == set()
    assert table.applied["deletes reach their files"] == 6


@pytest.fixture
def history(lake):
    appends = "".join(f"INSERT INTO t VALUES ({1000 + n}, NULL, 'n', {n}); OPTIMIZE t;" for n in range(17))
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, d DATE, s STRING, n INT) PARTITIONED BY (month(d))
          WITH ({BINLOG}, {ONE_BUCKET});
        INSERT INTO t SELECT range, DATE '1969-12-20' + range::INT % 30, nullif(range % 7, 0), -range FROM range(200);
        OPTIMIZE t; CALL create_tag('t', 'first'); {appends}
        UPDATE t SET s = 'é' WHERE id % 9 = 0; OPTIMIZE t; CALL expire_snapshots('t', now(), 4);
        ALTER TABLE t SET PARTITIONED BY (truncate(100, n)); ALTER TABLE t SET ('base.file-index.hash-bucket' = '2');
        DELETE FROM t WHERE id % 11 = 0; UPDATE t SET n = 1 WHERE id = 5; OPTIMIZE t; CALL rewrite_manifests('t');
        ALTER TABLE t ALTER COLUMN n TYPE BIGINT; ALTER TABLE t SET ('sort-order' = 's, n'); OPTIMIZE t FULL;
        ALTER TABLE t SET PARTITIONED BY (month(d)); TRUNCATE t; CALL rollback_to_transaction('t', 'first');
        ANALYZE t""")
    return lake


def test_every_store_after_every_kind_of_commit(history):
    for name in ("t_change_", "t_binlog_", "t"):
        table = stored(history, name)
        assert table.broken_rules() == set(), name
    print(sum(table.applied.values()), "applications of", len(table.applied), "rules")
    assert {"sort order", "statistics", "replace keeps the rows", "deletes are sorted"} <= table.applied.keys()
    assert {s["summary"]["operation"] for s in table.json["snapshots"]} == {"append", "delete", "overwrite", "replace"}


def test_the_rules_fire_on_planted_faults(lake):
    lake.rows("CREATE TABLE t AS SELECT range AS n FROM range(9); DELETE FROM t WHERE n IN (2, 4)")
    table = stored(lake)
    assert table.broken_rules() == set()
    data, deletes = table.parquet.values()
    data.columns[1][0] = -1
    deletes.columns[POSITION_ID].reverse()
    table.json["snapshots"][1]["summary"] |= {"operation": "append", "total-records": "7"}
    table.json["last-sequence-number"] = 1
    assert table.broken_rules() == {
        "bounds",
        "deletes are sorted",
        "operation",
        "summary counts",
        "sequence numbers rise",
    }


def test_required_fields_inside_another_engines_columns_take_no_null(lake, tmp_path):
    theirs = SqlCatalog("theirs", uri=f"sqlite:///{tmp_path}/theirs.db", warehouse=f"file://{tmp_path}/theirs")
    theirs.create_namespace("db")
    schema = Schema(
        NestedField(1, "s", StructType(NestedField(4, "x", IntegerType(), required=True))),
        NestedField(2, "l", ListType(5, IntegerType(), element_required=True)),
        NestedField(3, "m", MapType(6, StringType(), 7, IntegerType(), value_required=True)),
    )
    lake.rows(f"CALL register_table('t', '{theirs.create_table('db.t', schema).metadata_location}')")
    lake.rows("INSERT INTO t VALUES ({x: 1}, [1], MAP {'a': 1}), (NULL, NULL, NULL), (NULL, [], MAP {})")
    lake.rows("INSERT INTO t (l) SELECT l FROM (VALUES (1, [2]), (2, [NULL])) v(n, l) WHERE n = 1")
    for column, value, part in (
        ("s", "{x: NULL}", "x"),
        ("l", "[1, NULL]", "element"),
        ("m", "MAP {'a': NULL}", "value"),
    ):
        message = lake.error(f"INSERT INTO t ({column}) VALUES (NULL), ({value})")
        assert "row 2" in message and f"column '{column}' has a NULL for '{part}'" in message
    assert len(lake.iceberg().load_table("main.t").scan().to_arrow()) == 4


def test_expiry_follows_the_retention_of_tags_and_branches(lake):
    lake.rows("CREATE TABLE t (n INT);" + "".join(f"INSERT OVERWRITE t VALUES ({n});" for n in range(9)))
    table = lake.iceberg().load_table("main.t")
    ids = [snapshot.snapshot_id for snapshot in table.snapshots()]
    day = 86_400_000
    with table.manage_snapshots() as refs:
        refs.create_branch(ids[1], "by_age", max_snapshot_age_ms=day)
        refs.create_tag(ids[2], "outlived", max_ref_age_ms=1)
        refs.create_branch(ids[5], "by_count", min_snapshots_to_keep=2)
        refs.create_tag(ids[6], "young", max_ref_age_ms=day)
    lake.rows("CALL expire_snapshots('t', older_than => now(), retain_last => 1)")
    table = stored(lake)
    assert table.json["refs"].keys() == {"main", "by_age", "by_count", "young"}
    assert [ids.index(id) for id in table.lists] == [0, 1, 4, 5, 6, 8]
    assert table.broken_rules() == set()
    assert len(list(lake.path.glob("warehouse/main/t-*/base/data/*"))) == 6
