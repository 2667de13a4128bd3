"""Declaring dynamic tables, and what they are as tables."""

import pyarrow
import pytest

from support.dynamic import REVENUE, SHOP, after, problems, refreshes, rows_of
from support.harness import BINLOG, in_sqlite, on_both_catalogs, reuses_processes

pytestmark = reuses_processes
FIRST = [("north", 15), ("south", 7)]


@pytest.fixture
def shop(lake):
    lake.rows(SHOP)
    return lake


@on_both_catalogs
def test_is_filled_at_once_and_tells_the_versions_that_it_equals_its_query_on(shop):
    shop.rows(f"CREATE DYNAMIC TABLE d AS {REVENUE}")
    assert rows_of(shop, "d") == FIRST
    assert after(shop, "INSERT INTO orders VALUES (4, 3, 1)") == [*FIRST, (None, 1)]
    shop.rows("DELETE FROM orders")
    sources = "SELECT source_name, transaction_id, latest_transaction_id FROM information_schema.dynamic_table_sources"
    assert sorted(shop.rows(sources)) == [("customers", 1, 1), ("orders", 2, 3)]
    ((versions, lag),) = shop.rows("SELECT source_versions, lag_seconds FROM information_schema.dynamic_tables")
    assert versions == {"main.customers": "1", "main.orders": "2"} and lag > 0
    history = "SELECT db_name, table_name, mode, rows, seconds >= 0 FROM information_schema.dynamic_table_refreshes"
    assert shop.rows(history + " ORDER BY start_time") == [
        ("main", "d", "FULL", 2, True),
        ("main", "d", "INCREMENTAL", 1, True),
    ]
    assert shop.rows("SHOW TBLPROPERTIES orders") == []


def test_a_refresh_with_nothing_new_writes_nothing(shop):
    shop.rows(f"CREATE DYNAMIC TABLE d AS {REVENUE}")

    def stored():
        tables = ("moulin_objects", "moulin_tables", "moulin_checkpoints")
        files = sorted(path for path in shop.path.rglob("*") if path.suffix in (".parquet", ".avro", ".json"))
        return [in_sqlite(shop, f"SELECT * FROM {table}") for table in tables], files

    before = stored()
    assert "nothing new" in shop.run("sql", "-c", "REFRESH DYNAMIC TABLE d").stderr
    assert stored() == before
    after(shop, "UPDATE orders SET amount = amount")
    assert shop.value("SELECT count(*) FROM d$transactions") == 1


@pytest.mark.parametrize(
    ("query", "construct"),
    [
        ("FROM orders ORDER BY amount DESC LIMIT 2", "LIMIT"),
        ("SELECT customer_id, sum(amount)::INT AS total FROM orders GROUP BY 1 ORDER BY 2 DESC LIMIT 2", "LIMIT"),
        ("SELECT id, max(amount) OVER (ORDER BY id) FROM orders", "a window without PARTITION BY"),
        ("WITH RECURSIVE r(n) AS (SELECT id FROM orders UNION SELECT n // 2 FROM r) FROM r", "WITH RECURSIVE"),
        ("SELECT o.id, c.region FROM orders o ASOF JOIN customers c ON o.id >= c.id", "ASOF JOIN"),
        ("SELECT id FROM orders EXCEPT ALL SELECT id + 2 FROM customers", "EXCEPT ALL"),
    ],
)
def test_what_cannot_be_followed_runs_whole_writes_only_the_difference_and_says_why(shop, query, construct):
    assert construct in shop.error(f"CREATE DYNAMIC TABLE d REFRESH_MODE = INCREMENTAL AS {query}")
    ((mode, reason, *_),) = shop.rows(f"EXPLAIN CREATE DYNAMIC TABLE d AS {query}")
    assert mode == "FULL" and construct in reason and shop.rows("SHOW DYNAMIC TABLES") == []
    shop.rows(f"CREATE DYNAMIC TABLE d AS {query}; INSERT INTO orders VALUES (6, 2, 6); REFRESH DYNAMIC TABLE d")
    assert rows_of(shop, "d") == rows_of(shop, f"({query})") and refreshes(shop) == [("FULL", reason)]
    assert shop.value("SELECT last(row_count) FROM d$transactions") <= 2


