"""A partition waits at a message that it cannot apply, and at messages that are gone."""

import json

import pytest

from support.harness import on_both_catalogs, reuses_processes, wait_until
from support.servers.kafka import described, shared_broker

pytestmark = reuses_processes

BIG = 3_000_000_000
SOURCES = {"plain": "{}", "query": "(SELECT id, n FROM {})"}


@pytest.fixture
def kafka():
    return shared_broker()


@pytest.fixture
def topic(lake, kafka):
    lake.rows(f"""CREATE TABLE t (id INT PRIMARY KEY, n INT);
        CREATE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{kafka.address}'""")
    return kafka.topic(2)


def pipe(lake, topic, options="", rest="", way="plain"):
    source = SOURCES[way].format(f"KAFKA k TOPIC '{topic}' USING JSON")
    lake.rows(f"CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = '0.05' {options} AS COPY INTO t FROM {source} {rest}")


def row(id, n=0, **more):
    return json.dumps({"id": id, "n": n, **more})


def count(lake):
    return lake.value("SELECT count(*) FROM t")


def problems(lake):
    return lake.records("FROM information_schema.problems")


def send_with_a_bad_one(kafka, topic):
    kafka.send(topic, [*map(row, range(700)), row(700, BIG), *map(row, range(701, 1000)), row(700, 5)])
    kafka.send(topic, map(row, range(1000, 1100)), 1)


@on_both_catalogs
@pytest.mark.parametrize("way", SOURCES)
def test_a_partition_loads_up_to_a_bad_message_while_the_others_go_on(lake, kafka, topic, way):
    send_with_a_bad_one(kafka, topic)
    pipe(lake, topic, way=way)
    error = lake.error("ALTER PIPE p REFRESH")
    assert f"kafka://{topic}/0 offset 700" in error and "SKIP" in error
    assert (count(lake), described(lake)["pipe_status"], len(problems(lake))) == (800, "BLOCKED", 1)
    kafka.send(topic, [row(2000)], 1)
    lake.error("ALTER PIPE p REFRESH")
    assert (count(lake), lake.rows("FROM load_errors('t')")) == (801, [])
    lake.rows("ALTER PIPE p SKIP")
    assert (described(lake)["pipe_status"], problems(lake)) == ("RUNNING", [])
    assert lake.rows("SELECT line, raw FROM load_errors('t')") == [(700, row(700, BIG))]
    assert lake.rows("ALTER PIPE p REFRESH; SELECT count(*), sum(n) FROM t") == [(1101, 5)]


def test_a_server_goes_on_once_the_table_is_altered(lake, kafka, topic):
    send_with_a_bad_one(kafka, topic)
    pipe(lake, topic)
    lake.serve()
    wait_until(lambda: described(lake)["pipe_status"] == "BLOCKED")
    lake.rows("ALTER TABLE t ALTER n TYPE BIGINT")
    wait_until(lambda: count(lake) == 1100 and described(lake)["pipe_status"] == "RUNNING")
    assert lake.rows("SELECT n FROM t WHERE id = 700; FROM load_errors('t')") == [(5,)]


def test_each_partition_has_its_own_block(lake, kafka, topic):
    for partition in 0, 1:
        kafka.send(topic, ["{", row(partition)], partition)
    pipe(lake, topic)
    lake.error("ALTER PIPE p REFRESH")
    assert len(problems(lake)) == 2
    lake.rows(f"ALTER PIPE p SKIP 'kafka://{topic}/1'")
    assert f"{topic}/0" in lake.error("ALTER PIPE p REFRESH")
    assert lake.rows("SELECT id FROM t") == [(1,)]


@pytest.mark.parametrize(
    ("options", "rest"), [("MAX_SKIP_BATCH_COUNT_ON_ERROR = '5'", ""), ("", "ON_ERROR = CONTINUE")]
)
def test_a_user_can_choose_that_bad_messages_are_passed(lake, kafka, topic, options, rest):
    send_with_a_bad_one(kafka, topic)
    pipe(lake, topic, options, rest)
    assert lake.rows("ALTER PIPE p REFRESH; SELECT count(*) FROM t; SELECT line FROM load_errors('t')") == [
        (1100,),
        (700,),
    ]
    assert str(BIG) in problems(lake)[0]["message"]


def test_the_message_for_which_a_commit_is_refused_is_found(lake, kafka, topic):
    lake.rows("ALTER TABLE t SET ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum')")
    kafka.send(topic, [row(0, 500_000_000)] * 7)
    kafka.send(topic, [row(1, 1)], 1)
    pipe(lake, topic)
    error = lake.error("ALTER PIPE p REFRESH")
    assert "offset 4" in error and "overflow" in error
    assert lake.rows("FROM t ORDER BY id") == [(0, 2_000_000_000), (1, 1)]


def test_a_partition_waits_before_an_update_whose_second_half_is_bad(lake, kafka, topic):
    kafka.send(topic, [row(1), row(1, _change_action="-U"), row(2, BIG, _change_action="+U")])
    pipe(lake, topic)
    assert str(BIG) in lake.error("ALTER PIPE p REFRESH")
    assert lake.rows("FROM t") == [(1, 0)]
    assert lake.rows("ALTER TABLE t ALTER n TYPE BIGINT; ALTER PIPE p REFRESH; FROM t") == [(2, BIG)]


@pytest.mark.parametrize("loss", ["expired", "replaced"])
def test_messages_that_are_gone_block_until_the_loss_is_accepted(lake, kafka, topic, loss):
    kafka.send(topic, [row(0)])
    pipe(lake, topic)
    lake.rows("ALTER PIPE p REFRESH")
    kafka.send(topic, [row(1)])
    if loss == "expired":
        kafka.trim(topic, 2)
    else:
        kafka.delete(topic)
        kafka.topic(2, topic)
    kafka.send(topic, [row(2)])
    kafka.send(topic, [row(3)], 1)
    for _ in range(2):
        assert "deleted" in lake.error("ALTER PIPE p REFRESH")
    assert lake.rows("SELECT id FROM t ORDER BY id") == [(0,), (3,)][: 2 if loss == "expired" else 1]
    assert lake.rows("ALTER PIPE p SKIP; ALTER PIPE p REFRESH; SELECT id FROM t ORDER BY id") == [(0,), (2,), (3,)]
    assert (problems(lake), lake.value("SELECT count(*) FROM load_errors('t')")) == ([], 1)


def test_a_loss_that_a_pipe_passes_is_a_problem_until_it_is_dismissed(lake, kafka, topic):
    pipe(lake, topic, rest="ON_ERROR = CONTINUE")
    kafka.send(topic, [row(0), row(1)])
    kafka.trim(topic, 1)
    assert lake.rows("ALTER PIPE p REFRESH; SELECT id FROM t") == [(1,)]
    assert "deleted before" in problems(lake)[0]["message"]
    assert lake.rows("CALL dismiss_errors('t'); FROM information_schema.problems") == []
