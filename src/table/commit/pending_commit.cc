#include "table/commit/pending_commit.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "iceberg/json/metadata_json.h"
#include "iceberg/ref_retention.h"
#include "storage/checksums.h"
#include "storage/url.h"
#include "table/commit/carried_statistics.h"
#include "table/commit/checkpoints.h"
#include "table/lake/dropped_table.h"
#include "table/lake/metrics.h"
#include "table/model/index.h"
#include "table/read/inlined_rows.h"

namespace moulin::table {
namespace {

// The append-only stores keep snapshots only for other engines' streaming readers.
constexpr Millis kLogSnapshotAge = kHour;
constexpr size_t kMostLogSnapshots = 1000;

std::string OperationOf(const FileChanges& changes, bool same_rows) {
  if (same_rows) return "replace";
  const auto data = std::ranges::count(changes.added, iceberg::FileContent::kData, &iceberg::DataFile::content);
  if (data == std::ssize(changes.added) && changes.removed.empty()) return "append";
  return data == 0 ? "delete" : "overwrite";
}

void AddCounts(const iceberg::SnapshotPtr& parent, FileCounts counts, Properties& summary) {
  for (const auto& [name, count] : counts) summary[name] = std::to_string(count);
  const auto total = [&](const std::string& what, const std::string& removed) {
    const std::string name = "total-" + what;
    summary[name] = std::to_string(SummaryNumber(parent, name) + counts["added-" + what] - counts[removed + what]);
  };
  total("records", "deleted-");
  total("data-files", "deleted-");
  total("files-size", "removed-");
  total("delete-files", "removed-");
  total("position-deletes", "removed-");
  total("equality-deletes", "removed-");
}

std::string NextMetadataLocation(const iceberg::TableMetadata& store, const std::string& previous,
                                 std::string_view bytes) {
  const std::string name = previous.substr(previous.rfind('/') + 1);
  const int64_t number = ParseInteger(name.substr(0, name.find('-'))).value_or(-1) + 1;
  return Formatted("{}/metadata/{:05}-{}.metadata.json", store.location, number, storage::ChecksumUuid(bytes));
}

/// A commit adds one snapshot to hundreds, whose text is kept from the commit before.
std::string Encoded(Cache& cache, const iceberg::TableMetadata& metadata) {
  using iceberg::EncodedSnapshots;
  const auto snapshots = std::make_shared<const EncodedSnapshots>(
      iceberg::EncodeSnapshots(metadata, cache.Get<EncodedSnapshots>(metadata.location).get()));
  cache.Put(metadata.location, snapshots, std::ssize(snapshots->text) + DecodedBytes(metadata));
  return iceberg::EncodeMetadata(metadata, *snapshots);
}

}  // namespace

PendingCommit::PendingCommit(const Lake& lake, NewFiles& files, Table table)
    : lake_(lake), files_(files), original_(table), table_(std::move(table)), clock_(lake.Time()), time_(clock_.Now()) {
  const auto is_of_the_future = [&](const MetadataPtr& store) {
    return store && store->last_updated > clock_.Now() + catalog::kClockSlack;
  };
  for (const MetadataPtr& store : table_.stores) {
    if (store && !is_of_the_future(store)) time_ = std::max(time_, store->last_updated);
  }
  for (const Store store : kStores) {
    if (is_of_the_future(table_.Metadata(store))) Edit(store).DateNoLaterThan(time_);
  }
}

iceberg::TableMetadata& PendingCommit::Edit(Store store) {
  const auto index = static_cast<size_t>(store);
  // A third owner is a Table that was copied from Current.
  if (edited_[index] != table_.stores[index] || edited_[index].use_count() > 2) {
    edited_[index] = std::make_shared<iceberg::TableMetadata>(*table_.stores[index]);
    table_.stores[index] = edited_[index];
  }
  return *edited_[index];
}

TxnId PendingCommit::BeginTransaction() { return table_.record.last_txn = table_.record.last_txn.Next(); }

void PendingCommit::EndTransaction(const std::string& operation, int64_t rows, bool direct) {
  transactions_.push_back({table_.record.last_txn, time_, operation, rows, direct, table_.Base().current_schema_id,
                           table_.Base().current_snapshot_id, table_.rules.Encode()});
}

void PendingCommit::AddInlined(catalog::InlinedRecord rows, const std::string& operation, int64_t count) {
  table_.record.last_txn = inlined_.emplace_back(std::move(rows)).txn;
  ++table_.record.inlined;
  EndTransaction(operation, count, false);
}

void PendingCommit::MoveInlined() {
  if (table_.record.inlined == 0) return;
  const columnar::FileLayout layout = files_.Layout(table_, Store::kChange);
  columnar::RowBuffer rows(layout.columns);
  if (table_.record.inlined > std::ssize(inlined_)) {
    rows = InlinedRows(lake_, original_.record);
    moved_stored_rows_ = true;
  }
  rows.Add(DecodeInlined(lake_, table_, std::exchange(inlined_, {})));
  columnar::FileWriter writer(lake_.Engine(), layout);
  writer.Add(columnar::PiecesOf({{columnar::BufferSource(lake_.Engine(), std::move(rows))}}, {layout.columns}));
  table_.record.inlined = 0;
  AddLogSnapshot(Store::kChange, {.added = writer.Finish()}, table_.record.last_txn);
}

void PendingCommit::NameNextSnapshot(Store store, SnapshotId id, Properties summary) {
  named_[store] = {id, std::move(summary)};
}

iceberg::SnapshotStamp PendingCommit::NextStamp(Store store) const {
  const iceberg::TableMetadata& metadata = *table_.Metadata(store);
  const auto named = named_.find(store);
  return {named != named_.end() ? named->second.first : SnapshotId(NewRandomId()), metadata.current_snapshot_id,
          metadata.last_sequence_number + 1};
}

void PendingCommit::AddSnapshot(Store store, const iceberg::SnapshotStamp& stamp, const FileChanges& changes,
                                bool same_rows, Properties summary, std::optional<Millis> since) {
  iceberg::TableMetadata& metadata = Edit(store);
  const iceberg::SnapshotPtr parent = metadata.CurrentSnapshot();
  EditedManifests edited = EditManifests(lake_, files_, metadata, stamp, ManifestListOf(parent), changes);
  files_added_ += std::ssize(changes.added);
  for (const iceberg::DataFile& file : changes.added) bytes_added_ += file.size;
  summary.try_emplace("operation", OperationOf(changes, same_rows));
  AddCounts(parent, std::move(edited.counts), summary);
  if (auto named = named_.extract(store)) summary.merge(named.mapped().second);
  // An engine that picks a snapshot by its date alone could not tell two of the same date apart.
  const Millis date = std::min(time_, std::max(since.value_or(time_), parent ? parent->timestamp + 1 : 0));
  if (date != time_) summary[iceberg::kWrittenAtSummary] = std::to_string(time_);
  metadata.AddSnapshot({stamp.id, stamp.parent_id, stamp.sequence_number, date, std::move(edited.list),
                        std::move(summary), metadata.current_schema_id});
}

void PendingCommit::AddLogSnapshot(Store store, const FileChanges& changes, TxnId last) {
  // Only compaction both adds and removes files here.
  AddSnapshot(store, NextStamp(store), changes, changes.added.empty() == changes.removed.empty(),
              {{std::string(kTransactionSummary), std::to_string(last.value)}});
  const iceberg::TableMetadata& metadata = *table_.Metadata(store);
  const size_t beyond_count = metadata.snapshots.size() - std::min(metadata.snapshots.size(), kMostLogSnapshots);
  ExpireSnapshots(store, std::max(beyond_count, FirstSnapshotToKeep(metadata, Ago(kLogSnapshotAge), 1)),
                  GraceOf(table_));
}

void PendingCommit::AddBaseSnapshot(const BaseSnapshot& snapshot) {
  const iceberg::SnapshotPtr parent = table_.Base().CurrentSnapshot();
  const iceberg::SnapshotStamp stamp = NextStamp(Store::kBase);
  table_.record.watermark = snapshot.watermark.value_or(table_.record.watermark);
  Properties summary = {{std::string(kWatermarkSummary), std::to_string(table_.record.watermark.value)}};
  if (!snapshot.operation.empty()) summary.emplace("operation", snapshot.operation);
  if (const MetadataPtr& change = table_.Metadata(Store::kChange)) {
    const int64_t sequence = snapshot.watermark ? snapshot.change_sequence.value_or(change->last_sequence_number)
                                                : SummaryNumber(parent, kChangeSequenceSummary);
    summary.emplace(kChangeSequenceSummary, std::to_string(sequence));
  } else if (!snapshot.watermark) {
    summary.emplace(kRowsOfSummary, std::to_string(RowsSnapshotOf(table_.Base(), parent).value));
  }
  std::string tombstones = TombstoneListOf(parent);
  if (!snapshot.tombstones.added.empty() || !snapshot.tombstones.removed.empty()) {
    tombstones = EditManifests(lake_, files_, TombstoneStoreOf(table_), stamp, tombstones, snapshot.tombstones).list;
  }
  if (!tombstones.empty()) summary.emplace(kTombstonesSummary, tombstones);
  AddSnapshot(Store::kBase, stamp, snapshot.files, !snapshot.watermark, std::move(summary), snapshot.since);
}

void PendingCommit::CarryCheckpoints(Store store, size_t first_kept) {
  for (Properties& checkpoint : LastCheckpointsBefore(*table_.Metadata(store), first_kept, time_ - Doubt(INT64_MAX))) {
    NameNextSnapshot(store, SnapshotId(NewRandomId()), std::move(checkpoint));
    if (store == Store::kBase) {
      AddBaseSnapshot({});
    } else {
      AddSnapshot(store, NextStamp(store), {}, true,
                  {{std::string(kTransactionSummary), std::to_string(table_.record.last_txn.value)}});
    }
  }
}

void PendingCommit::ExpireSnapshots(Store store, size_t first_kept, Millis grace) {
  if (first_kept == 0 || !table_.settings.cleanup_enabled) return;
  CarryCheckpoints(store, first_kept);
  const iceberg::TableMetadata& metadata = *table_.Metadata(store);
  const std::set<SnapshotId> named = iceberg::KeptByRefs(metadata, time_ - Doubt(INT64_MAX));
  std::vector<SnapshotId> expired;
  std::vector<iceberg::SnapshotPtr> going;
  std::vector<iceberg::SnapshotPtr> staying;
  const auto& snapshots = metadata.snapshots;
  // In a line of snapshots a file lives in one stretch, so those next to an expired one show what is still in use.
  // Another engine's rollback or branch can bring a file back anywhere.
  const auto first_going = std::ranges::find_if(snapshots, [&](const auto& one) { return !named.contains(one->id); });
  const bool line = std::adjacent_find(first_going, snapshots.end(), [](const auto& a, const auto& b) {
                      return b->parent_id != a->id;
                    }) == snapshots.end();
  for (size_t i = 0; i < snapshots.size(); ++i) {
    if (i < first_kept && !named.contains(snapshots[i]->id)) {
      going.push_back(snapshots[i]);
      expired.push_back(snapshots[i]->id);
    } else if (i <= first_kept || !line) {
      staying.push_back(snapshots[i]);
    }
  }
  for (const auto list_of : {ManifestListOf, TombstoneListOf}) {
    const auto lists_of = [&](const std::vector<iceberg::SnapshotPtr>& some) {
      std::vector<std::string> lists;
      std::ranges::transform(some, std::back_inserter(lists), list_of);
      return lists;
    };
    const FreedFiles freed = going.empty() ? FreedFiles() : Unreachable(lake_, lists_of(going), lists_of(staying));
    for (const std::string& url : freed.metadata) AddGarbage(url, grace);
    for (const std::string& url : freed.content) {
      AddGarbage(url, grace);
      if (store != Store::kBase) continue;
      for (const std::string& index : IndexFilesOf(table_.Base(), url)) AddGarbage(index, grace);
    }
  }
  if (!expired.empty()) Edit(store).RemoveSnapshots(expired);
}

void PendingCommit::Redefine(const Definition& definition) {
  const MetadataPtr binlog = table_.Metadata(Store::kBinlog);
  table_ = Redefined(table_, definition);
  if (binlog && !table_.HasBinlog()) Discard(binlog->location + "/");
}

void PendingCommit::Discard(const std::string& url) { AddGarbage(url, GraceOf(table_)); }

void PendingCommit::AddGarbage(const std::string& url, Millis grace) {
  garbage_.push_back({.url = url, .not_before = grace > 0 ? time_ + grace : 0});
}

void PendingCommit::ForgetBefore(TxnId oldest) {
  table_.record.oldest_txn = std::max(table_.record.oldest_txn, oldest);
}

bool PendingCommit::Changed() const {
  const catalog::TableRecord& was = original_.record;
  const catalog::TableRecord& is = table_.record;
  return is.version == 0 || table_.stores != original_.stores || is.last_txn != was.last_txn ||
         is.oldest_txn != was.oldest_txn || is.dropped_at != was.dropped_at ||
         is.name.ToString() != was.name.ToString();
}

void PendingCommit::WriteMetadata() {
  if (table_.Metadata(Store::kBase) != original_.Metadata(Store::kBase)) {
    CarryStatistics(original_.Base(), *this);
    for (const Index& index : IndexesOf(original_.Base())) {
      // No other engine reads these, so they need no grace.
      if (table_.Base().properties.contains(index.Property())) continue;
      AddGarbage(IndexFolder(original_.Base(), index), 0);
    }
  }
  Cache& cache = lake_.Engine().Cached();
  for (const Store store : kStores) {
    std::string& location = MetadataLocation(table_.record, store);
    if (!table_.Metadata(store)) location.clear();
    if (!table_.Metadata(store) || (table_.Metadata(store) == original_.Metadata(store) && !location.empty())) continue;
    iceberg::TableMetadata& metadata = Edit(store);
    auto& log = metadata.metadata_log;
    if (!location.empty()) log.push_back({std::min(original_.Metadata(store)->last_updated, time_), location});
    while (std::ssize(log) > table_.settings.previous_metadata_files) {
      // An engine reads this file right after it reads the pointer, so a short grace is enough.
      if (table_.settings.deletes_old_metadata) AddGarbage(log.front().path, std::min(kMinute, GraceOf(table_)));
      log.erase(log.begin());
    }
    metadata.last_updated = time_;
    cache.Erase<iceberg::TableMetadata>(location);
    const std::string bytes = Encoded(cache, metadata);
    location = NextMetadataLocation(metadata, location, bytes);
    files_.Write(location, bytes);
    cache.Put(location, table_.Metadata(store), DecodedBytes(metadata));
  }
}

void PendingCommit::SaveHistory(catalog::Writer& writer) const {
  const catalog::TableRecord& record = table_.record;
  Report report{
      .files = files_added_, .bytes = bytes_added_, .pending = record.last_txn.value - record.watermark.value};
  for (catalog::TransactionRecord transaction : transactions_) {
    report.rows += transaction.rows;
    // As near as can be to when it becomes visible, which is what time travel asks about.
    transaction.committed_at = std::max(time_, lake_.Now());
    writer.AddTransaction(record.id, transaction);
  }
  for (const catalog::InlinedRecord& rows : inlined_) writer.AddInlinedRows(record.id, rows);
  if (moved_stored_rows_) writer.DiscardInlinedRows(record.id, original_.record.last_txn);
  table::Record(writer, kCommitEvent, record.id, time_, report);
  // A transaction's record also dates its rows in the change store and the binlog.
  TxnId first_needed = record.oldest_txn;
  for (const Store store : {Store::kChange, Store::kBinlog}) {
    if (table_.Metadata(store)) first_needed = std::min(first_needed, table_.TrimmedThrough(store).Next());
  }
  writer.ForgetTransactions(record.id, first_needed);
  for (const catalog::GarbageRecord& garbage : garbage_) {
    // Files elsewhere, as a registered table has, are somebody else's.
    if (storage::IsInFolder(garbage.url, FolderOf(record) + "/")) writer.AddGarbage(garbage.url, garbage.not_before);
  }
}

void CommitAll(const Lake& lake, NewFiles& files, const std::vector<PendingCommit*>& commits,
               const std::function<void(catalog::Writer&)>& more) {
  std::vector<catalog::TableRecord> records;
  for (PendingCommit* commit : commits) {
    commit->WriteMetadata();
    records.push_back(commit->Current().record);
  }
  files.Sync();
  files.KeepIfLanded([&] {
    lake.Catalog().Commit([&](catalog::Writer& writer) {
      writer.PutTables(records);
      for (const PendingCommit* commit : commits) commit->SaveHistory(writer);
      if (more) more(writer);
    });
  });
}

TablePtr ChangeTable(const Lake& lake, NewFiles& files, ObjectId table,
                     const std::function<void(PendingCommit&, catalog::Reader&)>& change) {
  files.Sync();
  const auto held = lake.TakeWriteLock(table);
  const auto snapshot = lake.Catalog().Snapshot();
  PendingCommit commit(lake, files, *lake.Load(*snapshot, table));
  commit.MoveInlined();
  change(commit, *snapshot);
  if (commit.Changed()) CommitAll(lake, files, {&commit});
  return std::make_shared<const Table>(commit.Current());
}

TablePtr WithRowsInFiles(const Lake& lake, TablePtr table) {
  if (table->record.inlined == 0) return table;
  NewFiles files(lake);
  return ChangeTable(lake, files, table->record.id, [](PendingCommit& /*commit*/, catalog::Reader& /*now*/) {});
}

void WarnOfLaterWork(const Lake& lake, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const CancelledError&) {
    // Whoever cancelled it knows, and it can be made up for.
  } catch (const DroppedTableError&) {
    // The work was for that table.
  } catch (const std::exception& error) {
    if (!lake.Hooks().warn) return;
    lake.Hooks().warn("the commit has landed, but work that follows it failed: " + columnar::MessageOf(error));
  }
}

Millis GraceOf(const Table& table) { return std::min(kLongestGrace, table.settings.keep_duration); }

size_t FirstSnapshotToKeep(const iceberg::TableMetadata& store, Millis time, int64_t count) {
  size_t first = 0;
  while (std::ssize(store.snapshots) - static_cast<int64_t>(first) > count &&
         iceberg::WrittenAt(*store.snapshots[first + 1]) <= time) {
    ++first;
  }
  return first;
}

}  // namespace moulin::table
