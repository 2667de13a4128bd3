#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "iceberg/schema.h"

namespace moulin::format {

/// Finds a name ignoring case and surrounding spaces. Of names that differ only in those, the exact one wins.
class NameIndex {
 public:
  NameIndex() = default;
  explicit NameIndex(const std::vector<iceberg::Field>& fields);

  /// Returns the name's place.
  size_t Add(std::string_view name);
  std::optional<size_t> Find(std::string_view name) const;
  const std::vector<std::string>& Names() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, size_t> exact_;
  std::unordered_map<std::string, size_t> folded_;
};

}  // namespace moulin::format
