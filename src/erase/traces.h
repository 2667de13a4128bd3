#pragma once

// The values of erased rows as they may stand in text, such as a message or a row that could not be read. A value is
// found by its words, whatever their case and whatever is between them, so quotes and most escapes do not hide it.

#include <string>
#include <string_view>
#include <unordered_map>

#include "table/erase/erased_rows.h"

namespace moulin::erase {

/// What stands in the place of a value.
inline constexpr std::string_view kErased = "(erased)";

/// How much it says of a text that it has a value.
enum class Strength : uint8_t {
  kNone,
  /// As of a small number.
  kFaint,
  kLikely,
  /// The value is long and no row that stays has it, and it is a key, an address, or what the condition asks for.
  kTelling,
};

class Traces {
 public:
  void Add(std::string_view value, Strength strength);
  /// A constant of the erasure's condition, which may be any row's value.
  void AddLiteral(std::string_view value);
  /// The values that only these rows have in their text columns, their key and `tested`.
  void AddValues(const table::ErasedRows& rows, const columnar::Fields& tested);

  bool AreIn(std::string_view text, Strength least = Strength::kLikely) const;
  /// With kErased in the place of each.
  std::string Hidden(std::string_view text, Strength least) const;

 private:
  /// Where the first one from `from` on begins and ends. Both are the text's size if there is none.
  std::pair<size_t, size_t> Find(std::string_view text, size_t from, Strength least) const;

  /// By the hash of a value's first words. Only that of all its words has a strength.
  std::unordered_map<size_t, Strength> starts_;
};

}  // namespace moulin::erase
