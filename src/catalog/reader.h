#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "catalog/connection.h"
#include "catalog/records.h"
#include "catalog/rows.h"

namespace moulin::catalog {

/// The catalog's queries, inside one database transaction. Safe on any thread.
///
/// Each row is verified, and one that fails its checksum is a CorruptError. So that others go on working, a table's
/// record is marked instead, and lists of objects, histories and garbage leave the row out.
class Reader {
 public:
  explicit Reader(Connection& connection) : connection_(connection) {}
  virtual ~Reader() = default;

  std::optional<std::string> Setting(const std::string& name);

  /// Not a dropped one.
  std::optional<TableRecord> FindTable(const Name& name);
  /// Dropped or not.
  std::optional<TableRecord> FindTable(ObjectId id);
  /// By database and name.
  std::vector<TableRecord> Tables();
  /// Most recently dropped first.
  std::vector<TableRecord> DroppedTables();

  /// Those that are still recorded among (after, through], in order.
  std::vector<TransactionRecord> Transactions(ObjectId table, TxnId after, TxnId through);
  /// The last one committed at or before `time`.
  std::optional<TransactionRecord> TransactionAt(ObjectId table, Millis time);
  /// Those of (after, through], in order. They outlast their move to the change store as garbage does.
  std::vector<InlinedRecord> InlinedRows(ObjectId table, TxnId after, TxnId through);

  std::optional<ObjectRecord> FindObject(ObjectKind kind, const Name& name);
  std::optional<ObjectRecord> FindObject(ObjectId id);
  /// By database and name.
  std::vector<ObjectRecord> Objects(ObjectKind kind);
  /// Whether that list leaves one out.
  bool AnyDamaged(ObjectKind kind);

  /// Of every object, and if `with_tables` of every table.
  Versions AllVersions(bool with_tables);

  std::optional<LoadRecord> FindLoad(ObjectId table, const std::string& url);
  /// Those whose URL starts with `prefix`, by URL.
  std::vector<LoadRecord> Loads(ObjectId table, const std::string& prefix = "");
  /// Only the URL and `loaded_version` of those from `first` to `last`, by URL.
  std::vector<std::pair<std::string, std::string>> LoadedVersions(ObjectId table, const std::string& first,
                                                                  const std::string& last);
  std::vector<LoadRecord> LoadsBefore(ObjectId table, Millis time);
  std::vector<LoadErrorRecord> LoadErrors(ObjectId table);

  /// Where a source or a sink stands, in bytes that only it reads. Empty if nowhere.
  std::string Checkpoint(ObjectId owner, const std::string& name);
  /// Those of all owners.
  std::vector<std::string> CheckpointsNamed(const std::string& name);

  /// Those that started at or after `since`, newest first.
  std::vector<JobRecord> Jobs(Millis since);

  /// The statements that one role or all ran, in batches that the room of tables encodes.
  std::vector<std::string> QueryBatches(std::optional<ObjectId> role, Millis since);

  int64_t LastEventId();
  /// Up to `limit`, oldest first.
  std::vector<EventRecord> EventsAfter(int64_t id, int64_t limit);
  /// The last `limit` of one table or of all, newest first.
  std::vector<EventRecord> LastEvents(const std::string& kind, std::optional<ObjectId> table, int64_t limit);
  /// By name.
  std::vector<StateRecord> States(const std::string& kind);

  /// Up to `limit` of the oldest entries whose time has come.
  std::vector<GarbageRecord> DueGarbage(Millis now, int64_t limit);

  /// The date of the last commit that has a marker and is not later than `time`.
  std::optional<Millis> LastCommitBy(Millis time);

  /// Verifies the settings, tables, objects and checkpoints, or all that there is.
  std::vector<DamagedRow> Damage(bool with_histories);
  /// The rows that lists have left out since the last call.
  std::vector<DamagedRow> TakeLeftOut();

 protected:
  /// The rows of a table that meet `clauses`, verified, each with all its columns.
  std::vector<Row> Select(const RowLayout& layout, const std::string& clauses, const RowValues& parameters = {},
                          bool leaves_out_damage = false);
  DamagedRow Describe(const RowLayout& layout, const RowValues& row);
  std::vector<Row> Query(const std::string& sql, const std::vector<SqlValue>& parameters = {});
  int64_t Execute(const std::string& sql, const std::vector<SqlValue>& parameters = {});

 private:
  std::vector<TableRecord> SelectTables(const std::string& clauses, const std::vector<SqlValue>& parameters = {});
  std::vector<TransactionRecord> SelectTransactions(const std::string& clauses,
                                                    const std::vector<SqlValue>& parameters);
  std::vector<ObjectRecord> SelectObjects(const std::string& clauses, const std::vector<SqlValue>& parameters,
                                          bool leaves_out_damage = false);
  std::vector<EventRecord> SelectEvents(const std::string& clauses, const std::vector<SqlValue>& parameters);
  std::vector<LoadRecord> SelectLoads(const std::string& clauses, const std::vector<SqlValue>& parameters);
  std::vector<DamagedRow> DamageIn(const RowLayout& layout, const std::string& clauses = "",
                                   const RowValues& parameters = {});

  std::mutex mutex_;
  Connection& connection_;
  std::vector<DamagedRow> left_out_;
};

}  // namespace moulin::catalog
