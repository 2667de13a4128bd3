#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "table/lake/objects.h"
#include "table/read/table_view.h"

namespace moulin::table {

/// How long a dropped table can be restored.
inline constexpr Millis kDroppedTableAge = 7 * kDay;

/// What a commit did, for the catalog changes that go with it.
struct CommitInfo {
  Millis time = 0;
  /// The transaction id of each table that got rows.
  std::map<ObjectId, TxnId> transactions;
  /// For steps that change the same object to note how the first of them found it.
  std::map<ObjectId, catalog::ObjectRecord> objects_before;
};

using CommitStep = std::function<void(catalog::Writer&, CommitInfo&)>;

/// Reads one snapshot of the whole lake with its own changes on top, and commits those changes all at once or not at
/// all. Destroying it without a commit leaves no trace. For one thread at a time; the views it gives are for any.
///
/// Methods that change something throw InputError if they cannot, and then change nothing.
class Transaction {
 public:
  /// Holding the write locks of `exclusive` from before the snapshot makes sure that no write to them conflicts.
  explicit Transaction(const Lake& lake, const std::set<ObjectId>& exclusive = {});
  ~Transaction();

  const Lake& GetLake() const { return lake_; }
  catalog::Reader& Snapshot() const { return *snapshot_; }
  Objects& GetObjects() { return objects_; }

  /// From now on it may write the tables of this owner, and give it others.
  void ActAs(ObjectId owner) { actor_ = owner; }

  /// Null if there is none.
  TablePtr FindTable(const catalog::Name& name);
  TablePtr FindTable(ObjectId id);
  /// Throws InputError, suggesting the nearest, if there is none.
  TablePtr GetTable(const catalog::Name& name);
  /// By database and name, without the hidden ones.
  std::vector<catalog::TableRecord> Tables() const;

  /// A table's rows, with those staged. Rows that are staged after this get snapshot isolation; other writes are blind
  /// and conflict with nothing.
  TableView Read(ObjectId table);

  /// The name as it will be stored. Throws InputError if its database does not exist, or if a table, view or stream
  /// has it.
  catalog::Name FreeName(const catalog::Name& name);
  TablePtr CreateTable(const catalog::Name& name, Definition definition);
  /// One for the actor's own use, beside the table that has this name.
  TablePtr CreateHiddenTable(const catalog::Name& beside, Definition definition);
  void AlterTable(ObjectId table, Definition definition);
  void RenameTable(ObjectId table, const catalog::Name& name);
  /// Makes a user or a role its owner.
  void GiveTable(ObjectId table, ObjectId role);
  /// If `purge`, it cannot be undropped, and its files go at once.
  void DropTable(ObjectId table, bool purge = false);
  /// Restores the table that was last dropped under this name.
  void UndropTable(const catalog::Name& name);

  /// Adds `rows`, which have the table's columns and the staging columns. For a table without a key, `removed` has the
  /// row id of each DELETE and UPDATE_BEFORE row: its ScanPlan part id times 2^32, plus its position.
  void Stage(ObjectId table, const columnar::RowBuffer& rows, const std::string& operation,
             const std::vector<int64_t>& removed = {});
  /// How many rows are staged for a table, so that the next gets the `_file_offset` after that. This is no read of it.
  int64_t StagedRows(ObjectId table) const;
  /// Empties a table.
  void Truncate(ObjectId table, const std::string& operation);
  /// Tables that were given rows or emptied.
  std::set<ObjectId> WrittenTables() const;
  /// Whether a commit would do anything.
  bool Changed() const;

  /// Returns what undoes all changes from now on, as often as it is called.
  std::function<void()> Savepoint();

  /// Gives up the locks that were taken at the start. Call it before anything that takes locks of its own, as a fold
  /// does.
  void ReleaseLocks();

  /// Runs `step` inside the commit's catalog transaction, where it may throw to refuse the commit.
  void OnCommit(CommitStep step);
  /// Runs `step` once the commit is durable. It is maintenance that can be made up for, so its failure is only a
  /// warning.
  void AfterCommit(std::function<void()> step);
  /// Runs `step` when the transaction ends and surely has not committed. A failure in it is ignored.
  void OnRollback(std::function<void()> step);

  /// Throws ConflictError if a concurrent commit rules this one out. Nothing else may be called afterwards.
  void Commit();

 private:
  struct Work;

  TablePtr AddTable(const catalog::Name& name, Definition definition);
  Work& WorkOn(const catalog::TableRecord& record);
  Work& WorkOn(ObjectId table);
  /// Runs and forgets all but the first `kept`.
  void RunRollbackSteps(size_t kept);
  /// Whether it has committed, together with other small blind writes to the same table.
  bool CommitWithOthers(Work& work);
  void CommitChanges(const std::vector<Work*>& changed);

  const Lake& lake_;
  std::map<ObjectId, std::unique_ptr<catalog::Lease>> locks_;
  std::unique_ptr<catalog::Reader> snapshot_;
  Objects objects_;
  ObjectId actor_;
  std::map<ObjectId, std::unique_ptr<Work>> tables_;
  std::vector<CommitStep> steps_;
  std::vector<std::function<void()>> after_steps_;
  std::vector<std::function<void()>> rollback_steps_;
};

/// Forgets a dropped table and makes all its files garbage.
void PurgeTable(catalog::Writer& writer, const catalog::TableRecord& table);

/// Runs `body` in a transaction and commits it. After a conflict in either it runs again, holding the locks of the
/// tables that it wrote, so that it cannot starve.
void RunTransaction(const Lake& lake, const std::function<void(Transaction&)>& body);

}  // namespace moulin::table
