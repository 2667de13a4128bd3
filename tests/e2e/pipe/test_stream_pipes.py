"""Pipes that a stream feeds, into a table or a volume."""

import json
import os
import re

import pyarrow.parquet as pq
import pytest

from support.harness import BINLOG, drop_file, on_both_catalogs, wait_until

pytestmark = on_both_catalogs

FAST = "BATCH_INTERVAL_IN_SECONDS = '0.1'"


@pytest.fixture
def sql(lake, tmp_path):
    run = lake.session().rows
    run(f"""
        CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ({BINLOG});
        CREATE STREAM s ON t;
        CREATE TABLE sink (id INT, v STRING);
        CREATE VOLUME out LOCATION '{tmp_path}/out'""")
    return run


def test_a_pipe_inserts_each_change_once_and_runs_only_when_there_is_data(sql):
    sql("CREATE PIPE p AS INSERT INTO sink SELECT count(*), 'rows' FROM s; ALTER PIPE p REFRESH")
    assert sql("SELECT * FROM sink") == []
    sql("INSERT INTO t VALUES (1, 'a'), (2, 'b'); ALTER PIPE p REFRESH; OPTIMIZE t FULL; ALTER PIPE p REFRESH")
    assert sql("SELECT * FROM sink") == [(2, "rows")]
    described = dict(sql("DESC PIPE p"))
    assert (described["input_name"], described["output_name"]) == ("moulin.main.s", "moulin.main.sink")


def test_a_merging_pipe_keeps_a_mirror(sql):
    sql("""
        CREATE TABLE mirror (id INT, v STRING, PRIMARY KEY (id));
        CREATE STREAM net ON t PROPERTIES ('type' = 'min_delta');
        CREATE PIPE p AS MERGE INTO mirror m USING (SELECT * FROM net WHERE _change_action <> 'UPDATE_BEFORE') c
          ON m.id = c.id
          WHEN MATCHED AND c._change_action = 'DELETE' THEN DELETE
          WHEN MATCHED THEN UPDATE SET v = c.v
          WHEN NOT MATCHED THEN INSERT VALUES (c.id, c.v);
        INSERT INTO t VALUES (1, 'a'), (2, 'b'); ALTER PIPE p REFRESH;
        UPDATE t SET v = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 'd');
        ALTER PIPE p REFRESH""")
    assert sql("SELECT * FROM mirror ORDER BY id") == [(1, "c"), (3, "d")]


def test_a_chain_of_pipes_turns_files_into_totals(lake, sql, tmp_path):
    sql(f"""
        CREATE DATABASE shop; USE shop;
        CREATE TABLE raw (id INT, customer STRING, amount INT, PRIMARY KEY (id)) WITH ({BINLOG});
        CREATE TABLE cleaned LIKE raw; ALTER TABLE cleaned SET ({BINLOG});
        CREATE TABLE totals (customer STRING, amount BIGINT, PRIMARY KEY (customer))
          WITH ('merge-function' = 'aggregate', 'fields.amount.aggregate-function' = 'sum');
        CREATE STREAM raw_changes ON raw; CREATE STREAM cleaned_changes ON cleaned;
        CREATE VOLUME files LOCATION '{tmp_path}/in';
        CREATE PIPE load {FAST} AS COPY INTO raw FROM VOLUME files USING CSV;
        CREATE PIPE clean {FAST} AS INSERT INTO cleaned$change
          SELECT * REPLACE (lower(customer) AS customer) FROM raw_changes WHERE amount > 0;
        CREATE PIPE total {FAST} AS INSERT INTO totals
          SELECT customer, sum(if(_change_action IN ('INSERT', 'UPDATE_AFTER'), amount, -amount))
          FROM cleaned_changes GROUP BY customer""")
    lake.serve()
    drop_file(tmp_path / "in", "1.csv", "id,customer,amount\n1,Ann,10\n2,ANN,5\n3,Bo,7\n4,Bo,-1\n")
    wait_until(lambda: dict(sql("SELECT * FROM totals")) == {"ann": 15, "bo": 7})
    drop_file(tmp_path / "in", "2.csv", "id,customer,amount\n1,Bo,20\n3,Bo,-7\n4,Cy,1\n")
    wait_until(lambda: dict(sql("SELECT * FROM totals")) == {"ann": 5, "bo": 20, "cy": 1})


