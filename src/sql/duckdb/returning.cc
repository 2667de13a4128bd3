#include "sql/duckdb/returning.h"

#include <unordered_map>

#include "columnar/keys.h"
#include "columnar/rows/value_filter.h"
#include "columnar/vectors.h"
#include "table/model/change_columns.h"

namespace moulin::sql {
namespace {

/// The table's rows that may have the keys of `returned`.
columnar::RowBuffer RowsNear(table::Transaction& transaction, const table::Table& table,
                             const columnar::RowBuffer& returned) {
  columnar::Engine& engine = transaction.GetLake().Engine();
  const columnar::Fields key = table.definition.KeyColumns();
  const columnar::RowBuffer keys = Collect(engine, key, columnar::PiecesOf({{BufferSource(engine, returned)}}, {key}));
  const columnar::ValueFilters filters = FiltersFor(engine, keys, key.size());
  const columnar::Projection projection{table.definition.columns, Borrowed(filters)};
  const table::ScanPlan plan = PlanScan(transaction.GetLake(), transaction.Read(table.record.id), projection);
  return Collect(engine, projection.columns, PiecesOf(plan.parts, projection));
}

}  // namespace

columnar::Fields ReturnedColumns(const Target& target) {
  columnar::Fields columns = target.table->definition.columns;
  columns.push_back(table::ActionField());
  return columns;
}

bool MergesInserts(const table::Table& table) {
  return table.definition.HasKey() &&
         (table.rules.function != table::MergeRules().function || !table.rules.sequence.empty());
}

columnar::RowBuffer AsMerged(table::Transaction& transaction, const table::Table& table,
                             const columnar::RowBuffer& returned) {
  std::vector<size_t> key;
  key.reserve(table.definition.key.size());
  for (const FieldId id : table.definition.key) key.push_back(columnar::IndexOf(returned.Columns(), id));
  const auto for_each_key = [&](duckdb::DataChunk& batch, const auto& visit) {
    columnar::SortKeys keys;
    keys.Append(batch, key);
    for (size_t row = 0; row < batch.size(); ++row) visit(row, std::string(keys[row]));
  };
  std::unordered_map<std::string, std::vector<duckdb::Value>> stored;
  returned.ForEach([&](duckdb::DataChunk& batch) {
    for_each_key(batch, [&](size_t /*row*/, const std::string& bytes) { stored[bytes]; });
  });
  RowsNear(transaction, table, returned).ForEach([&](duckdb::DataChunk& batch) {
    for_each_key(batch, [&](size_t row, const std::string& bytes) {
      const auto found = stored.find(bytes);
      for (size_t i = 0; found != stored.end() && i < batch.ColumnCount(); ++i)
        found->second.push_back(batch.GetValue(i, row));
    });
  });
  columnar::RowBufferWriter out(transaction.GetLake().Engine(), returned.Columns());
  returned.ForEach([&](duckdb::DataChunk& batch) {
    auto merged = columnar::NewBatch(returned.Columns());
    const size_t action = batch.ColumnCount() - 1;
    for_each_key(batch, [&](size_t row, const std::string& bytes) {
      const bool was_inserted = batch.GetValue(action, row) == "INSERT";
      const std::vector<duckdb::Value>& values = stored.at(bytes);
      if (was_inserted && values.empty()) return;
      for (size_t i = 0; i <= action; ++i)
        merged->SetValue(i, merged->size(), was_inserted && i < action ? values[i] : batch.GetValue(i, row));
      merged->SetCardinality(merged->size() + 1);
    });
    out.Append(*merged);
  });
  return out.Finish();
}

}  // namespace moulin::sql
