"""Bloom and bitmap indexes: they spare reads, and change no answer."""

import os

import pytest

from support.harness import scanned, wait_until

KINDS = pytest.mark.parametrize("kind", ["BLOOM", "BITMAP"])
SMALL_GROUPS = "'write.parquet.row-group-size-bytes' = '16384'"
# Every file and row group spans nearly all codes, so bounds rule out nothing.
CODED = "SELECT range AS id, md5(range::STRING) AS code FROM range"
LOOKUP = "SELECT id FROM t WHERE code = md5('777')"


def index_files(lake):
    return sorted(lake.path.rglob("*.puffin"))


def coverage(lake):
    return [(index["name"], index["files"], index["indexed_files"]) for index in lake.records("SHOW INDEXES")]


@pytest.fixture
def coded(lake):
    lake.rows(f"""
        CREATE TABLE t (id BIGINT PRIMARY KEY, code STRING) WITH ({SMALL_GROUPS});
        INSERT INTO t {CODED}(60000); OPTIMIZE t""")
    return lake


@KINDS
def test_a_lookup_reads_a_tenth_of_the_bytes(coded, kind):
    before = scanned(coded, LOOKUP)
    assert before["Files read"] == 4 and "Files indexed" not in before
    coded.rows(f"CREATE INDEX i ON t USING {kind} (code)")
    after = scanned(coded, LOOKUP)
    assert (after["Files read"], after["Files indexed"], after["Files ruled out"]) == (1, 4, 3)
    assert after["Rows ruled out"] > 55000
    assert 0 < after["Bytes read"] <= before["Bytes read"] / 10
    assert coded.rows(LOOKUP) == [(777,)]
    assert scanned(coded, "SELECT id FROM t WHERE code IN (md5('a'), md5('b'))")["Files read"] == 0
    assert coded.iceberg().load_table("main.t").scan().to_arrow().num_rows == 60000


@KINDS
def test_pending_changes_new_files_and_old_versions_are_read_rightly(coded, kind):
    coded.rows(f"""
        CREATE INDEX i ON t USING {kind} (code);
        INSERT INTO t VALUES (777, 'moved'), (5, md5('777')), (70000, md5('777')); DELETE FROM t WHERE id = 6""")

    def check():
        assert coded.rows(f"{LOOKUP} ORDER BY id") == [(5,), (70000,)]
        assert coded.rows("SELECT id FROM t WHERE code IN ('moved', md5('5'), md5('6'))") == [(777,)]
        assert coded.rows("SELECT id FROM t AT (VERSION => 1) WHERE code = md5('777')") == [(777,)]
        assert scanned(coded, LOOKUP)["Files ruled out"] >= 3

    check()
    coded.rows("CALL create_tag('t', 'folds_without_indexing')")
    ((_, files, indexed),) = coverage(coded)
    assert files > indexed == 4
    check()
    coded.rows("OPTIMIZE t")
    assert coverage(coded) == [("i", files, files)]
    check()


def test_writes_find_their_rows_through_an_index(lake):
    lake.rows(f"""
        CREATE TABLE t AS {CODED}(3000); INSERT INTO t {CODED}(3000, 6000); CREATE INDEX i ON t USING BITMAP (code);
        BEGIN; UPDATE t SET id = -1 WHERE code = md5('4000'); DELETE FROM t WHERE code = md5('5000');
        UPDATE t SET id = id - 1 WHERE code = md5('4000'); COMMIT""")
    assert lake.rows("SELECT id FROM t WHERE code IN (md5('4000'), md5('5000'))") == [(-2,)]
    assert lake.rows("SELECT count(*), sum(id)::BIGINT FROM t") == [(5999, sum(range(6000)) - 9002)]


VALUES = {
    "BOOLEAN": ["false", "true"],
    "INT": ["-2147483648", "-1", "0", "7", "2147483647"],
    "BIGINT": ["-9223372036854775808", "0", "7", "9223372036854775807"],
    "FLOAT": ["-inf", "-0.0", "0.0", "0.1", "inf", "nan", "-nan"],
    "DOUBLE": ["-inf", "-1.5", "-0.0", "0.0", "0.1", "nan", "-nan"],
    "DECIMAL(4, 2)": ["-1.28", "0", "1.28", "99.99"],
    "DECIMAL(38, 2)": ["-1e30", "0", "1.28", "1e30"],
    "DATE": ["1969-12-31", "1970-01-01", "2026-05-09"],
    "TIME": ["00:00:00", "13:00:00.000001"],
    "TIMESTAMP": ["1969-12-31 23:59:59", "2026-05-09 13:00:00"],
    "TIMESTAMPTZ": ["1969-12-31 23:59:59+00", "2026-05-09 13:00:00+02"],
    "STRING": ["", "a", "a" * 40, "a" * 41, "z", "é"],
    "UUID": [f"{digit * 8}-0000-0000-0000-000000000000" for digit in "078f"],
    "BLOB": ["", r"\x00", "a", r"\xFF"],
}
WIDER = {"INT": "BIGINT", "FLOAT": "DOUBLE", "DECIMAL(4, 2)": "DECIMAL(20, 2)"}


