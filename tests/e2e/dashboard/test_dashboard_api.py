"""What lies under the dashboard's pages: its SQL endpoint, its tables in information_schema, and /metrics."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from support.clients.web import READER, WRITER, get, samples
from support.harness import BINLOG, ROOT, TIMEOUT, drop_file, wait_until

ENDLESS = "SELECT count(*) FROM range(1000000000000000)"
MANUAL = "'self-optimizing.enabled' = 'false'"


@pytest.fixture(autouse=True)
def no_tokens_but_the_tests(monkeypatch):
    monkeypatch.delenv("MOULIN_TOKENS", raising=False)


def post(server, sql, timeout=TIMEOUT, **options):
    return requests.post(f"http://127.0.0.1:{server.port}/dashboard/sql", sql.encode(), timeout=timeout, **options)


def answer(server, sql, status=200, **options):
    response = post(server, sql, **options)
    assert response.status_code == status, response.text
    return response.json()


def test_the_page_is_whole_and_cannot_be_framed(lake):
    server = lake.serve()
    page = ROOT / "src/server/dashboard/page"
    for file in page.rglob("*.*"):
        response = get(server, "/" if file.name == "index.html" else f"/dashboard/{file.relative_to(page)}")
        assert response.content == file.read_bytes()
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    paths = ["/dashboard/", "/dashboard/..%2Froutes.cc", "/dashboard/sql"]
    assert [get(server, path).status_code for path in paths] == [404, 404, 405]


def test_tokens_origins_and_confinement_hold(lake, inbox, monkeypatch):
    secret = drop_file(inbox, "secret.csv", "a\n1\n")
    lake.rows(f"""
        CREATE TABLE t (a INT); CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE p PIPE_EXECUTION_PAUSED = true AS COPY INTO t FROM VOLUME v USING CSV""")
    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER},read-write:{WRITER}")
    server = lake.serve()
    reader, writer = ("", READER), ("", WRITER)
    for response in [get(server, "/dashboard/visitor"), get(server, "/metrics"), post(server, "SELECT 1")]:
        assert response.status_code == 401 and response.headers["WWW-Authenticate"] == "Bearer"
    # The login page is made of these.
    assert get(server, "/").ok and get(server, "/dashboard/app.js").ok
    assert get(server, "/metrics", auth=reader).ok
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert get(server, "/", headers=link).ok
    assert get(server, "/", headers=link | {"Sec-Fetch-Dest": "iframe"}).status_code == 403
    assert get(server, "/metrics", auth=reader, headers=link).status_code == 403

    for sql in ["INSERT INTO t VALUES (1)", "DROP TABLE t", "ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false"]:
        assert answer(server, sql, 403, auth=reader)["read_only"]
        for headers in [{"Origin": "http://page.example"}, {"Sec-Fetch-Site": "cross-site"}]:
            answer(server, sql, 403, auth=writer, headers=headers)
    answer(server, f"FROM read_csv('{secret}')", 403, auth=writer)
    assert lake.rows("FROM t; SELECT status FROM information_schema.pipes") == [("PAUSED",)]
    assert answer(server, "INSERT INTO t VALUES (1)", auth=writer)["results"][0]["note"] == "1 row affected"


def test_a_script_stops_at_its_first_error_and_leaves_no_transaction(lake):
    server = lake.serve()
    failed = answer(server, "CREATE TABLE t (a INT); INSERT INTO t VALUES (1); FROM nowhere; DELETE FROM t", 400)
    assert len(failed["results"]) == 2 and "nowhere" in failed["error"]["message"]
    assert "rolled back" in answer(server, "BEGIN; DELETE FROM t", 400)["error"]["message"]
    answer(server, "BEGIN; INSERT INTO t VALUES (2); FROM range(20000); COMMIT")
    assert lake.rows("FROM t ORDER BY a") == [(1,), (2,)]


def test_rows_bytes_and_time_are_limited(lake):
    server = lake.serve()
    exact, endless, wide = answer(
        server, "FROM range(10000); FROM range(1000000000000000); SELECT repeat('x', 1000000) FROM range(20)"
    )["results"]
    assert [(len(one["rows"]), one["truncated"]) for one in (exact, endless, wide)] == [
        (10_000, False),
        (10_000, True),
        (8, True),
    ]
    assert "moulin sql" in answer(server, "SELECT 1" + " " * 300_000, 413)["error"]["message"]
    assert "limit of 1 s" in answer(lake.serve("--statement-timeout", "1s"), ENDLESS, 503)["error"]["message"]


def test_a_statement_ends_when_its_client_leaves_or_the_server_stops(lake):
    lake.rows("CREATE TABLE t (n BIGINT)")
    server = lake.serve()

    def busy():
        def ticks():
            with open(f"/proc/{server.pid}/stat") as stat:
                return int(stat.read().rsplit(")", 1)[1].split()[11])

        before = ticks()
        time.sleep(1)
        return ticks() - before > 5

    with pytest.raises(requests.Timeout):
        post(server, f"INSERT INTO t {ENDLESS}", timeout=1)
    wait_until(lambda: not busy(), 40)
    with ThreadPoolExecutor() as pool:
        pool.submit(post, server, f"INSERT INTO t {ENDLESS}")
        wait_until(busy)
        server.terminate()
        assert server.wait(40) == 0
    assert lake.rows("FROM t") == []


def test_a_streams_lag_is_told_without_a_fold(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE TABLE sink (id INT); CREATE STREAM s ON t;
        INSERT INTO t VALUES (1), (2); OPTIMIZE t; ALTER TABLE t ADD COLUMN n INT; INSERT INTO t VALUES (3, 3)""")
    lag = "SELECT is_stale, lag_transactions, lag_rows, stale_after FROM information_schema.stream_status"
    ((*counts, stale_after),) = lake.rows(lag)
    assert counts == [False, 2, 3]
    assert lake.value("SELECT pending_rows FROM information_schema.table_optimizing WHERE table_name = 't'") == 1
    assert stale_after == lake.value("SELECT STALE_AFTER FROM information_schema.table_streams")

    lake.rows("INSERT INTO sink SELECT id FROM s")
    assert lake.rows(lag) == [(False, 0, 0, None)]
    lake.rows("INSERT INTO t VALUES (4, 4); TRUNCATE t")
    assert lake.rows(lag)[0][1] == lake.value("SELECT LAG FROM information_schema.table_stream_consumption") == 2
    lake.rows("DROP TABLE t")
    assert lake.rows(lag) == [(True, None, None, None)]


