"""Prometheus's own promtool runs deploy/alerts.yaml over what a real server says of a sound lake and a faulty one."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from support.clients.web import get
from support.harness import BINLOG, ROOT, TIMEOUT, drop_file
from support.servers.kafka import ids, shared_broker
from support.servers.postgres import INSTALLED
from support.sources import Source

RULES = ROOT / "deploy/alerts.yaml"
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
PROMTOOL = shutil.which("promtool", path=f"{ROOT}/.env/promtool{os.pathsep}{os.environ['PATH']}")
# So that the lags are real, and yet nobody waits for them.
TWO_HOURS_AGO = {
    "LD_PRELOAD": "libfaketimeMT.so.1",
    "LD_LIBRARY_PATH": str(INSTALLED / "lib/faketime"),
    "FAKETIME": "-2h",
    "DONT_FAKE_MONOTONIC": "1",
    "NO_FAKE_STAT": "1",
    # A sanitizer wants to be the first library.
    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
}
FILE_PIPES = {
    "blocked": "",
    "invalid": "MAX_SKIP_BATCH_COUNT_ON_ERROR = 1",
    "failing": "MAX_SKIP_BATCH_COUNT_ON_ERROR = 30",
    "paused": "",
}

needs_promtool = pytest.mark.skipif(not PROMTOOL, reason="promtool is not installed; ./dev gets it only through apt")


def promtool(*arguments):
    done = subprocess.run([PROMTOOL, *arguments], capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout + done.stderr


def scraped(server):
    """The series of two servers of the lake, as Prometheus stores them."""
    lines = ["up 1", *get(server, "/metrics").text.splitlines()]
    samples = [re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups("") for line in lines if line[0] != "#"]
    return {
        f'{name}{{job="moulin",instance="{instance}",{labels}}}': value
        for name, labels, value in samples
        for instance in "ab"
    }


def check_firing(folder, series, expected):
    """While the series keep their values, nothing fires at once, and in the end just the expected alerts do."""
    samples = []
    for name, labels in expected:
        assert set(re.findall(r"\$labels\.(\w+)", str(ALERTS[name]["annotations"]))) <= set(labels), name
        labels = {"alertname": name, "alertstate": "firing", "job": "moulin"} | ALERTS[name]["labels"] | labels
        samples.append(
            {"labels": f"ALERTS{{{','.join(f'{k}={json.dumps(v)}' for k, v in labels.items())}}}", "value": 1}
        )
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{value}+0x61"} for name, value in series.items()],
        "promql_expr_test": [
            {"expr": 'ALERTS{alertstate="firing"}', "eval_time": at, "exp_samples": firing}
            for at, firing in {"0m": [], "61m": samples}.items()
        ],
    }
    (folder / "test.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", folder / "test.yaml")


@pytest.fixture
def source():
    made = Source("postgres")
    made.run("CREATE TABLE items (id INT PRIMARY KEY)")
    yield made
    made.remove()


def one_of_everything(folder, source, topic):
    script = f"""
        CREATE VCLUSTER idle;
        CREATE CONNECTION c TYPE POSTGRES URL = '{source.url()}';
        CREATE PIPE mirror AS COPY INTO DATABASE d FROM POSTGRES c; ALTER PIPE mirror REFRESH;
        CREATE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{shared_broker().address}';
        CREATE TABLE messages (id INT);
        CREATE PIPE load_topic AS COPY INTO messages FROM KAFKA k TOPIC '{topic}' USING JSON;
        CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE STREAM unread ON t;
        CREATE TABLE capped (id INT) WITH ({BINLOG}, 'binlog.max_history_nums' = '1'); CREATE STREAM at_risk ON capped;
        CREATE TABLE gone (id INT) WITH ({BINLOG}); CREATE STREAM lost ON gone;
        CREATE TABLE damaged (id INT PRIMARY KEY); INSERT INTO damaged VALUES (0);
        CREATE TABLE unreadable (id INT);
        CREATE DYNAMIC TABLE eager AS FROM t;
        CREATE DYNAMIC TABLE timely TARGET_LAG = '1 minute' AS FROM t;
        CREATE DYNAMIC TABLE patient TARGET_LAG = '1 day' AS FROM t;
        CREATE DYNAMIC TABLE resting AS FROM t; ALTER DYNAMIC TABLE resting SUSPEND;
        CREATE DYNAMIC TABLE broken AS FROM gone;"""
    for name, options in FILE_PIPES.items():
        (folder / name).mkdir()
        script += f"""
            CREATE TABLE of_{name} (id INT PRIMARY KEY); CREATE VOLUME {name} LOCATION '{folder / name}';
            CREATE PIPE {name} {options} AS COPY INTO of_{name} FROM VOLUME {name} USING CSV;"""
    return script


@needs_promtool
def test_the_rules_are_valid_and_a_server_that_is_gone_fires_one(tmp_path):
    promtool("check", "rules", RULES)
    up = {'up{job="moulin",instance="a"}': 1, 'up{job="moulin",instance="b"}': 0}
    check_firing(tmp_path, up, [("MoulinDown", {"instance": "b"})])
    check_firing(tmp_path, {}, [("MoulinDown", {})])


@needs_promtool
def test_a_sound_lake_fires_nothing(lake, tmp_path, source):
    lake.rows(one_of_everything(tmp_path, source, shared_broker().topic()))
    check_firing(tmp_path, scraped(lake.serve()), [])


@needs_promtool
def test_real_faults_fire_every_other_rule(lake, tmp_path, source):
    def earlier(sql, code=0):
        lake.run("sql", "-c", sql, code=code, env=os.environ | TWO_HOURS_AGO)

    topic = shared_broker().topic()
    earlier(f"""{one_of_everything(tmp_path, source, topic)}
        INSERT INTO t VALUES (1); INSERT INTO capped VALUES (1); DROP TABLE gone;
        ALTER PIPE paused SET PIPE_EXECUTION_PAUSED = true; ALTER PIPE mirror SET MAX_RETAINED_LOG = '1KB'""")
    source.run("INSERT INTO items SELECT generate_series(1, 1000)")
    shared_broker().send(topic, ids(range(3)))
    missing = "COPY INTO messages FROM KAFKA k TOPIC 'missing' USING JSON"
    earlier(f"CREATE PIPE cut_off AS {missing}; ALTER PIPE cut_off REFRESH", code=1)
    lake.error("REFRESH DYNAMIC TABLE broken")
    for number, name in enumerate(["blocked", "invalid", *["failing"] * 3]):
        drop_file(tmp_path / name, f"{number}.csv", "id\nten\n")
        lake.run("sql", "-c", f"ALTER PIPE {name} REFRESH", code=int(name == "blocked"))
    next(lake.path.glob("warehouse/main/damaged-*/change/data/*")).write_text("damaged")
    for file in lake.path.glob("warehouse/main/unreadable-*/base/metadata/*.json"):
        file.write_text("damaged")
    lake.expect_sound = False
    # A writer tries to fold once 100 commits are pending.
    lake.rows("INSERT INTO damaged FROM range(300);" * 101)

    def of(**labels):
        return {"db": "main"} | labels

    expected = [
        ("MoulinPipeStopped", of(pipe="blocked")),
        ("MoulinPipeStopped", of(pipe="invalid")),
        ("MoulinPipeFailing", of(pipe="failing")),
        ("MoulinOutage", of(kind="outage", object="cut_off")),
        ("MoulinPipePaused", of(pipe="paused")),
        ("MoulinTopicBehind", of(pipe="load_topic")),
        ("MoulinMirrorBehind", of(pipe="mirror")),
        ("MoulinSourceLogGrowing", of(kind="log_retained", object="mirror")),
        ("MoulinStreamBehind", of(stream="unread")),
        ("MoulinStreamBehind", of(stream="at_risk")),
        ("MoulinStreamNearlyStale", of(kind="stream_nearly_stale", object="at_risk")),
        ("MoulinStreamStale", of(stream="lost")),
        ("MoulinRefreshFailing", of(table="broken")),
        ("MoulinLagMissed", of(kind="lag_missed", object="timely")),
        ("MoulinDynamicTableBehind", of(table="eager")),
        ("MoulinUpkeepFailing", of(kind="upkeep_failing", object="damaged")),
        ("MoulinDamage", of(kind="damaged", object="unreadable")),
        ("MoulinProblem", of(kind="file_failed", object="of_invalid")),
        ("MoulinProblem", of(kind="file_failed", object="of_failing")),
    ]
    assert {name for name, _ in expected} == set(ALERTS) - {"MoulinDown"}
    # The only server takes another cluster's work, so it reports the backlog and leaves it there.
    check_firing(tmp_path, scraped(lake.serve("--vcluster", "idle")), expected)


def test_the_guide_has_every_alert_with_its_severity_and_wait():
    guide = (ROOT / "docs/guides/alerts.md").read_text()
    listed = re.findall(r"^\| `(Moulin\w+)` \| (\w+) \| (\w+) \|", guide, re.MULTILINE)
    assert listed == [(name, rule["labels"]["severity"], rule["for"]) for name, rule in ALERTS.items()]
