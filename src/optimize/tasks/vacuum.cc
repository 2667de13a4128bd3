#include "optimize/tasks/vacuum.h"

#include "load/ledger/ledger.h"
#include "stream/retention.h"
#include "table/cleanup/orphans.h"

namespace moulin::optimize {

void Vacuum(const table::Lake& lake, ObjectId table, const table::ExpiryRequest& request) {
  stream::TrimBinlog(lake, table);
  table::NewFiles files(lake);
  ChangeTable(lake, files, table, [&](table::PendingCommit& commit, catalog::Reader& snapshot) {
    ExpireInCommit(commit, snapshot, request);
  });
  load::PruneLedger(lake, table);
}

int64_t CleanOrphans(const table::Lake& lake, ObjectId table) {
  const table::TablePtr loaded = lake.Load(*lake.Catalog().Snapshot(), table);
  if (!loaded->settings.orphans_enabled || !loaded->settings.cleanup_enabled) return 0;
  const std::vector<std::string> suspects = FindOrphans(lake, *loaded);
  DiscardIfOrphans(lake, suspects);
  return std::ssize(suspects);
}

int64_t CleanAbandonedTables(const table::Lake& lake, bool asked) {
  constexpr const char* kSweep = "warehouse-sweep";
  if (!asked) {
    const std::vector<catalog::StateRecord> last = lake.Catalog().Snapshot()->States(kSweep);
    if (!last.empty() && lake.Now() - last.front().at < kDay) return 0;
    lake.Catalog().Commit([&](catalog::Writer& writer) { writer.PutState(kSweep, {"last", lake.Now(), "{}"}); });
  }
  const std::vector<std::string> suspects = FindAbandonedFiles(lake, lake.Now() - table::Settings().orphan_age);
  DiscardIfOrphans(lake, suspects);
  return std::ssize(suspects);
}

}  // namespace moulin::optimize
