"""Pipes that hear of new objects from SQS, in moto, and from a stand-in for MNS."""

# ruff: noqa: F811

import json
import random
import signal
from urllib.parse import quote_plus

import pytest

from support.harness import TIMEOUT, on_disk, wait_until
from support.kills import NO_KEY, ROWS, Feed, kill_during
from support.servers.alibaba import EXTERNAL_ID, QUEUE, ROLE, Alibaba, oss_event
from support.servers.cloud import (  # noqa: F401
    HANG_UP,
    KEY_ID,
    REGION,
    SECRET,
    Bucket,
    Reply,
    bucket,
    clean_environment,
    make_proxy,
    minio,
    moto,
)

pytestmark = on_disk

COPY = "COPY INTO t FROM VOLUME v USING CSV"
ODD_NAMES = ["t+0+12.csv", "my file.csv", "d=1/x.csv", "50%25.csv"]


class Queue:
    def __init__(self, bucket):
        self.bucket, self.sqs, self.name = bucket, moto().client("sqs"), f"{bucket.name}-events"
        self.url = self.sqs.create_queue(QueueName=self.name, Attributes={"VisibilityTimeout": "2"})["QueueUrl"]
        self.arn = self.attributes()["QueueArn"]

    def attributes(self):
        return self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])["Attributes"]

    def subscribe(self):
        rules = {
            "QueueConfigurations": [{"QueueArn": self.arn, "Events": ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]}]
        }
        self.bucket.s3.put_bucket_notification_configuration(Bucket=self.bucket.name, NotificationConfiguration=rules)

    def send(self, body):
        self.sqs.send_message(QueueUrl=self.url, MessageBody=body if isinstance(body, str) else json.dumps(body))

    def record(self, key, name="ObjectCreated:Put"):
        subject = {"bucket": {"name": self.bucket.name}, "object": {"key": quote_plus(key)}}
        return {"Records": [{"eventName": name, "s3": subject}]}

    def size(self):
        found = self.attributes()
        return int(found["ApproximateNumberOfMessages"]) + int(found["ApproximateNumberOfMessagesNotVisible"])


@pytest.fixture
def queue():
    return Queue(Bucket(moto()))


def create_pipe(lake, queue, endpoint=None, named=None, shape="(id INT)", purge=False):
    lake.rows(f"""CREATE TABLE t {shape}; {queue.bucket.volume(endpoint)}
        CREATE PIPE p INGEST_MODE = 'EVENT_NOTIFICATION' AWS_SQS_QUEUE = '{named or queue.name}'
          AS {COPY} PURGE = {purge}""")


def ids(lake):
    return [id for (id,) in lake.rows("SELECT id FROM t ORDER BY id")]


def action_of(request):
    return request.headers.get("X-Amz-Target", "").removeprefix("AmazonSQS.")


@pytest.mark.parametrize("spelling", ["name", "url", "arn"])
def test_objects_that_are_announced_and_also_listed_load_once(lake, queue, spelling):
    queue.subscribe()
    create_pipe(lake, queue, named=getattr(queue, spelling))
    queue.bucket.put_all({f"in/{name}": f"id\n{id}\n" for id, name in enumerate(ODD_NAMES)})
    assert queue.size() > len(ODD_NAMES)
    lake.rows("ALTER PIPE p REFRESH; ALTER PIPE p REFRESH")
    assert ids(lake) == [0, 1, 2, 3] and queue.size() == 0
    assert lake.rows("SELECT count(*), min(status), max(status) FROM load_history('t')") == [(4, "LOADED", "LOADED")]


def test_events_alone_find_objects_in_a_large_volume_whatever_their_envelope(lake, bucket, make_proxy):
    queue, proxy = Queue(bucket), make_proxy(minio())
    bucket.put_all({f"in/old/{number}.csv": "id\n" for number in range(1001)})
    lake.rows(f"""CREATE TABLE t (id INT); {bucket.volume(proxy.url)}
        CREATE OR REPLACE CONNECTION c TYPE S3 ENDPOINT = '{proxy.url}' QUEUE_ENDPOINT = '{moto().url}'
          ACCESS_KEY = '{KEY_ID}' SECRET_KEY = '{SECRET}';
        CREATE PIPE p AWS_SQS_QUEUE = '{queue.name}' AS {COPY}""")
    lake.serve()
    wait_until(lambda: lake.value("SELECT count(*) FROM load_history('t')") == 1001)

    # From here on, a listing shows what it did before.
    pages = {x.target: proxy.forward(x) for x in proxy.requests if "list-type" in x.query}
    proxy.handle = lambda request: pages.get(request.target) or proxy.forward(request)
    keys = [f"in/{name}" for name in ODD_NAMES]
    bucket.put_all({key: f"id\n{id}\n" for id, key in enumerate(keys)} | {"elsewhere/a.csv": "id\n9\n"})
    bridged = {"bucket": {"name": bucket.name}, "object": {"key": keys[3]}}
    for message in (
        queue.record("elsewhere/a.csv"),
        queue.record(keys[0]),
        {"Type": "Notification", "Message": json.dumps(queue.record(keys[1]))},
        queue.record(keys[2], "s3:ObjectCreated:CompleteMultipartUpload"),
        {"detail-type": "Object Created", "source": "aws.s3", "detail": bridged},
    ):
        queue.send(message)
    wait_until(lambda: queue.size() == 0)
    assert ids(lake) == [0, 1, 2, 3]
    proxy.handle = proxy.forward
    lake.rows("ALTER PIPE p REFRESH")
    assert ids(lake) == [0, 1, 2, 3]


