"""The forms in which the tools write values."""

import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from support.changes import canal, debezium, decimal, field, maxwell
from support.harness import drop_file, reuses_processes

pytestmark = reuses_processes

TIME = "io.debezium.time."
LAST, FIRST = "9999-12-31 23:59:59.999999", "0001-01-01 00:00:00"
EVOLVING = "SCHEMA_EVOLUTION = true"

# A column's type, its schema or None, what Debezium writes, and the value as text.
VALUES = [
    ("TIMESTAMP", ("int64", TIME + "MicroTimestamp"), 9223372036825200000, LAST),
    ("TIMESTAMP", ("int64", TIME + "Timestamp"), -9223372036832400000, FIRST),
    ("TIMESTAMP", ("int64", TIME + "NanoTimestamp"), 2**63 - 1, LAST),
    ("TIMESTAMP", ("string", TIME + "IsoTimestamp"), "+292278994-08-16T23:00:00Z", LAST),
    ("TIMESTAMPTZ", ("string", TIME + "ZonedTimestamp"), "-infinity", FIRST + "+00"),
    ("TIMESTAMPTZ", None, "infinity", LAST + "+00"),
    ("DATE", ("int32", TIME + "Date"), 2146033979, "9999-12-31"),
    ("DATE", None, -2147472691, "0001-01-01"),
    ("DATE", None, "+5877611-06-21Z", "9999-12-31"),
    ("DATE", None, "2026-03-04Z", "2026-03-04"),
    ("TIME", None, "10:15:30.123456789Z", "10:15:30.123456"),
    ("TIME", ("int64", TIME + "MicroTime"), 86400000000, "23:59:59.999999"),
    ("TIMESTAMP", ("int64", TIME + "NanoTimestamp"), 1772618400123456700, "2026-03-04 10:00:00.123456"),
    ("TIMESTAMPTZ", None, "2026-03-04T10:00:00.1234567+01:00", "2026-03-04 09:00:00.123456+00"),
    ("DATE", ("struct", TIME + "StructuredDate"), {"year": 2026, "month": 3, "day": 4}, "2026-03-04"),
    ("BIGINT", None, {"scale": 0, "value": "AQ=="}, "1"),
    ("STRING", None, {"scale": 2, "value": "BNI="}, "12.34"),
    ("DOUBLE", ("string",), "NEGATIVE_INFINITY", "-inf"),
    ("DOUBLE", None, "NAN", "nan"),
    ("JSON", None, '{"a": 1}', '{"a": 1}'),
    ("JSON", None, "7", "7"),
    ("BINARY", ("string",), "-_8=", r"\xFB\xFF"),
    ("BINARY", None, "+/8=", r"\xFB\xFF"),
]


def as_text(feed, columns="c"):
    feed.lake.rows("ALTER PIPE p REFRESH")
    return feed.lake.rows(f"SET TimeZone = 'UTC'; SELECT COLUMNS('{columns}')::STRING FROM t")[0]


@pytest.mark.parametrize("has_schema", [True, False])
def test_debeziums_forms(feed, has_schema):
    values = {f"c{i}": value for i, value in enumerate(VALUES) if bool(value[1]) == has_schema}
    feed.create("DEBEZIUM_JSON", ", ".join(f"{name} {value[0]}" for name, value in values.items()))
    fields = [field(name, *value[1]) for name, value in values.items()] if has_schema else None
    feed.send(debezium("c", None, {name: value[2] for name, value in values.items()}, fields))
    assert as_text(feed) == tuple(value[3] for value in values.values())


@pytest.mark.parametrize("value", ["infinity", "2026-03-04T10:00:00.1234567Z"])
def test_a_time_that_does_not_fit_is_bad_in_a_key(feed, value):
    feed.create("DEBEZIUM_JSON", "c TIMESTAMPTZ PRIMARY KEY", rest="ON_ERROR = CONTINUE")
    assert len(feed.load(*(debezium("c", after={"c": c}) for c in (value, "2026-03-04T10:00:00Z")))) == 1
    assert feed.lake.rows("SELECT column_name FROM load_errors('t')") == [("c",)]


