#include "volume/roots.h"

#include <algorithm>
#include <filesystem>

#include "common/error.h"
#include "storage/url.h"

namespace moulin::volume {

bool IsUnderRoots(const table::Lake& lake, const std::vector<std::string>& roots, const std::string& url) {
  // The system would stop reading the path there.
  if (url.find('\0') != std::string::npos) return false;
  std::string resolved;
  try {
    // In `absent/../link`, the first round only drops the `..`, and the second follows the link.
    resolved = storage::FolderUrl(storage::FolderUrl(url)) + "/";
  } catch (const std::filesystem::filesystem_error&) {
    return false;
  } catch (const InputError&) {
    return false;
  }
  const auto holds = [&](const std::string& root) {
    return resolved.starts_with(root.ends_with('/') ? root : root + "/");
  };
  return std::ranges::any_of(roots, holds) && !lake.Owns(resolved);
}

}  // namespace moulin::volume
