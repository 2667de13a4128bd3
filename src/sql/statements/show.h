#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/context/context.h"

namespace moulin::sql {

/// The `[IN [SCHEMA] database | IN WORKSPACE moulin] [LIKE 'pattern']` after a SHOW. It passes the names in the current
/// database by default.
class ShowFilter {
 public:
  ShowFilter(Tokens& tokens, Context& context);
  bool Passes(const catalog::Name& name) const;

 private:
  Context& context_;
  /// Empty for all.
  std::string database_;
  std::optional<std::string> pattern_;
};

/// The objects of a kind that the rest of a SHOW statement asks for.
std::vector<catalog::ObjectRecord> ShownObjects(Tokens& tokens, Context& context, catalog::ObjectKind kind);

/// Applies the `[WHERE ...] [ORDER BY ...] [LIMIT n]` that ends a SHOW. There, "text" that names no column is a string.
Listing Filtered(Tokens& tokens, Context& context, Listing listing);

/// The rows of DESC for an object: its name and times, then `more`.
StatementResult Described(const catalog::ObjectRecord& object, const std::string& creator,
                          const std::vector<std::pair<std::string, std::string>>& more);

}  // namespace moulin::sql
