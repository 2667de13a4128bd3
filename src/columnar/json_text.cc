#include "columnar/json_text.h"

#include <duckdb.hpp>

#include "columnar/vectors.h"
#include "common/format.h"
#include "common/text/base64.h"
#include "common/text/text.h"

namespace moulin::columnar {
namespace {

using duckdb::LogicalTypeId;
using duckdb::Vector;
using Texts = std::vector<std::string>;

Texts Encode(Vector& values, size_t count, BytesAs bytes);

Texts EncodeObjects(const std::vector<Vector*>& columns, const std::vector<std::string>& names, size_t count,
                    BytesAs bytes) {
  Texts objects(count, "{");
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string label = (i > 0 ? "," : "") + QuoteJson(names[i]) + ":";
    const Texts texts = Encode(*columns[i], count, bytes);
    for (size_t row = 0; row < count; ++row) objects[row].append(label).append(texts[row]);
  }
  for (std::string& object : objects) object += '}';
  return objects;
}

Texts EncodeStructs(Vector& values, size_t count, BytesAs bytes) {
  values.Flatten(count);
  std::vector<Vector*> columns;
  std::vector<std::string> names;
  for (const auto& column : duckdb::StructVector::GetEntries(values)) {
    const std::string& name = duckdb::StructType::GetChildName(values.GetType(), columns.size());
    names.push_back(name.empty() ? std::to_string(columns.size() + 1) : name);
    columns.push_back(column.get());
  }
  Texts objects = EncodeObjects(columns, names, count, bytes);
  for (size_t row = 0; row < count; ++row) {
    if (duckdb::FlatVector::IsNull(values, row)) objects[row] = "null";
  }
  return objects;
}

Texts EncodeLists(Vector& values, size_t count, BytesAs bytes) {
  values.Flatten(count);
  const size_t size = duckdb::ListVector::GetListSize(values);
  const bool map = values.GetType().id() == LogicalTypeId::MAP;
  Vector& entries = duckdb::ListVector::GetEntry(values);
  entries.Flatten(size);
  Texts items = Encode(map ? duckdb::MapVector::GetValues(values) : entries, size, bytes);
  if (map) {
    const Texts keys = Encode(duckdb::MapVector::GetKeys(values), size, bytes);
    for (size_t i = 0; i < size; ++i)
      items[i] = (keys[i].starts_with('"') ? keys[i] : QuoteJson(keys[i])) + ":" + items[i];
  }
  Texts texts(count, "null");
  ForEachStored<duckdb::list_entry_t>(values, count, [&](size_t row, const duckdb::list_entry_t& list) {
    const auto first = items.begin() + static_cast<int64_t>(list.offset);
    texts[row] = (map ? "{" : "[") + Join({first, first + static_cast<int64_t>(list.length)}, ",") + (map ? "}" : "]");
  });
  return texts;
}

std::string EncodeText(const duckdb::LogicalType& type, std::string text) {
  switch (type.id()) {
    case LogicalTypeId::FLOAT:
    case LogicalTypeId::DOUBLE:
      if (text.ends_with("nan")) return "\"NaN\"";
      if (text.ends_with("inf")) return text.starts_with('-') ? "\"-Infinity\"" : "\"Infinity\"";
      return text;
    case LogicalTypeId::TIMESTAMP_TZ:
      if (text.ends_with("+00")) text += ":00";
      [[fallthrough]];
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_SEC:
    case LogicalTypeId::TIMESTAMP_MS:
    case LogicalTypeId::TIMESTAMP_NS:
      if (const size_t space = text.rfind(' '); space != std::string::npos) text[space] = 'T';
      return QuoteJson(text);
    default:
      if (type.IsJSONType()) {
        // Outside its strings JSON may break lines, and inside them it may not.
        std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
        return text;
      }
      return type.id() == LogicalTypeId::BOOLEAN || type.IsIntegral() ? text : QuoteJson(text);
  }
}

Texts Encode(Vector& values, size_t count, BytesAs bytes) {
  const duckdb::LogicalType& type = values.GetType();
  if (type.id() == LogicalTypeId::STRUCT) return EncodeStructs(values, count, bytes);
  if (type.id() == LogicalTypeId::LIST || type.id() == LogicalTypeId::MAP) return EncodeLists(values, count, bytes);
  if (type.id() == LogicalTypeId::ARRAY) {
    Vector list(duckdb::LogicalType::LIST(duckdb::ArrayType::GetChildType(type)), count);
    duckdb::VectorOperations::DefaultCast(values, list, count);
    return EncodeLists(list, count, bytes);
  }
  Texts texts(count, "null");
  if (type.id() == LogicalTypeId::BLOB && bytes == BytesAs::kBase64) {
    ForEachStored<duckdb::string_t>(
        values, count, [&](size_t row, const duckdb::string_t& blob) { texts[row] = QuoteJson(ToBase64(View(blob))); });
    return texts;
  }
  Vector printed(duckdb::LogicalType::VARCHAR, count);
  duckdb::VectorOperations::DefaultCast(values, printed, count);
  ForEachStored<duckdb::string_t>(printed, count, [&](size_t row, const duckdb::string_t& text) {
    texts[row] = EncodeText(type, text.GetString());
  });
  return texts;
}

}  // namespace

std::vector<std::string> JsonObjects(duckdb::DataChunk& batch, const std::vector<std::string>& names, BytesAs bytes) {
  std::vector<Vector*> columns;
  for (Vector& column : batch.data) columns.push_back(&column);
  return EncodeObjects(columns, names, batch.size(), bytes);
}

}  // namespace moulin::columnar
