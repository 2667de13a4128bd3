"""The dashboard's SQL console."""

import csv
import io

from support.clients.browser import BACKSPACE, CONTROL, ENTER
from support.dashboard import ODD, quoted, run_in_console, stored, visit
from support.harness import wait_until


def editor_text(browser):
    browser.find("#editor")
    return browser.run("return editor.value")


def test_runs_cancels_and_lists_the_tables(browser, lake):
    lake.rows(f"CREATE DATABASE d; CREATE TABLE d.{quoted(ODD)} AS SELECT 1 AS n")
    visit(browser, lake.serve(), "sql")
    browser.click("#tables button", f"d.{ODD}")
    browser.press(CONTROL + ENTER)
    assert wait_until(lambda: browser.rows("1 row")) == [["1"]]

    run_in_console(browser, "CREATE TABLE t (s STRING); INSERT INTO t VALUES ('<i>'), (NULL); FROM t")
    assert browser.rows("2 rows") == [["<i>"], ["NULL"]] and browser.texts(".note") == ["Done.", "2 rows affected"]
    browser.find("#tables button", "t")

    browser.paste("#editor", "SELECT count(*) FROM range(1000000000000000)")
    browser.click("#run")
    browser.click("#cancel")
    browser.find(".failure", "Cancelled. What had been committed stays.")


def test_keeps_its_text_and_history_but_no_secret_and_no_erased_data(browser, lake):
    visit(browser, lake.serve(), "sql")
    run_in_console(browser, "SELECT 1")
    run_in_console(browser, "SELECT 2")
    browser.type("#editor", "SELECT 'not run'")
    browser.reload()
    assert editor_text(browser) == "SELECT 'not run'" and browser.texts("#history button") == ["SELECT 2", "SELECT 1"]
    browser.click("#history button", "SELECT 1")
    assert editor_text(browser) == "SELECT 1"
    kept = browser.texts("#history button")
    assert kept == ["SELECT 'not run'", "SELECT 2", "SELECT 1"]

    for script in [
        "ALTER USER nobody hush",
        "ALTER /* */ USER nobody PASSWORD hush",
        "CREATE STORAGE CONNECTION c TYPE S3 ACCESS_KEY = 'hush",
        "SELECT 'postgresql://app:hush@db/shop'",
        "SELECT 'postgresql://app:hush",
        "SELECT 'https://bucket/file?signature=hush'",
        "SELECT MAP {'sasl.password': 'hush'}",
    ]:
        run_in_console(browser, script)
        browser.find("#private")
        assert "hush" not in stored(browser), script
    assert browser.texts("#history button") == kept

    # Not even while the word that tells is being deleted.
    browser.paste("#editor", "ERASE FROM t WHERE name = 'hush'")
    browser.run("editor.setSelectionRange(5, 5)")
    browser.press(BACKSPACE)
    assert editor_text(browser).startswith("ERAS FROM") and "hush" not in stored(browser)
    browser.reload()
    assert editor_text(browser) == ""
    browser.click("button", "Clear")
    assert "SELECT" not in stored(browser)

    for script in ["ERASE FROM t WHERE name = 'hush'", "SELECT 1; erase FROM t WHERE email = 'hush@example.com'"]:
        run_in_console(browser, "SELECT 'hush'")
        assert "hush" in stored(browser)
        run_in_console(browser, script)
        browser.find("#private")
        assert "hush" not in stored(browser) and browser.texts("#history button") == []


def test_points_at_the_place_of_an_error(browser, lake):
    lake.rows("CREATE TABLE t (id INT)")
    visit(browser, lake.serve(), "sql")
    long = "id, " * 60
    for script, word in [
        ("SELECT 'é表😀'; SELECT 'é表😀', nope FROM t", "nope"),
        ('SELECT 1;\n\n-- id\nSELECT id,\n\t`id`, "<u>" FROM t', '"<u>"'),
        (f"SELECT {long} nope, {long} 1 FROM t", "nope"),
        ("SELECT 'é😀'; CREATE TABLE u (\"é\" INT, b WRONG)", "WRONG"),
        ("SELECT 1;\nFROM t WHERE id = = 1", "="),
        ("SELECT 'é';\n  DROP PIPE absent ;\nSELECT 2", "DROP PIPE absent"),
    ]:
        run_in_console(browser, script)
        before = script[: script.rindex(word)].split("\n")
        assert browser.texts("mark") == [word], script
        browser.click("#place", f"Go to line {len(before)}, column {len(before[-1]) + 1}")
        assert browser.run("return editor.value.slice(editor.selectionStart, editor.selectionEnd)") == word


