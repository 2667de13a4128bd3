#pragma once

// This header includes DuckDB, so only source files include it.

#include <duckdb.hpp>
#include <duckdb/planner/filter/optional_filter.hpp>

#include "columnar/rows/pruning.h"
#include "columnar/rows/row_buffer.h"

namespace moulin::columnar {

/// Passes the rows in which a column has one of many values, and a few others. A scan with it reads only the files and
/// pages whose bounds hold one of them, and decodes other columns only for the rows that pass. Safe on any thread.
class ValueFilter final : public duckdb::OptionalFilter {
 public:
  /// Hands each batch of the values to its argument, as a vector of the column's type and a count.
  using Feed = std::function<void(const std::function<void(duckdb::Vector&, size_t)>&)>;

  /// For `count` values, which may repeat. A NULL among them counts only `with_null`. Null if they are too many to
  /// rule anything out, or if the type is nested.
  static std::shared_ptr<const ValueFilter> Of(const Engine& engine, const iceberg::Type& type, int64_t count,
                                               bool with_null, const Feed& feed);

  struct Sought;
  explicit ValueFilter(std::shared_ptr<const Sought> sought);

  const ValueSet& Values() const;

  duckdb::unique_ptr<duckdb::TableFilter> Copy() const override;
  duckdb::idx_t FilterSelection(duckdb::SelectionVector& passing, duckdb::Vector& values,
                                duckdb::UnifiedVectorFormat& format, duckdb::TableFilterState& state,
                                duckdb::idx_t count, duckdb::idx_t& passed) const override;

 private:
  std::shared_ptr<const Sought> sought_;
};

/// Filters by column, which keep themselves alive.
using ValueFilters = std::map<FieldId, std::shared_ptr<const ValueFilter>>;

/// Filters that all of `rows` pass, on some of their first `width` columns.
ValueFilters FiltersFor(const Engine& engine, const RowBuffer& rows, size_t width);

/// As a projection takes them.
decltype(Projection::filters) Borrowed(const ValueFilters& filters);

}  // namespace moulin::columnar
