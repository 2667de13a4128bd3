#include "erase/scope.h"

#include "dynamic/graph.h"
#include "erase/derived.h"

namespace moulin::erase {

Scope::Scope(catalog::Reader& snapshot, ObjectId table) {
  const auto found = snapshot.FindTable(table);
  if (!found || found->dropped_at) throw InputError("the table has been dropped");
  root = *found;
  derived = DerivedFrom(snapshot, root);
  for (dynamic::DynamicTable& one : dynamic::AllDynamicTables(snapshot)) {
    if (one.progress.table == table) derived.insert(derived.begin(), std::move(one));
  }
  const bool is_dynamic = !derived.empty() && derived.front().progress.table == table;
  for (catalog::TableRecord& other : snapshot.Tables()) {
    if (!is_dynamic && other.name.db == root.name.db && other.name.name.starts_with(root.name.name + "$"))
      namesakes.push_back(std::move(other));
  }
  for (catalog::TableRecord& other : snapshot.DroppedTables()) {
    const bool is_namesake = table::SameName(other.name, root.name) && other.role == root.role;
    (is_namesake ? namesakes : dropped).push_back(std::move(other));
  }
}

std::set<ObjectId> Scope::Tables() const {
  std::set<ObjectId> ids = {root.id};
  for (const catalog::TableRecord& one : namesakes) ids.insert(one.id);
  for (const dynamic::DynamicTable& one : derived) ids.insert(one.progress.table);
  return ids;
}

std::vector<std::unique_ptr<catalog::Lease>> Scope::TakeLocks(const table::Lake& lake) const {
  std::set<ObjectId> refreshed;
  for (const dynamic::DynamicTable& one : derived) refreshed.insert(one.record.id);
  std::vector<std::unique_ptr<catalog::Lease>> locks;
  locks.reserve(refreshed.size());
  for (const ObjectId id : refreshed) locks.push_back(dynamic::TakeRefreshLock(lake, id));
  for (const ObjectId id : Tables()) locks.push_back(lake.TakeMaintenanceLock(id));
  for (const ObjectId id : Tables()) locks.push_back(lake.TakeWriteLock(id));
  return locks;
}

}  // namespace moulin::erase
