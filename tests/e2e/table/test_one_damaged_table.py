"""Whatever walks all tables reports a damaged one, and does the others."""

import re

import pytest

from support.clients import flight, postgres
from support.clients.rest import Rest
from support.clients.web import samples
from support.harness import BINLOG, ROOT, drop_file, in_sqlite, wait_until

EXPIRING = "'data-expire.enabled' = 'true', 'data-expire.field' = 'seen', 'data-expire.retention-time' = '1d'"
SYSTEM_TABLES = re.findall(r'^      {"(\w+)", ', (ROOT / "src/sql/system_tables/system_tables.cc").read_text(), re.M)
LISTINGS = """
    SHOW TABLES; SHOW ALL TABLES; SHOW VIEWS; SHOW STREAMS; SHOW PIPES; SHOW INDEXES; SHOW STATISTICS; SHOW GRANTS;
    SHOW DYNAMIC TABLES; SHOW JOBS; FROM duckdb_tables(); FROM duckdb_columns(); FROM duckdb_constraints();
    FROM duckdb_views()"""


@pytest.fixture(params=["metadata", "manifest", "record"])
def damaged(request, lake, inbox):
    """The tables `a` and `z` are alike, each with all that can hang on a table, and `a` is damaged."""
    for name in "az":
        drop_file(inbox / name, "1.csv", "id,seen\n1,2001-01-01\n2,2999-01-01\n")
        lake.rows(f"""
            CREATE TABLE {name} (id INT PRIMARY KEY, seen DATE) WITH ({BINLOG}, {EXPIRING},
              'self-optimizing.minor.trigger.interval' = '1s');
            CREATE STREAM {name}_stream ON {name}; CREATE VIEW {name}_view AS FROM {name};
            CREATE VOLUME {name}_files LOCATION '{inbox / name}';
            CREATE PIPE {name}_pipe AS COPY INTO {name} FROM VOLUME {name}_files USING CSV;
            ALTER PIPE {name}_pipe REFRESH; CREATE INDEX {name}_index ON {name} (seen); OPTIMIZE {name};
            CREATE DYNAMIC TABLE {name}_count AS SELECT count(*) FROM {name}; FROM {name} WHERE id = 1""")
    lake.expect_sound = False
    if request.param == "record":
        in_sqlite(lake, "UPDATE moulin_tables SET oldest_txn = 1 WHERE name = 'a'")
    else:
        ending = ".json" if request.param == "metadata" else "-m0.avro"
        for file in lake.path.glob(f"warehouse/main/a-*/*/metadata/*{ending}"):
            file.write_bytes(file.read_bytes()[:-9])
    lake.lacks_columns = request.param != "manifest"
    return lake


def test_a_data_file_that_a_query_found_damaged_is_a_problem_until_it_is_restored(lake):
    lake.rows("CREATE TABLE t AS FROM range(1000)")
    (file,) = lake.path.glob("warehouse/main/t-*/base/data/*")
    sound = file.read_bytes()
    file.write_bytes(sound[:20] + bytes(byte ^ 1 for byte in sound[20:30]) + sound[30:])
    assert file.name in lake.error("SELECT sum(range) FROM t")
    ((kind, name, message),) = lake.rows("SELECT kind, object_name, message FROM information_schema.problems")
    assert (kind, name) == ("damaged", "t") and file.name in message
    file.write_bytes(sound)
    assert lake.rows("FROM information_schema.problems") == []


def test_statements(damaged):
    for statement in ("VACUUM", "ANALYZE"):
        assert f"{statement} did the other tables, but failed for main.a: " in damaged.error(statement)
    assert damaged.rows("SELECT id FROM z") == [(2,)]
    assert damaged.rows("SHOW STATISTICS WHERE table_name = 'z' AND column_name = 'id'") == [("z", "id", 1)]

    columns = damaged.run("sql", "-c", "SELECT table_name, column_name FROM information_schema.columns")
    assert "z_view" in columns.stdout
    assert ("warning: main.a cannot be read" in columns.stderr) == damaged.lacks_columns
    assert "main.a: damaged" in damaged.run("status", code=1).stdout
    assert "main.z: ok" in damaged.run("check", code=1).stdout
    damaged.rows(LISTINGS)

    damaged.rows("DROP PIPE a_pipe; DROP STREAM a_stream; DROP DYNAMIC TABLE a_count; DROP TABLE a PURGE; VACUUM")
    damaged.run("status")
    damaged.run("check")


