#include "server/rest/engines.h"

#include "common/ids.h"

namespace moulin::server::rest {
namespace {

constexpr std::string_view kTrinoPrefix = "trino-";

}  // namespace

bool IsDuckDb(std::string_view agent) { return agent.starts_with("duckdb/"); }

bool IsClickHouse(std::string_view agent) { return agent.starts_with("ClickHouse/"); }

std::string NewClientName(std::string_view warehouse) {
  return std::string(warehouse == "trino" ? kTrinoPrefix : "") + NewUuid();
}

bool IsTrino(std::string_view client) { return client.starts_with(kTrinoPrefix); }

void KeepTrinoInFolder(iceberg::TableMetadata& shown) {
  shown.properties.emplace("write.data.path", shown.location + "/data");
}

void IgnoreTrinosMove(std::vector<iceberg::JsonValue>& updates) {
  std::erase_if(updates,
                [](const iceberg::JsonValue& update) { return update.FindString("action") == "set-location"; });
}

}  // namespace moulin::server::rest