@KINDS
def test_no_filter_on_any_type_changes_its_answer(lake, kind):
    """Beside one of DuckDB's own tables, before and after the columns are widened and renamed."""
    columns = ", ".join(f"c{i} {type}" for i, type in enumerate(VALUES))
    sql = [f"CREATE TABLE t (n INT, {columns}) WITH ('write.metadata.metrics.default' = 'none')"]
    sql.append(f"CREATE TEMP TABLE plain (n INT, {columns})")
    for file in range(5):
        rows = [
            f"({n}, " + ", ".join(f"'{some[n]}'" if n < len(some) else "NULL" for some in VALUES.values()) + ")"
            for n in (file, file + 4)
        ]
        sql += [f"INSERT INTO {table} VALUES {', '.join(rows)}" for table in ("t", "plain")]
    sql += [f"CREATE INDEX i{i} ON t USING {kind} (c{i})" for i in range(len(VALUES))]

    def compare(column, type, cast):
        constants = [f"'{value}'::{type}::{cast}" for value in VALUES[type]]
        operators = ["=", "<", "<=", ">", ">="] if kind == "BITMAP" else ["=", ">"]
        tests = [f"{operator} {constant}" for constant in constants for operator in operators]
        tests += ["IS NULL", "IS NOT NULL", f"IN ({constants[0]}, {constants[-1]})", f"<> {constants[0]}"]
        for test in [*tests, f"= {constants[1]} OR {column} IS NULL", f"IS NOT DISTINCT FROM {constants[1]}"]:
            ours, theirs = (
                f"(SELECT list(n ORDER BY n) FROM {table} WHERE {column} {test})" for table in ("t", "plain")
            )
            sql.append(f"SELECT $${column} {test}$$ AS test, {ours} AS ours, {theirs} AS theirs")

    for i, type in enumerate(VALUES):
        compare(f"c{i}", type, type)
        if type in WIDER:
            for table in ("t", "plain"):
                sql.append(f"ALTER TABLE {table} ALTER COLUMN c{i} TYPE {WIDER[type]}")
                sql.append(f"ALTER TABLE {table} RENAME COLUMN c{i} TO wide{i}")
            compare(f"wide{i}", type, WIDER[type])
    answers = [record for record in lake.records(";\n".join(sql)) if "test" in record]
    assert len(answers) > 200
    assert [answer for answer in answers if answer["ours"] != answer["theirs"]] == []
    for test in ("wide1 = 7", "wide3 = 'nan'", "wide5 = 1.28", "c11 = 'z'"):
        assert scanned(lake, f"SELECT n FROM t WHERE {test}")["Files ruled out"] >= 3


def test_a_bitmap_index_serves_ranges_and_takes_any_number_of_values(lake):
    lake.rows("""
        CREATE TABLE t AS SELECT range AS id, range * 7919 % 20000 AS n, nullif(range, 9) AS m FROM range(70000);
        CREATE INDEX by_n ON t USING BITMAP (n); CREATE INDEX by_m ON t USING BITMAP (m)""")
    wanted = [(id,) for id in range(70000) if 100 <= id * 7919 % 20000 < 900]
    query = "SELECT id FROM t WHERE n >= 100 AND n < 900"
    assert lake.rows(query) == wanted
    assert scanned(lake, query)["Rows ruled out"] == 70000 - len(wanted)
    assert "Files indexed" not in scanned(lake, "SELECT id FROM t WHERE n > 100")
    assert lake.rows("SELECT id FROM t WHERE m IS NULL; SELECT id FROM t WHERE m = 69999") == [(9,), (69999,)]
    assert scanned(lake, "SELECT id FROM t WHERE m = 9")["Files ruled out"] == 1