def test_repeated_reordered_lost_and_unreadable_events_change_nothing(lake, queue):
    create_pipe(lake, queue)
    server = lake.serve()
    queue.bucket.put_all({f"in/{id}.csv": f"id\n{id}\n" for id in range(10)})
    messages = [queue.record(f"in/{id}.csv") for id in range(8) for _ in range(3)]
    messages += [queue.record("in/0.csv", "ObjectRemoved:Delete"), queue.record("in/gone.csv")]
    messages += ["not JSON", "[" * 100_000, '{"Records": [7, {"s3": {}}]}', "<a>", "AAAA", {"Event": "s3:TestEvent"}]
    random.Random(3).shuffle(messages)
    for message in messages:
        queue.send(message)
    wait_until(lambda: queue.size() == 0)
    assert ids(lake) == list(range(10))
    queue.bucket.put("in/unannounced.csv", "id\n10\n")
    wait_until(lambda: ids(lake) == list(range(11)))
    server.terminate()
    assert server.wait(TIMEOUT) == 0 and "error" not in server.log.read_text()


def test_a_message_is_acknowledged_only_after_its_commit(lake, queue, make_proxy):
    proxy = make_proxy(moto())
    create_pipe(lake, queue, proxy.url)
    queue.bucket.put("in/a.csv", "id\n1\n")
    queue.send(queue.record("in/a.csv"))
    seen = []

    def kill_at(moment):
        def handle(request):
            if not moment(request):
                return proxy.forward(request)
            seen.append(ids(lake))
            process.kill()
            return HANG_UP

        proxy.handle = handle
        process = lake.start("serve", "--http", "127.0.0.1:0", "--flight", "127.0.0.1:0", "--postgres", "127.0.0.1:0")
        assert process.wait(TIMEOUT) == -signal.SIGKILL

    kill_at(lambda request: request.path.endswith("a.csv"))
    kill_at(lambda request: action_of(request) == "DeleteMessageBatch")
    assert seen == [[], [1]] and queue.size() == 1
    proxy.handle = proxy.forward
    lake.serve()
    wait_until(lambda: queue.size() == 0)
    assert ids(lake) == [1]


@pytest.mark.parametrize("code", ["InternalError", "ReceiptHandleIsInvalid", "AccessDenied"])
def test_an_entry_that_fails_alone_in_a_batch_of_deletes_is_not_overlooked(lake, queue, make_proxy, code):
    proxy = make_proxy(moto())
    create_pipe(lake, queue, proxy.url)
    queue.bucket.put("in/a.csv", "id\n1\n")
    queue.send(queue.record("in/a.csv"))
    deletes = []

    def handle(request):
        if action_of(request) == "DeleteMessageBatch":
            deletes.append(json.loads(request.body)["Entries"])
            if len(deletes) == 1:
                failed = {"Id": deletes[0][0]["Id"], "Code": code, "SenderFault": code != "InternalError"}
                return Reply(200, json.dumps({"Successful": [], "Failed": [failed]}).encode())
        return proxy.forward(request)

    proxy.handle = handle
    done = lake.run("sql", "-c", "ALTER PIPE p REFRESH", code=int(code == "AccessDenied"))
    assert ("cannot delete messages from the SQS queue" in done.stderr) == (code == "AccessDenied")
    assert deletes[1:] == ([deletes[0][:1]] if code == "InternalError" else []) and ids(lake) == [1]


def test_a_missing_queue_is_reported_and_heard_once_it_exists(lake, queue):
    create_pipe(lake, queue)
    queue.sqs.delete_queue(QueueUrl=queue.url)
    server = lake.serve()
    wait_until(lambda: f"cannot find the SQS queue {queue.name}" in server.log.read_text())
    queue = Queue(queue.bucket)
    queue.bucket.put("in/a.csv", "id\n1\n")
    queue.send(queue.record("in/a.csv"))
    wait_until(lambda: queue.size() == 0)
    assert ids(lake) == [1]


class BucketFeed(Feed):
    def __init__(self, bucket):
        super().__init__()
        self.bucket = bucket

    def files(self, how_many=4):
        for _ in range(how_many):
            rows = "".join(f"{id},1\n" for id in range(self.count, self.count + ROWS))
            self.bucket.put(f"in/{self.count:09}.csv", "id,n\n" + rows)
            self.count += ROWS


