#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "server/postgres/client.h"

namespace moulin::server::postgres {

/// A statement whose rows are taken some at a time. Its query waits while a few megabytes are unread.
class Cursor {
 public:
  /// Returns once the columns are known, or the statement has ended. Throws its failure.
  Cursor(PostgresClient& client, sql::Statement statement, std::optional<sql::GivenRows> parameters);
  Cursor(const Cursor&) = delete;
  ~Cursor() { client_.Close(run_); }

  const ResultStart& Start() const { return start_; }
  /// How many rows have been taken.
  int64_t Position() const { return position_; }
  /// Gives `sink` the columns, and up to `count` rows. Without one, the rows are passed over. Returns how many there
  /// were.
  int64_t Fetch(sql::ResultSink* sink, int64_t count);

 private:
  PostgresClient& client_;
  sql::Statement statement_;
  /// As they were when the statement was last allowed.
  catalog::Versions roles_;
  std::shared_ptr<StatementRun> run_;
  ResultStart start_;
  std::deque<Batches::value_type> batches_;
  /// The one that is being taken, and how much of it has been.
  std::shared_ptr<duckdb::DataChunk> batch_;
  size_t taken_ = 0;
  int64_t position_ = 0;
};

}  // namespace moulin::server::postgres
