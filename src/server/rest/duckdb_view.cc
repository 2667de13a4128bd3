#include "server/rest/duckdb_view.h"

#include <ranges>

#include "common/error.h"
#include "table/outside/served.h"
#include "table/read/table_view.h"

namespace moulin::server::rest {
namespace {

/// More than passes between the start of a statement and the answer to its load.
constexpr Millis kLongestLoad = kMinute;

/// A fold is dated by its last commit. If that came after the statement began, DuckDB would pass over the fold, and so
/// over the earlier commits in it.
Millis FirstCommitIn(const iceberg::Snapshot& fold, const iceberg::SnapshotPtr& parent, const table::Table& table,
                     catalog::Reader& snapshot) {
  const TxnId after = table::WatermarkOf(parent);
  const auto first = snapshot.Transactions(table.record.id, after, after.Next());
  if (first.empty()) return fold.timestamp;
  return std::min(fold.timestamp, std::max(first.front().committed_at, parent ? parent->timestamp + 1 : 0));
}

}  // namespace

void ShowToDuckDb(const ShownStore& view, catalog::Reader& snapshot, Millis now, iceberg::TableMetadata& metadata) {
  metadata.metadata_log.clear();
  const bool folds = view.store == table::Store::kBase && view.table->definition.HasKey();
  for (iceberg::SnapshotPtr& stored : metadata.snapshots | std::views::reverse) {
    const bool current = stored->id == metadata.current_snapshot_id;
    const bool recent = folds && stored->timestamp > now - kLongestLoad;
    if (!current && !recent) continue;
    iceberg::Snapshot shown = *stored;
    if (current) shown.schema_id = metadata.current_schema_id;
    const iceberg::SnapshotPtr parent = shown.parent_id ? metadata.SnapshotById(*shown.parent_id) : nullptr;
    if (recent && table::WatermarkOf(stored) > table::WatermarkOf(parent)) {
      shown.timestamp = FirstCommitIn(shown, parent, *view.table, snapshot);
      for (iceberg::SnapshotLogEntry& entry : metadata.snapshot_log) {
        if (entry.snapshot_id == shown.id) entry.timestamp = shown.timestamp;
      }
    }
    stored = std::make_shared<const iceberg::Snapshot>(std::move(shown));
  }
}

void MakeFolderForDuckDb(const table::Lake& lake, const iceberg::TableMetadata& store) {
  if (!store.location.starts_with("file:")) return;
  try {
    // A store makes a folder only for a file.
    const std::string url = table::IncomingFolder(store) + NewUuid();
    lake.Files().Create(url);
    lake.Files().Delete(url);
  } catch (const UnavailableError&) {
    // Reading needs no folder, and a write meets the same fault itself.
  }
}

}  // namespace moulin::server::rest
