#pragma once

#include <format>
#include <stdexcept>
#include <string>
#include <utility>

#include "common/format.h"
#include "common/sql_state.h"

namespace moulin {

/// The root of our exceptions. Each kind is named for what its catcher does next, and its message says what went
/// wrong, where, and what would work.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(std::format_string<Args...> format, Args&&... args)
      : std::runtime_error(Formatted(format, std::forward<Args>(args)...)) {}

  /// For a failure that SQL's clients tell from others of its kind.
  template <typename... Args>
  Error(SqlState state, std::format_string<Args...> format, Args&&... args)
      : std::runtime_error(Formatted(format, std::forward<Args>(args)...)), state_(state) {}

  /// Empty unless its thrower gave one.
  SqlState State() const { return state_; }

 private:
  SqlState state_;
};

/// The statement, option or file is wrong. Trying again gives the same error until the user changes it.
class InputError : public Error {
  using Error::Error;
};

/// Another commit got there first and nothing was committed. Start again from a fresh snapshot.
class ConflictError : public Error {
  using Error::Error;
};

/// A disk, store or catalog did not answer, and nothing was committed. The same call may work later.
class UnavailableError : public Error {
  using Error::Error;
};

/// The work needs more memory than it may have. It may fit in smaller steps.
class OutOfMemoryError : public UnavailableError {
  using UnavailableError::UnavailableError;
};

/// A commit may or may not have landed. Look up its outcome before touching its files.
class UnknownOutcomeError : public Error {
  using Error::Error;
};

/// A stored file is missing or does not decode. Restore it.
class CorruptError : public Error {
  using Error::Error;
};

/// The user or a shutdown stopped the work, and nothing was committed.
class CancelledError : public Error {
  using Error::Error;
};

/// One of our own invariants does not hold. Report it.
class BugError : public Error {
  using Error::Error;
};

}  // namespace moulin
