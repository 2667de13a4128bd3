"""Streams: their three types, consuming them, offsets by partition, and what is refused."""

import csv
import json

import pytest

from support.harness import BINLOG, SHARED_DATA, SessionFailed, needs_shared_data, on_both_catalogs

pytestmark = on_both_catalogs

INSERT, BEFORE, AFTER, DELETE = "INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"
CONSUMPTION = "information_schema.table_stream_consumption"
TYPES = ["default", "min_delta", "append_only"]


@pytest.fixture
def sql(lake):
    """Runs statements in one process. Transaction 1 wrote (1, 'a') to table t, and stream s starts after it."""
    run = lake.session().rows
    run(f"""
        CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ({BINLOG});
        CREATE TABLE sink (id INT, v STRING);
        INSERT INTO t VALUES (1, 'a');
        CREATE STREAM s ON t""")
    return run


def changes(sql, source="s"):
    return sql(f"SELECT id, v, _change_action FROM {source}")


def pair(id, before, after):
    return [(id, before, BEFORE), (id, after, AFTER)]


def test_the_doris_quick_start_runs_as_typed(lake):
    lake.rows("""
        CREATE TABLE orders (order_id BIGINT, status VARCHAR(20), amount DECIMAL(10, 2), PRIMARY KEY (order_id));
        INSERT INTO orders VALUES (1, 'created', 10.00);
        ALTER TABLE orders SET ("binlog.enable" = "true", "binlog.format" = "ROW", "binlog.ttl_seconds" = "86400");
        CREATE STREAM orders_cdc ON orders
        PROPERTIES (
            "type" = "min_delta",
            "show_initial_rows" = "false"
        );
        UPDATE orders SET status = 'paid' WHERE order_id = 1;""")
    assert '"type" = "min_delta"' in lake.rows("SHOW CREATE STREAM orders_cdc;")[0][-1]
    (unit,) = lake.records(f"SELECT * FROM {CONSUMPTION} WHERE STREAM_NAME = 'orders_cdc';")
    assert unit.pop("STREAM_ID")
    assert unit == {
        "DB_NAME": "main",
        "STREAM_NAME": "orders_cdc",
        "UNIT": "orders",
        "CONSUMPTION_STATUS": 1,
        "LAG": 1,
        "LAST_CONSUMPTION_TIME": None,
        "STALE_REASON": "N/A",
    }
    assert lake.rows("SELECT status, _change_action FROM orders_cdc") == [("created", BEFORE), ("paid", AFTER)]


# The statements, then what each of TYPES gives.
HISTORIES = {
    "inserted-updated": (
        "INSERT INTO t VALUES (2, 'b'); UPDATE t SET v = 'c' WHERE id = 2",
        [[(2, "b", INSERT), *pair(2, "b", "c")], [(2, "c", INSERT)], [(2, "b", INSERT)]],
    ),
    "inserted-deleted": (
        "INSERT INTO t VALUES (2, 'b'); DELETE FROM t WHERE id = 2",
        [[(2, "b", INSERT), (2, "b", DELETE)], [], [(2, "b", INSERT)]],
    ),
    "updated-twice": (
        "UPDATE t SET v = 'b'; INSERT INTO t VALUES (1, 'c')",
        [pair(1, "a", "b") + pair(1, "b", "c"), pair(1, "a", "c"), []],
    ),
    "updated-back": (
        "UPDATE t SET v = NULL; UPDATE t SET v = 'a'",
        [pair(1, "a", None) + pair(1, None, "a"), [], []],
    ),
    "updated-deleted": (
        "UPDATE t SET v = 'b'; DELETE FROM t",
        [[*pair(1, "a", "b"), (1, "b", DELETE)], [(1, "a", DELETE)], []],
    ),
    "deleted-inserted": (
        "DELETE FROM t; INSERT INTO t VALUES (1, 'b')",
        [[(1, "a", DELETE), (1, "b", INSERT)], pair(1, "a", "b"), [(1, "b", INSERT)]],
    ),
    "absent-deleted": ("INSERT INTO t$change VALUES (9, NULL, 'DELETE', 1, 0)", [[], [], []]),
    "overwritten": ("INSERT OVERWRITE t VALUES (1, 'b')", [pair(1, "a", "b"), pair(1, "a", "b"), []]),
    "rolled-back": (
        "INSERT INTO t VALUES (1, 'b'); CALL rollback_to_transaction('t', 1)",
        [pair(1, "a", "b") + pair(1, "b", "a"), [], []],
    ),
    "truncated": ("TRUNCATE t", [[(1, "a", DELETE)], [(1, "a", DELETE)], []]),
}


