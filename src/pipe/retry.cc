#include "pipe/retry.h"

#include <duckdb.hpp>
#include <roaring/roaring.hh>

#include "common/text/text.h"
#include "load/later_writes.h"
#include "load/ledger/load_problems.h"
#include "load/ledger/rejections.h"
#include "pipe/reread.h"
#include "table/model/change_columns.h"

namespace moulin::pipe {
namespace {

using catalog::LoadErrorRecord;
using Standing = load::LaterWrites::Standing;

std::map<std::string, size_t> SizesOf(const std::vector<load::RejectedBatch>& batches) {
  std::map<std::string, size_t> sizes;
  for (const load::RejectedBatch& batch : batches) sizes[batch.name] = batch.rows.size();
  return sizes;
}

/// A rejected row, and what becomes of it.
struct Attempt {
  load::RejectedRow* row = nullptr;
  const LoadErrorRecord* record = nullptr;
  /// Why it is left. Empty if it is not.
  std::string error;
  /// The positions of its changes among all that were read.
  int64_t begin = 0;
  int64_t end = 0;
  /// How many rows are staged before it.
  int64_t staged_before = 0;
};

/// What a retry's commit does to the catalog.
struct Settlement {
  ObjectId table;
  /// By name, how many rows each batch had.
  std::map<std::string, size_t> sizes;
  /// As they are left. A row's last place has no transaction yet.
  std::vector<load::RejectedBatch> batches;
  std::map<load::LoadErrorId, bool> is_done;
  std::map<std::string, int64_t> done_by_problem;

  void operator()(catalog::Writer& writer, table::CommitInfo& info) const {
    const std::map<std::string, size_t> now = SizesOf(load::RejectedBatches(writer, table));
    if (!std::ranges::includes(now, sizes)) throw ConflictError("conflict: another retry took the same rows first");
    for (load::RejectedBatch batch : batches) {
      for (load::RejectedRow& row : batch.rows) {
        if (!info.transactions.contains(table)) row.places.pop_back();
        if (info.transactions.contains(table)) row.places.back().first = info.transactions.at(table);
      }
      load::PutRejectedBatch(writer, table, batch);
    }
    RemoveErrors(writer);
    for (auto& [name, problem] : load::LoadProblems(writer, table)) {
      if (!done_by_problem.contains(name)) continue;
      problem.rows -= done_by_problem.at(name);
      if (problem.rows > 0) load::PutLoadProblem(writer, table, name, problem);
      if (problem.rows <= 0) load::DeleteLoadProblem(writer, table, name);
    }
  }

  void RemoveErrors(catalog::Writer& writer) const {
    load::LoadErrorIds done;
    for (const auto& [id, has_loaded] : is_done) {
      if (has_loaded) done.insert(id);
    }
    load::DeleteLoadErrors(writer, table, done, [](catalog::LoadRecord& load, int64_t deleted) {
      const int64_t count = std::min(deleted, load.rows_rejected);
      load.rows_loaded += count;
      load.rows_rejected -= count;
      if (load.status == load::kLoaded && load.rows_rejected == 0) load.error.clear();
    });
  }
};

class Retry {
 public:
  Retry(table::Transaction& transaction, ObjectId table, const load::LoadHooks& hooks)
      : transaction_(transaction),
        table_(transaction.FindTable(table)),
        hooks_(hooks),
        errors_(transaction.Snapshot().LoadErrors(table)),
        batches_(load::RejectedBatches(transaction.Snapshot(), table)),
        sizes_(SizesOf(batches_)),
        rows_(table::WithStagingColumns(table_->definition.columns)) {}

  Retried Run() {
    std::map<load::LoadErrorId, const LoadErrorRecord*> records;
    for (const LoadErrorRecord& error : errors_) records[{error.loaded_at, load::IdOf(error)}] = &error;
    for (load::RejectedBatch& batch : batches_) Read(batch, records);
    for (size_t i = 0; i + 1 < attempts_.size(); ++i) {
      if (!attempts_[i].row->is_first_half || attempts_[i].error.empty() == attempts_[i + 1].error.empty()) continue;
      attempts_[attempts_[i].error.empty() ? i : i + 1].error = format::kOtherHalfIsBad;
    }
    StageWhatIsNotOvertaken();
    CountThoseWithoutRecipe();
    RecordOnCommit();
    return result_;
  }

