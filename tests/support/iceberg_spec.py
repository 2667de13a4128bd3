"""Holds an Iceberg table against the writer's rules of format version 2. PyIceberg and Arrow decode the files."""

import json
import math
from collections import Counter
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.avro.file import AvroFile
from pyiceberg.conversions import from_bytes
from pyiceberg.schema import index_by_id
from pyiceberg.types import DecimalType, FixedType
from pyiceberg.utils.decimal import decimal_required_bytes

EXISTING, ADDED, DELETED = range(3)
PATH_ID, POSITION_ID = 2147483546, 2147483545
REQUIRED_KEYS = {
    *("format-version", "table-uuid", "location", "last-sequence-number", "last-updated-ms", "last-column-id"),
    *("schemas", "current-schema-id", "partition-specs", "default-spec-id", "last-partition-id", "sort-orders"),
    "default-sort-order-id",
}
MANIFEST_KEYS = {"schema", "schema-id", "partition-spec", "partition-spec-id", "format-version", "content"}
# The physical type, and a part of the logical one. A promoted column keeps the narrower type in older files.
PARQUET_TYPES = {
    "boolean": [("BOOLEAN", "")],
    "int": [("INT32", "")],
    "long": [("INT64", ""), ("INT32", "")],
    "float": [("FLOAT", "")],
    "double": [("DOUBLE", ""), ("FLOAT", "")],
    "date": [("INT32", "Date")],
    "time": [("INT64", "Time(isAdjustedToUTC=false, timeUnit=microseconds")],
    "timestamp": [("INT64", "Timestamp(isAdjustedToUTC=false, timeUnit=microseconds")],
    "timestamptz": [("INT64", "Timestamp(isAdjustedToUTC=true, timeUnit=microseconds")],
    "string": [("BYTE_ARRAY", "String")],
    "uuid": [("FIXED_LEN_BYTE_ARRAY", "UUID")],
    "binary": [("BYTE_ARRAY", "None")],
}


def local(url):
    return Path(url.removeprefix("file://"))


def is_nan(value):
    return isinstance(value, float) and math.isnan(value)


def rank(value):
    """Iceberg's order: NULL first, -0 before 0, and NaN last."""
    if value is None or is_nan(value):
        return (0 if value is None else 2,)
    if isinstance(value, float):
        return (1, value, math.copysign(1, value))
    return (1, value.bytes if isinstance(value, UUID) else value)


def ranks(values):
    return [rank(value) for value in values]


