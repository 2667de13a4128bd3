"""The tables, and the work on them. What each write should lead to is kept here, outside the processes."""

import contextlib
import json
import os
import subprocess
import time

from support.harness import BINLOG, TIMEOUT, drop_file
from torture.processes import Ended
from torture.verify import COLUMNS, by_id, compare, differences, is_as_pyiceberg_reads, replay

# Nothing is kept for a moment longer than the promises need. Only a stream's unread changes stay.
EAGER = """'snapshot.keep.duration' = '0', 'change.data.ttl.minutes' = '0',
    'clean-orphan-file.min-existing-time-minutes' = '0', 'write.metadata.previous-versions-max' = '1',
    'self-optimizing.minor.trigger.interval' = '500', 'self-optimizing.minor.trigger.file-count' = '4'"""
KEYED = f"{EAGER}, 'base.file-index.hash-bucket' = '2', 'change.file-index.hash-bucket' = '1'"
LOGGED = f"{BINLOG}, 'binlog.ttl_seconds' = '0', 'binlog.max_extension_seconds' = '31536000'"
SUM = "'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum'"
ROW = "id BIGINT, n BIGINT, mark BIGINT"
TABLES = {
    # Each writer has its own ids in these three. An item moves between partitions as its n changes.
    "items": f"({ROW}, PRIMARY KEY (id)) PARTITIONED BY (truncate(50, n)) WITH ({KEYED}, {LOGGED})",
    "totals": f"({ROW}, PRIMARY KEY (id)) WITH ({KEYED}, {SUM})",
    "journal": f"({ROW}) WITH ({EAGER}, {LOGGED})",
    # All writers update these rows. A payment adds its n to the account `id % ACCOUNTS`, in the same transaction.
    "accounts": f"({ROW}, PRIMARY KEY (id)) WITH ({KEYED})",
    "payments": f"({ROW}) WITH ({EAGER})",
    # Pipes load these. A repeat could hide behind an upsert, so they have no key or sum their writes.
    "listed": f"({ROW}) WITH ({EAGER})",
    "purged": f"({ROW}, PRIMARY KEY (id)) WITH ({KEYED}, {SUM})",
    "messages": f"({ROW}) WITH ({EAGER})",
    # Streams of `items` fill these.
    "mirror": f"({ROW}, PRIMARY KEY (id)) WITH ({KEYED})",
    "history": f"({ROW}, action STRING, txn BIGINT, place BIGINT) WITH ({EAGER})",
    "fences": f"({ROW}) WITH ({EAGER})",
}
# Servers refresh these. `balances` meets the payments by two paths, so its n is 0 in any one snapshot.
DYNAMIC_TABLES = {
    "bands": "SELECT n // 10 AS id, sum(n)::BIGINT AS n, max(mark) AS mark FROM items GROUP BY 1",
    "notes": "FROM journal QUALIFY row_number() OVER (PARTITION BY id % 7 ORDER BY mark DESC, id) = 1",
    "paid": "SELECT id % 4 AS id, sum(n)::BIGINT AS n, count(*) AS mark FROM payments GROUP BY 1",
    "balances": "SELECT id, a.n - coalesce(p.n, 0) AS n, p.mark FROM accounts a LEFT JOIN paid p USING (id)",
}
OWN_TABLES = ("items", "totals", "journal", "payments")
ACCOUNTS, KEYS, IDS_OF_A_WRITER, BATCH, BURST = 4, 60, 10**9, 20, 12
CONSUME = "INSERT INTO history SELECT * FROM read_stream('every_change'{})"
# PostgreSQL may still be committing for a process that is dead. A later commit has to wait for that.
FENCE = "INSERT INTO fences VALUES (0, 0, 0)"
FAST = "BATCH_INTERVAL_IN_SECONDS = '0.3'"


