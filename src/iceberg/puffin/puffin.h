#pragma once

// Puffin, Iceberg's file of blobs, without compression.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/ids.h"
#include "common/text/properties.h"
#include "iceberg/json/json_writer.h"

namespace moulin::iceberg {

struct BlobMetadata {
  std::string type;
  std::vector<FieldId> fields;
  /// Of the snapshot that the blob was computed from.
  SnapshotId snapshot_id{-1};
  int64_t sequence_number = -1;
  Properties properties;
};

struct Blob {
  BlobMetadata metadata;
  std::string bytes;
};

struct EncodedPuffin {
  std::string bytes;
  int64_t footer_size = 0;
};

EncodedPuffin EncodePuffin(const std::vector<Blob>& blobs);

/// Writes the members that a Puffin footer and table metadata both have, into an open object.
void WriteBlobMetadata(const BlobMetadata& blob, JsonWriter& out);

struct BlobPlace {
  std::string type;
  int64_t offset = 0;
  int64_t length = 0;
};

/// Gives bytes that are within the file.
using ReadRange = std::function<std::string(int64_t offset, int64_t length)>;

/// Where the blobs of a file of `size` bytes are. Throws CorruptError.
std::vector<BlobPlace> ReadPuffinFooter(int64_t size, const ReadRange& read);

}  // namespace moulin::iceberg
