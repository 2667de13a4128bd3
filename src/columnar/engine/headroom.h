#pragma once

#include <memory>

#include "columnar/engine/engine.h"

namespace moulin::columnar {

/// DuckDB, the cache and our buffers each have a share of the memory, and the shares leave none for the program itself.
/// Work that may fill them all at once holds this, which keeps DuckDB short of its share. All holders share one.
std::shared_ptr<const void> HoldHeadroom(Engine& engine);

}  // namespace moulin::columnar
