"""Random queries and writes for dynamic tables. Every relation has the columns k, g and v, so any can nest in any."""

import random

SCHEMA = """
CREATE TABLE a (id INT PRIMARY KEY, k INT, g STRING, v BIGINT, d DECIMAL(9, 2), xs INT[]);
CREATE TABLE b (k INT, n INT, g STRING, v INT, PRIMARY KEY (k, n)) PARTITIONED BY (g);
CREATE TABLE c (k INT, g STRING, v SMALLINT);
CREATE TABLE s (k BIGINT PRIMARY KEY, g STRING, v BIGINT)
  WITH ('merge-function' = 'aggregate', 'fields.v.aggregate-function' = 'sum');
CREATE VIEW w AS SELECT k, g, v FROM a WHERE v IS DISTINCT FROM 3
"""
TABLES = "abcs"


class Queries:
    """A query's value never depends on the order of rows. `whole` says whether the last needs all rows each time."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.leaves = [*TABLES, "w"]
        self.whole = False
        self.names = 0

    def query(self, depth):
        self.whole = False
        if self.random.random() < 0.1:
            self.whole = True
            return self.pick([self.top, self.ranked_overall])(depth)
        return self.relation(depth)

    def final_query(self, depth):
        """One with other columns, which nothing else reads."""
        self.whole = False
        rows = self.of(depth - 1)
        return self.pick(
            [
                f"SELECT g, avg(v), avg(k::SMALLINT) s, avg(v * 1.25) d, sum(v / 4) f, count(DISTINCT k) FROM {rows} "
                "GROUP BY g",
                "SELECT k, list(v ORDER BY g, v), string_agg(g, ',' ORDER BY g), bool_or(v > 2) "
                f"FROM {rows} GROUP BY k",
                f"SELECT k, g, grouping(k, g) AS level, count(*), max(v) FROM {rows} GROUP BY ROLLUP (k, g)",
                f"SELECT count(*), sum(v), min(g), avg(v) FILTER (k > 1), count_if(v > 2) FROM {rows}",
                f"SELECT a.id, a.d, x.g FROM a LEFT JOIN s x ON x.k = a.k WHERE a.v IN (SELECT v FROM {rows})",
                f"SELECT a.id, sum(a.d * x.v) AS total FROM a JOIN {rows} x ON x.k = a.k GROUP BY a.id",
                f"SELECT b.k, b.n, s.v FROM b JOIN s USING (k) WHERE EXISTS (FROM {rows} x WHERE x.g = b.g)",
                f"SELECT y.g, count(*), sum(x.v), avg(x.v), max(x.g), count(x.g) FROM {rows} x "
                f"{self.pick(['', 'LEFT', 'RIGHT'])} JOIN {self.pick(['a y ON y.id', 's y ON y.k'])} = x.k "
                "GROUP BY y.g",
                f"SELECT count(*), min(x.v), sum(x.v) FROM a y LEFT JOIN {rows} x ON y.id = x.k",
                "SELECT a.id, a.g, s.v, count(*), median(x.v) "
                f"FROM a JOIN s USING (k) JOIN {rows} x ON x.v = a.v GROUP BY ALL",
                f"SELECT k, epoch(gap) FROM (SELECT k, max(to_seconds(v)) AS gap FROM {rows} GROUP BY k)",
                f"SELECT {{'k': k, 'vs': [v, v + 1]}} AS nested, count(*) FROM {rows} GROUP BY ALL",
                f"SELECT k, v IN (SELECT v FROM c) AS found, (k, v) IN (SELECT k, v FROM b) AS pair FROM {rows}",
            ]
        )

    def relation(self, depth):
        if depth <= 0:
            return f"SELECT k, g, v FROM {self.pick(self.leaves)}"
        kinds = [self.filter, self.union, self.unnest, self.window, self.distinct, self.common_table]
        return self.pick(kinds + [self.join, self.aggregate, self.subquery] * 2)(depth - 1)

    def of(self, depth):
        return f"({self.relation(depth if self.random.random() < 0.7 else 0)})"

    def test(self, x=""):
        return self.pick(
            [f"{x}v > 2", f"{x}k % 2 = 0", f"{x}g IS NOT NULL", f"({x}g = 'x' OR {x}v < 4)", f"{x}k IN (1, 2, 5)"]
        )

    def filter(self, depth):
        k, g = self.pick(["k", "k", "k % 3", "coalesce(k, 0)"]), self.pick(["g", "g", "upper(g)", "nullif(g, 'y')"])
        return f"SELECT {k} AS k, {g} AS g, (v + 1) % 9 AS v FROM {self.of(depth)} WHERE {self.test()}"

    def union(self, depth):
        word = self.pick(["UNION ALL", "UNION ALL", "UNION", "EXCEPT", "INTERSECT"])
        return f"SELECT k, g, v FROM {self.of(depth)} {word} SELECT k, g, v FROM {self.of(depth)}"

    def unnest(self, depth):
        return self.pick(
            [
                lambda: "SELECT k, g, unnest(xs) AS v FROM a",
                lambda: "SELECT x AS k, g, v FROM a, unnest(xs) u(x)",
                lambda: "SELECT k, g, x AS v FROM a LEFT JOIN unnest(xs) u(x) ON true",
                lambda: f"SELECT k, g, n AS v FROM {self.of(depth)} x, range((x.v % 3)::BIGINT) r(n)",
                lambda: f"SELECT unnest([k, k + 1]) AS k, g, v FROM {self.of(depth)}",
            ]
        )()

    def link(self):
        return self.pick(
            [
                "x.k = y.k",
                "x.k = y.k",
                "x.k = y.k AND x.g = y.g",
                "x.k IS NOT DISTINCT FROM y.k",
                "x.k = y.v AND x.v <> y.k",
                "x.k + 1 = y.k",
                "x.k = y.k AND x.v + y.v > 4",
                f"x.k = y.k AND {self.test('y.')}",
                "x.v > y.v + 4",
            ]
        )

    def join(self, depth):
        word = self.pick(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
        left = self.of(depth)
        right = left if self.random.random() < 0.15 else self.of(depth)
        columns = "x.k, x.g, x.v"
        if word not in ("SEMI", "ANTI"):
            k = self.pick(["x.k", "y.k", "coalesce(x.k, y.k)"])
            columns = f"{k} AS k, {self.pick('xy')}.g, {self.pick(['x.v', 'y.v', '(x.v + y.v) % 7'])} AS v"
        third = self.pick(["", "", "", " JOIN s z ON z.k = x.k", " LEFT JOIN b z ON z.k = x.v AND z.n = 0"])
        return f"SELECT {columns} FROM {left} x {word} JOIN {right} y ON {self.link()}{third}"

    def measure(self):
        return self.pick(
            [
                "count(*)",
                "count(v)",
                "sum(v) % 11",
                "min(v)",
                "max(v)",
                "max(v) - min(v)",
                "floor(avg(v))::INT",
                "count(DISTINCT v)",
                "quantile_disc(v, 0.5)",
                "sum(v) FILTER (g = 'x') % 11",
            ]
        )

    def aggregate(self, depth):
        rows, v = self.of(depth), self.measure()
        having = self.pick(["", "", " HAVING count(*) > 1", " HAVING sum(v) < 9"])
        return self.pick(
            [
                f"SELECT k, g, ({v})::BIGINT AS v FROM {rows} x GROUP BY x.k, x.g",
                f"SELECT k, max(g) AS g, ({v})::BIGINT AS v FROM {rows} x GROUP BY x.k",
                f"SELECT count(k)::INT AS k, g, ({v})::BIGINT AS v FROM {rows} x GROUP BY x.g",
                f"SELECT x.k % 2 AS k, 'x' AS g, ({v})::BIGINT AS v FROM {rows} x GROUP BY x.k % 2",
                f"SELECT min(k) AS k, min(g) AS g, ({v})::BIGINT AS v FROM {rows} x",
            ]
        ) + having.replace("(v)", "(x.v)")

    def distinct(self, depth):
        return self.pick(
            [
                f"SELECT DISTINCT k, g, v % 2 AS v FROM {self.of(depth)}",
                f"SELECT DISTINCT ON (k) k, g, v FROM {self.of(depth)} ORDER BY k, v DESC, g",
            ]
        )

    def window(self, depth):
        rows, by = self.of(depth), self.pick(["k", "g", "k, g", "k % 2"])
        return self.pick(
            [
                f"SELECT k, g, v FROM {rows} QUALIFY row_number() OVER (PARTITION BY {by} ORDER BY v DESC, g, k) = 1",
                f"SELECT k, g, rank() OVER (PARTITION BY {by} ORDER BY v) AS v FROM {rows}",
                f"SELECT k, g, lag(v) OVER (PARTITION BY {by} ORDER BY v, g, k) AS v FROM {rows}",
                f"SELECT k, g, count(*) OVER (PARTITION BY {by}) + max(v) OVER (PARTITION BY g) AS v FROM {rows}",
            ]
        )

    def subquery(self, depth):
        outer, inner, no = self.of(depth), self.of(depth), self.pick(["", "NOT "])
        test = self.pick(
            [
                f"{no}EXISTS (FROM {inner} y WHERE {self.link()})",
                f"{no}EXISTS (FROM {inner} y WHERE {self.test('y.')})",
                f"x.k {no}IN (SELECT v FROM {inner})",
                f"x.v {no}IN (SELECT v FROM {inner} y WHERE y.k = x.k)",
                f"(x.v > 6 OR x.k {no}IN (SELECT k FROM {inner}))",
                f"x.v >= {self.pick(['ALL', 'ANY'])} (SELECT v FROM {inner} y WHERE y.g = x.g)",
                f"x.v > (SELECT avg(v) FROM {inner})",
                f"x.v <= (SELECT {self.measure()} FROM {inner} y WHERE y.k = x.k)",
            ]
        )
        return self.pick(
            [
                f"SELECT k, g, v FROM {outer} x WHERE {test}",
                f"SELECT k, g, v FROM {outer} x WHERE {test}",
                f"SELECT k, g, ({test})::INT AS v FROM {outer} x",
                f"SELECT k, g, (SELECT count(*) FROM {inner} y WHERE {self.link()}) AS v FROM {outer} x",
                f"SELECT k, g, (SELECT max(v) FROM {inner}) AS v FROM {outer} x",
                f"SELECT x.k, z.g, z.v FROM {outer} x, "
                f"LATERAL (FROM {inner} y WHERE y.k = x.k ORDER BY v, g LIMIT 2) z",
            ]
        )

    def common_table(self, depth):
        self.names += 1
        name, definition = f"t{self.names}", self.relation(depth)
        leaves, self.leaves = self.leaves, [name, name, self.pick(self.leaves)]
        body = self.pick([self.join, self.union, self.subquery])(0)
        self.leaves = leaves
        return f"WITH {name} AS ({definition}) {body}"

    def top(self, depth):
        return f"SELECT k, g, v FROM {self.of(depth)} ORDER BY v DESC, k, g LIMIT 3"

    def ranked_overall(self, depth):
        keys = f"(SELECT DISTINCT k FROM {self.of(depth - 1)})"
        return f"SELECT k, g, rank() OVER (ORDER BY v) AS v FROM a JOIN {keys} USING (k)"


class Writes:
    """Few distinct values, so that rows keep meeting, repeating and emptying their groups."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def number(self, below):
        return "NULL" if self.random.random() < 0.15 else self.random.randrange(below)

    def text(self):
        return self.pick(["'x'", "'y'", "'z'", "NULL"])

    def row(self, table):
        k, g, v, key = self.number(6), self.text(), self.number(8), self.random.randrange
        xs = self.pick(["NULL", "[]", "[1]", "[2, 2]", "[3, NULL, 0]"])
        return {
            "a": f"({key(16)}, {k}, {g}, {v}, {key(500) / 100}, {xs})",
            "b": f"({key(6)}, {key(3)}, {g}, {v})",
            "c": f"({k}, {g}, {v})",
            "s": f"({key(6)}, {g}, {self.number(3)})",
        }[table]

    def rows(self, table, most):
        return ", ".join(self.row(table) for _ in range(self.random.randint(1, most)))

    def fill(self):
        return "; ".join(f"INSERT INTO {table} VALUES {self.rows(table, 14)}" for table in TABLES)

    def change(self):
        table = self.pick(TABLES)
        some = self.pick([f"k = {self.random.randrange(6)}", f"v = {self.random.randrange(8)}", "g IS NULL", "v > 5"])
        key_change = {"a": "id = 15 - id", "b": "n = 2 - n", "c": "k = NULL", "s": "k = 5 - k"}[table]
        return self.random.choices(
            [
                f"INSERT INTO {table} VALUES {self.rows(table, 4)}",
                f"UPDATE {table} SET v = {self.number(8)} WHERE {some}",
                f"UPDATE {table} SET g = {self.text()} WHERE {some}",
                f"UPDATE {table} SET {key_change} WHERE {some}",
                f"DELETE FROM {table} WHERE {some}",
                f"TRUNCATE {table}",
                f"INSERT OVERWRITE {table} VALUES {self.rows(table, 10)}",
            ],
            [12, 3, 3, 3, 5, 0.7, 1],
        )[0]

    def step(self):
        table = self.pick(TABLES)
        return self.random.choices(
            [
                self.change(),
                "BEGIN; " + "; ".join(self.change() for _ in range(3)) + "; COMMIT",
                f"OPTIMIZE {table}",
                f"OPTIMIZE {table} FULL",
            ],
            [8, 4, 1, 1],
        )[0]
