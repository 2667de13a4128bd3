"""The dashboard's pages, in a browser."""

import pytest

from support.clients.browser import CHROMIUM, DRIVER, NO_BROWSER, chromium
from support.dynamic import REVENUE, SHOP
from support.harness import BINLOG, drop_file, wait_until
from support.servers.kafka import ids, shared_broker
from support.sources import on

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason=NO_BROWSER)

READER = "reader-4f1c9a7e2b6d8035"
CONTROL_ENTER = "\ue009\ue007"


@pytest.fixture(scope="module")
def running_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def browser(running_browser, lake):
    yield running_browser
    complaints = running_browser.complaints()
    running_browser.open("about:blank")
    assert complaints == []


def visit(browser, server, page="", login=""):
    browser.open(f"http://{login}127.0.0.1:{server.port}/#/{page}")


def create_orders(lake, inbox, table="orders", pipe="load", stream="changes"):
    inbox.mkdir()
    lake.rows(f"""
        CREATE TABLE {table} (id INT PRIMARY KEY, n INT)
          WITH ({BINLOG}, 'self-optimizing.minor.trigger.interval' = '1s');
        CREATE STREAM {stream} ON {table}; CREATE VOLUME v LOCATION '{inbox}';
        CREATE PIPE {pipe} AS COPY INTO {table} FROM VOLUME v USING CSV OPTIONS ('header' = 'true')""")


def test_follows_rows_from_a_pipe_to_a_stream(browser, lake, inbox):
    create_orders(lake, inbox)
    lake.rows("""
        CREATE TABLE copied (id INT PRIMARY KEY, n INT);
        CREATE STREAM to_copy ON orders;
        CREATE PIPE copier PIPE_EXECUTION_PAUSED = true AS INSERT INTO copied SELECT id, n FROM to_copy""")
    visit(browser, lake.serve())
    browser.find(".node")
    assert browser.texts(".node strong") == ["orders", "load", "changes", "to_copy", "copied", "copier"]
    assert len(browser.texts(".flow path")) == 5 and browser.texts(".flow .moving") == []

    drop_file(inbox, "1.csv", "id,n\n1,10\n2,20\n3,30\n")
    browser.find("[href='#/pipes/main/load'] > span", "3 rows/min")
    browser.find(".flow .moving")
    wait_until(lambda: browser.texts("[href='#/streams'] > span")[0].startswith("1 commit · "))

    browser.click("nav a", "Streams")
    browser.find("td .badge", "behind")
    behind, _ = browser.rows("Streams")
    assert behind[:6] == ["changes", "behind", "orders", "default", "1", "3"] and behind[7] in ("48 h", "2 d")

    browser.click("td a", "orders")
    wait_until(lambda: ["fold", "succeeded"] in [row[:2] for row in browser.rows("Optimizing history")])
    browser.find(".reason", "nothing is due")
    files = lake.rows("SELECT parse_filename(file_path), record_count::STRING FROM orders$files")
    wait_until(lambda: sorted((row[0], row[3]) for row in browser.rows("Files")) == sorted(files))
    browser.find(".chart .line")


def test_draws_the_graph_of_dynamic_tables_with_their_lag_and_refreshes(browser, lake):
    lake.rows(f"""{SHOP}; CREATE DYNAMIC TABLE revenue AS {REVENUE};
        CREATE DYNAMIC TABLE "<b>" REFRESH INTERVAL 1 DAY AS
          SELECT id, total FROM customers JOIN revenue USING (region);
        INSERT INTO orders VALUES (4, 1, 1)""")
    visit(browser, lake.serve(), "dynamic")
    browser.find("[href='#/dynamic/main/revenue'] > span", "no lag · incremental")
    assert browser.texts(".flow h3") == ["Sources", "Level 1", "Level 2"] and len(browser.texts(".flow path")) == 4
    assert browser.texts(".node strong") == ["customers", "orders", "revenue", "<b>"]
    assert "behind" in browser.texts(".node > span")[-1]
    wait_until(lambda: [row[3] for row in browser.rows("Refreshes")] == ["incremental", "full", "full"])

    browser.click(".node strong", "revenue")
    browser.click("button", "Suspend")
    browser.find(".title .badge", "suspended")
    assert sorted(browser.rows("Sources")) == [["customers", "1", "1"], ["orders", "2", "2"]]


