"""Under ON_ERROR = CONTINUE a bad value costs its own row, and retry_errors loads it once it fits."""

import re

import pyarrow as pa
import pytest
from pyarrow import parquet

from support.changes import TOOLS, canal
from support.harness import drop_file, on_both_catalogs, reuses_processes

pytestmark = reuses_processes

BIG = 3_000_000_000
CONTINUE = "ON_ERROR = CONTINUE"
COLUMNS = "id INT PRIMARY KEY, n INT"
WIDEN = "ALTER TABLE t ALTER n TYPE BIGINT"


def retry(lake):
    return lake.rows("CALL retry_errors('t')")[0][:3]


def left(lake):
    return lake.rows("SELECT count(*) FROM load_errors('t'); SELECT count(*) FROM information_schema.problems")


@on_both_catalogs
@pytest.mark.parametrize("select", [None, "id, n + 0 AS n"])
def test_rows_that_now_fit_load_but_never_over_a_later_write(feed, select):
    feed.create("JSON", COLUMNS, rest=CONTINUE, select=select)
    rows = [(1, 1), (1, BIG), (2, BIG), (2, 2), (3, BIG), (4, BIG), (5, BIG), (5, BIG + 1), (6, BIG)]
    feed.load(*({"id": id, "n": n} for id, n in rows))
    feed.load({"id": 3, "n": 3}, {"id": 4, "n": 4})
    feed.lake.rows("DELETE FROM t WHERE id = 4; OPTIMIZE t")
    assert (retry(feed.lake), left(feed.lake)) == ((0, 0, 7), [(7,), (1,)])
    why = feed.lake.rows("CALL retry_errors('t')")[0][3]
    assert str(BIG) in why and len(re.findall(r"(line|offset|row) \d", why)) == 1
    feed.lake.rows(WIDEN)
    assert (retry(feed.lake), left(feed.lake)) == ((4, 3, 0), [(0,), (0,)])
    assert feed.rows() == [(1, BIG), (2, 2), (3, 3), (5, BIG + 1), (6, BIG)]
    assert retry(feed.lake) == (0, 0, 0)


def test_a_retry_is_no_later_write_for_a_row_that_came_after(feed):
    feed.create("JSON", COLUMNS, rest=CONTINUE)
    feed.load({"id": 1, "n": BIG}, {"id": 1, "n": 2, "m": 2}, {"id": 2, "n": 1, "m": 1}, {"id": 2, "n": BIG})
    feed.lake.rows(WIDEN)
    assert retry(feed.lake) == (2, 0, 2)
    feed.lake.rows("ALTER TABLE t ADD COLUMN m INT")
    assert (retry(feed.lake), feed.rows()) == ((1, 1, 0), [(1, 2, 2), (2, BIG, None)])


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
@pytest.mark.parametrize("select", [None, "id, n"])
def test_a_change_of_key_applies_whole_or_not_at_all(feed, tool, select):
    feed.create(tool.form, COLUMNS, rest=CONTINUE, select=select)
    move = tool.change("u", {"id": 1, "n": 1}, {"id": 2, "n": BIG})
    if tool.name == "schema":
        for image in move["schema"]["fields"]:
            image["fields"][1]["type"] = "int64"
    if tool.name == "canal":
        move["mysqlType"]["n"] = "bigint"
    assert feed.load(tool.insert(id=1, n=1), move) == [(1, 1)]
    feed.lake.rows(WIDEN)
    assert (retry(feed.lake)[2], feed.rows()) == (0, [(2, BIG)])


