"""psql's commands, in its newest and its oldest release."""

import os
import pty
import re
import select
import subprocess

import pytest

from support.harness import TIMEOUT, wait_until
from support.servers.postgres import INSTALLED, OLDEST
from support.shop import shop  # noqa: F401

ENVIRONMENT = {"LC_ALL": "C.UTF-8", "TERM": "dumb", "PSQL_HISTORY": os.devnull}


@pytest.fixture(params=[INSTALLED, OLDEST], ids=["newest", "oldest"])
def psql(request, shop):  # noqa: F811
    def run(*commands, user="owner"):
        command = [request.param / "bin/psql", "-XA", "-Pfooter=off", "-vON_ERROR_STOP=1", shop.url(user)]
        options = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": TIMEOUT}
        done = subprocess.run(command, input="\n".join(commands), **options)
        assert done.returncode == 0 and "ERROR" not in done.stderr, done.stderr
        return done.stdout.splitlines()

    return run


def test_it_lists_relations_and_schemas(psql):
    tables = ["main|Odd Name|table|admin", "main|customers|table|admin"]
    assert psql(r"\d")[2:] == [*tables, "main|names|view|admin"]
    assert psql(r"\dt")[2:] == tables
    assert psql(r"\dt sa*.ord?rs")[2:] == ["sales|orders|table|admin"]
    assert psql(r"\dv")[2:] == ["main|names|view|admin"]
    assert psql(r"\dm sales.*")[2:] == ["sales|spending|materialized view|admin"]
    assert psql(r"\di sales.by*")[2:] == ["sales|by_customer|index|admin|orders"]
    assert psql(r"\dn")[2:] == ["main|admin", "sales|admin"]
    assert psql("SET search_path = sales;", r"\dt")[3:] == ["sales|orders|table|admin"]
    assert re.fullmatch(r"main\|customers\|table\|admin\|permanent\|iceberg\|\d+ \w+\|Who buys", psql(r"\dt+ cust*")[2])
    assert psql(r"\l")[2].startswith("moulin|admin|UTF8|")


def test_it_describes_a_table_a_view_and_an_index(psql):
    assert psql(r"\pset footer on", r"\d sales.orders") == [
        'Table "sales.orders"',
        "Column|Type|Collation|Nullable|Default",
        "region|text||not null|",
        "id|bigint||not null|",
        "customer|integer||not null|",
        "amount|numeric(10,2)|||0",
        "placed|timestamp with time zone|||",
        "paid|boolean|||",
        "details|json|||",
        "Indexes:",
        '    "orders_pkey" PRIMARY KEY, btree (id, region)',
        '    "by_customer" bloom (customer)',
    ]
    assert "name|text||not null||extended|||In full" in psql(r"\d+ customers")
    assert psql(r'\d "Odd Name"')[2:] == ["Some Value|double precision|||"]
    assert psql(r"\d+ names")[2:] == [
        "id|integer||||plain|",
        "name|text||||extended|",
        "View definition:",
        "SELECT id, name FROM main.customers;",
    ]
    assert psql(r"\d sales.spending")[0] == 'Materialized view "sales.spending"'
    assert psql(r"\d customers_pkey")[2:] == ["id|integer|yes|id", 'primary key, btree, for table "main.customers"']
    assert psql(r"\sv names") == ["CREATE OR REPLACE VIEW main.names AS", "SELECT id, name FROM main.customers"]


def test_it_shows_users_and_grants(psql):
    assert [line.split("|")[0] for line in psql(r"\du")[2:]] == ["admin", "clerk", "owner", "readers"]
    assert psql(r"\dp customers")[2:] == ["main|customers|table|admin=arwd/admin", "clerk=a/admin", "readers=r/admin||"]
    assert psql(r"\d", user="clerk")[2:] == ["main|customers|table|admin"]
    assert psql(r"\dn", user="clerk")[2:] == ["main|admin"]


def test_its_other_listings_run(psql):
    commands = "da dA dAc dAf dAo dAp db dc dC dd ddp dD dE des det deu dew df dF dFd dFp dFt dg dl dL do"
    commands += " dO dP drds dRp dRs ds dT dx dX dy l"
    script = [f"\\{command}{more}" for command in commands.split() for more in ("", "+")]
    # To psql, some of them have failed if they find nothing. An error of the server's still fails the test.
    assert psql(r"\unset ON_ERROR_STOP", *script, r"\dTS int*", r"\conninfo", r"\echo done")[-1] == "done"


def test_it_copies_rows_out_and_in(psql, tmp_path):
    file = tmp_path / "rows.csv"
    assert psql(
        rf"\copy customers TO '{file}' CSV HEADER",
        "CREATE TABLE copied AS FROM customers LIMIT 0;",
        rf"\copy copied FROM '{file}' CSV HEADER",
        r"\copy (SELECT * FROM copied ORDER BY id) TO STDOUT",
        "DROP TABLE copied;",
    )[2:] == ["COPY 2", "1\tAda\t2026-05-09\t{a,b}", "2\tBo\t\\N\t\\N", "DROP TABLE"]
    assert '1,Ada,2026-05-09,"{a,b}"' in file.read_text().splitlines()


@pytest.mark.parametrize("installed", [INSTALLED, OLDEST], ids=["newest", "oldest"])
def test_the_tab_key_completes_names(shop, installed):  # noqa: F811
    ours, theirs = pty.openpty()
    shown = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 4096))
        return text in shown

    command = [installed / "bin/psql", "-X", shop.url()]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=ENVIRONMENT) as process:
        try:
            wait_until(lambda: shows(b"moulin="))
            for typed, completed in [
                (b"SELECT * FROM cust", b"customers"),
                (b"SELECT * FROM sales.or", b"orders"),
                (b"UPDATE customers SET jo", b"joined"),
                (b"SHOW statement_t", b"statement_timeout"),
            ]:
                os.write(ours, b"\x15" + typed + b"\t")
                wait_until(lambda completed=completed: shows(completed), 20)
                shown.clear()
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
