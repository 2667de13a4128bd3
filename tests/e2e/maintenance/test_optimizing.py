"""The optimizing service under `moulin serve`: what it hears, what it says, and who does its work."""

import signal
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from support.clients.rest import Rest, table_path
from support.harness import BINLOG, on_both_catalogs, on_disk, wait_until

pytestmark = on_disk

AT_ONCE = "'self-optimizing.minor.trigger.interval' = '1'"


def create(name, *properties):
    listed = ", ".join([AT_ONCE, *properties])
    return f"CREATE TABLE {name} (id INT PRIMARY KEY, v STRING) WITH ({listed}); INSERT INTO {name} VALUES (1, 'a')"


def standing(sql, name="t"):
    return sql(
        f"SELECT status, reason, last_error FROM information_schema.table_optimizing WHERE table_name = '{name}'"
    )[0]


def folds(sql):
    return sql("""SELECT table_name, status, attempt, optimizer, error_message
        FROM information_schema.optimizing_history WHERE kind = 'fold' ORDER BY end_time""")


def url(server):
    return f"http://127.0.0.1:{server.port}"


def optimizer(lake, service, *options):
    return lake.start("optimizer", "--service", service, *options, stderr=subprocess.PIPE)


@on_both_catalogs
def test_every_process_reports_its_writes_and_scans(lake):
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY, v STRING); INSERT INTO t VALUES (1, 'a'), (1, 'b'), (1, 'c')")
    lake.rows("FROM t WHERE v = 'c'")
    reports = lake.rows("""SELECT kind, source, scans, files, bytes > 0, row_count, pending_transactions, merge_ms > 0,
        filtered_columns FROM information_schema.table_metrics""")
    assert reports == [
        ("scan", "moulin", 1, 1, True, 0, 1, True, "v"),
        ("commit", "moulin", 0, 1, True, 3, 1, False, None),
        ("commit", "moulin", 0, 0, False, 0, 0, False, None),
    ]


def test_other_engines_report_through_the_catalog(lake):
    sql = lake.session().rows
    sql("CREATE TABLE t (id INT, v STRING, n INT)")
    rest = Rest(lake.serve())
    common = {"table-name": "t", "snapshot-id": 1, "metadata": {"engine-name": "spark"}}
    scan = {"report-type": "scan-report", "projected-field-ids": [1], "metrics": {"result-data-files": {"value": 7}}}
    scan["filter"] = {"type": "and", "left": {"type": "not-null", "term": "n"}, "right": {"type": "eq", "term": "v"}}
    write = {"report-type": "commit-report", "metrics": {"added-records": {"value": 5}}}
    for report in scan, write:
        rest.call("POST", table_path() + "/metrics", common | report, 204)
    query = """SELECT kind, files, row_count, filtered_columns FROM information_schema.table_metrics
        WHERE source = 'spark' ORDER BY kind"""
    wait_until(lambda: sql(query) == [("outside-write", 0, 5, None), ("scan", 7, 0, "v")])


@on_both_catalogs
def test_each_table_says_why_it_is_or_is_not_being_optimized(lake):
    sql = lake.session().rows
    sql(create("t"))
    sql(create("off", "'self-optimizing.enabled' = 'false'"))
    sql(create("etl", "'self-optimizing.group' = 'etl'"))
    sql(create("later").replace("= '1'", "= '1h'"))
    unserved = "It waits because no moulin serve is running for the cluster {}."
    assert standing(sql) == ("waiting", unserved.format("DEFAULT"), None)
    server = lake.serve("--vcluster", "default")
    wait_until(lambda: folds(sql) and standing(sql) == ("idle", "Nothing is due.", None))
    assert [fold[:3] for fold in folds(sql)] == [("t", "succeeded", 1)]
    assert standing(sql, "off") == ("disabled", "It is left alone because self-optimizing.enabled is false.", None)
    assert standing(sql, "etl") == ("waiting", unserved.format("ETL"), None)
    later = "It has 1 commit to fold, in 1 file. A fold starts at 12 files, or once a change is 1 hour old."
    assert standing(sql, "later") == ("waiting", later, None)
    server.kill()
    wait_until(lambda: "no moulin serve" in standing(sql, "later")[1])


def test_threads_follow_the_backlog_down_to_the_minimum(make_lake):
    lakes = [make_lake("none"), make_lake("one")]
    sessions = [lake.session().rows for lake in lakes]
    for least, (lake, sql) in enumerate(zip(lakes, sessions, strict=True)):
        sql(";".join(create(f"t{n}") for n in range(8)))
        lake.serve("--min-optimizers", least, "--max-optimizers", 3)
    for least, sql in enumerate(sessions):
        wait_until(lambda sql=sql: len(folds(sql)) == 8)
        assert {fold[3] for fold in folds(sql)} <= {"thread-1", "thread-2", "thread-3"}
        wait_until(lambda sql=sql, least=least: len(sql("FROM information_schema.optimizers")) == least)


