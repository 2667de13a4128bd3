#include "columnar/copy_values.h"

#include <functional>
#include <vector>

#include "columnar/vectors.h"

namespace moulin::columnar {
namespace {

/// DuckDB copies string by string into an arena, which is quicker for a few.
bool IsManyStrings(const duckdb::Vector& vector, size_t count) {
  constexpr size_t kFewStrings = 32;
  return count > kFewStrings && vector.GetType().InternalType() == duckdb::PhysicalType::VARCHAR;
}

template <typename RowOf>
void CopyStrings(duckdb::Vector& source, size_t source_count, size_t count, const RowOf& row_of, duckdb::Vector& target,
                 size_t first) {
  duckdb::UnifiedVectorFormat format;
  source.ToUnifiedFormat(source_count, format);
  const auto* from = duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(format);
  duckdb::string_t* to = FlatData<duckdb::string_t>(target) + first;
  for (size_t i = 0; i < count; ++i) to[i] = from[format.sel->get_index(row_of(i))];
  duckdb::ValidityMask& validity = duckdb::FlatVector::Validity(target);
  if (!format.validity.AllValid() || !validity.AllValid()) {
    for (size_t i = 0; i < count; ++i) {
      validity.Set(first + i, format.validity.RowIsValid(format.sel->get_index(row_of(i))));
    }
  }
  OwnLongStrings(target, first, count);
}

}  // namespace

void CopyRows(duckdb::Vector& source, size_t count, std::span<uint32_t> rows, duckdb::Vector& target, size_t first) {
  if (IsManyStrings(source, rows.size())) {
    return CopyStrings(source, count, rows.size(), [rows](size_t i) { return rows[i]; }, target, first);
  }
  duckdb::VectorOperations::Copy(source, target, duckdb::SelectionVector(rows.data()), rows.size(), 0, first);
}

void CopyRows(duckdb::Vector& source, size_t count, duckdb::Vector& target, size_t first) {
  if (IsManyStrings(source, count)) return CopyStrings(source, count, count, std::identity(), target, first);
  duckdb::VectorOperations::Copy(source, target, count, 0, first);
}

void OwnLongStrings(duckdb::Vector& vector, size_t first, size_t count) {
  const duckdb::ValidityMask& validity = duckdb::FlatVector::Validity(vector);
  duckdb::string_t* all = FlatData<duckdb::string_t>(vector);
  std::vector<duckdb::string_t*> texts(count);
  size_t found = 0;
  size_t size = 0;
  for (size_t row = first; row < first + count; ++row) {
    const bool is_long = validity.RowIsValid(row) && !all[row].IsInlined();
    texts[found] = all + row;
    found += is_long ? 1 : 0;
    size += is_long ? all[row].GetSize() : 0;
  }
  if (found == 0) return;
  const auto copies = duckdb::make_buffer<duckdb::VectorBuffer>(size);
  duckdb::StringVector::AddBuffer(vector, copies);
  char* to = duckdb::char_ptr_cast(copies->GetData());
  constexpr size_t kPrefetchDistance = 12;
  for (size_t i = 0; i < found; ++i) {
    const std::string_view ahead = View(*texts[std::min(i + kPrefetchDistance, found - 1)]);
    __builtin_prefetch(&ahead.front());
    __builtin_prefetch(&ahead.back());
    const std::string_view text = View(*texts[i]);
    texts[i]->SetPointer(to);
    to += text.copy(to, text.size());
  }
}

}  // namespace moulin::columnar
