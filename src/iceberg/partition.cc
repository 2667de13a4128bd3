#include "iceberg/partition.h"

#include <algorithm>

#include "common/error.h"

namespace moulin::iceberg {
namespace {

std::string FormEncode(std::string_view text) {
  constexpr std::string_view kKept = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-*_";
  std::string encoded;
  for (const char c : text) {
    if (c == ' ') {
      encoded += '+';
    } else if (kKept.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += Formatted("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace

bool PartitionLess::operator()(const PartitionValues& a, const PartitionValues& b) const {
  return std::is_lt(std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), Compare));
}

std::string DefaultPartitionName(const Transform& transform, const std::string& column) {
  switch (transform.kind) {
    case TransformKind::kIdentity:
      return column;
    case TransformKind::kBucket:
      return column + "_bucket";
    case TransformKind::kTruncate:
      return column + "_trunc";
    case TransformKind::kVoid:
      return column + "_null";
    default:
      return column + "_" + TransformName(transform);
  }
}

const Type& SourceType(const PartitionField& field, const Schema& schema) {
  const Field* source = FindField(schema.fields, field.source_id);
  if (source == nullptr) {
    throw BugError("schema {} lacks column {}, the source of partition field '{}'", schema.id, field.source_id.value,
                   field.name);
  }
  return source->type;
}

std::string PartitionPath(const PartitionSpec& spec, const Schema& schema, const PartitionValues& values) {
  std::string path;
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    if (i > 0) path += '/';
    path += FormEncode(field.name);
    path += '=';
    path += FormEncode(ToHumanString(field.transform, SourceType(field, schema), values.at(i)));
  }
  return path;
}

}  // namespace moulin::iceberg
