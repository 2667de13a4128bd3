#pragma once

#include <string>

namespace moulin::sql {

class Context;

struct Translated {
  std::string sql;
  bool overwrite = false;
  /// If so, `sql` holds only in this session.
  bool reads_topic = false;
};

/// Rewrites, token by token, the parts of our SQL that DuckDB's grammar lacks: backticks, `FOR VERSION AS OF`, an alias
/// after a version, a volume or a topic as a table, `json['key']::STRING` as text without quotes, and `INSERT
/// OVERWRITE`. All else stays as it is. Throws InputError for a MERGE with a clause that can never apply.
Translated Translate(Context& context, const std::string& sql);

}  // namespace moulin::sql
