#include "table/commit/differences.h"

#include <duckdb.hpp>

#include "columnar/rows/matching.h"
#include "columnar/rows/value_filter.h"
#include "columnar/vectors.h"
#include "table/model/change_columns.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {
namespace {

using columnar::Fields;
using columnar::RowBuffer;
using Filters = decltype(columnar::Projection::filters);

RowBuffer Projected(columnar::Engine& engine, RowBuffer rows, const Fields& columns) {
  return Collect(engine, columns, columnar::PiecesOf({{BufferSource(engine, std::move(rows))}}, {columns}));
}

/// With `columns`, of which those that they lack are NULL, and the staging columns.
RowBuffer WithAction(columnar::Engine& engine, RowBuffer rows, const Fields& columns, Action action) {
  if (rows.Empty()) return {};
  return Collect(engine, WithStagingColumns(columns),
                 WithConstants(columnar::PiecesOf({{BufferSource(engine, std::move(rows))}}, {columns}),
                               {{ActionField(), std::string(NameOf(action))}, {HintField(), {}}}));
}

/// The rows of a table without a key, each followed by its row id.
RowBuffer RowsWithIds(Transaction& transaction, ObjectId table, const Filters& filters = {}) {
  const TableView view = transaction.Read(table);
  columnar::Projection projection{view.columns, filters};
  projection.columns.push_back(columnar::PositionField());
  const ScanPlan plan = PlanScan(transaction.GetLake(), view, projection);
  const auto read = [&](size_t part, const columnar::RowSink& sink) {
    plan.parts[part].source->ReadAll(projection, plan.parts[part].mask, [&](duckdb::DataChunk& batch) {
      duckdb::Vector ids(duckdb::LogicalType::BIGINT, batch.size());
      columnar::ForEachStored<int64_t>(batch.data.back(), batch.size(), [&](size_t row, int64_t position) {
        columnar::FlatData<int64_t>(ids)[row] = plan.RowId(part, position);
      });
      batch.data.back().Reference(ids);
      sink(batch);
    });
  };
  return Collect(transaction.GetLake().Engine(), projection.columns, {plan.parts.size(), read});
}

/// `rows` are some of RowsWithIds.
void StageRemovals(Transaction& transaction, ObjectId table, RowBuffer rows, const std::string& operation) {
  std::vector<int64_t> ids;
  ids.reserve(rows.Rows());
  rows.ForEach([&](duckdb::DataChunk& batch) {
    columnar::ForEachStored<int64_t>(batch.data.back(), batch.size(),
                                     [&](size_t /*row*/, int64_t id) { ids.push_back(id); });
  });
  const Fields columns = transaction.FindTable(table)->definition.columns;
  transaction.Stage(table, WithAction(transaction.GetLake().Engine(), std::move(rows), columns, Action::kDelete),
                    operation, ids);
}

/// The left rows go and the right ones come. Without a key, the left ones are some of RowsWithIds.
RowCounts StageUnmatched(Transaction& transaction, ObjectId table, columnar::MatchedRows rows,
                         const std::string& operation) {
  columnar::Engine& engine = transaction.GetLake().Engine();
  const Definition definition = transaction.FindTable(table)->definition;
  const Fields& columns = definition.columns;
  const RowCounts counts{rows.left_only.Rows(), rows.right_only.Rows()};
  if (!definition.HasKey()) {
    StageRemovals(transaction, table, std::move(rows.left_only), operation);
  } else if (!rows.left_only.Empty()) {
    const Fields key = definition.KeyColumns();
    RowBuffer gone = MatchRows(engine, Projected(engine, std::move(rows.left_only), key),
                               Projected(engine, rows.right_only, key), key.size())
                         .left_only;
    transaction.Stage(table, WithAction(engine, std::move(gone), columns, Action::kDelete), operation);
  }
  transaction.Stage(table, WithAction(engine, std::move(rows.right_only), columns, Action::kInsert), operation);
  return counts;
}

}  // namespace

std::optional<RowCounts> StageReplacement(Transaction& transaction, ObjectId table, RowBuffer removed, RowBuffer added,
                                          const std::string& operation) {
  columnar::Engine& engine = transaction.GetLake().Engine();
  const TablePtr found = transaction.FindTable(table);
  const size_t width = found->definition.columns.size();
  columnar::MatchedRows net = MatchRows(engine, std::move(removed), std::move(added), width);
  if (!found->definition.HasKey() && !net.left_only.Empty()) {
    const columnar::ValueFilters filters = columnar::FiltersFor(engine, net.left_only, width);
    columnar::MatchedRows stored = MatchRows(engine, RowsWithIds(transaction, table, columnar::Borrowed(filters)),
                                             std::move(net.left_only), width, true);
    if (!stored.right_only.Empty()) return std::nullopt;
    net.left_only = std::move(stored.left_paired);
  }
  return StageUnmatched(transaction, table, std::move(net), operation);
}

RowCounts StageDifference(Transaction& transaction, ObjectId table, RowBuffer rows, const std::string& operation) {
  const Lake& lake = transaction.GetLake();
  const Definition definition = transaction.FindTable(table)->definition;
  const Fields& columns = definition.columns;
  RowBuffer stored = definition.HasKey()
                         ? Collect(lake.Engine(), columns, RowsOf(lake, transaction.Read(table), columns))
                         : RowsWithIds(transaction, table);
  return StageUnmatched(transaction, table,
                        MatchRows(lake.Engine(), std::move(stored), std::move(rows), columns.size()), operation);
}

RowCounts StageFirstRows(Transaction& transaction, ObjectId table, RowBuffer rows, const std::string& operation) {
  const RowCounts counts{.added = rows.Rows()};
  if (!rows.Empty()) transaction.Truncate(table, operation);
  const Fields columns = rows.Columns();
  transaction.Stage(table, WithAction(transaction.GetLake().Engine(), std::move(rows), columns, Action::kInsert),
                    operation);
  return counts;
}

void StageRemovalOf(Transaction& transaction, ObjectId table, const Filters& filters, const std::string& operation) {
  columnar::Engine& engine = transaction.GetLake().Engine();
  const Definition definition = transaction.FindTable(table)->definition;
  if (!definition.HasKey())
    return StageRemovals(transaction, table, RowsWithIds(transaction, table, filters), operation);
  columnar::Projection keys{definition.KeyColumns(), filters};
  for (const auto& [column, filter] : filters) columnar::AddMissing(keys.columns, {definition.Column(column)});
  const ScanPlan plan = PlanScan(transaction.GetLake(), transaction.Read(table), keys);
  RowBuffer rows = Collect(engine, keys.columns, columnar::PiecesOf(plan.parts, keys));
  transaction.Stage(table, WithAction(engine, std::move(rows), definition.columns, Action::kDelete), operation);
}

}  // namespace moulin::table
