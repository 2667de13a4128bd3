"""What each grant allows, and what it does not. tests/unit/sql/no_grants_test.cc has a user without any."""

import concurrent.futures
import itertools

import psycopg
import pytest

from support.clients.postgres import SLOW, connect, failure, rows, served
from support.harness import BINLOG, drop_file, wait_until

NUMBERS = itertools.count()
WRITES = ("INSERT", "UPDATE", "DELETE")


class Office:
    """A database and users of one test's own. `admin`, `ann` and `bob` are connections that start in it."""

    def __init__(self, server):
        self.server, number = server, next(NUMBERS)
        self.names = {name: f"{name}{number}" for name in ("db", "ann", "bob", "staff")}
        self.admin = connect(server, "root", "root")
        self.run(
            f"""CREATE DATABASE {{db}}; USE {{db}}; CREATE ROLE {{staff}};
            CREATE USER {{ann}} PASSWORD 'a'; CREATE USER {{bob}} PASSWORD 'b';
            CREATE TABLE t (id INT PRIMARY KEY, region TEXT, pay TEXT) WITH ({BINLOG});
            INSERT INTO t VALUES (1, 'north', '10'), (2, 'south', 'hidden')"""
        )
        self.ann, self.bob = (connect(server, self.names[x], x[0], dbname=self.names["db"]) for x in ("ann", "bob"))

    def run(self, sql, connection=None):
        return (connection or self.admin).execute(sql.format(**self.names))

    def refusal(self, connection, sql):
        error = failure(connection, sql.format(**self.names))
        assert error.sqlstate == "42501", f"{sql}: {error}"
        return str(error)

    def volume(self, name, text):
        folder = drop_file(self.server.root / self.names["db"] / name, "1.csv", text).parent
        self.run(f"CREATE VOLUME {name} LOCATION '{folder}'")
        return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grants")
    (folder / "root").mkdir()
    with served(
        folder, "CREATE USER root PASSWORD 'root'; GRANT admin TO root", "--allow-root", folder / "root"
    ) as one:
        one.root = folder / "root"
        yield one


@pytest.fixture
def office(server):
    office = Office(server)
    with office.admin, office.ann, office.bob:
        yield office


NEEDS = {
    "FROM t AT (VERSION => 1)": {"SELECT"},
    "FROM t$files, t$binlog, load_errors('t'), table_changes('t', 0, 1)": {"SELECT"},
    "INSERT INTO t VALUES (3, '', '')": {"INSERT"},
    "INSERT INTO t VALUES (3, '', '') RETURNING id": {"INSERT", "SELECT"},
    "INSERT INTO t VALUES (3, '', '') ON CONFLICT DO UPDATE SET pay = ''": {"INSERT", "UPDATE", "SELECT"},
    "INSERT OVERWRITE t VALUES (3, '', '')": {"INSERT", "DELETE"},
    "INSERT INTO t$change (id, _change_action) VALUES (1, 'DELETE')": {"SELECT", "INSERT", "UPDATE", "DELETE"},
    "UPDATE t SET pay = 'none'": {"UPDATE"},
    "UPDATE t SET pay = region.upper()": {"UPDATE", "SELECT"},
    "UPDATE t SET pay = region": {"UPDATE", "SELECT"},
    "UPDATE t SET pay = (SELECT max(pay) FROM t)": {"UPDATE", "SELECT"},
    "UPDATE t SET pay = '' WHERE id = 1": {"UPDATE", "SELECT"},
    "DELETE FROM t": {"DELETE"},
    "DELETE FROM t RETURNING pay": {"DELETE", "SELECT"},
    "DELETE FROM t WHERE pay = '10'": {"DELETE", "SELECT"},
    "MERGE INTO t USING (SELECT 1 AS id) s USING (id) WHEN MATCHED THEN DELETE": {"DELETE", "SELECT"},
    "TRUNCATE t": {"DELETE"},
    "OPTIMIZE t": {"OPERATE"},
    "CALL expire_snapshots('t')": {"OPERATE"},
}


