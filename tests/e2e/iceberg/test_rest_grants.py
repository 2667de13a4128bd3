"""What a user's grants allow through the REST catalog."""

import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import ForbiddenError

from support.clients.rest import Rest, Writer, at_snapshot, table_path
from support.harness import ONE_BUCKET, reuses_processes

pytestmark = reuses_processes

PASSWORD = "ann-5e1c7a90b3d2"
ROWS = [(1, "a"), (2, "b"), (3, "c")]
WRITES = ("INSERT", "UPDATE", "DELETE", "OPERATE")


@pytest.fixture
def rest(lake):
    """Logged in as `ann`, who has no grants."""
    lake.rows(f"CREATE USER ann PASSWORD '{PASSWORD}'")
    rest = Rest(lake.serve())
    form = {"grant_type": "client_credentials", "client_id": "ann", "client_secret": PASSWORD}
    token = requests.post(f"{rest.url}/v1/oauth/tokens", form).json()["access_token"]
    rest.headers = {"Authorization": f"Bearer {token}"}
    return rest


def create(lake, key):
    lake.rows(f"""CREATE TABLE t (id INT {key}, v STRING) WITH ('self-optimizing.enabled' = 'false', {ONE_BUCKET});
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')""")


def allow(lake, *privileges):
    lake.rows(f"REVOKE ALL ON TABLE t FROM ann; GRANT {', '.join(('SELECT', *privileges))} ON TABLE t TO ann")


def test_a_users_token_does_not_look_like_a_jwt(rest):
    """Iceberg's Java library would decode it, and fail on some."""
    assert "." not in rest.headers["Authorization"]
    assert rest.call("GET", "namespaces")["namespaces"] == []


def test_a_user_without_grants_gets_nothing_from_any_route(lake, rest):
    lake.rows("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); CREATE VIEW d.v AS SELECT 1")
    named = {"namespace": ["d"], "name": "t"}
    schema = {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "int", "required": False}]}
    commit = {"requirements": [], "updates": []}
    bodies = {
        "namespaces": {"namespace": ["new"]},
        "properties": {"updates": {"a": "b"}},
        "tables": {"name": "new", "schema": schema},
        "{table}": commit,
        "metrics": {"report-type": "scan-report", "snapshot-id": 1, "metrics": {}, "projected-field-ids": []},
        "register": {"name": "new", "metadata-location": f"{lake.path}/v1.metadata.json"},
        "rename": {"source": named, "destination": named | {"name": "new"}},
        "commit": {"table-changes": [commit | {"identifier": named}]},
    }
    endpoints = rest.call("GET", "config")["endpoints"]
    assert len(endpoints) >= 17
    for (method, template), name in itertools.product(map(str.split, endpoints), ["t", "t_change_"]):
        path, last = template.removeprefix("/v1/{prefix}/"), template.rsplit("/", 1)[1]
        path = path.format(namespace="d", table=name)
        if method == "GET" and not last.startswith("{"):
            assert list(rest.call(method, path).values()) == [[], None], path
        else:
            rest.call(method, path, bodies[last] if method == "POST" else None, 403)
        assert requests.request(method, f"{rest.url}/v1/{path}").status_code == 401


def append(writer):
    writer.append([(4, "d")])


def delete(writer):
    writer.delete_positions(writer.data_files()[0].file_path, [0])


def update(writer):
    delete(writer)
    writer.append([(1, "x")])


def delete_by_value(writer):
    writer.delete_equal("id", [1])


def upsert(writer):
    delete_by_value(writer)
    writer.append([(1, "x")])


def swap(writer):
    delete(writer)
    append(writer)


def rewriting(rows):
    def rewrite(writer):
        writer.manifests = []
        if rows:
            writer.append(rows)

    return rewrite


UPDATED = [(1, "x"), *ROWS[1:]]
KEYED, PLAIN = "PRIMARY KEY", "NOT NULL"


@pytest.mark.parametrize(
    ("key", "write", "needed", "rows"),
    [
        *(
            pytest.param(key, write, needed, rows, id=f"{name}, {key}")
            for key in (KEYED, PLAIN)
            for name, write, needed, rows in [
                ("append", append, "INSERT", [*ROWS, (4, "d")]),
                ("delete", delete, "DELETE", ROWS[1:]),
                ("delete by value", delete_by_value, "DELETE", ROWS[1:]),
                ("delete by rewriting", rewriting(ROWS[1:]), "DELETE", ROWS[1:]),
                ("truncate", rewriting([]), "DELETE", []),
                ("update", update, "UPDATE", UPDATED),
                ("update by rewriting", rewriting(UPDATED), "UPDATE", UPDATED),
            ]
        ),
        pytest.param(KEYED, upsert, "INSERT", UPDATED, id="upsert"),
        pytest.param(PLAIN, upsert, "UPDATE", UPDATED, id="upsert without a key"),
        pytest.param(KEYED, swap, "INSERT DELETE", [*ROWS[1:], (4, "d")], id="another key"),
    ],
)
def test_a_commit_takes_the_privilege_for_what_its_files_do(lake, rest, key, write, needed, rows):
    create(lake, key)
    allow(lake)
    writer = Writer(rest.load())
    write(writer)
    # Its summary counts for nothing.
    body = writer.commit("append")
    for privileges in [(), *((one,) for one in WRITES if one != needed)]:
        allow(lake, *privileges)
        rest.refused("POST", table_path(), body, 403, "ForbiddenException")
    assert lake.rows("FROM t ORDER BY id") == ROWS
    allow(lake, *needed.split())
    rest.call("POST", table_path(), body)
    assert lake.rows("FROM t ORDER BY id") == rows


