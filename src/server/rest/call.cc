#include "server/rest/call.h"

#include <algorithm>

#include "common/text/text.h"

namespace moulin::server::rest {

std::string DatabaseIn(const iceberg::JsonValue& levels) {
  const std::vector<iceberg::JsonValue> items = levels.Items();
  if (items.size() != 1) throw InputError("a namespace here has one level, the database, and not {}", items.size());
  return items.front().String();
}

catalog::ObjectRecord GetDatabase(catalog::Reader& snapshot, const std::string& name) {
  if (auto database = snapshot.FindObject(catalog::ObjectKind::kDatabase, {"", name})) return *database;
  throw Refusal(404, "NoSuchNamespaceException", "Namespace does not exist: " + name);
}

RestResponse Page(const RestCall& call, std::vector<std::string> names, std::string_view key,
                  const std::function<void(const std::string&, iceberg::JsonWriter&)>& write) {
  std::ranges::sort(names);
  // A token is the last name of the page before, so names that come and go do not shift the others.
  auto next = std::ranges::upper_bound(names, PropertyOr(call.query, "pageToken"));
  int64_t size = ParseNumber("pageSize", PropertyOr(call.query, "pageSize", "1000"), 1);
  if (!call.query.contains("pageToken")) size = INT64_MAX;
  iceberg::JsonWriter out;
  out.BeginObject().Key(key).BeginArray();
  for (; next != names.end() && size > 0; ++next, --size) write(*next, out);
  out.EndArray().Key("next-page-token");
  if (next == names.end()) {
    out.Raw("null");
  } else {
    out.String(*std::prev(next));
  }
  return {200, out.EndObject().Finish()};
}

}  // namespace moulin::server::rest
