#pragma once

// Between DuckDB's vectors and Arrow's C data interface.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "columnar/engine/engine.h"
#include "server/flight/service.h"
#include "server/sessions/run.h"

namespace moulin::server::flight {

/// `type`, with each part that Arrow's readers have no exact form for replaced by one that they have, mostly text.
duckdb::LogicalType Portable(const duckdb::LogicalType& type);

/// The columns alone, as their Portable types. Timestamps with a zone are labelled `time_zone`.
Rows ColumnsAsArrow(columnar::Engine& engine, sql::Heading columns, std::string time_zone = "UTC");

/// Joins batches of Portable types into one.
void ExportBatches(columnar::Engine& engine, const Batches& batches, ArrowArray& out);

/// Reads all of `rows`, calling `step` now and then, which may throw. Throws InputError for what cannot be read
/// exactly.
sql::GivenRows ImportRows(columnar::Engine& engine, const Rows& rows, const std::function<void()>& step);

}  // namespace moulin::server::flight
