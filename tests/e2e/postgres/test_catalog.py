"""pg_catalog and information_schema, as PostgreSQL's clients read them."""

import asyncio
import time

import asyncpg
import psycopg
import psycopg2
import pytest
from psycopg.types import TypeInfo

from support.harness import SANITIZER
from support.servers.cloud import KEY_ID, SECRET, bucket, clean_environment  # noqa: F401
from support.shop import PASSWORD, Served, as_in_postgres, shop  # noqa: F401

# ruff: noqa: F811

OWN = "IN ('main', 'sales')"
OWNER = f"CREATE USER owner PASSWORD '{PASSWORD}'; GRANT admin TO owner;"


@pytest.mark.parametrize(
    "query",
    [
        f"""SELECT table_schema, table_name, column_name, ordinal_position, column_default, is_nullable, data_type,
          udt_name, character_maximum_length, numeric_precision, numeric_precision_radix, numeric_scale,
            datetime_precision
          FROM INFORMATION_SCHEMA.COLUMNS WHERE table_schema {OWN} ORDER BY 1, 2, 4""",
        f"SELECT table_name, table_type FROM information_schema.tables WHERE table_schema {OWN} ORDER BY 1",
        f"""SELECT constraint_name, table_name, column_name, ordinal_position FROM information_schema.key_column_usage
          WHERE table_schema {OWN} ORDER BY 1, 4""",
        r"SELECT DISTINCT nspname FROM pg_namespace WHERE nspname NOT LIKE 'pg\_%' ORDER BY 1",
        """SELECT tablename AS name, 'table' AS type FROM pg_tables WHERE schemaname ILIKE 'SALES'
          UNION ALL SELECT viewname, 'view' FROM pg_views WHERE schemaname ILIKE 'main'
          UNION ALL SELECT matviewname, 'materialized' FROM pg_matviews WHERE schemaname ILIKE 'sales'
          UNION ALL SELECT proname, 'function' FROM pg_proc JOIN pg_namespace s ON pronamespace = s.oid
            WHERE nspname = 'main'
          ORDER BY 1""",
        f"""SELECT r.oid::regclass, r.relkind, a.attname, a.attnum, a.atttypid, a.atttypid::regtype, a.atttypmod,
          a.attlen,
          format_type(a.atttypid, a.atttypmod), a.attnotnull, obj_description(r.oid, 'pg_class'), d.description
          FROM pg_class r JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0
          LEFT JOIN pg_description d ON d.objoid = r.oid AND d.objsubid = a.attnum
          WHERE r.relnamespace::regnamespace::text {OWN} AND NOT pg_is_other_temp_schema(r.relnamespace)
          ORDER BY r.relname, a.attnum""",
        f"SELECT view_name, table_name FROM information_schema.view_table_usage WHERE view_schema {OWN} ORDER BY 1, 2",
        """SELECT indexrelid::regclass, indisunique, indkey, indkey[0], array_upper(indkey, 1), k.*
          FROM pg_index, unnest(indkey) WITH ORDINALITY AS k(attnum, place)
          WHERE indrelid = 'sales.orders'::regclass ORDER BY indisunique, place""",
        "SELECT indexdef FROM pg_indexes WHERE indexname = 'orders_pkey'",
        "SELECT pg_get_constraintdef(oid), conkey FROM pg_constraint WHERE conname = 'orders_pkey'",
        """SELECT to_regclass('absent'), to_regclass('"Odd Name"'), 'pg_class'::regclass::oid, 0::regclass,
          to_regtype('int[]'), 'timestamptz'::regtype, current_schemas(false)::text[],
            pg_size_pretty(123456789::bigint),
          format('%I %L %1$s %%', 'a b', 'it''s'), quote_ident('select'), quote_nullable(NULL)""",
    ],
)
def test_it_answers_as_postgres_does(as_in_postgres, query):
    assert as_in_postgres(query)


