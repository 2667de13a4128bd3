#pragma once

#include <span>
#include <string>
#include <vector>

#include "load/ledger/rejections.h"

namespace moulin::pipe {

struct Reread {
  /// With the table's columns and the staging columns.
  columnar::RowBuffer rows;
  /// For each rejected row: how many of `rows` it gave, in order, and why it gave none if it is still bad.
  std::vector<int64_t> counts;
  std::vector<std::string> errors;
};

using RereadSink = std::function<void(std::span<load::RejectedRow> rows, const Reread& read,
                                      std::span<const catalog::LoadErrorRecord* const> records)>;

/// Reads a batch's rows for the table as it is now, as their load would, and gives them to `sink` some at a time.
/// `records` are the table's entries in load_errors. Rows that have none are taken out of the batch.
void ReadAgain(table::Transaction& transaction, const table::Table& table, load::RejectedBatch& batch,
               const std::map<load::LoadErrorId, const catalog::LoadErrorRecord*>& records,
               const load::LoadHooks& hooks, const RereadSink& sink);

/// Its file and line, or its partition and offset.
std::string NameOf(const catalog::LoadErrorRecord& record);

}  // namespace moulin::pipe
