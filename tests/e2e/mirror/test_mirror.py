"""What holds for a mirror of any database."""

import json
import subprocess
import urllib.request

import pyarrow as pa
import pytest
from pyiceberg.catalog.rest import RestCatalog

from support.harness import BINLOG, on_postgres, reuses_processes, wait_until
from support.sources import MYSQL, PASSWORD, POSTGRESQL, Mirror, on

pytestmark = reuses_processes
on_all = on(*POSTGRESQL, *MYSQL)
on_both = on("postgres", "mysql")
ORDERS = (
    "CREATE TABLE orders (id INT PRIMARY KEY, item VARCHAR(20), amount DECIMAL(9, 2));"
    "INSERT INTO orders VALUES (1, 'tea', 1.5), (2, NULL, 2), (3, '', NULL)"
)


def watch(mirror, table="orders"):
    mirror.lake.rows(f"ALTER TABLE d.{table} SET ({BINLOG}); CREATE STREAM s ON TABLE d.{table}")


def changes(mirror, columns="id"):
    return mirror.lake.rows(f"SELECT _change_action, {columns} FROM s ORDER BY id, _change_action DESC")


@on_all
def test_rows_are_copied_and_then_followed(mirror, source):
    mirror.start(ORDERS, "CREATE TABLE nothing (a INT, b VARCHAR(5), PRIMARY KEY (b, a))")
    mirror.check()
    assert mirror.phases() == {"orders": "STREAMING", "nothing": "STREAMING"}
    assert mirror.lake.rows("SHOW DATABASES") == [("d",), ("main",)]
    mirror.follow(
        "INSERT INTO orders VALUES (4, 'jam', 4); UPDATE orders SET amount = 9 WHERE id < 3",
        "DELETE FROM orders WHERE id = 3; INSERT INTO nothing VALUES (1, 'a')",
        "BEGIN; DELETE FROM orders; ROLLBACK",
    )
    assert (
        mirror.rows("orders") == [(1, "tea", "9.00"), (2, None, "9.00"), (4, "jam", "4.00")] and not mirror.problems()
    )


@on_all
def test_an_update_of_the_key_removes_the_old_row(mirror):
    mirror.start(ORDERS)
    mirror.follow("UPDATE orders SET id = id + 10", "UPDATE orders SET id = 1 WHERE id = 12")


@on_all
def test_a_truncate_applies_in_its_place(mirror, source):
    mirror.start(ORDERS, source.keyless("log", "n INT"), "INSERT INTO log VALUES (1)")
    scripts = ["INSERT INTO orders VALUES (4, 'a', 1)", "TRUNCATE orders", "INSERT INTO orders VALUES (2, 'b', 2)"]
    mirror.follow(*scripts, "INSERT INTO log VALUES (2)", "TRUNCATE log", "INSERT INTO log VALUES (1)")
    assert (mirror.rows("orders"), mirror.rows("log")) == ([(2, "b", "2.00")], [(1,)])


@on_all
def test_a_table_without_a_key_keeps_its_duplicates(mirror, source):
    mirror.start(
        source.keyless("log", "n INT, note TEXT"), "INSERT INTO log VALUES (1, 'a'), (1, 'a'), (1, 'a'), (NULL, NULL)"
    )
    one = "ctid = (SELECT min(ctid) FROM log WHERE n = 1)" if source.is_postgres else "n = 1 LIMIT 1"
    mirror.follow(
        f"DELETE FROM log WHERE {one}", f"UPDATE log SET note = 'b' WHERE {one}", "UPDATE log SET n = 7 WHERE n IS NULL"
    )
    mirror.follow(
        "INSERT INTO log VALUES (5, 'x'), (6, 'y')", "DELETE FROM log WHERE n = 5", "UPDATE log SET n = n + 1"
    )