def test_types_have_postgres_numbers(shop, as_in_postgres):
    oids = [oid for (oid,) in shop.rows("SELECT oid FROM pg_type")]
    query = """SELECT oid, typname, typlen, typtype, typcategory, typarray, format_type(oid, NULL) FROM pg_type
        WHERE oid = ANY(%s) ORDER BY 1"""
    assert len(as_in_postgres(query, oids)) == len(oids)


def test_a_column_is_listed_with_the_type_that_it_is_sent_as(shop):
    types = """BOOLEAN, UTINYINT, USMALLINT, UINTEGER, UBIGINT, HUGEINT, DECIMAL(9), FLOAT, DOUBLE, TEXT, JSON, BLOB,
      UUID,
        DATE, TIME, TIMETZ, TIMESTAMP_NS, TIMESTAMPTZ, INTERVAL, BIT, DECIMAL(9)[], INT[2], INT[][], STRUCT(a INT),
          ENUM('a')"""
    columns = ", ".join(f"c{place} {name}" for place, name in enumerate(types.split(",")))
    with psycopg.connect(shop.url()) as connection:
        connection.execute(f"CREATE TEMP TABLE kinds ({columns})")
        sent = [column.type_code for column in connection.execute("FROM kinds").description]
        listed = connection.execute("""SELECT atttypid, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = 'kinds'::regclass ORDER BY attnum""").fetchall()
        standard = (
            """SELECT count(*), min(table_schema) FROM "moulin".INFORMATION_SCHEMA.columns WHERE table_name = 'kinds'"""
        )
        assert connection.execute(standard).fetchall() == [(len(sent), "pg_temp_1")]
        assert connection.execute("FROM pg_temp_1.kinds").fetchall() == []
        assert shop.rows("SELECT to_regclass('kinds')") == [(None,)]
    assert [oid for oid, _ in listed] == sent
    assert ", ".join(name for _, name in listed) == (
        "boolean, smallint, integer, bigint, numeric, numeric, numeric(9,0), real, double precision, text, json, "
        "bytea, uuid, date, time without time zone, time with time zone, timestamp without time zone, "
        "timestamp with time zone, interval, bit varying, numeric(9,0)[], integer[], json, json, text"
    )


def test_drivers_look_types_up(shop):
    async def with_asyncpg():
        connection = await asyncpg.connect(shop.url())
        try:
            return tuple(await connection.fetchrow("SELECT [1, 2], typtype FROM pg_type WHERE oid = $1", 23))
        finally:
            await connection.close()

    assert asyncio.run(with_asyncpg()) == ([1, 2], b"b")
    with psycopg.connect(shop.url()) as connection:
        found = TypeInfo.fetch(connection, "integer")
        assert (found.name, found.oid, found.array_oid) == ("int4", 23, 1007)
        assert TypeInfo.fetch(connection, "hstore") is None


def test_a_user_finds_only_what_it_may_see(shop):
    def ask(sql):
        return shop.rows(sql, "clerk")

    assert ask("SELECT relname FROM pg_class WHERE oid >= 16384 ORDER BY 1") == [("customers",), ("customers_pkey",)]
    assert ask(f"SELECT DISTINCT table_name FROM information_schema.columns WHERE table_schema {OWN}") == [
        ("customers",)
    ]
    assert ask("SELECT rolname, rolsuper FROM pg_roles ORDER BY 1") == [
        ("admin", True),
        ("clerk", False),
        ("readers", False),
    ]
    assert ask("SELECT current_user, pg_has_role('readers', 'MEMBER'), pg_has_role('admin', 'MEMBER')") == [
        ("clerk", True, False)
    ]
    for hidden, oid in shop.rows("SELECT oid::regclass, oid FROM pg_class WHERE relname IN ('orders', 'names')"):
        assert ask(f"""SELECT to_regclass('{hidden}'), {oid}::regclass::text, pg_get_viewdef({oid}),
          pg_table_size({oid}),
            (SELECT count(*) FROM pg_attribute WHERE attrelid = {oid})""") == [(None, str(oid), None, None, 0)]
        with pytest.raises(psycopg2.errors.UndefinedTable):
            ask(f"SELECT '{hidden}'::regclass")
    assert "SCRAM" not in str(shop.rows("SELECT * FROM pg_roles, pg_user"))


