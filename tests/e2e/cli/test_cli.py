"""The command line: options, output, the shell, `check`, and life within a memory limit."""

import contextlib
import csv
import io
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from support.checksums import with_new_checksums
from support.harness import BINLOG, MOULIN, TIMEOUT, bounds_memory
from support.terminal import END_OF_INPUT, INTERRUPT, LEFT, LINE_START, UP, Terminal

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v STRING); INSERT INTO t VALUES (1, 'a'), (2, 'b')"


def shell(lake):
    return Terminal(lake, "sql", "--format", "jsonl")


def output(lake, form, sql):
    return lake.run("sql", "--format", form, "-c", sql).stdout


def test_the_lake_is_the_option_or_else_the_variable_or_else_in_the_working_folder(tmp_path):
    def create(*options, **environment):
        subprocess.run([MOULIN, *options, "sql", "-c", TABLE], cwd=tmp_path, env=environment, check=True)
        return sorted(path.parent.name for path in tmp_path.glob("*/catalog.db"))

    assert create("--lake", "a 100% lake?", MOULIN_LAKE="b") == ["a 100% lake?"]
    assert create(MOULIN_LAKE="b") == ["a 100% lake?", "b"]
    assert create() == ["a 100% lake?", "b", "lake"]
    assert (tmp_path / "lake/warehouse").is_dir()


def test_a_lake_remembers_its_warehouse(lake, tmp_path):
    lake.run("--warehouse", f"file://{tmp_path}/elsewhere", "sql", "-c", "SELECT 1")
    lake.rows(TABLE)
    assert list((tmp_path / "elsewhere").rglob("*.parquet"))
    assert not list(lake.path.rglob("*.parquet"))


def test_a_table_lines_up_wide_characters(lake):
    assert lake.run("sql", "-c", "FROM (VALUES (1, '冰川'), (20, NULL)) v(n, s)").stdout.splitlines()[:6] == [
        "┌────┬──────┐",
        "│  n │ s    │",
        "├────┼──────┤",
        "│  1 │ 冰川 │",
        "│ 20 │ NULL │",
        "└────┴──────┘",
    ]


def test_csv_quotes_what_needs_it_and_tells_null_from_empty(lake):
    text = output(lake, "CSV", """SELECT 'a,b' AS "x,y", 'say "hi"' AS q, e'1\\n2' AS lines, '' AS empty, NULL AS n""")
    assert list(csv.reader(io.StringIO(text))) == [
        ["x,y", "q", "lines", "empty", "n"],
        ["a,b", 'say "hi"', "1\n2", "", ""],
    ]
    assert text.endswith(',"",\n')


def test_jsonl_keeps_decimals_exact_and_writes_iso_timestamps(lake):
    assert lake.rows("""
        SELECT 1.50 AS m, 9223372036854775807 AS n, TIMESTAMP '2026-05-09 10:00:00.25' AS ts,
          TIMESTAMPTZ '2026-05-09 12:00:00+02' AS tz, 'a"\\' || chr(1) AS s, [0.10] AS l""") == [
        ("1.50", 2**63 - 1, "2026-05-09T10:00:00.25", "2026-05-09T10:00:00+00:00", 'a"\\\x01', ["0.10"])
    ]


def test_jsonl_is_strict_json_with_one_line_a_row(lake):
    text = output(lake, "jsonl", "SELECT 'nan'::DOUBLE AS x, e'{\"a\":\\n1}'::JSON AS j")
    assert text.count("\n") == 1
    assert not re.search(r"(?i):\s*nan", text)


def test_jsonl_loses_no_column_of_a_repeated_name(lake):
    assert lake.rows("SELECT 1 AS a, 2 AS a") == [(1, 2)]


def test_rows_go_to_standard_output_and_the_rest_to_standard_error(lake):
    sql = f"{TABLE}; OPTIMIZE t; SELECT max(id) AS a FROM t; SELECT 'x' AS b"
    done = lake.run("sql", "--format", "csv", "--timing", "-c", sql)
    assert done.stdout == "a\n2\nb\nx\n"
    assert "2 rows" in done.stderr
    assert len(re.findall(r"^Time: [\d.]+ s$", done.stderr, re.MULTILINE)) == 5


def test_a_script_stops_at_its_first_error_and_names_the_line(lake, tmp_path):
    script = tmp_path / "load.sql"
    script.write_text(f"{TABLE};\n-- a remark; not a statement\nFROM missing;\nDELETE FROM t;\n")
    done = lake.run("sql", "-f", script, code=1)
    assert done.stdout == ""
    assert "load.sql, line 3" in done.stderr
    assert lake.value("SELECT count(*) FROM t") == 2


