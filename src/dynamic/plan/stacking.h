#pragma once

#include <set>

#include "dynamic/plan/node.h"

namespace moulin::dynamic {

/// A part of a query, and its columns in order.
struct Translation {
  PlanNodePtr root;
  Columns outputs;
};

/// Puts nodes on top of others, in the shape that is cheapest to refresh.
class Stacker {
 public:
  Stacker(duckdb::ClientContext& context, ColumnMaker& maker) : context_(context), maker_(maker) {}

  /// A value that is a column stays that column.
  Translation Select(PlanNodePtr input, const std::vector<Expr>& values);
  PlanNodePtr Where(PlanNodePtr input, std::vector<Expr> conditions);
  /// Joins of joins become one.
  PlanNodePtr Inner(const std::vector<PlanNodePtr>& inputs, std::vector<Expr> conditions);
  /// A semi, anti or mark join. It asks a count of the right rows whether there are any, if finding them takes a scan.
  PlanNodePtr Tested(PlanNodePtr left, const PlanNodePtr& right, SidedJoin join);
  /// Its outputs are those of `left`, and then those of `right`.
  Translation FullJoin(const Translation& left, const Translation& right, const std::vector<Expr>& conditions);
  Translation Union(const std::vector<Translation>& inputs);
  PlanNodePtr Windows(PlanNodePtr input, std::vector<Named> windows);

  /// The values under new names, for one of several readers of `input`.
  Translation Renamed(const PlanNodePtr& input, const std::vector<Expr>& values);
  Translation Renamed(const Translation& input);
  /// Says that more than one node will read it, so that none may change it.
  void Share(const PlanNodePtr& node) { shared_.insert(node); }

 private:
  /// A step that goes row by row. Above a window, it comes before the rows are kept.
  PlanNodePtr Step(PlanNode::Operator op, PlanNodePtr input);

  duckdb::ClientContext& context_;
  ColumnMaker& maker_;
  std::set<PlanNodePtr> shared_;
};

/// A table function that takes its arguments from rows, bound anew and without its input.
duckdb::unique_ptr<duckdb::LogicalGet> CopyOfFunction(duckdb::ClientContext& context, const duckdb::LogicalGet& get,
                                                      duckdb::idx_t index);

}  // namespace moulin::dynamic
