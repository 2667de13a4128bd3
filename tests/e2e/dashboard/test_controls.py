"""Finding and controlling objects: under a moving list, among hundreds, with odd names, by keyboard and on a phone."""

from support.clients.browser import DOWN, ENTER, ESCAPE, TAB
from support.dashboard import ODD, create_orders, quoted, refresh, refresh_until, visit
from support.harness import BINLOG, drop_file, wait_until

PAUSED = "SELECT pipe_name FROM information_schema.pipes WHERE status = 'PAUSED' ORDER BY 1"


def create_pipes(lake, inbox, *names):
    script = "CREATE VOLUME {0} LOCATION '{1}/{0}'; CREATE PIPE {0} AS COPY INTO t FROM VOLUME {0} USING CSV;"
    lake.rows("CREATE TABLE IF NOT EXISTS t (id INT);" + "".join(script.format(name, inbox) for name in names))


def button_of(name):
    return f"""tr[data-key='["main","{name}"]'] button"""


def listed(browser):
    return [row[0] for row in browser.rows("All pipes")]


def test_pause_hits_the_pipe_that_was_chosen_while_the_list_changes(browser, lake, inbox):
    create_pipes(lake, inbox, "c", "d", "e")
    visit(browser, lake.serve(), "pipes")
    browser.point_at(button_of("d"))
    create_pipes(lake, inbox, "a", "b")
    lake.rows("DROP PIPE c")
    refresh(browser)
    assert listed(browser) == ["c", "d", "e", "a", "b"] and browser.texts(button_of("c")) == []
    browser.click_in_place(times=2)
    browser.find(button_of("d"), "Resume")
    assert lake.rows(PAUSED) == [("d",)]

    # The focus stays with its pipe too, once the pointer has left and the rows move.
    browser.run("document.querySelector(arguments[0]).focus()", button_of("e"))
    browser.point_at("h1")
    refresh(browser)
    assert listed(browser) == ["a", "b", "d", "e"]
    browser.find(button_of("e"))
    browser.press(ENTER, ENTER)
    browser.find(button_of("e"), "Resume")
    assert lake.rows(PAUSED) == [("d",), ("e",)] and browser.texts(".toast.warn") == []


def test_a_button_that_has_just_moved_or_changed_takes_no_click(browser, lake, inbox):
    create_pipes(lake, inbox, "b", "c")
    visit(browser, lake.serve(), "pipes")
    browser.find(button_of("b"))
    # A finger does not hover. This one lands just as the list changes.
    script = """
        const selector = arguments[0];
        new MutationObserver((_, observer) => {
          if (document.querySelectorAll('tbody tr').length < 3) return;
          observer.disconnect();
          document.querySelector(selector).click();
        }).observe(document.body, { childList: true, subtree: true })"""
    browser.run(script, "tbody tr:nth-child(2) button")
    create_pipes(lake, inbox, "a")
    refresh(browser)
    browser.find(".toast p", "The page had just changed, so nothing was done.")
    assert lake.rows(PAUSED) == []


def test_odd_names_stay_text_in_pages_addresses_and_statements(browser, lake, inbox):
    table, pipe, stream = (f"{kind}{ODD}" for kind in "tps")
    create_orders(lake, inbox, *map(quoted, (table, pipe, stream)))
    drop_file(inbox, "1.csv", "id,n\n1,1\n")
    drop_file(inbox, "<b>bold.csv", "id,n\n1,<script>\n")
    lake.error(f"ALTER PIPE {quoted(pipe)} REFRESH")
    visit(browser, lake.serve())
    browser.find(".node")
    assert browser.texts(".node strong") == [table, pipe, stream]

    browser.click(".node strong", pipe)
    ((name, _, error, _),) = wait_until(lambda: browser.rows("Rejected files"))
    assert name == "<b>bold.csv" and "<script>" in error
    assert browser.texts("main img, main b, main script") == []
    browser.click("button", "Pause")
    browser.find("button", "Resume")
    assert lake.rows(PAUSED) == [(pipe,)]

    browser.click(".title a", table)
    browser.find("h1", table)
    browser.reload()
    wait_until(lambda: browser.rows("Some rows") == [["1", "1"]] and browser.rows("Columns"))
    browser.click(".tabs a", "History")
    wait_until(lambda: browser.rows("Versions"))
    browser.click(".tabs a", "Upkeep")
    browser.click("button", "Merge now")
    wait_until(lambda: browser.rows("Files"))
    assert browser.texts("main img, .failure") == []
    browser.press("/")
    browser.paste("dialog input", stream)
    browser.press(ENTER)
    browser.find("h1", stream)


def test_a_thousand_tables_are_paged_filtered_and_found_by_keyboard(browser, lake):
    lake.rows("BEGIN;" + "".join(f"CREATE TABLE t{n:03} (id INT);" for n in range(1000)) + "COMMIT")
    visit(browser, lake.serve())
    browser.find(".foot span", "20 of 1,000 tables")
    browser.type("input", "t99")
    wait_until(lambda: browser.texts(".node strong") == [f"t99{n}" for n in range(10)])

    browser.click("nav a", "Tables")
    browser.find(".foot span", "1–50 of 1,000")
    browser.click("button", "Next")
    assert [row[0] for row in browser.rows("All tables")] == [f"t{n:03}" for n in range(50, 100)]
    browser.point_at("h1")
    # The page's first stop is its filter. A refresh keeps that, and the focus in it.
    browser.run("document.querySelector('main').focus()")
    browser.press(TAB, *"t777")
    lake.rows("CREATE TABLE t7770 (id INT)")
    refresh_until(browser, lambda: [row[0] for row in browser.rows("All tables")] == ["t777", "t7770"])
    assert browser.run("return document.activeElement.value") == "t777"

    browser.press(TAB, "/")
    browser.find("dialog .empty", "And 971 more.")
    browser.press(ESCAPE)
    wait_until(lambda: browser.texts("dialog") == [])
    browser.press("/", *"T777", DOWN, ENTER)
    browser.find("h1", "t7770")


def test_every_page_fits_a_phone_with_its_buttons_in_reach(browser, lake, inbox):
    long = "a_name_that_goes_on_" * 4
    create_orders(lake, inbox, table=long, pipe=f"p{long}", stream=f"s{long}")
    lake.rows(f"INSERT INTO {long} VALUES (1, 1); CREATE DYNAMIC TABLE d{long} WITH ({BINLOG}) AS FROM {long}")
    drop_file(inbox, f"{long}.csv", "id,n\n1,ten\n")
    lake.error(f"ALTER PIPE p{long} REFRESH")
    server = lake.serve()
    browser.resize(360, 740, mobile=True)
    outside = """
        return [...document.querySelectorAll('header *, main *')]
          .filter(e => !e.closest('.flow, .entries, .node, table:not(.stacks)'))
          .filter(e => e.getBoundingClientRect().right > 360)
          .map(e => e.outerHTML.slice(0, 80))"""
    details = [f"tables/main/{long}{tab}" for tab in ("", "/history", "/upkeep")]
    details += [f"pipes/main/p{long}", f"streams/main/s{long}", f"dynamic/main/d{long}"]
    for page in ["", "problems", "tables", "dynamic", "streams", "upkeep", "sql", "start", *details, "pipes"]:
        visit(browser, server, page)
        browser.find("main h1")
        assert browser.run(outside) == [] and browser.run("return innerWidth") == 360, page
    browser.click("button", "Pause")
    browser.find("button", "Resume")
    assert lake.rows(PAUSED) == [(f"p{long}",)]
