"""Pipes that write a stream to a topic."""

import contextlib
import json
import os
import sqlite3

import pytest

from support.harness import BINLOG, TIMEOUT, wait_until
from support.servers.kafka import described, shared_broker

COLUMNS = "id INT, tag BLOB, name STRING, amount DECIMAL(9, 2), at_time TIMESTAMPTZ, doc JSON, items INT[]"


@pytest.fixture
def kafka():
    return shared_broker()


def create(lake, address, topic, table, form="DEBEZIUM_JSON", stream="", settings=""):
    sql = lake.session().rows
    sql(f"""
        CREATE STORAGE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{address}' {settings};
        CREATE TABLE t ({table}) WITH ({BINLOG}); CREATE STREAM s ON t {stream};
        CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = '0.05' AS COPY INTO KAFKA k TOPIC '{topic}' FROM s USING {form}""")
    return sql


def rows_in(messages):
    """Of messages in the format JSON."""
    return [json.loads(message.value()) for message in messages]


def committed(kafka, topic, count):
    """The ids that a committed reader gets, once there are enough. Kafka shows a commit just after confirming it."""
    wait_until(lambda: len(kafka.read(topic)) >= count)
    return sorted(row["id"] for row in rows_in(kafka.read(topic)))


def by_header_rule(kafka, topic):
    """What a reader of all messages, even aborted ones, keeps if it drops those that are not past its highest place."""
    highest, kept = {}, []
    for message in kafka.read(topic, "read_uncommitted"):
        place = tuple(int(value) for _, value in message.headers())
        if place > highest.get(message.partition(), ()):
            highest[message.partition()] = place
            kept.append(message)
    return rows_in(kept)


# More than SMALL_TOPIC's limit even when it is compressed, and less than the producer's.
HUGE = "(SELECT string_agg(md5(range::STRING), '') FROM range(25000))"
SMALL_TOPIC = {"max_message_bytes": 400_000}


def test_changes_are_keyed_and_each_keys_are_in_order(lake, kafka):
    topic = kafka.topic(3)
    sql = create(lake, kafka.address, topic, "id INT PRIMARY KEY, n INT")
    # An odd number of rows comes first, so that updates straddle the batches of rows.
    sql("""
        INSERT INTO t SELECT range, 0 FROM range(3001); UPDATE t SET n = 1; DELETE FROM t WHERE id % 2 = 0;
        ALTER PIPE p REFRESH; ALTER PIPE p REFRESH""")
    seen, places = {}, {}
    for message in kafka.read(topic):
        id, change = json.loads(message.key())["id"], json.loads(message.value())
        assert (change["after"] or change["before"])["id"] == id
        assert int(dict(message.headers())["moulin.transaction"]) == change["source"]["txId"]
        assert places.setdefault(id, message.partition()) == message.partition()
        seen[id] = seen.get(id, "") + change["op"]
    assert seen == {id: "cu" if id % 2 else "cud" for id in range(3001)}
    assert set(places.values()) == {0, 1, 2}
    assert sql("FROM s") == [] and described(lake)["output_name"] == f"kafka:{topic}"


@pytest.mark.parametrize("form", ["DEBEZIUM_JSON", "JSON"])
def test_what_is_written_loads_back(lake, kafka, form):
    topic, table = kafka.topic(3), f"{COLUMNS}, PRIMARY KEY (id, tag)"
    sql = create(lake, kafka.address, topic, table, form)
    sql(f"CREATE TABLE u ({table}); CREATE PIPE back AS COPY INTO u FROM KAFKA k TOPIC '{topic}' USING {form}")
    lake.serve()
    sql(r"""
        INSERT INTO t SELECT range, '\xFF\x00'::BLOB, 'é "x" \' || chr(10), range / 4, '2026-01-02 03:04:05.678901+00',
            '{"a":[1]}', [range, NULL] FROM range(50);
        UPDATE t SET name = NULL WHERE id % 3 = 0; UPDATE t SET id = id + 100 WHERE id % 5 = 0;
        DELETE FROM t WHERE id % 7 = 0""")
    wait_until(lambda: sql("FROM u ORDER BY id") == sql("FROM t ORDER BY id"))