@pytest.mark.parametrize("form", ["JSON", "PARQUET"])
def test_a_pipe_writes_each_change_to_a_volume_once_in_name_order(sql, tmp_path, form):
    sql(f"CREATE PIPE p AS COPY INTO VOLUME out FROM s USING {form}; ALTER PIPE p REFRESH")
    for statement in ["INSERT INTO t VALUES (1, 'a')", "UPDATE t SET v = 'b'", "DELETE FROM t", "SELECT 1"]:
        sql(f"{statement}; ALTER PIPE p REFRESH")
    files = sorted((tmp_path / "out").iterdir())
    assert len(files) == 3
    if form == "JSON":
        rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    else:
        rows = [row for file in files for row in pq.read_table(file).to_pylist()]
    assert [(row["v"], row["_change_action"], row["_transaction_id"]) for row in rows] == [
        ("a", "INSERT", 1),
        ("a", "UPDATE_BEFORE", 2),
        ("b", "UPDATE_AFTER", 2),
        ("b", "DELETE", 3),
    ]


@pytest.mark.parametrize("form", ["DEBEZIUM_JSON", "JSON", "PARQUET"])
def test_the_files_that_a_pipe_writes_rebuild_the_table(sql, form):
    sql(f"""
        CREATE TABLE copy (id INT, v STRING, PRIMARY KEY (id));
        CREATE PIPE p AS COPY INTO VOLUME out FROM s USING {form};
        CREATE PIPE back AS COPY INTO copy FROM VOLUME out USING {form};
        INSERT INTO t VALUES (1, 'a'), (2, 'b'); ALTER PIPE p REFRESH;
        UPDATE t SET v = NULL WHERE id = 1; DELETE FROM t WHERE id = 2; ALTER PIPE p REFRESH;
        ALTER PIPE back REFRESH""")
    assert sql("SELECT error FROM load_errors('copy'); SELECT * FROM copy") == [(1, None)]


def test_a_failing_statement_stops_the_pipe_and_loses_no_change(lake, sql):
    sql("""
        CREATE PIPE p MAX_SKIP_BATCH_COUNT_ON_ERROR = '2' AS INSERT INTO sink SELECT v::INT, v FROM s;
        INSERT INTO t VALUES (1, 'oops')""")
    for _ in range(2):
        assert "oops" in lake.error("ALTER PIPE p REFRESH")
    described = dict(sql("DESC PIPE p"))
    assert described["pipe_status"] == "INVALID" and "oops" in described["invalid_reason"]
    assert sql("SELECT v FROM s") == [("oops",)]


def lose_changes(sql, writes):
    sql(f"ALTER TABLE t SET ('binlog.enable' = 'false'); {writes}; ALTER TABLE t SET ({BINLOG})")


def suggested(message):
    return re.search(r"run (BEGIN;.*COMMIT)", message)[1]


