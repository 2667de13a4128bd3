#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "catalog/backend.h"

namespace moulin::catalog {

/// The version of everything that a lake stores. A program migrates a lake whose version is lower than its own, and
/// refuses one whose version is higher.
inline constexpr int64_t kFormatVersion = 7;
/// Throws InputError unless this program reads lakes of `version`.
void CheckFormat(const std::string& version);

// Settings that a move between catalogs leaves.
/// In the old catalog: where the lake is now.
inline constexpr const char* kMovedTo = "moved_to";
/// In the new one, until the move is complete: the folder that the lake comes from.
inline constexpr const char* kArrivingFrom = "arriving_from";
/// Names the lake in both catalogs, so that a move replaces only a copy that it left itself.
inline constexpr const char* kMover = "move_source";
/// Names one copy, so that a move completes only the copy that the source gave way to.
inline constexpr const char* kMovedCopy = "move_copy";

/// What PostgreSQL's indexes hold of a file's URL, and a condition on a table and a URL that finds its row by them.
inline constexpr const char* kUrlStart = "substr(url, 1, 2000)";
inline const std::string kOfFile = " WHERE table_id = ?1 AND url = ?2 AND substr(url, 1, 2000) = substr(?2, 1, 2000)";

/// Begins the name of an object's checkpoint that keeps other engines from writing a table, before the table's id.
inline constexpr std::string_view kOwnedStart = "owns/";

/// Ends the URL of a suspected orphan in moulin_garbage.
inline constexpr std::string_view kSuspectEnding = "#orphan";
/// Begins what stands for inlined rows there, before the table's id, a slash and the last of their transactions.
inline constexpr std::string_view kInlinedStart = "inlined:";

/// Spells out the words that stand for types and layouts in schema.cc, such as $INT.
std::string InDialect(const std::string& sql, Dialect dialect);

/// The statements that make an empty catalog. docs/reference/storage.md describes it.
std::string SqliteSchema();
std::string PostgresSchema();

/// The tables that hold a lake, which have the same columns in both.
std::vector<std::string> CatalogTables();

}  // namespace moulin::catalog
