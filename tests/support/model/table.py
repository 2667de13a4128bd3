"""A table and its streams as plain maps and lists: what the program must agree with.

A row maps column ids to values, and a missing id is NULL, so adding, dropping or renaming a column rewrites no row.
A column's id is the name that it was first given. Rows are never changed in place.
"""

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

INSERT, BEFORE, AFTER, DELETE = "INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"


class Column(NamedTuple):
    name: str
    type: str
    default: object = None


class Change(NamedTuple):
    """One key's step. A row that is absent is None."""

    transaction: int
    key: tuple
    before: dict | None
    after: dict | None

    def images(self):
        if self.before is None:
            return [(INSERT, self.after)]
        if self.after is None:
            return [(DELETE, self.before)]
        return [(BEFORE, self.before), (AFTER, self.after)]


class Version(NamedTuple):
    columns: dict
    rows: dict


def project(row, columns):
    return None if row is None else tuple(row.get(column) for column in columns)


def below(left, right):
    """Orders sequence values, with NULL lowest."""
    return right is not None and (left is None or left < right)


SKIPPING_NULLS = {
    "last_non_null_value": lambda _, new: new,
    "sum": lambda old, new: old + new,
    "min": min,
    "max": max,
    "bool_and": lambda old, new: old and new,
    "bool_or": lambda old, new: old or new,
    "listagg": lambda old, new: f"{old},{new}",
}


TOTALS = {"sum", "count"}
TAKE_NOTHING_BACK = {"min", "max", "bool_and", "bool_or", "listagg"}


def aggregate(function, old, new, is_first):
    if function == "count":
        return (old or 0) + (new is not None)
    if function == "first_value":
        return new if is_first else old
    if function == "last_value" or old is None:
        return new
    return old if new is None else SKIPPING_NULLS[function](old, new)


@dataclass
class Table:
    """With no `key`, each row gets a serial number for one."""

    columns: dict
    key: tuple
    merge_function: str = "replace"
    sequence: str | None = None
    ignore_delete: bool = False
    groups: dict = field(default_factory=dict)
    aggregates: dict = field(default_factory=dict)

    def __post_init__(self):
        self.rows, self.tombstones, self.versions = {}, {}, {}
        self.log, self.uncommitted = [], []
        self.newest = 0
        self.has_written = False
        self.serial = count()

    def key_of(self, row):
        return project(row, self.key) if self.key else (next(self.serial),)

    def merged(self, stored, row):
        """The row that a write leaves, or None if the write is ignored."""
        if self.merge_function == "replace":
            return row
        if self.merge_function == "first-row":
            return row if stored is None else None
        old = stored or {}
        functions = self.functions()
        new = {
            column: aggregate(functions.get(column, "last_non_null_value"), old.get(column), row.get(column), not old)
            for column in self.columns
        }
        if self.merge_function == "partial-update":
            for order, members in self.groups.items():
                moves = row.get(order) is not None and not below(row[order], old.get(order))
                new |= {column: (row if moves else old).get(column) for column in (order, *members)}
        return new

    def functions(self):
        aggregates = self.aggregates if self.merge_function == "aggregate" else {}
        return {column: function for column, function in aggregates.items() if column in self.columns}

    def retracts(self):
        return not TOTALS.isdisjoint(self.functions().values())

    def refuses_retractions(self):
        return self.retracts() and not TAKE_NOTHING_BACK.isdisjoint(self.functions().values())

    def is_retraction(self, action, row):
        values = [row.get(column) for column in self.columns if column not in (*self.key, self.sequence)]
        is_whole_delete = not self.ignore_delete and any(value is not None for value in values)
        return self.retracts() and (action == BEFORE or is_whole_delete)

    def taken_back(self, stored, old):
        """The totals that the old image changes."""
        totals = {}
        for column, function in self.functions().items():
            if old.get(column) is None or stored.get(column) is None:
                continue
            if function == "sum":
                totals[column] = stored[column] - old[column]
            elif function == "count" and stored[column] > 0:
                totals[column] = stored[column] - 1
        return totals

    def retract(self, old):
        self.has_written = True
        key = self.key_of(old)
        if totals := self.taken_back(self.rows.get(key, {}), old):
            self.put(key, self.rows[key] | totals)

    def sequence_of(self, key):
        return self.rows[key].get(self.sequence) if key in self.rows else self.tombstones.get(key)

    def put(self, key, row):
        """Sets a key's row exactly; None removes it."""
        self.has_written = True
        before = self.rows.pop(key, None)
        if row is not None:
            self.rows[key] = row
            self.tombstones.pop(key, None)
        elif before is not None:
            self.tombstones[key] = before.get(self.sequence)
        if before is not None or row is not None:
            self.uncommitted.append(Change(self.newest + 1, key, before, row))

    def upsert(self, row, old=None):
        """`old` is the image that an update takes back."""
        self.has_written = True
        key = self.key_of(row)
        if below(row.get(self.sequence), self.sequence_of(key)):
            return
        stored = self.rows.get(key)
        if stored and old:
            stored = stored | self.taken_back(stored, old)
        if (merged := self.merged(stored, row)) is not None:
            self.put(key, merged)

    def incoming_delete(self, row):
        self.has_written = True
        key, sequence = self.key_of(row), row.get(self.sequence)
        if self.ignore_delete or (sequence is not None and below(sequence, self.sequence_of(key))):
            return
        self.put(key, None)
        if sequence is not None:
            self.tombstones[key] = sequence

    def apply_changes(self, changes):
        """An insert into `t$change` of (action, row) pairs."""
        old_images = {}
        for index, (action, row) in enumerate(changes):
            later = (other for other, next_row in changes[index + 1 :] if self.key_of(next_row) == self.key_of(row))
            if action in (INSERT, AFTER):
                self.upsert(row, old_images.pop(self.key_of(row), None))
            elif action == BEFORE and next(later, None) == AFTER:
                old_images[self.key_of(row)] = row
            elif self.is_retraction(action, row):
                self.retract(row)
            else:
                self.incoming_delete(row)

    def edit(self, edits, inserts=()):
        """One statement: `edits` maps stored keys to new rows or None. Rows that change key land after the rest."""
        moved = []
        for key, row in edits.items():
            if row is not None and self.key and self.key_of(row) != key:
                moved.append(row)
                self.put(key, None)
            else:
                self.put(key, row)
        for row in moved:
            self.put(self.key_of(row), row)
        for row in inserts:
            self.upsert(row)

    def become(self, rows):
        """Replaces the contents, logging only the rows that differ. Without a key, every row is a new one."""
        if not self.key:
            rows = {self.key_of(row): row for row in rows.values()}
        for key in sorted(self.rows.keys() | rows.keys()):
            if project(self.rows.get(key), self.columns) != project(rows.get(key), self.columns):
                self.put(key, rows.get(key))
        self.tombstones = {}
        self.has_written = True

    def overwrite(self, rows):
        stored, self.rows, self.tombstones = self.rows, {}, {}
        self.edit({}, rows)
        merged, self.rows, self.uncommitted = self.rows, stored, []
        self.become(merged)

    def begin(self):
        self.saved = dict(self.rows), dict(self.tombstones)

    def rollback(self):
        self.rows, self.tombstones = self.saved
        self.uncommitted, self.has_written = [], False

    def commit(self):
        if self.has_written:
            self.newest += 1
            self.log += self.uncommitted
            self.versions[self.newest] = Version(dict(self.columns), dict(self.rows))
        self.uncommitted, self.has_written = [], False


