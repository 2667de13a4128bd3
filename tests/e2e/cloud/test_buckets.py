"""Volumes in MinIO and moto: listing, reading, purging and exporting, also through a proxy that makes trouble."""

# ruff: noqa: F811

import collections
import gzip
import io
import json
import random
import re
import signal
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.harness import BINLOG, TIMEOUT, wait_until
from support.servers.cloud import (  # noqa: F401
    HANG_UP,
    KEY_ID,
    SECRET,
    Bucket,
    Reply,
    bucket,
    clean_environment,
    make_proxy,
    minio,
    moto,
    proxy,
    refusal,
)

either_server = pytest.mark.parametrize("server", [minio, moto], ids=["minio", "moto"])
TABLE = "CREATE TABLE t (id BIGINT);"
COPY = "COPY INTO t FROM VOLUME v USING CSV"
ODD_NAMES = ["50%25.csv", "a&amp;b <c>.csv", "d=1/x.csv", "my file.csv", "q?#'\"~*.csv", "t+0+12.csv", "é/数据.csv"]


def ids(lake):
    return [id for (id,) in lake.rows("SELECT id FROM t ORDER BY id")]


def large_csv(rows=1_500_000):
    return ("id\n" + "".join(f"{10**15 + id}\n" for id in range(rows))).encode()


@either_server
def test_keys_of_any_spelling_load_once_and_folder_markers_are_no_files(lake, server):
    bucket = Bucket(server())
    bucket.put_all({f"in put/{name}": f"id\n{id}\n" for id, name in enumerate(ODD_NAMES)})
    bucket.put_all(dict.fromkeys(["in put/", "in put/empty/", "in put/old_$folder$", "in put/_SUCCESS"], ""))
    bucket.put("in put2/outside.csv", "id\n99\n")
    lake.rows(f"{TABLE} {bucket.volume(folder='in put/')} CREATE PIPE p AS {COPY}")
    assert [row[0] for row in lake.rows("SHOW VOLUME DIRECTORY v")] == ODD_NAMES
    # A file that is named is looked at, not listed, and the pipe must know it for the same one.
    lake.rows(f"{COPY} FILES ('t+0+12.csv', '50%25.csv'); ALTER PIPE p REFRESH; ALTER PIPE p REFRESH")
    assert ids(lake) == list(range(len(ODD_NAMES)))
    assert lake.rows("SELECT DISTINCT status FROM load_history('t')") == [("LOADED",)]
    lake.rows(f"{COPY} PURGE = true")
    assert lake.rows("SHOW VOLUME DIRECTORY v") == []
    flat = f"CREATE VOLUME flat LOCATION 's3://{bucket.name}' USING CONNECTION c; SHOW VOLUME DIRECTORY flat"
    bucket.put("top.csv", "")
    assert [row[0] for row in lake.rows(flat)] == ["top.csv"]


def test_a_key_with_an_empty_folder_name_is_not_taken_for_its_neighbour(lake, make_proxy):
    bucket, proxy = Bucket(moto()), make_proxy(moto())
    bucket.put_all({"in/a//b+.csv": "id\n1\n", "in/a/b+.csv": "id\n2\n", "in//c.csv": "id\n3\n"})
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)} {COPY} PURGE = true")
    assert ids(lake) == [1, 2, 3] and bucket.listed() == []


def test_one_thread_asks_for_many_small_files_at_once(lake, bucket, proxy):
    bucket.put_all({f"in/{id}.csv": f"id\n{id}\n" for id in range(10)})
    together = threading.Barrier(10, timeout=60)

    def handle(request):
        if request.path.endswith(".csv"):
            together.wait()
        return proxy.forward(request)

    proxy.handle = handle
    lake.run("--threads", "1", "sql", "-c", f"{TABLE} {bucket.volume(proxy.url)} {COPY}")
    assert ids(lake) == list(range(10)) and not together.broken


def test_a_batch_that_meets_an_outage_does_not_try_each_of_its_files(lake, bucket, proxy):
    bucket.put_all({f"in/{id}.csv": f"id\n{id}\n" for id in range(100)})
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)} CREATE PIPE p AS {COPY}")
    proxy.handle = lambda request: refusal(503, "SlowDown") if request.path.endswith(".csv") else proxy.forward(request)
    assert "SlowDown" in lake.error("ALTER PIPE p REFRESH")
    assert len({request.path for request in proxy.requests}) < 60
    proxy.handle = proxy.forward
    lake.rows("ALTER PIPE p REFRESH")
    assert ids(lake) == list(range(100))


