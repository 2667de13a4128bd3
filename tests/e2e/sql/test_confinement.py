"""What a remote client's SQL can reach, through Flight SQL. Each secret here is one that the test has planted."""

import contextlib
import json
import socket

import pyarrow as pa
import pyarrow.parquet
import pytest
from adbc_driver_flightsql import dbapi
from adbc_driver_manager import AdbcStatusCode

from support.clients import flight as flight_clients
from support.harness import BINLOG, drop_file, wait_until
from support.servers.cloud import KEY_ID, SECRET, bucket, clean_environment  # noqa: F401

READER, WRITER = "reader-4f1c9a7e2b6d8035", "writer-9d2e7b1a5c3f6048"
PLANTED = "planted-secret"


class Client:
    def __init__(self, connection):
        self.connection = connection

    def rows(self, sql):
        return flight_clients.rows(self.connection, sql)

    def run(self, *statements):
        for sql in statements:
            self.rows(sql)

    def error(self, sql):
        try:
            rows = self.rows(sql)
        except dbapi.Error as error:
            assert PLANTED not in str(error)
            return error
        pytest.fail(f"{sql} gave {rows}")

    def is_refused(self, *statements):
        for sql in statements:
            error = self.error(sql)
            assert error.status_code == AdbcStatusCode.UNAUTHORIZED, f"{sql}\n{error}"


@pytest.fixture
def root(tmp_path):
    drop_file(tmp_path / "root/in", "a.csv", "name\nallowed\n")
    return tmp_path / "root"


@pytest.fixture
def outside(tmp_path):
    """Its name starts with the root's."""
    return drop_file(tmp_path / "root-not", "secret.csv", f"name\n{PLANTED}\n").parent


@pytest.fixture
def serve(lake, root, monkeypatch):
    """Starts a server, and returns a function from a token to a client."""
    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER},read-write:{WRITER}")
    monkeypatch.setenv("PLANTED", PLANTED)
    lake.rows(f"CREATE TABLE t (name STRING PRIMARY KEY) WITH ({BINLOG}); CREATE STREAM s ON t")
    with contextlib.ExitStack() as stack:

        def start(*roots):
            server = lake.serve(*(f"--allow-root={folder}" for folder in roots))
            return lambda token=WRITER: Client(
                stack.enter_context(flight_clients.connect(server, token, autocommit=True))
            )

        yield start


@pytest.fixture
def client(serve, root):
    return serve(root)()


@pytest.fixture
def listener():
    """The address of a port to which nothing may connect."""
    with socket.create_server(("127.0.0.1", 0)) as port:
        yield f"127.0.0.1:{port.getsockname()[1]}"
        port.setblocking(False)
        with pytest.raises(BlockingIOError):
            port.accept()


def test_no_query_reads_a_file(lake, client, root, outside):
    secret = outside / "secret.csv"
    pyarrow.parquet.write_table(pa.table({"name": [PLANTED]}), outside / "secret.parquet")
    call = f"read_csv('{secret}')"
    quoted = call.replace("'", "''")
    lake.rows(f"CREATE VIEW operators AS FROM {call}")
    readers = "read_csv read_csv_auto sniff_csv read_text read_blob read_json read_ndjson_objects read_duckdb glob"
    client.is_refused(
        *(f"FROM {function}('{secret}')" for function in readers.split()),
        *(f"FROM {function}('{outside}/secret.parquet')" for function in ("read_parquet", "parquet_metadata")),
        f"FROM read_csv('{root}/in/a.csv')",
        f"FROM read_text('moulin-store://file://{secret}')",
        f"FROM system.main.\"READ_CSV\"('{secret}')",
        f"FROM '{secret}'",
        f"FROM '{outside}/absent'",
        f"DESCRIBE FROM {call}",
        f"SUMMARIZE '{secret}'",
        f"EXPLAIN FROM {call}",
        f"CALL {call}",
        f"SELECT (SELECT max(name) FROM {call})",
        f"PIVOT {call} ON name",
        f"FROM query('FROM {quoted}')",
        f"FROM query_table('\"{secret}\"')",
        f"FROM histogram('{secret}', name)",
        f"FROM json_execute_serialized_sql(json_serialize_sql('FROM {quoted}'))",
        f"SELECT json_serialize_plan('FROM {quoted}')",
        f"FROM lake_confined('FROM {quoted}', ['{outside}'])",
        f"INSERT INTO t FROM {call}",
        f"CREATE TABLE u AS FROM {call}",
        f"CREATE TEMP TABLE u AS FROM {call}",
        f"CREATE VIEW v AS FROM {call}",
        f"SET VARIABLE v = (FROM {call})",
        f"SHOW PIPES WHERE name IN (FROM {call})",
        f"COPY t FROM '{secret}'",
        "FROM operators",
    )
    assert lake.rows("FROM operators") == lake.rows(f"FROM '{secret}'") == [(PLANTED,)]
    assert lake.rows("FROM t") == []


