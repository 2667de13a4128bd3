"""COPY from local volumes: choosing files, matching columns, errors, purging and the load history."""

import gzip
import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.harness import BINLOG, drop_file, reuses_processes

pytestmark = reuses_processes

COPY = "COPY INTO t FROM VOLUME v USING CSV"


@pytest.fixture
def inbox(lake, tmp_path):
    """The folder of volume v. Table t has a key, and table log has none."""
    lake.rows(f"""
        CREATE TABLE t (id INT, name STRING, PRIMARY KEY (id)) WITH ({BINLOG});
        CREATE TABLE log (id INT, name STRING);
        CREATE VOLUME v LOCATION '{tmp_path}/in' RECURSIVE = true""")
    return tmp_path / "in"


def table(lake, name="t"):
    return lake.rows(f"SELECT * FROM {name} ORDER BY ALL")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def parquet(**columns):
    data = io.BytesIO()
    pq.write_table(pa.table(columns), data)
    return data.getvalue()


@pytest.mark.parametrize(
    ("form", "name", "data"),
    [
        ("CSV", "a.csv", "id,name\n1,a\n2,\n"),
        ("csv", "a.csv.gz", gzip.compress(b"id,name\n1,a\n2,\n")),
        ("JSON", "a.jsonl", '{"id": 1, "name": "a"}\n{"id": 2}\n'),
        ("JSON", "a.json", '[{"name": "a", "id": 1}, {"id": 2, "name": null}]'),
        ("PARQUET", "a.parquet", parquet(name=["a", None], id=[1, 2])),
    ],
    ids=["csv", "gzip", "json-lines", "json-array", "parquet"],
)
def test_copy_loads_each_format_and_reports_the_file(lake, inbox, form, name, data):
    drop_file(inbox, name, data)
    assert lake.records(f"COPY INTO TABLE t FROM VOLUME v USING {form}") == [
        {"file": name, "status": "LOADED", "rows_loaded": 2, "rows_rejected": 0, "first_error": None}
    ]
    assert table(lake) == [(1, "a"), (2, None)]
    assert names(inbox) == [name]


def test_copy_is_one_transaction_in_name_order(lake, inbox):
    for name in "cab":
        drop_file(inbox, f"{name}.csv", f"id,name\n1,early\n1,{name}\n")
    assert [row[0] for row in lake.rows(COPY)] == ["a.csv", "b.csv", "c.csv"]
    assert table(lake) == [(1, "c")]
    assert lake.rows("SELECT DISTINCT transaction_id FROM load_history('main.t')") == [(1,)]


def test_copy_loads_a_file_that_was_loaded_before(lake, inbox):
    drop_file(inbox, "a.csv", "id,name\n1,a\n")
    lake.rows("COPY INTO log FROM VOLUME v USING CSV;" * 2)
    assert table(lake, "log") == [(1, "a")] * 2


@pytest.mark.parametrize(
    ("choice", "loaded"),
    [
        ("", ["a.csv", "b.csv", "day=1/c.csv", "day=10/d.csv"]),
        ("FILES ('day=1/c.csv', 'a.csv')", ["a.csv", "day=1/c.csv"]),
        ("SUBDIRECTORY 'day=1'", ["day=1/c.csv"]),
        ("REGEXP '.*[bd][.]csv'", ["b.csv", "day=10/d.csv"]),
        # Backtracking through these repeats would never end.
        ("REGEXP '((.*)*){20}[bd][.]csv'", ["b.csv", "day=10/d.csv"]),
    ],
)
def test_copy_loads_only_the_chosen_files(lake, inbox, choice, loaded):
    for name in ["a.csv", "b.csv", "day=1/c.csv", "day=10/d.csv"]:
        drop_file((inbox / name).parent, Path(name).name, f"id,name\n1,{name}\n")
    lake.rows(f"COPY INTO log FROM VOLUME v USING CSV {choice}")
    assert table(lake, "log") == [(1, name) for name in loaded]


def test_a_volume_enters_subfolders_only_when_recursive(lake, inbox):
    drop_file(inbox, "a.csv", "id\n1\n")
    drop_file(inbox / "sub", "b.csv", "id\n2\n")
    lake.rows(f"CREATE EXTERNAL VOLUME flat LOCATION 'file://{inbox}' DIRECTORY = (enable = true, auto_refresh = true)")
    assert [row[0] for row in lake.rows("SHOW VOLUME DIRECTORY flat")] == ["a.csv"]
    assert [row[0] for row in lake.rows("SHOW VOLUME DIRECTORY v")] == ["a.csv", "sub/b.csv"]


def test_a_relative_location_is_fixed_when_the_volume_is_created(lake, tmp_path):
    drop_file(tmp_path / "here", "a.csv", "id\n1\n")
    lake.run("sql", "-c", "CREATE VOLUME near LOCATION 'here'", cwd=tmp_path)
    assert lake.rows("SELECT * FROM VOLUME near USING CSV") == [(1,)]


