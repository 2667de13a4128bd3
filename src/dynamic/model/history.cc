#include "dynamic/model/history.h"

#include "catalog/json_encoding.h"

namespace moulin::dynamic {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RefreshRecord, started_at, duration, is_incremental, reason,
                                                rows_removed, rows_added, txn, sources, error)

namespace {

constexpr const char* kRefreshEvent = "refresh";
constexpr int64_t kRefreshesKept = 1000;

}  // namespace

void AddRefresh(catalog::Writer& writer, const DynamicTable& table, const RefreshRecord& refresh) {
  writer.AddEvent(
      {.table = table.record.id, .kind = kRefreshEvent, .at = refresh.started_at, .body = catalog::ToJson(refresh)});
  constexpr int64_t kTrimEvery = 64;
  if (table.record.version % kTrimEvery == 0) writer.KeepLastEvents(kRefreshEvent, table.record.id, kRefreshesKept);
}

void ForgetRefreshes(catalog::Writer& writer, ObjectId dynamic_table) {
  writer.KeepLastEvents(kRefreshEvent, dynamic_table, 0);
}

std::vector<RefreshRecord> RefreshesOf(catalog::Reader& snapshot, const DynamicTable& table) {
  std::vector<RefreshRecord> refreshes;
  for (const catalog::EventRecord& event : snapshot.LastEvents(kRefreshEvent, table.record.id, kRefreshesKept)) {
    refreshes.push_back(catalog::FromJson<RefreshRecord>(event.body, "a refresh of " + table.Name()));
  }
  return refreshes;
}

Properties VersionsOf(const RefreshProgress& progress) {
  Properties versions;
  for (const SourceMark& source : progress.sources)
    versions[source.name.ToString()] = std::to_string(source.version.txn.value);
  return versions;
}

}  // namespace moulin::dynamic
