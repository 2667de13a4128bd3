"""The errors that Kafka's protocol calls retriable, as librdkafka's mock cluster gives them on loopback."""

import contextlib
import json
from ctypes import CDLL, c_char_p, c_int, c_size_t, c_void_p

import pytest
from confluent_kafka import KafkaError, Producer

from support.harness import BINLOG, ROOT, TIMEOUT
from support.limits import limit

PRODUCE, FETCH, LIST_OFFSETS = 0, 1, 2
ELECTION = [
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.KAFKA_STORAGE_ERROR,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.REQUEST_TIMED_OUT,
]


class MockCluster:
    """The Python client cannot plant errors, so this calls the library itself."""

    def __init__(self):
        self.library = CDLL(ROOT / ".env/tools/lib/librdkafka.so")
        config = self.call("conf_new")
        self.call("conf_set", config, b"log_level", b"0", None, c_size_t(0))
        self.client = self.call("new", 0, config, None, c_size_t(0))
        self.cluster = self.call("mock_cluster_new", self.client, 1)
        self.address = c_char_p(self.call("mock_cluster_bootstraps", self.cluster).value).value.decode()
        self.call("mock_topic_create", self.cluster, b"x", 1, 1)

    def call(self, name, *arguments):
        function = self.library[f"rd_kafka_{name}"]
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def refuse(self, request, errors):
        """The next requests of this kind get these errors, one each."""
        codes = (c_int * len(errors))(*errors)
        self.call("mock_push_request_errors_array", self.cluster, request, c_size_t(len(errors)), codes)

    def close(self):
        self.call("mock_cluster_destroy", self.cluster)
        self.call("destroy", self.client)


@pytest.fixture
def cluster(lake):
    with contextlib.closing(MockCluster()) as cluster:
        lake.rows(f"""CREATE TABLE t (id INT) WITH ({BINLOG});
            CREATE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{cluster.address}' RETRY_BACKOFF_MS = '10'""")
        yield cluster


COPY = "COPY INTO t FROM KAFKA k TOPIC 'x' USING JSON"


def send(cluster, numbers):
    producer = Producer({"bootstrap.servers": cluster.address, "log_level": 0})
    for number in numbers:
        producer.produce("x", json.dumps({"id": number}))
    assert producer.flush(TIMEOUT) == 0


def test_a_load_waits_for_a_new_leader(lake, cluster):
    send(cluster, [1, 2])
    cluster.refuse(LIST_OFFSETS, ELECTION)
    cluster.refuse(FETCH, [KafkaError.NOT_LEADER_FOR_PARTITION])
    assert lake.rows(f"{COPY}; FROM t")[1:] == [(1,), (2,)]


@pytest.mark.parametrize("error", [KafkaError.OFFSET_OUT_OF_RANGE, KafkaError.TOPIC_AUTHORIZATION_FAILED])
def test_a_fetch_that_is_refused_skips_nothing(lake, cluster, error):
    send(cluster, [1, 2])
    cluster.refuse(FETCH, [error])
    assert "cannot read kafka://x/0" in lake.error(COPY)
    assert lake.rows(f"{COPY}; FROM t")[1:] == [(1,), (2,)]


def test_changes_wait_for_enough_replicas_and_are_written_once(lake, cluster):
    cluster.refuse(PRODUCE, [KafkaError.NOT_ENOUGH_REPLICAS, KafkaError.REQUEST_TIMED_OUT])
    lake.rows("""CREATE STREAM s ON t; INSERT INTO t VALUES (1), (2);
        CREATE PIPE p AS COPY INTO KAFKA k TOPIC 'x' FROM s USING JSON; ALTER PIPE p REFRESH""")
    assert lake.rows("SELECT id FROM KAFKA k TOPIC 'x' USING JSON") == [(1,), (2,)]


def test_a_topic_has_a_name_up_to_the_limit(lake, cluster):
    name = "n" * limit("Name of a Kafka topic")
    assert f"up to {len(name)} letters" in lake.error(f"FROM KAFKA k TOPIC '{name}n'")
    cluster.call("mock_topic_create", cluster.cluster, name.encode(), 1, 1)
    assert lake.rows(f"FROM KAFKA k TOPIC '{name}'") == []


def test_a_change_past_the_limit_is_never_skipped(lake, cluster):
    size = limit("A change that is written to Kafka")
    lake.rows(f"""CREATE TABLE wide (text STRING) WITH ({BINLOG}); CREATE STREAM s ON wide;
        CREATE PIPE p AS COPY INTO KAFKA k TOPIC 'x' FROM s USING JSON;
        INSERT INTO wide SELECT repeat('x', {size - 500}); ALTER PIPE p REFRESH;
        INSERT INTO wide SELECT repeat('x', {size})""")
    assert "message.max.bytes" in lake.error("ALTER PIPE p REFRESH")
    lake.rows(f"""CREATE OR REPLACE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{cluster.address}'
        MESSAGE_MAX_BYTES = '{2 * size}'; ALTER PIPE p REFRESH""")
    assert lake.rows("SELECT length(text) FROM KAFKA k TOPIC 'x' USING JSON") == [(size - 500,), (size,)]
