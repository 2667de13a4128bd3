#include "sql/duckdb/row_writer.h"

#include <roaring/roaring64map.hh>

#include "columnar/keys.h"
#include "columnar/rows/row_source.h"
#include "columnar/vectors.h"
#include "table/model/change_columns.h"

namespace moulin::sql {

using table::Action;

struct TouchedRows::Ids : roaring::Roaring64Map {};

TouchedRows::TouchedRows() : ids_(std::make_unique<Ids>()) {}
TouchedRows::~TouchedRows() = default;

bool TouchedRows::Claim(duckdb::Vector& ids, size_t count, std::vector<uint32_t>& rows) {
  ids.Flatten(count);
  const std::scoped_lock lock(mutex_);
  const auto* values = columnar::FlatData<int64_t>(ids);
  return std::erase_if(rows, [&](uint32_t row) { return !ids_->addChecked(static_cast<uint64_t>(values[row])); }) == 0;
}

std::vector<int64_t> TouchedRows::All() const {
  std::vector<int64_t> all;
  all.reserve(ids_->cardinality());
  for (const uint64_t id : *ids_) all.push_back(static_cast<int64_t>(id));
  return all;
}

RowWriter::RowWriter(columnar::Engine& engine, const table::Table& table)
    : table_(table),
      columns_(table::WithStagingColumns(table.definition.columns)),
      marked_(columnar::NewBatch(columns_)),
      first_(engine, columns_),
      second_(engine, columns_) {}

duckdb::DataChunk& RowWriter::Marked(duckdb::DataChunk& rows, std::string_view action, bool exact) {
  const size_t count = table_.definition.columns.size();
  for (size_t i = 0; i < count; ++i) marked_->data[i].Reinterpret(rows.data[i]);
  marked_->data[count].Reference(duckdb::Value(std::string(action)));
  marked_->data[count + 1].Reference(exact ? duckdb::Value(std::string(table::kExactHint))
                                           : duckdb::Value(duckdb::LogicalType::VARCHAR));
  marked_->SetCardinality(rows);
  return *marked_;
}

void RowWriter::Insert(duckdb::DataChunk& rows) { second_.Append(Marked(rows, NameOf(Action::kInsert), false)); }

void RowWriter::Delete(duckdb::DataChunk& old_rows) { first_.Append(Marked(old_rows, NameOf(Action::kDelete), true)); }

void RowWriter::Update(duckdb::DataChunk& old_rows, duckdb::DataChunk& new_rows) {
  std::vector<size_t> key;
  key.reserve(table_.definition.key.size());
  for (const FieldId id : table_.definition.key) key.push_back(columnar::IndexOf(columns_, id));
  columnar::SortKeys old_keys;
  columnar::SortKeys new_keys;
  if (!key.empty()) {
    old_keys.Append(old_rows, key);
    new_keys.Append(new_rows, key);
  }
  const auto count = static_cast<uint32_t>(old_rows.size());
  std::vector<uint32_t> moved;
  std::vector<uint32_t> pairs;
  for (uint32_t row = 0; row < count; ++row) {
    if (!key.empty() && old_keys[row] != new_keys[row]) {
      moved.push_back(row);
    } else {
      pairs.insert(pairs.end(), {row, count + row});
    }
  }
  first_.Append(Marked(old_rows, NameOf(Action::kDelete), true), moved);
  second_.Append(Marked(new_rows, NameOf(Action::kInsert), true), moved);
  if (pairs.empty()) return;
  const auto both = columnar::NewBatch(columns_, 2 * size_t{count});
  both->Append(Marked(old_rows, NameOf(Action::kUpdateBefore), true));
  both->Append(Marked(new_rows, NameOf(Action::kUpdateAfter), true));
  for (std::span rest(pairs); !rest.empty(); rest = rest.subspan(std::min(rest.size(), columnar::kBatchRows))) {
    first_.Append(*both, rest.first(std::min(rest.size(), columnar::kBatchRows)));
  }
}

RowWriter::Written RowWriter::Finish() { return {first_.Finish(), second_.Finish()}; }

}  // namespace moulin::sql
