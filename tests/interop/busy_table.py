"""A table with a key that a pipe commits to every second, while another engine works on it."""

import threading

from support.harness import BINLOG, ROOT, drop_file, wait_until

JARS = ROOT / ".env/interop-jars"
AWS_JARS = ROOT / ".env/aws-jars/aws"
SPARK_PACKAGES = ROOT / ".env/spark"
# The pipe updates these keys again and again, and adds those after them. Tests write lower ones.
HOT_KEYS = range(1000, 1016)
OURS = f"id < {HOT_KEYS.start}"

ROWS = "INSERT INTO t VALUES (1, 'eu', 10), (2, 'eu', 20), (3, 'us', 30)"


def patiently(condition):
    return wait_until(condition, 180)


class BusyTable:
    """`t (id, region, n)`, partitioned by region, with a stream `s` from its start."""

    def __init__(self, served, inbox):
        self.sql, self.inbox, self.files = served.sql, inbox, 0
        inbox.mkdir()
        self.sql(f"""
            CREATE TABLE t (id INT PRIMARY KEY, region STRING, n INT) PARTITIONED BY (region) WITH ({BINLOG});
            CREATE STREAM s ON t; CREATE VOLUME v LOCATION '{inbox}';
            CREATE PIPE p AS COPY INTO t FROM VOLUME v USING CSV OPTIONS ('header' = 'true')""")
        self.stopping = threading.Event()
        self.feeder = threading.Thread(target=self.feed)
        self.feeder.start()
        self.await_commit()

    def feed(self):
        while not self.stopping.wait(0.5 if self.files else 0):
            self.files += 1
            rows = "".join(f"{key},eu,{self.files}\n" for key in [*HOT_KEYS, HOT_KEYS.stop + self.files])
            drop_file(self.inbox, f"{self.files:06}.csv", "id,region,n\n" + rows)

    def await_commit(self):
        """Waits until the pipe has committed once more."""
        loaded = self.sql("SELECT count(*) FROM load_history('t')")
        patiently(lambda: self.sql("SELECT count(*) FROM load_history('t')") != loaded)

    def move_on(self):
        """Waits for a commit of the pipe, and then puts every row into another file."""
        self.await_commit()
        self.sql("OPTIMIZE t FULL")

    def stop_feeding(self):
        self.stopping.set()
        self.feeder.join()

    def settle(self):
        """Lets the pipe finish, and checks that none of its writes was lost, doubled or undone."""
        self.stop_feeding()
        patiently(lambda: self.sql("SELECT count(*) FROM load_history('t')") == [(self.files,)])
        history = {key: list(range(1, self.files + 1)) for key in HOT_KEYS}
        history |= {HOT_KEYS.stop + n: [n] for n in range(1, self.files + 1)}
        written, rebuilt = {}, {}
        for key, region, n, action in self.sql("SELECT id, region, n, _change_action FROM s"):
            if action in ("DELETE", "UPDATE_BEFORE"):
                assert rebuilt.pop(key) == (key, region, n)
                continue
            assert key not in rebuilt
            rebuilt[key] = (key, region, n)
            if key >= HOT_KEYS.start:
                written.setdefault(key, []).append(n)
        assert written == history
        assert self.sql("SELECT id, region, n FROM t ORDER BY id") == sorted(rebuilt.values())

    def rows(self):
        return self.sql(f"SELECT id, region, n FROM t WHERE {OURS} ORDER BY id")

    def changes(self):
        """What the stream has of the keys that tests write, key by key."""
        return self.sql(f"SELECT id, n, _change_action FROM s WHERE {OURS} ORDER BY id, _transaction_id, _file_offset")
