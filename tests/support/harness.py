"""Drives the built program as a user would."""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# "address" or "thread" under ./dev test --sanitize.
SANITIZER = os.environ.get("MOULIN_SANITIZER")
BUILD = ROOT / "build" / (SANITIZER or "release")
MOULIN = BUILD / "moulin"
SHARED_DATA = ROOT.parent / "shared/data"
BINLOG = "'binlog.enable' = 'true', 'binlog.format' = 'ROW'"
PASSING = "MAX_SKIP_BATCH_COUNT_ON_ERROR = 30"
ONE_BUCKET = "'base.file-index.hash-bucket' = '1', 'change.file-index.hash-bucket' = '1'"
EXPIRE = "CALL expire_snapshots('t', older_than => now(), retain_last => 1); VACUUM t"
TIMEOUT = 300
# Variables for `env`. LD_PRELOAD cannot hold a path with spaces.
PRELOAD_FAKETIME = [
    "LD_PRELOAD=libfaketimeMT.so.1",
    f"LD_LIBRARY_PATH={ROOT}/.env/servers/lib/faketime",
    "DONT_FAKE_MONOTONIC=1",
]
ONE_QUERY = re.compile(r"\s*(SELECT|FROM|SHOW|DESC|DESCRIBE)\b[^;]*", re.IGNORECASE)
# What would outlast its script in a process that goes on.
SESSION_STATE = re.compile(r"(^|;)\s*(SET|RESET|USE|BEGIN|START|PREPARE|PRAGMA|ATTACH)\b|\bTEMP", re.IGNORECASE)

needs_shared_data = pytest.mark.skipif(not SHARED_DATA.exists(), reason="the public files are not in ../shared/data")
bounds_memory = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer maps and keeps memory of its own")
preloads = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer must be the first library that is loaded")
on_both_catalogs = pytest.mark.parametrize("catalog_kind", ["sqlite", "postgres"])
on_postgres = pytest.mark.parametrize("catalog_kind", ["postgres"])
# For tests that aim kills or stops at a commit, which needs its syncs to be long enough to hit.
on_disk = pytest.mark.on_disk
# For tests that do not care which process runs a statement. See Lake.records.
reuses_processes = pytest.mark.reuses_processes


def wait_until(condition, seconds=60):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while True:
        start = time.monotonic()
        if value := condition():
            return value
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        # A costly look, such as one that starts a process, would take a core from what it waits for.
        time.sleep(min(max(0.05, 2 * (time.monotonic() - start)), 0.5))


def drop_file(folder, name, text):
    """Moves a whole file into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    hidden = folder / f".{name}"
    hidden.write_bytes(text if isinstance(text, bytes) else text.encode())
    return hidden.rename(folder / name)


def printed_by(command, folder):
    environment = os.environ | {
        "PATH": f"{MOULIN.parent}{os.pathsep}{os.environ['PATH']}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    environment.pop("MOULIN_LAKE", None)
    done = subprocess.run(
        command, cwd=folder, env=environment, input="", capture_output=True, text=True, timeout=TIMEOUT
    )
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done


def in_sqlite(lake, sql, *parameters):
    """Runs a statement in the catalog of a lake in a folder, without the program."""
    with contextlib.closing(sqlite3.connect(lake.path / "catalog.db", timeout=60)) as catalog, catalog:
        catalog.text_factory = lambda text: text.decode(errors="surrogateescape")
        return catalog.execute(sql, parameters).fetchall()


def catalog_is_free(lake):
    with contextlib.closing(sqlite3.connect(lake.path / "catalog.db", timeout=0)) as catalog:
        try:
            catalog.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return False
    return True


def values(records):
    return [tuple(record.values()) for record in records]


def scanned(lake, query, *options):
    """What EXPLAIN ANALYZE says of a query's one scan."""
    text = lake.run(*options, "sql", "-c", f"EXPLAIN ANALYZE {query}").stdout
    return {name: int(count) for name, count in re.findall(r"((?:Files|Bytes|Rows) [a-z ]+):[\s│]+(\d+)", text)}


class SessionFailed(Exception):
    """The process stopped at an error, whose text this holds."""


