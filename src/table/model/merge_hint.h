#pragma once

// The value of `_merge_hint` on a change row whose source left out values that did not change. The row is NULL in
// those columns, and the stored values stay, whatever the merge function.

#include <set>
#include <string>
#include <string_view>

#include "common/ids.h"

namespace moulin::table {

/// Such as "unchanged:3,7".
std::string UnchangedHint(const std::set<FieldId>& columns);

/// None for any other hint.
std::set<FieldId> UnchangedColumns(std::string_view hint);

}  // namespace moulin::table
