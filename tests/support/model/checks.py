"""Compares what the program answers with the model."""

from collections import Counter, defaultdict
from datetime import date

from support.model.table import AFTER, BEFORE, INSERT, project

CHANGE_COLUMNS = ["_change_action", "_transaction_id", "_file_offset"]


class Disagreement(AssertionError):
    pass


def expect(subject, actual, expected):
    if actual != expected:
        raise Disagreement(f"{subject}\n  program: {actual}\n  model:   {expected}")


def expect_bags(subject, actual, expected):
    """Reports only what one side has more of."""
    actual, expected = Counter(actual), Counter(expected)
    expect(subject, sorted((actual - expected).elements(), key=repr), sorted((expected - actual).elements(), key=repr))


def tuples(subject, records, columns, extra=()):
    names = [column.name for column in columns.values()]
    for record in records[:1]:
        expect(f"columns of {subject}", list(record), [*names, *extra])
    return [project(record, names) for record in records]


def expect_rows(subject, records, rows, columns):
    expect_bags(subject, tuples(subject, records, columns), (project(row, columns) for row in rows))


def signed(images):
    """The net effect of (action, row) pairs, as a count for each row."""
    counts = Counter()
    for action, row in images:
        counts[row] += 1 if action in (INSERT, AFTER) else -1
    return {row: count for row, count in counts.items() if count}


class Checks:
    def __init__(self, table, query):
        self.table, self.query = table, query

    def rows(self, source, rows, columns=None):
        expect_rows(source, self.query(f"SELECT * FROM {source}"), rows, columns or self.table.columns)

    def current(self, source="t"):
        self.rows(source, self.table.rows.values())

    def filtered(self, where, matches, column):
        """Reads one column, so that the filter's and the key's need not be among those returned."""
        rows = [row for row in self.table.rows.values() if matches(row)]
        columns = {column: self.table.columns[column]}
        sql = f"SELECT {columns[column].name} FROM t WHERE {where}"
        expect_rows(sql, self.query(sql), rows, columns)
        self.rows(f"t WHERE {where}", rows)
        expect(f"count where {where}", self.query(f"SELECT count(*) AS n FROM t WHERE {where}"), [{"n": len(rows)}])

    def retained(self, promised_from):
        """The versions that the program lists, which must include every one that it had no right to expire."""
        listed = [record["transaction_id"] for record in self.query("SELECT transaction_id FROM t$transactions")]
        promised = list(range(promised_from, self.table.newest + 1))
        expect("transactions", sorted(number for number in listed if number >= promised_from), promised)
        return sorted(listed)

    def version(self, transaction_or_tag, version):
        self.rows(f"t AT (VERSION => {transaction_or_tag!r})", version.rows.values(), version.columns)

    def base_is_a_version(self):
        columns = self.table.columns
        base = Counter(tuples("t$base", self.query("SELECT * FROM t$base"), columns))
        versions = (Counter(project(row, columns) for row in rows.values()) for _, rows in self.table.versions.values())
        if base and base not in versions:
            raise Disagreement(f"t$base is no version of the table: {base}")

    def base_through_pyiceberg(self, lake):
        records = lake.iceberg().load_table("main.t").scan().to_arrow().to_pylist()
        records = [{name: str(x) if isinstance(x, date) else x for name, x in record.items()} for record in records]
        expect_rows("PyIceberg's scan", records, self.table.rows.values(), self.table.columns)

    def changes(self, stream, records, changes):
        """Compares each key's history. The order of different keys within a statement is the program's choice."""
        table, subject = self.table, f"{stream.type} stream {stream.name}"
        rows = tuples(subject, records, table.columns, CHANGE_COLUMNS)
        positions = [(record["_transaction_id"], record["_file_offset"]) for record in records]
        expect(f"order of {subject}", positions, sorted(set(positions)))
        is_numbered = stream.type != "min_delta" and not stream.is_initial
        actual = [
            (record["_transaction_id"] if is_numbered else 0, record["_change_action"], row)
            for record, row in zip(records, rows, strict=True)
        ]
        expected = [
            (change.transaction if is_numbered else 0, action, project(row, table.columns))
            for change in changes
            for action, row in change.images()
        ]
        if not table.key:
            self.keyless_changes(subject, stream, actual, expected)
            return
        actual_by_key, expected_by_key = self.by_key(actual), self.by_key(expected)
        for key in sorted(actual_by_key.keys() | expected_by_key.keys()):
            expect(f"{subject}, key {key}", actual_by_key[key], expected_by_key[key])

    def by_key(self, images):
        histories = defaultdict(list)
        for image in images:
            histories[project(dict(zip(self.table.columns, image[-1], strict=True)), self.table.key)].append(image)
        return histories

    def keyless_changes(self, subject, stream, actual, expected):
        """Without a key, rows have no identity across transactions, so only min_delta's net effect is fixed."""
        if stream.type == "min_delta":
            expect(subject, *(signed(image[1:] for image in images) for images in (actual, expected)))
        else:
            expect_bags(subject, actual, expected)

    def stream(self, stream):
        columns, snapshot_name = self.table.columns, f"{stream.name}$snapshot"
        snapshot = self.query(f"SELECT * FROM {snapshot_name}")
        records = self.query(f"SELECT * FROM {stream.name}")
        self.changes(stream, records, stream.read())
        expect_rows(snapshot_name, snapshot, stream.snapshot(), columns)
        if stream.type != "append_only":
            self.replay(stream.name, tuples(snapshot_name, snapshot, columns), records)

    def replay(self, name, snapshot, records):
        """The snapshot plus the changes is the table, and no change removes a row that is not there."""
        columns, rows = self.table.columns, Counter(snapshot)
        for record, row in zip(records, tuples(name, records, columns, CHANGE_COLUMNS), strict=True):
            rows.update(signed([(record["_change_action"], row)]))
            if rows[row] < 0:
                raise Disagreement(f"{name} removes a row that its reader lacks: {record}")
        expect_bags(f"replay of {name}", rows, (project(row, columns) for row in self.table.rows.values()))
        actions = Counter(record["_change_action"] for record in records)
        expect(f"pairs of {name}", actions[BEFORE], actions[AFTER])
