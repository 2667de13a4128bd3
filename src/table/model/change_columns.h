#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "columnar/types.h"

namespace moulin::table {

enum class Action : uint8_t { kInsert, kUpdateBefore, kUpdateAfter, kDelete };

/// The values of `_change_action`, by Action.
inline constexpr std::array<std::string_view, 4> kActionNames = {"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"};

constexpr std::string_view NameOf(Action action) { return kActionNames[static_cast<size_t>(action)]; }

/// `name` is one of kActionNames.
constexpr Action ActionNamed(std::string_view name) {
  if (name.front() == 'U') return name.back() == 'E' ? Action::kUpdateBefore : Action::kUpdateAfter;
  return name.front() == 'I' ? Action::kInsert : Action::kDelete;
}

constexpr bool Removes(Action action) { return action == Action::kUpdateBefore || action == Action::kDelete; }

/// The value of `_merge_hint` on a row that is stored as it stands, whatever the merge function.
inline constexpr std::string_view kExactHint = "exact";

// The columns that the change store, the binlog and tombstones add to a table's own. Their ids are fixed, above any
// that a table will reach and below those that Iceberg reserves.

inline constexpr int32_t kFirstMetadataId = 2'000'000'001;

const iceberg::Field& ActionField();
const iceberg::Field& TransactionField();
const iceberg::Field& OffsetField();
/// Change store only: NULL, kExactHint, or what merge_hint.h and retraction.h give.
const iceberg::Field& HintField();
/// Change store only: when the row's transaction committed, which decides whether a tombstone still counts.
const iceberg::Field& CommitTimeField();
/// Binlog only: the row's partition path, without the bucket. NULL if the table is not partitioned.
const iceberg::Field& UnitField();
/// Tombstones only: the commit time from which the delete is forgotten.
const iceberg::Field& ExpiryField();

/// Whether a table's column cannot have this name, as one of the above has it.
bool IsReservedColumn(std::string_view name);

/// `columns`, then action, transaction and offset: what `t$change` and streams show.
columnar::Fields WithChangeColumns(columnar::Fields columns);

/// `columns`, then action and hint: rows that wait for their commit.
columnar::Fields WithStagingColumns(columnar::Fields columns);

}  // namespace moulin::table
