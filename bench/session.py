"""A process that is given statements one by one, and answers each with a header, CSV rows and its time."""

import csv
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import engine
from engine import BenchError, Engine, Rows


def peak_bytes(pid: int) -> int:
    """Of the process and its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children")
    pids = [pid, *(children.read_text().split() if children.exists() else [])]
    statuses = "".join(Path(f"/proc/{one}/status").read_text() for one in pids)
    return 1024 * sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses)))


class Session:
    def __init__(self, name: str, process: subprocess.Popen[str]) -> None:
        self.name = name
        self.process = process

    def run(self, statement: str) -> tuple[float, Rows]:
        """Its time and its rows."""
        assert self.process.stdin and self.process.stdout
        print(f"{statement};", file=self.process.stdin, flush=True)
        lines: list[str] = []
        for line in self.process.stdout:
            if timing := engine.TIMING.match(line):
                return float(timing[1]), list(csv.reader(lines))[1:]
            lines.append(line)
        raise BenchError(f"{self.name} failed at: {statement}\n{''.join(lines)[-4000:]}")

    def peak_bytes(self) -> int:
        return peak_bytes(self.process.pid)


@contextmanager
def session(on: Engine) -> Iterator[Session]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        on.command, env=on.environment, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True
    ) as process:
        yield Session(on.name, process)


@contextmanager
def serving(program: Path, lake: Path, threads: int, *options: str | Path) -> Iterator[int]:
    """Gives the server's process id."""
    addresses = ["--http", "127.0.0.1:0", "--flight", "127.0.0.1:0", "--postgres", "127.0.0.1:0"]
    command: list[str | Path] = [program, "--lake", lake, "--threads", str(threads), "serve", *addresses, *options]
    with lake.with_suffix(".log").open("w") as log, subprocess.Popen(command, stderr=log) as server:
        try:
            yield server.pid
            if server.poll() is not None:
                raise BenchError(f"the server ended:\n{Path(log.name).read_text()[-2000:]}")
        finally:
            server.terminate()


def said_by_server(lake: Path, start: str) -> str:
    """Waits until the lake's server says where it listens."""
    for _ in range(600):
        if said := re.search(rf"{start} on (\S+)\n", lake.with_suffix(".log").read_text()):
            return said[1]
        time.sleep(0.1)
    raise BenchError("the server did not start")


def flight_url(lake: Path) -> str:
    return said_by_server(lake, "Flight SQL")


def postgres_url(lake: Path) -> str:
    return said_by_server(lake, "PostgreSQL's protocol")
