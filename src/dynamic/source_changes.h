#pragma once

#include "dynamic/model/dynamic_table.h"

namespace moulin::dynamic {

/// As table::ChangesSince. The old rows take longest to find, so if other dynamic tables are at the same version of
/// the source, their columns are read too, and the result is cached for them.
std::optional<table::RowChanges> SharedChangesSince(const table::Lake& lake, catalog::Reader& snapshot,
                                                    const table::TablePtr& source, const table::RowsVersion& version,
                                                    columnar::Fields columns, int64_t most_rows);

}  // namespace moulin::dynamic
