"""Dynamic tables under `moulin serve`."""

from support.dynamic import REVENUE, SHOP, problems, refreshes, rows_of
from support.harness import on_both_catalogs, reuses_processes, wait_until

pytestmark = reuses_processes


@on_both_catalogs
def test_two_servers_keep_a_graph_current_and_never_show_two_versions_at_once(lake):
    lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY, v INT);
        CREATE DYNAMIC TABLE evens TARGET_LAG = DOWNSTREAM AS SELECT sum(v) AS v FROM t WHERE id % 2 = 0;
        CREATE DYNAMIC TABLE odds TARGET_LAG = '1 second' AS SELECT sum(v) AS v FROM t WHERE id % 2 = 1;
        CREATE DYNAMIC TABLE d AS SELECT (e.v - o.v)::INT AS gap, count(id) AS n FROM t, evens e, odds o GROUP BY 1""")
    lake.serve(), lake.serve()
    for pair in range(40):
        lake.rows(f"INSERT INTO t VALUES ({2 * pair}, {pair}), ({2 * pair + 1}, {pair})")
        assert lake.rows("FROM d WHERE gap IS DISTINCT FROM 0") == []
    wait_until(lambda: rows_of(lake, "d") == [(0, 80)])
    for version in range(1, lake.value("SELECT count(*) FROM d$transactions") + 1):
        assert lake.value(f"SELECT gap FROM d AT (VERSION => {version})") == 0
    assert set(refreshes(lake)) == {("INCREMENTAL", None)}


def test_refreshes_side_by_side_take_no_memory_from_each_other(lake):
    tables = [f"d{n}" for n in range(8)]
    lake.rows("CREATE TABLE t PRIMARY KEY (id) AS SELECT range AS id, range % 4000 AS a, 0 AS v FROM range(30000)")
    lake.rows(";".join(f"CREATE DYNAMIC TABLE {d} AS SELECT a, sum(v) AS v FROM t GROUP BY a" for d in tables))
    server = lake.serve()
    for turn in range(1, 31):
        lake.rows(f"UPDATE t SET v = 1 WHERE id % 300 = {turn}")
        wait_until(lambda turn=turn: lake.value("SELECT sum(v)::INT FROM d7") == 100 * turn)
    wait_until(lambda: {lake.value(f"SELECT sum(v)::INT FROM {d}") for d in tables} == {3000})
    assert "allocate" not in server.log.read_text()
    assert {refresh for d in tables for refresh in refreshes(lake, d)} == {("INCREMENTAL", None)}


def test_a_server_keeps_to_its_cluster_and_leaves_what_is_suspended(lake):
    lake.rows(f"""{SHOP}; CREATE VCLUSTER side VCLUSTER_SIZE = 1; CREATE DYNAMIC TABLE other AS FROM orders;
        CREATE DYNAMIC TABLE timed REFRESH INTERVAL 1 SECOND VCLUSTER side AS {REVENUE};
        CREATE DYNAMIC TABLE u VCLUSTER side AS FROM orders; ALTER DYNAMIC TABLE u SUSPEND;
        CREATE DYNAMIC TABLE d VCLUSTER side AS SELECT count(*) FROM u""")
    lake.serve("--vcluster", "side")
    lake.rows("DELETE FROM orders WHERE id > 1")
    wait_until(lambda: rows_of(lake, "timed") == [("north", 10)])
    assert [len(rows_of(lake, table)) for table in ("other", "u")] == [3, 3]
    assert rows_of(lake, "d") == [(3,)] and problems(lake) == [("lag_missed", "d")]
    lake.rows("ALTER DYNAMIC TABLE u RESUME")
    wait_until(lambda: rows_of(lake, "d") == [(1,)] and problems(lake) == [])


def test_a_server_reports_a_broken_query_once_and_goes_on_when_it_is_mended(lake):
    lake.rows(f"{SHOP}; CREATE DYNAMIC TABLE u AS {REVENUE}; CREATE DYNAMIC TABLE d AS SELECT max(total) FROM u")
    server = lake.serve()
    lake.rows("DROP TABLE customers")
    wait_until(lambda: problems(lake) == [("refresh_failed", "u")])
    lake.rows("INSERT INTO orders VALUES (4, 2, 100); UNDROP TABLE customers")
    wait_until(lambda: rows_of(lake, "d") == [(107,)] and problems(lake) == [])
    assert lake.value("SELECT count(error) FROM information_schema.dynamic_table_refreshes") == 1
    assert "customers" in server.log.read_text()
    assert "\n" not in lake.value("SELECT max(error) FROM information_schema.dynamic_table_refreshes")