@pytest.mark.parametrize("before", [1, 2046, 2047, 2048])
@pytest.mark.parametrize(("old", "new"), [(0, BIG), (BIG, 5)])
def test_the_same_for_the_two_rows_of_a_changelog(file_feed, inbox, before, old, new):
    file_feed.create("CSV", COLUMNS, rest=CONTINUE, options="'action_column' = 'op'")
    inserts = "".join(f"+I,{id},0\n" for id in range(before))
    drop_file(inbox, "a.csv", f"op,id,n\n{inserts}-U,0,{old}\n+U,-1,{new}\n+I,9999,0\n")
    assert file_feed.load() == [(id, 0) for id in [*range(before), 9999]]
    file_feed.lake.rows(WIDEN)
    assert retry(file_feed.lake) == (2, 0, 0)
    assert file_feed.rows() == [(-1, new), *((id, 0) for id in [*range(1, before), 9999])]


def test_only_the_bad_rows_of_a_message_are_loaded_again(feed):
    feed.create("CANAL_JSON", "id INT, n INT", rest=CONTINUE)
    feed.load(canal("INSERT", [{"id": "1", "n": "1"}, {"id": "2", "n": str(BIG)}, {"id": "3", "n": "3"}]))
    feed.lake.rows(WIDEN)
    assert (retry(feed.lake), feed.rows()) == ((1, 0, 0), [(1, 1), (2, BIG), (3, 3)])


def test_a_row_reads_as_it_did_in_its_file_though_that_is_gone(lake, inbox):
    lake.rows(f"CREATE TABLE t (id INT, day DATE, price DOUBLE, n INT); CREATE VOLUME v LOCATION '{inbox}'")
    drop_file(inbox, "a.csv", f"n;id;day;price\n1;1;25/03/2026;1.000,5\n{BIG};2;03/04/2026;1.250\n")
    lake.rows(f"COPY INTO t FROM VOLUME v USING CSV {CONTINUE} PURGE = true; {WIDEN}; CALL retry_errors('t')")
    assert lake.rows("FROM t WHERE id = 2") == [(2, "2026-04-03", 1250, BIG)]
    assert lake.rows("SELECT rows_loaded, rows_rejected FROM load_history('t')") == [(2, 0)]


def test_a_value_that_iceberg_cannot_hold_costs_only_its_row(file_feed, inbox):
    file_feed.create("PARQUET", "id INT PRIMARY KEY, n INT, day DATE, tags STRING[], doc JSON", rest=CONTINUE)
    days = pa.array([0, 2**31 - 1, 0], pa.int32()).cast(pa.date32())
    columns = {"id": [1, 2, 3], "n": [1, 2, BIG], "day": days, "tags": [["a, b"]] * 3, "doc": ['{"a":1}'] * 3}
    parquet.write_table(pa.table(columns), inbox / "a.parquet")
    (first,) = file_feed.load()
    file_feed.lake.rows(WIDEN)
    assert (retry(file_feed.lake), file_feed.rows()) == ((1, 0, 1), [first, (3, BIG, *first[2:])])


def test_a_total_takes_a_late_row_but_a_partial_update_does_not(feed):
    feed.create("JSON", COLUMNS, "'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum'", CONTINUE)
    feed.load({"id": 1, "n": BIG}, {"id": 1, "n": 1})
    feed.lake.rows(WIDEN)
    assert (retry(feed.lake), feed.rows()) == ((1, 0, 0), [(1, BIG + 1)])
    feed.lake.rows("ALTER TABLE t UNSET ('fields.n.aggregate-function'), SET ('merge-function' = 'partial-update')")
    feed.load({"id": 1, "n": 5, "m": 5}, {"id": 1, "n": 6})
    feed.lake.rows("ALTER TABLE t ADD COLUMN m INT")
    assert (retry(feed.lake), feed.rows()) == ((0, 0, 1), [(1, 6, None)])
    assert feed.lake.rows("CALL dismiss_errors('t'); FROM information_schema.problems") == []


def test_a_row_from_before_a_truncate_stays_out(feed):
    tool = TOOLS["debezium"]
    feed.create(tool.form, "id INT, n INT", rest=CONTINUE)
    feed.load(tool.insert(id=1, n=BIG))
    feed.load(tool.truncate())
    feed.lake.rows(WIDEN)
    assert (retry(feed.lake)[0], feed.rows()) == (0, [])
