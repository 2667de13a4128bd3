#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/postgres/wire/requests.h"
#include "sql/parse/tokens.h"

namespace moulin::server::postgres {

/// Begins the binary form. Its flags and the length of an extension follow.
inline constexpr std::string_view kCopySignature{"PGCOPY\n\377\r\n\0", 11};

/// The options of PostgreSQL's COPY.
struct CopyFormat {
  enum class Kind : uint8_t { kText, kCsv, kBinary };
  enum class Header : uint8_t { kNone, kThere, kMatch };

  /// Some columns by name, or with `*` all.
  struct Columns {
    std::vector<std::string> names;
    bool are_all = false;

    /// For each of `all`, whether it is one. Throws InputError for a name that is none of them.
    std::vector<bool> Among(const std::vector<std::string>& all) const;
  };

  Kind kind = Kind::kText;
  char delimiter = '\t';
  char quote = '"';
  char escape = '"';
  std::string null = "\\N";
  Header header = Header::kNone;
  Columns force_quote;
  Columns force_not_null;
  Columns force_null;

  /// All that follows STDIN or STDOUT, in brackets or in the older form.
  static CopyFormat Take(sql::Tokens& tokens);

  WireFormat CellFormat() const { return kind == Kind::kBinary ? WireFormat::kBinary : WireFormat::kText; }
};

}  // namespace moulin::server::postgres
