"""PostgreSQL's own clients on Moulin's port, beside PostgreSQL serving the same rows."""

import random
import re
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import report
import session
from engine import BenchError, Engine, quote
from shapes.databases import CREATE_ORDERS, PROGRAMS, Database
from workbench import Q2, Bench, expect

LOOKUP_SECONDS = 10
FETCHES = 100


class Port:
    """One of the two servers."""

    def __init__(self, url: str, scratch: Path) -> None:
        self.url, self.script = url, scratch / "pgbench.sql"

    def psql(self, sql: str, stdin: Path = Path("/dev/null"), stdout: str = "/dev/null") -> float:
        """Its time, without that of starting and connecting."""
        command: list[str | Path] = [PROGRAMS / "psql", "-XAt", "-o", stdout, "-c", r"\timing", "-c", sql, self.url]
        with stdin.open() as given:
            said = subprocess.run(command, stdin=given, capture_output=True, text=True, check=False)
        if said.returncode != 0:
            raise BenchError(f"psql failed at: {sql[:200]}\n{said.stderr}")
        return float(re.findall(r"Time: ([\d.]+) ms", said.stdout)[0]) / 1000

    def pgbench(self, script: str, *options: str) -> float:
        """The run's time for each time that the script ran."""
        self.script.write_text(script)
        command: list[str | Path] = [PROGRAMS / "pgbench", "--no-vacuum", "--file", self.script, *options, self.url]
        said = subprocess.run(command, capture_output=True, text=True, check=False)
        if said.returncode != 0:
            raise BenchError(f"pgbench failed\n{said.stderr}")
        return 1 / float(re.findall(r"tps = ([\d.]+)", said.stdout)[0])


def median_of(bench: Bench, run: Callable[[], float]) -> float:
    return statistics.median([run() for _ in range(1 + bench.repeats)][1:])


def reads(bench: Bench, ports: list[Port], peak: Callable[[], int]) -> None:
    rows, copy = bench.size.rows, "COPY orders TO STDOUT (FORMAT binary)"
    fetches = ["BEGIN", "DECLARE c CURSOR FOR SELECT * FROM orders", *[f"FETCH {-(-rows // FETCHES)} FROM c"] * FETCHES]
    cursor = "".join(f"{statement};\n" for statement in [*fetches, "COMMIT"])
    sizes = []
    for port in ports:
        file = bench.scratch / "copied"
        port.psql(copy, stdout=str(file))
        sizes.append(file.stat().st_size)
        port.psql(cursor, stdout=str(file))
        sizes.append(file.stat().st_size)
        file.unlink()
    if sizes[:2] != sizes[2:]:
        raise BenchError(f"the bytes by COPY and by a cursor, from Moulin and from PostgreSQL, differ: {sizes}")
    ways: dict[str, Callable[[Port], float]] = {
        "binary COPY": lambda port: port.psql(copy),
        "a cursor": lambda port: port.pgbench(cursor, "--transactions=1"),
    }
    for name, way in ways.items():
        own, postgres = (median_of(bench, partial(way, port)) for port in ports)
        report.timing(f"Read {rows:,} rows by {name}", own, peak(), postgres, 1)


def lookups(bench: Bench, moulin: Engine, ports: list[Port], peak: Callable[[], int]) -> None:
    """With many clients, a lookup's time is the run's, divided by the lookups of all."""
    lookup, keys = "SELECT * FROM orders WHERE id = ", range(1, bench.size.rows)
    floor = statistics.mean(moulin.run(*(f"{lookup}{key}" for key in random.choices(keys, k=1000))).seconds[100:])
    script = f"\\set id random({keys[0]}, {keys[-1]})\n{lookup}:id;"
    for clients in (1, 32):
        options = ["--protocol=prepared", f"--client={clients}", f"--time={bench.scaled(LOOKUP_SECONDS)}"]
        own, postgres = (port.pgbench(script, *options) for port in ports)
        report.timing(f"A prepared lookup, {clients} at a time", own, peak(), floor, 1.2)
        report.note(f"PostgreSQL takes {postgres * 1000:.3f} ms")


def load(bench: Bench, moulin: Engine, port: Port, file: Path, peak: Callable[[], int]) -> None:
    moulin.run(f"CREATE VOLUME files LOCATION {quote(file.parent)}")
    create = bench.create("loaded") + " WITH ('self-optimizing.enabled' = 'false')"

    def timed(statement: str) -> float:
        port.psql(create)
        seconds = port.psql(statement, stdin=file)
        expect(statement, moulin.run(bench.query(Q2, "loaded")).rows, expected)
        port.psql("DROP TABLE loaded")
        return seconds

    expected = moulin.run(bench.query(Q2)).rows
    own = median_of(bench, lambda: timed("COPY loaded FROM STDIN (FORMAT csv, HEADER)"))
    floor = median_of(bench, lambda: timed("COPY INTO loaded FROM VOLUME files USING CSV"))
    report.timing("COPY FROM STDIN of CSV, beside a volume", own, peak(), floor, 1.3)


def measure(bench: Bench) -> None:
    report.heading("PostgreSQL's protocol")
    lake, file = bench.scratch / "protocol", bench.scratch / "protocol-files/orders.csv"
    file.parent.mkdir()
    moulin = bench.moulin(lake.name)
    moulin.run(bench.create(), f"INSERT INTO orders FROM read_parquet({quote(bench.data.base)})", "OPTIMIZE orders")
    peer = Database("postgres", "shared_buffers=2GB", "max_wal_size=4GB")
    peer.run(CREATE_ORDERS)
    with session.serving(bench.program, lake, bench.threads, "--allow-root", file.parent) as server:
        ports = [Port(url, bench.scratch) for url in (session.postgres_url(lake), peer.source.url())]
        ports[0].psql("COPY orders TO STDOUT (FORMAT csv, HEADER)", stdout=str(file))
        ports[1].psql("COPY orders FROM STDIN (FORMAT csv, HEADER)", stdin=file)
        ports[1].psql("VACUUM (FREEZE, ANALYZE) orders")
        peer.source.admin("CHECKPOINT")

        peak = partial(session.peak_bytes, server)
        reads(bench, ports, peak)
        lookups(bench, moulin, ports, peak)
        load(bench, moulin, ports[0], file, peak)
    peer.source.remove()
