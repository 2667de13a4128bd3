"""dbt, with its adapter for PostgreSQL as it comes, as a user who has only been granted two databases."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.clients.postgres import connect, failure, rows, settings_of
from support.harness import wait_until

DBT = Path(__file__).parents[2] / ".env/dbt"
SET_UP = """CREATE DATABASE raw; CREATE DATABASE shop; CREATE USER dbt PASSWORD 'dbt'; CREATE USER ann PASSWORD 'ann';
    CREATE ROLE bob; GRANT SELECT ON DATABASE raw TO dbt; GRANT CREATE ON DATABASE shop TO dbt;
    CREATE TABLE raw.orders (id INT PRIMARY KEY, country TEXT, amount DECIMAL(9, 2), updated_at TIMESTAMP);
    INSERT INTO raw.orders VALUES
      (1, 'NO', 10, '2026-01-01'), (2, 'CI', 20.5, '2026-01-01'), (3, 'NO', 1, '2026-01-01')"""
NEW_ORDERS = """select * from {{ ref('orders') }}
    {% if is_incremental() %} where updated_at > (select max(updated_at) from {{ this }}) {% endif %}"""
PROJECT = {
    "dbt_project.yml": """{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false},
        models: {+persist_docs: {relation: true, columns: true}, +grants: {select: [bob]}}}""",
    "seeds/countries.csv": "code,name,joined,share,near\nNO,Norway,2020-01-01,0.5,true\nCI,Côte d'Ivoire,,1,false\n",
    "models/orders.sql": "select * from {{ source('raw', 'orders') }}",
    "models/named.sql": """{{ config(materialized='ephemeral') }}
        select o.*, c.name from {{ ref('orders') }} o join {{ ref('countries') }} c on c.code = o.country""",
    "models/totals.sql": """{{ config(materialized='table', indexes=[{'columns': ['name']}],
        grants={'select': ['ann']}) }}
        select name, sum(amount) as total from {{ ref('named') }} group by name""",
    "models/best.sql": "select name from {{ ref('totals') }} order by total desc limit 1",
    "models/contracted.sql": "{{ config(materialized='table') }} select id, country from {{ ref('orders') }}",
    "models/appended.sql": "{{ config(materialized='incremental') }}" + NEW_ORDERS,
    "models/replaced.sql": """{{ config(materialized='incremental', unique_key='id',
        on_schema_change='sync_all_columns') }}"""
    + NEW_ORDERS,
    "models/merged.sql": "{{ config(materialized='incremental', unique_key='id', incremental_strategy='merge') }}"
    + NEW_ORDERS,
    "models/counts.sql": """{{ config(materialized='materialized_view') }}
        select country, count(*) as n from {{ ref('orders') }} group by country""",
    "models/schema.yml": """
sources:
  - {name: raw, tables: [{name: orders}]}
models:
  - name: orders
    description: What's ordered
    columns:
      - {name: id, description: The key, data_tests: [unique, not_null]}
      - name: country
        data_tests: [relationships: {arguments: {to: ref('countries'), field: code}, config: {store_failures: false}}]
  - {name: totals, description: By country, columns: [{name: total, description: Summed}]}
  - {name: counts, description: Counted}
  - name: contracted
    config: {contract: {enforced: true}}
    columns:
      - {name: id, data_type: integer, constraints: [type: not_null, type: primary_key]}
      - {name: country, data_type: text}
unit_tests:
  - name: picks_the_best
    model: best
    given: [{input: ref('totals'), rows: [{name: a, total: 1}, {name: b, total: 2}]}]
    expect: {rows: [{name: b}]}
""",
    "snapshots/all.yml": """
snapshots:
  - name: by_time
    relation: source('raw', 'orders')
    config: {unique_key: id, strategy: timestamp, updated_at: updated_at, hard_deletes: invalidate}
  - {name: by_value, relation: "ref('totals')", config: {unique_key: name, strategy: check, check_cols: all}}
