#pragma once

#include "iceberg/literal.h"
#include "iceberg/schema.h"

namespace moulin::table {

/// The greatest value of an integer type, or the greatest unscaled value of a decimal.
iceberg::Int128 GreatestValue(const iceberg::Type& type);

/// Adds two values of a numeric column. Throws InputError if the column cannot hold the sum.
void AddTo(const iceberg::Field& column, iceberg::Literal& total, const iceberg::Literal& value);
/// Subtracts `value` in the same way.
void TakeFrom(const iceberg::Field& column, iceberg::Literal& total, const iceberg::Literal& value);

}  // namespace moulin::table
