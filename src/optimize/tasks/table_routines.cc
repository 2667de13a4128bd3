#include "optimize/tasks/table_routines.h"

#include <algorithm>

#include "optimize/tasks/background.h"
#include "optimize/tasks/vacuum.h"
#include "table/cleanup/data_expiry.h"
#include "table/compaction/bucket_growth.h"
#include "table/compaction/log_compaction.h"
#include "table/compaction/manifest_rewrite.h"
#include "table/compaction/sort_order.h"

namespace moulin::optimize {
namespace {

using table::Lake;
using table::Table;
using table::Usage;

/// Optimizing, unlike cleanup, can be turned off.
Routine Optimizing(MaintenanceKind kind, decltype(Routine::due) due, decltype(Routine::run) run) {
  return {.kind = kind,
          .due = [due = std::move(due)](
                     const Lake& lake, const Table& table,
                     const Usage& usage) { return table.settings.optimizing_enabled ? due(lake, table, usage) : ""; },
          .run = std::move(run)};
}

Routine Compaction(MaintenanceKind kind, table::Store store) {
  return Optimizing(
      kind,
      [store](const Lake& lake, const Table& table, const Usage& /*usage*/) {
        return LogCompactionDue(lake, table, store);
      },
      [store](const Lake& lake, ObjectId table, const Usage& /*usage*/) {
        table::FileChanges changes;
        InBackground([&] { changes = CompactLog(lake, table, store); });
        TaskMetrics done{std::ssize(changes.removed), std::ssize(changes.added)};
        for (const iceberg::DataFile& file : changes.added) done.bytes_added += file.size;
        return done;
      });
}

Routine OfMetadata(MaintenanceKind kind, std::string (*due)(const Lake&, const Table&),
                   void (*run)(const Lake&, ObjectId)) {
  return Optimizing(
      kind, [due](const Lake& lake, const Table& table, const Usage& /*usage*/) { return due(lake, table); },
      [run](const Lake& lake, ObjectId table, const Usage& /*usage*/) {
        run(lake, table);
        return TaskMetrics();
      });
}

Routine SortOrder() {
  return Optimizing(
      kSortOrder,
      [](const Lake& /*lake*/, const Table& table, const Usage& usage) { return NewSortOrderDue(table, usage); },
      [](const Lake& lake, ObjectId table, const Usage& usage) {
        ChooseSortOrder(lake, table, usage);
        return TaskMetrics();
      });
}

Routine Orphans() {
  return {.kind = kOrphans,
          .every =
              [](const table::Settings& settings) {
                const bool enabled = settings.orphans_enabled && settings.cleanup_enabled;
                return enabled ? std::clamp(settings.orphan_age / 2, 5 * kSecond, kDay) : 0;
              },
          .run =
              [](const Lake& lake, ObjectId table, const Usage& /*usage*/) {
                return TaskMetrics{CleanOrphans(lake, table) + CleanAbandonedTables(lake, false)};
              }};
}

Routine DataExpiry() {
  return {.kind = kDataExpiry,
          .every =
              [](const table::Settings& settings) {
                return settings.data_expiry_enabled ? std::clamp(settings.data_retention / 10, kSecond, kHour) : 0;
              },
          .run =
              [](const Lake& lake, ObjectId table, const Usage& /*usage*/) {
                ExpireData(lake, table);
                return TaskMetrics();
              }};
}

}  // namespace

std::vector<Routine> TableRoutines() {
  return {Compaction(kChangeCompaction, table::Store::kChange),
          Compaction(kBinlogCompaction, table::Store::kBinlog),
          OfMetadata(kManifests, table::ManifestRewriteDue, table::RewriteManifests),
          OfMetadata(kBuckets, table::MoreBucketsDue, table::GrowBuckets),
          SortOrder(),
          Orphans(),
          DataExpiry()};
}

}  // namespace moulin::optimize
