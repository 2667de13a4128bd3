"""Large folds sort their rows by key, and lookups pass over the files and row groups that lack theirs."""

import pyarrow.parquet as pq
import pytest

from support.harness import ONE_BUCKET

ROWS = 300_000
# Each makes a different key of every `n`.
KEYS = {
    "bigint": {"k BIGINT": "(n - 150000) * 61489146912365"},
    "int": {"k INT": "n - 7"},
    "skewed": {"k BIGINT": "if(n = 0, 9223372036854775807, n)"},
    "text": {"k STRING": "'a long start that all share/' || n"},
    "composite": {"k DATE": "DATE '2026-01-01' + (n % 3)::INT", "j DECIMAL(30, 2)": "-n"},
}
VALUES = {
    "flag BOOLEAN": "nullif(n % 3, 2) = 1",
    "price DECIMAL(4, 1)": "n % 100",
    "note STRING": "nullif(repeat('x', n % 30) || n % 7, 'xx2')",
    "tags INT[]": "if(n % 5 = 0, NULL, [n, NULL, n % 3][:n % 4])",
    "place STRUCT(a INT, b STRING)": "if(n % 11 = 0, NULL, {'a': n, 'b': 'somewhere far from ' || n})",
}


def stored_keys(lake, names):
    (path,) = lake.rows("SELECT file_path FROM t$base$files")[0]
    table = pq.read_table(path.removeprefix("file://"), columns=names)
    return list(zip(*table.to_pydict().values(), strict=True))


@pytest.mark.parametrize("kind", KEYS)
def test_a_large_fold_sorts_by_key_and_changes_no_value(lake, kind):
    names = [column.split()[0] for column in KEYS[kind]]
    columns = KEYS[kind] | VALUES
    typed = ", ".join(f"({value})::{column.split(' ', 1)[1]}" for column, value in columns.items())
    rows = f"SELECT {typed} FROM (SELECT range * 7919 % {ROWS} AS n FROM range({ROWS}))"
    lake.rows(f"""
        CREATE TABLE t ({", ".join(columns)}, PRIMARY KEY ({", ".join(names)})) WITH ({ONE_BUCKET});
        INSERT INTO t {rows};
        OPTIMIZE t""")
    keys = stored_keys(lake, names)
    assert len(keys) == ROWS
    # A run is whole row groups, and the rest is too few to sort.
    assert keys[:245_760] == sorted(keys[:245_760])
    assert lake.value(f"SELECT count(*) FROM (FROM t EXCEPT {rows})") == 0


def test_lookups_by_either_column_of_a_key_see_every_pending_change(lake):
    lake.rows(f"""
        CREATE TABLE t (a INT, b INT, v STRING, PRIMARY KEY (a, b)) WITH ({ONE_BUCKET});
        INSERT INTO t VALUES (1, 2, 'old'), (2, 1, 'old'), (3, 3, 'old'), (5, 5, 'old');
        OPTIMIZE t;
        INSERT INTO t VALUES (1, 2, 'new'), (9, 9, 'new');
        INSERT INTO t VALUES (2, 1, 'new'), (0, 7, 'new');
        DELETE FROM t WHERE a = 3""")
    filters = {
        "a = 1": "1 2 new",
        "b = 1": "2 1 new",
        "b = 2": "1 2 new",
        "a = 2 AND b = 1": "2 1 new",
        "a = 3": "",
        "a = 5": "5 5 old",
        "a IN (0, 3, 5)": "0 7 new,5 5 old",
        "a = 1 AND b = 1": "",
    }
    found = "SELECT coalesce(string_agg(concat_ws(' ', a, b, v), ',' ORDER BY a), '') AS found FROM t WHERE "
    # In one process, which caches keys, and again once it has resolved the whole table.
    lookups = [found + condition for condition in filters]
    answers = lake.records(";".join([*lookups, found + "v = 'none'", *lookups]))
    assert [answer["found"] for answer in answers] == [*filters.values(), "", *filters.values()]