class Session:
    """One `moulin sql` process that is fed statements as the test goes on. It ends at its first error."""

    def __init__(self, lake, *options):
        self.errors = (lake.path.parent / f"session-{time.monotonic_ns()}.log").open("w+")
        arguments = (*options, "sql", "--format", "jsonl")
        self.process = lake.start(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors)

    def records(self, sql):
        self.process.stdin.write(f"{sql};\nSELECT true AS end_of_reply;\n")
        self.process.stdin.flush()
        records, watchdog = [], threading.Timer(TIMEOUT, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            for line in self.process.stdout:
                if (record := json.loads(line)) == {"end_of_reply": True}:
                    return records
                records.append(record)
        finally:
            watchdog.cancel()
        self.process.wait(TIMEOUT)
        raise SessionFailed(sql + "\n" + Path(self.errors.name).read_text()[-2000:])

    def rows(self, sql):
        return values(self.records(sql))

    def peak_bytes(self):
        return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text())[1]) << 10

    def end(self):
        left, _ = self.process.communicate(timeout=TIMEOUT)
        assert (self.process.returncode, left) == (0, ""), Path(self.errors.name).read_text()[-2000:]


class Lake:
    """In the folder `path`; or, given a PostgreSQL `url`, with only its warehouse there."""

    def __init__(self, path, url=None, reuses_processes=False):
        self.path, self.url = path, url
        self.reuses_processes, self.reused = reuses_processes, {}
        self.warehouse = path / "warehouse" if url else None
        self.processes = []
        # A test that damages the lake on purpose turns this off.
        self.expect_sound = True

    def command(self, *arguments):
        warehouse = ("--warehouse", self.warehouse) if self.warehouse else ()
        return list(map(str, [MOULIN, "--lake", self.url or self.path, *warehouse, *arguments]))

    def run(self, *arguments, code=0, **options):
        options.setdefault("input", "")
        done = subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=TIMEOUT, **options)
        assert done.returncode == code, f"{arguments}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        return done

    def start(self, *arguments, **options):
        self.processes.append(subprocess.Popen(self.command(*arguments), text=True, **options))
        return self.processes[-1]

    def stop_processes(self):
        try:
            while self.reused:
                self.reused.popitem()[1].end()
        finally:
            for process in self.processes:
                process.kill()
                process.wait()

    def records(self, sql):
        """The rows of all the statements, as dictionaries. They run in a new process, unless the lake reuses them.

        A start costs as much as ten statements. Then a lone query goes to one lasting process and all else to another,
        so that what is read has still come through the lake's files, and not from its writer's cache.
        """
        # A longer script might fill both pipes of a session.
        if self.reuses_processes and len(sql) < 16_000 and not SESSION_STATE.search(sql):
            use = (bool(ONE_QUERY.fullmatch(sql)), threading.current_thread(), *self.command(), *os.environ.items())
            # Taken out meanwhile, as an error ends it.
            session = self.reused.pop(use, None) or self.session()
            records = session.records(sql + "\n")
            self.reused[use] = session
            return records
        output = self.run("sql", "--format", "jsonl", input=sql).stdout
        return [json.loads(line) for line in output.split("\n") if line]

    def rows(self, sql):
        return values(self.records(sql))

    def value(self, sql):
        ((value,),) = self.rows(sql)
        return value

    def error(self, sql):
        """The message with which the statements fail."""
        return self.run("sql", "-c", sql, code=1).stderr

    def session(self, *options):
        return Session(self, *options)

    def serve(self, *options):
        """Starts a server on free loopback ports. It gets `port`, `flight_port`, `postgres_port` and `log`, a path."""
        log = self.path.parent / f"serve-{time.monotonic_ns()}.log"
        with log.open("w") as errors:
            flight = () if "--flight" in options else ("--flight", "127.0.0.1:0")
            postgres = () if "--postgres" in options else ("--postgres", "127.0.0.1:0")
            server = self.start("serve", "--http", "127.0.0.1:0", *flight, *postgres, *options, stderr=errors)
        line = wait_until(lambda: next((x for x in log.read_text().splitlines() if "listening on" in x), None))
        server.port, server.log = int(line.rsplit(":", 1)[1]), log
        server.flight_port = int(re.search(r"Flight SQL on .*:(\d+)", log.read_text())[1])
        server.postgres_port = int(re.search(r"protocol on postgresql://.*:(\d+)", log.read_text())[1])
        return server

    def iceberg(self):
        """The lake as PyIceberg sees it."""
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        from pyiceberg.catalog.sql import SqlCatalog

        uri = self.url and self.url.replace("postgresql:", "postgresql+psycopg2:")
        return SqlCatalog("moulin", uri=uri or f"sqlite:///{self.path}/catalog.db")
