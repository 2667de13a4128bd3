#include "storage/stores/relocated_store.h"

#include "storage/url.h"

namespace moulin::storage {
namespace {

/// Other engines spell a local file with one slash, or with no scheme.
std::string Plain(const std::string& url) { return url.starts_with("file:") ? LocalPath(url) : url; }

}  // namespace

std::string RelocatedStore::Actual(const std::string& url) const {
  const std::string plain = Plain(url);
  const std::string folder = Plain(recorded_);
  return (plain + "/").starts_with(folder + "/") ? actual_ + plain.substr(folder.size()) : url;
}

void RelocatedStore::Sync(const std::vector<std::string>& urls) {
  std::vector<std::string> actual = urls;
  for (std::string& url : actual) url = Actual(url);
  store_.Sync(actual);
}

std::optional<ObjectInfo> RelocatedStore::Stat(const std::string& url) {
  std::optional<ObjectInfo> found = store_.Stat(Actual(url));
  if (found) found->url = url;
  return found;
}

std::vector<ObjectInfo> RelocatedStore::List(const std::string& folder, bool recursive) {
  const std::string actual = Actual(folder);
  std::vector<ObjectInfo> found = store_.List(actual, recursive);
  for (ObjectInfo& object : found) object.url.replace(0, actual.size(), folder);
  return found;
}

bool RelocatedStore::DeleteVersion(const ObjectInfo& object) {
  ObjectInfo actual = object;
  actual.url = Actual(object.url);
  return store_.DeleteVersion(actual);
}

}  // namespace moulin::storage