def test_compacting_takes_operate_and_may_change_no_row(lake, rest):
    create(lake, PLAIN)
    for privilege, rows, status in [("INSERT", ROWS, 403), ("OPERATE", UPDATED, 403), ("OPERATE", ROWS, 200)]:
        allow(lake, privilege)
        writer = Writer(rest.load())
        rewriting(rows)(writer)
        rest.call("POST", table_path(), writer.commit("replace"), status)
    assert lake.rows("FROM t ORDER BY id") == ROWS


def test_a_stale_commit_cannot_delete_from_a_file_that_its_snapshot_lacks(lake, rest):
    create(lake, PLAIN)
    allow(lake, "INSERT")
    rest.headers["User-Agent"] = "duckdb/v1.5.5"
    writer = Writer(rest.load())
    lake.rows("INSERT INTO t VALUES (4, 'd')")
    for file in Writer(rest.load()).data_files():
        if file.record_count == 1:
            writer.delete_positions(file.file_path, [0])
    assert "DELETE" in rest.refused("POST", table_path(), writer.commit("append"), 403, "ForbiddenException")


def test_only_who_may_overwrite_moves_main_or_writes_a_branch(lake, rest):
    create(lake, PLAIN)
    lake.rows("INSERT INTO t VALUES (4, 'd')")
    allow(lake, "INSERT", "UPDATE", "OPERATE")
    loaded = rest.load()
    writer = Writer(loaded)
    append(writer)
    branch = writer.commit("append")
    branch["updates"][1]["ref-name"] = "audit"
    first = {"type": "branch", "snapshot-id": loaded["snapshots"][0]["snapshot-id"]}
    back, gone = (
        {"requirements": [at_snapshot(loaded["current-snapshot-id"])], "updates": [{"ref-name": "main", **step}]}
        for step in ({"action": "set-snapshot-ref", **first}, {"action": "remove-snapshot-ref"})
    )
    for body in (branch, back, gone):
        assert "DELETE" in rest.refused("POST", table_path(), body, 403, "ForbiddenException")
    allow(lake, "INSERT", "DELETE")
    rest.call("POST", table_path(), back)
    assert lake.rows("FROM t ORDER BY id") == ROWS


def catalog(rest):
    login = {"credential": f"ann:{PASSWORD}", "oauth2-server-uri": f"{rest.url}/v1/oauth/tokens"}
    return RestCatalog("moulin", uri=rest.url, **login)


def test_the_change_store_takes_delete_for_rows_that_remove(lake, rest):
    create(lake, KEYED)
    allow(lake, "INSERT")
    store = catalog(rest).load_table("main.t_change_")
    schema = store.schema().as_arrow()
    store.append(pa.Table.from_pylist([{"id": 4, "v": "d", "_change_action": "INSERT"}], schema))
    for action in ("DELETE", "UPDATE_BEFORE"):
        with pytest.raises(ForbiddenError, match="DELETE"):
            store.append(pa.Table.from_pylist([{"id": 1, "v": "a", "_change_action": action}], schema))
    assert lake.rows("FROM t ORDER BY id") == [*ROWS, (4, "d")]


def test_what_engines_add_to_a_plain_write_takes_no_more_than_it(lake, rest):
    create(lake, PLAIN)
    allow(lake, "INSERT")
    table = catalog(rest).load_table("main.t")
    url = f"{table.location()}/data/added.parquet"
    schema = pa.schema([pa.field("id", pa.int32(), nullable=False), pa.field("v", pa.string())])
    pq.write_table(pa.table([[4], ["d"]], schema=schema), url.removeprefix("file://"))
    table.add_files([url])
    assert lake.rows("FROM t ORDER BY id") == [*ROWS, (4, "d")]

    def status_of(step):
        body = {"requirements": [], "updates": [step]}
        return requests.post(f"{rest.url}/v1/{table_path()}", json=body, headers=rest.headers).status_code

    current = table.current_snapshot().snapshot_id
    file = {"snapshot-id": current, "statistics-path": f"{table.location()}/s.stats", "file-size-in-bytes": 9}
    file |= {"file-footer-size-in-bytes": 4, "blob-metadata": []}
    statistics = {"action": "set-statistics", "statistics": file}
    tag = {"action": "set-snapshot-ref", "ref-name": "kept", "type": "tag", "snapshot-id": current}
    remap = {"action": "set-properties", "updates": {"schema.name-mapping.default": "[]"}}
    for privileges, statuses in [((), [403] * 3), (("INSERT",), [200, 403, 403]), (("OPERATE",), [200, 200, 403])]:
        allow(lake, *privileges)
        assert list(map(status_of, [statistics, tag, remap])) == statuses


def test_a_user_owns_what_it_creates_and_no_other_table(lake, rest):
    create(lake, KEYED)
    lake.rows("GRANT SELECT, INSERT, UPDATE, DELETE, OPERATE, CREATE ON DATABASE main TO ann")
    own, rows = catalog(rest), pa.table({"id": [1]})
    own.create_table("main.direct", rows.schema).append(rows)
    with own.create_table_transaction("main.staged", rows.schema) as transaction:
        transaction.append(rows)
    steps = (
        lambda name: own.load_table(f"main.{name}").transaction().set_properties(team="data").commit_transaction(),
        lambda name: own.rename_table(f"main.{name}", f"main.{name}2"),
    )
    for step in (*steps, lambda name: own.drop_table(f"main.{name}")):
        with pytest.raises(ForbiddenError):
            step("t")
    for name in ("direct", "staged"):
        for step in steps:
            step(name)
        own.drop_table(f"main.{name}2")
    assert lake.rows("SHOW TABLES") == [("t",)]
