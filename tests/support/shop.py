"""A small lake for PostgreSQL's tools to list, and the same objects in a real PostgreSQL to compare with."""

import contextlib
import dataclasses

import psycopg2
import pytest

from support.clients.postgres import served
from support.servers.postgres import postgres

PASSWORD = "tests-only-Kd83mQ"
# Both take this as it is.
SHOP = """
    CREATE SCHEMA sales;
    CREATE TABLE main.customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, joined DATE, tags TEXT[]);
    CREATE TABLE main."Odd Name" ("Some Value" DOUBLE PRECISION);
    CREATE TABLE sales.orders (
      region TEXT, id BIGINT, customer INTEGER NOT NULL, amount DECIMAL(10, 2) DEFAULT 0, placed TIMESTAMPTZ,
      paid BOOLEAN, details JSON, PRIMARY KEY (id, region));
    INSERT INTO main.customers VALUES (1, 'Ada', '2026-05-09', ARRAY['a', 'b']), (2, 'Bo', NULL, NULL);
    INSERT INTO sales.orders VALUES ('eu', 7, 1, 12.30, '2026-05-09 13:00:00+00', true, '{"a": 1}');
    CREATE INDEX by_customer ON sales.orders (customer);
    CREATE VIEW main.names AS SELECT id, name FROM main.customers;
    CREATE MATERIALIZED VIEW sales.spending AS
      SELECT n.name, o.amount FROM sales.orders o JOIN main.names n ON n.id = o.customer;
    COMMENT ON TABLE main.customers IS 'Who buys';
    COMMENT ON COLUMN main.customers.name IS 'In full';
"""
USERS = f"""
    CREATE USER owner PASSWORD '{PASSWORD}'; GRANT admin TO owner;
    CREATE USER clerk PASSWORD '{PASSWORD}'; CREATE ROLE readers; GRANT readers TO clerk;
    GRANT SELECT ON TABLE customers TO readers; GRANT INSERT ON TABLE customers TO clerk;
"""


def answer(url, sql, parameters=None):
    """The names of the last statement's columns, and its rows."""
    with contextlib.closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(sql, parameters)
        return ([column.name for column in cursor.description], cursor.fetchall()) if cursor.description else ([], [])


@dataclasses.dataclass
class Served:
    port: int

    def url(self, user="owner"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/moulin"

    def rows(self, sql, user="owner"):
        return answer(self.url(user), sql)[1]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Shared by a file's tests, which leave it as they find it."""
    with served(tmp_path_factory.mktemp("shop"), SHOP + USERS) as server:
        yield Served(server.postgres_port)


@pytest.fixture(scope="module")
def as_in_postgres(shop):
    """Runs a query that has some order in both, checks that they agree, and returns the rows."""
    with postgres().database("TEMPLATE template0 LOCALE_PROVIDER libc LOCALE 'C'") as plain:
        url = f"{plain}?options=-csearch_path%3Dmain"
        answer(url, f"DROP SCHEMA public; CREATE SCHEMA main; {SHOP}")

        def compare(sql, *parameters):
            ours, theirs = (answer(server, sql, parameters or None) for server in (shop.url(), url))
            assert ours == theirs, f"{ours}\n{theirs}"
            return ours[1]

        yield compare
