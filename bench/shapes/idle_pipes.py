"""What a server spends on pipes that have nothing to do."""

import time
from collections.abc import Callable
from pathlib import Path

import report
from commits import wait_for_row
from engine import quote
from service import share_of_a_core
from session import Session, flight_url, serving, session
from shapes import topics
from workbench import ROW_BINLOG, Bench

PIPES = 300
SETTLE_SECONDS = 5
SECONDS = 20
MAX_PERCENT = 2
MAX_MORE_THREADS = 4
FILE_MODES = {"listing": "", "event": "INGEST_MODE = EVENT_NOTIFICATION"}
KINDS = [*FILE_MODES, "stream"]

# Gives the pipe into a table a row.
Feed = Callable[[Session, str], None]


def create(kind: str, name: str, folder: Path) -> list[str]:
    """A pipe with a source of its own, into the table `name`."""
    table = f"CREATE TABLE {name} (id INT PRIMARY KEY)"
    if kind in FILE_MODES:
        return [
            table,
            f"CREATE VOLUME {name}_in LOCATION {quote(folder / name)}",
            f"CREATE PIPE {name}_pipe {FILE_MODES[kind]} AS COPY INTO {name} FROM VOLUME {name}_in USING CSV",
        ]
    return [
        table,
        f"CREATE TABLE {name}_in (id INT PRIMARY KEY) {ROW_BINLOG}",
        f"CREATE STREAM {name}_changes ON {name}_in",
        f"CREATE PIPE {name}_pipe AS INSERT INTO {name}$change SELECT * FROM {name}_changes",
    ]


def watch(bench: Bench, name: str, tables: dict[str, list[str]], feed: Feed) -> tuple[float, int]:
    """The server's share of a core and its most threads, with the statements that make a pipe into each table."""
    moulin = bench.moulin(name)
    moulin.run(*(statement for statements in tables.values() for statement in statements))
    with serving(bench.program, bench.scratch / name, bench.threads) as server:
        flight_url(bench.scratch / name)
        time.sleep(bench.scaled(SETTLE_SECONDS))
        shares, threads = [], []
        for _ in range(bench.scaled(SECONDS, least=2)):
            shares.append(share_of_a_core(server, 1))
            threads.append(len(list(Path(f"/proc/{server}/task").iterdir())))
        # Every pipe must have been awake.
        with session(moulin) as shell:
            for table in tables:
                feed(shell, table)
            for table in tables:
                wait_for_row(shell, f"SELECT count(*) FROM {table}")
    return sum(shares) / len(shares), max(threads)


def of_folders_and_streams(bench: Bench, count: int) -> tuple[float, int]:
    folder = bench.scratch / f"idle-volumes-{count}"
    kinds = {f"t{number}": KINDS[number % len(KINDS)] for number in range(count)}

    def feed(shell: Session, table: str) -> None:
        if kinds[table] in FILE_MODES:
            (ready := folder / "next.csv").write_text("id\n1\n")
            ready.rename(folder / table / "1.csv")
        else:
            shell.run(f"INSERT INTO {table}_in VALUES (1)")

    return watch(bench, f"idle-pipes-{count}", {name: create(kind, name, folder) for name, kind in kinds.items()}, feed)


def compare(what: str, many: int, with_pipes: Callable[[int], tuple[float, int]]) -> None:
    few = max(many // 10, len(KINDS))
    print(f"\nA server with {many:,} idle pipes on {what}:")
    (few_share, few_threads), (share, threads) = with_pipes(few), with_pipes(many)
    beside = f"with {few:,} pipes"
    report.at_most(f"{share:.2%} of a core, and {few_share:.2%} {beside}", 100 * share, MAX_PERCENT, "%")
    report.at_most(f"{threads} threads, and {few_threads} {beside}", threads - few_threads, MAX_MORE_THREADS, " more")


def measure(bench: Bench) -> None:
    many = bench.scaled(PIPES, least=2 * len(KINDS))
    compare("folders and streams", many, lambda count: of_folders_and_streams(bench, count))
    with topics.broker(bench.scratch) as kafka:

        def of_topics(count: int) -> tuple[float, int]:
            tables = {name: topics.create(kafka, name) for name in (f"t{count}_{number}" for number in range(count))}
            return watch(bench, f"idle-topics-{count}", tables, lambda _, table: kafka.send(table, [{"id": 1}]))

        compare("Kafka topics", many, of_topics)
