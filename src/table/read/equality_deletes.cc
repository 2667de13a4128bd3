#include "table/read/equality_deletes.h"

#include <duckdb.hpp>
#include <ranges>
#include <roaring/roaring.hh>

#include "columnar/rows/pruning.h"
#include "columnar/vectors.h"
#include "common/error.h"

namespace moulin::table {
namespace {

/// `fields` with only the primitive ones that `ids` names, which are also added to `leaves`, and the structs around
/// them.
columnar::Fields Pruned(const columnar::Fields& fields, const std::set<FieldId>& ids, columnar::Fields& leaves) {
  columnar::Fields kept;
  for (iceberg::Field field : fields) {
    if (field.type.id == iceberg::TypeId::kStruct) {
      field.type.fields = Pruned(field.type.fields, ids, leaves);
      if (!field.type.fields.empty()) kept.push_back(std::move(field));
    } else if (!field.type.IsNested() && ids.contains(field.id)) {
      leaves.push_back(field);
      kept.push_back(std::move(field));
    }
  }
  return kept;
}

void AddLeaves(duckdb::Vector& column, size_t count, duckdb::DataChunk& leaves) {
  if (column.GetType().InternalType() != duckdb::PhysicalType::STRUCT) {
    leaves.data.emplace_back(column);
    return;
  }
  // The fields of a struct that is NULL are NULL themselves.
  column.Flatten(count);
  for (const auto& field : duckdb::StructVector::GetEntries(column)) AddLeaves(*field, count, leaves);
}

}  // namespace

EqualityDeletes::EqualityDeletes(const Lake& lake, const iceberg::TableMetadata& base, const std::vector<FieldId>& ids)
    : lake_(lake), base_(base) {
  const std::set<FieldId> wanted(ids.begin(), ids.end());
  const auto take_from = [&](const iceberg::Schema& schema) {
    leaves_.clear();
    columns_ = Pruned(schema.fields, wanted, leaves_);
    return !wanted.empty() && leaves_.size() == wanted.size();
  };
  // A delete column counts even after it has been dropped.
  if (!take_from(base.CurrentSchema()) && std::ranges::none_of(base.schemas | std::views::reverse, take_from)) {
    throw CorruptError("the table at {} has equality deletes by columns that none of its schemas has", base.location);
  }
}

void EqualityDeletes::Add(FilePtr file, int64_t sequence_number) {
  files_.emplace_back(std::move(file), sequence_number);
}

Files EqualityDeletes::Reaching(const iceberg::DataFile& data, int64_t sequence_number) const {
  Files reaching;
  for (const auto& entry : files_) {
    const auto meets = [&](const iceberg::Field& leaf) {
      return columnar::ValuesIn(*entry.first, leaf).Meets(columnar::ValuesIn(data, leaf));
    };
    if (entry.second > sequence_number && std::ranges::all_of(leaves_, meets)) reaching.push_back(entry.first);
  }
  return reaching;
}

void EqualityDeletes::AppendKeys(duckdb::DataChunk& batch, columnar::Keys& keys) const {
  duckdb::DataChunk leaves;
  for (size_t i = 0; i < columns_.size(); ++i) AddLeaves(batch.data[i], batch.size(), leaves);
  leaves.SetCardinality(batch);
  keys.Append(leaves, leaves_.size());
}

void EqualityDeletes::Load() const {
  const std::scoped_lock lock(loading_);
  if (index_) return;
  keys_ = columnar::Keys(true);
  std::vector<size_t> ends;
  for (const auto& [file, sequence_number] : files_) {
    DataSource(lake_, base_, *file)->ReadAll({columns_}, {}, [&](duckdb::DataChunk& batch) {
      AppendKeys(batch, keys_);
    });
    ends.push_back(keys_.Size());
  }
  auto index = std::make_unique<columnar::KeyIndex>(keys_);
  deleted_at_.assign(index->Distinct(), 0);
  for (size_t file = 0, row = 0; file < files_.size(); ++file) {
    for (; row < ends[file]; ++row) {
      int64_t& deleted_at = deleted_at_[index->NumberOf(row)];
      deleted_at = std::max(deleted_at, files_[file].second);
    }
  }
  index_ = std::move(index);
}

PositionsPtr EqualityDeletes::DeadRows(const iceberg::DataFile& data, int64_t sequence_number) const {
  Load();
  const auto dead = std::make_shared<columnar::Positions>();
  uint32_t first = 0;
  DataSource(lake_, base_, data)->ReadAll({columns_}, {}, [&](duckdb::DataChunk& batch) {
    columnar::Keys keys(true);
    AppendKeys(batch, keys);
    for (const auto& match : index_->Find(keys)) {
      if (deleted_at_[match.number] > sequence_number) dead->add(first + match.row);
    }
    first += batch.size();
  });
  return dead->isEmpty() ? nullptr : dead;
}

}  // namespace moulin::table
