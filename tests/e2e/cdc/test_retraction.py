"""Old images and unchanged values from files, in tables with totals or a sequence field."""

import tarfile

import pytest

from support.changes import debezium, lines
from support.harness import BINLOG, ROOT, SessionFailed, drop_file, reuses_processes

pytestmark = reuses_processes

SUM = "'merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum'"
UNAVAILABLE = "__debezium_unavailable_value"


def test_a_changelog_leaves_the_totals_of_its_rows(lake, inbox):
    drop_file(
        inbox, "1.csv", "op,shop,total\n+I,1,10\n+I,1,5\n-U,1,5\n+U,1,7\n+I,2,10\n+I,2,5\n-D,2,5\n+I,3,1\n-D,3,\n"
    )
    lake.rows(f"""
        CREATE TABLE t (shop INT PRIMARY KEY, total INT) WITH ({SUM}); CREATE VOLUME v LOCATION '{inbox}';
        COPY INTO t FROM VOLUME v USING CSV OPTIONS ('action_column' = 'op')""")
    assert lake.rows("FROM t ORDER BY shop") == lake.rows("OPTIMIZE t; FROM t$base ORDER BY shop") == [(1, 17), (2, 10)]


def test_old_images_that_were_stored_without_a_hint_keep_their_meaning(lake, tmp_path):
    # Nothing in it is folded. Both keys got 10 and 5.
    # Then the first got an update of 5 to 7, and the second a delete of 5.
    with tarfile.open(ROOT / "tests/fixtures/unmarked-old-images.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert lake.rows("FROM t") == [(1, 22)]
    lake.rows("INSERT INTO t$change VALUES (1, 7, 'DELETE', 1, 1)")
    assert lake.rows("FROM t; OPTIMIZE t FULL; FROM t; FROM t AT (VERSION => 2)") == [(1, 15), (1, 15), (1, 22)]


def test_a_retraction_conflicts_with_a_change_of_the_rules_that_marked_it(lake):
    lake.rows("CREATE TABLE t (shop INT PRIMARY KEY, total INT); INSERT INTO t VALUES (1, 10)")
    session, inserter = lake.session(), lake.session()
    inserter.rows("BEGIN; INSERT INTO t VALUES (1, 1)")
    session.rows("BEGIN; INSERT INTO t$change VALUES (1, 4, 'DELETE', 1, 1)")
    lake.rows(f"ALTER TABLE t SET ({SUM})")
    with pytest.raises(SessionFailed, match=r"merge rules of main\.t were altered"):
        session.rows("COMMIT")
    assert inserter.rows("COMMIT; FROM t") == [(1, 11)]


def test_retractions_apply_after_a_truncate_and_between_changes_of_columns_in_one_transaction(lake):
    sql = lake.session().rows
    sql(f"""
        CREATE TABLE t (id INT PRIMARY KEY, total INT, note STRING) WITH ({SUM}, {BINLOG});
        INSERT INTO t VALUES (1, 100, 'old'), (9, 9, 'old');
        BEGIN;
        ALTER TABLE t ADD COLUMN strict INT DEFAULT 3 NOT NULL; ALTER TABLE t RENAME COLUMN note TO remark;
        TRUNCATE t;
        INSERT INTO t$change VALUES
          (1, 10, 'a', 4, 'INSERT', 1, 1), (1, 5, 'b', 4, 'INSERT', 1, 2), (1, 10, 'a', 4, 'DELETE', 1, 3),
          (1, 5, 'b', 4, 'UPDATE_BEFORE', 1, 4), (1, 6, 'b', 4, 'UPDATE_AFTER', 1, 5),
          (1, NULL, 'b', NULL, 'DELETE', 1, 6);
        ALTER TABLE t DROP COLUMN remark; ALTER TABLE t ADD COLUMN later INT DEFAULT 7;
        COMMIT""")
    assert sql("FROM t") == [(1, 6, 4, 7)]
    changes = sql("SELECT _change_action, id, total FROM t$binlog WHERE _transaction_id = 2 ORDER BY _file_offset")
    assert changes == [("DELETE", 9, 9), ("UPDATE_BEFORE", 1, 100), ("UPDATE_AFTER", 1, 6)]
    assert sql("FROM t AT (VERSION => 1) ORDER BY id") == [(1, 100, "old"), (9, 9, "old")]


def changes_of(*rows):
    first, *later = ({"id": 1, "day": day, "n": n, "v": v} for day, n, v in rows)
    return lines(debezium("c", after=first), *(debezium("u", after=row) for row in later))


@pytest.mark.parametrize("how", ["INTO", "OVERWRITE"])
@pytest.mark.parametrize(
    "rules",
    [
        "'sequence.field' = 'day'",
        "'sequence.field' = 'day, n'",
        "'merge-function' = 'partial-update', 'fields.day.sequence-group' = 'n, v'",
    ],
)
def test_an_update_that_leaves_its_ordering_column_unchanged_is_not_late(lake, inbox, how, rules):
    updates = [(UNAVAILABLE, 2, "kept"), ("a", 9, "late"), (UNAVAILABLE, 3, UNAVAILABLE)]
    drop_file(inbox, "1.json", changes_of(("b", 1, "first"), *updates))
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, day STRING, n INT, v STRING) WITH ({BINLOG}, {rules});
        CREATE VOLUME v LOCATION '{inbox}'; COPY {how} t FROM VOLUME v USING DEBEZIUM_JSON""")
    assert lake.rows("FROM t; OPTIMIZE t; FROM t$base") == [(1, "b", 3, "kept")] * 2


@pytest.mark.parametrize("maintenance", ["", "OPTIMIZE t;"])
def test_a_tombstone_has_sequence_values_that_came_in_different_changes(lake, inbox, maintenance):
    drop_file(inbox, "1.json", changes_of(("b", 1, "first"), (UNAVAILABLE, 5, "second")))
    lake.rows(f"""
        CREATE TABLE t (id INT PRIMARY KEY, day STRING, n INT, v STRING) WITH ('sequence.field' = 'day, n');
        CREATE VOLUME v LOCATION '{inbox}'; COPY INTO t FROM VOLUME v USING DEBEZIUM_JSON;
        INSERT INTO t$change (id, _change_action) VALUES (1, 'DELETE'); {maintenance}""")
    assert lake.rows("INSERT INTO t VALUES (1, 'b', 4, 'late'); FROM t") == []
    assert lake.rows("INSERT INTO t VALUES (1, 'b', 5, 'again'); FROM t") == [(1, "b", 5, "again")]
