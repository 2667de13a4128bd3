"""A full disk and a bucket that goes away: a clear error or a wait, and a server resumes by itself."""

# ruff: noqa: F811

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from support.harness import TIMEOUT, Lake, on_disk, wait_until
from support.kills import FAST, NO_KEY, SUMMED, Feed
from support.servers.cloud import KEY_ID, SECRET, bucket, clean_environment  # noqa: F401

pytestmark = on_disk

NO_SPACE = "No space left on device"


class Chain:
    """A server that loads files into `t`, and passes its changes on to `sink`. One bad batch would stop its pipes."""

    def __init__(self, lake, inbox):
        self.feed, self.sql = Feed(inbox), lake.session().rows
        strict = f"{FAST} MAX_SKIP_BATCH_COUNT_ON_ERROR = '0'"
        self.sql(f"""
            CREATE TABLE t {SUMMED}; CREATE STREAM s ON t; CREATE TABLE sink {NO_KEY};
            CREATE VOLUME v LOCATION '{inbox}';
            CREATE PIPE load INGEST_MODE = 'LIST_PURGE' {strict} AS COPY INTO t FROM VOLUME v USING CSV PURGE = true;
            CREATE PIPE pass {strict} AS INSERT INTO sink SELECT id, n FROM s""")
        self.server = lake.serve()
        self.carries_every_row_once()

    def error_of_load(self):
        return next((line for line in self.server.log.read_text().splitlines() if "error pipe main.load" in line), None)

    def carries_every_row_once(self):
        self.feed.files(2)
        wait_until(lambda: self.sql("SELECT count(*) FROM sink")[0][0] >= self.feed.count)
        wait_until(lambda: not any(self.feed.folder.iterdir()))
        assert self.feed.is_in(self.sql, "t") and self.feed.is_in(self.sql, "sink")
        assert self.sql("FROM load_errors('t')") == []


class SmallDisk:
    """A tmpfs that only its own processes see, as any user may mount one in a namespace."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        mount = 'mount -t tmpfs -o size=16m small "$0" && echo mounted && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
        pipe = subprocess.PIPE
        self.holder = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True)
        self.said = self.holder.stdout.readline().strip()
        self.seen_from_here = Path(f"/proc/{self.holder.pid}/root{folder}")

    def lake(self):
        enter = ["nsenter", f"--target={self.holder.pid}", "--user", "--mount", "--preserve-credentials"]

        class Inside(Lake):
            def command(self, *arguments):
                return enter + super().command(*arguments)

        return Inside(self.folder)

    def fill(self, but=0):
        """Leaves `but` bytes free."""
        with (self.seen_from_here / "ballast").open("ab", buffering=0) as ballast:
            with contextlib.suppress(OSError):
                while True:
                    ballast.write(bytes(1 << 20))
            ballast.truncate(ballast.tell() - but)

    def empty(self):
        (self.seen_from_here / "ballast").unlink()


@pytest.fixture
def disk(tmp_path):
    try:
        disk = SmallDisk(tmp_path / "small")
    except FileNotFoundError as error:
        pytest.skip(f"cannot mount a small disk: {error}")
    with disk.holder:
        if disk.said != "mounted":
            pytest.skip(f"cannot mount a small disk: {disk.said}")
        yield disk


@pytest.fixture
def small_lake(disk):
    lake = disk.lake()
    yield lake
    lake.stop_processes()
    lake.run("check")


def test_a_write_that_fills_the_disk_at_any_point_is_refused_and_leaves_nothing(disk, small_lake):
    # A process that stays keeps the catalog open, as a server would.
    sql, places = small_lake.session().rows, set()
    sql(f"CREATE TABLE t {NO_KEY}")
    files = set(disk.seen_from_here.glob("warehouse/**/*.*"))
    for room in range(0, 1 << 20, 3 * os.sysconf("SC_PAGESIZE")):
        disk.fill(but=room)
        command = small_lake.command("sql", "-c", "INSERT INTO t VALUES (1, 1)")
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        if done.returncode == 0:
            break
        assert done.returncode == 1 and NO_SPACE in done.stderr and "may or may not" not in done.stderr
        assert set(disk.seen_from_here.glob("warehouse/**/*.*")) == files
        assert sql("FROM t") == []
        places |= {place for place in ("/warehouse/", "catalog.db") if place in done.stderr}
    assert len(places) == 2
    assert sql("FROM t") == [(1, 1)]


def test_a_lake_on_a_full_disk_is_read_or_says_why_it_cannot_be_opened(disk, small_lake):
    small_lake.rows("CREATE TABLE t AS SELECT 1")
    disk.fill()
    assert small_lake.rows("FROM t") == [(1,)]
    # A restored lake lacks the index of its log, and needs room for one.
    (index,) = disk.seen_from_here.glob("**/catalog.db-shm")
    index.unlink()
    disk.fill()
    assert NO_SPACE in small_lake.error("FROM t")
    disk.empty()
    assert small_lake.rows("FROM t") == [(1,)]


def test_a_server_outlasts_a_full_disk(disk, small_lake, inbox):
    chain = Chain(small_lake, inbox)
    # Again and again, as an optimizer that fails gives its room back.
    error = wait_until(lambda: disk.fill() or chain.feed.files(1) or chain.error_of_load())
    assert str(disk.folder) in error and NO_SPACE in error
    disk.empty()
    chain.carries_every_row_once()


def test_a_server_outlasts_an_outage_of_its_bucket(make_lake, bucket, inbox, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", bucket.server.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    lake = make_lake()
    lake.warehouse = f"s3://{bucket.name}/lake"
    chain = Chain(lake, inbox)
    with bucket.server.down():
        chain.feed.files(2)
        refused = lake.start("sql", "-c", "INSERT INTO sink VALUES (0, 1)", stderr=subprocess.PIPE)
        assert lake.warehouse in wait_until(chain.error_of_load)
        told = refused.communicate(timeout=TIMEOUT)[1]
        assert refused.returncode == 1 and lake.warehouse in told and "connect" in told
    chain.carries_every_row_once()
    assert SECRET not in chain.server.log.read_text()
