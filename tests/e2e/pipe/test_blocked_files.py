"""A pipe waits at a file that it cannot apply, and files apply in their order."""

import json
import os
import time

import pyarrow as pa
import pytest
from pyarrow import parquet

from support.harness import BINLOG, drop_file, on_both_catalogs, reuses_processes, wait_until

pytestmark = reuses_processes

FAST = "BATCH_INTERVAL_IN_SECONDS = '0.05'"
LONG_AGO = 1_700_000_000


@pytest.fixture(autouse=True)
def table(lake, inbox):
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE VOLUME v LOCATION '{inbox}' RECURSIVE = true")


def put(inbox, name, *rows, header="id,n", minute=None):
    path = drop_file((inbox / name).parent, (inbox / name).name, "".join(f"{row}\n" for row in (header, *rows)))
    if minute is not None:
        os.utime(path, (LONG_AGO + 60 * minute,) * 2)


def pipe(lake, options="", rest="", source="VOLUME v USING CSV"):
    lake.rows(f"CREATE OR REPLACE PIPE p {options} AS COPY INTO t FROM {source} {rest}")


def rows(lake):
    return lake.rows("FROM t ORDER BY id")


def refresh(lake):
    return lake.rows("ALTER PIPE p REFRESH; FROM t ORDER BY id")


def status(lake):
    return lake.records("SHOW PIPES")[0]["status"]


def problems(lake):
    return lake.records("FROM information_schema.problems")


def history(lake):
    return dict(lake.rows("SELECT parse_filename(file_path), status FROM load_history('t')"))


def three_files(inbox):
    put(inbox, "1.csv", "1,1", "2,1")
    put(inbox, "2.csv", "1,2", "2,3000000000", "3,2")
    put(inbox, "3.csv", "1,3")


@on_both_catalogs
@pytest.mark.parametrize("source", ["VOLUME v USING CSV", "(SELECT id, n + 0 AS n FROM VOLUME v USING CSV)"])
def test_a_pipe_loads_what_is_before_a_bad_file_and_says_where_it_waits(lake, inbox, source):
    three_files(inbox)
    pipe(lake, source=source)
    for _ in range(2):
        error = lake.error("ALTER PIPE p REFRESH")
        assert all(part in error for part in ("BLOCKED", "2.csv", "3000000000", "ALTER PIPE main.p SKIP"))
    assert (rows(lake), status(lake)) == ([(1, 1), (2, 1)], "BLOCKED")
    assert history(lake) == {"1.csv": "LOADED", "2.csv": "LOAD_FAILED"}
    assert lake.value("SELECT count(*) FROM load_errors('t')") == 1
    assert lake.value("SELECT count(*) FROM information_schema.job_history") == 1
    (problem,) = problems(lake)
    assert problem["object_name"] == "p" and "2.csv" in problem["message"] and "SKIP" in problem["remedy"]


REMEDIES = {
    "mended": (lambda lake, inbox: put(inbox, "2.csv", "1,2", "2,2", "3,2"), [(1, 3), (2, 2), (3, 2)]),
    "removed": (lambda lake, inbox: (inbox / "2.csv").unlink(), [(1, 3), (2, 1)]),
    "altered": (lambda lake, inbox: lake.rows("ALTER TABLE t ALTER n TYPE BIGINT"), [(1, 3), (2, 3 * 10**9), (3, 2)]),
    "skipped": (lambda lake, inbox: lake.rows("ALTER PIPE p SKIP"), [(1, 3), (2, 1)]),
}


@pytest.mark.parametrize("mode", ["LIST", "EVENT_NOTIFICATION"])
@pytest.mark.parametrize("remedy", REMEDIES)
def test_a_server_goes_on_by_itself_and_in_order(lake, inbox, remedy, mode):
    three_files(inbox)
    pipe(lake, f"{FAST} INGEST_MODE = '{mode}'")
    lake.serve()
    wait_until(lambda: status(lake) == "BLOCKED")
    mend, expected = REMEDIES[remedy]
    mend(lake, inbox)
    wait_until(lambda: rows(lake) == expected and status(lake) == "RUNNING")
    assert problems(lake) == []


