"""Sequences of steps that are each ordinary, and together leave a table in a state that is easy to get wrong."""

import pytest

from support.harness import BINLOG, SessionFailed


@pytest.mark.parametrize("query", ["FROM information_schema.columns", "FROM (DESCRIBE SELECT * FROM s)"])
def test_a_write_that_only_looks_at_the_columns_of_a_stream_does_not_consume_it(lake, query):
    lake.rows(f"""CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE STREAM s ON t; CREATE VIEW v AS FROM s;
                  INSERT INTO t VALUES (1); CREATE TABLE c AS {query}""")
    assert lake.rows("SELECT id FROM s") == [(1,)]


def test_expiry_keeps_the_files_that_another_engines_rollback_brought_back(lake):
    lake.rows("CREATE TABLE k (a INT); INSERT INTO k VALUES (1); INSERT OVERWRITE k VALUES (2)")
    table = lake.iceberg().load_table("main.k")
    table.manage_snapshots().set_current_snapshot(table.snapshots()[0].snapshot_id).commit()
    lake.rows("INSERT INTO k VALUES (3); CALL expire_snapshots('k', older_than => now(), retain_last => 2)")
    assert lake.rows("FROM k ORDER BY a") == [(1,), (3,)]


def test_a_version_whose_snapshot_another_engine_expired_is_refused(lake):
    lake.rows("CREATE TABLE e (a INT); INSERT INTO e VALUES (1); INSERT INTO e VALUES (2)")
    table = lake.iceberg().load_table("main.e")
    table.maintenance.expire_snapshots().by_id(table.snapshots()[0].snapshot_id).commit()
    assert "has expired" in lake.error("FROM e AT (VERSION => 1)")


def test_a_version_that_was_folded_after_a_change_of_schema_outlives_its_change_data(lake):
    lake.rows("""CREATE TABLE t (id INT PRIMARY KEY, v INT)
                   WITH ('change.data.ttl.minutes' = '0', 'snapshot.keep.duration' = '0');
                 INSERT INTO t VALUES (1, 1); ALTER TABLE t ADD COLUMN w INT; OPTIMIZE t; VACUUM t;
                 INSERT INTO t VALUES (2, 2, 2)""")
    assert lake.rows("SELECT id, v FROM t AT (VERSION => 1)") == [(1, 1)]


def test_the_base_store_has_no_null_in_a_column_that_became_not_null(lake):
    lake.rows("""CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, NULL); OPTIMIZE t;
                 UPDATE t SET v = 1; ALTER TABLE t ALTER v SET NOT NULL""")
    assert lake.rows("FROM t$base") == [(1, 1)]
    assert lake.value("SELECT sum(record_count) FROM t$files WHERE content = 0") == 1


def test_widening_a_summed_float_does_not_change_its_total(lake):
    lake.rows("""CREATE TABLE t (id INT PRIMARY KEY, v FLOAT)
                   WITH ('merge-function' = 'aggregate', 'fields.v.aggregate-function' = 'sum');
                 INSERT INTO t VALUES (1, 16777216), (1, 1); ALTER TABLE t ALTER v TYPE DOUBLE""")
    assert lake.value("SELECT v FROM t") == 16777216


def test_a_new_column_with_a_default_is_not_added_over_a_row_that_was_written_meanwhile(lake):
    lake.rows("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    altering = lake.session()
    altering.rows("BEGIN; ALTER TABLE t ADD COLUMN c INT DEFAULT 5")
    lake.rows("INSERT INTO t VALUES (2)")
    with pytest.raises(SessionFailed, match="conflict"):
        altering.rows("COMMIT")
    assert lake.rows("ALTER TABLE t ADD COLUMN c INT DEFAULT 5; FROM t ORDER BY id") == [(1, 5), (2, 5)]


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE t (a INT); PREPARE p AS INSERT OVERWRITE t VALUES (2)",
        "CREATE TEMP TABLE x AS SELECT 1 AS a; INSERT OVERWRITE x VALUES (2)",
    ],
)
def test_an_overwrite_that_could_only_append_is_refused(lake, sql):
    assert "INSERT OVERWRITE" in lake.error(sql)


def test_a_pipe_may_not_feed_its_own_stream(lake):
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY) WITH ({BINLOG}); CREATE STREAM s ON t")
    assert "feed itself" in lake.error("CREATE PIPE p AS INSERT INTO t SELECT id + 1 FROM s")


@pytest.mark.parametrize(
    "steps",
    [
        "ALTER TABLE t RESET PARTITIONED BY; OPTIMIZE t FULL; ALTER TABLE t DROP COLUMN r",
        """ALTER TABLE t ALTER v DROP NOT NULL; INSERT INTO t VALUES (1, 'a', NULL); UPDATE t SET v = 2;
           ALTER TABLE t ALTER v SET NOT NULL""",
    ],
    ids=["partition column dropped", "not null off and on"],
)
def test_replication_follows_several_alterations_in_one_round(lake, make_lake, steps):
    copy = make_lake("copy")
    lake.rows(f"""CREATE TABLE t (id INT PRIMARY KEY, r STRING, v INT NOT NULL) PARTITIONED BY (r) WITH ({BINLOG});
                  INSERT INTO t VALUES (1, 'a', 1); OPTIMIZE t""")
    lake.run("replicate", "t", "--to", copy.path)
    lake.rows(steps)
    lake.run("replicate", "t", "--to", copy.path)
    assert copy.records("FROM t") == lake.records("FROM t") != []
