"""Proof that `./dev soak` would notice growth and a wrong row."""

import random
import re

import pytest

from soak import level
from soak.readers import Progress
from soak.run import LONG_LIFE, Soak, kill_times
from support.harness import wait_until
from support.servers.kafka import shared_broker
from support.sources import Source
from torture.tally import Tally

# About what a real run has.
USUAL = {
    "memory, MB": 300,
    "descriptors": 70,
    "threads": 290,
    "files": 30_000,
    "files, MB": 500,
    "catalog but for its histories, MB": 3,
    "catalog's log, MB": 10,
    "log that the source keeps, MB": 1,
    level.NOT_JUDGED: 10,
} | dict.fromkeys(level.LAGS, 0.5)


def findings(name=None, added=lambda at: 0):
    """Of 30 minutes in which every measure is a saw with teeth of a minute, and one has `added` on top."""
    series = {
        measure: [(at, usual * (1 + at % 60 / 200) + (added(at) if measure == name else 0)) for at in range(0, 1800, 5)]
        for measure, usual in USUAL.items()
    }
    level.judge(tally := Tally(), series, settled=(600, 1800), long_life=(720, 1440))
    return [(kind, detail.split(":")[0]) for kind, detail in tally.findings]


@pytest.mark.parametrize(
    ("name", "each_minute"),
    [
        ("memory, MB", 8),
        ("descriptors", 2),
        ("threads", 6),
        ("files", 500),
        ("files, MB", 10),
        ("catalog but for its histories, MB", 0.1),
        ("catalog's log, MB", 1),
        ("log that the source keeps, MB", 2),
        *((name, 0.1) for name in level.LAGS),
    ],
)
def test_planted_growth_is_found(name, each_minute):
    assert findings(name, lambda at: each_minute * at / 60) == [("not level", name)]


def test_teeth_and_a_warm_up_are_level():
    assert findings() == findings("files", lambda at: 50 * min(at, 600)) == []


@pytest.mark.parametrize("name", level.CEILINGS)
def test_one_sample_over_a_ceiling_is_found(name):
    assert findings(name, lambda at: 70 * (at == 100)) == [("too high", name)]


def test_a_measure_without_samples_is_not_level():
    assert level.figure(tally := Tally(), "files", [(0, 1), (9, 1)], (0, 9), 50) is None
    assert tally.findings == [("too few samples", "files")]


def test_readers_notice_uneven_sums_and_a_step_back_and_know_their_lag():
    progress = Progress(Tally())
    for read in [(10, 1, 5, 5), (20, 3, 8, 9), (30, 2, 7, 7)]:
        progress.note("mirror", *read)
    assert [kind for kind, _ in progress.tally.findings] == ["sums differ", "went back"]
    assert progress.lags("mirror", payment_times=[1, 6, 12, 25]) == [(10, 4), (20, 0), (30, 18)]


def test_kills_come_before_and_after_one_long_life():
    times = kill_times(random.Random(1))
    start = times.index(LONG_LIFE[0])
    assert times[start + 1] == LONG_LIFE[1] and 5 < start < len(times) - 5


def test_a_short_run_has_only_the_wrong_row_and_the_doubled_message_that_are_planted(lake):
    source, broker = Source("postgres"), shared_broker()
    with Soak(lake, source, broker, seed=1, branches=1) as soak:
        soak.work(seconds=2, kills=[0.5])
        soak.catch_up()
        assert soak.tally.total("kills") == 1 and not soak.tally.findings, soak.tally.report()

        lake.rows("ALTER PIPE mirror SET PIPE_EXECUTION_PAUSED = true")
        # A pass that was under way is over after this one.
        lake.rows("ALTER PIPE mirror REFRESH")
        source.run("UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = 7")
        aid, bid, balance, action, transaction, offset = soak.topic_reader.changes[0]
        row = {"aid": aid, "bid": bid, "abalance": balance, "_change_action": action}
        places = {"moulin.transaction": str(transaction), "moulin.offset": str(offset)}
        broker.send(soak.topic, [row], headers=places)
        wait_until(lambda: soak.topic_reader.changes[-1] == soak.topic_reader.changes[0])
        soak.verify()
    source.remove()

    found = sorted((kind, re.sub(r", such as .*|: \(.*", "", detail)) for kind, detail in soak.tally.findings)
    tables, readers = ["pgbench_accounts", "ledgers", "books", "audit"], ["PostgreSQL's protocol", "PyIceberg"]
    places = [f"{table} by {reader}" for table in tables for reader in readers] + ["pgbench_accounts by topic"]
    wrong = [(kind, f"{place}: 1") for kind in ("lost", "wrong row") for place in places]
    assert found == sorted([*wrong, ("doubled", "topic"), ("out of order", "topic")])
