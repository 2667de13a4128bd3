"""Running pipes: their options, virtual clusters, the job history, and what is never shown."""

import os
import pty
import stat
from pathlib import Path

import pytest

from support.harness import BINLOG, TIMEOUT, drop_file, on_both_catalogs, wait_until

COPY = "COPY INTO t FROM VOLUME v USING CSV"


@pytest.fixture
def sql(lake, inbox):
    run = lake.session().rows
    run(f"CREATE TABLE t (id INT); CREATE VOLUME v LOCATION '{inbox}'")
    return run


@on_both_catalogs
def test_jobs_record_each_copy_and_batch(lake, sql, inbox):
    drop_file(inbox, "a.csv", "id\n1\n2\n")
    sql(f"{COPY}; CREATE VCLUSTER small; CREATE PIPE p VIRTUAL_CLUSTER = 'SMALL' AS {COPY}; ALTER PIPE p REFRESH")
    drop_file(inbox, "b.csv", "id\n3\n")
    sql("ALTER PIPE p REFRESH")
    drop_file(inbox, "c.csv", "id\nx\n")
    sql("ALTER PIPE p REFRESH")
    lake.error(COPY)
    jobs = lake.records("FROM information_schema.job_history ORDER BY start_time")
    assert list(jobs[0]) == [
        *("job_id", "job_type", "status", "job_text", "start_time", "end_time", "execution_time"),
        *("input_bytes", "rows_produced", "error_message", "virtual_cluster", "query_tag"),
    ]
    shown = ("job_type", "status", "input_bytes", "rows_produced", "virtual_cluster", "query_tag")
    assert [tuple(job[name] for name in shown) for job in jobs] == [
        ("COPY", "SUCCEED", 7, 2, "DEFAULT", None),
        ("PIPE", "SUCCEED", 5, 1, "small", "pipe.moulin.main.p"),
        ("PIPE", "FAILED", 5, 0, "small", "pipe.moulin.main.p"),
        ("COPY", "FAILED", 0, 0, "DEFAULT", None),
    ]
    assert {job["job_text"] for job in jobs} == {COPY}
    assert ["c.csv" in (job["error_message"] or "") for job in jobs] == [False, False, True, True]
    assert len(sql("SHOW JOBS")) == len({job["job_id"] for job in jobs}) == 4
    newest = sql('SHOW JOBS IN VCLUSTER small WHERE QUERY_TAG="pipe.moulin.main.p" LIMIT 1')
    assert [row[0] for row in newest] == [jobs[2]["job_id"]]


def test_a_pipe_fed_by_a_stream_has_jobs_too(sql):
    sql(f"""CREATE TABLE k (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE STREAM s ON k;
            CREATE VCLUSTER c VCLUSTER_SIZE = 2;
            CREATE PIPE p VIRTUAL_CLUSTER = 'c' AS INSERT INTO t SELECT id FROM s;
            INSERT INTO k FROM range(300000); ALTER PIPE p REFRESH; ALTER PIPE p REFRESH""")
    assert sql("SELECT rows_produced, virtual_cluster FROM information_schema.job_history") == [(300000, "c")]
    assert sql("SELECT count(*) FROM t") == [(300000,)]


def test_vclusters_are_created_shown_altered_and_dropped(lake, sql):
    sql("CREATE VCLUSTER etl VCLUSTER_SIZE = 3 COMMENT 'loads'; CREATE VCLUSTER IF NOT EXISTS etl")
    sql(f"ALTER VCLUSTER DEFAULT SET VCLUSTER_SIZE = 1; CREATE PIPE p VIRTUAL_CLUSTER = 'etl' AS {COPY}")
    assert sql("SHOW VCLUSTERS") == [("DEFAULT", 1, 0, None), ("etl", 3, 1, "loads")]
    assert dict(sql("DESC VCLUSTER etl"))["pipes"] == "main.p"
    [(statement,)] = sql("SHOW CREATE VCLUSTER etl")
    assert "main.p" in lake.error("DROP VCLUSTER etl")
    assert "always exists" in lake.error("DROP VCLUSTER default")
    assert "already exists" in lake.error("CREATE VCLUSTER Default")
    assert "VCLUSTER_SIZE" in lake.error("CREATE VCLUSTER none VCLUSTER_SIZE = 0")
    assert "did you mean 'etl'" in lake.error("USE VCLUSTER etll")
    assert (
        "etll"
        in lake.run(
            "serve",
            "--http=127.0.0.1:0",
            "--flight=127.0.0.1:0",
            "--postgres=127.0.0.1:0",
            "--vcluster",
            "etll",
            code=1,
        ).stderr
    )
    sql("ALTER PIPE p SET VIRTUAL_CLUSTER = 'default'; DROP VCLUSTER etl; DROP VCLUSTER IF EXISTS etl")
    assert sql(f"{statement}; SHOW VCLUSTERS LIKE 'e%'") == [("etl", 3, 0, "loads")]