""",
}


@pytest.fixture
def server(lake):
    lake.rows(SET_UP)
    return lake.serve()


@pytest.fixture
def dbt(server, tmp_path):
    folder = tmp_path / "project"
    target = settings_of(server, "dbt", "dbt") | {"type": "postgres", "schema": "shop", "threads": 4}
    files = PROJECT | {"profiles.yml": json.dumps({"shop": {"target": "lake", "outputs": {"lake": target}}})}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    def run(*arguments, code=0):
        command = [sys.executable, "-m", "dbt.cli.main", "--no-version-check", "--no-use-colors", *arguments]
        environment = os.environ | {"PYTHONPATH": str(DBT), "DO_NOT_TRACK": "1"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    run.folder = folder
    return run


def test_a_project_is_built_again_and_again(lake, server, dbt):
    def state():
        with connect(server, "dbt", "dbt", dbname="shop") as own:
            ids = "SELECT id, amount::DOUBLE FROM {} ORDER BY ALL"
            found = {name: rows(own, ids.format(name)) for name in ("appended", "replaced", "merged")}
            found["by_time"] = rows(own, "SELECT id, dbt_valid_to IS NULL FROM by_time ORDER BY ALL")
            found["by_value"] = rows(own, "SELECT total::DOUBLE, dbt_valid_to IS NULL FROM by_value ORDER BY ALL")
            return found | {name: rows(own, f"FROM {name} ORDER BY ALL") for name in ("best", "counts")}

    dbt("build")
    first = [(1, 10), (2, 20.5), (3, 1)]
    assert state() == dict.fromkeys(("appended", "replaced", "merged"), first) | {
        "by_time": [(1, True), (2, True), (3, True)],
        "by_value": [(11, True), (20.5, True)],
        "best": [("Côte d'Ivoire",)],
        "counts": [("CI", 1), ("NO", 2)],
    }

    lake.rows("""INSERT INTO raw.orders VALUES (1, 'NO', 30, '2026-01-02'), (4, 'CI', 4, '2026-01-02');
        DELETE FROM raw.orders WHERE id = 3; ALTER TABLE raw.orders ADD COLUMN note TEXT""")
    dbt("build")
    second = state()
    assert second == {key: [(1, 30), *first[1:], (4, 4)] for key in ("replaced", "merged")} | {
        "appended": sorted([*first, (1, 30), (4, 4)]),
        "by_time": [(1, False), (1, True), (2, True), (3, False), (4, True)],
        "by_value": [(11, False), (20.5, False), (24.5, True), (30, True)],
        "best": [("Norway",)],
        "counts": [("CI", 2), ("NO", 1)],
    }
    assert lake.rows("SELECT count(note) FROM shop.replaced") == [(0,)]

    dbt("build", "--full-refresh")
    assert state() == second | {key: [(1, 30), (2, 20.5), (4, 4)] for key in ("appended", "replaced", "merged")}
    assert lake.rows("SHOW TABLES IN shop LIKE '%dbt%'") == []
    with connect(server, "ann", "ann") as ann:
        assert rows(ann, "SELECT count(*) FROM shop.totals") == [(2,)]
        assert failure(ann, "FROM shop.orders").sqlstate == "42501"

    dbt("docs", "generate")
    described = json.loads((dbt.folder / "target/catalog.json").read_text())["nodes"]
    assert described["model.shop.orders"]["metadata"]["comment"] == "What's ordered"
    assert described["model.shop.totals"]["columns"]["total"]["comment"] == "Summed"
    assert described["model.shop.counts"]["metadata"]["type"] == "MATERIALIZED VIEW"

    # The materialized view is a dynamic table, so it follows without dbt.
    lake.rows("INSERT INTO raw.orders VALUES (5, 'XX', 5, '2026-01-03', NULL)")
    wait_until(lambda: lake.rows("FROM shop.counts WHERE country = 'XX'"), seconds=180)
    assert "FAIL 1 relationships_orders_country" in dbt("test", code=1)
