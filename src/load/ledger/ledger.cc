#include "load/ledger/ledger.h"

#include "common/error.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "compute/jobs.h"
#include "load/ledger/load_problems.h"
#include "load/ledger/rejections.h"
#include "load/table_state.h"

namespace moulin::load {
namespace {

using catalog::LoadRecord;

LoadRecord Recorded(const LoadOutcome& outcome, const std::optional<LoadRecord>& before, std::optional<TxnId> txn,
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
    const std::string folder = volume::Volume::From(object).location;
    const auto inside = [&](const LoadRecord& record) {
      return !is_local(record) && record.url.starts_with(folder + "/");
    };
    if (std::ranges::none_of(records, inside)) continue;
    try {
      const auto files = volume::GetVolume(transaction, object.name).store->List(folder, true);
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

// A file's mark is in one of 256 states, so that looking for one reads few others.
constexpr size_t kShardDigits = 2;
constexpr size_t kMarkDigits = 16;

std::string MarkOf(const std::string& url, const std::string& version) { return Fingerprint(url + '\n' + version); }
std::string PrunedKind(ObjectId table) { return StateKind(table, "pruned"); }
std::string ShardKind(ObjectId table, const std::string& mark) {
  return PrunedKind(table) + "/" + mark.substr(0, kShardDigits);
}

void KeepMarks(catalog::Writer& writer, ObjectId table, const std::vector<std::string>& marks, Millis before) {
  if (marks.empty()) return;
  std::map<std::string, std::string> shards;
  for (const std::string& mark : marks) shards[ShardKind(table, mark)] += mark;
  for (auto& [kind, body] : shards) {
    for (const catalog::StateRecord& stored : writer.States(kind)) body += stored.body;
    writer.PutState(kind, {"", before, body});
  }
  for (const catalog::StateRecord& stored : writer.States(PrunedKind(table))) before = std::max(before, stored.at);
  writer.PutState(PrunedKind(table), {"", before, ""});
}

/// False if the file had neither failed nor been skipped.
bool GiveUp(catalog::Writer& writer, ObjectId table, LoadRecord record, Millis now) {
  if (record.status != kLoadFailed && record.status != kSkipped) return false;
  record.status = kPassed;
  record.loaded_at = now;
  writer.PutLoad(table, record);
  DeleteLoadProblem(writer, table, FileProblemName(record.url));
  return true;
}

}  // namespace

FileAction ActionFor(const storage::ObjectInfo& file, const LoadRecord* recorded, bool load_changed_files) {
  if (recorded == nullptr) return FileAction::kLoad;
  if (recorded->loaded_version == file.version) return FileAction::kAlreadyLoaded;
  const bool seen = recorded->version == file.version;
  if (seen && (recorded->status == kLoadFailed || recorded->status == kPassed)) return FileAction::kLeave;
  // A file that gave no rows, such as one that was still empty, cannot give any twice.
  if (recorded->rows_loaded == 0 || load_changed_files) return FileAction::kLoad;
  return seen ? FileAction::kLeave : FileAction::kSkip;
}

void RecordLoads(table::Transaction& transaction, const Copy& copy, const std::vector<LoadOutcome>& outcomes,
                 const std::optional<std::string>& conditions) {
  const ObjectId table = LedgerOwner(transaction, copy);
  std::vector<std::pair<LoadOutcome, std::optional<LoadRecord>>> entries;
  Rejections rejections;
  for (const LoadOutcome& outcome : outcomes) {
    if (outcome.status == kUndecided) continue;
    const std::string& url = outcome.file.url;
    entries.emplace_back(outcome, conditions ? transaction.Snapshot().FindLoad(table, url) : std::nullopt);
    for (const format::BadRow& row : std::exchange(entries.back().first.bad_rows, {})) {
      rejections.Add(url, {url, row.line, row.column, row.error, row.raw}, {&row, 1}, outcome.spelling, outcome.error);
    }
  }
  if (entries.empty()) return;
  transaction.OnCommit(
      [table, conditions, entries = std::move(entries)](catalog::Writer& writer, table::CommitInfo& info) {
        const auto txn = info.transactions.find(table);
        for (const auto& [outcome, expected] : entries) {
          const std::string& url = outcome.file.url;
          const auto before = writer.FindLoad(table, url);
          if (conditions && before != expected) throw ConflictError("conflict: another load recorded {} first", url);
          LoadRecord record = Recorded(
              outcome, before, txn == info.transactions.end() ? std::nullopt : std::optional(txn->second), info.time);
          // Trying a file again, with the same end, is no new event.
          const bool is_repeat = before && before->version == record.version && before->status == record.status &&
                                 before->error == record.error && record.status != kLoaded;
          if (is_repeat) record.loaded_at = before->loaded_at;
          writer.PutLoad(table, record);
          if (record.status != kLoaded) NoteProblem(writer, table, record, conditions.value_or(""));
          if (record.status == kLoaded && before) DeleteLoadProblem(writer, table, FileProblemName(url));
          if (record.status == kLoadFailed && !is_repeat) {
            writer.AddLoadError(table, {.url = url, .error = outcome.error, .loaded_at = info.time});
          }
        }
      });
  std::move(rejections).RecordOnCommit(transaction, copy);
}

void NoteProblem(catalog::Writer& writer, ObjectId table, const LoadRecord& record, const std::string& conditions) {
  const auto kind = record.status == kLoadFailed ? table::ProblemKind::kFileFailed : table::ProblemKind::kFileSkipped;
  PutLoadProblem(writer, table, FileProblemName(record.url),
                 {kind, ValidUtf8(record.url), ValidUtf8(record.error), 0, conditions, record.loaded_at});
}

bool Dismiss(catalog::Writer& writer, ObjectId table, const std::string& url, Millis now) {
  const bool had_rows = LoadProblems(writer, table).contains(RowsProblemName(url));
  DeleteLoadProblem(writer, table, RowsProblemName(url));
  std::optional<LoadRecord> record = writer.FindLoad(table, url);
  return (record && GiveUp(writer, table, *record, now)) || had_rows;
}

void DismissAll(catalog::Writer& writer, ObjectId table, const std::set<std::string>& waited_at, Millis now) {
  for (const auto& [name, problem] : LoadProblems(writer, table)) {
    if (problem.kind == table::ProblemKind::kRowsRejected || problem.kind == table::ProblemKind::kRowsErased)
      DeleteLoadProblem(writer, table, name);
  }
  for (const LoadRecord& record : writer.Loads(table)) {
    if (!waited_at.contains(ValidUtf8(record.url))) GiveUp(writer, table, record, now);
  }
}

bool PrunedFiles::Has(const storage::ObjectInfo& file) {
  if (!before_) {
    const auto states = snapshot_.States(PrunedKind(table_));
    before_ = states.empty() ? INT64_MIN : states.front().at;
  }
  // The day is for a store whose clock is ahead.
  if (file.modified - kDay > *before_) return false;
  const std::string mark = MarkOf(file.url, file.version);
  const auto [shard, is_new] = shards_.try_emplace(ShardKind(table_, mark));
  if (is_new) {
    for (const catalog::StateRecord& state : snapshot_.States(shard->first)) {
      for (size_t at = 0; at < state.body.size(); at += kMarkDigits) {
        shard->second.insert(state.body.substr(at, kMarkDigits));
      }
    }
  }
  return shard->second.contains(mark);
}

std::vector<storage::ObjectInfo> LoadedFiles(const std::vector<LoadOutcome>& outcomes) {
  std::vector<storage::ObjectInfo> files;
  for (const LoadOutcome& outcome : outcomes) {
    if (outcome.status == kLoaded) files.push_back(outcome.file);
  }
  return files;
}

int RequestsAtOnce(const volume::Volume& volume) { return volume.IsLocal() ? 1 : 16; }

void Purge(const table::Lake& lake, ObjectId table, const volume::Volume& volume,
           const std::vector<storage::ObjectInfo>& files) {
  std::vector<std::string> notes(files.size());
  ParallelFor(RequestsAtOnce(volume), files.size(), [&](size_t i) {
    try {
      if (!volume.store->IsBeingWritten(files[i].url)) volume.store->DeleteVersion(files[i]);
    } catch (const UnavailableError& error) {
      notes[i] = Formatted("loaded, but not purged: {}", error.what());
    }
  });
  std::vector<std::pair<LoadRecord, std::string>> failures;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto recorded = notes[i].empty() ? std::nullopt : lake.Catalog().Snapshot()->FindLoad(table, files[i].url);
    if (recorded && recorded->error != notes[i]) failures.emplace_back(*recorded, notes[i]);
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
  const Millis before = lake.Ago(compute::kHistoryAge);
  table::Transaction transaction(lake);
  std::vector<LoadRecord> old = transaction.Snapshot().LoadsBefore(table, before);
  KeepGone(transaction, old);
  lake.Catalog().Commit([&](catalog::Writer& writer) {
    const auto problems = LoadProblems(writer, table);
    std::vector<std::string> marks;
    for (const LoadRecord& record : old) {
      if (problems.contains(FileProblemName(record.url)) || problems.contains(RowsProblemName(record.url))) continue;
      if (writer.FindLoad(table, record.url) != record) continue;
      writer.DeleteLoad(table, record.url);
      if (!record.loaded_version.empty()) marks.push_back(MarkOf(record.url, record.loaded_version));
      if (record.status == kPassed || record.status == kSkipped) marks.push_back(MarkOf(record.url, record.version));
    }
    KeepMarks(writer, table, marks, before);
    Millis dealt_with = before;
    for (const auto& [name, problem] : problems) {
      if (problem.kind == table::ProblemKind::kRowsRejected) dealt_with = std::min(dealt_with, problem.since);
    }
    writer.ForgetLoadErrors(table, dealt_with);
    ForgetRejections(writer, table, dealt_with);
  });
}

}  // namespace moulin::load