def test_a_skipped_file_is_recorded_and_never_overwrites_those_after_it(lake, inbox):
    three_files(inbox)
    pipe(lake)
    assert "not blocked" in lake.error("ALTER PIPE p SKIP")
    lake.error("ALTER PIPE p REFRESH")
    assert "no problem" in lake.error("ALTER PIPE p SKIP '1.csv'")
    lake.rows("ALTER PIPE p SKIP '2.csv'")
    assert (status(lake), history(lake)["2.csv"]) == ("RUNNING", "SKIPPED")
    assert "3000000000" in lake.value("SELECT error FROM load_errors('t')")
    assert refresh(lake) == [(1, 3), (2, 1)]
    put(inbox, "2.csv", "1,2")
    assert refresh(lake) == [(1, 3), (2, 1)]
    assert "would overwrite" in problems(lake)[0]["message"]


@pytest.mark.parametrize(
    ("options", "rest"), [("MAX_SKIP_BATCH_COUNT_ON_ERROR = '5'", ""), ("", "ON_ERROR = CONTINUE")]
)
def test_a_user_can_choose_that_bad_files_are_passed(lake, inbox, options, rest):
    three_files(inbox)
    put(inbox, "2.csv", "1,2", header="id,stranger")
    pipe(lake, options, rest)
    assert (refresh(lake), status(lake)) == ([(1, 3), (2, 1)], "RUNNING")
    assert "2.csv" in problems(lake)[0]["message"]
    lake.rows("ALTER TABLE t ADD COLUMN stranger INT")
    pipe(lake)
    assert refresh(lake) == [(1, 3, None), (2, 1, None)]


def test_appends_go_on_past_a_bad_file_which_stays_a_problem(lake, inbox):
    lake.rows("CREATE OR REPLACE TABLE t (id INT, n INT)")
    three_files(inbox)
    put(inbox, "4.csv", "4,oops")
    put(inbox, "5.csv", "5,oops")
    pipe(lake)
    assert (len(refresh(lake)), status(lake), len(problems(lake))) == (3, "RUNNING", 3)
    put(inbox, "6.csv", "6,6")
    assert (len(refresh(lake)), len(problems(lake))) == (4, 3)
    lake.rows("ALTER TABLE t ALTER n TYPE BIGINT; ALTER PIPE p SKIP '4.csv'")
    (inbox / "5.csv").unlink()
    assert (len(refresh(lake)), problems(lake)) == (7, [])


def test_rows_with_actions_wait_without_a_key_too(lake, inbox):
    lake.rows("CREATE OR REPLACE TABLE t (op STRING, id INT)")
    for name, row in ("1.csv", "I,1"), ("2.csv", "D,x"), ("3.csv", "D,1"):
        put(inbox, name, row, header="op,id")
    pipe(lake, rest="OPTIONS ('action_column' = 'op')")
    assert "2.csv" in lake.error("ALTER PIPE p REFRESH")
    assert rows(lake) == [("I", 1)]


def test_the_file_for_which_a_commit_is_refused_is_found(lake, inbox):
    lake.rows("""CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, n INT)
        WITH ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum')""")
    for number in range(1, 8):
        put(inbox, f"{number}.csv", f"{number},1", "0,500000000")
    pipe(lake)
    assert "overflow" in lake.error("ALTER PIPE p REFRESH")
    assert (len(rows(lake)), history(lake)["5.csv"]) == (5, "LOAD_FAILED")
    lake.rows("ALTER TABLE t ALTER n TYPE BIGINT")
    assert refresh(lake)[0] == (0, 3_500_000_000)


def test_a_statement_that_cannot_run_blocks_until_it_can(lake, inbox):
    lake.rows("CREATE TABLE factors AS SELECT 2 AS factor")
    pipe(lake, source="(SELECT id, n * factor AS n FROM VOLUME v (id INT, n INT) USING CSV, factors)")
    put(inbox, "1.csv", "1,1")
    lake.rows("DROP TABLE factors")
    for _ in range(2):
        assert "factors" in lake.error("ALTER PIPE p REFRESH")
    assert status(lake) == "BLOCKED"
    lake.rows("UNDROP TABLE factors")
    assert (refresh(lake), status(lake)) == ([(1, 2)], "RUNNING")


def test_files_wait_for_one_before_them_that_is_being_written(lake, inbox):
    pipe(lake)
    put(inbox, "2.csv", "1,2", minute=0)
    with (inbox / "1.csv").open("w") as file:
        print("id,n\n1,1", file=file, flush=True)
        assert "open for writing" in lake.error("ALTER PIPE p REFRESH")
        assert rows(lake) == []
    lake.rows("ALTER PIPE p SET 'order' = 'name'")
    assert refresh(lake) == [(1, 2)]


