"""DuckLake as the peer of a shape of work. Its lines have no targets, and its failures end nothing."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

import peers
import report
from engine import BenchError, Engine, Run
from session import session
from workbench import Bench

FOLDER = "ducklake"
# Its default, which it reads faster than the zstd that peer/shell.py sets.
SNAPPY = "snappy"
# The change feed takes no subquery, so a statement of its own puts the newest snapshot's id in a variable.
NOTE_LATEST = "SET VARIABLE latest = (SELECT id::BIGINT FROM lake.current_snapshot())"
LATEST = "getvariable('latest')"


class DuckLake(Engine):
    """Runs SQL on a new lake, each time in a new process. Rows have no header, like the floor's."""

    def __init__(self, bench: Bench, name: str, *settings: str) -> None:
        self.folder = bench.scratch / FOLDER / name
        self.folder.mkdir(parents=True)
        shell = peers.engine_of(bench, peers.CONTENDERS["ducklake"], self.folder, None)
        super().__init__(shell.name, shell.command)
        self.environment = shell.environment
        self.settings = settings  # statements that each process runs first, and that are not timed

    def run(self, *statements: str) -> Run:
        start = time.perf_counter()
        with session(self) as shell:
            answers = [shell.run(f"sql\t\t{' '.join(sql.split())}") for sql in (*self.settings, *statements)]
            peak_bytes = shell.peak_bytes()
        seconds, results = zip(*answers[len(self.settings) :], strict=True)
        return Run(list(seconds), time.perf_counter() - start, peak_bytes, [row for rows in results for row in rows])

    def configure(self, **options: str | int) -> None:
        """The lake keeps them."""
        self.run(*(f"CALL lake.set_option('{name}', {value!r})" for name, value in options.items()))

    def live_files(self, table: str) -> tuple[int, int]:
        """The count and the bytes of its data files and delete files."""
        sizes = "SELECT unnest([data_file_size_bytes, delete_file_size_bytes]) AS size"
        files = f"{sizes} FROM ducklake_list_files('lake', '{table}')"
        ((count, size),) = self.run(f"SELECT count(size), coalesce(sum(size), 0) FROM ({files})").rows
        return int(count), int(size)


@contextmanager
def trial(bench: Bench) -> Iterator[None]:
    """A failure or a wrong answer ends the block, and is only reported. The block's lakes are then deleted."""
    try:
        yield
    except BenchError as error:
        report.note(f"DuckLake is LEFT OUT: {error}")
    finally:
        shutil.rmtree(bench.scratch / FOLDER, ignore_errors=True)


def upsert(rows: str) -> str:
    """Of the query `rows`, into `orders`."""
    return f"""MERGE INTO orders USING ({rows}) AS source USING (id)
        WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"""


def changes(table: str, first: str) -> str:
    """The change feed from the snapshot `first` to LATEST as a subquery, with a stream's names for the actions."""
    action = "replace(replace(upper(change_type), 'PREIMAGE', 'BEFORE'), 'POSTIMAGE', 'AFTER')"
    return f"(SELECT *, {action} AS _change_action FROM lake.table_changes('{table}', {first}, {LATEST}))"
