"""A query means the same at each refresh, and values that only look alike are told apart."""

import pytest

from support.dynamic import after, refreshes, rows_of
from support.harness import BINLOG

TWO = "CREATE TABLE t (id INT PRIMARY KEY, s STRING, v INT); INSERT INTO t VALUES (1, 'a', NULL), (2, 'A', 3)"
SETTINGS = [
    ("default_collation = 'nocase'", "SELECT id FROM t WHERE s = 'a'"),
    ("default_order = 'desc'", "SELECT id, rank() OVER (PARTITION BY id > 0 ORDER BY id) FROM t"),
    ("default_null_order = 'nulls_first'", "SELECT id, rank() OVER (PARTITION BY id > 0 ORDER BY v) FROM t"),
    ("integer_division = true", "SELECT id, (v / 2)::DOUBLE FROM t"),
]


@pytest.mark.parametrize(("setting", "query"), SETTINGS)
def test_it_has_the_settings_of_its_creator_and_not_of_whoever_refreshes_it(lake, setting, query):
    def printed(sql):
        return lake.run("sql", "--format", "csv", "-c", sql).stdout.splitlines()[1:]

    printed(f"{TWO}; CREATE DYNAMIC TABLE d AS {query}; SET {setting}; CREATE DYNAMIC TABLE e AS {query}")
    printed(f"SET {setting}; INSERT INTO t VALUES (3, 'A', 5); REFRESH DYNAMIC TABLE d")
    printed("REFRESH DYNAMIC TABLE e")
    usual, changed = printed(f"{query} ORDER BY 1 ASC"), printed(f"SET {setting}; {query} ORDER BY 1 ASC")
    assert printed("FROM d ORDER BY 1 ASC") == usual != changed == printed("FROM e ORDER BY 1 ASC")
    assert refreshes(lake, "d") == refreshes(lake, "e") == [("INCREMENTAL", None)]
    assert setting.split()[0] in dict(lake.rows("DESC DYNAMIC TABLE e"))["settings"]


def test_so_has_a_pipe(lake):
    lake.run("sql", "-c", f"""
        CREATE TABLE t (s STRING) WITH ({BINLOG}); CREATE TABLE u (s STRING); CREATE STREAM feed ON t;
        CREATE PIPE p AS INSERT INTO u SELECT s FROM feed WHERE s = 'a'; INSERT INTO t VALUES ('a'), ('A');
        SET default_collation = 'nocase'; ALTER PIPE p REFRESH""")  # fmt: skip
    assert rows_of(lake, "u") == [("a",)]


def test_a_name_that_comes_to_mean_another_table_is_followed(lake):
    lake.run("sql", "-c", """
        CREATE DATABASE a; CREATE DATABASE b; CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE b.t AS SELECT 2 AS n;
        SET search_path = 'a,b'; CREATE DYNAMIC TABLE main.d AS FROM t""")  # fmt: skip
    assert rows_of(lake, "d") == [(2,)]
    lake.rows("CREATE VIEW a.t AS SELECT 3 AS n; REFRESH DYNAMIC TABLE d")
    assert rows_of(lake, "d") == [(3,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, to_json(t)::STRING FROM t",
        "UNPIVOT (SELECT * EXCLUDE s FROM t) ON COLUMNS(* EXCLUDE id)",
        "SELECT id, concat_ws(',', *COLUMNS(*)) FROM (SELECT id, alias(COLUMNS(* EXCLUDE id)) FROM t)",
    ],
)
def test_names_of_columns_that_are_in_its_values_follow_a_rename(lake, query):
    lake.rows(f"{TWO}; CREATE DYNAMIC TABLE d (a, b) AS {query}")
    before = rows_of(lake, "d")
    lake.rows("ALTER TABLE t RENAME v TO w; REFRESH DYNAMIC TABLE d")
    assert before != rows_of(lake, "d") == rows_of(lake, f"({query})")


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, x FROM t",
        "SELECT [x], x::FLOAT FROM t",
        "SELECT id, atan2(a.x, -1) FROM t a JOIN t b USING (id)",
        "SELECT x::STRING, count(*) FROM t GROUP BY x, x::STRING",
        "SELECT min(DATE '2024-01-01' + gap) FROM (SELECT to_months(months) + to_days(days) AS gap FROM t)",
    ],
)
def test_a_change_to_an_equal_but_other_value_is_a_change(lake, key, query):
    lake.rows(f"""
        CREATE TABLE t (id INT {key}, x DOUBLE, months INT, days INT);
        INSERT INTO t VALUES (1, 0, 1, 0), (2, '-0.0', 1, 0), (3, 0, 1, 0); CREATE DYNAMIC TABLE d AS {query}""")
    after(lake, "UPDATE t SET x = '-0.0', months = 0, days = 30 WHERE id = 1")
    assert sorted(map(repr, lake.rows("FROM d"))) == sorted(map(repr, lake.rows(query)))


def test_groups_that_no_table_can_hold_are_not_kept(lake):
    lake.rows("""
        CREATE TABLE t AS SELECT 1 AS a;
        CREATE DYNAMIC TABLE d AS SELECT count(*) FROM t GROUP BY union_value(n := a)::UNION(n INT, s STRING);
        INSERT INTO t VALUES (1); REFRESH DYNAMIC TABLE d""")
    assert rows_of(lake, "d") == [(2,)] and "UNION" in refreshes(lake)[0][1]


def test_the_first_row_of_a_group_is_never_one_whose_order_is_null(lake):
    """Each group has a NULL in one file and a value in another, which threads read apart."""
    rows = "SELECT range, {} FROM range(100000)"
    writes = "; ".join(f"INSERT INTO t {rows.format(value)}" for value in ("NULL", "NULL", 5, "NULL"))
    query = "FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY v) = 1"
    lake.rows(f"CREATE TABLE t (g INT, v INT); {writes}; CREATE DYNAMIC TABLE d AS {query}")
    assert lake.value("SELECT count(v) FROM d") == lake.value(f"SELECT count(v) FROM ({query})") == 100000
    assert "WINDOW" in str(lake.rows(f"EXPLAIN {query}"))