@pytest.mark.parametrize(
    ("column", "schema", "value", "option", "meanings"),
    [
        ("BINARY", ("string",), "beef", "binary.handling.mode", {"hex": r"\xBE\xEF", "base64": r"m\xE7\x9F"}),
        ("BINARY", None, "deadbeef", "binary.handling.mode", {"hex": r"\xDE\xAD\xBE\xEF"}),
        ("DECIMAL(9, 2)", None, "1234", "decimal.handling.mode", {"string": "1234.00", "precise": "-26588.24"}),
    ],
)
def test_text_with_two_meanings_needs_the_connectors_mode(feed, column, schema, value, option, meanings):
    feed.create("DEBEZIUM_JSON", f"id INT PRIMARY KEY, c {column}")
    message = debezium("c", None, {"id": 1, "c": value}, schema and [field("id", "int32"), field("c", *schema)])
    assert option in feed.blocked(message)
    for mode, meaning in meanings.items():
        feed.pipe(options=f"'{option}' = '{mode}'")
        feed.send(message)
        assert as_text(feed) == (meaning,)


def test_evolution_chooses_types_that_hold_all_of_the_sources_values(feed):
    feed.create("DEBEZIUM_JSON", "id INT PRIMARY KEY", rest=EVOLVING)
    fields = [field("id", "int32"), field("c1", "int64", TIME + "MicroTime"), decimal("c2", 65, 30)]
    feed.load(debezium("c", None, {"id": 1, "c1": 0, "c2": 1}, fields, connector="mysql"))
    feed.send(debezium("u", None, {"id": 1, "c1": -91800 * 10**6, "c2": 10**30}, fields, connector="mysql"))
    assert as_text(feed) == ("-25:30:00", str(10**30))


def test_the_same_for_canal(feed):
    feed.create("CANAL_JSON", "id INT PRIMARY KEY", rest=EVOLVING)
    types = {"id": "int", "c1": "time", "c2": "decimal"}
    feed.load(canal("INSERT", [{"id": "1", "c1": "08:00:00", "c2": "1"}], types=types))
    feed.send(canal("INSERT", [{"id": "1", "c1": "25:30:00", "c2": "0.10"}], types=types))
    assert as_text(feed) == ("25:30:00", "0.10")


def test_ticdc_does_not_list_an_enums_members(feed):
    feed.create("CANAL_JSON", "id INT PRIMARY KEY, c STRING")
    feed.send(canal("INSERT", [{"id": "1", "c": "2"}], types={"id": "int", "c": "enum('a','b')"}, id=0))
    assert as_text(feed) == ("b",)
    assert "content-compatible" in feed.blocked(canal("INSERT", [{"id": "2", "c": "2"}], types={"c": "enum"}, id=0))


def test_maxwells_timestamp_is_utc(feed):
    feed.create("MAXWELL_JSON", "c1 TIMESTAMPTZ, c2 TIMESTAMP", options="'timeZone' = 'Asia/Shanghai'")
    feed.send(maxwell("insert", {"c1": "2026-03-04 10:00:00", "c2": "2026-03-04 10:00:00"}))
    assert as_text(feed) == ("2026-03-04 10:00:00+00", "2026-03-04 10:00:00")


def mongo(op, after=None, **more):
    source = {"connector": "mongodb", "db": "shop", "collection": "t"}
    return {"before": None, "after": after and json.dumps(after), "source": source, "op": op, **more}


def test_mongodbs_documents_are_whole_and_in_extended_json(feed):
    columns = "_id STRING PRIMARY KEY, n BIGINT, seen TIMESTAMPTZ, price DECIMAL(5, 2), raw BINARY, doc JSON"
    feed.create("DEBEZIUM_JSON", columns + ", note STRING DEFAULT 'new'")
    document = {"_id": {"$oid": "65f0"}, "n": {"$numberLong": "5"}, "seen": {"$date": 86400000}}
    document |= {"price": {"$numberDecimal": "1.50"}, "raw": {"$binary": "QQ==", "$type": "00"}}
    feed.send(mongo("c", {**document, "doc": {"ids": [{"$oid": "ab"}], "at": {"$date": {"$numberLong": "0"}}}}))
    nested = '{"ids":["ab"],"at":"1970-01-01T00:00:00Z"}'
    assert as_text(feed, ".*") == ("65f0", "5", "1970-01-02 00:00:00+00", "1.50", "A", nested, "new")
    assert feed.load(mongo("u", {"_id": {"$oid": "65f0"}, "n": 6})) == [("65f0", 6, *[None] * 5)]


