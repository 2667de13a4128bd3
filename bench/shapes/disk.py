"""The disk that a table takes under steady updates, beside its live data."""

import contextlib
import json
import os
import sqlite3
import struct
import time
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import report
from engine import BenchError, Engine
from peers import ENV
from service import COMMITS_A_SECOND, commit_steadily
from session import flight_url, serving, session
from shapes import ducklake
from shapes.generated import Orders
from workbench import Q2, Bench

SECONDS = 60
# Other engines get ten minutes for the base store, and an hour to stream the change store. A VACUUM that follows each
# frees files, which then have ten minutes of their own.
GRACE_MINUTES = 10
STREAMING_MINUTES = 60
MAX_RATIO = 2
FAKETIME = ENV / "servers/lib/faketime/libfaketimeMT.so.1"
DELETED = 2

# Bytes by inode, so that a file with two names counts once.
type Files = dict[int, int]


def sizes(paths: Iterable[Path]) -> Files:
    return {status.st_ino: status.st_size for status in map(Path.stat, paths)}


def files_under(folder: Path) -> Files:
    return sizes(path for path in folder.rglob("*") if path.is_file())


def local(url: str) -> Path:
    return Path(url.removeprefix("file://"))


def live_files(moulin: Engine, store: str) -> Files:
    return sizes(local(url) for (url,) in moulin.run(f"SELECT file_path FROM orders${store}$files").rows[1:])


def avro_records(url: str) -> list[Any]:
    import fastavro

    with local(url).open("rb") as file:
        return list(fastavro.reader(file))


def oldest_files(moulin: Engine) -> Files:
    """Those of the base store's oldest snapshot."""
    (url,) = moulin.run("SELECT manifest_list FROM orders$snapshots ORDER BY sequence_number LIMIT 1").rows[-1]
    entries = [entry for manifest in avro_records(url) for entry in avro_records(manifest["manifest_path"])]
    return sizes(local(entry["data_file"]["file_path"]) for entry in entries if entry["status"] != DELETED)


def beside_live(total: int, live: int) -> str:
    return f"{total / 1e6:,.1f} MB, {total / live:.2f}x the live {live / 1e6:,.1f} MB"


def describe(title: str, moulin: Engine, lake: Path) -> tuple[str, float]:
    """A line, and the ratio to the live base files of all but the history."""
    base = live_files(moulin, "base")
    live = sum(base.values())
    history = sum((base | live_files(moulin, "change") | oldest_files(moulin)).values()) - live
    total = sum(files_under(lake).values())
    ratio = (total - history) / live
    return f"{title}: {beside_live(total, live)}; history {history / 1e6:,.1f} MB; the rest {ratio:.2f}x", ratio


def let_pass(lake: Path, minutes: int) -> None:
    """Has the lake remember having seen that time, so that it takes the later clock for no jump."""
    cells = [b"clock", json.dumps({"reading": {"wall": int(1000 * (time.time() + 60 * minutes)), "boot": -1}}).encode()]
    checksum = zlib.crc32(b"".join(b"T" + struct.pack("<q", len(cell)) + cell for cell in cells))
    with contextlib.closing(sqlite3.connect(lake / "catalog.db")) as catalog, catalog:
        catalog.execute("REPLACE INTO moulin_settings VALUES ('clock', ?, ?)", (cells[1].decode(), checksum))


def later(bench: Bench, lake: Path, minutes: int) -> Engine:
    """Moulin with its clock moved on."""
    if not FAKETIME.exists():
        raise BenchError(f"{FAKETIME} is not installed")
    let_pass(lake, minutes)
    moulin = bench.moulin(lake.name)
    clock = {"FAKETIME": f"+{minutes}m", "DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
    # LD_PRELOAD cannot hold a path with spaces.
    moulin.environment = os.environ | clock | {"LD_PRELOAD": FAKETIME.name, "LD_LIBRARY_PATH": str(FAKETIME.parent)}
    return moulin


def vacuumed_after(bench: Bench, lake: Path, minutes: int) -> Engine:
    later(bench, lake, minutes + 1).run("VACUUM")
    moulin = later(bench, lake, minutes + GRACE_MINUTES + 2)
    moulin.run("VACUUM")
    return moulin


def verify(bench: Bench, on: Engine, orders: Orders, commits: int) -> None:
    """The history must still be there."""
    orders.verify(bench, Q2, commits, on.run(bench.query(Q2)).rows)
    orders.verify(bench, Q2, 1, on.run(bench.query(Q2, "orders AT (VERSION => 2)")).rows)


def on_ducklake(bench: Bench, orders: Orders, commits: int) -> None:
    """It keeps every snapshot, and gives readers no grace. Its commits do not wait, as nothing runs between them."""
    with ducklake.trial(bench):
        peer = ducklake.DuckLake(bench, "disk")

        def size() -> str:
            return beside_live(sum(files_under(peer.folder).values()), peer.live_files("orders")[1])

        peer.configure(delete_older_than="0 seconds")
        upserts = (ducklake.upsert(orders.batch(number)) for number in range(commits))
        peer.run(f"CREATE TABLE orders AS {orders.initial()}", *upserts)
        at_once = size()
        peer.run("CHECKPOINT lake")
        verify(bench, peer, orders, commits)
        report.note(f"DuckLake, at once: {at_once}")
        report.note(f"DuckLake, after a CHECKPOINT: {size()}")


def measure(bench: Bench) -> None:
    """The commits update each row once."""
    rows, commits = bench.size.rows // 10, bench.scaled(SECONDS, least=2) * COMMITS_A_SECOND
    orders = Orders(rows, max(rows // commits, 1))
    print(f"\nDisk after {commits:,} steady commits of {orders.batch_rows:,} updates to {rows:,} rows:")
    lake = bench.scratch / "disk"
    moulin = bench.moulin(lake.name)
    moulin.run(orders.create(), "OPTIMIZE orders")
    with serving(bench.program, lake, bench.threads), session(moulin) as writer:
        flight_url(lake)
        commit_steadily(writer, map(orders.upsert, range(commits)), [])
    moulin.run("OPTIMIZE orders")
    report.note(describe("At once", moulin, lake)[0])
    moulin = vacuumed_after(bench, lake, GRACE_MINUTES)
    report.note(describe("After the grace for scans", moulin, lake)[0])
    moulin = vacuumed_after(bench, lake, STREAMING_MINUTES)
    report.at_most(*describe("After that for streaming readers", moulin, lake), MAX_RATIO, "x")
    verify(bench, moulin, orders, commits)
    on_ducklake(bench, orders, commits)
