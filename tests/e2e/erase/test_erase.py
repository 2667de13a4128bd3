"""ERASE on one table: what goes, what stays, and what is left in the lake's files."""

import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import IntegerType, NestedField, StringType

from support.foreign_tables import Foreign, contents
from support.harness import BINLOG, EXPIRE, ONE_BUCKET, drop_file, on_both_catalogs, reuses_processes
from support.iceberg_spec import Stored
from support.inlined import leave_inlined
from support.traces import erase, places_with

pytestmark = reuses_processes

# The least and the greatest value, so that they are bounds too.
ADA, OLD = "aaa.ada@example.org", "zzz.ada@example.org"
ERASE = f"ERASE FROM t WHERE email = '{ADA}'"
OTHERS = "INSERT INTO t (id, email) SELECT range, 'user' || range FROM range(2, 6);"


def versions(lake, table="t"):
    numbers = lake.rows(f"SELECT transaction_id FROM {table}$transactions ORDER BY 1")
    return {number: lake.rows(f"FROM {table} AT (VERSION => {number}) ORDER BY ALL") for (number,) in numbers}


def without(before, *ids):
    return {number: [row for row in rows if row[0] not in ids] for number, rows in before.items()}


def keeps_the_specification(lake, *stores):
    for store in stores:
        assert Stored(lake.iceberg().load_table(f"main.{store}")).broken_rules() == set()


@on_both_catalogs
def test_a_person_leaves_every_file_and_all_others_keep_their_history(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, email STRING NOT NULL, n INT) PARTITIONED BY (bucket(2, n))
          WITH ({BINLOG}, {ONE_BUCKET});
        CREATE INDEX by_email ON t (email) USING BITMAP; CREATE STREAM s ON t;
        INSERT INTO t VALUES (1, '{OLD}', 1); {OTHERS} CALL create_tag('t', 'first');
        UPDATE t SET email = '{ADA}' WHERE id = 1; UPDATE t SET n = 2 WHERE id > 3; OPTIMIZE t; ANALYZE t;
        DELETE FROM t WHERE id = 2; OPTIMIZE t FULL; UPDATE t SET n = 3""")
    last = leave_inlined(lake, lambda n: f"INSERT INTO t VALUES (1, '{ADA}', {n}), (3, 'user3', {n})")
    before = versions(lake)
    changes = lake.rows("FROM t$binlog WHERE id <> 1 ORDER BY _transaction_id, _file_offset")
    assert len(places_with(lake, ADA, OLD)) > 10

    report = erase(lake, ERASE)
    assert places_with(lake, ADA, OLD) == []
    assert report["table", "main.t"]["present_rows"] == 1
    assert report["table", "main.t"]["stored_rows"] > last
    assert {"backups", "replicas", "stream"} <= {place for (place, _), line in report.items() if line["to_do"]}
    erasure = max(before) + 1
    assert versions(lake) == without(before | {erasure: before[erasure - 1]}, 1)
    assert lake.rows("SELECT id FROM t AT (VERSION => 'first') ORDER BY id") == [(2,), (3,), (4,), (5,)]
    assert lake.rows("SELECT id FROM t WHERE email = 'user4'") == [(4,)]
    assert lake.rows("FROM s WHERE id = 1") == [(1, None, None, "DELETE", erasure, 1)]
    assert lake.rows("FROM t$binlog WHERE id <> 1 ORDER BY _transaction_id, _file_offset")[: len(changes)] == changes
    assert lake.rows("FROM s$snapshot") == []
    keeps_the_specification(lake, "t", "t_change_", "t_binlog_")
    table = lake.iceberg().load_table("main.t")
    assert sorted(table.scan().use_ref("first").to_arrow()["id"].to_pylist()) == [2, 3, 4, 5]

    assert erase(lake, "ERASE FROM t WHERE id = 1")["table", "main.t"]["stored_rows"] == 0
    assert lake.value("SELECT max(transaction_id) FROM t$transactions") == erasure


def test_without_a_key_only_the_rows_that_match_go(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT, email STRING) PARTITIONED BY (email) WITH ({BINLOG}); CREATE STREAM s ON t;
        INSERT INTO t VALUES (1, '{ADA}'), (1, 'kept'); ALTER TABLE t SET PARTITIONED BY (truncate(100, id));
        INSERT INTO t VALUES (7, 'x'), (1, '{ADA}'), (8, 'y'), (9, 'z'); DELETE FROM t WHERE id = 8;
        UPDATE t SET id = 6 WHERE email = '{ADA}'""")
    before = versions(lake)
    report = erase(lake, ERASE)
    assert report["table", "main.t"]["present_rows"] == 2
    assert "no delete" in report["stream", "main.s"]["to_do"]
    assert places_with(lake, ADA, "ada%40") == []
    after = versions(lake)
    assert {n: after[n] for n in before} == {n: [row for row in rows if ADA not in row] for n, rows in before.items()}
    assert lake.rows("SELECT id, _change_action FROM s WHERE id IN (1, 8) ORDER BY ALL") == [
        (1, "INSERT"),
        (8, "DELETE"),
        (8, "INSERT"),
    ]
    keeps_the_specification(lake, "t", "t_binlog_")


