"""What Metabase, Grafana, Superset and DBeaver ask as they connect and list tables. These queries are our own, with
the relations, functions and forms of theirs. Where it can, each must give what a real PostgreSQL does."""

import pytest
import sqlalchemy

from support.shop import answer, as_in_postgres, shop  # noqa: F401

# ruff: noqa: F811


def test_metabase_connects_and_finds_tables(shop, as_in_postgres):
    start = "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"
    assert shop.rows(f"{start}; SET SESSION TIMEZONE TO 'Asia/Tokyo'; show timezone;") == [("Asia/Tokyo",)]
    assert as_in_postgres('SELECT TRUE AS "_" FROM "sales"."orders" WHERE 1 <> 1 LIMIT 0') == []
    tables = as_in_postgres(
        """
        SELECT "s"."nspname" AS "schema", "r"."relname" AS "name", "note"."description",
          CASE "r"."relkind" WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' END AS "type",
          NULLIF("use"."n_live_tup", 0) > 100 IS TRUE AS "is_large"
        FROM "pg_catalog"."pg_class" AS "r"
        INNER JOIN "pg_catalog"."pg_namespace" AS "s" ON "s"."oid" = "r"."relnamespace"
        LEFT JOIN "pg_catalog"."pg_description" AS "note"
          ON "note"."objoid" = "r"."oid" AND "note"."objsubid" = 0 AND "note"."classoid" = 'pg_class'::regclass
        LEFT JOIN "pg_stat_user_tables" AS "use" ON "use"."schemaname" = "s"."nspname"
          AND "use"."relname" = "r"."relname"
        WHERE "s"."nspname" !~ '^pg_' AND "s"."nspname" IN (%s, %s) AND r.relkind IN ('r', 'p', 'v', 'f', 'm')
        ORDER BY "type" ASC, "schema" ASC, "name" ASC""",
        "main",
        "sales",
    )
    assert [row[1] for row in tables] == ["spending", "Odd Name", "customers", "orders", "names"]
    rights = """
        with allowed as (
          select NULL as role, o.schemaname as schema, o.name as table,
            pg_catalog.has_any_column_privilege(current_user, '"' || o.schemaname || '"."' || o.name || '"',
              'select') as select,
            pg_catalog.has_table_privilege(current_user, '"' || o.schemaname || '"."' || o.name || '"', 'delete')
              as delete
          from (select schemaname, tablename as name from pg_catalog.pg_tables
                union select schemaname, matviewname from pg_catalog.pg_matviews) o
          where o.schemaname !~ '^pg_' and o.schemaname <> 'information_schema'
            and pg_catalog.has_schema_privilege(current_user, o.schemaname, 'usage'))
        select a.* from allowed a order by 2, 3"""
    assert len(as_in_postgres(rights)) == 4
    assert shop.rows(rights, "clerk") == [(None, "main", "customers", True, False)]


def test_metabase_finds_columns_keys_and_indexes(as_in_postgres):
    assert as_in_postgres("SELECT typname FROM pg_type t WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum)") == []
    columns = as_in_postgres("""
        SELECT c.table_schema AS "table-schema", c.table_name AS "table-name", c.ordinal_position - 1 AS "position",
          c.column_name AS "name", k.column_name IS NOT NULL AS "pk?",
          CASE WHEN c.udt_schema IN ('public', 'pg_catalog') THEN FORMAT('%s', c.udt_name)
            ELSE FORMAT('"%s"."%s"', c.udt_schema, c.udt_name) END AS "type",
          COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST(c.table_schema AS TEXT), CAST(c.table_name AS TEXT))
            AS REGCLASS)
            AS OID), c.ordinal_position) AS "comment",
          (column_default IS NULL OR LOWER(column_default) = 'null') AND is_nullable = 'NO' AND is_identity = 'NO'
            AND is_generated <> 'ALWAYS' AS "required"
        FROM "information_schema"."columns" AS c
        LEFT JOIN (SELECT t.table_schema, t.table_name, u.column_name
                   FROM information_schema.table_constraints AS t JOIN information_schema.key_column_usage AS u
                     ON u.constraint_name = t.constraint_name AND u.table_schema = t.table_schema
                   WHERE t.constraint_type = 'PRIMARY KEY') AS k
          ON k.table_schema = c.table_schema AND k.table_name = c.table_name AND k.column_name = c.column_name
        WHERE c.table_schema !~ '^information_schema|pg_'
        UNION ALL
        SELECT s.nspname, r.relname, a.attnum - 1, a.attname, FALSE, FORMAT('%s', t.typname),
          COL_DESCRIPTION(r.oid, a.attnum), FALSE
        FROM pg_catalog.pg_class AS r JOIN pg_catalog.pg_namespace AS s ON s.oid = r.relnamespace
        JOIN pg_catalog.pg_attribute AS a ON a.attrelid = r.oid JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid
        WHERE r.relkind = 'm' AND a.attnum >= 1
        ORDER BY "table-schema", "table-name", "position" """)
    assert len(columns) == 16
    assert ("main", "customers", 1, "name", False, "text", "In full", True) in columns
    foreign_keys = """
        SELECT a.attname, b.attname AS target FROM pg_constraint k
        JOIN pg_attribute a ON a.attrelid = k.conrelid JOIN pg_attribute b ON b.attrelid = k.confrelid
        WHERE k.contype = 'f'::char AND a.attnum = ANY(k.conkey) AND b.attnum = ANY(k.confkey)"""
    assert as_in_postgres(foreign_keys) == []
    assert as_in_postgres("""
        SELECT TRIM(BOTH '"' FROM PG_CATALOG.PG_GET_INDEXDEF(x.id, x.place, FALSE)) AS "field-name"
        FROM (SELECT i.indexrelid AS id, (INFORMATION_SCHEMA._PG_EXPANDARRAY(i.indkey)).n AS place
              FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class r ON r.oid = i.indrelid
              WHERE PG_CATALOG.PG_GET_EXPR(i.indpred, i.indrelid) IS NULL AND r.relname = 'orders') AS x
        WHERE x.place = 1 ORDER BY 1""") == [("customer",), ("id",)]


