#pragma once

// DuckDB's bound expressions as values, over columns that have one id throughout a plan.

#include <duckdb.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace moulin::dynamic {

using ColumnId = size_t;
using ColumnSet = std::set<ColumnId>;

struct Column {
  ColumnId id = 0;
  duckdb::LogicalType type;
};
using Columns = std::vector<Column>;

/// The column of a change that says whether its row came, with 1, or went, with -1.
const Column& Sign();

/// Gives out the ids of one plan.
class ColumnMaker {
 public:
  Column New(duckdb::LogicalType type) { return {++last_, std::move(type)}; }

 private:
  ColumnId last_ = 0;
};

bool Has(const Columns& columns, ColumnId id);
ColumnSet IdsOf(const Columns& columns);

using Expr = std::shared_ptr<const duckdb::Expression>;
using OwnedExpr = duckdb::unique_ptr<duckdb::Expression>;

/// A column, and what fills it.
struct Named {
  Column column;
  Expr value;
};

/// Each filled with itself.
std::vector<Named> AsTheyAre(const Columns& columns);
Columns ColumnsOf(const std::vector<Named>& named);

Expr Share(OwnedExpr expression);
Expr Ref(const Column& column);
std::vector<Expr> RefsTo(const Columns& columns);
Expr Constant(duckdb::Value value);
Expr Compare(duckdb::ExpressionType comparison, const Expr& left, const Expr& right);
Expr IsPositive(const Expr& number);
/// NULL where there is no `otherwise`.
Expr If(const Expr& condition, const Expr& then, const Expr& otherwise = nullptr);
Expr Coalesce(const Expr& value, const Expr& if_null);
/// True if there are none.
Expr AllOf(const std::vector<Expr>& conditions);
std::vector<Expr> ConjunctsOf(const Expr& condition);

Expr Cast(duckdb::ClientContext& context, const Expr& value, const duckdb::LogicalType& type);
Expr Call(duckdb::ClientContext& context, const std::string& function, const std::vector<Expr>& arguments);
Expr CallAggregate(duckdb::ClientContext& context, const std::string& function, const std::vector<Expr>& arguments,
                   const Expr& filter = nullptr);

/// The column, if that is all that the expression is.
std::optional<Column> PlainColumn(const Expr& expression);
/// Those of them that are columns.
ColumnSet PlainColumns(const std::vector<Expr>& expressions);
/// The columns that it reads.
Columns ColumnsIn(const Expr& expression);
/// Whether values of the type can be equal and yet give other results, as 0.0 and -0.0, or a month and 30 days.
bool HasLookalikes(const duckdb::LogicalType& type);
/// Whether it gives equal values for rows that are equal in the columns that it reads.
bool KeepsEquality(const Expr& expression);
/// Whether it reads some column, and only these.
bool ReadsOnly(const Expr& expression, const ColumnSet& columns);

/// A copy with each reference to a column replaced by what `replace` makes of it.
OwnedExpr Rewritten(const duckdb::Expression& expression,
                    const std::function<OwnedExpr(const duckdb::ColumnBinding&, const duckdb::LogicalType&)>& replace);
/// With these columns replaced by what fills them.
Expr Substituted(const Expr& expression, const std::vector<Named>& columns);

/// A condition by which the rows of two inputs find each other.
struct Equality {
  Expr from;
  Expr to;
  bool null_matches = false;
};

/// Those of `conditions` that equate something of the columns `from` with something of the columns `to`.
std::vector<Equality> EqualitiesOf(const std::vector<Expr>& conditions, const ColumnSet& from, const ColumnSet& to);
/// The `to` of each.
std::vector<Expr> TargetsOf(const std::vector<Equality>& equalities);

}  // namespace moulin::dynamic
