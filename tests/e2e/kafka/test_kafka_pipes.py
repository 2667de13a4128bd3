"""Pipes that load a topic: where they start, their batches, their lag, and what they do with trouble."""

import base64
import json
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from confluent_kafka import Producer

from support.harness import BINLOG, PASSING, TIMEOUT, on_both_catalogs, reuses_processes, wait_until
from support.servers.kafka import described, ids, latency, shared_broker

pytestmark = reuses_processes

FAST = "BATCH_INTERVAL_IN_SECONDS = '0.05'"


class Pipeline:
    """A topic, a table `t` and a pipe `p` from one to the other."""

    def __init__(self, lake, kafka):
        self.lake, self.kafka, self.group = lake, kafka, kafka.name()
        self.topic, self.address = kafka.topic(2), kafka.address
        self.sql = lake.session().rows
        self.sql("CREATE TABLE t (id BIGINT)")

    def source(self, settings=""):
        call = f"'{self.address}', '{self.topic}', '', '{self.group}', '', '', '', '', 'raw', 'raw', 0, MAP({settings})"
        return f"read_kafka({call})"

    def create(self, options="", copy_options="", settings="", way="json"):
        source = {
            "json": f"{self.source(settings)} USING JSON",
            "raw": f"(SELECT parse_json(value::string)['id']::bigint AS id FROM {self.source(settings)})",
            "select": f"(SELECT id::bigint AS id FROM {self.source(settings)} USING JSON)",
        }[way]
        self.sql(f"CREATE PIPE p {options} AS COPY INTO t FROM {source} {copy_options}")

    def send(self, numbers, partition=0, **details):
        self.kafka.send(self.topic, ids(numbers), partition, **details)

    def loaded(self):
        return [id for (id,) in self.sql("SELECT id FROM t ORDER BY id")]

    def refresh(self):
        self.sql("ALTER PIPE p REFRESH")
        return self.loaded()

    def errors(self):
        return self.lake.records("FROM load_errors('t') ORDER BY line")

    def jobs(self):
        return self.sql("""SELECT status, rows_produced FROM information_schema.job_history
            WHERE query_tag = 'pipe.moulin.main.p' ORDER BY start_time, end_time""")


@pytest.fixture
def kafka():
    return shared_broker()


@pytest.fixture
def line(lake, kafka):
    return Pipeline(lake, kafka)


every_way = pytest.mark.parametrize("way", ["json", "raw", "select"])


def test_a_singdata_script_runs_under_a_server(lake, kafka):
    topic = kafka.topic(2)
    lake.rows(f"""
        CREATE TABLE orders (id STRING, amount DECIMAL(10, 2), at_offset BIGINT, kafka_ts TIMESTAMP);
        CREATE PIPE p VIRTUAL_CLUSTER = 'DEFAULT' BATCH_INTERVAL_IN_SECONDS = '1' BATCH_SIZE_PER_KAFKA_PARTITION = 500
            COPY_JOB_HINT = '{{"cz.sql.split.kafka.strategy":"size","cz.mapper.kafka.message.size":"200000"}}'
        AS COPY INTO orders FROM (
            SELECT j['id']::STRING AS id, j['amount']::DECIMAL(10,2), offset, CAST(`timestamp` AS TIMESTAMP)
            FROM (SELECT `timestamp`, offset, parse_json(value::string) AS j
                FROM read_kafka('{kafka.address}', '{topic}', '', 'orders_group', '', '', '', '',
                    'raw', 'raw', 0, map())))""")
    lake.serve()
    kafka.send(topic, [{"id": 'é "1"', "amount": 12.5}], 1, timestamp=1_700_000_000_000)
    assert wait_until(lambda: lake.rows("FROM orders")) == [('é "1"', "12.50", 0, "2023-11-14T22:13:20")]
    wait_until(lambda: kafka.group("orders_group") == {0: 0, 1: 1})
    assert described(lake)["input_name"] == f"kafka:{topic}"


