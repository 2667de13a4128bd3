#include "sql/system_tables/optimizing_tables.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "compute/servers.h"
#include "optimize/plan/reasons.h"
#include "optimize/service/scheduler.h"

namespace moulin::sql {
namespace {

using optimize::Task;

optimize::Status StatusOf(table::Transaction& transaction, const std::vector<compute::ServerInfo>& servers) {
  std::vector<std::string> ids;
  ids.reserve(servers.size());
  for (const compute::ServerInfo& server : servers) ids.push_back(server.id);
  return optimize::PublishedStatus(transaction.Snapshot(), ids);
}

optimize::Status StatusOf(table::Transaction& transaction) {
  return StatusOf(transaction, compute::LiveServers(transaction.GetLake()));
}

struct Standing {
  std::string status;
  std::string reason;
  std::string error;
};

Standing StandingOf(const table::Table& table, const table::Backlog& backlog, const optimize::Status& published,
                    const std::vector<compute::ServerInfo>& servers) {
  const Task* first = nullptr;
  const auto rank = [](const Task& task) {
    return std::tuple(task.attempt > 1, !task.optimizer.empty(), task.Merges());
  };
  for (const Task& task : published.tasks) {
    if (task.table == table.record.id && (first == nullptr || rank(task) > rank(*first))) first = &task;
  }
  if (first != nullptr && first->attempt > 1) {
    return {"failed",
            Formatted("Its {} task has failed {}, and is tried again.", NameOf(first->kind),
                      Counted(first->attempt - 1, "time")),
            first->outcome.error};
  }
  if (first != nullptr) return {first->optimizer.empty() ? "queued" : "running", first->reason};
  const auto note = published.notes.find(table.record.id);
  if (note != published.notes.end()) {
    return {note->second.error.empty() ? "waiting" : "failed", note->second.reason, note->second.error};
  }
  if (!table.settings.optimizing_enabled)
    return {"disabled", "It is left alone because self-optimizing.enabled is false."};
  const std::string& group = table.settings.optimizing_group;
  const auto serves = [&](const auto& server) {
    return server.cluster.empty() || EqualsIgnoreCase(server.cluster, group);
  };
  if (std::ranges::none_of(servers, serves))
    return {"waiting", Formatted("It waits because no moulin serve is running for the cluster {}.", group)};
  if (backlog.transactions > 0) return {"waiting", optimize::FoldReason(table.settings, backlog)};
  return {"idle", "Nothing is due."};
}

struct FileCounts {
  int64_t data = 0;
  int64_t small = 0;
  int64_t deletes = 0;
  int64_t bytes = 0;
  int64_t rows = 0;
  int64_t dead = 0;
  table::Backlog backlog;
};

FileCounts FilesOf(const table::Lake& lake, const table::Table& table) {
  const std::string list = table::ManifestListOf(table.Base().CurrentSnapshot());
  FileCounts files{.backlog = BacklogOf(lake, table)};
  for (const table::FilePtr& file : LiveFiles(lake, list)) {
    ++files.data;
    files.small += file->size < table.settings.target_size / 8 ? 1 : 0;
    files.bytes += file->size;
    files.rows += file->record_count;
  }
  for (const table::FilePtr& file : LiveFiles(lake, list, iceberg::ManifestContent::kDeletes)) {
    ++files.deletes;
    files.dead += file->record_count;
  }
  return files;
}

std::string FilteredColumns(const table::Usage& usage, const table::Table& table) {
  std::vector<std::string> names;
  for (const auto& [id, count] : usage.filters) {
    if (const iceberg::Field* column = iceberg::FindField(table.definition.columns, id)) names.push_back(column->name);
  }
  return Join(names, ", ");
}

}  // namespace

Listing TableOptimizing(table::Transaction& transaction) {
  const table::Lake& lake = transaction.GetLake();
  const std::vector<compute::ServerInfo> servers = compute::LiveServers(lake);
  optimize::Status published = StatusOf(transaction, servers);
  Listing listing(
      "db_name text, table_name text, status text, reason text, optimizer_group text, data_files long, small_files "
      "long, "
      "delete_files long, data_bytes long, stored_rows long, dead_rows long, pending_transactions long, pending_rows "
      "long, "
      "pending_files long, scans_last_hour long, quota real, quota_used real, last_error text");
  for (const catalog::TableRecord& record : transaction.Snapshot().Tables()) {
    if (record.IsHidden()) continue;
    try {
      const table::TablePtr table = lake.Load(record);
      const FileCounts files = FilesOf(lake, *table);
      const Standing standing = StandingOf(*table, files.backlog, published, servers);
      listing.Add({record.name.db, record.name.name, standing.status, standing.reason, table->settings.optimizing_group,
                   files.data, files.small, files.deletes, files.bytes, files.rows, files.dead,
                   files.backlog.transactions, files.backlog.rows, files.backlog.files,
                   table::UsageOf(transaction.Snapshot(), record.id, lake.Now() - kHour).scans,
                   table->settings.optimizing_quota, published.use[record.id], TextOrNull(standing.error)});
    } catch (const CorruptError& error) {
      std::vector<Item> row = {record.name.db, record.name.name, "failed", "The table cannot be read."};
      row.resize(listing.Columns().size() - 1, std::nullopt);
      row.emplace_back(error.what());
      listing.Add(row);
    }
  }
  return listing;
}

Listing TableMetrics(table::Transaction& transaction) {
  constexpr int64_t kMostOfAKind = 20'000;
  std::vector<catalog::EventRecord> events;
  for (const char* kind : {table::kCommitEvent, table::kScanEvent, table::kOutsideWriteEvent}) {
    std::ranges::move(transaction.Snapshot().LastEvents(kind, std::nullopt, kMostOfAKind), std::back_inserter(events));
  }
  std::ranges::sort(events, std::greater(), &catalog::EventRecord::id);
  std::map<ObjectId, catalog::Name> names;
  for (const catalog::TableRecord& record : transaction.Snapshot().Tables()) names[record.id] = record.name;
  Listing listing(
      "db_name text, table_name text, event_time time, kind text, source text, scans long, files long, bytes long, "
      "row_count long, pending_transactions long, merge_ms real, filtered_columns text");
  for (const catalog::EventRecord& event : events) {
    const auto name = names.find(event.table);
    if (name == names.end()) continue;
    const table::Report report = table::Report::From(event);
    std::string columns;
    try {
      if (!report.usage.filters.empty()) columns = FilteredColumns(report.usage, *transaction.GetTable(name->second));
    } catch (const CorruptError&) {
      // table_optimizing shows the damage.
    }
    listing.Add({name->second.db, name->second.name, event.at, event.kind, report.source, report.usage.scans,
                 report.files, report.bytes, report.rows, report.pending,
                 static_cast<double>(report.merge_micros) / 1000, TextOrNull(columns)});
  }
  return listing;
}

Listing OptimizingHistory(table::Transaction& transaction) {
  Listing listing(
      "db_name text, table_name text, task_id long, kind text, reason text, status text, optimizer text, attempt int, "
      "start_time time, end_time time, files_removed long, files_added long, bytes_added long, error_message text");
  for (const Task& task : optimize::History(transaction.Snapshot())) {
    const auto& [status, done, error] = task.outcome;
    listing.Add({task.name.db, task.name.name, task.id, NameOf(task.kind), task.reason, NameOf(status), task.optimizer,
                 task.attempt, task.started_at, task.ended_at, done.files_removed, done.files_added, done.bytes_added,
                 TextOrNull(error)});
  }
  return listing;
}

Listing OptimizingQueue(table::Transaction& transaction) {
  Listing listing(
      "db_name text, table_name text, task_id long, kind text, reason text, status text, optimizer_group text, "
      "optimizer text, attempt int, queued_time time, start_time time");
  for (const Task& task : StatusOf(transaction).tasks) {
    const bool running = !task.optimizer.empty();
    listing.Add({task.name.db, task.name.name, task.id, NameOf(task.kind), task.reason, running ? "running" : "queued",
                 task.group, TextOrNull(task.optimizer), task.attempt, task.queued_at,
                 running ? std::optional(task.started_at) : std::nullopt});
  }
  return listing;
}

Listing Optimizers(table::Transaction& transaction) {
  Listing listing("name text, kind text, optimizer_group text, task_id long, start_time time, last_heartbeat time");
  for (const optimize::Optimizer& optimizer : StatusOf(transaction).optimizers) {
    listing.Add({optimizer.name, optimizer.IsProcess() ? "process" : "thread", TextOrNull(optimizer.group),
                 optimizer.task != 0 ? std::optional(optimizer.task) : std::nullopt, optimizer.started_at,
                 optimizer.seen_at});
  }
  return listing;
}

}  // namespace moulin::sql
