"""Clients that read all through a run. Each checks what it gets, and notes how many of pgbench's payments it has."""

import bisect
import json
import time
from collections import defaultdict

import pyarrow.compute as pc
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from pyiceberg.catalog.rest import RestCatalog

from support.clients.postgres import connect, rows

MIRROR_SUMS = """
    SELECT count(*), coalesce(sum(delta), 0), (SELECT sum(abalance) FROM pgbench_accounts),
      (SELECT sum(tbalance) FROM pgbench_tellers), (SELECT sum(bbalance) FROM pgbench_branches)
    FROM pgbench_history"""
AUDITED = ("payments", "paid", "balance", "bbalance")


class Progress:
    """For each way of reading, when it had how many payments."""

    def __init__(self, tally):
        self.tally, self.seen = tally, defaultdict(list)

    def latest(self, what):
        return self.seen[what][-1][1] if self.seen[what] else 0

    def note(self, what, asked_at, payments, *sums):
        """Every payment adds the same amount to each of the sums."""
        if len(set(sums)) > 1:
            self.tally.find("sums differ", f"{what}: {sums} after {payments} payments")
        if payments < self.latest(what):
            self.tally.find("went back", f"{what}: {payments} payments after {self.latest(what)}")
        self.seen[what].append((asked_at, payments))
        self.tally.count("reads", what)

    def lags(self, what, payment_times):
        """At each read, the age of the oldest payment that it lacked."""
        return [
            (at, at - payment_times[had] if had < bisect.bisect(payment_times, at) else 0)
            for at, had in self.seen[what]
        ]


class SqlReader:
    """Keeps one connection for each life of the server, so that what a session leaks would show."""

    pause = 1

    def __init__(self, server, progress):
        self.server, self.progress, self.connection, self.life = server, progress, None, None

    def step(self):
        with self.server.unless_killed("PostgreSQL's protocol"):
            if self.life != self.server.life:
                self.life, self.connection = self.server.life, connect(self.server)
            audit = f"SELECT {', '.join(f'sum({column})' for column in AUDITED)} FROM audit"
            for what, query in {"mirror": MIRROR_SUMS, "third level": audit}.items():
                self.progress.note(what, time.time(), *map(int, rows(self.connection, query)[0]))


def iceberg_table(server, name):
    return RestCatalog("moulin", uri=f"http://127.0.0.1:{server.port}").load_table(f"main.{name}")


class IcebergReader:
    """Iceberg has no snapshot of several tables, so the accounts are held against Moulin's of the same version."""

    pause = 10

    def __init__(self, server, progress):
        self.server, self.progress = server, progress

    def step(self):
        with self.server.unless_killed("PyIceberg"):
            asked_at, audit = time.time(), iceberg_table(self.server, "audit").scan().to_arrow()
            self.progress.note("PyIceberg", asked_at, *(pc.sum(audit[column]).as_py() for column in AUDITED))

            table = iceberg_table(self.server, "pgbench_accounts")
            balances = table.scan(selected_fields=("abalance",)).to_arrow()["abalance"]
            theirs, version = (len(balances), pc.sum(balances).as_py()), table.current_snapshot().summary
            past = f"pgbench_accounts VERSION AS OF {version['moulin.watermark']}"
            with connect(self.server) as connection:
                (ours,) = rows(connection, f"SELECT count(*), sum(abalance)::BIGINT FROM {past}")
            if theirs != ours:
                self.server.tally.find("readers differ", f"{past}: {ours} in Moulin, {theirs} in PyIceberg")


class TopicReader:
    """`changes` has each message as `torture.verify.replay` takes it."""

    pause = 0.25

    def __init__(self, broker, topic, progress):
        self.progress, self.changes, self.payments, self.places = progress, [], 0, {}
        self.consumer = Consumer(broker.settings() | {"group.id": "soak", "enable.auto.commit": False})
        self.consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(broker.partitions(topic))])

    def step(self):
        while messages := self.consumer.consume(10_000, timeout=0):
            for message in messages:
                self.take(message)
        self.progress.note("topic", time.time(), self.payments)

    def take(self, message):
        assert not message.error(), message.error()
        row, headers = json.loads(message.value()), dict(message.headers())
        place = (int(headers["moulin.transaction"]), int(headers["moulin.offset"]))
        if place <= self.places.get(message.partition(), (0, 0)):
            self.progress.tally.find("out of order", f"topic: {place} after {self.places[message.partition()]}")
        self.places[message.partition()] = place
        self.changes.append((row["aid"], row["bid"], row["abalance"], row["_change_action"], *place))
        self.payments += row["_change_action"] == "UPDATE_AFTER"
