"""Updates all over a table and the read of their changes: across many partitions, and in tables of several sizes."""

import shutil
import statistics
from dataclasses import dataclass
from typing import ClassVar

import engine
import report
from engine import Engine, Rows
from shapes import ducklake
from shapes.generated import BINLOG, Orders
from workbench import Q1, Q2, Bench, expect

PARTITIONS = 2000
PARTITION_UPDATES = 10_000
PARTITION_ROUNDS = 5
MAX_PARTITION_RATIO = 5
FEW_UPDATES = 200
FEW_ROUNDS = 20
# Each takes DuckLake seconds on the largest table.
FEW_PEER_ROUNDS = 3
MAX_SCAN_RATIO = 0.15
MAX_GROWTH_RATIO = 2


@dataclass(frozen=True)
class Times:
    """Of a round."""

    median: float
    with_fold: float  # the mean, which also has any work that only some rounds do
    peak_bytes: int


@dataclass(frozen=True)
class Rounds:
    """A round upserts a batch, reads all columns of its changes, acknowledges them, and may run Q1."""

    FOLD: ClassVar[str] = "OPTIMIZE orders"
    FOLDED: ClassVar[str] = "orders$base"

    bench: Bench
    on: Engine
    orders: Orders
    scans: bool = False

    def load(self, clauses: str = "") -> None:
        binlog = f"ALTER TABLE orders SET ({BINLOG})"
        self.on.run(self.orders.create(clauses), "OPTIMIZE orders FULL", binlog, "CREATE STREAM changes ON orders")

    def read(self, changes: str) -> str:
        sums = [*self.bench.data.checksum_sql, "sum(customer_id) FILTER (_change_action = 'UPDATE_AFTER')"]
        return f"SELECT 'changes', {', '.join(sums)}{', sum(part)' if self.orders.extra else ''} FROM {changes}"

    def upsert(self, number: int) -> str:
        return self.orders.upsert(number)

    def consume(self, number: int) -> list[str]:
        # The load is transaction 1.
        return [self.read("changes"), f"ALTER STREAM changes ACK THROUGH {number + 2}"]

    def steps(self, number: int) -> list[list[str]]:
        return [[self.upsert(number)], self.consume(number), *([[self.bench.query(Q1)]] if self.scans else [])]

    def verify(self, numbers: range, found: Rows) -> None:
        """Checks the changes of every round, and the last one's scan."""
        floor = engine.duckdb(self.bench.threads).run(*(self.read(self.orders.changes(n)) for n in numbers))
        expect("the stream's changes", [row for row in found if row[0] == "changes"], floor.rows)
        if self.scans:
            self.orders.verify(self.bench, Q1, numbers.stop, found)

    def in_one_process(self, count: int) -> Times:
        statements = [statement for number in range(count) for step in self.steps(number) for statement in step]
        run = self.on.run(*statements, self.FOLD)
        self.verify(range(count), run.rows)
        self.orders.verify(self.bench, Q1, count, self.on.run(self.bench.query(Q1, self.FOLDED)).rows)
        each = len(statements) // count
        rounds = [sum(run.seconds[start : start + each]) for start in range(0, len(statements), each)]
        return Times(statistics.median(rounds), sum(run.seconds) / count, run.peak_bytes)

    def in_new_processes(self, number: int) -> tuple[float, int]:
        """The seconds of one round's statements, and their peak memory."""
        runs = [self.on.run(*step) for step in self.steps(number)]
        self.verify(range(number, number + 1), [row for run in runs for row in run.rows])
        return sum(sum(run.seconds) for run in runs), max(run.peak_bytes for run in runs)


class DuckLakeRounds(Rounds):
    """Its change feed stands for the stream, with nothing to acknowledge, and its flush for the fold."""

    FOLD = "CALL ducklake_flush_inlined_data('lake')"
    FOLDED = "orders"

    def load(self, clauses: str = "") -> None:
        rows, partition = self.orders.initial(), [f"ALTER TABLE orders SET {clauses}"] if clauses else []
        self.on.run(f"CREATE TABLE orders AS {rows} LIMIT 0", *partition, f"INSERT INTO orders {rows}")

    def upsert(self, number: int) -> str:
        return ducklake.upsert(self.orders.batch(number))

    def consume(self, number: int) -> list[str]:
        return [ducklake.NOTE_LATEST, self.read(ducklake.changes("orders", ducklake.LATEST))]


