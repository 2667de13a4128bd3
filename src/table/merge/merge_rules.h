#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/ids.h"

namespace moulin::table {

struct Definition;

/// Everything that decides what a table's change rows mean. Columns are named by id, so that the rules of an old
/// transaction still hold after a rename.
struct MergeRules {
  std::string function = "replace";
  bool ignore_delete = false;
  std::vector<FieldId> sequence;
  /// How long a delete outranks writes with a lower sequence value. Zero without a sequence field.
  Millis tombstone_ttl = 0;
  /// From each ordering column to the columns that it orders.
  std::map<FieldId, std::vector<FieldId>> groups;
  std::map<FieldId, std::string> aggregates;

  /// Throws InputError if the properties name no such function or column, or do not suit each other.
  static MergeRules From(const Definition& definition);

  /// Whether the table has a `sum` or `count` column. An incoming UPDATE_BEFORE or DELETE is then a retraction: it
  /// takes its values back from the totals, so it needs the whole old row. There are two exceptions, both for a DELETE:
  /// one with nothing but its key and sequence values removes the row, and `ignore_delete` drops any.
  bool Retracts() const;
  /// In a table that retracts, a column whose function cannot take a value back, so that retractions are refused.
  std::optional<FieldId> CannotRetract() const;
  /// A column that a row changes again each time that it is written, so that a newer version cannot stand for an older.
  std::optional<FieldId> CannotUpsert() const;

  std::string Encode() const;
  static MergeRules Decode(const std::string& text);

  bool operator==(const MergeRules&) const = default;
};

}  // namespace moulin::table
