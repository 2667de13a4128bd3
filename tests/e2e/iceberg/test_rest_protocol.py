"""The REST catalog's routes, by plain HTTP."""

import shutil

import jsonschema
import pytest
import requests

from support.clients.rest import Rest, at_snapshot, needs_spec, spec, table_path
from support.harness import BINLOG, Lake

SCHEMA = {
    "type": "struct",
    "fields": [
        {"id": 7, "name": "id", "type": "long", "required": True},
        {"id": 3, "name": "v", "type": "string", "required": False},
    ],
}
KEYED = f"CREATE TABLE t (id INT PRIMARY KEY, v STRING) WITH ({BINLOG}, 'self-optimizing.enabled' = 'false')"


@pytest.fixture
def rest(lake):
    return Rest(lake.serve())


def change(*updates, requirements=()):
    return {"requirements": list(requirements), "updates": list(updates)}


def set_properties(properties):
    return {"action": "set-properties", "updates": properties}


def rows_in(metadata):
    current = [s["summary"] for s in metadata["snapshots"] if s["snapshot-id"] == metadata["current-snapshot-id"]]
    return sum(int(s["total-records"]) - int(s["total-position-deletes"]) for s in current)


@needs_spec
def test_answers_are_checked_against_the_spec(rest, monkeypatch):
    monkeypatch.setattr(requests.Response, "json", lambda _: {"namespaces": "main"})
    with pytest.raises(jsonschema.ValidationError):
        rest.call("GET", "namespaces")


@needs_spec
def test_every_endpoint_offered_is_in_the_spec(rest):
    for endpoint in rest.call("GET", "config")["endpoints"]:
        method, path = endpoint.split()
        assert method.lower() in spec()["paths"][path]


def test_namespaces_are_databases(lake, rest):
    name, path = "a b+冰/川", "namespaces/a+b%2B%E5%86%B0%2F%E5%B7%9D"
    described = {"namespace": [name], "properties": {"owner": "data", "tier": "1"}}
    created = rest.call("POST", "namespaces", described)
    folder = {"location": f"file://{lake.path}/warehouse/a_b________"}
    described["properties"] |= folder
    assert created == described
    rest.refused("POST", "namespaces", described, 409, "AlreadyExistsException")
    assert lake.rows("SHOW DATABASES") == [(name,), ("main",)]
    assert rest.call("GET", path) == described
    assert rest.call("GET", "namespaces?parent=main")["namespaces"] == []

    outcome = rest.call("POST", f"{path}/properties", {"removals": ["tier", "x"], "updates": {"owner": "ops"}})
    assert outcome == {"updated": ["owner"], "removed": ["tier"], "missing": ["x"]}
    both = {"removals": ["owner"], "updates": {"owner": "x"}}
    rest.refused("POST", f"{path}/properties", both, 422, "UnprocessableEntityException")
    assert rest.call("GET", path)["properties"] == {"owner": "ops"} | folder
    elsewhere = {"location": "file:///elsewhere"}
    assert "leave out" in rest.refused("POST", f"{path}/properties", {"updates": elsewhere}, 400)
    assert "leave out" in rest.refused("POST", "namespaces", {"namespace": ["x"], "properties": elsewhere}, 400)

    lake.rows(f"CREATE VIEW \"{name}\".v AS SELECT 1; CREATE DATABASE noted COMMENT 'hello'")
    assert rest.call("GET", "namespaces/noted")["properties"]["comment"] == "hello"
    assert rest.call("GET", f"{path}/views")["identifiers"] == []
    assert "view v" in rest.refused("DELETE", path, None, 409, "NamespaceNotEmptyException")
    lake.rows(f'DROP VIEW "{name}".v')
    rest.call("HEAD", path, status=204)
    rest.call("DELETE", path, status=204)
    rest.call("HEAD", path, status=404)
    for gone in (path, f"{path}/tables", f"{path}/views", "namespaces?parent=x"):
        rest.refused("GET", gone, None, 404, "NoSuchNamespaceException")
    rest.refused("DELETE", path, None, 404, "NoSuchNamespaceException")
    assert "one level" in rest.refused("POST", "namespaces", {"namespace": ["a", "b"]}, 400)
    assert "reserved" in rest.refused("POST", "namespaces", {"namespace": ["Temp"]}, 400)


