#pragma once

#include <vector>

#include "format/rows/type_guess.h"
#include "format/values/json_parser.h"

namespace moulin::format {

/// Reads MongoDB's extended JSON, in any of its modes. What it returns points into its input or `arena`.
class ExtendedJson {
 public:
  ExtendedJson(JsonParser& parser, Arena& arena) : parser_(parser), arena_(arena) {}

  /// The fields of the document that a string holds, as a plain JSON file would have their values: an id as its
  /// digits, a number as a number, a date as ISO text, and bytes as base64.
  Mismatch ReadDocument(const Cell& text, std::vector<Member>& fields);
  /// The same for a string that holds one value.
  Mismatch ReadValue(const Cell& text, Cell& value);

 private:
  Cell Plain(const Cell& value);
  /// Nothing unless the members are those of a wrapper, such as {"$oid": ..}.
  std::optional<Cell> Unwrapped(const std::vector<Member>& members);

  JsonParser& parser_;
  Arena& arena_;
};

}  // namespace moulin::format
