#pragma once

#include <functional>
#include <string>

#include "catalog/backend.h"
#include "catalog/lake_time.h"
#include "catalog/reader.h"

namespace moulin::catalog {

/// The changes that one catalog transaction can make. Its reads see them, and no other writer runs meanwhile.
///
/// Tables and objects are compared and swapped: a record is given with the version that it was read at, or zero if it
/// is new, and a ConflictError is thrown if the stored one has moved on.
class Writer : public Reader {
 public:
  /// The histories of jobs, queries and events forget only what is surely old at `time`.
  explicit Writer(Connection& connection, const LakeTime& time = {}) : Reader(connection), time_(time) {}

  void PutSetting(const std::string& name, const std::string& value);

  /// Also moves the pointers in Iceberg's own catalog table. The tables may swap names.
  void PutTables(const std::vector<TableRecord>& tables);
  /// Forgets a dropped table, with its transactions, ledger and offsets.
  void PurgeTable(const TableRecord& table);

  void AddTransaction(ObjectId table, const TransactionRecord& transaction);
  void ForgetTransactions(ObjectId table, TxnId before);
  void AddInlinedRows(ObjectId table, const InlinedRecord& record);
  /// Makes garbage of them, as readers of an earlier snapshot may still come for them.
  void DiscardInlinedRows(ObjectId table, TxnId through);

  void PutObject(const ObjectRecord& object);
  /// One of them may take the name that another leaves.
  void PutObjects(const std::vector<ObjectRecord>& objects);
  void DeleteObject(const ObjectRecord& object);

  void PutLoad(ObjectId table, const LoadRecord& load);
  /// With its errors.
  void DeleteLoad(ObjectId table, const std::string& url);
  void AddLoadError(ObjectId table, const LoadErrorRecord& error);
  /// Only those of messages, which have no entry in the ledger.
  void ForgetLoadErrors(ObjectId table, Millis before);

  /// It goes with its owner, a table or an object. An empty `body` deletes it.
  void PutCheckpoint(ObjectId owner, const std::string& name, const std::string& body);

  void AddJob(const JobRecord& job);
  void ForgetJobs(Millis before);
  /// Of those with this tag that had no error, forgets all but about the last `count`.
  void KeepLastJobs(const std::string& tag, int64_t count);

  /// Also forgets the role's oldest batches, beyond `most_bytes` of them.
  void AddQueryBatch(ObjectId role, const std::string& body, Millis now, int64_t most_bytes);
  void ForgetQueryBatches(Millis before);

  /// Its id is ignored.
  void AddEvent(const EventRecord& event);
  void ForgetEvents(const std::string& kind, Millis before);
  /// Forgets all but the last `count` of one table or object, or of all.
  void KeepLastEvents(const std::string& kind, std::optional<ObjectId> table, int64_t count);
  void PutState(const std::string& kind, const StateRecord& state);
  void DeleteState(const std::string& kind, const std::string& name);

  /// A file, or with a final slash a folder. Without a grace `not_before` is zero, so that no clock holds it back.
  void AddGarbage(const std::string& url, Millis not_before);
  void AddSuspectedOrphan(const std::string& url);
  void DeleteGarbage(const GarbageRecord& garbage);

  /// Lets `edit` change the values of each row that meets `clauses`, and gives it a new checksum. Damaged rows stay as
  /// they are.
  void Rewrite(const RowLayout& layout, const std::string& clauses, const RowValues& parameters,
               const std::function<void(RowValues&)>& edit);
  /// Mends each damaged row in which one bit has changed. Of the others it drops those of histories, and if
  /// `drops_lost` all that a table can do without.
  std::vector<RepairedRow> Repair(Dialect dialect, bool drops_lost);

 private:
  /// `cells` has a NULL for an id that the database counts.
  void Insert(const RowLayout& layout, RowValues cells);
  /// Deletes the ledger, checkpoints and states of a table or an object.
  void ForgetLoading(ObjectId owner);
  void PutTable(const TableRecord& table, const TableRecord& before);
  void MovePointer(const Name& name, const std::string& from, const std::string& to);

  LakeTime time_;
};

}  // namespace moulin::catalog
