"""ERASE after random histories: each version is then what it was, less the erased keys."""

import os
from collections import Counter

import pytest

from support.iceberg_spec import Stored
from support.model.run import Run, Shape
from support.model.stream_run import StreamRun
from support.model.table import Version
from support.model.writes import literal

SEEDS = int(os.environ.get("MOULIN_MODEL_SEEDS", "1"))
SHAPES = [
    Shape("replace", "composite", sequence=True, binlog="trim"),
    Shape("partial-update", "integer", groups=True),
    Shape("aggregate", "string", retracts=True, binlog=None),
    Shape(key="none"),
]


def forget(run, goes):
    """Takes out of the model each row that `goes`, which is asked with its key."""

    def left(rows):
        return {key: row for key, row in rows.items() if not goes(key, row)}

    table = run.table
    table.rows = left(table.rows)
    table.versions = {number: Version(columns, left(rows)) for number, (columns, rows) in table.versions.items()}
    run.tags = {name: Version(columns, left(rows)) for name, (columns, rows) in run.tags.items()}


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_each_version_is_what_it_was_without_the_erased_rows(lake, shape, seed):
    run = (StreamRun if shape.binlog else Run)(lake, shape, seed + 2000)
    run.take_steps(50)
    run.commit(run.writes.insert())
    table = run.table
    column = table.key[-1] if table.key else "k"
    if column not in table.columns:
        column = next(iter(table.columns))
    seen = Counter(row.get(column) for _, rows in table.versions.values() for row in rows.values())
    values = [value for value, _ in seen.most_common() if value is not None][::3]
    assert values
    run.sql(f"ERASE FROM t WHERE {run.writes.name(column)} IN ({', '.join(map(literal, values))})")
    forget(run, lambda _, row: row.get(column) in values)
    run.checks.current()
    listed = {record["transaction_id"] for record in run.sql("FROM t$transactions")}
    assert listed >= set(range(run.versions_promised_from, table.newest + 1))
    for number in listed & table.versions.keys():
        run.checks.version(number, table.versions[number])
    for name, version in run.tags.items():
        run.checks.version(name, version)
    for store in ["t", *["t_change_"] * bool(table.key), *["t_binlog_"] * bool(shape.binlog)]:
        assert Stored(lake.iceberg().load_table(f"main.{store}")).broken_rules() == set()