@pytest.mark.parametrize(
    ("reset", "group_offset", "settings", "expected"),
    [
        ("none", None, "", [1, 2, 3, 4]),
        ("none", None, "'kafka.auto.offset.reset', 'latest'", [4]),
        ("none", 2, "'kafka.auto.offset.reset', 'latest'", [2, 3, 4]),
        ("valid", 2, "", [2, 3, 4]),
        ("valid", 0, "", [1, 2, 3, 4]),
        ("earliest", 2, "", [1, 2, 3, 4]),
        ("latest", 2, "", [4]),
        ("1700000002500", 2, "", [3, 4]),
        ("1800000000000", 2, "", [4]),
    ],
)
def test_a_pipe_starts_where_its_reset_says(line, kafka, reset, group_offset, settings, expected):
    for number in range(4):
        line.send([number], timestamp=1_700_000_000_000 + 1000 * number)
    kafka.trim(line.topic, 1)
    if group_offset is not None:
        kafka.set_group(line.group, line.topic, {0: group_offset})
    line.create(f"RESET_KAFKA_GROUP_OFFSETS = '{reset}'", settings=settings)
    line.send([4], timestamp=1)
    assert line.refresh() == line.refresh() == expected
    assert line.errors() == []
    assert kafka.group(line.group) == {0: 5, 1: 0}


@on_both_catalogs
def test_a_pipe_that_is_created_again_goes_on_unless_it_is_reset(line):
    line.send([0])
    line.create()
    line.refresh()
    line.sql("DROP PIPE p")
    line.send([1])
    line.create()
    assert line.refresh() == [0, 1]
    line.sql("DROP PIPE p")
    line.create("RESET_KAFKA_GROUP_OFFSETS = 'earliest'")
    assert line.refresh() == [0, 0, 1, 1]


def test_messages_that_the_group_delivers_again_are_not_loaded_again(line, kafka):
    line.send(range(10))
    line.create()
    line.refresh()
    # As the brokers would have it after a crash between the commit and its acknowledgement.
    kafka.set_group(line.group, line.topic, {0: 0, 1: 0})
    line.lake.rows("ALTER PIPE p REFRESH")
    assert line.loaded() == list(range(10))
    assert kafka.group(line.group) == {0: 10, 1: 0}


def test_a_pipe_resumes_with_no_replay_after_its_tables_history_is_gone(line, lake, kafka):
    line.sql("DROP TABLE t")
    line.sql("""CREATE TABLE t (id BIGINT)
        WITH ('snapshot.keep.duration' = '0', 'snapshot.keep.min-count' = '1')""")
    line.create("RESET_KAFKA_GROUP_OFFSETS = 'earliest'")
    for number in range(3):
        line.send([number])
        line.refresh()
    line.sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    line.send([3])
    line.sql("OPTIMIZE t; VACUUM t")
    assert len(lake.iceberg().load_table("main.t").snapshots()) == 1
    kafka.set_group(line.group, line.topic, {0: 0, 1: 0})
    line.sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    lake.serve()
    wait_until(lambda: 3 in line.loaded())
    assert line.loaded() == [0, 1, 2, 3]


def test_a_batch_takes_so_many_messages_of_each_partition(line):
    line.send(range(7))
    line.send(range(7, 11), partition=1)
    line.create("BATCH_SIZE_PER_KAFKA_PARTITION = '3'")
    assert line.refresh() == list(range(11))
    assert sorted(rows for _, rows in line.jobs()) == [1, 4, 6]


def test_a_batch_is_bounded_by_memory(line, lake, kafka):
    kafka.send(line.topic, [{"id": 1, "pad": "x" * 100_000}] * 400)
    line.create(way="raw")
    lake.run("--memory", "64MB", "--threads", "2", "sql", "-c", "ALTER PIPE p REFRESH")
    assert len(line.loaded()) == 400 and max(rows for _, rows in line.jobs()) < 100