def test_many_small_files_cost_a_request_each_and_an_idle_pass_only_its_pages(lake, bucket, proxy):
    bucket.put_all({f"in/{id:04}.csv": f"id\n{id}\n" for id in range(1100)} | {"in/empty.csv": ""})
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)} CREATE PIPE p AS {COPY}; ALTER PIPE p REFRESH")
    assert ids(lake) == list(range(1100))
    assert len(proxy.take_requests()) < 1120
    lake.rows("ALTER PIPE p REFRESH")
    assert [request.query["list-type"] for request in proxy.requests] == ["2", "2"]


def test_a_large_file_is_read_once_in_ranges_side_by_side(lake, bucket, proxy):
    text = large_csv()
    bucket.put("in/large.csv", text)
    # It passes only if three ranges are asked for before any is answered.
    together = threading.Barrier(3, timeout=60)
    waited = []

    def handle(request):
        if "If-Match" in request.headers and len(waited) < 3:
            waited.append(request)
            together.wait()
        return proxy.forward(request)

    proxy.handle = handle
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)} {COPY}")
    assert lake.rows("SELECT count(DISTINCT id), count(*), max(id) FROM t") == [
        (1_500_000, 1_500_000, 10**15 + 1_499_999)
    ]
    assert not together.broken
    ranges = [request.headers["Range"][6:].split("-") for request in proxy.requests if "Range" in request.headers]
    assert sum(int(last) + 1 - int(first) for first, last in ranges) == len(text)
    assert len(ranges) < 10


def test_parquet_and_gzip_are_read_in_few_requests(lake, bucket, proxy):
    chance = random.Random(1)
    values = [chance.getrandbits(40) for _ in range(1_000_000)]
    parquet = io.BytesIO()
    pq.write_table(pa.table({"id": values}), parquet, row_group_size=250_000, data_page_size=8192)
    bucket.put("in/a.parquet", parquet.getvalue())
    bucket.put("in/a.csv.gz", gzip.compress(("id\n" + "".join(f"{id}\n" for id in values)).encode(), 1))
    lake.rows(bucket.volume(proxy.url))
    for source in ("PARQUET FILES ('a.parquet')", "CSV FILES ('a.csv.gz')"):
        lake.rows(f"CREATE OR REPLACE TABLE t (id BIGINT); COPY INTO t FROM VOLUME v USING {source}")
        assert lake.value("SELECT sum(id)::BIGINT FROM t") == sum(values)
        assert len(proxy.take_requests()) < 15


def test_a_wide_parquet_file_is_not_fetched_many_times_over(lake, bucket, proxy):
    columns, parquet = {f"c{i}": pa.array(range(i, i + 100_000)) for i in range(80)}, io.BytesIO()
    pq.write_table(pa.table(columns), parquet, compression="none", use_dictionary=False, data_page_size=65536)
    bucket.put("in/wide.parquet", parquet.getvalue())
    lake.rows(f"""CREATE TABLE t ({", ".join(f"{name} BIGINT" for name in columns)}); {bucket.volume(proxy.url)}
        COPY INTO t FROM VOLUME v USING PARQUET""")
    assert lake.value("SELECT count(DISTINCT c0) FROM t WHERE c79 = c0 + 79 AND c40 = c0 + 40") == 100_000
    ranges = [request.headers["Range"][6:].split("-") for request in proxy.requests if "Range" in request.headers]
    assert sum(int(last) - int(first) for first, last in ranges) < 2 * len(parquet.getvalue())


def test_an_object_that_is_replaced_while_it_is_read_is_never_mixed_with_its_successor(lake, bucket, proxy):
    text = large_csv(200_000)
    bucket.put("in/a.csv", text)

    def handle(request):
        if "If-Match" in request.headers:
            bucket.put("in/a.csv", text.replace(b"\n1", b"\n2"))
        return proxy.forward(request)

    proxy.handle = handle
    assert "changed while it was being read" in lake.error(f"{TABLE} {bucket.volume(proxy.url)} {COPY}")
    assert ids(lake) == []


