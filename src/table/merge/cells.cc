#include "table/merge/cells.h"

#include <duckdb.hpp>

#include "columnar/copy_values.h"
#include "columnar/vectors.h"

namespace moulin::table {
namespace {

using columnar::FlatData;
using duckdb::PhysicalType;
using iceberg::Int128;
using iceberg::Literal;

void Store(const Literal& value, duckdb::Vector& out, size_t row) {
  const auto integer = [&] {
    return std::holds_alternative<Int128>(value) ? std::get<Int128>(value) : Int128{std::get<int64_t>(value)};
  };
  duckdb::FlatVector::Validity(out).SetValid(row);
  switch (out.GetType().InternalType()) {
    case PhysicalType::BOOL:
      FlatData<bool>(out)[row] = std::get<bool>(value);
      break;
    case PhysicalType::INT16:
      FlatData<int16_t>(out)[row] = static_cast<int16_t>(integer());
      break;
    case PhysicalType::INT32:
      FlatData<int32_t>(out)[row] = static_cast<int32_t>(integer());
      break;
    case PhysicalType::INT64:
      FlatData<int64_t>(out)[row] = static_cast<int64_t>(integer());
      break;
    case PhysicalType::INT128:
      FlatData<duckdb::hugeint_t>(out)[row] = columnar::ToHugeint(integer());
      break;
    case PhysicalType::FLOAT:
      FlatData<float>(out)[row] = static_cast<float>(std::get<double>(value));
      break;
    case PhysicalType::DOUBLE:
      FlatData<double>(out)[row] = std::get<double>(value);
      break;
    default:
      FlatData<duckdb::string_t>(out)[row] = duckdb::StringVector::AddStringOrBlob(out, std::get<std::string>(value));
  }
}

}  // namespace

Cells::Cells(columnar::Fields columns, size_t rows)
    : columns_(std::move(columns)),
      capacity_(rows),
      rows_(columnar::NewBatch(columns_, rows + 1)),
      computed_(columns_.size()),
      order_(columns_.size()) {
  for (duckdb::Vector& column : rows_->data) {
    duckdb::Vector null{duckdb::Value(column.GetType())};
    duckdb::VectorOperations::Copy(null, column, 1, 0, Null());
  }
}

Cells::~Cells() = default;

void Cells::Append(duckdb::DataChunk& batch) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    columnar::CopyRows(batch.data[i], batch.size(), rows_->data[i], size_);
  }
  size_ += batch.size();
}

bool Cells::IsNull(size_t column, CellId cell) const {
  return cell <= Null() && duckdb::FlatVector::IsNull(rows_->data[column], cell);
}

std::strong_ordering Cells::Compare(size_t column, CellId a, CellId b) {
  if (IsNull(column, a) || IsNull(column, b)) return IsNull(column, b) <=> IsNull(column, a);
  columnar::SortKeys& keys = order_[column];
  if (keys.Size() == 0) keys.Append(rows_->data[column], size_);
  return keys[a] <=> keys[b];
}

bool Cells::Equal(size_t column, CellId a, CellId b) {
  if (std::max(a, b) <= Null() || IsNull(column, a) || IsNull(column, b)) return Compare(column, a, b) == 0;
  return iceberg::Compare(Value(column, a), Value(column, b)) == 0;
}

Literal Cells::Value(size_t column, CellId cell) const {
  if (cell > Null()) return computed_[column].values[cell - Null() - 1];
  duckdb::Vector& values = rows_->data[column];
  const auto integer = [&](int64_t value) {
    return columns_[column].type.id == iceberg::TypeId::kDecimal ? Literal(Int128{value}) : Literal(value);
  };
  switch (values.GetType().InternalType()) {
    case PhysicalType::BOOL:
      return FlatData<bool>(values)[cell];
    case PhysicalType::INT16:
      return integer(FlatData<int16_t>(values)[cell]);
    case PhysicalType::INT32:
      return integer(FlatData<int32_t>(values)[cell]);
    case PhysicalType::INT64:
      return integer(FlatData<int64_t>(values)[cell]);
    case PhysicalType::INT128:
      return columnar::ToInt128(FlatData<duckdb::hugeint_t>(values)[cell]);
    case PhysicalType::FLOAT:
      return double{FlatData<float>(values)[cell]};
    case PhysicalType::DOUBLE:
      return FlatData<double>(values)[cell];
    default:
      return FlatData<duckdb::string_t>(values)[cell].GetString();
  }
}

CellId Cells::Add(size_t column, Literal value) {
  computed_[column].values.push_back(std::move(value));
  return Null() + computed_[column].values.size();
}

Literal& Cells::Change(size_t column, CellId& cell) {
  Computed& computed = computed_[column];
  if (cell <= Null() + computed.frozen) cell = Add(column, Value(column, cell));
  return computed.values[cell - Null() - 1];
}

void Cells::Freeze() {
  for (Computed& computed : computed_) computed.frozen = computed.values.size();
}

void Cells::Gather(size_t column, std::span<const CellId> cells, duckdb::Vector& out) const {
  duckdb::SelectionVector appended(cells.size());
  for (size_t row = 0; row < cells.size(); ++row) appended.set_index(row, std::min(cells[row], Null()));
  columnar::CopyRows(rows_->data[column], capacity_ + 1, {appended.data(), cells.size()}, out, 0);
  if (computed_[column].values.empty()) return;
  for (size_t row = 0; row < cells.size(); ++row) {
    if (cells[row] > Null()) Store(computed_[column].values[cells[row] - Null() - 1], out, row);
  }
}

}  // namespace moulin::table
