"""A lake of each format version, written years ago, opens whole and goes on working.

Never make an archive again to pass these. fixtures/stored_lake.sql says what is in it.
"""

import json
import re
import tarfile

import pytest

from support.checksums import edit_catalog
from support.clients.postgres import connect, failure, rows
from support.harness import ROOT, Lake, drop_file, in_sqlite
from support.servers.kafka import ids, shared_broker
from support.stored_lakes import ARCHIVES, changed_answers, sources_of_mirrors, unpack, version_of


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, lake, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    unpack(request.param, lake)
    return lake


def test_the_newest_has_every_kind_of_thing_that_is_stored(make_lake, tmp_path):
    with tarfile.open(ARCHIVES[-1]) as archive:
        archive.extractall(tmp_path, filter="data")
    old, new = Lake(tmp_path / "lake"), make_lake("new")
    new.rows("SELECT 1")
    version = "SELECT value FROM moulin_settings WHERE name = 'format_version'"
    assert in_sqlite(old, version) == in_sqlite(new, version)
    tables = [name for (name,) in in_sqlite(new, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert len(tables) > 10 and [name for name in tables if not in_sqlite(old, f"SELECT 1 FROM {name}")] == []

    def members(header, enum):
        body = re.search(rf"enum class {enum} .*?{{(.*?)}}", (ROOT / "src" / header).read_text(), re.DOTALL)[1]
        return len(re.findall(r"\bk[A-Z]", body))

    def distinct(rows):
        return len(in_sqlite(old, f"SELECT DISTINCT {rows}"))

    assert distinct("kind FROM moulin_objects") == members("catalog/records.h", "ObjectKind")
    for end in ("source", "sink"):
        types = f"json_extract(definition, '$.{end}_type') AS t FROM moulin_objects WHERE kind = 'pipe' AND t <> ''"
        calls = re.compile(rf"= connector::Register{end.title()}\(" + r"| mirror::RegisterMirror\(" * (end == "source"))
        assert distinct(types) == sum(len(calls.findall(path.read_text())) for path in (ROOT / "src").rglob("*.cc"))
    metadata = "".join(path.read_text() for path in old.path.rglob("*.metadata.json"))
    functions = {path.stem.replace("_", "-") for path in (ROOT / "src/table/merge/functions").glob("*.cc")}
    assert {"replace", *re.findall(r'"merge-function": ?"(.*?)"', metadata)} == functions
    for part in ("moulin.tombstones", "moulin.index.", "partition-statistics", "theta", "added-position-deletes"):
        assert part in metadata


def test_it_gives_the_answers_that_it_gave(stored):
    stored.run("check")
    assert changed_answers(stored) == []
    assert stored.rows("UNDROP TABLE gone; FROM gone") == [("still here",)]
    assert "stale" in stored.error("FROM left_behind")
    plan = stored.run("sql", "-c", "EXPLAIN ANALYZE FROM tokens WHERE token = 't77x'").stdout
    assert re.search(r"Files ruled out: 1\b", plan), plan


def test_it_gives_them_in_postgres_too_and_a_changed_one_is_noticed(stored, make_database):
    moved = Lake(stored.path, make_database())
    stored.run("move-catalog", "--to", moved.url)
    stored.expect_sound = False
    moved.rows("INSERT INTO parcels VALUES (1, 751, NULL, NULL)")
    assert changed_answers(moved) == ["FROM main.parcels", "FROM main.parcels$transactions"]


def test_it_takes_writes_and_maintenance(stored, tmp_path):
    sql = stored.session().rows
    sql("""
        INSERT INTO versioned VALUES (2, 'late', 4), (3, 'off', 2); INSERT INTO parcels VALUES (1, NULL, 'east', 3);
        INSERT INTO visits VALUES ('/', 1, 90, 'c'); INSERT INTO firsts VALUES (1, 'third'), (2, 'first');
        INSERT INTO shop.orders (region, id, amount) VALUES ('west', 6, 60); DELETE FROM shop.orders WHERE id = 3;
        DELETE FROM typed WHERE l = 0; INSERT INTO tokens VALUES (1, 'new', 9)""")
    Lake(tmp_path / "source").rows("INSERT INTO replica VALUES (2)")
    assert "applied 1 change" in Lake(tmp_path / "source").run("replicate", "replica", "--to", stored.path).stderr
    expected = {
        "versioned": [(1, "on", 5), (3, "off", 2)],
        "parcels": [(1, 750, "east", 3)],
        "visits": [("/", 103, 90, "a,b,c")],
        "firsts": [(1, "first"), (2, "first")],
        "replica": [(1,), (2,)],
        "(SELECT id, state FROM shop.orders)": [(1, "paid"), (4, "paid"), (5, "new"), (6, "new")],
        "(SELECT id FROM shop.orders AT (VERSION => 'opening'))": [(1,), (2,), (3,), (4,)],
        "(SELECT id, _change_action FROM shop.appends)": [(id, "INSERT") for id in range(1, 7)],
        "(SELECT l FROM typed)": [(2,), (3,)],
        "(SELECT id FROM tokens WHERE page = 9)": [(1,)],
    }
    tables = ("shop.orders", "versioned", "parcels", "visits", "firsts", "typed", "tokens")
    for maintenance in (
        "SELECT 1",
        "VACUUM",
        "".join(f"OPTIMIZE {table} FULL;" for table in tables) + "ANALYZE; VACUUM",
    ):
        sql(maintenance)
        assert {rows: sql(f"FROM {rows} ORDER BY ALL") for rows in expected} == expected


@pytest.mark.parametrize("dropped", ["state", "note"])
def test_its_stream_pipe_is_guarded_before_its_first_pass(stored, dropped):
    assert "pipe main.follow" in stored.error("ALTER TABLE shop.copy RENAME TO other")
    assert "pipe main.follow" in stored.error("CREATE TABLE look AS FROM shop.to_follow")
    change = f"DROP COLUMN {dropped}, ADD COLUMN added STRING"
    stored.rows(f"ALTER TABLE shop.orders {change}; UPDATE shop.orders SET added = 'new'")
    assert 'ADD COLUMN "added"' in stored.error("ALTER PIPE follow REFRESH")
    stored.rows(f"ALTER TABLE shop.copy {change}; ALTER PIPE follow REFRESH")
    assert stored.rows("FROM shop.copy ORDER BY id") == stored.rows("FROM shop.orders ORDER BY id")


def test_its_pipes_go_on_where_they_were(stored, tmp_path, monkeypatch):
    broker = shared_broker()
    monkeypatch.setenv("STORED_LAKE_BROKERS", broker.address)
    # The topic of then cannot be made again with its id. Zero stands for a broker that gave none.
    stored.rows("SELECT 1")
    without_id = "json_set(body, '$.topic_id', json('[0, 0]'))"
    edit_catalog(
        stored, "moulin_checkpoints", f"UPDATE moulin_checkpoints SET body = {without_id} WHERE name LIKE 'kafka/%'"
    )
    for topic in ("stored-lake", "stored-lake-out"):
        if broker.partitions(topic):
            broker.delete(topic)
        broker.topic(name=topic)
    broker.send("stored-lake", ids([1, 2, 3]))
    drop_file(tmp_path / "inbox", "4.csv", "id;item\n5;pan\n")
    sql = stored.session().rows
    sql("VACUUM")
    for pipe in ("load_files", "load_topic", "follow", "export", "publish"):
        sql(f"ALTER PIPE {pipe} REFRESH")
    assert sql("FROM loaded ORDER BY id") == [(1, "KETTLE"), (2, "TOASTER"), (3, "JUG"), (5, "PAN")]
    assert sql("FROM messages ORDER BY id") == [(1,), (2,), (3,)]
    assert sql("FROM shop.copy ORDER BY id") == sql("FROM shop.orders ORDER BY id")
    exported = [file.read_text().splitlines() for file in sorted((tmp_path / "outbox").iterdir())]
    assert [{json.loads(line)["_transaction_id"] for line in lines} for lines in exported] == [{1, 2, 3}, {4}]
    assert len(broker.read("stored-lake-out")) == 9


@pytest.mark.parametrize("archive", [path for path in ARCHIVES if version_of(path) >= 4], ids=lambda path: path.name)
def test_its_mirrors_keep_their_tables_and_notice_other_servers(archive, lake, monkeypatch):
    unpack(archive, lake)
    for name, url in sources_of_mirrors("INSERT INTO users VALUES (2, 'c', 'd')").items():
        monkeypatch.setenv(name, url)
    for kind in ("postgres", "mysql"):
        assert "keeps it equal to its source" in lake.error(f"DELETE FROM from_{kind}.log")
        assert "another server" in lake.error(f"ALTER PIPE mirror_{kind} REFRESH")
        lake.rows(f"ALTER PIPE mirror_{kind} RESYNC; DROP PIPE mirror_{kind}")
        assert lake.rows(f"FROM from_{kind}.users ORDER BY id") == [(1, "a"), (2, "c")]
        assert lake.rows(f"FROM from_{kind}.log") == [(1,), (1,)]


@pytest.mark.parametrize("archive", [path for path in ARCHIVES if version_of(path) >= 5], ids=lambda path: path.name)
def test_its_dynamic_tables_go_on_where_they_were(archive, lake):
    unpack(archive, lake)
    assert "is a dynamic table" in lake.error("DELETE FROM popular")
    lake.rows("DELETE FROM sales WHERE id = 2; REFRESH DYNAMIC TABLE popular")
    assert lake.rows("FROM by_item ORDER BY item") == [("jug", 2), ("pan", 9)]
    assert lake.rows("FROM popular") == [("pan",)]


@pytest.mark.parametrize("archive", [path for path in ARCHIVES if version_of(path) >= 6], ids=lambda path: path.name)
def test_its_users_keep_their_passwords_and_grants(archive, lake):
    unpack(archive, lake)
    with connect(lake.serve("--vcluster", "etl"), "ann", "stored") as ann:
        assert rows(ann, "FROM jugs ORDER BY id") == [(1,), (2,)]
        assert failure(ann, "FROM sales").sqlstate == "42501"
        ann.execute("DROP TABLE firsts")