class Stream:
    """Its place is kept by key, which holds whatever becomes of the table's partitions."""

    def __init__(self, name, table, type, shows_initial_rows=False):
        self.name, self.table, self.type = name, table, type
        self.reset(None if shows_initial_rows else table.newest)

    def reset(self, transaction=None):
        self.is_initial = transaction is None
        self.offset = transaction or 0
        self.offsets = {}
        # No unit has been read further than this.
        self.furthest = self.offset

    def unread(self, keys=None, through=None):
        if self.is_initial:
            return [Change(self.table.newest, key, None, row) for key, row in self.table.rows.items()]
        return [
            change
            for change in self.table.log
            if change.transaction > max(self.offset, self.offsets.get(change.key, 0))
            and (keys is None or change.key in keys)
            and (through is None or change.transaction <= through)
        ]

    def read(self, keys=None, through=None):
        changes = self.unread(keys, through)
        if self.type == "default":
            return changes
        if self.type == "append_only":
            return [change for change in changes if change.before is None]
        net = {}
        for change in changes:
            net[change.key] = change._replace(before=net.get(change.key, change).before)
        columns = self.table.columns
        return [change for change in net.values() if project(change.before, columns) != project(change.after, columns)]

    def end_of_batch(self, keys, limit):
        """The last transaction of a bounded read, or None for all. Those with nothing for the stream do not count."""
        changes = self.read(keys) if self.type == "append_only" else self.unread(keys)
        transactions = sorted({change.transaction for change in changes})
        return transactions[limit - 1] if len(transactions) > limit else None

    def acknowledge(self, keys=None, through=None):
        through = self.table.newest if through is None else through
        self.is_initial = False
        self.furthest = max(self.furthest, through)
        if keys is None:
            self.offset = max(self.offset, through)
        else:
            self.offsets |= {key: max(through, self.offsets.get(key, 0)) for key in keys}

    def snapshot(self):
        rows = dict(self.table.rows)
        for change in reversed(self.unread()):
            rows[change.key] = change.before
        return [row for row in rows.values() if row is not None]
