"""COPY with a SELECT around its source: transforms, joins, order, actions and bad rows."""

import json

import pytest

from support.changes import debezium, lines
from support.harness import PASSING, drop_file


@pytest.fixture
def sql(lake, inbox):
    run = lake.session().rows
    run(f"""
        CREATE TABLE t (id INT PRIMARY KEY, name STRING, n INT DEFAULT 7);
        CREATE TABLE cities (code STRING PRIMARY KEY, city STRING);
        INSERT INTO cities VALUES ('p', 'Paris'), ('l', 'Lyon');
        CREATE VOLUME v LOCATION '{inbox}'""")
    return run


def copy(select, rest="", into="t"):
    return f"COPY INTO {into} FROM ({select.replace('@', 'VOLUME v USING CSV')}) {rest}"


def table(sql):
    return sql("FROM t ORDER BY id")


def test_rows_are_transformed_filtered_and_counted_by_file(sql, inbox):
    drop_file(inbox, "a.csv", "k,first,qty\n1,ann,2\n2,bo,0\n")
    drop_file(inbox, "b.csv", "qty,k,first\n5,3,cy\n")
    result = sql(copy("SELECT k, upper(first), qty * 2 FROM @ WHERE qty > 0"))
    assert result == [("a.csv", "LOADED", 1, 0, None), ("b.csv", "LOADED", 1, 0, None)]
    assert table(sql) == [(1, "ANN", 4), (3, "CY", 10)]
    assert sql("SELECT sum(rows_loaded) FROM load_history('t')") == [(2,)]


@pytest.mark.parametrize(
    ("into", "select", "row"),
    [
        ("t", "SELECT b AS name, a AS id FROM @", (1, "x", 7)),
        ("t (name, id)", "SELECT b, a FROM @", (1, "x", 7)),
        ("t (n, id)", "SELECT a AS id, 5 AS n FROM @", (5, None, 1)),
        ("t", "SELECT s.a, s.b, 3 FROM @ AS s", (1, "x", 3)),
    ],
)
def test_columns_match_by_name_or_else_by_position(sql, inbox, into, select, row):
    drop_file(inbox, "a.csv", "a,b\n1,x\n")
    sql(copy(select, into=into))
    assert table(sql) == [row]


@pytest.mark.parametrize(
    ("select", "told"),
    [
        ("SELECT a AS id, b FROM @", "no column 'b'"),
        ("SELECT a AS n, b, a AS id FROM @", "'n' would fill 'id'"),
        ("SELECT b AS name FROM @", "no column 'id'"),
        ("SELECT a AS id, 1.7 AS n FROM @", "a.csv: row 1, column 'n'"),
        ("SELECT a AS id, CAST(b AS INT) AS n FROM @", "a.csv: row 1"),
        ("SELECT NULL AS id FROM @", "key cannot be NULL"),
        ("SELECT c AS id FROM @", '"c" not found'),
        ("SELECT a AS id FROM @ JOIN nowhere USING (a)", "nowhere"),
        ("SELECT 1 AS id", "INSERT INTO"),
        ("SELECT a AS id FROM @ WHERE", "syntax error"),
    ],
)
def test_a_select_that_does_not_fit_loads_nothing(lake, sql, inbox, select, told):
    drop_file(inbox, "a.csv", "a,b\n1,x\n")
    error = lake.error(copy(select))
    assert told in error and "lake_source" not in error
    assert table(sql) == sql("FROM load_history('t')") == []


@pytest.mark.parametrize(
    "select",
    [
        "SELECT id, city AS name, n FROM @ JOIN cities USING (code)",
        "SELECT id, city AS name, n FROM big JOIN @ USING (code)",
        "SELECT id, city AS name, n FROM big RIGHT JOIN @ USING (code)",
        "SELECT id, (SELECT city FROM big WHERE big.code = s.code) AS name, n FROM @ s",
        "WITH s AS (SELECT * FROM @) SELECT id, city AS name, n FROM big JOIN s USING (code)",
        "SELECT id, city AS name, n FROM @ JOIN cities USING (code) QUALIFY count(*) OVER (PARTITION BY code) > 0",
    ],
)
def test_the_later_row_of_a_key_wins_through_a_join(sql, inbox, select):
    rows = 6000
    sql("CREATE TABLE big AS FROM cities UNION ALL SELECT range::STRING, '' FROM range(50000)")
    for part in (0, 1):
        lines = "".join(f"{n % 10},{'pl'[n // 10 % 2]},{n}\n" for n in range(part * rows, (part + 1) * rows))
        drop_file(inbox, f"{part}.csv", "id,code,n\n" + lines + ("0,p,-1\n" if part else ""))
    assert [row[2] for row in sql(copy(select))] == [rows, rows + 1]
    assert table(sql) == [(0, "Paris", -1)] + [(id, "Lyon", 2 * rows - 10 + id) for id in range(1, 10)]