def test_lag_is_shown_for_each_partition(line, lake):
    line.create()
    assert latency(lake) == {"lags": {"0": 0, "1": 0}, "lastConsumeTimestamp": -1, "offsetLag": 0, "timeLag": -1}
    line.send([0], timestamp=1_700_000_000_000)
    line.refresh()
    caught_up = {"lags": {"0": 0, "1": 0}, "lastConsumeTimestamp": 1_700_000_000_000, "offsetLag": 0, "timeLag": 0}
    assert latency(lake) == caught_up
    line.send([1, 2])
    line.send([3], partition=1)
    behind = latency(lake)
    assert (behind["lags"], behind["offsetLag"]) == ({"0": 2, "1": 1}, 3) and behind["timeLag"] > 10**9


def test_lag_is_a_metric_unless_the_brokers_are_away(line, lake, kafka):
    def lags():
        response = requests.get(f"http://127.0.0.1:{server.port}/metrics", timeout=TIMEOUT)
        assert response.ok
        return [sample for sample in response.text.splitlines() if sample.startswith("moulin_pipe_lag")]

    line.address = kafka.relay.address
    line.create()
    line.sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    line.send([1, 2, 3])
    server = lake.serve()
    assert wait_until(lags) == ['moulin_pipe_lag_messages{db="main",pipe="p"} 3']
    with kafka.relay.outage():
        assert lags() == []


def test_only_committed_transactions_load_and_their_markers_leave_no_lag(line, lake, kafka):
    producer = Producer(kafka.settings() | {"transactional.id": kafka.name()})
    producer.init_transactions()

    def begin(number):
        producer.begin_transaction()
        producer.produce(line.topic, json.dumps({"id": number}), partition=0)
        producer.flush()

    def marked(count):
        return wait_until(lambda: latency(lake)["offsetLag"] == count)

    line.create()
    begin(1)
    producer.commit_transaction()
    marked(2)
    assert line.refresh() == [1] and latency(lake)["offsetLag"] == 0
    begin(2)
    producer.abort_transaction()
    marked(2)
    assert line.refresh() == [1] and latency(lake)["offsetLag"] == 0
    begin(3)
    line.send([4])
    assert line.refresh() == [1]
    producer.commit_transaction()
    marked(3)
    assert line.refresh() == [1, 3, 4] and latency(lake)["offsetLag"] == 0
    assert len(line.jobs()) == 2 and line.errors() == []


def test_the_gaps_of_a_compacted_topic_are_no_loss(line, lake, kafka):
    line.topic = kafka.topic(cleanup_policy="compact", segment_ms=1, min_cleanable_dirty_ratio=0)
    line.create("BATCH_SIZE_PER_KAFKA_PARTITION = '1'")
    for number, key in enumerate("abbbcb"):
        kafka.send(line.topic, [(key, {"id": number})], timestamp=1000 * (number + 1))
    wait_until(lambda: [message.offset() for message in kafka.read(line.topic)] == [0, 3, 4, 5])
    assert line.refresh() == [0, 3, 4, 5]
    assert line.errors() == [] and latency(lake)["offsetLag"] == 0


def test_a_running_pipe_takes_a_new_partition_from_its_start(line, lake, kafka):
    line.create(f"{FAST} RESET_KAFKA_GROUP_OFFSETS = 'latest'")
    lake.serve()
    line.send([0])
    wait_until(line.loaded)
    kafka.grow(line.topic, 3)
    line.send([1, 2], partition=2)
    wait_until(lambda: line.loaded() == [0, 1, 2])


def test_a_pipe_waits_for_its_topic(line, lake, kafka):
    line.topic = kafka.name()
    line.create(f"{FAST} RESET_KAFKA_GROUP_OFFSETS = 'latest' MAX_SKIP_BATCH_COUNT_ON_ERROR = '0'")
    assert "has no topic" in lake.error("ALTER PIPE p REFRESH") and "has no topic" in latency(lake)["error"]
    lake.serve()
    kafka.topic(name=line.topic)
    line.send([0])
    wait_until(line.loaded)


