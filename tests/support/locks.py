"""Holds a lake's locks, as another process would."""

import contextlib
import fcntl
import os
import sqlite3
import threading

import psycopg2

from support.inlined import in_catalog


def advisory_key(name):
    """FNV-1a with the top bit set, as a signed number."""
    key = 0xCBF29CE484222325
    for byte in name.encode():
        key = (key ^ byte) * 0x100000001B3 % 2**64
    return (key | 1 << 63) - 2**64


@contextlib.contextmanager
def lock_held(lake, kind):
    """The "write" or "upkeep" lock of the lake's one table, by a holder that lives and never ends."""
    ((table,),) = in_catalog(lake, "SELECT id FROM moulin_tables")
    name = f"{table:016x}.{kind}"
    if lake.url:
        with contextlib.closing(psycopg2.connect(lake.url)) as holder:
            holder.cursor().execute("SELECT pg_advisory_lock(%s)", [advisory_key(name)])
            yield
        return
    path, ended = lake.path / "locks" / name, threading.Event()

    def show_life():
        while not ended.wait(0.5):
            os.utime(path)

    with path.open("a") as holder, contextlib.ExitStack() as stack:
        fcntl.flock(holder, fcntl.LOCK_EX)
        os.utime(path)
        (heart := threading.Thread(target=show_life)).start()
        stack.callback(heart.join)
        stack.callback(ended.set)
        yield


@contextlib.contextmanager
def catalog_held(lake):
    """As by a writer inside its catalog transaction, which the database never ends."""
    if lake.url:
        with contextlib.closing(psycopg2.connect(lake.url)) as holder:
            holder.cursor().execute("SELECT pg_advisory_xact_lock('iceberg_tables'::regclass::oid::int, 0)")
            yield
            # Nobody has had to end it.
            holder.commit()
    else:
        with contextlib.closing(sqlite3.connect(lake.path / "catalog.db", timeout=60)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            yield
