"""TPC-H's queries as dynamic tables. The floor is to run the query again, warm, in the same process."""

from collections import defaultdict
from statistics import geometric_mean, median

import report
from engine import BenchError
from session import Session, session
from shapes import tpch
from workbench import DEFAULT_ROWS, Bench

SCALE = 5
MAX_MEAN_RATIO = 0.1
MAX_QUERY_RATIO = 1.3
ROUNDS = 3
# Of each 32 order keys, the generator uses the first 8 and leaves the rest to refresh sets.
GAP = 8


def refresh_set(sources: dict[str, str], picked: str) -> list[str]:
    """Deletes the orders whose `{key}` is picked, and adds as many in the gaps beside them, for other customers."""
    orders, lines = picked.format(key="o_orderkey"), picked.format(key="l_orderkey")
    return [
        "BEGIN",
        f"INSERT INTO orders SELECT * REPLACE (o_orderkey + {GAP} AS o_orderkey, "
        f"greatest(o_custkey - 3, 1) AS o_custkey) FROM {sources['orders']} WHERE {orders}",
        f"INSERT INTO lineitem SELECT * REPLACE (l_orderkey + {GAP} AS l_orderkey, 51 - l_quantity AS l_quantity, "
        f"l_extendedprice + 1 AS l_extendedprice, l_shipdate - 1 AS l_shipdate) "
        f"FROM {sources['lineitem']} WHERE {lines}",
        f"DELETE FROM orders WHERE {orders} AND o_orderkey % 32 < {GAP}",
        f"DELETE FROM lineitem WHERE {lines} AND l_orderkey % 32 < {GAP}",
        "COMMIT",
    ]


def rounds(on: Session, queries: dict[int, str], sets: list[list[str]], has_targets: bool) -> None:
    refreshes, floors = defaultdict(list), defaultdict(list)
    for statements in sets:
        for statement in statements:
            on.run(statement)
        # All come first, as a query would leave the changes resolved for them.
        for number in queries:
            refreshes[number].append(on.run(f"REFRESH DYNAMIC TABLE q{number}")[0])
        for number, query in queries.items():
            seconds, rows = on.run(query)
            floors[number].append(seconds)
            tpch.verify(number, on.run(f"FROM q{number}")[1], rows)
    ratios = []
    for number in queries:
        seconds, floor = median(refreshes[number]), min(floors[number])
        ratios.append(seconds / floor)
        report.timing(f"Query {number}", seconds, on.peak_bytes(), floor, MAX_QUERY_RATIO)
    mean = f"Geometric mean of the {len(ratios)} whose tables changed: {geometric_mean(ratios):.3f}x"
    if has_targets:
        report.at_most(mean, geometric_mean(ratios), MAX_MEAN_RATIO, "x")
    else:
        report.note(mean)


def measure(bench: Bench) -> None:
    scale = SCALE * bench.size.rows / DEFAULT_ROWS
    moulin = bench.moulin("dynamic-tpch")
    sources = tpch.load(bench, moulin, scale)
    queries = dict(enumerate(tpch.queries(), start=1))
    with session(moulin) as on:
        for number, query in queries.items():
            on.run(f"CREATE DYNAMIC TABLE q{number} AS {query}")
        changed = {number: query for number, query in queries.items() if "orders" in query or "lineitem" in query}
        keys = int(6_000 * scale)
        report.heading(f"Refresh of TPC-H at scale {scale:g}, 0.1% by key")
        runs = [f"{{key}} > {n * keys} AND {{key}} <= {(n + 1) * keys}" for n in range(ROUNDS)]
        rounds(on, changed, [refresh_set(sources, run) for run in runs], True)
        report.heading("The same, with the 0.1% scattered")
        scattered = [f"hash({{key}}) % 1000 = {n} AND {{key}} > {(ROUNDS + 1) * keys}" for n in range(ROUNDS)]
        rounds(on, changed, [refresh_set(sources, some) for some in scattered], False)
        _, failed = on.run("SELECT reason FROM information_schema.dynamic_table_refreshes WHERE reason LIKE '%failed%'")
        if failed:
            raise BenchError(f"a refresh could not follow its change: {failed[0]}")
