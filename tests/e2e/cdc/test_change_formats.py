"""Debezium, Canal and Maxwell messages and action columns, from files to tables and their streams."""

import csv
import io
import json
import shutil
import struct

import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from support.changes import canal, debezium, decimal, field, lines, maxwell
from support.harness import BINLOG, SHARED_DATA, drop_file, needs_shared_data, reuses_processes

pytestmark = reuses_processes

FLINK = SHARED_DATA / "flink-json"
PAIMON = SHARED_DATA / "paimon-cdc"
PRODUCTS = "id INT, name STRING, description STRING, weight FLOAT"
UNAVAILABLE = "__debezium_unavailable_value"
ACTIONS = {"+I": "INSERT", "-U": "UPDATE_BEFORE", "+U": "UPDATE_AFTER", "-D": "DELETE"}


@pytest.fixture
def inbox(lake, tmp_path):
    (tmp_path / "in").mkdir()
    lake.rows(f"CREATE VOLUME v LOCATION '{tmp_path}/in'")
    return tmp_path / "in"


def create(lake, columns="id INT, name STRING", key="id", properties=""):
    """Table t, with stream s."""
    lake.rows(f"""
        CREATE TABLE t ({columns}, PRIMARY KEY ({key})) WITH ({BINLOG}{properties and ", " + properties});
        CREATE STREAM s ON TABLE t""")


def copy(form, rest="", table="t"):
    return f"COPY INTO {table} FROM VOLUME v USING {form} {rest} PURGE = true"


def load(lake, inbox, form, *messages, rest=""):
    drop_file(inbox, "a.json", lines(*messages))
    return lake.records(copy(form, rest))


def refusal(lake, inbox, form, *messages, rest="", table="t"):
    drop_file(inbox, "a.json", lines(*messages))
    return lake.error(copy(form, rest, table))


def table(lake, name="t"):
    return lake.rows(f"SELECT * FROM {name} ORDER BY ALL")


def stream(lake):
    return lake.rows("SELECT * EXCLUDE (_transaction_id, _file_offset) FROM s")


def as_floats(records):
    return [record | {"weight": struct.pack("f", record["weight"])} for record in records]


