#include "table/outside/served.h"

#include "table/commit/fold.h"

namespace moulin::table {

TablePtr FreshTable(const Lake& lake, catalog::Reader& snapshot, const catalog::TableRecord& record) {
  TablePtr table = lake.Load(record);
  if (!table->HasPendingChanges()) return table;
  if (const Millis staleness = table->settings.rest_staleness; staleness > 0) {
    const auto first = snapshot.Transactions(record.id, record.watermark, record.watermark.Next());
    if (!first.empty() && std::abs(lake.Now() - first.front().committed_at) < staleness) return table;
  }
  return Fold(lake, record.id);
}

std::string IncomingFolder(const iceberg::TableMetadata& store) { return store.location + "/incoming/"; }

Properties ServedProperties(const Table& table, Store store) {
  if (store == Store::kBinlog) return {};
  std::string incoming = IncomingFolder(*table.Metadata(store));
  incoming.pop_back();
  // Iceberg's four tries are few beside a table that commits every second.
  Properties properties = {{"write.metadata.path", incoming}, {"commit.retry.num-retries", "10"}};
  if (table.definition.HasKey()) properties.emplace("write.data.path", incoming);
  if (store == Store::kBase && (table.definition.HasKey() || table.HasBinlog())) {
    // Position deletes say which rows changed. Rewritten files have to be compared to find that out.
    for (const char* name : {"write.delete.mode", "write.update.mode", "write.merge.mode"}) {
      properties.emplace(name, "merge-on-read");
    }
  }
  return properties;
}

}  // namespace moulin::table
