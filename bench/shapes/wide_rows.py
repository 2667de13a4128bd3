"""Rows of 64 KB in a small budget of memory, each step in a process of its own."""

import re
from pathlib import Path

import engine
import report
from engine import BenchError, Engine, Run, quote
from shapes import ducklake
from shapes.ducklake import DuckLake
from workbench import ROW_BINLOG, Bench, expect, insert

ROWS = 6000
ROWS_IN_A_STATEMENT = 250
BUDGET = "256MB"
BUDGET_BYTES = 256 * 2**20
MAX_RATIO = 1.3
PEER_ROW_GROUP = "16MB"
# 48 KB of hashes, as 64 KB of Base64.
BODY = "base64(unhex(array_to_string([sha256(id || '-' || i) FOR i IN range(1536)], '')))"
SUMS = "SELECT count(*), sum(id), sum(n), sum(strlen(body)), bit_xor(hash(id, n, body)) FROM"
UPDATED = "id % 10 = 0"
OUT_OF_MEMORY = re.compile(r"out of memory|raise --memory|bad_alloc|ended with -9 ", re.IGNORECASE)


def step(title: str, on: Engine, statements: list[str], floor: Run | None = None) -> bool:
    """Whether it had enough memory. `floor` has the answer, if there is one."""
    ours = not isinstance(on, DuckLake)
    name, target = f"  {title}" if ours else f"  {on.name}: {title}", f"at most {MAX_RATIO}x"
    try:
        run = on.run(*statements)
    except BenchError as error:
        if not OUT_OF_MEMORY.search(str(error)):
            raise
        report.line(name, target=f"out of memory; {report.verdict(target, False)}" if ours else "out of memory")
        return False
    if floor:
        expect(f"the wide rows in the step '{title}'", run.rows, floor.rows)
    ratio = run.peak_bytes / BUDGET_BYTES
    seconds = (f"{sum(run.seconds):.4f}", f"{floor.median:.4f}" if floor else "")
    verdict = report.verdict(target, ratio <= MAX_RATIO) if ours else ""
    report.line(name, *seconds, f"{ratio:.2f}x", f"{run.peak_bytes / report.GB:.2f}", verdict)
    return True


def take_steps(bench: Bench, on: Engine, files: list[Path], read_changes: list[str], optimize: str) -> None:
    """On the empty table `t`."""
    if not step("Write", on, [insert(file, "t") for file in files]):
        return
    updated = UPDATED if step("Update a tenth", on, [f"UPDATE t SET n = 2 WHERE {UPDATED}"]) else "false"
    duckdb, written = engine.duckdb(bench.threads), f"read_parquet([{', '.join(map(quote, files))}])"
    table = duckdb.run(f"{SUMS} (SELECT id, n + ({updated})::INT AS n, body FROM {written})")
    images = f"SELECT id, unnest([1, 2]) AS n, body FROM {written} WHERE {updated}"
    changes = duckdb.run(f"{SUMS} (FROM {written} UNION ALL {images})")
    step("Read", on, [f"{SUMS} t"], table)
    step("Read the stream", on, read_changes, changes)
    step("OPTIMIZE FULL", on, [optimize])
    step("Read again", on, [f"{SUMS} t"], table)


def on_ducklake(bench: Bench, files: list[Path]) -> None:
    """With DuckDB's advice for little memory. Its peaks include Python."""
    with ducklake.trial(bench):
        peer = DuckLake(bench, "wide", f"SET memory_limit = '{BUDGET_BYTES}B'", "SET preserve_insertion_order = false")
        peer.configure(parquet_row_group_size_bytes=PEER_ROW_GROUP)
        peer.run("CREATE TABLE t (id BIGINT, n INT, body STRING)")
        read_changes = [ducklake.NOTE_LATEST, f"{SUMS} {ducklake.changes('t', '1')}"]
        take_steps(bench, peer, files, read_changes, "CALL ducklake_rewrite_data_files('lake', delete_threshold => 0)")


def measure(bench: Bench) -> None:
    rows = bench.scaled(ROWS)
    print()
    report.line(f"{rows:,} rows of 64 KB, --memory {BUDGET}", "Seconds", "Floor", "Budget", "Peak GB", "Target")
    duckdb, moulin = engine.duckdb(bench.threads), bench.moulin("wide", "--memory", BUDGET)
    files = {start: bench.scratch / f"wide-{start}.parquet" for start in range(0, rows, ROWS_IN_A_STATEMENT)}
    select = f"SELECT id, 1 AS n, {BODY} AS body FROM range({{}}, least({{}}, {rows})) AS numbers(id)"
    duckdb.run(*(bench.copy(select.format(at, at + ROWS_IN_A_STATEMENT), file.name) for at, file in files.items()))

    moulin.run(f"CREATE TABLE t (id BIGINT PRIMARY KEY, n INT, body STRING) {ROW_BINLOG}", "CREATE STREAM s ON t")
    take_steps(bench, moulin, list(files.values()), [f"{SUMS} s"], "OPTIMIZE t FULL")
    on_ducklake(bench, list(files.values()))
