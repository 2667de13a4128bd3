#pragma once

// What the kinds of index share. Each is a small directory, which is cached, and pages, of which a lookup reads few.

#include <functional>
#include <optional>
#include <roaring/roaring.hh>
#include <string>
#include <string_view>

#include "columnar/rows/pruning.h"

namespace moulin::columnar {

/// The widest type that a column of `type` can become. Keys are of it, so an index outlives the widening.
iceberg::Type KeyType(const iceberg::Type& type);

/// The one value that stands for all that SQL holds equal: zero has no sign, and there is one NaN.
iceberg::Literal Canonical(const iceberg::Literal& value);

/// `value` is not NULL, and `type` is a KeyType.
std::string KeyOf(const iceberg::Type& type, const iceberg::Literal& value);

struct IndexContent {
  std::string directory;
  std::vector<std::string> pages;
};

/// Gives a page whose checksum holds, or throws CorruptError.
using ReadPage = std::function<std::string(size_t number)>;

/// A decoded directory. Immutable.
class IndexLookup {
 public:
  virtual ~IndexLookup() = default;
  /// The rows that may have one of `values`. Absent if the index cannot tell, or would cost more than it saves.
  virtual std::optional<Positions> Find(const ValueSet& values, const ReadPage& read) const = 0;
};

}  // namespace moulin::columnar
