#include "erase/erasure.h"

#include "catalog/backend.h"
#include "common/text/text.h"
#include "dynamic/graph.h"
#include "dynamic/lifecycle.h"
#include "erase/copies.h"
#include "erase/derived.h"
#include "erase/rejected_rows.h"
#include "load/ledger/load_problems.h"
#include "stream/stream.h"
#include "table/commit/fold.h"
#include "table/compaction/index_maintenance.h"
#include "table/erase/erase.h"
#include "table/lake/ownership.h"

namespace moulin::erase {
namespace {

using catalog::TableRecord;
using dynamic::DynamicTable;

/// The tables that an erasure reaches, as one snapshot has them.
struct Scope {
  TableRecord root;
  /// Dropped tables that had its name, and a mirror's unfinished copy of it.
  std::vector<TableRecord> namesakes;
  /// In order, and with the root first if that is one.
  std::vector<DynamicTable> derived;
  /// Dropped dynamic tables that had the name of one of those, and all others.
  std::vector<TableRecord> replaced;
  std::vector<TableRecord> unknown;

  Scope(catalog::Reader& snapshot, ObjectId table) {
    const auto found = snapshot.FindTable(table);
    if (!found || found->dropped_at) throw InputError("the table has been dropped");
    root = *found;
    derived = DerivedFrom(snapshot, root);
    for (DynamicTable& one : dynamic::AllDynamicTables(snapshot)) {
      if (one.progress.table == table) derived.insert(derived.begin(), std::move(one));
    }
    const bool is_dynamic = !derived.empty() && derived.front().progress.table == table;
    for (TableRecord& other : snapshot.Tables()) {
      if (!is_dynamic && other.name.db == root.name.db && other.name.name.starts_with(root.name.name + "$"))
        namesakes.push_back(std::move(other));
    }
    for (TableRecord& dropped : snapshot.DroppedTables()) {
      const auto had_its_name = [&](const DynamicTable& one) { return table::SameName(one.record.name, dropped.name); };
      (std::ranges::any_of(derived, had_its_name)                              ? replaced
       : table::SameName(dropped.name, root.name) && dropped.role == root.role ? namesakes
                                                                               : unknown)
          .push_back(std::move(dropped));
    }
  }

  /// Those that are rewritten.
  std::set<ObjectId> Tables() const {
    std::set<ObjectId> ids = {root.id};
    for (const TableRecord& one : namesakes) ids.insert(one.id);
    for (const DynamicTable& one : derived) ids.insert(one.progress.table);
    return ids;
  }
};

std::vector<std::unique_ptr<catalog::Lease>> LocksOf(const table::Lake& lake, const Scope& scope) {
  std::set<ObjectId> refreshed;
  for (const DynamicTable& one : scope.derived) refreshed.insert(one.record.id);
  std::vector<std::unique_ptr<catalog::Lease>> locks;
  locks.reserve(refreshed.size());
  for (const ObjectId id : refreshed) locks.push_back(dynamic::TakeRefreshLock(lake, id));
  for (const ObjectId id : scope.Tables()) locks.push_back(lake.TakeMaintenanceLock(id));
  for (const ObjectId id : scope.Tables()) locks.push_back(lake.TakeWriteLock(id));
  return locks;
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
    const table::Table& root = Open(scope_.root);
    const table::RowTest test = request_.test_for(root);
    const table::ErasedRows& rows = FindIn(root, test, "table");
    erasure_.traces_.AddValues(rows, test.columns);
    rejected_[scope_.root.id] = RejectedRowsOf(transaction_, rows, test, erasure_.traces_, request_.hooks);
    std::ranges::move(SourcesOf(transaction_, rows), std::back_inserter(erasure_.beyond_));
    for (const TableRecord& namesake : scope_.namesakes) FindInNamesake(namesake, test.columns);
    const auto database = transaction_.GetObjects().Get(catalog::ObjectKind::kDatabase, {"", scope_.root.name.db});
    rejected_[database.id] = RejectedRowsOf(transaction_.Snapshot(), database.id, erasure_.traces_);
    for (const DynamicTable& derived : scope_.derived) FindInDerived(derived);
    NoteDroppedTables();
    std::ranges::move(DefinitionsWith(transaction_, erasure_.traces_), std::back_inserter(erasure_.beyond_));
    erasure_.rejected_rows_ = 0;
    for (const auto& [owner, errors] : rejected_) erasure_.rejected_rows_ += std::ssize(errors);
  }

