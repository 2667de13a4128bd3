#include "sql/state/view.h"

#include "catalog/json_encoding.h"

namespace moulin::sql {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(View, query, duckdb_query, columns, comment, column_comments)

View View::From(const catalog::ObjectRecord& record) {
  return catalog::FromJson<View>(record.definition, "view " + record.name.ToString());
}

std::string View::Encode() const { return catalog::ToJson(*this); }

}  // namespace moulin::sql
