#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sql/parse/lexer.h"
#include "sql/state/session_rights.h"
#include "table/lake/lake.h"

namespace moulin::server::dashboard {

/// What one statement gave: rows, a note, or neither.
struct Result {
  std::vector<std::string> names;
  /// As SQL spells them.
  std::vector<std::string> types;
  /// Values as they are printed, so that no reader rounds them.
  std::vector<std::vector<std::optional<std::string>>> rows;
  /// Whether rows were left out for a limit.
  bool truncated = false;
  std::string note;
};

struct ScriptLimits {
  /// For each statement.
  size_t rows = SIZE_MAX;
  /// For the whole script.
  size_t bytes = SIZE_MAX;
  Millis time = kMinute;
};

struct ScriptOutcome {
  /// Of the statements that succeeded.
  std::vector<Result> results;
  /// Why the next one did not. Null if all did.
  std::exception_ptr failure;
  /// That one, unless the failure is of the whole script.
  std::optional<sql::Statement> failed;
};

/// Runs statements in a session of their own, up to the first that fails. A transaction that they leave open is rolled
/// back, which counts as a failure. They are interrupted once `abandoned`, which another thread calls, says so.
ScriptOutcome RunScript(const table::Lake& lake, const sql::SessionRights& rights, const std::string& script,
                        const ScriptLimits& limits, const std::function<bool()>& abandoned);

}  // namespace moulin::server::dashboard
