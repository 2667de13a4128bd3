#include "table/commit/transaction.h"

#include <duckdb.hpp>
#include <list>
#include <ranges>
#include <roaring/roaring.hh>

#include "columnar/vectors.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/commit/conflicts.h"
#include "table/commit/fold.h"
#include "table/commit/small_commits.h"
#include "table/commit/write.h"
#include "table/lake/ownership.h"
#include "table/lake/validation.h"
#include "table/model/change_columns.h"
#include "table/model/limits.h"
#include "table/read/retraction.h"

namespace moulin::table {

using catalog::Name;
using catalog::ObjectKind;

/// A table that the transaction has looked at.
struct Transaction::Work {
  TablePtr stored;  ///< As in the snapshot. Null if it is new.
  TablePtr table;   ///< With the transaction's changes of name and definition.
  Staged staged;
  bool read = false;
  bool isolated = false;
  bool purge = false;
  /// Whether the commit has left its rows in the catalog, or its maintenance to another transaction.
  bool needs_no_maintenance = false;

  bool Redefined() const { return stored && table->definition != stored->definition; }
  bool GainsKey() const { return stored && table->definition.HasKey() && !stored->definition.HasKey(); }
  bool Moved() const {
    return !stored || table->record.name.ToString() != stored->record.name.ToString() ||
           table->record.dropped_at != stored->record.dropped_at || Given();
  }
  bool Given() const { return stored && table->record.role != stored->record.role; }
  bool Changed() const { return Moved() || Redefined() || !staged.Empty(); }

  void EditRecord(const std::function<void(catalog::TableRecord&)>& edit) {
    const auto edited = std::make_shared<Table>(*table);
    edit(edited->record);
    table = edited;
  }

  /// Pending changes are folded under the old rules only at commit, so until then the two cannot be mixed.
  void CheckRulesUnchanged(const MergeRules& rules) const {
    if (!stored || !stored->HasPendingChanges() || staged.overwrite || rules == stored->rules) return;
    throw InputError(
        "the merge rules of {} change in this transaction, which therefore cannot also use its rows; "
        "COMMIT the ALTER TABLE on its own",
        table->Name());
  }

  /// Adds this transaction's changes to the table's newest version.
  void ApplyTo(PendingCommit& commit, catalog::Reader& now, bool has_company = false) {
    const Table& newest = commit.Current();
    if (stored && (Moved() || Redefined() || isolated) &&
        (newest.definition != stored->definition || newest.Name() != stored->Name())) {
      throw ConflictError("conflict: {} was altered by another transaction; run this one again", table->Name());
    }
    // An ALTER that fills a new column has to fill it in every row.
    if (Redefined() && read && newest.record.last_txn != stored->record.last_txn) {
      throw ConflictError("conflict: {} was written while it was being altered; run this again", table->Name());
    }
    if (!Redefined() && !staged.Empty()) CheckStillFits(newest);
    if (stored && isolated) CheckNoLaterWrites(commit.GetLake(), now, *stored, newest, staged);
    // The rows that an overwrite ends need not suit the new definition.
    if (Redefined() && staged.overwrite) FoldInCommit(commit);
    if (Redefined()) AlterInCommit(commit, table->definition);
    if (Moved()) {
      commit.Record().name = table->record.name;
      commit.Record().dropped_at = table->record.dropped_at;
      if (Given()) commit.Record().role = table->record.role;
    }
    needs_no_maintenance = stored && !Redefined() && !Moved() && InlineInCommit(commit, now, staged, has_company);
    if (!staged.Empty() && !needs_no_maintenance) WriteInCommit(commit, staged);
    if (Redefined()) SettleAlteration(commit, stored->definition);
  }

