"""A commit to one table reaches no file of another, whatever it names."""

import uuid
from pathlib import Path

import pytest
from pyiceberg.manifest import ManifestContent, ManifestEntry, ManifestEntryStatus

from support.clients.rest import Manifest, Rest, Writer, table_path
from support.harness import EXPIRE, ONE_BUCKET, reuses_processes

pytestmark = reuses_processes

COLUMNS = "(id INT NOT NULL, v STRING)"
OUTSIDE = "outside the table's folder"


def path_of(url):
    return Path(url.removeprefix("file://"))


@pytest.fixture
def rest(lake):
    """Of a lake with the table `t`, and `other`, whose files must still be the same at the end."""
    lake.rows(f"""CREATE TABLE t {COLUMNS}; INSERT INTO t VALUES (1, 'own'); INSERT INTO t VALUES (2, 'own');
        CREATE TABLE other {COLUMNS} WITH ('self-optimizing.enabled' = 'false'); INSERT INTO other VALUES (9, 'x')""")
    rest = Rest(lake.serve())
    folder = path_of(rest.load("other")["location"])
    files = {path: path.read_bytes() for path in folder.rglob("*.*")}
    yield rest
    assert lake.rows("FROM t WHERE id = 9") == []
    lake.rows(EXPIRE)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == files


def list_file(writer, file, url, status=ManifestEntryStatus.ADDED, kind=ManifestContent.DATA):
    """Adds a manifest that has `file` under another URL."""
    file[1] = url
    output = writer.io.new_output(writer.new_url("avro"))
    manifest = Manifest(writer.metadata.spec(), writer.metadata.schema(), output, writer.id, "null")
    manifest.kind = kind
    with manifest:
        numbers = {"snapshot_id": writer.id, "sequence_number": 1, "file_sequence_number": 1}
        manifest.add_entry(ManifestEntry.from_args(status=status, data_file=file, **numbers))
    writer.manifests = [manifest.to_manifest_file(), *writer.manifests]


def on_branch(body, branch):
    body["updates"][-1]["ref-name"] = branch
    return body


def spellings(url, writer):
    """URLs of a file: its own, and those that start in the writer's folder."""
    own, path = path_of(writer.folder), path_of(url)
    file_link, folder_link = own / f"{uuid.uuid4()}{path.suffix}", own / str(uuid.uuid4())
    file_link.symlink_to(path)
    folder_link.symlink_to(path.parent)
    climbing = own / path.relative_to(own, walk_up=True)
    return [url, *(f"file://{way}" for way in (climbing, file_link, folder_link / path.name))]


@pytest.mark.parametrize("target", ["main", "branch", "keyed", "change store", "new table"])
def test_no_manifest_list_manifest_or_file_of_another_table_is_taken(lake, rest, target):
    lake.rows(f"CREATE TABLE k (id INT PRIMARY KEY, v STRING) WITH ({ONE_BUCKET})")
    other = Writer(rest.load("other"))
    ((manifest,), (file,)) = other.manifests, other.data_files()
    name = {"keyed": "k", "change store": "k_change_", "new table": "fresh"}.get(target, "t")
    loaded = staged(rest, name) if target == "new table" else rest.load(name)

    def refused(body):
        body = creation(loaded, *body["updates"]) if target == "new table" else body
        body = on_branch(body, "audit") if target == "branch" else body
        assert OUTSIDE in rest.refused("POST", table_path(name), body, 400)

    for url in spellings(other.parent.manifest_list, Writer(loaded)):
        body = Writer(loaded).commit("append")
        body["updates"][0]["snapshot"]["manifest-list"] = url
        refused(body)
    for url in spellings(manifest.manifest_path, Writer(loaded)):
        writer = Writer(loaded)
        writer.manifests = [type(manifest)(url, *manifest._data[1:])]
        refused(writer.commit("append"))
    for url in spellings(file.file_path, Writer(loaded)):
        for content in range(3):
            writer = Writer(loaded)
            file[0], file[3] = content, type(file.partition)(*[0] * len(writer.metadata.spec().fields))
            list_file(writer, file, url, kind=ManifestContent(min(content, 1)))
            refused(writer.commit())


def test_a_branch_cannot_claim_to_have_removed_another_tables_file(rest):
    (file,) = Writer(rest.load("other")).data_files()
    writer = Writer(rest.load())
    list_file(writer, file, file.file_path, ManifestEntryStatus.DELETED)
    assert OUTSIDE in rest.refused("POST", table_path(), on_branch(writer.commit(), "audit"), 400)


def test_a_snapshot_cannot_pass_as_checked_by_taking_the_id_of_an_old_one(rest):
    loaded, other = rest.load(), Writer(rest.load("other"))
    old = loaded["snapshots"][0]["snapshot-id"]
    writer = Writer(loaded)
    writer.manifests = other.manifests
    body = on_branch(writer.commit(), "audit")
    child = body["updates"][0]["snapshot"]
    parent = child | {"snapshot-id": old, "parent-snapshot-id": None, "manifest-list": other.parent.manifest_list}
    child |= {"parent-snapshot-id": old, "sequence-number": parent["sequence-number"] + 1}
    body["updates"][:0] = [
        {"action": "remove-snapshots", "snapshot-ids": [old]},
        {"action": "add-snapshot", "snapshot": parent},
    ]
    assert "use a new id" in rest.refused("POST", table_path(), body, 400)


@pytest.mark.parametrize("kind", ["statistics", "partition-statistics"])
def test_statistics_must_be_in_the_tables_folder(rest, kind):
    loaded = rest.load()
    (file,) = Writer(rest.load("other")).data_files()
    for url in spellings(file.file_path, Writer(loaded)):
        entry = {"snapshot-id": loaded["current-snapshot-id"], "statistics-path": url, "file-size-in-bytes": 9}
        entry |= {"file-footer-size-in-bytes": 4, "blob-metadata": []}
        body = {"requirements": [], "updates": [{"action": f"set-{kind}", kind: entry}]}
        assert OUTSIDE in rest.refused("POST", table_path(), body, 400)