 private:
  void Read(load::RejectedBatch& batch, const std::map<load::LoadErrorId, const LoadErrorRecord*>& records) {
    ReadAgain(transaction_, *table_, batch, records, hooks_, [&](auto alike, const Reread& read, auto given) {
      int64_t next = rows_.Rows();
      for (size_t i = 0; i < alike.size(); ++i) {
        attempts_.push_back({&alike[i], given[i], read.errors[i], next, next + read.counts[i]});
        next += read.counts[i];
      }
      if (!read.rows.Empty()) rows_.Add(read.rows);
    });
  }

  void StageWhatIsNotOvertaken() {
    const ObjectId id = table_->record.id;
    std::vector<std::string> keys;
    std::optional<load::LaterWrites> later;
    if (table_->definition.HasKey() && !rows_.Empty()) {
      // A write of one of the keys meanwhile makes this start again.
      transaction_.Read(id);
      keys = load::KeysOf(*table_, rows_);
      later.emplace(transaction_, *table_, keys, attempts_.front().row->places.front().first);
    }
    const auto kept = std::make_shared<columnar::Positions>();
    int64_t staged = 0;
    for (Attempt& attempt : attempts_) {
      attempt.staged_before = staged;
      std::vector<uint32_t> untouched;
      for (int64_t row = attempt.begin; row < attempt.end && attempt.error.empty(); ++row) {
        const Standing standing = later ? later->Of(keys[row], attempt.row->places) : Standing::kUntouched;
        if (standing == Standing::kUntouched) untouched.push_back(row);
        if (standing == Standing::kOvertaken) attempt.error = "its key has been written since, and it would undo that";
        if (standing == Standing::kUnknown) {
          attempt.error = "the table no longer has the changes that would tell whether its key has been written since";
        }
      }
      if (!attempt.error.empty()) {
        Leave(*attempt.record, attempt.error);
        continue;
      }
      ++(untouched.empty() && attempt.begin < attempt.end ? result_.superseded : result_.loaded);
      kept->addMany(untouched.size(), untouched.data());
      staged += std::ssize(untouched);
    }
    columnar::Engine& engine = transaction_.GetLake().Engine();
    const columnar::ScanPart part{BufferSource(engine, rows_), columnar::RowMask::Only(kept)};
    if (staged > 0)
      transaction_.Stage(id, Collect(engine, rows_.Columns(), columnar::PiecesOf({part}, {rows_.Columns()})), "COPY");
  }

  void Leave(const LoadErrorRecord& record, std::string_view why) {
    if (result_.left++ > 0) return;
    result_.first_error = ValidUtf8(Formatted("{}: {}", NameOf(record), why));
  }

  void CountThoseWithoutRecipe() {
    std::set<load::LoadErrorId> known;
    for (const Attempt& attempt : attempts_) known.emplace(attempt.record->loaded_at, attempt.row->error);
    for (const LoadErrorRecord& error : errors_) {
      if (error.line && !error.raw.empty() && !known.contains({error.loaded_at, load::IdOf(error)})) {
        Leave(error,
              "an earlier release rejected it, so its place among the table's writes is not known; insert it from "
              "load_errors");
      }
    }
  }

  void RecordOnCommit() {
    Settlement settlement{table_->record.id, std::move(sizes_)};
    for (const Attempt& attempt : attempts_) {
      bool& done = settlement.is_done.try_emplace({attempt.record->loaded_at, attempt.row->error}, true).first->second;
      done = done && attempt.error.empty();
      if (!attempt.error.empty()) {
        attempt.row->places.emplace_back(TxnId(), attempt.staged_before);
        continue;
      }
      ++settlement.done_by_problem[attempt.row->problem];
      attempt.row->error.clear();
    }
    if (settlement.done_by_problem.empty()) return;
    for (load::RejectedBatch& batch : batches_) {
      std::erase_if(batch.rows, [](const load::RejectedRow& row) { return row.error.empty(); });
    }
    settlement.batches = std::move(batches_);
    transaction_.OnCommit(std::move(settlement));
  }

  table::Transaction& transaction_;
  table::TablePtr table_;
  const load::LoadHooks& hooks_;
  std::vector<LoadErrorRecord> errors_;
  std::vector<load::RejectedBatch> batches_;
  std::map<std::string, size_t> sizes_;
  std::vector<Attempt> attempts_;
  columnar::RowBuffer rows_;
  Retried result_;
};

}  // namespace

Retried RetryErrors(table::Transaction& transaction, ObjectId table, const load::LoadHooks& hooks) {
  return Retry(transaction, table, hooks).Run();
}

}  // namespace moulin::pipe
