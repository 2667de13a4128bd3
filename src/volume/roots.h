#pragma once

#include <string>
#include <vector>

#include "table/lake/lake.h"

namespace moulin::volume {

/// Whether a file or folder is at or under one of `roots`, once links and `..` are resolved, and is none of the lake's
/// own. The roots are as storage::FolderUrl spells them. False for what cannot be resolved.
bool IsUnderRoots(const table::Lake& lake, const std::vector<std::string>& roots, const std::string& url);

}  // namespace moulin::volume