@pytest.mark.parametrize(
    "names",
    [
        ["orders-0-0.csv", "orders-0-500.csv", "orders-0-1000.csv", "orders-9-100.csv", "orders-10-50.csv"],
        ["part1.csv", "part2.csv", "part10.csv", "part011.csv"],
        ["09.csv", "0a.csv", "10.csv", "1f.csv", "a0.csv"],
        ["LOAD00000009.csv", "LOAD0000000A.csv", "LOAD00000010.csv"],
        ["x-09-100.csv", "x-0a-5.csv", "x-0a-10.csv", "x-10-1.csv"],
        ["2026/9/30/1.csv", "2026/10/1/9.csv", "2026/10/1/10.csv"],
        ["1.csv", "99999999999999999999999.csv", "100000000000000000000000.csv"],
    ],
)
def test_files_go_by_name_with_numbers_as_numbers(lake, inbox, names):
    for place, name in enumerate(names):
        put(inbox, name, f"1,{place}")
    assert [record["file"] for record in lake.records("COPY INTO t FROM VOLUME v USING CSV")] == names
    lake.rows(f"CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, n INT) WITH ({BINLOG}); CREATE STREAM s ON t")
    pipe(lake)
    changes = lake.rows("ALTER PIPE p REFRESH; SELECT n FROM s WHERE _change_action <> 'UPDATE_BEFORE'")
    assert changes == [(place,) for place in range(len(names))]


def test_a_file_keeps_the_place_that_it_was_first_seen_in(lake, inbox):
    put(inbox, "5.csv", "1,oops", minute=0)
    put(inbox, "6.csv", "1,6", "2,6", minute=1)
    pipe(lake)
    lake.error("ALTER PIPE p REFRESH")
    put(inbox, "4.csv", "2,4", minute=2)
    lake.error("ALTER PIPE p REFRESH")
    hidden = inbox.rename(inbox.with_name("elsewhere"))
    assert refresh(lake) == []
    hidden.rename(inbox)
    assert "5.csv" in lake.error("ALTER PIPE p REFRESH")
    put(inbox, "5.csv", "1,5")
    assert refresh(lake) == [(1, 6), (2, 4)]


@pytest.mark.parametrize(("order", "last"), [("modified", 2), ("name", 1)])
@pytest.mark.parametrize("form", ["'order' = '{}'", "ORDER = '{}'", "OPTIONS ('order' = '{}')"])
def test_names_and_times_that_disagree_about_a_key_stop_the_load(lake, inbox, order, last, form):
    put(inbox, "1.csv", "7,7", minute=0)
    put(inbox, "LOAD00000001.csv", "1,1", "2,1", minute=1)
    put(inbox, "20260304-101500123.csv", "1,2", minute=2)
    assert "'order'" in lake.error("COPY INTO t FROM VOLUME v USING CSV")
    pipe(lake, rest="ON_ERROR = CONTINUE")
    error = lake.error("ALTER PIPE p REFRESH")
    assert "'order'" in error and "LOAD00000001.csv" in error
    assert (rows(lake), status(lake)) == ([(7, 7)], "BLOCKED")
    lake.rows("ALTER PIPE p SET " + form.format(order))
    assert (refresh(lake), status(lake)) == ([(1, last), (2, 1), (7, 7)], "RUNNING")


def test_files_with_no_key_in_common_or_of_about_one_time_are_not_in_doubt(lake, inbox):
    put(inbox, "a.csv", "1,1", minute=90)
    put(inbox, "b.csv", "2,1", minute=10.2)
    put(inbox, "c.csv", "2,2", minute=10)
    pipe(lake)
    assert refresh(lake) == [(1, 1), (2, 2)]


def test_a_sequence_field_settles_the_order_of_writes(lake, inbox):
    lake.rows("ALTER TABLE t SET ('sequence.field' = 'n')")
    put(inbox, "a.csv", "1,2", minute=5)
    put(inbox, "b.csv", "1,1", minute=0)
    pipe(lake)
    assert refresh(lake) == [(1, 2)]


