#include "erase/erasure.h"

#include "catalog/backend.h"
#include "common/text/text.h"
#include "dynamic/graph.h"
#include "dynamic/lifecycle.h"
#include "erase/copies.h"
#include "erase/derived.h"
#include "erase/rejected_rows.h"
#include "erase/units.h"
#include "load/ledger/load_problems.h"
#include "stream/stream.h"
#include "table/cleanup/retention.h"
#include "table/commit/fold.h"
#include "table/compaction/index_maintenance.h"
#include "table/erase/erase.h"
#include "table/lake/ownership.h"
#include "table/lake/reporter.h"

namespace moulin::erase {
namespace {

using catalog::TableRecord;
using dynamic::DynamicTable;

std::string HowToPurge() {
  return Formatted("it goes {} days after its drop; or free its name, UNDROP it, and drop it with PURGE",
                   table::kDroppedTableAge / kDay);
}

/// Its consumers would keep the rows that it loses, and then get some of them again.
bool EndsStreams(const Found& found) {
  const table::Table& table = found.rows.GetTable();
  return found.takes_others && table.HasBinlog() && !table.definition.HasKey();
}

Outcome OutcomeAt(std::string place, const TableRecord& record, std::string to_do = "") {
  return {.place = std::move(place), .name = record.name.ToString(), .object = record.id, .to_do = std::move(to_do)};
}

}  // namespace

/// One try, on one snapshot of the lake.
class Erasure::Attempt {
 public:
  /// If it `writes`, the caller holds the locks.
  Attempt(Erasure& erasure, bool writes)
      : erasure_(erasure),
        request_(erasure.request_),
        lake_(erasure.lake_),
        writes_(writes),
        transaction_(lake_),
        scope_(transaction_.Snapshot(), request_.table),
        files_(lake_) {}

  const Scope& GetScope() const { return scope_; }

  void Find() {
    erasure_.reached_.clear();
    erasure_.beyond_.clear();
    const Found& root = FindAsAsked(Open(scope_.root), "table");
    Note(SourcesOf(transaction_, root.rows, request_.owns_database));
    for (const TableRecord& namesake : scope_.namesakes) FindInNamesake(namesake, root.test.columns);
    if (request_.owns_database) {
      const auto database = transaction_.GetObjects().Get(catalog::ObjectKind::kDatabase, {"", scope_.root.name.db});
      rejected_[database.id] = RejectedRowsOf(transaction_.Snapshot(), database.id, erasure_.texts_.traces);
    }
    for (const DynamicTable& derived : scope_.derived) FindInDerived(derived);
    for (const TableRecord& dropped : scope_.dropped) LookAtDropped(dropped);
    Note(DefinitionsWith(transaction_, erasure_.texts_.traces));
    Outcome& outcome = erasure_.reached_.emplace_back(Outcome{.place = "rejected rows", .stored = 0});
    for (const auto& [owner, errors] : rejected_) *outcome.stored += std::ssize(errors);
    if (unclear_ == 0) return;
    outcome.to_do =
        Formatted("look in load_errors at {} that cannot be read, and may be theirs", Counted(unclear_, "row"));
  }

  void Commit() {
    std::vector<table::PendingCommit*> changed;
    std::map<ObjectId, std::set<std::string>> units;
    erasure_.folders_.clear();
    for (const auto& [id, found] : found_) {
      units[id] = EmptiedUnits(lake_, transaction_.Snapshot(), found.rows);
      erasure_.folders_.push_back(table::FolderOf(found.rows.GetTable().record) + "/");
      table::PendingCommit& commit = commits_.at(id);
      Rewrite(commit, found);
      if (commit.Changed()) changed.push_back(&commit);
    }
    const table::ErasedRows& rows = found_.at(scope_.root.id).rows;
    const auto mirror = table::OwnerOf(transaction_.GetObjects(), rows.GetTable());
    const int64_t lacking = mirror && mirror->kind == catalog::ObjectKind::kPipe ? rows.Present() : 0;
    // Once the rows are gone, nothing could tell what to look for.
    erasure_.EraseTexts();
    CommitAll(lake_, files_, changed, [&](catalog::Writer& writer) {
      if (Scope(writer, request_.table).Tables() != scope_.Tables())
        throw ConflictError("conflict: a dynamic table was created during the erasure; try again");
      for (const auto& [owner, errors] : rejected_) ForgetRejectedRows(writer, owner, errors);
      for (const auto& [table, emptied] : units) ForgetUnits(writer, table, emptied);
      if (lacking > 0) load::NoteErasedRows(writer, scope_.root.id, lacking, lake_.Now());
      for (const DynamicTable& derived : scope_.derived)
        StartAnew(writer, derived, found_.at(derived.progress.table).rows.Present() > 0);
      for (const TableRecord& replaced : replaced_) table::PurgeTable(writer, replaced);
      table::HastenGarbage(writer, erasure_.folders_);
    });
    erasure_.scope_ = scope_;
  }

