#include "optimize/tasks/table_kinds.h"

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
MaintenanceKind Optimizing(std::string kind, decltype(MaintenanceKind::due) due, decltype(MaintenanceKind::run) run) {
  return {.kind = std::move(kind),
          .due = [due = std::move(due)](
                     const Lake& lake, const Table& table,
                     const Usage& usage) { return table.settings.optimizing_enabled ? due(lake, table, usage) : ""; },
          .run = std::move(run)};
}

MaintenanceKind Compaction(std::string kind, table::Store store) {
  return Optimizing(
      std::move(kind),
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

MaintenanceKind OfMetadata(std::string kind, std::string (*due)(const Lake&, const Table&),
                           void (*run)(const Lake&, ObjectId)) {
  return Optimizing(
      std::move(kind), [due](const Lake& lake, const Table& table, const Usage& /*usage*/) { return due(lake, table); },
      [run](const Lake& lake, ObjectId table, const Usage& /*usage*/) {
        run(lake, table);
        return TaskMetrics();
      });
}

MaintenanceKind SortOrder() {
  return Optimizing(
      "sort-order",
      [](const Lake& /*lake*/, const Table& table, const Usage& usage) { return NewSortOrderDue(table, usage); },
      [](const Lake& lake, ObjectId table, const Usage& usage) {
        ChooseSortOrder(lake, table, usage);
        return TaskMetrics();
      });
}

MaintenanceKind Orphans() {
  return {.kind = "orphans",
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

MaintenanceKind DataExpiry() {
  return {.kind = "data-expiry",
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

std::vector<MaintenanceKind> TableKinds() {
  return {Compaction("change-compaction", table::Store::kChange),
          Compaction("binlog-compaction", table::Store::kBinlog),
          OfMetadata("manifests", table::ManifestRewriteDue, table::RewriteManifests),
          OfMetadata("buckets", table::MoreBucketsDue, table::GrowBuckets),
          SortOrder(),
          Orphans(),
          DataExpiry()};
}

}  // namespace moulin::optimize