def test_changes_without_a_key_stay_in_one_partition(lake, kafka):
    topic = kafka.topic(3)
    sql = create(lake, kafka.address, topic, "n INT", "JSON")
    sql("INSERT INTO t FROM range(100); DELETE FROM t WHERE n = 7; ALTER PIPE p REFRESH")
    messages = kafka.read(topic)
    assert {(message.partition(), message.key()) for message in messages} == {(0, None)}
    rows = [json.loads(message.value()) for message in messages]
    assert [(row["n"], row["_change_action"]) for row in rows] == [(n, "INSERT") for n in range(100)] + [(7, "DELETE")]


def test_a_topic_is_created_where_the_brokers_do_that(lake, kafka):
    topic = kafka.name()
    create(lake, kafka.address, topic, "n INT")("INSERT INTO t VALUES (1); ALTER PIPE p REFRESH")
    assert len(kafka.read(topic)) == 1


def test_changes_wait_out_an_outage(lake, kafka):
    topic = kafka.topic()
    sql = create(lake, kafka.relay.address, topic, "n INT")
    sql("ALTER PIPE p SET MAX_SKIP_BATCH_COUNT_ON_ERROR = '0'")
    server = lake.serve()
    sql("INSERT INTO t VALUES (1)")
    wait_until(lambda: not sql("FROM s"))
    with kafka.relay.outage():
        sql("INSERT INTO t VALUES (2)")
        wait_until(lambda: "Kafka at" in server.log.read_text())
        assert len(sql("FROM s")) == 1
    wait_until(lambda: not sql("FROM s"))
    assert [json.loads(message.value())["after"] for message in kafka.read(topic)] == [{"n": 1}, {"n": 2}]


def test_a_pause_in_the_middle_of_a_batch_repeats_nothing(lake, kafka):
    topic = kafka.topic()
    sql = create(lake, kafka.relay.address, topic, "n INT")
    sql("INSERT INTO t VALUES (1)")
    with kafka.relay.holding():
        refresh = lake.start("sql", "-c", "ALTER PIPE p REFRESH")
        wait_until(lambda: kafka.relay.held)
        sql("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = true")
    assert refresh.wait(TIMEOUT) == 0
    sql("ALTER PIPE p REFRESH")
    assert len(kafka.read(topic)) == 1


@pytest.mark.parametrize("initial", [False, True], ids=["net-changes", "initial-rows"])
def test_a_row_that_was_sent_before_a_failure_is_deleted_afterwards(lake, kafka, initial):
    topic = kafka.topic(max_message_bytes=5000)
    stream = "PROPERTIES ('show_initial_rows' = 'true')" if initial else "PROPERTIES ('type' = 'min_delta')"
    settings = "'batch.size' = '1' 'compression.type' = 'none'"
    sql = create(lake, kafka.address, topic, "id INT PRIMARY KEY, text STRING", stream=stream, settings=settings)
    sql("ALTER TABLE t SET ('self-optimizing.enabled' = 'false')")
    sql("INSERT INTO t SELECT range, repeat('x', if(range = 9, 10000, 1)) FROM range(10)")
    assert "too large for Kafka topic" in lake.error("ALTER PIPE p REFRESH")
    assert kafka.read(topic, "read_uncommitted") and not kafka.read(topic)
    sql("DELETE FROM t WHERE id < 9")
    kafka.set_config(topic, "max.message.bytes", "1000000")
    lake.serve()
    wait_until(lambda: not sql("FROM s"))
    sql("CREATE TABLE u (id INT PRIMARY KEY, text STRING)")
    sql(f"COPY INTO u FROM KAFKA k TOPIC '{topic}' USING DEBEZIUM_JSON")
    assert sql("SELECT id FROM u") == [(9,)]


