#include "format/rows/rows.h"

#include "table/model/change_columns.h"

namespace moulin::format {

std::string ActionColumnOf(const FileFormat& format) {
  return PropertyOr(format.options, "action_column", table::ActionField().name);
}

bool IsChangeFormat(const FileFormat& format) { return format.name.ends_with("_JSON"); }
bool IsJsonFormat(const FileFormat& format) { return format.name.ends_with("JSON"); }

void AddSourceBlock(const FileFormat& format, LoadTarget& described) {
  if (!IsChangeFormat(format) || iceberg::FindField(described.columns, kSourceBlock) != nullptr) return;
  // No described column has an id nearly so high.
  const FieldId id(table::kFirstMetadataId - 1);
  described.columns.push_back({id, kSourceBlock, {iceberg::TypeId::kString}});
  described.json.insert(id);
  described.metadata.insert(id);
}

}  // namespace moulin::format
