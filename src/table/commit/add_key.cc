#include "table/commit/add_key.h"

#include <duckdb.hpp>

#include "columnar/keys.h"
#include "columnar/sort/sort.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/lake/validation.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {
namespace {

/// `rows`, which throw InputError at a NULL in a required one of their `columns`.
columnar::RowPieces WithoutNulls(const columnar::RowPieces& rows, const columnar::Fields& columns, const Table& table) {
  return {rows.count, [rows, &columns, &table](size_t piece, const columnar::RowSink& sink) {
            rows.read(piece, [&](duckdb::DataChunk& batch) {
              for (size_t i = 0; i < columns.size(); ++i) {
                if (!columns[i].required || !duckdb::VectorOperations::HasNull(batch.data[i], batch.size())) continue;
                throw InputError(
                    "cannot add the key to {}: column '{}' is NULL in some rows; UPDATE or DELETE them first",
                    table.Name(), columns[i].name);
              }
              sink(batch);
            });
          }};
}

}  // namespace

void AddPrimaryKey(Definition& definition, const std::vector<std::string>& key) {
  if (definition.HasKey()) {
    throw InputError("the table has a primary key already; use CREATE TABLE ... AS SELECT to make one with another");
  }
  std::vector<PartitionTerm> partitioning;
  partitioning.reserve(definition.partitioning.size());
  for (const iceberg::PartitionField& field : definition.partitioning) {
    partitioning.push_back({definition.Column(field.source_id).name, field.transform});
  }
  definition = CompleteDefinition(definition, key, partitioning, {});
}

void BucketRows(PendingCommit& commit, const Table& keyless) {
  const TableView old = CurrentView(std::make_shared<Table>(keyless));
  if (!old.base) return;
  const Lake& lake = commit.GetLake();
  const Table& table = commit.Current();
  const auto rows_with = [&](const columnar::Fields& columns) {
    return WithoutNulls(RowsOf(lake, old, columns), columns, table);
  };
  const columnar::Fields key = table.definition.KeyColumns();
  if (const auto repeated = FindRepeatedKey(lake.Engine(), columnar::Collect(lake.Engine(), key, rows_with(key)))) {
    throw InputError("cannot add the key to {}: more than one row has the key ({}); UPDATE or DELETE all but one first",
                     table.Name(), *repeated);
  }
  columnar::FileWriter writer(lake.Engine(), commit.Files().Layout(table, Store::kBase));
  writer.Add(rows_with(table.definition.columns));
  FileChanges files{.added = writer.Finish()};
  files.Remove(LiveFiles(lake, old.base->manifest_list));
  files.Remove(LiveFiles(lake, old.base->manifest_list, iceberg::ManifestContent::kDeletes));
  commit.AddBaseSnapshot({.files = std::move(files)});
}

std::optional<std::string> FindRepeatedKey(columnar::Engine& engine, columnar::RowBuffer keys) {
  std::vector<size_t> all(keys.Columns().size());
  std::iota(all.begin(), all.end(), 0);
  std::string previous;
  std::optional<std::string> repeated;
  columnar::Sort(engine, std::move(keys), all).ForEach([&](duckdb::DataChunk& batch) {
    if (repeated) return;
    columnar::SortKeys sorted;
    sorted.Append(batch, all);
    for (size_t row = 0; row < batch.size() && !repeated; previous = sorted[row++]) {
      if (sorted[row] != previous) continue;
      repeated.emplace();
      for (const size_t i : all) *repeated += (i > 0 ? ", " : "") + batch.GetValue(i, row).ToSQLString();
    }
  });
  return repeated;
}

}  // namespace moulin::table