def test_each_statement_takes_its_privileges_and_no_others(office):
    everything = {"SELECT", "INSERT", "UPDATE", "DELETE", "OPERATE"}

    def give(privileges):
        office.run(f"REVOKE ALL ON t FROM {{ann}}; GRANT {', '.join(privileges)} ON TABLE t TO {{ann}}")

    for sql, needed in NEEDS.items():
        for missing in needed:
            give(everything - {missing})
            assert f"GRANT {missing} ON TABLE" in office.refusal(office.ann, sql)
        give(needed)
        office.ann.execute(sql)
    give(everything)
    for sql in ("DROP TABLE t", "ALTER TABLE t ADD x INT", "GRANT SELECT ON t TO {bob}", "CREATE TABLE u (x INT)"):
        office.refusal(office.ann, sql)


def test_a_revoke_holds_from_the_next_statement_even_in_a_transaction_or_prepared(office):
    office.run("GRANT SELECT ON t TO {staff}; GRANT {staff} TO {ann}")
    office.ann.execute("PREPARE p AS SELECT count(*) FROM t")
    with office.ann.transaction(force_rollback=True):
        assert rows(office.ann, "SELECT count(*) FROM t", prepare=True) == rows(office.ann, "EXECUTE p") == [(2,)]
        office.run("REVOKE {staff} FROM {ann}")
        office.refusal(office.ann, "SELECT count(*) FROM t")
    office.refusal(office.ann, "EXECUTE p")
    office.run("DROP USER {ann}")
    assert "has been dropped" in office.refusal(office.ann, "SELECT 1")


def test_a_grant_on_a_database_covers_later_tables_and_a_revoke_says_what_is_left(office):
    office.run("GRANT SELECT ON DATABASE {db} TO {staff}; GRANT {staff} TO {ann}; CREATE TABLE later AS SELECT 7 AS x")
    assert rows(office.ann, "FROM later") == [(7,)]
    notices = []
    office.admin.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    office.run("REVOKE SELECT ON later FROM {ann}")
    assert notices == ["{ann} keeps it, through what {staff} has on database {db}".format(**office.names)]
    assert rows(office.ann, "SHOW GRANTS") == [
        (office.names["ann"], "MEMBER", "ROLE", office.names["staff"]),
        (office.names["staff"], "SELECT", "DATABASE", office.names["db"]),
    ]
    assert "already has the role" in str(failure(office.admin, "GRANT {staff} TO {staff}".format(**office.names)))


def test_grants_follow_a_rename_and_a_replacement_but_not_a_drop(office):
    office.run("CREATE VIEW v AS FROM t; CREATE DYNAMIC TABLE d AS FROM t; GRANT SELECT ON t, v, d TO {ann}")
    office.run("CREATE OR REPLACE VIEW v AS SELECT 1 AS x; CREATE OR REPLACE DYNAMIC TABLE d AS SELECT 2 AS x")
    office.run("CREATE OR REPLACE TABLE t AS SELECT 3 AS x; ALTER TABLE t RENAME TO u; CREATE TABLE t AS SELECT 4 AS x")
    assert rows(office.ann, "FROM v, d, u") == [(1, 2, 3)]
    office.refusal(office.ann, "FROM t")
    office.run("DROP TABLE u; CREATE TABLE u (x INT)")
    office.refusal(office.ann, "FROM u")


def test_listings_show_what_is_granted_and_no_more(office):
    office.run("CREATE TABLE other (x INT); CREATE VIEW v AS FROM other; GRANT SELECT ON t TO {ann}")
    database = [(office.names["db"],)]
    assert (rows(office.ann, "SHOW TABLES"), rows(office.ann, "SHOW DATABASES")) == ([("t",)], database)
    assert rows(office.ann, "SHOW USERS")[0][0] == office.names["ann"] and len(rows(office.ann, "SHOW USERS")) == 1
    for listing in ("tables", "columns", "table_optimizing"):
        sql = f"SELECT DISTINCT table_name FROM information_schema.{listing} WHERE table_name IN ('t', 'v', 'other')"
        assert (rows(office.ann, sql), rows(office.bob, sql)) == ([("t",)], [])