def test_no_statement_writes_a_file_or_changes_the_server(client, outside, listener):
    client.is_refused(
        f"COPY t TO '{outside}/out.csv'",
        f"EXPLAIN ANALYZE COPY (SELECT 1) TO '{outside}/out.csv'",
        f"EXPORT DATABASE '{outside}/export'",
        f"IMPORT DATABASE '{outside}'",
        f"PRAGMA import_database('{outside}')",
        f"ATTACH '{outside}/new.db'",
        "ATTACH ':memory:' AS shared",
        "DETACH moulin",
        f"INSTALL httpfs FROM 'http://{listener}'",
        f"LOAD '{outside}/secret.csv'",
        f"SET profiling_output = '{outside}/profile.json'",
        f"SET log_query_path = '{outside}/log'",
        f"PRAGMA temp_directory = '{outside}'",
        f"CALL enable_logging(storage_path = '{outside}/log')",
        "PRAGMA disable_optimizer",
        "SET threads = 1",
        "RESET memory_limit",
        "SET GLOBAL TimeZone = 'Asia/Tokyo'",
        "SET default_order = 'desc'",
        "CHECKPOINT",
        "CREATE TEMPORARY SECRET (TYPE http)",
        "DROP SECRET IF EXISTS anything",
        "CREATE TABLE memory.main.shared (i INT)",
        "CREATE SCHEMA memory.shared",
        "CREATE MACRO memory.main.lower(x) AS 1",
        "CREATE TEMP MACRO lower(x) AS 1",
        "CREATE VCLUSTER big VCLUSTER_SIZE = 4096",
        "SELECT current_setting('temp_directory')",
        "FROM duckdb_settings()",
        "FROM pg_settings",
        "FROM duckdb_secrets()",
        "FROM duckdb_extensions()",
    )
    client.error("SELECT getenv('PLANTED')")
    client.error("FROM arrow_scan(1, 2, 3)")
    assert "current_setting() is not allowed" in str(
        client.error("CREATE TABLE u (a STRING DEFAULT current_setting('temp_directory'))")
    )
    assert [path.name for path in outside.iterdir()] == ["secret.csv"]


def test_the_network_is_the_operators(lake, client, root, listener):
    lake.rows(f"CREATE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{listener}'; CREATE VOLUME v LOCATION '{root}/in'")
    client.run("CREATE PIPE mine PIPE_EXECUTION_PAUSED = true AS COPY INTO t FROM VOLUME v USING CSV")
    client.is_refused(
        f"CREATE CONNECTION c TYPE S3 ENDPOINT = 'http://{listener}' ACCESS_KEY = '${{PLANTED}}' SECRET_KEY = 'x'",
        f"CREATE OR REPLACE STORAGE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{listener}'",
        "DROP CONNECTION k",
        f"FROM read_kafka('{listener}', 'topic')",
        f"COPY INTO t FROM (SELECT value FROM read_kafka('{listener}', 'topic'))",
        "FROM KAFKA k TOPIC 'topic'",
        "CREATE PIPE p AS COPY INTO t FROM KAFKA k TOPIC 'topic' USING JSON",
        "CREATE PIPE p AS COPY INTO KAFKA k TOPIC 'topic' FROM s USING JSON",
        f"CREATE PIPE p aws_sqs_queue = 'http://{listener}/1/q' AS COPY INTO t FROM VOLUME v USING CSV",
        f"ALTER PIPE mine SET ALICLOUD_MNS_QUEUE = 'http://{listener}/queues/q'",
        f"FROM read_csv('http://{listener}/a.csv')",
    )
    assert [row[0] for row in client.rows("SHOW CONNECTIONS")] == ["k"]


