"""ERASE and the dynamic tables that are made from its table."""

import pytest

from support.dynamic import after, problems, rows_of
from support.harness import BINLOG, EXPIRE, ONE_BUCKET, reuses_processes
from support.traces import erase, places_with

pytestmark = reuses_processes

ADA, OLD = "ada.new@example.org", "ada.old@example.org"
SPELLINGS = (ADA, OLD, ADA.upper(), OLD.upper())
ERASE = f"ERASE FROM t WHERE email = '{ADA}'"
SHOP = f"""
    CREATE TABLE t (id INT PRIMARY KEY, email STRING, region STRING) WITH ({ONE_BUCKET});
    CREATE TABLE orders (id INT PRIMARY KEY, customer INT, amount INT);
    INSERT INTO t VALUES (1, '{OLD}', 'north'), (2, 'bo', 'north'), (3, 'cy', 'south'), (4, 'di', 'west');
    INSERT INTO orders VALUES (1, 1, 10), (2, 2, 20), (3, 3, 30), (4, 4, 40);"""
MOVES = f"UPDATE t SET email = '{ADA}', region = 'south' WHERE id = 1; UPDATE t SET email = 'dee' WHERE id = 4;"
JOIN = "FROM orders o JOIN t ON t.id = o.customer"


# Each query with what it keeps of its first version.
@pytest.mark.parametrize(
    ("query", "kept"),
    [
        ("SELECT id, upper(email) AS e FROM t", [(2, "BO"), (3, "CY"), (4, "DI")]),
        (f"SELECT o.id, o.customer, upper(email) AS e {JOIN}", [(2, 2, "BO"), (3, 3, "CY"), (4, 4, "DI")]),
        (f"SELECT email, sum(amount)::INT AS n {JOIN} GROUP BY ALL", [("bo", 20), ("cy", 30), ("di", 40)]),
        (f"SELECT region, sum(amount)::INT AS n {JOIN} GROUP BY ALL", [("north", 30), ("south", 30), ("west", 40)]),
        (f"SELECT amount, upper(email) AS e {JOIN}", [(20, "BO"), (30, "CY"), (40, "DI")]),
        ("SELECT upper(email) AS e, count(*) AS n FROM t GROUP BY ALL", [("BO", 1), ("CY", 1), ("DI", 1)]),
        ("SELECT region FROM t WHERE id IN (1, 4)", [("west",)]),
        ("SELECT region, list(email ORDER BY id) AS e FROM t GROUP BY ALL", [("west", ["di"])]),
        ("SELECT id, region, lag(email) OVER (PARTITION BY region ORDER BY id) AS e FROM t", [(4, "west", None)]),
        ("SELECT email FROM t UNION ALL SELECT 'x'", [("bo",), ("cy",), ("di",), ("x",)]),
        ("SELECT count(DISTINCT email) AS n FROM t", [(4,)]),
        ("SELECT min(email) AS e FROM t", []),
        ("SELECT id, email FROM t ORDER BY email LIMIT 2", []),
    ],
)
def test_no_version_has_the_values_and_other_rows_keep_their_past(lake, query, kept):
    lake.rows(f"{SHOP} CREATE DYNAMIC TABLE d AS {query}; {MOVES} REFRESH DYNAMIC TABLE d")
    assert ("dynamic table", "main.d") in erase(lake, ERASE)
    assert places_with(lake, *SPELLINGS) == []
    assert lake.rows("FROM d AT (VERSION => 1) ORDER BY ALL") == kept
    assert rows_of(lake, "d") == rows_of(lake, f"({query})")
    if "LIMIT" not in query:
        assert after(lake, "UPDATE t SET email = 'bob' WHERE id = 2") == rows_of(lake, f"({query})")


def test_it_reaches_through_views_and_other_dynamic_tables_and_their_streams_go_on(lake):
    lake.rows(f"""{SHOP} CREATE VIEW v AS SELECT id, email FROM t;
        CREATE DYNAMIC TABLE a WITH ({BINLOG}) AS FROM v; CREATE OR REPLACE DYNAMIC TABLE a WITH ({BINLOG}) AS FROM v;
        CREATE DYNAMIC TABLE b AS SELECT a.id, upper(a.email) AS e, t.region FROM a JOIN t USING (id);
        CREATE DYNAMIC TABLE c AS SELECT e, count(*) AS n FROM b GROUP BY ALL; CREATE STREAM s ON a;
        {MOVES} REFRESH DYNAMIC TABLE c; ALTER DYNAMIC TABLE b SUSPEND""")
    report = erase(lake, ERASE)
    assert [name for place, name in report if place == "dynamic table"] == ["main.a", "main.b", "main.c"]
    assert places_with(lake, *SPELLINGS) == []
    assert lake.rows("SELECT id, email, _change_action FROM s") == [
        (4, "di", "UPDATE_BEFORE"),
        (4, "dee", "UPDATE_AFTER"),
        (1, None, "DELETE"),
    ]
    assert rows_of(lake, "c") == [("BO", 1), ("CY", 1), ("DEE", 1)]
    assert problems(lake) == []