def test_a_server(damaged, inbox):
    server = damaged.serve()
    with postgres.connect(server) as client:
        notices = []
        client.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        listed = "SELECT table_name FROM information_schema.columns WHERE table_name = 'z'"
        assert postgres.rows(client, listed) == [("z",), ("z",)]
        assert any("main.a cannot be read" in notice for notice in notices) == damaged.lacks_columns
        system = """SELECT nspname || '.' || relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname IN ('pg_catalog', 'information_schema')"""
        relations = [name for (name,) in postgres.rows(client, system)]
        relations += [f"information_schema.{name}" for name in SYSTEM_TABLES]
        assert {"pg_catalog.pg_attribute", "information_schema.table_streams"} < set(relations)
        for name in relations:
            postgres.rows(client, f"SELECT * FROM {name}")

        drop_file(inbox / "z", "2.csv", "id,seen\n3,2999-01-01\n")
        caught_up = "SELECT (SELECT max(id) FROM z$base) = 3 AND (FROM z_count) = (SELECT count(*) FROM z)"
        wait_until(lambda: postgres.rows(client, caught_up) == [(True,)])
    with flight.connect(server) as client:
        (catalog,) = client.adbc_get_objects(db_schema_filter="main").read_all().to_pylist()
        tables = {
            table["table_name"]: table["table_columns"]
            for table in catalog["catalog_db_schemas"][0]["db_schema_tables"]
        }
        assert "a" in tables and len(tables["z"]) == 2
    assert {("main", "a"), ("main", "z")} < set(Rest(server).catalog().list_tables("main"))
    kinds = {key[1] for key in samples(server) if key[0] == "object_problems" and key[2:] == ("main", "a")}
    assert kinds & {"damaged", "upkeep_failing"}


def test_a_damaged_dynamic_table_can_be_purged(lake):
    lake.rows("CREATE TABLE t AS SELECT 1 AS n; CREATE DYNAMIC TABLE d AS SELECT n, count(*) FROM t GROUP BY n")
    for file in lake.path.glob("warehouse/main/d*/*/metadata/*.json"):
        file.unlink()
    assert "run DROP DYNAMIC TABLE main.d PURGE" in lake.error("DROP TABLE d PURGE")
    assert lake.rows("DROP DYNAMIC TABLE IF EXISTS d PURGE; VACUUM; SHOW DYNAMIC TABLES") == []
    assert list(lake.path.glob("warehouse/main/d*")) == []


def test_a_damaged_object_of_any_kind_stops_no_listing(lake, inbox):
    inbox.mkdir()
    inbox.with_name("in2").mkdir()
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE USER bad PASSWORD 'a long enough secret';
        CREATE DATABASE bad; CREATE TABLE bad.u (id INT); CREATE STREAM bad_stream ON t;
        CREATE VIEW bad_view AS FROM t; CREATE VIEW above AS FROM bad_view; CREATE VCLUSTER bad;
        CREATE DYNAMIC TABLE bad_rows AS FROM t; CREATE DYNAMIC TABLE downstream AS FROM bad_rows;
        CREATE VOLUME bad LOCATION '{inbox}'; CREATE PIPE loads AS COPY INTO t FROM VOLUME bad USING CSV;
        CREATE VOLUME more LOCATION '{inbox}2'; CREATE PIPE bad AS COPY INTO bad.u FROM VOLUME more USING CSV""")
    in_sqlite(lake, "UPDATE moulin_objects SET version = version + 64 WHERE name LIKE 'bad%'")
    lake.rows(";".join([LISTINGS, *(f"FROM information_schema.{name}" for name in ["columns", *SYSTEM_TABLES])]))
    assert lake.value("SELECT count(*) FROM information_schema.problems WHERE message LIKE 'the record of%'") == 8
    assert lake.rows("INSERT INTO t VALUES (1); VACUUM; FROM t") == [(1,)]
    assert [outcome for _, outcome in lake.rows("CALL repair_catalog()")] == ["mended"] * 8
