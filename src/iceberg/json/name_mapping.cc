#include "iceberg/json/name_mapping.h"

#include <algorithm>

#include "common/error.h"
#include "iceberg/json/json_reader.h"

namespace moulin::iceberg {
namespace {

NameMapping ReadFields(const std::vector<JsonValue>& items) {
  NameMapping mapping;
  for (const JsonValue& item : items) {
    MappedField field{.fields = ReadFields(item.FindItems("fields"))};
    if (const auto id = item.FindInt("field-id")) field.id = FieldId(*id);
    for (const JsonValue& name : item.FindItems("names")) field.names.push_back(name.String());
    mapping.push_back(std::move(field));
  }
  return mapping;
}

}  // namespace

NameMapping DecodeNameMapping(std::string_view json) {
  try {
    return ReadFields(JsonValue::Parse(json).Items());
  } catch (const CorruptError& error) {
    throw CorruptError("cannot read the property {}: {}", kNameMappingProperty, error.what());
  }
}

MappedField FindMapped(const NameMapping& mapping, const std::string& name) {
  const auto found = std::ranges::find_if(
      mapping, [&](const MappedField& field) { return std::ranges::count(field.names, name) > 0; });
  return found == mapping.end() ? MappedField() : *found;
}

}  // namespace moulin::iceberg