def test_pages_hold_each_name_once_though_tables_come_and_go(lake, rest):
    lake.rows(";".join(f"CREATE TABLE t{n} (id INT PRIMARY KEY)" for n in range(1, 6)))

    def page(query):
        answer = rest.call("GET", f"namespaces/main/tables?{query}")
        return [identifier["name"] for identifier in answer["identifiers"]], answer["next-page-token"]

    assert page("pageSize=2") == (["t1", "t2", "t3", "t4", "t5"], None)
    names, token = page("pageToken=&pageSize=2")
    assert names == ["t1", "t2"]
    lake.rows("DROP TABLE t2; CREATE TABLE t0 (id INT)")
    names, token = page(f"pageToken={token}&pageSize=2")
    assert names == ["t3", "t4"]
    assert page(f"pageToken={token}&pageSize=1") == (["t5"], None)
    assert "pageSize" in rest.refused("GET", "namespaces?pageToken=&pageSize=0", None, 400)


def test_a_table_is_created_renamed_and_dropped(lake, rest):
    request = {
        "name": "t",
        "schema": {**SCHEMA, "identifier-field-ids": [7]},
        "partition-spec": {"fields": [{"source-id": 3, "name": "initial", "transform": "truncate[1]"}]},
        "write-order": {
            "order-id": 5,
            "fields": [{"source-id": 3, "transform": "identity", "direction": "asc", "null-order": "nulls-first"}],
        },
        "properties": {"merge-function": "first-row", "team": "data"},
    }
    created = rest.call("POST", "namespaces/main/tables", request)
    assert created == rest.call("GET", table_path())
    metadata = created["metadata"]
    assert [(f["name"], f["source-id"]) for f in metadata["partition-specs"][0]["fields"]] == [
        ("initial", 2),
        ("id_bucket", 1),
    ]
    assert metadata["sort-orders"][0]["fields"][0]["source-id"] == 2
    assert metadata["properties"]["team"] == "data"
    unsorted = {"action": "add-sort-order", "sort-order": {"order-id": 0, "fields": []}}
    revert = change(unsorted, {"action": "set-default-sort-order", "sort-order-id": -1})
    assert rest.call("POST", table_path(), revert)["metadata"]["default-sort-order-id"] == 0
    assert lake.rows("INSERT INTO t VALUES (1, 'a'), (1, 'b'); FROM t") == [(1, "a")]
    rest.refused("POST", "namespaces/main/tables", request, 409, "AlreadyExistsException")
    rest.refused("POST", "namespaces/nope/tables", request, 404, "NoSuchNamespaceException")

    def rename(source, database, destination):
        return {
            "source": {"namespace": ["main"], "name": source},
            "destination": {"namespace": [database], "name": destination},
        }

    lake.rows("CREATE TABLE taken (id INT)")
    rest.refused("POST", "tables/rename", rename("t", "main", "taken"), 409, "AlreadyExistsException")
    rest.refused("POST", "tables/rename", rename("t", "nope", "u"), 404, "NoSuchNamespaceException")
    rest.refused("POST", "tables/rename", rename("nope", "main", "u"), 404, "NoSuchTableException")
    lake.rows(f"""CREATE TABLE fed (id INT) WITH ({BINLOG}); CREATE STREAM s ON fed;
        CREATE PIPE p AS INSERT INTO taken SELECT id FROM s""")
    assert "pipe main.p names it" in rest.refused("POST", "tables/rename", rename("taken", "main", "free"), 400)
    rest.call("POST", "tables/rename", rename("t", "main", "u"), 204)
    for name, status in [("t", 404), ("u", 204), ("u_change_", 204), ("u_binlog_", 404)]:
        rest.call("HEAD", table_path(name), status=status)
    assert "part of table main.u" in rest.refused("DELETE", table_path("u_change_"), None, 400)
    rest.call("DELETE", table_path("u"), status=204)
    rest.refused("GET", table_path("u"), None, 404, "NoSuchTableException")
    assert lake.rows("UNDROP TABLE u; FROM u") == [(1, "a")]
    rest.call("DELETE", table_path("u") + "?purgeRequested=True", status=204)
    assert "no dropped table" in lake.error("UNDROP TABLE u")


