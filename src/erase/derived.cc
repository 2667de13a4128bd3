#include "erase/derived.h"

#include <duckdb.hpp>
#include <ranges>

#include "erase/marks.h"
#include "erase/traces.h"

namespace moulin::erase {
namespace {

using dynamic::DynamicTable;

/// Its sources leave out what it reads of a table's past.
bool MayReadPastOf(catalog::Reader& snapshot, const DynamicTable& derived, const std::string& name) {
  if (!derived.progress.is_unstable) return false;
  Traces names;
  names.Add(name, Strength::kLikely);
  return names.AreIn(derived.declared.query) || std::ranges::any_of(derived.progress.views, [&](const auto& mark) {
           const auto view = snapshot.FindObject(mark.id);
           return view && names.AreIn(view->definition);
         });
}

bool Reads(catalog::Reader& snapshot, const DynamicTable& derived, ObjectId table, const std::string& name) {
  return std::ranges::count(derived.progress.sources, table, &dynamic::SourceMark::id) > 0 ||
         MayReadPastOf(snapshot, derived, name);
}

/// Whether something can still read the rows that it had up to this transaction.
bool ReachesBackTo(const table::Table& table, TxnId txn) {
  const auto& snapshots = table.Base().snapshots;
  return table.record.oldest_txn <= txn || (!snapshots.empty() && table::WatermarkOf(snapshots.front()) <= txn) ||
         std::ranges::any_of(std::array{table::Store::kChange, table::Store::kBinlog}, [&](table::Store store) {
           return table.Metadata(store) && table.TrimmedThrough(store) <= txn;
         });
}

}  // namespace

std::vector<DynamicTable> DerivedFrom(catalog::Reader& snapshot, const catalog::TableRecord& table) {
  const std::vector<DynamicTable> all = dynamic::AllDynamicTables(snapshot);
  std::vector<DynamicTable> readers_first;
  std::set<ObjectId> seen = {table.id};
  const std::function<void(ObjectId, const std::string&)> add_readers = [&](ObjectId id, const std::string& name) {
    for (const DynamicTable& derived : all) {
      if (!Reads(snapshot, derived, id, name) && !derived.progress.former_sources.contains(id)) continue;
      if (!seen.insert(derived.progress.table).second) continue;
      add_readers(derived.progress.table, derived.record.name.name);
      readers_first.push_back(derived);
    }
  };
  add_readers(table.id, table.name.name);
  return {readers_first.rbegin(), readers_first.rend()};
}

Found& FindDerivedRows(table::Transaction& transaction, const dynamic::OpenSession& open_session,
                       const DynamicTable& derived, const table::Table& table, std::map<ObjectId, Found>& found) {
  dynamic::RefreshPlan plan;
  try {
    plan = PlanOf(transaction, open_session, derived.declared);
  } catch (const InputError&) {
    // Nothing can be told of a query that no longer binds.
  }
  std::vector<dynamic::Flow> flows = FlowsOf(plan);
  catalog::Reader& snapshot = transaction.Snapshot();
  const dynamic::RefreshProgress& progress = derived.progress;
  const bool has_same_views = std::ranges::equal(plan.views, progress.views, [](const auto& view, const auto& mark) {
    return view.id == mark.id && view.version == mark.version;
  });
  for (const auto& [id, source] : found) {
    const auto is_it = [&](const dynamic::Source& one) { return one.table->record.id == id; };
    const bool is_planned = has_same_views && std::ranges::any_of(plan.sources, is_it);
    if ((!is_planned && Reads(snapshot, derived, id, source.rows.GetTable().record.name.name)) ||
        (progress.former_sources.contains(id) && ReachesBackTo(table, progress.former_txn)))
      flows.push_back({id});
  }
  Marks marks(transaction.GetLake().Engine(), table, plan.names);
  bool takes_others = false;
  for (const dynamic::Flow& flow : flows) {
    const auto source = found.find(flow.source);
    if (source == found.end()) continue;
    if (source->second.is_asked_for) marks.AddCondition(flow, source->second.test);
    if (source->second.rows.Versions().Empty()) continue;
    const bool is_exact = marks.AddValues(flow, source->second.rows);
    takes_others = takes_others || !is_exact || source->second.takes_others;
  }
  Found& own = found.try_emplace(table.record.id, transaction.GetLake(), snapshot, table, marks.Test()).first->second;
  own.is_asked_for = false;
  own.takes_others = takes_others && !own.rows.Versions().Empty();
  return own;
}

}  // namespace moulin::erase
