#pragma once

// The statements that PostgreSQL has for a connection's own state, and its COPY. All others are the session's.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/postgres/copy/copy_format.h"

namespace moulin::server::postgres {

struct EmptyCommand {};

/// A statement for the session.
struct SqlCommand {
  std::string sql;
  /// As its completion names it, such as "CREATE TABLE". A count follows some.
  std::string tag;
};

struct Assignment {
  /// Empty for all.
  std::string name;
  /// Absent to reset it.
  std::optional<std::string> value;
  bool is_local = false;
};

struct BeginCommand {
  std::vector<Assignment> modes;
};

struct EndCommand {
  bool commits = false;
  bool chains = false;
};

struct SetCommand {
  std::vector<Assignment> assignments;
  std::string tag = "SET";
};

/// It is the session's own SHOW if there is no such setting.
struct ShowCommand {
  std::string name;
  std::string sql;
};

struct DiscardCommand {};

/// One that has nothing to do here, as a pool sends it for good measure.
struct IdleCommand {
  std::string tag;
};

// In these two, an empty name is all.

struct DeallocateCommand {
  std::string name;
};

struct CloseCommand {
  std::string cursor;
};

struct DeclareCommand {
  std::string cursor;
  std::string query;
  bool is_binary = false;
  /// Whether it outlasts its transaction.
  bool holds = false;
};

struct FetchCommand {
  enum class From : uint8_t { kNext, kRelative, kAbsolute };

  std::string cursor;
  /// How many rows for kNext, and otherwise which one.
  int64_t count = 1;
  From from = From::kNext;
  bool only_moves = false;
};

struct CopyOutCommand {
  std::string query;
  CopyFormat format;
};

struct CopyInCommand {
  std::vector<std::string> table;
  /// Empty for all.
  std::vector<std::string> columns;
  CopyFormat format;
};

using ClientCommand = std::variant<EmptyCommand, SqlCommand, BeginCommand, EndCommand, SetCommand, ShowCommand,
                                   DiscardCommand, IdleCommand, DeallocateCommand, CloseCommand, DeclareCommand,
                                   FetchCommand, CopyOutCommand, CopyInCommand>;

/// Throws InputError.
ClientCommand ParseCommand(const sql::Statement& statement);

}  // namespace moulin::server::postgres
