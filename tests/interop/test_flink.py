"""Stock Flink, with Iceberg's runtime jar, through the REST catalog."""

import base64
import select
import subprocess
from pathlib import Path

import pytest

from busy_table import AWS_JARS, JARS, patiently
from support.harness import TIMEOUT
from support.servers.java import JAVA

ON_LOOPBACK = (
    "jobmanager.bind-host jobmanager.rpc.address rest.address rest.bind-address taskmanager.bind-host taskmanager.host"
).split()
# Flink's own distribution opens these in its config.yaml.
OPENED = "io lang lang.reflect net nio text time util util.concurrent util.concurrent.atomic".split()
FOLLOW = """/*+ OPTIONS('streaming' = 'true', 'monitor-interval' = '1s',
    'starting-strategy' = 'TABLE_SCAN_THEN_INCREMENTAL') */"""


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flink")
    command = [*JAVA, "-Xmx1g", f"-Djava.io.tmpdir={folder}", "-cp", f"{JARS}/flink/*:{AWS_JARS}/*"]
    command += [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in OPENED]
    command.append(Path(__file__).with_name("FlinkShell.java"))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(*words):
            print(*(" ".join(str(word).splitlines()) for word in words), sep="\t", file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], TIMEOUT)[0], f"no reply to {words}"
            outcome, _, text = process.stdout.readline().partition(" ")
            assert outcome == "ok", base64.b64decode(text).decode()
            return base64.b64decode(text).decode()

        yield ask
        process.kill()


class Flink:
    """One job at a time. It is never restarted by itself, so any failure fails the test."""

    def __init__(self, ask, served, folder):
        self.ask, self.served, self.folder, self.statement = ask, served, folder, None

    def start(self, statement, state=None):
        settings = dict.fromkeys(ON_LOOPBACK, "127.0.0.1") | {
            "rest.bind-port": 0,
            "parallelism.default": 2,
            "restart-strategy.type": "none",
            "execution.checkpointing.interval": "1s",
            "execution.checkpointing.dir": (self.folder / "checkpoints").as_uri(),
            "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
        }
        if state:
            settings["execution.state-recovery.path"] = state
        self.ask("session", *(word for pair in settings.items() for word in pair))
        catalog = {"type": "iceberg", "catalog-type": "rest"} | self.served.iceberg_settings()
        options = ", ".join(f"'{name}' = '{value}'" for name, value in catalog.items())
        for sql in (f"CREATE CATALOG moulin WITH ({options})", "USE moulin.main", statement):
            self.ask("sql", sql)
        self.statement = statement

    def stop(self, how):
        """Returns the state to start again from."""
        if how == "savepoint":
            return self.ask("savepoint", (self.folder / "savepoints").as_uri())
        self.ask("cancel")
        return max(self.folder.glob("checkpoints/*/chk-*/_metadata"), key=lambda path: path.stat().st_mtime).as_uri()

    def resume(self, state):
        self.start(self.statement, state)

    def wait_until(self, condition):
        patiently(lambda: self.ask("check") or condition())


@pytest.fixture
def flink(shell, served, tmp_path):
    yield Flink(shell, served, tmp_path)
    shell("cancel")


def test_appends_to_the_change_store_across_a_restart(flink, busy):
    busy.sql("""
        CREATE TABLE source (id INT NOT NULL, region STRING, n INT, kind STRING);
        INSERT INTO t VALUES (1, 'eu', 10), (2, 'eu', 20);
        INSERT INTO source VALUES (1, 'us', 11, 'UPDATE_AFTER'), (2, NULL, NULL, 'DELETE'), (3, 'eu', 30, 'INSERT')""")
    flink.start(f"INSERT INTO t_change_ (id, region, n, _change_action) SELECT * FROM source {FOLLOW}")
    flink.wait_until(lambda: busy.rows() == [(1, "us", 11), (3, "eu", 30)])
    state = flink.stop("checkpoint")
    busy.sql("INSERT INTO source VALUES (3, 'eu', 31, 'INSERT')")
    flink.resume(state)
    flink.wait_until(lambda: busy.rows() == [(1, "us", 11), (3, "eu", 31)])
    assert busy.changes() == [
        *[(1, 10, "INSERT"), (1, 10, "UPDATE_BEFORE"), (1, 11, "UPDATE_AFTER")],
        *[(2, 20, "INSERT"), (2, 20, "DELETE")],
        *[(3, 30, "INSERT"), (3, 30, "UPDATE_BEFORE"), (3, 31, "UPDATE_AFTER")],
    ]
    busy.settle()


