"""Pipes that load files, driven by ALTER PIPE REFRESH. Their table has no key, so a file loaded twice would show."""

import json
import os

import pytest

from support.harness import drop_file, on_both_catalogs

pytestmark = on_both_catalogs

COPY = "COPY INTO t FROM VOLUME v USING CSV"
LIST = f"CREATE PIPE p AS {COPY}"
LIST_PURGE = f"CREATE PIPE p INGEST_MODE = 'LIST_PURGE' AS {COPY} PURGE = true"


@pytest.fixture
def sql(lake, inbox):
    """Runs statements in one process, on a lake with table t and volume v."""
    run = lake.session().rows
    run(f"CREATE TABLE t (id INT, name STRING); CREATE VOLUME v LOCATION '{inbox}' RECURSIVE = true")
    return run


def put(folder, name, *ids):
    return drop_file(folder, name, "id,name\n" + "".join(f"{id},x\n" for id in ids))


def refresh(sql):
    return [id for (id,) in sql("ALTER PIPE p REFRESH; SELECT id FROM t ORDER BY id")]


def statuses(sql):
    return dict(sql("SELECT parse_filename(file_path), status FROM load_history('main.t')"))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_list_pipe_loads_each_file_once_and_keeps_it(sql, inbox):
    put(inbox, "b.csv", 2)
    sql(LIST)
    assert refresh(sql) == refresh(sql) == [2]
    put(inbox, "a.csv", 1)
    assert refresh(sql) == [1, 2]
    assert names(inbox) == ["a.csv", "b.csv"]


def test_a_purging_pipe_deletes_what_it_loaded(sql, inbox):
    put(inbox, "a.csv", 1)
    sql(LIST_PURGE)
    assert refresh(sql) == [1]
    assert names(inbox) == []
    assert statuses(sql) == {"a.csv": "LOADED"}


def test_a_pass_applies_files_in_name_order(sql, inbox):
    for number in reversed(range(300)):
        drop_file(inbox, f"{number:03}.json", json.dumps({"id": 1, "n": number}))
    sql("CREATE TABLE k (id INT, n INT, PRIMARY KEY (id)); CREATE PIPE p AS COPY INTO k FROM VOLUME v USING JSON")
    assert sql("ALTER PIPE p REFRESH; SELECT * FROM k") == [(1, 299)]


def test_refresh_loads_more_files_than_fit_in_a_batch(sql, inbox):
    for number in range(2100):
        put(inbox, f"{number:04}.csv", number)
    sql(LIST_PURGE)
    assert refresh(sql) == list(range(2100))
    assert names(inbox) == []


def test_case_12_a_pipe_created_again_loads_only_new_files(sql, inbox):
    put(inbox, "a.csv", 1)
    sql(f"{LIST}; ALTER PIPE p REFRESH; DROP PIPE p")
    put(inbox, "b.csv", 2)
    sql(LIST)
    assert refresh(sql) == [1, 2]


def test_the_ledger_knows_a_file_through_another_spelling_of_its_folder(sql, inbox, tmp_path):
    put(inbox, "a.csv", 1)
    (tmp_path / "link").symlink_to(inbox)
    sql(f"{LIST}; ALTER PIPE p REFRESH; DROP PIPE p; CREATE VOLUME w LOCATION 'file://{tmp_path}/link/'")
    sql("CREATE PIPE p AS COPY INTO t FROM VOLUME w USING CSV")
    assert refresh(sql) == [1]


def test_the_ledger_belongs_to_the_table(sql, inbox):
    put(inbox, "a.csv", 1)
    sql(f"{LIST}; ALTER PIPE p REFRESH; ALTER TABLE t RENAME TO u; OPTIMIZE u FULL; VACUUM u")
    assert sql("ALTER PIPE p REFRESH; SELECT id FROM u") == [(1,)]
    sql(f"DROP PIPE p; CREATE TABLE t LIKE u; {LIST}")
    assert refresh(sql) == [1]


def test_a_file_that_a_manual_copy_loaded_counts_and_is_purged(sql, inbox):
    put(inbox, "a.csv", 1)
    sql(f"{COPY}; {LIST_PURGE}")
    assert refresh(sql) == [1]
    assert names(inbox) == []


def test_odd_names_load_once(sql, inbox):
    for id, name in enumerate(["t+0+12.csv", "my file.csv", "50%25.csv", "50%.csv", "it's [a]*?#.csv", "订单.csv"]):
        put(inbox, name, id)
    put(inbox / "d=1", "x.csv", 6)
    sql(LIST)
    assert refresh(sql) == refresh(sql) == list(range(7))


