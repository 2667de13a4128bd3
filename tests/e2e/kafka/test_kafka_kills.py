"""Processes are killed while they load a topic or write one."""

import json

import pytest

from support.harness import BINLOG, on_disk
from support.kills import ROWS, Feed, either_table, kill_during
from support.servers.kafka import shared_broker

pytestmark = on_disk


@pytest.fixture
def kafka():
    return shared_broker()


@either_table
def test_a_killed_pipe_loads_every_message_once(lake, kafka, shape):
    feed, topic, sql = Feed(), kafka.topic(3), lake.session().rows
    sql(f"""
        CREATE TABLE t {shape}; CREATE STREAM s ON t;
        CREATE PIPE p BATCH_SIZE_PER_KAFKA_PARTITION = '300'
        AS COPY INTO t FROM read_kafka('{kafka.address}', '{topic}', '', '{kafka.name()}') USING JSON
        ON_ERROR = CONTINUE""")

    def send():
        for partition in range(3):
            kafka.send(topic, [{"id": id, "n": 1} for id in range(feed.count, feed.count + ROWS)] + ["bad"], partition)
            feed.count += ROWS

    kill_during(lake, send, "ALTER PIPE p REFRESH")
    sql("ALTER PIPE p REFRESH")
    assert feed.is_in(sql, "t") and feed.is_in(sql, "s")
    assert sql("SELECT count(*) FROM load_errors('t')") == [(feed.count // ROWS,)]


def test_a_killed_pipe_writes_every_change_once_and_in_order(lake, kafka):
    topic, sql, rounds = kafka.topic(3), lake.session().rows, []
    sql(f"""
        CREATE STORAGE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{kafka.address}';
        CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH ({BINLOG}); CREATE STREAM s ON t;
        CREATE PIPE p AS COPY INTO KAFKA k TOPIC '{topic}' FROM s USING DEBEZIUM_JSON""")

    def write():
        sql(f"INSERT INTO t SELECT range, {len(rounds)} FROM range({ROWS})")
        rounds.append(len(rounds))

    kill_during(lake, write, "ALTER PIPE p REFRESH")
    sql("ALTER PIPE p REFRESH")
    # Of the aborted messages too, dropping whatever is not past the last position of its partition leaves each once.
    for isolation in ["read_uncommitted", "read_committed"]:
        reached, values = {}, {id: [] for id in range(ROWS)}
        for message in kafka.read(topic, isolation):
            position = tuple(int(value) for _, value in message.headers())
            if isolation == "read_committed" or position > reached.get(message.partition(), ()):
                reached[message.partition()] = position
                row = json.loads(message.value())["after"]
                values[row["id"]].append(row["n"])
        assert values == dict.fromkeys(range(ROWS), rounds)
    sql(f"CREATE TABLE u (id INT PRIMARY KEY, n INT); COPY INTO u FROM KAFKA k TOPIC '{topic}' USING DEBEZIUM_JSON")
    assert sql("FROM u ORDER BY id") == sql("FROM t ORDER BY id")