def test_writes_in_upsert_mode_across_a_restart(flink, busy):
    # Flink upserts only into a table whose partition columns are all in its key.
    busy.sql("""
        ALTER TABLE t SET PARTITIONED BY (truncate(2, id)); INSERT INTO t VALUES (1, 'old', 0);
        CREATE TABLE source (id INT NOT NULL, n INT); INSERT INTO source VALUES (1, 10), (2, 20), (3, 30)""")
    # Iceberg's writer drops an UPDATE_BEFORE, even a lone one. The outer grouping sends each as a DELETE instead.
    flink.start(f"""
        INSERT INTO t /*+ OPTIONS('upsert-enabled' = 'true') */ SELECT id, 'eu', sum(n)
        FROM (SELECT id, sum(n) AS n FROM source {FOLLOW} GROUP BY id, id + 1 HAVING sum(n) < 100) GROUP BY id""")
    flink.wait_until(lambda: busy.rows() == [(1, "eu", 10), (2, "eu", 20), (3, "eu", 30)])
    state = flink.stop("savepoint")
    busy.sql("INSERT INTO source VALUES (2, 1), (3, 100), (4, 40)")
    flink.resume(state)
    flink.wait_until(lambda: busy.rows() == [(1, "eu", 10), (2, "eu", 21), (4, "eu", 40)])
    assert busy.changes() == [
        *[(1, 0, "INSERT"), (1, 0, "UPDATE_BEFORE"), (1, 10, "UPDATE_AFTER")],
        *[(2, 20, "INSERT"), (2, 20, "DELETE"), (2, 21, "INSERT")],
        *[(3, 30, "INSERT"), (3, 30, "DELETE")],
        (4, 40, "INSERT"),
    ]
    assert busy.sql("SELECT count(*) FROM t$files WHERE content = 2") == [(0,)]
    busy.settle()


@pytest.mark.parametrize(("upsert", "warehouse_kind"), [("true", "bucket"), ("false", "folder")])
def test_writes_follow_the_merge_function_and_the_sequence_field(flink, served, busy, upsert):
    served.allow_only("SELECT, INSERT")
    busy.sql("""
        CREATE TABLE u (id INT PRIMARY KEY, a STRING, b STRING, version INT)
          WITH ('merge-function' = 'partial-update', 'sequence.field' = 'version');
        INSERT INTO u VALUES (1, 'stored', NULL, 5), (2, 'stored', NULL, 5);
        CREATE TABLE source (id INT NOT NULL, a STRING, b STRING, version INT);
        INSERT INTO source VALUES (1, NULL, 'new', 6), (2, 'late', 'late', 4),
          (3, 'first', NULL, 1), (3, NULL, 'second', 3), (3, 'late', 'late', 2)""")
    flink.start(f"INSERT INTO u /*+ OPTIONS('upsert-enabled' = '{upsert}') */ SELECT * FROM source {FOLLOW}")
    flink.wait_until(lambda: busy.sql("FROM u WHERE id = 3"))
    assert busy.sql("FROM u ORDER BY id") == [
        (1, "stored", "new", 6),
        (2, "stored", None, 5),
        (3, "first", "second", 3),
    ]


def test_an_upsert_into_a_sum_fails_the_job_and_changes_nothing(flink, busy):
    busy.sql("""
        CREATE TABLE u (id INT PRIMARY KEY, n INT)
          WITH ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum');
        INSERT INTO u VALUES (1, 5); CREATE TABLE source (id INT NOT NULL, n INT); INSERT INTO source VALUES (1, 2)""")
    flink.start(f"INSERT INTO u /*+ OPTIONS('upsert-enabled' = 'true') */ SELECT * FROM source {FOLLOW}")
    with pytest.raises(AssertionError, match="append the rows to u_change_"):
        flink.wait_until(lambda: busy.sql("FROM u") != [(1, 5)])
    assert busy.sql("FROM u") == [(1, 5)]


@pytest.mark.parametrize(("store", "how"), [("change", "savepoint"), ("binlog", "checkpoint")])
def test_reads_a_store_as_a_stream_across_a_restart(flink, busy, store, how):
    columns = "_transaction_id, _file_offset, id, n, _change_action"
    busy.sql("""
        CREATE TABLE seen (txn BIGINT, place BIGINT, id INT, n INT, kind STRING);
        INSERT INTO t VALUES (1, 'eu', 10), (2, 'us', 20)""")

    def seen():
        return busy.sql("FROM seen ORDER BY ALL")

    flink.start(f"INSERT INTO seen SELECT {columns} FROM t_{store}_ {FOLLOW}")
    flink.wait_until(lambda: any(row[2] == 2 for row in seen()))
    state = flink.stop(how)
    busy.sql(
        "UPDATE t SET n = 11 WHERE id = 1; DELETE FROM t WHERE id = 2; OPTIMIZE t FULL; CALL rewrite_manifests('t')"
    )
    flink.resume(state)
    flink.wait_until(lambda: any(row[4] == "DELETE" for row in seen()))
    busy.await_commit()
    busy.settle()
    expected = busy.sql(f"SELECT {columns} FROM t${store} ORDER BY ALL")
    flink.wait_until(lambda: set(seen()) >= set(expected))
    assert seen() == expected
