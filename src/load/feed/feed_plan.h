#pragma once

// What a portion's outline calls for, as pure functions.

#include <map>
#include <optional>
#include <string>

#include "load/copy.h"
#include "load/feed/feed_state.h"
#include "load/load_unit.h"

namespace moulin::pipe {

struct Following {
  FeedRules rules;
  /// The line of the truncate that empties the table first.
  std::optional<int64_t> truncated_at;
  /// Absent if the table keeps its own.
  std::optional<table::Definition> definition;
  /// By column: the value that the rows which are in the table get, if they are NULL.
  std::map<std::string, GivenValue> fills;
  /// What is known after it. Absent if it says nothing.
  std::optional<FeedMemory> memory;

  bool ChangesTable() const { return truncated_at || definition || !fills.empty(); }
};

struct FollowedLoad {
  const Copy& copy;
  const table::Table& table;
  /// Whether the table may have rows.
  bool has_rows = true;
};

/// What cannot be followed is refused by the rules, and changes nothing.
Following Follow(const FollowedLoad& load, const Portion& portion, const Outline& outline, FeedMemory memory);

}  // namespace moulin::pipe
