"""`moulin tail`: its formats, and that it acknowledges only what was delivered."""

import csv
import json
import select
import signal
import subprocess

import pytest

from support.harness import BINLOG, TIMEOUT, drop_file, wait_until

FORMATS = ["table", "csv", "jsonl", "debezium-json"]
HISTORY = "INSERT INTO t VALUES (1, 'a'); UPDATE t SET v = 'b, \"c\"'; DELETE FROM t"
MANY = 50_000


@pytest.fixture(autouse=True, params=["local", "server"])
def place(request, lake):
    """Runs each test on the lake itself, and again with every `tail` going through a server."""
    if request.param == "server":
        address, command = f"127.0.0.1:{lake.serve().flight_port}", lake.command
        lake.command = lambda *arguments: command(*arguments, *(["--server", address] if "tail" in arguments else []))


@pytest.fixture
def sql(lake):
    run = lake.session().rows
    run(f"CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ({BINLOG}); CREATE STREAM s ON t")
    return run


def tail(lake, form, *options):
    return lake.run("tail", "s", "--format", form, *options).stdout.splitlines()


def unread(sql):
    return sql("SELECT count(*) FROM s")[0][0]


def test_jsonl_has_a_line_for_each_change_and_a_second_run_has_none(lake, sql):
    sql(HISTORY)
    expected = lake.records("SELECT * FROM s")
    assert len(expected) == 4
    assert [json.loads(line) for line in tail(lake, "jsonl")] == expected
    assert tail(lake, "jsonl") == []


def test_csv_has_a_header_and_quotes_values(lake, sql):
    sql(HISTORY)
    expected = [{name: str(value) for name, value in record.items()} for record in lake.records("SELECT * FROM s")]
    assert list(csv.DictReader(tail(lake, "csv"))) == expected


def test_a_table_shows_every_row_that_it_acknowledges(lake, sql):
    sql("INSERT INTO t SELECT range, 'row-' || range || repeat('x', 200) || '-end' FROM range(3000)")
    lines = tail(lake, "table")
    assert any("_change_action" in line for line in lines[:3])
    assert sum("-end" in line for line in lines) == 3000
    assert unread(sql) == 0


def test_debezium_json_joins_a_pair_into_one_update(lake, sql):
    sql(HISTORY)
    messages = [json.loads(line) for line in tail(lake, "debezium-json")]
    first, second = {"id": 1, "v": "a"}, {"id": 1, "v": 'b, "c"'}
    assert [(m["op"], m["before"], m["after"]) for m in messages] == [
        ("c", None, first),
        ("u", first, second),
        ("d", second, None),
    ]
    assert [(m["source"]["table"], m["source"]["txId"]) for m in messages] == [("t", 1), ("t", 2), ("t", 3)]


def test_debezium_json_loads_back_with_every_type_whole(lake, tmp_path):
    lake.rows(f"""
        CREATE TABLE t (
          id BIGINT, flag BOOLEAN, ratio DOUBLE, price DECIMAL(38, 10), day DATE, clock TIME, ts TIMESTAMP,
          instant TIMESTAMPTZ, name STRING, bytes BLOB, uid UUID, doc JSON, tags INT[], PRIMARY KEY (id)
        ) WITH ({BINLOG});
        CREATE TABLE copy LIKE t; CREATE STREAM s ON t; CREATE VOLUME v LOCATION '{tmp_path}/in';
        INSERT INTO t SELECT 9007199254740993 + range, true, 0.1, -1234567890123456789012345678.0123456789,
          '1969-12-31', '23:59:59.999999', '2026-05-09 10:00:00.123456', '2026-05-09 10:00:00+02',
          '"雪"' || chr(10), '\\x00\\xFF'::BLOB, uuid(), '{{"a":[1]}}', [1, NULL] FROM range(3000);
        INSERT INTO t (id) VALUES (1);
        UPDATE t SET name = NULL, ratio = 'inf', price = 1234 WHERE id % 3 = 0;
        DELETE FROM t WHERE id % 5 = 0""")
    drop_file(tmp_path / "in", "a.json", lake.run("tail", "s", "--format", "debezium-json").stdout)
    lake.rows("COPY INTO copy FROM VOLUME v USING DEBEZIUM_JSON")
    assert lake.rows("SELECT * FROM copy ORDER BY id") == lake.rows("SELECT * FROM t ORDER BY id")