def test_messages_lost_to_retention_are_reported(line, lake, kafka):
    line.create("MAX_SKIP_BATCH_COUNT_ON_ERROR = '0'")
    line.send(range(5))
    kafka.trim(line.topic, 3)
    assert line.refresh() == []
    assert "offsets 0 to 2 were deleted before they were loaded" in described(lake)["invalid_reason"]
    line.sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    assert line.refresh() == [3, 4]
    assert [(error["file_path"], error["line"]) for error in line.errors()] == [(f"kafka://{line.topic}/0", 0)]


def test_a_topic_that_is_created_again_is_reported_and_loaded_from_its_start(line, kafka):
    line.create(PASSING)
    line.send([0, 1])
    line.refresh()
    kafka.delete(line.topic)
    kafka.topic(name=line.topic)
    line.send([2, 3, 4])
    assert line.refresh() == [0, 1, 2, 3, 4]
    assert ["deleted and created again" in error["error"] for error in line.errors()] == [True]


@every_way
@on_both_catalogs
def test_messages_that_are_passed_stay_whole_in_load_errors(line, kafka, way):
    sent = [(b"k\xff&=", b'{"id": []}'), (None, b'{"id": "x"}'), (b"", b"\xff\x00")]
    kafka.send(line.topic, sent, timestamp=7, headers={"h": b"v 1"})
    line.send([10], partition=1)
    line.create(PASSING, way=way)
    assert line.refresh() == [10]
    kept = []
    for offset, error in enumerate(line.errors()):
        url = urlsplit(error["file_path"])
        parts = dict(parse_qsl(url.query, keep_blank_values=True, encoding="latin-1"))
        assert (url.netloc, url.path, error["line"]) == (line.topic, "/0", offset)
        assert (parts["timestamp"], parts["header.h"]) == ("7", "v 1")
        value = base64.b64decode(error["raw"]) if parts.get("value") == "base64" else error["raw"].encode()
        kept.append((parts["key"].encode("latin-1") if "key" in parts else None, value))
    assert kept == sent
    line.send([3])
    assert line.refresh() == [3, 10]
    assert [status for status, _ in line.jobs()] == ["FAILED", "SUCCEED"]


@pytest.mark.parametrize("size", [2, 10])
def test_only_a_bad_message_is_passed_whatever_the_size_of_its_run(line, size):
    line.send([0, 1, 2, "x", 4, 5])
    line.create(f"""{PASSING} COPY_JOB_HINT = '{{"cz.mapper.kafka.message.size": "{size}"}}'""")
    assert line.refresh() == [0, 1, 2, 4, 5]
    assert [error["line"] for error in line.errors()] == [3]


@every_way
def test_continuing_on_errors_skips_only_the_bad_messages(line, lake, kafka, way):
    bad = {3: b"{", 700: b'{"id": "x"}', 701: b"\xff", 2999: b'{"id": [1]}'}
    kafka.send(line.topic, [bad.get(number, {"id": number}) for number in range(3000)])
    line.create("MAX_SKIP_BATCH_COUNT_ON_ERROR = '0'", "ON_ERROR = CONTINUE", way=way)
    assert line.refresh() == [number for number in range(3000) if number not in bad]
    assert {error["line"]: error["raw"] for error in line.errors()} == {
        offset: "/w==" if offset == 701 else value.decode() for offset, value in bad.items()
    }
    assert described(lake)["pipe_status"] == "RUNNING"


