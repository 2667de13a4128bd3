"""Refreshes of tables with many pages, and of more groups than fit in memory."""

import pytest

from support.dynamic import refreshes
from support.harness import bounds_memory


def differences(lake, query):
    return lake.rows(f"(FROM d EXCEPT ALL {query}) UNION ALL ({query} EXCEPT ALL FROM d) LIMIT 3")


@bounds_memory
@pytest.mark.parametrize(
    "query",
    [
        "SELECT nullif(id // 2, 7) AS pair, count(*), min(s), max(s), arg_max(s, id) FROM t GROUP BY 1",
        "SELECT id % 90000, string_agg(s ORDER BY id), list_sort(list(s)), median(id) FROM t GROUP BY 1",
        "SELECT id, max(s) OVER (PARTITION BY id % 3, id // 8), string_agg(s) OVER (PARTITION BY id // 8 ORDER BY id "
        "ROWS 1 PRECEDING) FROM t",
    ],
)
def test_aggregates_that_hold_values_stay_within_the_budget(lake, query):
    lake.rows("CREATE TABLE t PRIMARY KEY (id) AS SELECT range AS id, md5(range::STRING) AS s FROM range(600000)")
    for write, refresh in [
        ("OPTIMIZE t", f"CREATE DYNAMIC TABLE d AS {query}"),
        ("UPDATE t SET s = md5(s) WHERE id % 11 = 2", "REFRESH DYNAMIC TABLE d"),
    ]:
        lake.rows(write)
        session = lake.session("--memory", "192MB", "--threads", "1")
        session.rows(refresh)
        assert session.peak_bytes() < 1.1 * (192 << 20), refresh
        session.end()
    assert refreshes(lake) == [("INCREMENTAL", None)]
    assert differences(lake, query) == []


@bounds_memory
@pytest.mark.parametrize(
    "query",
    [
        # The window that nothing reads has the key that the others share.
        "SELECT id, x, y FROM (SELECT id, count(*) OVER (PARTITION BY id % 1000), max(s) OVER (PARTITION BY id % 1000, "
        "id % 7) AS x, count(*) OVER (PARTITION BY id % 1000, id % 11) AS y FROM t)",
        # The first split leaves these two groups together, and only one fits.
        "SELECT k, length(string_agg(s ORDER BY s)) FROM t GROUP BY k",
    ],
)
def test_pieces_hold_whole_groups_and_no_more_than_they_must(lake, query):
    lake.rows("""
        CREATE TABLE t AS SELECT range AS id, 3 + range % 2 * 4 AS k, md5(range::STRING) AS s FROM range(300000)""")
    lake.run("--memory", "96MB", "--threads", "1", "sql", "-c", f"CREATE DYNAMIC TABLE d AS {query}")
    assert differences(lake, query) == []


@pytest.mark.parametrize(
    "key",
    [
        "range - 20000",
        "(range - 20000)::INT",
        "9223372036854775807 - range",
        "-9223372036854775807 + (range - 1)",
        "(range - 20000) * 400000000000000",
        "DATE '1950-01-01' + range::INT",
        "md5(range::STRING)",
    ],
)
def test_one_process_finds_partners_again_and_again(lake, key):
    """From the second refresh on, their pages come from the cache."""
    query = "SELECT f.id, p.name, p.kind FROM facts f LEFT JOIN partners p ON p.k = f.k"
    session = lake.session()
    session.rows(f"""
        CREATE TABLE partners PRIMARY KEY (k) AS SELECT {key} AS k, range AS n,
          nullif(sha256(range::STRING), sha256('8')) AS name, 'a rather long kind ' || range % 7 AS kind
        FROM range(40000);
        OPTIMIZE partners FULL;
        CREATE TABLE facts PRIMARY KEY (id) AS SELECT n AS id, if(n % 100 = 0, NULL, k) AS k FROM partners;
        OPTIMIZE facts FULL; CREATE DYNAMIC TABLE d AS {query}""")
    for turn, some in enumerate(["n % 3001 = 8", "n % 3001 = 8 OR n = 39999", "n % 97 = 0", "n < 2"], start=1):
        session.rows(f"""
            INSERT INTO facts SELECT n + 40000 * {turn}, k FROM partners WHERE {some};
            UPDATE partners SET kind = 'turn {turn}' WHERE n % 5003 = {turn}; REFRESH DYNAMIC TABLE d""")
    assert refreshes(lake) == [("INCREMENTAL", None)] * 4
    assert differences(lake, query) == []
