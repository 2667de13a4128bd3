"""Flight SQL through ADBC's driver: statements, parameters, transactions, sessions and the catalog."""

import re
import sys

import pandas as pd
import polars as pl
import pytest
from adbc_driver_manager import Error, OperationalError, ProgrammingError

from support.clients.flight import ENDLESS, Protocol, connect, rows
from support.harness import BINLOG, ROOT, drop_file, on_both_catalogs, printed_by, reuses_processes

pytestmark = reuses_processes


@pytest.fixture
def server(lake, inbox):
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY, v STRING) WITH ({BINLOG}); CREATE TABLE log (n INT)")
    inbox.mkdir()
    return lake.serve("--allow-root", inbox)


@pytest.fixture
def auto(server):
    with connect(server, autocommit=True) as connection:
        yield connection


@pytest.fixture
def manual(server):
    with connect(server) as connection:
        yield connection


def test_pandas_and_polars_read_queries(auto):
    rows(auto, "INSERT INTO t VALUES (1, 'é'), (2, NULL)")
    assert pl.read_database("FROM t ORDER BY id", auto).rows() == [(1, "é"), (2, None)]
    assert pd.read_sql("SELECT id FROM t WHERE v = 'é'", auto).to_dict("list") == {"id": [1]}
    assert pd.read_sql("FROM t WHERE false", auto).columns.tolist() == ["id", "v"]


def test_a_large_result_comes_whole_and_in_order(auto):
    with auto.cursor() as cursor:
        table = cursor.execute("SELECT range AS n, 'row ' || range AS s FROM range(1000000)").fetch_arrow_table()
    assert table["n"].to_pylist() == list(range(1_000_000))
    assert table["s"][999_999].as_py() == "row 999999" and table["n"].num_chunks > 5


def test_wide_rows_are_cut_into_messages_that_the_driver_takes(auto):
    assert [len(text) for (text,) in rows(auto, "SELECT repeat('x', 100000 + range) FROM range(400)")] == list(
        range(100_000, 100_400)
    )


def test_moulins_own_statements_work(auto, inbox):
    drop_file(inbox, "a.csv", "id,v\n1,a\n2,b\n")
    rows(auto, "CREATE STREAM s ON t")
    rows(auto, f"CREATE VOLUME v LOCATION '{inbox}'")
    assert rows(auto, "COPY INTO t FROM VOLUME v USING CSV;") == [("a.csv", "LOADED", 2, 0, None)]
    rows(auto, "OPTIMIZE t FULL")
    rows(auto, "CALL create_tag('t', 'first')")
    rows(auto, "INSERT INTO log SELECT id FROM s")
    assert rows(auto, "SELECT count(*) FROM s") == [(0,)]
    assert rows(auto, "SHOW TABLES") == [("log",), ("t",)]
    assert [row[:2] for row in rows(auto, "DESC t")] == [("id", "INTEGER"), ("v", "VARCHAR")]
    assert rows(auto, "SELECT v FROM `t` FOR VERSION AS OF 1 WHERE id = ?", [2]) == [("b",)]
    assert rows(auto, "PIVOT t ON v USING sum(id)") == [(1, 2)]


def test_a_write_runs_once_whichever_way_it_is_sent(lake, server, auto):
    with auto.cursor() as cursor:
        assert cursor.execute("INSERT INTO log VALUES (1), (1)").rowcount == 2
        cursor.execute("INSERT INTO log VALUES (2)").fetchall()
        cursor.executescript("INSERT INTO log VALUES (3); INSERT INTO log VALUES (4)")
        cursor.execute("EXPLAIN ANALYZE INSERT INTO log VALUES (5)")
        cursor.adbc_prepare("INSERT INTO log VALUES (0)")
        cursor.adbc_execute_schema("INSERT INTO log VALUES (0)")
    client = Protocol(server)
    client.start("INSERT INTO log VALUES (6)")
    info = client.start("INSERT INTO log VALUES (7)")
    assert client.rows(info) == client.rows(info) == []
    assert lake.value("SELECT list(n ORDER BY n) FROM log") == [1, 1, 2, 3, 4, 5, 6, 7]


def test_parameters_are_values_and_never_text(lake, auto):
    nasty = "'); DROP TABLE t; -- ? $1 \\ \0 `"
    rows(auto, "INSERT INTO t VALUES (?, ?)", [1, nasty])
    rows(auto, "UPDATE t SET v = v || $2 WHERE id = $1", [1, nasty])
    assert rows(auto, "SELECT id, ? FROM t WHERE v = ?", [None, nasty * 2]) == [(1, None)]
    assert rows(auto, "SELECT count(*) FROM t WHERE DATE '2026-05-09' > ?", ["2026-01-01"]) == [(1,)]
    rows(auto, "CREATE TABLE copy AS SELECT ? AS v", [nasty])
    assert lake.value("FROM copy") == nasty