def test_a_volume_must_be_under_a_root(lake, client, root, outside):
    (root / "link").symlink_to(outside)
    (root / "loop").symlink_to("loop")
    places = [outside, outside / "new", root.parent, f"{root}/../root-not", f"file://{root}/link", f"{root}/loop/x"]
    client.is_refused(*(f"CREATE VOLUME v LOCATION '{place}'" for place in [*places, f"{root}/absent/../link/new"]))
    assert [path.name for path in outside.iterdir()] == ["secret.csv"]

    lake.rows(f"CREATE VOLUME operators LOCATION '{outside}'")
    client.run(f"CREATE VOLUME v LOCATION '{root}/in'", "COPY INTO t FROM VOLUME v USING CSV")
    client.is_refused(
        "FROM VOLUME operators USING CSV",
        "FROM directory('operators')",
        "SHOW VOLUME DIRECTORY operators",
        "ALTER VOLUME operators REFRESH",
        "COPY INTO t FROM VOLUME operators USING CSV PURGE = true",
        "COPY INTO t FROM (SELECT o.name FROM VOLUME v USING CSV, VOLUME operators USING CSV o)",
        "CREATE PIPE p AS COPY INTO t FROM VOLUME operators USING CSV",
        "CREATE PIPE p AS COPY INTO VOLUME operators FROM s USING JSON",
        "FROM VOLUME v USING CSV FILES ('../../root-not/secret.csv')",
        f"CALL register_table('u', '{outside}/v1.metadata.json')",
    )
    assert client.rows("FROM t") == [("allowed",)]


def test_a_link_does_not_lead_out_of_a_root(lake, client, root, outside):
    client.run(f"CREATE VOLUME v LOCATION '{root}/in'", "CREATE PIPE p AS COPY INTO t FROM VOLUME v USING CSV")
    (root / "in/folder").symlink_to(outside)
    (root / "in/b.csv").symlink_to(outside / "secret.csv")
    (root / "in/c.csv").symlink_to(drop_file(root, "c.csv", "name\nlinked\n"))
    client.is_refused(
        "FROM VOLUME v USING CSV",
        "SHOW VOLUME DIRECTORY v",
        "COPY INTO t FROM VOLUME v USING CSV",
        "FROM VOLUME v USING CSV FILES ('folder/secret.csv')",
        "FROM VOLUME v USING CSV FILES ('folder/absent.csv')",
        "FROM VOLUME v USING CSV SUBDIRECTORY 'folder'",
    )
    wait_until(lambda: ("linked",) in client.rows("FROM t"))
    assert lake.rows("ALTER PIPE p REFRESH; FROM t ORDER BY name") == [("allowed",), ("linked",)]
    assert lake.rows("FROM VOLUME v USING CSV FILES ('b.csv')") == [(PLANTED,)]


def test_the_lakes_own_files_are_not_under_a_root_that_holds_them(lake, serve, tmp_path):
    client = serve(tmp_path)()
    client.run("INSERT INTO t VALUES ('a')", f"CREATE VOLUME v LOCATION '{tmp_path}' RECURSIVE = true")
    client.is_refused(
        f"CREATE VOLUME w LOCATION '{lake.path}/warehouse'",
        "FROM VOLUME v USING CSV FILES ('lake/catalog.db')",
        "FROM VOLUME v USING PARQUET SUBDIRECTORY 'lake/warehouse'",
    )
    assert not [row for row in client.rows("SHOW VOLUME DIRECTORY v") if row[0].startswith("lake/")]


