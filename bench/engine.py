"""Runs SQL in a new process of Moulin or of DuckDB, and measures it.

Linux counts a parent's peak memory towards that of its children, so the benchmark's own process has to stay small:
it never imports DuckDB or PyArrow.
"""

import csv
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
TIMING = re.compile(r"^Time: ([0-9.]+) s$", re.MULTILINE)

type Rows = list[list[str]]


class BenchError(Exception):
    """A step failed, and the benchmark cannot go on."""


def quote(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


@dataclass(frozen=True)
class Run:
    """What one process did."""

    seconds: list[float]  # for each statement
    wall_seconds: float
    peak_bytes: int
    rows: Rows  # of all statements

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def warm(self) -> float:
        """The median without the first statement."""
        return statistics.median(self.seconds[1:])


class Engine:
    """A program that runs the file given as `-f FILE`, prints rows as CSV and times each statement."""

    def __init__(self, name: str, command: list[str | Path]) -> None:
        self.name = name
        self.command = command
        self.environment: dict[str, str] | None = None
        self.peak_bytes = 0  # of all runs so far

    def run(self, *statements: str) -> Run:
        with (
            tempfile.NamedTemporaryFile("w", suffix=".sql") as script,
            tempfile.TemporaryFile("w+", newline="") as output,
        ):
            script.write("".join(f"{statement};\n" for statement in statements))
            script.flush()
            # Linux starts a child's peak memory at its parent's, so that is reset to what this process has now.
            Path("/proc/self/clear_refs").write_text("5")
            start = time.perf_counter()
            with subprocess.Popen(
                [*self.command, "-f", script.name],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                text=True,
            ) as process:
                assert process.stderr
                messages = process.stderr.read()
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
            wall_seconds = time.perf_counter() - start
            output.seek(0)
            rows = list(csv.reader(output))

        seconds = [float(value) for value in TIMING.findall(messages)]
        if process.returncode != 0 or len(seconds) != len(statements):
            raise BenchError(
                f"{self.name} ended with {process.returncode} after timing {len(seconds)} of {len(statements)} "
                f"statements, the first being: {statements[0]}\n{messages}"
            )
        run = Run(seconds, wall_seconds, usage.ru_maxrss * 1024, rows)
        self.peak_bytes = max(self.peak_bytes, run.peak_bytes)
        return run


def moulin(program: Path, lake: Path, threads: int, *options: str) -> Engine:
    shell = ["sql", "--format", "csv", "--timing"]
    return Engine("moulin", [program, "--lake", lake, "--threads", str(threads), *options, *shell])


def duckdb(threads: int, *options: str | Path) -> Engine:
    return Engine("DuckDB", [sys.executable, BENCH / "floor.py", "--threads", str(threads), *options])