def plain_values(column):
    """With dates and times as the numbers that Iceberg stores."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if pa.types.is_date(column.type) else pa.int64())
    return column.to_pylist()


def field_id(field):
    return int(field.metadata[b"PARQUET:field_id"])


def leaf_ids(field):
    parts = [field.type.field(i) for i in range(field.type.num_fields)]
    return [leaf for part in parts for leaf in leaf_ids(part)] if parts else [field_id(field)]


def read_parquet(url):
    file = pq.ParquetFile(local(url))
    rows, groups = file.read(), [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    leaves = [leaf for field in rows.schema for leaf in leaf_ids(field)]
    return SimpleNamespace(
        size=local(url).stat().st_size,
        rows=len(rows),
        columns={field_id(field): plain_values(rows[field.name]) for field in rows.schema},
        leaves={leaf: file.schema.column(i) for i, leaf in enumerate(leaves)},
        starts=[group.column(0).dictionary_page_offset or group.column(0).data_page_offset for group in groups],
    )


def read_manifest(io, manifest):
    with AvroFile(io.new_input(manifest.manifest_path)) as file:
        header, stored = file.header.meta, [(record[0], record[2], record[3]) for record in file]
    entries = manifest.fetch_manifest_entry(io, discard_deleted=False)
    return SimpleNamespace(
        header=header, stored=stored, entries=entries, size=local(manifest.manifest_path).stat().st_size
    )


class Stored:
    """All that a table's files hold. `broken_rules` looks at nothing else."""

    def __init__(self, table):
        self.json = json.loads(local(table.metadata_location).read_text())
        self.specs, self.orders = table.specs(), table.sort_orders()
        self.fields = {}
        for schema in (*table.schemas().values(), table.schema()):
            self.fields |= index_by_id(schema)
        self.lists = {snapshot.snapshot_id: snapshot.manifests(table.io) for snapshot in table.snapshots()}
        described = {manifest.manifest_path: manifest for manifests in self.lists.values() for manifest in manifests}
        self.manifests = {path: read_manifest(table.io, manifest) for path, manifest in described.items()}
        self.files = {e.data_file.file_path: e.data_file for id in self.lists for e in self.live(id)}
        self.parquet = {path: read_parquet(path) for path in self.files}

    def entries(self, snapshot_id):
        return [e for manifest in self.lists[snapshot_id] for e in self.manifests[manifest.manifest_path].entries]

    def live(self, snapshot_id):
        return [entry for entry in self.entries(snapshot_id) if entry.status != DELETED]

    def broken_rules(self):
        """The names of the rules that are broken. `applied` then counts how often each was applied."""
        results = [*self.metadata_rules()]
        for snapshot in self.json["snapshots"]:
            results += self.snapshot_rules(snapshot)
            for manifest in self.lists[snapshot["snapshot-id"]]:
                results += self.manifest_rules(manifest, snapshot)
        for path, file in self.files.items():
            results += self.file_rules(file, self.parquet[path])
        self.applied = Counter(rule for rule, _ in results)
        return {rule for rule, holds in results if not holds}

    def metadata_rules(self):
        table = self.json
        snapshots = {snapshot["snapshot-id"]: snapshot for snapshot in table["snapshots"]}
        yield "required keys", table.keys() >= REQUIRED_KEYS and table["format-version"] == 2
        yield "last column id", max(self.fields) <= table["last-column-id"] <= 2147483447
        for schema in table["schemas"]:
            for field in (f for f in schema["fields"] if f["id"] in schema.get("identifier-field-ids", [])):
                yield "identifier fields", field["required"] and field["type"] not in ("float", "double")
        specs = [spec["fields"] for spec in table["partition-specs"]]
        fields = {(f["field-id"], (f["source-id"], f["transform"])) for spec in specs for f in spec}
        yield "partition field ids", len(fields) == len(dict(fields)) == len({meaning for _, meaning in fields})
        yield "last partition id", all(1000 <= id <= table["last-partition-id"] for id, _ in fields)
        yield "no spec twice", all(specs.count(spec) == 1 for spec in specs)
        yield "order 0 is unsorted", all((o["order-id"] == 0) == (not o["fields"]) for o in table["sort-orders"])
        yield "defaults exist", table["default-spec-id"] in self.specs and table["default-sort-order-id"] in self.orders
        numbers = [snapshot["sequence-number"] for snapshot in table["snapshots"]]
        yield "sequence numbers rise", all(a < b for a, b in pairwise([*numbers, table["last-sequence-number"] + 1]))
        yield "main is current", table["refs"]["main"]["snapshot-id"] == table["current-snapshot-id"]
        yield "refs exist", all(ref["snapshot-id"] in snapshots for ref in table["refs"].values())
        logged = [entry["snapshot-id"] for entry in table["snapshot-log"]]
        yield "snapshot log", logged[-1] == table["current-snapshot-id"] and snapshots.keys() >= set(logged)
        yield "snapshot log", all(snapshots[b].get("parent-snapshot-id") == a for a, b in pairwise(logged))
        for log in (table["snapshot-log"], table["metadata-log"]):
            times = [*(entry["timestamp-ms"] for entry in log), table["last-updated-ms"]]
            yield "logs run forwards", times == sorted(times)
        yield "metadata log", all(local(entry["metadata-file"]).exists() for entry in table["metadata-log"])
        for entry in table.get("statistics", []) + table.get("partition-statistics", []):
            size = local(entry["statistics-path"]).stat().st_size
            yield "statistics", entry["snapshot-id"] in snapshots and entry["file-size-in-bytes"] == size

    def snapshot_rules(self, snapshot):
        id, summary = snapshot["snapshot-id"], snapshot["summary"]
        live = {entry.data_file.file_path: entry for entry in self.live(id)}
        yield "no file twice", len(live) == len(self.live(id))
        own = [entry for entry in self.entries(id) if entry.snapshot_id == id]
        added, removed = ([e for e in own if e.status == status] for status in (ADDED, DELETED))
        for entries, rows, others in (
            (live.values(), "total", "total"),
            (added, "added", "added"),
            (removed, "deleted", "removed"),
        ):
            data, deletes = ([e.data_file for e in entries if e.data_file.content == content] for content in (0, 1))
            counts = {
                f"{rows}-data-files": len(data),
                f"{rows}-records": sum(file.record_count for file in data),
                f"{others}-delete-files": len(deletes),
                f"{others}-position-deletes": sum(file.record_count for file in deletes),
                f"{others}-files-size": sum(file.file_size_in_bytes for file in data + deletes),
            }
            yield "summary counts", all(int(summary.get(name, 0)) == count for name, count in counts.items())
        contents = {entry.data_file.content for entry in added}
        allowed = {
            "append": contents <= {0} and not removed,
            "delete": 0 not in contents,
            "overwrite": True,
            "replace": True,
        }
        yield "operation", allowed[summary["operation"]]
        yield "no equality deletes", all(entry.data_file.content != 2 for entry in live.values())
        for entry in added:
            yield (
                "new sequence numbers",
                entry.sequence_number == entry.file_sequence_number == snapshot["sequence-number"],
            )
        for entry in (entry for entry in added if entry.data_file.content == 1):
            for path in set(self.parquet[entry.data_file.file_path].columns[PATH_ID]):
                yield "deletes reach their files", path in live and self.place(live[path]) == self.place(entry)
        if (parent := snapshot.get("parent-snapshot-id")) not in self.lists:
            return
        before = {entry.data_file.file_path: entry for entry in self.live(parent)}
        yield "added entries", live.keys() - before.keys() == {entry.data_file.file_path for entry in added}
        yield "deleted entries", before.keys() - live.keys() == {entry.data_file.file_path for entry in removed}
        for entry in (*live.values(), *removed):
            was = before.get(entry.data_file.file_path, entry)
            same = (was.sequence_number, was.file_sequence_number) == (
                entry.sequence_number,
                entry.file_sequence_number,
            )
            yield (
                "entries keep their numbers",
                same and (entry.status == DELETED or was.snapshot_id == entry.snapshot_id),
            )
        if summary["operation"] == "replace":
            yield "replace keeps the rows", self.live_rows(live) == self.live_rows(before)

    @staticmethod
    def place(entry):
        return entry.data_file.spec_id, ranks(entry.data_file.partition)

    def live_rows(self, entries):
        data = {path for path, entry in entries.items() if entry.data_file.content == 0}
        deletes = [self.parquet[path].columns for path in entries.keys() - data]
        dead = {row for columns in deletes for row in zip(columns[PATH_ID], columns[POSITION_ID], strict=True)}
        return sum(self.parquet[path].rows for path in data) - sum(path in data for path, _ in dead)

    def manifest_rules(self, manifest, snapshot):
        file = self.manifests[manifest.manifest_path]
        spec = self.specs[manifest.partition_spec_id]
        yield "manifest length", manifest.manifest_length == file.size
        yield (
            "manifest header",
            file.header.keys() >= MANIFEST_KEYS and int(file.header["partition-spec-id"]) == spec.spec_id,
        )
        yield "manifest content", file.header["content"] == ("data", "deletes")[manifest.content]
        yield "manifest content", all(entry.data_file.content == manifest.content for entry in file.entries)
        yield (
            "only added entries inherit",
            all(status == ADDED or None not in numbers for status, *numbers in file.stored),
        )
        for status, name in ((ADDED, "added"), (EXISTING, "existing"), (DELETED, "deleted")):
            rows = [entry.data_file.record_count for entry in file.entries if entry.status == status]
            counts = getattr(manifest, f"{name}_files_count"), getattr(manifest, f"{name}_rows_count")
            yield "manifest counts", counts == (len(rows), sum(rows))
        least = min((e.sequence_number for e in file.entries if e.status != DELETED), default=manifest.sequence_number)
        yield (
            "manifest numbers",
            least == manifest.min_sequence_number <= manifest.sequence_number <= snapshot["sequence-number"],
        )
        for i, (field, summary) in enumerate(zip(spec.fields, manifest.partitions or [], strict=True)):
            values = [entry.data_file.partition[i] for entry in file.entries]
            kind = field.transform.result_type(self.fields[field.source_id].field_type)
            flags = (summary.contains_null, summary.contains_nan) == (None in values, any(map(is_nan, values)))
            yield "partition summaries", flags and bounds_hold(kind, values, summary.lower_bound, summary.upper_bound)

    def file_rules(self, file, parquet):
        yield "file size and rows", (file.file_size_in_bytes, file.record_count) == (parquet.size, parquet.rows)
        yield "paths have a scheme", "://" in file.file_path
        yield "split offsets", file.split_offsets == parquet.starts
        if file.content == 1:
            rows = list(zip(parquet.columns[PATH_ID], parquet.columns[POSITION_ID], strict=True))
            yield "deletes are sorted", rows == sorted(rows) and file.sort_order_id is None
            paths = [path.encode() for path, _ in rows]
            yield "bounds", file.lower_bounds[PATH_ID] <= min(paths) and max(paths) <= file.upper_bounds[PATH_ID]
            return
        for id, column in parquet.leaves.items():
            yield "parquet types", type_fits(self.fields[id].field_type, column)
        for id in file.value_counts:
            values, kind = parquet.columns[id], self.fields[id].field_type
            counts = file.value_counts[id], file.null_value_counts[id], (file.nan_value_counts or {}).get(id, 0)
            yield "value counts", counts == (len(values), values.count(None), sum(map(is_nan, values)))
            yield (
                "bounds",
                bounds_hold(kind, values, (file.lower_bounds or {}).get(id), (file.upper_bounds or {}).get(id)),
            )
        for field, value in zip(self.specs[file.spec_id].fields, file.partition, strict=True):
            transform = field.transform.transform(self.fields[field.source_id].field_type)
            yield "partition values", set(ranks(map(transform, parquet.columns[field.source_id]))) == {rank(value)}
        if file.sort_order_id:
            by = self.orders[file.sort_order_id].fields
            rows = list(zip(*(ranks(parquet.columns[field.source_id]) for field in by), strict=True))
            plain = all(
                (str(f.transform), f.direction.value, f.null_order.value) == ("identity", "asc", "nulls-first")
                for f in by
            )
            yield "sort order", plain and rows == sorted(rows)


def bounds_hold(kind, values, lower, upper):
    known = ranks(value for value in values if value is not None and not is_nan(value))
    lower, upper = (None if bound is None else from_bytes(kind, bound) for bound in (lower, upper))
    if not known or is_nan(lower) or is_nan(upper):
        return lower is None and upper is None
    return (lower is None or rank(lower) <= min(known)) and (upper is None or max(known) <= rank(upper))


def type_fits(kind, column):
    if isinstance(kind, FixedType):
        return (column.physical_type, column.length) == ("FIXED_LEN_BYTE_ARRAY", len(kind))
    if not isinstance(kind, DecimalType):
        return any(
            column.physical_type == stored and logical in str(column.logical_type)
            for stored, logical in PARQUET_TYPES[str(kind)]
        )
    if column.precision <= 18:
        return column.physical_type == ("INT32" if column.precision <= 9 else "INT64")
    return column.physical_type == "FIXED_LEN_BYTE_ARRAY" and column.length == decimal_required_bytes(column.precision)