def zeroed_pages(data, _other):
    return data[:4] + bytes(len(data) * 3 // 4) + data[4 + len(data) * 3 // 4 :]


@KINDS
def test_a_missing_or_damaged_index_file_is_passed_over_and_rebuilt(lake, kind):
    lake.rows(f"CREATE TABLE t AS {CODED}(3000); INSERT INTO t {CODED}(3000, 6000)")
    lake.rows(f"CREATE INDEX i ON t USING {kind} (code)")
    whole = {file: file.read_bytes() for file in index_files(lake)}
    queries = ";".join(f"SELECT id FROM t WHERE code = md5('{id}')" for id in range(0, 6000, 500))
    for damage in (
        zeroed_pages,
        lambda data, _other: data[: len(data) // 2],
        lambda data, _other: data.replace(b'"offset":4,', b'"offset":8,'),
        lambda _data, other: other,
        lambda _data, _other: b"",
        None,
    ):
        for (file, data), other in zip(whole.items(), reversed(whole.values()), strict=True):
            file.write_bytes(damage(data, other)) if damage else file.unlink()
        assert lake.rows(f"{queries}; OPTIMIZE t") == [(id,) for id in range(0, 6000, 500)]
        assert {file: file.read_bytes() for file in index_files(lake)} == whole


def test_index_files_go_with_their_data_files_their_index_and_their_column(coded):
    coded.rows("ALTER TABLE t ADD COLUMN n INT; CREATE INDEX i ON t (code); CREATE INDEX j ON t USING BITMAP (n)")
    first = set(index_files(coded))
    coded.rows("UPDATE t SET n = 1 WHERE id < 100; OPTIMIZE t FULL")
    assert len(first) == 8 and first < set(index_files(coded))
    coded.rows("UPDATE t SET n = 2 WHERE id = 1; OPTIMIZE t; CALL expire_snapshots('t', now(), 1)")
    assert not first & set(index_files(coded))
    assert coverage(coded) == [("i", 5, 5), ("j", 5, 5)] and len(index_files(coded)) == 10
    coded.rows("ALTER TABLE t DROP COLUMN n; VACUUM t")
    assert coverage(coded) == [("i", 5, 5)] and len(index_files(coded)) == 5
    coded.rows("DROP INDEX i; VACUUM t")
    assert coverage(coded) == [] and index_files(coded) == []


def test_indexes_are_listed_and_bad_ones_refused(lake):
    lake.rows("""
        CREATE TABLE t (a INT, "b c" STRING, l INT[]); CREATE TABLE u (a INT);
        CREATE INDEX "x'/..""y" ON t USING BITMAP ("b c"); CREATE INDEX i ON t (a) USING bloom;
        CREATE INDEX IF NOT EXISTS I ON t ("b c"); CREATE INDEX i ON u (a); DROP INDEX IF EXISTS nope;
        ALTER TABLE t RENAME COLUMN a TO z""")
    listed = [("t", "i", "BLOOM", "z", False, 0, 0), ("t", "x'/..\"y", "BITMAP", "b c", False, 0, 0)]
    assert lake.rows("SHOW INDEXES FROM t") == listed
    assert lake.rows(f"DROP TABLE t; {lake.value('SHOW CREATE TABLE t')}; SHOW INDEXES FROM t") == listed
    for sql, message in {
        "CREATE INDEX I ON t USING BITMAP (z)": "already has an index 'I'",
        "CREATE INDEX k ON t (z)": "already has the BLOOM index 'i'",
        "CREATE INDEX k ON t (zz)": "no column 'zz'",
        "CREATE INDEX k ON t (l)": "only columns of simple types",
        "CREATE INDEX k ON t (z, l)": "on one column",
        "CREATE INDEX k ON t USING BTREE (z)": "BITMAP",
        "CREATE UNIQUE INDEX k ON t (z)": "primary key",
        "BEGIN; DROP INDEX i ON t": "commits by itself",
        "DROP INDEX i": "both have an index 'i'",
        "DROP INDEX k ON t": "no index 'k'",
    }.items():
        assert message in lake.error(sql)
    assert lake.rows("DROP INDEX i ON u; SHOW INDEXES") == listed


def test_the_service_indexes_what_is_looked_up_and_keeps_up_with_new_files(coded):
    coded.rows("ALTER TABLE t SET ('self-optimizing.minor.trigger.interval' = '100')")
    coded.serve()
    coded.rows(f"{LOOKUP}; SELECT code FROM t WHERE id = 5;" * 5)
    wait_until(lambda: coverage(coded) == [("auto_code", 4, 4)])
    assert scanned(coded, LOOKUP)["Files ruled out"] == 3
    coded.rows(f"INSERT INTO t {CODED}(60000, 60100)")
    wait_until(lambda: coded.value("SELECT count(*) FROM t$base") == 60100)
    wait_until(lambda: all(files == indexed for _, files, indexed in coverage(coded)))
    assert scanned(coded, "SELECT id FROM t WHERE code = md5('60050')")["Files read"] == 1
    coded.rows("ALTER TABLE t SET ('self-optimizing.auto-index' = 'false')")
    wait_until(lambda: coverage(coded) == [])


def test_orphan_cleanup_keeps_the_index_and_statistics_files_of_every_retained_version(coded):
    coded.rows("CREATE INDEX i ON t (code); UPDATE t SET code = 'x' WHERE id < 100; OPTIMIZE t FULL; ANALYZE t")
    needed = {*index_files(coded), *coded.path.rglob("moulin-statistics-*")}
    assert len(needed) == 10
    stray = index_files(coded)[0].with_name("stray.puffin")
    stray.write_bytes(b"PFA1")
    for file in (*needed, stray):
        os.utime(file, (0, 0))
    assert coded.rows("CALL remove_orphan_files('t')") == [(f"file://{stray}",)]
    assert {*index_files(coded), *coded.path.rglob("moulin-statistics-*")} == needed
    assert scanned(coded, "SELECT id FROM t AT (VERSION => 1) WHERE code = md5('7')")["Files ruled out"] == 3
