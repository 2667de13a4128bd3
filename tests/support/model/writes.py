"""Random values, conditions and write statements. Each write updates the model and returns its SQL."""

import operator

from support.model.table import AFTER, BEFORE, DELETE, INSERT, project

# Few values, so that keys repeat and sequence values tie.
VALUES = {
    "INT": list(range(-2, 8)),
    "BIGINT": [*range(-2, 8), 2**33, -(2**34)],
    "STRING": ["", "a", "ab", "B", "it's", "é", "冰川", "a/b=c", "null", "a prefix longer than a bound 1", "zz"],
    "BOOLEAN": [False, True],
    "DATE": ["1969-12-31", "2026-05-09", "2026-05-10", "2026-06-01"],
}
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}


def literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)


def values_clause(rows):
    return "VALUES " + ", ".join(f"({', '.join(map(literal, row))})" for row in rows)


class Writes:
    def __init__(self, random, table):
        self.random, self.table = random, table

    def name(self, column):
        return self.table.columns[column].name

    def names(self, columns):
        return ", ".join(map(self.name, columns))

    def value_columns(self):
        return [column for column in self.table.columns if column not in self.table.key]

    def value(self, column, nulls=0.2):
        if column not in self.table.key and self.random.random() < nulls:
            return None
        choices = VALUES[self.table.columns[column].type]
        is_composite = column in self.table.key and len(self.table.key) > 1
        return self.random.choice(choices[1:5] if is_composite else choices)

    def row(self):
        return {column: self.value(column) for column in self.table.columns}

    def rows(self, distinct_on=None):
        rows = [self.row() for _ in range(self.random.choice([1, 2, 4, 8, 16]))]
        if distinct_on:
            return list({project(row, distinct_on): row for row in rows}.values())
        return rows if self.table.key else rows + rows[: self.random.randrange(3)]

    def values(self, rows, columns=None):
        return values_clause(project(row, columns or self.table.columns) for row in rows)

    def condition(self, columns=None, prefix=""):
        """A condition as SQL, and as a function of a row."""
        column = self.random.choice(list(columns or self.table.columns))
        name, value, other = prefix + self.name(column), self.value(column, 0), self.value(column, 0)
        form = self.random.choice([*COMPARISONS, "IN", "IS NULL"])
        if form == "IS NULL":
            return f"{name} IS NULL", lambda row: row.get(column) is None
        if form == "IN":
            return f"{name} IN ({literal(value)}, {literal(other)})", lambda row: row.get(column) in (value, other)
        compare = COMPARISONS[form]
        return (
            f"{name} {form} {literal(value)}",
            lambda row: row.get(column) is not None and compare(row[column], value),
        )

    def insert(self, count=None):
        rows, columns = [self.row() for _ in range(count)] if count else self.rows(), list(self.table.columns)
        if self.random.random() < 0.3:
            left_out = self.random.sample(self.value_columns(), 3)
            columns = [column for column in columns if column not in left_out]
            rows = [row | {column: self.table.columns[column].default for column in left_out} for row in rows]
        self.table.edit({}, rows)
        return f"INSERT INTO t ({self.names(columns)}) {self.values(rows, columns)}"

    def insert_changes(self, lone_before=True):
        shapes, refuses = [[INSERT], [AFTER], [DELETE]], self.table.refuses_retractions()
        if not refuses:
            shapes += [[BEFORE, AFTER]] + [[BEFORE]] * lone_before
        changes = []
        for row in self.rows():
            key = {column: row[column] for column in self.table.key}
            bare = {column: row[column] for column in (*key, self.table.sequence) if column}
            for action in self.random.choice(shapes):
                is_bare = action in (BEFORE, DELETE) and (refuses or self.random.random() < 0.3)
                changes.append((action, bare if is_bare else self.row() | key))
        # Split a pair with other keys' rows.
        if lone_before and self.random.random() < 0.3:
            self.random.shuffle(changes)
        self.table.apply_changes(changes)
        numbered, transaction, offset = [], 7, 0
        for index, (action, row) in enumerate(changes):
            offset += 1
            if self.random.random() < 0.2 and all(later != AFTER for later, _ in changes[index:]):
                transaction, offset = transaction + 3, 1
            numbered.append((*project(row, self.table.columns), action, transaction, offset))
        self.random.shuffle(numbered)
        return f"INSERT INTO t$change {values_clause(numbered)}"

    def update_with(self, assignments, new_values):
        where, matches = self.condition()
        self.table.edit({key: row | new_values(row) for key, row in self.table.rows.items() if matches(row)})
        return f"UPDATE t SET {assignments} WHERE {where}"

    def update(self):
        new = {column: self.value(column) for column in self.random.sample(self.value_columns(), 2)}
        return self.update_with(", ".join(f"{self.name(c)} = {literal(v)}" for c, v in new.items()), lambda _: new)

    def update_key(self):
        """No two rows land on one key, as SQL leaves open which would win. A mirror swaps keys and leaves one alone."""
        column = self.random.choice(self.table.key or ("k",))
        name = self.name(column)
        if self.table.columns[column].type == "STRING":
            swap = {"a": "ab", "ab": "é", "é": "a", "B": "zz", "zz": "B"}
            cases = " ".join(f"WHEN '{old}' THEN '{new}'" for old, new in swap.items())
            sql, move = f"CASE {name} {cases} ELSE {name} END", lambda old: swap.get(old, old)
        else:
            sql, move = self.random.choice([(f"{name} + 1", lambda old: old + 1), (f"2 - {name}", lambda old: 2 - old)])
        return self.update_with(
            f"{name} = {sql}", lambda row: {} if row[column] is None else {column: move(row[column])}
        )

    def delete(self):
        where, matches = self.condition()
        self.table.edit({key: None for key, row in self.table.rows.items() if matches(row)})
        return f"DELETE FROM t WHERE {where}"

    def merge(self):
        table, on = self.table, self.table.key or ("k",)
        rows = self.rows(distinct_on=on)
        source = {project(row, on): row for row in rows if None not in project(row, on)}
        changed = self.random.sample(self.value_columns(), 2)
        delete_if, is_deleted = self.condition(prefix="t.")
        deletes_matched, deletes_rest = (not table.ignore_delete and self.random.random() < p for p in (0.6, 0.2))
        edits = {}
        for key, row in table.rows.items():
            match = source.get(project(row, on))
            if (deletes_matched if match else deletes_rest) and is_deleted(row):
                edits[key] = None
            elif match:
                edits[key] = row | {column: match[column] for column in changed}
        matched = {project(row, on) for row in table.rows.values()} & source.keys()
        table.edit(edits, [row for row in rows if project(row, on) not in matched])
        typed = ", ".join(f"{column.name}::{column.type} AS {column.name}" for column in table.columns.values())
        return (
            f"MERGE INTO t USING (SELECT {typed} FROM ({self.values(rows)}) v({self.names(table.columns)})) s"
            f" ON {' AND '.join(f't.{self.name(c)} = s.{self.name(c)}' for c in on)}"
            + f" WHEN MATCHED AND {delete_if} THEN DELETE" * deletes_matched
            + f" WHEN MATCHED THEN UPDATE SET {', '.join(f'{self.name(c)} = s.{self.name(c)}' for c in changed)}"
            + f" WHEN NOT MATCHED THEN INSERT VALUES ({', '.join(f's.{self.name(c)}' for c in table.columns)})"
            + f" WHEN NOT MATCHED BY SOURCE AND {delete_if} THEN DELETE" * deletes_rest
        )

    def insert_on_conflict(self):
        table = self.table
        rows = {table.key_of(row): row for row in self.rows()}
        changed = self.random.sample(self.value_columns(), self.random.randrange(3))
        edits = {
            key: table.rows[key] | {column: row[column] for column in changed}
            for key, row in rows.items()
            if key in table.rows and changed
        }
        table.edit(edits, [row for key, row in rows.items() if key not in table.rows])
        assignments = ", ".join(f"{self.name(column)} = excluded.{self.name(column)}" for column in changed)
        action = f"UPDATE SET {assignments}" if changed else "NOTHING"
        return f"INSERT INTO t {self.values(rows.values())} ON CONFLICT ({self.names(table.key)}) DO {action}"

    def any_row_write(self, in_transaction=False):
        writes = [self.insert] * 3 + [self.update, self.update_key, self.merge]
        if not self.table.ignore_delete:
            writes += [self.delete]
        if self.table.key:
            # In a transaction, a lone UPDATE_BEFORE could pair with a row of a later statement.
            writes += [lambda: self.insert_changes(lone_before=not in_transaction)] * 3 + [self.insert_on_conflict]
        return self.random.choice(writes)()

    def overwrite(self):
        kept = [row for row in self.table.rows.values() if self.random.random() < 0.5]
        rows = kept + self.rows()
        self.table.overwrite(rows)
        return f"INSERT OVERWRITE t {self.values(rows)}"

    def truncate(self):
        self.table.become({})
        return "TRUNCATE t"
