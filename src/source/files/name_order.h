#pragma once

#include <span>

#include "storage/object_store.h"

namespace moulin::source {

/// Sorts files by name, word by word, with numbers compared as numbers: a-500 comes before a-1000. Words of one length
/// keep the order of their bytes among themselves, so hexadecimal counters of a fixed width do too.
void SortByName(std::span<storage::ObjectInfo> files);

}  // namespace moulin::source
