#include "sql/exchange/listing.h"

#include "columnar/vectors.h"
#include "common/text/text.h"

namespace moulin::sql {

using duckdb::Value;
using iceberg::TypeId;

Item::Item(const std::string& text) : value(ValidUtf8(text)) {}

Item::Item(const Properties& properties) {
  duckdb::InsertionOrderPreservingMap<std::string> entries;
  for (const auto& [name, text] : properties) entries[name] = text;
  value = Value::MAP(entries);
}

Item TextOrNull(const std::string& text) { return text.empty() ? Item(std::nullopt) : Item(text); }

Listing::Listing(std::string_view columns) {
  const std::map<std::string, TypeId> types = {
      {"text", TypeId::kString}, {"int", TypeId::kInt}, {"long", TypeId::kLong},       {"bool", TypeId::kBoolean},
      {"real", TypeId::kDouble}, {"map", TypeId::kMap}, {"time", TypeId::kTimestampTz}};
  FieldId id;
  for (const std::string& column : Split(columns, ',')) {
    const std::vector<std::string> parts = Split(column, ' ');
    columns_.push_back({id = id.Next(), parts.at(0), {types.at(parts.at(1))}});
    if (columns_.back().type.id != TypeId::kMap) continue;
    for (const char* part : {"key", "value"}) columns_.back().type.fields.push_back({id = id.Next(), part});
  }
}

void Listing::Add(const std::vector<Item>& row) {
  std::vector<Item>& added = rows_.emplace_back(row);
  for (size_t i = 0; i < columns_.size(); ++i) {
    Value& value = added.at(i).value;
    if (columns_[i].type.id != TypeId::kTimestampTz || value.IsNull()) continue;
    value = TimeValue(value.GetValue<int64_t>());
  }
}

void Listing::KeepIf(const std::function<bool(const Row&)>& keeps) {
  for (std::vector<Item>& row : std::exchange(rows_, {})) {
    const auto value_of = [&](std::string_view column) -> Value& {
      return row.at(iceberg::FindField(columns_, column) - columns_.data()).value;
    };
    if (keeps(value_of)) rows_.push_back(std::move(row));
  }
}

void Listing::Keep(const std::vector<size_t>& places) {
  std::vector<std::vector<Item>> all = std::exchange(rows_, {});
  for (const size_t place : places) rows_.push_back(std::move(all.at(place)));
}

columnar::RowBuffer Listing::Rows(columnar::Engine& engine) const {
  columnar::RowBufferWriter out(engine, columns_);
  for (size_t first = 0; first < rows_.size(); first += columnar::kBatchRows) {
    auto batch = columnar::NewBatch(columns_);
    batch->SetCardinality(std::min(columnar::kBatchRows, rows_.size() - first));
    for (size_t row = 0; row < batch->size(); ++row) {
      for (size_t i = 0; i < columns_.size(); ++i) batch->SetValue(i, row, rows_[first + row][i].value);
    }
    out.Adopt(std::move(batch));
  }
  return out.Finish();
}

Value TimeValue(std::optional<Millis> time) {
  return time ? Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(*time * 1000)) : Value();
}

std::string TimeText(Millis time) { return TimeValue(time).ToString(); }

}  // namespace moulin::sql
