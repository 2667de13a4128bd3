"""Changes that come from a topic, in batches that may hold any few of them."""

import pytest

from support.changes import debezium
from support.harness import BINLOG
from support.servers.kafka import shared_broker


@pytest.fixture
def feed(lake):
    """Makes a pipe of a source in which @ is a topic. The result loads a batch of messages, and returns the table."""
    kafka = shared_broker()
    topic = kafka.topic(1)
    sql = lake.session().rows
    sql(f"CREATE TABLE t (id INT PRIMARY KEY, name STRING) WITH ({BINLOG}); CREATE STREAM s ON TABLE t")

    def load(*messages):
        kafka.send(topic, messages)
        sql("ALTER PIPE p REFRESH")
        assert sql("FROM load_errors('t')") == []
        return sql("FROM t ORDER BY id")

    def create(source):
        call = f"read_kafka('{kafka.address}', '{topic}', '', '{kafka.name()}')"
        sql(f"CREATE PIPE p RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS COPY INTO t FROM {source.replace('@', call)}")
        return load

    return create


@pytest.mark.parametrize(
    ("select", "key", "name"),
    [
        ("*", "id", "name"),
        ("id, trim(name) AS name", "id", "name"),
        ("k::INT AS id, trim(first) AS name", "k", "first"),
        ("k, first", "k", "first"),
    ],
)
def test_a_batch_of_nothing_but_tombstones_deletes_through_a_select(feed, select, key, name):
    load = feed(f"(SELECT {select} FROM @ USING JSON)")
    assert load(*({key: id, name: "a"} for id in range(1, 5)), ("4", None)) == [(1, "a"), (2, "a"), (3, "a")]
    assert load(({key: 1}, None), ("2", None)) == [(3, "a")]


def test_a_batch_of_deletes_that_have_only_keys_suits_a_select(feed):
    load = feed("(SELECT id, upper(name) AS name FROM @ USING DEBEZIUM_JSON)")
    assert load(*(debezium("c", after={"id": id, "name": "a"}) for id in (1, 2))) == [(1, "A"), (2, "A")]
    assert load(debezium("d", {"id": 1})) == [(2, "A")]
    assert load(({"id": 1}, None)) == [(2, "A")]


def test_an_unavailable_value_stays_while_the_table_evolves(lake, feed):
    load = feed("@ USING DEBEZIUM_JSON SCHEMA_EVOLUTION = true")
    load(debezium("c", after={"id": 1, "name": "large"}))
    left = "__debezium_unavailable_value"
    assert load(debezium("u", after={"id": 1, "name": left, "n": 5, "later": left})) == [(1, "large", 5)]
    assert lake.rows("SELECT name, n FROM s") == [("large", None), ("large", None), ("large", 5)]
