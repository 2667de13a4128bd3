"""pgbench's tables, their mirror, three levels of dynamic tables over it, and a stream to a topic."""

import subprocess

from support.harness import BINLOG
from support.servers.postgres import INSTALLED

PGBENCH = INSTALLED / "bin/pgbench"
RATE, ACCOUNTS_IN_A_BRANCH = 100, 100_000
MIRRORED = ["pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history"]
# PostgreSQL has the same queries as views, and so says what each table must hold.
DYNAMIC = {
    "ledgers": """
        SELECT aid % 1000 AS ledger, bid, count(*) AS accounts, sum(abalance)::BIGINT AS balance
        FROM pgbench_accounts GROUP BY 1, 2""",
    "takings": """
        SELECT t.tid, t.bid, count(*) AS payments, sum(h.delta)::BIGINT AS paid
        FROM pgbench_history h JOIN pgbench_tellers t ON t.tid = h.tid GROUP BY 1, 2""",
    "books": """
        SELECT l.bid, balance, highest, coalesce(payments, 0) AS payments, coalesce(paid, 0) AS paid
        FROM (SELECT bid, sum(balance)::BIGINT AS balance, max(balance) AS highest FROM ledgers GROUP BY 1) l
        LEFT JOIN (SELECT bid, sum(payments)::BIGINT AS payments, sum(paid)::BIGINT AS paid FROM takings GROUP BY 1) t
        ON t.bid = l.bid""",
    "audit": """
        SELECT b.bid, b.bbalance, k.balance, k.paid, k.payments, k.highest
        FROM books k JOIN pgbench_branches b ON b.bid = k.bid""",
}
TABLES = [*MIRRORED, *DYNAMIC]
# The only settings that are not the defaults. With those, from half a day to a week, no file would expire in a run.
RETENTION = "'snapshot.keep.duration' = '2min', 'change.data.ttl.minutes' = '2'"
BINLOG_RETENTION = "'binlog.ttl_seconds' = '120'"


def fill(source, branches):
    subprocess.run([PGBENCH, "--initialize", f"--scale={branches}", source.url()], check=True, capture_output=True)
    source.run("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
    source.run(*(f"CREATE VIEW {name} AS {query}" for name, query in DYNAMIC.items()))


def declare(lake, source, broker, topic):
    statements = [
        f"CREATE CONNECTION bank TYPE POSTGRES URL = '{source.url()}'",
        "CREATE PIPE mirror AS COPY INTO DATABASE main FROM POSTGRES bank",
        "ALTER PIPE mirror REFRESH",
        *(f"ALTER TABLE {name} SET ({RETENTION})" for name in MIRRORED),
        *(f"CREATE DYNAMIC TABLE {name} WITH ({RETENTION}) AS {query}" for name, query in DYNAMIC.items()),
        f"ALTER TABLE pgbench_accounts SET ({BINLOG}, {BINLOG_RETENTION})",
        "CREATE STREAM changes ON pgbench_accounts PROPERTIES ('show_initial_rows' = 'true')",
        f"CREATE CONNECTION brokers TYPE KAFKA BOOTSTRAP_SERVERS = '{broker.address}'",
        f"CREATE PIPE publish AS COPY INTO KAFKA brokers TOPIC '{topic}' FROM changes USING JSON",
        "ALTER PIPE publish REFRESH",
    ]
    lake.rows(";\n".join(statements))


def start_pgbench(source, seconds, seed):
    options = ["--no-vacuum", "--client=2", f"--rate={RATE}", f"--time={seconds}", f"--random-seed={seed}"]
    return subprocess.Popen(
        [PGBENCH, *options, source.url()], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def payment_times(source):
    """When each of pgbench's transactions began, in order."""
    return [time for (time,) in source.run("SELECT extract(epoch FROM mtime)::FLOAT FROM pgbench_history ORDER BY 1")]
