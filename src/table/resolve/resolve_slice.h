#pragma once

#include <vector>

#include "table/resolve/resolve.h"

namespace moulin::table {

inline constexpr int32_t kExactFlag = 4;
inline constexpr int32_t kRetractFlag = 8;
inline constexpr int32_t kReplacementFlag = 16;
inline constexpr int32_t kSourceFlag = 32;

/// What resolve reads for a request, and how it lays change rows out in memory.
struct ResolvePlan {
  ResolvePlan(const ResolveRequest& request, bool with_unchanged);

  /// Whether some changes leave columns unchanged. The layout then ends with the hint.
  bool has_unchanged = false;
  /// Whether new rows are put together in memory. If not, they stay in their change sources.
  bool materialize = false;
  /// Whether merging looks at any value, so that the base rows that were hit have to be read.
  bool needs_values = false;
  /// The key, the columns that the rules order by, and those requested if rows or deltas are put together.
  columnar::Fields values;
  /// `values`, then the columns below.
  columnar::Fields layout;
  /// An INT: the change source's number times kSourceFlag, plus the other flags, plus the row's action.
  size_t flags = 0;
  size_t position = 0;
  size_t txn = 0;
  size_t offset = 0;       ///< Only with deltas.
  size_t commit_time = 0;  ///< Only with a sequence field.
};

/// What the changes of some keys come to.
struct SliceResult {
  std::vector<PositionsPtr> dead;    ///< By base file.
  std::vector<PositionsPtr> picked;  ///< By change source.
  columnar::RowBuffer rows;
  columnar::RowBuffer deltas;
  columnar::RowBuffer tombstones;
};

/// All that there is of some keys.
struct SliceRows {
  /// In order, laid out as the plan says.
  columnar::RowBuffer changes;
  /// By base file, its live rows of those keys, in order: the plan's values, then the position. Only if the
  /// plan needs values.
  std::vector<columnar::RowBuffer> hits;
};

/// By base file, the live rows that have the keys of `changes`. Null if none.
std::vector<PositionsPtr> HitPositions(columnar::Engine& engine, const ResolveInput& input,
                                       const ResolveRequest& request, const columnar::RowBuffer& changes);

/// Resolves the keys of `rows`, in memory.
SliceResult ResolveSlice(columnar::Engine& engine, const ResolveInput& input, const ResolveRequest& request,
                         const ResolvePlan& plan, SliceRows rows);

}  // namespace moulin::table