def test_no_property_sends_other_engines_elsewhere(rest):
    other = rest.load("other")
    for name in ("data.path", "metadata.path", "folder-storage.path", "object-storage.path", "location-provider.impl"):
        properties = {f"write.{name}": other["location"]}
        body = {"requirements": [], "updates": [{"action": "set-properties", "updates": properties}]}
        assert f"leave out the property write.{name}" in rest.refused("POST", table_path(), body, 400)
        body = {"name": "fresh", "schema": other["schemas"][0], "properties": properties}
        assert f"leave out the property write.{name}" in rest.refused("POST", "namespaces/main/tables", body, 400)


def staged(rest, name, **more):
    request = {"name": name, "schema": rest.load()["schemas"][0], "stage-create": True, **more}
    return rest.call("POST", "namespaces/main/tables", request)["metadata"]


def creation(metadata, *updates):
    """The commit of a staged table."""
    return {
        "requirements": [{"type": "assert-create"}],
        "updates": [
            {"action": "add-schema", "schema": metadata["schemas"][0]},
            {"action": "set-current-schema", "schema-id": -1},
            {"action": "add-spec", "spec": metadata["partition-specs"][0]},
            {"action": "set-default-spec", "spec-id": -1},
            {"action": "set-location", "location": metadata["location"]},
            *updates,
        ],
    }


@pytest.mark.parametrize("stage", [True, False])
def test_a_location_asked_for_in_the_namespace_gives_way_to_a_new_one(lake, rest, stage):
    """Trino and ClickHouse always ask for one."""
    namespace, other = rest.call("GET", "namespaces/main")["properties"]["location"], rest.load("other")
    for number, wish in enumerate([f"{namespace}/fresh", other["location"]]):
        name = f"fresh{number}"
        metadata = staged(rest, name, location=wish, **{"stage-create": stage})
        assert metadata["location"].startswith(f"{namespace}/{name}-")
        writer = Writer(metadata)
        writer.append([(5, "new")])
        body = writer.commit("append")
        rest.call("POST", table_path(name), creation(metadata, *body["updates"]) if stage else body)
        assert lake.rows(f"FROM {name}") == [(5, "new")]
    for wish in (namespace, f"{namespace}/../x", f"{namespace}2/x", "s3://elsewhere/x"):
        body = {"name": "u", "schema": other["schemas"][0], "location": wish, "stage-create": stage}
        assert "leave out the location" in rest.refused("POST", "namespaces/main/tables", body, 400)


def test_a_table_that_trino_replaces_stays_in_its_folder(lake, rest):
    overrides = rest.call("GET", "config?warehouse=trino")["overrides"]
    rest.headers = {"X-Moulin-Client": overrides["header.X-Moulin-Client"]}
    loaded = rest.load()
    assert loaded["properties"]["write.data.path"] == loaded["location"] + "/data"
    other = Writer(rest.load("other"))
    for foreign in (True, False):
        writer = Writer(loaded)
        writer.manifests = other.manifests if foreign else []
        writer.append([(3, "new")])
        body = writer.commit()
        body["updates"].insert(0, {"action": "set-location", "location": other.metadata.location})
        rest.call("POST", table_path(), body, 400 if foreign else 200)
    assert lake.rows("FROM t") == [(3, "new")] and rest.load()["location"] == loaded["location"]


@pytest.mark.parametrize("fate", ["renamed", "dropped", "purged"])
def test_a_new_table_cannot_take_the_folder_of_an_earlier_one_of_its_name(lake, rest, fate):
    lake.rows(f"CREATE TABLE old {COLUMNS}; INSERT INTO old VALUES (9, 'x')")
    loaded = rest.load("old")
    writer = Writer(loaded)
    writer.parent = None
    body = creation(loaded, *writer.commit("append")["updates"])
    # Its snapshot keeps a purged table's files from being deleted.
    reader = lake.session()
    reader.rows("BEGIN; FROM old")
    if fate == "renamed":
        lake.rows("ALTER TABLE old RENAME TO kept")
    else:
        rest.call("DELETE", table_path("old") + f"?purgeRequested={fate == 'purged'}", status=204)
    assert "is taken" in rest.refused("POST", table_path("old"), body, 400)


def test_a_new_tables_folder_cannot_be_a_link(rest):
    metadata = staged(rest, "fresh")
    path_of(metadata["location"]).parent.symlink_to(path_of(rest.load("other")["location"]).parent)
    assert "is taken" in rest.refused("POST", table_path("fresh"), creation(metadata), 400)


def test_links_are_looked_for_where_a_moved_lake_is_now(make_lake):
    first, moved = make_lake("first"), make_lake("moved")
    first.rows(f"CREATE TABLE t {COLUMNS}; CREATE TABLE other {COLUMNS}")
    rest = Rest(first.serve())
    writer = Writer(rest.load())
    data = path_of(writer.append([(9, "x")]))
    body, elsewhere = writer.commit("append"), path_of(rest.load("other")["location"]) / data.name
    first.stop_processes()
    data.rename(elsewhere)
    data.symlink_to(elsewhere.relative_to(data.parent, walk_up=True))
    first.path.rename(moved.path)
    rest = Rest(moved.serve())
    assert OUTSIDE in rest.refused("POST", table_path(), body, 400)
    data = moved.path / data.relative_to(first.path)
    data.resolve().rename(data)
    rest.call("POST", table_path(), body)
    assert moved.rows("FROM t") == [(9, "x")]
