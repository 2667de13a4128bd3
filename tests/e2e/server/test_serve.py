"""`moulin serve`: its pipes, its upkeep, its health check and how it stops."""

import signal

import pytest

from support.clients.web import status_of
from support.harness import BINLOG, TIMEOUT, drop_file, on_both_catalogs, wait_until

pytestmark = on_both_catalogs


@pytest.fixture
def sql(lake):
    return lake.session().rows


def add_pipe(sql, folder, columns="id INT"):
    """Creates a table and a fast purging pipe, named after the folder that feeds them."""
    name = folder.name
    sql(f"""
        CREATE TABLE {name} ({columns});
        CREATE VOLUME {name}_files LOCATION '{folder}';
        CREATE PIPE load_{name} INGEST_MODE = 'LIST_PURGE' BATCH_INTERVAL_IN_SECONDS = '0.1'
          AS COPY INTO {name} FROM VOLUME {name}_files USING CSV PURGE = true""")
    return folder


def load(folder, name, text):
    """Returns when the file has been loaded and purged."""
    path = drop_file(folder, name, text)
    wait_until(lambda: not path.exists())


def test_a_csv_moved_into_the_folder_reaches_the_table_and_its_stream_and_is_purged(lake, tmp_path):
    lake.rows(f"""
        CREATE TABLE orders (id INT, status STRING, PRIMARY KEY (id)) WITH ({BINLOG});
        INSERT INTO orders VALUES (1, 'open');
        CREATE STREAM s ON orders;
        CREATE VOLUME v LOCATION '{tmp_path}/in';
        CREATE PIPE p INGEST_MODE = 'LIST_PURGE' AS COPY INTO orders FROM VOLUME v USING CSV PURGE = true""")
    lake.serve()
    load(tmp_path / "in", "a.csv", "id,status\n1,paid\n2,open\n")
    assert lake.rows("SELECT * FROM orders ORDER BY id") == [(1, "paid"), (2, "open")]
    assert lake.rows("SELECT id, status, _change_action FROM s") == [
        (1, "open", "UPDATE_BEFORE"),
        (1, "paid", "UPDATE_AFTER"),
        (2, "open", "INSERT"),
    ]


def test_healthz_answers_and_an_unknown_path_does_not(lake):
    server = lake.serve()
    assert status_of(server, "/healthz") == 200
    assert status_of(server, "/nothing-here") == 404


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda stop: stop.name)
def test_a_signal_stops_the_server_cleanly_with_files_waiting(lake, sql, tmp_path, stop):
    folder = add_pipe(sql, tmp_path / "t")
    server = lake.serve()
    load(folder, "first.csv", "id\n1\n")
    for number in range(20):
        drop_file(folder, f"{number}.csv", "id\n" + "1\n" * 50_000)
    server.send_signal(stop)
    assert server.wait(TIMEOUT) == 0
    assert "error" not in server.log.read_text().lower()
    assert sql("ALTER PIPE load_t REFRESH; SELECT count(*) FROM t") == [(1_000_001,)]


def test_an_address_that_is_taken_or_malformed_is_an_error(lake):
    address = f"127.0.0.1:{lake.serve().port}"
    assert address in lake.run("serve", "--http", address, code=1).stderr
    assert "HOST:PORT" in lake.run("serve", "--http", "8181", code=2).stderr


def test_a_running_server_follows_pipes_as_they_are_created_paused_and_dropped(lake, sql, tmp_path):
    lake.serve()
    folder, clock = add_pipe(sql, tmp_path / "t"), add_pipe(sql, tmp_path / "clock")
    load(folder, "a.csv", "id\n1\n")
    sql("ALTER PIPE load_t SET PIPE_EXECUTION_PAUSED = true")
    waiting = drop_file(folder, "b.csv", "id\n2\n")
    for tick in range(2):
        load(clock, f"paused-{tick}.csv", "id\n0\n")
    assert waiting.exists()
    sql("ALTER PIPE load_t SET PIPE_EXECUTION_PAUSED = false")
    wait_until(lambda: not waiting.exists())
    sql("DROP PIPE load_t")
    drop_file(folder, "c.csv", "id\n3\n")
    for tick in range(2):
        load(clock, f"dropped-{tick}.csv", "id\n0\n")
    assert sql("SELECT id FROM t ORDER BY id") == [(1,), (2,)]


