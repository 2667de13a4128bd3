#include "load/later_writes.h"

#include <duckdb.hpp>
#include <numeric>

#include "columnar/keys.h"
#include "columnar/vectors.h"
#include "table/model/change_columns.h"
#include "table/read/erasures.h"
#include "table/resolve/scan_plan.h"

namespace moulin::load {
namespace {

using columnar::FlatData;
using table::Action;

/// Whether every column outside the key comes to the same in any order of writes.
bool IsCommutative(const table::Table& table) {
  const std::set<std::string> functions = {"sum", "count", "min", "max", "bool_and", "bool_or"};
  return table.rules.sequence.empty() &&
         std::ranges::all_of(table.definition.columns,
                             [&](const iceberg::Field& column) {
                               const auto function = table.rules.aggregates.find(column.id);
                               return table.definition.IsKey(column.id) || (function != table.rules.aggregates.end() &&
                                                                            functions.contains(function->second));
                             }) &&
         !table.rules.aggregates.empty();
}

}  // namespace

std::vector<std::string> KeysOf(const table::Table& table, const columnar::RowBuffer& rows) {
  std::vector<size_t> columns;
  columns.reserve(table.definition.key.size());
  for (const FieldId id : table.definition.key) columns.push_back(columnar::IndexOf(rows.Columns(), id));
  std::vector<std::string> keys;
  rows.ForEach([&](duckdb::DataChunk& batch) {
    columnar::SortKeys found;
    found.Append(batch, columns);
    for (size_t row = 0; row < batch.size(); ++row) keys.emplace_back(found[row]);
  });
  return keys;
}

LaterWrites::LaterWrites(table::Transaction& transaction, const table::Table& table,
                         const std::vector<std::string>& keys, TxnId since)
    : last_(table.record.last_txn), trimmed_(table.TrimmedThrough(table::Store::kChange)) {
  for (const std::string& key : keys) writes_[key];
  const TxnId before(std::max<int64_t>(since.value - 1, 0));
  for (const catalog::TransactionRecord& record : transaction.Snapshot().Transactions(table.record.id, before, last_)) {
    if (record.direct && record.operation != table::kEraseOperation) overwritten_ = record.id;
  }
  columnar::Projection projection{table.definition.KeyColumns()};
  std::vector<size_t> key(projection.columns.size());
  std::iota(key.begin(), key.end(), 0);
  projection.columns.insert(projection.columns.end(), {table::ActionField(), table::HintField(),
                                                       table::TransactionField(), table::OffsetField()});
  const bool replaces = table.rules.function == "replace" && table.rules.sequence.empty();
  const bool is_commutative = IsCommutative(table);
  const auto take = [&](duckdb::DataChunk& batch) {
    batch.Flatten();
    columnar::SortKeys found;
    found.Append(batch, key);
    const auto column = batch.data.begin() + std::ssize(key);
    for (size_t row = 0; row < batch.size(); ++row) {
      const auto writes = writes_.find(found[row]);
      if (writes == writes_.end()) continue;
      const Action action = table::ActionNamed(columnar::View(FlatData<duckdb::string_t>(column[0])[row]));
      const bool is_plain = duckdb::FlatVector::IsNull(column[1], row);
      const bool is_exact =
          !is_plain && columnar::View(FlatData<duckdb::string_t>(column[1])[row]) == table::kExactHint;
      const bool deletes = action == Action::kDelete && (is_exact || (is_plain && !table.rules.ignore_delete));
      if (is_commutative && !deletes && !is_exact) continue;
      writes->second.push_back({TxnId(FlatData<int64_t>(column[2])[row]), FlatData<int64_t>(column[3])[row],
                                deletes || (replaces && is_plain && !table::Removes(action))});
    }
  };
  const table::ScanPlan plan =
      PlanLogScan(transaction.GetLake(), table, table::Store::kChange, before, last_, projection);
  for (const columnar::ScanPart& part : plan.parts) part.source->ReadAll(projection, part.mask, take);
}

LaterWrites::Standing LaterWrites::Of(const std::string& key, const Places& places) const {
  const auto [txn, before] = places.front();
  if (overwritten_ > txn) return Standing::kSuperseded;
  Standing standing = Standing::kUntouched;
  for (const Write& write : writes_.at(key)) {
    const auto place = std::ranges::find(places, write.txn, &Places::value_type::first);
    if (place == places.end() ? write.txn < txn : write.offset <= place->second) continue;
    if (write.supersedes) return Standing::kSuperseded;
    standing = Standing::kOvertaken;
  }
  // The change store has neither what was trimmed nor the rows of an overwrite.
  const TxnId first_unseen = before == INT64_MAX ? txn.Next() : txn;
  const bool is_hidden = trimmed_ >= first_unseen || overwritten_ == first_unseen;
  return standing == Standing::kUntouched && is_hidden && first_unseen <= last_ ? Standing::kUnknown : standing;
}

}  // namespace moulin::load
