#include "columnar/rows/pruning.h"

#include <cmath>
#include <duckdb.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/filter/dynamic_filter.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>
#include <duckdb/planner/filter/list.hpp>

#include "columnar/rows/value_filter.h"

namespace moulin::columnar {
namespace {

using duckdb::ExpressionType;
using duckdb::TableFilterType;
using iceberg::IsNull;
using iceberg::Literal;
using Range = ValueSet::Range;

std::optional<Range> Overlap(const Range& a, const Range& b) {
  const bool a_ends_first = IsNull(b.upper) || (!IsNull(a.upper) && iceberg::Compare(a.upper, b.upper) < 0);
  const Literal& lower = iceberg::Compare(a.lower, b.lower) > 0 ? a.lower : b.lower;
  const Literal& upper = a_ends_first ? a.upper : b.upper;
  if (!IsNull(upper) && iceberg::Compare(lower, upper) > 0) return std::nullopt;
  return Range{lower, upper};
}

bool IsPoint(const Range& range) { return !IsNull(range.lower) && range.lower == range.upper; }

ValueSet Intersect(const ValueSet& a, const ValueSet& b) {
  ValueSet both{.ranges = {}, .null = a.null && b.null, .points = a.points ? a.points : b.points};
  for (const Range& x : a.ranges) {
    for (const Range& y : b.ranges) {
      if (auto overlap = Overlap(x, y)) both.ranges.push_back(std::move(*overlap));
    }
  }
  return both;
}

Range RangeOf(ExpressionType comparison, const iceberg::Type& type, const duckdb::Value& constant) {
  if (constant.IsNull() || constant.type() != ToDuckDb(type)) return {};
  Range range{ToLiteral(type, constant), ToLiteral(type, constant)};
  // SQL's two zeros are equal, and Iceberg's are not.
  if (range.lower == Literal(0.0)) range = {-0.0, 0.0};
  const auto step = [](Literal& bound, int64_t by) {
    auto* integer = std::get_if<int64_t>(&bound);
    if (integer != nullptr && *integer != (by > 0 ? INT64_MAX : INT64_MIN)) *integer += by;
  };
  switch (comparison) {
    case ExpressionType::COMPARE_EQUAL:
      return range;
    case ExpressionType::COMPARE_GREATERTHAN:
      step(range.lower, 1);
      [[fallthrough]];
    case ExpressionType::COMPARE_GREATERTHANOREQUALTO:
      return {range.lower, {}};
    case ExpressionType::COMPARE_LESSTHAN:
      step(range.upper, -1);
      [[fallthrough]];
    case ExpressionType::COMPARE_LESSTHANOREQUALTO:
      return {{}, range.upper};
    default:
      return {};
  }
}

/// Whether some value in `range` has this partition value.
bool Reaches(const Range& range, const iceberg::Transform& transform, const iceberg::Type& type, const Literal& value) {
  if (transform.kind == iceberg::TransformKind::kBucket) {
    return !IsPoint(range) || iceberg::Apply(transform, type, range.lower) == value;
  }
  // The other transforms keep order, but near the ends of a type they may wrap around.
  const auto near_an_end = [&](const Literal& number) {
    const auto* integer = std::get_if<int64_t>(&number);
    const bool narrow = type.id == iceberg::TypeId::kInt || type.id == iceberg::TypeId::kDate;
    const int64_t limit = narrow ? INT32_MAX - transform.parameter : INT64_MAX / 2;
    return integer != nullptr && (*integer >= limit || *integer <= -limit);
  };
  if (near_an_end(value)) return true;
  const auto apply = [&](const Literal& bound) {
    return near_an_end(bound) ? Literal() : iceberg::Apply(transform, type, bound);
  };
  return Overlap({apply(range.lower), apply(range.upper)}, {value, value}).has_value();
}

}  // namespace

bool IsNullTest(const duckdb::Expression& expression) {
  const ExpressionType type = expression.GetExpressionType();
  if (type != ExpressionType::OPERATOR_IS_NULL && type != ExpressionType::OPERATOR_IS_NOT_NULL) return false;
  const ExpressionType tested =
      expression.Cast<duckdb::BoundOperatorExpression>().children.front()->GetExpressionType();
  return tested == ExpressionType::BOUND_COLUMN_REF || tested == ExpressionType::BOUND_REF;
}

bool ValueSet::Meets(const ValueSet& other) const {
  if (null && other.null) return true;
  if (points) {
    const auto before = [](const Literal& a, const Literal& b) { return iceberg::Compare(a, b) < 0; };
    return std::ranges::any_of(other.ranges, [&](const Range& range) {
      const auto point = std::ranges::lower_bound(*points, range.lower, before);
      return point != points->end() && (IsNull(range.upper) || !before(range.upper, *point));
    });
  }
  return std::ranges::any_of(ranges, [&](const Range& a) {
    return std::ranges::any_of(other.ranges, [&](const Range& b) { return Overlap(a, b).has_value(); });
  });
}

ValueSet ValuesPassing(const duckdb::TableFilter& filter, const iceberg::Type& type) {
  ValueSet values;
  switch (filter.filter_type) {
    case TableFilterType::CONSTANT_COMPARISON: {
      const auto& comparison = filter.Cast<duckdb::ConstantFilter>();
      return {{RangeOf(comparison.comparison_type, type, comparison.constant)}, false};
    }
    case TableFilterType::IN_FILTER:
      values = {.ranges = {}, .null = false};
      for (const duckdb::Value& value : filter.Cast<duckdb::InFilter>().values) {
        values.ranges.push_back(RangeOf(ExpressionType::COMPARE_EQUAL, type, value));
      }
      return values;
    case TableFilterType::IS_NULL:
      return {.ranges = {}};
    case TableFilterType::IS_NOT_NULL:
      return {.null = false};
    case TableFilterType::EXPRESSION_FILTER: {
      const duckdb::Expression& test = *filter.Cast<duckdb::ExpressionFilter>().expr;
      if (!IsNullTest(test)) return values;
      return test.GetExpressionType() == ExpressionType::OPERATOR_IS_NULL ? ValueSet{.ranges = {}}
                                                                          : ValueSet{.null = false};
    }
    case TableFilterType::CONJUNCTION_AND:
      for (const auto& child : filter.Cast<duckdb::ConjunctionAndFilter>().child_filters) {
        values = Intersect(values, ValuesPassing(*child, type));
      }
      return values;
    case TableFilterType::CONJUNCTION_OR:
      values = {.ranges = {}, .null = false};
      for (const auto& child : filter.Cast<duckdb::ConjunctionOrFilter>().child_filters) {
        const ValueSet more = ValuesPassing(*child, type);
        values.ranges.insert(values.ranges.end(), more.ranges.begin(), more.ranges.end());
        values.null |= more.null;
      }
      return values;
    case TableFilterType::OPTIONAL_FILTER: {
      if (const auto* sought = dynamic_cast<const ValueFilter*>(&filter)) return sought->Values();
      const auto& child = filter.Cast<duckdb::OptionalFilter>().child_filter;
      return child ? ValuesPassing(*child, type) : values;
    }
    case TableFilterType::DYNAMIC_FILTER: {
      const auto& shared = filter.Cast<duckdb::DynamicFilter>().filter_data;
      if (!shared) return values;
      const std::scoped_lock lock(shared->lock);
      return shared->initialized ? ValuesPassing(*shared->filter, type) : values;
    }
    default:
      return values;
  }
}

ValueSet ValuesIn(const iceberg::DataFile& file, const iceberg::Field& column) {
  const auto found = file.metrics.find(column.id);
  if (found == file.metrics.end()) return {};
  const iceberg::ColumnMetrics& metrics = found->second;
  if (metrics.null_count == file.record_count) return {.ranges = {}};
  Range range;
  if (metrics.lower_bound) range.lower = iceberg::FromBytes(column.type, *metrics.lower_bound);
  // In SQL NaN is the greatest number, and the bounds leave it out.
  const bool may_have_nan = column.type.IsFloating() && metrics.nan_count != 0;
  if (metrics.upper_bound && !may_have_nan) range.upper = iceberg::FromBytes(column.type, *metrics.upper_bound);
  return {{std::move(range)}, metrics.null_count != 0};
}

FilePruner::FilePruner(const Projection& projection) {
  for (const auto& [id, filter] : projection.filters) {
    const iceberg::Field& column = projection.columns.at(IndexOf(projection.columns, id));
    if (!column.type.IsNested()) wanted_[id] = {column, ValuesPassing(*filter, column.type)};
  }
}

bool FilePruner::MayMatch(const iceberg::PartitionField& field, const Literal& value) const {
  const auto found = wanted_.find(field.source_id);
  if (found == wanted_.end() || field.transform.kind == iceberg::TransformKind::kVoid) return true;
  const Wanted& wanted = found->second;
  if (IsNull(value)) return wanted.values.null;
  return std::ranges::any_of(wanted.values.ranges, [&](const Range& range) {
    return Reaches(range, field.transform, wanted.column.type, value);
  });
}

bool FilePruner::WantsOnlyPoints(FieldId column) const {
  const auto found = wanted_.find(column);
  return found != wanted_.end() && std::ranges::all_of(found->second.values.ranges, IsPoint);
}

bool FilePruner::MayMatch(const iceberg::PartitionSpec& spec, const iceberg::DataFile& file) const {
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    if (!MayMatch(spec.fields[i], file.partition.at(i))) return false;
  }
  return std::ranges::all_of(
      wanted_, [&](const auto& entry) { return entry.second.values.Meets(ValuesIn(file, entry.second.column)); });
}

}  // namespace moulin::columnar