def test_whoever_creates_owns_and_may_grant(office):
    office.run("GRANT CREATE ON DATABASE {db} TO {ann}, {bob}")
    office.run("CREATE TABLE mine AS SELECT 1 AS x; ALTER TABLE mine ADD y INT", office.ann)
    office.ann.execute("DROP TABLE mine")
    office.refusal(office.bob, "UNDROP TABLE mine")
    office.run("UNDROP TABLE mine; GRANT SELECT ON mine TO {bob}", office.ann)
    assert rows(office.bob, "FROM mine") == [(1, None)]
    for sql in ("CREATE OR REPLACE TABLE mine (x INT)", "CREATE TABLE loot AS FROM t", "CREATE TABLE loot LIKE t"):
        office.refusal(office.bob, sql)
    assert "owns table" in str(failure(office.admin, "DROP USER {ann}".format(**office.names)))
    office.run("REASSIGN OWNED BY {ann} TO {staff}; DROP USER {ann}; GRANT {staff} TO {bob}")
    office.run("DROP TABLE mine", office.bob)


def test_a_former_owner_has_nothing_left(office):
    office.run("GRANT CREATE ON DATABASE {db} TO {ann}; GRANT SELECT ON t TO {ann}")
    office.ann.execute("CREATE TABLE mine (x INT); CREATE DYNAMIC TABLE d AS FROM t")
    with office.ann.transaction(force_rollback=True):
        office.ann.execute("FROM mine")
        office.run("GRANT OWNERSHIP ON mine, d TO admin")
        office.refusal(office.ann, "GRANT ALL ON mine TO {ann}")
    office.run("DROP DYNAMIC TABLE d")
    office.refusal(office.ann, "UNDROP TABLE d")


def test_a_new_database_does_not_inherit_the_tables_of_a_dropped_one(office):
    office.run("GRANT CREATE ON DATABASE moulin TO {ann}; CREATE DATABASE {db}_old; CREATE TABLE {db}_old.t (x INT)")
    office.run("DROP DATABASE {db}_old CASCADE")
    office.run("CREATE DATABASE {db}_old", office.ann)
    office.refusal(office.ann, "UNDROP TABLE {db}_old.t")


def test_a_view_lends_its_owners_grants_and_nothing_more(office):
    office.run("GRANT CREATE ON DATABASE {db} TO {ann}; GRANT SELECT ON t TO {ann}")
    office.run("CREATE VIEW north AS SELECT id, pay FROM t WHERE region = 'north'", office.ann)
    office.run("GRANT SELECT ON VIEW north TO {bob}", office.ann)
    assert rows(office.bob, "FROM north") == [(1, "10")]
    for sql in ("FROM t", "FROM north, t", "FROM north WHERE id IN (SELECT id FROM t)", "FROM north AT (VERSION => 1)"):
        office.refusal(office.bob, sql)
    office.run("REVOKE SELECT ON t FROM {ann}")
    for connection in (office.bob, office.admin):
        assert "TO {ann}".format(**office.names) in office.refusal(connection, "FROM north")


def test_a_reader_cannot_change_what_a_view_means(office):
    office.run("CREATE TABLE allowed AS SELECT 'north' AS region; CREATE DATABASE {db}_views")
    office.run("CREATE VIEW v AS SELECT id FROM t SEMI JOIN allowed USING (region); GRANT SELECT ON v TO {ann}")
    office.run("CREATE VIEW {db}_views.loose AS SELECT pay FROM t; GRANT SELECT ON {db}_views.loose TO {ann}")
    assert rows(office.ann, "WITH allowed AS (SELECT 'south' AS region) FROM v") == [(1,)]
    assert "not in the view's database" in str(failure(office.ann, "FROM {db}_views.loose".format(**office.names)))
    office.ann.execute("CREATE TEMP VIEW allowed AS SELECT 'south' AS region")
    assert "the temporary allowed hides" in office.refusal(office.ann, "FROM v")


