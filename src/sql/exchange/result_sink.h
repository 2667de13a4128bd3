#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "columnar/duckdb_fwd.h"
#include "common/text/text.h"

namespace moulin::sql {

/// Receives what statements give, on the thread that runs them.
class ResultSink {
 public:
  virtual ~ResultSink() = default;

  /// Called just before Begin. If `only_reads`, the statement has no effect besides its rows. Otherwise they come
  /// once it has succeeded.
  virtual void Expect(duckdb::ClientContext& /*context*/, const std::vector<duckdb::LogicalType>& /*types*/,
                      bool /*only_reads*/) {}
  /// A statement that returns rows calls Begin, then Rows for each batch, then End, unless it fails on the way.
  virtual void Begin(const std::vector<std::string>& names) = 0;
  /// `context` is for printing values as the session would. The memory of a query's `batch` is not used again.
  virtual void Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) = 0;
  virtual void End() = 0;

  /// What a statement without rows did. Called after its commit.
  virtual void Note(const std::string& text) = 0;
  /// How many rows an INSERT or its like has changed, for a person to read.
  virtual void Affected(int64_t rows) { Note(Counted(rows, "row") + " affected"); }
  /// How many rows a statement wrote or loaded. Called after its commit.
  virtual void Wrote(int64_t /*rows*/) {}

  /// Whether the reader wants no more rows of a statement that only reads. Its failure then undoes no transaction.
  virtual bool Abandoned() const { return false; }
};

}  // namespace moulin::sql
