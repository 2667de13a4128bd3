#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>

#include "columnar/duckdb_fwd.h"
#include "format/values/cell.h"
#include "format/values/date_pattern.h"
#include "format/values/number_text.h"
#include "format/values/time_zone.h"
#include "iceberg/schema.h"

namespace moulin::format {

/// How a file spells its values.
struct ValueRules {
  DecimalMark decimal = DecimalMark::kUnknown;
  std::shared_ptr<const DatePattern> date_pattern;
  DateOrder date_order = DateOrder::kUnknown;
  TimeZone zone;
  std::string null_text;
  bool base64 = false;  ///< Whether bytes are written so, and not with escapes.
  /// Whether a time that Iceberg cannot hold becomes the nearest that it can, as a database's own values must.
  bool fits_times = false;
  /// If set, casts add what they see. A value that has two meanings is then no fault, but gives kLeftOpen and a zero.
  std::atomic<Clues>* clues = nullptr;
};

/// Reads cells as `type` into `out`, a new flat vector with room for them, which then owns all that it refers to.
/// Returns the cells that do not fit. Nested types are read from JSON, and blank text is NULL unless the type is text
/// or bytes.
Faults CastCells(std::span<const Cell> cells, const iceberg::Type& type, const ValueRules& rules, duckdb::Vector& out);

/// The same for a string column that must hold JSON.
Faults CastCellsToJson(std::span<const Cell> cells, duckdb::Vector& out);

/// Makes a cell of base64 text one of bytes, which `arena` holds.
Mismatch DecodeBase64(Cell& cell, Arena& arena);

/// The fault of a cell that is not a value of the type so named.
Fault Misfit(size_t row, const Cell& cell, std::string_view type, std::string_view problem);

}  // namespace moulin::format
