#pragma once

#include <memory>
#include <string>

#include "columnar/engine/engine.h"

namespace moulin::columnar {

/// Lets DuckDB's Parquet reader read through the engine's store, which leaves one path for credentials, faults
/// and checksums.
void RegisterStoreFileSystem(Engine& engine);

/// The path under which DuckDB finds the object at `url`.
std::string DuckDbPath(const std::string& url);

}  // namespace moulin::columnar