def test_a_select_may_choose_the_order_or_aggregate_all_files(sql, inbox):
    drop_file(inbox, "a.csv", "id,n\n1,9\n")
    drop_file(inbox, "b.csv", "id,n\n1,4\n")
    sql(copy("SELECT id, n FROM @ ORDER BY n"))
    assert table(sql) == [(1, None, 9)]
    sql(copy("SELECT id, sum(n) AS n FROM @ GROUP BY id"))
    assert table(sql) == [(1, None, 13)]


def test_files_of_different_types_are_read_as_one(sql, inbox):
    drop_file(inbox, "a.csv", "id,price\n")
    drop_file(inbox, "b.csv", "id,price\n1,\n")
    select = copy("SELECT id, price * 10 AS n FROM @")
    sql(select)
    assert table(sql) == [(1, None, None)]
    drop_file(inbox, "c.csv", "id,price\n2,3\n")
    drop_file(inbox, "d.csv", "id,price\n3,1.5\n")
    sql(select)
    assert table(sql) == [(1, None, None), (2, None, 30), (3, None, 15)]


def test_continue_rejects_only_the_rows_that_fail_in_the_select(sql, inbox):
    texts = {n: "oops" if n in (5, 4000) else "1.5" if n == 77 else str(n) for n in range(1, 5001)}
    drop_file(inbox, "a.csv", "id,text\n" + "".join(f"{n},{text}\n" for n, text in texts.items()))
    [(_, status, loaded, rejected, _)] = sql(copy("SELECT id, text::DOUBLE AS n FROM @", "ON_ERROR = CONTINUE"))
    assert (status, loaded, rejected) == ("LOADED", 4997, 3)
    errors = sql("SELECT line, raw FROM load_errors('t') ORDER BY line")
    assert [(line, json.loads(raw)) for line, raw in errors] == [
        (n, {"id": n, "text": texts[n]}) for n in (5, 77, 4000)
    ]
    assert sql("SELECT count(*) FROM t WHERE id = n") == [(4997,)]


def test_in_a_pipe_a_file_that_fails_in_the_select_fails_alone(sql, inbox):
    drop_file(inbox, "a.csv", "id,text\n1,5\n")
    drop_file(inbox, "b.csv", "id,text\n2,6\n3,oops\n")
    drop_file(inbox, "c.csv", "id,text\n4,7\n")
    sql(f"CREATE PIPE p {PASSING} AS {copy('SELECT id, text::INT AS n FROM @')}; ALTER PIPE p REFRESH")
    drop_file(inbox, "d.csv", "id,other\n5,1\n")
    sql("ALTER PIPE p REFRESH")
    assert table(sql) == [(1, None, 5), (4, None, 7)]
    history = sql("SELECT status, first_error_message FROM load_history('t')")
    assert [status for status, _ in history] == ["LOADED", "LOAD_FAILED", "LOADED", "LOAD_FAILED"]
    assert "b.csv: row 2" in history[1][1] and "text" in history[3][1]


def test_a_missing_joined_table_fails_no_file(lake, sql, inbox):
    drop_file(inbox, "a.csv", "id,code\n1,p\n")
    sql(f"CREATE PIPE p AS {copy('SELECT id, city AS name FROM @ JOIN cities USING (code)')}; DROP TABLE cities")
    assert "cities" in lake.error("ALTER PIPE p REFRESH")
    sql("UNDROP TABLE cities; ALTER PIPE p REFRESH")
    assert table(sql) == [(1, "Paris", 7)]


def test_a_pipe_with_declared_columns_has_its_select_checked_at_once(lake, sql):
    assert "idd" in lake.error("CREATE PIPE p AS COPY INTO t FROM (SELECT idd FROM VOLUME v (id INT) USING CSV)")