@pytest.mark.parametrize("history", HISTORIES)
def test_each_type_gives_its_view_of_a_key_before_and_after_optimizing(sql, history):
    statements, expected = HISTORIES[history]
    for type in TYPES:
        sql(f"CREATE STREAM s_{type} ON TABLE t PROPERTIES ('type' = '{type.upper()}')")
    for step in [statements, "OPTIMIZE t FULL"]:
        sql(step)
        assert [changes(sql, f"s_{type}") for type in TYPES] == expected


def test_a_write_that_loses_on_the_sequence_field_gives_nothing(sql):
    sql(f"""
        CREATE TABLE q (id INT, v INT, PRIMARY KEY (id)) WITH ({BINLOG}, 'sequence.field' = 'v');
        INSERT INTO q VALUES (1, 50); CREATE STREAM late ON q; INSERT INTO q VALUES (1, 30)""")
    assert changes(sql, "late") == []
    assert sql("SELECT stream_has_data('late')") == [(False,)]


def test_select_moves_nothing_and_a_write_moves_only_its_own_stream_past_all_it_read(sql):
    sql("CREATE STREAM other ON t; INSERT INTO t VALUES (2, 'b'), (3, 'c')")
    assert changes(sql) == changes(sql) == [(2, "b", INSERT), (3, "c", INSERT)]
    sql("EXPLAIN INSERT INTO sink SELECT id, v FROM s")
    assert sql("INSERT INTO sink SELECT id, v FROM s WHERE id = 2; SELECT * FROM sink") == [(2, "b")]
    assert sql("SELECT stream_has_data('s'), stream_has_data('other')") == [(False, True)]
    assert sql(f"SELECT STREAM_NAME, LAG, LAST_CONSUMPTION_TIME IS NULL FROM {CONSUMPTION} ORDER BY 1") == [
        ("other", 1, True),
        ("s", 0, False),
    ]


@pytest.mark.parametrize(
    ("statement", "rows"),
    [
        ("INSERT INTO u SELECT id, v FROM s WHERE false", [(2, "old")]),
        ("INSERT INTO u$change SELECT * FROM s", [(2, "b")]),
        ("INSERT OVERWRITE u SELECT id, v FROM s", [(2, "b")]),
        ("MERGE INTO u USING s ON u.id = s.id WHEN MATCHED THEN UPDATE SET v = s.v", [(2, "b")]),
        ("UPDATE u SET v = s.v FROM s WHERE u.id = s.id", [(2, "b")]),
        ("DELETE FROM u WHERE id IN (SELECT id FROM s)", []),
        ("DROP TABLE u; CREATE TABLE u AS SELECT id, v FROM s", [(2, "b")]),
        ("CREATE VIEW w AS SELECT id, v FROM s; INSERT INTO u SELECT * FROM w", [(2, "b")]),
    ],
)
def test_every_kind_of_write_consumes_the_stream(sql, statement, rows):
    sql("CREATE TABLE u (id INT, v STRING, PRIMARY KEY (id)); INSERT INTO u VALUES (2, 'old')")
    assert sql(f"INSERT INTO t VALUES (2, 'b'); {statement}; SELECT * FROM u") == rows
    assert changes(sql) == []


def test_a_write_that_fails_or_is_rolled_back_moves_nothing(lake, sql):
    sql("INSERT INTO t VALUES (2, 'b'); BEGIN; INSERT INTO sink SELECT id, v FROM s; ROLLBACK")
    lake.error("INSERT INTO sink SELECT v::INT, v FROM s")
    sql("CREATE TEMP TABLE scratch AS SELECT * FROM s")
    assert changes(sql) == [(2, "b", INSERT)]


def test_a_transaction_reads_the_same_changes_twice_and_leaves_later_ones(lake, sql):
    sql("INSERT INTO t VALUES (2, 'b'); BEGIN; INSERT INTO sink SELECT id, v FROM s")
    lake.rows("INSERT INTO t VALUES (3, 'c')")
    assert sql("INSERT INTO sink SELECT id, v FROM s; COMMIT; SELECT * FROM sink") == [(2, "b")] * 2
    assert changes(sql) == [(3, "c", INSERT)]


