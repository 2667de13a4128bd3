#pragma once

#include <string>

namespace moulin::storage {

/// Whether `url` is in `folder`, which ends in a slash, by its spelling alone. Java writes `file:/a` for `file:///a`.
bool IsInFolder(const std::string& url, const std::string& folder);

}  // namespace moulin::storage
