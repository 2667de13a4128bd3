#include "optimize/tasks/vacuum.h"

#include "load/ledger/ledger.h"
#include "load/table_state.h"
#include "stream/retention.h"
#include "table/cleanup/orphans.h"

namespace moulin::optimize {
namespace {

/// True for one caller a day, or for a few at the same moment.
bool TakeDailyRun(const table::Lake& lake, const std::string& kind) {
  const std::vector<catalog::StateRecord> last = lake.Catalog().Snapshot()->States(kind);
  if (!last.empty() && std::abs(lake.Now() - last.front().at) < kDay) return false;
  lake.Catalog().Commit([&](catalog::Writer& writer) { writer.PutState(kind, {"last", lake.Now(), "{}"}); });
  return true;
}

void TrimAndExpire(const table::Lake& lake, ObjectId table, const table::ExpiryRequest& request) {
  stream::TrimBinlog(lake, table);
  table::NewFiles files(lake);
  ChangeTable(lake, files, table, [&](table::PendingCommit& commit, catalog::Reader& snapshot) {
    ExpireInCommit(commit, snapshot, request);
  });
}

}  // namespace

void Vacuum(const table::Lake& lake, ObjectId table, const table::ExpiryRequest& request) {
  TrimAndExpire(lake, table, request);
  load::PruneLedger(lake, table);
}

void VacuumAfterWrite(const table::Lake& lake, ObjectId table) {
  TrimAndExpire(lake, table, {});
  if (TakeDailyRun(lake, load::StateKind(table, "writer-pruning"))) load::PruneLedger(lake, table);
}

int64_t CleanOrphans(const table::Lake& lake, ObjectId table) {
  const table::TablePtr loaded = lake.Load(*lake.Catalog().Snapshot(), table);
  if (!loaded->settings.orphans_enabled || !loaded->settings.cleanup_enabled) return 0;
  const std::vector<std::string> suspects = FindOrphans(lake, *loaded);
  DiscardIfOrphans(lake, suspects);
  return std::ssize(suspects);
}

int64_t CleanAbandonedTables(const table::Lake& lake, bool asked) {
  if (!asked && !TakeDailyRun(lake, "warehouse-sweep")) return 0;
  for (const catalog::ObjectRecord& database : lake.Catalog().Snapshot()->Objects(catalog::ObjectKind::kDatabase)) {
    if (!lake.Catalog().Snapshot()->LoadsBefore(database.id, lake.Now()).empty()) load::PruneLedger(lake, database.id);
  }
  const std::vector<std::string> suspects = FindAbandonedFiles(lake, lake.Time().Sure() - table::Settings().orphan_age);
  DiscardIfOrphans(lake, suspects);
  return std::ssize(suspects);
}

}  // namespace moulin::optimize