 private:
  void Note(std::vector<Outcome> places) { std::ranges::move(places, std::back_inserter(erasure_.beyond_)); }

  const table::Table& Open(const TableRecord& record) {
    table::PendingCommit& commit = commits_.try_emplace(record.id, lake_, files_, *lake_.Load(record)).first->second;
    if (!commit.Current().settings.cleanup_enabled) {
      throw InputError("table {} has gc.enabled set to false; to erase from it, first set that to true",
                       record.name.ToString());
    }
    if (writes_) FoldInCommit(commit);
    erasure_.texts_.AddName(record.name);
    for (const stream::Stream& stream : stream::StreamsOn(transaction_.Snapshot(), record.id))
      erasure_.texts_.AddName(stream.record.name);
    return commit.Current();
  }

  void Report(const Found& found, const std::string& place) {
    Outcome& outcome = erasure_.reached_.emplace_back(OutcomeAt(place, found.rows.GetTable().record));
    outcome.present = found.rows.Present();
    outcome.stored = found.rows.Stored();
    if (found.takes_others)
      outcome.to_do =
          "its query does not tell whose rows are whose, so others' rows go too, and only present ones come back";
    Note(ConsumersOf(transaction_, found.rows, EndsStreams(found)));
  }

  const Found& FindAsAsked(const table::Table& table, const std::string& place) {
    const ObjectId id = table.record.id;
    const Found& found =
        found_.try_emplace(id, lake_, transaction_.Snapshot(), table, request_.test_for(table)).first->second;
    Report(found, place);
    Traces& traces = erasure_.texts_.traces;
    traces.AddValues(found.rows, found.test.columns);
    RejectedRows rejected = RejectedRowsOf(transaction_, found.rows, found.test, traces, request_.hooks);
    rejected_[id] = std::move(rejected.going);
    unclear_ += rejected.unclear;
    return found;
  }

  void FindInNamesake(const TableRecord& record, const columnar::Fields& tested) {
    const std::string place = record.dropped_at ? "dropped table" : "unfinished copy";
    const table::Table& table = Open(record);
    if (std::ranges::all_of(tested, [&](const auto& one) { return FindField(table.definition.columns, one.name); })) {
      FindAsAsked(table, place);
    } else {
      Note({OutcomeAt(place, record, "it lacks a column of the condition; " + HowToPurge())});
    }
  }

  void FindInDerived(const DynamicTable& derived) {
    const ObjectId id = derived.progress.table;
    if (id == scope_.root.id) {
      Note({OutcomeAt("sources of dynamic table", scope_.root,
                      "a refresh brings back what its query still gives; run ERASE on them")});
    } else {
      const table::Table& table = Open(transaction_.Snapshot().FindTable(id).value());
      Report(FindDerivedRows(transaction_, request_.open_session, derived, table, found_), "dynamic table");
      const Millis sources_keep = found_.at(scope_.root.id).rows.GetTable().settings.keep_duration;
      if (table.Base().refs.size() > 1 || table.settings.keep_duration > sources_keep) {
        Note({OutcomeAt("past of dynamic table", table.record,
                        "it may have rows that its sources have forgotten; run ERASE on it too")});
      }
    }
    // They may be made from versions that the sources no longer have.
    found_.at(id).rows.AddAllRemnants();
  }

  /// What a dropped dynamic table was made from is not known.
  void LookAtDropped(const TableRecord& record) {
    const bool was_kept_equal = record.damage.empty() && lake_.Load(record)->definition.owner != ObjectId();
    const auto replaces_it = [&](const DynamicTable& one) {
      return table::SameName(one.record.name, record.name) && one.record.role == record.role;
    };
    if (was_kept_equal && std::ranges::any_of(scope_.derived, replaces_it)) {
      replaced_.push_back(record);
      erasure_.reached_.emplace_back(OutcomeAt("replaced dynamic table, purged whole", record)).is_private = true;
    } else if (was_kept_equal || table::SameName(record.name, scope_.root.name)) {
      erasure_.beyond_.emplace_back(OutcomeAt("dropped table", record, "it may have the rows; " + HowToPurge()))
          .is_private = true;
    }
  }

