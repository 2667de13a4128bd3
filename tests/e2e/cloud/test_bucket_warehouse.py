"""A lake whose tables are in MinIO."""

# ruff: noqa: F811

import collections
import threading

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from support.harness import BINLOG, drop_file, on_disk
from support.kills import SUMMED, Feed, kill_during
from support.servers.cloud import (  # noqa: F401
    HANG_UP,
    KEY_ID,
    REGION,
    SECRET,
    Reply,
    bucket,
    clean_environment,
    make_proxy,
    proxy,
    refusal,
)

pytestmark = on_disk

TABLE = f"CREATE TABLE t (id BIGINT PRIMARY KEY, text STRING) WITH ({BINLOG});"
INSERT_LARGE = "INSERT INTO large SELECT range, sha256(range::STRING) FROM range(700000)"


@pytest.fixture
def lake(proxy, make_lake, bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    lake = make_lake()
    lake.run("--warehouse", f"s3://{bucket.name}/lake one/", "sql", "-c", TABLE)
    proxy.take_requests()
    yield lake
    proxy.handle = proxy.forward


def test_a_table_lives_its_whole_life_in_a_bucket(lake, bucket, tmp_path):
    drop_file(tmp_path / "in", "a.csv", "id,text\n1,a\n2,b\n3,c\n")
    lake.rows(f"""
        CREATE STREAM s ON t; CREATE VOLUME v LOCATION '{tmp_path}/in'; COPY INTO t FROM VOLUME v USING CSV;
        OPTIMIZE t; UPDATE t SET text = 'x' WHERE id = 1; DELETE FROM t WHERE id = 2""")
    assert lake.rows("FROM t ORDER BY id") == [(1, "x"), (3, "c")]
    assert lake.rows("SELECT count(*) FROM s; SELECT count(*) FROM t AT (VERSION => 1); OPTIMIZE t") == [(6,), (3,)]
    assert not (lake.path / "warehouse").exists()

    access = {"endpoint": bucket.server.url, "access-key-id": KEY_ID, "secret-access-key": SECRET, "region": REGION}
    catalog = SqlCatalog("moulin", uri=f"sqlite:///{lake.path}/catalog.db", **{f"s3.{x}": access[x] for x in access})
    table = catalog.load_table("main.t")
    assert table.location().startswith(f"s3://{bucket.name}/lake one/main/t-")
    assert table.scan().to_arrow().sort_by("id").to_pylist() == [{"id": 1, "text": "x"}, {"id": 3, "text": "c"}]

    lake.rows("OPTIMIZE t FULL")
    before = set(bucket.listed())
    lake.rows("CALL expire_snapshots('t', older_than => now(), retain_last => 1); VACUUM t")
    assert any(key.endswith(".parquet") for key in before - set(bucket.listed()))
    assert "main.t: ok, 2 rows" in lake.run("check").stdout
    bucket.put("lake one.txt", "a neighbour")
    lake.rows("DROP STREAM s; DROP TABLE t PURGE")
    assert bucket.listed() == ["lake one.txt"]


def test_check_finds_a_missing_object(lake, bucket):
    lake.rows("INSERT INTO t VALUES (1, 'a')")
    (data,) = (key for key in bucket.listed() if key.endswith(".parquet"))
    bucket.delete(data)
    lake.expect_sound = False
    assert f"{data} is missing" in lake.run("check", code=1).stderr


def test_the_warehouse_is_fixed_and_volumes_keep_off_it(lake, make_lake, bucket):
    assert "cannot be changed" in lake.run("--warehouse", f"s3://{bucket.name}/other", "sql", code=1).stderr
    lake.run("--warehouse", f"s3a://{bucket.name}/lake one", "sql")
    assert "the lake's own files" in lake.error(f"CREATE VOLUME v LOCATION 's3://{bucket.name}/lake one/main'")
    bucket.put("a.csv", "id\n1\n")
    listed = lake.rows(f"CREATE VOLUME v LOCATION 's3://{bucket.name}' RECURSIVE = true; SHOW VOLUME DIRECTORY v")
    assert [row[0] for row in listed] == ["a.csv"]

    other = make_lake("other")
    assert "NoSuchBucket" in other.run("--warehouse", "s3://mistyped/lake", "sql", code=1).stderr
    other.run("--warehouse", f"s3://{bucket.name}/other", "sql", "-c", TABLE)
    assert bucket.listed("other/")


def test_a_commit_uploads_side_by_side_and_a_process_reads_no_small_file_twice(lake, proxy):
    together = threading.Barrier(4, timeout=60)

    def handle(request):
        if request.method == "PUT" and "/change/data/" in request.path:
            together.wait()
        return proxy.forward(request)

    proxy.handle = handle
    sql = lake.session().rows
    sql("INSERT INTO t SELECT range, 'a' FROM range(1000)")
    assert not together.broken
    assert collections.Counter(request.method for request in proxy.take_requests()) == {"GET": 3, "PUT": 7}
    assert sql("OPTIMIZE t; SELECT count(*) FROM t WHERE text = 'a'") == [(1000,)]
    assert {request.method for request in proxy.take_requests()} == {"PUT"}

    assert lake.rows("SELECT min(text) FROM t; SELECT max(id) FROM t") == [("a",), (999,)]
    assert set(collections.Counter(request.target for request in proxy.requests).values()) == {1}


def test_a_large_file_goes_up_in_parts_and_a_query_reads_only_its_columns(lake, bucket, proxy):
    lake.rows(f"CREATE TABLE large (id BIGINT, text STRING); {INSERT_LARGE}")
    assert "3" in [request.query.get("partNumber") for request in proxy.take_requests()]
    assert lake.value("SELECT count(*) FROM large WHERE text = sha256(id::STRING)") == 700_000
    assert len(proxy.take_requests()) < 30
    assert lake.value("SELECT sum(id)::BIGINT FROM large") == 699_999 * 350_000
    ranges = [request.headers["Range"][6:].split("-") for request in proxy.requests if request.path.endswith("parquet")]
    assert (
        sum(int(last) - int(first) for first, last in ranges)
        < lake.value("SELECT file_size_in_bytes FROM large$files") / 2
    )


@pytest.mark.parametrize("refused", ["partNumber=2", ".metadata.json"])
def test_a_write_that_fails_leaves_nothing_behind(lake, bucket, proxy, refused):
    lake.rows("CREATE TABLE large (id BIGINT, text STRING)")
    before = bucket.listed()

    def handle(request):
        return (
            refusal(403, "AccessDenied")
            if request.method == "PUT" and refused in request.target
            else proxy.forward(request)
        )

    proxy.handle = handle
    assert "cannot write s3://" in lake.error(INSERT_LARGE)
    assert bucket.listed() == before and bucket.uploads() == []
    assert lake.value("SELECT count(*) FROM large") == 0


def test_a_write_whose_answer_was_lost_knows_its_own_object(lake, proxy):
    seen = set()

    def handle(request):
        reply = proxy.forward(request)
        first = "If-None-Match" in request.headers and request.target not in seen
        seen.add(request.target)
        return HANG_UP if first else reply

    proxy.handle = handle
    assert (
        lake.value(f"CREATE TABLE large (id BIGINT, text STRING); {INSERT_LARGE}; SELECT count(*) FROM large")
        == 700_000
    )
    assert "HEAD" in {request.method for request in proxy.requests}


def test_a_write_is_tried_again_after_each_refusal_that_passes(lake, proxy):
    refusals = [(409, "ConditionalRequestConflict"), (409, "OperationAborted"), (400, "BadDigest")]
    refusals += [(400, "IncompleteBody"), (400, "RequestTimeout"), (200, "SlowDown")]
    proxy.handle = lambda x: refusal(*refusals.pop()) if x.method == "PUT" and refusals else proxy.forward(x)
    lake.rows("INSERT INTO t VALUES (1, 'a')")
    assert refusals == [] and lake.rows("FROM t") == [(1, "a")]


def test_a_write_is_not_acknowledged_on_the_status_200_alone(lake, proxy):
    proxy.handle = lambda x: Reply(200) if x.method == "PUT" and x.path.endswith(".parquet") else proxy.forward(x)
    assert "before it said that the object was made" in lake.error("INSERT INTO t VALUES (1, 'a')")
    assert lake.rows("FROM t") == []


@pytest.mark.parametrize("conditional", [True, False])
def test_a_write_never_replaces_an_object(lake, bucket, proxy, conditional):
    theirs = []

    def handle(request):
        if request.method == "PUT" and request.path.endswith(".parquet"):
            theirs.append(request.path.split("/", 2)[2])
            bucket.put(theirs[-1], "theirs")
        refused = "If-None-Match" in request.headers and not conditional
        return refusal(501, "NotImplemented") if refused else proxy.forward(request)

    proxy.handle = handle
    assert lake.value("CREATE TABLE u (id INT); SELECT count(*) FROM u") == 0
    assert "it exists already" in lake.error("INSERT INTO u VALUES (1)")
    assert len(theirs) == 1


def test_a_killed_writer_leaves_whole_commits(lake):
    sql, feed = lake.session().rows, Feed()
    sql(f"CREATE TABLE summed {SUMMED}")

    def every_key_was_added_equally_often():
        assert sql("SELECT count(*), count(DISTINCT n) FROM summed") == [(feed.count, 1)]

    kill_during(lake, lambda: None, feed.insert("summed") + "; OPTIMIZE summed", every_key_was_added_equally_often)


def test_indexes_and_statistics_are_kept_in_the_bucket(lake, bucket):
    lake.rows("""
        INSERT INTO t SELECT range, md5(range::STRING) FROM range(1000);
        CREATE INDEX i ON t (text); OPTIMIZE t; ANALYZE t""")
    lookup = "SELECT id FROM t WHERE text = md5('7')"
    assert lake.rows(f"{lookup}; SHOW STATISTICS") == [(7,), ("t", "id", 1000), ("t", "text", 1000)]
    assert "Files ruled out: 3" in lake.run("sql", "-c", f"EXPLAIN ANALYZE {lookup}").stdout
    files = [key for key in bucket.listed() if key.endswith(".puffin")]
    assert len(files) == 4
    bucket.delete(files[0])
    assert lake.rows(f"{lookup}; DROP INDEX i; VACUUM t") == [(7,)]
    assert not any(key.endswith(".puffin") for key in bucket.listed())