@on_all
def test_columns_are_added_renamed_widened_and_dropped_in_place(mirror, source):
    mirror.start(ORDERS, source.keyless("log", "n INT"), "INSERT INTO log VALUES (1), (1)")
    mirror.follow("ALTER TABLE orders ADD COLUMN state VARCHAR(9) NOT NULL DEFAULT 'it''s new'")
    assert mirror.lake.rows("SELECT DISTINCT state FROM d.orders") == [("it's new",)]
    widen = "ALTER COLUMN amount TYPE" if source.is_postgres else "MODIFY amount"
    mirror.follow(
        "INSERT INTO orders VALUES (4, 'before', 1, 'a')",
        "ALTER TABLE orders ADD COLUMN a INT DEFAULT 5",
        "INSERT INTO orders VALUES (5, 'between', 1, 'b', NULL)",
        "ALTER TABLE orders ADD COLUMN b INT",
        "ALTER TABLE orders RENAME COLUMN item TO product",
        "UPDATE orders SET b = 2 WHERE id = 1",
        "ALTER TABLE orders DROP COLUMN state",
        f"ALTER TABLE orders {widen} DECIMAL(20, 2)",
        "INSERT INTO orders VALUES (6, 'after', 123456789012345678.9, 1, 1)",
        "ALTER TABLE log ADD COLUMN day DATE DEFAULT '2026-05-09'",
        "UPDATE log SET n = 2",
    )


@on_all
def test_a_change_that_rewrites_rows_copies_the_table_again(mirror, source):
    mirror.start(ORDERS)
    watch(mirror)
    if source.is_postgres:
        change = "ALTER COLUMN amount TYPE DECIMAL(9, 2) USING CASE id WHEN 1 THEN 150 ELSE amount END"
        new = "ADD COLUMN n SERIAL"
    else:
        change, new = "MODIFY amount DECIMAL(9, 2) NOT NULL", "ADD COLUMN n INT AS (id + 1) STORED"
    mirror.follow(
        ("" if source.is_postgres else "SET sql_mode = ''; ") + f"ALTER TABLE orders {change}", in_place=False
    )
    changed = 1 if source.is_postgres else 3
    assert changes(mirror) == [("UPDATE_BEFORE", changed), ("UPDATE_AFTER", changed)]
    mirror.follow(f"ALTER TABLE orders {new}", in_place=False)
    text = "ALTER COLUMN amount TYPE TEXT" if source.is_postgres else "MODIFY amount TEXT"
    mirror.follow(f"ALTER TABLE orders {text}", "UPDATE orders SET amount = 'none' WHERE id = 2", in_place=False)
    # A total downstream could not take the old amounts back.
    assert "a column of d.orders got a type" in mirror.lake.error("FROM s")
    mirror.lake.rows("ALTER STREAM s RESET")
    assert changes(mirror) == [("INSERT", 1), ("INSERT", 2), ("INSERT", 3)]


@on_both
def test_a_copy_that_depends_on_a_column_that_goes_is_left_out_alone(mirror, lake):
    mirror.start(ORDERS, "CREATE TABLE other (id INT PRIMARY KEY)")
    lake.rows("ALTER TABLE d.orders SET PARTITIONED BY (item); OPTIMIZE d.orders FULL")
    mirror.refresh("ALTER TABLE orders DROP COLUMN item", "INSERT INTO other VALUES (1)")
    for step in ("ALTER TABLE d.orders SET PARTITIONED BY ()", "OPTIMIZE d.orders FULL"):
        mirror.refresh()
        (problem,) = mirror.problems()
        assert "partition" in problem["message"] and mirror.rows("other") == [(1,)]
        lake.rows(step)
    mirror.follow("DELETE FROM orders WHERE id = 1", in_place=False)
    mirror.follow("ALTER TABLE orders ADD item INT", in_place=False)

    lake.rows("ALTER TABLE d.orders SET PARTITIONED BY (item); OPTIMIZE d.orders FULL")
    mirror.refresh(f"ALTER TABLE orders {'ALTER item TYPE' if mirror.source.is_postgres else 'MODIFY item'} TEXT")
    assert mirror.phases()["orders"] == "LEFT_OUT"
    lake.rows("ALTER TABLE d.orders RESET PARTITIONED BY")
    mirror.follow("UPDATE orders SET item = 'tea'", in_place=False)
    assert not mirror.problems()


