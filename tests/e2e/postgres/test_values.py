"""Values and COPY by PostgreSQL's protocol, each beside what a real PostgreSQL makes of the same."""

import random

import psycopg
import pytest

from support.clients.postgres import connect, failure, rows, served
from support.servers.postgres import postgres

# By type, as both spell it.
VALUES = {
    "boolean": ["true", "false"],
    "integer": ["-2147483648", "7"],
    "bigint": ["-9223372036854775808", "9223372036854775807"],
    "real": ["1.5", "-0.1", "1e-5", "100000", "1e6", "3.4028235e38", "NaN", "-Infinity"],
    "double precision": ["1", "0.1", "0.0001", "1e15", "123456789012345", "-2.5e-300", "Infinity", "NaN"],
    "numeric(38,10)": ["0", "-0.0000000001", "10000", "1234567890123456789012345678.0123456789", "-99.5"],
    "numeric(5,5)": ["0.12345", "0", "-0.00001"],
    "numeric(9,0)": ["100000000", "-1"],
    "text": ["", "NULL", "\\N", "\\.", "two\nlines\r\n\t", 'a "b", {c}\\', " é😀 ", "x" * 100],
    "bytea": ["", "a", "\\x00", "\\xff"],
    "uuid": ["00000000-0000-0000-0000-000000000001", "ffeeddcc-bbaa-9988-7766-554433221100"],
    "date": ["2026-02-28", "0001-01-01", "9999-12-31", "1969-12-31"],
    "time": ["00:00:00", "23:59:59.999999", "12:00:00.5"],
    "timestamp": ["2026-01-02 03:04:05.678", "0001-01-01 00:00:00", "1969-12-31 23:59:59.999999"],
    "timestamptz": ["2026-07-01 12:00:00.25+02", "1999-12-31 23:59:59+00"],
    "json": ['{"a": [1, null, "é"]}', "3"],
}
# Those that a query can give, and no table holds.
QUERY_VALUES = {
    "smallint": ["-32768", "0", "32767"],
    "interval": ["0 seconds", "14 months 3 days 04:05:06.7", "-1 day", "1 month -1 day 1 second", "-36 hours"],
    "timetz": ["12:30:00+05:30", "00:00:01.5-08"],
    "varbit": ["1", "101010101"],
    "date": ["infinity", "-infinity", "10000-01-01"],
    "timestamp": ["infinity", "-infinity"],
    "timestamptz": ["infinity", "-infinity"],
}
NAMES = [f"c{i}" for i in range(2 * len(VALUES))]
TYPES = [*VALUES, *(f"{type}[]" for type in VALUES if type != "json"), "text"]
FORMS = [
    "",
    "(DELIMITER '|', NULL 'nil', HEADER)",
    "CSV",
    "WITH CSV HEADER DELIMITER AS ';' NULL AS 'NULL' QUOTE '''' ESCAPE '\\'",
    "(FORMAT binary)",
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("values")) as server:
        yield server


@pytest.fixture(scope="module")
def real():
    """With a table that has each value of each type, and arrays of them."""
    with postgres().database("") as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SET TIME ZONE 0")
        connection.execute(f"CREATE TABLE t (id int, {', '.join(map(' '.join, zip(NAMES, TYPES, strict=True)))})")
        for id in range(10):
            cells = [literal(values[id] if id < len(values) else None, type) for type, values in VALUES.items()]
            lists = [array_of(values[:id], type) for type, values in VALUES.items() if type != "json"]
            connection.execute(f"INSERT INTO t VALUES ({id}, {', '.join(cells + lists)}, NULL)")
        yield connection


@pytest.fixture
def ours(server):
    with connect(server) as connection:
        connection.execute("SET TIME ZONE 'UTC'")
        columns = ", ".join(map(" ".join, zip(NAMES, TYPES, strict=True)))
        connection.execute(f"CREATE OR REPLACE TABLE t (id int, {columns})")
        yield connection


def literal(value, type):
    return f"CAST({'NULL' if value is None else f'$${value}$$'} AS {type})"


def array_of(values, type):
    return f"CAST(ARRAY[{', '.join(literal(value, type) for value in [*values, None] if values)}] AS {type}[])"


def raw(connection, sql, binary, parameters=(), types=None, binary_parameters=False):
    """The types and the bytes of a result."""
    formats = [int(binary_parameters)] * len(parameters)
    result = connection.pgconn.exec_params(sql.encode(), parameters, types, formats, int(binary))
    assert not result.error_message, (sql, result.error_message)
    columns = range(result.nfields)
    cells = [[result.get_value(row, i) for i in columns] for row in range(result.ntuples)]
    return [result.ftype(i) for i in columns], cells