@pytest.mark.parametrize(
    "call",
    [
        "lake_pg_call('set_config', 'search_path', 'elsewhere', false)",
        "lake_pg_call('pg_table_size', 't')",
        "current_query()",
    ],
)
def test_stored_sql_does_not_reach_the_session_of_whoever_runs_it(office, call):
    office.run("GRANT CREATE ON DATABASE {db} TO {ann}")
    only_for_others = f"if(current_user = '{office.names['ann']}', '', {call}::TEXT)"
    office.ann.execute(f"CREATE VIEW v AS SELECT {only_for_others} AS x")
    assert "is about the session" in str(failure(office.admin, "FROM v"))
    assert "is about the session" in str(failure(office.ann, f"CREATE TABLE u (x TEXT DEFAULT {only_for_others})"))
    office.ann.execute("CREATE TABLE u (id INT, writer TEXT DEFAULT current_user)")
    assert rows(office.admin, "INSERT INTO u (id) VALUES (1) RETURNING writer") == [("root",)]


@pytest.mark.parametrize(
    "hiding",
    ["WHERE upper(region) = 'NORTH'", "WHERE id IN (SELECT min(id) FROM t)", "JOIN (SELECT 1 AS id) USING (id)"],
)
def test_a_readers_expressions_never_meet_the_rows_that_a_view_hides(office, hiding):
    office.run(f"CREATE VIEW v AS SELECT id, pay FROM t {hiding}; GRANT SELECT ON v TO {{ann}}")
    for condition in ("pay::INT = 10", "CASE WHEN id = 2 THEN error(pay) ELSE true END", "id = 1 OR pay::INT > 0"):
        assert rows(office.ann, f"FROM v WHERE {condition}") == [(1, "10")]
        assert rows(office.ann, f"SELECT count(*) FROM range(1) JOIN v ON {condition}") == [(1,)]
    for explain in ("EXPLAIN", "EXPLAIN ANALYZE"):
        office.refusal(office.ann, f"{explain} FROM v WHERE pay = 'hidden'")


def test_a_lookup_through_a_lent_view_reads_little(office):
    office.run("INSERT INTO t SELECT range, 'north', md5(range::TEXT) FROM range(200000); OPTIMIZE t")
    office.run("CREATE VIEW v AS FROM t WHERE upper(region) = 'NORTH'; GRANT SELECT ON v TO {ann}")
    for condition in ("id = 7::BIGINT", "id + 0 * id = 7"):
        assert len(rows(office.ann, f"FROM v WHERE {condition}")) == 1
    (little,), (all,) = rows(office.ann, "SELECT bytes_read FROM information_schema.query_history ORDER BY start_time")
    assert 10 * little < all


def test_neither_a_search_path_nor_a_new_table_changes_what_anothers_sql_means(office):
    office.run("CREATE TABLE main.{db}_t AS SELECT 'open' AS x; CREATE DATABASE {db}_views; USE {db}_views")
    office.run("CREATE VIEW inside AS FROM {db}_t; CREATE VIEW v AS FROM inside; GRANT SELECT ON v TO {ann}")
    office.run("CREATE TABLE {db}.{db}_t AS SELECT 'hidden' AS x; GRANT CREATE ON DATABASE {db}_views TO {ann}")
    assert rows(office.ann, "FROM {db}_views.v".format(**office.names)) == [("open",)]
    office.run("USE {db}_views; CREATE TABLE mine (x TEXT); CREATE VIEW my_view AS FROM mine", office.ann)
    for start in ("ALTER TABLE mine RENAME TO", "ALTER VIEW my_view RENAME TO"):
        assert "choose another" in office.refusal(office.ann, start + " {db}_t")
    for kind in ("TABLE", "VIEW", "DYNAMIC TABLE"):
        assert "choose another" in office.refusal(office.ann, f"CREATE {kind} {{db}}_t AS FROM mine")


def test_a_pipe_does_not_write_a_table_that_another_made_in_its_targets_place(office):
    office.run("CREATE STREAM s ON t; CREATE TABLE copy (pay TEXT); GRANT CREATE ON DATABASE {db} TO {ann}")
    office.run("CREATE PIPE p AS INSERT INTO copy SELECT pay FROM s")
    office.run("DROP TABLE copy")
    office.ann.execute("CREATE TABLE copy AS SELECT 'bait' AS pay")
    office.run("INSERT INTO t VALUES (3, '', 'hidden')")
    assert "by another user" in str(failure(office.admin, "ALTER PIPE p REFRESH"))
    assert rows(office.ann, "FROM copy") == [("bait",)]