def test_a_load_folds_unless_the_table_allows_staleness(lake, rest):
    lake.rows(f"{KEYED}; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    assert rows_in(rest.load("t_change_")) == 2
    assert lake.value("SELECT count(*) FROM t$base") == 0
    assert rows_in(rest.load()) == 2
    lake.rows("DELETE FROM t WHERE id = 1")
    assert rows_in(rest.load("t_binlog_")) == 3
    assert [len(rest.load(query=f"?snapshots={which}")["snapshots"]) for which in ("all", "refs")] == [2, 1]

    lake.rows("ALTER TABLE t SET ('rest.max-staleness' = '1h'); INSERT INTO t VALUES (3, 'c')")
    assert rows_in(rest.load()) == 1
    lake.rows("ALTER TABLE t SET ('rest.max-staleness' = '1')")
    assert rows_in(rest.load()) == 2


def test_each_requirement_is_held(lake, rest):
    lake.rows("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
    metadata = rest.load()
    current = metadata["current-snapshot-id"]
    pairs = [
        (at_snapshot(current), at_snapshot(current + 1)),
        (at_snapshot(None, "other"), at_snapshot(None)),
        ({"type": "assert-table-uuid", "uuid": metadata["table-uuid"]}, {"type": "assert-table-uuid", "uuid": "0"}),
    ]
    for name, value in [
        ("last-assigned-field-id", 1),
        ("current-schema-id", 0),
        ("last-assigned-partition-id", 999),
        ("default-spec-id", 0),
        ("default-sort-order-id", 0),
    ]:
        pairs.append(tuple({"type": f"assert-{name}", name: value + off} for off in (0, 1)))
    for number, (holds, fails) in enumerate(pairs):
        rest.call("POST", table_path(), change(set_properties({"n": str(number)}), requirements=[holds]))
        stale = change(set_properties({"n": "stale"}), requirements=[holds, fails])
        assert "requirement failed" in rest.refused("POST", table_path(), stale, 409, "CommitFailedException")
        assert rest.load()["properties"]["n"] == str(number)
    rest.refused("POST", table_path(), change(requirements=[{"type": "assert-create"}]), 409, "AlreadyExistsException")
    rest.refused("POST", table_path("nope"), change(), 404, "NoSuchTableException")


def test_a_transaction_changes_all_its_tables_or_none(lake, rest):
    lake.rows("CREATE TABLE a (id INT); CREATE TABLE b (id INT PRIMARY KEY)")

    def both(schema_of_b):
        return {
            "table-changes": [
                {
                    "identifier": {"namespace": ["main"], "name": name},
                    **change(
                        set_properties({"owner": "ops"}),
                        requirements=[{"type": "assert-current-schema-id", "current-schema-id": schema}],
                    ),
                }
                for name, schema in [("a", 0), ("b", schema_of_b)]
            ]
        }

    rest.refused("POST", "transactions/commit", both(9), 409, "CommitFailedException")
    assert [rest.load(name)["properties"].get("owner") for name in "ab"] == [None, None]
    rest.call("POST", "transactions/commit", both(0), 204)
    assert [rest.load(name)["properties"].get("owner") for name in "ab"] == ["ops", "ops"]


def test_statistics_and_reports_are_taken(lake, rest):
    lake.rows(f"{KEYED}; INSERT INTO t VALUES (1, 'a')")
    snapshot, url = rest.load()["current-snapshot-id"], rest.load()["location"] + "/s.puffin"
    file = {"snapshot-id": snapshot, "statistics-path": url, "file-size-in-bytes": 9}
    file |= {"file-footer-size-in-bytes": 4, "blob-metadata": []}
    for _ in range(2):
        answer = rest.call("POST", table_path(), change({"action": "set-statistics", "statistics": file}))
        assert answer["metadata"]["statistics"] == [file]
    rest.call("POST", table_path(), change({"action": "remove-statistics", "snapshot-id": snapshot}))
    assert rest.load()["statistics"] == []

    report = {"report-type": "commit-report", "table-name": "t", "snapshot-id": snapshot, "sequence-number": 1}
    report |= {"operation": "append", "metrics": {}}
    rest.call("POST", table_path() + "/metrics", report, 204)
    rest.refused("POST", table_path("nope") + "/metrics", report, 404, "NoSuchTableException")
    assert "report-type" in rest.refused("POST", table_path() + "/metrics", {**report, "report-type": "x"}, 400)


def test_what_cannot_be_done_is_refused_and_changes_nothing(lake, rest):
    lake.rows(f"{KEYED}; INSERT INTO t VALUES (1, 'a'); OPTIMIZE t; INSERT INTO t VALUES (2, 'b')")
    before = rest.call("GET", table_path())
    first = before["metadata"]["snapshots"][0]["snapshot-id"]
    key, value = before["metadata"]["schemas"][0]["fields"]

    def schema(*fields, identifiers=(1,)):
        added = {"type": "struct", "fields": fields, "identifier-field-ids": identifiers}
        return change({"action": "add-schema", "schema": added}, {"action": "set-current-schema", "schema-id": -1})

    for body, complaint in [
        (b"", "JSON"),
        (b'{"updates": [', "JSON"),
        (b"[" * 100_000, "JSON"),
        (b'{"requirements": [], "updates": "\xff"}', "JSON"),
        ({"updates": []}, "requirements"),
        (change({"action": "fly"}), "'fly'"),
        (change(requirements=[{"type": "assert-luck"}]), "'assert-luck'"),
        (change({"action": "set-current-schema", "schema-id": 9}), "schema-id 9"),
        (change({"action": "upgrade-format-version", "format-version": 3}), "format version 2"),
        (change({"action": "set-location", "location": "file:///elsewhere"}), "location"),
        (change(set_properties({"moulin.primary-key": "2"})), "Moulin's own"),
        (change(set_properties({"merge-function": "nope"})), "merge-function"),
        (change({"action": "remove-snapshots", "snapshot-ids": [first]}), "expire_snapshots"),
        (
            change({"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": first}),
            "rollback_to_transaction",
        ),
        (schema(key, {**value, "type": "int"}), "only widen"),
        (schema(key, value, identifiers=[]), "primary key"),
        (schema(key, value, {"id": 3, "name": "n", "type": "int", "required": True}), "NOT NULL"),
        (schema(key, value, {"id": 3, "name": "n", "type": "variant", "required": False}), "variant"),
        ({**change(), "identifier": {"namespace": ["main"], "name": "u"}}, "main.u"),
    ]:
        assert complaint in rest.refused("POST", table_path(), body, 400)
    assert "only Moulin" in rest.refused("POST", table_path("t_binlog_"), change(), 400)
    assert "only takes appends" in rest.refused(
        "POST", table_path("t_change_"), change(set_properties({"a": "b"})), 400
    )
    assert rest.call("GET", table_path()) == before

    for extra, complaint in [({"location": "/tmp"}, "location"), ({"name": "u_change_"}, "_change_")]:
        assert complaint in rest.refused(
            "POST", "namespaces/main/tables", {"name": "u", "schema": SCHEMA, **extra}, 400
        )
    assert "UTF-8" in rest.refused("GET", "namespaces/%FF", None, 400)
    rest.refused("GET", "nothing/here", None, 404, "NotFoundException")
    rest.refused("DELETE", "config", None, 405)


def test_a_copied_lake_does_not_send_other_programs_to_the_original(lake):
    lake.rows("CREATE TABLE t AS SELECT 1 AS id")
    lake.stop_processes()
    copy = Lake(shutil.copytree(lake.path, lake.path.with_name("copy")))
    try:
        rest = Rest(copy.serve())
        refusal = f"leads other programs to the original's files in file://{lake.path}/warehouse"
        assert refusal in rest.refused("GET", table_path("t"), None, 400)
        assert refusal in rest.refused("POST", "namespaces/main/tables", {"name": "u", "schema": SCHEMA}, 400)
        assert refusal in copy.run("optimizer", "--service", rest.url, code=1).stderr

        shutil.rmtree(lake.path)
        lake.path.symlink_to(copy.path)
        assert rows_in(rest.call("GET", table_path("t"))["metadata"]) == 1
    finally:
        copy.stop_processes()