def test_of_two_racing_consumers_one_fails(lake, sql):
    loser = lake.session()
    sql("INSERT INTO t VALUES (2, 'b')")
    loser.rows("BEGIN; INSERT INTO sink SELECT id, v FROM s")
    sql("INSERT INTO sink SELECT id, v FROM s")
    with pytest.raises(SessionFailed, match="another consumer"):
        loser.rows("COMMIT")
    assert sql("SELECT * FROM sink") == [(2, "b")]


def test_case_19_a_writer_that_began_first_and_commits_last_is_still_read(lake, sql):
    slow = lake.session()
    slow.rows("BEGIN; INSERT INTO t VALUES (2, 'A')")
    assert sql("INSERT INTO t VALUES (3, 'B'); INSERT INTO sink SELECT id, v FROM s; FROM sink") == [(3, "B")]
    slow.rows("COMMIT")
    assert changes(sql) == [(2, "A", INSERT)]


def test_initial_rows_are_the_whole_table_once(sql):
    sql('CREATE STREAM seeded ON t PROPERTIES ("show_initial_rows" = "true"); INSERT INTO t VALUES (1, \'b\')')
    assert changes(sql, "seeded") == [(1, "b", INSERT)]
    assert sql("SELECT * FROM seeded$snapshot") == []
    sql("INSERT INTO sink SELECT id, v FROM seeded; DELETE FROM t")
    assert changes(sql, "seeded") == [(1, "b", DELETE)]


def test_ack_and_reset_move_the_stream_and_its_snapshot(sql):
    sql("UPDATE t SET v = 'b'; UPDATE t SET v = 'c'")
    assert sql("SELECT * FROM s$snapshot") == [(1, "a")]
    assert sql("ALTER STREAM s ACK THROUGH 2; ALTER STREAM s ACK THROUGH 2; FROM s$snapshot") == [(1, "b")]
    assert changes(sql) == pair(1, "b", "c")
    sql("ALTER STREAM s RESET TO 0")
    assert changes(sql) == [(1, "a", INSERT), *pair(1, "a", "b"), *pair(1, "b", "c")]
    sql("ALTER STREAM s RESET")
    assert changes(sql) == [(1, "c", INSERT)]


def test_table_changes_reads_any_range_as_any_type(sql):
    sql("UPDATE t SET v = 'b'; UPDATE t SET v = 'c'")
    assert changes(sql, "table_changes('t', 1, 1)") == []
    assert changes(sql, "table_changes('main.t', 1, 2)") == pair(1, "a", "b")
    assert changes(sql, "table_changes('t', 0, 3, 'min_delta')") == [(1, "c", INSERT)]
    assert changes(sql, "table_changes('t', 0, 3, 'append_only')") == [(1, "a", INSERT)]
    assert changes(sql, "table_changes('t', 1, 3, 'detail')") == changes(sql)


def test_a_stream_is_consumed_in_bounded_batches(sql):
    sql("; ".join(f"INSERT INTO t VALUES ({id}, 'x')" for id in range(2, 7)))
    batch = "INSERT INTO sink SELECT id, v FROM read_stream('s', max_transactions => 2); SELECT count(*) FROM sink"
    assert [sql(batch)[0][0] for _ in range(4)] == [2, 4, 5, 5]


def test_a_large_stream_comes_in_the_order_of_its_two_numbers(sql):
    sql("INSERT INTO t SELECT range, 'x' FROM range(2, 5002); INSERT INTO t SELECT range, 'y' FROM range(2, 5002)")
    rows = sql("SELECT _transaction_id, _file_offset, id, _change_action FROM s")
    assert rows == sorted(rows) and len({row[:2] for row in rows}) == 15_000
    assert [row[2:] for row in rows[5000:]] == [(id, action) for id in range(2, 5002) for action in (BEFORE, AFTER)]


def test_a_table_without_a_key_streams_each_copy_of_a_row(sql):
    sql(f"""
        ALTER TABLE sink SET ({BINLOG}); CREATE STREAM every ON sink;
        CREATE STREAM net ON sink PROPERTIES ('type' = 'min_delta');
        INSERT INTO sink VALUES (1, 'a'), (1, 'a'), (2, 'b'), (2, 'b'); DELETE FROM sink WHERE id = 1""")
    assert sorted(changes(sql, "every")) == [(1, "a", DELETE)] * 2 + [(1, "a", INSERT)] * 2 + [(2, "b", INSERT)] * 2
    assert changes(sql, "net") == [(2, "b", INSERT)] * 2


