#pragma once

// `moulin sql` and `moulin tail` ask a server for what they would print, so that it is the same as in one process.
// Their request is a query with a header, and its result has a row for each message.

#include <cstdint>
#include <string>

#include "server/sessions/run.h"
#include "sql/tail.h"

namespace moulin::server::flight {

struct ConsoleRequest {
  enum class Action : uint8_t {
    kExecute,
    kPrintTail,  ///< The query is the stream's name.
    kAcknowledgeTail,
  };

  std::string Encode() const;
  /// Throws InputError.
  static ConsoleRequest Decode(const std::string& header);

  Action action = Action::kExecute;
  std::string format;
  /// Where the statement starts in its script.
  int64_t line = 1;
  int64_t column = 1;
  bool follow = false;
  bool peek = false;
};

enum class ConsoleMessage : uint8_t {
  kOutput,
  kNote,
  kError,
  kCancelled,
  kInTransaction,  ///< Sent last, if the session is in one.
};

/// A session's side of console requests.
class Console final : private sql::Terminal {
 public:
  Console(const table::Lake& lake, sql::Session& session) : lake_(lake), session_(session) {}

  /// The work of `run`. A failure becomes one of its messages.
  void Serve(const ConsoleRequest& request, const std::string& query, StatementRun& run);

 private:
  void Carry(const ConsoleRequest& request, const std::string& query);
  void Send(ConsoleMessage kind, std::string_view text);

  void Write(std::string_view text) override;
  void Flush() override;
  void Note(std::string_view text) override;

  const table::Lake& lake_;
  sql::Session& session_;
  std::optional<sql::Tail> tail_;
  StatementRun* run_ = nullptr;
  std::string waiting_;
};

}  // namespace moulin::server::flight