def test_peek_moves_nothing(lake, sql):
    sql(HISTORY)
    assert tail(lake, "jsonl", "--peek") == tail(lake, "jsonl", "--peek") == tail(lake, "jsonl") != []


@pytest.mark.parametrize(("form", "options"), [*((form, []) for form in FORMATS), ("jsonl", ["--peek"])])
def test_follow_prints_each_change_once_as_it_comes_and_stops_on_a_signal(lake, sql, tmp_path, form, options):
    output = tmp_path / "output"
    with output.open("w") as file:
        follower = lake.start("tail", "s", "--follow", "--format", form, *options, stdout=file)
    words = ["first", "second", "third"]
    for id, word in enumerate(words):
        sql(f"INSERT INTO t VALUES ({id}, '{word}')")
        wait_until(lambda word=word: word in output.read_text())
    wait_until(lambda: unread(sql) == (3 if options else 0))
    follower.send_signal(signal.SIGINT)
    assert follower.wait(TIMEOUT) == 0
    assert [output.read_text().count(word) for word in words] == [1, 1, 1]
    if form == "csv":
        assert output.read_text().count("_change_action") == 1


def test_followed_csv_names_the_columns_again_when_they_change(lake, sql):
    follower = lake.start("tail", "s", "--follow", "--format", "csv", stdout=subprocess.PIPE)
    sql("INSERT INTO t VALUES (1, 'a')")
    assert [follower.stdout.readline()[:5] for _ in range(2)] == ["id,v,", "1,a,I"]
    sql("ALTER TABLE t ADD COLUMN n INT; INSERT INTO t VALUES (2, 'b', 7)")
    assert follower.stdout.readline().startswith("id,v,n,")
    assert follower.stdout.readline().startswith("2,b,7,")


@pytest.mark.parametrize("end", ["close", "kill", "interrupt"])
def test_a_tail_that_is_cut_short_loses_nothing(lake, sql, end):
    sql(f"INSERT INTO t SELECT range, 'a' FROM range({MANY})")
    process = lake.start("tail", "s", "--format", "jsonl", stdout=subprocess.PIPE)
    assert json.loads(process.stdout.readline())
    {"close": process.stdout.close, "kill": process.kill, "interrupt": process.terminate}[end]()
    wait_until(lambda: process.poll() is not None)
    assert len(tail(lake, "jsonl")) == MANY


def test_changes_that_fit_in_a_pipe_that_nobody_reads_are_not_acknowledged(lake, sql):
    sql(HISTORY)
    process = lake.start("tail", "s", "--format", "jsonl", stdout=subprocess.PIPE)
    select.select([process.stdout], [], [], TIMEOUT)
    process.stdout.close()
    process.wait(TIMEOUT)
    assert unread(sql) == 4


def test_an_idle_follower_ends_when_its_reader_goes(lake, sql):
    process = lake.start("tail", "s", "--follow", stdout=subprocess.PIPE)
    process.stdout.close()
    wait_until(lambda: process.poll() is not None)


def test_a_full_disk_is_an_error_that_acknowledges_nothing(lake, sql):
    sql(HISTORY)
    with open("/dev/full", "w") as full:
        assert lake.start("tail", "s", stdout=full).wait(TIMEOUT) == 1
    assert unread(sql) == 4


def test_a_follower_fails_when_its_table_is_dropped(lake, sql):
    process = lake.start("tail", "s", "--follow", "--format", "jsonl", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    sql("INSERT INTO t VALUES (1, 'a')")
    process.stdout.readline()
    sql("DROP TABLE t")
    assert "dropped" in process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode == 1


def test_a_wrong_name_or_format_is_an_error(lake, sql):
    assert "absent" in lake.run("tail", "absent", code=1).stderr
    assert "CREATE STREAM" in lake.run("tail", "t", code=1).stderr
    assert "debezium-json" in lake.run("tail", "s", "--format", "xml", code=2).stderr