def test_a_stale_stream_stops_its_pipe_until_it_is_reseeded(lake, sql):
    sql(f"CREATE PIPE p {FAST} MAX_SKIP_BATCH_COUNT_ON_ERROR = '0' AS INSERT INTO sink SELECT id, v FROM s")
    lose_changes(sql, "INSERT INTO t VALUES (1, 'a')")
    lake.serve()
    wait_until(lambda: "stale" in (dict(sql("DESC PIPE p"))["invalid_reason"] or ""))
    sql("ALTER STREAM s RESET; ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    assert wait_until(lambda: sql("SELECT * FROM sink")) == [(1, "a")]


SIGNED = "SELECT 0 AS k, sum(if(_change_action IN ('INSERT', 'UPDATE_AFTER'), id, -id)) AS n FROM"
SUMS = "(k INT PRIMARY KEY, n BIGINT) WITH ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum')"
ADD_UP = "ON b.k = d.k WHEN MATCHED THEN UPDATE SET n = b.n + d.n WHEN NOT MATCHED THEN INSERT VALUES (d.k, d.n)"


@pytest.mark.parametrize(
    ("table", "statement", "right"),
    [
        ("(id INT PRIMARY KEY, v STRING)", "INSERT INTO b$change SELECT * FROM s", [(1, "a"), (10, "a")]),
        (SUMS, f"INSERT INTO b {SIGNED} s", [(0, 11)]),
        ("(k INT PRIMARY KEY, n BIGINT)", f"MERGE INTO b USING ({SIGNED} s) d {ADD_UP}", [(0, 11)]),
    ],
    ids=["copy", "sum", "merge"],
)
def test_the_recovery_that_a_stale_stream_suggests_leaves_the_table_right(lake, sql, table, statement, right):
    sql(f"""CREATE TABLE b {table}; CREATE PIPE p AS {statement};
        INSERT INTO t VALUES (10, 'a'), (20, 'a'); ALTER PIPE p REFRESH""")
    lose_changes(sql, "DELETE FROM t WHERE id = 20; INSERT INTO t VALUES (1, 'a')")
    recipes = {suggested(lake.error(asked)) for asked in ["ALTER PIPE p REFRESH", "FROM s", "ALTER STREAM s RESET"]}
    assert recipes == {"BEGIN; TRUNCATE main.b; ALTER STREAM main.s RESET; COMMIT"}
    assert "feeds pipe" in lake.error("ALTER STREAM s RESET TO 3")
    assert sql(f"{recipes.pop()}; ALTER PIPE p REFRESH; FROM b ORDER BY ALL") == right


def test_the_recovery_of_a_shared_table_reseeds_all_of_its_streams(lake, sql):
    sql(f"""CREATE TABLE b {SUMS}; CREATE TABLE u (id INT) WITH ({BINLOG}); CREATE STREAM other ON u;
        CREATE PIPE p AS INSERT INTO b {SIGNED} s; CREATE PIPE q AS INSERT INTO b {SIGNED} other;
        INSERT INTO t VALUES (1, 'a'); INSERT INTO u VALUES (100); ALTER PIPE p REFRESH; ALTER PIPE q REFRESH""")
    lose_changes(sql, "INSERT INTO t VALUES (2, 'a')")
    sql(suggested(lake.error("ALTER PIPE p REFRESH")))
    assert sql("ALTER PIPE p REFRESH; ALTER PIPE q REFRESH; FROM b") == [(0, 103)]
    sql("CREATE PIPE files AS COPY INTO b FROM VOLUME out USING CSV")
    message = lake.error("ALTER STREAM s RESET")
    assert "main.files loads too" in message and "TRUNCATE" not in message


def test_a_copy_is_reseeded_from_the_table_that_replaced_its_source(lake, sql):
    sql(f"""CREATE TABLE b (id INT PRIMARY KEY, v STRING); CREATE PIPE p AS INSERT INTO b$change SELECT * FROM s;
        INSERT INTO t VALUES (1, 'old'); ALTER PIPE p REFRESH;
        CREATE OR REPLACE TABLE t (v STRING, id INT PRIMARY KEY) WITH ({BINLOG}); INSERT INTO t VALUES ('new', 2)""")
    sql(suggested(lake.error("ALTER PIPE p REFRESH")))
    assert sql("ALTER PIPE p REFRESH; INSERT INTO t VALUES ('x', 3); ALTER PIPE p REFRESH; FROM b ORDER BY id") == [
        (2, "new"),
        (3, "x"),
    ]


@pytest.mark.parametrize(
    ("remedy", "ids"),
    [
        ("ALTER STREAM s RESET", [1, 2]),
        ("INSERT INTO b VALUES (1, 'a')", [1, 2]),
        ("CREATE OR REPLACE PIPE p AS INSERT INTO b$change SELECT * FROM s", [2]),
    ],
)
def test_a_target_that_is_made_again_does_not_just_get_the_later_changes(lake, sql, remedy, ids):
    anew = "CREATE OR REPLACE TABLE b (id INT PRIMARY KEY, v STRING)"
    sql(f"""{anew}; CREATE PIPE p AS INSERT INTO b$change SELECT * FROM s; {anew};
        INSERT INTO t VALUES (1, 'a'); ALTER PIPE p REFRESH; {anew}; INSERT INTO t VALUES (2, 'a')""")
    assert "ALTER STREAM main.s RESET" in lake.error("ALTER PIPE p REFRESH")
    assert sql(f"{remedy}; ALTER PIPE p REFRESH; SELECT list(id ORDER BY id) FROM b") == [(ids,)]
    sql("DELETE FROM t; ALTER PIPE p REFRESH; INSERT INTO t VALUES (3, 'a'); ALTER PIPE p REFRESH")
    assert sql("FROM b") == [(3, "a")]


def test_a_stale_stream_that_feeds_a_volume_starts_again_in_a_new_folder(lake, sql, tmp_path):
    sql("CREATE PIPE p AS COPY INTO VOLUME out FROM s USING JSON; INSERT INTO t VALUES (1, 'a'); ALTER PIPE p REFRESH")
    lose_changes(sql, "DELETE FROM t; INSERT INTO t VALUES (2, 'b')")
    recipe = "DROP PIPE main.p; ALTER STREAM main.s RESET;"
    for asked in ["FROM s", "ALTER STREAM s RESET"]:
        assert f"{recipe} then create the pipe again on a new folder" in lake.error(asked)
    sql(f"""{recipe} CREATE VOLUME fresh LOCATION '{tmp_path}/fresh';
        CREATE PIPE p AS COPY INTO VOLUME fresh FROM s USING JSON; ALTER PIPE p REFRESH""")
    assert sql("SELECT id, v FROM VOLUME fresh USING JSON") == [(2, "b")]


@pytest.mark.parametrize(
    "statement", ["INSERT INTO sink SELECT id, v FROM s", "COPY INTO VOLUME out FROM s USING JSON"]
)
def test_a_stream_that_feeds_a_pipe_refuses_other_consumers(lake, sql, statement):
    sql(f"CREATE PIPE p AS {statement}; CREATE VIEW seen AS FROM s; INSERT INTO t VALUES (1, 'a')")
    for taking in [
        "CREATE TABLE look AS SELECT * FROM s",
        "INSERT INTO sink SELECT id, v FROM seen",
        "BEGIN; DELETE FROM t WHERE id IN (SELECT id FROM read_stream('s')); COMMIT",
        "ALTER STREAM s ACK THROUGH 1",
        "ALTER STREAM s RESET TO 1",
        "CREATE OR REPLACE STREAM s ON t",
    ]:
        assert "feeds pipe main.p" in lake.error(taking), taking
    refused = lake.run("tail", "s", code=1)
    assert "--peek" in refused.stderr and not refused.stdout
    assert "INSERT" in lake.run("tail", "s", "--peek").stdout
    assert sql("CREATE TEMP TABLE look AS FROM s; SELECT id FROM look; SELECT id FROM s") == [(1,), (1,)]
    assert sql("DROP PIPE p; CREATE TABLE kept AS FROM s; FROM s") == []


def test_a_database_keeps_a_stream_that_feeds_a_pipe_outside_it(lake, sql):
    sql("CREATE DATABASE d; CREATE STREAM d.s ON t; CREATE PIPE p AS INSERT INTO sink SELECT id, v FROM d.s")
    assert "feeds pipe main.p" in lake.error("DROP DATABASE d CASCADE")
    sql("DROP PIPE p; CREATE PIPE d.p AS INSERT INTO sink SELECT id, v FROM d.s; DROP DATABASE d CASCADE")
    assert sql("SHOW PIPES") == []


ROWS = (
    "(SELECT * EXCLUDE (_change_action, _transaction_id, _file_offset) FROM w WHERE _change_action <> 'UPDATE_BEFORE')"
)
COPYING = {
    "change": "INSERT INTO b$change SELECT * FROM w",
    "insert": f"INSERT INTO b FROM {ROWS}",
    "by-name": f"INSERT INTO b BY NAME FROM {ROWS}",
    "merge": f"MERGE INTO b USING {ROWS} c ON b.id = c.id WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
}


def copy_of_wide(sql, statement, columns="x STRING, y STRING"):
    sql(f"""CREATE TABLE a (id INT PRIMARY KEY, {columns}) WITH ({BINLOG}); CREATE STREAM w ON a;
        CREATE TABLE b (id INT PRIMARY KEY, {columns}); CREATE PIPE p AS {statement}""")


@pytest.mark.parametrize("form", COPYING)
def test_a_copy_waits_until_it_has_the_columns_of_its_source(lake, sql, form):
    copy_of_wide(sql, COPYING[form])
    sql("""INSERT INTO a VALUES (1, 'x', 'y'); ALTER PIPE p REFRESH;
        ALTER TABLE a DROP COLUMN x, ADD COLUMN z STRING; INSERT INTO a VALUES (1, 'y1', 'z1'), (2, 'y2', 'z2')""")
    for remedy in ['ALTER TABLE main.b ADD COLUMN "z" VARCHAR', 'ALTER TABLE main.b DROP COLUMN "x"']:
        assert remedy in lake.error("ALTER PIPE p REFRESH")
        assert sql("SELECT id, x, y FROM b") == [(1, "x", "y")]
        sql(remedy)
    assert sql("ALTER PIPE p REFRESH; FROM b ORDER BY id") == [(1, "y1", "z1"), (2, "y2", "z2")]


@pytest.mark.parametrize("form", COPYING)
def test_values_keep_to_their_columns_through_renames_and_other_orders(sql, form):
    copy_of_wide(sql, COPYING[form])
    sql("""INSERT INTO a VALUES (1, 'x', 'y'); ALTER PIPE p REFRESH;
        ALTER TABLE a RENAME COLUMN x TO swap, RENAME COLUMN y TO x, RENAME COLUMN swap TO y;
        ALTER TABLE b RENAME COLUMN x TO one;
        ALTER TABLE a ADD COLUMN m INT, ADD COLUMN n INT; ALTER TABLE b ADD COLUMN n INT, ADD COLUMN m INT;
        INSERT INTO a VALUES (1, 'x1', 'y1', 1, 2), (2, 'x2', 'y2', 3, 4); ALTER PIPE p REFRESH""")
    assert sql("SELECT id, one, y, m, n FROM b ORDER BY id") == sql("FROM a ORDER BY id")


@pytest.mark.parametrize(
    ("columns", "change", "told"),
    [
        ("x STRING", "DROP COLUMN x, ADD COLUMN x STRING", 'DROP COLUMN "x"'),
        ("x FLOAT", "ALTER COLUMN x TYPE DOUBLE", "now gives it DOUBLE"),
        ("x STRUCT(a INT)", "ADD COLUMN x.b INT", "now gives it STRUCT(a INTEGER, b INTEGER)"),
    ],
    ids=["replaced", "widened", "nested"],
)
def test_a_copy_waits_at_a_column_that_only_keeps_its_name(lake, sql, columns, change, told):
    copy_of_wide(sql, COPYING["change"], columns)
    sql(f"ALTER TABLE a {change}; INSERT INTO a (id) VALUES (1)")
    assert told in lake.error("ALTER PIPE p REFRESH")
    assert sql(f"ALTER TABLE b {change}; ALTER PIPE p REFRESH; FROM b") == [(1, None)]


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO b SELECT id, upper(x), upper(y) FROM w",
        "MERGE INTO b USING w ON b.id = w.id WHEN NOT MATCHED THEN INSERT VALUES (w.id, upper(w.x), upper(w.y))",
        "INSERT INTO b VALUES ((SELECT max(id) FROM w), 'X', 'Y')",
        "WITH c AS (FROM w) INSERT OR REPLACE INTO b (y, x, id) SELECT upper(y), upper(x), id FROM c",
    ],
    ids=["insert", "merge", "values", "listed"],
)
def test_listed_values_keep_to_their_columns_when_the_target_changes(lake, sql, statement):
    copy_of_wide(sql, statement)
    sql("ALTER TABLE b DROP COLUMN x, ADD COLUMN z STRING; INSERT INTO a VALUES (1, 'x', 'y')")
    assert 'ADD COLUMN "x" VARCHAR' in lake.error("ALTER PIPE p REFRESH")
    sql("ALTER TABLE b ADD COLUMN x STRING; ALTER PIPE p REFRESH")
    assert sql("SELECT x, y, z FROM b") == [("X", "Y", None)]


