"""Loading CSV and JSON into a table, beside DuckDB's own conversion of the same file to Parquet; Avro, beside JSON."""

import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import engine
import report
from dataset import Dataset
from engine import BenchError, Rows, Run, quote

MAX_RATIO = 1.5
MOST_ROWS = 5_000_000  # a gigabyte of JSON

COLUMNS = {
    "id": "BIGINT",
    "customer_id": "BIGINT",
    "status": "VARCHAR",
    "amount": "DECIMAL(12, 2)",
    "quantity": "INTEGER",
    "city": "VARCHAR",
    "note": "VARCHAR",
    "updated_at": "TIMESTAMP",
}
# A writer that leaves 5 million changes pending goes on to fold them, which is timed apart from the load.
FOLDED = "a key, and the fold"
TABLES = {
    "no key": ")",
    "a key": ", PRIMARY KEY (id)) WITH ('self-optimizing.enabled' = 'false')",
    FOLDED: ", PRIMARY KEY (id))",
}


@dataclass(frozen=True)
class Loads:
    """The ways to read the one file in `folder`. Each runs in a new process, and its rows are checked."""

    program: Path
    folder: Path
    form: str
    threads: int
    checksum_sql: str
    checksum: Rows

    @property
    def file(self) -> Path:
        return self.folder / f"in/orders.{self.form.lower()}"

    def verify(self, what: str, run: Run) -> None:
        if run.rows[-1:] != self.checksum:
            raise BenchError(
                f"wrong rows from {self.form} in {what}\n  expected {self.checksum}\n  found    {run.rows}"
            )

    def convert(self) -> Run:
        """DuckDB is told the types, as a table tells Moulin, and compresses as a table does."""
        duckdb, parquet = engine.duckdb(self.threads), self.folder / "floor.parquet"
        rows = f"read_{self.form.lower()}({quote(self.file)}, columns = {COLUMNS})"
        run = duckdb.run(f"COPY (SELECT * FROM {rows}) TO {quote(parquet)} (FORMAT parquet, COMPRESSION zstd)")
        self.verify("the floor", duckdb.run(f"SELECT {self.checksum_sql} FROM read_parquet({quote(parquet)})"))
        parquet.unlink()
        return run

    def load(self, ending: str) -> Run:
        moulin = engine.moulin(self.program, self.folder / "lake", self.threads)
        columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
        moulin.run(f"CREATE TABLE orders ({columns}{ending}", f"CREATE VOLUME v LOCATION {quote(self.file.parent)}")
        run = moulin.run(f"COPY INTO orders FROM VOLUME v USING {self.form}")
        self.verify("the table", moulin.run(f"SELECT {self.checksum_sql} FROM orders"))
        shutil.rmtree(self.folder / "lake")
        return run


def seconds(runs: list[Run]) -> float:
    return statistics.median(run.median for run in runs)


def write_avro(rows: Path, file: Path) -> None:
    """In another process, as this one has to stay small."""
    file.parent.mkdir(parents=True)
    if subprocess.run([sys.executable, engine.BENCH / "avro_writer.py", rows, file]).returncode != 0:
        raise BenchError("the Avro file could not be written")


def measure_avro(avro: Loads, json: Loads, repeats: int) -> None:
    pairs = [(avro.load(TABLES["no key"]), json.load(TABLES["no key"])) for _ in range(repeats)]
    timed, floors = map(list, zip(*pairs, strict=True))
    title = f"Avro, {avro.file.stat().st_size / 10**6:,.0f} MB, beside JSON, with no key"
    report.timing(title, seconds(timed), max(run.peak_bytes for run in timed), seconds(floors), 1)


def measure(program: Path, data: Dataset, scratch: Path, threads: int, repeats: int) -> None:
    """Prints the section. The sides take turns, so that a change in the machine's pace falls on both."""
    report.heading("Loading files")
    duckdb = engine.duckdb(threads)
    source = f"(SELECT * FROM read_parquet({quote(data.base)}) WHERE id < {MOST_ROWS})"
    checksum_sql = ", ".join(data.checksum_sql)
    checksum = duckdb.run(f"SELECT {checksum_sql} FROM {source}").rows
    for form in ("CSV", "JSON"):
        loads = Loads(program, scratch / form.lower(), form, threads, checksum_sql, checksum)
        loads.file.parent.mkdir(parents=True)
        duckdb.run(f"COPY {source} TO {quote(loads.file)} (FORMAT {form})")
        floors: list[Run] = []
        runs: dict[str, list[Run]] = {name: [] for name in TABLES}
        for _ in range(repeats):
            floors.append(loads.convert())
            for name, ending in TABLES.items():
                runs[name].append(loads.load(ending))
        for name, timed in runs.items():
            title = f"{form}, {loads.file.stat().st_size / 10**6:,.0f} MB, with {name}"
            target = None if name == FOLDED else MAX_RATIO
            report.timing(title, seconds(timed), max(run.peak_bytes for run in timed), seconds(floors), target)
        if form == "JSON":
            avro, rows = replace(loads, folder=scratch / "avro", form="AVRO"), loads.folder / "rows.parquet"
            duckdb.run(f"COPY (SELECT {', '.join(COLUMNS)} FROM {source}) TO {quote(rows)}")
            write_avro(rows, avro.file)
            measure_avro(avro, loads, repeats)
            shutil.rmtree(avro.folder)
        shutil.rmtree(loads.folder)
    report.note(f"The checksum of the {int(checksum[0][0]):,} rows is right after every load.")