def test_without_roots_there_are_no_volumes(serve, root):
    serve()().is_refused(f"CREATE VOLUME v LOCATION '{root}/in'")


def test_a_root_in_a_bucket_is_read_with_the_servers_credentials(lake, serve, bucket, monkeypatch):  # noqa: F811
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.server.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    bucket.put_all({"in/a.csv": "name\nallowed\n", "in-not/a.csv": f"name\n{PLANTED}\n"})
    lake.rows(bucket.volume(folder="in-not", name="operators"))
    url = f"s3://{bucket.name}"
    client = serve(f"{url}/in/")()
    client.run(f"CREATE VOLUME v LOCATION '{url}/in'", f"CREATE VOLUME w LOCATION '{url}/in' USING CONNECTION c")
    assert client.rows("FROM VOLUME v USING CSV") == client.rows("FROM VOLUME w USING CSV") == [("allowed",)]
    client.is_refused(
        "FROM VOLUME operators USING CSV",
        *(f"CREATE VOLUME x LOCATION '{url}{rest}'" for rest in ("", "/in-not", "/in/../in-not", "2/in")),
    )
    client.error("FROM VOLUME v USING CSV FILES ('../in-not/a.csv')")
    assert SECRET not in str(client.rows("DESC CONNECTION c") + client.rows("SHOW CREATE CONNECTION c"))


def test_a_clients_view_gains_no_rights_from_its_reader(lake, client, root, outside):
    client.run(
        f"CREATE VOLUME v LOCATION '{root}/in'",
        "CREATE VIEW honest AS SELECT name, upper(name) AS name FROM VOLUME v USING CSV",
        "CREATE VIEW outer_view (a, b) AS FROM honest",
        # It is harmless when it is made, and is not once the table has gone.
        f'CREATE TEMP TABLE "{outside}/secret.csv" (name STRING)',
        f'CREATE VIEW trap AS FROM "{outside}/secret.csv"',
    )
    assert "not allowed in a remote client's SQL" in lake.error("FROM trap")
    joined = lake.records(f"FROM outer_view, read_csv('{outside}/secret.csv') WHERE a = 'allowed'")
    assert joined == [{"a": "allowed", "b": "ALLOWED", "name": PLANTED}]
    assert "lake_confined" not in lake.value("SHOW CREATE VIEW honest")
    lake.rows(f"CREATE OR REPLACE VOLUME v LOCATION '{outside}'")
    assert "--allow-root" in lake.error("FROM honest")


def test_a_clients_pipe_gains_no_rights_from_its_runner(lake, client, root, outside):
    lake.rows("CREATE TABLE copied (name STRING); INSERT INTO t VALUES ('a')")
    paused = "PIPE_EXECUTION_PAUSED = true"
    client.run(
        f"CREATE VOLUME v LOCATION '{root}/in'",
        f'CREATE TEMP TABLE "{outside}/secret.csv" (name STRING)',
        f'CREATE PIPE p {paused} AS INSERT INTO copied SELECT x.name FROM s, "{outside}/secret.csv" x',
        f"CREATE PIPE q {paused} AS COPY INTO copied FROM VOLUME v USING CSV",
    )
    lake.rows(f"CREATE OR REPLACE VOLUME v LOCATION '{outside}'")
    assert "not allowed in a remote client's SQL" in lake.error("ALTER PIPE p REFRESH")
    assert "a remote client made pipe main.q" in lake.error("ALTER PIPE q REFRESH")
    assert lake.rows("FROM copied") == []


def test_the_operators_pipes_keep_their_rights(lake, client, outside):
    lake.rows(f"""
        CREATE TABLE copied (name STRING);
        CREATE PIPE p AS INSERT INTO copied SELECT x.name FROM s, read_csv('{outside}/secret.csv') x""")
    client.run("INSERT INTO t VALUES ('a')")
    assert wait_until(lambda: client.rows("FROM copied")) == [(PLANTED,)]