def test_semicolons_in_quotes_and_comments_end_no_statement(lake):
    assert lake.rows("SELECT ';\n' AS `a;`, /* ; */ $$;$$ AS \"b;\" -- ;\n;; SELECT 2") == [(";\n", ";"), (2,)]


@pytest.mark.parametrize(
    "call", ["", "sqll", "sql --format xml", "sql -f missing.sql", "--threads 0 sql", "--memory lots sql", "tail"]
)
def test_a_wrong_call_exits_with_2_and_creates_no_lake(lake, call):
    done = lake.run(*call.split(), code=2)
    assert done.stderr
    assert not done.stdout
    assert not lake.path.exists()


@pytest.mark.parametrize(("call", "nearest"), [("sql --fromat csv", "--format"), ("chekc", "check")])
def test_an_unknown_option_gets_the_nearest_one(lake, call, nearest):
    assert nearest in lake.run(*call.split(), code=2).stderr


def test_output_that_cannot_be_written_is_an_error(lake):
    with open("/dev/full", "w") as full:
        assert lake.start("sql", "-c", "SELECT 1", stdout=full).wait(TIMEOUT) == 1


def test_a_closed_pipe_ends_a_long_query_quietly(lake):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = lake.start("sql", "--format", "csv", "-c", "FROM range(100000000000)", **pipes)
    assert process.stdout.readline() == "range\n"
    process.stdout.close()
    process.wait(TIMEOUT)
    assert process.stderr.read() == ""


def test_the_shell_edits_lines_and_goes_on_after_an_error(lake):
    terminal = shell(lake)
    terminal.enter("FROM missing;\n")
    terminal.expect("error:")
    terminal.enter(f"4 AS n;{LEFT * 6}2{LINE_START}SELECT \n")
    terminal.expect('{"n":42}')
    terminal.enter("SELECT '冰'\n")
    terminal.enter("AS s;\n", prompt="...> ")
    terminal.expect('{"s":"冰"}')
    terminal.enter(END_OF_INPUT)
    assert terminal.process.wait(TIMEOUT) == 0


def test_the_shell_recalls_statements_of_an_earlier_run(lake):
    for keys in ("SELECT 6 * 7 AS n;\n", f"{UP}\n"):
        terminal = shell(lake)
        terminal.enter(keys)
        terminal.expect('{"n":42}')
        terminal.enter(END_OF_INPUT)
        assert terminal.process.wait(TIMEOUT) == 0


def test_a_failed_statement_in_the_shell_lets_no_part_of_its_transaction_commit(lake):
    lake.rows(TABLE)
    terminal = shell(lake)
    terminal.enter("BEGIN; INSERT INTO t SELECT nullif(range, 9999), 'x' FROM range(10000);\n")
    terminal.expect("error:")
    terminal.enter("COMMIT;\n", prompt="> ")
    terminal.enter("SELECT count(*) AS n FROM t;\n", prompt="> ")
    terminal.expect('{"n":2}')


def test_a_long_load_shows_progress_and_an_interrupt_cancels_it(lake):
    lake.rows(f"{TABLE}; CREATE TABLE big AS SELECT range AS n FROM range(500000)")
    terminal = shell(lake)
    terminal.enter("INSERT INTO t SELECT 3, 'x' FROM big a, big b WHERE hash(a.n, b.n) = 1;\n")
    terminal.expect("%")
    terminal.press(INTERRUPT)
    terminal.enter("SELECT max(transaction_id) AS last FROM t$transactions;\n")
    terminal.expect('{"last":1}')


def remove(path):
    path.unlink()


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])


def overwrite_start(path):
    with path.open("r+b") as file:
        file.write(b"\xff" * 40)


@pytest.mark.parametrize("damage", [remove, cut_short, overwrite_start])
@pytest.mark.parametrize("files", ["base/data/*", "change/data/*", "base/metadata/*-m0.avro", "base/metadata/*.json"])
def test_check_names_a_damaged_file_and_passes_other_tables(lake, files, damage):
    lake.expect_sound = False
    lake.rows(f"{TABLE}; OPTIMIZE t; CREATE TABLE sound AS SELECT 1 AS n")
    victim = max(lake.path.glob(f"warehouse/main/t-*/{files}"))
    damage(victim)
    done = lake.run("check", code=1)
    assert victim.name in done.stdout + done.stderr
    assert "main.sound: ok" in done.stdout


