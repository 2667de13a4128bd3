"""Cases that other products' incremental views got wrong."""

import pytest

from support.dynamic import REVENUE, SHOP, after, problems, refreshes, rows_of
from support.harness import reuses_processes

pytestmark = reuses_processes
with_and_without_a_key = pytest.mark.parametrize("key", ["PRIMARY KEY", ""])


def create(lake, key, rows, query):
    lake.rows(f"""
        CREATE TABLE t (id INT {key}, g STRING, v INT); INSERT INTO t VALUES {rows};
        CREATE DYNAMIC TABLE d AS {query}""")


@with_and_without_a_key
def test_a_sum_is_null_once_its_last_value_has_gone(lake, key):
    create(
        lake, key, "(1, 'a', 5), (2, 'a', NULL)", "SELECT g, sum(v)::INT, avg(v), count(v), count(*) FROM t GROUP BY g"
    )
    assert after(lake, "DELETE FROM t WHERE id = 1") == [("a", None, None, 0, 1)]
    assert after(lake, "INSERT INTO t VALUES (3, 'a', 0), (4, 'a', NULL)") == [("a", 0, 0, 1, 3)]


@with_and_without_a_key
def test_groups_and_rows_with_null_keys_are_updated_and_not_doubled(lake, key):
    create(lake, key, "(1, NULL, 1), (2, NULL, NULL)", "SELECT g, count(*), median(v) FROM t GROUP BY g")
    lake.rows("CREATE DYNAMIC TABLE e AS SELECT g, v FROM t")
    assert after(lake, "INSERT INTO t VALUES (3, NULL, 3), (4, NULL, NULL)") == [(None, 4, 2)]
    assert after(lake, "DELETE FROM t WHERE id IN (1, 2)", "e") == [(None, 3), (None, None)]


@with_and_without_a_key
@pytest.mark.parametrize("emptying", ["DELETE FROM t", "TRUNCATE t"])
def test_an_aggregate_without_groups_keeps_its_row_when_the_table_empties(lake, key, emptying):
    create(lake, key, "(1, 'a', 5)", "SELECT count(*), sum(v)::INT, max(v) FROM t")
    assert after(lake, emptying) == [(0, None, None)]
    assert after(lake, "INSERT INTO t VALUES (1, 'a', 2)") == [(1, 2, 2)]


@with_and_without_a_key
def test_a_group_that_was_emptied_comes_back(lake, key):
    create(lake, key, "(1, 'a', 5), (2, 'b', 1)", "SELECT g, sum(v)::INT, min(v) FROM t GROUP BY g")
    assert after(lake, "DELETE FROM t WHERE g = 'a'") == [("b", 1, 1)]
    assert after(lake, "INSERT INTO t VALUES (3, 'a', 9)") == [("a", 9, 9), ("b", 1, 1)]


def test_each_pair_counts_once_when_both_sides_of_a_join_change_together(lake):
    lake.rows(f"{SHOP}; CREATE DYNAMIC TABLE d AS {REVENUE}")

    def together(*writes):
        return after(lake, "; ".join(["BEGIN", *writes, "COMMIT"]))

    added = together("INSERT INTO customers VALUES (4, 'west')", "INSERT INTO orders VALUES (4, 4, 100)")
    assert added == [("north", 15), ("south", 7), ("west", 100)]
    changed = together(
        "UPDATE customers SET region = 'south' WHERE id = 4", "UPDATE orders SET amount = 1 WHERE id = 4"
    )
    assert changed == [("north", 15), ("south", 8)]
    assert together("DELETE FROM customers WHERE id = 4", "DELETE FROM orders WHERE id = 4") == [
        ("north", 15),
        ("south", 7),
    ]


@with_and_without_a_key
def test_optimizing_a_source_is_no_change_and_replacing_its_rows_is_one(lake, key):
    create(lake, key, "(1, 'a', 1)", "SELECT id, v FROM t")
    after(lake, "INSERT INTO t VALUES (2, 'a', 2), (3, 'a', 3); DELETE FROM t WHERE id = 3")
    lake.rows("OPTIMIZE t; OPTIMIZE t FULL; CALL rewrite_manifests('t'); ANALYZE t; REFRESH DYNAMIC TABLE d")
    assert len(refreshes(lake)) == 1
    assert after(lake, "TRUNCATE t") == []
    assert after(lake, "INSERT OVERWRITE t VALUES (5, 'a', 5); OPTIMIZE t FULL") == [(5, 5)]
    assert after(lake, "CALL rollback_to_transaction('t', 2)") == [(1, 1), (2, 2), (3, 3)]


