#pragma once

#include <functional>

namespace moulin::storage {

/// Says whether the work has been cancelled. Called on any thread.
using Stop = std::function<bool()>;

}  // namespace moulin::storage
