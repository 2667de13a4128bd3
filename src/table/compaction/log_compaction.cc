#include "table/compaction/log_compaction.h"

#include <algorithm>
#include <span>

#include "columnar/sort/sort.h"
#include "common/format.h"
#include "common/text/text.h"
#include "table/commit/pending_commit.h"
#include "table/model/change_columns.h"

namespace moulin::table {
namespace {

constexpr size_t kMostFilesInARun = 2000;
/// So many are written again each time that their table goes idle.
constexpr int64_t kFewRows = 16'384;

/// Files that share no transaction with any other file.
struct Batch {
  Files files;
  TxnRange range;
  int64_t bytes = 0;
  /// The table's when they were written, if that matters and is known.
  std::optional<int> schema;
};

struct LogRun {
  Files files;
  /// As a Batch's.
  std::optional<int> schema;
};

std::vector<Batch> BatchesOf(const Files& files) {
  std::vector<Batch> batches;
  for (const FilePtr& file : files) {
    const TxnRange range = TransactionsIn(*file);
    if (batches.empty() || range.first > batches.back().range.last) batches.push_back({.range = range});
    Batch& batch = batches.back();
    batch.files.push_back(file);
    batch.range.last = std::max(batch.range.last, range.last);
    batch.bytes += file->size;
  }
  return batches;
}

/// Whether they would stay as many, as each is all that its bucket has.
bool AreApart(const Files& run, int spec_id) {
  std::set<iceberg::PartitionValues, iceberg::PartitionLess> buckets;
  return std::ranges::all_of(
      run, [&](const FilePtr& file) { return file->spec_id == spec_id && buckets.insert(file->partition).second; });
}

/// The files of the first run of at least `fewest` batches that is worth merging. Each batch must grow by half, so that
/// a row is written only a few times. A run of at most `exempt_rows` is exempt.
Files FirstRun(std::span<const Batch> batches, size_t fewest, int64_t most_bytes, int64_t exempt_rows, int spec_id) {
  for (size_t first = 0; first + fewest <= batches.size(); ++first) {
    Files run;
    int64_t bytes = 0;
    size_t end = first;
    while (end < batches.size() && run.size() < kMostFilesInARun && bytes + batches[end].bytes <= most_bytes) {
      bytes += batches[end].bytes;
      run.insert(run.end(), batches[end].files.begin(), batches[end].files.end());
      ++end;
    }
    const auto taken = batches.subspan(first, end - first);
    // A run that is cut short by a limit will never be longer.
    const bool complete = end < batches.size() && taken.size() >= 2;
    if ((taken.size() < fewest && !complete) || AreApart(run, spec_id)) continue;
    int64_t rows = 0;
    for (const FilePtr& file : run) rows += file->record_count;
    if (rows <= exempt_rows || 3 * std::ranges::max(taken, {}, &Batch::bytes).bytes <= 2 * bytes) return run;
  }
  return {};
}

LogRun PlanCompaction(const Lake& lake, const Table& table, Store store, bool all) {
  if (!table.Metadata(store)) return {};
  const Settings& settings = table.settings;
  const bool idle = IdleFrom(table).value_or(INT64_MAX) <= lake.Now();
  const size_t fewest = all || idle ? 2 : 4 * std::min<size_t>(settings.minor_file_count, kMostFilesInARun);
  if (std::cmp_less(SummaryNumber(table.Metadata(store)->CurrentSnapshot(), "total-data-files"), fewest)) return {};
  const TxnId trimmed = table.TrimmedThrough(store);
  std::vector<Batch> batches = BatchesOf(LogFiles(lake, table, store, trimmed, table.record.watermark));
  // Rows that have been trimmed must not be carried along for ever.
  std::erase_if(batches, [&](const Batch& batch) { return batch.range.first <= trimmed; });
  // A past version is read in its own columns, so only change files that have the same are merged.
  const bool by_schema = store == Store::kChange && table.Base().schemas.size() > 1;
  if (by_schema && batches.size() >= fewest) {
    const auto snapshot = lake.Catalog().Snapshot();
    for (Batch& batch : batches) {
      const auto found = snapshot->Transactions(table.record.id, TxnId(batch.range.first.value - 1), batch.range.first);
      if (!found.empty()) batch.schema = found.front().schema_id;
    }
  }
  // A cap on the binlog's bytes is kept by dropping whole files.
  const int64_t most_bytes =
      store == Store::kBinlog ? std::min(settings.target_size, settings.binlog_max_bytes / 16) : settings.target_size;
  const int64_t exempt_rows = all ? columnar::kRowGroupRows : idle ? kFewRows : 0;
  for (auto first = batches.begin(), end = first; first != batches.end(); first = end) {
    end = std::find_if(first, batches.end(), [&](const Batch& batch) { return batch.schema != first->schema; });
    if (by_schema && !first->schema) continue;
    Files run = FirstRun({first, end}, fewest, most_bytes, exempt_rows, table.Metadata(store)->default_spec_id);
    if (!run.empty()) return {std::move(run), first->schema};
  }
  return {};
}

/// The layout of the change store's files while the table had that schema.
void UseColumnsOf(const Table& table, int schema, columnar::FileLayout& layout) {
  columnar::Fields columns = table.Base().SchemaById(schema).fields;
  for (iceberg::Field& column : columns) {
    const iceberg::Field* now = iceberg::FindField(layout.columns, column.id);
    column.required = now != nullptr && now->required;
  }
  for (size_t& place : layout.key) place = columnar::IndexOf(columns, layout.columns[place].id);
  columns.insert(columns.end(), layout.columns.begin() + std::ssize(table.definition.columns), layout.columns.end());
  layout.columns = std::move(columns);
}

FileChanges Merge(const Lake& lake, NewFiles& files, const Table& table, Store store, const LogRun& planned) {
  columnar::Engine& engine = lake.Engine();
  const Files& run = planned.files;
  columnar::FileLayout layout = files.Layout(table, store);
  if (planned.schema) UseColumnsOf(table, *planned.schema, layout);
  const columnar::Fields& columns = layout.columns;
  // One piece, so that the rows of many small files fill whole batches.
  const auto read = [&](size_t /*piece*/, const columnar::RowSink& sink) {
    for (const FilePtr& file : run) columnar::FileSource(engine, *file)->ReadAll({columns}, {}, sink);
  };
  columnar::RowBuffer rows = columnar::Collect(engine, columns, {1, read});
  // The files of one bucket are in order already.
  if (std::ranges::any_of(run, [&](const FilePtr& file) { return file->spec_id != layout.spec.id; })) {
    rows = columnar::Sort(
        engine, std::move(rows),
        {columnar::IndexOf(columns, TransactionField().id), columnar::IndexOf(columns, OffsetField().id)});
  }
  columnar::FileWriter writer(engine, layout);
  writer.Add(columnar::PiecesOf({{columnar::BufferSource(engine, std::move(rows))}}, {columns}));
  FileChanges changes{.added = writer.Finish()};
  changes.Remove(run);
  return changes;
}

/// Nothing if no run is due, or if it was trimmed or merged meanwhile.
FileChanges CompactRun(const Lake& lake, ObjectId table, Store store, bool all) {
  const auto snapshot = lake.Catalog().Snapshot();
  const TablePtr planned = lake.Load(*snapshot, table);
  const LogRun run = PlanCompaction(lake, *planned, store, all);
  if (run.files.empty()) return {};
  NewFiles files(lake);
  FileChanges changes = Merge(lake, files, *planned, store, run);
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*now*/) {
    const MetadataPtr& now = commit.Current().Metadata(store);
    const iceberg::SnapshotPtr last = now ? now->CurrentSnapshot() : nullptr;
    const auto removed = [&](const FilePtr& file) { return changes.removed.contains(file->path); };
    if (std::ranges::count_if(LiveFiles(lake, ManifestListOf(last)), removed) == std::ssize(run.files)) {
      commit.AddLogSnapshot(store, changes, TxnId(SummaryNumber(last, kTransactionSummary)));
    } else {
      changes = {};
    }
  });
  return changes;
}

}  // namespace

std::string LogCompactionDue(const Lake& lake, const Table& table, Store store) {
  const Files run = PlanCompaction(lake, table, store, false).files;
  if (run.empty()) return "";
  return Formatted("its {} has {}", store == Store::kChange ? "change store" : "binlog",
                   Counted(std::ssize(run), "small file"));
}

FileChanges CompactLog(const Lake& lake, ObjectId table, Store store, bool all) {
  FileChanges done;
  // Under steady writes there is always another run.
  constexpr int kMostRuns = 100;
  for (int runs = 0; runs < (all ? kMostRuns : 1); ++runs) {
    FileChanges changes = CompactRun(lake, table, store, all);
    const bool fewer = changes.added.size() < changes.removed.size();
    done.Add(std::move(changes.added));
    done.removed.merge(changes.removed);
    if (!fewer) break;
  }
  return done;
}

}  // namespace moulin::table
