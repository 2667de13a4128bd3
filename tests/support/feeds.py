"""A pipe `p` into table `t` that is given messages as files or through Kafka, for tests that hold for both."""

import itertools
import json

import pytest

from support.changes import lines
from support.harness import BINLOG, drop_file
from support.servers.kafka import shared_broker


class Feed:
    def __init__(self, lake, inbox, way):
        self.lake, self.inbox, self.way, self.files = lake, inbox, way, itertools.count(1)

    def create(self, form, columns="id INT PRIMARY KEY, a STRING, b STRING", properties="", rest="", **more):
        """`select` is a list of columns, and `options` are the format's."""
        if self.way == "kafka":
            self.kafka = shared_broker()
            self.topic = self.kafka.topic(more.get("partitions", 1))
            self.lake.rows(f"CREATE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{self.kafka.address}'")
            self.source = f"KAFKA k TOPIC '{self.topic}' USING {form}"
        else:
            self.lake.rows(f"CREATE VOLUME v LOCATION '{self.inbox}'")
            self.source = f"VOLUME v USING {form}"
        self.lake.rows(f"CREATE TABLE t ({columns}) WITH ({BINLOG}{properties and ', ' + properties})")
        self.pipe(rest, more.get("options"), more.get("select"))

    def pipe(self, rest="", options=None, select=None):
        source = f"{self.source} OPTIONS ({options})" if options else self.source
        source = f"(SELECT {select} FROM {source})" if select else source
        self.lake.rows(f"CREATE OR REPLACE PIPE p AS COPY INTO t FROM {source} {rest}")

    def send(self, *messages, partition=0):
        """A pair is a key and a value, which files do not have."""
        if self.way == "kafka":
            pairs = [message if isinstance(message, tuple) else (None, message) for message in messages]
            self.kafka.send(self.topic, [tuple(x and json.dumps(x) for x in pair) for pair in pairs], partition)
        else:
            values = [message[1] if isinstance(message, tuple) else message for message in messages]
            drop_file(self.inbox, f"t-{partition}-{next(self.files)}.json", lines(*filter(None, values)))

    def rows(self):
        return self.lake.rows("FROM t ORDER BY ALL")

    def load(self, *messages):
        if messages:
            self.send(*messages)
        self.lake.rows("ALTER PIPE p REFRESH")
        return self.rows()

    def blocked(self, *messages):
        """Why the pipe is blocked."""
        if messages:
            self.send(*messages)
        error = self.lake.error("ALTER PIPE p REFRESH")
        assert "BLOCKED" in error
        return error

    def columns(self):
        return [record["column_name"] for record in self.lake.records("DESCRIBE SELECT * FROM t")]


@pytest.fixture(params=["files", "kafka"])
def feed(request, lake, inbox):
    return Feed(lake, inbox, request.param)


@pytest.fixture
def topic_feed(lake, inbox):
    return Feed(lake, inbox, "kafka")


@pytest.fixture
def file_feed(lake, inbox):
    return Feed(lake, inbox, "files")