  /// Rows are converted to a newer schema as they are written, but they have not met a newer NOT NULL or default,
  /// and their retractions were marked under the older rules.
  void CheckStillFits(const Table& newest) const {
    if (newest.definition.owner != table->definition.owner) {
      throw ConflictError("conflict: {} got another writer meanwhile; try again", table->Name());
    }
    if (!MarksStillHold(staged.rows, table->rules, newest.rules)) {
      throw ConflictError("conflict: the merge rules of {} were altered meanwhile; try again", table->Name());
    }
    for (const iceberg::Field& column : newest.definition.columns) {
      const iceberg::Field* was = iceberg::FindField(table->definition.columns, column.id);
      if ((column.required && (was == nullptr || !was->required)) ||
          (was == nullptr && newest.definition.defaults.contains(column.id))) {
        throw ConflictError("conflict: column '{}' of {} was altered meanwhile; try again", column.name, table->Name());
      }
    }
  }
};

namespace {

std::map<ObjectId, std::unique_ptr<catalog::Lease>> TakeLocks(const Lake& lake, const std::set<ObjectId>& tables) {
  std::map<ObjectId, std::unique_ptr<catalog::Lease>> locks;
  for (const ObjectId id : tables) locks[id] = lake.TakeWriteLock(id);
  return locks;
}

/// Notes which rows of a table without a key are gone once `rows` have been added to those staged.
void NoteRemovals(const Lake& lake, const Table& table, const columnar::RowBuffer& rows,
                  const std::vector<int64_t>& removed, Staged& staged) {
  const Files files = LiveFiles(lake, staged.overwrite ? "" : ManifestListOf(table.Base().CurrentSnapshot()));
  std::map<size_t, columnar::Positions> by_part;
  for (const int64_t id : removed) by_part[id >> 32].add(static_cast<uint32_t>(id));
  auto position = static_cast<uint32_t>(staged.rows.Rows());
  rows.ForEach([&](duckdb::DataChunk& batch) {
    const auto* actions = columnar::FlatData<duckdb::string_t>(batch.data[table.definition.columns.size()]);
    for (size_t row = 0; row < batch.size(); ++row, ++position) {
      if (Removes(ActionNamed(columnar::View(actions[row])))) by_part[files.size()].add(position);
    }
  });
  for (auto& [part, positions] : by_part) {
    PositionsPtr& dead = part == files.size() ? staged.not_live : staged.dead[files.at(part)->path];
    dead = Union(dead, std::make_shared<columnar::Positions>(std::move(positions)));
  }
}

void NoteOperation(Staged& staged, const std::string& operation) {
  staged.operation = staged.operation.empty() || staged.operation == operation ? operation : "TRANSACTION";
}

}  // namespace

Transaction::Transaction(const Lake& lake, const std::set<ObjectId>& exclusive)
    : lake_(lake),
      locks_(TakeLocks(lake, exclusive)),
      snapshot_(lake.Catalog().Snapshot()),
      objects_(*snapshot_, lake.Now(), lake.Role()) {}

Transaction::~Transaction() { RunRollbackSteps(0); }

void Transaction::RunRollbackSteps(size_t kept) {
  for (const auto& step : std::span(rollback_steps_).subspan(kept)) {
    try {
      step();
    } catch (const std::exception&) {
      // What it would have removed stays, and nothing refers to it.
    }
  }
  rollback_steps_.resize(kept);
}

Transaction::Work& Transaction::WorkOn(const catalog::TableRecord& record) {
  if (!tables_.contains(record.id)) {
    const TablePtr table = lake_.Load(record);
    tables_[record.id] = std::make_unique<Work>(table, table);
  }
  return *tables_.at(record.id);
}

Transaction::Work& Transaction::WorkOn(ObjectId table) {
  if (!FindTable(table)) throw InputError("the table has been dropped");
  return *tables_.at(table);
}

TablePtr Transaction::FindTable(const Name& name) {
  for (const auto& [id, work] : tables_) {
    if (!work->table->record.dropped_at && SameName(work->table->record.name, name)) return work->table;
  }
  const auto record = snapshot_->FindTable(name);
  return record && !tables_.contains(record->id) ? WorkOn(*record).table : nullptr;
}

TablePtr Transaction::FindTable(ObjectId id) {
  if (!tables_.contains(id)) {
    const auto record = snapshot_->FindTable(id);
    if (!record || record->dropped_at) return nullptr;
    WorkOn(*record);
  }
  const TablePtr& table = tables_.at(id)->table;
  return table->record.dropped_at ? nullptr : table;
}

TablePtr Transaction::GetTable(const Name& name) {
  if (TablePtr table = FindTable(name)) return table;
  for (const ObjectKind kind : {ObjectKind::kView, ObjectKind::kStream}) {
    if (objects_.Find(kind, name))
      throw InputError(sql_state::kWrongKind, "{} is a {}, not a table", name.ToString(), NameOf(kind));
  }
  std::vector<std::string> names;
  for (const catalog::TableRecord& record : Tables()) {
    if (lake_.Role() != ObjectId() && record.role != lake_.Role()) continue;
    names.push_back(EqualsIgnoreCase(record.name.db, name.db) ? record.name.name : record.name.ToString());
  }
  throw InputError(sql_state::kNoTable, "table {} does not exist{}", name.ToString(), DidYouMean(name.name, names));
}

std::vector<catalog::TableRecord> Transaction::Tables() const {
  std::vector<catalog::TableRecord> records = snapshot_->Tables();
  std::erase_if(records, [&](const auto& record) { return tables_.contains(record.id); });
  for (const auto& [id, work] : tables_) {
    if (!work->table->record.dropped_at) records.push_back(work->table->record);
  }
  std::erase_if(records, std::mem_fn(&catalog::TableRecord::IsHidden));
  std::ranges::sort(records, {},
                    [](const auto& record) { return std::pair(Lower(record.name.db), Lower(record.name.name)); });
  return records;
}

TableView Transaction::Read(ObjectId table) {
  Work& work = WorkOn(table);
  work.CheckRulesUnchanged(work.table->rules);
  // The rows are checked and put in buckets only at commit.
  if (work.GainsKey() && !work.staged.overwrite) {
    throw InputError(
        "{} gets its key in this transaction, which therefore cannot also use its rows; COMMIT the ADD PRIMARY KEY on "
        "its own",
        work.table->Name());
  }
  TableView view = CurrentView(work.table);
  view.staged = work.staged;
  if (work.staged.overwrite) {
    view.base = nullptr;
    view.watermark = view.through;
  } else {
    work.read = true;
  }
  return view;
}

Name Transaction::FreeName(const Name& name) {
  if (FindTable(name)) throw InputError(sql_state::kTableExists, "table {} already exists", name.ToString());
  objects_.FreeName(ObjectKind::kView, name);
  return objects_.FreeName(ObjectKind::kStream, name);
}

TablePtr Transaction::CreateTable(const Name& name, Definition definition) {
  return AddTable(FreeName(name), std::move(definition));
}

TablePtr Transaction::CreateHiddenTable(const Name& beside, Definition definition) {
  return AddTable({beside.db, Formatted("{}$state-{:016x}", beside.name, NewRandomId())}, std::move(definition));
}

TablePtr Transaction::AddTable(const Name& name, Definition definition) {
  definition.owner = actor_;
  const auto table = std::make_shared<const Table>(lake_.NewTable(name, definition));
  tables_[table->record.id] = std::make_unique<Work>(nullptr, table);
  return table;
}

void Transaction::AlterTable(ObjectId table, Definition definition) {
  Validate(definition);
  Work& work = WorkOn(table);
  CheckOwner(objects_, *work.table, actor_, definition);
  if (actor_ == ObjectId()) definition.owner = work.table->definition.owner;
  if (definition.key != work.table->definition.key && !work.staged.Empty()) {
    throw InputError("this transaction has written to {} without a key; COMMIT before adding one", work.table->Name());
  }
  // From the stored table, as the commit will do it, so that steps in between leave nothing behind.
  const auto altered = std::make_shared<Table>(Redefined(work.stored ? *work.stored : *work.table, definition));
  altered->record = work.table->record;
  if (!work.staged.rows.Empty()) {
    if (altered->rules != work.table->rules) {
      throw InputError("this transaction has written to {} under its present merge rules; COMMIT before changing them",
                       altered->Name());
    }
    const columnar::Fields columns = WithStagingColumns(definition.columns);
    columnar::RowBuffer rows =
        columnar::Collect(lake_.Engine(), columns,
                          columnar::PiecesOf({{columnar::BufferSource(lake_.Engine(), work.staged.rows)}}, {columns}));
    CheckRows(*altered, rows, true);
    work.staged.rows = std::move(rows);
  }
  work.table = altered;
}

void Transaction::RenameTable(ObjectId table, const Name& name) {
  Work& work = WorkOn(table);
  CheckOwner(objects_, *work.table, actor_, "renamed");
  const Name& old = work.table->record.name;
  const Name free = SameName(old, name) ? Name{old.db, name.name} : FreeName(name);
  work.EditRecord([&](catalog::TableRecord& record) { record.name = free; });
}

void Transaction::GiveTable(ObjectId table, ObjectId role) {
  WorkOn(table).EditRecord([&](catalog::TableRecord& record) { record.role = role; });
}

void Transaction::DropTable(ObjectId table, bool purge) {
  try {
    FindTable(table);
  } catch (const CorruptError&) {
    // Its record is enough to purge it.
    if (!purge) throw;
    catalog::TableRecord record = snapshot_->FindTable(table).value();
    record.dropped_at = lake_.Now();
    return OnCommit([record](catalog::Writer& writer, CommitInfo& /*info*/) {
      writer.PutTables({record});
      PurgeTable(writer, writer.FindTable(record.id).value());
    });
  }
  Work& work = WorkOn(table);
  CheckOwner(objects_, *work.table, actor_, "dropped");
  if (!work.stored) {
    tables_.erase(table);
    return;
  }
  work.EditRecord([&](catalog::TableRecord& record) { record.dropped_at = lake_.Now(); });
  work.purge = purge;
}

void Transaction::UndropTable(const Name& name) {
  if (FindTable(name)) throw InputError("table {} exists; rename it before restoring a dropped one", name.ToString());
  const Name free = FreeName(name);
  std::vector<catalog::TableRecord> dropped = snapshot_->DroppedTables();
  for (const auto& [id, work] : tables_) {
    if (work->table->record.dropped_at && !work->purge) dropped.insert(dropped.begin(), work->table->record);
  }
  const auto found = std::ranges::find_if(dropped, [&](const auto& record) { return SameName(record.name, name); });
  if (found == dropped.end()) {
    throw InputError("there is no dropped table {} to restore; dropped tables are kept for {} days", name.ToString(),
                     kDroppedTableAge / kDay);
  }
  WorkOn(*found).EditRecord([&](catalog::TableRecord& record) {
    record.name.db = free.db;
    record.dropped_at.reset();
  });
}

void Transaction::Stage(ObjectId table, const columnar::RowBuffer& rows, const std::string& operation,
                        const std::vector<int64_t>& removed) {
  if (rows.Empty()) return;
  Work& work = WorkOn(table);
  CheckOwner(objects_, *work.table, actor_, "written");
  CheckRows(*work.table, rows, !removed.empty());
  Staged& staged = work.staged;
  if (staged.rows.Rows() + rows.Rows() > UINT32_MAX) {
    throw InputError("a transaction writes at most {} rows to one table; split the work", UINT32_MAX);
  }
  const columnar::RowBuffer marked = WithRetractions(lake_.Engine(), *work.table, rows);
  if (!removed.empty()) NoteRemovals(lake_, *work.table, rows, removed, staged);
  if (staged.rows.Empty()) staged.rows = columnar::RowBuffer(rows.Columns());
  staged.rows.Add(marked);
  NoteOperation(staged, operation);
  work.isolated = work.read;
}

int64_t Transaction::StagedRows(ObjectId table) const {
  const auto found = tables_.find(table);
  return found == tables_.end() ? 0 : found->second->staged.rows.Rows();
}

void Transaction::Truncate(ObjectId table, const std::string& operation) {
  Work& work = WorkOn(table);
  CheckOwner(objects_, *work.table, actor_, "written");
  work.staged = {.overwrite = true, .operation = work.staged.operation};
  NoteOperation(work.staged, operation);
  work.isolated = work.read;
}

std::set<ObjectId> Transaction::WrittenTables() const {
  std::set<ObjectId> ids;
  for (const auto& [id, work] : tables_) {
    if (!work->staged.Empty()) ids.insert(id);
  }
  return ids;
}

bool Transaction::Changed() const {
  return objects_.Changed() || !steps_.empty() || !after_steps_.empty() ||
         std::ranges::any_of(tables_, [](const auto& table) { return table.second->Changed(); });
}

std::function<void()> Transaction::Savepoint() {
  std::map<ObjectId, Work> works;
  for (const auto& [id, work] : tables_) works.emplace(id, *work);
  return [this, works = std::move(works), restore_objects = objects_.Savepoint(), steps = steps_.size(),
          after_steps = after_steps_.size(), rollback_steps = rollback_steps_.size()] {
    RunRollbackSteps(rollback_steps);
    steps_.resize(steps);
    after_steps_.resize(after_steps);
    restore_objects();
    // What was read in between may still decide what is written.
    const auto later = std::exchange(tables_, {});
    for (const auto& [id, work] : works) tables_[id] = std::make_unique<Work>(work);
    for (const auto& [id, work] : later) {
      if (work->stored && work->read) WorkOn(work->stored->record).read = true;
    }
  };
}

void Transaction::ReleaseLocks() { locks_.clear(); }

void Transaction::OnCommit(CommitStep step) { steps_.push_back(std::move(step)); }

void Transaction::AfterCommit(std::function<void()> step) { after_steps_.push_back(std::move(step)); }

void Transaction::OnRollback(std::function<void()> step) { rollback_steps_.push_back(std::move(step)); }

void Transaction::Commit() {
  std::vector<Work*> changed;
  std::set<ObjectId> contended;
  for (const auto& [id, work] : tables_) {
    if (!work->Changed()) continue;
    changed.push_back(work.get());
    if (work->stored) contended.insert(id);
  }
  // An owner has a limit of its own.
  if (actor_ == ObjectId()) CheckTablesChanged(contended.size());
  try {
    if (changed.size() != 1 || !CommitWithOthers(*changed.front())) {
      // Locks are only ever taken in id order, so if those held are not all that are needed, start over.
      if (!std::ranges::includes(locks_ | std::views::keys, contended)) {
        locks_.clear();
        locks_ = TakeLocks(lake_, contended);
      }
      if (!changed.empty() || objects_.Changed() || !steps_.empty()) CommitChanges(changed);
    }
  } catch (...) {
    if (MayHaveLanded(std::current_exception())) rollback_steps_.clear();
    throw;
  }
  rollback_steps_.clear();
  locks_.clear();
  snapshot_.reset();
  for (Work* work : changed) {
    const bool written = !std::exchange(work->staged, {}).Empty() && !work->table->record.dropped_at;
    if (!lake_.Hooks().maintain || (!written && !work->purge) || work->needs_no_maintenance) continue;
    AfterCommit([this, id = work->table->record.id] { lake_.Hooks().maintain(lake_, id); });
  }
  for (const auto& step : after_steps_) {
    try {
      step();
    } catch (const std::exception&) {
      WarnOfLaterWork(lake_, std::current_exception());
    }
  }
}

bool Transaction::CommitWithOthers(Work& work) {
  if (!locks_.empty() || !steps_.empty() || objects_.Changed() || !work.stored || work.isolated || work.Moved() ||
      work.Redefined() || !MayBeInlined(*work.table, work.staged)) {
    return false;
  }
  // A blind write needs it no more, and many that wait would hold back the catalog's log.
  snapshot_.reset();
  const std::optional<bool> wrote_files = lake_.Small().Commit(
      lake_, work.table->record.id,
      [&](PendingCommit& commit, catalog::Reader& now, bool has_company) { work.ApplyTo(commit, now, has_company); });
  if (wrote_files) work.needs_no_maintenance = !*wrote_files;
  return wrote_files.has_value();
}

void Transaction::CommitChanges(const std::vector<Work*>& changed) {
  const auto now = lake_.Catalog().Snapshot();
  NewFiles files(lake_);
  std::list<PendingCommit> commits;
  std::vector<PendingCommit*> in_order;
  CommitInfo info{lake_.Now()};
  for (Work* work : changed) {
    const ObjectId id = work->table->record.id;
    const auto record = now->FindTable(id);
    if (work->stored && (!record || record->dropped_at != work->stored->record.dropped_at)) {
      throw ConflictError("conflict: {} was dropped or restored by another transaction", work->table->Name());
    }
    PendingCommit& commit = commits.emplace_back(lake_, files, work->stored ? *lake_.Load(*record) : *work->table);
    work->ApplyTo(commit, *now);
    if (!work->staged.Empty()) info.transactions[id] = commit.Current().record.last_txn;
    in_order.push_back(&commit);
  }
  CommitAll(lake_, files, in_order, [&](catalog::Writer& writer) {
    objects_.Save(writer);
    objects_.Verify(writer);
    for (const CommitStep& step : steps_) step(writer, info);
    for (const Work* work : changed) {
      if (work->purge) PurgeTable(writer, *writer.FindTable(work->table->record.id));
      if (work->Moved() && !work->table->record.dropped_at) VerifyName(writer, work->table->record.name);
    }
  });
  for (const PendingCommit& commit : commits) {
    if (commit.Current().record.inlined > 0) lake_.Small().MoveSoon(commit.Current().record.id);
  }
}

void PurgeTable(catalog::Writer& writer, const catalog::TableRecord& table) {
  writer.PurgeTable(table);
  if (table.inlined > 0) writer.DiscardInlinedRows(table.id, table.last_txn);
  writer.AddGarbage(FolderOf(table) + "/", 0);
}

void RunTransaction(const Lake& lake, const std::function<void(Transaction&)>& body) {
  constexpr int kMostTries = 50;
  std::set<ObjectId> exclusive;
  for (int tries = 1;; ++tries) {
    Transaction transaction(lake, exclusive);
    try {
      body(transaction);
      exclusive = transaction.WrittenTables();
      return transaction.Commit();
    } catch (const ConflictError&) {
      if (tries == kMostTries) throw;
    }
  }
}

}  // namespace moulin::table
