#pragma once

#include <duckdb.hpp>

namespace moulin::sql {

/// The table function that `VOLUME v USING ...` is rewritten to. It takes the result of load::EncodeOrigin.
inline constexpr const char* kVolumeFunction = "lake_volume";
/// The same for a topic. It takes a place among StatementState::topics.
inline constexpr const char* kTopicFunction = "lake_topic";
/// Casts any value to text, and a JSON string to what is inside its quotes.
inline constexpr const char* kTextFunction = "lake_text";

/// Adds our table and scalar functions, and our tables of `information_schema`.
void RegisterFunctions(duckdb::DatabaseInstance& database);

}  // namespace moulin::sql
