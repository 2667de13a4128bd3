"""Each row of the manual's limits: work at the limit is done, and past it is refused under a cap on memory and CPU."""

import re
import resource
import signal

import pytest

from support.clients.rest import Rest, table_path
from support.harness import BINLOG, ROOT, drop_file
from support.limits import MIB, STATED, capped, limit

EVERYTHING = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'main'; FROM kept"


def each(template, count, separator=", "):
    return separator.join(map(template.format, range(count)))


def used(create, value="1"):
    """Writes a row to the new table `t`, folds it and reads it."""
    return f"{create}; INSERT INTO t (c0) VALUES ({value}); OPTIMIZE t; SELECT count(*) FROM t"


def padded(start, size, end):
    return start + "x" * (size - len(start) - len(end)) + end


def keyed(columns, key=None, rest=""):
    return f"CREATE TABLE t ({each('c{} INT DEFAULT 1', columns)}, PRIMARY KEY ({each('c{}', key or 1)})) {rest}"


def struct(fields):
    return f"CREATE TABLE t (c0 INT PRIMARY KEY, s STRUCT({each('f{} INT', fields - 2)}))"


def holding(opening, count, closing):
    value = opening * count + "1" + closing * count
    return f"CREATE TABLE t PRIMARY KEY (c0) AS SELECT 0 AS c0, {value} AS deep; OPTIMIZE t FULL; FROM t"


