#pragma once

// A query in the few operators that a refresh knows how to follow. A node may feed several others.

#include <duckdb/planner/operator/logical_get.hpp>
#include <map>
#include <variant>

#include "dynamic/plan/expressions.h"
#include "table/lake/table.h"

namespace moulin::dynamic {

struct PlanNode;
using PlanNodePtr = std::shared_ptr<PlanNode>;

/// A table of the lake.
struct Scan {
  table::TablePtr table;
  std::vector<std::pair<Column, iceberg::Field>> fields;
};

/// Rows that never change.
struct Values {
  /// The refresh that needs them takes it.
  std::shared_ptr<duckdb::unique_ptr<duckdb::LogicalOperator>> plan;
  Columns columns;
};

/// Adds columns to each row.
struct Extend {
  std::vector<Named> added;
  /// If so, the input's own columns are gone, and it can be read again elsewhere.
  bool hides_input = false;
};

struct Filter {
  std::vector<Expr> conditions;
};

/// Makes any number of rows of each row.
struct Unnest {
  /// Without a function, each is filled by an unnest.
  std::vector<Named> added;
  std::shared_ptr<const duckdb::LogicalGet> function;
  std::vector<Expr> arguments;
};

struct UnionAll {
  /// For each input, what fills the same columns.
  std::vector<std::vector<Named>> by_input;
};

/// Of any number of inputs.
struct InnerJoin {
  std::vector<Expr> conditions;
};

/// What each row of the first input finds in the second: a left, semi, anti or mark join, or a scalar subquery's.
struct SidedJoin {
  duckdb::JoinType type = duckdb::JoinType::LEFT;
  std::vector<Expr> conditions;
  /// Only for a mark join.
  std::optional<Column> mark;
  duckdb::vector<duckdb::LogicalType> correlated_types;
};

/// How a group's value follows from its old one and a change.
enum class Accumulation : uint8_t { kAdd, kLeast, kGreatest, kRecompute };

struct Measure {
  Named aggregate;
  Accumulation merge = Accumulation::kRecompute;
};

/// An aggregate or a DISTINCT. Its rows are kept in a table.
struct Groups {
  std::vector<Named> keys;
  /// The first counts the rows.
  std::vector<Measure> measures;
  /// Those of the keys that the others follow from.
  Columns identifying;
  /// The identifying keys as one value that is never NULL, which is the table's key.
  Named packed_key;

  bool Has(Accumulation merge) const { return std::ranges::count(measures, merge, &Measure::merge) > 0; }
  bool OnlyAdds() const {
    return std::ranges::count(measures, Accumulation::kAdd, &Measure::merge) == std::ssize(measures);
  }
};

/// Window functions whose partitions lie within those of `keys`. It is read only through the Partitions above it.
struct Window {
  std::vector<Named> added;
  std::vector<Expr> keys;
};

/// The rows of a Window, after the filters and projections above it. They are kept in a table, since rows that tie may
/// be ranked otherwise the next time.
struct Partitions {
  Columns keys;
  /// The window's input.
  PlanNodePtr feed;
};

/// ORDER BY with LIMIT, which has to see all rows.
struct Top {
  struct Order {
    Expr key;
    duckdb::OrderType direction;
    duckdb::OrderByNullType nulls;
  };
  std::vector<Order> orders;
  int64_t limit = 0;
  int64_t offset = 0;
};

struct PlanNode {
  using Operator = std::variant<Scan, Values, Extend, Filter, Unnest, UnionAll, InnerJoin, SidedJoin, Groups, Window,
                                Partitions, Top>;

  Operator op;
  std::vector<PlanNodePtr> inputs;

  /// The columns that it could give, and those of them that are never NULL.
  ColumnSet available;
  ColumnSet not_null;
  /// Columns in which no two rows are alike. Absent if none are known.
  std::optional<ColumnSet> unique;
  /// Rows that are alike in the first columns of a pair are alike in the second.
  std::vector<std::pair<ColumnSet, ColumnSet>> dependencies;
  /// The columns that lead the key of what is stored, so that rows are found by them without a scan.
  ColumnSet leading;

  // Set by Prune.

  /// The columns that are read of it.
  Columns columns;
  /// All that it computes from its inputs.
  std::vector<Expr> expressions;
  int readers = 0;

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&op);
  }
  /// All columns in which rows are alike if they are in these.
  ColumnSet DeterminedBy(ColumnSet known) const;
  /// Whether no two rows are alike in these values.
  bool IsUniqueIn(const std::vector<Expr>& values) const;
  bool KeepsRows() const { return As<Groups>() != nullptr || As<Partitions>() != nullptr; }
};

PlanNodePtr MakeNode(PlanNode::Operator op, std::vector<PlanNodePtr> inputs = {});

/// Each node once, after all that it reads.
std::vector<PlanNode*> BottomUp(PlanNode& root);

/// Leaves each node only what is needed to give `outputs`.
void Prune(PlanNode& root, const Columns& outputs);

/// The columns of the table that keeps a node's rows.
Columns KeptColumns(const PlanNode& node);

}  // namespace moulin::dynamic
