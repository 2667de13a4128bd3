"""Iceberg tables outside any lake, written with PyIceberg, and with the delete files that it has no API for."""

import time
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFileContent, ManifestContent
from pyiceberg.schema import Schema, prune_columns
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, NestedField, StringType

POSITIONS = Schema(
    NestedField(2147483546, "file_path", StringType(), required=True),
    NestedField(2147483545, "pos", LongType(), required=True),
)


class DeleteManifestWriter(manifest.ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


class Foreign:
    def __init__(self, folder, schema, location=None, access=None, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder / "table"
        self.catalog = SqlCatalog("other", uri=f"sqlite:///{folder}/other.db", **(access or {}))
        self.catalog.create_namespace("db")
        self.table = self.catalog.create_table("db.t", schema, location or f"file://{self.folder}", **options)

    def register(self, name="t"):
        return f"CALL register_table('{name}', '{self.table.metadata_location}');"

    def append(self, *rows):
        self.table.append(arrow(self.table.schema(), rows))

    def data_file(self, rows, partition=()):
        return self.file(arrow(self.table.schema(), rows), partition)

    def equality_deletes(self, ids, rows, partition=(), **more):
        columns = prune_columns(self.table.schema(), set(ids), select_full_types=False)
        content = DataFileContent.EQUALITY_DELETES
        return self.file(arrow(columns, rows), partition, content=content, equality_ids=ids, **more)

    def position_deletes(self, data_file, positions):
        rows = arrow(POSITIONS, [(data_file[1].file_path, position) for position in positions])
        return self.file(rows, data_file[1].partition, content=DataFileContent.POSITION_DELETES)

    def file(self, rows, partition=(), spec_id=None, **more):
        """Writes Arrow rows, and returns their spec and manifest entry."""
        path = self.folder / "data" / f"{uuid.uuid4()}.parquet"
        path.parent.mkdir(exist_ok=True)
        pq.write_table(rows, path, row_group_size=5000)
        entry = {
            "content": DataFileContent.DATA,
            "file_path": f"{self.table.location()}/data/{path.name}",
            "file_format": manifest.FileFormat.PARQUET,
            "partition": Record(*(partition[i] for i in range(len(partition)))),
            "record_count": len(rows),
            "file_size_in_bytes": path.stat().st_size,
        }
        spec = self.table.spec() if spec_id is None else self.table.specs()[spec_id]
        return spec, manifest.DataFile.from_args(**(entry | more))

    def commit(self, *files, replace=False):
        """Adds files in one snapshot, and so with one sequence number."""
        table, snapshot_id = self.table, self.table.metadata.new_snapshot_id()
        parent, sequence = table.current_snapshot(), table.metadata.next_sequence_number()
        manifests = list(parent.manifests(table.io)) if parent and not replace else []

        def output():
            return table.io.new_output(f"{table.location()}/metadata/{uuid.uuid4()}.avro")

        for spec, file in files:
            kind = manifest.ManifestWriterV2 if file.content == DataFileContent.DATA else DeleteManifestWriter
            with kind(spec, table.schema(), output(), snapshot_id, "null") as writer:
                status = manifest.ManifestEntryStatus.ADDED
                writer.add(manifest.ManifestEntry.from_args(status=status, snapshot_id=snapshot_id, data_file=file))
            manifests.append(writer.to_manifest_file())
        listed, parent_id = output(), parent and parent.snapshot_id
        with manifest.write_manifest_list(2, listed, snapshot_id, parent_id, sequence, "null") as writer:
            writer.add_manifests(manifests)
        snapshot = Snapshot(
            snapshot_id=snapshot_id,
            parent_snapshot_id=parent_id,
            sequence_number=sequence,
            timestamp_ms=time.time_ns() // 10**6,
            manifest_list=listed.location,
            summary=Summary(Operation.OVERWRITE),
            schema_id=table.schema().schema_id,
        )
        main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=snapshot_id)
        self.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), main))
        table.refresh()


def arrow(schema, rows):
    schema = schema_to_pyarrow(schema)
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
