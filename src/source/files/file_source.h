#pragma once

#include <memory>

#include "connector/source.h"

namespace moulin::pipe {

/// Loads a volume, by listing it or as events announce its files.
std::unique_ptr<Feed> NewFileFeed();

}  // namespace moulin::pipe
