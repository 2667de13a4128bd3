#include "server/rest/commit_grants.h"

#include <algorithm>

#include "iceberg/json/metadata_json.h"
#include "iceberg/json/name_mapping.h"
#include "table/commit/transaction.h"

namespace moulin::server::rest {
namespace {

using sql::Privilege;

/// A writer that adds files without field ids first gives the table a name mapping, if it has none.
bool OnlyMapsNames(const iceberg::JsonValue& update, const table::Table& table) {
  const Properties set = ReadProperties(update.Find("updates"));
  return set.size() == 1 && set.contains(iceberg::kNameMappingProperty) &&
         !table.Base().properties.contains(iceberg::kNameMappingProperty);
}

/// Whether engines send it in the course of a plain write, as Trino does statistics.
bool IsPartOfWrite(const std::string& action, const iceberg::JsonValue& update, const table::Table& table) {
  if (action == "set-snapshot-ref") return update.FindString("ref-name") == iceberg::kMainBranch;
  if (action == "set-properties") return OnlyMapsNames(update, table);
  return action == "add-snapshot" || action == "set-statistics";
}

void NeedFor(const table::RowEffects& effects, const sql::Grants& grants, const catalog::TableRecord& table) {
  const bool may_overwrite = grants.Has(Privilege::kInsert, table) && grants.Has(Privilege::kDelete, table);
  if (effects.deletes) grants.Need(Privilege::kDelete, table);
  if (effects.inserts) grants.Need(Privilege::kInsert, table);
  if (may_overwrite) return;
  if (effects.updates) grants.Need(Privilege::kUpdate, table);
  // An UPDATE that leaves its rows as they were only rewrites files too.
  if (effects.rewrites && !grants.Has(Privilege::kUpdate, table)) grants.Need(Privilege::kOperate, table);
}

}  // namespace

void NeedToCommit(const RestCall& call, const sql::Grants& grants, const catalog::TableRecord& table,
                  table::OutsideCommit& commit) {
  using enum Privilege;
  const auto has = [&](Privilege privilege) { return grants.Has(privilege, table); };
  // The answer has the table's metadata.
  grants.Need(kSelect, table);
  const table::TablePtr loaded = call.lake.Load(table);
  for (const iceberg::JsonValue& update : commit.updates) {
    const std::string action = update.FindString("action").value_or("");
    if (IsPartOfWrite(action, update, *loaded)) {
      if (std::ranges::none_of(std::array{kUpdate, kDelete, kOperate}, has)) grants.Need(kInsert, table);
    } else {
      const bool tends = action.find("snapshot") != std::string::npos || action.ends_with("statistics");
      grants.Need(tends ? kOperate : kOwn, table);
    }
  }
  // Comparing rows costs a pass over them.
  if (has(kInsert) && has(kDelete)) return;
  commit.check = [&call, table](const table::RowEffects& effects) {
    table::Transaction transaction(call.lake);
    NeedFor(effects, call.GrantsIn(transaction), table);
  };
}

}  // namespace moulin::server::rest
