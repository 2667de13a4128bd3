#include "table/cleanup/upkeep.h"

#include "common/error.h"
#include "common/text/text.h"
#include "table/cleanup/retention.h"
#include "table/commit/fold.h"
#include "table/lake/maintenance_failures.h"
#include "table/model/change_columns.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {

void KeepUpAfterWrite(const Lake& lake, ObjectId table) {
  constexpr Backlog kLimit = {.transactions = 100, .files = 1000, .rows = 5'000'000};
  constexpr int64_t kCommitsBetweenCleanups = 64;
  auto snapshot = lake.Catalog().Snapshot();
  const TablePtr now = lake.Load(*snapshot, table);
  const Backlog backlog = BacklogOf(lake, *now);
  snapshot.reset();
  const bool too_large =
      backlog.transactions >= kLimit.transactions || backlog.files >= kLimit.files || backlog.rows >= kLimit.rows;
  if (too_large && now->settings.optimizing_enabled) {
    AttemptMaintenance(lake, table, kFoldMaintenance, [&] { Fold(lake, table, false); });
  }
  if (now->record.last_txn.value % kCommitsBetweenCleanups != 0) return;
  AttemptMaintenance(lake, table, kCleanupMaintenance, [&] {
    NewFiles files(lake);
    ChangeTable(lake, files, table,
                [](PendingCommit& commit, catalog::Reader& newest) { ExpireInCommit(commit, newest); });
  });
  AttemptMaintenance(lake, ObjectId(), kDeletionMaintenance, [&] { DeleteGarbage(lake); });
}

}  // namespace moulin::table
