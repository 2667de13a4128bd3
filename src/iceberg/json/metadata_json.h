#pragma once

// Parts of table metadata as JSON, which both a metadata file and the REST catalog's messages hold. Reading throws
// CorruptError.

#include "iceberg/json/json_reader.h"
#include "iceberg/json/json_writer.h"
#include "iceberg/metadata.h"

namespace moulin::iceberg {

/// None if `json` is absent.
Properties ReadProperties(const std::optional<JsonValue>& json);
void WriteProperties(const Properties& properties, JsonWriter& out);

/// As DecodeMetadata, but shares the snapshots that `earlier` has too, which is most of the work. It is a version of
/// the same table, or null.
TableMetadata DecodeNextMetadata(const std::string& path, std::string_view json, const TableMetadata* earlier);

/// The text of a version's snapshots, which is most of its metadata file.
struct EncodedSnapshots {
  std::vector<SnapshotPtr> snapshots;
  /// With a comma after each.
  std::string text;
  std::vector<size_t> ends;
};

/// Copies the text of the snapshots that `earlier` has too. It is of another version, or null.
EncodedSnapshots EncodeSnapshots(const TableMetadata& metadata, const EncodedSnapshots* earlier);
/// As EncodeMetadata, given its snapshots' text.
std::string EncodeMetadata(const TableMetadata& metadata, const EncodedSnapshots& snapshots);

Snapshot ReadSnapshot(const JsonValue& json);
SnapshotRef ReadRef(const JsonValue& json);
SortOrder ReadSortOrder(const JsonValue& json);

}  // namespace moulin::iceberg
