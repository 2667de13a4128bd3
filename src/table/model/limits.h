#pragma once

// How large a table's definition and its writes may be. Each check throws InputError, naming the limit. They apply to
// what a user asks for and never to maintenance, which has to cope with whatever was committed.

#include <cstddef>

#include "columnar/rows/partitioner.h"
#include "table/model/definition.h"

namespace moulin::table {

/// A simple type is one deep.
inline constexpr int kDeepestType = 64;

void CheckSizeOf(const Definition& definition);

/// Checks the rows of one statement or one loaded file. For one thread.
class WriteLimits {
 public:
  explicit WriteLimits(const Definition& definition)
      : definition_(definition), partitioner_(definition.partitioning, definition.columns) {}

  /// `batch` has flat vectors, and starts with the definition's columns.
  void Check(duckdb::DataChunk& batch);

 private:
  const Definition& definition_;
  columnar::Partitioner partitioner_;
};

/// Each takes a write lock, which is an open file or a lock in PostgreSQL.
void CheckTablesChanged(size_t count);

}  // namespace moulin::table
