"""A large result over Flight SQL, beside the same rows made in the reader's own process."""

import sys
from pathlib import Path

import engine
import report
import session
from dataset import Dataset
from engine import BenchError, Engine, Run, quote
from workbench import base_files

MAX_RATIO = 1.5
QUERY = "SELECT * FROM orders"
READER: list[str | Path] = [sys.executable, engine.BENCH / "arrow_reader.py"]


def over_flight(program: Path, lake: Path, threads: int, runs: int) -> tuple[Run, int]:
    """The reader's run, and the server's peak memory."""
    with session.serving(program, lake, threads) as server:
        run = Engine("ADBC", [*READER, "--server", session.flight_url(lake)]).run(*[QUERY] * runs)
        return run, session.peak_bytes(server)


def measure(program: Path, data: Dataset, scratch: Path, threads: int, repeats: int) -> None:
    report.heading("Flight SQL")
    lake = scratch / "flight"
    moulin = engine.moulin(program, lake, threads)
    moulin.run(
        "CREATE TABLE orders PRIMARY KEY (id) WITH ('self-optimizing.enabled' = 'false') "
        f"AS FROM read_parquet({quote(data.final)})"
    )
    in_process = Engine("DuckDB", [*READER, "--threads", str(threads)])
    floor = in_process.run(*[f"SELECT * FROM {base_files(moulin, 'orders')}"] * (1 + repeats))
    run, peak = over_flight(program, lake, threads, 1 + repeats)
    if run.rows != floor.rows:
        raise BenchError(f"wrong rows over Flight SQL\n  expected {floor.rows}\n  found    {run.rows}")
    report.timing(f"Read {int(run.rows[0][0]):,} rows as Arrow", run.warm, peak, floor.warm, MAX_RATIO)
    scan = moulin.run(*[f"EXPLAIN ANALYZE {QUERY}"] * (1 + repeats))
    report.timing("The same, beside a scan that gives none", run.warm, peak, scan.warm)
