#pragma once

// The statements and messages that the catalog keeps, which may quote any value.

#include <functional>

#include "erase/traces.h"

namespace moulin::erase {

struct StoredTexts {
  const Traces& traces;
  /// Whether a statement names one of the tables, and so may have their values in any spelling.
  std::function<bool(std::string_view sql)> names_table;
  /// A statement without its constants and comments.
  std::function<std::string(std::string_view sql)> without_constants;

  /// Takes the constants and the error from each statement in the histories that names a table or has a trace, and
  /// hides the traces in all other messages. Returns how many statements that changed.
  int64_t Erase(catalog::Writer& writer) const;
};

}  // namespace moulin::erase