@pytest.mark.parametrize("idempotence", ["true", "false"])
@pytest.mark.parametrize("huge", [0, 30_000])
def test_a_send_that_fails_partway_leaves_no_gap(lake, kafka, idempotence, huge):
    topic, everything = kafka.topic(3, **SMALL_TOPIC), list(range(60_000))
    settings = f"'enable.idempotence' = '{idempotence}'"
    sql = create(lake, kafka.address, topic, "id INT PRIMARY KEY, text STRING", "JSON", settings=settings)
    sql(f"INSERT INTO t SELECT range, if(range = {huge}, {HUGE}, 'x') FROM range({len(everything)})")
    assert "too large for Kafka topic" in lake.error("ALTER PIPE p REFRESH")
    kafka.set_config(topic, "max.message.bytes", "2000000")
    sql("ALTER PIPE p REFRESH")
    assert sorted(row["id"] for row in by_header_rule(kafka, topic)) == everything
    if idempotence == "true":
        assert committed(kafka, topic, len(everything)) == everything


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["keyed", "keyless"])
def test_initial_rows_carry_on_where_they_failed_though_the_table_has_changed(lake, kafka, key):
    topic, count = kafka.topic(2, **SMALL_TOPIC), 104_000
    initial = "PROPERTIES ('show_initial_rows' = 'true')"
    sql = create(lake, kafka.address, topic, f"id INT {key}, text STRING", "JSON", initial)
    sql(f"INSERT INTO t SELECT range, if(range = 103000, {HUGE}, 'x') FROM range({count}) ORDER BY hash(range)")
    assert "too large for Kafka topic" in lake.error("ALTER PIPE p REFRESH")
    assert 0 < len(kafka.read(topic)) < count
    sql("DELETE FROM t WHERE id IN (5, 100001, 103999); INSERT INTO t VALUES (-1, 'new'); OPTIMIZE t FULL")
    kafka.set_config(topic, "max.message.bytes", "2000000")
    sql("ALTER PIPE p REFRESH")
    expected = sorted([*range(-1, count), 5, 100_001, 103_999])
    assert committed(kafka, topic, len(expected)) == expected
    assert sorted(row["id"] for row in by_header_rule(kafka, topic)) == expected


@pytest.mark.parametrize("then", ["", "DROP PIPE p; {create}"], ids=["same-pipe", "new-pipe"])
def test_a_kill_between_kafkas_commit_and_the_catalogs_repeats_nothing(lake, kafka, then):
    topic = kafka.topic(3)
    sql = create(lake, kafka.address, topic, "id INT PRIMARY KEY", "JSON")
    sql("INSERT INTO t VALUES (0); ALTER PIPE p REFRESH; INSERT INTO t FROM range(1, 50); OPTIMIZE t")
    with contextlib.closing(sqlite3.connect(lake.path / "catalog.db")) as catalog:
        catalog.execute("BEGIN IMMEDIATE")
        refresh = lake.start("sql", "-c", "ALTER PIPE p REFRESH")
        assert committed(kafka, topic, 50) == list(range(50))
        refresh.kill()
        refresh.wait()
    assert len(sql("FROM s")) == 49
    sql(then.format(create=lake.value("SHOW CREATE PIPE p")) + "; INSERT INTO t VALUES (50); ALTER PIPE p REFRESH")
    assert committed(kafka, topic, 51) == list(range(51))
    assert sql("FROM s") == []


def restored_copy(lake, make_lake, tmp_path):
    copy = make_lake("restored")
    lake.run("backup", "--to", tmp_path / "backups")
    copy.run("restore", "--from", tmp_path / "backups")
    return copy


def test_a_writer_that_another_has_overtaken_is_fenced(lake, make_lake, kafka, tmp_path, monkeypatch):
    topic = kafka.topic()
    monkeypatch.setenv("BROKERS", kafka.relay.address)
    sql = create(lake, "${BROKERS}", topic, "id INT PRIMARY KEY", "JSON")
    lake.serve()
    sql("INSERT INTO t VALUES (0)")
    wait_until(lambda: not sql("FROM s"))
    with kafka.relay.holding():
        sql("INSERT INTO t VALUES (1)")
        wait_until(lambda: kafka.relay.held)
        twin = restored_copy(lake, make_lake, tmp_path)
        twin.run("sql", "-c", "ALTER PIPE p REFRESH", env=os.environ | {"BROKERS": kafka.address})
    sql("INSERT INTO t VALUES (2)")
    wait_until(lambda: not sql("FROM s"))
    assert committed(kafka, topic, 3) == [0, 1, 2]