def test_hidden_and_temporary_names_are_left_alone(sql, inbox):
    ignored = [".a.csv", "_SUCCESS", "a.csv.crdownload", "a.csv.part", "a.csv.tmp"]
    for name in ignored:
        put(inbox, name, 1)
    sql(LIST_PURGE)
    assert refresh(sql) == []
    assert names(inbox) == ignored
    (inbox / "a.csv.part").rename(inbox / "a.csv")
    assert refresh(sql) == [1]


def test_a_file_that_is_open_for_writing_waits(sql, inbox):
    sql(LIST_PURGE)
    with (inbox / "a.csv").open("w") as file:
        print("id,name\n1,x", file=file, flush=True)
        assert refresh(sql) == []
        print("2,x", file=file)
    assert refresh(sql) == [1, 2]


def test_a_file_that_changed_under_its_name_is_skipped_and_kept(sql, inbox):
    put(inbox, "a.csv", 1)
    sql(f"{LIST_PURGE}; ALTER PIPE p REFRESH")
    put(inbox, "a.csv", 2)
    assert refresh(sql) == refresh(sql) == [1]
    ((status, reason),) = sql("SELECT status, first_error_message FROM load_history('t')")
    assert status == "SKIPPED" and "ON_CHANGED_FILE" in reason
    assert names(inbox) == ["a.csv"]
    sql("ALTER PIPE p SET ON_CHANGED_FILE = 'LOAD'")
    assert refresh(sql) == refresh(sql) == [1, 2]
    assert names(inbox) == []


def test_a_bad_file_fails_alone_is_kept_and_loads_when_it_is_mended(sql, inbox):
    put(inbox, "a.csv", 1)
    put(inbox, "b.csv", 2, "oops")
    put(inbox, "c.csv", 4)
    sql(LIST_PURGE)
    assert refresh(sql) == refresh(sql) == [1, 4]
    assert statuses(sql) == {"a.csv": "LOADED", "b.csv": "LOAD_FAILED", "c.csv": "LOADED"}
    assert names(inbox) == ["b.csv"]
    ((error,),) = sql("SELECT error FROM load_errors('t')")
    assert "line 3" in error and "oops" in error
    put(inbox, "b.csv", 2, 3)
    assert refresh(sql) == [1, 2, 3, 4]
    assert statuses(sql)["b.csv"] == "LOADED"


def test_a_pipe_that_continues_on_error_loads_the_good_rows(sql, inbox):
    put(inbox, "a.csv", 1, "oops", 3)
    sql(f"{LIST} ON_ERROR = CONTINUE")
    assert refresh(sql) == [1, 3]
    assert sql("SELECT line, raw FROM load_errors('t')") == [(3, "oops,x")]
    assert sql("SELECT rows_loaded, rows_rejected FROM load_history('t')") == [(2, 1)]


@pytest.fixture
def bound_by_permissions(lake, monkeypatch):
    """Takes from root's programs the right to delete from any folder."""
    if os.geteuid() == 0:
        command, bound = lake.command, ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        monkeypatch.setattr(lake, "command", lambda *arguments: bound + command(*arguments))


def test_a_failed_purge_is_visible_and_the_file_is_not_loaded_again(bound_by_permissions, sql, inbox):
    put(inbox, "a.csv", 1)
    sql(LIST_PURGE)
    inbox.chmod(0o555)
    try:
        assert refresh(sql) == refresh(sql) == [1]
        assert "not purged" in sql("SELECT first_error_message FROM load_history('t')")[0][0]
    finally:
        inbox.chmod(0o755)
    assert refresh(sql) == [1]
    assert names(inbox) == []


@pytest.mark.parametrize(("limit", "batches"), [(0, 1), (3, 3)])
def test_failed_batches_in_a_row_make_the_pipe_invalid_until_it_is_resumed(lake, sql, inbox, limit, batches):
    sql(f"CREATE PIPE p MAX_SKIP_BATCH_COUNT_ON_ERROR = '{limit}' AS {COPY}")
    for batch in range(batches):
        assert dict(sql("DESC PIPE p"))["pipe_status"] == "RUNNING"
        put(inbox, f"bad{batch}.csv", "oops")
        refresh(sql)
    described = dict(sql("DESC PIPE p"))
    assert described["pipe_status"] == "INVALID" and "oops" in described["invalid_reason"]
    put(inbox, "good.csv", 1)
    assert "INVALID" in lake.error("ALTER PIPE p REFRESH")
    sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    assert refresh(sql) == [1]


