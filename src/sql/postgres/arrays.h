#pragma once

#include <duckdb.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace moulin::sql {

/// Reads PostgreSQL's `{a,"b c",NULL}`, of one dimension. Throws InputError.
std::vector<std::optional<std::string>> ParseArray(std::string_view text);

/// The text of each `int2vector` as a list of its numbers.
duckdb::Vector SplitVectors(const duckdb::Vector& texts, size_t count);

/// Has a cast of text to a list take that form too, as drivers write it with no type. TRY_CAST stays as it is.
void RegisterArrayCast(duckdb::DatabaseInstance& database);

}  // namespace moulin::sql