@pytest.mark.parametrize("kind", ["default", "min_delta"])
def test_a_restored_lake_sends_only_what_the_topic_lacks(lake, make_lake, kafka, tmp_path, kind):
    topic = kafka.topic()
    sql = create(lake, kafka.address, topic, "id INT PRIMARY KEY", "JSON", f"PROPERTIES ('type' = '{kind}')")
    sql("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
    restored = restored_copy(lake, make_lake, tmp_path)
    sql("ALTER PIPE p REFRESH")
    restored.rows("DELETE FROM t; ALTER PIPE p REFRESH")
    assert committed(kafka, topic, 4) == [1, 1, 2, 2]


@pytest.mark.parametrize("writes", ["", "INSERT INTO t VALUES (7); INSERT INTO t VALUES (8);"], ids=["idle", "written"])
def test_a_restored_lake_stops_at_a_topic_that_has_changes_that_it_lost(lake, make_lake, kafka, tmp_path, writes):
    topic, fresh = kafka.topic(), kafka.topic()
    sql = create(lake, kafka.address, topic, "id INT PRIMARY KEY", "JSON")
    sql("INSERT INTO t VALUES (1); ALTER PIPE p REFRESH")
    restored = restored_copy(lake, make_lake, tmp_path)
    sql("INSERT INTO t VALUES (2); ALTER PIPE p REFRESH")
    recipe = "DROP PIPE main.p; ALTER STREAM main.s RESET;"
    message = restored.error(f"{writes} ALTER PIPE p REFRESH")
    assert "has lost" in message and recipe in message and "new topic" in message
    assert recipe in restored.error("ALTER STREAM s RESET")
    restored.rows(
        f"{recipe} CREATE PIPE p AS COPY INTO KAFKA k TOPIC '{fresh}' FROM s USING JSON; ALTER PIPE p REFRESH"
    )
    expected = [1, 7, 8] if writes else [1]
    assert (committed(kafka, topic, 2), committed(kafka, fresh, len(expected))) == ([1, 2], expected)


def test_changes_are_sent_again_after_a_reset_without_the_pipe(lake, kafka):
    topic = kafka.topic()
    sql = create(lake, kafka.address, topic, "id INT PRIMARY KEY", "JSON")
    again = lake.value("SHOW CREATE PIPE p")
    sql("INSERT INTO t VALUES (1); ALTER PIPE p REFRESH")
    sql(f"DROP PIPE p; ALTER STREAM s RESET TO 0; {again}; ALTER PIPE p REFRESH")
    assert committed(kafka, topic, 2) == [1, 1]


def test_a_key_stays_in_its_partition(lake, kafka):
    topic = kafka.topic(2)
    sql = create(lake, kafka.address, topic, "id INT PRIMARY KEY, n INT", "JSON")
    sql("INSERT INTO t SELECT range, 0 FROM range(50); ALTER PIPE p REFRESH")
    kafka.grow(topic, 5)
    assert "keys of the messages" in lake.error("ALTER TABLE t RENAME COLUMN id TO other")
    sql("ALTER TABLE t RENAME COLUMN n TO m; DELETE FROM t; ALTER PIPE p REFRESH")
    assert len(committed(kafka, topic, 100)) == 100
    assert len({(message.key(), message.partition()) for message in kafka.read(topic)}) == 50


def test_a_target_that_cannot_work_is_refused(lake, kafka):
    create(lake, kafka.address, kafka.topic(), "n INT")("DROP PIPE p")
    pipe = "CREATE PIPE p AS COPY INTO KAFKA"
    assert "DEBEZIUM_JSON" in lake.error(f"{pipe} k TOPIC 'x' FROM s USING PARQUET")
    assert "one topic" in lake.error(f"{pipe} k TOPIC 'x,y' FROM s USING JSON")
    assert "absent" in lake.error(f"{pipe} absent TOPIC 'x' FROM s USING JSON")
