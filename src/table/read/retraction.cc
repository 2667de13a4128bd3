#include "table/read/retraction.h"

#include <duckdb.hpp>

#include "columnar/vectors.h"
#include "common/error.h"
#include "table/model/change_columns.h"

namespace moulin::table {
namespace {

using columnar::FlatData;
using duckdb::FlatVector;

bool HasOnlyKey(const Table& table, duckdb::DataChunk& batch, size_t row, const std::set<FieldId>& defaulted = {}) {
  const columnar::Fields& columns = table.definition.columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (FlatVector::IsNull(batch.data[i], row) || table.definition.IsKey(columns[i].id)) continue;
    if (std::ranges::count(table.rules.sequence, columns[i].id) == 0 && !defaulted.contains(columns[i].id))
      return false;
  }
  return true;
}

void CheckCanRetract(const Table& table, int64_t number, Action action) {
  const auto column = table.rules.CannotRetract();
  if (!column) return;
  throw InputError(
      "row {} for table {}: this {} takes its values back from the totals, but column '{}' has the function {}, which "
      "cannot take a value back; keep that column in another table, or send only inserts and deletes by key",
      number, table.Name(), NameOf(action), table.definition.Column(*column).name, table.rules.aggregates.at(*column));
}

}  // namespace

columnar::RowBuffer WithRetractions(columnar::Engine& engine, const Table& table, const columnar::RowBuffer& rows) {
  if (!table.rules.Retracts()) return rows;
  const size_t width = table.definition.columns.size();
  columnar::RowBufferWriter out(engine, rows.Columns());
  int64_t first_number = 1;
  rows.ForEach([&](duckdb::DataChunk& batch) {
    duckdb::DataChunk marked;
    for (size_t i = 0; i <= width; ++i) marked.data.emplace_back(batch.data[i]);
    duckdb::Vector& hints = marked.data.emplace_back(duckdb::LogicalType::VARCHAR, batch.size());
    duckdb::VectorOperations::Copy(batch.data.back(), hints, batch.size(), 0, 0);
    marked.SetCardinality(batch);
    for (size_t row = 0; row < batch.size(); ++row) {
      const Action action = ActionNamed(columnar::View(FlatData<duckdb::string_t>(batch.data[width])[row]));
      duckdb::string_t& hint = FlatData<duckdb::string_t>(hints)[row];
      const std::string_view given = FlatVector::IsNull(hints, row) ? "" : columnar::View(hint);
      if (!Removes(action) || given == kExactHint) continue;
      const bool deletes = action == Action::kDelete &&
                           (table.rules.ignore_delete || (given != kRetractHint && HasOnlyKey(table, batch, row)));
      if (!deletes) CheckCanRetract(table, first_number + static_cast<int64_t>(row), action);
      FlatVector::SetNull(hints, row, deletes);
      hint = columnar::Unowned(kRetractHint);
    }
    out.Append(marked);
    first_number += static_cast<int64_t>(batch.size());
  });
  return out.Finish();
}

columnar::RowBuffer WithWholeDeletes(columnar::Engine& engine, const Table& table, const columnar::RowBuffer& rows) {
  if (!table.rules.Retracts()) return rows;
  columnar::RowBufferWriter out(engine, rows.Columns());
  rows.ForEach([&](duckdb::DataChunk& batch) {
    auto copy = columnar::NewBatch(rows.Columns(), batch.size());
    copy->Append(batch);
    duckdb::Vector& hints = copy->data.back();
    duckdb::Vector& actions = batch.data[table.definition.columns.size()];
    columnar::ForEachStored<duckdb::string_t>(actions, batch.size(), [&](size_t row, const auto& action) {
      if (columnar::View(action) != NameOf(Action::kDelete) || !FlatVector::IsNull(hints, row)) return;
      FlatVector::SetNull(hints, row, false);
      FlatData<duckdb::string_t>(hints)[row] = columnar::Unowned(kRetractHint);
    });
    out.Adopt(std::move(copy));
  });
  return out.Finish();
}

bool MarksStillHold(const columnar::RowBuffer& rows, const MergeRules& then, const MergeRules& now) {
  if (then == now || (!then.Retracts() && !now.Retracts())) return true;
  bool has_old_images = false;
  rows.ForEach([&](duckdb::DataChunk& batch) {
    duckdb::Vector& actions = batch.data[batch.ColumnCount() - 2];
    columnar::ForEachStored<duckdb::string_t>(actions, batch.size(), [&](size_t row, const auto& action) {
      if (!Removes(ActionNamed(columnar::View(action)))) return;
      has_old_images = has_old_images || batch.data.back().GetValue(row).ToString() != kExactHint;
    });
  });
  return !has_old_images;
}

columnar::RowBuffer WithBareDeletes(columnar::Engine& engine, const Table& table, const columnar::RowBuffer& rows,
                                    const std::set<FieldId>& defaulted) {
  if (!table.rules.Retracts() || defaulted.empty()) return rows;
  const columnar::Fields& columns = table.definition.columns;
  columnar::RowBufferWriter out(engine, rows.Columns());
  rows.ForEach([&](duckdb::DataChunk& batch) {
    auto copy = columnar::NewBatch(rows.Columns(), batch.size());
    copy->Append(batch);
    duckdb::Vector& actions = batch.data[columns.size()];
    columnar::ForEachStored<duckdb::string_t>(actions, batch.size(), [&](size_t row, const auto& action) {
      if (columnar::View(action) != NameOf(Action::kDelete) || !HasOnlyKey(table, batch, row, defaulted)) return;
      for (size_t i = 0; i < columns.size(); ++i) {
        if (defaulted.contains(columns[i].id) && !table.definition.IsKey(columns[i].id)) {
          FlatVector::SetNull(copy->data[i], row, true);
        }
      }
    });
    out.Adopt(std::move(copy));
  });
  return out.Finish();
}

}  // namespace moulin::table
