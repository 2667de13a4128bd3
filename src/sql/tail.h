#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sql/exchange/printers.h"
#include "sql/session.h"
#include "stream/consume.h"

namespace moulin::sql {

struct TailOptions {
  std::string stream;
  /// A printer's, or "debezium-json".
  std::string format = "table";
  bool follow = false;
  bool peek = false;
};

/// Prints a stream's changes, round by round. For one thread at a time.
class Tail {
 public:
  /// `session` and `output` must outlive this.
  Tail(const table::Lake& lake, Session& session, TailOptions options, Terminal& output);

  /// Prints and flushes what is unread.
  void Print();
  /// Moves the stream past what Print gave, unless it only peeks. Call it once the reader has all of that, so that a
  /// kill repeats rows and loses none. Throws ConflictError if another consumer has moved the stream.
  void Acknowledge();

 private:
  void Print(table::Transaction& transaction, const stream::StreamRead& read);

  table::Lake lake_;
  Session& session_;
  TailOptions options_;
  catalog::Name name_;
  Terminal& output_;
  std::unique_ptr<ResultSink> printer_;
  /// Commits the move past what was printed last.
  std::unique_ptr<table::Transaction> printed_;
  /// Where peeking has got to, which the catalog is not told.
  std::optional<stream::Offsets> peeked_;
};

}  // namespace moulin::sql