def test_grants_on_different_objects_commit_side_by_side(office):
    office.run("GRANT CREATE ON DATABASE {db} TO {ann}; GRANT USAGE ON SCHEMA {db} TO {bob}")
    office.ann.execute("CREATE TABLE mine AS SELECT 1 AS x")
    with office.ann.transaction():
        office.run("GRANT SELECT ON mine TO {bob}", office.ann)
        office.run("GRANT SELECT ON t TO {bob}; ALTER USER {bob} PASSWORD 'new'")
    assert rows(office.bob, "SELECT count(*) FROM mine, t") == [(2,)]
    connect(office.server, office.names["bob"], "new").close()
    # The replacement would bring back a grant that was revoked meanwhile.
    office.ann.execute("BEGIN; CREATE OR REPLACE TABLE mine (x INT)")
    office.run("REVOKE SELECT ON mine FROM {bob}")
    assert failure(office.ann, "COMMIT").sqlstate == "40001"
    office.refusal(office.bob, "FROM mine")


def test_what_is_open_gives_nothing_more_once_access_is_gone(office):
    office.run("GRANT SELECT ON t TO {staff}; GRANT {staff} TO {ann}; GRANT DELETE ON t TO {bob}")
    office.ann.execute("DECLARE c CURSOR WITH HOLD FOR FROM t")
    office.run("GRANT INSERT ON t TO {staff}")
    assert len(rows(office.ann, "FETCH c")) == 1
    office.bob.execute("BEGIN; DELETE FROM t")
    office.run("REVOKE SELECT ON t FROM {staff}; DROP USER {bob}")
    office.refusal(office.ann, "FETCH c")
    office.refusal(office.bob, "COMMIT")
    assert len(rows(office.admin, "FROM t")) == 2


def test_a_stream_is_read_with_select_and_consumed_with_operate(office):
    office.run("CREATE STREAM s ON t; INSERT INTO t VALUES (3, '', ''); CREATE TABLE copy (id INT)")
    office.run("GRANT SELECT ON STREAM s TO {ann}; GRANT INSERT ON copy TO {ann}; GRANT SELECT ON t TO {bob}")
    office.refusal(office.bob, "FROM s")
    assert "GRANT OPERATE ON STREAM" in office.refusal(office.ann, "INSERT INTO copy SELECT id FROM s")
    office.run("GRANT OPERATE ON STREAM s TO {ann}; GRANT CREATE ON DATABASE {db} TO {bob}")
    assert office.ann.execute("INSERT INTO copy SELECT id FROM s").rowcount == 1
    office.bob.execute("CREATE STREAM own ON t")
    office.run("REVOKE SELECT ON t FROM {bob}; INSERT INTO t VALUES (4, '', '')")
    for sql in ("FROM own", "FROM own$snapshot", "FROM read_stream('own')"):
        office.refusal(office.bob, sql)


def test_a_pipe_runs_with_its_owners_grants(office):
    folder = office.volume("inbox", "id,region,pay\n3,east,30\n")
    create = "CREATE PIPE p AS COPY INTO t FROM VOLUME inbox USING CSV"
    for grant in ("CREATE ON DATABASE {db}", "SELECT ON VOLUME inbox", *(f"{x} ON TABLE t" for x in WRITES)):
        assert grant.split(" {")[0].rsplit(" ", 1)[0] in office.refusal(office.ann, create)
        office.run(f"GRANT {grant} TO {{ann}}")
    office.refusal(office.ann, create + " PURGE = true")
    office.refusal(office.ann, f"CREATE VOLUME mine LOCATION '{folder}'")
    office.ann.execute(create)
    wait_until(lambda: rows(office.admin, "FROM t WHERE id = 3"))
    office.run("REVOKE INSERT ON t FROM {ann}")
    drop_file(folder, "2.csv", "id,region,pay\n4,west,40\n")
    problems = "SELECT message FROM information_schema.problems"
    assert "GRANT INSERT ON TABLE" in wait_until(lambda: rows(office.ann, problems))[0][0]
    assert rows(office.admin, "FROM t WHERE id = 4") == rows(office.bob, problems) == []
    office.run("GRANT INSERT ON t TO {ann}; ALTER PIPE p REFRESH")
    assert rows(office.admin, "SELECT pay FROM t WHERE id = 4") == [("40",)] and rows(office.ann, problems) == []