def test_a_large_change_runs_whole_and_one_of_under_a_hundredth_never_does(lake):
    lake.rows("""
        CREATE TABLE t PRIMARY KEY (id) AS SELECT range AS id, 0 AS v FROM range(200000);
        CREATE DYNAMIC TABLE d AS SELECT id // 100000 AS half, sum(v)::INT FROM t GROUP BY 1""")
    assert after(lake, "; ".join(["UPDATE t SET v = v + 1 WHERE id < 1900"] * 12)) == [(0, 22800), (1, 0)]
    lake.rows("UPDATE t SET v = 1 WHERE id >= 100000; REFRESH DYNAMIC TABLE d")
    assert refreshes(lake)[1:] == [("FULL", "a large change: 100000 rows of main.t")]
    assert lake.value("SELECT last(rows) FROM information_schema.dynamic_table_refreshes") == 2
    assert after(lake, "DELETE FROM t WHERE id = 150000") == [(0, 22800), (1, 99999)]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT id, now() FROM orders", "now()"),
        ("FROM orders WHERE random() < 2", "random()"),
        ("SELECT age(DATE '2020-01-01') > INTERVAL 1 DAY", "age()"),
        ("SELECT localtimestamp", "current_localtimestamp()"),
        ("FROM generate_series(current_date - 1, current_date, INTERVAL 1 DAY)", "current_date()"),
        ("SELECT list_transform([id], lambda x: x + random()) FROM orders", "random()"),
        ("SELECT column_name FROM (DESCRIBE orders)", "DESCRIBE"),
        ("FROM timely", "today()"),
        ("FROM orders USING SAMPLE 1", "sample"),
        ("SELECT row_count FROM orders$transactions", "orders$transactions"),
    ],
)
def test_a_query_that_could_change_by_itself_needs_full_mode(shop, query, cause):
    shop.rows("CREATE VIEW timely AS SELECT today()")
    message = shop.error(f"CREATE DYNAMIC TABLE d AS {query}")
    assert cause in message and "REFRESH_MODE = FULL" in message
    shop.rows(f"CREATE DYNAMIC TABLE d REFRESH_MODE = FULL AS {query}; REFRESH DYNAMIC TABLE d")
    assert refreshes(shop) == [("FULL", "REFRESH_MODE = FULL")]
    assert cause in shop.error("ALTER DYNAMIC TABLE d SET REFRESH_MODE = AUTO")


def test_keeps_the_database_and_the_time_zone_that_it_was_declared_in(lake):
    lake.rows("""
        CREATE DATABASE shop; USE shop; SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t (at_time TIMESTAMPTZ);
        CREATE DYNAMIC TABLE main.d AS SELECT at_time::DATE::STRING AS day FROM t""")
    assert after(lake, "SET TimeZone = 'UTC'; INSERT INTO shop.t VALUES ('2026-01-01 20:00:00+00')") == [
        ("2026-01-02",)
    ]


def test_direct_writes_are_refused_and_nothing_hidden_shows(shop):
    shop.rows(f"CREATE DYNAMIC TABLE d AS {REVENUE}")
    for write in (
        "INSERT INTO d VALUES ('x', 1)",
        "UPDATE d SET total = 0",
        "DELETE FROM d",
        "TRUNCATE d",
        "CALL rollback_to_transaction('d', 1)",
        "ALTER TABLE d ADD COLUMN x INT",
        "DROP TABLE d",
        "CREATE OR REPLACE TABLE d (x INT)",
    ):
        assert "is a dynamic table" in shop.error(write), write
    assert shop.rows("SHOW TABLES") == [("customers",), ("d",), ("orders",)]
    assert shop.value("SELECT count(*) FROM information_schema.tables WHERE table_catalog = 'moulin'") == 3
    catalog = shop.iceberg()
    assert not [name for _, name in catalog.list_tables("main") if "$" in name]
    table = catalog.load_table("main.d")
    assert sorted(map(tuple, map(dict.values, table.scan().to_arrow().to_pylist()))) == FIRST
    with pytest.raises(Exception, match="only Moulin may write"):
        table.append(table.scan().to_arrow())


def test_streams_time_travel_indexes_and_upkeep_work_on_it(shop):
    shop.rows(f"""
        CREATE DYNAMIC TABLE d PARTITIONED BY (region) WITH ({BINLOG}) AS
          SELECT o.id, c.region, amount FROM orders o JOIN customers c ON c.id = o.customer_id;
        CREATE STREAM s ON d; CREATE INDEX by_amount ON d (amount)""")
    assert "PRIMARY KEY (id)" in shop.value("SHOW CREATE TABLE d")
    after(shop, "UPDATE customers SET region = 'west' WHERE id = 2; DELETE FROM orders WHERE id = 1")
    changes = [(1, "north", "DELETE"), (3, "south", "UPDATE_BEFORE"), (3, "west", "UPDATE_AFTER")]
    assert shop.rows("SELECT id, region, _change_action FROM s") == changes
    assert shop.value("SELECT count(*) FROM d AT (VERSION => 1)") == 3
    assert after(shop, "OPTIMIZE d FULL; VACUUM; DELETE FROM orders WHERE id = 2") == [(3, "west", 7)]


