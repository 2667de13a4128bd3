"""A table `orders` that SQL generates, its scattered updates, and what DuckDB says that it then holds."""

from dataclasses import dataclass

import engine
import order_values
from engine import Rows
from workbench import Bench, expect

BINLOG = "'binlog.enable' = 'true', 'binlog.format' = 'ROW'"
# A prime, so no key is updated twice until all have been.
STRIDE = 2654435761


@dataclass(frozen=True)
class Orders:
    rows: int
    batch_rows: int
    # More columns, as SQL over `id` that starts with a comma.
    extra: str = ""

    def select(self, keys: str) -> str:
        """An order for each (id, n) of the query `keys`."""
        return f"SELECT id, {order_values.values()}{self.extra} FROM ({keys})"

    def updated(self, first: int, end: int) -> str:
        """The (id, n) of the batches from `first` up to `end`."""
        numbers = f"range({first * self.batch_rows}, {end * self.batch_rows})"
        return f"SELECT range * {STRIDE} % {self.rows} AS id, {self.rows} + range AS n FROM {numbers}"

    def initial(self) -> str:
        """The first rows, in key order."""
        return self.select(f"SELECT range AS id, range AS n FROM range({self.rows})")

    def batch(self, number: int) -> str:
        return self.select(self.updated(number, number + 1))

    def create(self, clauses: str = "") -> str:
        return f"CREATE TABLE orders PRIMARY KEY (id) {clauses} AS {self.initial()}"

    def upsert(self, batch: int) -> str:
        return f"INSERT INTO orders {self.batch(batch)}"

    def after(self, batches: int) -> str:
        """The table after so many batches, as a subquery."""
        latest = f"SELECT id, max(n) AS n FROM ({self.updated(0, batches)}) GROUP BY id"
        keys = f"SELECT id, coalesce(n, id) AS n FROM range({self.rows}) AS base(id) LEFT JOIN ({latest}) USING (id)"
        return f"({self.select(keys)})"

    def changes(self, batch: int) -> str:
        """What a stream gives for a batch whose keys no earlier one has, as a subquery."""
        keys = self.updated(batch, batch + 1)
        before = self.select(f"SELECT id, id AS n FROM ({keys})")
        return f"""(SELECT *, 'UPDATE_BEFORE' AS _change_action FROM ({before})
            UNION ALL SELECT *, 'UPDATE_AFTER' FROM ({self.select(keys)}))"""

    def verify(self, bench: Bench, name: str, batches: int, found: Rows) -> None:
        """Checks the answer to one of the benchmark's queries after so many batches."""
        floor = engine.duckdb(bench.threads).run(bench.query(name, self.after(batches)))
        expect(f"{name} after {batches} batches", found, floor.rows)
