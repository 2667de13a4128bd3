#pragma once

#include <string>

#include "sql/exchange/listing.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {

/// How much a listing shows of an object.
enum class Sight : uint8_t { kNothing, kWithoutErrors, kAll };

/// What each row of a listing is about, which decides who is shown it.
struct RowSubject {
  /// For kLake, the rows are for admin alone.
  Securable::Kind kind = Securable::Kind::kLake;
  /// The column with its name. That of its database is `db_name`.
  std::string name_column;
  /// Those that may quote rows which the object reads.
  std::vector<std::string> error_columns;
};

/// For what is being bound. A table's facts and statistics take SELECT or OPERATE.
Sight SightOf(StatementState& state, Securable::Kind kind, const catalog::Name& name);

/// Leaves what is being bound with the rows and the errors that it may see.
Listing Censored(StatementState& state, Listing listing, const RowSubject& subject);

}  // namespace moulin::sql