def test_a_backup_brings_it_back_able_to_go_on(shop, tmp_path):
    shop.rows(f"CREATE DYNAMIC TABLE d AS {REVENUE}; INSERT INTO orders VALUES (4, 2, 1)")
    shop.run("backup", "--to", tmp_path / "backup")
    restored = type(shop)(tmp_path / "restored")
    restored.run("restore", "--from", tmp_path / "backup")
    assert rows_of(restored, "d") == FIRST
    assert after(restored, "DELETE FROM orders WHERE id = 1") == [("north", 5), ("south", 8)]


def test_follows_what_another_engine_writes_to_a_source(lake):
    lake.rows("CREATE TABLE t AS SELECT 1::BIGINT AS n; CREATE DYNAMIC TABLE d AS SELECT sum(n)::INT FROM t")
    theirs = lake.iceberg().load_table("main.t")
    theirs.append(pyarrow.table({"n": [2, 4]}))
    assert lake.value("SELECT lag_seconds > 0 FROM information_schema.dynamic_tables")
    assert after(lake, "OPTIMIZE t FULL") == [(7,)]
    theirs = lake.iceberg().load_table("main.t")
    before = theirs.current_snapshot().snapshot_id
    theirs.delete("n = 2")
    assert after(lake, "SELECT 1") == [(5,)]
    theirs.manage_snapshots().rollback_to_snapshot(before).commit()
    assert after(lake, "SELECT 1") == [(7,)]


def test_a_change_of_columns_that_breaks_the_query_is_a_problem_until_it_is_undone(shop):
    shop.rows(f"CREATE DYNAMIC TABLE d AS {REVENUE}; ALTER TABLE orders RENAME COLUMN amount TO price")
    assert "amount" in shop.error("REFRESH DYNAMIC TABLE d")
    assert rows_of(shop, "d") == FIRST and problems(shop) == [("refresh_failed", "d")]
    mended = "DELETE FROM orders WHERE id = 1; ALTER TABLE orders RENAME COLUMN price TO amount"
    assert after(shop, mended) == [("north", 5), ("south", 7)] and problems(shop) == []


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE orders ADD COLUMN note STRING DEFAULT 'x'",
        "ALTER TABLE orders DROP COLUMN amount",
        "ALTER TABLE orders ALTER amount TYPE BIGINT; INSERT INTO orders VALUES (9, 1, 5000000000)",
        "ALTER TABLE orders DROP COLUMN amount; ALTER TABLE orders ADD COLUMN amount INT",
        "ALTER TABLE orders RENAME amount TO x; ALTER TABLE orders RENAME customer_id TO amount",
        "CREATE OR REPLACE TABLE orders AS SELECT 1 AS id, 'one' AS amount FROM range(2)",
        "CREATE OR REPLACE VIEW v AS FROM orders WHERE list_filter([id], lambda x: x > 1) <> []",
        "ALTER TABLE orders RENAME TO old; ALTER TABLE customers RENAME TO orders",
    ],
)
def test_follows_a_change_of_its_sources_that_the_query_survives(shop, change):
    shop.rows(f"""
        CREATE VIEW v AS FROM orders WHERE list_filter([id], lambda x: x > 0) <> [];
        CREATE DYNAMIC TABLE d AS FROM v; CREATE DYNAMIC TABLE e AS SELECT DISTINCT * FROM d;
        {change}; REFRESH DYNAMIC TABLE e""")
    assert shop.records("FROM d ORDER BY ALL") == shop.records("FROM v ORDER BY ALL")
    assert shop.records("FROM e ORDER BY ALL") == shop.records("SELECT DISTINCT * FROM v ORDER BY ALL")
    assert after(shop, "DELETE FROM orders WHERE id < 3", "e") == rows_of(shop, "v")


def test_two_paths_from_one_source_meet_at_one_version(shop):
    shop.rows("""
        CREATE DYNAMIC TABLE totals REFRESH INTERVAL 1 DAY AS SELECT sum(amount) AS total FROM orders;
        CREATE DYNAMIC TABLE d AS SELECT sum(amount)::INT, (sum(amount) - any_value(total))::INT FROM orders, totals""")
    assert after(shop, "INSERT INTO orders VALUES (4, 1, 100)") == [(122, 0)]
    assert shop.value("SELECT count(DISTINCT data_time) FROM information_schema.dynamic_tables") == 1


def test_one_waits_for_what_fails_upstream(shop):
    shop.rows("""
        CREATE DYNAMIC TABLE u AS SELECT id, amount::TINYINT AS small FROM orders;
        CREATE DYNAMIC TABLE d AS SELECT count(*), count(small) FROM orders LEFT JOIN u USING (id);
        INSERT INTO orders VALUES (4, 1, 1000)""")
    assert "main.u, which is upstream, failed" in shop.error("REFRESH DYNAMIC TABLE d")
    assert shop.rows("SELECT table_name, state FROM information_schema.dynamic_tables") == [
        ("d", "WAITING"),
        ("u", "FAILED"),
    ]
    assert rows_of(shop, "d") == [(3, 3)]
    assert after(shop, "UPDATE orders SET amount = 1") == [(4, 4)]


