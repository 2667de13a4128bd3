"""How many files a small table is left with, once its commits have stopped and nobody asks for anything."""

import time

import report
from commits import wait_for_row
from session import flight_url, serving, session
from shapes import ducklake
from shapes.generated import BINLOG, Orders
from workbench import Q2, Bench

ORDERS = Orders(rows=1000, batch_rows=10)
COMMITS = 300
FOLD_INTERVAL = "3s"
SECONDS = 15
MAX_FILES = 10
STORES = ["base", "change", "binlog"]


def on_ducklake(bench: Bench, commits: int) -> None:
    """It inlines commits this small in its catalog, and tidies only when it is asked to."""
    with ducklake.trial(bench):
        peer = ducklake.DuckLake(bench, "tidy")
        upserts = (ducklake.upsert(ORDERS.batch(number)) for number in range(commits))
        peer.run(f"CREATE TABLE orders AS {ORDERS.initial()}", *upserts)
        unasked, _ = peer.live_files("orders")
        peer.run("CHECKPOINT lake")
        ORDERS.verify(bench, Q2, commits, peer.run(bench.query(Q2)).rows)
        asked, _ = peer.live_files("orders")
        report.note(f"DuckLake: {unasked} with the commits inlined in its catalog, and {asked} after a CHECKPOINT")


def measure(bench: Bench) -> None:
    commits, seconds = bench.scaled(COMMITS), bench.scaled(SECONDS)
    print(f"\nLive files of {ORDERS.rows:,} rows after {commits:,} small commits, {seconds} s after the last fold:")
    lake = bench.scratch / "tidy"
    moulin = bench.moulin(lake.name)
    moulin.run(ORDERS.create(f"WITH ({BINLOG}, 'self-optimizing.minor.trigger.interval' = '{FOLD_INTERVAL}')"))
    with serving(bench.program, lake, bench.threads):
        flight_url(lake)
        moulin.run(*map(ORDERS.upsert, range(commits)))
        with session(moulin) as shell:
            wait_for_row(shell, "SELECT bool_and(folded)::INT FROM orders$transactions")
        time.sleep(seconds)
        counts = moulin.run("SELECT " + ", ".join(f"(SELECT count(*) FROM orders${store}$files)" for store in STORES))
    ORDERS.verify(bench, Q2, commits, moulin.run(bench.query(Q2)).rows)
    files = dict(zip(STORES, map(int, counts.rows[-1]), strict=True))
    each = ", ".join(f"{store} {count}" for store, count in files.items())
    report.at_most(f"{sum(files.values())} ({each})", sum(files.values()), MAX_FILES)
    on_ducklake(bench, commits)
