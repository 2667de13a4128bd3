"""TPC-H's queries on keyed tables, beside DuckDB on the same Parquet files."""

import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from math import isclose
from pathlib import Path

import engine
import peers
import report
from engine import BenchError, Engine, Rows, Run, quote
from shapes import ducklake
from workbench import DEFAULT_ROWS, Bench, base_files

MAX_TOTAL_RATIO = 1.15
MAX_QUERY_RATIO = 1.5
MOST_PEER_REPEATS = 3
KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}


def generate(cache: Path, scale: float) -> Path:
    """A folder with a Parquet file for each table."""
    folder = cache / f"tpch-{scale:g}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache) as temporary:
            partial = Path(temporary) / "tpch"
            options = ["parquet", "--quiet", f"--scale-factor={scale}", f"--output-dir={partial}"]
            if subprocess.run([peers.ENV / "peers/bin/tpchgen-cli", *options]).returncode != 0:
                raise BenchError("TPC-H's data could not be generated")
            partial.rename(folder)
    return folder


def queries() -> list[str]:
    """From DuckDB's extension, which only the peers' version of DuckDB can load."""
    extension = next((peers.ENV / "peers").rglob("tpch.duckdb_extension"), None)
    if not extension:
        raise BenchError("DuckDB's tpch extension is not installed")
    duckdb = engine.duckdb(1)
    duckdb.environment = peers.environment()
    run = duckdb.run(f"LOAD {quote(extension)}", "SELECT query FROM tpch_queries() ORDER BY query_nr")
    return [text.strip().removesuffix(";") for (text,) in run.rows]


def same_value(one: str, other: str) -> bool:
    with suppress(ValueError):
        return isclose(float(one), float(other), rel_tol=1e-14)
    return one == other


def same_rows(found: Rows, expected: Rows) -> bool:
    """In any order, as the queries leave ties open. A lone NULL may be printed as an empty line."""
    values, others = ([value for row in sorted(rows) for value in row or [""]] for rows in (found, expected))
    return len(values) == len(others) and all(map(same_value, values, others))


def verify(number: int, found: Rows, expected: Rows) -> None:
    if not same_rows(found, expected):
        raise BenchError(f"wrong answer for TPC-H's query {number}\n  expected {expected}\n  found    {found}")


def first_answer(run: Run) -> Rows:
    """Of a run that repeats one query."""
    return run.rows[: len(run.rows) // len(run.seconds)]


def on_ducklake(bench: Bench, sources: dict[str, str], floors: dict[str, Run]) -> None:
    """`floors` has each query's. The tables are generated in key order."""
    with ducklake.trial(bench):
        peer = ducklake.DuckLake(bench, "tpch")
        peer.configure(parquet_compression=ducklake.SNAPPY)
        peer.run(*(f"CREATE TABLE {table} AS FROM {source}" for table, source in sources.items()))
        runs = [peer.run(*[query] * (1 + min(bench.repeats, MOST_PEER_REPEATS))) for query in floors]
        for number, (run, floor) in enumerate(zip(runs, floors.values(), strict=True), start=1):
            verify(number, first_answer(run), first_answer(floor))
        print_total(f"DuckLake, all {len(runs)}", runs, floors)


def print_total(title: str, runs: list[Run], floors: dict[str, Run], max_ratio: float | None = None) -> None:
    seconds, floor = (sum(run.warm for run in side) for side in (runs, floors.values()))
    report.timing(title, seconds, max(run.peak_bytes for run in runs), floor, max_ratio)


def load(bench: Bench, moulin: Engine, scale: float) -> dict[str, str]:
    """Returns what reads each table's generated file."""
    folder = generate(bench.scratch.parent, scale)
    sources = {table: f"read_parquet({quote(folder / f'{table}.parquet')})" for table in KEYS}
    for table, key in KEYS.items():
        create = f"CREATE TABLE {table} PRIMARY KEY ({key}) AS FROM {sources[table]}"
        moulin.run(create, f"OPTIMIZE {table} FULL", f"ANALYZE {table}")
    return sources


def measure(bench: Bench) -> None:
    scale = bench.size.rows / DEFAULT_ROWS
    report.heading(f"TPC-H at scale {scale:g}")
    moulin, duckdb = bench.moulin("tpch"), engine.duckdb(bench.threads)
    sources = load(bench, moulin, scale)
    views = [f"CREATE VIEW {table} AS FROM {base_files(moulin, table)}" for table in KEYS]
    runs, floors = [], {}
    for number, query in enumerate(queries(), start=1):
        floor = duckdb.run(*views, *[query] * (1 + bench.repeats))
        floors[query] = floor = replace(floor, seconds=floor.seconds[len(views) :])
        runs.append(run := bench.repeat(moulin, query))
        verify(number, first_answer(run)[1:], first_answer(floor))
        report.timing(f"Query {number}", run.warm, run.peak_bytes, floor.warm, MAX_QUERY_RATIO)
    print_total(f"All {len(runs)}", runs, floors, MAX_TOTAL_RATIO)
    on_ducklake(bench, sources, floors)