def dump(connection, form, source="(SELECT * FROM t ORDER BY id)"):
    with connection.cursor().copy(f"COPY {source} TO STDOUT {form}") as copy:
        return b"".join(map(bytes, copy))


def load(connection, form, data, target="t", piece=1 << 16):
    with connection.cursor() as cursor:
        with cursor.copy(f"COPY {target} FROM STDIN {form}") as copy:
            for at in range(0, len(data), piece):
                copy.write(data[at : at + piece])
        return cursor.rowcount


@pytest.mark.parametrize("form", FORMS)
def test_copy_takes_and_gives_the_same_bytes(real, ours, form):
    assert load(ours, form, dump(real, form), piece=7) == 10
    for other in FORMS:
        assert dump(ours, other).split(b"\n") == dump(real, other).split(b"\n"), other
    assert dump(ours, form, "(FROM t LIMIT 0)") == dump(real, form, "(SELECT * FROM t LIMIT 0)")


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("zone, hours", [("UTC", 0), ("Asia/Kolkata", 5.5)])
def test_results_are_the_same_bytes(real, ours, binary, zone, hours):
    load(ours, "BINARY", dump(real, "BINARY"))
    with real.transaction():
        real.execute(f"SET LOCAL TIME ZONE {hours}")
        ours.execute(f"SET TIME ZONE '{zone}'")
        assert raw(ours, "SELECT * FROM t ORDER BY id", binary) == raw(real, "SELECT * FROM t ORDER BY id", binary)
        for type, values in QUERY_VALUES.items():
            sql = f"SELECT {', '.join(literal(value, type) for value in values)}, {array_of(values, type)}"
            assert raw(ours, sql.replace("varbit", "bit"), binary) == raw(real, sql, binary), type


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("typed", [False, True])
def test_parameters_are_stored_as_the_same_values(real, ours, binary, typed):
    types, records = raw(real, "SELECT * FROM t ORDER BY id", binary)
    insert = f"INSERT INTO t VALUES ({', '.join(f'${i + 1}' for i in range(len(types)))})"
    for record in records:
        raw(ours, insert, False, record, types if typed else None, binary)
    assert dump(ours, "").split(b"\n") == dump(real, "").split(b"\n")


@pytest.mark.parametrize("binary", [False, True])
def test_parameters_come_back_as_they_went(real, ours, binary):
    for type, values in QUERY_VALUES.items():
        for value in values:
            types, [cells] = raw(real, f"SELECT {literal(value, type)}", binary)
            assert raw(ours, "SELECT $1", binary, cells, types, binary) == (types, [cells]), value


def test_numbers_of_any_scale_are_exact(real, ours):
    pick = random.Random(1)
    for _ in range(100):
        digits = "".join(pick.choices("0019", k=pick.randint(1, 37)))
        point = pick.randint(0, len(digits))
        number = f"{pick.choice('+-')}0{digits[:point]}.{digits[point:]}"
        for binary in (False, True):
            types, [cells] = raw(real, f"SELECT '{number}'::numeric", binary)
            assert raw(ours, "SELECT $1", binary, cells, types, binary) == (types, [cells]), number


def test_times_before_our_era_and_with_a_zone_that_the_type_lacks(real, ours):
    for type, oid, value in [
        ("date", 1082, "0044-03-15 BC"),
        ("timestamp", 1114, "0044-03-15 12:00:00 BC"),
        ("timestamptz", 1184, "0044-03-15 12:00:00+00 BC"),
        # As JDBC and node send them, with no type.
        ("date", 0, "2026-01-02 -08"),
        ("date", 0, "2026-01-02T00:00:00.000+09:00"),
        ("time", 0, "03:04:05+01"),
        ("timestamp", 0, "2026-01-02 03:04:05.5+09"),
        ("timestamp", 0, "2026-01-02T03:04:05.000-08:00"),
    ]:
        sql = f"SELECT CAST($1 AS {type})"
        for binary in (False, True):
            assert raw(ours, sql, binary, [value.encode()], [oid]) == raw(real, sql, binary, [value.encode()], [oid])


def test_types_that_postgresql_lacks_come_as_its_nearest(ours):
    nested = "{'a': 1, 'b': ['x']}, MAP {'k': 2.5}, [[1], []], [{'a': NULL}]"
    for binary in (False, True):
        assert rows(ours, f"SELECT {nested}, [1, 2]::INT[2], 255::UTINYINT, 1::UHUGEINT << 127", binary=binary) == [
            ({"a": 1, "b": ["x"]}, {"k": 2.5}, [[1], []], [{"a": None}], [1, 2], 255, 1 << 127)
        ]
    ours.execute("CREATE OR REPLACE TABLE n (s STRUCT(a INT, b TEXT[]), m MAP(TEXT, INT), l INT[][])")
    line = b'{"a":1,"b":["x"]}\t{"k":2}\t[[1],[]]\n'
    load(ours, "", line, "n")
    ours.execute("INSERT INTO n VALUES (%s, %s, %s)", line.decode().split("\t"))
    assert dump(ours, "", "n") == 2 * line


