"""PostgreSQL's JDBC driver."""

import subprocess
from pathlib import Path

from support.harness import ROOT, TIMEOUT
from support.servers.java import JAVA
from support.shop import PASSWORD, shop  # noqa: F401


def test_the_driver_reads_the_catalog_and_runs_statements(shop):  # noqa: F811
    client = Path(__file__).with_name("PgJdbcClient.java")
    url = f"jdbc:postgresql://127.0.0.1:{shop.port}/moulin"
    command = [*JAVA, "-Duser.timezone=Asia/Tokyo", "-cp", f"{ROOT}/.env/jars/pgjdbc/*", client, url]
    done = subprocess.run(command, env={"PGPASSWORD": PASSWORD}, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout + done.stderr[-4000:]
    assert dict(line.split(": ", 1) for line in done.stdout.splitlines()) == {
        "product": "PostgreSQL 16",
        "catalogs": "[moulin]",
        "schemas": "[information_schema, main, pg_catalog, sales]",
        "tables": "[sales|spending|MATERIALIZED VIEW|null, main|Odd Name|TABLE|null, main|customers|TABLE|Who buys, "
        "sales|orders|TABLE|null, main|names|VIEW|null]",
        "escaped": "[by_customer|INDEX]",
        "columns": "[id|int4|NO|null, name|text|NO|In full, joined|date|YES|null, tags|_text|YES|null]",
        "decimal": "[10|2|0]",
        "key": "[id|1|orders_pkey, region|2|orders_pkey]",
        "best": "[region, id]",
        "indexes": "[orders_pkey|id|A, orders_pkey|region|A, by_customer|customer|null]",
        "foreign": "[] []",
        "grants": "[clerk|INSERT, readers|SELECT]",
        "types": "true",
        "routines": "[] [] []",
        "keywords": "true",
        "limits": "32 63",
        "session": "moulin main true",
        "snapshots": "true",
        "rows": '[7|12.30|{"a": 1}|2026-05-09T13:00:00Z|[eu]]',
        "result": "[id int8, amount numeric, details json, placed timestamptz, regions _text] 10,2",
        "batch": "[1, 1, 1]",
        "fetched": "[1|1.25, 2|1.25, 3|1.25]",
        "undone": "[]",
    }
