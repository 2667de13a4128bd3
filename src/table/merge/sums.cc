#include "table/merge/sums.h"

#include "common/error.h"

namespace moulin::table {
namespace {

using iceberg::Int128;
using iceberg::TypeId;

void AddSigned(const iceberg::Field& column, iceberg::Literal& total, int sign, const iceberg::Literal& value) {
  if (column.type.IsFloating()) {
    // Rounded at every step, so that the answer does not depend on where folds fell.
    const double sum = std::get<double>(total) + (sign * std::get<double>(value));
    total = column.type.id == TypeId::kFloat ? double{static_cast<float>(sum)} : sum;
    return;
  }
  const bool decimal = column.type.id == TypeId::kDecimal;
  const auto number = [&](const iceberg::Literal& of) {
    return decimal ? std::get<Int128>(of) : Int128{std::get<int64_t>(of)};
  };
  const Int128 greatest = GreatestValue(column.type);
  Int128 sum = 0;
  if (__builtin_add_overflow(number(total), sign * number(value), &sum) || sum > greatest ||
      sum < -greatest - (decimal ? 0 : 1)) {
    throw InputError(
        "the total of column '{}' would overflow its type, {}: {} {} {}; widen the column with ALTER TABLE",
        column.name, iceberg::TypeName(column.type), iceberg::ToHumanString(column.type, total), sign > 0 ? '+' : '-',
        iceberg::ToHumanString(column.type, value));
  }
  total = decimal ? iceberg::Literal(sum) : iceberg::Literal(static_cast<int64_t>(sum));
}

}  // namespace

Int128 GreatestValue(const iceberg::Type& type) {
  if (type.id != TypeId::kDecimal) return type.id == TypeId::kInt ? INT32_MAX : INT64_MAX;
  Int128 power = 1;
  for (int digit = 0; digit < type.precision; ++digit) power *= 10;
  return power - 1;
}

void AddTo(const iceberg::Field& column, iceberg::Literal& total, const iceberg::Literal& value) {
  AddSigned(column, total, 1, value);
}

void TakeFrom(const iceberg::Field& column, iceberg::Literal& total, const iceberg::Literal& value) {
  AddSigned(column, total, -1, value);
}

}  // namespace moulin::table
