"""The fault sweep and the races of tests/unit/promises, with the catalog in PostgreSQL."""

import os
import re
import subprocess

import pytest

from support.harness import BUILD
from support.servers.postgres import postgres, query

SHARDS = 4
# Their faults are planted in the harness, which is the same on both catalogs.
CHECKS_OF_THE_CHECKS = "*Checks.*"


@pytest.mark.parametrize("shard", range(SHARDS))
def test_the_promises_hold(shard):
    with postgres().database() as url:
        env = {"MOULIN_SWEEP_POSTGRES": url, "GTEST_TOTAL_SHARDS": str(SHARDS), "GTEST_SHARD_INDEX": str(shard)}
        command = [BUILD / "promises_test", f"--gtest_filter=-{CHECKS_OF_THE_CHECKS}"]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=False)
        print(done.stdout)
        assert done.returncode == 0, done.stderr
        assert re.search(r"fault points reached: [1-9]", done.stdout)
        assert query(url, "SELECT count(*) FROM moulin_tables") != [(0,)]
