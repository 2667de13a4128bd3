#include "table/model/limits.h"

#include <duckdb.hpp>

#include "columnar/engine/spill.h"
#include "columnar/vectors.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/model/change_columns.h"

namespace moulin::table {
namespace {

constexpr size_t kMostColumns = 4096;
constexpr size_t kMostFields = 10'000;
constexpr size_t kLongestFieldName = 1000;
/// DuckDB's Parquet reader takes twice as long with each further one.
constexpr int kDeepestLists = 16;
constexpr size_t kMostKeyColumns = 64;
constexpr size_t kMostPartitionFields = 32;
constexpr size_t kMostProperties = 10'000;
/// Every commit writes them again.
constexpr size_t kMostNoteMebibytes = 4;
constexpr size_t kMostRowMebibytes = 128;
constexpr size_t kMostPartitions = 100'000;
/// Manifests hold it whole for every file, and the binlog for every row.
constexpr size_t kLongestPartitionValue = 4096;
constexpr size_t kMostTables = 1000;

struct Totals {
  size_t fields = 0;
  size_t note_bytes = 0;
};

/// `lists` is how many lists and maps the field is in.
void AddUp(const iceberg::Field& field, const std::string& column, int depth, int lists, Totals& totals) {
  if (field.name.size() > kLongestFieldName) {
    constexpr size_t kShown = 40;
    throw InputError("the name of a column or field has at most {} bytes; shorten '{}...'", kLongestFieldName,
                     ValidUtf8(field.name.substr(0, kShown)));
  }
  if (depth > kDeepestType) {
    throw InputError("a type is nested at most {} deep; declare column '{}' as JSON instead", kDeepestType, column);
  }
  if (field.type.IsNested() && field.type.id != iceberg::TypeId::kStruct && ++lists > kDeepestLists) {
    throw InputError("lists and maps are nested at most {} deep; declare column '{}' as JSON instead", kDeepestLists,
                     column);
  }
  ++totals.fields;
  totals.note_bytes += field.doc.size();
  for (const iceberg::Field& part : field.type.fields) AddUp(part, column, depth + 1, lists, totals);
}

/// Adds what each of the first values of a flat vector takes to its place in `bytes`.
void AddBytes(duckdb::Vector& values, std::span<size_t> bytes) {
  const duckdb::PhysicalType type = values.GetType().InternalType();
  if (type == duckdb::PhysicalType::STRUCT) {
    for (const auto& part : duckdb::StructVector::GetEntries(values)) AddBytes(*part, bytes);
  } else if (type == duckdb::PhysicalType::LIST) {
    std::vector<size_t> elements(duckdb::ListVector::GetListSize(values));
    AddBytes(duckdb::ListVector::GetEntry(values), elements);
    columnar::ForEachStored<duckdb::list_entry_t>(values, bytes.size(), [&](size_t row, const auto& list) {
      for (const size_t element : std::span(elements).subspan(list.offset, list.length)) bytes[row] += element;
    });
  } else if (type == duckdb::PhysicalType::VARCHAR) {
    columnar::ForEachStored<duckdb::string_t>(values, bytes.size(),
                                              [&](size_t row, const auto& text) { bytes[row] += text.GetSize(); });
  } else {
    for (size_t& total : bytes) total += duckdb::GetTypeIdSize(type);
  }
}

void CheckRowBytes(duckdb::DataChunk& batch, size_t columns) {
  constexpr size_t kMostBytes = kMostRowMebibytes << 20;
  if (std::cmp_less_equal(columnar::BytesOf(batch), kMostBytes)) return;
  std::vector<size_t> bytes(batch.size());
  for (duckdb::Vector& values : std::span(batch.data).first(columns)) AddBytes(values, bytes);
  if (const size_t largest = std::ranges::max(bytes); largest > kMostBytes) {
    throw InputError("a row has at most {} MiB, and one here has {} bytes; keep such values in files of their own",
                     kMostRowMebibytes, largest);
  }
}

void CheckPartitionValues(const iceberg::PartitionValues& values, const Definition& definition) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto* text = std::get_if<std::string>(&values[i]);
    if (text == nullptr || text->size() <= kLongestPartitionValue) continue;
    throw InputError("a partition value has at most {} bytes, and one of '{}' has {}; partition by truncate or bucket",
                     kLongestPartitionValue, definition.partitioning[i].name, text->size());
  }
}

}  // namespace

void CheckSizeOf(const Definition& definition) {
  if (definition.columns.size() > kMostColumns) throw InputError("a table has at most {} columns", kMostColumns);
  Totals totals;
  for (const iceberg::Field& column : definition.columns) AddUp(column, column.name, 1, 0, totals);
  if (totals.fields > kMostFields) {
    throw InputError("a table has at most {} fields, counting those of nested types; use a MAP or JSON", kMostFields);
  }
  if (definition.last_column_id.value >= kFirstMetadataId) {
    throw InputError("a field id is at most {}, as higher ones are those of hidden columns", kFirstMetadataId - 1);
  }
  if (definition.key.size() > kMostKeyColumns) {
    throw InputError("a primary key has at most {} columns; use a hash of them as the key", kMostKeyColumns);
  }
  if (definition.partitioning.size() > kMostPartitionFields) {
    throw InputError("a table is partitioned by at most {} fields; use sort-order for others", kMostPartitionFields);
  }
  if (definition.properties.size() > kMostProperties) {
    throw InputError("a table has at most {} properties", kMostProperties);
  }
  for (const auto& [name, value] : definition.properties) totals.note_bytes += name.size() + value.size();
  for (const auto& [column, expression] : definition.defaults) totals.note_bytes += expression.size();
  if (totals.note_bytes > kMostNoteMebibytes << 20) {
    throw InputError("a table's properties, comments and defaults have at most {} MiB together; shorten some",
                     kMostNoteMebibytes);
  }
}

void WriteLimits::Check(duckdb::DataChunk& batch) {
  CheckRowBytes(batch, definition_.columns.size());
  if (definition_.partitioning.empty()) return;
  // The rows of a table with a key are not partitioned until they are folded, and then it is too late to refuse them.
  auto checked = static_cast<uint32_t>(partitioner_.Count());
  partitioner_.Assign(batch);
  if (partitioner_.Count() > kMostPartitions) {
    throw InputError(
        "a statement or a loaded file writes to at most {} partitions; partition by something coarser, such as month "
        "or bucket",
        kMostPartitions);
  }
  while (checked < partitioner_.Count()) CheckPartitionValues(partitioner_.Values(checked++), definition_);
}

void CheckTablesChanged(size_t count) {
  if (count > kMostTables) throw InputError("a transaction changes at most {} tables; split the work", kMostTables);
}

}  // namespace moulin::table