def test_without_a_key_half_of_an_update_is_an_insert_or_a_delete(lake):
    lake.rows(f"""CREATE TABLE t (email STRING) WITH ({BINLOG}); INSERT INTO t VALUES ('a'); CREATE STREAM s ON t;
        UPDATE t SET email = '{ADA}'; UPDATE t SET email = 'b'; {ERASE}""")
    assert lake.rows("SELECT email, _change_action FROM s") == [("a", "DELETE"), ("b", "INSERT")]


def test_the_binlog_keeps_nothing_of_a_row_that_has_expired(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, email STRING, other STRING) PARTITIONED BY (email)
          WITH ({BINLOG}, 'change.data.ttl.minutes' = '0');
        CREATE STREAM s ON t; CREATE STREAM a ON t PROPERTIES ('type' = 'append_only');
        INSERT INTO t VALUES (1, 'adalovelace', NULL), (2, 'b', NULL); DELETE FROM t WHERE id = 1;
        OPTIMIZE t FULL; {EXPIRE}""")
    report = erase(lake, "ERASE FROM t WHERE 'adalovelace' IN (email, other)")
    assert "no delete" in report["stream", "main.a"]["to_do"]
    assert places_with(lake, "adalovelace") == []
    assert lake.rows("SELECT id, _change_action FROM s") == [(2, "INSERT"), (1, "DELETE")]


def test_a_stream_forgets_the_partition_that_only_erased_rows_were_in(lake):
    lake.rows(f"""
        CREATE TABLE t (name STRING) PARTITIONED BY (name) WITH ({BINLOG}); CREATE STREAM s ON t;
        INSERT INTO t VALUES ('adalovelace'), ('b'), ('c');
        CREATE TABLE got AS SELECT count(*) AS n FROM read_stream('s', units => ['name=adalovelace', 'name=b']);
        ERASE FROM t WHERE name = 'adalovelace';""")
    assert places_with(lake, "adalovelace") == []
    assert lake.rows("SELECT name FROM s") == [("c",)]


def test_statements_of_the_same_script_and_young_files_of_other_engines(lake):
    lake.rows(f"CREATE TABLE t (id INT, email STRING); INSERT INTO t VALUES (1, '{ADA}')")
    (folder,) = lake.path.glob("warehouse/main/*/base/data")
    young = drop_file(folder, "theirs.parquet", "not yet committed")
    report = erase(lake, f"SELECT id FROM t WHERE email = '{ADA}' AND false; {ERASE}")
    assert places_with(lake, ADA) == []
    assert young.exists() and ("uncommitted file", f"file://{young}") in report


def test_a_row_that_is_long_gone_leaves_dead_rows_bounds_and_tombstones(lake):
    lake.rows(f"""
        CREATE TABLE t (email STRING PRIMARY KEY, at INT) WITH ('sequence.field' = 'at', {ONE_BUCKET});
        INSERT INTO t VALUES ('{ADA}', 1), ('b', 1), ('c', 1); OPTIMIZE t;
        DELETE FROM t WHERE email IN ('{ADA}', 'b'); OPTIMIZE t; INSERT INTO t VALUES ('d', 1); OPTIMIZE t; {EXPIRE}""")
    assert any("tombstones" in place for place in places_with(lake, ADA))
    erase(lake, ERASE)
    assert places_with(lake, ADA) == []
    assert lake.rows("INSERT INTO t VALUES ('b', 0); FROM t ORDER BY ALL") == [("c", 1), ("d", 1)]


def test_a_version_that_has_expired_takes_no_key_with_it(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, email STRING) WITH ({ONE_BUCKET}, 'change.data.ttl.minutes' = '0');
        INSERT INTO t VALUES (1, '{ADA}'), (2, 'b'); OPTIMIZE t; UPDATE t SET email = 'new' WHERE id = 1; OPTIMIZE t;
        {EXPIRE}""")
    assert places_with(lake, ADA)
    erase(lake, ERASE)
    assert places_with(lake, ADA) == []
    assert lake.rows("FROM t ORDER BY ALL") == [(1, "new"), (2, "b")]


