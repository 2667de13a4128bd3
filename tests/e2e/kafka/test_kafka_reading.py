"""Looking at a topic with SELECT, and loading it with a manual COPY."""

import json

import pytest
from confluent_kafka import Producer

from support.harness import reuses_processes
from support.servers.kafka import ids, shared_broker

pytestmark = reuses_processes

TEXT = "Grüße, 世界 🙂 \"quoted\" 'too' back\\slash \\x41 \n line"
BINARY = b"\x00\xff\xfe\\x41"


@pytest.fixture
def kafka():
    return shared_broker()


def call(kafka, topic, start="", end="", start_time="", end_time=""):
    bounds = f"'{start}', '{end}', '{start_time}', '{end_time}'"
    return f"""read_kafka('{kafka.address}', '{topic}', '', 'look', {bounds}, 'raw', 'RAW', 0,
        MAP('kafka.security.protocol', 'PLAINTEXT', 'kafka.auto.offset.reset', 'latest',
            'cz.kafka.fetch.retry.times', '20'))"""


def connect(lake, kafka):
    lake.rows(f"CREATE STORAGE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = ['{kafka.address}']")


def test_read_kafka_gives_every_part_of_a_message(lake, kafka):
    topic = kafka.topic(2)
    headers = [("trace", b"old"), ("trace", TEXT.encode()), ("empty", None)]
    kafka.send(topic, [(TEXT, TEXT)], partition=1, timestamp=1_700_000_000_123, headers=headers)
    kafka.send(topic, [("gone", None), (None, "")], timestamp=5)
    assert [row[0] for row in lake.rows(f"DESCRIBE SELECT * FROM {call(kafka, topic)}")] == (
        "topic partition offset timestamp timestamp_type headers key value".split()
    )
    assert lake.rows(f"""
        SELECT topic, partition, offset, epoch_ms(`timestamp`), timestamp_type, headers['trace']::string,
            cardinality(headers), CAST(key AS STRING), value::string
        FROM {call(kafka, topic)} WHERE offset >= 0 ORDER BY partition, offset LIMIT 5 OFFSET 0""") == [
        (topic, 0, 0, 5, "CreateTime", None, 0, "gone", None),
        (topic, 0, 1, 5, "CreateTime", None, 0, None, ""),
        (topic, 1, 0, 1_700_000_000_123, "CreateTime", TEXT, 2, TEXT, TEXT),
    ]
    assert kafka.group("look") == {}


def test_bytes_are_text_by_every_road_and_never_escaped(lake, kafka):
    topic = kafka.topic()
    document = json.dumps({"k": TEXT}, ensure_ascii=False)
    kafka.send(topic, [("é", document)])
    source = f"read_kafka('{kafka.address}', '{topic}')"
    roads = [
        "parse_json(value::string)['k']::string",
        "parse_json(value) ->> 'k'",
        "decode(value) ->> 'k'",
        "(SELECT v::varchar ->> 'k' FROM (SELECT coalesce(value, key) AS v))",
        "concat(value, '') ->> 'k'",
        "CASE WHEN key = 'é' THEN value END::text ->> 'k'",
    ]
    columns = ", ".join(f"{road} AS c{i}" for i, road in enumerate(roads))
    assert lake.rows(f"SELECT {columns} FROM {source}") == [(TEXT,) * len(roads)]
    assert lake.rows(f"SELECT octet_length(key), hex(key) FROM {source} WHERE key::string = 'é'") == [(2, "C3A9")]
    lake.rows(f"""
        CREATE TABLE t (value STRING); COPY INTO t FROM {source}; INSERT INTO t SELECT value FROM {source};
        COPY INTO t FROM (SELECT value FROM read_kafka('{kafka.address}', '{topic}', '', 'other'))""")
    assert lake.rows("FROM t") == [(document,)] * 3


def test_bytes_that_are_not_text_load_as_a_blob_and_are_refused_as_text(lake, kafka):
    topic = kafka.topic()
    kafka.send(topic, [BINARY], headers={"h": BINARY})
    source = f"read_kafka('{kafka.address}', '{topic}')"
    assert "not UTF-8" in lake.error(f"SELECT value::string FROM {source}")
    assert lake.value(f"SELECT TRY_CAST(value AS STRING) FROM {source}") is None
    assert "offset 0" in lake.error(f"CREATE TABLE text (value STRING); COPY INTO text FROM {source}")
    lake.rows(f"""
        CREATE TABLE t AS FROM {source}; COPY INTO t FROM {source};
        COPY INTO t FROM (SELECT headers, value FROM read_kafka('{kafka.address}', '{topic}', '', 'other'))""")
    assert lake.rows("SELECT typeof(value), hex(value), hex(headers['h']) FROM t") == (
        [("BLOB", BINARY.hex().upper(), BINARY.hex().upper())] * 3
    )


