#pragma once

// The statements and messages that the catalog keeps, which may quote any value.

#include <functional>

#include "erase/traces.h"

namespace moulin::erase {

struct StoredTexts {
  Traces traces;
  /// Of the tables and their streams: as any session can write them, and without their databases.
  Traces full_names;
  Traces bare_names;
  /// Who erases, unless that is an admin. Another user's statement must then surely be about the tables.
  std::optional<ObjectId> user;
  /// A statement without its constants and comments.
  std::function<std::string(std::string_view sql)> without_constants;

  void AddName(const catalog::Name& name);

  /// Takes the constants and the error from each statement in the histories that names a table, and so may have its
  /// values in any spelling, or that has a trace. Hides the traces in all other messages. Returns how many statements
  /// that changed.
  int64_t Erase(catalog::Writer& writer) const;
};

}  // namespace moulin::erase
