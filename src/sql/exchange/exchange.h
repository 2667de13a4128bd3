#pragma once

// What a session takes from a client besides SQL, and what it tells one besides rows.

#include <duckdb.hpp>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "catalog/records.h"
#include "columnar/engine/spill.h"

namespace moulin::sql {

struct Heading {
  std::vector<std::string> names;
  std::vector<duckdb::LogicalType> types;
};

/// Rows from a client: a statement's parameters, or rows for a table.
struct GivenRows {
  Heading columns;
  /// None is empty.
  std::vector<std::shared_ptr<const columnar::KeptBatch>> batches;
};

/// What is known of a statement before it runs. A type that cannot be told yet is text.
struct Description {
  /// None unless it returns rows.
  Heading columns;
  Heading parameters;
  /// The names of the parameters whose types cannot be told.
  std::set<std::string> open_parameters;
  /// Whether the columns depend on those, or on the rows.
  bool is_guess = false;
};

struct IngestTarget {
  enum class IfThere : uint8_t { kFail, kAppend, kReplace };

  /// An empty database is the current one.
  catalog::Name name;
  bool temporary = false;
  bool create_if_absent = false;
  IfThere if_there = IfThere::kFail;
};

/// A table or view.
struct TableSummary {
  catalog::Name name;
  bool is_view = false;
  /// A view has none of these.
  Heading columns;
  std::vector<bool> required;
  std::vector<std::string> key;
};

enum class TransactionState : uint8_t {
  kNone,
  kDeferred,  ///< It takes its snapshot at the next statement.
  kOpen,
  kAborted,  ///< An error has undone it, and other statements are refused until it is ended.
};

}  // namespace moulin::sql
