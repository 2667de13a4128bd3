"""What the dashboard tells of one table."""

import re
import subprocess

from support.clients.browser import ENTER
from support.dashboard import create_orders, log_in, refresh, refresh_until, visit
from support.harness import BINLOG, ONE_BUCKET, TIMEOUT, wait_until


def tiles(browser):
    return dict(zip(browser.texts(".tile span"), browser.texts(".tile strong"), strict=True))


def test_a_table_shows_its_columns_rows_definition_history_and_neighbours(browser, lake, inbox):
    lake.rows(f"""
        CREATE TABLE t (id BIGINT PRIMARY KEY, price DECIMAL(38, 2) DEFAULT 1 COMMENT 'net', s STRING)
          WITH ({BINLOG}, 'self-optimizing.enabled' = 'false');
        INSERT INTO t VALUES (1, 1, 'old'), (2, 2, 'gone'); OPTIMIZE t; CALL create_tag('t', 'first');
        INSERT INTO t VALUES (1, 123456789012345678901234567890.10, ''), (9007199254740993, NULL, 'NULL');
        DELETE FROM t WHERE id = 2;
        CREATE VOLUME v LOCATION '{inbox}'; CREATE PIPE feeder AS COPY INTO t FROM VOLUME v USING CSV;
        CREATE STREAM s ON t; CREATE TABLE copy (id BIGINT);
        CREATE PIPE copier PIPE_EXECUTION_PAUSED = true AS INSERT INTO copy SELECT id FROM s;
        CREATE VIEW ids AS SELECT id FROM t; CREATE DYNAMIC TABLE total AS SELECT count(*) AS n FROM ids""")
    server = lake.serve()
    visit(browser, server, "tables/main/t")
    assert sorted(wait_until(lambda: browser.rows("Some rows"))) == [
        ["1", "123456789012345678901234567890.10", ""],
        ["9007199254740993", "NULL", "NULL"],
    ]
    assert browser.texts(".null") == ["NULL"] and browser.texts(".blank") == [""]
    assert wait_until(lambda: browser.rows("Columns")) == [
        ["idkey", "BIGINT", "no", "", ""],
        ["price", "DECIMAL(38,2)", "yes", "1", "net"],
        ["s", "VARCHAR", "yes", "", ""],
    ]
    browser.find(".tile strong", "2")
    assert "key: id" in browser.texts(".tile small")
    assert browser.texts("[data-key=Definition] pre") == [lake.value("SHOW CREATE TABLE t")]
    assert browser.texts("[data-key='Fed by'] a") == ["feeder"]
    assert browser.texts("[data-key='Read by'] a") == ["s", "copier", "total", "ids"]

    # Watching a table does not read it again and again.
    asked = "SELECT count(*) FROM information_schema.query_history WHERE client = 'dashboard'"
    wait_until(lambda: lake.value(asked) == 4)
    lake.rows("INSERT INTO t VALUES (5, 5, 'new')")
    refresh(browser)
    assert tiles(browser)["Rows"] == "2"
    browser.click("button", "Read again")
    wait_until(lambda: tiles(browser)["Rows"] == "3" and len(browser.rows("Some rows")) == 3)
    wait_until(lambda: lake.value(asked) == 8)

    browser.click(".tabs a", "History")
    versions = wait_until(lambda: browser.rows("Versions"))
    assert [row[:2] for row in versions] == [["4", "INSERT"], ["3", "DELETE"], ["2", "INSERT"], ["1", "INSERT"]]
    assert browser.rows("Tags") == [["first", "1"]]
    refresh(browser)
    browser.click("tr[data-key='1'] button")
    browser.click("#run")
    assert sorted(row[2] for row in wait_until(lambda: browser.rows("2 rows"))) == ["gone", "old"]
    wait_until(lambda: lake.value(f"{asked} AND query_text LIKE '%VERSION =>%'"))
    assert lake.value(asked) == 12

    visit(browser, server, "tables/main/total")
    browser.find("[data-key='Fed by'] a", "t")
    browser.find("pre", lake.value("SHOW CREATE DYNAMIC TABLE total"))
    visit(browser, server, "tables/main/ids")
    browser.find("pre", "CREATE VIEW ids AS SELECT id FROM t")
    assert browser.texts("[data-key='Fed by'] a") == ["t"] and browser.rows("Columns")[0][1] == "BIGINT"
    wait_until(lambda: len(browser.rows("Some rows")) == 3)
    visit(browser, server, "tables/main/nowhere")
    browser.find("h1", "Not found")