  void Rewrite(table::PendingCommit& commit, const Found& found) {
    for (const std::string& url : EraseInCommit(commit, transaction_.Snapshot(), found.rows))
      Note({{.place = "adopted file", .name = url, .to_do = "the table reads it no more; delete it"}});
    if (!EndsStreams(found)) return;
    TrimLog(commit, table::Store::kBinlog, commit.Current().record.last_txn);
    commit.Edit(table::Store::kBinlog).properties[std::string(stream::kForcedByProperty)] = "an erasure";
  }

  Erasure& erasure_;
  const ErasureRequest& request_;
  const table::Lake& lake_;
  bool writes_;
  /// Only read.
  table::Transaction transaction_;
  Scope scope_;
  table::NewFiles files_;
  std::map<ObjectId, table::PendingCommit> commits_;
  std::map<ObjectId, Found> found_;
  std::vector<TableRecord> replaced_;
  /// By the table or database that they were for.
  std::map<ObjectId, load::LoadErrorIds> rejected_;
  int64_t unclear_ = 0;
};

Erasure::Erasure(const table::Lake& lake, ErasureRequest request)
    : lake_(lake),
      request_(std::move(request)),
      texts_{.user = request_.user, .without_constants = request_.without_constants} {
  for (const std::string& literal : request_.literals) texts_.traces.AddLiteral(literal);
}

void Erasure::Count() { Attempt(*this, false).Find(); }

void Erasure::Commit() {
  constexpr int kMostTries = 10;
  for (int tries = 1;; ++tries) {
    try {
      const Scope scope(*lake_.Catalog().Snapshot(), request_.table);
      // Most of it is done before writers have to wait. A stream that the condition reads then needs no lock.
      table::Fold(lake_, request_.table);
      for (const DynamicTable& derived : scope.derived) table::Fold(lake_, derived.progress.table);
      const auto locks = scope.TakeLocks(lake_);
      Attempt attempt(*this, true);
      if (attempt.GetScope().Tables() != scope.Tables())
        throw ConflictError("conflict: tables came or went; try again");
      attempt.Find();
      return attempt.Commit();
    } catch (const ConflictError&) {
      if (tries == kMostTries) throw;
    }
  }
}

void Erasure::EraseTexts() {
  lake_.Reports().Flush();
  lake_.Catalog().Commit(
      [&](catalog::Writer& writer) { statements_ = statements_.value_or(0) + texts_.Erase(writer); });
}

void Erasure::RefreshDerived() {
  for (const DynamicTable& derived : scope_->derived) {
    const auto record = lake_.Catalog().Snapshot()->FindObject(derived.record.id);
    if (!record) continue;
    try {
      Refresh(lake_, request_.open_session,
              {.table = record->id, .is_asked_for = DynamicTable::From(*record).progress.lacks_rows});
    } catch (const InputError&) {
      beyond_.push_back({.place = "dynamic table",
                         .name = derived.Name(),
                         .object = derived.progress.table,
                         .to_do = "the rows are erased, but its refresh fails; see information_schema.problems"});
    }
  }
}

void Erasure::Finish() {
  RefreshDerived();
  constexpr Millis kPatience = kMinute;
  const Deadline deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kPatience);
  std::vector<std::string> spared;
  bool is_done = DeleteUnusedFiles(lake_, scope_->Tables(), folders_, deadline, spared);
  for (const std::string& url : spared)
    beyond_.push_back({.place = "uncommitted file", .name = url, .to_do = "delete it, unless an engine is writing"});
  if (is_done) {
    // A server records a statement within a second of its end.
    if (!lake_.Catalog().GetBackend().Announced().empty()) Sleep(std::chrono::milliseconds(1500));
    EraseTexts();
    is_done = lake_.Catalog().GetBackend().WipeDeletedRows(kPatience);
  }
  if (!is_done) {
    throw UnavailableError(
        "the rows are erased from every version, but their old bytes stay while an open transaction may read them; end "
        "that, and run this statement again");
  }
  for (const ObjectId id : scope_->Tables()) {
    const auto record = lake_.Catalog().Snapshot()->FindTable(id);
    if (record && !record->dropped_at) table::BuildIndexes(lake_, id);
  }
}

std::vector<Outcome> Erasure::Outcomes() const {
  std::vector<Outcome> all = reached_;
  // The count would tell a user what others have typed.
  all.push_back({.place = "statements", .stored = request_.user ? std::nullopt : statements_});
  std::ranges::copy(beyond_, std::back_inserter(all));
  std::ranges::move(CopiesOfLake(lake_), std::back_inserter(all));
  return all;
}

}  // namespace moulin::erase
