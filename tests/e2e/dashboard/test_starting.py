"""An empty lake's page, whose statements and commands are run here just as it shows them."""

import json

from support.dashboard import log_in, refresh_until, visit
from support.harness import drop_file, on_both_catalogs, printed_by, wait_until
from support.servers.kafka import shared_broker
from support.sources import on


def card(heading):
    return f"[data-key='{heading}']"


def fill(browser, heading, **fields):
    """Gives the text that the card then shows."""
    for name, value in fields.items():
        browser.paste(f"{card(heading)} [name={name}]", value)
    (text,) = browser.texts(f"{card(heading)} pre")
    return text


def run_in_shell(browser, heading, folder, before="", **fields):
    command = fill(browser, heading, **fields)
    assert browser.texts(f"{card(heading)} button") == ["Copy"]
    printed_by(["sh", "-c", before + command], folder)


def run_from_page(browser, heading):
    browser.click(f"{card(heading)} button", "Open in the console")
    browser.click("#run")
    browser.find(".results > *")
    assert browser.texts(".failure") == []


def has_rows(lake, table, rows):
    made = f"FROM information_schema.table_optimizing WHERE table_name = '{table.rpartition('.')[2]}'"
    return wait_until(lambda: lake.rows(made) and lake.rows(f"FROM {table} ORDER BY ALL") == rows)


def test_the_sample_and_a_folder_under_a_root_work_from_the_console(browser, lake, tmp_path):
    (root := tmp_path / "files").mkdir()
    visit(browser, lake.serve("--allow-root", root))
    browser.find("h1", "This lake is empty")
    run_from_page(browser, "Try it with a few rows")
    assert browser.rows("2 rows") == [["Alder Cafe", "130.00"], ["Birch Books", "35.50"]]

    browser.click("nav a", "Add data")
    run_from_page(browser, "Load files from a folder")
    drop_file(root / "inbox", "1.csv", "id,name\n1,Ada\n")
    assert has_rows(lake, "events", [(1, "Ada")])
    browser.click("nav a", "Overview")
    browser.find(".node strong", "events_pipe")


@on_both_catalogs
def test_any_other_folder_gets_a_command_for_the_shell(browser, make_lake, tmp_path):
    lake, folder = make_lake("the 'lake' $HOME"), tmp_path / "it's $(here)"
    visit(browser, lake.serve())
    before = f"export MOULIN_LAKE='{lake.url}'\n" if lake.url else ""
    run_in_shell(browser, "Load files from a folder", tmp_path, before, Folder=str(folder), Table="select")
    assert "--allow-root" in browser.texts(card("Load files from a folder"))[0]
    assert "postgresql:" not in fill(browser, "Load files from a folder")
    drop_file(folder, "1.csv", "id\n7\n")
    wait_until(lambda: lake.rows("SHOW TABLES") and lake.rows('FROM "select"') == [(7,)])


@on("postgres")
def test_the_command_for_a_mirror_works_beside_the_server_which_shows_its_phases(browser, lake, source, tmp_path):
    source.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    visit(browser, lake.serve())
    run_in_shell(browser, "Mirror a database", tmp_path, URL=source.url())
    assert has_rows(lake, "shop.t", [(1,)])
    browser.click("nav a", "Pipes")
    refresh_until(browser, lambda: [row[4].split(" · ")[0] for row in browser.rows("All pipes")] == ["streaming"])
    assert browser.rows("All pipes")[0][4].endswith(" behind")


def test_the_command_for_a_topic_works_and_a_bad_message_can_be_skipped(browser, lake, tmp_path):
    kafka = shared_broker()
    topic = kafka.topic()
    kafka.send(topic, [json.dumps({"page": "/home"})])
    visit(browser, lake.serve())
    run_in_shell(browser, "Load a Kafka topic", tmp_path, Brokers=kafka.address, Topic=topic)
    assert has_rows(lake, "clicks", [("/home",)])

    kafka.send(topic, ["{broken", json.dumps({"page": "/cart"})])
    browser.click("nav a", "Overview")
    (message,) = refresh_until(browser, lambda: browser.texts(".message"))
    assert f"kafka://{topic}/0" in message and "offset 1" in message
    browser.click("button", "Skip the message…")
    browser.click("dialog .danger")
    assert has_rows(lake, "clicks", [("/cart",), ("/home",)])


def test_a_user_without_grants_is_told_what_to_ask_for(browser, lake):
    lake.rows("""CREATE TABLE hidden (id INT); CREATE USER "new one" PASSWORD 'first-day';""")
    visit(browser, lake.serve())
    log_in(browser, "new one", "first-day")
    browser.find("h1", "You have no tables yet")
    assert str(lake.path) not in browser.run("return fetch('dashboard/visitor').then(answer => answer.text())")
    lake.rows(fill(browser, "Ask for access"))
    run_from_page(browser, "Try it with a few rows")
    assert lake.value("SELECT count(*) FROM totals") == 2
