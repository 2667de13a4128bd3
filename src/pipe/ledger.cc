#include "pipe/ledger.h"

#include "common/error.h"
#include "common/parallel.h"
#include "pipe/jobs.h"

namespace moulin::pipe {
namespace {

using catalog::LoadRecord;

constexpr std::string_view kNotPurged = "loaded, but not purged: ";

LoadRecord Recorded(const FileOutcome& outcome, const std::optional<LoadRecord>& before, std::optional<TxnId> txn,
                    Millis now) {
  // What an earlier version put in the table stays on record, so that it is not loaded a second time.
  LoadRecord record = before.value_or(LoadRecord{.url = outcome.file.url});
  record.size = outcome.file.size;
  record.version = outcome.file.version;
  record.status = outcome.status;
  record.error = outcome.error;
  record.loaded_at = now;
  if (outcome.status == kLoaded) {
    record.loaded_version = outcome.file.version;
    record.rows_loaded = outcome.rows_loaded;
    record.rows_rejected = outcome.rows_rejected;
    record.txn = outcome.rows_loaded > 0 ? txn : std::nullopt;
  }
  return record;
}

/// Keeps those of `records` whose files are gone. Of a bucket, only a volume that can list it tells.
void KeepGone(table::Transaction& transaction, std::vector<LoadRecord>& records) {
  const auto is_local = [](const LoadRecord& record) { return record.url.starts_with("file:"); };
  std::set<std::string> gone;
  for (const catalog::ObjectRecord& object : transaction.GetObjects().List(catalog::ObjectKind::kVolume)) {
    const std::string folder = Volume::From(object).location;
    const auto inside = [&](const LoadRecord& record) {
      return !is_local(record) && record.url.starts_with(folder + "/");
    };
    if (std::ranges::none_of(records, inside)) continue;
    try {
      const auto files = GetVolume(transaction, object.name).store->List(folder, true);
      for (const LoadRecord& record : records) {
        if (inside(record) && !std::ranges::binary_search(files, record.url, {}, &storage::ObjectInfo::url)) {
          gone.insert(record.url);
        }
      }
    } catch (const UnavailableError&) {
      continue;
    }
  }
  std::erase_if(records, [&](const LoadRecord& record) {
    return is_local(record) ? transaction.GetLake().Files().Stat(record.url).has_value() : !gone.contains(record.url);
  });
}

}  // namespace

Verdict VerdictOn(const storage::ObjectInfo& file, const LoadRecord* recorded, bool load_changed_files) {
  if (recorded == nullptr) return Verdict::kLoad;
  if (recorded->loaded_version == file.version) return Verdict::kAlreadyLoaded;
  const bool seen = recorded->version == file.version;
  if (seen && recorded->status == kLoadFailed) return Verdict::kLeave;
  // A file that gave no rows, such as one that was still empty, cannot give any twice.
  if (recorded->rows_loaded == 0 || load_changed_files) return Verdict::kLoad;
  return seen ? Verdict::kLeave : Verdict::kSkip;
}

void RecordLoads(table::Transaction& transaction, ObjectId table, const std::vector<FileOutcome>& outcomes, bool once) {
  std::vector<std::pair<FileOutcome, std::optional<LoadRecord>>> entries;
  for (const FileOutcome& outcome : outcomes) {
    if (outcome.status.empty()) continue;
    entries.emplace_back(outcome, once ? transaction.Snapshot().FindLoad(table, outcome.file.url) : std::nullopt);
  }
  if (entries.empty()) return;
  transaction.OnCommit([table, once, entries = std::move(entries)](catalog::Writer& writer, table::CommitInfo& info) {
    const auto txn = info.transactions.find(table);
    for (const auto& [outcome, expected] : entries) {
      const std::string& url = outcome.file.url;
      const auto before = writer.FindLoad(table, url);
      if (once && before != expected) throw ConflictError("conflict: another load recorded {} first", url);
      writer.PutLoad(
          table, Recorded(outcome, before, txn == info.transactions.end() ? std::nullopt : std::optional(txn->second),
                          info.time));
      if (outcome.status == kLoadFailed)
        writer.AddLoadError(table, {.url = url, .error = outcome.error, .loaded_at = info.time});
      for (const BadRow& row : outcome.bad_rows) {
        writer.AddLoadError(table, {url, row.line, row.column, row.error, row.raw, info.time});
      }
    }
  });
}

std::vector<storage::ObjectInfo> LoadedFiles(const std::vector<FileOutcome>& outcomes) {
  std::vector<storage::ObjectInfo> files;
  for (const FileOutcome& outcome : outcomes) {
    if (outcome.status == kLoaded) files.push_back(outcome.file);
  }
  return files;
}

int RequestsAtOnce(const Volume& volume) { return volume.IsLocal() ? 1 : 16; }

void Purge(const table::Lake& lake, ObjectId table, const Volume& volume,
           const std::vector<storage::ObjectInfo>& files) {
  std::vector<std::string> notes(files.size());
  ParallelFor(RequestsAtOnce(volume), files.size(), [&](size_t i) {
    try {
      if (!volume.store->IsBeingWritten(files[i].url)) volume.store->DeleteVersion(files[i]);
    } catch (const UnavailableError& error) {
      notes[i] = Formatted("{}{}", kNotPurged, error.what());
    }
  });
  std::vector<std::pair<LoadRecord, std::string>> failures;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto recorded = notes[i].empty() ? std::nullopt : lake.Catalog().Snapshot()->FindLoad(table, files[i].url);
    if (recorded && !recorded->error.starts_with(kNotPurged)) failures.emplace_back(*recorded, notes[i]);
  }
  if (failures.empty()) return;
  lake.Catalog().Commit([&](catalog::Writer& writer) {
    for (auto [record, note] : failures) {
      if (writer.FindLoad(table, record.url) != record) continue;
      record.error = note;
      writer.PutLoad(table, record);
    }
  });
}

void PruneLedger(const table::Lake& lake, ObjectId table) {
  const Millis before = lake.Now() - kHistoryAge;
  table::Transaction transaction(lake);
  std::vector<LoadRecord> old = transaction.Snapshot().LoadsBefore(table, before);
  KeepGone(transaction, old);
  lake.Catalog().Commit([&](catalog::Writer& writer) {
    for (const LoadRecord& record : old) {
      if (writer.FindLoad(table, record.url) == record) writer.DeleteLoad(table, record.url);
    }
    writer.ForgetLoadErrors(table, before);
  });
}

}  // namespace moulin::pipe
