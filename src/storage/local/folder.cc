#include "storage/local/folder.h"

#include "storage/local/local_store.h"

namespace moulin::storage {

bool IsInFolder(const std::string& url, const std::string& folder) {
  const auto plain = [](const std::string& text) { return text.starts_with("file:") ? LocalPath(text) : text; };
  const std::string path = plain(url);
  const std::string start = plain(folder);
  return path.starts_with(start) && (path + "/").find("/../", start.size() - 1) == std::string::npos &&
         path.find('\0') == std::string::npos;
}

}  // namespace moulin::storage