@pytest.mark.parametrize(
    ("sql", "values", "message"),
    [
        ("SELECT ?, ?", [1], "has 2 parameters, but was given 1 value"),
        ("SELECT ?", None, "Values were not provided"),
        ("DROP TABLE t", [1], "takes no parameters"),
        ("OPTIMIZE t", [1], "takes no parameters"),
        ("SELECT 1; SELECT ?", [1], "for one statement"),
        (" -- nothing", None, "no statement here"),
        ("SELEC 1", None, "syntax error"),
    ],
)
def test_a_wrong_statement_is_an_invalid_argument(auto, sql, values, message):
    with pytest.raises(ProgrammingError, match=f"INVALID_ARGUMENT.*{message}"):
        rows(auto, sql, values)
    assert rows(auto, "FROM t") == []


def test_executemany_is_one_transaction(lake, auto):
    with auto.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (?, upper(?))", [(n % 5000, f"v{n}") for n in range(10_000)])
        assert cursor.rowcount == 10_000
        assert lake.rows("SELECT count(*), min(v), max(_transaction_id) FROM t$change WHERE id = 7") == [
            (2, "V5007", 1)
        ]
        assert lake.value("SELECT v FROM t WHERE id = 7") == "V5007"
        cursor.executemany("UPDATE t SET v = v || ? WHERE id = ?", [("a", 7), ("b", 7), ("c", -1)])
        assert cursor.rowcount == 2 and lake.value("SELECT v FROM t WHERE id = 7") == "V5007ab"
        with pytest.raises(ProgrammingError, match="NULL"):
            cursor.executemany("INSERT INTO t VALUES (?, 'late')", [*((n,) for n in range(3000)), (None,)])
    assert lake.rows("SELECT count(*) FROM t WHERE v = 'late'; SELECT count(*) FROM t$transactions") == [(0,), (2,)]


def test_a_prepared_statement_sees_fresh_rows_and_columns(lake, auto):
    with auto.cursor() as cursor:
        assert cursor.execute("FROM t WHERE id = ?", [1]).fetchall() == []
        lake.rows("INSERT INTO t VALUES (1, 'a')")
        assert cursor.execute("FROM t WHERE id = ?", [1]).fetchall() == [(1, "a")]
        lake.rows("ALTER TABLE t ADD COLUMN w INT; UPDATE t SET w = 2")
        assert cursor.execute("FROM t WHERE id = ?", [1]).fetchall() == [(1, "a", 2)]


@on_both_catalogs
def test_a_cursor_goes_from_one_transaction_to_the_next(lake, manual):
    with manual.cursor() as cursor:
        for n, end in enumerate([manual.commit, manual.rollback, manual.commit]):
            cursor.execute("INSERT INTO log VALUES (?)", [n])
            assert rows(manual, "SELECT max(n) FROM log") == [(n,)] and lake.rows(f"FROM log WHERE n = {n}") == []
            end()
        cursor.execute("INSERT INTO log VALUES (?)", [3])
    manual.close()
    assert lake.rows("FROM log ORDER BY n") == [(0,), (2,)]


def test_a_transaction_takes_its_snapshot_at_its_first_statement(lake, manual):
    lake.rows("INSERT INTO log VALUES (1)")
    assert rows(manual, "FROM log") == [(1,)]
    lake.rows("INSERT INTO log VALUES (2)")
    assert rows(manual, "FROM log") == [(1,)]
    with pytest.raises(ProgrammingError, match="commits by itself"):
        rows(manual, "OPTIMIZE t")
    manual.rollback()
    rows(manual, "OPTIMIZE t")
    assert rows(manual, "SELECT count(*) FROM log") == [(2,)]


def test_an_error_undoes_the_transaction(lake, manual):
    rows(manual, "INSERT INTO log VALUES (1)")
    with pytest.raises(ProgrammingError, match="missing"):
        rows(manual, "FROM missing")
    with pytest.raises(ProgrammingError, match="rolled back"):
        rows(manual, "INSERT INTO log VALUES (2)")
    manual.rollback()
    rows(manual, "INSERT INTO log VALUES (3)")
    rows(manual, "COMMIT")
    rows(manual, "INSERT INTO log VALUES (4)")
    assert lake.rows("FROM log") == [(3,)]


@on_both_catalogs
def test_after_a_conflict_nothing_commits_by_itself(lake, manual):
    lake.rows("INSERT INTO t VALUES (1, 'a')")
    with manual.cursor() as cursor:
        cursor.execute("UPDATE t SET v = v || 'b'")
        lake.rows("UPDATE t SET v = 'c'")
        with pytest.raises(OperationalError, match="conflict"):
            manual.commit()
        with pytest.raises(Error):
            cursor.execute("UPDATE t SET v = v || 'b'")
    assert lake.value("SELECT v FROM t") == "c"