  void Commit() {
    std::vector<table::PendingCommit*> changed;
    for (auto& [id, commit] : commits_) {
      if (!erased_.contains(id)) continue;
      const std::vector<std::string> outside = EraseInCommit(commit, transaction_.Snapshot(), erased_.at(id));
      for (const std::string& url : outside) {
        erasure_.beyond_.push_back(
            {.place = "adopted file", .name = url, .to_do = "the table reads it no more; delete it"});
      }
      if (commit.Changed()) changed.push_back(&commit);
    }
    const table::ErasedRows& rows = erased_.at(scope_.root.id);
    const auto mirror = table::OwnerOf(transaction_.GetObjects(), rows.GetTable());
    const int64_t lacking = mirror && mirror->kind == catalog::ObjectKind::kPipe ? rows.Present() : 0;
    // Once the rows are gone, nothing could tell what to look for.
    erasure_.EraseTexts();
    CommitAll(lake_, files_, changed, [&](catalog::Writer& writer) {
      if (Scope(writer, request_.table).Tables() != scope_.Tables())
        throw ConflictError("conflict: a dynamic table was created during the erasure; try again");
      for (const auto& [owner, errors] : rejected_) ForgetRejectedRows(writer, owner, errors);
      if (lacking > 0) load::NoteErasedRows(writer, scope_.root.id, lacking, lake_.Now());
      for (const DynamicTable& derived : scope_.derived) StartAnew(writer, derived);
      for (const TableRecord& replaced : scope_.replaced) table::PurgeTable(writer, replaced);
      table::HastenGarbage(writer, erasure_.folders_);
    });
    for (const DynamicTable& derived : scope_.derived)
      erasure_.derived_.emplace_back(derived, erased_.at(derived.progress.table).Present() > 0);
  }

 private:
  const table::Table& Open(const TableRecord& record) {
    table::PendingCommit& commit = commits_.try_emplace(record.id, lake_, files_, *lake_.Load(record)).first->second;
    if (!commit.Current().settings.cleanup_enabled) {
      throw InputError("table {} has gc.enabled set to false; to erase from it, first set that to true",
                       record.name.ToString());
    }
    if (writes_) FoldInCommit(commit);
    erasure_.tables_.push_back(record.id);
    erasure_.folders_.push_back(table::FolderOf(record) + "/");
    erasure_.names_.Add(record.name.name, Strength::kLikely);
    for (const stream::Stream& stream : stream::StreamsOn(transaction_.Snapshot(), record.id))
      erasure_.names_.Add(stream.record.name.name, Strength::kLikely);
    return commit.Current();
  }

  table::ErasedRows& FindIn(const table::Table& table, const table::RowTest& test, const std::string& place) {
    const TableRecord& record = table.record;
    table::ErasedRows& rows = erased_.try_emplace(record.id, lake_, transaction_.Snapshot(), table, test).first->second;
    Outcome& outcome = erasure_.reached_.emplace_back(OutcomeAt(place, record));
    outcome.present = rows.Present();
    outcome.stored = rows.Stored();
    std::ranges::move(ConsumersOf(transaction_, rows), std::back_inserter(erasure_.beyond_));
    return rows;
  }

  void FindInNamesake(const TableRecord& record, const columnar::Fields& tested) {
    const std::string place = record.dropped_at ? "dropped table" : "unfinished copy";
    const table::Table& table = Open(record);
    if (std::ranges::all_of(tested, [&](const auto& one) { return FindField(table.definition.columns, one.name); })) {
      const table::RowTest test = request_.test_for(table);
      const table::ErasedRows& rows = FindIn(table, test, place);
      erasure_.traces_.AddValues(rows, test.columns);
      rejected_[record.id] = RejectedRowsOf(transaction_, rows, test, erasure_.traces_, request_.hooks);
    } else {
      erasure_.beyond_.push_back(OutcomeAt(place, record, "it lacks a column of the condition; " + kPurgeIt));
    }
  }