@pytest.mark.parametrize("mode", ["LIST", "LIST_PURGE", "EVENT_NOTIFICATION"])
def test_a_killed_pipe_loads_every_object_once(lake, request, mode):
    sql, purge = lake.session().rows, mode == "LIST_PURGE"
    if mode == "EVENT_NOTIFICATION":
        queue = request.getfixturevalue("queue")
        queue.subscribe()
        create_pipe(lake, queue, shape=NO_KEY)
        feed = BucketFeed(queue.bucket)
    else:
        queue, feed = None, BucketFeed(request.getfixturevalue("bucket"))
        sql(f"""CREATE TABLE t {NO_KEY}; {feed.bucket.volume()}
            CREATE PIPE p INGEST_MODE = '{mode}' AS {COPY} PURGE = {purge}""")

    def ledger_matches_table():
        assert sql("SELECT (SELECT sum(n) FROM t) = sum(rows_loaded) FROM load_history('t')") == [(True,)]

    kill_during(lake, feed.files, "ALTER PIPE p REFRESH", ledger_matches_table)
    wait_until(lambda: (sql("ALTER PIPE p REFRESH"), not queue or queue.size() == 0)[1])
    assert feed.is_in(sql, "t")
    assert len(feed.bucket.listed()) == (0 if purge else feed.count // ROWS)


@pytest.mark.parametrize("role", ["", f"ROLE_ARN = '{ROLE}' EXTERNAL_ID = '{EXTERNAL_ID}'"], ids=["keys", "role"])
def test_a_singdata_script_runs_on_oss_and_mns(lake, bucket, make_proxy, role):
    cloud = make_proxy(minio(), Alibaba)
    bucket.put("orders/first.csv", "id,amount\n1,9.50\n")
    lake.rows(f"""
        CREATE STORAGE CONNECTION IF NOT EXISTS oss_conn
            TYPE oss
            ENDPOINT = '{cloud.url}'
            ACCESS_ID = '{KEY_ID}'
            ACCESS_KEY = '{SECRET}' {role};
        CREATE EXTERNAL VOLUME orders_vol
            LOCATION 'oss://{bucket.name}/orders/'
            USING CONNECTION oss_conn
            DIRECTORY = (ENABLE = TRUE, AUTO_REFRESH = TRUE)
            RECURSIVE = TRUE;
        ALTER VOLUME orders_vol REFRESH;
        CREATE TABLE IF NOT EXISTS t (id INT, amount DECIMAL(10, 2));
        COPY INTO t FROM VOLUME orders_vol (id INT, amount DECIMAL(10, 2)) USING CSV OPTIONS ('header' = 'true');
        CREATE PIPE orders_pipe
            VIRTUAL_CLUSTER = 'DEFAULT'
            INGEST_MODE = 'EVENT_NOTIFICATION'
            ALICLOUD_MNS_QUEUE = '{QUEUE}'
        AS COPY INTO t FROM VOLUME orders_vol USING CSV OPTIONS ('header' = 'true');
        ALTER PIPE orders_pipe SET PIPE_EXECUTION_PAUSED = true;""")
    assert dict(lake.rows("DESC PIPE EXTENDED orders_pipe"))["pipe_status"] == "PAUSED"
    for id, name in enumerate(ODD_NAMES, 2):
        cloud.send(oss_event(bucket.name, f"orders/{name}", "ObjectCreated:UploadPart"))
        bucket.put(f"orders/{name}", f"id,amount\n{id},1\n")
        cloud.send(oss_event(bucket.name, f"orders/{name}"))
    cloud.send("<not> & an event")
    at_acknowledgement = []

    def handle(request):
        if request.method == "DELETE" and not at_acknowledgement:
            at_acknowledgement.append(ids(lake))
        return cloud.route(request)

    cloud.handle = handle
    server = lake.serve()
    lake.rows("ALTER PIPE orders_pipe SET PIPE_EXECUTION_PAUSED = false")
    wait_until(lambda: not cloud.messages)
    assert at_acknowledgement[0] == ids(lake) == [1, 2, 3, 4, 5]
    history = lake.rows("SELECT file_path, status FROM load_history('main.t') ORDER BY 1")
    assert history == sorted((f"oss://{bucket.name}/orders/{name}", "LOADED") for name in ["first.csv", *ODD_NAMES])
    server.terminate()
    assert server.wait(TIMEOUT) == 0 and "error" not in server.log.read_text()


def test_a_missing_mns_queue_is_named(lake, bucket, make_proxy):
    cloud = make_proxy(minio(), Alibaba)
    message = lake.error(f"""
        CREATE CONNECTION c TYPE OSS ENDPOINT = '{bucket.server.url}' ACCESS_ID = '{KEY_ID}' ACCESS_KEY = '{SECRET}';
        CREATE VOLUME v LOCATION 'oss://{bucket.name}/in' USING CONNECTION c; CREATE TABLE t (id INT);
        CREATE PIPE p ALICLOUD_MNS_QUEUE = '{cloud.url}/queues/other' AS {COPY}; ALTER PIPE p REFRESH""")
    assert "cannot receive from the MNS queue other" in message and "QueueNotExist" in message
