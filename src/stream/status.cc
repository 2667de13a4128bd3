#include "stream/status.h"

#include "stream/consume.h"
#include "stream/lag.h"
#include "table/commit/fold.h"

namespace moulin::stream {
namespace {

/// The units of the base files that are in the table's present partitioning.
std::set<std::string> StoredUnits(const table::Lake& lake, const table::Table& table) {
  const iceberg::PartitionSpec spec{.fields = table.definition.partitioning};
  if (spec.fields.empty()) return {""};
  std::set<std::string> units;
  for (const table::FilePtr& file : LiveFiles(lake, table::ManifestListOf(table.Base().CurrentSnapshot()))) {
    std::vector<iceberg::PartitionField> fields = table.Base().SpecById(file->spec_id).fields;
    if (table.definition.bucket_key) fields.pop_back();
    if (fields != spec.fields) continue;
    const iceberg::PartitionValues values(file->partition.begin(), file->partition.begin() + std::ssize(fields));
    units.insert(iceberg::PartitionPath(spec, table.Base().CurrentSchema(), values));
  }
  return units;
}

}  // namespace

std::vector<UnitStatus> StatusByUnit(table::Transaction& transaction, const Stream& stream) {
  const table::Lake& lake = transaction.GetLake();
  const Offsets& offsets = stream.state.offsets;
  table::TablePtr table = transaction.FindTable(stream.state.table);
  const bool stale = !StaleReason(stream, table.get()).empty();
  std::map<std::string, std::set<TxnId>, std::less<>> unread;
  for (const auto& [unit, offset] : offsets.units) unread[unit];
  if (!stale) {
    ForEachUnread(lake, OpenStream(transaction, stream).range, ConsumeType::kDefault,
                  [&](TxnId txn, std::string_view unit) {
                    unread[std::string(unit)].insert(txn);
                    return true;
                  });
  }
  if (table && table->HasPendingChanges()) {
    transaction.ReleaseLocks();
    try {
      const catalog::Impatience impatience;
      table = table::Fold(lake, table->record.id);
    } catch (const catalog::BusyError&) {
      // A unit whose rows are all pending and read is listed once they have been folded.
    }
  }
  for (const std::string& unit : table ? StoredUnits(lake, *table) : std::set<std::string>()) unread[unit];
  if (unread.empty()) unread[""];

  std::vector<UnitStatus> units;
  for (const auto& [unit, transactions] : unread) {
    const Offset& offset = offsets.Of(unit);
    const std::string name = unit.empty() ? (table ? table->record.name : stream.state.table_name).name : unit;
    units.push_back({name, {std::max(offset.txn, TxnId()), offset.consumed_at}});
    if (stale) continue;
    units.back().lag =
        offset.txn == kUnseeded ? std::min<int64_t>(table->record.last_txn.value, 1) : std::ssize(transactions);
  }
  return units;
}

std::optional<Millis> StaleAfter(table::Transaction& transaction, const Stream& stream) {
  const table::TablePtr table = transaction.FindTable(stream.state.table);
  if (!StaleReason(stream, table.get()).empty()) return std::nullopt;
  const auto first = FirstUnread(transaction.GetLake(), OpenStream(transaction, stream).range);
  if (!first) return std::nullopt;
  const Millis committed =
      transaction.Snapshot().Transactions(table->record.id, TxnId(first->value - 1), *first).at(0).committed_at;
  return StaleTime(*table, committed);
}

}  // namespace moulin::stream