  void FindInDerived(const DynamicTable& derived) {
    const ObjectId id = derived.progress.table;
    if (id == scope_.root.id) {
      erasure_.beyond_.push_back(OutcomeAt("sources of dynamic table", scope_.root,
                                           "a refresh brings back what its query still gives; run ERASE on them"));
    } else {
      const table::Table& table = Open(transaction_.Snapshot().FindTable(id).value());
      FindIn(table, TestOfDerived(transaction_, request_.open_session, derived, table, erased_), "dynamic table");
    }
    // They may be made from versions that the sources no longer have.
    erased_.at(id).AddAllRemnants();
    if (const table::Table& table = erased_.at(id).GetTable(); id != scope_.root.id && table.Base().refs.size() > 1) {
      erasure_.beyond_.push_back(OutcomeAt("tags of dynamic table", table.record,
                                           "they may have rows that its sources have forgotten; run ERASE on it too"));
    }
  }

  /// What a dropped dynamic table was made from is not known.
  void NoteDroppedTables() {
    for (const TableRecord& record : scope_.unknown) {
      const bool had_name = table::SameName(record.name, scope_.root.name);
      if (had_name || lake_.Load(record)->definition.owner != ObjectId())
        erasure_.beyond_.push_back(OutcomeAt("dropped table", record, "it may have the rows; " + kPurgeIt));
    }
  }

  inline static const std::string kPurgeIt =
      Formatted("it goes {} days after its drop, or UNDROP it and drop it with PURGE", table::kDroppedTableAge / kDay);

  Erasure& erasure_;
  const ErasureRequest& request_;
  const table::Lake& lake_;
  bool writes_;
  /// Only read.
  table::Transaction transaction_;
  Scope scope_;
  table::NewFiles files_;
  std::map<ObjectId, table::PendingCommit> commits_;
  std::map<ObjectId, table::ErasedRows> erased_;
  /// By the table or database that they were for.
  std::map<ObjectId, load::LoadErrorIds> rejected_;
};

Erasure::Erasure(const table::Lake& lake, ErasureRequest request) : lake_(lake), request_(std::move(request)) {
  for (const std::string& literal : request_.literals) traces_.AddLiteral(literal);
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
      const auto locks = LocksOf(lake_, scope);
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
  const StoredTexts texts{traces_, [&](std::string_view sql) { return names_.AreIn(sql); }, request_.without_constants};
  lake_.Catalog().Commit([&](catalog::Writer& writer) { statements_ = statements_.value_or(0) + texts.Erase(writer); });
}

void Erasure::Finish() {
  for (const auto& [derived, lacks_rows] : derived_) {
    try {
      Refresh(lake_, request_.open_session, {.table = derived.record.id, .is_asked_for = lacks_rows});
    } catch (const InputError&) {
      beyond_.push_back({.place = "dynamic table",
                         .name = derived.Name(),
                         .object = derived.progress.table,
                         .to_do = "the rows are erased, but its refresh fails; see information_schema.problems"});
    }
  }
  constexpr Millis kPatience = kMinute;
  const Deadline deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kPatience);
  bool is_done = DeleteUnusedFiles(lake_, tables_, folders_, deadline);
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
  for (const ObjectId id : tables_) {
    const auto record = lake_.Catalog().Snapshot()->FindTable(id);
    if (record && !record->dropped_at) table::BuildIndexes(lake_, id);
  }
}

std::vector<Outcome> Erasure::Outcomes() const {
  std::vector<Outcome> all = reached_;
  all.push_back({.place = "rejected rows", .stored = rejected_rows_});
  all.push_back({.place = "statements", .stored = statements_});
  std::ranges::copy(beyond_, std::back_inserter(all));
  std::ranges::move(CopiesOfLake(lake_), std::back_inserter(all));
  return all;
}

}  // namespace moulin::erase