def test_pipes_are_listed_with_their_ends_and_their_last_batch(lake, inbox, tmp_path):
    drop_file(inbox, "1.csv", "id\n1\n2\n")
    (tmp_path / "out").mkdir()
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE STREAM s ON t;
        CREATE VOLUME v LOCATION '{inbox}'; CREATE VOLUME w LOCATION '{tmp_path}/out';
        CREATE PIPE a AS COPY INTO t FROM VOLUME v USING CSV OPTIONS ('header' = 'true');
        CREATE PIPE b AS COPY INTO VOLUME w FROM s USING PARQUET;
        ALTER PIPE a REFRESH; ALTER TABLE t RENAME TO u""")
    drop_file(inbox, "2.csv", "id\nthree\n")
    assert "BLOCKED" in lake.error("ALTER PIPE a REFRESH")
    assert lake.rows("""
        SELECT pipe_name, input_kind, input_name, output_kind, output_name, rows_last_minute, status,
          last_error LIKE '%three%' FROM information_schema.pipes ORDER BY 1""") == [
        ("a", "volume", "v", "table", "u", 2, "BLOCKED", True),
        ("b", "stream", "s", "volume", "w", 0, "RUNNING", None),
    ]


def test_metrics_have_the_same_facts_under_any_name(lake, inbox):
    name = 'a"b\\c\nd} é'
    table = '"' + name.replace('"', '""') + '"'
    inbox.mkdir()
    due = "'self-optimizing.minor.trigger.interval' = '1s'"
    lake.rows(f"""
        CREATE TABLE {table} (id INT PRIMARY KEY) WITH ({BINLOG}, {MANUAL}); CREATE STREAM s ON {table};
        INSERT INTO {table} VALUES (1), (2), (3); CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE p PIPE_EXECUTION_PAUSED = true AS COPY INTO {table} FROM VOLUME v USING CSV;
        CREATE VCLUSTER night; CREATE TABLE u (id INT PRIMARY KEY) WITH ('self-optimizing.group' = 'night', {due});
        INSERT INTO u VALUES (1); CREATE DYNAMIC TABLE d TARGET_LAG = '1 minute' AS FROM {table}""")
    server = lake.serve("--max-optimizers", 0)
    wait_until(lambda: samples(server)["optimizing_backlog", "NIGHT"] == 1)
    assert get(server, "/optimizer/backlog?vcluster=night").json() == {"tasks": 1}
    expected = {
        ("table_pending_rows", "main", name): 3,
        ("table_data_files", "main", name): 0,
        ("pipe_paused", "main", "p"): 1,
        ("pipe_blocked", "main", "p"): 0,
        ("problems",): 0,
        ("stream_lag_transactions", "main", "s"): 1,
        ("dynamic_table_target_lag_seconds", "main", "d"): 60,
        ("dynamic_table_lag_seconds", "main", "d"): 0,
        ("optimizing_backlog", "DEFAULT"): 0,
        ("optimizers", "process"): 0,
    }
    found = samples(server)
    assert {key: found[key] for key in expected} == expected
    documented = re.findall(r"`moulin_(\w+)`", (ROOT / "docs/reference/metrics.md").read_text())
    # These take a broker, a problem or a database, so test_kafka_pipes.py, test_problems.py and mirror/ have them.
    documented = [name for name in documented if not name.startswith("mirror_")]
    assert set(documented) == {key[0] for key in found} | {"pipe_lag_messages", "object_problems"}
