#include "table/read/staged.h"

#include <duckdb.hpp>

#include "columnar/sort/sort.h"
#include "columnar/value_checks.h"
#include "columnar/vectors.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/model/change_columns.h"
#include "table/model/limits.h"
#include "table/model/merge_hint.h"

namespace moulin::table {
namespace {

/// Whether each row removes its key. Throws for an unknown action.
std::vector<bool> Removals(duckdb::Vector& actions, size_t count, int64_t first_number) {
  std::vector<bool> removes(count);
  const auto* names = columnar::FlatData<duckdb::string_t>(actions);
  for (size_t row = 0; row < count; ++row) {
    const std::string_view name = duckdb::FlatVector::IsNull(actions, row) ? "NULL" : columnar::View(names[row]);
    if (name == NameOf(Action::kInsert)) continue;
    if (std::ranges::find(kActionNames, name) == kActionNames.end()) {
      throw InputError("row {}: {} is '{}'; use INSERT, UPDATE_BEFORE, UPDATE_AFTER or DELETE", first_number + row,
                       ActionField().name, name);
    }
    removes[row] = Removes(ActionNamed(name));
  }
  return removes;
}

bool LeavesUnchanged(const duckdb::Vector& hints, size_t row, FieldId column) {
  const duckdb::Value hint = hints.GetValue(row);
  return !hint.IsNull() && UnchangedColumns(duckdb::StringValue::Get(hint)).contains(column);
}

void DateBackAllButRemovals(duckdb::DataChunk& batch, const columnar::Fields& columns, Millis by) {
  duckdb::Vector& times = batch.data[columnar::IndexOf(columns, CommitTimeField().id)];
  times.Flatten(batch.size());
  const std::vector<bool> removes = Removals(batch.data[columnar::IndexOf(columns, ActionField().id)], batch.size(), 1);
  for (size_t row = 0; row < batch.size(); ++row)
    columnar::FlatData<int64_t>(times)[row] -= removes[row] ? 0 : by * 1000;
}

}  // namespace

columnar::RowPieces Stamped(columnar::Engine& engine, const Staged& staged, const columnar::Fields& columns, TxnId txn,
                            Millis commit_time, Millis doubt) {
  columnar::Projection projection{columns};
  const size_t offset = columnar::IndexOf(columns, OffsetField().id);
  projection.columns.at(offset) = columnar::PositionField();
  const columnar::RowPieces plain = columnar::PiecesOf({{columnar::BufferSource(engine, staged.rows)}}, projection);
  return {plain.count, [=](size_t piece, const columnar::RowSink& sink) {
            const auto stamp = [&](duckdb::DataChunk& batch, const iceberg::Field& field, int64_t value) {
              const size_t column = columnar::IndexOf(columns, field.id);
              if (column < columns.size()) batch.data[column].Reference(columnar::ToValue(field.type, value));
            };
            plain.read(piece, [&](duckdb::DataChunk& batch) {
              columnar::SetCounting(batch.data[offset], *columnar::FlatData<int64_t>(batch.data[offset]) + 1,
                                    batch.size());
              stamp(batch, TransactionField(), txn.value);
              stamp(batch, CommitTimeField(), commit_time * 1000);
              if (doubt > 0) DateBackAllButRemovals(batch, columns, doubt);
              sink(batch);
            });
          }};
}

void CheckRows(const Table& table, const columnar::RowBuffer& rows, bool by_position) {
  const columnar::Fields& columns = table.definition.columns;
  int64_t first_number = 1;
  WriteLimits limits(table.definition);
  rows.ForEach([&](duckdb::DataChunk& batch) {
    limits.Check(batch);
    const std::vector<bool> removes = Removals(batch.data[columns.size()], batch.size(), first_number);
    const auto removal = std::ranges::find(removes, true);
    if (removal != removes.end() && !by_position && !table.definition.HasKey()) {
      throw InputError("row {} removes a row, but table {} has no primary key to find it by; use a table with one",
                       first_number + (removal - removes.begin()), table.Name());
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      const iceberg::Field& column = columns[i];
      const auto fail = [&](size_t row, std::string_view reason, SqlState state = sql_state::kNotNull) {
        // An updated row comes with its old image, so its number would mean nothing to the user.
        const bool given = batch.GetValue(batch.ColumnCount() - 1, row).ToString() != kExactHint;
        throw InputError(state, "{} for table {}: column '{}' {}",
                         given ? Formatted("row {}", first_number + row) : "a row", table.Name(), column.name, reason);
      };
      if (const auto bad = columnar::FindUnstorable(column.type, batch.data[i], batch.size())) {
        fail(bad->row, bad->reason, sql_state::kBadData);
      }
      const auto& validity = duckdb::FlatVector::Validity(batch.data[i]);
      if (!column.required || validity.AllValid()) continue;
      for (size_t row = 0; row < batch.size(); ++row) {
        if (validity.RowIsValid(row)) continue;
        if (table.definition.IsKey(column.id)) fail(row, "is NULL, but it is part of the primary key; give it a value");
        if (removes[row] || LeavesUnchanged(batch.data.back(), row, column.id)) continue;
        fail(row, "is NULL, but it is declared NOT NULL; give it a value");
      }
    }
    first_number += static_cast<int64_t>(batch.size());
  });
}

columnar::RowBuffer OrderedChanges(columnar::Engine& engine, const Table& table, columnar::RowBuffer changes) {
  const size_t count = changes.Columns().size();
  const columnar::Fields staged = WithStagingColumns(table.definition.columns);
  columnar::RowBuffer sorted = columnar::Sort(engine, std::move(changes), {count - 2, count - 1});
  return columnar::Collect(engine, staged,
                           columnar::PiecesOf({{columnar::BufferSource(engine, std::move(sorted))}}, {staged}));
}

columnar::RowPieces WithConstants(columnar::RowPieces pieces,
                                  std::vector<std::pair<iceberg::Field, iceberg::Literal>> constants) {
  return {pieces.count, [read = std::move(pieces.read), constants = std::move(constants)](
                            size_t piece, const columnar::RowSink& sink) {
            read(piece, [&](duckdb::DataChunk& batch) {
              duckdb::DataChunk wider;
              for (duckdb::Vector& column : batch.data) wider.data.emplace_back(column);
              for (const auto& [field, value] : constants)
                wider.data.emplace_back(columnar::ToValue(field.type, value));
              wider.SetCardinality(batch);
              sink(wider);
            });
          }};
}

}  // namespace moulin::table
