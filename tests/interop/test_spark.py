"""Stock Spark, with Iceberg's runtime jar, through the REST catalog."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import time
from decimal import Decimal
from pathlib import Path

import pytest

from busy_table import HOT_KEYS, OURS, ROWS, SPARK_PACKAGES, patiently
from served_lake import in_folder
from support.harness import MOULIN, ROOT, TIMEOUT

CATALOG_NAMES = (f"moulin{number}" for number in itertools.count())


class Spark:
    def __init__(self, session, served):
        self.session, self.catalog = session, next(CATALOG_NAMES)
        prefix = f"spark.sql.catalog.{self.catalog}"
        session.conf.set(prefix, "org.apache.iceberg.spark.SparkCatalog")
        session.conf.set(f"{prefix}.type", "rest")
        for name, value in served.iceberg_settings().items():
            session.conf.set(f"{prefix}.{name}", value)
        session.udf.register("pause", lambda _: time.sleep(1) or True, "boolean")
        session.sql(f"USE {self.catalog}.main")

    def __call__(self, sql):
        return [tuple(row) for row in self.session.sql(sql).collect()]


@pytest.fixture
def spark(start_spark, request):
    session = start_spark("local[2]")
    return Spark(session, request.getfixturevalue("served"))


def test_reads_fresh_partitioned_and_evolved_rows(spark, busy):
    busy.sql(ROWS)
    assert spark(f"SELECT * FROM t WHERE {OURS} ORDER BY id") == [(1, "eu", 10), (2, "eu", 20), (3, "us", 30)]
    busy.sql("UPDATE t SET region = 'us' WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert spark("SELECT id FROM t WHERE region = 'us' ORDER BY id") == [(1,), (3,)]

    busy.sql("""
        ALTER TABLE t ADD COLUMN price DECIMAL(9, 2), ADD COLUMN extra STRUCT(a INT, b STRING[]),
          ALTER COLUMN n TYPE BIGINT, SET PARTITIONED BY (truncate(1, region)),
          SET ('base.file-index.hash-bucket' = '8');
        INSERT INTO t VALUES (4, 'uk', 5000000000, 1.25, {'a': 1, 'b': ['x']});
        ALTER TABLE t RENAME COLUMN price TO cost, DROP COLUMN extra.a""")
    assert spark(f"SELECT id, n, cost, extra.b FROM t WHERE {OURS} ORDER BY id") == [
        (1, 10, None, None),
        (3, 30, None, None),
        (4, 5_000_000_000, Decimal("1.25"), ["x"]),
    ]
    assert spark("SELECT region FROM t WHERE id IN (3, 4) ORDER BY id") == [("us",), ("uk",)]

    # Each read is of one commit of the pipe, and of none before the last that Moulin has shown.
    for _ in range(3):
        busy.await_commit()
        ((committed,),) = busy.sql(f"SELECT n FROM t WHERE id = {HOT_KEYS.start}")
        ((n, count),) = spark(f"SELECT n, count(*) FROM t WHERE id IN {tuple(HOT_KEYS)} GROUP BY n")
        assert n >= committed and count == len(HOT_KEYS)
    busy.settle()


def test_travels_in_time(spark, served, busy):
    served.allow_only("SELECT")
    busy.sql(f"{ROWS}; CALL create_tag('t', 'first')")
    ((snapshot, version),) = busy.sql("SELECT snapshot_id, transaction_id FROM t$refs WHERE name = 'first'")
    ((moment,),) = busy.sql(f"SELECT committed_at FROM t$snapshots WHERE snapshot_id = {snapshot}")
    then = busy.sql(f"FROM t AT (VERSION => {version}) ORDER BY id")
    busy.sql("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD COLUMN later INT; OPTIMIZE t FULL")
    busy.await_commit()
    for clause in (f"VERSION AS OF {snapshot}", "VERSION AS OF 'first'", f"TIMESTAMP AS OF '{moment}'"):
        assert spark(f"SELECT * FROM t {clause} ORDER BY id") == then
    assert spark(f"SELECT id FROM t WHERE {OURS} ORDER BY id") == [(2,), (3,)]
    busy.settle()


def slowly(rows):
    """A source that takes a second for each row, so that the pipe commits between a statement's scan and its commit."""
    return f"(SELECT * FROM VALUES {rows} AS v(id, region, n) WHERE pause(id))"


