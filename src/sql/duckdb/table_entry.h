#pragma once

#include <duckdb.hpp>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>

#include "sql/state/relation.h"

namespace moulin::sql {

/// What a name stands for in one statement.
struct Target {
  enum class Writes : uint8_t { kNothing, kRows, kChanges };

  /// Its columns are known at once. Its plan is not, since an INSERT into it must not count as a read.
  Relation shape;
  std::function<RelationPtr()> open;
  Writes writes = Writes::kNothing;
  /// Null unless it is a table or its change store.
  table::TablePtr table;
};

class TableEntry final : public duckdb::TableCatalogEntry {
 public:
  static duckdb::unique_ptr<TableEntry> Make(duckdb::SchemaCatalogEntry& schema, const std::string& name,
                                             Target target);
  TableEntry(duckdb::SchemaCatalogEntry& schema_entry, duckdb::CreateTableInfo& info, Target target);

  const Target& GetTarget() const { return target_; }

  duckdb::TableFunction GetScanFunction(duckdb::ClientContext& context,
                                        duckdb::unique_ptr<duckdb::FunctionData>& bind_data) override;
  duckdb::virtual_column_map_t GetVirtualColumns() const override;
  duckdb::vector<duckdb::column_t> GetRowIdColumns() const override;
  duckdb::TableStorageInfo GetStorageInfo(duckdb::ClientContext& context) override;
  duckdb::DataTable& GetStorage() override;
  duckdb::unique_ptr<duckdb::BaseStatistics> GetStatistics(duckdb::ClientContext& context,
                                                           duckdb::column_t column) override;
  // The row id columns already bring every old value.
  void BindUpdateConstraints(duckdb::Binder& /*binder*/, duckdb::LogicalGet& /*get*/,
                             duckdb::LogicalProjection& /*projection*/, duckdb::LogicalUpdate& /*update*/,
                             duckdb::ClientContext& /*context*/) override {}

 private:
  Target target_;
  RelationPtr opened_;
  std::optional<std::map<FieldId, int64_t>> distinct_counts_;
};

}  // namespace moulin::sql