@pytest.mark.parametrize("dropped", ["x", "y"])
def test_changes_that_are_applied_by_hand_go_by_name_once_positions_are_wrong(lake, sql, dropped):
    copy_of_wide(sql, COPYING["change"])
    sql(f"""DROP PIPE p; CREATE TABLE named (k INT PRIMARY KEY, e STRING, f STRING); INSERT INTO a VALUES (1, 'x', 'y');
        INSERT INTO named$change FROM w;
        ALTER TABLE a DROP COLUMN {dropped}, ADD COLUMN z STRING; INSERT INTO a VALUES (2, 'kept', 'z')""")
    assert sql("FROM named") == [(1, "x", "y")]
    assert 'ADD COLUMN "z"' in lake.error(COPYING["change"])
    sql(f"ALTER TABLE b ADD COLUMN z STRING, DROP COLUMN {dropped}; {COPYING['change']}")
    assert sql("FROM b") == [(2, "kept", "z")]


@pytest.mark.parametrize("how", ["setting", "environment"])
def test_a_pipe_keeps_the_time_zone_in_which_it_was_made(lake, sql, tmp_path, how):
    day = "'2026-01-01 20:00:00+00'::TIMESTAMPTZ::DATE::STRING"
    pipes = f"""CREATE PIPE p AS INSERT INTO sink SELECT id, {day} FROM s;
        CREATE PIPE files AS COPY INTO sink FROM (SELECT id, {day} AS v FROM VOLUME out USING CSV)"""
    if how == "setting":
        sql(f"SET TimeZone = 'Asia/Tokyo'; {pipes}")
    else:
        lake.run("sql", "-c", pipes, env=os.environ | {"TZ": "Asia/Tokyo"})
    drop_file(tmp_path / "out", "1.csv", "id\n2\n")
    refresh = "INSERT INTO t VALUES (1, 'a'); ALTER PIPE p REFRESH; ALTER PIPE files REFRESH"
    shown = lake.run("sql", "-c", f"{refresh}; SELECT {day}", env=os.environ | {"TZ": "America/Lima"}).stdout
    assert "2026-01-01" in shown
    assert sql("FROM sink ORDER BY id") == [(1, "2026-01-02"), (2, "2026-01-02")]
    assert "no variable" in lake.error(
        "CREATE OR REPLACE PIPE p AS INSERT INTO sink SELECT id, getvariable('v') FROM s"
    )