def test_a_failed_refresh_leaves_the_old_rows_and_is_a_problem_until_one_succeeds(lake):
    create(lake, "PRIMARY KEY", "(1, '7', 1)", "SELECT sum(g::INT)::INT FROM t")
    lake.rows("INSERT INTO t VALUES (2, 'seven', 1), (3, '1', 1)")
    assert "Could not convert string 'seven'" in lake.error("REFRESH DYNAMIC TABLE d")
    assert rows_of(lake, "d") == [(7,)] and problems(lake) == [("refresh_failed", "d")]
    assert "seven" in lake.run("status", code=1).stdout
    lake.rows("UPDATE t SET g = '2' WHERE id = 2; REFRESH DYNAMIC TABLE d")
    assert rows_of(lake, "d") == [(10,)] and problems(lake) == []
    assert after(lake, "DELETE FROM t WHERE id = 3") == [(9,)]


def test_rows_go_when_the_table_under_a_scalar_subquery_empties(lake):
    lake.rows("CREATE TABLE bar (n INT); INSERT INTO bar VALUES (1)")
    create(lake, "PRIMARY KEY", "(1, 'a', 1), (2, 'a', 2)", "SELECT id FROM t WHERE v > (SELECT max(n) FROM bar)")
    assert rows_of(lake, "d") == [(2,)]
    assert after(lake, "DELETE FROM bar") == []
    assert after(lake, "INSERT INTO bar VALUES (0)") == [(1,), (2,)]


@pytest.mark.parametrize(
    "latest",
    [
        "SELECT customer_id, id FROM orders QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY id DESC) = 1",
        "SELECT DISTINCT ON (customer_id) customer_id, id FROM orders ORDER BY id DESC",
        "SELECT customer_id, arg_max(id, id) FROM orders GROUP BY ALL",
        "SELECT customer_id, id FROM orders o "
        "WHERE id = (SELECT max(id) FROM orders WHERE customer_id = o.customer_id)",
    ],
)
def test_the_order_before_shows_when_the_latest_is_deleted(lake, latest):
    lake.rows(f"{SHOP}; CREATE DYNAMIC TABLE d AS {latest}")
    assert after(lake, "DELETE FROM orders WHERE id = 2") == [(1, 1), (2, 3)]


def test_rows_that_tie_in_a_window_leave_nothing_behind(lake):
    ranked = "FROM t QUALIFY row_number() OVER (PARTITION BY g) = 1"
    create(lake, "", "(1, 'a', 1), (2, 'a', 2)", f"SELECT v, count(*) FROM ({ranked}) GROUP BY v")
    for v in range(3, 7):
        ((found, count),) = after(lake, f"INSERT INTO t VALUES ({v}, 'a', {v}); DELETE FROM t WHERE v = {v - 2}")
        assert found in (v - 1, v) and count == 1


def test_floats_are_summed_anew_and_never_subtracted(lake):
    lake.rows("CREATE TABLE t AS SELECT 1e30 AS x UNION ALL SELECT 1; CREATE DYNAMIC TABLE d AS SELECT sum(x) FROM t")
    assert after(lake, "DELETE FROM t WHERE x > 1") == [(1,)]


def test_a_pair_of_rows_that_never_met_cannot_fail_a_refresh(lake):
    lake.rows("""
        CREATE TABLE kinds (id INT PRIMARY KEY, is_number BOOL); CREATE TABLE texts (id INT PRIMARY KEY, text STRING);
        INSERT INTO kinds VALUES (1, true); INSERT INTO texts VALUES (1, '5');
        CREATE DYNAMIC TABLE d AS SELECT if(is_number, text::INT, 0) FROM texts JOIN kinds USING (id);
        BEGIN; UPDATE kinds SET is_number = false; UPDATE texts SET text = 'five'; COMMIT; REFRESH DYNAMIC TABLE d""")
    assert rows_of(lake, "d") == [(0,)] and problems(lake) == []