@pytest.mark.parametrize(
    "form, data",
    [
        ("", b"1\ta\r\n2\t\\N\r\n"),
        ("", b"1\t\\x41\\101\\q\\\nb\n\\.\n"),
        ("", b" +1 \tno end"),
        ("CSV", b'1,a"b,c"d\r2,""\r3,\r'),
        ("(FORMAT csv, FORCE_NULL (v))", b'1,""\n'),
        ("(FORMAT csv, FORCE_NOT_NULL (v))", b"1,\n"),
        ("(FORMAT csv, HEADER match)", b'id,"v"\n1,"\\."\n'),
        ("CSV", b",\n"),
        ("CSV", b""),
    ],
)
def test_copy_reads_odd_data_alike(real, ours, form, data):
    with real.transaction(force_rollback=True):
        for connection in (real, ours):
            connection.execute("CREATE TEMP TABLE odd (id int, v text)")
            load(connection, form, data, "odd", piece=1)
        assert rows(ours, "SELECT * FROM odd") == rows(real, "SELECT * FROM odd")


@pytest.mark.parametrize(
    "form, data, state, words",
    [
        ("", b"1\ta\n2\n", "22P04", "line 2: it has no value for column 'v'"),
        ("CSV HEADER", b"id,v\n1,a,b\n", "22P04", "line 2: it has more than 2 values"),
        ("CSV", b"1,a\n" * 600_000 + b"1.5,a\n", "22P02", "line 600001, column 'id': '1.5' is no whole number"),
        ("CSV", b"1,a\n3000000000,a\n", "22003", "line 2, column 'id'"),
        ("CSV", b'1,a\n2,"b\n', "22P04", "line 2: a quote is not closed"),
        ("CSV", b"1,a\n2,b\r\n", "22P04", "line 2: it ends otherwise"),
        ("CSV", b"1,\xe9\n", "22021", "line 1, column 'v'"),
        ("CSV", b",a\n", "23502", "part of the primary key"),
        ("", b"1\ta\n\\.\n2\tb\n", "22P04", "more after the marker"),
        ("(HEADER match)", b"v\tid\n", "22P04", "does not name column 'id'"),
        ("BINARY", b"1,a\n" * 10, "22P04", "not the start of a binary COPY"),
        ("BINARY", b"PGCOPY\n\xff\r\n" + bytes(9) + b"\0\2\0\0\0\4\0", "22P04", "ends inside this row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_refused_with_its_place_and_nothing_is_loaded(ours, form, data, state, words):
    ours.execute("CREATE OR REPLACE TABLE k (id int PRIMARY KEY, v text)")
    with pytest.raises(psycopg.Error) as caught:
        load(ours, form, data, "k")
    assert caught.value.sqlstate == state and words in str(caught.value)
    assert rows(ours, "FROM k") == []


def test_a_binary_smallint_loads_into_a_column_that_was_declared_so(real, ours):
    ours.execute("CREATE OR REPLACE TABLE k (n smallint)")
    load(ours, "BINARY", dump(real, "BINARY", "(SELECT (-2)::smallint)"), "k")
    assert rows(ours, "FROM k") == [(-2,)]


def test_copy_fills_defaults_upserts_and_takes_a_spreadsheets_mark(ours):
    ours.execute("CREATE OR REPLACE TABLE k (id int PRIMARY KEY, v text, n int DEFAULT 7)")
    assert load(ours, "CSV", "\ufeffa,1\nb,2\nc,1\n".encode(), "main.K (V, id)") == 3
    assert rows(ours, "FROM k ORDER BY id") == [(1, "c", 7), (2, "b", 7)]
    assert dump(ours, "(FORMAT csv, FORCE_QUOTE *)", "k (n)") == b'"7"\n"7"\n'
    for sql, state in {
        "COPY nope FROM STDIN": "42P01",
        "COPY k (nope) FROM STDIN": "42703",
        "COPY k FROM STDIN (DELIMITER 'ab')": "22023",
        "COPY k FROM '/etc/hostname'": "42501",
        "COPY k TO '/tmp/k.csv'": "42501",
    }.items():
        assert failure(ours, sql).sqlstate == state, sql
