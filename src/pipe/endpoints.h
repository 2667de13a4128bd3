#pragma once

#include "connector/pipe.h"

namespace moulin::pipe {

/// What a pipe reads or writes, as users know it.
struct Endpoint {
  /// Such as "volume", "topic", "stream" or "table".
  std::string noun;
  /// What is outside the lake has no database.
  catalog::Name name;
};

Endpoint InputOf(const connector::Pipe& pipe);
Endpoint OutputOf(table::Transaction& transaction, const connector::Pipe& pipe);

}  // namespace moulin::pipe
