#pragma once

// How far each dynamic table is behind, and which are due. None of it binds a query.

#include <map>
#include <set>

#include "dynamic/model/dynamic_table.h"
#include "table/model/problem.h"

namespace moulin::dynamic {

/// Whether the names in its query still stand for the tables and views that they did.
bool NamesStillHold(catalog::Reader& snapshot, const RefreshProgress& progress);

/// Since when a source has had other rows or columns than at the mark. Absent if it has not.
std::optional<Millis> ChangedSince(catalog::Reader& snapshot, const table::Table& source, const SourceMark& mark);

struct Standing {
  DynamicTable table;
  /// The dynamic tables that it reads, at any distance.
  std::set<ObjectId> upstream;
  /// When the oldest change that it lacks was made. Absent if it lacks none.
  std::optional<Millis> behind_since;
  /// Whether a change has reached it that no table's schedule holds back on the way.
  bool is_prompted = false;
  /// One of those upstream that it cannot be refreshed without, as that is failing or suspended.
  std::optional<ObjectId> waits_for;

  /// ACTIVE, SUSPENDED, FAILED or WAITING.
  std::string State() const;
  Millis LagAt(Millis now) const { return behind_since ? std::max<Millis>(now - *behind_since, 0) : 0; }
  /// Whether a server should refresh it now.
  bool IsDueAt(Millis now) const;
};

/// By the id of each dynamic table.
using Standings = std::map<ObjectId, Standing>;
Standings StandingsOf(const table::Lake& lake, catalog::Reader& snapshot);

std::vector<table::Problem> ProblemsOfDynamicTables(const table::Lake& lake, catalog::Reader& snapshot);

}  // namespace moulin::dynamic