def test_a_volume_is_shown_described_and_dropped_without_its_files(lake, inbox):
    drop_file(inbox, "a.csv", "id\n1\n")
    described = dict(lake.rows("CREATE VOLUME IF NOT EXISTS v LOCATION 'elsewhere'; DESC VOLUME v"))
    assert described["location"].endswith(str(inbox))
    statement = lake.rows("SHOW CREATE VOLUME v")[0][-1]
    assert lake.rows("DROP VOLUME v; SHOW VOLUMES") == []
    assert names(inbox) == ["a.csv"]
    assert lake.rows(f"{statement}; SHOW CREATE VOLUME v")[0][-1] == statement


def test_a_source_can_be_queried_without_loading_it(lake, inbox):
    drop_file(inbox, "a.csv", "id,name\n1,007\n2,b\n")
    assert lake.rows("SELECT sum(id)::INT FROM VOLUME v USING CSV") == [(3,)]
    assert lake.rows("SELECT name FROM VOLUME v (id INT, name STRING) USING CSV WHERE id = 1") == [("007",)]
    assert lake.rows("SELECT * FROM load_history('t')") == []


def test_columns_match_by_name_and_values_keep_their_text(lake, inbox):
    drop_file(inbox, "a.csv", ' NAME , Id\n007,1\nNA,2\n,3\n"",4\n')
    lake.rows(COPY)
    assert table(lake) == [(1, "007"), (2, "NA"), (3, None), (4, "")]


def test_a_column_list_places_fields_without_names_and_the_rest_take_defaults(lake, inbox):
    drop_file(inbox, "a.csv", "x|1\ny|2\n")
    lake.rows("""
        CREATE TABLE u (id INT, name STRING, origin STRING DEFAULT 'file', PRIMARY KEY (id));
        COPY INTO u (name, id) FROM VOLUME v USING CSV OPTIONS ('header' = 'false', "sep" = "|")""")
    assert table(lake, "u") == [(1, "x", "file"), (2, "y", "file")]


@pytest.mark.parametrize("header", ["id,name\n", ""], ids=["header", "no-header"])
def test_case_16_a_byte_order_mark_leaves_the_first_field_whole(lake, inbox, header):
    drop_file(inbox, "a.csv", f"\ufeff{header}17,a\n18,b\n")
    lake.rows(COPY)
    assert table(lake) == [(17, "a"), (18, "b")]


def test_case_16_a_byte_order_mark_does_not_join_a_first_text_value(lake, inbox):
    drop_file(inbox, "a.csv", '\ufeff"x, y",1\n')
    lake.rows("COPY INTO t (name, id) FROM VOLUME v USING CSV OPTIONS ('header' = 'false')")
    assert table(lake) == [(1, "x, y")]


@pytest.mark.parametrize(
    ("column", "option", "insert", "update", "delete"),
    [
        ("op", "OPTIONS ('action_column' = 'op')", "I", "U", "D"),
        ("op", "OPTIONS ('action_column' = 'op')", "+I", "+U", "-D"),
        ("_change_action", "", "INSERT", "UPDATE_AFTER", "DELETE"),
    ],
)
def test_an_action_column_updates_and_deletes(lake, inbox, column, option, insert, update, delete):
    drop_file(inbox, "a.csv", f"id,name,{column}\n1,a,{insert}\n2,b,{insert}\n1,c,{update}\n2,,{delete}\n")
    lake.rows(f"{COPY} {option}")
    assert table(lake) == [(1, "c")]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("id,name\n2,b\n1.7,c\n", ["line 3", "id", "1.7"]),
        ("id,name\n2,b\n99999999999,c\n", ["line 3", "id", "99999999999"]),
        ("id,name\n2,b\n,c\n", ["line 3", "id", "NULL"]),
        ("id,name\n2,b\n3,c,extra\n4,d\n", ["line 3"]),
        ('id,name\n2,b\n3,"open\n', ["line 3"]),
        ("id,name,colour\n2,b,red\n", ["colour"]),
    ],
    ids=["fraction", "overflow", "null-key", "extra-field", "open-quote", "unknown-column"],
)
def test_a_bad_row_is_named_and_nothing_is_committed_or_purged(lake, inbox, text, told):
    drop_file(inbox, "a.csv", "id,name\n1,a\n")
    drop_file(inbox, "b.csv", text)
    message = lake.error(f"{COPY} PURGE = true")
    assert all(part in message for part in ["b.csv", *told]), message
    assert lake.rows("SELECT * FROM t; SELECT * FROM load_history('t') WHERE status = 'LOADED'") == []
    assert names(inbox) == ["a.csv", "b.csv"]


def test_a_malformed_json_line_is_named(lake, inbox):
    drop_file(inbox, "a.json", '{"id": 1}\n{"id": 2,\n{"id": 3}\n')
    message = lake.error("COPY INTO t FROM VOLUME v USING JSON")
    assert "a.json" in message and "line 2" in message
    assert table(lake) == []