def schema(folder):
    return f"""
        {"".join(f"CREATE TABLE {name} {shape};" for name, shape in TABLES.items())}
        INSERT INTO accounts SELECT range, 0, 0 FROM range({ACCOUNTS});
        {"".join(f"CREATE DYNAMIC TABLE {name} WITH ({EAGER}) AS {query};" for name, query in DYNAMIC_TABLES.items())}
        CREATE INDEX by_mark ON items (mark);
        CREATE STREAM every_change ON items;
        CREATE STREAM net_changes ON items PROPERTIES ('type' = 'min_delta');
        CREATE STREAM journal_changes ON journal;
        CREATE VOLUME to_list LOCATION '{folder}/listed';
        CREATE VOLUME to_purge LOCATION '{folder}/purged';
        CREATE VOLUME exports LOCATION '{folder}/exports';
        CREATE PIPE load_listed {FAST} AS COPY INTO listed FROM VOLUME to_list USING CSV;
        CREATE PIPE load_purged INGEST_MODE = 'LIST_PURGE' {FAST}
          AS COPY INTO purged FROM VOLUME to_purge USING CSV PURGE = true;
        CREATE PIPE follow {FAST} AS INSERT INTO mirror$change SELECT * FROM net_changes;
        CREATE PIPE export {FAST} AS COPY INTO VOLUME exports FROM journal_changes USING JSON"""


def listed(rows):
    return ", ".join(map(str, rows))


class Writer:
    """Writes one thing at a time, so after a write of unknown outcome its rows are in one of two states."""

    def __init__(self, client, chance, number):
        self.client, self.tally, self.chance = client, client.tally, chance
        self.first, self.mark = number * IDS_OF_A_WRITER, 0
        self.state, self.burst = {table: {} for table in OWN_TABLES}, []

    def step(self):
        after = {table: dict(rows) for table, rows in self.state.items()}
        # Now and then a table is so busy that its commits are inlined.
        if not self.burst and self.chance.random() < 0.1:
            self.burst = [self.chance.choice([self.add, self.upsert])] * BURST
        if self.burst:
            return self.commit([self.burst.pop()(after)], after)
        writes = [self.upsert, self.scatter, self.delete, self.update, self.merge, self.add, self.note, self.amend]
        count = self.chance.choice([1, 1, 2, 4])
        statements = [self.chance.choice(writes)(after) for _ in range(count)]
        if self.chance.random() < 0.25:
            statements += self.pay(after)
        return self.commit(statements, after)

    def commit(self, statements, after):
        sql = statements[0] if len(statements) == 1 else f"BEGIN; {'; '.join(statements)}; COMMIT"
        try:
            self.client.rows(sql)
        except Ended as ended:
            if not ended.refused:
                return self.resolve(after)
            self.tally.count("writes", "refused")
            return self.verify()
        self.state = after
        self.tally.count("writes", "acknowledged")
        if self.chance.random() < 0.2:
            self.verify()

    def read(self):
        own = f"id // {IDS_OF_A_WRITER} = {self.first // IDS_OF_A_WRITER}"
        rows = self.client.insist(" UNION ALL ".join(f"SELECT '{t}', * FROM {t} WHERE {own}" for t in OWN_TABLES))
        return {table: [row[1:] for row in rows if row[0] == table] for table in OWN_TABLES}

    def verify(self, found=None):
        for table, rows in (found or self.read()).items():
            compare(self.tally, table, self.state[table], rows, summed=table == "totals")

    def resolve(self, after):
        self.client.insist(FENCE)
        found = self.read()
        landed = after != self.state and not any(any(differences(after[t], found[t])) for t in OWN_TABLES)
        self.tally.count("writes", "unknown and landed" if landed else "unknown and absent")
        self.state = after if landed else self.state
        self.verify(found)

    # Each of these gives SQL, and applies it to `state`.

    def keys(self):
        return [self.first + key for key in self.chance.sample(range(KEYS), self.chance.randint(1, 12))]

    def next_mark(self):
        self.mark += 1
        return self.mark

    def new_rows(self, ids):
        return [(id, self.chance.randrange(1, 100), self.next_mark()) for id in ids]

    def upsert(self, state):
        rows = self.new_rows(self.keys())
        state["items"] |= by_id(rows)
        return f"INSERT INTO items VALUES {listed(rows)}"

    def scatter(self, state):
        """Over so many partitions that a stream's read puts the fold off."""
        rows = [(self.first + key, 50 * key, self.next_mark()) for key in self.chance.sample(range(KEYS), 34)]
        state["items"] |= by_id(rows)
        return f"INSERT INTO items VALUES {listed(rows)}"

    def delete(self, state):
        ids = self.keys()
        for id in ids:
            state["items"].pop(id, None)
        if self.chance.random() < 0.5:
            return f"DELETE FROM items WHERE id IN ({listed(ids)})"
        return f"INSERT INTO items$change (id, _change_action) SELECT unnest({ids}), 'DELETE'"

    def update(self, state):
        ids, mark, items = self.keys(), self.next_mark(), state["items"]
        items |= {id: (id, (items[id][1] + 37) % 100, mark) for id in ids if id in items}
        return f"UPDATE items SET n = (n + 37) % 100, mark = {mark} WHERE id IN ({listed(ids)})"

    def merge(self, state):
        rows = self.new_rows(self.keys())
        for row in rows:
            if not state["items"].pop(row[0], None):
                state["items"][row[0]] = row
        return f"""MERGE INTO items USING (VALUES {listed(rows)}) AS given({COLUMNS}) ON items.id = given.id
            WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (given.id, given.n, given.mark)"""

    def add(self, state):
        rows, totals = self.new_rows(self.keys()), state["totals"]
        totals |= {id: (id, n + totals.get(id, (id, 0))[1], mark) for id, n, mark in rows}
        return f"INSERT INTO totals VALUES {listed(rows)}"

    def note(self, state):
        rows = self.new_rows(range(self.first + self.mark, self.first + self.mark + 4))
        state["journal"] |= by_id(rows)
        return f"INSERT INTO journal VALUES {listed(rows)}"

    def amend(self, state):
        journal = state["journal"]
        if len(journal) < 3:
            return self.note(state)
        ids, mark = self.chance.sample(sorted(journal), 3), self.next_mark()
        if self.chance.random() < 0.5:
            journal |= {id: (id, journal[id][1] + 1, mark) for id in ids}
            return f"UPDATE journal SET n = n + 1, mark = {mark} WHERE id IN ({listed(ids)})"
        for id in ids:
            del journal[id]
        return f"DELETE FROM journal WHERE id IN ({listed(ids)})"

    def pay(self, state):
        ((id, n, mark),) = rows = self.new_rows([self.first + self.mark])
        state["payments"] |= by_id(rows)
        return [
            f"UPDATE accounts SET n = n + {n} WHERE id = {id % ACCOUNTS}",
            f"INSERT INTO payments VALUES {(id, n, mark)}",
        ]


