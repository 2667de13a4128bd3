#include "dynamic/run/storage.h"

#include <duckdb/planner/expression/bound_cast_expression.hpp>

#include "columnar/rows/matching.h"
#include "columnar/vectors.h"
#include "common/error.h"
#include "table/lake/validation.h"

namespace moulin::dynamic {
namespace {

using duckdb::LogicalType;

/// A filter takes longer to make than it saves, unless the table has this many rows for each of its values.
constexpr int64_t kRowsForAValue = 2;

LogicalType StoredType(const table::Definition& definition, const iceberg::Field& field) {
  return definition.json.contains(field.id) ? LogicalType::JSON() : columnar::ToDuckDb(field.type);
}

bool IsWholeNumber(const LogicalType& type) {
  return type.IsIntegral() || (type.id() == duckdb::LogicalTypeId::DECIMAL && duckdb::DecimalType::GetScale(type) == 0);
}

/// The column that a key is, perhaps as a whole number of another width.
std::optional<Column> ColumnUnder(const Expr& key) {
  if (key->GetExpressionClass() != duckdb::ExpressionClass::BOUND_CAST) return PlainColumn(key);
  const auto& cast = key->Cast<duckdb::BoundCastExpression>();
  const bool keeps_values = IsWholeNumber(cast.return_type) && IsWholeNumber(cast.child->return_type) && !cast.try_cast;
  return keeps_values ? ColumnUnder(Expr(key, cast.child.get())) : std::nullopt;
}

std::shared_ptr<const columnar::ValueFilter> FilterFor(const columnar::Engine& engine, const Wanted& wanted,
                                                       const Wanted::Key& key, const iceberg::Type& type) {
  const LogicalType stored = columnar::ToDuckDb(type);
  const bool is_same = key.value.type == stored;
  if (!is_same && !(IsWholeNumber(key.value.type) && IsWholeNumber(stored))) return nullptr;
  return columnar::ValueFilter::Of(engine, type, wanted.values.Count(), key.null_matches, [&](const auto& take) {
    wanted.values.ForEach(key.value, [&](duckdb::Vector& values, size_t count) {
      if (is_same) return take(values, count);
      duckdb::Vector narrowed(stored);
      std::string out_of_range;
      duckdb::VectorOperations::DefaultTryCast(values, narrowed, count, &out_of_range);
      take(narrowed, count);
    });
  });
}

/// The writer's rows, with room for matching them against as many others.
columnar::RowBuffer ToStage(const columnar::Engine& engine, columnar::RowBufferWriter& writer) {
  columnar::RowBuffer rows = writer.Finish();
  engine.MakeRoomFor(2 * columnar::BytesToMatch(rows));
  return rows;
}

/// Gives batches the types of a table's columns.
class Caster {
 public:
  Caster(duckdb::ClientContext& context, const table::Definition& definition)
      : context_(context), stored_(columnar::NewBatch(definition.columns)) {
    duckdb::vector<LogicalType> types;
    for (const iceberg::Field& field : definition.columns) types.push_back(StoredType(definition, field));
    cast_.Initialize(duckdb::Allocator::DefaultAllocator(), types);
  }

  /// Valid until the next call.
  duckdb::DataChunk& operator()(duckdb::DataChunk& batch) {
    cast_.Reset();
    for (size_t i = 0; i < cast_.ColumnCount(); ++i) {
      duckdb::VectorOperations::Cast(context_, batch.data[i], cast_.data[i], batch.size());
      stored_->data[i].Reinterpret(cast_.data[i]);
    }
    stored_->SetCardinality(batch);
    return *stored_;
  }

