#pragma once

// The refresh of one dynamic table, whose upstream is current.

#include "dynamic/model/history.h"
#include "dynamic/run/query_session.h"
#include "dynamic/shape.h"

namespace moulin::dynamic {

/// The one snapshot of the lake that all tables of a refresh equal their queries on.
class LakeMoment {
 public:
  explicit LakeMoment(const table::Lake& lake) : lake_(lake), time_(lake.Now()), snapshot_(lake.Catalog().Snapshot()) {}

  Millis Time() const { return time_; }
  catalog::Reader& Snapshot() const { return *snapshot_; }

  /// Notes a dynamic table's rows, now that they equal its query at this moment.
  void Add(table::TablePtr table) { dynamic_[table->record.id] = std::move(table); }
  bool IsDynamic(ObjectId table) const { return dynamic_.contains(table); }
  /// Throws ConflictError if it had no such table.
  table::TablePtr Of(ObjectId table) const;

 private:
  const table::Lake& lake_;
  Millis time_;
  std::unique_ptr<catalog::Reader> snapshot_;
  std::map<ObjectId, table::TablePtr> dynamic_;
};

/// Plans a declaration's query on the tables as `transaction` has them.
RefreshPlan PlanOf(table::Transaction& transaction, const OpenSession& open_session, const Declaration& declared);

/// Throws InputError if the plan is not what the declaration's REFRESH_MODE asks for.
void CheckMode(const RefreshPlan& plan, RefreshMode mode);
/// Why each refresh runs whole. Empty if they do not.
std::string WholeReason(const RefreshPlan& plan, RefreshMode mode);

struct RefreshJob {
  Declaration declared;
  /// Finds the dynamic table in a transaction, or makes its record there.
  std::function<DynamicTable(table::Transaction&)> open;
  /// For one that has no table yet.
  Layout layout;
  /// Whether to run the whole query in any case.
  bool is_full = false;
};

/// Commits the rows together with the versions that they came from. Throws ConflictError if it needs another moment.
RefreshRecord RunRefresh(const table::Lake& lake, const OpenSession& open_session, const LakeMoment& moment,
                         const RefreshJob& job);

/// As it is recorded: without the excerpt of SQL that DuckDB adds.
std::string FailureText(const std::exception& error);

}  // namespace moulin::dynamic