def test_a_pipe_shows_its_files_and_can_be_paused(browser, lake, inbox):
    create_orders(lake, inbox)
    drop_file(inbox, "bad.csv", "id,n\n1,ten\n")
    drop_file(inbox, "good.csv", "id,n\n1,10\n2,20\n")
    visit(browser, lake.serve(), "pipes")
    browser.click("td a", "load")
    browser.find(".title .badge", "blocked")
    ((name, status, error, _),) = wait_until(lambda: browser.rows("Rejected files"))
    assert (name, status) == ("bad.csv", "load failed") and "ten" in error
    lake.rows("ALTER PIPE load SKIP")
    assert [row[:2] for row in wait_until(lambda: browser.rows("Loaded files"))] == [["good.csv", "2"]]

    browser.click("button", "Pause")
    browser.find(".title .badge", "paused")
    assert lake.value("SELECT status FROM information_schema.pipes") == "PAUSED"
    browser.click("button", "Resume")
    browser.find("button", "Pause")
    assert lake.value("SELECT status FROM information_schema.pipes") == "RUNNING"


def test_a_kafka_pipe_shows_its_lag(browser, lake):
    kafka = shared_broker()
    topic = kafka.topic()
    source = f"'{kafka.address}', '{topic}', '', '{kafka.name()}', '', '', '', '', 'raw', 'raw', 0, MAP()"
    lake.rows(f"""
        CREATE TABLE t (id INT);
        CREATE PIPE p PIPE_EXECUTION_PAUSED = true RESET_KAFKA_GROUP_OFFSETS = 'earliest'
          AS COPY INTO t FROM read_kafka({source}) USING JSON""")
    kafka.send(topic, ids(range(3)))
    visit(browser, lake.serve())
    browser.find(".node small", f"from topic {topic}")
    browser.click(".node > span", "0 rows/s · 3 unread")
    browser.find(".tile small", "3 unread")
    assert browser.texts(".problem") == []


def test_a_damaged_table_is_shown_with_its_error_and_hides_no_other(browser, lake, inbox):
    create_orders(lake, inbox)
    lake.rows("CREATE TABLE sound (id INT); INSERT INTO orders VALUES (1, 1)")
    lake.expect_sound = False
    for file in lake.path.glob("warehouse/main/orders-*/**/*.json"):
        file.write_text("damaged")
    visit(browser, lake.serve())
    browser.find(".node")
    shown = dict(zip(browser.texts(".node strong"), browser.texts(".node .badge"), strict=True))
    assert (shown["orders"], shown["changes"]) == ("failed", "failed") and shown["sound"] != "failed"
    browser.click(".node strong", "orders")
    browser.find("h1", "orders")
    assert ".json" in browser.texts(".problem")[0]


def test_shows_the_queue_and_who_works_on_it(browser, lake):
    lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ('self-optimizing.minor.trigger.interval' = '1s');
        INSERT INTO t VALUES (1)""")
    server = lake.serve("--max-optimizers", 0)
    visit(browser, server, "optimizers")
    wait_until(lambda: ["t", "fold", "queued"] in [row[:3] for row in browser.rows("Queue")])
    lake.start("optimizer", "--service", f"http://127.0.0.1:{server.port}")
    wait_until(lambda: ["process", "DEFAULT"] in [row[2:4] for row in browser.rows("Optimizers")])
    wait_until(lambda: ["t", "fold", "succeeded"] in [row[:3] for row in browser.rows("History")])


def test_names_and_errors_stay_text(browser, lake, inbox):
    markup = """<img src=x onerror=alert(1)> '"; -- %2F/#?\\`é"""
    table, pipe, stream = (f"{kind}{markup}" for kind in "tps")
    create_orders(lake, inbox, *('"' + name.replace('"', '""') + '"' for name in (table, pipe, stream)))
    drop_file(inbox, "<b>bold.csv", "id,n\n1,<script>\n")
    drop_file(inbox, "1.csv", "id,n\n1,1\n")
    visit(browser, lake.serve())
    browser.find(".node")
    assert browser.texts(".node strong") == [table, pipe, stream]

    browser.click(".node strong", pipe)
    ((name, _, error, _),) = wait_until(lambda: browser.rows("Rejected files"))
    assert name == "<b>bold.csv" and "<script>" in error
    assert browser.texts("main img, main b, main script") == []
    browser.click("button", "Pause")
    browser.find("button", "Resume")
    assert lake.rows("SELECT pipe_name, status FROM information_schema.pipes") == [(pipe, "PAUSED")]

    browser.click(".title a", table)
    browser.find("h1", table)
    wait_until(lambda: browser.rows("Files"))
    assert browser.texts("main img, .problem") == []


