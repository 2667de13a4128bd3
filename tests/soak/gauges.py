"""Samples of what the server's process and the lake hold, taken from outside."""

import contextlib
import os
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

from support.harness import in_sqlite

MB = 1e6
# These keep from an hour to a week of entries, which no setting shortens.
HISTORIES = {"moulin_jobs", "moulin_commits", "moulin_queries", "moulin_events"}
CATALOG_BYTES = (
    "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE aggregate = 1 GROUP BY 1"
)


def of_process(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return {
        "memory, MB": int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / MB,
        "threads": int(re.search(r"Threads:\s*(\d+)", status)[1]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
    }


def of_files(lake):
    """The totals, and to show where they grow, those of each store's folders."""
    found = Counter()
    for folder, _, names in os.walk(lake.path):
        place = Path(folder).relative_to(lake.path)
        for name in names if place.parts else ():
            with contextlib.suppress(FileNotFoundError):
                size = os.stat(f"{folder}/{name}").st_size / MB
                found.update({"files": 1, "files, MB": size, f"{place}: files": 1, f"{place}: MB": size})
    return found


def of_catalog(lake):
    tables = {name: size / MB for name, size in in_sqlite(lake, CATALOG_BYTES)}
    histories = sum(tables[name] for name in HISTORIES)
    log = lake.path / "catalog.db-wal"
    return {
        "catalog but for its histories, MB": sum(tables.values()) - histories,
        "catalog's histories, MB": histories,
        "catalog's log, MB": log.stat().st_size / MB if log.exists() else 0,
    } | {f"{name}: MB": size for name, size in tables.items()}


def of_source(source):
    held = f"pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE database = '{source.name}'"
    return {"log that the source keeps, MB": float(source.value(f"SELECT {held}")) / MB}


class Gauges:
    """`series` has the times and values of each measure. They also go to the file `path`, as the run goes on."""

    pause = 5

    def __init__(self, server, source, path):
        self.server, self.source, self.path, self.series = server, source, path, defaultdict(list)

    def step(self):
        now, lake = time.time(), self.server.lake
        with self.server.unless_killed("sampling"):
            sample = of_process(self.server.process.pid) | of_files(lake) | of_catalog(lake) | of_source(self.source)
            for name, value in sample.items():
                self.add(name, [(now, value)])

    def add(self, name, points):
        self.series[name] += points
        with self.path.open("a") as file:
            file.writelines(f"{at:.1f}\t{name}\t{value:.6g}\n" for at, value in points)