def test_a_good_batch_restarts_the_count_of_failures(sql, inbox):
    sql(f"CREATE PIPE p MAX_SKIP_BATCH_COUNT_ON_ERROR = '2' AS {COPY}")
    for number, id in enumerate(["oops", 1, "oops", 2]):
        put(inbox, f"{number}.csv", id)
        refresh(sql)
    assert refresh(sql) == [1, 2]


def test_a_pipe_follows_a_column_added_to_its_table(sql, inbox):
    put(inbox, "a.csv", 1)
    sql(f"{LIST}; ALTER PIPE p REFRESH; ALTER TABLE t ADD COLUMN size INT")
    drop_file(inbox, "b.csv", "id,size\n2,5\n")
    assert sql("ALTER PIPE p REFRESH; SELECT * FROM t ORDER BY id") == [(1, "x", None), (2, None, 5)]


def test_desc_pipe_gives_the_documented_rows(lake, sql):
    sql(f"CREATE PIPE p VIRTUAL_CLUSTER = 'DEFAULT' BATCH_INTERVAL_IN_SECONDS = '5' AS {COPY}")
    records = lake.records("DESC PIPE EXTENDED p")
    described = {record["info_name"]: record["info_value"] for record in records}
    expected = """name creator created_time last_modified_time comment properties copy_statement pipe_status
        output_name input_name invalid_reason pipe_latency"""
    assert list(described) == expected.split()
    assert described["copy_statement"] == COPY
    assert (described["input_name"], described["output_name"]) == ("moulin.main.v", "moulin.main.t")
    assert "BATCH_INTERVAL_IN_SECONDS" in described["properties"]
    assert isinstance(json.loads(described["pipe_latency"]), dict)


def test_pausing_shows_in_the_status(sql):
    sql(f"{LIST}; ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    assert [row[:2] for row in sql("SHOW PIPES")] == [("p", "PAUSED")]
    assert dict(sql("ALTER PIPE p SET pipe_execution_paused = FALSE; DESC PIPE p"))["pipe_status"] == "RUNNING"


def test_show_create_pipe_creates_the_same_pipe(sql):
    statement = sql(f"{LIST_PURGE}; ALTER PIPE p SET ON_CHANGED_FILE = 'load'; SHOW CREATE PIPE p")[0][-1]
    assert "LIST_PURGE" in statement and "ON_CHANGED_FILE" in statement
    assert sql("DROP PIPE p; DROP PIPE IF EXISTS p; SHOW PIPES") == []
    assert sql(f"{statement}; CREATE PIPE IF NOT EXISTS p AS {COPY}; SHOW CREATE PIPE p")[0][-1] == statement


@pytest.mark.parametrize(
    ("statement", "told"),
    [
        (f"CREATE PIPE p INGEST_MODE = 'LIST_PURGE' AS {COPY}", "PURGE = true"),
        (f"{LIST} PURGE = true", "LIST_PURGE"),
        (f"{LIST} FILES ('a.csv')", "FILES"),
        (f"{LIST} SUBDIRECTORY 'a'", "SUBDIRECTORY"),
        (f"{LIST} REGEXP 'a'", "REGEXP"),
        (f"{LIST} OPTIONS ('heder' = 'true')", "header"),
        (f"CREATE PIPE p INGEST_MOD = 'LIST' AS {COPY}", "INGEST_MODE"),
        (f"CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = 'soon' AS {COPY}", "soon"),
        (f"CREATE PIPE p VIRTUAL_CLUSTER = 'big' AS {COPY}", "big"),
        ("CREATE PIPE p AS COPY INTO nothing FROM VOLUME v USING CSV", "nothing"),
        ("ALTER PIPE absent REFRESH", "absent"),
    ],
)
def test_a_pipe_that_cannot_work_is_refused(lake, sql, statement, told):
    assert told in lake.error(statement)
    assert sql("SHOW PIPES") == []


def test_a_volume_feeds_one_pipe_whose_copy_is_fixed(lake, sql):
    sql(LIST)
    assert "main.p" in lake.error(f"CREATE PIPE q AS {COPY}")
    assert "main.p" in lake.error("DROP VOLUME v")
    assert "cannot be altered" in lake.error(f"ALTER PIPE p AS {COPY}")