def test_offsets_and_times_bound_what_is_read(lake, kafka):
    topic, sql = kafka.topic(2), lake.session().rows
    for second in range(6):
        kafka.send(topic, [str(second)], partition=second % 2, timestamp=1_700_000_000_000 + 1000 * second)

    def read(*bounds):
        return [n for (n,) in sql(f"SELECT value::string::int AS n FROM {call(kafka, topic, *bounds)} ORDER BY n")]

    assert read() == read("earliest", "latest") == [0, 1, 2, 3, 4, 5]
    assert read("latest") == []
    assert read("1", "2") == [2, 3]
    assert read(json.dumps({topic: {"0": 2, "1": -2}}), json.dumps({topic: {"0": -1, "1": 1}})) == [1, 4]
    assert read("", "", "1700000001000", "1700000004000") == [1, 2, 3]
    assert read("earliest", "latest", "2023-11-14 22:13:24+00") == [4, 5]
    kafka.trim(topic, 2)
    assert "no longer has offset 1; its earliest is 2" in lake.error(f"FROM {call(kafka, topic, '1')}")
    assert f"leave out kafka://{topic}/1" in lake.error(f"FROM {call(kafka, topic, json.dumps({topic: {'0': 2}}))}")


def test_several_topics_are_read_together(lake, kafka):
    first, second = kafka.topic(), kafka.topic()
    kafka.send(first, ids([1]))
    kafka.send(second, ids([2]))
    copy = f"COPY INTO t FROM read_kafka('{kafka.address}', '{first}, {second}') USING JSON"
    lake.rows(f"CREATE TABLE t (id INT); {copy}; {copy}")
    assert lake.rows("FROM t ORDER BY id") == [(1,), (2,)]


def test_a_limit_stops_the_reading(lake, kafka):
    topic = kafka.topic()
    kafka.send(topic, [{"id": 1, "pad": "x" * 1000}] * 30_000 + ["not JSON"])
    source = f"read_kafka('{kafka.address}', '{topic}') (id INT, pad STRING) USING JSON"
    assert lake.rows(f"SELECT id FROM {source} LIMIT 2") == [(1,), (1,)]
    assert f"kafka://{topic}/0 offset 30000" in lake.error(f"SELECT count(*) FROM {source}")


def test_a_copy_goes_on_from_the_last_unless_it_is_given_a_start_or_overwrites(lake, kafka):
    topic = kafka.topic()
    connect(lake, kafka)
    kafka.send(topic, ids(range(3)))
    copy = f"t FROM KAFKA k TOPIC '{topic}' USING JSON"
    assert lake.rows(f"CREATE TABLE t (id INT); COPY INTO {copy}") == [(f"kafka://{topic}/0", "LOADED", 3, 0, None)]
    kafka.send(topic, ids([3]))
    lake.rows(f"BEGIN; COPY INTO {copy}; ROLLBACK; COPY INTO {copy}; COPY INTO {copy}")
    assert lake.rows("FROM t ORDER BY id") == [(0,), (1,), (2,), (3,)]
    lake.rows(f"COPY INTO t FROM {call(kafka, topic, '1', '2')} USING JSON")
    assert lake.rows("SELECT id FROM t GROUP BY id HAVING count(*) > 1") == [(1,)]
    lake.rows(f"COPY OVERWRITE {copy}; COPY INTO {copy}")
    assert lake.rows("FROM t ORDER BY id") == [(0,), (1,), (2,), (3,)]


def test_of_two_racing_copies_one_loads_the_messages(lake, kafka):
    topic = kafka.topic()
    connect(lake, kafka)
    kafka.send(topic, ids(range(3)))
    copy = f"COPY INTO t FROM KAFKA k TOPIC '{topic}' USING JSON"
    slow = lake.session()
    slow.rows(f"CREATE TABLE t (id INT); BEGIN; {copy}")
    lake.rows(copy)
    with pytest.raises(Exception, match="another load took the same messages"):
        slow.rows("COMMIT")
    assert lake.value("SELECT count(*) FROM t") == 3


