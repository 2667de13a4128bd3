"""ALTER TABLE ... ADD PRIMARY KEY, with what else goes on around a table."""

import pytest

from support.harness import BINLOG, SessionFailed, reuses_processes, values

pytestmark = reuses_processes

TABLE = f"CREATE TABLE t (id INT, v STRING) PARTITIONED BY (v) WITH ({BINLOG});"
ADD_KEY = "ALTER TABLE t ADD PRIMARY KEY (id);"
ROWS = "FROM t ORDER BY ALL;"


@pytest.mark.parametrize(
    ("rows", "clause", "message"),
    [
        ("(1, 'a'), (NULL, 'b')", "(id)", "column 'id' is NULL in some rows"),
        ("(1, 'a'), (2, 'b'), (1, 'c')", "(id)", "more than one row has the key (1)"),
        ("(1, 'a'), (1, 'a')", "(id, v)", "more than one row has the key (1, 'a')"),
        ("(1, NULL)", "(id), ALTER COLUMN v SET NOT NULL", "column 'v' is NULL in some rows"),
        ("(1, 'a')", "(idd)", "did you mean 'id'"),
        ("(1, 'a')", "(id), ADD PRIMARY KEY (v)", "only one primary key"),
        ("(1, 'a')", "(id), ADD COLUMN c INT DEFAULT 1", "COMMIT the ADD PRIMARY KEY on its own"),
    ],
)
def test_a_key_that_does_not_hold_changes_nothing(lake, rows, clause, message):
    lake.rows(f"{TABLE} INSERT INTO t VALUES {rows}")

    def state():
        return lake.rows(f"SHOW CREATE TABLE t; {ROWS}"), set(lake.path.glob("warehouse/**/*.*"))

    before = state()
    assert message in lake.error(f"ALTER TABLE t ADD PRIMARY KEY {clause}")
    assert state() == before


def test_the_table_is_then_like_one_created_with_its_key(lake):
    rules = "('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum', 'bucket-key' = 'b')"
    lake.rows(f"""
        CREATE TABLE t (a INT, b INT, n INT) PARTITIONED BY (bucket(8, b), truncate(100, a));
        CREATE TABLE u (a INT, b INT, n INT, PRIMARY KEY (a, b))
          PARTITIONED BY (bucket(8, b), truncate(100, a)) WITH {rules};
        INSERT INTO t SELECT range % 200, range, 1 FROM range(5000); INSERT INTO t VALUES (0, 0, 7);
        DELETE FROM t WHERE n = 7;
        ALTER TABLE t ADD CONSTRAINT pk PRIMARY KEY (a, b) NOT ENFORCED, SET {rules}; INSERT INTO t FROM t""")
    assert lake.value("SHOW CREATE TABLE t") == lake.value("SHOW CREATE TABLE u").replace("TABLE u", "TABLE t")
    assert lake.rows("SELECT count(*), sum(n)::INT FROM t; SELECT n FROM t WHERE b = 42") == [(5000, 10_000), (2,)]
    assert lake.rows("SELECT max(transaction_id) FROM t$transactions; OPTIMIZE t") == [(4,)]
    assert lake.iceberg().load_table("main.t").scan("b = 42").to_arrow().to_pylist() == [{"a": 42, "b": 42, "n": 2}]
    assert "has a primary key already" in lake.error("ALTER TABLE t ADD PRIMARY KEY (a)")


def test_an_empty_table_takes_a_key_and_rows_in_one_transaction(lake):
    assert lake.rows(f"{TABLE} BEGIN; {ADD_KEY} INSERT INTO t VALUES (1, 'a'), (1, 'b'); COMMIT; {ROWS}") == [(1, "b")]
    assert "COMMIT before adding one" in lake.error(
        "CREATE TABLE u (id INT); BEGIN; INSERT INTO u VALUES (1), (1); ALTER TABLE u ADD PRIMARY KEY (id)"
    )


def test_streams_and_versions_keep_the_rows_from_before_the_key(lake):
    lake.rows(f"""
        {TABLE} CREATE STREAM every ON t; CREATE STREAM net ON t PROPERTIES ('type' = 'min_delta');
        INSERT INTO t VALUES (1, 'a'), (1, 'b'), (NULL, 'c'); DELETE FROM t WHERE v <> 'b';
        {ADD_KEY} CREATE STREAM later ON t PROPERTIES ('type' = 'min_delta'); INSERT INTO t VALUES (2, 'x')""")
    assert lake.rows("SELECT id, v, _change_action FROM net") == [(1, "b", "INSERT"), (2, "x", "INSERT")]
    assert lake.rows("SELECT count(*) FROM every; FROM net$snapshot; FROM later$snapshot") == [(6,), (1, "b")]
    assert lake.rows(
        "DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 'y'); SELECT v, _change_action FROM later"
    ) == [
        ("x", "INSERT"),
        ("b", "UPDATE_BEFORE"),
        ("y", "UPDATE_AFTER"),
    ]
    assert lake.rows("VACUUM; SELECT v FROM t AT (VERSION => 1) ORDER BY v") == [("a",), ("b",), ("c",)]
    assert lake.rows("FROM t AT (VERSION => 2); FROM t AT (VERSION => 3) WHERE id = 2") == [(1, "b"), (2, "x")]
    assert (None, "c") in values(
        lake.iceberg().load_table("main.t_binlog_").scan(selected_fields=("id", "v")).to_arrow().to_pylist()
    )
    assert "part of the primary key" in lake.error("CALL rollback_to_transaction('t', 1)")
    assert lake.rows(f"CALL rollback_to_transaction('t', 2); {ROWS}") == [(1, "b")]


def test_rows_that_commit_first_are_checked_and_kept(lake):
    lake.rows(f"{TABLE} INSERT INTO t VALUES (1, 'a')")
    altering = lake.session()
    altering.rows(f"BEGIN; {ADD_KEY}")
    lake.rows("INSERT INTO t VALUES (1, 'b')")
    with pytest.raises(SessionFailed, match="more than one row has the key"):
        altering.rows("COMMIT")
    altering = lake.session()
    altering.rows(f"BEGIN; {ADD_KEY}")
    lake.rows("UPDATE t SET id = 2 WHERE v = 'b'")
    assert altering.rows(f"COMMIT; {ROWS}") == [(1, "a"), (2, "b")]


def test_a_write_that_commits_second_is_an_upsert_or_a_conflict(lake):
    lake.rows("CREATE TABLE t (id INT NOT NULL, v STRING); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    inserting, deleting = lake.session(), lake.session()
    inserting.rows("BEGIN; INSERT INTO t VALUES (1, 'x')")
    deleting.rows("BEGIN; DELETE FROM t WHERE id = 2")
    lake.rows(ADD_KEY)
    inserting.rows("COMMIT")
    with pytest.raises(SessionFailed, match="conflict"):
        deleting.rows("COMMIT")
    assert lake.rows(ROWS) == [(1, "x"), (2, "b")]


def test_a_replica_follows(lake, make_lake):
    replica = make_lake("replica")
    lake.rows(f"{TABLE} INSERT INTO t VALUES (1, 'a'), (1, 'b')")
    lake.run("replicate", "t", "--to", replica.path)
    lake.rows(f"DELETE FROM t WHERE v = 'a'; {ADD_KEY}")
    lake.run("replicate", "t", "--to", replica.path)
    lake.rows("INSERT INTO t VALUES (1, 'c')")
    lake.run("replicate", "t", "--to", replica.path)
    assert replica.rows(f"SHOW CREATE TABLE t; {ROWS}") == lake.rows(f"SHOW CREATE TABLE t; {ROWS}")