def test_check_finds_a_row_that_a_lost_delete_revived(lake):
    lake.expect_sound = False
    (url,) = lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH ('base.file-index.hash-bucket' = '1');
        INSERT INTO t SELECT range, 0 FROM range(100); OPTIMIZE t; INSERT INTO t VALUES (77, 1); OPTIMIZE t;
        SELECT file_path FROM t$files WHERE content = 1""")[0]
    path = Path(url.removeprefix("file://"))
    (dead,) = pq.read_table(path)["pos"].to_pylist()
    wrong = path.read_bytes().replace(dead.to_bytes(8, "little"), (dead ^ 1).to_bytes(8, "little"))
    path.write_bytes(with_new_checksums(path.name, wrong))
    done = lake.run("check", "t", code=1)
    assert "(77)" in done.stdout + done.stderr


def test_check_of_an_unknown_table_fails(lake):
    assert "missing" in lake.run("check", "missing", code=1).stderr


def test_a_lake_of_a_newer_format_is_refused_untouched(lake):
    lake.rows(TABLE)
    lake.expect_sound = False
    path = lake.path / "catalog.db"
    with contextlib.closing(sqlite3.connect(path)) as catalog, catalog:
        catalog.execute("UPDATE moulin_settings SET value = '99' WHERE name = 'format_version'")
    before = path.read_bytes()
    assert "99" in lake.error("DELETE FROM t")
    assert path.read_bytes() == before


def test_a_lake_opens_through_a_link(lake, make_lake):
    lake.rows(TABLE)
    link = make_lake("link")
    link.path.symlink_to(lake.path)
    link.rows("DELETE FROM t WHERE id = 1")
    assert lake.rows("FROM t") == [(2, "b")]


def test_a_moved_lake_goes_on_in_its_new_place(lake, make_lake):
    lake.rows(f"{TABLE}; OPTIMIZE t; DELETE FROM t WHERE id = 1; OPTIMIZE t")
    moved = make_lake("moved")
    lake.path.rename(moved.path)
    assert moved.rows("INSERT INTO t VALUES (3, 'c'); OPTIMIZE t; FROM t ORDER BY id") == [(2, "b"), (3, "c")]
    assert not lake.path.exists()


def test_writes_and_cleanup_in_a_copy_of_a_lake_leave_the_original_alone(lake, make_lake):
    lake.rows(f"{TABLE}; OPTIMIZE t")
    files = sorted(lake.path.glob("warehouse/**/*"))
    copy = make_lake("copy")
    shutil.copytree(lake.path, copy.path)
    copy.rows("INSERT OVERWRITE t VALUES (3, 'c'); CALL expire_snapshots('t', older_than => now()); VACUUM t")
    assert copy.rows("FROM t") == [(3, "c")]
    assert lake.rows("FROM t ORDER BY id") == [(1, "a"), (2, "b")]
    assert sorted(lake.path.glob("warehouse/**/*")) == files


@bounds_memory
@pytest.mark.parametrize("properties", ["", f"WITH ({BINLOG})"], ids=["plain", "binlog"])
def test_a_table_five_times_larger_than_memory_loads_folds_and_is_queried(lake, properties):
    rows, width = 640_000, 512
    assert rows * width >= 5 * 64e6
    session = lake.session("--memory", "64MB")
    session.rows(f"""
        CREATE TABLE t (id BIGINT PRIMARY KEY, n INT, pad STRING) {properties};
        INSERT INTO t SELECT range * 7919 % {rows}, 0, repeat(md5(range::TEXT), {width // 32}) FROM range({rows})""")
    summary = "SELECT count(*), sum(n)::INT, min(strlen(pad)) FROM t"
    assert session.rows(summary) == [(rows, 0, width)]
    session.rows("OPTIMIZE t; UPDATE t SET n = 1 WHERE id % 10 = 0")
    assert session.rows(f"{summary}; OPTIMIZE t FULL; {summary}") == [(rows, rows // 10, width)] * 2
    if properties:
        assert session.rows("SELECT count(*) FROM t$binlog") == [(rows + rows // 5,)]
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{session.process.pid}/status").read_text())
    assert int(peak[1]) * 1024 < rows * width


def test_a_view_that_no_longer_binds_hides_no_other_columns(lake):
    lake.rows("CREATE TABLE t (a INT); CREATE VIEW v AS FROM t; CREATE TABLE u (b INT); CREATE VIEW w AS FROM u")
    lake.rows("DROP TABLE t")
    columns = "SELECT table_name, column_name FROM information_schema.columns WHERE table_catalog = 'moulin' ORDER BY 1"
    assert lake.rows(columns) == [("u", "b"), ("w", "b")]
    assert [row[2] for row in lake.rows("SHOW ALL TABLES")] == ["u", "w"]
    assert "t does not exist" in lake.error("FROM v")