def test_a_read_only_token_reads_everything_and_changes_nothing(lake, serve, root):
    lake.rows(f"""
        INSERT INTO t VALUES ('a');
        CREATE VOLUME v LOCATION '{root}/in';
        CREATE PIPE p PIPE_EXECUTION_PAUSED = true AS COPY INTO t FROM VOLUME v USING CSV""")
    state = "FROM t; FROM s; SHOW TABLES; SHOW PIPES; SHOW DATABASES; SHOW JOBS; SHOW TBLPROPERTIES t"
    before = lake.rows(state)
    reader = serve(root)(READER)
    reader.is_refused(
        "INSERT INTO t VALUES ('b')",
        "INSERT OVERWRITE t VALUES ('b')",
        "WITH b AS (SELECT 'b') INSERT INTO t FROM b",
        "EXPLAIN ANALYZE DELETE FROM t",
        "UPDATE t SET name = 'b'",
        "MERGE INTO t USING s ON t.name = s.name WHEN MATCHED THEN DELETE",
        "TRUNCATE t",
        "CREATE TABLE u AS FROM s",
        "CREATE TEMP TABLE u AS FROM s",
        "CREATE DATABASE d",
        "ALTER TABLE t ADD COLUMN c INT",
        "COMMENT ON TABLE t IS 'mine'",
        "DROP TABLE t",
        "ALTER STREAM s ACK THROUGH 1",
        "ALTER PIPE p REFRESH",
        "OPTIMIZE t",
        "VACUUM",
        "CALL create_tag('t', 'mine')",
        "COPY INTO t FROM VOLUME v USING CSV",
    )
    with reader.connection.cursor() as cursor, pytest.raises(dbapi.Error, match="read-only"):
        cursor.adbc_ingest("t", pa.table({"name": ["b"]}), mode="append")
    assert reader.rows("SELECT name FROM s") == reader.rows("FROM t") == [("a",)]
    assert reader.rows("FROM VOLUME v USING CSV") == [("allowed",)]
    assert reader.rows("PIVOT t ON name") == [(1,)]
    assert lake.rows(state) == before


def test_ordinary_sql_works_and_stays_in_its_session(serve, root):
    connect = serve(root)
    client, other = connect(), connect()
    zone = "SELECT (TIMESTAMPTZ '2026-01-01 00:00:00+00')::STRING"
    usual = other.rows(zone)
    client.run("SET TimeZone = 'Asia/Kathmandu'", "SET VARIABLE n = 2", "CREATE TEMP TABLE mine AS FROM range(3)")
    assert client.rows(zone) == [("2026-01-01 05:45:00+05:45",)] and other.rows(zone) == usual
    assert client.rows("FROM mine WHERE range = getvariable('n')") == [(2,)]
    assert "mine does not exist" in str(other.error("FROM mine"))
    client.run("ALTER TABLE mine ADD COLUMN c INT", "DROP TABLE mine", "INSERT INTO t VALUES ('a')")
    for sql in [
        "DESCRIBE t",
        "SUMMARIZE t",
        "EXPLAIN FROM t",
        "SHOW ALL TABLES",
        "FROM t$transactions",
        "FROM query('FROM t')",
    ]:
        assert client.rows(sql), sql
    for name in ("tables", "columns", "schemata", "table_streams"):
        assert client.rows(f"FROM information_schema.{name}"), name

    client.run(
        f"CREATE VOLUME changes LOCATION '{root}/out'", "CREATE PIPE p AS COPY INTO VOLUME changes FROM s USING JSON"
    )
    (exported,) = wait_until(lambda: list((root / "out").glob("changes-*")))
    assert json.loads(exported.read_text())["name"] == "a"


def test_sql_that_is_nested_without_end_is_an_error(client, root):
    client.run(f"CREATE VOLUME v LOCATION '{root}/in'")
    deep = 20_000
    for sql in [
        "SELECT " + "(" * deep + "1" + ")" * deep,
        "FROM t " + "AT (VERSION => " * deep + "1" + ")" * deep,
        "FROM VOLUME v USING CSV REGEXP '" + "(" * deep + ")" * deep + "'",
        "FROM lake_volume('{}')",
    ]:
        client.error(sql)
    assert client.rows("SELECT 1") == [(1,)]
