"""Each kind of problem shows alike in SQL, `moulin status`, the gauges and the dashboard, until it is dealt with."""

import fcntl
import json
import re
import time
from collections import Counter

import pytest

from support.checksums import edit_catalog
from support.clients.browser import CHROMIUM, DRIVER, NO_BROWSER, chromium
from support.clients.web import READER, samples
from support.harness import BINLOG, drop_file, in_sqlite, wait_until

PROBLEMS = "FROM information_schema.problems"
QUICK_FOLDS = "'self-optimizing.minor.trigger.interval' = '1s'"


@pytest.fixture(autouse=True)
def no_tokens_but_the_tests(monkeypatch):
    monkeypatch.delenv("MOULIN_TOKENS", raising=False)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """None without Chromium, and then the other three places are compared."""
    if not (CHROMIUM and DRIVER):
        yield None
        return
    with chromium(tmp_path_factory.mktemp("browser")) as running:
        yield running


def kinds(lake):
    return sorted(lake.rows(f"SELECT kind, object_name {PROBLEMS}"))


def sentence(text):
    return text[0].upper() + text[1:]


def statement_in(remedy, start):
    return re.search(rf"{start}[^,;:]*", remedy)[0]


@pytest.fixture
def shown(lake, browser):
    """Starts the server anew, checks that all places have the expected kinds and objects, and gives the problems."""

    def check(*expected):
        wait_until(lambda: kinds(lake) == sorted(expected))
        lake.stop_processes()
        problems, code = lake.records(PROBLEMS), 1 if expected else 0
        assert sorted((p["kind"], p["object_name"]) for p in problems) == sorted(expected)
        assert all(p["since"] and p["message"] and p["remedy"] for p in problems)
        server = lake.serve()
        for place in [(), ("--server", f"127.0.0.1:{server.flight_port}")]:
            lines = lake.run("status", "--format", "jsonl", *place, code=code).stdout.splitlines()
            assert [json.loads(line) for line in lines] == problems
        gauges = samples(server)
        assert gauges["problems",] == len(problems)
        by_object = {key[1:]: value for key, value in gauges.items() if key[0] == "object_problems"}
        assert by_object == Counter((p["kind"], p["db_name"] or "", p["object_name"] or "") for p in problems)
        if browser:
            browser.open(f"http://127.0.0.1:{server.port}/")
            browser.find(".tile")
            parts = (browser.texts(f".problem {part}") for part in (".badge", ".name", ".message", ".remedy"))
            assert sorted(zip(*parts, strict=True)) == sorted(
                (p["kind"].replace("_", " "), p["object_name"] or "the lake", p["message"], sentence(p["remedy"]))
                for p in problems
            )
            assert len(browser.texts(".problem .action")) == sum(len(json.loads(p["fixes"])) for p in problems)
            browser.open("about:blank")
            assert browser.complaints() == []
        lake.stop_processes()
        return problems

    yield check
    if not browser:
        pytest.skip(f"the dashboard was not compared: {NO_BROWSER}")