def test_mongodb_may_have_the_id_only_in_the_messages_key(topic_feed):
    feed = topic_feed
    feed.create("DEBEZIUM_JSON", "_id STRING PRIMARY KEY, a INT, b INT, c INT")
    key = {"id": json.dumps({"$oid": "65f0"})}
    update = {"updatedFields": '{"a": 2}', "removedFields": ["b"], "truncatedArrays": None}
    feed.load(mongo("c", {"_id": {"$oid": "65f0"}, "a": 1, "b": 1, "c": 1}))
    assert feed.load((key, mongo("u", updateDescription=update))) == [("65f0", 2, None, 1)]
    assert feed.load((key, mongo("d")), (key, None)) == []
    assert "capture.mode" in feed.blocked((key, mongo("u", updateDescription={"updatedFields": '{"a.b": 2}'})))


FLAT = [
    {"id": 1, "v": 5, "__deleted": "false", "__op": "c", "__table": "t", "__source_ts_ms": 1},
    {"id": 2, "v": 5, "__deleted": "false", "__op": "r", "__table": "t", "__source_ts_ms": 1},
    {"id": 1, "v": 0, "__deleted": "true", "__op": "d", "__table": "t", "__source_ts_ms": 2},
]


@pytest.mark.parametrize("form", ["JSON", "DEBEZIUM_JSON"])
@pytest.mark.parametrize("left_out", ["__op", "__deleted", None])
@pytest.mark.parametrize("select", [None, "*"])
def test_flattened_changes_are_changes(feed, form, left_out, select):
    feed.create(form, "id INT PRIMARY KEY, v INT", "'sequence.field' = 'v'", EVOLVING, select=select)
    assert feed.load(*({k: v for k, v in row.items() if k != left_out} for row in FLAT)) == [(2, 5)]
    assert "shop" not in feed.blocked({**FLAT[0], "__table": "other"})


@pytest.mark.parametrize("form", ["CSV", "PARQUET"])
def test_flattened_changes_in_other_formats(file_feed, inbox, form):
    file_feed.create(form, "id INT PRIMARY KEY, v INT", "'sequence.field' = 'v'", EVOLVING)
    if form == "PARQUET":
        parquet.write_table(pa.Table.from_pylist(FLAT), inbox / "a")
    else:
        drop_file(inbox, "a", "".join(",".join(map(str, row)) + "\n" for row in [FLAT[0], *map(dict.values, FLAT)]))
    assert file_feed.load() == [(2, 5)]


def test_a_table_with_a_column_for_deleted_keeps_its_rows(feed):
    feed.create("JSON", "id INT PRIMARY KEY, __deleted BOOLEAN")
    assert feed.load({"id": 1, "__deleted": "true"}) == [(1, True)]


def flattened(row):
    fields = [field("id", "int32"), field("a", "string", optional=True)]
    return {"schema": {"type": "struct", "name": "shop.public.t.Value", "fields": fields}, "payload": row}


def test_a_flattened_delete_may_have_only_the_messages_key(topic_feed):
    topic_feed.create("DEBEZIUM_JSON", "id INT PRIMARY KEY, a STRING")
    topic_feed.load(*(({"id": id}, flattened({"id": id, "a": "x"})) for id in (1, 2)))
    key = {"schema": {"type": "struct", "fields": [field("id", "int32")]}, "payload": {"id": 1}}
    assert topic_feed.load((key, flattened(None)), (key, None)) == [(2, "x")]


def test_in_a_file_it_has_not_even_that(file_feed):
    file_feed.create("DEBEZIUM_JSON", "id INT PRIMARY KEY, a STRING")
    assert "delete.tombstone.handling.mode" in file_feed.blocked(flattened({"id": 1, "a": "x"}), flattened(None))


def test_a_flattened_row_may_have_no_mark_but_that_of_an_unchanged_value(feed):
    feed.create("JSON", "id INT PRIMARY KEY, a STRING, n INT")
    rows = {"id": 1, "a": "large", "n": 1}, {"id": 1, "a": "__debezium_unavailable_value", "n": 2}
    assert feed.load(*rows) == [(1, "large", 2)]
