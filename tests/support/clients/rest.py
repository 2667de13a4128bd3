"""Clients of the REST catalog: one that speaks plain HTTP, and a writer that makes its snapshots by hand."""

import os
import random
import re
import time
import uuid
from functools import cache
from pathlib import Path

import jsonschema
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
import yaml
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO, schema_to_pyarrow
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import TableMetadataUtil
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, NestedField, StringType

from support.harness import SHARED_DATA

# Apache Iceberg's open-api/rest-catalog-open-api.yaml. Where it is there, every answer is checked against it.
# Where it is not, the tests with `needs_spec` say so by their skips.
SPEC = Path(os.environ.get("ICEBERG_OPENAPI_SPEC", SHARED_DATA / "iceberg-spec/rest-catalog-open-api.yaml"))
needs_spec = pytest.mark.skipif(
    not SPEC.exists(),
    reason="no REST answer is checked against the spec: set ICEBERG_OPENAPI_SPEC to rest-catalog-open-api.yaml",
)


@cache
def spec():
    document = yaml.load(SPEC.read_text(), yaml.CSafeLoader)
    for schema in document["components"]["schemas"].values():
        if schema.get("nullable"):
            schema["type"] = [schema["type"], "null"]
    return document


def check_against_spec(method, path, response):
    is_known = False
    for template, operations in spec()["paths"].items():
        pattern = re.sub(r"\{[^}]+\}", "[^/]+", template.replace("/{prefix}", ""))
        if not re.fullmatch(pattern, path.split("?")[0]) or method.lower() not in operations:
            continue
        allowed = operations[method.lower()]["responses"][response.status_code]
        if "$ref" in allowed:
            allowed = spec()["components"]["responses"][allowed["$ref"].split("/")[-1]]
        assert bool(response.content) == (method != "HEAD" and "content" in allowed)
        if response.content:
            schema = {**allowed["content"]["application/json"]["schema"], "components": spec()["components"]}
            jsonschema.Draft202012Validator(schema).validate(response.json())
        is_known = True
    assert is_known or not response.ok, f"the spec has no {method} {path}"


class Rest:
    def __init__(self, server):
        self.url = f"http://127.0.0.1:{server.port}"
        self.headers = {}

    def call(self, method, path, body=None, status=200):
        """The JSON of an answer that must have `status`. A body of bytes is sent as it is."""
        content = {"data": body} if isinstance(body, bytes) else {"json": body}
        response = requests.request(method, f"{self.url}/v1/{path}", headers=self.headers, timeout=120, **content)
        assert response.status_code == status, response.text
        if SPEC.exists():
            check_against_spec(method, f"/v1/{path}", response)
        return response.json() if response.content else None

    def refused(self, method, path, body, status, kind="BadRequestException"):
        """The message of an error."""
        error = self.call(method, path, body, status)["error"]
        assert (error["code"], error["type"]) == (status, kind)
        return error["message"]

    def introduce(self):
        """Sends from now on the headers that the catalog's configuration asks for, as real clients do."""
        overrides = self.call("GET", "config")["overrides"]
        self.headers = {name.removeprefix("header."): value for name, value in overrides.items()}

    def load(self, name="t", query=""):
        return self.call("GET", table_path(name) + query)["metadata"]

    def catalog(self):
        return RestCatalog("moulin", uri=self.url)


def table_path(name="t"):
    return f"namespaces/main/tables/{name}"


def at_snapshot(snapshot, ref="main"):
    return {"type": "assert-ref-snapshot-id", "ref": ref, "snapshot-id": snapshot}


class Manifest(ManifestWriterV2):
    kind = ManifestContent.DATA

    def content(self):
        return self.kind


class Writer:
    """One snapshot on loaded metadata, with the delete files that PyIceberg does not write."""

    def __init__(self, metadata):
        self.metadata = TableMetadataUtil.parse_obj(metadata)
        self.folder = metadata["properties"]["write.metadata.path"]
        self.io = PyArrowFileIO()
        self.id = random.getrandbits(62)
        self.parent = self.metadata.current_snapshot()
        self.manifests = self.parent.manifests(self.io) if self.parent else []
        Path(self.folder.removeprefix("file://")).mkdir(parents=True, exist_ok=True)

    def new_url(self, ending):
        return f"{self.folder}/{uuid.uuid4()}.{ending}"

    def data_files(self):
        data = [manifest for manifest in self.manifests if manifest.content == ManifestContent.DATA]
        return [entry.data_file for manifest in data for entry in manifest.fetch_manifest_entry(self.io)]

    def add(self, schema, rows, content, url=None, **entry):
        url = url or self.new_url("parquet")
        path = Path(url.removeprefix("file:"))
        names = [field.name for field in schema.fields]
        records = [dict(zip(names, row, strict=True)) for row in rows]
        pq.write_table(pa.Table.from_pylist(records, schema_to_pyarrow(schema)), path)
        # Only tables with one bucket, or none, are written here.
        entry = {"partition": Record(*[0] * len(self.metadata.spec().fields)), "file_format": "PARQUET", **entry}
        file = DataFile.from_args(
            content=content, file_path=url, record_count=len(rows), file_size_in_bytes=path.stat().st_size, **entry
        )
        output = self.io.new_output(self.new_url("avro"))
        manifest = Manifest(self.metadata.spec(), self.metadata.schema(), output, self.id, "null")
        manifest.kind = ManifestContent.DATA if content == DataFileContent.DATA else ManifestContent.DELETES
        with manifest:
            manifest.add_entry(
                ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, snapshot_id=self.id, data_file=file)
            )
        self.manifests = [manifest.to_manifest_file(), *self.manifests]
        return url

    def append(self, rows, **entry):
        return self.add(Schema(*self.metadata.schema().fields[: len(rows[0])]), rows, DataFileContent.DATA, **entry)

    def delete_positions(self, url, positions):
        schema = Schema(
            NestedField(2147483546, "file_path", StringType(), True), NestedField(2147483545, "pos", LongType(), True)
        )
        self.add(schema, [(url, position) for position in positions], DataFileContent.POSITION_DELETES)

    def delete_equal(self, column, values):
        field = self.metadata.schema().find_field(column)
        rows = [(value,) for value in values]
        self.add(Schema(field), rows, DataFileContent.EQUALITY_DELETES, equality_ids=[field.field_id])

    def commit(self, operation="overwrite", **summary):
        """The body of its request."""
        parent = self.parent and self.parent.snapshot_id
        sequence = self.metadata.last_sequence_number + 1
        url = self.new_url("avro")
        with write_manifest_list(2, self.io.new_output(url), self.id, parent, sequence, "null") as writer:
            writer.add_manifests(self.manifests)
        snapshot = {
            "snapshot-id": self.id,
            "parent-snapshot-id": parent,
            "sequence-number": sequence,
            "timestamp-ms": int(time.time() * 1000),
            "manifest-list": url,
            "summary": {"operation": operation, **summary},
        }
        return {
            "requirements": [at_snapshot(parent)],
            "updates": [
                {"action": "add-snapshot", "snapshot": snapshot},
                {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": self.id},
            ],
        }