def test_a_server_for_one_vcluster_leaves_the_others_pipes(lake, sql, inbox, tmp_path):
    sql(f"""CREATE VCLUSTER etl; CREATE VOLUME w LOCATION '{tmp_path / "w"}'; CREATE PIPE other AS {COPY};
            CREATE PIPE p VIRTUAL_CLUSTER = 'etl' AS COPY INTO t FROM VOLUME w USING CSV""")
    drop_file(inbox, "a.csv", "id\n1\n")
    lake.serve("--vcluster", "etl")
    for id in (2, 3):
        drop_file(tmp_path / "w", f"{id}.csv", f"id\n{id}\n")
        wait_until(lambda id=id: (id,) in sql("FROM t"))
    assert sql("FROM t ORDER BY id") == [(2,), (3,)]
    sql("ALTER PIPE other SET VIRTUAL_CLUSTER = 'etl'")
    wait_until(lambda: (1,) in sql("FROM t"))


def running_threads(process):
    """How many threads are running, or are ready to."""
    count = 0
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        try:
            count += (thread / "stat").read_text().rsplit(")", 1)[1].split()[0] == "R"
        except OSError:
            continue
    return count


@pytest.mark.parametrize(("size", "usual"), [(1, [1]), (4, [3, 4])])
def test_a_vcluster_bounds_the_threads_of_its_pipes(lake, sql, inbox, size, usual):
    drop_file(inbox, "a.csv", "id\n" + "".join(f"{id}\n" for id in range(1_000_000)))
    select = "SELECT id FROM VOLUME v (id INT) USING CSV WHERE sha256(sha256(sha256(id::STRING))) <> ''"
    sql(f"CREATE VCLUSTER c VCLUSTER_SIZE = {size}; CREATE PIPE p VIRTUAL_CLUSTER = 'c' AS COPY INTO t FROM ({select})")
    process = lake.start("--threads", 8, "sql", "-c", "ALTER PIPE p REFRESH")
    samples = []
    while process.poll() is None:
        samples.append(running_threads(process))
    assert process.returncode == 0 and sql("SELECT count(*) FROM t") == [(1_000_000,)]
    # Threads that start, end or sync files are seen in a few samples.
    assert sorted(samples)[len(samples) * 8 // 10] in usual


def test_a_volume_is_listed_and_named_in_a_query(sql, inbox):
    drop_file(inbox, "a.csv", "id\n1\n")
    assert sql("SELECT relative_path, size FROM DIRECTORY(VOLUME main.v)") == [("a.csv", 5)]
    sql("COPY INTO t FROM (SELECT v.id + 1 FROM VOLUME v USING CSV WHERE '2026-05-09'::TIMESTAMP_NTZ IS NOT NULL)")
    assert sql("SELECT v.id, t.id AS loaded FROM VOLUME v USING CSV CROSS JOIN t") == [(1, 2)]


def test_every_option_that_can_be_altered_is(sql):
    sql(f"""CREATE PIPE p INITIAL_DELAY_IN_SECONDS = 5 COPY_JOB_HINT = '{{"a": 1}}' COMMENT 'old' AS {COPY}""")
    options = {
        "BATCH_INTERVAL_IN_SECONDS": "9",
        "COPY_JOB_HINT": '{"IGNORE_TMP_FILE": "true"}',
        "MAX_SKIP_BATCH_COUNT_ON_ERROR": "2",
        "ON_CHANGED_FILE": "LOAD",
        "VIRTUAL_CLUSTER": "DEFAULT",
    }
    for name, value in (options | {"COMMENT": "new", "INITIAL_DELAY_IN_SECONDS": ""}).items():
        sql(f"ALTER PIPE p SET {name} = '{value}'")
    described = dict(sql("DESC PIPE EXTENDED p"))
    assert described["properties"] == "(" + ", ".join(f"'{k}' = '{v}'" for k, v in options.items()) + ")"
    assert described["comment"] == "new"
    assert [row[-2] for row in sql("SHOW PIPES IN SCHEMA main WHERE status = 'RUNNING'")] == ["VOLUME"]
    assert sql("SHOW PIPES IN WORKSPACE moulin WHERE status = 'PAUSED'") == []


@pytest.mark.parametrize(
    ("option", "told"),
    [
        ("INGEST_MODE = 'EVENT_NOTIFICATION'", "cannot be altered"),
        ("AWS_SQS_QUEUE = 'q'", "cannot gain or lose"),
        ("BATCH_SIZE_PER_KAFKA_PARTITION = '5'", "Kafka"),
        ("COPY_JOB_HINT = 'fast'", "JSON object"),
        ("VIRTUAL_CLUSTER = 'big'", "CREATE VCLUSTER"),
        ("COMMENT = 'x' MAX_SKIP_BATCH_COUNT_ON_ERROR = '-1'", "-1"),
    ],
)
def test_an_alter_that_cannot_work_changes_nothing(lake, sql, option, told):
    before = sql(f"CREATE PIPE p AS {COPY}; SHOW CREATE PIPE p")
    assert told in lake.error(f"ALTER PIPE p SET {option}")
    assert sql("SHOW CREATE PIPE p") == before


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE STORAGE CONECTION c TYPE S3 ACCESS_KEY = 'a' SECRET_KEY = 'hunter2'",
        "CREATE STORAGE CONNECTION c TYPE S3 ACCESS_KEY = 'a' SECRET_KEY = 'hunter2",
        "CREATE STORAGE CONNECTION c TYPE S3 ACCESS_KEY = 'a SECRET_KEY = 'hunter2'",
        "CREATE STORAGE CONNECTION c TYPE S3 COMMENT 'a SECRET_KEY = 'x'hunter2",
        "ALTER CONNECTION c SET SECRET_KEY = 'hunter2'",
        "CREATE VOLUME w LOCATION 's3://b' SECRET_KEY = 'hunter2'",
        "SELECT * FROM read_kafkaa('127.0.0.1:1', 't', MAP('kafka.sasl.password', 'hunter2'))",
        "COPY INTO t FROM (SELECT 1 FROM read_kafka('127.0.0.1:1' MAP('kafka.sasl.password', 'hunter2')))",
    ],
)
def test_a_mistyped_statement_shows_no_secret(lake, sql, statement):
    assert "hunter2" not in lake.error(statement) + str(sql("SHOW JOBS"))


def test_secrets_are_kept_only_in_a_catalog_that_its_owner_alone_can_read(lake, sql, tmp_path):
    keyboard, terminal = pty.openpty()
    shell = lake.start(
        "sql", stdin=terminal, stdout=terminal, stderr=terminal, env=os.environ | {"HOME": str(tmp_path)}
    )
    os.write(keyboard, b"CREATE CONNECTION c TYPE S3 ACCESS_KEY = 'a'\nSECRET_KEY = 'hunter2';\nSELECT 1;\nexit\n")
    assert shell.wait(TIMEOUT) == 0
    history = (tmp_path / ".moulin_history").read_text()
    assert "SELECT" in history and "hunter2" not in history
    holders = [path for path in lake.path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in holders} == {0o600}


def test_duckdbs_tables_of_tables_can_be_read_on_many_threads(lake):
    lake.rows("".join(f"CREATE TABLE t{i} (a INT); CREATE VIEW v{i} AS FROM t{i};" for i in range(10)))
    counts = "SELECT count(*) FROM (SHOW ALL TABLES);" * 20
    assert lake.run("--threads", 8, "sql", "--format", "jsonl", input=counts).stdout == '{"count_star()":20}\n' * 20
