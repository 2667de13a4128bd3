#pragma once

#include <set>
#include <string>

#include "table/erase/erased_rows.h"

namespace moulin::erase {

/// The partitions that only erased rows were in, among those for which a stream keeps an offset under their values.
std::set<std::string> EmptiedUnits(const table::Lake& lake, catalog::Reader& snapshot, const table::ErasedRows& rows);

/// Drops those offsets from the table's streams.
void ForgetUnits(catalog::Writer& writer, ObjectId table, const std::set<std::string>& units);

}  // namespace moulin::erase