@pytest.mark.parametrize(
    ("server", "versioned", "moment"),
    [(minio, False, "HEAD"), (minio, True, "DELETE"), (moto, False, "DELETE"), (moto, True, "DELETE")],
    ids=["before the look", "undone by version", "refused by condition", "refused by condition, with versions"],
)
def test_a_purge_spares_an_object_that_was_replaced_after_it_was_read(lake, make_proxy, server, versioned, moment):
    bucket, proxy = Bucket(server()), make_proxy(server())
    if versioned:
        bucket.s3.put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration={"Status": "Enabled"})
    bucket.put_all({"in/a+b.csv": "id\n1\n", "in/a+b.csv.csv": "id\n2\n"})
    replaced = []

    def handle(request):
        if request.method == moment and request.path.endswith("/a+b.csv") and not replaced and ids(lake):
            replaced.append(bucket.put("in/a+b.csv", "id\n3\n"))
        return proxy.forward(request)

    proxy.handle = handle
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)} {COPY} PURGE = true")
    assert ids(lake) == [1, 2]
    assert bucket.listed() == ["in/a+b.csv"] and bucket.get("in/a+b.csv") == b"id\n3\n"


def test_a_delete_whose_answer_was_lost_is_not_repeated_on_a_newer_object(lake, bucket, proxy):
    bucket.put("in/a.csv", "id\n1\n")

    def handle(request):
        reply = proxy.forward(request)
        if request.method != "DELETE":
            return reply
        bucket.put("in/a.csv", "id\n2\n")
        return refusal(500, "InternalError")

    proxy.handle = handle
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)} {COPY} PURGE = true")
    assert [request.method for request in proxy.requests].count("DELETE") == 1
    assert bucket.get("in/a.csv") == b"id\n2\n"


def test_every_request_is_tried_again_after_each_kind_of_passing_fault(lake, bucket, proxy):
    bucket.put_all({"in/a.csv": large_csv(200_000), "in/b.csv": "id\n1\n"})
    tries = collections.Counter()

    def handle(request):
        tries[key := (request.method, request.target, request.headers["Range"])] += 1
        if tries[key] <= 2:
            return [refusal(503, "SlowDown"), HANG_UP][tries[key] - 1]
        reply = proxy.forward(request)
        if tries[key] == 3 and reply.body:
            reply.cut_at = len(reply.body) // 2
        return reply

    proxy.handle = handle
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)} {COPY} PURGE = true")
    assert lake.rows("SELECT count(*), count(DISTINCT id) FROM t") == [(200_001, 200_001)]
    assert bucket.listed() == []


def test_a_pipe_waits_out_an_outage_and_counts_no_failure(lake, bucket, proxy):
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)} CREATE PIPE p MAX_SKIP_BATCH_COUNT_ON_ERROR = '0' AS {COPY}")
    bucket.put("in/a.csv", "id\n1\n")
    proxy.handle = lambda request: HANG_UP
    server = lake.serve()
    wait_until(lambda: f"check that {proxy.url} can be reached" in server.log.read_text())
    proxy.handle = proxy.forward
    wait_until(lambda: ids(lake) == [1])
    assert dict(lake.rows("DESC PIPE p"))["pipe_status"] == "RUNNING"


def test_ctrl_c_ends_a_request_that_gets_no_answer(lake, bucket, proxy):
    released = threading.Event()
    proxy.handle = lambda request: (released.wait(TIMEOUT), HANG_UP)[1]
    lake.rows(f"{TABLE} {bucket.volume(proxy.url)}")
    process = lake.start("sql", "-c", COPY, stderr=-1)
    wait_until(lambda: proxy.requests)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=TIMEOUT)[1]
    released.set()
    assert len(proxy.requests) == 1


def test_what_is_not_a_bucket_does_not_pass_for_an_empty_one(lake, bucket, proxy):
    lake.rows(bucket.volume(proxy.url))
    missing = lake.error("CREATE VOLUME w LOCATION 's3://no-such/in' USING CONNECTION c; ALTER VOLUME w REFRESH")
    assert "cannot list s3://no-such/in" in missing and "NoSuchBucket" in missing
    proxy.handle = lambda request: Reply(200, b"<html><body>Welcome</body></html>")
    assert "check ENDPOINT" in lake.error("SHOW VOLUME DIRECTORY v")
    proxy.handle = lambda request: Reply(
        301, refusal(301, "PermanentRedirect").body, {"x-amz-bucket-region": "eu-north-1"}
    )
    assert "the bucket is in eu-north-1" in lake.error("SHOW VOLUME DIRECTORY v")