def test_privileges_are_the_grants(shop):
    asked = ", ".join(f"has_table_privilege('clerk', 'customers', '{name}')" for name in ("select", "insert", "delete"))
    asked += ", has_schema_privilege('clerk', 'main', 'USAGE'), has_schema_privilege('clerk', 'main', 'CREATE')"
    for user in ("owner", "clerk"):
        assert shop.rows(f"SELECT {asked}", user) == [(True, True, False, True, False)]
    granted = """
        CREATE TABLE granted (n INT); GRANT SELECT, UPDATE ON TABLE granted TO readers;
        SELECT grantee, privilege_type FROM information_schema.role_table_grants
        WHERE grantor = current_role AND grantee != current_role AND table_name = 'granted' ORDER BY 2"""
    try:
        assert shop.rows(granted) == [("readers", "SELECT"), ("readers", "UPDATE")]
        assert shop.rows("SELECT tableowner FROM pg_tables WHERE tablename = 'granted'", "clerk") == [("owner",)]
    finally:
        shop.rows("DROP TABLE IF EXISTS granted")


def test_the_servers_own_settings_stay_hidden(shop):
    with pytest.raises(psycopg2.errors.UndefinedObject):
        shop.rows("SELECT current_setting('temp_directory')")
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        shop.rows("SELECT system.main.current_setting('temp_directory')")


def test_a_thousand_tables_list_quickly_and_damage_hides_no_other(lake):
    columns = ", ".join(f"c{n} INT" for n in range(10))
    creates = "".join(f"CREATE TABLE t{n} (id INT PRIMARY KEY, {columns});" for n in range(1000))
    lake.rows(f"""BEGIN; {creates} COMMIT; {OWNER}
        CREATE TABLE gone (n INT); CREATE VIEW broken AS FROM gone; DROP TABLE gone; CREATE VIEW whole AS FROM t1""")
    lake.expect_sound = False
    for file in lake.path.glob("warehouse/main/t7-*/base/metadata/*"):
        file.write_text("{")
    served = Served(lake.serve().postgres_port)
    listing = """SELECT r.oid, relname, count(attname) FROM pg_class r LEFT JOIN pg_attribute ON attrelid = r.oid
        WHERE relnamespace = 'main'::regnamespace AND relkind <> 'i' GROUP BY 1, 2 ORDER BY 1"""
    first = served.rows(listing)
    counts = {name: count for _, name, count in first}
    assert len(counts) == 1002 and {name for name, count in counts.items() if count != 11} == {"t7", "broken"}
    start = time.monotonic()
    assert served.rows(listing) == first
    assert SANITIZER or time.monotonic() - start < 5

    lake.rows("ALTER TABLE t1 RENAME TO renamed; CREATE TABLE newer (n INT)")
    oids = {name: oid for oid, name, _ in first}
    assert served.rows("SELECT 'renamed'::regclass::oid, 't2'::regclass::oid") == [(oids["t1"], oids["t2"])]


def test_tables_in_a_bucket_are_listed_with_those_of_the_transaction(lake, bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", bucket.server.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    tables = "CREATE TABLE a (n INT PRIMARY KEY); CREATE TABLE b (n INT); CREATE TABLE c (n INT);"
    lake.run("--warehouse", f"s3://{bucket.name}/lake/", "sql", "-c", tables + OWNER)
    assert Served(lake.serve().postgres_port).rows(f"""
        BEGIN; ALTER TABLE b ADD COLUMN m INT; DROP TABLE c; CREATE TABLE d (k INT);
        SELECT table_name || '.' || column_name FROM information_schema.columns WHERE table_schema {OWN}
        ORDER BY 1""") == [("a.n",), ("b.m",), ("b.n",), ("d.k",)]
