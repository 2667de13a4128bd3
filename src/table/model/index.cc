#include "table/model/index.h"

#include <algorithm>

#include "common/format.h"
#include "common/text/text.h"
#include "iceberg/json/json_reader.h"
#include "iceberg/json/json_writer.h"
#include "iceberg/murmur128.h"

namespace moulin::table {

using columnar::IndexKind;

std::string Index::KindName() const { return kind == IndexKind::kBloom ? "BLOOM" : "BITMAP"; }

std::string Index::Encode() const {
  iceberg::JsonWriter out;
  out.BeginObject().Key("name").String(name).Key("kind").String(KindName()).Key("field-id").Number(column.value);
  return out.Key("automatic").Bool(automatic).EndObject().Finish();
}

std::vector<Index> IndexesOf(const iceberg::TableMetadata& base) {
  std::vector<Index> indexes;
  for (const auto& [property, value] : base.properties) {
    if (!property.starts_with(kIndexPrefix)) continue;
    const auto json = iceberg::JsonValue::Parse(value);
    indexes.push_back({property.substr(kIndexPrefix.size()), json.Get("name").String(),
                       json.Get("kind").String() == "BLOOM" ? IndexKind::kBloom : IndexKind::kBitmap,
                       FieldId(json.Get("field-id").Int()), json.Get("automatic").Bool()});
  }
  std::ranges::sort(indexes, {}, [](const Index& index) { return Lower(index.name); });
  return indexes;
}

std::string IndexFolder(const iceberg::TableMetadata& base, const Index& index) {
  return Formatted("{}/index/{}/", base.location, index.id);
}

std::string IndexUrl(const iceberg::TableMetadata& base, const Index& index, const std::string& data_path) {
  // Other engines' files may be anywhere, and share their last name.
  const auto hash = iceberg::Murmur128(data_path, 0);
  return Formatted("{}{:016x}{:016x}.puffin", IndexFolder(base, index), hash[0], hash[1]);
}

std::vector<std::string> IndexFilesOf(const iceberg::TableMetadata& base, const std::string& data_path) {
  std::vector<std::string> urls;
  for (const Index& index : IndexesOf(base)) urls.push_back(IndexUrl(base, index, data_path));
  return urls;
}

}  // namespace moulin::table