def test_the_console_runs_cancels_and_explains(browser, lake):
    visit(browser, lake.serve(), "sql")
    script = "CREATE TABLE t (n BIGINT, s STRING); INSERT INTO t VALUES (9007199254740993, '<i>'), (2, NULL); FROM t"
    browser.type("textarea", script + CONTROL_ENTER)
    assert wait_until(lambda: browser.rows("2 rows")) == [["9007199254740993", "<i>"], ["2", "NULL"]]
    assert browser.texts(".note") == ["Done.", "2 rows affected"]

    browser.type("textarea", "SELECT count(*) FROM range(1000000000000000)")
    browser.click("#run")
    browser.click("#cancel")
    browser.find(".problem", "Cancelled. What had been committed stays.")

    browser.type("textarea", 'SELECT "<u>" FROM t')
    browser.click("#run")
    wait_until(lambda: "<u>" in "".join(browser.texts(".problem")))


def test_a_read_only_token_looks_but_cannot_pause(browser, lake, inbox, monkeypatch):
    create_orders(lake, inbox)
    monkeypatch.setenv("MOULIN_TOKENS", f"read-only:{READER}")
    server = lake.serve()
    visit(browser, server, "pipes", login=f"anyone:{READER}@")
    browser.find("button:disabled", "Pause")
    assert browser.texts("#state")[0].startswith("read-only")

    server.terminate()
    browser.find(".problem", "The server does not answer.")
    assert browser.rows("Pipes")[0][0] == "load"


def test_a_thousand_tables_are_drawn_a_page_at_a_time(browser, lake):
    lake.rows("".join(f"CREATE TABLE t{n:03} (id INT);" for n in range(1000)))
    visit(browser, lake.serve())
    browser.find(".pager span", "20 of 1,000 tables")
    browser.type("input", "t99")
    wait_until(lambda: browser.texts(".node strong") == [f"t99{n}" for n in range(10)])

    browser.click("nav a", "Tables")
    browser.find(".pager span", "1–50 of 1,000")
    browser.click("button", "Next")
    assert [row[0] for row in browser.rows("Tables")] == [f"t{n:03}" for n in range(50, 100)]
    browser.type("input", "t777")
    # A refresh keeps the filter, and the focus in it.
    lake.rows("CREATE TABLE t7770 (id INT)")
    wait_until(lambda: [row[0] for row in browser.rows("Tables")] == ["t777", "t7770"])
    assert browser.run("return document.activeElement.value") == "t777"


@on("postgres")
def test_a_mirror_shows_its_lag_and_its_tables_phases(browser, lake, mirror, source):
    mirror.start("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE bare (n INT)")
    visit(browser, lake.serve())
    wait_until(lambda: "behind" in str(browser.texts("[href='#/pipes/main/p'] > span")))
    assert browser.texts(".node strong") == ["d.t", "p"]
    browser.click("[href='#/pipes/main/p'] strong", "p")
    wait_until(lambda: "the source keeps" in str(browser.texts(".tile small")))
    bare, mirrored = browser.rows("Mirrored tables")
    assert mirrored[:3] == ["d.t", "public.t", "streaming"] and bare[2] == "left out" and "replica identity" in bare[4]
