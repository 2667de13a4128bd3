#pragma once

#include <optional>
#include <string>

#include "common/ids.h"

namespace moulin::erase {

/// A place that had some of an erasure's rows, or may still have them.
struct Outcome {
  /// As in "table" or "backups".
  std::string place;
  std::string name;
  /// What has the name, if that is a table or another object of the lake.
  ObjectId object;
  /// How many rows of its present version went, and how many in all.
  std::optional<int64_t> present;
  std::optional<int64_t> stored;
  /// What is left for a person to do there. It names no object.
  std::string to_do;
  /// Whether the line alone would tell something of the object, and so is only for those who see that.
  bool is_private = false;
};

}  // namespace moulin::erase
