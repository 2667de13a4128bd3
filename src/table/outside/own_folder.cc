#include "table/outside/own_folder.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "iceberg/puffin/statistics.h"
#include "storage/url.h"

namespace moulin::table {
namespace {

/// A store's location is `DATABASE/TABLE/STORE`.
std::string DatabaseFolderOf(const std::string& location) {
  return location.substr(0, location.rfind('/', location.rfind('/') - 1));
}

/// Other engines write nothing above a table's folder, so links there are the operator's.
bool LeavesByLink(const Lake& lake, const std::string& url, const std::string& location) {
  if (storage::IsBucketUrl(lake.WarehouseNow())) return false;
  const size_t recorded = storage::LocalPath(lake.Catalog().GetWarehouse().url).size();
  const auto now = [&](const std::string& old) {
    return lake.WarehouseNow() + storage::LocalPath(old).substr(recorded);
  };
  const std::string database = DatabaseFolderOf(location);
  const std::string real = storage::LocalUrl(now(database)) + location.substr(database.size());
  return !(storage::LocalUrl(now(url)) + "/").starts_with(real + "/");
}

}  // namespace

std::string DatabaseFolder(const Lake& lake, const std::string& database) {
  return DatabaseFolderOf(lake.NewTable({database, "any"}, {}).Base().location);
}

void CheckInFolder(const Lake& lake, const std::string& url, const iceberg::TableMetadata& store) {
  if (!storage::IsInFolder(url, store.location + "/") || url.ends_with('/')) {
    throw InputError("{} is outside the table's folder, {}; write the table's files there", url, store.location);
  }
  if (LeavesByLink(lake, url, store.location)) {
    throw InputError("a link leads {} outside the table's folder; put the file itself there", url);
  }
}

void CheckNewStatistics(const Lake& lake, const iceberg::TableMetadata& seen, const iceberg::TableMetadata& proposed) {
  const std::vector<std::string> known = iceberg::StatisticsPaths(seen);
  for (const std::string& url : iceberg::StatisticsPaths(proposed)) {
    if (std::ranges::count(known, url) == 0) CheckInFolder(lake, url, proposed);
  }
}

void CheckFolderIsFree(const Lake& lake, catalog::Reader& snapshot, const Table& table) {
  const std::string& location = table.Base().location;
  const auto is_its = [&](const catalog::GarbageRecord& garbage) {
    return garbage.url.ends_with('/') && storage::IsInFolder(location + "/", garbage.url);
  };
  if (snapshot.FindTable(table.record.id) || snapshot.FindObject(table.record.id) ||
      LeavesByLink(lake, location, location) ||
      std::ranges::any_of(snapshot.DueGarbage(INT64_MAX, INT64_MAX), is_its)) {
    throw InputError("the location {} is taken; stage the table again, and keep the location that it is given",
                     location);
  }
}

void CheckNamesNoFolder(const std::string& property) {
  constexpr std::array kNames = {"write.data.path", "write.metadata.path", "write.folder-storage.path",
                                 "write.object-storage.path", "write.location-provider.impl"};
  if (std::ranges::count(kNames, property) == 0) return;
  throw InputError("Moulin chooses where a table's files are kept; leave out the property {}", property);
}

}  // namespace moulin::table
