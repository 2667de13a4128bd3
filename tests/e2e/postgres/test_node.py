"""The package `pg` for Node.js."""

import json
import subprocess
from pathlib import Path

from support.harness import ROOT, TIMEOUT
from support.shop import shop  # noqa: F401


def test_a_pool_runs_statements_and_reads_the_catalog(shop):  # noqa: F811
    command = [ROOT / ".env/tools/bin/node", Path(__file__).with_name("node_client.js")]
    environment = {"NODE_PATH": f"{ROOT}/.env/node/node_modules", "DATABASE_URL": shop.url(), "TZ": "Asia/Tokyo"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr[-4000:]
    assert json.loads(done.stdout) == {
        "version": "PostgreSQL",
        "customers": [{"id": 1, "name": "Ada", "tags": ["a", "b"]}],
        "orders": [
            {"id": "7", "amount": "12.30", "placed": "2026-05-09T13:00:00.000Z", "paid": True, "details": {"a": 1}}
        ],
        "tables": [{"table_name": "orders"}],
        "key": [{"attname": "id", "format_type": "integer"}],
        "error": "42P01",
        "inserted": [1, 1],
        "bytes": ["01ff", "02ff"],
        "undone": [{"to_regclass": None}],
    }