def stacked(count):
    """Half are a chain of WITH queries."""
    steps = "".join(f", s{i + 1} AS (SELECT count(*) AS n FROM s{i})" for i in range(count // 2))
    rest = count - count // 2
    return f"WITH s0 AS (SELECT 1){steps} SELECT {'(SELECT ' * rest}n FROM s{count // 2}{')' * rest} AS n"


def properties(count):
    listed = each("'write.metadata.metrics.column.c{}' = 'none'", count)
    return used(f"CREATE TABLE t (c0 INT) WITH ({listed})")


def insert_row(size):
    return f"INSERT INTO kept SELECT 2, [repeat('x', {size // 2}), repeat('y', {size - size // 2 - 4})]"


def partitioned(kind, rows):
    return f"BEGIN; CREATE TABLE t (id {kind} PRIMARY KEY) PARTITIONED BY (id); INSERT INTO t {rows}"


# For each row: statements that reach a given size, and sizes past the limit other than the next. Of each size that is
# refused, the statements must fail before their first commit.
CASES = {
    "Text of a statement": (lambda n: padded("SELECT length('", n, "') AS n") + ";", [40 * MIB]),
    "Tokens of a statement": (lambda n: "SELECT " + ("1," * n)[: n - 1], [8_000_000]),
    "Nesting of expressions and queries": (lambda n: "SELECT " + "1+" * n + "1 AS n", [100_000]),
    "Aggregates and scalar subqueries stacked on each other": (stacked, [100]),
    "Columns of a query": (lambda n: f"SELECT count(*) FROM (SELECT {each('1 AS c{}', n)})", [100_000]),
    "Nesting of `AT (...)` and of casts from JSON to text": (
        lambda n: "SELECT " + "parse_json(" * n + "'{}'" + ")['a']::STRING" * n + " AS n",
        [10_000],
    ),
    "A `REGEXP` that chooses files": (
        lambda n: f"COPY INTO kept FROM VOLUME v USING CSV REGEXP '{'(' * (n // 2)}{')' * (n // 2)}{'a' * (n % 2)}'",
        [1_000_000],
    ),
    "Name of a table or another object": (
        lambda n: f"CREATE TABLE {'t' * n} (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE STREAM {'s' * n} ON {'t' * n}",
        [MIB],
    ),
    "Name of a column or field": (
        lambda n: used(f"CREATE TABLE t (c0 INT PRIMARY KEY, s STRUCT({'f' * n} INT))"),
        [MIB],
    ),
    "Columns of a table": (lambda n: used(f"CREATE TABLE t ({each('c{} INT', n)})"), [100_000]),
    "Fields of a table": (lambda n: struct(n), [100_000]),
    "Nesting of a column's type": (lambda n: holding("{'a': ", n - 1, "}"), [150]),
    "Lists and maps within each other": (lambda n: holding("[", n, "]"), [60]),
    "Properties of a table": (properties, [200_000]),
    "Length of `FIXED`": (lambda n: used(f"CREATE TABLE t (c0 FIXED({n}))", f"repeat('x', {n})::BLOB"), [1 << 40]),
    "Digits of `DECIMAL`": (lambda n: used(f"CREATE TABLE t (c0 DECIMAL({n}, 0) PRIMARY KEY)", "9" * n), []),
    "Columns of a primary key": (lambda n: used(keyed(n, n)), [4000]),
    "Partition fields": (lambda n: used(keyed(n, rest=f"PARTITIONED BY ({each('c{}', n)})")), [4000]),
    "Buckets": (lambda n: used(keyed(1, rest=f"WITH ('base.file-index.hash-bucket' = '{n}')")), [2048, 1 << 40]),
    "Columns of a Z-order": (lambda n: used(keyed(n, rest=f"WITH ('sort-order' = 'zorder({each('c{}', n)})')")), []),
    "Properties, comments and defaults of a table": (
        lambda n: used(f"CREATE TABLE t (c0 INT COMMENT '{'x' * (n - 107)}') COMMENT '{'y' * 100}'"),
        [15 * MIB],
    ),
    "A row": (insert_row, []),
    "A partition value": (lambda n: partitioned("STRING", f"SELECT repeat('x', {n}); COMMIT; OPTIMIZE t"), [10 * MIB]),
    "Partitions of one statement or loaded file": (lambda n: partitioned("INT", f"FROM range({n})"), [3_000_000]),
    "Savepoints of a transaction": (lambda n: f"BEGIN; {'SAVEPOINT s;' * n} COMMIT", []),
    "Threads of a virtual cluster": (lambda n: f"CREATE VCLUSTER big VCLUSTER_SIZE = {n}", []),
}
# At these limits, DuckDB's own work takes more than the cap.
NOT_REACHED = {"Tokens of a statement", "Nesting of expressions and queries"}

KEPT_BY_A_CONNECTION = "test_protocol.py::test_a_connection_keeps_only_so_many_statements_and_portals"
OWN_TESTS = {
    "Field id": "test_limits.py::test_another_engine_cannot_take_the_id_of_a_hidden_column",
    "Indexes of a table": "test_limits.py::test_indexes_of_a_table",
    "Tables that a transaction changes": "test_limits.py::test_tables_that_a_transaction_changes",
    "A CSV row or JSON object": "test_file_limits.py::test_a_row_without_end_is_refused_early",
    "Columns of a file, or keys of a JSON row": "test_file_limits.py::test_a_file_has_up_to_the_limit_of_columns",
    "Nesting in JSON and ORC": "test_file_limits.py::test_json_nests_up_to_the_limit",
    "Bad rows of one file": "test_file_limits.py::test_a_file_with_too_many_bad_rows_fails_whole_and_stays",
    "Files in one commit of a pipe": "test_pipes.py::test_refresh_loads_more_files_than_fit_in_a_batch",
    "Messages in one commit of a pipe": "test_kafka_pipes.py::test_a_batch_is_bounded_by_memory",
    "Tables of a mirror": "test_mirror_faults.py::test_too_many_tables_are_refused",
    "Name of a Kafka topic": "test_kafka_errors.py::test_a_topic_has_a_name_up_to_the_limit",
    "A change that is written to Kafka": "test_kafka_errors.py::test_a_change_past_the_limit_is_never_skipped",
    "`--max-request-size`": "test_access.py::test_a_body_is_limited_however_it_is_sent",
    "`--request-timeout`": "test_access.py::test_a_client_that_trickles_its_request_is_cut_off",
    "`--max-message-size`": "test_flight_server.py::test_malformed_and_oversized_requests_leave_the_server_working",
    "`--statement-timeout`": "test_flight_server.py::test_a_statement_has_a_limit_of_time",
    "`--idle-timeout`": "test_flight_server.py::test_a_result_that_is_not_read_expires",
    "`--max-sessions`": "test_flight_server.py::test_closing_a_connection_frees_its_session",
    "Rows that a Flight session sets aside": (
        "test_flight.py::test_too_much_to_set_aside_stops_the_query_and_keeps_the_transaction"
    ),
    "Prepared statements of a connection": KEPT_BY_A_CONNECTION,
    "Cursors and portals of a connection": KEPT_BY_A_CONNECTION,
    "A message of a login": "test_protocol.py::test_what_is_no_first_message_is_refused",
    "Unpacked size of Iceberg metadata": "test_metadata_limits.py::test_metadata_unpacks_only_to_the_limit",
    "A block of an Avro file": "test_file_limits.py::test_avro_past_a_limit_is_refused",
    "An Avro schema": "test_file_limits.py::test_avro_past_a_limit_is_refused",
    "Types in an Avro schema": "test_file_limits.py::test_avro_past_a_limit_is_refused",
    "Nesting in an Avro schema": "test_file_limits.py::test_avro_nests_up_to_the_limit",
    "Values in an Avro row": "test_file_limits.py::test_an_avro_row_has_up_to_the_limit_of_values",
    "Headers of an HTTP request": "test_access.py::test_a_malformed_request_gets_an_error_and_the_server_goes_on",
    "REST catalog calls at once": "test_access.py::test_slow_catalog_calls_do_not_hold_up_healthz",
    "SQL of a run in the console": "test_dashboard_api.py::test_rows_bytes_and_time_are_limited",
    "Rows of a result in the console": "test_dashboard_api.py::test_rows_bytes_and_time_are_limited",
    "Time of a run in the console": "test_dashboard_api.py::test_rows_bytes_and_time_are_limited",
}
# To pass these takes gigabytes.
UNTESTED = {
    "Rows of one table in a transaction",
    "An ORC dictionary, or one column of 2,048 rows",
    "Rows that a cursor sets aside",
}


def names_limit(error, what):
    return STATED[what].replace(",", "").split()[0] in error.replace(",", "") or str(limit(what)) in error


@pytest.fixture
def kept(lake, inbox):
    """A lake that has something to lose."""
    inbox.mkdir()
    lake.rows(f"""CREATE TABLE kept (id INT PRIMARY KEY, texts STRING[]); INSERT INTO kept VALUES (1, ['a']);
        CREATE VOLUME v LOCATION '{inbox}'""")
    return lake


def test_every_stated_limit_has_its_test():
    assert sorted(STATED) == sorted([*CASES, *OWN_TESTS, *UNTESTED])
    for test in OWN_TESTS.values():
        file, name = test.split("::")
        (path,) = ROOT.glob(f"tests/e2e/*/{file}")
        assert f"def {name}(" in path.read_text()


@pytest.mark.parametrize("what", CASES)
def test_the_limit_is_reached_and_not_passed(kept, what):
    statements, further = CASES[what]
    for size in [limit(what) + 1, *further]:
        error = capped(kept, statements(size), 1).stderr.split("line 1: ", 1)[1]
        assert names_limit(error.split("\n")[0], what) and len(error) < 2000, error[:2000]
    assert kept.rows(EVERYTHING) == [("kept",), (1, ["a"])]
    if what not in NOT_REACHED:
        capped(kept, statements(limit(what)), 0)


def test_indexes_of_a_table(lake):
    count = limit("Indexes of a table")
    capped(lake, f"{keyed(count + 1)}; {each('CREATE INDEX i{0} ON t (c{0})', count, ';')}", 0)
    assert f"at most {count} indexes" in capped(lake, f"CREATE INDEX more ON t (c{count})", 1).stderr


def test_tables_that_a_transaction_changes(lake):
    count = limit("Tables that a transaction changes")
    capped(lake, f"BEGIN; CREATE DATABASE d; {each('CREATE TABLE d.t{} (id INT)', count + 1, ';')}; COMMIT", 0)
    assert f"at most {count} tables" in capped(lake, "DROP DATABASE d CASCADE", 1).stderr
    capped(lake, "FROM d.t1; DROP TABLE d.t0; DROP DATABASE d CASCADE", 0)


def test_another_engine_cannot_take_the_id_of_a_hidden_column(lake):
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY)")
    rest = Rest(lake.serve())
    for id, status in [(limit("Field id") + 1, 400), (limit("Field id"), 200)]:
        (schema,) = rest.load()["schemas"]
        schema["fields"].append({"id": id, "name": "a", "type": "int", "required": False})
        updates = [{"action": "add-schema", "schema": schema}, {"action": "set-current-schema", "schema-id": -1}]
        rest.call("POST", table_path(), {"requirements": [], "updates": updates}, status)
    assert lake.rows("INSERT INTO t VALUES (1, 2); OPTIMIZE t; FROM t") == [(1, 2)]
    assert names_limit(lake.error("ALTER TABLE t ADD COLUMN b INT"), "Field id")


def test_a_pipe_waits_at_a_file_that_passes_a_limit_of_its_table(lake, inbox):
    drop_file(inbox, "a.csv", "id\n" + each("{}\n", limit("Partitions of one statement or loaded file") + 1, ""))
    drop_file(inbox, "b.csv", "id\n7\n")
    lake.rows(f"""CREATE TABLE t (id INT PRIMARY KEY) PARTITIONED BY (id); CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE p INGEST_MODE = 'LIST_PURGE' AS COPY INTO t FROM VOLUME v USING CSV PURGE = true""")
    assert names_limit(capped(lake, "ALTER PIPE p REFRESH", 1).stderr, "Partitions of one statement or loaded file")
    capped(lake, "ALTER PIPE p SKIP; ALTER PIPE p REFRESH", 0)
    assert lake.rows("FROM t") == [(7,)] and [path.name for path in inbox.iterdir()] == ["a.csv"]
    assert "partitions" in lake.value("SELECT error FROM load_errors('t')")


def test_the_servers_options_have_the_stated_defaults(lake):
    shown = " ".join(lake.run("serve", "--help").stdout.split())
    for what in [what for what in STATED if what.startswith("`--")]:
        number, unit = re.search(rf"{what.strip('`')} .+?\[(\d+)(\w*)\]", shown).groups()
        assert int(number) * (MIB if unit == "MB" else 1) == limit(what)


def test_a_disk_that_refuses_duckdb_is_no_fault_of_the_statement(kept, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))

    copy = f"COPY (FROM range(1000000)) TO '{tmp_path}/out.csv'"
    assert "check the disk" in kept.run("sql", "-c", copy, code=1, preexec_fn=limit_files, restore_signals=False).stderr


def test_a_union_of_large_joins_and_aggregates_gives_all_its_rows(lake):
    """DuckDB would wait for ever, were it to stream them."""
    lake.rows("CREATE TABLE t AS SELECT range AS id, range // 2 AS pair FROM range(1000000)")
    query = "(SELECT id FROM t SEMI JOIN (FROM t WHERE id % 3 > 0) USING (id)) "
    query += "UNION ALL (SELECT max(id) FROM t GROUP BY pair)"
    assert lake.run("--threads", "2", "sql", "--format", "csv", "-c", query).stdout.count("\n") == 1 + 666_666 + 500_000