class Feed:
    """Offers a pipe the rows (0, 1, 0), (1, 1, 0)... in batches, and now and then runs it from the command line."""

    def __init__(self, client, chance, table):
        self.client, self.tally, self.chance, self.table = client, client.tally, chance, table
        self.offered, self.seen = 0, set()

    def step(self):
        self.offer([(id, 1, 0) for id in range(self.offered, self.offered + BATCH)])
        self.offered += BATCH
        time.sleep(self.chance.uniform(0, 0.3))
        with contextlib.suppress(Ended):
            self.verify(refresh=self.chance.random() < 0.5)

    def verify(self, refresh=True):
        if refresh:
            self.client.rows(f"ALTER PIPE load_{self.table} REFRESH")
            self.seen = set(range(self.offered // BATCH))
        # The table grows without end, so it is compared by batch. A batch that is wrong is then read row by row.
        batches = self.client.rows(f"""
            SELECT id // {BATCH}, count(*) = {BATCH} AND count(DISTINCT id) = {BATCH} AND bool_and(n = 1)
            FROM {self.table} GROUP BY ALL""")
        self.seen |= {batch for batch, _ in batches}
        self.tally.count("rows compared", self.table, BATCH * len(batches))
        for batch in self.seen - {batch for batch, whole in batches if whole and batch < self.offered // BATCH}:
            self.tally.find("torn batch", f"{self.table}: batch {batch}")
            ids = range(batch * BATCH, min((batch + 1) * BATCH, self.offered))
            found = self.client.insist(f"FROM {self.table} WHERE id // {BATCH} = {batch}")
            compare(self.tally, self.table, {id: (id, 1, 0) for id in ids}, found, summed=True)


class FileFeed(Feed):
    def offer(self, rows):
        text = "id,n,mark\n" + "".join(f"{id},{n},{mark}\n" for id, n, mark in rows)
        path = drop_file(self.client.lake.path.parent / self.table, f"{self.offered:09}.tmp", text)
        # An old date spares the server its wait for a new file to settle.
        os.utime(path, (1, 1))
        path.rename(path.with_suffix(".csv"))


class TopicFeed(Feed):
    def __init__(self, client, chance, broker):
        super().__init__(client, chance, "messages")
        self.broker, self.topic = broker, broker.topic(3)
        client.lake.rows(f"""
            CREATE PIPE load_messages {FAST}
            AS COPY INTO messages FROM read_kafka('{broker.address}', '{self.topic}') USING JSON""")

    def offer(self, rows):
        # One message, so that a batch is whole or absent.
        lines = "\n".join(json.dumps({"id": id, "n": n, "mark": mark}) for id, n, mark in rows)
        self.broker.send(self.topic, [lines], self.chance.randrange(3))


class Database:
    """Pays from account to account in a PostgreSQL database, which a pipe mirrors."""

    def __init__(self, client, chance, source):
        self.client, self.tally, self.chance, self.source, self.mark = client, client.tally, chance, source, 0
        source.run(
            f"CREATE TABLE accounts ({ROW}, PRIMARY KEY (id)); {source.keyless('payments', ROW)}",
            f"INSERT INTO accounts SELECT n - 1, 0, 0 FROM {source.numbers(ACCOUNTS)}",
        )
        client.lake.rows(f"""
            CREATE CONNECTION source TYPE POSTGRES URL = '{source.url()}';
            CREATE PIPE mirror_source AS COPY INTO DATABASE source FROM POSTGRES source;
            ALTER PIPE mirror_source REFRESH""")

    def step(self):
        self.mark, n = self.mark + 1, self.chance.randrange(1, 100)
        self.source.run(f"""
            UPDATE accounts SET n = n + {n} WHERE id = {self.mark % ACCOUNTS};
            INSERT INTO payments VALUES ({self.mark}, {n}, 0)""")
        time.sleep(self.chance.uniform(0, 0.2))
        with contextlib.suppress(Ended):
            self.verify(self.chance.choice(["REFRESH", "REFRESH", "RESYNC TABLE payments", *[None] * 5]))

    def verify(self, errand="REFRESH"):
        rows = self.client.rows
        if errand:
            rows(f"ALTER PIPE mirror_source {errand}")
        both = rows("SELECT true, * FROM source.accounts UNION ALL SELECT false, * FROM source.payments")
        accounts, payments = ([row[1:] for row in both if row[0] == side] for side in (True, False))
        paid = {id: (id, sum(n for mark, n, _ in payments if mark % ACCOUNTS == id), 0) for id in range(ACCOUNTS)}
        compare(self.tally, "source.accounts", paid, accounts, summed=True)
        if errand:
            compare(self.tally, "source.payments", by_id(self.source.run("SELECT * FROM payments")), payments)


class Errands:
    """Runs statements whose outcome changes nothing that is expected."""

    def __init__(self, client, chance, statements):
        self.client, self.chance, self.statements = client, chance, statements

    def step(self):
        table = self.chance.choice([*TABLES, *DYNAMIC_TABLES, *OWN_TABLES, "items", "items"])
        with contextlib.suppress(Ended):
            self.client.rows(self.chance.choice(self.statements).format(table))
        time.sleep(self.chance.uniform(0, 0.2))


CONSUMING = [
    CONSUME.format(""),
    CONSUME.format(", max_transactions => 2"),
    f"BEGIN; {CONSUME.format('')}; COMMIT",
    "ALTER PIPE follow REFRESH",
    "ALTER PIPE export REFRESH",
]
REFRESHING = [*(f"REFRESH DYNAMIC TABLE {name}" for name in DYNAMIC_TABLES), "REFRESH DYNAMIC TABLE paid FULL"]
OPTIMIZING = ["OPTIMIZE {}", "OPTIMIZE {} MAJOR", "OPTIMIZE {} FULL", "CALL rewrite_manifests('{}')", "ANALYZE {}"]
CLEANING = [
    "VACUUM {}",
    "CALL expire_snapshots('{}', older_than => now(), retain_last => 1)",
    "CALL remove_orphan_files('{}', older_than => now() + INTERVAL 1 HOUR)",
]


class Auditor:
    """Checks what must hold at every moment. Its processes are never killed or frozen."""

    def __init__(self, client, chance):
        self.client, self.tally, self.chance = client, client.tally, chance
        self.catalog = client.lake.iceberg()

    def step(self):
        # Its read of a stream conflicts if a consumer and cleanup both overtake it.
        with contextlib.suppress(Ended):
            self.verify_moment()
        table = self.chance.choice([name for name in TABLES if name != "history"])
        is_as_pyiceberg_reads(self.tally, self.catalog, self.client, table)
        self.check(table)
        time.sleep(0.5)

    def check(self, *table):
        command = self.client.lake.command("check", *table)
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        if done.returncode != 0:
            self.tally.find("check", done.stderr)
        self.tally.count("checks", "moulin check")

    def verify_moment(self):
        rows = self.client.rows
        paid = dict(rows(f"BEGIN; SELECT id % {ACCOUNTS}, sum(n)::BIGINT FROM payments GROUP BY ALL"))
        accounts = {id: (id, paid.get(id, 0), 0) for id in range(ACCOUNTS)}
        compare(self.tally, "accounts", accounts, rows("FROM accounts"), summed=True)
        rows("COMMIT")
        # What a stream has delivered, and what it has left, add up to its table.
        items = rows("BEGIN; FROM items")
        changes = rows("FROM history UNION ALL FROM every_change")
        mirrored, at_offset = rows("FROM mirror"), rows("FROM net_changes$snapshot")
        rows("COMMIT")
        compare(self.tally, "every_change", by_id(items), replay(self.tally, "every_change", changes))
        compare(self.tally, "mirror", by_id(at_offset), mirrored)
        self.tally.count("checks", "transactions and streams")
        self.verify_dynamic_tables()

    def verify_dynamic_tables(self):
        """Returns those that have their sources' last transactions, each of which must equal its query."""
        rows = self.client.rows
        current = rows("""
            BEGIN; SELECT table_name FROM information_schema.dynamic_table_sources
            GROUP BY ALL HAVING bool_and(transaction_id = latest_transaction_id)""")
        for (name,) in current:
            compare(self.tally, name, by_id(rows(DYNAMIC_TABLES[name])), rows(f"FROM {name}"), summed=True)
        balances = rows("SELECT id, n, 0 FROM balances")
        rows("COMMIT")
        compare(self.tally, "balances", {id: (id, 0, 0) for id in range(ACCOUNTS)}, balances, summed=True)
        return {name for (name,) in current}

    def verify_end(self):
        """Once all other work has stopped."""
        rows, folder = self.client.rows, self.client.lake.path.parent
        rows(f"{CONSUME.format('')}; ALTER PIPE follow REFRESH; ALTER PIPE export REFRESH")
        rows("; ".join(f"REFRESH DYNAMIC TABLE {name}" for name in DYNAMIC_TABLES))
        for name in DYNAMIC_TABLES.keys() - self.verify_dynamic_tables():
            self.tally.find("not refreshed", name)
        self.verify_moment()
        compare(self.tally, "mirror", by_id(rows("FROM items")), rows("FROM mirror"))
        lines = [line for file in (folder / "exports").glob("[!.]*") for line in file.read_text().splitlines()]
        exported = replay(self.tally, "export", [tuple(json.loads(line).values()) for line in lines])
        compare(self.tally, "export", by_id(rows("FROM journal")), exported)
        for file in (folder / "purged").glob("[!.]*"):
            self.tally.find("not purged", file.name)
        for table in TABLES:
            ours = sorted(rows(f"SELECT {COLUMNS} FROM {table}"))
            if ours != sorted(rows(f"OPTIMIZE {table}; VACUUM {table}; SELECT {COLUMNS} FROM {table}$base")):
                self.tally.find("upkeep changed an answer", table)
            if not is_as_pyiceberg_reads(self.tally, self.catalog, self.client, table) and ours:
                self.tally.find("readers differ", f"PyIceberg lacks the snapshot of {table}")
        self.check()