def test_a_backlog_is_explained_and_then_folded_and_merged_before_ones_eyes(browser, lake):
    slow = "'self-optimizing.minor.trigger.interval' = '2h'"
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ({ONE_BUCKET}, {slow}); INSERT INTO t FROM range(300); OPTIMIZE t;
        INSERT INTO t FROM range(300, 600); INSERT INTO t FROM range(600, 900)""")
    visit(browser, lake.serve(), "upkeep")
    reason = "It has 2 commits to fold, in 2 files. A fold starts at 12 files, or once a change is 2 hours old."
    refresh_until(browser, lambda: [row[:4] for row in browser.rows("Backlogs")] == [["t", "waiting", reason, "2"]])
    browser.click("td a", "t")
    browser.find(".reason", reason)

    def blocks():
        return len(browser.texts(".commit")), len(browser.texts(".file"))

    assert blocks() == (2, 1)
    browser.click("button", "Fold now")
    wait_until(lambda: blocks() == (0, 2))
    assert tiles(browser)["To fold"] == "0 commits"
    browser.find(".chart .line")

    # The server's own merge.
    lake.rows("ALTER TABLE t SET TBLPROPERTIES ('self-optimizing.minor.trigger.file-count' = '2')")
    (merge,) = refresh_until(browser, lambda: [row for row in browser.rows("Past tasks") if row[0] == "rewrite"])
    assert merge[1:4] == ["succeeded", "Its files are merged because a partition has 2 small files.", "−2 +1"]
    refresh_until(browser, lambda: blocks() == (0, 1))
    assert all(re.fullmatch(r"[A-Z].*\.", row[2]) for row in browser.rows("Past tasks"))
    files = lake.rows("SELECT parse_filename(file_path), record_count::STRING FROM t$files")
    assert [(row[0], row[3]) for row in browser.rows("Files")] == files


def test_a_damaged_table_is_shown_with_its_error_and_blanks_no_page(browser, lake, inbox):
    create_orders(lake, inbox)
    lake.rows("""
        CREATE TABLE sound (id INT); INSERT INTO sound VALUES (7); INSERT INTO orders VALUES (1, 1);
        CREATE VIEW over AS FROM orders; CREATE DYNAMIC TABLE follower AS FROM orders;
        CREATE TABLE torn (id INT); INSERT INTO torn VALUES (1)""")
    lake.expect_sound = False
    for file in [
        *lake.path.glob("warehouse/main/orders-*/**/*.json"),
        *lake.path.glob("warehouse/main/torn-*/**/*.parquet"),
    ]:
        file.write_text("damaged")
    server = lake.serve()
    visit(browser, server)
    browser.find(".node")
    shown = dict(zip(browser.texts(".node strong"), browser.texts(".node .badge"), strict=True))
    assert (shown["changes"], browser.texts("[href='#/tables/main/orders'] .badge")[0]) == ("failed", "failed")
    assert shown["sound"] != "failed" and browser.texts(".failure") == []
    browser.click(".node strong", "orders")
    browser.find("h1", "orders")
    assert ".json" in browser.texts(".failure")[0]
    visit(browser, server, "problems")
    browser.find(".problem pre")
    check = subprocess.run(
        browser.texts(".problem pre")[0], shell=True, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert check.returncode == 1 and ".json" in check.stderr
    for page in ["tables", "dynamic", "pipes", "pipes/main/load", "streams", "upkeep", "sql"]:
        visit(browser, server, page)
        browser.find("main .card")
        # The pipe's page tells of its own failure, but no query of any page fails.
        assert browser.texts("[data-key=errors] .failure") == [], page

    visit(browser, server, "tables/main/torn")
    wait_until(lambda: ".parquet" in str(browser.texts("[data-key='Some rows'] .failure")) and browser.rows("Columns"))
    browser.press("/", *"sound", ENTER)
    wait_until(lambda: browser.rows("Some rows") == [["7"]])


def test_a_user_with_few_grants_sees_only_those_and_no_error(browser, lake, inbox):
    create_orders(lake, inbox)
    lake.rows("""
        CREATE TABLE salaries (n INT); CREATE TABLE shared (n INT); INSERT INTO shared VALUES (1);
        CREATE VIEW payroll AS SELECT sum(n) FROM salaries; CREATE VIEW unseen AS FROM shared;
        CREATE USER ann PASSWORD 'few-grants'; GRANT SELECT ON payroll TO ann;
        GRANT SELECT ON shared TO ann; GRANT SELECT ON PIPE load TO ann""")
    server = lake.serve()
    visit(browser, server)
    log_in(browser, "ann", "few-grants")
    browser.find(".node")
    tabs = [f"tables/main/shared{tab}" for tab in ("", "/history", "/upkeep")]
    for page in ["tables", *tabs, "dynamic", "pipes", "streams", "upkeep", "sql", "start", "pipes/main/load"]:
        visit(browser, server, page)
        browser.find("main .card")
        assert browser.texts(".failure") == [] and "salaries" not in browser.texts("main")[0], page
        assert "unseen" not in browser.texts("main")[0], page
    browser.click("button", "Pause")
    browser.find(".toast.bad")
    assert "OPERATE" in browser.texts(".toast p")[0]
    visit(browser, server, "tables/main/payroll")
    browser.find(".empty", "It reads no table that you may see.")
    visit(browser, server, "tables/main/salaries")
    browser.find("h1", "Not found")