def create_stream(lake, *properties):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ({", ".join([BINLOG, *properties])}); CREATE STREAM s ON t;
        CREATE TABLE sink (id INT)""")


def damage(file):
    """Gives a function that mends it."""
    whole = file.read_bytes()
    file.write_text("damaged")
    return lambda: file.write_bytes(whole)


def test_status_prints_each_problem_on_lines_of_its_own(lake, monkeypatch):
    assert lake.run("status").stdout == "no problems\n"
    assert lake.run("status", "--format", "jsonl").stdout == ""
    lake.rows(f'CREATE TABLE t (id INT) WITH ({BINLOG}); CREATE STREAM "a\nb" ON t; DROP TABLE t')
    (problem,) = lake.records(PROBLEMS)
    text = lake.run("status", code=1).stdout
    assert text.splitlines()[:2] == [
        f"main.a\\nb: stream_stale since {problem['since']}",
        "  its table, main.t, was dropped",
    ]
    assert text.splitlines()[2].startswith("  remedy: ") and len(text.splitlines()) == 3

    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER}")
    remote = ("status", "--server", f"127.0.0.1:{lake.serve().flight_port}")
    refused = lake.run(*remote, code=1)
    assert refused.stdout == "" and "token" in refused.stderr
    monkeypatch.setenv("MOULIN_TOKEN", READER)
    assert lake.run(*remote, code=1).stdout == text


def create_pipe(lake, inbox, columns, options="", clauses=""):
    lake.rows(f"""
        CREATE TABLE t ({columns}); CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE p {options} AS COPY INTO t FROM VOLUME v USING CSV OPTIONS ('header' = 'true') {clauses}""")


def load_a_good_file(lake, inbox):
    drop_file(inbox, "9.csv", "id,n\n9,9\n")
    lake.rows("ALTER PIPE p REFRESH")
    assert lake.rows("SELECT n FROM t WHERE id = 9") == [(9,)]


def test_a_blocked_pipe_until_its_file_is_skipped(lake, inbox, shown):
    create_pipe(lake, inbox, "id INT PRIMARY KEY, n INT")
    drop_file(inbox, "1.csv", "id,n\n1,ten\n")
    drop_file(inbox, "2.csv", "id,n\n2,2\n")
    lake.serve()
    (problem,) = shown(("pipe_blocked", "p"))
    assert "1.csv" in problem["message"] and "ALTER PIPE main.p SKIP" in problem["remedy"]
    told = f"{problem['message']}. To go on, {problem['remedy']}"
    assert lake.rows("SELECT status, last_error FROM information_schema.pipes") == [("BLOCKED", told)]
    assert samples(lake.serve())["pipe_blocked", "main", "p"] == 1
    lake.rows("ALTER PIPE p SKIP")
    wait_until(lambda: lake.rows("FROM t") == [(2, 2)])
    shown()


def test_a_failed_file_outlasts_good_ones_until_it_is_mended(lake, inbox, shown):
    create_pipe(lake, inbox, "id INT, n INT")
    drop_file(inbox, "1.csv", "id,n\n1,ten\n")
    lake.rows("ALTER PIPE p REFRESH")
    load_a_good_file(lake, inbox)
    (problem,) = shown(("file_failed", "t"))
    assert "1.csv" in problem["message"] and "ten" in problem["message"]
    drop_file(inbox, "1.csv", "id,n\n1,10\n")
    lake.serve()
    shown()


def test_an_invalid_pipe_until_it_is_resumed(lake, inbox, shown):
    create_pipe(lake, inbox, "id INT, n INT", "MAX_SKIP_BATCH_COUNT_ON_ERROR = 1")
    drop_file(inbox, "1.csv", "id,n\n1,ten\n")
    lake.serve()
    remedies = {p["kind"]: p["remedy"] for p in shown(("file_failed", "t"), ("pipe_invalid", "p"))}
    lake.rows(statement_in(remedies["pipe_invalid"], "ALTER PIPE"))
    assert kinds(lake) == [("file_failed", "t")]
    lake.rows(statement_in(remedies["file_failed"], "CALL dismiss_errors"))
    shown()


def test_a_skipped_file_until_it_is_dismissed(lake, inbox, shown):
    create_pipe(lake, inbox, "id INT PRIMARY KEY, n INT")
    for text in ("id,n\n1,1\n", "id,n\n1,100\n"):
        drop_file(inbox, "1.csv", text)
        lake.rows("ALTER PIPE p REFRESH")
    load_a_good_file(lake, inbox)
    (problem,) = shown(("file_skipped", "t"))
    assert "1.csv" in problem["message"]
    lake.rows("ALTER PIPE p SKIP '1.csv'; ALTER PIPE p REFRESH")
    shown()


def test_rejected_rows_until_they_are_retried(lake, inbox, shown):
    create_pipe(lake, inbox, "id INT PRIMARY KEY, n INT", clauses="ON_ERROR = CONTINUE")
    drop_file(inbox, "1.csv", "id,n\n1,3000000000\n2,2\n")
    lake.rows("ALTER PIPE p REFRESH")
    load_a_good_file(lake, inbox)
    (problem,) = shown(("rows_rejected", "t"))
    lake.rows("ALTER TABLE t ALTER COLUMN n TYPE BIGINT")
    lake.rows(statement_in(problem["remedy"], "CALL retry_errors"))
    assert lake.value("SELECT n FROM t WHERE id = 1") == 3_000_000_000
    shown()


def test_a_long_outage_until_the_source_is_back(lake, inbox, shown):
    create_pipe(lake, inbox, "id INT PRIMARY KEY, n INT")
    load_a_good_file(lake, inbox)
    away = inbox.rename(inbox.with_name("away"))
    lake.serve()
    began = "iif(name = 'p', json_extract(definition, '$.outage_since'), 0)"
    wait_until(lambda: in_sqlite(lake, f"SELECT 1 FROM moulin_objects WHERE {began} > 0"))
    lake.stop_processes()
    assert kinds(lake) == []
    earlier = f"json_set(definition, '$.outage_since', {began} - 60000)"
    edit_catalog(lake, "moulin_objects", f"UPDATE moulin_objects SET definition = {earlier} WHERE {began} > 0")
    (problem,) = shown(("outage", "p"))
    assert str(inbox) in problem["message"]
    away.rename(inbox)
    lake.serve()
    shown()


def test_a_stream_that_nears_its_limit_of_transactions_and_then_passes_it(lake, shown):
    create_stream(lake, "'binlog.max_history_nums' = '4'")
    lake.rows("".join(f"INSERT INTO t VALUES ({n});" for n in range(3)))
    shown()
    lake.rows("INSERT INTO t VALUES (3)")
    (problem,) = shown(("stream_nearly_stale", "s"))
    assert "binlog.max_history_nums" in problem["remedy"]
    lake.rows("INSERT INTO t VALUES (4); VACUUM t")
    (problem,) = shown(("stream_stale", "s"))
    assert "binlog.max_history_nums" in problem["message"] and "ALTER STREAM main.s RESET" in problem["remedy"]
    assert problem["remedy"] in lake.error("FROM s")
    lake.rows("ALTER STREAM s RESET")
    shown()


@pytest.mark.parametrize(
    ("limit", "raised"),
    [
        ("'binlog.ttl_seconds' = '1'", "binlog.max_extension_seconds"),
        ("'binlog.max_bytes' = '100'", "binlog.max_bytes"),
    ],
)
def test_a_stream_that_nears_another_limit_until_that_is_raised_or_it_is_read(lake, limit, raised):
    create_stream(lake, limit)
    lake.rows("INSERT INTO t VALUES (1); OPTIMIZE t")
    wait_until(lambda: kinds(lake) == [("stream_nearly_stale", "s")])
    assert raised in lake.value(f"SELECT remedy {PROBLEMS}")
    lake.rows(f"ALTER TABLE t SET TBLPROPERTIES ('{raised}' = '1000000')")
    assert kinds(lake) == []
    lake.rows(f"ALTER TABLE t SET TBLPROPERTIES ('{raised}' = '1')")
    assert kinds(lake) == [("stream_nearly_stale", "s")]
    lake.rows("INSERT INTO sink SELECT id FROM s")
    assert kinds(lake) == []


def test_a_servers_fold_that_keeps_failing_until_it_succeeds(lake, shown):
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY) WITH ({QUICK_FOLDS}); INSERT INTO t VALUES (1)")
    (file,) = lake.path.glob("warehouse/main/t-*/change/data/*")
    mend = damage(file)
    lake.serve()
    (problem,) = shown(("upkeep_failing", "t"))
    assert "fold" in problem["message"] and file.name in problem["message"]
    lake.rows("ALTER TABLE t RENAME TO u; DROP TABLE u")
    assert kinds(lake) == []
    lake.rows("UNDROP TABLE u")
    mend()
    assert kinds(lake) == [("upkeep_failing", "u")]
    lake.serve()
    shown()


def test_maintenance_that_is_turned_off_is_no_problem(lake):
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY) WITH ({QUICK_FOLDS}); INSERT INTO t VALUES (1)")
    mend = damage(next(lake.path.glob("warehouse/main/t-*/change/data/*")))
    lake.serve()
    wait_until(lambda: kinds(lake) == [("upkeep_failing", "t")])
    lake.rows("ALTER TABLE t SET TBLPROPERTIES ('self-optimizing.enabled' = 'false')")
    wait_until(lambda: kinds(lake) == [])
    mend()


def test_a_lone_writers_fold_that_keeps_failing_until_its_remedy_is_run(lake):
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0)")
    mend = damage(next(lake.path.glob("warehouse/main/t-*/change/data/*")))
    # A writer folds once 100 commits are pending in the change store. Smaller ones would share theirs.
    lake.rows("".join(f"INSERT INTO t SELECT {n} FROM range(300);" for n in range(1, 101)))
    assert kinds(lake) == []
    lake.rows("INSERT INTO t SELECT 101 FROM range(300)")
    assert kinds(lake) == [("upkeep_failing", "t")]
    mend()
    lake.rows(statement_in(lake.value(f"SELECT remedy {PROBLEMS}"), "OPTIMIZE"))
    assert kinds(lake) == [] and lake.value("SELECT count(*) FROM t$base") == 102


def test_an_expired_file_that_cannot_be_deleted_is_the_lakes_problem(lake, shown):
    lake.rows("CREATE TABLE t (id INT)")
    # Not even root can unlink a folder.
    (stuck := next(lake.path.glob("warehouse/main/t-*")) / "stuck").mkdir()
    edit_catalog(lake, "moulin_garbage", "INSERT INTO moulin_garbage (url, not_before) VALUES (?, 0)", stuck.as_uri())
    lake.serve()
    (problem,) = shown(("upkeep_failing", None))
    assert str(stuck) in problem["message"]
    assert lake.run("status", code=1).stdout.startswith("the lake: upkeep_failing since ")
    # A reader holds all files for a moment as it starts. Passes meanwhile try nothing, and clear nothing.
    with (lake.path / "locks/readers").open() as readers:
        fcntl.lockf(readers, fcntl.LOCK_SH, 1)
        lake.stop_processes()
        lake.serve()
        time.sleep(1.5)
        assert kinds(lake) == [("upkeep_failing", None)]
    stuck.rmdir()
    lake.rows(statement_in(problem["remedy"], "VACUUM"))
    assert kinds(lake) == []


def test_a_table_that_cannot_be_read_hides_no_other_problem(lake, shown):
    create_stream(lake)
    lake.rows(f"CREATE TABLE gone (id INT) WITH ({BINLOG}); CREATE STREAM left_over ON gone; DROP TABLE gone")
    mends = [damage(file) for file in lake.path.glob("warehouse/main/t-*/**/*.json")]
    lake.serve()
    shown(("upkeep_failing", "t"), ("outage", "s"), ("stream_stale", "left_over"))
    for mend in mends:
        mend()
    lake.serve()
    shown(("stream_stale", "left_over"))