@pytest.mark.parametrize("options", ["", PASSING])
def test_a_new_pipe_tries_the_files_that_its_forerunner_failed(lake, sql, inbox, options):
    drop_file(inbox, "a.csv", "key\n1\n")
    sql(f"CREATE PIPE p {options} AS {copy('SELECT kee AS id FROM @')}")
    assert "kee" in lake.run("sql", "-c", "ALTER PIPE p REFRESH", code=0 if options else 1).stderr
    sql(f"CREATE OR REPLACE PIPE p AS {copy('SELECT key AS id FROM @')}; ALTER PIPE p REFRESH; ALTER PIPE p REFRESH")
    assert table(sql) == [(1, None, 7)]


CHANGES = "op,id,code\nI,1,p\nI,2,p\nD,1,p\n-U,2,p\n+U,2,l\n"
WITH_ACTIONS = "VOLUME v USING CSV OPTIONS ('action_column' = 'op')"


def test_a_row_keeps_its_action_through_the_select(lake, sql, inbox):
    drop_file(inbox, "a.csv", CHANGES)
    sql(copy(f"SELECT id, city AS name FROM {WITH_ACTIONS} JOIN cities USING (code)"))
    assert table(sql) == [(2, "Lyon", 7)]
    sql(copy(f"SELECT * EXCLUDE (code), 1 AS n FROM {WITH_ACTIONS}"))
    assert table(sql) == [(2, None, 1)]
    assert "_change_action" in lake.error(copy(f"SELECT DISTINCT id FROM {WITH_ACTIONS}"))


def test_a_select_may_set_the_action_or_log_it(sql, inbox):
    drop_file(inbox, "a.csv", CHANGES)
    sql(copy(f"SELECT id, op AS name, 'I' AS _change_action FROM {WITH_ACTIONS}"))
    assert table(sql) == [(1, "D", 7), (2, "+U", 7)]
    sql("CREATE TABLE log (id INT, what STRING)")
    sql(copy(f"SELECT id, op AS what FROM {WITH_ACTIONS}", into="log"))
    assert sql("SELECT count(*), count(DISTINCT what) FROM log") == [(5, 4)]


def test_half_an_update_is_never_applied(sql, inbox):
    drop_file(inbox, "a.csv", "op,id,text\nI,1,5\n-U,1,5\n+U,1,oops\n")
    sql(copy(f"SELECT id, text::INT AS n FROM {WITH_ACTIONS}", "ON_ERROR = CONTINUE"))
    assert table(sql) == [(1, None, 5)]


def test_json_values_lose_their_quotes(sql, inbox):
    drop_file(inbox, "a.json", json.dumps({"body": json.dumps({"id": "1", "name": 'a "b"', "more": {"n": 3}})}))
    source = "(SELECT parse_json(body) AS j FROM VOLUME v USING JSON)"
    for name in ("j['name']", "j['name']::STRING", "CAST(j['name'] AS VARCHAR)", "j ->> 'name'"):
        sql("TRUNCATE t")
        sql(copy(f"SELECT j['id']::INT, {name}, j['more']['n'] FROM {source}"))
        assert table(sql) == [(1, 'a "b"', 3)]
    others = "['x']::STRING, {'a': 1}['a']::STRING, (MAP(['a'], ['\"']))['a']::STRING, parse_json('{}')['a']::STRING"
    assert sql(f"SELECT {others}") == [("[x]", "1", '"', None)]


def test_schema_evolution_goes_by_the_selects_columns_and_widens_only_for_need(sql, inbox):
    select = copy("SELECT id, n, upper(tag) AS label FROM @", "SCHEMA_EVOLUTION = true")
    drop_file(inbox, "a.csv", "id,n,tag\n1,2,x\n")
    sql(select)
    assert [row[1] for row in sql("DESC t")] == ["INTEGER", "VARCHAR", "INTEGER", "VARCHAR"]
    drop_file(inbox, "b.csv", "id,n,tag\n2,5000000000,y\n")
    sql(select)
    assert [row[1] for row in sql("DESC t")] == ["INTEGER", "VARCHAR", "BIGINT", "VARCHAR"]
    assert table(sql) == [(1, None, 2, "X"), (2, None, 5000000000, "Y")]


