"""Backups are taken of lakes in use, and restored to wherever they are needed."""

# ruff: noqa: F811

import json
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.harness import BINLOG, Lake, drop_file, on_both_catalogs, on_disk, on_postgres, wait_until
from support.servers.cloud import KEY_ID, SECRET, bucket, clean_environment, make_proxy, proxy  # noqa: F401
from support.servers.kafka import ids, shared_broker
from support.servers.postgres import postgres
from torture.workload import EAGER

pytestmark = on_disk

TABLES = f"""
    CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH ({BINLOG}, {EAGER}, 'base.file-index.hash-bucket' = '1');
    CREATE TABLE rounds (n INT) WITH ({EAGER}); CREATE STREAM s ON t"""
STATE = "FROM t ORDER BY id; FROM rounds ORDER BY n; SELECT count(*) FROM s"


def write_round(n):
    """Replaces and deletes every file of the round before."""
    return f"""
        BEGIN; INSERT INTO t SELECT range, {n} FROM range(3); INSERT INTO rounds VALUES ({n}); COMMIT;
        OPTIMIZE t FULL; OPTIMIZE rounds FULL; VACUUM"""


def state_after(n):
    return [*((id, n) for id in range(3)), *((round,) for round in range(1, n + 1)), (6 * n - 3,)]


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def backups(tmp_path):
    return tmp_path / "backups"


