"""Seeded random writes, DDL, upkeep and stream reads, compared with a plain map.

MOULIN_MODEL_SEEDS=n runs n seeds for each shape of table. A failure leaves its statements in `script.sql`, beside
the lake.
"""

import os

import pytest

from support.harness import on_both_catalogs
from support.inlined import inlined
from support.model.checks import Disagreement
from support.model.run import Run, Shape
from support.model.stream_run import ScatteredRun, StreamRun

SEEDS = int(os.environ.get("MOULIN_MODEL_SEEDS", "1"))
STEPS = 60
SHAPES = [
    Shape("replace", "integer"),
    Shape("replace", "composite", sequence=True, binlog="trim"),
    Shape("replace", "string", ignore_delete=True, binlog="cap"),
    Shape("replace", "integer", sequence=True, binlog=None),
    Shape("replace", "composite", binlog=None),
    Shape("partial-update", "composite", binlog="cap"),
    Shape("partial-update", "string", sequence=True, ignore_delete=True),
    Shape("partial-update", "integer", groups=True, binlog="trim"),
    Shape("partial-update", "composite", groups=True, sequence=True, binlog=None),
    Shape("aggregate", "composite"),
    Shape("aggregate", "string", sequence=True, binlog="trim"),
    Shape("aggregate", "integer", ignore_delete=True, binlog=None),
    Shape("aggregate", "integer", retracts=True),
    Shape("aggregate", "composite", retracts=True, sequence=True, binlog=None),
    Shape("aggregate", "string", retracts=True, ignore_delete=True, binlog="trim"),
    # The program refuses a sequence field under first-row.
    Shape("first-row", "integer", binlog="cap"),
    Shape("first-row", "composite", ignore_delete=True, binlog="trim"),
    Shape("first-row", "string", binlog=None),
    Shape(key="none"),
    Shape(key="none", binlog="cap"),
]


@pytest.fixture
def start(lake):
    runs = []

    def start_run(shape, seed=0, kind=StreamRun):
        runs.append((kind if shape.binlog else Run)(lake, shape, seed))
        return runs[-1]

    yield start_run
    for run in runs:
        (lake.path.parent / "script.sql").write_text("".join(run.script))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_program_agrees_with_the_model(start, shape, seed):
    run = start(shape, seed)
    run.take_steps(STEPS)
    run.check_everything()
    run.optimize()


@on_both_catalogs
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("shape", [SHAPES[1], SHAPES[8], SHAPES[12]], ids=str)
def test_it_agrees_while_commits_are_inlined(start, lake, shape, seed):
    run, seen = start(shape, seed + 1000), 0
    # Short of the 64 transactions at which a writer cleans up, unknown to the model.
    for _ in range(3):
        for _ in range(10):
            run.commit(run.writes.insert())
            seen += inlined(lake) > 0
        run.check_everything()
        run.take_steps(STEPS // 6)
    run.check_everything()
    assert seen > 0


@on_both_catalogs
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[7], SHAPES[9]], ids=str)
def test_it_agrees_while_the_binlog_is_ahead_of_the_fold(start, shape, seed):
    run, seen = start(shape, seed, ScatteredRun), 0
    for _ in range(4):
        seen += run.scatter() + run.scatter()
        run.check_everything()
        for step in run.random.sample([*run.weights(may_fold=True)], 6):
            step()
            run.check_table()
    run.check_everything()
    run.optimize()
    assert seen > 0


@pytest.mark.parametrize("seed", range(SEEDS))
def test_pyiceberg_reads_the_model_from_the_base_store(start, lake, seed):
    run = start(Shape("partial-update", "integer", binlog=None), seed)
    run.take_steps(STEPS)
    run.commit(run.writes.insert())
    run.sql("OPTIMIZE t")
    run.checks.base_through_pyiceberg(lake)


# Statements that the model is not told of, and the check that must notice each.
FAULTS = {
    "lost row": ("DELETE FROM t WHERE k = 2", lambda run: run.checks.current()),
    "revived row": ("INSERT INTO t (k) VALUES (1)", lambda run: run.checks.current()),
    "wrong value": ("UPDATE t SET a = 9; OPTIMIZE t", lambda run: run.checks.current("t$base")),
    "lost version": (
        "OPTIMIZE t; CALL expire_snapshots('t', older_than => now(), retain_last => 1)",
        Run.check_versions,
    ),
    "gap in a stream": ("ALTER STREAM {stream} ACK THROUGH 2", StreamRun.check_everything),
    "repeat in a stream": ("ALTER STREAM {stream} RESET TO 0", StreamRun.check_everything),
    "stale with no cause": ("ALTER TABLE t SET ('binlog.enable' = 'false')", StreamRun.check_stream),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_checks_notice_a_planted_fault(start, fault):
    run = start(Shape())
    table, stream = run.table, run.streams[0]
    table.edit({}, [{"k": 1}, {"k": 2}])
    run.commit("INSERT INTO t (k) VALUES (1), (2)")
    table.edit({(1,): None})
    run.commit("DELETE FROM t WHERE k = 1")
    run.sql(f"ALTER STREAM {stream.name} RESET TO 1")
    stream.reset(1)
    run.check_everything()

    statement, check = FAULTS[fault]
    run.sql(statement.format(stream=stream.name))
    with pytest.raises(Disagreement):
        check(run)
