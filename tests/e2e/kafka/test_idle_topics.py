"""A server's pipes on topics share their clients, and one look at the brokers."""

import contextlib
import time
from pathlib import Path

from support.harness import wait_until
from support.servers.kafka import ids, shared_broker

# Long enough for a pipe to have found nothing, and then only to have looked.
QUIET_SECONDS = 3.2


def pipe(kafka, name, topic):
    source = f"read_kafka('{kafka.address}', '{topic}', '', '{kafka.name()}', '', '', '', '', 'raw', 'raw', 0, MAP())"
    return f"CREATE PIPE {name} RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS COPY INTO t FROM {source} USING JSON;"


def test_threads_do_not_grow_with_the_pipes(lake):
    kafka, count = shared_broker(), 40
    server, sql = lake.serve(), lake.session().rows
    topics = [kafka.topic() for _ in range(4)]
    sql("CREATE TABLE t (id INT);" + "".join(pipe(kafka, f"p{n}", topics[n % len(topics)]) for n in range(count)))
    for wave in (1, 2):
        for topic in topics:
            kafka.send(topic, ids([wave]))
        wait_until(lambda wave=wave: sql("SELECT count(*), sum(id) FROM t") == [(wave * count, (2 * wave - 1) * count)])
    names = []
    for task in Path(f"/proc/{server.pid}/task").iterdir():
        # A thread may end after it has been listed.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            names.append((task / "comm").read_text())
    assert 0 < names.count("rdk:main\n") < count / 2


def test_each_kind_of_news_ends_the_quiet(lake):
    kafka, sql = shared_broker(), lake.session().rows
    topic, other = kafka.topic(), kafka.topic()
    sql("CREATE TABLE t (id INT);" + pipe(kafka, "p", topic) + pipe(kafka, "q", other))
    server = lake.serve()

    def arrives(*numbers):
        wait_until(lambda: sql("FROM t ORDER BY id") == [(number,) for number in numbers], 20)
        time.sleep(QUIET_SECONDS)

    kafka.send(topic, ids([1]))
    arrives(1)
    kafka.send(other, ids([2]))
    arrives(1, 2)
    kafka.grow(topic, 2)
    kafka.send(topic, ids([3]), partition=1)
    arrives(1, 2, 3)
    kafka.delete(other)
    wait_until(lambda: "has no topic" in server.log.read_text(), 20)
    kafka.send(topic, ids([4]))
    arrives(1, 2, 3, 4)
