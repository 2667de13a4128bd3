#pragma once

#include <functional>
#include <string>
#include <vector>

#include "table/commit/manifest_edit.h"

namespace moulin::table {

/// The next version of a table, while one commit puts it together under the write lock. Each step sees the steps
/// before it. Nobody else sees any until CommitAll.
class PendingCommit {
 public:
  /// `table` is as the catalog has it now, or new.
  PendingCommit(const Lake& lake, NewFiles& files, Table table);

  const Lake& GetLake() const { return lake_; }
  NewFiles& Files() const { return files_; }
  const Table& Current() const { return table_; }
  /// For its name and the like. The transaction ids and the pointers are this class's to move.
  catalog::TableRecord& Record() { return table_.record; }
  /// The commit's time, which is not before that of any earlier commit to the table. Those that a jump of the clock has
  /// dated in the future are dated again.
  Millis Time() const { return time_; }
  /// As Lake::Ago, from that time.
  Millis Ago(Millis age) const { return time_ - clock_.Doubt(age) - age; }
  /// As catalog::LakeTime::Doubt.
  Millis Doubt(Millis age) const { return clock_.Doubt(age); }

  /// Takes the table's next transaction id. The snapshots added after this are of that transaction.
  TxnId BeginTransaction();
  /// Records it, once its snapshots have been added.
  void EndTransaction(const std::string& operation, int64_t rows, bool direct);

  /// A whole transaction of change rows that stay in the catalog. `rows` has the table's next id.
  void AddInlined(catalog::InlinedRecord rows, const std::string& operation, int64_t count);
  /// Moves all such rows to the change store, as one snapshot. It has to come before any other change to the stores.
  void MoveInlined();

  /// Gives the store's next snapshot this id, and these entries in its summary.
  void NameNextSnapshot(Store store, SnapshotId id, Properties summary);

  /// Adds a snapshot to the change store or the binlog. `last` is the newest transaction that the store has seen.
  void AddLogSnapshot(Store store, const FileChanges& changes, TxnId last);

  struct BaseSnapshot {
    FileChanges files;
    /// Absent if the table's rows stay as they are.
    std::optional<TxnId> watermark;
    /// The change store's sequence number when it held nothing after the watermark. By default, its present one.
    std::optional<int64_t> change_sequence;
    FileChanges tombstones;
    /// Since when the table has had these rows, if that is before this commit. The snapshot is dated so, but after
    /// its parent.
    std::optional<Millis> since;
    /// Iceberg's word for it, if its files do not tell.
    std::string operation;
  };
  void AddBaseSnapshot(const BaseSnapshot& snapshot);

  /// Expires a store's snapshots before the one at index `first_kept`, except those that a tag names. Their files are
  /// deleted after `grace`, once no reader of ours holds them. Other engines' last checkpoints move to new snapshots.
  void ExpireSnapshots(Store store, size_t first_kept, Millis grace);
  /// Moves those checkpoints, for a caller that takes snapshots out itself. Other engines look for them along the
  /// parents, which end at the last gap.
  void CarryCheckpoints(Store store, size_t first_kept);

  /// Changes the definition of every store. The caller has folded what the change would give another meaning.
  void Redefine(const Definition& definition);
  /// A store's metadata, to be changed in place until Current is next copied. Earlier copies do not change.
  iceberg::TableMetadata& Edit(Store store);
  /// Has a file that the table does not refer to deleted, once other engines have had time to finish with it.
  void Discard(const std::string& url);
  /// Gives up reading the table as of transactions before this one.
  void ForgetBefore(TxnId oldest);

  bool Changed() const;

 private:
  friend void CommitAll(const Lake&, NewFiles&, const std::vector<PendingCommit*>&,
                        const std::function<void(catalog::Writer&)>&);

  iceberg::SnapshotStamp NextStamp(Store store) const;
  void AddSnapshot(Store store, const iceberg::SnapshotStamp& stamp, const FileChanges& changes, bool same_rows,
                   Properties summary, std::optional<Millis> since = std::nullopt);
  void AddGarbage(const std::string& url, Millis grace);
  void WriteMetadata();
  void SaveHistory(catalog::Writer& writer) const;

  const Lake& lake_;
  NewFiles& files_;
  Table original_;
  Table table_;
  catalog::LakeTime clock_;
  Millis time_;
  std::array<std::shared_ptr<iceberg::TableMetadata>, 3> edited_;
  std::map<Store, std::pair<SnapshotId, Properties>> named_;
  std::vector<catalog::TransactionRecord> transactions_;
  /// Those that this commit adds and has not moved.
  std::vector<catalog::InlinedRecord> inlined_;
  bool moved_stored_rows_ = false;
  std::vector<catalog::GarbageRecord> garbage_;
  int64_t files_added_ = 0;
  int64_t bytes_added_ = 0;
};

/// Syncs the files, then makes the pending commits and whatever `more` writes visible in one catalog transaction.
void CommitAll(const Lake& lake, NewFiles& files, const std::vector<PendingCommit*>& commits,
               const std::function<void(catalog::Writer&)>& more = nullptr);

/// Takes a table's write lock, lets `change` work on a pending commit of its newest version, and commits that if it
/// changed. Inlined rows are moved first. Returns the table as it then is.
TablePtr ChangeTable(const Lake& lake, NewFiles& files, ObjectId table,
                     const std::function<void(PendingCommit&, catalog::Reader&)>& change);

/// `table` if it has no inlined rows, and otherwise its newest version once they have been moved. The caller holds the
/// snapshot that `table` is from.
TablePtr WithRowsInFiles(const Lake& lake, TablePtr table);

/// Tells of a failure in work that follows a commit. An error would make the caller repeat what has been committed.
void WarnOfLaterWork(const Lake& lake, const std::exception_ptr& failure);

inline constexpr Millis kLongestGrace = 10 * kMinute;
/// How long other engines' readers get to finish with a file that the table no longer refers to.
Millis GraceOf(const Table& table);

/// The index of a store's first snapshot that was still current at `time`, or that is among its last `count`.
size_t FirstSnapshotToKeep(const iceberg::TableMetadata& store, Millis time, int64_t count);

}  // namespace moulin::table