def test_changes_keep_their_order_around_bad_messages(line, kafka):
    kafka.send(line.topic, [{"id": 1, "n": "x" if n % 7 == 3 else n} for n in range(100)])
    line.sql(f"""
        CREATE TABLE u (id INT PRIMARY KEY, n INT) WITH ({BINLOG}); CREATE STREAM s ON u;
        CREATE PIPE p COPY_JOB_HINT = '{{"cz.mapper.kafka.message.size": "30"}}'
        AS COPY INTO u FROM (SELECT id, n::int AS n FROM {line.source()} USING JSON) ON_ERROR = CONTINUE;
        ALTER PIPE p REFRESH""")
    assert line.sql("SELECT n FROM u$change") == [(n,) for n in range(100) if n % 7 != 3]


def test_a_pipe_stops_after_so_many_failed_batches_in_a_row(line, lake):
    line.send(["x", 1, "x", "x", 4])
    line.create("BATCH_SIZE_PER_KAFKA_PARTITION = '1' MAX_SKIP_BATCH_COUNT_ON_ERROR = '2'")
    assert line.refresh() == [1]
    pipe = described(lake)
    assert pipe["pipe_status"] == "INVALID" and "offset 3" in pipe["invalid_reason"]
    line.sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false")
    assert line.refresh() == [1, 4]
    assert [error["line"] for error in line.errors()] == [0, 2, 3]


def test_a_select_loads_each_message_whatever_else_is_in_its_batch(line, kafka):
    line.sql(f"""
        CREATE TABLE u (id INT PRIMARY KEY, name STRING, n INT);
        CREATE PIPE p {PASSING}
        AS COPY INTO u FROM (SELECT id, upper(name) AS name, n * 2 AS n FROM {line.source()} USING JSON)""")
    messages = [{"id": 1, "name": "a", "n": 1}, {"id": 2, "n": 2, "unused": 0}, {"id": 3}]
    for message in [*messages, ({"id": 1}, None), ("3", None), "{"]:
        kafka.send(line.topic, [message])
        line.refresh()
    assert line.sql("FROM u") == [(2, None, 4)]
    assert line.sql("SELECT line FROM load_errors('u')") == [(5,)]


@pytest.mark.parametrize("declared", ["", "(number INT)"])
def test_a_tombstone_whose_key_a_select_computes_is_an_error(line, kafka, declared):
    kafka.send(line.topic, [{"number": 1}, ({"number": 1}, None)])
    line.sql(f"""
        CREATE TABLE u (id INT PRIMARY KEY);
        CREATE PIPE p AS COPY INTO u FROM (SELECT number + 1 AS id FROM {line.source()} {declared} USING JSON)
        ON_ERROR = CONTINUE; ALTER PIPE p REFRESH""")
    assert line.sql("SELECT line FROM load_errors('u') WHERE file_path LIKE '%&value=null'") == [(1,)]


@every_way
def test_a_batch_of_nothing_but_a_malformed_message_is_kept(line, lake, kafka, way):
    kafka.send(line.topic, ["{"])
    line.create(way=way)
    error = lake.error("ALTER PIPE p REFRESH")
    assert f"BLOCKED: kafka://{line.topic}/0 offset 0: " in error and "row 1" not in error and "message 1" not in error
    line.sql("ALTER PIPE p SKIP")
    assert line.refresh() == [] and [error["raw"] for error in line.errors()] == ["{"]


def test_a_select_may_rename_the_key_of_a_tombstone(line, kafka):
    line.sql(f"""
        CREATE TABLE u (id INT PRIMARY KEY, name STRING);
        CREATE PIPE p AS COPY INTO u FROM (SELECT number AS id, label AS name FROM {line.source()} USING JSON)""")
    rows = [{"number": number, "label": "a"} for number in range(3)]
    for messages in [[*rows, ({"number": 0}, None)], [({"number": 1}, None)]]:
        kafka.send(line.topic, messages)
        line.refresh()
    assert line.sql("FROM u") == [(2, "a")]


