"""Changes that do not fit in memory are resolved a share of their keys at a time."""

import pytest

from support.harness import BINLOG, ONE_BUCKET, bounds_memory, on_disk, scanned

LITTLE = ("--memory", "64MB", "--threads", "2")
RULES = {
    "replace": "'merge-function' = 'replace'",
    "partial": "'merge-function' = 'partial-update'",
    "sequence": "'sequence.field' = 'version'",
}


def fill(lake, table, key, rules):
    """Two base files, the first with dead rows, and then updates, deletes and new keys all over them."""

    def rows(which, version, pad):
        return f"SELECT range::{key}, {version}, {pad} FROM range(70000) WHERE {which}"

    lake.rows(f"""
        CREATE TABLE {table} (id {key} PRIMARY KEY, version INT, pad STRING) WITH ({rules}, {BINLOG}, {ONE_BUCKET});
        INSERT INTO {table} {rows("range < 60000", 1, "sha256(range::STRING) || sha256((-range)::STRING)")};
        OPTIMIZE {table};
        INSERT INTO {table} {rows("range % 7 = 0", 2, "md5(range::STRING)")};
        OPTIMIZE {table};
        INSERT INTO {table} {rows("range % 5 > 0", "range % 4", "if(range % 2 = 0, NULL, 'new')")};
        DELETE FROM {table} WHERE id::INT % 11 = 0""")


@pytest.mark.parametrize("key", ["BIGINT", "STRING"])
@pytest.mark.parametrize("rules", RULES)
def test_the_rows_and_the_binlog_are_those_that_ample_memory_gives(lake, rules, key):
    for table in ("little", "ample"):
        fill(lake, table, key, RULES[rules])
    lake.rows("OPTIMIZE ample")
    # The order of a DELETE's rows is that of its scan.
    sums = "SELECT count(*), sum(hash(id, version, pad{}))::STRING FROM {}"
    binlog = ", _change_action, _transaction_id, if(_change_action = 'DELETE', 0, _file_offset)"
    pending, folded, changes = lake.session(*LITTLE).rows(f"""
        {sums.format("", "little")}; OPTIMIZE little; {sums.format("", "little")};
        {sums.format(binlog, "little$binlog")}""")
    assert [pending] == [folded] == lake.rows(sums.format("", "ample"))
    assert [changes] == lake.rows(sums.format(binlog, "ample$binlog"))
    assert pending[0] > 60_000


def test_the_base_is_not_read_again_for_each_share(lake):
    fill(lake, "t", "BIGINT", RULES["partial"])
    query = "SELECT max(pad), max(version) FROM t"
    assert scanned(lake, query, *LITTLE)["Bytes read"] < 1.2 * scanned(lake, query)["Bytes read"]


@bounds_memory
@on_disk
def test_wide_rows_are_read_streamed_and_optimized_within_the_budget(lake):
    budget = 256 << 20
    wide = "SELECT range, repeat(md5(range::STRING), 2048) FROM range({0}, {0} + 250)"
    lake.rows(f"CREATE TABLE t (id INT PRIMARY KEY, text STRING) WITH ({BINLOG}); CREATE STREAM s ON t")
    whole = "SELECT count_if(text = repeat(md5(id::STRING), 2048))::INT FROM "
    for sql, rows in {
        ";".join(f"INSERT INTO t {wide.format(first)}" for first in range(0, 6000, 250)): [],
        whole + "t": [(6000,)],
        whole + "s": [(6000,)],
        "OPTIMIZE t FULL;" + whole + "t$base": [(6000,)],
    }.items():
        session = lake.session("--memory", "256MB", "--threads", "2")
        assert session.rows(sql) == rows
        assert session.peak_bytes() < 1.3 * budget, sql[:30]
        session.end()
