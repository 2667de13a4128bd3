"""Several servers on one lake share its pipes and its maintenance, and take over from one that is killed or frozen."""

# ruff: noqa: F811

import itertools
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.harness import on_both_catalogs, on_disk, on_postgres, wait_until
from support.kills import NO_KEY, SUMMED
from support.servers.cloud import KEY_ID, SECRET, bucket, clean_environment  # noqa: F401
from support.servers.postgres import query

pytestmark = on_disk

TAKEOVER_SECONDS = 30
ROWS = 100


def pipes_by_server(sql):
    return {pid: set(pipes.split(", ") if pipes else ()) for _, pid, _, _, pipes in sql("SHOW SERVERS")}


def pipes_that_loaded(server):
    return set(re.findall(r"pipe (\S+): loaded", server.log.read_text()))


def freeze_at_work(lake, server):
    """Stops a server in the middle of its work: the session that locks its token also holds two other locks."""
    locks = f"""
        WITH held AS (SELECT pid, (classid::bigint << 32) | objid::bigint AS key FROM pg_locks
                      WHERE locktype = 'advisory' AND mode = 'ExclusiveLock')
        SELECT count(*) FROM moulin_servers JOIN held AS own ON own.key = token JOIN held ON held.pid = own.pid
        WHERE note::json ->> 'pid' = '{server.pid}'"""

    def caught():
        server.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server.pid, os.WSTOPPED | os.WNOWAIT)
        return query(lake.url, locks)[0][0] >= 3 or server.send_signal(signal.SIGCONT)

    wait_until(caught)


@on_postgres
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_three_servers_share_the_pipes_and_two_take_over(lake, bucket, monkeypatch, blow):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", bucket.server.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    lake.warehouse = f"s3://{bucket.name}/warehouse"
    sql, tables = lake.session().rows, ["a", "b", "c"]
    for name, shape in zip(tables, [SUMMED, NO_KEY, SUMMED], strict=True):
        sql(f"""
            CREATE TABLE {name} {shape}; {bucket.volume(folder=name, name=f"{name}_files")}
            CREATE PIPE load_{name} BATCH_INTERVAL_IN_SECONDS = '0.2'
              AS COPY INTO {name} FROM VOLUME {name}_files USING CSV""")
    sql(f"""
        CREATE STREAM s ON a; CREATE TABLE sink {NO_KEY};
        CREATE PIPE drain AS INSERT INTO sink SELECT id, n FROM s""")
    victim, *others = servers = [lake.serve(), lake.serve(), lake.serve()]
    dealt = pipes_by_server(sql)
    assert [dealt[server.pid] for server in servers] == [
        {"main.load_a", "main.drain"},
        {"main.load_b"},
        {"main.load_c"},
    ]
    enough = threading.Event()

    def feed():
        for files in itertools.count(1):
            rows = "id,n\n" + "".join(f"{id},1\n" for id in range((files - 1) * ROWS, files * ROWS))
            for name in tables:
                bucket.put(f"{name}/{files:06}.csv", rows)
            if enough.wait(0.3):
                return files * ROWS

    with ThreadPoolExecutor() as pool:
        fed = pool.submit(feed)
        try:
            wait_until(lambda: all(pipes_that_loaded(server) >= dealt[server.pid] for server in servers))
            sql("ALTER PIPE load_b REFRESH")
            freeze_at_work(lake, victim)
            victim.send_signal(blow)
            taken = dealt[victim.pid]
            wait_until(lambda: set().union(*map(pipes_that_loaded, others)) >= taken, TAKEOVER_SECONDS)
            assert set(pipes_by_server(sql)) == {server.pid for server in others}
            if blow == signal.SIGSTOP:
                before = len(victim.log.read_text())
                victim.send_signal(signal.SIGCONT)
                wait_until(lambda: re.search(r"joins them again.*: loaded", victim.log.read_text()[before:], re.DOTALL))
        finally:
            enough.set()
    rows = fed.result()
    for name in [*tables, "sink"]:
        wait_until(lambda name=name: sql(f"SELECT count(DISTINCT id) FROM {name}") == [(rows,)])
        assert sql(f"SELECT sum(n)::BIGINT FROM {name}") == [(rows,)]
    assert not any("error" in server.log.read_text() for server in others)


@on_both_catalogs
def test_pipes_are_dealt_to_the_servers_of_their_cluster(lake, tmp_path):
    sql = lake.session().rows
    sql("CREATE TABLE t (id INT); CREATE VCLUSTER night")
    for name, cluster in zip("pqrs", ["night", "DEFAULT", "DEFAULT", "DEFAULT"], strict=True):
        sql(f"""
            CREATE VOLUME v{name} LOCATION '{tmp_path}/{name}';
            CREATE PIPE {name} VIRTUAL_CLUSTER = '{cluster}' AS COPY INTO t FROM VOLUME v{name} USING CSV""")
    assert sql("ALTER PIPE s SET PIPE_EXECUTION_PAUSED = true; SHOW SERVERS") == []
    general, night = lake.serve(), lake.serve("--vcluster", "night")
    assert pipes_by_server(sql) == {general.pid: {"main.q", "main.r"}, night.pid: {"main.p"}}
    night.terminate()
    wait_until(lambda: pipes_by_server(sql) == {general.pid: {"main.p", "main.q", "main.r"}})


@on_both_catalogs
def test_each_table_is_folded_by_one_server(lake):
    servers, sql = [lake.serve(), lake.serve()], lake.session().rows
    names = [f"t{i}" for i in range(20)]
    for name in names:
        sql(f"CREATE TABLE {name} (id INT PRIMARY KEY) WITH ('self-optimizing.minor.trigger.interval' = '1')")
    for turn in (1, 2):
        sql("".join(f"INSERT INTO {name} VALUES ({turn});" for name in names))

        def folds():
            return [re.findall(r"table main\.(\w+): folded", server.log.read_text()) for server in servers]

        wait_until(lambda turn=turn: sum(map(len, folds())) == turn * len(names))
    first, second = map(set, folds())
    assert first and second and not first & second
