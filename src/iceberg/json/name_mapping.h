#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/ids.h"

namespace moulin::iceberg {

inline constexpr std::string_view kNameMappingProperty = "schema.name-mapping.default";

/// The names that a field has in files without field ids.
struct MappedField {
  std::optional<FieldId> id;
  std::vector<std::string> names;
  std::vector<MappedField> fields;
};

using NameMapping = std::vector<MappedField>;

/// Throws CorruptError.
NameMapping DecodeNameMapping(std::string_view json);

/// The field with exactly this name, or else one without an id.
MappedField FindMapped(const NameMapping& mapping, const std::string& name);

}  // namespace moulin::iceberg
