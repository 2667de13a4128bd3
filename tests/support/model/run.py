"""One seeded run: random steps applied to both the program and the model."""

from dataclasses import dataclass
from itertools import count
from random import Random

from support.model.checks import Checks
from support.model.table import TAKE_NOTHING_BACK, Column, Table, Version
from support.model.writes import VALUES, Writes, literal

MERGE_FUNCTIONS = ["replace", "partial-update", "aggregate", "first-row"]
KEYS = {
    "integer": {"k": "INT"},
    "composite": {"region": "INT", "k": "STRING"},
    "string": {"k": "STRING"},
    "none": {},
}
COLUMNS = {"p": "INT", "d": "DATE", "seq": "INT", "g": "INT", "a": "INT", "b": "INT", "s": "STRING", "f": "BOOLEAN"}
AGGREGATES = {
    "INT": ["sum", "count", "min", "max", "first_value", "last_value"],
    "STRING": ["listagg", "min", "max", "first_value", "last_value"],
    "BOOLEAN": ["bool_and", "bool_or"],
}


def property_list(properties):
    return ", ".join(f"'{name}' = '{value}'" for name, value in properties.items())


@dataclass(frozen=True)
class Shape:
    merge_function: str = "replace"
    key: str = "integer"
    sequence: bool = False
    ignore_delete: bool = False
    groups: bool = False
    # With a sum, and only functions that allow a retraction.
    retracts: bool = False
    # "keep", "trim" or "cap"; None is a table with no binlog, whose changes stay pending for long.
    binlog: str | None = "keep"

    def __str__(self):
        flags = [name for name in ("sequence", "ignore_delete", "groups", "retracts") if getattr(self, name)]
        return "-".join([self.merge_function, self.key, *flags, self.binlog or "pending"])


