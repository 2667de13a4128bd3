#pragma once

#include <duckdb.hpp>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "columnar/rows/row_buffer.h"
#include "table/lake/table.h"

namespace moulin::sql {

/// The ids of the rows that one statement has updated or deleted. Safe on any thread.
class TouchedRows {
 public:
  TouchedRows();
  ~TouchedRows();

  /// Narrows `rows` to those whose ids are new, and notes them. Returns whether all were.
  bool Claim(duckdb::Vector& ids, size_t count, std::vector<uint32_t>& rows);
  std::vector<int64_t> All() const;

 private:
  struct Ids;
  std::mutex mutex_;
  std::unique_ptr<Ids> ids_;
};

/// Turns what INSERT, UPDATE and DELETE do to rows into staged change rows. Its batches start with the table's
/// columns. For one thread.
class RowWriter {
 public:
  RowWriter(columnar::Engine& engine, const table::Table& table);

  void Insert(duckdb::DataChunk& rows);
  void Delete(duckdb::DataChunk& old_rows);
  /// Where the key changes, this deletes the old one and inserts the new.
  void Update(duckdb::DataChunk& old_rows, duckdb::DataChunk& new_rows);

  /// A statement's removals and updates all come before its inserts, so that `SET id = id + 1` loses no row.
  struct Written {
    columnar::RowBuffer first;
    columnar::RowBuffer second;
  };
  Written Finish();

 private:
  /// `rows`, with the staging columns. Valid until the next call.
  duckdb::DataChunk& Marked(duckdb::DataChunk& rows, std::string_view action, bool exact);

  const table::Table& table_;
  columnar::Fields columns_;
  std::unique_ptr<duckdb::DataChunk> marked_;
  columnar::RowBufferWriter first_;
  columnar::RowBufferWriter second_;
};

}  // namespace moulin::sql