def test_grafana_finds_the_version_tables_and_columns(shop, as_in_postgres):
    assert answer(shop.url(), "SELECT current_setting('server_version_num')::int/100 AS v") == (["v"], [(1600,)])
    assert as_in_postgres("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'") == []
    is_on_path = """quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(path[n]) = '"$user"' THEN user ELSE trim(path[n]) END
        FROM string_to_array(current_setting('search_path'), ',') path,
          generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                          array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS n)"""
    assert as_in_postgres(f"""
        SELECT CASE WHEN {is_on_path} THEN '' ELSE quote_ident(table_schema) || '.' END || quote_ident(table_name)
          AS "table"
        FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('pg_catalog', 'information_schema')
        ORDER BY CASE WHEN {is_on_path} THEN 0 ELSE 1 END, 1""") == [
        ('"Odd Name"',),
        ("customers",),
        ("names",),
        ("sales.orders",),
    ]
    for table, first in [("sales.orders", ("region", "text")), ('"Odd Name"', ('"Some Value"', "double precision"))]:
        columns = as_in_postgres(f"""
            SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
            WHERE CASE WHEN array_length(parse_ident('{table}'), 1) = 2
              THEN ARRAY[quote_ident(table_schema), quote_ident(table_name)]
                = ARRAY[(parse_ident('{table}'))[1], (parse_ident('{table}'))[2]]
              ELSE quote_ident(table_name) = '{table}' AND {is_on_path} END
            ORDER BY ordinal_position""")
        assert columns[0] == first
    series = """SELECT floor(extract(epoch FROM placed) / 300) * 300 AS "time", sum(amount) AS total FROM sales.orders
        WHERE placed BETWEEN '2026-05-09T12:00:00Z' AND '2026-05-09T14:00:00Z' GROUP BY 1 ORDER BY 1"""
    assert len(as_in_postgres(series)) == 1


def test_superset_finds_catalogs_schemas_and_tables(shop):
    engine = sqlalchemy.create_engine(shop.url().replace("postgresql:", "postgresql+psycopg2:"), pool_pre_ping=True)
    with engine.connect() as connection:
        ask = connection.exec_driver_sql
        assert ask("SELECT datname FROM pg_database WHERE NOT datistemplate;").all() == [("moulin",)]
        inspector = sqlalchemy.inspect(connection)
        assert inspector.get_table_names("sales") + inspector.get_foreign_table_names("sales") == ["orders"]
        ask('set search_path = "sales"')
        assert ask("SELECT DATE_TRUNC('day', placed) IS NOT NULL AS __timestamp FROM orders").all() == [(True,)]
        backend = ask("SELECT pg_backend_pid()").scalar()
        assert backend == connection.connection.dbapi_connection.get_backend_pid()
        assert ask(f"SELECT usename FROM pg_stat_activity WHERE pid = '{backend}'").all() == [("owner",)]
    engine.dispose()