@pytest.mark.parametrize("form", ["PARQUET", "JSON", "CSV", "nameless CSV"])
def test_one_pipe_takes_a_full_load_without_actions_and_its_changes(lake, inbox, form):
    full, changes = {"id": [1, 2], "n": [1, 1]}, {"Op": ["U", "D"], "id": [1, 2], "n": [2, None]}
    inbox.mkdir(exist_ok=True)
    for minute, (name, columns) in enumerate([("LOAD00000001", full), ("20260304-101500123", changes)]):
        table = pa.table(columns)
        if form == "PARQUET":
            parquet.write_table(table, inbox / name)
        elif form == "JSON":
            (inbox / name).write_text(json.dumps(table.to_pylist()))
        else:
            lines = [
                ",".join("" if value is None else str(value) for value in row.values()) for row in table.to_pylist()
            ]
            (inbox / name).write_text("\n".join(([",".join(columns)] if form == "CSV" else []) + lines))
        os.utime(inbox / name, (LONG_AGO + 60 * minute,) * 2)
    declared = "(Op STRING, id INT, n INT)" if form == "nameless CSV" else ""
    options = "OPTIONS ('action_column' = 'Op', 'order' = 'modified')"
    pipe(lake, source=f"VOLUME v {declared} USING {form.split()[-1]} {options}")
    assert refresh(lake) == [(1, 2)]


def test_an_event_pipe_keeps_the_order_in_a_large_volume(lake, inbox, tmp_path):
    for number in range(1100):
        put(inbox, f"{number}.csv", f"1,{number}")
    pipe(lake, "INGEST_MODE = 'EVENT_NOTIFICATION'")
    lake.serve()
    wait_until(lambda: rows(lake) == [(1, 1099)])
    # A link is made with no event that tells of a whole file.
    put(tmp_path, "unannounced.csv", "1,1100", "2,1100")
    time.sleep(0.6)
    os.link(tmp_path / "unannounced.csv", inbox / "1100.csv")
    put(inbox, "1101.csv", "1,1101")
    wait_until(lambda: len(history(lake)) == 1102)
    assert rows(lake) == [(1, 1101), (2, 1100)]


@pytest.mark.parametrize("purge", [False, True])
def test_a_file_that_comes_too_late_does_not_undo_those_after_it(lake, inbox, purge):
    pipe(lake, *(["INGEST_MODE = 'LIST_PURGE'", "PURGE = true"] if purge else []))
    for minute, row in [(1, "3,1"), (5, "1,5")]:
        put(inbox, f"{minute}.csv", row, minute=minute)
        refresh(lake)
    put(inbox, "3.csv", "3,3", minute=3)
    put(inbox, "4.csv", "1,4", "4,4", minute=4)
    assert refresh(lake) == refresh(lake) == [(1, 5), (3, 3)]
    assert [(p["kind"], "4.csv" in p["message"]) for p in problems(lake)] == [("file_skipped", True)]
    put(inbox, "4-again.csv", "4,4")
    (inbox / "4.csv").unlink()
    assert (refresh(lake), problems(lake)) == ([(1, 5), (3, 3), (4, 4)], [])


def test_a_full_load_goes_before_changes_of_about_its_time(lake, inbox):
    put(inbox, "20260304-101500123.csv", "U,1,2", "D,2,", header="Op,id,n", minute=0)
    put(inbox, "LOAD00000001.csv", "1,1", "2,1", minute=0)
    pipe(lake, source="VOLUME v USING CSV OPTIONS ('action_column' = 'Op')")
    assert refresh(lake) == [(1, 2)]


@pytest.mark.parametrize(
    "rest", ["", "SCHEMA_EVOLUTION = true", "OPTIONS ('action_column' = 'Opp') SCHEMA_EVOLUTION = true"]
)
def test_a_column_of_actions_is_not_taken_for_data(lake, inbox, rest):
    put(inbox, "1.csv", "I,1,1", header="Op,id,n")
    pipe(lake, rest=rest)
    assert "'action_column'" in lake.error("ALTER PIPE p REFRESH")


def test_ticdcs_index_is_no_data(lake, inbox):
    put(inbox, "2026-03-04/CDC000001.csv", "1,1")
    drop_file(inbox / "2026-03-04/meta", "CDC.index", "CDC000001.csv\n")
    pipe(lake)
    assert refresh(lake) == [(1, 1)]
