#pragma once

#include <string>

#include "common/error.h"

namespace moulin::format {

/// What is wrong with some input, apart from where.
struct Cause {
  /// As it is shown, in quotes. Empty if the fault is not in one value.
  std::string column;
  std::string reason;

  std::string At(std::string_view place) const {
    return Formatted("{}{}{}", place, column.empty() ? ": " : ", ", Text());
  }
  std::string Text() const { return column.empty() ? reason : Formatted("column {}: {}", column, reason); }
};

/// A fault at a known place in the input. Whoever knows a better name for the place takes the cause.
class InputFault : public InputError {
 public:
  InputFault(std::string_view place, Cause found) : InputError("{}", found.At(place)), cause(std::move(found)) {}
  /// `inner`, whose place is within `place`.
  InputFault(std::string_view place, const InputError& inner)
      : InputError("{}: {}", place, inner.what()), cause(CauseOf(inner)) {}

  static Cause CauseOf(const InputError& error) {
    const auto* placed = dynamic_cast<const InputFault*>(&error);
    return placed != nullptr ? placed->cause : Cause{.reason = error.what()};
  }

  Cause cause;
};

}  // namespace moulin::format
