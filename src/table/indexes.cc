#include "table/indexes.h"

#include <algorithm>
#include <roaring/roaring.hh>

#include "common/error.h"
#include "common/scan_meter.h"
#include "common/text.h"
#include "iceberg/json_reader.h"
#include "iceberg/json_writer.h"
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

std::vector<std::string> IndexFilesOf(const Table& table, const std::string& data_path) {
  std::vector<std::string> urls;
  for (const Index& index : IndexesOf(table.Base())) urls.push_back(IndexUrl(table.Base(), index, data_path));
  return urls;
}

IndexProbe::IndexProbe(const Lake& lake, const Table& table, const columnar::Projection& projection)
    : lake_(lake), table_(table) {
  if (projection.filters.empty()) return;
  for (Index& index : IndexesOf(table.Base())) {
    const auto filter = projection.filters.find(index.column);
    if (filter == projection.filters.end()) continue;
    const iceberg::Field& column = projection.columns.at(columnar::IndexOf(projection.columns, index.column));
    if (column.type.IsNested()) continue;
    columnar::ValueSet values = columnar::ValuesPassing(*filter->second, column.type);
    const auto is_open = [](const auto& range) { return iceberg::IsNull(range.lower) && iceberg::IsNull(range.upper); };
    if (std::ranges::none_of(values.ranges, is_open))
      questions_.push_back({std::move(index), column, std::move(values)});
  }
}

std::optional<columnar::RowMask> IndexProbe::Mask(const iceberg::DataFile& file,
                                                  const std::shared_ptr<const columnar::Positions>& dead) const {
  std::shared_ptr<const columnar::Positions> rows;
  for (const Question& question : questions_) {
    if (rows && rows->isEmpty()) break;
    const columnar::IndexFile index(lake_.Engine(), IndexUrl(table_.Base(), question.index, file.path), file,
                                    question.column);
    if (auto found = index.Find(question.values)) {
      rows = rows ? std::make_shared<columnar::Positions>(*rows & *found) : std::move(found);
    }
  }
  if (!rows) return columnar::RowMask::Except(dead);
  const int64_t ruled_out = file.record_count - static_cast<int64_t>(rows->cardinality());
  if (dead) rows = std::make_shared<columnar::Positions>(*rows - *dead);
  if (ScanMeter* meter = ScanMeter::Current()) {
    ++meter->files_indexed;
    meter->rows_ruled_out += ruled_out;
    if (rows->isEmpty()) ++meter->files_ruled_out;
  }
  if (rows->isEmpty()) return std::nullopt;
  return ruled_out == 0 ? columnar::RowMask::Except(dead) : columnar::RowMask::Only(rows);
}

}  // namespace moulin::table
