"""Measure Moulin on the `orders` upsert workload, beside its peers and the floors that DuckDB sets on plain Parquet.

A wrong answer or a failed statement of Moulin's ends the run with status 1. A peer's, or a missed target, is only
reported.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import commits
import dataset
import engine
import flight
import formats
import growth
import peers
import scale
import selective
import service
import small_files
import streams
import upserts
from dataset import Size
from engine import BenchError
from shapes import (
    bucket,
    concurrent_commits,
    databases,
    disk,
    dynamic,
    dynamic_tpch,
    idle_pipes,
    mirror,
    protocol,
    scattered,
    tidy,
    tpch,
    wide_rows,
)
from workbench import DEFAULT_ROWS, Q1, Bench, insert

BUILD = engine.BENCH.parent / "build"


def soak(bench: Bench, args: argparse.Namespace) -> None:
    load, lake = [bench.create(), insert(bench.data.base)], bench.scratch / "soak"
    service.soak(bench.program, lake, bench.threads, load, bench.size.rows, bench.query(Q1), args.soak_minutes)


SECTIONS: dict[str, Callable[[Bench, argparse.Namespace], None]] = {
    "upserts": lambda bench, _: upserts.plain(bench),
    "binlog": lambda bench, _: upserts.binlog(bench),
    "peers": lambda bench, args: peers.measure(bench, args.peer or list(peers.CONTENDERS), args.minio, args.chart),
    "commits": lambda bench, _: commits.one_row(bench),
    "latency": lambda bench, _: commits.latency(bench),
    "scale": lambda bench, _: scale.measure(bench),
    "streams": lambda bench, _: streams.measure(bench),
    "selective": lambda bench, _: selective.measure(bench.moulin("selective"), bench.data, bench.create()),
    "formats": lambda bench, _: formats.measure(bench.program, bench.data, bench.scratch, bench.threads, bench.repeats),
    "pipes": lambda bench, _: small_files.measure(bench.program, bench.scratch, bench.threads, bench.repeats),
    "flight": lambda bench, _: flight.measure(bench.program, bench.data, bench.scratch, bench.threads, bench.repeats),
    "protocol": lambda bench, _: protocol.measure(bench),
    "growth": lambda bench, _: growth.measure(bench.program, bench.scratch, bench.threads),
    "concurrent": lambda bench, _: concurrent_commits.rate(bench),
    "lake-size": lambda bench, _: concurrent_commits.lake_size(bench),
    "disk": lambda bench, _: disk.measure(bench),
    "partitions": lambda bench, _: scattered.over_partitions(bench),
    "scattered": lambda bench, _: scattered.few(bench),
    "bucket": lambda bench, _: bucket.measure(bench),
    "tpch": lambda bench, _: tpch.measure(bench),
    "wide": lambda bench, _: wide_rows.measure(bench),
    "tidy": lambda bench, _: tidy.measure(bench),
    "postgres": lambda bench, _: mirror.measure(bench, databases.Postgres),
    "mysql": lambda bench, _: mirror.measure(bench, databases.Mysql),
    "dynamic-tpch": lambda bench, _: dynamic_tpch.measure(bench),
    "dynamic-growth": lambda bench, _: dynamic.growth(bench),
    "dynamic-latency": lambda bench, _: dynamic.latency(bench),
    "dynamic-memory": lambda bench, _: dynamic.memory(bench),
    "soak": soak,
    "idle": lambda bench, _: service.idle(bench.program, bench.scratch / "idle", bench.threads),
    "idle-pipes": lambda bench, _: idle_pipes.measure(bench),
}
# The others make up keys of their own.
UUID_SECTIONS = ["upserts", "binlog", "peers", "streams"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--rows", type=positive, default=DEFAULT_ROWS, help="rows of the first load (default: %(default)s)")
    add("--batches", type=positive, default=20, help="upsert batches (default: %(default)s)")
    add("--batch-rows", type=positive, help="rows in a batch (default: a hundredth of --rows)")
    add("--keys", choices=["uniform", "recent", "uuid"], default="uniform", help="any, the newest 5%%, or UUID text")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="for both sides (default: all cores)")
    add("--repeats", type=positive, default=5, help="timed runs of each query (default: %(default)s)")
    add("--soak-minutes", type=positive, default=10, help="length of the soak (default: %(default)s)")
    add("--only", choices=SECTIONS, action="append", help="run this section; may be repeated (default: all)")
    add("--peer", choices=peers.CONTENDERS, action="append", help="compare this one; may be repeated (default: all)")
    add("--minio", action="store_true", help="compare the peers in a bucket, and count requests")
    add("--chart", type=Path, metavar="FILE", help="draw the comparison with the peers as SVG")
    add("--floors-only", action="store_true", help="measure the floors and not Moulin")
    add("--moulin", type=Path, default=BUILD / "release/moulin", metavar="PROGRAM", help="measure another build")
    add("--keep", action="store_true", help="keep the lakes, to look at or to profile")
    args = parser.parse_args()
    known = UUID_SECTIONS if args.keys == "uuid" else SECTIONS
    args.only = list(dict.fromkeys(args.only or known))
    if not set(args.only) <= set(known):
        parser.error(f"--keys uuid is for the sections {', '.join(UUID_SECTIONS)}")
    return args


def main() -> None:
    args = parse_args()
    size = Size(args.rows, args.batches, args.batch_rows or max(args.rows // 100, 1), args.keys)
    cache = BUILD / "bench"
    cache.mkdir(parents=True, exist_ok=True)
    data = dataset.load(cache, size, engine.duckdb(args.threads))
    print(f"{size.rows:,} rows, then {size.batches} batches of {size.batch_rows:,} upserts of {size.keys} keys.")
    print(f"{args.threads} threads. Medians of the batches, and of {args.repeats} warm runs of each query.")
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache, delete=not args.keep) as scratch:
        if args.keep:
            print(f"The lakes are kept in {scratch}")
        bench = Bench(args.moulin.resolve(), size, data, Path(scratch), args.threads, args.repeats)
        if args.floors_only:
            return upserts.floors(bench)
        for name in args.only:
            SECTIONS[name](bench, args)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