def expected(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@needs_shared_data
@pytest.mark.parametrize(
    ("capture", "options"),
    [
        ("debezium-data-schema-include", ""),
        ("debezium-data-schema-exclude", ""),
        ("debezium-postgres-data-schema-include", ""),
        ("debezium-postgres-data-schema-exclude", ""),
        ("canal-data", ""),
        ("canal-data-filter-table", "OPTIONS ('database.include' = '^my.*', 'table.include' = 'product')"),
        ("maxwell-data", ""),
    ],
)
def test_flinks_captures_give_its_tables_and_changelogs(lake, inbox, capture, options):
    tool = capture.split("-")[0]
    create(lake, PRODUCTS)
    shutil.copy(FLINK / f"{capture}.txt", inbox)
    lake.rows(copy(f"{tool}_json", options))
    final = as_floats(expected(FLINK / f"expected/{tool}.final.jsonl"))
    assert as_floats(lake.records("SELECT * FROM t ORDER BY id")) == final
    log = [event | {"op": ACTIONS[event["op"]]} for event in expected(FLINK / f"expected/{tool}.changelog.jsonl")]
    for changes in ("s", "t$change ORDER BY _file_offset"):
        given = lake.records(f"SELECT _change_action AS op, id, name, description, weight FROM {changes}")
        assert as_floats(given) == as_floats(log)
    assert as_floats(lake.records("SELECT * FROM t$base ORDER BY id")) == final


@needs_shared_data
def test_a_capture_without_old_rows_is_refused_at_its_delete(lake, inbox):
    create(lake, PRODUCTS)
    shutil.copy(FLINK / "debezium-postgres-data-replica-identity.txt", inbox)
    assert "line 16, column 'id': the delete has no key" in lake.error(copy("DEBEZIUM_JSON"))
    assert table(lake) == []
    lake.rows(copy("DEBEZIUM_JSON", "ON_ERROR = CONTINUE"))
    assert lake.rows("SELECT line, column_name FROM load_errors('t')") == [(16, "id")]
    rows = as_floats(lake.records("SELECT * FROM t ORDER BY id"))
    assert rows[:-1] == as_floats(expected(FLINK / "expected/debezium.final.jsonl"))
    assert rows[-1]["id"] == 111


@needs_shared_data
@pytest.mark.parametrize("tool", ["debezium", "maxwell"])
def test_paimons_columns_appear_along_the_way(lake, inbox, tool):
    create(lake, PRODUCTS)
    lake.rows(f"CREATE PIPE p AS COPY INTO t FROM VOLUME v USING {tool}_json SCHEMA_EVOLUTION = true")
    for name in ("1.jsonl", "2.jsonl", "3.jsonl"):
        drop_file(inbox, name, (PAIMON / f"{tool}-add-columns" / name).read_bytes())
        lake.rows("ALTER PIPE p REFRESH")
    final = expected(PAIMON / f"{tool}-add-columns/expected.final.jsonl")
    assert as_floats(lake.records("SELECT * FROM t ORDER BY id")) == as_floats(final)


@needs_shared_data
def test_paimons_canal_events_give_typed_columns(lake, inbox):
    create(lake, "pt INT, _id INT", key="_id")
    for path in (PAIMON / "canal-events").glob("[0-9]*"):
        shutil.copy(path, inbox)
    assert "'table.include'" in lake.error(copy("CANAL_JSON", "SCHEMA_EVOLUTION = true"))
    lake.rows(copy("CANAL_JSON", "OPTIONS ('table.include' = 'event|schema_evolution_.') SCHEMA_EVOLUTION = true"))
    final = expected(PAIMON / "canal-events/expected.final.jsonl")
    assert lake.records("SELECT * REPLACE (decode(v4) AS v4) FROM t ORDER BY _id") == final
    types = [str(column.field_type) for column in lake.iceberg().load_table("main.t").schema().fields]
    assert types == ["int", "int", "string", "long", "decimal(8, 3)", "binary", "float"]


@needs_shared_data
def test_paimons_row_of_every_mysql_type_makes_its_own_columns(lake, inbox):
    create(lake, "pt DECIMAL(2, 1), _id INT", key="pt, _id")
    shutil.copy(PAIMON / "debezium-all-types/1.jsonl", inbox)
    lake.rows(copy("DEBEZIUM_JSON", "SCHEMA_EVOLUTION = true") + "; OPTIMIZE t")
    (row,) = lake.iceberg().load_table("main.t").scan().to_arrow().to_pylist()
    assert len(row) == 78
    assert (row["_point"]["x"], row["_point"]["wkb"][:2]) == (1.0, b"\x01\x01")
    with (PAIMON / "debezium-all-types/expected.selected.tsv").open() as selected:
        cases = list(csv.DictReader(selected, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(cases) == 17
    for case in cases:
        value = row[case["column"]]
        text = value.decode() if isinstance(value, bytes) else getattr(value, "isoformat", value.__str__)()
        assert text.replace("+00:00", "Z").replace(".123000", ".123") == case["expected"]


def test_decimals_and_times_go_by_their_schema(lake, inbox):
    create(lake, "id INT, price DECIMAL(9, 2), day DATE, ms TIMESTAMP, us TIMESTAMP, ns TIMESTAMP")
    names = {"day": "Date", "ms": "Timestamp", "us": "MicroTimestamp", "ns": "NanoTimestamp"}
    fields = [decimal("price", 9, 2)] + [field(c, "int64", f"io.debezium.time.{name}") for c, name in names.items()]
    times = {"day": 19439, "ms": 1679581805123, "us": 1679581805123000, "ns": 1679581805123000000}
    rows = [{"id": 1, "price": "BNI=", **times}, {"id": 2, "price": "+y4=", **times}]
    read = [(1, "12.34"), (2, "-12.34")]
    query = """SELECT id, price FROM t WHERE day = '2023-03-23' AND ms = '2023-03-23 14:30:05.123' AND us = ms
               AND ns = ms ORDER BY id"""
    load(lake, inbox, "DEBEZIUM_JSON", *(debezium("c", after=row, fields=fields) for row in rows))
    assert lake.rows(query) == read

    lake.rows("TRUNCATE t")
    bare = [debezium("c", after=row) for row in rows]
    assert "'decimal.handling.mode' to the connector's, which is precise" in refusal(
        lake, inbox, "DEBEZIUM_JSON", *bare
    )
    precise = "'decimal.handling.mode' = 'precise'"
    assert "set the option 'timeUnit'" in refusal(lake, inbox, "DEBEZIUM_JSON", *bare, rest=f"OPTIONS ({precise})")
    load(lake, inbox, "DEBEZIUM_JSON", *bare, rest=f"OPTIONS ({precise}, 'timeUnit' = 'ms, US=us, ns=ns')")
    assert lake.rows(query) == read


MERGE_RULES = [
    "",
    "'sequence.field' = 'n'",
    "'merge-function' = 'partial-update', 'fields.n.sequence-group' = 'body'",
    "'merge-function' = 'aggregate', 'fields.body.aggregate-function' = 'last_value'",
    "'merge-function' = 'aggregate', 'fields.body.aggregate-function' = 'listagg'",
]


@pytest.mark.parametrize("rules", MERGE_RULES)
def test_an_unavailable_value_leaves_the_stored_one(lake, inbox, rules):
    create(lake, "id INT, body STRING, n INT", properties=rules)

    def insert(key):
        return debezium("c", after={"id": key, "body": f"large {key}", "n": 0})

    def update(key, n):
        return debezium("u", after={"id": key, "body": UNAVAILABLE, "n": n})

    load(lake, inbox, "DEBEZIUM_JSON", insert(1))
    lake.rows("OPTIMIZE t")
    load(lake, inbox, "DEBEZIUM_JSON", insert(2))
    # The earlier values are folded, pending, and in the same batch.
    load(lake, inbox, "DEBEZIUM_JSON", update(1, 1), update(2, 1), insert(3), update(3, 1), update(3, 2))
    rows = [(1, "large 1", 1), (2, "large 2", 1), (3, "large 3", 2)]
    assert lake.rows("SELECT count(*) FROM t; SELECT * FROM t ORDER BY id") == [(3,), *rows]
    assert lake.rows("SELECT body FROM t WHERE id = 2") == [("large 2",)]
    assert lake.rows("SELECT id FROM t WHERE body IS NULL") == []
    changes = stream(lake)
    assert [change[-1] for change in changes].count("UPDATE_AFTER") == 4
    assert all(body == f"large {key}" for key, body, _, _ in changes)
    assert table(lake, "t$base") == rows
    assert lake.rows("SELECT * FROM t AT (VERSION => 3) ORDER BY id") == rows


def test_unavailable_values_stay_among_more_changes_than_memory_holds(lake, inbox):
    count = 200_000
    lake.rows(f"""
        CREATE TABLE t (id INT, a STRING, b STRING, PRIMARY KEY (id));
        INSERT INTO t SELECT i, repeat(md5(i::STRING), 8), 'old' FROM range({count}) r(i);
        OPTIMIZE t""")
    left = [{"a": UNAVAILABLE, "b": "new"}, {"a": UNAVAILABLE, "b": UNAVAILABLE}, {"a": None, "b": UNAVAILABLE}]
    load(lake, inbox, "DEBEZIUM_JSON", *(debezium("u", after={"id": i, **left[i % 3]}) for i in range(count)))
    right = """SELECT count(*) FROM t WHERE b = if(id % 3 = 0, 'new', 'old')
               AND a IS NOT DISTINCT FROM if(id % 3 = 2, NULL, repeat(md5(id::STRING), 8))"""
    done = lake.run("--memory", "128MB", "sql", "--format", "csv", "-c", f"{right}; OPTIMIZE t; {right}")
    assert done.stdout.split().count(str(count)) == 2


def test_an_unavailable_value_is_not_a_null_and_follows_its_column(lake, inbox):
    lake.rows("CREATE TABLE t (id INT, a STRING, b BLOB, c STRING[], PRIMARY KEY (id))")
    as_bytes = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
    drop_file(inbox, "a.json", lines(debezium("u", after={"id": 1, "a": None, "b": as_bytes, "c": [UNAVAILABLE]})))
    inside = lake.rows(f"BEGIN; INSERT INTO t VALUES (1, 'a', 'b', ['c']); {copy('DEBEZIUM_JSON')}; FROM t; COMMIT")
    assert inside[-1] == (1, None, "b", ["c"])
    lake.rows("ALTER TABLE t DROP COLUMN b; ALTER TABLE t RENAME COLUMN c TO b")
    assert table(lake) == [(1, None, ["c"])]


def test_an_unavailable_value_needs_a_stored_one(lake, inbox):
    create(lake, "id INT, body STRING NOT NULL, note STRING")
    row = {"id": 1, "body": "large", "note": "long"}
    left = {"body": UNAVAILABLE, "note": UNAVAILABLE}
    load(lake, inbox, "DEBEZIUM_JSON", debezium("c", after=row), debezium("u", after={"id": 1, **left}))
    assert "'body' unchanged for the key (2)" in refusal(
        lake, inbox, "DEBEZIUM_JSON", debezium("u", after={"id": 2, **left})
    )
    assert "for a row with a new key" in refusal(lake, inbox, "DEBEZIUM_JSON", debezium("c", after={"id": 2, **left}))
    assert table(lake) == [(1, "large", "long")]
    load(lake, inbox, "DEBEZIUM_JSON", debezium("u", row, {"id": 2, **left}))
    assert table(lake) == [(2, "large", "long")]
    load(lake, inbox, "DEBEZIUM_JSON", debezium("u", {"id": 2}, {"id": 3, **left}))
    assert table(lake) == [(3, "large", "long")]


ONE = {"id": 1, "name": "a"}
TWO = {"id": 2, "name": "a"}
DROP_PARTITION = "ALTER TABLE t DROP PARTITION p0"
TOOLS = {
    "DEBEZIUM_JSON": {
        "insert": debezium("r", after=ONE),
        "move": debezium("u", ONE, TWO),
        "keyless": debezium("d", {"name": "a"}),
        "purge": {"ddl": DROP_PARTITION, "source": {}},
        "other": debezium("t", table="t2"),
        "no rows": [{"ts_ms": 1}, {"ddl": "ALTER TABLE t ADD x INT", "source": {}}, None],
    },
    "CANAL_JSON": {
        "insert": canal("INSERT", [ONE]),
        "move": canal("UPDATE", [TWO], [{"id": "1"}]),
        "keyless": canal("DELETE", [{"name": "a"}]),
        "purge": canal("ALTER", isDdl=True, sql=DROP_PARTITION),
        "other": canal("TRUNCATE", table="t2"),
        "no rows": [canal("ALTER", isDdl=True, sql="ALTER TABLE t COMMENT 'drop partition'"), canal("QUERY")],
    },
    "MAXWELL_JSON": {
        "insert": maxwell("bootstrap-insert", ONE),
        "move": maxwell("update", TWO, old={"id": 1}),
        "keyless": maxwell("delete", {"name": "a"}),
        "purge": maxwell("table-alter", sql="/* x */ alter table t truncate partition p0"),
        "other": maxwell("delete", ONE, table="t2"),
        "no rows": [maxwell("bootstrap-start", {}), maxwell("bootstrap-complete", {}), maxwell("table-create")],
    },
}


@pytest.mark.parametrize("form", TOOLS)
def test_an_update_may_change_the_key_among_messages_that_are_no_rows(lake, inbox, form):
    create(lake)
    tool = TOOLS[form]
    messages = [tool["insert"], *tool["no rows"], tool["other"], tool["move"]]
    load(lake, inbox, form, *messages, rest="OPTIONS ('table.include' = 't')")
    assert table(lake) == [(2, "a")]
    assert stream(lake) == [(1, "a", "INSERT"), (1, "a", "DELETE"), (2, "a", "INSERT")]


@pytest.mark.parametrize("form", TOOLS)
def test_a_change_that_does_not_say_which_rows_it_removes_is_never_passed_over(lake, inbox, form):
    create(lake)
    tool = TOOLS[form]
    assert "line 2, column 'id': the delete has no key" in refusal(lake, inbox, form, tool["insert"], tool["keyless"])
    assert "rows without saying which" in refusal(lake, inbox, form, tool["insert"], tool["purge"])
    assert table(lake) == []
    load(lake, inbox, form, tool["insert"], tool["keyless"], tool["purge"], rest="ON_ERROR = CONTINUE")
    kept = lake.rows("SELECT raw FROM load_errors('t') ORDER BY line")
    assert [json.loads(raw) for (raw,) in kept] == [tool["keyless"], tool["purge"]]


@pytest.mark.parametrize("form", TOOLS)
def test_a_table_without_a_key_takes_inserts_or_logs_every_change(lake, inbox, form):
    lake.rows("CREATE TABLE t (id INT, name STRING); CREATE TABLE log (id INT, name STRING, op STRING)")
    messages = [TOOLS[form]["insert"], TOOLS[form]["move"]]
    assert "line 2: the change updates a row, but the table has no primary key" in refusal(lake, inbox, form, *messages)
    lake.rows(copy(form, "OPTIONS ('action_column' = 'op')", table="log"))
    assert table(lake, "log") == [(1, "a", "INSERT"), (1, "a", "UPDATE_BEFORE"), (2, "a", "UPDATE_AFTER")]
    load(lake, inbox, form, messages[0])
    assert table(lake) == [(1, "a")]


def encoded(form, records):
    if form == "JSON":
        return lines(*records)
    if form == "CSV":
        return "op,id,name\n" + "".join("{op},{id},{name}\n".format(**record) for record in records)
    data = io.BytesIO()
    (parquet if form == "PARQUET" else orc).write_table(pa.Table.from_pylist(records), data)
    return data.getvalue()


@pytest.mark.parametrize("form", ["CSV", "JSON", "PARQUET", "ORC"])
def test_an_action_column_takes_every_spelling(lake, inbox, form):
    create(lake)
    spellings = [("I", "U", "D"), ("c", "u", "d"), ("r", "u", "d"), ("+I", "-U", "+U", "-D"), tuple(ACTIONS.values())]
    records = []
    for key, (insert, *update, delete) in enumerate(spellings):
        changes = [(insert, key, "old"), *((op, key, "new") for op in update), (insert, 9, "x"), (delete, 9, "x")]
        records += [{"op": op, "id": key, "name": name} for op, key, name in changes]
    drop_file(inbox, "a", encoded(form, records))
    lake.rows(copy(form, "OPTIONS ('action_column' = 'OP')"))
    assert table(lake) == [(key, "new") for key in range(5)]
    assert [change[-1] for change in stream(lake)] == [
        "INSERT",
        "UPDATE_BEFORE",
        "UPDATE_AFTER",
        "INSERT",
        "DELETE",
    ] * 5
    drop_file(inbox, "a", encoded(form, [{"op": "X", "id": 1, "name": "a"}]))
    assert "column 'op': 'X' is not an action" in lake.error(copy(form, "OPTIONS ('action_column' = 'op')"))