def test_what_a_pipe_names_cannot_be_renamed(lake, sql):
    sql("""CREATE DATABASE d; CREATE TABLE d.rates (id INT, rate INT, spare INT); CREATE VIEW d.today AS FROM rates;
        CREATE TABLE codes (id INT, code STRING); CREATE TABLE zones (id INT); CREATE TABLE loaded (id INT, v STRING);
        CREATE TABLE v (id INT); CREATE TABLE id (id INT);
        CREATE PIPE p AS INSERT INTO sink SELECT s.id, v || r.rate FROM s JOIN d.today r USING (id), `zones`;
        CREATE PIPE files AS COPY INTO loaded
          FROM (SELECT id, code AS v FROM VOLUME out USING CSV JOIN codes USING (id))""")
    for renaming, pipe in [
        ("TABLE sink RENAME TO x", "p"),
        ("TABLE zones RENAME TO d.zones", "p"),
        ("TABLE d.rates RENAME TO x", "p"),
        ("VIEW d.today RENAME TO x", "p"),
        ("TABLE d.rates RENAME COLUMN rate TO x", "p"),
        ("TABLE t RENAME COLUMN v TO x", "p"),
        ("TABLE codes RENAME TO x", "files"),
        ("TABLE codes RENAME COLUMN code TO x", "files"),
    ]:
        assert f"the SQL of pipe main.{pipe} names it" in lake.error(f"ALTER {renaming}"), renaming
    sql("""ALTER TABLE t RENAME TO source; ALTER TABLE loaded RENAME TO filled; ALTER TABLE v RENAME TO w;
        ALTER TABLE id RENAME TO other; ALTER TABLE d.rates RENAME COLUMN spare TO free;
        INSERT INTO source VALUES (1, 'a'); INSERT INTO d.rates VALUES (1, 5, 0); INSERT INTO zones VALUES (0)""")
    assert sql("ALTER PIPE p REFRESH; FROM sink; DROP PIPE p; ALTER TABLE sink RENAME TO x") == [(1, "a5")]