def test_a_query_that_cannot_run_skips_nothing(line, lake):
    line.sql(f"""
        CREATE TABLE known AS SELECT 1 AS id;
        CREATE PIPE p AS COPY INTO t FROM (SELECT id FROM {line.source()} USING JSON JOIN known USING (id));
        DROP TABLE known""")
    line.send([1])
    assert "known" in lake.error("ALTER PIPE p REFRESH")
    line.sql("UNDROP TABLE known")
    assert line.refresh() == [1] and line.errors() == []


def test_a_pipe_adds_the_columns_that_messages_bring(line, kafka):
    line.create(copy_options="SCHEMA_EVOLUTION = true")
    kafka.send(line.topic, [{"id": 1}, {"id": 2, "name": "b"}])
    line.refresh()
    assert line.sql("FROM t ORDER BY id") == [(1, None), (2, "b")]


@pytest.mark.parametrize("state", ["closed", "silent"])
def test_an_outage_is_shown_and_retried_and_is_no_failure(line, lake, kafka, state):
    line.address = kafka.relay.address
    line.create(f"{FAST} MAX_SKIP_BATCH_COUNT_ON_ERROR = '0'")
    server = lake.serve()
    line.send([0])
    wait_until(line.loaded)
    with kafka.relay.outage(state):
        line.send([1])
        figures = latency(lake)
        assert figures["offsetLag"] == figures["timeLag"] == -1 and kafka.relay.address in figures["error"]
        wait_until(lambda: f"Kafka at {kafka.relay.address}" in server.log.read_text())
    wait_until(lambda: line.loaded() == [0, 1])
    assert described(lake)["pipe_status"] == "RUNNING" and line.errors() == []


def test_latest_means_the_time_of_creation_even_if_that_was_in_an_outage(line, kafka):
    line.address = kafka.relay.address
    line.send([0])
    with kafka.relay.outage():
        line.create("RESET_KAFKA_GROUP_OFFSETS = 'latest'")
    line.send([1])
    assert line.refresh() == [1]


def test_partitions_on_several_brokers_load_and_each_cluster_has_its_own_offsets(line, lake):
    # librdkafka's mock cluster, which listens on loopback.
    mock = Producer({"test.mock.num.brokers": 3, "log_level": 0})
    for number in range(100, 140):
        mock.produce(line.topic, json.dumps({"id": number}), partition=number % 4)
    assert mock.flush(60) == 0
    line.send([0])
    line.create()
    line.address = ",".join(f"{broker.host}:{broker.port}" for broker in mock.list_topics().brokers.values())
    line.sql(f"CREATE PIPE q AS COPY INTO t FROM {line.source()} USING JSON")
    for _ in range(2):
        line.sql("ALTER PIPE q REFRESH")
        assert line.refresh() == [0, *range(100, 140)]
    assert line.errors() == []


def test_a_message_with_many_bad_rows_is_kept_once(line, kafka):
    kafka.send(line.topic, [json.dumps(ids([1, "x", "y"]))])
    line.create(copy_options="ON_ERROR = CONTINUE")
    assert line.refresh() == [1] and len(line.errors()) == 1


def test_pipes_that_cannot_work_are_refused(line, lake):
    line.create()
    create = "CREATE PIPE q AS COPY INTO t FROM"
    assert "pipe main.p already loads topic" in lake.error(f"{create} {line.source()} USING JSON")
    bounded = f"read_kafka('{line.address}', '{line.topic}', '', 'g', 'earliest')"
    assert "RESET_KAFKA_GROUP_OFFSETS" in lake.error(f"{create} {bounded} USING JSON")
    assert "none of read_kafka's columns" in lake.error(f"{create} {line.source()}")
    assert "add USING" in lake.error(f"{create} {line.source()} SCHEMA_EVOLUTION = true")
    assert "PURGE" in lake.error(f"{create} {line.source()} USING JSON PURGE = true")
    assert "TYPE KAFKA" in lake.error(f"CREATE STORAGE CONNECTION c TYPE S3; {create} KAFKA c TOPIC 'x' USING JSON")