def test_cycles_are_refused(shop):
    shop.rows("""
        CREATE VIEW v AS SELECT id FROM orders; CREATE DYNAMIC TABLE a AS FROM v; CREATE DYNAMIC TABLE b AS FROM a""")
    assert "main.a reads main.b reads main.a" in shop.error("CREATE OR REPLACE DYNAMIC TABLE a AS FROM b")
    assert "main.a reads main.a" in shop.error("CREATE OR REPLACE DYNAMIC TABLE a AS FROM a")
    assert "cycle" in shop.error("CREATE OR REPLACE VIEW v AS FROM b")
    assert after(shop, "DELETE FROM orders WHERE id > 1", "b") == [(1,)]


def test_is_altered_shown_and_dropped(shop):
    shop.rows(f"""
        CREATE VCLUSTER side VCLUSTER_SIZE = 1;
        CREATE MATERIALIZED VIEW m (place) REFRESH INTERVAL '2 mins' VCLUSTER side COMMENT 'By region' AS {REVENUE};
        CREATE DYNAMIC TABLE IF NOT EXISTS m AS SELECT 1; ALTER MATERIALIZED VIEW m RENAME TO d;
        ALTER DYNAMIC TABLE d SET TARGET_LAG = '90 seconds', REFRESH_MODE = INCREMENTAL;
        ALTER DYNAMIC TABLE d SUSPEND""")
    (shown,) = shop.records("SHOW DYNAMIC TABLES LIKE 'd'")
    assert (shown["state"], shown["target_lag_seconds"], shown["virtual_cluster"]) == ("SUSPENDED", 90, "side")
    assert "has TARGET_LAG = '90 seconds' instead" in shop.error("ALTER DYNAMIC TABLE d UNSET REFRESH INTERVAL")
    assert dict(shop.rows("DESC DYNAMIC TABLE d"))["query"] == REVENUE
    assert "used by dynamic table main.d" in shop.error("DROP VCLUSTER side")
    statement = shop.value("SHOW CREATE DYNAMIC TABLE d")
    shop.rows(f"DROP DYNAMIC TABLE d; DROP DYNAMIC TABLE IF EXISTS d; {statement}")
    assert shop.value("SHOW CREATE MATERIALIZED VIEW d") == statement
    assert shop.records("FROM d ORDER BY ALL")[0] == {"place": "north", "total": 15}
    shop.rows("DROP MATERIALIZED VIEW d; UNDROP TABLE d; INSERT INTO d VALUES ('west', 1)")
    shop.rows(
        "CREATE DATABASE other; CREATE DYNAMIC TABLE other.x AS SELECT count(*) FROM d; DROP DATABASE other CASCADE"
    )
    assert in_sqlite(shop, "SELECT name FROM moulin_tables WHERE name LIKE '%$%'") == []
    assert in_sqlite(shop, "SELECT name FROM moulin_checkpoints") == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE DYNAMIC TABLE orders AS SELECT 1", "table main.orders already exists"),
        ("CREATE OR REPLACE DYNAMIC TABLE orders AS SELECT 1", "table main.orders already exists"),
        ("CREATE DYNAMIC TABLE d TARGET_LAG = '5' AS FROM orders", "a time in quotes"),
        ("CREATE DYNAMIC TABLE d TARGET_LAG = '5s' REFRESH INTERVAL 1 DAY AS FROM orders", "keep one"),
        ("CREATE DYNAMIC TABLE d REFRESH INTERVAL 1 WEEK AS FROM orders", "SECOND, MINUTE, HOUR or DAY"),
        ("CREATE DYNAMIC TABLE d VCLUSTER none AS FROM orders", "vcluster none does not exist"),
        ("CREATE DYNAMIC TABLE d WITH ('merge-function' = 'first-row') AS FROM orders", "no merge rules"),
        ("CREATE DYNAMIC TABLE d AS FROM orders), (FROM customers", "a query"),
        ("CREATE TEMP TABLE mine AS SELECT 1; CREATE DYNAMIC TABLE d AS FROM mine", "mine does not exist"),
        ("BEGIN; CREATE DYNAMIC TABLE d AS FROM orders", "commits by itself"),
        ("REFRESH DYNAMIC TABLE orders", "is a table, not a dynamic table"),
    ],
)
def test_a_wrong_statement_says_what_to_do_and_leaves_nothing(shop, statement, message):
    assert message in shop.error(statement)
    assert shop.rows("SHOW TABLES") == [("customers",), ("orders",)]
