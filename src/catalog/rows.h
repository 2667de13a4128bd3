#pragma once

// The rows of the catalog's own tables, and the checksum that ends each. docs/reference/storage.md has its formula.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/connection.h"

namespace moulin::catalog {

/// A row's values, in the order of its table's columns.
using RowValues = std::vector<SqlValue>;

/// A table whose rows have checksums.
struct RowLayout {
  /// `key` is empty unless a new row replaces the one with the same key.
  RowLayout(std::string table, const std::string& columns, std::string_view noun, const std::string& key = "");

  /// The place of a column. That of the checksum if there is none of the name.
  size_t Place(std::string_view column) const;

  std::string table;
  /// Without the checksum.
  std::vector<std::string> columns;
  /// What a message calls a row.
  std::string_view noun;
  /// All columns and the checksum, before any clauses.
  std::string select;
  /// Takes the same.
  std::string insert;
  /// Takes the same but the first, which the database counts.
  std::string append;
};

extern const RowLayout kSettingRows;
extern const RowLayout kObjectRows;
extern const RowLayout kTableRows;
extern const RowLayout kTransactionRows;
extern const RowLayout kLoadRows;
extern const RowLayout kLoadErrorRows;
extern const RowLayout kCheckpointRows;
extern const RowLayout kJobRows;
extern const RowLayout kQueryRows;
extern const RowLayout kEventRows;
extern const RowLayout kStateRows;
extern const RowLayout kGarbageRows;

std::span<const RowLayout* const> AllRowLayouts();

/// Adds the checksum to a row's values.
RowValues WithChecksum(const RowLayout& layout, RowValues cells);
/// Whether a row, with its checksum, is as it was written.
bool IsSound(const RowLayout& layout, const RowValues& row);
/// Makes a row sound if changing one bit does that.
bool MendOneBit(const RowLayout& layout, RowValues& row);

/// Whether a setting has a checksum. Those without are read before the format version is known.
bool HasChecksum(std::string_view setting);

}  // namespace moulin::catalog
