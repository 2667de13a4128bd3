#pragma once

// A cell is one value's bytes, in the text or the binary form of its PostgreSQL type. A column of cells is a vector of
// DuckDB's strings.

#include <duckdb.hpp>

#include "server/postgres/wire/requests.h"
#include "sql/postgres/types.h"

namespace moulin::server::postgres {

/// From 1970, which DuckDB counts from, to 2000, which PostgreSQL does.
inline constexpr int32_t kEpochDays = 10'957;
inline constexpr int64_t kEpochMicros = kEpochDays * duckdb::Interval::MICROS_PER_DAY;

/// As cells of `type`. Values of another type are cast to it first, as `context` would.
duckdb::Vector Encode(duckdb::ClientContext& context, duckdb::Vector& values, size_t count,
                      const sql::PostgresType& type, WireFormat format);

/// A cell is no value of its type. Mend it.
class BadCellError : public InputError {
 public:
  BadCellError(size_t place, SqlState state, const std::string& message)
      : InputError(state, "{}", message), row(place) {}

  size_t row;
};

/// Cells of `type` as values of `wanted`, which own their memory. Without that, they get the type that holds them
/// exactly. Throws BadCellError. Safe on any thread.
duckdb::Vector Decode(duckdb::ClientContext& context, duckdb::Vector& cells, size_t count,
                      const sql::PostgresType& type, WireFormat format,
                      const std::optional<duckdb::LogicalType>& wanted = std::nullopt);

}  // namespace moulin::server::postgres
