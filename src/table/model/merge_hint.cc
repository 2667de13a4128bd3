#include "table/model/merge_hint.h"

#include <vector>

#include "common/text/text.h"

namespace moulin::table {
namespace {

constexpr std::string_view kPrefix = "unchanged:";

}  // namespace

std::string UnchangedHint(const std::set<FieldId>& columns) {
  std::vector<std::string> ids;
  ids.reserve(columns.size());
  for (const FieldId id : columns) ids.push_back(std::to_string(id.value));
  return std::string(kPrefix) + Join(ids, ",");
}

std::set<FieldId> UnchangedColumns(std::string_view hint) {
  std::set<FieldId> columns;
  if (!hint.starts_with(kPrefix)) return columns;
  for (const std::string& text : Split(hint.substr(kPrefix.size()), ',')) {
    if (const auto id = ParseInteger(text)) columns.emplace(static_cast<int32_t>(*id));
  }
  return columns;
}

}  // namespace moulin::table
