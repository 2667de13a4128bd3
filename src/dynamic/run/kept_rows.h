#pragma once

// The nodes that keep their rows in tables: groups, and the partitions of windows.

#include "dynamic/run/changes.h"

namespace moulin::dynamic {

/// All rows to keep, from the node's input, in the order in which they are best stored.
Rows AllKeptRows(Algebra& algebra, Lookup& lookup, const Node& node);

/// The signed rows that bring `store` up to the change of the node's input. Some may cancel each other.
Held ChangeOfKeptRows(Algebra& algebra, Lookup& lookup, Changes& changes, const Node& node, const Store& store);

}  // namespace moulin::dynamic