def test_a_pipe_stops_when_a_replica_that_it_names_changes_places_with_another(lake, make_lake, sql):
    source = make_lake("source")
    source.rows("CREATE DATABASE d; CREATE TABLE d.names AS SELECT 'first' AS v")
    replicate = ["replicate", "d", "--to", lake.url or lake.path]
    source.run(*replicate)
    sql("CREATE PIPE p AS INSERT INTO sink SELECT id, n.v FROM s, d.names n; INSERT INTO t VALUES (1, 'a')")
    source.rows("ALTER TABLE d.names RENAME TO old; CREATE TABLE d.names AS SELECT 'second' AS v")
    source.run(*replicate)
    assert "renamed to d.old" in lake.error("ALTER PIPE p REFRESH")


@pytest.mark.parametrize("rival", ["pipe", "statements"])
def test_a_slow_merge_is_not_starved_by_a_quick_writer_of_the_same_rows(lake, sql, rival):
    slow = f"{SIGNED} s WHERE (SELECT max(hash(range)) FROM range(30000000)) > 0"
    # The join with its own table makes the pipe fold on each try, as it would otherwise do only on the first.
    join = " AND (SELECT count(*) FROM t) > 0" if rival == "pipe" else ""
    sql(f"""CREATE TABLE b (k INT PRIMARY KEY, n BIGINT); INSERT INTO b VALUES (0, 0);
        CREATE TABLE u (id INT) WITH ({BINLOG}); CREATE STREAM other ON u;
        CREATE PIPE slow PIPE_EXECUTION_PAUSED = true AS MERGE INTO b USING ({slow}{join}) d {ADD_UP};
        CREATE PIPE quick BATCH_INTERVAL_IN_SECONDS = '0.01' AS MERGE INTO b USING ({SIGNED} other) d {ADD_UP};
        INSERT INTO t VALUES (1000000, 'a')""")
    lake.serve()
    add_one = "INSERT INTO u VALUES (1)" if rival == "pipe" else "UPDATE b SET n = n + 1"
    refresh, added = lake.start("sql", "-c", "ALTER PIPE slow REFRESH"), 0
    while refresh.poll() is None:
        sql(f"INSERT INTO t VALUES (0, 'a'); {add_one}")
        added += 1
    assert refresh.returncode == 0
    wait_until(lambda: sql("SELECT n FROM b") == [(1000000 + added,)])