@pytest.mark.parametrize(
    "select",
    [
        "SELECT id, name, 0 AS n FROM @",
        "SELECT id + 0, s.name, 0 FROM @ s",
        "SELECT id, given AS name, 0 AS n FROM (SELECT id, name AS given FROM @)",
        "WITH s AS (SELECT id, name AS given FROM @) SELECT id, given, 0 FROM s",
        "SELECT id, trim(name) AS name, 0 AS n FROM @",
    ],
)
def test_text_passes_through_as_it_was_written(sql, inbox, select):
    for texts in (["1.10", "2.5", "3"], ["TRUE", "False"], ["2026-01-02", "2026-01-02T10:00"], ["1", "2"]):
        drop_file(inbox, "a.csv", "id,name\n" + "".join(f"{id},{text}\n" for id, text in enumerate(texts)))
        sql("TRUNCATE t; " + copy(select))
        assert [name for _, name, _ in table(sql)] == texts


def test_a_column_that_is_computed_with_stays_a_number(sql, inbox):
    drop_file(inbox, "a.csv", "id,name,n\n1,10,5\n2,9,x\n")
    sql(copy("SELECT id, name + 1 AS name, try_cast(n AS INT) AS n FROM @"))
    assert table(sql) == [(1, "11", 5), (2, "10", None)]


def test_one_value_that_is_no_number_costs_one_row(sql, inbox):
    drop_file(inbox, "a.csv", "id,code,n\n1,10,5\n2,11,x\n")
    [outcome] = sql(copy("SELECT id, upper(code) AS name, n * 2 AS n FROM @", "ON_ERROR = CONTINUE"))
    assert outcome[1:4] == ("LOADED", 1, 1) and outcome[4].startswith("line 3, column n: 'x'")
    assert table(sql) == [(1, "10", 10)]
    [outcome] = sql(copy("SELECT id, n::INT AS n FROM @", "ON_ERROR = CONTINUE"))
    assert outcome[4].startswith("row 2")


def test_a_key_that_no_json_object_has_is_null_unless_it_may_be_misspelled(lake, sql, inbox):
    select = copy("SELECT id, upper(name) AS name, id AS n, FROM VOLUME v USING JSON WHERE n > 0")
    drop_file(inbox, "a.json", lines({"id": 1}))
    sql(select)
    assert table(sql) == [(1, None, 1)]
    drop_file(inbox, "a.json", lines({"id": 1, "nmae": "a"}))
    assert '"name"' in lake.error(select)


def test_changes_without_a_schema_load_as_they_do_without_a_select(sql, inbox):
    sql("CREATE TABLE d (id INT PRIMARY KEY, day DATE, seen TIMESTAMP, made TIMESTAMP)")
    row = {"k": 1, "day": 19439, "seen": 1679581805123, "made": 1679581805000}
    drop_file(inbox, "a.json", lines(debezium("c", after=row | {"day": 0}), debezium("u", {"day": 0}, row)))
    source = "VOLUME v USING DEBEZIUM_JSON OPTIONS ('timeUnit' = 'ms')"
    sql(copy(f"SELECT k AS id, day, seen, epoch_ms(made) AS made FROM {source}", into="d"))
    assert sql("FROM d") == [(1, "2023-03-23", "2023-03-23T14:30:05.123", "2023-03-23T14:30:05")]


def test_new_columns_of_a_select_leave_room_for_later_values(sql, inbox):
    select = copy("SELECT *, x * 2 AS twice, x::DECIMAL(9, 3) AS exact FROM @", "SCHEMA_EVOLUTION = true")
    drop_file(inbox, "a.csv", "id,x,later\n1,1.5,\n")
    sql(select)
    drop_file(inbox, "a.csv", "id,x,later\n2,0.125,word\n")
    sql(select)
    assert sql("SELECT x, twice, exact, later FROM t ORDER BY id") == [
        (1.5, 3.0, "1.500", None),
        (0.125, 0.25, "0.125", "word"),
    ]


def test_a_select_reads_the_writes_of_its_transaction(lake, sql, inbox):
    drop_file(inbox, "a.csv", "id,code\n1,n\n")
    select = copy("SELECT id, city AS name FROM @ JOIN cities USING (code)")
    sql(f"BEGIN; INSERT INTO cities VALUES ('n', 'Nice'); {select}; COMMIT")
    assert table(sql) == [(1, "Nice", 7)]
    assert "'n'" in lake.error("BEGIN; " + copy("SELECT code::INT AS id FROM @", "ON_ERROR = CONTINUE"))