def test_unread_changes_take_the_tables_present_name_and_columns(lake, sql):
    sql("""
        INSERT INTO t VALUES (2, 'b'); OPTIMIZE t;
        ALTER TABLE t ADD COLUMN n INT; ALTER TABLE t RENAME COLUMN v TO w; INSERT INTO t VALUES (3, 'c', 7);
        ALTER TABLE t ALTER COLUMN n TYPE BIGINT; ALTER TABLE t RENAME TO u""")
    assert list(lake.records("FROM s")[0]) == ["id", "w", "n", "_change_action", "_transaction_id", "_file_offset"]
    assert sql("SELECT id, w, n FROM s") == [(2, "b", None), (3, "c", 7)]
    sql("ALTER TABLE u DROP COLUMN w; ALTER TABLE u ADD COLUMN w STRING")
    assert sql("SELECT id, w FROM s") == [(2, None), (3, None)]


def days(sql, key):
    sql(f"""
        CREATE TABLE e (id INT, ts TIMESTAMP{key}) PARTITIONED BY (day(ts)) WITH ({BINLOG});
        CREATE STREAM es ON e;
        INSERT INTO e VALUES (1, '2026-05-09 10:00'), (2, '2026-05-10 10:00');
        INSERT INTO e VALUES (3, '2026-05-09 11:00')""")


def units(sql):
    return sql(f"SELECT UNIT, CONSUMPTION_STATUS, LAG FROM {CONSUMPTION} WHERE STREAM_NAME = 'es' ORDER BY UNIT")


@pytest.mark.parametrize("key", [", PRIMARY KEY (id, ts)", ""], ids=["key", "no-key"])
def test_partitions_are_consumed_and_acknowledged_apart(sql, key):
    days(sql, key)
    assert units(sql) == [("ts_day=2026-05-09", 0, 2), ("ts_day=2026-05-10", 0, 1)]
    sql("INSERT INTO sink SELECT id, '' FROM read_stream('es', units => ['ts_day=2026-05-10'])")
    sql("ALTER STREAM es ACK THROUGH 1 UNIT 'ts_day=2026-05-09'")
    assert units(sql) == [("ts_day=2026-05-09", 1, 1), ("ts_day=2026-05-10", 2, 0)]
    assert sql("SELECT id FROM es$snapshot ORDER BY id") == [(1,), (2,)]
    sql("INSERT INTO e VALUES (4, '2026-05-11'); INSERT INTO sink SELECT id, '' FROM es")
    assert sql("SELECT id FROM sink ORDER BY id") == [(2,), (3,), (4,)]


def test_units_move_together_where_a_key_can_move_between_them(lake, sql):
    days(sql, ", PRIMARY KEY (id)")
    sql("ALTER STREAM es ACK THROUGH 2; UPDATE e SET ts = '2026-05-10' WHERE id = 1")
    one_day = "read_stream('es', units => ['ts_day=2026-05-09'])"
    assert sql(f"SELECT id, _change_action FROM {one_day}") == [(1, BEFORE)]
    assert "move together" in lake.error(f"INSERT INTO sink SELECT id, '' FROM {one_day}")
    assert "move together" in lake.error("ALTER STREAM es ACK THROUGH 3 UNIT 'ts_day=2026-05-09'")
    assert units(sql) == [("ts_day=2026-05-09", 2, 1), ("ts_day=2026-05-10", 2, 1)]


def test_a_stream_is_listed_shown_and_dropped(lake, sql):
    sql("""DROP STREAM s; CREATE STREAM s ON t COMMENT 'it''s mine' PROPERTIES ("type" = "append_only");
        CREATE STREAM IF NOT EXISTS s ON t""")
    (record,) = lake.records("SELECT * EXCLUDE (STREAM_ID, STALE_AFTER) FROM information_schema.table_streams")
    assert record == {
        "DB_NAME": "main",
        "STREAM_NAME": "s",
        "CONSUME_TYPE": "append_only",
        "STREAM_COMMENT": "it's mine",
        "BASE_TABLE_NAME": "t",
        "BASE_TABLE_DB": "main",
        "ENABLED": True,
        "IS_STALE": False,
        "STALE_REASON": "N/A",
    }
    statement = sql("SHOW CREATE STREAM s")[0][-1]
    assert sql("DROP STREAM s; DROP STREAM IF EXISTS s; SHOW STREAMS") == []
    assert sql(f"{statement}; SHOW CREATE STREAM s")[0][-1] == statement


