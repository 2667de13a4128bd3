"""Problems on the dashboard, and the buttons that deal with them."""

from support.dashboard import ODD, create_orders, quoted, refresh, refresh_until, visit
from support.harness import BINLOG, drop_file, wait_until

KINDS = "SELECT kind FROM information_schema.problems ORDER BY 1"


def carry_out(browser, label):
    """Gives what the page then says."""
    browser.run("document.querySelector('.toast')?.remove()")
    browser.click(".problem:not(.good) button", label)
    if label.endswith("…"):
        browser.click("dialog .danger")
    browser.find(".toast")
    refresh(browser)
    return browser.texts(".toast p")[0]


def test_a_blocked_pipe_comes_first_with_its_file_and_line_and_can_be_skipped(browser, lake, inbox):
    create_orders(lake, inbox, pipe=quoted(ODD))
    drop_file(inbox, "1 it's <b>.csv", "id,n\n1,1\n2,<script>\n")
    drop_file(inbox, "2.csv", "id,n\n3,3\n")
    lake.error(f"ALTER PIPE {quoted(ODD)} REFRESH")
    visit(browser, lake.serve())
    browser.find(".problem h3 a", ODD)
    assert browser.texts("main h2")[0] == "Problems" and browser.texts("nav .count") == ["1"]
    assert browser.texts(".message")[0].startswith("1 it's <b>.csv: line 3, column 'n': '<script>' cannot be read")
    assert "BLOCKED" in carry_out(browser, "Try again now")

    browser.click("button", "Skip the file…")
    assert "will not be loaded" in browser.texts("dialog p")[0]
    browser.click("dialog button", "Cancel")
    assert lake.rows(KINDS) == [("pipe_blocked",)]
    assert "skipped 1 it's <b>.csv" in carry_out(browser, "Skip the file…")
    wait_until(lambda: lake.rows("FROM orders") == [(3, 3)])
    browser.click("nav a", "Problems")
    browser.find(".note", "No problems. Nothing needs a person.")


def test_failed_files_and_rejected_rows_outlast_good_files_on_each_of_their_pages(browser, lake, inbox):
    lake.rows(f"""
        CREATE TABLE t (id INT, n INT); CREATE VOLUME v LOCATION '{inbox}/v'; CREATE VOLUME w LOCATION '{inbox}/w';
        CREATE PIPE p AS COPY INTO t FROM VOLUME v USING CSV;
        CREATE PIPE q AS COPY INTO t FROM VOLUME w USING CSV ON_ERROR = CONTINUE""")
    drop_file(inbox / "w", "big.csv", "id,n\n1,3000000000\n")
    for name, text in [("a.csv", "2,two"), ("b.csv", "3,three"), ("c.csv", "4,4")]:
        drop_file(inbox / "v", name, f"id,n\n{text}\n")
    lake.rows("ALTER PIPE q REFRESH; ALTER PIPE p REFRESH")
    server = lake.serve()
    for page in ["", "pipes/main/p", "tables/main/t/history"]:
        visit(browser, server, page)
        browser.find(".problem")
        assert browser.texts(".problem .badge") == ["file failed", "file failed", "rows rejected"]
        assert all("line 2" in message for message in browser.texts(".message"))
    assert [row[1:3] for row in browser.rows("Rejected rows") if "big.csv" in row[0]] == [["2", "n"]]

    carry_out(browser, "Skip the file…")
    assert lake.rows(KINDS) == [("file_failed",), ("rows_rejected",)]
    lake.rows("ALTER TABLE t ALTER COLUMN n TYPE BIGINT")
    assert "rows loaded: 1" in carry_out(browser, "Retry the rows")
    assert lake.rows("FROM t ORDER BY id") == [(1, 3_000_000_000), (4, 4)]
    # The pipe tries it again for the new type, and it is the same problem in other words.
    wait_until(lambda: "as long" in lake.rows("SELECT message FROM information_schema.problems")[0][0])
    assert "skipped b.csv" in carry_out(browser, "Skip the file…")
    assert lake.rows(KINDS) == []


def test_streams_and_dynamic_tables_are_mended_from_the_page(browser, lake):
    lake.rows(f"""
        CREATE TABLE gone (id INT) WITH ({BINLOG}); CREATE STREAM orphan ON gone;
        CREATE DYNAMIC TABLE d AS SELECT count(*) AS n FROM gone; DROP TABLE gone;
        CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}, 'binlog.max_history_nums' = '1');
        CREATE TABLE copy (id INT PRIMARY KEY); CREATE STREAM lost ON t;
        CREATE PIPE p PIPE_EXECUTION_PAUSED = true AS INSERT INTO copy SELECT id FROM lost;
        INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); OPTIMIZE t; VACUUM t;
        CREATE TABLE u (id INT) WITH ({BINLOG}, 'binlog.max_history_nums' = '1'); CREATE STREAM near ON u;
        INSERT INTO u VALUES (1)""")
    lake.error("REFRESH DYNAMIC TABLE d")
    visit(browser, lake.serve(), "problems")
    assert "does not exist" in carry_out(browser, "Refresh now")
    for label in ["Keep changes longer", "Refill its target…", "Restore its table"]:
        assert carry_out(browser, label).startswith("Done")
    refresh_until(browser, lambda: browser.texts("nav .count") == [])
    assert lake.rows("ALTER PIPE p REFRESH; FROM copy ORDER BY id") == [(1,), (2,)]


def test_a_fix_is_not_run_once_its_problem_is_over(browser, lake):
    lake.rows(f"CREATE TABLE t (id INT) WITH ({BINLOG}); CREATE STREAM s ON t; DROP TABLE t")
    visit(browser, lake.serve(), "streams/main/s")
    browser.click("button", "Drop the stream…")
    lake.rows("UNDROP TABLE t")
    refresh(browser)
    browser.click("dialog .danger")
    browser.find(".toast p", "That problem is over, so nothing was done.")
    assert len(lake.rows("SHOW STREAMS")) == 1
