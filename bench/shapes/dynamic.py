"""Dynamic tables: how a refresh grows with its tables, how soon a chain of them is current, and their memory."""

import threading
import time
from statistics import median

import report
from engine import BenchError
from session import Session, serving, session
from workbench import Bench, percentile

MAX_GROWTH = 2
MAX_LATENCY = 1
CHANGED_ROWS = 100
COMMITS_A_SECOND = 10
MEMORY_MB = 512
REVENUE = (
    "SELECT c.region, count(*) AS orders, sum(o.amount) AS total "
    "FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY ALL"
)


def load(on: Session, orders: int) -> None:
    """A customer has ten orders, anywhere in their table."""
    customers = orders // 10
    on.run(
        "CREATE TABLE customers PRIMARY KEY (id) AS "
        f"SELECT i AS id, 'r' || i % 50 AS region FROM range({customers}) r(i)"
    )
    on.run(
        f"CREATE TABLE orders PRIMARY KEY (id) AS SELECT i AS id, (hash(i) % {customers})::BIGINT AS customer_id, "
        f"(i % 9973 / 100)::DECIMAL(12, 2) AS amount, md5(i::STRING) AS note FROM range({orders}) r(i)"
    )
    on.run("OPTIMIZE customers FULL")
    on.run("OPTIMIZE orders FULL")


def check(on: Session, table: str, query: str) -> None:
    _, rows = on.run(f"(FROM {table} EXCEPT ALL {query}) UNION ALL ({query} EXCEPT ALL FROM {table}) LIMIT 3")
    if rows:
        raise BenchError(f"{table} differs from its query in {rows}")


def refresh_times(bench: Bench, orders: int) -> tuple[dict[str, float], int]:
    """By the kind of change, and the peak of memory."""

    def some(rows: int, turn: int) -> str:
        return f"SELECT (hash(i + {turn * CHANGED_ROWS}) % {rows})::BIGINT FROM range({CHANGED_ROWS}) r(i)"

    with session(bench.moulin(f"dynamic-{orders}")) as on:
        load(on, orders)
        on.run(f"CREATE DYNAMIC TABLE revenue AS {REVENUE}")
        times: dict[str, list[float]] = {}
        for turn in range(1 + bench.repeats):
            changes = {
                "new orders": f"INSERT INTO orders SELECT {orders + turn * CHANGED_ROWS} + row_number() OVER (), "
                f"*, 1, '' FROM ({some(orders // 10, turn)})",
                "changed orders": f"UPDATE orders SET amount = amount + 1 WHERE id IN ({some(orders, turn)})",
                "moved customers": f"UPDATE customers SET region = 'r{turn}' WHERE id IN ({some(orders // 10, turn)})",
            }
            for kind, change in changes.items():
                on.run(change)
                times.setdefault(kind, []).append(on.run("REFRESH DYNAMIC TABLE revenue")[0])
        check(on, "revenue", REVENUE)
        return {kind: median(seconds[1:]) for kind, seconds in times.items()}, on.peak_bytes()


def growth(bench: Bench) -> None:
    small = bench.size.rows // 10
    report.heading(f"Refresh of a join, against {small:,} orders")
    floors, _ = refresh_times(bench, small)
    seconds, peak = refresh_times(bench, bench.size.rows)
    for kind, floor in floors.items():
        report.timing(f"{CHANGED_ROWS} {kind}", seconds[kind], peak, floor, MAX_GROWTH)


def latency(bench: Bench) -> None:
    """Each commit adds five orders, so the last table's count tells which commits it has."""
    orders, commits, lake = bench.size.rows // 10, bench.scaled(600, 50), "dynamic-chain"
    report.heading(f"Three levels, at {COMMITS_A_SECOND} commits a second")
    with session(bench.moulin(lake)) as writer, session(bench.moulin(lake)) as reader:
        load(writer, orders)
        writer.run(
            "CREATE DYNAMIC TABLE placed AS SELECT o.*, c.region FROM orders o JOIN customers c ON c.id = o.customer_id"
        )
        writer.run(
            "CREATE DYNAMIC TABLE spent AS "
            "SELECT customer_id, region, count(*) AS n, sum(amount) AS total FROM placed GROUP BY ALL"
        )
        writer.run(
            "CREATE DYNAMIC TABLE regions AS SELECT region, sum(n) AS n, sum(total) AS total FROM spent GROUP BY ALL"
        )
        committed: list[float] = []
        seen: list[float] = []

        def write() -> None:
            start = time.monotonic()
            for commit in range(commits):
                time.sleep(max(start + commit / COMMITS_A_SECOND - time.monotonic(), 0))
                first = orders + 5 * commit
                writer.run(
                    f"INSERT INTO orders SELECT i, hash(i) % {orders // 10}, 1, '' "
                    f"FROM range({first}, {first + 5}) r(i)"
                )
                committed.append(time.monotonic())

        with serving(bench.program, bench.scratch / lake, bench.threads):
            time.sleep(1)
            (thread := threading.Thread(target=write)).start()
            deadline = time.monotonic() + commits / COMMITS_A_SECOND + 60
            while len(seen) < commits and time.monotonic() < deadline:
                has = (int(reader.run("SELECT sum(n) FROM regions")[1][0][0]) - orders) // 5
                seen += [time.monotonic()] * (has - len(seen))
                time.sleep(0.02)
            thread.join()
        check(reader, "regions", REVENUE)
    waits = [then - before for before, then in zip(committed, seen, strict=True)]
    worst = percentile(waits, 99)
    report.at_most(
        f"From a commit until the last has it: median {median(waits):.2f} s, p99 {worst:.2f} s",
        worst,
        MAX_LATENCY,
        " s",
    )


def memory(bench: Bench) -> None:
    report.heading(f"Refreshes within {MEMORY_MB} MB")
    with session(bench.moulin("dynamic-memory")) as on:
        load(on, bench.size.rows)
    queries = {
        "placed": "SELECT o.*, c.region FROM orders o JOIN customers c ON c.id = o.customer_id",
        "spent": "SELECT customer_id, count(*), max(note) FROM orders GROUP BY ALL",
        "notes": "SELECT customer_id, string_agg(note ORDER BY id), mode(amount ORDER BY id) FROM orders GROUP BY ALL",
        "latest": "SELECT * FROM orders QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY id DESC) = 1",
    }
    refresh = [f"REFRESH DYNAMIC TABLE {name}" for name in queries]
    steps = {
        "First refreshes": ("", [f"CREATE DYNAMIC TABLE {name} AS {query}" for name, query in queries.items()]),
        "After a tenth changed": ("id % 10 = 0", refresh),
        "After half changed": ("id % 2 = 0", refresh),
    }
    peak = 0
    for title, (changed, statements) in steps.items():
        if changed:
            bench.moulin("dynamic-memory").run(
                f"UPDATE orders SET amount = amount + 1, note = md5(note) WHERE {changed}"
            )
        run = bench.moulin("dynamic-memory", "--memory", f"{MEMORY_MB}MB").run(*statements)
        report.timing(title, sum(run.seconds), run.peak_bytes)
        peak = max(peak, run.peak_bytes)
    report.memory(peak, MEMORY_MB << 20)
    with session(bench.moulin("dynamic-memory")) as on:
        for name, query in queries.items():
            check(on, name, query)
