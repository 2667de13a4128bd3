#include <algorithm>

#include "common/format.h"
#include "iceberg/json/metadata_json.h"
#include "server/rest/call.h"
#include "table/commit/transaction.h"
#include "table/lake/database.h"
#include "table/outside/own_folder.h"

namespace moulin::server::rest {
namespace {

using catalog::ObjectKind;
using iceberg::JsonValue;
using iceberg::JsonWriter;

void WriteNamespace(const std::string& name, JsonWriter& out) { out.BeginArray().String(name).EndArray(); }

/// Trino and ClickHouse create no table in a namespace without it. It is shown, and never stored.
constexpr const char* kLocation = "location";

Properties PropertiesToStore(const RestCall& call, const std::string& name, const std::optional<JsonValue>& given) {
  Properties properties = ReadProperties(given);
  const auto location = properties.extract(kLocation);
  if (location && location.mapped() != DatabaseFolder(call.lake, name)) {
    throw InputError("Moulin chooses where a namespace is kept; leave out the location");
  }
  return properties;
}

RestResponse Described(const RestCall& call, const std::string& name, Properties properties) {
  properties[kLocation] = DatabaseFolder(call.lake, name);
  JsonWriter out;
  WriteNamespace(name, out.BeginObject().Key("namespace"));
  WriteProperties(properties, out.Key("properties"));
  return {200, out.EndObject().Finish()};
}

RestResponse ListNamespaces(const RestCall& call) {
  table::Transaction transaction(call.lake);
  const sql::Grants grants = call.GrantsIn(transaction);
  std::vector<std::string> names;
  if (const std::string parent = PropertyOr(call.query, "parent"); !parent.empty()) {
    grants.NeedToSee(GetDatabase(transaction.Snapshot(), parent));
  } else {
    for (const auto& database : transaction.GetObjects().List(ObjectKind::kDatabase)) {
      if (grants.Sees(database)) names.push_back(database.name.name);
    }
  }
  return Page(call, std::move(names), "namespaces", WriteNamespace);
}

RestResponse PostNamespace(const RestCall& call) {
  const JsonValue body = call.Body();
  const std::string name = DatabaseIn(body.Get("namespace"));
  const Properties properties = PropertiesToStore(call, name, body.Find("properties"));
  RunTransaction(call.lake, [&](table::Transaction& transaction) {
    if (transaction.GetObjects().Find(ObjectKind::kDatabase, {"", name})) {
      throw Refusal(409, "AlreadyExistsException", "Namespace already exists: " + name);
    }
    call.GrantsIn(transaction).Need(sql::Privilege::kCreate, sql::Securable());
    CreateDatabase(transaction.GetObjects(), name, properties);
  });
  return Described(call, name, properties);
}

RestResponse LoadNamespace(const RestCall& call) {
  table::Transaction transaction(call.lake);
  const catalog::ObjectRecord database = GetDatabase(transaction.Snapshot(), call.name.db);
  call.GrantsIn(transaction).NeedToSee(database);
  return Described(call, database.name.name, table::PropertiesOf(database));
}

RestResponse NamespaceExists(const RestCall& call) {
  LoadNamespace(call);
  return {};
}

RestResponse DeleteNamespace(const RestCall& call) {
  RunTransaction(call.lake, [&](table::Transaction& transaction) {
    const catalog::ObjectRecord database = GetDatabase(transaction.Snapshot(), call.name.db);
    call.GrantsIn(transaction).Need(sql::Privilege::kOwn, database);
    if (database.name.name == catalog::kDefaultDatabase) throw InputError("the default namespace cannot be dropped");
    const auto check = [&](const std::string& kind, const catalog::Name& member) {
      if (member.db != database.name.name) return;
      throw Refusal(
          409, "NamespaceNotEmptyException",
          Formatted("Namespace {} is not empty: it has the {} {}; drop that first", member.db, kind, member.name));
    };
    for (const catalog::TableRecord& table : transaction.Tables()) check("table", table.name);
    for (const ObjectKind kind : {ObjectKind::kView, ObjectKind::kStream, ObjectKind::kVolume, ObjectKind::kPipe}) {
      for (const catalog::ObjectRecord& object : transaction.GetObjects().List(kind)) check(NameOf(kind), object.name);
    }
    transaction.GetObjects().Drop(database);
  });
  return {};
}

RestResponse UpdateProperties(const RestCall& call) {
  const JsonValue body = call.Body();
  const Properties updates = PropertiesToStore(call, call.name.db, body.Find("updates"));
  std::map<std::string, std::set<std::string>> outcome;
  RunTransaction(call.lake, [&](table::Transaction& transaction) {
    const catalog::ObjectRecord database = GetDatabase(transaction.Snapshot(), call.name.db);
    call.GrantsIn(transaction).Need(sql::Privilege::kOwn, database);
    const Properties before = table::PropertiesOf(database);
    Properties properties = before;
    outcome = {{"updated", {}}, {"removed", {}}, {"missing", {}}};
    for (const JsonValue& removal : body.FindItems("removals")) {
      const std::string name = removal.String();
      if (updates.contains(name)) {
        throw Refusal(422, "UnprocessableEntityException", Formatted("'{}' is both set and removed", name));
      }
      outcome[before.contains(name) ? "removed" : "missing"].insert(name);
      properties.erase(name);
    }
    for (const auto& [name, value] : updates) {
      outcome["updated"].insert(name);
      properties[name] = value;
    }
    SetProperties(transaction.GetObjects(), database, properties);
  });
  JsonWriter out;
  out.BeginObject();
  for (const auto& [key, names] : outcome) {
    out.Key(key).BeginArray();
    for (const std::string& name : names) out.String(name);
    out.EndArray();
  }
  return {200, out.EndObject().Finish()};
}

}  // namespace

std::vector<Route> NamespaceRoutes() {
  return {{"GET", "namespaces", ListNamespaces},
          {"POST", "namespaces", PostNamespace},
          {"GET", "namespaces/{namespace}", LoadNamespace},
          {"HEAD", "namespaces/{namespace}", NamespaceExists},
          {"DELETE", "namespaces/{namespace}", DeleteNamespace},
          {"POST", "namespaces/{namespace}/properties", UpdateProperties}};
}

}  // namespace moulin::server::rest
