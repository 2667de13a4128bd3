#include "table/lake/query_record.h"

#include "catalog/json_encoding.h"

namespace moulin::table {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(QueryRecord, id, role, user, client, text, started_at, micros, rows,
                                                bytes_read, error)

std::string EncodeQueries(const std::vector<QueryRecord>& queries) { return catalog::ToJson(queries); }

std::vector<QueryRecord> DecodeQueries(const std::string& body) {
  return catalog::FromJson<std::vector<QueryRecord>>(body, "the history of queries");
}

}  // namespace moulin::table
