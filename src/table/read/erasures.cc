#include "table/read/erasures.h"

#include <duckdb.hpp>

#include "columnar/rows/filtered_source.h"
#include "columnar/vectors.h"
#include "table/model/change_columns.h"

namespace moulin::table {

std::set<TxnId> ErasuresOf(catalog::Reader& snapshot, ObjectId table, TxnId after, TxnId through) {
  std::set<TxnId> erasures;
  for (const catalog::TransactionRecord& transaction : snapshot.Transactions(table, after, through)) {
    if (transaction.operation == kEraseOperation) erasures.insert(transaction.id);
  }
  return erasures;
}

columnar::RowSourcePtr WithoutTransactions(columnar::RowSourcePtr source, std::set<TxnId> transactions) {
  const auto keep = [transactions = std::move(transactions)](duckdb::DataChunk& batch, std::vector<uint32_t>& kept) {
    columnar::ForEachStored<int64_t>(batch.data[0], batch.size(), [&](size_t row, int64_t txn) {
      if (!transactions.contains(TxnId(txn))) kept.push_back(row);
    });
  };
  return FilteredSource(std::move(source), {TransactionField()}, keep);
}

}  // namespace moulin::table