@on_both
def test_columns_that_swap_or_reuse_names_are_not_mixed_up(mirror):
    mirror.start("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 1, 2)")
    swap = [f"ALTER TABLE t RENAME COLUMN {x} TO {y}" for x, y in ["ac", "ba", "cb"]]
    mirror.follow("INSERT INTO t VALUES (2, 3, 4)", *swap, "INSERT INTO t VALUES (3, 5, 6)", in_place=False)
    mirror.follow("UPDATE t SET a = 9", "ALTER TABLE t DROP COLUMN a", "ALTER TABLE t ADD COLUMN a INT", in_place=False)
    again = ["ALTER TABLE t ADD COLUMN x INT", "UPDATE t SET x = 1", "ALTER TABLE t DROP COLUMN x"]
    mirror.follow(*again, "ALTER TABLE t ADD COLUMN x INT", in_place=False)


@on_both
def test_a_new_key_gives_a_new_table_that_is_stored_like_the_old(mirror, source):
    mirror.start("CREATE TABLE t (a INT PRIMARY KEY, b INT NOT NULL); INSERT INTO t VALUES (1, 1), (2, 1)")
    mirror.lake.rows("ALTER TABLE d.t SET PARTITIONED BY (b)")
    drop = "DROP CONSTRAINT t_pkey" if source.is_postgres else "DROP PRIMARY KEY"
    mirror.follow(f"ALTER TABLE t {drop}, ADD PRIMARY KEY (a, b)", "INSERT INTO t VALUES (1, 2)", in_place=False)
    assert [folder.name for folder in (mirror.lake.path / "warehouse").iterdir()] == ["d"]
    assert (
        "PRIMARY KEY (a, b)" in (created := mirror.lake.value("SHOW CREATE TABLE d.t"))
        and "PARTITIONED BY (b" in created
    )
    mirror.lake.rows("DROP PIPE p; ALTER TABLE d.t RENAME TO u; UNDROP TABLE d.t")
    assert mirror.rows("t") == [(1, 1), (2, 1)]


@on_all
def test_tables_come_are_renamed_and_go(mirror, source):
    mirror.start(ORDERS)
    watch(mirror)
    mirror.follow("CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)")
    renaming = ["INSERT INTO orders VALUES (4, 'a', 1)", "ALTER TABLE orders RENAME TO sales"]
    mirror.follow(*renaming, "INSERT INTO sales VALUES (5, 'b', 1)")
    assert changes(mirror) == [("INSERT", 4), ("INSERT", 5)] and set(mirror.phases()) == {"later", "sales"}

    mirror.follow("INSERT INTO later VALUES (2)", "DROP TABLE later")
    (problem,) = mirror.problems()
    assert (problem["kind"], problem["object_name"]) == ("source_table_dropped", "later")
    assert mirror.rows("later") == [(1,), (2,)] and mirror.phases()["later"] == "DROPPED"
    mirror.follow("CREATE TABLE later (id INT PRIMARY KEY, x INT); INSERT INTO later VALUES (2, 2)")
    assert not mirror.problems()
    mirror.lake.rows("DROP STREAM s")
    for dismissal in ("ALTER PIPE p SKIP 'later'", "DROP TABLE d.sales"):
        mirror.follow("DROP TABLE later" if "later" in dismissal else "DROP TABLE sales")
        mirror.lake.rows(dismissal)
        assert not mirror.problems()
    assert mirror.rows("later") == [(2, 2)]


@on_all
def test_a_table_that_is_swapped_in_by_rename_goes_on_as_the_same_copy(mirror, source):
    mirror.start(ORDERS)
    watch(mirror)
    ghost = "CREATE TABLE {0} (id INT PRIMARY KEY, item VARCHAR(20), amount DECIMAL(9, 2), rank_ INT);"
    ghost += "INSERT INTO {0} SELECT o.*, CASE id WHEN 2 THEN 7 END FROM orders o"
    if source.is_postgres:
        mirror.follow(ghost.format("ghost"))
        swap = "ALTER TABLE orders RENAME TO old; ALTER TABLE ghost RENAME TO orders; DROP TABLE old"
    else:
        mirror.refresh(ghost.format("_orders_gho"))
        swap = "RENAME TABLE orders TO _orders_del, _orders_gho TO orders"
    mirror.refresh(swap, "INSERT INTO orders VALUES (4, 'a', 1, 1)")
    mirror.check("orders")
    assert changes(mirror, "id, rank_") == [("UPDATE_BEFORE", 2, None), ("UPDATE_AFTER", 2, 7), ("INSERT", 4, 1)]
    assert mirror.lake.rows("SHOW TABLES FROM d") == [("orders",)] and not mirror.problems()
    if source.is_postgres:
        mirror.lake.rows("UNDROP TABLE d.ghost; DROP TABLE d.ghost PURGE")