def test_a_pipes_merge_has_no_unreachable_clause(lake, sql):
    merge = (
        "MERGE INTO sink USING s ON sink.id = s.id WHEN MATCHED THEN DO NOTHING WHEN MATCHED AND s.id = 2 THEN DELETE"
    )
    assert "unreachable WHEN MATCHED" in lake.error(f"CREATE PIPE p AS {merge}")


def test_a_pipe_needs_one_stream_of_its_own(lake, sql):
    sql("CREATE STREAM other ON t; CREATE PIPE p AS INSERT INTO sink SELECT id, v FROM s")
    for statement, told in [
        ("CREATE PIPE q AS INSERT INTO sink SELECT * FROM t", "one stream"),
        ("CREATE PIPE q AS INSERT INTO sink SELECT id, s.v FROM s JOIN other USING (id)", "one stream"),
        ("CREATE PIPE q AS INSERT INTO sink SELECT id, nope FROM other", "nope"),
        ("CREATE PIPE q AS COPY INTO VOLUME out FROM other USING XML", "DEBEZIUM_JSON"),
        ("CREATE PIPE q AS COPY INTO VOLUME out FROM s USING JSON", "main.p"),
        ("DROP STREAM s", "main.p"),
    ]:
        assert told in lake.error(statement), statement
    assert len(sql("SHOW PIPES")) == 1


def test_a_streams_delete_of_a_null_does_not_remove_its_total(sql):
    sql(f"""CREATE TABLE b {SUMS}; INSERT INTO t VALUES (1, '10'), (2, NULL);
        CREATE PIPE p AS INSERT INTO b$change (k, n, _change_action) SELECT 0, v::INT, _change_action FROM s""")
    assert sql("DELETE FROM t WHERE id = 2; ALTER PIPE p REFRESH; FROM b") == [(0, 10)]
    sql("CREATE OR REPLACE PIPE p AS INSERT INTO b$change (k, _change_action) SELECT 0, _change_action FROM s")
    assert sql("DELETE FROM t; ALTER PIPE p REFRESH; FROM b") == []


def test_a_column_that_the_target_dropped_needs_more_than_adding_again(lake, sql):
    sql("""CREATE TABLE b (id INT PRIMARY KEY, v STRING); CREATE PIPE p AS INSERT INTO b$change SELECT * FROM s;
        INSERT INTO t VALUES (1, 'a'); ALTER PIPE p REFRESH; ALTER TABLE b DROP COLUMN v;
        INSERT INTO t VALUES (2, 'b')""")
    assert "empty the table and reset the stream" in lake.error("ALTER PIPE p REFRESH")
    sql("ALTER TABLE b ADD COLUMN v STRING; BEGIN; TRUNCATE b; ALTER STREAM s RESET; COMMIT; ALTER PIPE p REFRESH")
    assert sql("FROM b ORDER BY id") == [(1, "a"), (2, "b")]
