#include "table/lake/ownership.h"

#include <algorithm>

#include "catalog/sql_name.h"
#include "common/error.h"

namespace moulin::table {

std::optional<catalog::ObjectRecord> OwnerOf(const Objects& objects, const Table& table) {
  return table.definition.owner == ObjectId() ? std::nullopt : objects.Find(table.definition.owner);
}

void CheckOwner(const Objects& objects, const Table& table, ObjectId actor, std::string_view done) {
  const auto owner = table.definition.owner == actor ? std::nullopt : OwnerOf(objects, table);
  if (!owner) return;
  if (owner->kind == catalog::ObjectKind::kDynamicTable) {
    throw InputError(
        "{0} cannot be {1}, as it is a dynamic table, which equals its query; change its sources, or use ALTER, CREATE "
        "OR REPLACE or DROP DYNAMIC TABLE {2}",
        table.Name(), done, AsSql(owner->name));
  }
  throw InputError(
      "{0} cannot be {1}, as {2} {3} keeps it equal to its source; change the source, or drop the {2} first",
      table.Name(), done, NameOf(owner->kind), owner->name.ToString());
}

void CheckOwner(const Objects& objects, const Table& table, ObjectId actor, const Definition& definition) {
  const Definition& before = table.definition;
  const auto is_same = [](const iceberg::Field& a, const iceberg::Field& b) {
    return std::tie(a.id, a.name, a.type, a.required) == std::tie(b.id, b.name, b.type, b.required);
  };
  if (!std::ranges::equal(before.columns, definition.columns, is_same) || before.key != definition.key ||
      before.json != definition.json || before.defaults != definition.defaults) {
    CheckOwner(objects, table, actor, "given other columns or another key");
  }
  if (MergeRules::From(definition) != table.rules || Settings::From(definition.properties).data_expiry_enabled) {
    CheckOwner(objects, table, actor, "given merge rules or an expiry of rows");
  }
}

}  // namespace moulin::table