@on_both
def test_resync_writes_only_the_difference(mirror, source, lake):
    mirror.start(ORDERS, source.keyless("log", "id INT"), "INSERT INTO log VALUES (1), (1), (NULL)")
    watch(mirror)
    lake.rows(f"ALTER TABLE d.log SET ({BINLOG}); CREATE STREAM l ON TABLE d.log; ALTER PIPE p RESYNC")
    assert changes(mirror) == [] == lake.rows("FROM l") and mirror.copies() == 2
    source.run("DELETE FROM orders WHERE id = 1; UPDATE orders SET item = 'x' WHERE id = 2")
    source.run("DELETE FROM log WHERE id IS NULL; INSERT INTO log VALUES (1)")
    lake.rows("ALTER PIPE p RESYNC TABLE orders")
    assert changes(mirror) == [("DELETE", 1), ("UPDATE_BEFORE", 2), ("UPDATE_AFTER", 2)] and mirror.copies() == 3
    source.run("DELETE FROM log; INSERT INTO log VALUES (1), (2)")
    lake.rows("ALTER PIPE p RESYNC TABLE log")
    mirror.check()
    assert "did you mean 'orders'" in lake.error("ALTER PIPE p RESYNC TABLE order")


@on("postgres")
def test_only_the_pipe_writes_its_tables(mirror, source, lake):
    mirror.start(ORDERS, source.keyless("log", "n INT"))
    for sql in [
        "INSERT INTO d.orders VALUES (9, 'a', 1)",
        "DELETE FROM d.orders",
        "TRUNCATE d.orders",
        "INSERT INTO d.log VALUES (1)",
        "DROP TABLE d.orders",
        "DROP DATABASE d CASCADE",
        "CREATE OR REPLACE TABLE d.log AS SELECT 1 n",
        "ALTER TABLE d.orders RENAME TO x",
        "ALTER TABLE d.orders ADD COLUMN x INT",
        "ALTER TABLE d.orders SET ('merge-function' = 'first-row')",
    ]:
        assert "pipe main.p keeps it equal to its source" in lake.error(sql), sql
    row = pa.table({"n": pa.array([1], pa.int32())})
    rest = RestCatalog("lake", uri=f"http://127.0.0.1:{lake.serve().port}")
    with pytest.raises(Exception, match="keeps it equal to its source"):
        rest.load_table("d.log").append(row)
    with pytest.raises(Exception, match="only Moulin may"):
        lake.iceberg().load_table("d.log").append(row)

    lake.rows("ALTER TABLE d.orders SET PARTITIONED BY (item); OPTIMIZE d.orders FULL; CREATE TABLE mine LIKE d.orders")
    version = lake.value('SELECT max(transaction_id) FROM d."orders$transactions"')
    mirror.follow("UPDATE orders SET item = 'moved' WHERE id = 1")
    assert lake.value(f"SELECT item FROM d.orders AT (VERSION => {version}) WHERE id = 1") == "tea"
    assert sorted(rest.load_table("d.orders").scan().to_arrow()["item"].to_pylist(), key=str) == ["", None, "moved"]
    lake.rows("INSERT INTO mine FROM d.orders; DROP PIPE p; DELETE FROM d.orders; INSERT INTO d.log VALUES (1)")
    lake.iceberg().load_table("d.log").append(row)


@on_both
def test_a_table_in_the_lake_is_taken_over_only_if_no_row_is_lost(mirror, lake):
    lake.rows("CREATE DATABASE d; CREATE TABLE d.orders (id INT PRIMARY KEY, item STRING) PARTITIONED BY (item)")
    lake.rows("INSERT INTO d.orders VALUES (7, 'mine')")
    mirror.start(ORDERS)
    (problem,) = mirror.problems()
    assert "rows that no mirror wrote" in problem["message"] and mirror.rows("orders") == [(7, "mine")]
    lake.rows("TRUNCATE d.orders")
    mirror.follow("DELETE FROM orders WHERE id = 1")
    assert "PARTITIONED BY (item" in lake.value("SHOW CREATE TABLE d.orders") and not mirror.problems()
    watch(mirror)
    lake.rows("DROP PIPE p")
    mirror.start("DELETE FROM orders WHERE id = 2")
    assert changes(mirror) == [("DELETE", 2)]


