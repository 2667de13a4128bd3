#pragma once

#include <string>
#include <vector>

#include "catalog/records.h"
#include "common/text/properties.h"

namespace moulin::sql {

/// What the catalog keeps of a view. It is bound anew by each statement that uses it.
struct View {
  std::string query;         ///< As the user wrote it.
  std::string duckdb_query;  ///< With our dialect rewritten.
  std::vector<std::string> columns;
  std::string comment;
  /// By column.
  Properties column_comments;

  static View From(const catalog::ObjectRecord& record);
  std::string Encode() const;
};

}  // namespace moulin::sql