def test_a_file_still_being_written_waits_while_others_load(lake, sql, tmp_path):
    folder = add_pipe(sql, tmp_path / "t")
    lake.serve()
    with (folder / "a.csv").open("w") as file:
        file.write("id\n1\n2")
        file.flush()
        load(folder, "b.csv", "id\n100\n")
        load(folder, "c.csv", "id\n200\n")
        assert sql("SELECT id FROM t ORDER BY id") == [(100,), (200,)]
        file.write("3\n")
    wait_until(lambda: not (folder / "a.csv").exists())
    assert sql("SELECT id FROM t ORDER BY id") == [(1,), (23,), (100,), (200,)]


def test_a_bad_file_is_logged_and_kept_and_the_server_goes_on(lake, sql, tmp_path):
    folder = add_pipe(sql, tmp_path / "t")
    server = lake.serve()
    bad = drop_file(folder, "a.csv", "id\noops\n")
    wait_until(lambda: "oops" in server.log.read_text())
    load(folder, "b.csv", "id\n1\n")
    assert bad.exists()
    assert server.log.read_text().count("oops") == 1


def test_a_pipe_outlasts_the_absence_of_its_folder(lake, sql, tmp_path):
    folder, clock = add_pipe(sql, tmp_path / "t"), add_pipe(sql, tmp_path / "clock")
    sql("ALTER PIPE load_t SET MAX_SKIP_BATCH_COUNT_ON_ERROR = '0'")
    folder.rmdir()
    lake.serve()
    load(clock, "a.csv", "id\n0\n")
    load(folder, "a.csv", "id\n1\n")
    assert sql("SELECT id FROM t") == [(1,)]


def test_two_servers_load_each_file_once_and_one_carries_on_alone(lake, sql, tmp_path):
    folder = add_pipe(sql, tmp_path / "t")
    first, second = lake.serve(), lake.serve()
    for round in range(3):
        for id in range(round * 20, round * 20 + 20):
            drop_file(folder, f"{id}.csv", f"id\n{id}\n")
        if round == 1:
            sql("ALTER PIPE load_t REFRESH")
        wait_until(lambda: not any(folder.iterdir()))
    first.kill()
    load(folder, "last.csv", "id\n60\n")
    assert sql("SELECT id FROM t ORDER BY id") == [(id,) for id in range(61)]
    assert "error" not in (first.log.read_text() + second.log.read_text()).lower()


def test_changes_are_folded_in_the_background_unless_optimizing_is_off(lake, sql):
    trigger = "self-optimizing.minor.trigger"
    for name, properties in [
        ("off", f"'{trigger}.interval' = '1', 'self-optimizing.enabled' = 'false'"),
        ("by_age", f"'{trigger}.interval' = '200'"),
        ("by_count", f"'{trigger}.file-count' = '2', '{trigger}.interval' = '1d'"),
    ]:
        sql(f"""
            CREATE TABLE {name} (id INT, n INT, PRIMARY KEY (id)) WITH ({properties});
            INSERT INTO {name} VALUES (1, 1); INSERT INTO {name} VALUES (1, 2)""")
    lake.serve()
    wait_until(lambda: sql("SELECT * FROM by_age$base; SELECT * FROM by_count$base") == [(1, 2), (1, 2)])
    assert sql("SELECT * FROM off$base") == []


def test_the_binlog_is_trimmed_in_the_background_as_far_as_its_stream_has_read(lake, sql):
    sql(f"""
        CREATE TABLE t (id INT, PRIMARY KEY (id))
          WITH ({BINLOG}, 'binlog.ttl_seconds' = '1', 'binlog.max_extension_seconds' = '3600');
        CREATE STREAM s ON t;
        INSERT INTO t VALUES (1); OPTIMIZE t; INSERT INTO t VALUES (2); OPTIMIZE t;
        ALTER STREAM s ACK THROUGH 1""")
    lake.serve()
    wait_until(lambda: sql("SELECT id FROM t$binlog") == [(2,)])
    assert sql("SELECT id FROM s") == [(2,)]
    sql("ALTER STREAM s ACK THROUGH 2")
    wait_until(lambda: sql("SELECT id FROM t$binlog") == [])