@pytest.fixture
def in_bucket(proxy, bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    return f"s3://{bucket.name}"


@on_both_catalogs
def test_backups_of_a_busy_lake_are_each_one_moment_of_it(lake, make_lake, backups):
    sql, acknowledged, done = lake.session().rows, [1], threading.Event()
    sql(f"{TABLES}; {write_round(1)}")

    def write():
        while not done.is_set():
            sql(write_round(len(acknowledged) + 1))
            acknowledged.append(len(acknowledged) + 1)

    spans = []
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for _ in range(2):
                before = len(acknowledged)
                lake.run("backup", "--to", backups)
                spans.append(range(before, len(acknowledged) + 2))
                wait_until(lambda: len(acknowledged) >= spans[-1].stop or writer.done())
        finally:
            done.set()
        writer.result()
    for span, catalog in zip(spans, sorted((backups / "catalogs").iterdir()), strict=True):
        restored = make_lake(catalog.stem, "sqlite")
        restored.run("restore", "--from", catalog)
        assert restored.rows(STATE) in map(state_after, span)


def hold_first_upload(proxy, meanwhile):
    """The backup has its snapshot by then, and has copied nothing."""
    lock, happened = threading.Lock(), []

    def handle(request):
        with lock:
            if request.method == "PUT" and not happened:
                happened.append(meanwhile())
        return proxy.forward(request)

    proxy.handle = handle
    return happened


@on_both_catalogs
def test_cleanup_waits_for_a_backup(in_bucket, lake, make_lake, proxy):
    lake.rows(f"{TABLES}; {write_round(1)}")
    before = files_in(lake.path / "warehouse")
    happened = hold_first_upload(proxy, lambda: lake.rows(f"{write_round(2)}; DROP TABLE rounds PURGE; VACUUM"))
    lake.run("backup", "--to", f"{in_bucket}/backups")
    lake.rows("VACUUM")
    assert happened and len(before - files_in(lake.path / "warehouse")) > 8
    restored = make_lake("restored", "sqlite")
    restored.run("restore", "--from", f"{in_bucket}/backups")
    assert restored.rows(STATE) == state_after(1)


@on_postgres
def test_a_backup_that_loses_its_lease_fails(in_bucket, lake, proxy, bucket):
    lake.rows(f"{TABLES}; {write_round(1)}")

    def cut_off():
        database = lake.url.rsplit("/", 1)[1]
        postgres().admin(f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{database}'")
        lake.rows(write_round(2))

    happened = hold_first_upload(proxy, cut_off)
    lake.run("backup", "--to", in_bucket, code=1)
    assert happened and bucket.listed("catalogs/") == []


def test_a_lake_in_a_bucket_is_restored_elsewhere_and_in_place(in_bucket, make_lake, make_database, bucket, backups):
    lake, warehouse = make_lake(), ("--warehouse", f"{in_bucket}/lake")
    lake.run(*warehouse, "sql", "-c", f"{TABLES}; {write_round(1)}")
    lake.run("backup", "--to", backups)
    lake.rows(write_round(2))
    original = bucket.listed("lake/")
    for name, elsewhere in {"folder": (), "bucket": ("--warehouse", f"{in_bucket}/lake2")}.items():
        copy = make_lake(name)
        assert "other engines" in copy.run(*elsewhere, "restore", "--from", backups).stderr
        assert copy.rows(f"{STATE}; {write_round(2)}; {STATE}") == state_after(1) + state_after(2)
        assert bucket.listed("lake/") == original

    shutil.rmtree(lake.path)
    assert "--reuse-warehouse" in lake.run(*warehouse, "restore", "--from", backups, code=1).stderr
    assert "warning" not in lake.run(*warehouse, "restore", "--from", backups, "--reuse-warehouse").stderr
    shared = Lake(lake.path, make_database())
    lake.run("move-catalog", "--to", shared.url)
    lake.expect_sound, shared.warehouse = False, None
    assert shared.rows(f"{STATE}; {write_round(2)}; {STATE}") == state_after(1) + state_after(2)
    shared.run("check")


def test_a_folder_is_restored_to_a_bucket(in_bucket, lake, make_lake, bucket, backups):
    lake.rows(f"{TABLES}; {write_round(1)}")
    lake.run("backup", "--to", backups)
    original, copy = files_in(lake.path / "warehouse"), make_lake("copy")
    copy.run("--warehouse", in_bucket, "restore", "--from", backups)
    assert copy.rows(f"{write_round(2)}; {STATE}") == state_after(2)
    assert bucket.listed() and files_in(lake.path / "warehouse") == original


def test_pipes_are_paused_and_then_catch_up_exactly_once(lake, inbox, backups, tmp_path):
    broker = shared_broker()
    topic, pipes = broker.topic(), ("files", "topic", "follow", "export")
    refresh = "".join(f"ALTER PIPE {pipe} REFRESH;" for pipe in pipes)
    lake.rows(f"""
        CREATE TABLE t (id INT) WITH ({BINLOG}); CREATE TABLE sink (id INT);
        CREATE STREAM s ON t; CREATE STREAM out ON t;
        CREATE VOLUME v LOCATION '{inbox}'; CREATE VOLUME w LOCATION '{tmp_path}/out';
        CREATE PIPE files AS COPY INTO t FROM VOLUME v USING CSV;
        CREATE PIPE topic AS COPY INTO t FROM read_kafka('{broker.address}', '{topic}') USING JSON;
        CREATE PIPE follow AS INSERT INTO sink SELECT id FROM s;
        CREATE PIPE export AS COPY INTO VOLUME w FROM out USING JSON""")
    for id in (1, 3):
        drop_file(inbox, f"{id}.csv", f"id\n{id}\n")
        broker.send(topic, ids([id + 1]))
        lake.rows(refresh)
        if id == 1:
            lake.run("backup", "--to", backups)

    # Only the catalog is lost.
    (lake.path / "catalog.db").unlink()
    assert "paused 4 pipes" in lake.run("restore", "--from", backups, "--reuse-warehouse").stderr
    assert all(("pipe_status", "PAUSED") in lake.rows(f"DESC PIPE {pipe}") for pipe in pipes)
    assert lake.rows(f"{refresh} FROM t ORDER BY id; FROM sink ORDER BY id") == [(1,), (2,), (3,), (4,)] * 2
    assert len(lake.iceberg().load_table("main.t").scan().to_arrow()) == 4
    files = sorted((tmp_path / "out").iterdir())
    assert [json.loads(line)["id"] for file in files for line in file.read_text().splitlines()] == [1, 2, 3, 4, 3, 4]


def test_a_replica_of_a_restored_lake_is_copied_afresh(lake, make_lake, backups):
    replica, restored = make_lake("replica"), make_lake("restored")
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY)")
    lake.run("backup", "--to", backups)
    lake.rows("INSERT INTO t VALUES (1)")
    lake.run("replicate", "t", "--to", replica.path)
    restored.run("restore", "--from", backups)
    for id, how in {2: "copied a snapshot", 3: "applied 1 change"}.items():
        restored.rows(f"INSERT INTO t VALUES ({id})")
        assert how in restored.run("replicate", "t", "--to", replica.path).stderr
    assert replica.rows("FROM t ORDER BY id") == [(2,), (3,)]


def test_a_backup_copies_only_what_is_new_or_was_cut_short(lake, make_lake, backups):
    lake.rows(f"{TABLES}; {write_round(1)}; CREATE TABLE gone AS SELECT 1 AS id; DROP TABLE gone")
    lake.run("backup", "--to", backups)
    assert stat.S_IMODE((backups / "catalogs").stat().st_mode) == 0o700
    assert "of which 0 copied" in lake.run("backup", "--to", backups).stderr
    shutil.rmtree(backups / "catalogs")
    short, zeroed, *_ = backups.rglob("*.parquet")
    short.write_bytes(b"PAR")
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    assert "of which 2 copied" in lake.run("backup", "--to", backups).stderr
    restored = make_lake("restored")
    restored.run("restore", "--from", backups)
    assert restored.rows(f"{STATE}; UNDROP TABLE gone; FROM gone") == [*state_after(1), (1,)]


def test_what_would_lose_data_is_refused(lake, make_lake, backups, tmp_path):
    lake.rows(f"{TABLES}; {write_round(1)}")
    lake.run("backup", "--to", backups)
    new = Lake(tmp_path / "new")

    def error(lake, *arguments):
        return lake.run(*arguments, code=1).stderr

    assert "there is a lake" in error(lake, "restore", "--from", backups, "--reuse-warehouse")
    assert "own folders" in error(lake, "backup", "--to", lake.path / "warehouse/backups")
    assert "another lake" in error(make_lake("other"), "backup", "--to", backups)
    assert "no backup" in error(new, "restore", "--from", tmp_path / "nothing")
    assert "not empty" in error(new, "--warehouse", lake.path / "warehouse", "restore", "--from", backups)
    assert "overlaps" in error(new, "--warehouse", backups / "files", "restore", "--from", backups)
    (catalog,), (data, *_) = (backups / "catalogs").iterdir(), backups.glob("files/main/rounds-*/base/data/*")
    data.unlink()
    assert data.name in error(new, "restore", "--from", backups)
    catalog.write_bytes(catalog.read_bytes()[:5000])
    assert f"{catalog.name} is damaged" in error(new, "restore", "--from", backups, "--reuse-warehouse")
    assert not (new.path / "catalog.db").exists()

    lake.expect_sound = False
    (lake.path / "warehouse" / data.relative_to(backups / "files")).unlink()
    assert f"{data.name} is missing" in error(lake, "backup", "--to", tmp_path / "second")


def test_a_damaged_file_is_named_and_replaces_no_sound_one(lake, backups, tmp_path):
    def flip_a_bit(file):
        content = bytearray(file.read_bytes())
        content[10] ^= 1
        file.write_bytes(content)

    lake.rows(f"{TABLES}; {write_round(1)}")
    lake.run("backup", "--to", backups)
    data, *_ = backups.glob("files/main/rounds-*/base/data/*")
    flip_a_bit(data)
    (lake.path / "catalog.db").unlink()
    restore = ("restore", "--from", backups, "--reuse-warehouse")
    assert data.name in lake.run(*restore, code=1).stderr
    assert data.name in lake.run(*restore, "--allow-damage").stderr
    assert lake.rows(STATE) == state_after(1)

    lake.expect_sound = False
    flip_a_bit(lake.path / "warehouse" / data.relative_to(backups / "files"))
    assert data.name in lake.run("backup", "--to", tmp_path / "second", code=1).stderr
    assert not (tmp_path / "second/catalogs").exists()


def test_files_outside_the_warehouse_are_warned_of(lake, make_lake, backups):
    other = make_lake("other")
    other.rows("CREATE TABLE t AS SELECT 1 AS id")
    lake.rows(f"CALL register_table('t', '{other.iceberg().load_table('main.t').metadata_location}')")
    assert "main.t has 1 file outside" in lake.run("backup", "--to", backups).stderr
    lake.rows("OPTIMIZE t FULL")
    assert "warning" not in lake.run("backup", "--to", backups).stderr