@pytest.mark.parametrize("query", [ENDLESS, f"{ENDLESS} WHERE hash(n) % 1000000000000 = 1 OR n < 3000000"])
def test_leaving_a_result_unread_keeps_the_transaction(lake, manual, query):
    with manual.cursor() as cursor:
        cursor.execute("INSERT INTO log VALUES (1)")
        cursor.execute(query)
        cursor.execute("INSERT INTO log VALUES (2)")
        assert cursor.execute(ENDLESS).fetchone() == (0,)
    manual.commit()
    assert lake.rows("FROM log ORDER BY n") == [(1,), (2,)]


def test_two_cursors_of_a_connection_can_take_turns(manual):
    with manual.cursor() as outer:
        seen = 0
        for batch in outer.execute("FROM range(5000000)").fetch_record_batch():
            assert rows(manual, "SELECT ?", [batch[0][0].as_py()]) == [(seen,)]
            seen += len(batch)
    assert seen == 5_000_000


def test_too_much_to_set_aside_stops_the_query_and_keeps_the_transaction(lake, manual):
    rows(manual, "INSERT INTO log VALUES (1)")
    with manual.cursor() as cursor:
        batches = cursor.execute(ENDLESS).fetch_record_batch()
        batches.read_next_batch()
        manual.commit()
        with pytest.raises(Exception, match="256 MB of its rows unread"):
            batches.read_all()
    assert lake.rows("FROM log") == [(1,)]


@pytest.mark.parametrize("cookies", ["true", "false"])
def test_a_connection_has_settings_of_its_own(server, auto, cookies):
    with connect(server, options={"adbc.flight.sql.rpc.with_cookie_middleware": cookies}, autocommit=True) as own:
        for sql in ["CREATE DATABASE d", "USE d", "SET TimeZone = 'Asia/Tokyo'", "CREATE TEMP TABLE mine AS SELECT 1"]:
            rows(own, sql)
        assert rows(own, "SELECT current_schema(), strftime(to_timestamp(0), '%H'), * FROM mine") == [("d", "09", 1)]
        assert (own.adbc_current_catalog, own.adbc_current_db_schema) == ("moulin", "d")
        assert auto.adbc_current_db_schema == "main"
        with pytest.raises(ProgrammingError, match="mine"):
            rows(auto, "FROM mine")
        own.adbc_current_db_schema = "main"
        assert rows(own, "FROM t") == []
        with pytest.raises(ProgrammingError):
            own.adbc_current_db_schema = "missing"


def test_the_catalog_lists_tables_views_and_columns(manual):
    for sql in [
        "CREATE DATABASE d",
        "CREATE TABLE d.a_b (k BIGINT PRIMARY KEY, price DECIMAL(9, 2))",
        "CREATE TABLE d.aéb (n INT)",
        "CREATE VIEW d.v AS SELECT id FROM main.t",
    ]:
        rows(manual, sql)

    def listed(**filters):
        (catalog,) = manual.adbc_get_objects(**filters).read_all().to_pylist()
        assert catalog["catalog_name"] == "moulin"
        return {
            f"{db['db_schema_name']}.{table['table_name']}": [
                column["column_name"] for column in table["table_columns"]
            ]
            for db in catalog["catalog_db_schemas"]
            for table in db["db_schema_tables"]
        }

    assert listed(db_schema_filter="D", table_name_filter="a_b") == {"d.a_b": ["k", "price"], "d.aéb": ["n"]}
    assert list(listed(table_name_filter=r"%\_%")) == ["d.a_b"]
    manual.commit()
    assert listed(table_types_filter=["VIEW"]) == {"d.v": ["id"]}
    schema = manual.adbc_get_table_schema("a_b", db_schema_filter="d")
    assert [(str(field.type), field.nullable) for field in schema] == [("int64", False), ("decimal128(9, 2)", True)]
    assert manual.adbc_get_table_types() == ["TABLE", "VIEW"]
    assert manual.adbc_get_info()["vendor_name"] == "Moulin"


def test_the_manuals_programs_print_what_it_shows(lake, tmp_path):
    server = lake.serve()
    page = (ROOT / "docs/guides/python.md").read_text()
    page = page.replace(":8815", f":{server.flight_port}").replace(":8181", f":{server.port}")
    programs = re.findall(r"```py\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(programs) == 2
    for program, shown in programs:
        assert printed_by([sys.executable, "-c", program], tmp_path).stdout == shown
    assert lake.rows("FROM low ORDER BY sku") == [("B-200", 4), ("C-300", 7)]
