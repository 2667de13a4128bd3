#pragma once

#include <memory>

#include "connector/source.h"

namespace moulin::source {

/// Loads a volume, by listing it or as events announce its files.
std::unique_ptr<connector::ChangeSource> NewFileFeed();

}  // namespace moulin::source