def test_superset_reflects_in_the_way_of_sqlalchemy_1(as_in_postgres):
    assert as_in_postgres("""
        SELECT x.relname, i.indkey, i.indoption::varchar, a.attname, x.reloptions, i.indnkeyatts
        FROM pg_class t JOIN pg_index i ON i.indrelid = t.oid JOIN pg_class x ON x.oid = i.indexrelid
        LEFT OUTER JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = ANY(i.indkey)
        LEFT OUTER JOIN pg_constraint k ON k.conindid = i.indexrelid AND k.contype IN ('p', 'u', 'x')
        WHERE t.oid = 'sales.orders'::regclass AND i.indisprimary = 'f'""") == [
        ("by_customer", "3", "0", "customer", None, 1)
    ]
    assert as_in_postgres("""
        SELECT a.attname, k.place FROM pg_attribute a
        JOIN (SELECT unnest(i.indkey) attnum, generate_subscripts(i.indkey, 1) place FROM pg_index i
              WHERE i.indrelid = 'sales.orders'::regclass AND i.indisprimary) k ON k.attnum = a.attnum
        WHERE a.attrelid = 'sales.orders'::regclass::oid ORDER BY k.place""") == [("id", 0), ("region", 1)]


@pytest.mark.parametrize(
    ("query", "column", "value"),
    [
        ("SELECT current_schema(), session_user", "session_user", "owner"),
        (
            "SELECT d.oid, d.* FROM pg_catalog.pg_database d WHERE datallowconn AND NOT datistemplate",
            "datname",
            "moulin",
        ),
        ("SELECT * FROM pg_catalog.pg_settings", "name", "standard_conforming_strings"),
        (
            """SELECT r.oid, r.*, d.description FROM pg_catalog.pg_roles r
            LEFT JOIN pg_catalog.pg_shdescription d ON d.objoid = r.oid""",
            "rolname",
            "clerk",
        ),
        (
            "SELECT t.oid, t.*, pg_tablespace_location(t.oid) place FROM pg_catalog.pg_tablespace t",
            "spcname",
            "pg_default",
        ),
        (
            """SELECT s.oid, s.*, d.description FROM pg_catalog.pg_namespace s LEFT OUTER
              JOIN pg_catalog.pg_description d
            ON d.objoid = s.oid AND d.objsubid = 0 AND d.classoid = 'pg_namespace'::regclass ORDER BY nspname""",
            "nspname",
            "sales",
        ),
        (
            """SELECT t.oid, t.*, r.relkind, format_type(nullif(t.typbasetype, 0), t.typtypmod) AS base
            FROM pg_catalog.pg_type t LEFT OUTER JOIN pg_catalog.pg_type e ON e.oid = t.typelem
            LEFT OUTER JOIN pg_catalog.pg_class r ON r.oid = t.typrelid
            WHERE (r.relkind IS NULL OR r.relkind = 'c') AND (e.typcategory IS NULL OR e.typcategory <> 'C')""",
            "typname",
            "_int4",
        ),
        (
            """SELECT r.oid, r.*, pg_catalog.pg_get_expr(r.relpartbound, r.oid) AS bound,
            pg_catalog.pg_get_partkeydef(r.oid) AS key FROM pg_catalog.pg_class r
            WHERE r.relnamespace = 'sales'::regnamespace AND r.relkind NOT IN ('i', 'I', 'c')""",
            "relname",
            "orders",
        ),
        (
            """SELECT r.relname, a.*, pg_catalog.pg_get_expr(d.adbin, d.adrelid, true) AS usual, s.objid
            FROM pg_catalog.pg_attribute a INNER JOIN pg_catalog.pg_class r ON r.oid = a.attrelid
            LEFT OUTER JOIN pg_catalog.pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
            LEFT OUTER JOIN pg_depend s ON s.refobjid = a.attrelid AND s.deptype = 'i' AND s.refobjsubid = a.attnum
            WHERE NOT a.attisdropped AND r.relname = 'orders' ORDER BY a.attnum""",
            "usual",
            "0",
        ),
        (
            """SELECT k.oid, k.*, CASE WHEN k.contype = 'c' THEN "substring"(pg_get_constraintdef(k.oid), 7) END source
            FROM pg_catalog.pg_constraint k ORDER BY k.oid""",
            "conkey",
            [2, 1],
        ),
        ("SELECT i.*, i.indkey AS keys FROM pg_catalog.pg_index i", "indoption", "0 0"),
        (
            "SELECT r.oid, r.*, pg_get_ruledef(r.oid) AS text FROM pg_rewrite r WHERE r.rulename = '_RETURN'::name",
            "ev_type",
            "1",
        ),
        (
            "SELECT pg_catalog.pg_total_relation_size(oid) > 0 AS has_size FROM pg_class WHERE relname = 'orders'",
            "has_size",
            True,
        ),
    ],
)
def test_dbeaver_fills_its_navigator(shop, query, column, value):
    names, rows = answer(shop.url(), query)
    assert value in [row[names.index(column)] for row in rows]