def export(bucket, endpoint, form):
    return f"""
        CREATE TABLE t (id BIGINT, text STRING) WITH ({BINLOG}); CREATE STREAM s ON t; {bucket.volume(endpoint, "out")}
        CREATE PIPE p AS COPY INTO VOLUME v FROM s USING {form};"""


@either_server
@pytest.mark.parametrize("form", ["JSON", "PARQUET"])
def test_a_stream_is_written_to_a_bucket_in_order(lake, make_proxy, server, form):
    bucket, proxy = Bucket(server()), make_proxy(server())
    lake.rows(f"""{export(bucket, proxy.url, form)}
        INSERT INTO t SELECT range, sha256(range::STRING) FROM range(300000); ALTER PIPE p REFRESH;
        INSERT INTO t VALUES (300000, 'last'); ALTER PIPE p REFRESH""")
    assert "2" in [request.query.get("partNumber") for request in proxy.take_requests()]
    lake.rows("ALTER PIPE p REFRESH")
    assert proxy.requests == [] and bucket.uploads() == []
    files = [bucket.get(key) for key in bucket.listed()]
    if form == "JSON":
        written = [json.loads(line)["id"] for file in files for line in file.splitlines()]
    else:
        written = [id for file in files for id in pq.read_table(io.BytesIO(file))["id"].to_pylist()]
    assert written == list(range(300_001))


@either_server
@pytest.mark.parametrize("completed", [False, True])
def test_an_export_killed_around_its_last_step_appears_once_even_if_it_is_consumed(lake, make_proxy, server, completed):
    bucket, proxy = Bucket(server()), make_proxy(server())
    lake.rows(f"{export(bucket, proxy.url, 'JSON')} INSERT INTO t VALUES (1, 'a')")
    consumed = []

    def consume():
        for key in bucket.listed():
            consumed.append(json.loads(bucket.get(key))["id"])
            bucket.delete(key)

    def handle(request):
        if not is_completion(request):
            return proxy.forward(request)
        if completed:
            proxy.forward(request)
        process.kill()
        return HANG_UP

    proxy.handle = handle
    process = lake.start("sql", "-c", "ALTER PIPE p REFRESH")
    assert process.wait(TIMEOUT) == -signal.SIGKILL
    proxy.handle = proxy.forward
    consume()
    assert consumed == [1] * completed
    lake.rows("ALTER PIPE p REFRESH; DROP PIPE p")
    consume()
    assert consumed == [1]


def is_completion(request):
    return request.method == "POST" and "uploadId" in request.query


def exported(bucket):
    return [[json.loads(line)["id"] for line in bucket.get(key).splitlines()] for key in bucket.listed()]


def lose_export(lake, bucket, proxy):
    """Leaves a file committed and not completed, and aborts the bucket's uploads as a lifecycle rule would."""
    proxy.handle = lambda request: refusal(403, "AccessDenied") if is_completion(request) else proxy.forward(request)
    assert "AccessDenied" in lake.error("ALTER PIPE p REFRESH")
    proxy.handle = proxy.forward
    assert lake.rows("FROM s") == []
    key = proxy.requests[-1].path.split("/", 2)[2]
    for upload in bucket.s3.list_multipart_uploads(Bucket=bucket.name, Prefix=key)["Uploads"]:
        bucket.s3.abort_multipart_upload(Bucket=bucket.name, Key=key, UploadId=upload["UploadId"])


def failed_jobs(lake):
    return lake.rows("SELECT error_message FROM information_schema.job_history WHERE error_message LIKE '%aborted%'")


