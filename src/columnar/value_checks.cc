#include "columnar/value_checks.h"

#include <duckdb.hpp>

#include "columnar/vectors.h"
#include "common/format.h"

namespace moulin::columnar {
namespace {

using iceberg::TypeId;

/// By row. A nested vector may hold entries that belong to no value, and those can be anything.
using InUse = std::vector<bool>;

std::optional<BadValue> FindInNested(const iceberg::Type& type, duckdb::Vector& values, const InUse& in_use);

std::optional<BadValue> FindInPart(const iceberg::Field& part, duckdb::Vector& parts, const InUse& in_use) {
  duckdb::UnifiedVectorFormat format;
  parts.ToUnifiedFormat(in_use.size(), format);
  for (size_t row = 0; row < in_use.size() && part.required && !format.validity.AllValid(); ++row) {
    if (!in_use[row] || format.validity.RowIsValid(format.sel->get_index(row))) continue;
    return BadValue{row, Formatted("has a NULL for '{}', which is required; give it a value", part.name)};
  }
  return part.type.IsNested() ? FindInNested(part.type, parts, in_use)
                              : FindUnstorable(part.type, parts, in_use.size());
}

std::optional<BadValue> FindInNested(const iceberg::Type& type, duckdb::Vector& values, const InUse& in_use) {
  if (type.id == TypeId::kStruct) {
    InUse there = in_use;
    for (size_t row = 0; row < there.size(); ++row) there[row] = there[row] && !duckdb::FlatVector::IsNull(values, row);
    for (size_t i = 0; i < type.fields.size(); ++i) {
      if (auto bad = FindInPart(type.fields[i], *duckdb::StructVector::GetEntries(values)[i], there)) return bad;
    }
    return std::nullopt;
  }
  InUse listed(duckdb::ListVector::GetListSize(values));
  ForEachStored<duckdb::list_entry_t>(values, in_use.size(), [&](size_t row, const duckdb::list_entry_t& list) {
    for (size_t i = 0; i < list.length && in_use[row]; ++i) listed.at(list.offset + i) = true;
  });
  const iceberg::Field element = type.id == TypeId::kList
                                     ? type.fields[0]
                                     : iceberg::Field{.type = {.id = TypeId::kStruct, .fields = type.fields}};
  auto bad = FindInPart(element, duckdb::ListVector::GetEntry(values), listed);
  if (!bad) return std::nullopt;
  const size_t element_row = bad->row;
  ForEachStored<duckdb::list_entry_t>(values, in_use.size(), [&](size_t row, const duckdb::list_entry_t& list) {
    if (element_row >= list.offset && element_row < list.offset + list.length) bad->row = row;
  });
  return bad;
}

}  // namespace

std::optional<BadValue> FindUnstorable(const iceberg::Type& type, duckdb::Vector& values, size_t count) {
  if (type.IsNested()) return FindInNested(type, values, InUse(count, true));
  std::optional<BadValue> bad;
  const auto find = [&]<typename T>(T /*stored as*/, const auto& is_bad, const auto& reason) {
    ForEachStored<T>(values, count, [&](size_t row, const T& value) {
      if (is_bad(value) && !bad) bad = {row, reason(value)};
    });
  };
  const auto infinite = [](auto value) { return !duckdb::Value::IsFinite(value); };
  const auto no_infinity = [](auto /*value*/) { return "cannot be infinite in Iceberg; use NULL or a far date"; };
  if (type.id == TypeId::kFixed) {
    find(
        duckdb::string_t(), [&](const auto& value) { return std::cmp_not_equal(value.GetSize(), type.length); },
        [&](const auto& value) { return Formatted("takes exactly {} bytes, not {}", type.length, value.GetSize()); });
  } else if (type.id == TypeId::kDate) {
    find(duckdb::date_t(), infinite, no_infinity);
  } else if (type.id == TypeId::kTimestamp || type.id == TypeId::kTimestampTz) {
    find(duckdb::timestamp_t(), infinite, no_infinity);
  } else if (type.id == TypeId::kTime) {
    find(
        int64_t{}, [](int64_t micros) { return micros >= duckdb::Interval::MICROS_PER_DAY; },
        [](int64_t /*micros*/) { return "cannot be 24:00:00 in Iceberg; use 00:00:00 or 23:59:59.999999"; });
  }
  return bad;
}

}  // namespace moulin::columnar
