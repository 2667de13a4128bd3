"""The dashboard's pages of pipes, streams, dynamic tables and optimizers."""

from support.dashboard import create_orders, refresh_until, visit
from support.dynamic import REVENUE, SHOP
from support.harness import drop_file, wait_until
from support.servers.kafka import ids, shared_broker
from support.sources import on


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
    refresh_until(browser, lambda: browser.texts("[href='#/pipes/main/load'] > span") == ["3 rows/min"])
    browser.find(".flow .moving")
    refresh_until(browser, lambda: browser.texts("[href='#/streams/main/changes'] > span")[0].startswith("1 commit · "))

    browser.click("nav a", "Streams")
    browser.find("td .badge", "behind")
    behind, _ = browser.rows("All streams")
    assert behind[:6] == ["changes", "behind", "orders", "default", "1", "3"] and behind[7] in ("48 h", "2 d")

    browser.click("td a", "orders")
    browser.click(".tabs a", "Upkeep")
    refresh_until(browser, lambda: ["fold", "succeeded"] in [row[:2] for row in browser.rows("Past tasks")])
    refresh_until(browser, lambda: browser.texts(".reason") == ["Nothing is due."])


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

    behind, current = browser.rows("All dynamic tables")
    assert behind[2].endswith(" behind") and current[:3] == ["revenue", "active", "no lag"]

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
    assert [row[:2] for row in refresh_until(browser, lambda: browser.rows("Loaded files"))] == [["good.csv", "2"]]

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
    assert browser.texts(".problem, .failure") == []


def test_shows_the_queue_and_who_works_on_it(browser, lake):
    lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ('self-optimizing.minor.trigger.interval' = '1s');
        INSERT INTO t VALUES (1)""")
    server = lake.serve("--max-optimizers", 0)
    visit(browser, server, "upkeep")
    refresh_until(browser, lambda: ["t", "fold", "queued"] in [row[:3] for row in browser.rows("Queue")])
    lake.start("optimizer", "--service", f"http://127.0.0.1:{server.port}")
    refresh_until(browser, lambda: ["process", "DEFAULT"] in [row[2:4] for row in browser.rows("Optimizers")])
    refresh_until(browser, lambda: ["t", "fold", "succeeded"] in [row[:3] for row in browser.rows("Past tasks")])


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
    assert browser.texts(".tile strong")[0] == "streaming"
    browser.click(".problem button", "Give the table up…")
    browser.click("dialog .danger")
    browser.find(".toast.good")
    assert mirror.problems() == []