def write_by_key(spark, busy):
    spark(ROWS)
    spark("INSERT INTO t VALUES (1, 'us', 11), (4, 'eu', 40)")
    busy.await_commit()
    spark("DELETE FROM t WHERE n = 20 AND id < 100")
    spark(f"""
        MERGE INTO t USING {slowly("(3, 'eu', 31), (4, 'eu', NULL), (5, 'us', 50)")} u ON t.id = u.id
        WHEN MATCHED AND u.n IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
    spark("UPDATE t SET n = n + 1 WHERE id = 5")
    expected = [(1, "us", 11), (3, "eu", 31), (5, "us", 51)]
    assert busy.rows() == spark(f"SELECT * FROM t WHERE {OURS} ORDER BY id") == expected
    assert busy.changes() == [
        *[(1, 10, "INSERT"), (1, 10, "UPDATE_BEFORE"), (1, 11, "UPDATE_AFTER")],
        *[(2, 20, "INSERT"), (2, 20, "DELETE")],
        *[(3, 30, "INSERT"), (3, 30, "UPDATE_BEFORE"), (3, 31, "UPDATE_AFTER")],
        *[(4, 40, "INSERT"), (4, 40, "DELETE")],
        *[(5, 50, "INSERT"), (5, 50, "UPDATE_BEFORE"), (5, 51, "UPDATE_AFTER")],
    ]
    busy.settle()


@pytest.mark.parametrize(("mode", "warehouse_kind"), [(None, "folder"), ("copy-on-write", "bucket")])
def test_writes_a_table_with_a_key(spark, served, busy, mode):
    if mode:
        served.give("t")
        settings = ", ".join(f"'write.{statement}.mode' = '{mode}'" for statement in ("delete", "update", "merge"))
        spark(f"ALTER TABLE t SET TBLPROPERTIES ({settings})")
    write_by_key(spark, busy)


def test_inserts_follow_the_merge_rules_and_updates_and_overwrites_are_exact(spark, busy):
    busy.sql("""
        CREATE TABLE u (id INT PRIMARY KEY, note STRING, total INT, version INT) WITH (
          'merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum', 'sequence.field' = 'version');
        INSERT INTO u VALUES (1, 'a', 10, 5), (2, 'b', 10, 5)""")
    for statement, rows in [
        ("INSERT INTO u VALUES (1, NULL, 1, 6), (2, 'late', 1, 4)", [(1, "a", 11, 6), (2, "b", 10, 5)]),
        ("UPDATE u SET note = NULL, total = 3, version = 1 WHERE id = 1", [(1, None, 3, 1), (2, "b", 10, 5)]),
        ("DELETE FROM u WHERE id = 1", [(2, "b", 10, 5)]),
        ("INSERT OVERWRITE u VALUES (1, 'x', 1, 0), (2, NULL, 2, 0)", [(1, "x", 1, 0), (2, None, 2, 0)]),
    ]:
        spark(statement)
        assert busy.sql("FROM u ORDER BY id") == spark("SELECT * FROM u ORDER BY id") == rows


def test_a_user_who_may_only_insert_cannot_delete(spark, served):
    served.sql("CREATE TABLE t (id INT PRIMARY KEY, region STRING, n INT)")
    served.allow_only("SELECT, INSERT")
    spark(ROWS)
    with pytest.raises(Exception, match=r"Forbidden.*DELETE"):
        spark("DELETE FROM t WHERE id = 1")
    assert served.sql("SELECT count(*) FROM t") == [(3,)]


def test_a_merge_fails_whole_if_the_pipe_writes_one_of_its_keys_meanwhile(spark, busy):
    rows = ", ".join(f"({key}, 'eu', -1)" for key in (1, *HOT_KEYS[:4]))
    with pytest.raises(Exception, match="Found conflicting files"):
        spark(f"""
            MERGE INTO t USING {slowly(rows)} u ON t.id = u.id
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
    assert busy.changes() == []
    busy.settle()


@in_folder
def test_a_table_of_another_catalog_is_moved_registered_and_taken_over(spark, busy, tmp_path):
    spark.session.conf.set("spark.sql.catalog.old", "org.apache.iceberg.spark.SparkCatalog")
    spark.session.conf.set("spark.sql.catalog.old.type", "hadoop")
    spark.session.conf.set("spark.sql.catalog.old.warehouse", f"file:{tmp_path}/old")
    spark("""
        CREATE TABLE old.db.u USING iceberg PARTITIONED BY (days(at))
        TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')
        AS SELECT id, timestamp_seconds(id * 20000) AS at FROM range(10)""")
    spark("DELETE FROM old.db.u WHERE id % 3 = 0")
    moved = (tmp_path / "old/db/u").rename(tmp_path / "moved")
    busy.sql(f"CALL register_table('u', '{moved}/metadata/v2.metadata.json')")
    expected = [(1,), (2,), (4,), (5,), (7,), (8,)]
    assert busy.sql("SELECT id FROM u ORDER BY id") == spark("SELECT id FROM u ORDER BY id") == expected
    spark("DELETE FROM u WHERE id = 1")
    busy.sql("ALTER TABLE u ADD PRIMARY KEY (id)")
    spark("INSERT INTO u VALUES (2, NULL)")
    assert busy.sql("SELECT id FROM u ORDER BY id") == spark("SELECT id FROM u ORDER BY id") == expected[1:]


def test_creates_alters_and_writes_a_table_without_a_key(spark, busy):
    busy.sql(ROWS)
    spark(f"CREATE TABLE u USING iceberg PARTITIONED BY (region) AS SELECT * FROM t WHERE {OURS}")
    spark("ALTER TABLE u ADD COLUMN note STRING")
    spark("ALTER TABLE u RENAME COLUMN n TO amount")
    spark("ALTER TABLE u ADD PARTITION FIELD bucket(2, id)")
    spark("INSERT INTO u VALUES (1, 'eu', 11, 'again')")
    spark("DELETE FROM u WHERE id = 2")
    busy.sql("INSERT INTO u VALUES (4, 'us', 40, 'from Moulin')")
    spark("UPDATE u SET amount = amount + 1 WHERE region = 'us'")
    expected = [(1, "eu", 10, None), (1, "eu", 11, "again"), (3, "us", 31, None), (4, "us", 41, "from Moulin")]
    assert busy.sql("FROM u ORDER BY id, amount") == spark("SELECT * FROM u ORDER BY id, amount") == expected

    busy.sql("DELETE FROM u WHERE amount = 10; ALTER TABLE u ADD PRIMARY KEY (id)")
    spark("INSERT INTO u VALUES (3, 'eu', 32, NULL)")
    spark("ALTER TABLE u RENAME TO main.w")
    assert busy.sql("SELECT id, amount FROM w ORDER BY id") == [(1, 11), (3, 32), (4, 41)]
    spark("DROP TABLE w")
    assert busy.sql("SHOW TABLES") == [("t",)]
    busy.settle()


def test_streams_the_binlog_across_a_restart(spark, busy, tmp_path):
    columns = ["_transaction_id", "_file_offset", "id", "n", "_change_action"]

    def follow():
        binlog = spark.session.readStream.option("streaming-skip-delete-snapshots", "true").table("t_binlog_")
        writer = binlog.select(*columns).writeStream.option("checkpointLocation", str(tmp_path / "checkpoints"))
        return writer.trigger(processingTime="1 second").start(str(tmp_path / "out"), "json")

    def delivered(query):
        """The rows of the files that the sink has committed."""
        assert query.exception() is None
        logs = (log.read_text().splitlines()[1:] for log in tmp_path.glob("out/_spark_metadata/[0-9]*"))
        names = {json.loads(entry)["path"].rsplit("/", 1)[1] for log in logs for entry in log}
        lines = (line for name in names for line in (tmp_path / "out" / name).read_text().splitlines())
        return sorted(tuple(json.loads(line).values()) for line in lines)

    busy.sql(ROWS)
    query = follow()
    try:
        patiently(lambda: any(row[2] == 3 for row in delivered(query)))
        query.stop()
        busy.sql("UPDATE t SET n = 11 WHERE id = 1; DELETE FROM t WHERE id = 2; OPTIMIZE t FULL")
        query = follow()
        patiently(lambda: any(row[4] == "DELETE" for row in delivered(query)))
        busy.await_commit()
        busy.settle()
        expected = busy.sql(f"SELECT {', '.join(columns)} FROM s")
        patiently(lambda: expected[-1] in delivered(query))
        assert delivered(query) == expected
    finally:
        query.stop()


def items(iterable):
    iterator = iterable.iterator()
    while iterator.hasNext():
        yield next(iterator)


def sketches_of(jvm, table):
    """By field id: the `ndv` of a table's one statistics file, and its sketch as DataSketches reads it."""
    shaded = jvm.org.apache.iceberg.shaded.org.apache.datasketches
    table.refresh()
    (file,) = table.statisticsFiles()
    reader = jvm.org.apache.iceberg.puffin.Puffin.read(table.io().newInputFile(file.path()))
    reader = reader.withFileSize(file.fileSizeInBytes()).withFooterSize(file.fileFooterSizeInBytes()).build()
    found = {}
    for blob in items(reader.readAll(reader.fileMetadata().blobs())):
        data = jvm.org.apache.iceberg.util.ByteBuffers.toByteArray(blob.second())
        sketch = shaded.theta.Sketches.heapifySketch(shaded.memory.Memory.wrap(data))
        found[blob.first().inputFields()[0]] = (int(blob.first().properties()["ndv"]), sketch)
    return found


def test_spark_reads_our_statistics_and_computes_the_same(spark, served):
    served.sql("""
        CREATE TABLE t (id BIGINT PRIMARY KEY, n INT, s STRING, d DECIMAL(12, 2), x DOUBLE, f FLOAT, day DATE,
            ts TIMESTAMPTZ, b BLOB, one BOOLEAN, nothing INT)
        PARTITIONED BY (year(day)) WITH ('self-optimizing.enabled' = 'false', 'base.file-index.hash-bucket' = '4');
        INSERT INTO t SELECT range, range % 100 - 50, repeat('é', range % 40), range % 3000 - 1500, range % 7 / 3,
            range % 9 / 7, DATE '2025-12-30' + (range % 5)::INT, to_timestamp(range % 11), (range % 13)::STRING::BLOB,
            true, NULL FROM range(30000);
        OPTIMIZE t; DELETE FROM t WHERE id < 10; CREATE INDEX i ON t (s); ANALYZE t""")
    served.allow_only("SELECT, OPERATE")
    jvm = spark.session._jvm
    table = jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(spark.session._jsparkSession, "t")
    ours = sketches_of(jvm, table)
    assert [ndv for ndv, _ in ours.values()] == [pytest.approx(29990, rel=0.05), 100, 39, 3000, 7, 9, 5, 11, 13, 1, 0]

    spark.session.conf.set("spark.sql.cbo.enabled", "true")
    try:
        plan = spark.session.sql("SELECT n FROM t")._jdf.queryExecution().optimizedPlan()
        assert plan.stats().attributeStats().values().head().distinctCount().toString() == "Some(100)"
    finally:
        spark.session.conf.unset("spark.sql.cbo.enabled")

    def partitions():
        table.refresh()
        rows = items(table.newPartitionStatisticsScan().scan())
        return [
            (
                *(row.partition().get(i, jvm.java.lang.Class.forName("java.lang.Object")) for i in range(2)),
                row.specId(),
                row.dataRecordCount(),
                row.dataFileCount(),
                row.totalDataFileSizeInBytes(),
                row.positionDeleteRecordCount(),
                row.positionDeleteFileCount(),
                row.lastUpdatedSnapshotId(),
            )
            for row in rows
        ]

    our_partitions = partitions()
    table.updatePartitionStatistics().removePartitionStatistics(table.currentSnapshot().snapshotId()).commit()
    spark("CALL system.compute_partition_stats('main.t')")
    assert len(our_partitions) == 8 and our_partitions == partitions()
    assert "/partition-stats-" in table.partitionStatisticsFiles()[0].path()

    spark("CALL system.compute_table_stats('main.t')")
    operations = jvm.org.apache.iceberg.shaded.org.apache.datasketches.theta.SetOperation.builder()
    for field, (ndv, theirs) in sketches_of(jvm, table).items():
        assert ours[field][0] == int(ours[field][1].getEstimate()) == pytest.approx(ndv, rel=0.05 if field == 1 else 0)
        for a, b in itertools.permutations([ours[field][1], theirs]):
            assert operations.buildANotB().aNotB(a, b).getRetainedEntries() == 0


@contextlib.contextmanager
def daemon(role, folder, ready, *arguments):
    """Runs a master or a worker in a process group of its own, which its executors share. Gives the match of
    `ready` in its log."""
    command = [SPARK_PACKAGES / "pyspark/bin/spark-class", f"org.apache.spark.deploy.{role.lower()}.{role}"]
    command += ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0", *map(str, arguments)]
    environment = os.environ | {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false", "SPARK_SCALA_VERSION": "2.13"}
    with (folder / f"{role}.log").open("w") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        yield patiently(lambda: re.search(ready, Path(log.name).read_text(), re.DOTALL))
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait(TIMEOUT)


@pytest.fixture(scope="module")
def cluster(start_spark, tmp_path_factory):
    """A standalone cluster with two cores: its master's URL, and the folder of its executors' logs."""
    folder = tmp_path_factory.mktemp("cluster")
    with daemon("Master", folder, r"(spark://\S+).*ALIVE") as started:
        worker = ("--cores", 2, "--memory", "1g", "--work-dir", folder / "work", started[1])
        with daemon("Worker", folder, "Successfully registered", *worker):
            yield started[1], folder / "work"


def test_a_standalone_cluster_with_two_executors_writes_and_reads(start_spark, cluster, request):
    with start_spark(cluster[0]) as session:
        store = session.sparkContext._jsc.sc().statusStore()

        def executors():
            listed = store.executorList(True)
            return [one for one in map(listed.apply, range(listed.size())) if one.id() != "driver"]

        patiently(lambda: len(executors()) == 2)
        write_by_key(Spark(session, request.getfixturevalue("served")), request.getfixturevalue("busy"))
        patiently(lambda: [executor.completedTasks() > 0 for executor in executors()] == [True, True])


@contextlib.contextmanager
def launcher(master, log, *options):
    command = [SPARK_PACKAGES / "pyspark/bin/spark-submit", "--master", master]
    settings = ["executor.cores=1", "executor.memory=512m", "ui.enabled=false", "driver.host=127.0.0.1"]
    # The first jobs wait for both executors, or the one that is up first might do all the work.
    settings += ["cores.max=2", "scheduler.minRegisteredResourcesRatio=1"]
    settings += ["scheduler.maxRegisteredResourcesWaitingTime=180s", f"local.dir={log.parent}"]
    command += [word for setting in settings for word in ("--conf", f"spark.{setting}")]
    command += [ROOT / "deploy/spark_optimizers.py", "--moulin", MOULIN, "--interval", "0.2", *options]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait(TIMEOUT)


@pytest.mark.parametrize("least", [0, 1])
def test_optimizers_on_spark_follow_the_backlog(cluster, lake, tmp_path, monkeypatch, least):
    master, work = cluster
    token, log = "writer-9d2e7b1a5c3f6048", tmp_path / "launcher.log"
    monkeypatch.setenv("MOULIN_TOKENS", f"read-write:{token}")
    monkeypatch.setenv("MOULIN_TOKEN", token)
    service = f"http://127.0.0.1:{lake.serve('--max-optimizers', 0).port}"
    sql = lake.session().rows
    for name in "abc":
        sql(f"CREATE TABLE {name} (id INT PRIMARY KEY) WITH ('self-optimizing.minor.trigger.interval' = '1s')")
        sql(f"INSERT INTO {name} FROM range(1000)")

    def count(rows):
        return sql(f"SELECT count(*) FROM information_schema.{rows}")[0][0]

    def settled():
        folded = count("table_optimizing WHERE pending_transactions > 0") == 0
        return folded and count("optimizers WHERE kind = 'process'") == least

    patiently(lambda: count("optimizing_queue WHERE kind = 'fold'") == 3)
    options = ("--service", service, "--min", str(least), "--max", "2", "--idle-exit", "5s")
    with launcher(master, log, *options) as process:
        patiently(lambda: f"ended, leaving {least}" in log.read_text() and settled())
        assert "making 2" in log.read_text() and "making 3" not in log.read_text()
        executor_logs = [file.read_text() for file in max(work.iterdir()).glob("*/stderr")]
        assert ["works for DEFAULT" in text for text in executor_logs] == [True, True]

        sql("INSERT INTO a FROM range(500, 1500)")
        patiently(settled)
        assert sql("SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b)") == [(1500, 1000)]
        assert all(token not in text for text in [log.read_text(), *executor_logs])
        process.terminate()
        patiently(lambda: count("optimizers WHERE kind = 'process'") == 0)