@pytest.mark.parametrize(
    ("properties", "writes", "condition", "left"),
    [
        # Only the merged row had both, and only between two folds.
        ("partial-update", "(1, 'a', NULL); (1, NULL, 5); (1, 'b', NULL); (2, 'a', 6)", "email = 'a' AND n = 5", [2]),
        ("partial-update", "(1, 'a', 1); (1, NULL, 2); (2, NULL, 3)", "email IS NULL", [1]),
        ("aggregate", "(1, 'a', 2); (1, 'a', 3); (1, 'a', 1); (2, 'b', 1); (2, 'b', 5)", "n = 5", [2]),
        ("replace", "(1, 'a', 1); DELETE; (1, 'b', 2); (2, NULL, 1)", "email IS NULL", [1]),
        ("first-row", "(1, 'a', 1); (1, 'b', 2); (2, 'c', 1)", "email = 'b'", [2]),
    ],
)
def test_the_condition_sees_rows_and_not_the_gaps_in_changes(lake, properties, writes, condition, left):
    sums = ", 'fields.n.aggregate-function' = 'sum'" * (properties == "aggregate")
    delete = "INSERT INTO t$change (id, _change_action) VALUES (1, 'DELETE')"
    statements = [delete if row == "DELETE" else f"INSERT INTO t VALUES {row}" for row in writes.split("; ")]
    lake.rows(f"""CREATE TABLE t (id INT PRIMARY KEY, email STRING, n INT)
        WITH ('merge-function' = '{properties}'{sums});
        {";".join(statements)}; ERASE FROM t WHERE {condition}""")
    assert {row[0] for rows in versions(lake).values() for row in rows} == set(left)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_version_says_nothing_of_a_column_that_it_lacked(lake, key):
    lake.rows(f"""
        CREATE TABLE t (id INT {key}, email STRING, gone STRING, n INT) WITH ({ONE_BUCKET});
        INSERT INTO t VALUES (1, '{ADA}', 'x', 1), (2, 'b', 'y', 2), (3, 'c', 'z', 3); OPTIMIZE t;
        UPDATE t SET email = 'new' WHERE id = 1;
        ALTER TABLE t ADD COLUMN consent BOOLEAN, DROP COLUMN gone, ALTER COLUMN n TYPE BIGINT;
        UPDATE t SET consent = true WHERE id < 3""")
    before = versions(lake)
    lake.rows(f"ERASE FROM t WHERE consent IS NULL OR email = '{ADA}'")
    assert places_with(lake, ADA) == []
    assert versions(lake)[1] == [row for row in before[1] if row[0] == 2] == [(2, "b", "y", 2)]
    assert lake.rows("SELECT id FROM t ORDER BY id") == ([(2,)] if key else [(1,), (2,)])
    keeps_the_specification(lake, "t")


def test_a_condition_may_read_other_tables_and_the_tables_own_stream(lake):
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, email STRING) WITH ({BINLOG}); CREATE STREAM s ON t; {OTHERS}
        CREATE TABLE requests AS SELECT 'USER2' AS address; DELETE FROM t WHERE id = 3;
        ERASE FROM t u WHERE EXISTS (FROM requests WHERE lower(address) = u.email)
          OR id IN (SELECT id FROM s WHERE _change_action = 'DELETE')""")
    assert versions(lake)[1] == [(4, "user4"), (5, "user5")]


def test_explain_counts_and_changes_nothing(lake):
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY, email STRING); INSERT INTO t VALUES (1, '{ADA}'); {OTHERS}")
    files = contents(lake.path / "warehouse")
    line = erase(lake, "EXPLAIN " + ERASE)["table", "main.t"]
    assert (line["present_rows"], line["stored_rows"]) == (1, 1)
    assert contents(lake.path / "warehouse") == files


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("ERASE FROM t", "WHERE"),
        ("ERASE t WHERE id = 1", "FROM"),
        ("ERASE FROM t WHERE emial = 'x'", '"email"'),
        ("ERASE FROM t WHERE id > 0 LIMIT 1", "LIMIT"),
        ("ERASE FROM t WHERE email::INT = 1", "onver"),
        ("ERASE FROM v WHERE id = 1", "is a view"),
        ("BEGIN; DELETE FROM t WHERE id = 2; ERASE FROM t WHERE id = 3", "commits by itself"),
        ("ALTER TABLE t SET ('gc.enabled' = 'false'); ERASE FROM t WHERE id = 3", "gc.enabled"),
    ],
)
def test_a_statement_that_is_refused_erases_nothing(lake, statement, message):
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY, email STRING); CREATE VIEW v AS FROM t; {OTHERS}")
    assert message in lake.error(statement)
    assert lake.value("SELECT count(*) FROM t") == 4


def test_a_table_that_had_the_name_is_erased_too(lake):
    lake.rows(f"""
        CREATE TABLE t AS SELECT 1 AS other;
        CREATE OR REPLACE TABLE t AS FROM (VALUES (1, '{ADA}'), (2, 'b')) v(id, email);
        CREATE OR REPLACE TABLE t (id INT, email STRING)""")
    lines = [line for line in lake.records(ERASE) if line["place"] == "dropped table"]
    assert [(line["present_rows"], bool(line["to_do"])) for line in lines] == [(1, False), (None, True)]
    assert places_with(lake, ADA) == []
    assert lake.rows("DROP TABLE t PURGE; UNDROP TABLE t; FROM t") == [(2, "b")]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", "id,email,n\n1,{OLD},1\n1,typo,x\n7,{ADA},x\n8,other,1x\n9,{OLD},1,1\n", "CSV"),
        (
            "a.json",
            '{{"id": 1, "email": "{OLD}", "n": 1}}\n{{"id": 1, "email": "typo", "n": "x"}}\n'
            '{{"id": 7, "email": "{ADA}", "n": "x"}}\n{{"id": 8, "email": "other", "n": "1x"}}\n{{"email": "{OLD}\n',
            "JSON",
        ),
    ],
)
def test_rejected_rows_go_by_their_key_by_the_condition_or_by_their_text(lake, inbox, name, text, options):
    drop_file(inbox, name, text.format(ADA=ADA, OLD=OLD))
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, email STRING, n INT); CREATE VOLUME v LOCATION '{inbox}';
        COPY INTO t FROM VOLUME v USING {options} ON_ERROR = CONTINUE; UPDATE t SET email = '{ADA}'""")
    assert lake.value("SELECT count(*) FROM load_errors('t')") == 4
    report = erase(lake, ERASE)
    assert report["rejected rows", None]["stored_rows"] == 3
    assert "1 file" in report["source files", f"file://{inbox}/"]["to_do"]
    assert places_with(lake, ADA, OLD, "typo") == []
    assert "1 row" in lake.value("SELECT message FROM information_schema.problems")
    lake.rows("ALTER TABLE t DROP COLUMN n; ALTER TABLE t ADD COLUMN n STRING; CALL retry_errors('t')")
    assert lake.rows("FROM t") == [(8, "other", "1x")]