 private:
  duckdb::ClientContext& context_;
  duckdb::DataChunk cast_;
  std::unique_ptr<duckdb::DataChunk> stored_;
};

}  // namespace

LazyRows ReadTable(Algebra& algebra, const table::Lake& lake, const table::TableView& view,
                   const std::vector<std::pair<Column, iceberg::Field>>& columns, const Wanted& wanted) {
  const table::Definition& definition = view.table->definition;
  std::vector<std::pair<Column, iceberg::Field>> stored;
  std::vector<Named> values;
  for (const auto& [column, field] : columns) {
    stored.emplace_back(algebra.NewColumn(StoredType(definition, field)), field);
    values.push_back({column, Cast(algebra.DuckDb(), Ref(stored.back().first), column.type)});
  }
  if (wanted.IsNothing()) return {ColumnsOf(values)};
  QuerySession::Scanned rows{view.columns, definition.json, view};
  rows.estimated_rows = table::EstimateRows(lake, view);
  for (const Wanted::Key& key : wanted.Through(values).keys) {
    const auto column = ColumnUnder(key.key);
    if (!column || rows.estimated_rows < kRowsForAValue * wanted.values.Count()) continue;
    const auto field = std::ranges::find(stored, column->id, [](const auto& one) { return one.first.id; });
    if (field == stored.end()) continue;
    if (auto filter = FilterFor(lake.Engine(), wanted, key, field->second.type))
      rows.filters[field->second.id] = std::move(filter);
  }
  return algebra.Select(algebra.Scan(std::move(rows), stored), values);
}

table::Definition DefinitionToKeep(const PlanNode& node) {
  table::Definition definition;
  for (const Column& column : KeptColumns(node)) {
    iceberg::Field field{definition.NewFieldId(), Formatted("c{}", definition.columns.size())};
    try {
      field.type = columnar::ToIceberg(column.type, field.name, [&] { return definition.NewFieldId(); });
    } catch (const InputError&) {
      // Such as an interval, which DuckDB reads back from its text.
      field.type = {iceberg::TypeId::kString};
    }
    definition.columns.push_back(std::move(field));
  }
  // Nobody reads its past, and each bucket would be a file at each commit.
  Properties properties = {{"snapshot.keep.duration", "1min"}, {"change.data.ttl.minutes", "1"}};
  if (node.As<Groups>() == nullptr) return CompleteDefinition(definition, {}, {}, properties);
  properties.insert({{std::string(table::kBaseBucketsProperty), "1"}, {"change.file-index.hash-bucket", "1"}});
  return CompleteDefinition(definition, {definition.columns.front().name}, {}, properties);
}

int64_t Destination::EstimateRows() const {
  return table::EstimateRows(transaction_.GetLake(), transaction_.Read(table_));
}

LazyRows Destination::Read(const Columns& columns, const Wanted& wanted) const {
  const table::TableView view = transaction_.Read(table_);
  std::vector<std::pair<Column, iceberg::Field>> fields;
  for (const Column& column : columns) {
    fields.emplace_back(column,
                        view.columns.at(std::ranges::find(columns_, column.id, &Column::id) - columns_.begin()));
  }
  return ReadTable(algebra_, transaction_.GetLake(), view, fields, wanted);
}

table::RowCounts Destination::Apply(LazyRows signed_rows) const {
  const table::TablePtr table = transaction_.FindTable(table_);
  columnar::Engine& engine = transaction_.GetLake().Engine();
  columnar::RowBufferWriter removed(engine, table->definition.columns);
  columnar::RowBufferWriter added(engine, table->definition.columns);
  Caster cast(algebra_.DuckDb(), table->definition);
  algebra_.Run(algebra_.Select(std::move(signed_rows), WithSign(columns_)), [&](duckdb::DataChunk& batch) {
    std::array<std::vector<uint32_t>, 2> rows;
    columnar::ForEachStored<int64_t>(batch.data.back(), batch.size(),
                                     [&](size_t row, int64_t sign) { rows[sign > 0 ? 1 : 0].push_back(row); });
    duckdb::DataChunk& stored = cast(batch);
    removed.Append(stored, rows[0]);
    added.Append(stored, rows[1]);
  });
  const auto counts =
      StageReplacement(transaction_, table_, ToStage(engine, removed), ToStage(engine, added), kRefreshOperation);
  if (!counts) throw InputError("a row that the change removes is not in the table");
  return *counts;
}

table::RowCounts Destination::Become(LazyRows rows) const {
  return Become([&](const columnar::RowSink& sink) { algebra_.Run(algebra_.Select(std::move(rows), columns_), sink); });
}

table::RowCounts Destination::Become(const std::function<void(const columnar::RowSink&)>& produce) const {
  const table::TablePtr table = transaction_.FindTable(table_);
  columnar::RowBufferWriter rows(transaction_.GetLake().Engine(), table->definition.columns);
  Caster cast(algebra_.DuckDb(), table->definition);
  produce([&](duckdb::DataChunk& batch) { rows.Append(cast(batch)); });
  return (table->record.last_txn == TxnId() ? table::StageFirstRows : table::StageDifference)(
      transaction_, table_, ToStage(transaction_.GetLake().Engine(), rows), kRefreshOperation);
}

}  // namespace moulin::dynamic