def on_ducklake(bench: Bench, name: str, orders: Orders, inlines: bool, scans: bool = False) -> Rounds:
    """To inline a batch in its catalog is faster, unless the batch is large and would go to one file."""
    peer = ducklake.DuckLake(bench, name, "SET parquet_metadata_cache = true")
    peer.configure(parquet_compression=ducklake.SNAPPY, data_inlining_row_limit=orders.batch_rows if inlines else 0)
    return DuckLakeRounds(bench, peer, orders, scans)


def compare(title: str, times: Times, floor: Times, max_ratio: float | None) -> None:
    report.timing(title, times.median, times.peak_bytes, floor.median, max_ratio)
    report.timing("The same with its share of the fold", times.with_fold, times.peak_bytes, floor.with_fold, max_ratio)


def compare_partitions(title: str, plain: Rounds, split: Rounds, max_ratio: float | None = None) -> None:
    plain.load()
    split.load("PARTITIONED BY (part)")
    floor, times = (rounds.in_one_process(PARTITION_ROUNDS) for rounds in (plain, split))
    compare(title, times, floor, max_ratio)
    (floor_seconds, _), (seconds, peak) = (rounds.in_new_processes(PARTITION_ROUNDS) for rounds in (plain, split))
    report.timing("A round with each step in a new process", seconds, peak, floor_seconds, max_ratio)


def over_partitions(bench: Bench) -> None:
    partitions = bench.scaled(PARTITIONS)
    orders = Orders(bench.size.rows // 10, bench.scaled(PARTITION_UPDATES), f", (id % {partitions})::INTEGER AS part")
    report.heading(f"{partitions:,} partitions, beside none")
    plain, split = (Rounds(bench, bench.moulin(lake), orders, scans=True) for lake in ("unpartitioned", "partitioned"))
    compare_partitions(f"{orders.batch_rows:,} updates, stream read and Q1", plain, split, MAX_PARTITION_RATIO)
    with ducklake.trial(bench):
        plain = on_ducklake(bench, "unpartitioned", orders, inlines=False, scans=True)
        split = on_ducklake(bench, "partitioned", orders, inlines=True, scans=True)
        compare_partitions("DuckLake, with its change feed", plain, split)


def few(bench: Bench) -> None:
    updates = bench.scaled(FEW_UPDATES)
    report.heading(f"{updates:,} scattered updates and their stream read")

    def measure(rows: int, beside_scan: bool = False) -> Times:
        lake = bench.scratch / f"scattered-{rows}"
        rounds = Rounds(bench, bench.moulin(lake.name), Orders(rows, updates))
        rounds.load()
        scan = bench.repeat(rounds.on, bench.query(Q2)) if beside_scan else None
        times = rounds.in_one_process(FEW_ROUNDS)
        if scan:
            rounds.orders.verify(bench, Q2, 0, scan.rows)
            compare(f"Beside a scan of {rows:,} rows", times, Times(scan.warm, scan.warm, 0), MAX_SCAN_RATIO)
        shutil.rmtree(lake)
        return times

    scanned, small, large = bench.size.rows * 2 // 5, bench.size.rows // 2, bench.size.rows * 5
    measure(scanned, beside_scan=True)
    floor = measure(small)
    compare(f"At {large:,} rows, beside {small:,}", measure(large), floor, MAX_GROWTH_RATIO)
    with ducklake.trial(bench):
        for rows in (scanned, large):
            rounds = on_ducklake(bench, f"scattered-{rows}", Orders(rows, updates), inlines=True)
            rounds.load()
            times = rounds.in_one_process(FEW_PEER_ROUNDS)
            report.timing(f"DuckLake at {rows:,} rows, {FEW_PEER_ROUNDS} rounds", times.median, times.peak_bytes)