def test_values_stay_exact_on_the_page_and_in_a_file_without_formulas(browser, lake):
    exact = {
        "-9223372036854775807::BIGINT": "-9223372036854775807",
        "170141183460469231731687303715884105727::HUGEINT": "170141183460469231731687303715884105727",
        "'-12345678901234567890.1234567890'::DECIMAL(38, 10)": "-12345678901234567890.1234567890",
        "-1e-300": "-1e-300",
        "TIMESTAMP '2026-01-02 03:04:05.000006'": "2026-01-02 03:04:05.000006",
        "TIMESTAMPTZ '2026-01-02 03:04:05.000006+00'": "2026-01-02 08:34:05.000006+05:30",
        "e'a,\"b\"\\n  é表'": 'a,"b"\n  é表',
        "'007'": "007",
        "'-5'": "-5",
    }
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "  =1", "\uff1d1"]
    cells = [*exact, *(f"'{text}'" for text in formulas), "''", "NULL"]
    visit(browser, lake.serve(), "sql")
    run_in_console(
        browser, f"""SET TimeZone = 'Asia/Kolkata'; SELECT {", ".join(f'{cell} AS "=c"' for cell in cells)}"""
    )
    assert browser.rows("1 row") == [[*exact.values(), *formulas, "", "NULL"]]
    browser.click("button", "Save as CSV")
    text = browser.downloaded("result.csv").decode("utf-8-sig")
    names, row = csv.reader(io.StringIO(text, newline=""))
    assert row == [*exact.values(), *("'" + formula for formula in formulas), "", ""]
    assert all(name.startswith("'=c") for name in names)
    assert "\r\n-9223372036854775807," in text and text.endswith(',"",\r\n')

    # Numbers that a float cannot tell apart, and more rows than one page has.
    run_in_console(browser, "SELECT 90071992547409920 + range AS n FROM range(60)")
    browser.click("th button", "n")
    assert [row[0] for row in browser.rows("60 rows")] == [str(90071992547409920 + n) for n in range(59, 9, -1)]
    browser.click("button", "Save as CSV")
    assert len(browser.downloaded("result.csv").splitlines()) == 61


def test_a_double_click_or_key_press_runs_a_statement_once(browser, lake):
    lake.rows("CREATE TABLE t (how STRING)")
    visit(browser, lake.serve(), "sql")
    browser.paste("#editor", "INSERT INTO t VALUES ('click')")
    browser.point_at("#run")
    browser.click_in_place(times=2)
    browser.find(".note", "1 row affected")

    browser.paste("#editor", "INSERT INTO t VALUES ('keys')")
    browser.press(CONTROL + ENTER, CONTROL + ENTER)
    browser.find(".note", "1 row affected")
    # A key that is held repeats long after the statement has ended.
    for _ in range(3):
        held = {"key": "Enter", "modifiers": 2, "autoRepeat": True}
        browser.devtools("Input.dispatchKeyEvent", type="keyDown", **held)

    # The second press comes when the first run has already ended.
    browser.paste("#editor", "INSERT INTO t VALUES ('late')")
    script = """
        const done = arguments[0], second = new KeyboardEvent('keydown', { key: 'Enter', ctrlKey: true });
        document.getElementById('run').click();
        new MutationObserver((_, observer) => {
          if (!document.querySelector('.note')) return;
          observer.disconnect();
          editor.dispatchEvent(second);
          done();
        }).observe(document.body, { childList: true, subtree: true })"""
    browser.call("POST", "/execute/async", script=script, args=[])
    browser.find(".note", "1 row affected")
    assert lake.rows("FROM t ORDER BY 1") == [("click",), ("keys",), ("late",)]