def test_a_task_that_keeps_failing_is_shown_and_blocks_no_other_table(lake):
    sql = lake.session().rows
    sql(create("t"))
    (file,) = lake.path.glob("warehouse/main/t-*/change/data/*")
    whole = file.read_bytes()
    file.write_text("damaged")
    lake.serve("--max-optimizers", 1)
    wait_until(lambda: "failed 2 times" in standing(sql)[1])
    status, _, error = standing(sql)
    assert status == "failed" and file.name in error
    sql(create("u"))
    wait_until(lambda: sql("FROM u$base") == [(1, "a")])
    file.write_bytes(whole)
    wait_until(lambda: standing(sql)[0] == "idle" and sql("FROM t$base") == [(1, "a")])


def test_a_process_takes_the_merging_of_its_cluster(lake):
    sql = lake.session().rows
    sql(create("other"))
    sql(create("t", BINLOG, "'self-optimizing.group' = 'etl'", "'self-optimizing.minor.trigger.file-count' = '2'"))
    sql("OPTIMIZE t; CREATE STREAM s ON t; INSERT INTO t VALUES (1, 'b')")
    server = lake.serve("--max-optimizers", 0)

    def backlog(cluster):
        return requests.get(f"{url(server)}/optimizer/backlog?vcluster={cluster}", timeout=60).json()["tasks"]

    wait_until(lambda: (backlog("etl"), backlog("default")) == (1, 1))
    process = optimizer(lake, url(server), "--vcluster", "etl")
    history = (
        "SELECT kind FROM information_schema.optimizing_history WHERE optimizer LIKE '%:%' AND status = 'succeeded'"
    )
    wait_until(lambda: {("fold",), ("rewrite",)} <= set(sql(history)))
    assert sql("FROM t$base; SELECT v FROM s") == [(1, "b"), ("a",), ("b",)]
    assert ("process", "ETL") in sql("SELECT kind, optimizer_group FROM information_schema.optimizers")
    assert standing(sql, "other")[0] == "queued"
    process.terminate()
    assert process.wait(60) == 0
    assert optimizer(lake, url(server), "--idle-exit", "2s").wait(60) == 0
    assert sql("FROM other$base") == [(1, "a")]


@pytest.mark.parametrize(
    ("blow", "files_go"), [(signal.SIGKILL, False), (signal.SIGSTOP, False), (signal.SIGSTOP, True)]
)
def test_a_process_that_is_killed_or_frozen_costs_only_a_retry(lake, blow, files_go):
    sql = lake.session().rows
    sql(create("t", BINLOG))
    server = lake.serve("--max-optimizers", 0, "--optimizer-timeout", "3s")
    struck, started = threading.Event(), []

    class Relay(BaseHTTPRequestHandler):
        """Strikes the optimizer just as it is given its task."""

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = requests.post(url(server) + self.path, body, timeout=60)
            if answer.status_code == 200 and not struck.is_set():
                wait_until(lambda: started)[0].send_signal(blow)
                struck.set()
            self.send_response(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        started.append(optimizer(lake, f"127.0.0.1:{relay.server_port}"))
        assert struck.wait(60)
        optimizer(lake, url(server))
        wait_until(lambda: folds(sql) and folds(sql)[-1][1] == "succeeded")
        if blow == signal.SIGSTOP:
            with ExitStack() as hidden:
                # As if cleanup had taken them, once the task's lease was gone.
                for file in list(lake.path.glob("warehouse/**/change/data/*.parquet")) if files_go else []:
                    hidden.callback(file.rename(file.with_suffix(".hidden")).rename, file)
                started[0].send_signal(signal.SIGCONT)
                warning = next(line for line in started[0].stderr if "warning" in line)
            assert "fold failed" not in warning
        relay.shutdown()
    assert folds(sql)[0][1:3] == ("failed", 1) and "silent" in folds(sql)[0][4]
    assert sql("FROM t$base; SELECT count(*) FROM t$binlog") == [(1, "a"), (1,)]


def test_an_optimizer_needs_a_token_that_writes_and_well_formed_messages(lake, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"read-only:{'r' * 16}\nread-write:{'w' * 16}\n")
    server = lake.serve("--token-file", tokens)
    for token, code, complaint in [("x" * 16, 1, "401"), ("r" * 16, 1, "403"), ("w" * 16, 0, "works for DEFAULT")]:
        (tmp_path / "token").write_text(token)
        options = ["--service", url(server), "--token-file", tmp_path / "token", "--idle-exit", "1ms"]
        assert complaint in lake.run("optimizer", *options, code=code).stderr
    for route, body, status in [
        ("poll", "{", 400),
        ("poll", '{"optimizer": "thread-1", "group": "DEFAULT"}', 400),
        ("hand-in", '{"optimizer": "a:1", "task": 5}', 410),
        ("dance", "{}", 404),
    ]:
        headers = {"Authorization": "Bearer " + "w" * 16}
        assert (
            requests.post(f"{url(server)}/optimizer/{route}", body, headers=headers, timeout=60).status_code == status
        )
    assert "--max-optimizers" in lake.run("serve", "--min-optimizers", 3, code=2).stderr