def test_other_peoples_rejected_rows_stay(lake, inbox):
    drop_file(inbox, "a.csv", f"id,email,n,town\n1,{ADA},1,Manchester\n3,cy,x,Manchester\n2,bo,1,Leeds,extra\n")
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, email STRING, n INT, town STRING); CREATE VOLUME v LOCATION '{inbox}';
        COPY INTO t FROM VOLUME v USING CSV ON_ERROR = CONTINUE""")
    line = erase(lake, "ERASE FROM t WHERE id = 1")["rejected rows", None]
    assert line["stored_rows"] == 0 and "1 row" in line["to_do"]
    assert lake.value("SELECT count(*) FROM load_errors('t')") == 2


def test_a_failed_load_keeps_no_value_in_its_messages(lake, inbox):
    drop_file(inbox, "a.csv", f"id,email\n{ADA},1\n")
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, email STRING); INSERT INTO t VALUES (1, '{ADA}');
        CREATE VOLUME v LOCATION '{inbox}'; CREATE PIPE p AS COPY INTO t FROM VOLUME v USING CSV;
        CREATE VIEW w AS FROM t WHERE email = '{ADA}'""")
    assert ADA in lake.error("ALTER PIPE p REFRESH")
    assert "replace it" in erase(lake, ERASE)["view", "main.w"]["to_do"]
    lake.rows(f"DROP VIEW w; {ERASE}")
    assert places_with(lake, ADA) == []
    assert "(erased)" in lake.value("SELECT message FROM information_schema.problems")


def test_an_adopted_table_keeps_its_deletes_and_names_the_files_that_are_not_its_own(lake, tmp_path):
    foreign = Foreign(
        tmp_path / "f", Schema(NestedField(1, "id", IntegerType()), NestedField(2, "email", StringType()))
    )
    data = foreign.data_file([(1, ADA), (2, "b"), (3, "c"), (4, "d")])
    foreign.commit(data)
    foreign.commit(foreign.position_deletes(data, [2]), foreign.equality_deletes([2], [("b",), (ADA,)]))
    theirs = contents(foreign.folder)
    report = erase(lake, f"{foreign.register()} ALTER TABLE t SET ('gc.enabled' = 'true'); {ERASE}")
    assert ("adopted file", data[1].file_path) in report
    assert places_with(lake, ADA) == []
    assert lake.rows("FROM t") == [(4, "d")]
    table = lake.iceberg().load_table("main.t")
    assert table.scan(snapshot_id=table.snapshots()[0].snapshot_id).to_arrow()["id"].to_pylist() == [2, 3, 4]
    assert contents(foreign.folder) == theirs