def test_continue_skips_bad_rows_and_keeps_them_in_load_errors(lake, inbox):
    drop_file(inbox, "a.csv", "id,name\n1,a\nx,b\n,c\n4,d\n")
    ((file, status, loaded, rejected, error),) = lake.rows(f"{COPY} ON_ERROR = CONTINUE")
    assert (file, status, loaded, rejected) == ("a.csv", "LOADED", 2, 2)
    assert "line 3" in error
    assert table(lake) == [(1, "a"), (4, "d")]
    errors = lake.records("SELECT * FROM load_errors('main.t') ORDER BY line")
    assert list(errors[0]) == ["file_path", "line", "column_name", "error", "raw"]
    assert [(e["line"], e["column_name"], e["raw"]) for e in errors] == [(3, "id", "x,b"), (4, "id", ",c")]


def test_continue_purges_what_it_loaded_and_keeps_a_file_that_it_could_not_read(lake, inbox):
    drop_file(inbox, "a.parquet", parquet(id=[1])[:-9])
    drop_file(inbox, "b.parquet", parquet(id=[2]))
    report = lake.rows("COPY INTO t FROM VOLUME v USING PARQUET PURGE = true ON_ERROR = CONTINUE")
    assert [row[:2] for row in report] == [("a.parquet", "LOAD_FAILED"), ("b.parquet", "LOADED")]
    assert names(inbox) == ["a.parquet"]
    assert lake.value("SELECT file_path FROM load_errors('t')").endswith("a.parquet")


def test_load_history_describes_each_file(lake, inbox):
    path = drop_file(inbox, "a.csv", "id,name\n1,a\n2,b\n")
    lake.rows(f"INSERT INTO t VALUES (9, 'z'); {COPY}")
    (record,) = lake.records("SELECT * FROM load_history('moulin.main.t')")
    assert record.pop("file_path").endswith(str(path))
    assert record.pop("last_copy_time")
    assert record == {
        "file_size": path.stat().st_size,
        "status": "LOADED",
        "first_error_message": None,
        "rows_loaded": 2,
        "rows_rejected": 0,
        "transaction_id": 2,
    }
    assert lake.rows("SELECT * FROM load_history('log')") == []


def test_a_copy_in_a_transaction_purges_and_records_only_when_it_commits(lake, inbox):
    drop_file(inbox, "a.csv", "id,name\n1,a\n")
    session = lake.session()
    session.rows(f"BEGIN; {COPY} PURGE = true; ROLLBACK")
    assert session.rows("SELECT * FROM t; SELECT * FROM load_history('t')") == []
    session.rows(f"BEGIN; {COPY} PURGE = true")
    assert names(inbox) == ["a.csv"]
    assert session.rows("COMMIT; SELECT * FROM t") == [(1, "a")]
    assert names(inbox) == []


@pytest.mark.parametrize("target", ["t", "log"])
def test_overwrite_replaces_the_rows_or_leaves_them_all(lake, inbox, target):
    overwrite = f"COPY OVERWRITE {target} FROM VOLUME v USING CSV"
    lake.rows(f"INSERT INTO {target} VALUES (1, 'old'), (2, 'old')")
    assert "TRUNCATE" in lake.error(overwrite)
    drop_file(inbox, "a.csv", "id,name\n2,new\nx,new\n")
    lake.error(overwrite)
    assert table(lake, target) == [(1, "old"), (2, "old")]
    drop_file(inbox, "a.csv", "id,name\n2,new\n3,new\n")
    lake.rows(overwrite)
    assert table(lake, target) == [(2, "new"), (3, "new")]


def test_empty_files_and_an_empty_volume_load_no_rows(lake, inbox):
    assert lake.rows(COPY) == []
    drop_file(inbox, "a.csv", "")
    drop_file(inbox, "b.csv", "id,name\n")
    assert [row[1:3] for row in lake.rows(COPY)] == [("LOADED", 0)] * 2


@pytest.mark.parametrize(
    ("statement", "told"),
    [
        (f"{COPY} OPTIONS ('heder' = 'true')", "header"),
        (f"{COPY} PURG = true", "PURGE"),
        (f"{COPY} ON_ERROR = CONTINU", "CONTINUE"),
        ("COPY INTO t FROM VOLUME v USING CVS", "CSV"),
        ("COPY INTO t FROM VOLUME nowhere USING CSV", "nowhere"),
        ("COPY INTO nothing FROM VOLUME v USING CSV", "nothing"),
        ("COPY INTO t (id, nme) FROM VOLUME v USING CSV", "nme"),
        (f"{COPY} FILES ('a.csv', 'gone.csv')", "gone.csv"),
        (f"{COPY} FILES ('../a.csv')", "outside the volume"),
        (f"{COPY} REGEXP '('", "regular expression"),
        ("\nCOPY INTO t FORM VOLUME v USING CSV", "line 2"),
    ],
)
def test_a_mistyped_copy_says_what_is_wrong_and_loads_nothing(lake, inbox, statement, told):
    drop_file(inbox, "a.csv", "id,name\n1,a\n")
    assert told in lake.error(statement)
    assert table(lake) == []