def test_a_bad_message_aborts_a_copy_unless_it_continues(lake, kafka):
    topic = kafka.topic()
    connect(lake, kafka)
    kafka.send(topic, ids([0, "x", 2]))
    copy = f"COPY INTO t FROM KAFKA k TOPIC '{topic}' USING JSON"
    assert f"kafka://{topic}/0 offset 1, column 'id'" in lake.error(f"CREATE TABLE t (id INT); {copy}")
    assert lake.rows("FROM t") == []
    assert lake.rows(f"{copy} ON_ERROR = CONTINUE")[0][1:4] == ("LOADED", 2, 1)
    assert lake.rows("SELECT line, column_name, raw FROM load_errors('t')") == [(1, "id", '{"id": "x"}')]


CHANGES = {
    "DEBEZIUM_JSON": [
        {"op": "c", "after": {"id": 1, "name": "a"}},
        {"op": "c", "after": {"id": 2, "name": "b"}},
        {"op": "u", "before": {"id": 1, "name": "a"}, "after": {"id": 1, "name": "é"}},
        ({"id": 2}, {"op": "d", "before": {"id": 2, "name": "b"}}),
        ({"id": 2}, None),
    ],
    "CANAL_JSON": [
        {"type": "INSERT", "isDdl": False, "data": [{"id": "1", "name": "a"}, {"id": "2", "name": "b"}]},
        {"type": "UPDATE", "isDdl": False, "data": [{"id": "1", "name": "é"}], "old": [{"name": "a"}]},
        {"type": "DELETE", "isDdl": False, "data": [{"id": "2", "name": "b"}]},
    ],
    "MAXWELL_JSON": [
        {"type": "insert", "data": {"id": 1, "name": "a"}},
        {"type": "insert", "data": {"id": 2, "name": "b"}},
        {"type": "update", "data": {"id": 1, "name": "é"}, "old": {"name": "a"}},
        {"type": "delete", "data": {"id": 2, "name": "b"}},
    ],
    "JSON": [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}, {"id": 1, "name": "é"}, ({"id": 2}, None)],
    "CSV": ["1,a", "2,b", "1,é", ("2", None)],
}


@pytest.mark.parametrize("selects", [False, True], ids=["plain", "select"])
@pytest.mark.parametrize("form", CHANGES)
def test_each_format_updates_and_deletes(lake, kafka, form, selects):
    topic = kafka.topic()
    connect(lake, kafka)
    kafka.send(topic, CHANGES[form])
    source = f"KAFKA k TOPIC '{topic}' {'(id INT, name STRING)' if selects and form == 'CSV' else ''} USING {form}"
    source = f"(SELECT id, name FROM {source})" if selects else source
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY, name STRING); COPY INTO t FROM {source}")
    assert lake.rows("FROM t") == [(1, "é")]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_messages_are_read(lake, kafka, codec):
    topic = kafka.topic()
    producer = Producer(kafka.settings() | {"compression.type": codec})
    for number in range(100):
        producer.produce(topic, json.dumps({"id": number}))
    producer.flush()
    assert lake.value(f"SELECT sum(id)::INT FROM read_kafka('{kafka.address}', '{topic}') USING JSON") == 4950


def test_a_message_larger_than_a_fetch_is_read(lake, kafka):
    topic = kafka.topic(max_message_bytes=20_000_000)
    kafka.send(topic, ["x" * 10_000_000, "y"])
    assert lake.rows(f"SELECT octet_length(value) FROM {call(kafka, topic)}") == [(10_000_000,), (1,)]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("'absent')", "Kafka has no topic 'absent'"),
        ("'a b')", "cannot be a Kafka topic"),
        ("'')", "topic is empty"),
        ("'t', 'group')", "the group is the fourth"),
        ("'t', '', 'g', 'soon')", "offsets cannot be 'soon'"),
        ("'t', '', 'g', '5', '', '1000')", "both offsets and a time"),
        ("'t', '', 'g', '', '', 'noon')", "time cannot be 'noon'"),
        ("'t', '', 'g', '', '', '', '', 'raw', 'avro')", "must be 'raw'"),
        ("'t', '', 'g', '', '', '', '', 'raw', 'raw', -1)", "MAX_ERROR_NUMBER"),
        ("'t', MAP('kafka.client.id'))", "strings in pairs"),
        ("'t', MAP('kafka.client.idd', 'x'))", "did you mean 'client.id'"),
        ("'t') USING PARQUET", "messages cannot be PARQUET"),
    ],
)
def test_a_wrong_call_is_explained(lake, kafka, rest, expected):
    assert expected in lake.error(f"FROM read_kafka('{kafka.address}', {rest}")
    assert kafka.partitions("absent") == 0