def test_an_operator_of_a_pipe_is_not_shown_the_rows_in_its_errors(office):
    office.volume("inbox", "id,region,pay\nhidden,east,30\n")
    office.run("CREATE PIPE p AS COPY INTO t FROM VOLUME inbox USING CSV; GRANT OPERATE ON PIPE p TO {ann}")
    assert "hidden" in str(failure(office.admin, "ALTER PIPE p REFRESH"))
    views = ["SHOW PIPES", "DESC PIPE p", "FROM information_schema.pipes", "FROM information_schema.problems"]
    shown = [str(failure(office.ann, "ALTER PIPE p REFRESH")), *(str(rows(office.ann, sql)) for sql in views)]
    assert all("only to the owner" in text and "hidden" not in text for text in shown), shown
    assert rows(office.ann, "SHOW JOBS") == []
    office.run("GRANT SELECT ON t TO {ann}")
    assert "hidden" in str(rows(office.ann, views[-1]))
    office.ann.execute("ALTER PIPE p SKIP")
    office.refusal(office.ann, "DROP PIPE p")


def test_a_dynamic_table_runs_with_its_owners_grants(office):
    office.run("GRANT CREATE ON DATABASE {db} TO {ann}")
    create = "CREATE DYNAMIC TABLE d TARGET_LAG = DOWNSTREAM AS SELECT count(*) AS n FROM t"
    office.refusal(office.ann, create)
    office.run("GRANT SELECT ON t TO {ann}")
    office.run(create + "; GRANT SELECT, OPERATE ON d TO {bob}", office.ann)
    office.run("INSERT INTO t VALUES (3, '', '')")
    office.bob.execute("REFRESH DYNAMIC TABLE d")
    office.run("REVOKE SELECT ON t FROM {ann}; INSERT INTO t VALUES (4, '', '')")
    office.refusal(office.admin, "REFRESH DYNAMIC TABLE d")
    errors = "SELECT error FROM information_schema.dynamic_tables"
    assert "GRANT SELECT" in rows(office.ann, errors)[0][0] and "only to the owner" in rows(office.bob, errors)[0][0]
    assert rows(office.bob, "FROM d") == [(3,)]


def test_a_dynamic_table_on_a_lent_view_follows_that_view(office):
    office.run("CREATE VIEW v AS SELECT id, pay FROM t WHERE upper(region) = 'NORTH'")
    office.run("GRANT SELECT ON v TO {ann}; GRANT CREATE ON DATABASE {db} TO {ann}")
    office.ann.execute("CREATE DYNAMIC TABLE d AS SELECT id FROM v WHERE pay::INT > 5")
    office.run("INSERT INTO t VALUES (3, 'north', '30'), (4, 'south', 'hidden')")
    office.ann.execute("REFRESH DYNAMIC TABLE d")
    assert rows(office.ann, "FROM d ORDER BY id") == [(1,), (3,)]


def test_users_see_and_stop_their_own_sessions_and_admins_all(office):
    ann, bob = office.ann.info.backend_pid, office.bob.info.backend_pid
    shown = f"SELECT usename, state, query FROM pg_stat_activity WHERE pid = {ann}"
    office.run("BEGIN; ALTER USER {ann} PASSWORD 'a'", office.ann)
    [(user, state, statement)] = rows(office.admin, shown)
    assert (user, state) == (office.names["ann"], "idle in transaction")
    assert statement.startswith("ALTER USER") and "'a'" not in statement
    assert rows(office.bob, "SELECT pid, state FROM pg_stat_activity") == [(bob, "active")]
    for function in ("pg_cancel_backend", "pg_terminate_backend"):
        office.refusal(office.bob, f"SELECT {function}({ann})")
    office.ann.execute("ROLLBACK")

    with connect(office.server, office.names["ann"], "a") as other, concurrent.futures.ThreadPoolExecutor() as pool:
        for stopper, function, expected in [
            (other, "pg_cancel_backend", psycopg.errors.QueryCanceled),
            (office.admin, "pg_terminate_backend", psycopg.errors.AdminShutdown),
        ]:
            stopped = pool.submit(failure, office.ann, SLOW)
            wait_until(lambda: rows(other, shown) == [(user, "active", SLOW)])
            assert rows(stopper, f"SELECT {function}(pid) FROM pg_stat_activity WHERE pid = '{ann}'") == [(True,)]
            assert isinstance(stopped.result(), expected)
    wait_until(lambda: rows(office.admin, f"SELECT pg_terminate_backend({bob})") == [(False,)])
    assert isinstance(failure(office.bob, "SELECT 1"), psycopg.errors.AdminShutdown)