class Run:
    # Of every 30 steps, how many leave changes pending.
    PENDING_STEPS = 20

    def __init__(self, lake, shape, seed):
        self.lake, self.shape = lake, shape
        self.random = Random(f"{shape} {seed}")
        self.session = lake.session()
        self.script = []
        self.numbers = count(1)
        key = KEYS[shape.key]
        columns = {name: Column(name, type) for name, type in ((key or {"k": "INT"}) | COLUMNS).items()}
        self.table = Table(columns, tuple(key), shape.merge_function, ignore_delete=shape.ignore_delete)
        self.writes, self.checks = Writes(self.random, self.table), Checks(self.table, self.sql)
        self.tags = {}
        self.spare_names = []
        self.keeps_versions = self.chance(0.7)
        self.versions_promised_from = 1
        self.unit_column, self.partitioned_after = None, 0
        self.create()

    def sql(self, statement):
        self.script.append(statement + ";\n")
        return self.session.records(statement)

    def chance(self, probability):
        return self.random.random() < probability

    def definition(self):
        columns = ", ".join(f"{column.name} {column.type}" for column in self.table.columns.values())
        return f"{columns}, PRIMARY KEY ({', '.join(self.table.key)})" if self.table.key else columns

    def create(self, *properties):
        properties = [*properties, f"'snapshot.keep.duration' = '{'720min' if self.keeps_versions else 0}'"]
        if self.table.key:
            properties += [self.merge_properties(), self.buckets("base"), self.buckets("change")]
        partitions = self.choose_partitions()
        clause = f"PARTITIONED BY ({partitions})" if partitions else ""
        self.sql(f"CREATE TABLE t ({self.definition()}) {clause} WITH ({', '.join(properties)})")

    def merge_properties(self):
        table = self.table
        if self.shape.sequence:
            table.sequence = "seq"
        if self.shape.groups:
            table.groups = {"g": ("a", "s"), "b": ("f",)}
        table.aggregates = {column: self.random.choice(AGGREGATES[COLUMNS[column]]) for column in "pgabsf"}
        if self.shape.retracts:
            table.aggregates = {c: f for c, f in table.aggregates.items() if f not in TAKE_NOTHING_BACK}
            table.aggregates |= {"p": "sum", "b": "count"}
        # Only tombstones depend on how long change data is kept.
        more = {"sequence.field": "seq"} if table.sequence else {"change.data.ttl.minutes": self.random.choice([0, 60])}
        return property_list(self.merge_rules() | more)

    def merge_rules(self):
        table = self.table
        rules = {"merge-function": table.merge_function, "ignore-delete": str(table.ignore_delete).lower()}
        return rules | self.field_rules()

    def field_rules(self):
        """The properties that only the present merge function takes."""
        table, name = self.table, self.writes.name
        if table.merge_function == "partial-update":
            return {f"fields.{name(c)}.sequence-group": ",".join(map(name, rest)) for c, rest in table.groups.items()}
        if table.merge_function == "aggregate":
            return {
                f"fields.{name(c)}.aggregate-function": f for c, f in table.aggregates.items() if c in table.columns
            }
        return {}

    def buckets(self, store):
        return f"'{store}.file-index.hash-bucket' = '{self.random.choice([1, 1, 2, 4])}'"

    def choose_partitions(self):
        """Sets `unit_column` if the partitions are a key column's values, so that streams can read them apart."""
        first, name = next(iter(self.table.columns)), self.writes.name
        choices = ["", name("p"), f"truncate(4, {name('p')})", f"day({name('d')})", f"month({name('d')})"]
        choices += [f"truncate(2, {name(first)}), year({name('d')})"]
        is_numeric = self.table.key and self.table.columns[first].type != "STRING"
        choice = first if is_numeric and self.chance(0.5) else self.random.choice(choices)
        self.unit_column = first if choice == first else None
        self.partitioned_after = self.table.newest
        return choice

    # Writes

    def commit(self, statement):
        self.sql(statement)
        self.table.commit()

    def write(self):
        self.commit(self.writes.any_row_write())

    def transaction(self):
        self.sql("BEGIN")
        self.table.begin()
        for _ in range(self.random.randint(1, 4)):
            self.sql(self.writes.any_row_write(in_transaction=True))
            self.checks.current()
        if self.chance(0.7):
            self.commit("COMMIT")
        else:
            self.sql("ROLLBACK")
            self.table.rollback()

    def overwrite(self):
        self.commit(self.writes.overwrite() if self.chance(0.75) else self.writes.truncate())

    def roll_back(self):
        if retained := self.checks.retained(self.versions_promised_from):
            target = self.random.choice(retained)
            self.table.become(self.table.versions[target].rows)
            self.commit(f"CALL rollback_to_transaction('t', {target})")

    # DDL

    def alter_columns(self, clause, default=""):
        self.sql(f"ALTER TABLE t {clause}{default}")

    def fresh_name(self):
        """Often a name that another column had, whose values must not come back."""
        return self.spare_names.pop() if self.spare_names else f"c{next(self.numbers)}"

    def add_column(self):
        table, type = self.table, self.random.choice(list(VALUES))
        default = self.random.choice(VALUES[type]) if self.chance(0.4) else None
        column, name = f"added{next(self.numbers)}", self.fresh_name()
        self.alter_columns(f"ADD COLUMN {name} {type}", "" if default is None else f" DEFAULT {literal(default)}")
        table.columns[column] = Column(name, type, default)
        if default is not None:
            table.edit({key: row | {column: default} for key, row in table.rows.items()})
            table.commit()

    def drop_column(self):
        table = self.table
        grouped = [column for order, members in table.groups.items() for column in (order, *members)]
        needed = {"k", "p", "d", "seq", *table.key, *grouped}
        if droppable := [column for column in table.columns if column not in needed]:
            name = table.columns.pop(self.random.choice(droppable)).name
            self.alter_columns(f"DROP COLUMN {name}")
            self.spare_names.append(name)

    def rename_column(self):
        """The first column keeps its name, which spells the streams' units."""
        column = self.random.choice(list(self.table.columns)[1:])
        old, new = self.writes.name(column), self.fresh_name()
        self.alter_columns(f"RENAME COLUMN {old} TO {new}")
        self.table.columns[column] = self.table.columns[column]._replace(name=new)
        # An identity partition field keeps its name, which Iceberg lets no other column have.
        if column != "p":
            self.spare_names.append(old)

    def widen_column(self):
        columns = self.table.columns
        if narrow := [column for column in columns if columns[column].type == "INT"]:
            column = self.random.choice(narrow)
            self.alter_columns(f"ALTER COLUMN {columns[column].name} TYPE BIGINT")
            columns[column] = columns[column]._replace(type="BIGINT")

    def repartition(self):
        self.sql(f"ALTER TABLE t SET PARTITIONED BY ({self.choose_partitions()})")

    def rebucket(self):
        self.sql(f"ALTER TABLE t SET ({self.buckets(self.random.choice(['base', 'change']))})")

    def change_merging(self):
        """Goes to other rules and, more often, back to those that the run is about."""
        table, shape = self.table, self.shape
        if rules := self.field_rules():
            self.sql(f"ALTER TABLE t UNSET TBLPROPERTIES ({', '.join(map(literal, rules))})")
        if (table.merge_function, table.ignore_delete) != (shape.merge_function, shape.ignore_delete):
            table.merge_function, table.ignore_delete = shape.merge_function, shape.ignore_delete
        elif self.chance(0.7):
            allowed = [name for name in MERGE_FUNCTIONS if name != "first-row" or not table.sequence]
            table.merge_function = self.random.choice(allowed)
        else:
            table.ignore_delete = not table.ignore_delete
        self.sql(f"ALTER TABLE t SET ({property_list(self.merge_rules())})")

    # Upkeep

    def optimize(self):
        self.sql(f"OPTIMIZE t {self.random.choice(['', 'MINOR', 'MAJOR', 'FULL'])}")
        self.checks.current("t$base")

    def vacuum(self):
        self.sql("VACUUM t")
        if not self.keeps_versions:
            self.versions_promised_from = max(1, self.table.newest)

    def expire_snapshots(self):
        self.sql(f"CALL expire_snapshots('t', older_than => now(), retain_last => {self.random.randint(1, 3)})")
        self.versions_promised_from = max(1, self.table.newest)

    def rewrite_manifests(self):
        self.sql("CALL rewrite_manifests('t')")

    def tag(self):
        if self.table.newest:
            name = f"tag{next(self.numbers)}"
            self.sql(f"CALL create_tag('t', '{name}')")
            self.tags[name] = Version(dict(self.table.columns), dict(self.table.rows))

    # Checks

    def check_table(self):
        self.checks.current()
        columns = self.table.key if self.table.key and self.chance(0.5) else None
        self.checks.filtered(*self.writes.condition(columns), self.random.choice(list(self.table.columns)))

    def check_versions(self, most=3):
        retained = self.checks.retained(self.versions_promised_from)
        for transaction in self.random.sample(retained, min(len(retained), most)):
            self.checks.version(transaction, self.table.versions[transaction])
        for name, version in self.tags.items():
            self.checks.version(name, version)
        self.checks.base_is_a_version()

    def check_everything(self):
        self.check_table()
        self.check_versions(most=self.table.newest)

    def weights(self, may_fold):
        steps = {self.write: 30, self.transaction: 5, self.check_versions: 2}
        steps |= dict.fromkeys([self.add_column, self.drop_column, self.rename_column, self.widen_column], 1.5)
        steps |= dict.fromkeys([self.repartition, self.vacuum, self.expire_snapshots, self.rewrite_manifests], 1)
        if self.table.key:
            steps[self.rebucket] = 1.5
        if not may_fold:
            return steps
        steps |= {self.write: 20, self.optimize: 6, self.overwrite: 2, self.roll_back: 2, self.tag: 1, self.vacuum: 4}
        if self.table.key:
            steps[self.change_merging] = 1.5 if self.table.merge_function == self.shape.merge_function else 8
        return steps

    def take_steps(self, total):
        """Stretches in which nothing folds take turns with stretches of every step."""
        for index in range(total):
            weights = self.weights(may_fold=index % 30 >= self.PENDING_STEPS)
            (step,) = self.random.choices(list(weights), list(weights.values()))
            step()
            self.check_table()
