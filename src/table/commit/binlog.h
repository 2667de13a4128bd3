#pragma once

#include <vector>

#include "table/commit/new_files.h"
#include "table/read/staged.h"

namespace moulin::table {

/// Writes row deltas as binlog files. `deltas` have the change columns and are in order; here they get their final
/// offsets, which count from 1 in each transaction, and the name of their partition.
std::vector<iceberg::DataFile> WriteBinlog(const Lake& lake, NewFiles& files, const Table& table,
                                           const columnar::RowBuffer& deltas);

/// The same for runs of deltas from resolve.
std::vector<iceberg::DataFile> WriteBinlog(const Lake& lake, NewFiles& files, const Table& table,
                                           std::vector<columnar::RowBuffer> runs);

/// The same for staged rows that are all inserts, and all of the transaction `txn`.
std::vector<iceberg::DataFile> WriteInserts(const Lake& lake, NewFiles& files, const Table& table, const Staged& staged,
                                            TxnId txn);

/// What WriteBinlog would write, in memory.
columnar::RowBuffer AsBinlogRows(const Lake& lake, const Table& table, std::vector<columnar::RowBuffer> runs);

/// Deltas that are in order, with `columns`, and offsets that count from 1 in each transaction.
columnar::RowPieces Renumbered(columnar::Engine& engine, const columnar::RowBuffer& deltas,
                               const columnar::Fields& columns);

/// Puts runs of deltas from resolve in one order.
columnar::RowBuffer MergeDeltas(const Lake& lake, const Table& table, std::vector<columnar::RowBuffer> runs);

/// `rows`, of the table's columns, as deltas of one action and transaction.
columnar::RowBuffer AsDeltas(const Lake& lake, const Table& table, columnar::RowPieces rows, std::string_view action,
                             TxnId txn);

/// Names the partitions of rows as streams do: Iceberg's partition path, without the bucket. For one thread.
class UnitNamer {
 public:
  /// `columns` has the table's partition source columns.
  UnitNamer(const Table& table, const columnar::Fields& columns);
  ~UnitNamer();

  /// Makes `units` each row's name, or NULL throughout if the table is not partitioned. Valid while this is.
  void Name(duckdb::DataChunk& batch, duckdb::Vector& units);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace moulin::table