@pytest.mark.parametrize("properties", ["'binlog.enable' = 'false'", "'binlog.enable' = 'true'"])
def test_a_table_without_a_row_binlog_is_refused_with_the_statement_that_mends_it(lake, properties):
    lake.rows(f'CREATE TABLE "my orders" (id INT, PRIMARY KEY (id)) WITH ({properties})')
    create = "CREATE STREAM s ON `my orders`"
    message = lake.error(create)
    lake.rows(f"{message[message.index('ALTER TABLE') :].splitlines()[0]}; {create}")


def test_bad_requests_are_clear_errors_that_move_nothing(lake, sql):
    sql("INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'c'); ALTER STREAM s ACK THROUGH 2")
    for statement, told in [
        ("ALTER STREAM s ACK THROUGH 1", "backwards"),
        ("ALTER STREAM s ACK THROUGH 4", "newest"),
        ("ALTER STREAM s ACK THROUGH 3 UNIT 'day=1'", "no unit"),
        ("ALTER STREAM s RESET TO 4", "0 to 3"),
        ("SELECT * FROM table_changes('t', 2, 9)", "through 3"),
        ("INSERT INTO sink SELECT id, v FROM read_stream('s', max_transactions => 0)", "at least 1"),
        ("SELECT stream_has_data('absent')", "absent"),
        ("CREATE STREAM s ON t", "exists"),
        ("CREATE STREAM n ON t PROPERTIES ('type' = 'mindelta')", "min_delta"),
        ("CREATE STREAM n ON t PROPERTIES ('show_initial_row' = 'true')", "show_initial_rows"),
        ("DELETE FROM s", "only a table"),
    ]:
        assert told in lake.error(statement), statement
    assert changes(sql) == [(3, "c", INSERT)]


def test_a_stream_whose_table_was_dropped_says_so_until_the_table_is_back(lake, sql):
    sql("INSERT INTO t VALUES (2, 'b'); DROP TABLE t")
    assert "dropped" in lake.error("INSERT INTO sink SELECT id, v FROM s")
    sql("UNDROP TABLE t")
    assert changes(sql) == [(2, "b", INSERT)]
    sql(f"DROP TABLE t; CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ({BINLOG})")
    assert "dropped" in lake.error("SELECT * FROM s")


@needs_shared_data
def test_versions_of_the_sp500_give_their_published_differences(lake):
    folder = SHARED_DATA / "sp500"
    versions = sorted(folder.glob("v*.csv"))
    assert len(versions) == 4
    with versions[0].open() as file:
        columns = ", ".join(f'"{name}" STRING' for name in next(csv.reader(file)))
    session = lake.session()
    session.rows(f"""
        CREATE TABLE sp500 ({columns}, PRIMARY KEY (Symbol)) WITH ({BINLOG});
        CREATE VOLUME v LOCATION '{folder}';
        COPY INTO sp500 FROM VOLUME v USING CSV FILES ('{versions[0].name}');
        CREATE STREAM s ON sp500 PROPERTIES ("type" = "min_delta")""")
    for number, version in enumerate(versions[1:], 2):
        session.rows(f"COPY OVERWRITE sp500 FROM VOLUME v USING CSV FILES ('{version.name}')")
        expected = []
        for line in (folder / f"diff_v{number - 1}_v{number}.jsonl").read_text().splitlines():
            change = json.loads(line)
            for side, alone, paired in [("before", DELETE, BEFORE), ("after", INSERT, AFTER)]:
                if image := change.get(side):
                    action = paired if change["op"] == "update" else alone
                    expected.append((*(value or None for value in image.values()), action))
        read = session.rows("SELECT * EXCLUDE (_transaction_id, _file_offset) FROM s")
        assert sorted(read, key=str) == sorted(expected, key=str)
        session.rows(f"ALTER STREAM s ACK THROUGH {number}")