@either_server
def test_an_export_whose_upload_is_aborted_after_its_commit_is_written_again(lake, make_proxy, server):
    bucket, proxy = Bucket(server()), make_proxy(server())
    lake.rows(f"{export(bucket, proxy.url, 'JSON')} INSERT INTO t VALUES (1, 'a'); ALTER PIPE p REFRESH")
    lake.rows("INSERT INTO t VALUES (2, 'b')")
    lose_export(lake, bucket, proxy)
    lake.rows("INSERT INTO t VALUES (3, 'c'); ALTER PIPE p REFRESH; ALTER PIPE p REFRESH")
    assert exported(bucket) == [[1], [2, 3]] and len(failed_jobs(lake)) == 1

    lake.rows("INSERT INTO t VALUES (4, 'd')")
    lose_export(lake, bucket, proxy)
    assert lake.rows("DROP PIPE p; SELECT id FROM s") == [(4,)]
    assert bucket.uploads() == []


def test_no_other_consumer_takes_the_rows_of_a_lost_export(lake, bucket, proxy):
    lake.rows(f"{export(bucket, proxy.url, 'JSON')} INSERT INTO t VALUES (1, 'a')")
    lose_export(lake, bucket, proxy)
    assert "feeds pipe" in lake.error("INSERT INTO t VALUES (2, 'b'); CREATE TABLE other AS SELECT id FROM s")
    lake.rows("ALTER PIPE p REFRESH")
    assert len(failed_jobs(lake)) == 1
    assert exported(bucket) == [[1, 2]]


@pytest.mark.parametrize("body", [b"", b'<?xml version="1.0"?>\n  ', refusal(200, "InternalError").body])
def test_the_status_200_does_not_pass_for_a_completed_upload(lake, bucket, proxy, body):
    lake.rows(f"{export(bucket, proxy.url, 'JSON')} INSERT INTO t VALUES (1, 'a')")
    replies = [Reply(200, body)]
    proxy.handle = lambda request: replies.pop() if replies and is_completion(request) else proxy.forward(request)
    lake.run("sql", "-c", "ALTER PIPE p REFRESH", code=int(b"InternalError" not in body))
    lake.rows("ALTER PIPE p REFRESH")
    assert replies == [] and exported(bucket) == [[1]]


def test_an_upload_is_completed_with_the_parts_of_every_page(lake, bucket, proxy):
    lake.rows(f"{export(bucket, proxy.url, 'JSON')} INSERT INTO t SELECT range, repeat('x', 1000000) FROM range(10)")
    page = "<ListPartsResult><IsTruncated>true</IsTruncated>{}<Part><PartNumber>1</PartNumber><ETag>{}</ETag></Part>"
    marker = ""

    def handle(request):
        reply = proxy.forward(request)
        if request.method != "GET" or "part-number-marker" in request.query:
            return reply
        return Reply(
            200,
            (page.format(marker, re.search("<ETag>(.*?)<", reply.body.decode())[1]) + "</ListPartsResult>").encode(),
        )

    proxy.handle = handle
    assert "where the next page starts" in lake.error("ALTER PIPE p REFRESH")
    marker = "<NextPartNumberMarker>1</NextPartNumberMarker>"
    lake.rows("ALTER PIPE p REFRESH")
    assert exported(bucket) == [list(range(10))]


def test_an_archived_object_is_named_and_loads_once_it_is_restored(lake):
    bucket = Bucket(moto())
    bucket.s3.put_object(Bucket=bucket.name, Key="in/a.csv", Body="id\n1\n", StorageClass="GLACIER")
    bucket.put("in/b.csv", "id\n2\n")
    lake.rows(f"{TABLE} {bucket.volume()} CREATE PIPE p AS {COPY}")
    assert "archived, so restore it" in lake.error("ALTER PIPE p REFRESH") and ids(lake) == [2]
    bucket.s3.restore_object(Bucket=bucket.name, Key="in/a.csv", RestoreRequest={"Days": 1})
    lake.rows("ALTER PIPE p REFRESH")
    assert ids(lake) == [1, 2]


def test_an_export_that_fails_leaves_no_upload_and_keeps_its_rows(lake, bucket, proxy):
    lake.rows(f"{export(bucket, proxy.url, 'JSON')} INSERT INTO t VALUES (1, 'a')")
    proxy.handle = lambda request: refusal(403, "AccessDenied") if request.method == "PUT" else proxy.forward(request)
    assert "cannot write s3://" in lake.error("ALTER PIPE p REFRESH")
    assert bucket.listed() == [] and bucket.uploads() == []
    assert lake.rows("SELECT id FROM s") == [(1,)]