@on_both
def test_odd_names_stay_names(mirror, source, lake):
    quote = '"' if source.is_postgres else "`"
    table, column = (quote + name.replace(quote, 2 * quote) + quote for name in ('Röw\'s; "a".`b`', 'sélect "x" `y`\''))
    mirror.start(f"CREATE TABLE {table} ({column} INT PRIMARY KEY); INSERT INTO {table} VALUES (1)")
    mirror.refresh(
        f"TRUNCATE {table}; INSERT INTO {table} VALUES (2)", "CREATE TABLE t (_change_action INT PRIMARY KEY)"
    )
    assert lake.records('FROM d."Röw\'s; ""a""_`b`"') == [{'sélect "x" `y`\'': 2}]
    assert [(x["kind"], x["object_name"]) for x in mirror.problems()] == [("table_left_out", "t")]


@on_both
def test_a_password_is_never_shown(mirror, source, lake):
    mirror.start(ORDERS)
    shown = lake.run("sql", "-c", "SHOW CREATE CONNECTION c; DESC CONNECTION c; DESC PIPE p; SHOW PIPES").stdout
    shown += lake.error(f"CREATE CONNECTION e TYPE {source.type} URL = '{source.url()}' nonsense")
    shown += lake.error(f"CREATE CONNECTION e TYPE {source.type} URL = '{source.url().replace('@', '/x@')}'")
    mirror.connect(source.url().replace(PASSWORD, PASSWORD + "2"))
    shown += lake.error("ALTER PIPE p REFRESH") + str(lake.rows("FROM information_schema.job_history"))
    assert "cannot connect" in shown and PASSWORD not in shown


@on_both
@on_postgres
def test_one_command_mirrors_serves_and_shows_how_it_stands(source, lake, tmp_path):
    source.run(ORDERS)
    mirror, log, said = Mirror(lake, source), tmp_path / "log", ""
    command = (
        "mirror",
        source.url(),
        "--database",
        "d",
        "--http",
        "127.0.0.1:0",
        "--flight",
        "127.0.0.1:0",
        "--postgres",
        "127.0.0.1:0",
    )
    for amount, choice in ((5, ("--exclude", "orders.item")), (6, ("--tables", "orders", "--exclude", "x*")), (7, ())):
        with log.open("w") as errors:
            server = lake.start(*command, *choice, stderr=errors)
        wait_until(lambda: "listening on" in log.read_text() and mirror.phases() == {"orders": "STREAMING"})
        source.run(f"UPDATE orders SET amount = {amount}")
        wait_until(lambda amount=amount: mirror.rows("orders") == [(key, f"{amount}.00") for key in (1, 2, 3)])
        port = log.read_text().split("listening on ")[1].split()[0].rsplit(":", 1)[1]
        metrics = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
        server.terminate()
        assert server.wait() == 0 and PASSWORD not in log.read_text()
        said += log.read_text()
    assert "orders is STREAMING" in said
    assert 'moulin_mirror_table_phase{db="main",pipe="d",table="orders",phase="STREAMING"} 1' in metrics
    assert (
        "moulin_mirror_lag_seconds{" in metrics
        and ("moulin_mirror_retained_log_bytes{" in metrics) == source.is_postgres
    )
    facts = dict(lake.rows("DESC PIPE d"))
    assert (
        facts["table orders"] == "STREAMING"
        and json.loads(facts["pipe_latency"])[source.type.lower()]["lagSeconds"] >= 0
    )
    other = subprocess.run(
        lake.command("mirror", source.url() + "x", "--database", "d"), capture_output=True, text=True
    )
    assert other.returncode == 1 and "for another source" in other.stderr


@on("postgres")
def test_refresh_works_beside_a_server(mirror, lake):
    mirror.start(ORDERS)
    server = lake.serve()
    for number in range(10, 14):
        mirror.follow(f"INSERT INTO orders VALUES ({number}, 'a', 1)")
    mirror.source.run("DELETE FROM orders")
    wait_until(lambda: mirror.rows("orders") == [])
    assert "error" not in server.log.read_text()
