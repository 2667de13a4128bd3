"""A seeded run on a table with a binlog, whose streams are read, moved and trimmed at random."""

import json

from support.harness import BINLOG
from support.model.checks import expect
from support.model.run import Run
from support.model.table import Stream

STREAM_TYPES = ["default", "min_delta", "append_only"]
CAP = 3
RETENTION = {
    "keep": "'binlog.ttl_seconds' = '86400'",
    "trim": "'binlog.ttl_seconds' = '0', 'binlog.max_extension_seconds' = '86400'",
    "cap": f"'binlog.max_history_nums' = '{CAP}'",
}


class StreamRun(Run):
    """Besides one stream of each type, a table with a key has `feed`, which rebuilds it in the table `replica`."""

    PENDING_STEPS = 12

    def create(self):
        super().create(BINLOG, RETENTION[self.shape.binlog])
        self.binlog_promised_after, self.has_read_stale, self.feed = 0, False, None
        self.sql("CREATE TABLE sink (batch INT, change STRING)")
        self.streams = [self.create_stream(type) for type in STREAM_TYPES]
        if self.table.key:
            self.sql(f"CREATE TABLE replica ({self.definition()})")
            self.feed = self.create_stream(self.random.choice(["default", "min_delta"]))

    def create_stream(self, type):
        is_initial = self.chance(0.3)
        stream = Stream(f"s{next(self.numbers)}", self.table, type, is_initial)
        properties = f"'type' = '{type}', 'show_initial_rows' = '{str(is_initial).lower()}'"
        self.sql(f"CREATE STREAM {stream.name} ON t PROPERTIES ({properties})")
        return stream

    def alter_columns(self, clause, default=""):
        """The replica gets a new column's default through the stream."""
        super().alter_columns(clause, default)
        if self.feed:
            self.sql(f"ALTER TABLE replica {clause}")

    def is_stale(self, stream):
        sql = f"SELECT IS_STALE FROM information_schema.table_streams WHERE STREAM_NAME = '{stream.name}'"
        return self.sql(sql)[0]["IS_STALE"]

    def reseed_if_stale(self, stream, must_be=False):
        """Only a cap may make a stream stale here, and only one that is further behind than the cap."""
        is_stale = self.is_stale(stream)
        if must_be or self.shape.binlog != "cap" or self.table.newest - stream.offset <= CAP:
            expect(f"staleness of {stream.name}", is_stale, must_be)
        if is_stale:
            # An error ends its process, so once in a run is enough.
            if not self.has_read_stale:
                assert "RESET" in self.lake.error(f"SELECT * FROM {stream.name}")
                self.has_read_stale = True
            self.sql(f"ALTER STREAM {stream.name} RESET")
            stream.reset()
            if stream is self.feed:
                self.sql("TRUNCATE replica")

    def live_stream(self):
        stream = self.random.choice(self.streams)
        self.reseed_if_stale(stream)
        return stream

    def choose_units(self, stream, most):
        """The names and keys of some units that have unread changes, or None twice if they cannot be read apart."""
        unread = stream.unread()
        if stream.is_initial or not self.unit_column or not unread or unread[0].transaction <= self.partitioned_after:
            return None, None
        present = sorted({change.key[0] for change in unread})
        chosen = self.random.sample(present, min(len(present), self.random.randint(1, most)))
        return [f"{self.unit_column}={x}" for x in chosen], {change.key for change in unread if change.key[0] in chosen}

    def consume(self):
        stream, arguments, through = self.live_stream(), "", None
        units, keys = self.choose_units(stream, 2) if self.chance(0.7) else (None, None)
        if units:
            arguments += f", units => {units}"
        if not stream.is_initial and self.chance(0.5):
            limit = self.random.randint(1, 3)
            arguments += f", max_transactions => {limit}"
            through = stream.end_of_batch(keys, limit)
        source = f"read_stream('{stream.name}'{arguments})" if arguments else stream.name
        batch = next(self.numbers)
        insert = f"INSERT INTO sink SELECT {batch}, to_json(r)::VARCHAR FROM {source} r"
        if self.chance(0.15):
            self.sql(f"BEGIN; {insert}; ROLLBACK")
        if self.chance(0.15):
            self.sql(f"{insert} WHERE {self.random.choice(['false', '_file_offset < 0'])}")
        else:
            self.sql(insert)
            records = [json.loads(row["change"]) for row in self.sql(f"SELECT change FROM sink WHERE batch = {batch}")]
            records.sort(key=lambda record: (record["_transaction_id"], record["_file_offset"]))
            self.checks.changes(stream, records, stream.read(keys, through))
        stream.acknowledge(keys, through)
        self.check_stream(stream)

    def acknowledge(self):
        stream = self.live_stream()
        if stream.is_initial:
            return
        units, keys = self.choose_units(stream, 1) if self.chance(0.7) else (None, None)
        through = self.random.randint(stream.furthest, self.table.newest)
        self.sql(f"ALTER STREAM {stream.name} ACK THROUGH {through}" + (f" UNIT '{units[0]}'" if units else ""))
        stream.acknowledge(keys, through)
        self.check_stream(stream)

    def reset(self):
        stream = self.random.choice(self.streams)
        oldest = self.binlog_promised_after if self.shape.binlog == "keep" else self.table.newest
        target = self.random.randint(oldest, self.table.newest) if self.chance(0.7) else None
        self.sql(f"ALTER STREAM {stream.name} RESET" + ("" if target is None else f" TO {target}"))
        stream.reset(target)
        self.check_stream(stream)

    def recreate_stream(self):
        old = self.streams.pop(self.random.randrange(len(self.streams)))
        self.sql(f"DROP STREAM {old.name}")
        self.streams.append(self.create_stream(old.type))

    def interrupt_binlog(self):
        self.sql("ALTER TABLE t SET ('binlog.enable' = 'false')")
        self.commit(self.writes.insert())
        self.sql("ALTER TABLE t SET ('binlog.enable' = 'true')")
        self.binlog_promised_after = self.table.newest
        for stream in filter(None, [*self.streams, self.feed]):
            # A stream that has yet to give its initial rows has missed nothing.
            if not stream.is_initial or self.is_stale(stream):
                self.reseed_if_stale(stream, must_be=True)

    def replicate(self):
        self.reseed_if_stale(self.feed)
        self.sql(f"INSERT INTO replica$change SELECT * FROM {self.feed.name}")
        self.feed.acknowledge()
        self.checks.current("replica")

    def check_stream(self, stream=None):
        stream = stream or self.random.choice(self.streams)
        self.reseed_if_stale(stream)
        self.checks.stream(stream)

    def check_everything(self):
        super().check_everything()
        for stream in self.streams:
            self.check_stream(stream)
        if self.feed:
            self.replicate()

    def weights(self, may_fold):
        steps = super().weights(may_fold)
        # Reading a stream folds.
        if may_fold:
            steps |= {self.consume: 12, self.acknowledge: 5, self.reset: 3, self.check_stream: 4}
            steps |= {self.recreate_stream: 1, self.interrupt_binlog: 0.3, self.replicate: 3 if self.feed else 0}
        return steps


class ScatteredRun(StreamRun):
    """Nearly every row has a partition of its own, so a stream's read of many changes leaves the base store behind."""

    def create(self):
        super().create()
        self.sql("ALTER TABLE t SET ('self-optimizing.minor.trigger.interval' = '1h')")

    def choose_partitions(self):
        return self.writes.names(["p", "d", "seq"])

    def scatter(self):
        """Returns whether the read put the fold off."""
        self.commit(self.writes.insert(count=80))
        before = self.sql("FROM t$snapshots")
        self.check_stream()
        return self.sql("FROM t$snapshots") == before