def test_what_is_left_of_a_row_that_the_source_has_forgotten_goes_too(lake):
    lake.rows(f"""{SHOP} CREATE DYNAMIC TABLE d WITH ({ONE_BUCKET}, 'change.data.ttl.minutes' = '0') AS
          SELECT id, upper(email) AS e FROM t;
        ALTER TABLE t SET ('change.data.ttl.minutes' = '0'); DELETE FROM t WHERE id = 1; REFRESH DYNAMIC TABLE d;
        OPTIMIZE t FULL; OPTIMIZE d; {EXPIRE}; CALL expire_snapshots('d', older_than => now(), retain_last => 1)""")
    assert places_with(lake, OLD.upper())
    lake.rows("ERASE FROM t WHERE id = 1")
    assert lake.rows("FROM t$transactions WHERE operation = 'ERASE'") == []
    assert places_with(lake, *SPELLINGS) == []


def test_it_says_when_other_rows_go_and_ends_the_streams_that_would_double_them(lake):
    lake.rows(f"""{SHOP} CREATE DYNAMIC TABLE d WITH ({BINLOG}) AS SELECT min(email) AS e FROM t; CREATE STREAM s ON d;
        ALTER DYNAMIC TABLE d SUSPEND""")
    assert "others' rows go too" in erase(lake, "EXPLAIN ERASE FROM t WHERE id = 1")["dynamic table", "main.d"]["to_do"]
    assert "stale" in erase(lake, "ERASE FROM t WHERE id = 1")["stream", "main.s"]["to_do"]
    assert "by an erasure" in lake.error("FROM s")
    assert rows_of(lake, "d") == [("bo",)]


@pytest.mark.parametrize(
    "steps",
    [
        "CREATE DYNAMIC TABLE d AS FROM t; ALTER TABLE t SET ('change.data.ttl.minutes' = '0');"
        f"DELETE FROM t WHERE id = 1; REFRESH DYNAMIC TABLE d; OPTIMIZE t FULL; {EXPIRE}",
        "CREATE VIEW v AS FROM t AT (VERSION => 1); CREATE DYNAMIC TABLE d REFRESH_MODE = FULL AS FROM v",
        "CREATE VIEW v AS SELECT email FROM t; CREATE DYNAMIC TABLE d AS FROM v;"
        "CREATE OR REPLACE VIEW v AS SELECT amount::STRING AS email FROM orders; REFRESH DYNAMIC TABLE d",
    ],
    ids=["expired source", "past version", "former source"],
)
def test_it_reaches_what_todays_query_does_not_show(lake, steps):
    lake.rows(f"{SHOP} {steps}; ERASE FROM t WHERE id = 1")
    assert places_with(lake, OLD) == []
    assert rows_of(lake, "d")


def test_a_plain_table_that_had_a_dynamic_tables_name_stays(lake):
    lake.rows(f"""{SHOP} CREATE TABLE d AS SELECT 7 AS n; DROP TABLE d; CREATE DYNAMIC TABLE d AS FROM t;
        ERASE FROM t WHERE id = 1; DROP DYNAMIC TABLE d PURGE""")
    assert lake.rows("UNDROP TABLE d; FROM d") == [(7,)]


def test_a_table_whose_query_is_broken_loses_the_values_all_the_same(lake):
    lake.rows(f"""{SHOP} CREATE DYNAMIC TABLE d AS SELECT email, amount {JOIN}; {MOVES}
        ALTER TABLE orders DROP COLUMN amount""")
    lines = [line for line in lake.records(ERASE) if line["place"] == "dynamic table"]
    assert "its refresh fails" in lines[-1]["to_do"]
    assert places_with(lake, *SPELLINGS) == []
    assert problems(lake) == [("refresh_failed", "d")]


def test_a_dynamic_tables_own_past_can_be_erased(lake):
    lake.rows(f"{SHOP} CREATE DYNAMIC TABLE d AS SELECT id, upper(email) AS e FROM t; {MOVES} REFRESH DYNAMIC TABLE d")
    assert ("sources of dynamic table", "main.d") in erase(lake, f"ERASE FROM d WHERE e = '{OLD.upper()}'")
    assert places_with(lake, OLD.upper()) == []
    assert rows_of(lake, "d") == rows_of(lake, "(SELECT id, upper(email) FROM t)")
