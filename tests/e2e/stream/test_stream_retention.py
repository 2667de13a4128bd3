"""What the binlog keeps, when a stream goes stale, and how it is reseeded."""

import time

import pytest

from support.harness import BINLOG, wait_until

STREAMS = "information_schema.table_streams"


@pytest.fixture
def sql(lake):
    return lake.session().rows


def create(sql, properties="'binlog.ttl_seconds' = '86400'", transactions=3):
    """Table t, whose transaction n inserted key n, and stream s, which has read nothing."""
    sql(f"CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ({BINLOG}, {properties}); CREATE STREAM s ON t")
    for id in range(1, transactions + 1):
        sql(f"INSERT INTO t VALUES ({id}, 'a')")


def ids(sql, source):
    return [id for (id,) in sql(f"SELECT id FROM {source} ORDER BY id")]


def kept(sql):
    sql("OPTIMIZE t; VACUUM t")
    return ids(sql, "t$binlog")


def stale_reason(sql):
    ((stale, reason),) = sql(f"SELECT IS_STALE, STALE_REASON FROM {STREAMS} WHERE STREAM_NAME = 's'")
    assert stale == (reason != "N/A")
    return reason if stale else None


def test_entries_within_their_ttl_are_kept_though_they_were_read(sql):
    create(sql)
    sql("ALTER STREAM s ACK THROUGH 3")
    assert kept(sql) == [1, 2, 3]


def test_entries_past_their_ttl_wait_for_the_slowest_stream(sql):
    create(sql, "'binlog.ttl_seconds' = '1', 'binlog.max_extension_seconds' = '3600'")
    sql("CREATE STREAM finished ON t; ALTER STREAM s ACK THROUGH 1")
    time.sleep(1.1)
    assert kept(sql) == ids(sql, "s") == [2, 3]
    assert ids(sql, "s$snapshot") == [1]
    assert stale_reason(sql) is None
    sql("DROP STREAM s")
    assert kept(sql) == []
    assert sql("INSERT INTO t VALUES (4, 'a'); SELECT id FROM finished") == [(4,)]


def test_an_unread_partition_holds_the_binlog(sql):
    sql(f"""
        CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id, v)) PARTITIONED BY (v)
          WITH ({BINLOG}, 'binlog.ttl_seconds' = '1', 'binlog.max_extension_seconds' = '3600');
        CREATE STREAM s ON t;
        INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'a');
        ALTER STREAM s ACK THROUGH 3 UNIT 'v=a'""")
    wait_until(lambda: 1 not in kept(sql))
    assert ids(sql, "s") == [2]


def test_a_stream_goes_stale_when_an_unread_entry_outlives_ttl_and_extension(lake, sql):
    create(sql, "'binlog.ttl_seconds' = '1', 'binlog.max_extension_seconds' = '0'")
    wait_until(lambda: kept(sql) == [])
    assert "binlog.ttl_seconds" in stale_reason(sql)
    assert "ALTER STREAM main.s RESET" in lake.error("SELECT * FROM s")


def test_a_stream_with_nothing_unread_never_goes_stale(sql):
    create(sql, "'binlog.ttl_seconds' = '86400', 'binlog.max_extension_seconds' = '0'")
    sql("ALTER STREAM s ACK THROUGH 3; DELETE FROM t WHERE id = 99; ALTER TABLE t SET ('binlog.ttl_seconds' = '1')")
    wait_until(lambda: kept(sql) == [])
    assert stale_reason(sql) is None


def test_stale_after_is_the_oldest_unread_commit_plus_ttl_and_an_equal_extension(sql):
    start = time.time()
    create(sql, "'binlog.ttl_seconds' = '1000'", transactions=1)
    end = time.time()
    sql("INSERT INTO t VALUES (2, 'a')")
    ((stale_after,),) = sql(f"SELECT epoch(STALE_AFTER) FROM {STREAMS}")
    assert start - 0.01 <= stale_after - 2000 <= end + 0.01


def test_a_cap_on_transactions_makes_only_the_lagging_stream_stale(sql):
    create(sql, "'binlog.max_history_nums' = '2'", transactions=5)
    sql("CREATE STREAM near ON t; ALTER STREAM near RESET TO 3")
    assert kept(sql) == ids(sql, "near") == [4, 5]
    assert "binlog.max_history_nums" in stale_reason(sql)
    consumption = "SELECT STALE_REASON FROM information_schema.table_stream_consumption WHERE STREAM_NAME = 's'"
    assert sql(consumption) == [(stale_reason(sql),)]


def test_a_cap_on_bytes_drops_the_oldest_entries(sql):
    create(sql, "'binlog.max_bytes' = '50000'", transactions=0)
    sql("INSERT INTO t SELECT range, md5(range::STRING) FROM range(10, 10000); OPTIMIZE t")
    sql("INSERT INTO t VALUES (1, 'a')")
    assert kept(sql) == [1]
    assert "binlog.max_bytes" in stale_reason(sql)


def test_a_stale_stream_refuses_every_reader_and_is_reseeded_by_reset(lake, sql):
    create(sql, "'binlog.max_history_nums' = '1'")
    sql("CREATE TABLE sink (id INT); VACUUM t")
    for statement in [
        "INSERT INTO sink SELECT id FROM s",
        "SELECT * FROM s$snapshot",
        "SELECT stream_has_data('s')",
        "ALTER STREAM s ACK THROUGH 3",
    ]:
        message = lake.error(statement)
        assert "stale" in message and "RESET" in message
    assert "stale" in lake.run("tail", "s", code=1).stderr
    assert "2 to 3" in lake.error("ALTER STREAM s RESET TO 1")
    assert "after 2" in lake.error("SELECT * FROM table_changes('t', 0, 3)")
    sql("ALTER STREAM s RESET; INSERT INTO sink SELECT id FROM s; INSERT INTO t VALUES (4, 'a')")
    assert (ids(sql, "sink"), ids(sql, "s"), stale_reason(sql)) == ([1, 2, 3], [4], None)


@pytest.mark.parametrize("off", ["'binlog.enable' = 'false'", "'binlog.format' = 'STATEMENT_AND_SNAPSHOT'"])
def test_a_gap_in_the_binlog_leaves_the_stream_stale_until_it_is_reseeded(lake, sql, off):
    create(sql, transactions=1)
    sql(f"ALTER TABLE t SET ({off}); INSERT INTO t VALUES (2, 'a'); ALTER TABLE t SET ({BINLOG})")
    assert "turned off" in stale_reason(sql)
    assert "RESET" in lake.error("SELECT * FROM s")
    lake.error("ALTER STREAM s RESET TO 1")
    sql("ALTER STREAM s RESET")
    assert ids(sql, "s") == [1, 2]


def test_case_20_a_stream_outlives_the_expiry_of_snapshots(sql):
    create(sql, "'snapshot.keep.duration' = '0', 'change.data.ttl.minutes' = '0'", transactions=1)
    sql("ALTER STREAM s ACK THROUGH 1")
    for id in range(2, 6):
        sql(f"INSERT INTO t VALUES ({id}, 'a'); OPTIMIZE t")
    sql("OPTIMIZE t FULL; CALL expire_snapshots('t', older_than => now(), retain_last => 1); VACUUM t")
    assert sql("SELECT count(*) FROM t$snapshots") == [(1,)]
    assert sql("SELECT id, _transaction_id FROM s") == [(id, id) for id in range(2, 6)]
    assert ids(sql, "s$snapshot") == [1]
