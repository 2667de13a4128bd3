#include "sql/duckdb/table_entry.h"

#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/constraints/unique_constraint.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>
#include <duckdb/storage/table_storage_info.hpp>

#include "sql/duckdb/scan_function.h"
#include "sql/state/lookup_lock.h"
#include "sql/state/statement_state.h"
#include "table/compaction/statistics.h"

namespace moulin::sql {

duckdb::unique_ptr<TableEntry> TableEntry::Make(duckdb::SchemaCatalogEntry& schema, const std::string& name,
                                                Target target) {
  duckdb::CreateTableInfo info(schema, name);
  const table::Definition none;
  const table::Definition& definition = target.table ? target.table->definition : none;
  const bool rows = target.writes == Target::Writes::kRows;
  for (const iceberg::Field& field : target.shape.columns) {
    duckdb::ColumnDefinition column(field.name, target.shape.TypeOf(field));
    if (!field.doc.empty()) column.SetComment(field.doc);
    if (const auto sql = definition.defaults.find(field.id); sql != definition.defaults.end()) {
      column.SetDefaultValue(std::move(duckdb::Parser::ParseExpressionList(sql->second).at(0)));
    }
    if (rows && field.required) {
      info.constraints.push_back(
          duckdb::make_uniq<duckdb::NotNullConstraint>(duckdb::LogicalIndex(info.columns.LogicalColumnCount())));
    }
    info.columns.AddColumn(std::move(column));
  }
  if (rows && definition.HasKey()) {
    duckdb::vector<std::string> key;
    for (const iceberg::Field& column : definition.KeyColumns()) key.push_back(column.name);
    info.constraints.push_back(duckdb::make_uniq<duckdb::UniqueConstraint>(key, true));
  }
  if (const auto comment = definition.properties.find(table::kCommentProperty);
      comment != definition.properties.end()) {
    info.comment = comment->second;
  }
  return duckdb::make_uniq<TableEntry>(schema, info, std::move(target));
}

TableEntry::TableEntry(duckdb::SchemaCatalogEntry& schema_entry, duckdb::CreateTableInfo& info, Target target)
    : TableCatalogEntry(schema_entry.ParentCatalog(), schema_entry, info), target_(std::move(target)) {}

duckdb::TableFunction TableEntry::GetScanFunction(duckdb::ClientContext& context,
                                                  duckdb::unique_ptr<duckdb::FunctionData>& bind_data) {
  const auto lock = LockLookups(context);
  if (!opened_) opened_ = StatementState::Of(context).Guarded(target_.open);
  bind_data = BindScan(context, opened_, this);
  return ScanFunction();
}

// Only distinct counts. DuckDB would drop rows by bounds or by a claim about NULLs, which a later write can make false.
duckdb::unique_ptr<duckdb::BaseStatistics> TableEntry::GetStatistics(duckdb::ClientContext& context,
                                                                     duckdb::column_t column) {
  const auto lock = LockLookups(context);
  if (target_.writes != Target::Writes::kRows || !opened_ || column >= target_.shape.columns.size()) return nullptr;
  const int64_t rows = opened_->estimated_rows;
  // They know nothing of pending changes, which here are most of the table.
  if (rows > 2 * table::SummaryNumber(target_.table->Base().CurrentSnapshot(), "total-records")) return nullptr;
  if (!distinct_counts_) distinct_counts_ = DistinctCounts(*target_.table);
  const iceberg::Field& field = target_.shape.columns[column];
  const auto count = distinct_counts_->find(field.id);
  if (count == distinct_counts_->end()) return nullptr;
  auto statistics = duckdb::BaseStatistics::CreateUnknown(target_.shape.TypeOf(field));
  statistics.SetDistinctCount(std::max<int64_t>(std::min(count->second, rows), 1));
  return statistics.ToUnique();
}

duckdb::virtual_column_map_t TableEntry::GetVirtualColumns() const { return VirtualColumns(target_.shape); }

duckdb::vector<duckdb::column_t> TableEntry::GetRowIdColumns() const {
  duckdb::vector<duckdb::column_t> ids(target_.shape.columns.size() + 1);
  std::iota(ids.begin(), ids.end(), kRowIdColumn);
  return ids;
}

// This is where the binder of ON CONFLICT looks for keys.
duckdb::TableStorageInfo TableEntry::GetStorageInfo(duckdb::ClientContext& /*context*/) {
  duckdb::TableStorageInfo info;
  if (target_.writes != Target::Writes::kRows || !target_.table->definition.HasKey()) return info;
  duckdb::IndexInfo key{.is_unique = true, .is_primary = true, .is_foreign = false};
  for (const FieldId id : target_.table->definition.key)
    key.column_set.insert(columnar::IndexOf(target_.shape.columns, id));
  info.index_info.push_back(std::move(key));
  return info;
}

// The default throws an InternalException, after which DuckDB refuses all further work.
duckdb::DataTable& TableEntry::GetStorage() {
  throw duckdb::NotImplementedException("this works only on DuckDB's own tables, not on the lake's table " + name);
}

}  // namespace moulin::sql
