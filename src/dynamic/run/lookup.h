#pragma once

#include <map>

#include "dynamic/run/storage.h"

namespace moulin::dynamic {

/// Whether it is a table, perhaps under filters and projections that only it reads.
bool IsCheapToRead(const PlanNode& node);

/// Finds rows of a plan's nodes as they are now. It goes from the few rows that it knows to those that they meet, a
/// step at a time, so that each scan knows which values it is for.
class Lookup {
 public:
  /// Some inputs of a join, by their places.
  using Inputs = std::set<size_t>;
  static Inputs AllInputsOf(const PlanNode& join);

  /// How a join gets the rows of one of its inputs, which may have signs.
  using FindInput = std::function<LazyRows(size_t input, const Wanted&)>;

  Lookup(Algebra& algebra, const table::Lake& lake, std::map<ObjectId, table::TablePtr> sources)
      : algebra_(algebra), lake_(lake), sources_(std::move(sources)) {}

  /// A node that keeps its rows must have been given them, in one of these ways, before it is read.
  void Keep(const PlanNode& node, const Destination& store) { stores_.emplace(&node, store); }
  void Keep(const PlanNode& node, Held rows) { whole_[&node] = std::move(rows); }

  /// All of the node's rows that are wanted, and perhaps others of its rows, with its columns.
  LazyRows Find(const PlanNode& node, const Wanted& wanted = {});
  /// Only those that are wanted, by keys that its columns are enough for.
  Held FindExactly(const PlanNode& node, const Wanted& wanted);

  /// What a node that goes row by row makes of its input's rows, or of their changes.
  LazyRows Step(const PlanNode& node, LazyRows input, size_t of_input = 0);
  /// Joins `start`, which are rows of the inputs `done` of an inner join, to those of `wanted` that are not among them.
  /// The result has the columns that the rest of the join needs.
  LazyRows JoinOutward(const PlanNode& join, const Held& start, const Inputs& done, const Inputs& wanted,
                       const FindInput& find);
  /// The rows of the other input of a sided join that bear on `rows` of this one.
  Wanted PartnersAcross(const PlanNode& join, size_t input, const Held& rows);

 private:
  LazyRows Compute(const PlanNode& node, const Wanted& wanted);
  LazyRows OfUnion(const PlanNode& node, const Wanted& wanted);
  LazyRows OfInnerJoin(const PlanNode& node, const Wanted& wanted);
  LazyRows OfSidedJoin(const PlanNode& node, const Wanted& wanted);

  int64_t EstimateRows(const PlanNode& node);
  /// About how many rows of a join's input one row meets by these equalities.
  double EstimatePartners(const PlanNode& join, size_t input, const std::vector<Equality>& equalities);

  Algebra& algebra_;
  const table::Lake& lake_;
  std::map<ObjectId, table::TablePtr> sources_;
  std::map<const PlanNode*, Destination> stores_;
  /// All rows of the nodes that are worth computing only once.
  std::map<const PlanNode*, Held> whole_;
  std::map<const PlanNode*, int64_t> estimates_;
};

}  // namespace moulin::dynamic