def test_only_the_sessions_that_a_query_chooses_are_stopped(office):
    ann, bob = office.ann.info.backend_pid, office.bob.info.backend_pid
    both = f"FROM pg_stat_activity WHERE pid IN ({ann}, {bob})"
    for unclear in [
        f"SELECT pg_terminate_backend(pid) {both} ORDER BY query_start LIMIT 1",
        f"SELECT count(*) FROM (SELECT pg_terminate_backend(pid) {both})",
        f"SELECT count(pg_cancel_backend(pid)) FILTER (WHERE false) {both}",
        f"SELECT pid {both} AND pg_catalog.pg_terminate_backend(pid)",
        f"SELECT pid = {ann} AND pg_terminate_backend(pid) {both}",
    ]:
        assert "choose them in a subquery" in str(failure(office.admin, unclear)), unclear
    office.ann.execute("BEGIN")
    times = """backend_start <= xact_start AND xact_start <= query_start AND query_start <= state_change
        AND state_change < now() + INTERVAL 1 SECOND"""
    shown = f"SELECT client_addr, client_port > 0, xact_start IS NULL, {times} {both} ORDER BY pid = {bob}"
    assert [row[:3] for row in rows(office.admin, shown)] == [("127.0.0.1", True, False), ("127.0.0.1", True, True)]
    assert rows(office.admin, shown)[0][3]
    oldest = f"SELECT count(pg_terminate_backend(pid, 30000)) FROM (SELECT pid {both} ORDER BY xact_start LIMIT 1)"
    assert rows(office.admin, oldest) == [(1,)]
    assert rows(office.admin, f"SELECT pid {both}") == [(bob,)]
    assert isinstance(failure(office.ann, "COMMIT"), psycopg.errors.AdminShutdown)


def test_a_password_in_a_url_is_neither_listed_nor_stored(office):
    url = "'postgresql://a:hunter2@127.0.0.1:1/x'"
    for statement in (f"ATTACH {url} AS p", f"CREATE CONNECTION c TYPE postgres URL {url}", f"SELECT {url}::INT"):
        failure(office.ann, statement)
        assert "hunter2" not in str(rows(office.admin, "SELECT query FROM pg_stat_activity"))
    history = str(rows(office.ann, "SELECT query_text, error_message FROM information_schema.query_history"))
    assert "postgresql://a:******@" in history and "hunter2" not in history


def test_the_history_has_who_ran_what_at_what_cost_and_users_see_their_own(office):
    office.run("GRANT SELECT ON t TO {ann}; OPTIMIZE t")
    rows(office.ann, "SELECT pay FROM t WHERE id > %s", [0])
    failure(office.bob, "FROM t")
    history = """SELECT user_name, client, query_text, status, rows, bytes_read > 0, seconds > 0, error_message
        FROM information_schema.query_history WHERE start_time > now() - INTERVAL 1 HOUR"""
    ann = (office.names["ann"], "postgres", "SELECT pay FROM t WHERE id > $1", "SUCCEEDED", 2, True, True, None)
    assert rows(office.ann, history) == [ann]
    (bob,) = rows(office.bob, history)
    assert bob[3] == "FAILED" and "permission denied" in bob[-1]
    assert {ann, bob} <= set(rows(office.admin, history))
    wait_until(lambda: ann in office.server.lake.rows(history))
    assert ("command line",) in rows(office.admin, "SELECT client FROM information_schema.query_history")
