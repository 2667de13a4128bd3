#include "source/mirror/rows/staging.h"

#include <duckdb.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>

#include "columnar/vectors.h"
#include "load/feed/key_moves.h"
#include "table/commit/differences.h"
#include "table/model/change_columns.h"
#include "table/resolve/scan_plan.h"

namespace moulin::mirror {
namespace {

using columnar::Fields;
using columnar::RowBuffer;

/// Those of staged `rows` that remove, and the others.
std::pair<RowBuffer, RowBuffer> RemovedAndAdded(columnar::Engine& engine, const RowBuffer& rows) {
  columnar::RowBufferWriter removed(engine, rows.Columns());
  columnar::RowBufferWriter added(engine, rows.Columns());
  rows.ForEach([&](duckdb::DataChunk& batch) {
    std::array<std::vector<uint32_t>, 2> places;
    columnar::ForEachStored<duckdb::string_t>(
        batch.data[batch.ColumnCount() - 2], batch.size(), [&](size_t row, const auto& action) {
          places[Removes(table::ActionNamed(columnar::View(action))) ? 0 : 1].push_back(row);
        });
    removed.Append(batch, places[0]);
    added.Append(batch, places[1]);
  });
  return {removed.Finish(), added.Finish()};
}

}  // namespace

bool StageChanges(table::Transaction& transaction, ObjectId table, const TableChanges& changes) {
  if (changes.is_truncated) transaction.Truncate(table, kMirrorOperation);
  if (changes.rows.Empty()) return true;
  if (!transaction.FindTable(table)->definition.HasKey()) {
    auto [removed, added] = RemovedAndAdded(transaction.GetLake().Engine(), changes.rows);
    return StageReplacement(transaction, table, std::move(removed), std::move(added), kMirrorOperation).has_value();
  }
  std::map<int64_t, load::MoveOrigin> origins;
  for (const int64_t row : changes.moves) origins[row] = {TxnId(), transaction.StagedRows(table) + row};
  RowBuffer rows = changes.rows;
  try {
    if (!origins.empty()) rows = load::WithCarriedValues(transaction, table, origins, rows);
  } catch (const InputError&) {
    return false;
  }
  transaction.Stage(table, rows, kMirrorOperation);
  return true;
}

bool StageRemovalOfRange(table::Transaction& transaction, ObjectId table, const iceberg::Field& column,
                         const duckdb::Value& from, const duckdb::Value& until, const TableChanges& changes) {
  using enum duckdb::ExpressionType;
  columnar::Engine& engine = transaction.GetLake().Engine();
  duckdb::ConjunctionAndFilter range;
  if (!from.IsNull())
    range.child_filters.push_back(duckdb::make_uniq<duckdb::ConstantFilter>(COMPARE_GREATERTHANOREQUALTO, from));
  if (!until.IsNull())
    range.child_filters.push_back(duckdb::make_uniq<duckdb::ConstantFilter>(COMPARE_LESSTHAN, until));
  const decltype(columnar::Projection::filters) filters = {{column.id, &range}};
  bool is_changed = false;
  if (!changes.rows.Empty()) {
    BufferSource(engine, changes.rows)->ReadAll({{column}, filters}, {}, [&](duckdb::DataChunk& /*batch*/) {
      is_changed = true;
    });
  }
  if (is_changed) return false;
  StageRemovalOf(transaction, table, filters, kMirrorOperation);
  return true;
}

void StageDifference(table::Transaction& transaction, ObjectId table, ObjectId model) {
  const table::Lake& lake = transaction.GetLake();
  const table::TableView wanted = transaction.Read(model);
  const Fields columns = transaction.FindTable(table)->definition.columns;
  table::StageDifference(transaction, table, Collect(lake.Engine(), columns, RowsOf(lake, wanted, wanted.columns)),
                         kMirrorOperation);
}

}  // namespace moulin::mirror
