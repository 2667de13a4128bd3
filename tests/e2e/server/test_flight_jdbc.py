"""Flight SQL through its JDBC driver, with a token and TLS."""

import os
import subprocess
from pathlib import Path

from support.clients.flight import make_certificate
from support.harness import ROOT, TIMEOUT, drop_file
from support.servers.java import JAVA

TOKEN = "t" * 32
JAVA_WITH_DRIVER = [
    *JAVA,
    *("-Duser.timezone=UTC", "--add-opens=java.base/java.nio=ALL-UNNAMED"),
    *("-cp", f"{ROOT}/.env/jars/jdbc/*"),
]


def test_the_driver_runs_statements_and_reads_the_catalog(lake, inbox, tmp_path, monkeypatch):
    drop_file(inbox, "a.csv", "n\n9\n")
    certificate, key = make_certificate(tmp_path)
    monkeypatch.setenv("MOULIN_TOKENS", f"read-write:{TOKEN}")
    server = lake.serve("--allow-root", inbox, "--tls-cert", certificate, "--tls-key", key)
    url = f"jdbc:arrow-flight-sql://127.0.0.1:{server.flight_port}/?tlsRootCerts={certificate}"
    command = [*JAVA_WITH_DRIVER, f"-Dinbox={inbox}", Path(__file__).with_name("JdbcClient.java"), url]
    environment = os.environ | {"MOULIN_TOKEN": TOKEN}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout + done.stderr[-4000:]
    assert dict(line.split(": ", 1) for line in done.stdout.splitlines()) == {
        "inserted": "2",
        "shown": "[t]",
        "in transaction": "[]",
        "copied": "[a.csv|1]",
        "sum": str(sum(range(500_000))),
        "error": "true",
        "timed out": "true",
        "batch": "3",
        "updated": "1",
        "row 1": "[a|null|null|null|null]",
        "row 2": "[it's 2|12.30|2026-05-09|true|[1]]",
        "scale": "2",
        "product": "Moulin",
        "schemas": "[moulin|main, moulin|shop]",
        "tables": "[log, t]",
        "columns": "[id|BIGINT|NO, price|DECIMAL(9,2)|YES]",
        "keys": "[id|1]",
        "failing": "[]",
        "bearer": "[4]",
        "refused": "true",
    }
    assert lake.value("SELECT list(n ORDER BY n) FROM shop.log") == [1, 2, 3, 9, 9]
