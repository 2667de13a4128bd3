"""What a join tells the scans below it must not change which rows a subquery picks."""

import pytest

TABLES = """
    CREATE TABLE t AS SELECT range // 100 AS k, range AS id FROM range(200000);
    CREATE TABLE few AS FROM (VALUES (150050::BIGINT), (150099)) v(id)"""


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize(
    ("picked", "ids"),
    [
        ("SELECT DISTINCT ON (k) id FROM t ORDER BY k, id", []),
        ("SELECT id FROM t ORDER BY id LIMIT 5000", []),
        ("SELECT id FROM t LIMIT 5000", []),
        ("SELECT id FROM t LIMIT 190000 OFFSET 150060", [(150099,)]),
    ],
)
def test_a_join_leaves_the_choice_of_rows_alone(lake, picked, ids, threads):
    query = f"SELECT id FROM ({picked}) p JOIN few USING (id)"
    session = lake.session("--threads", threads)
    session.rows(f"{TABLES}; CREATE DYNAMIC TABLE d AS {query}")
    assert [session.rows(sql) for sql in ["FROM d", *[query] * 10]] == [ids] * 11


def test_so_does_an_order_with_a_limit(lake):
    lake.rows("CREATE TABLE t AS SELECT range AS id, if(range < 400000, 1000000 + range, 0) AS v FROM range(900000)")
    assert lake.rows("FROM (FROM t LIMIT 390000) ORDER BY v LIMIT 1") == [(0, 1000000)]
