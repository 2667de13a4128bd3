#include <algorithm>

#include "common/format.h"
#include "common/text/text.h"
#include "server/rest/call.h"
#include "server/rest/commit_grants.h"
#include "server/rest/duckdb_view.h"
#include "server/rest/engines.h"
#include "server/rest/new_table.h"
#include "server/rest/reports.h"
#include "server/rest/shown.h"
#include "sql/access/new_names.h"
#include "sql/pipes/pipe_names.h"
#include "table/commit/pending_commit.h"
#include "table/commit/transaction.h"
#include "table/lake/reporter.h"
#include "table/outside/commit.h"
#include "table/outside/own_folder.h"
#include "table/outside/register.h"
#include "table/outside/served.h"

namespace moulin::server::rest {
namespace {

using catalog::Name;
using iceberg::JsonValue;
using iceberg::JsonWriter;
using table::Store;

/// A name as other engines know it: a table's own, or that of its change store or binlog.
struct StoreName {
  explicit StoreName(const Name& given) : table(given) {
    for (const auto& [suffix, named] :
         {std::pair(catalog::kChangeSuffix, Store::kChange), std::pair(catalog::kBinlogSuffix, Store::kBinlog)}) {
      if (!Lower(given.name).ends_with(suffix)) continue;
      table.name.resize(given.name.size() - suffix.size());
      store = named;
    }
  }

  Name table;
  Store store = Store::kBase;
};

catalog::TableRecord GetTable(catalog::Reader& snapshot, const Name& name) {
  const StoreName named(name);
  auto record = snapshot.FindTable(named.table);
  if (record && !MetadataLocation(*record, named.store).empty()) return *record;
  throw Refusal(404, "NoSuchTableException", "Table does not exist: " + name.ToString());
}

/// For what only its owner may do, to a whole table.
ObjectId GetWholeTable(const RestCall& call, table::Transaction& transaction, const Name& name) {
  const catalog::TableRecord record = GetTable(transaction.Snapshot(), name);
  call.GrantsIn(transaction).Need(sql::Privilege::kOwn, record);
  if (StoreName(name).store == Store::kBase) return record.id;
  throw InputError("{} is part of table {}; name that instead", name.ToString(), record.name.ToString());
}

/// Its metadata has values of its rows, and leads to all of them.
catalog::TableRecord GetTableToRead(const RestCall& call, table::Transaction& transaction) {
  catalog::TableRecord record = GetTable(transaction.Snapshot(), call.name);
  call.GrantsIn(transaction).Need(sql::Privilege::kSelect, record);
  return record;
}

/// Checks that the client may give a table this name.
void CheckFree(const RestCall& call, const Name& name) {
  table::Transaction transaction(call.lake);
  catalog::Reader& snapshot = transaction.Snapshot();
  GetDatabase(snapshot, name.db);
  NeedToTakeName(call.GrantsIn(transaction), transaction, name);
  if (snapshot.FindTable(name))
    throw Refusal(409, "AlreadyExistsException", "Table already exists: " + name.ToString());
  for (const auto kind : {catalog::ObjectKind::kView, catalog::ObjectKind::kStream}) {
    if (!snapshot.FindObject(kind, name)) continue;
    throw Refusal(409, "AlreadyExistsException", Formatted("A {} has the name {}", NameOf(kind), name.ToString()));
  }
}

Name NameIn(const JsonValue& identifier) {
  return {DatabaseIn(identifier.Get("namespace")), identifier.Get("name").String()};
}

RestResponse Loaded(const RestCall& call, const ShownStore& view, bool only_refs = false) {
  iceberg::TableMetadata metadata = *view.Metadata();
  if (IsDuckDb(call.request.agent)) {
    ShowToDuckDb(view, *call.lake.Catalog().Snapshot(), call.lake.Now(), metadata);
    if (view.store != Store::kBinlog && !call.request.rights.read_only) MakeFolderForDuckDb(call.lake, metadata);
  }
  catalog::TableRecord record = view.table->record;
  const std::string& location = MetadataLocation(record, view.store);
  for (const auto& property : ServedProperties(*view.table, view.store)) {
    // A staged table's properties come back with its commit, which can tell only the folders from its own.
    if (!location.empty() || property.first.ends_with(".path")) metadata.properties.insert(property);
  }
  if (IsTrino(call.request.client) && !location.empty()) KeepTrinoInFolder(metadata);
  std::erase_if(metadata.snapshots, [&](const iceberg::SnapshotPtr& snapshot) {
    const auto names_it = [&](const auto& ref) { return ref.second.snapshot_id == snapshot->id; };
    return only_refs && std::ranges::none_of(metadata.refs, names_it);
  });
  JsonWriter out;
  out.BeginObject();
  if (!location.empty()) out.Key("metadata-location").String(location);
  return {200, out.Key("metadata").Raw(EncodeMetadata(metadata)).EndObject().Finish()};
}

RestResponse ListTables(const RestCall& call) {
  table::Transaction transaction(call.lake);
  const sql::Grants grants = call.GrantsIn(transaction);
  const std::string database = GetDatabase(transaction.Snapshot(), call.name.db).name.name;
  std::vector<std::string> names;
  for (const catalog::TableRecord& table : transaction.Tables()) {
    if (table.name.db == database && grants.Sees(table)) names.push_back(table.name.name);
  }
  return Page(call, std::move(names), "identifiers", [&](const std::string& name, JsonWriter& out) {
    out.BeginObject().Key("namespace").BeginArray().String(database).EndArray().Key("name").String(name).EndObject();
  });
}

/// Moulin's views are in DuckDB's SQL, and are not Iceberg's. Some releases of Trino list no tables if this fails.
RestResponse ListViews(const RestCall& call) {
  GetDatabase(*call.lake.Catalog().Snapshot(), call.name.db);
  return Page(call, {}, "identifiers", {});
}

RestResponse LoadTable(const RestCall& call) {
  const std::string snapshots = ParseChoice("snapshots", PropertyOr(call.query, "snapshots", "all"), {"all", "refs"});
  table::Transaction transaction(call.lake);
  const catalog::TableRecord record = GetTableToRead(call, transaction);
  const Store store = StoreName(call.name).store;
  const std::string key = Shown::KeyOf(call.request.client, record.id, store);
  // Java names the snapshots that it wants when it loads a table, and not when it refreshes one to commit.
  if (const auto held = call.shown.Held(key); held && !call.query.contains("snapshots")) return Loaded(call, *held);
  const ShownStore view{store == Store::kChange ? WithRowsInFiles(call.lake, call.lake.Load(record))
                                                : FreshTable(call.lake, transaction.Snapshot(), record),
                        store};
  if (!view.Metadata()) throw UnavailableError("the binlog of {} has just been turned off", record.name.ToString());
  if (store != Store::kBinlog) call.shown.NoteLoad(key, view, IsTrino(call.request.client));
  return Loaded(call, view, snapshots == "refs");
}

RestResponse TableExists(const RestCall& call) {
  table::Transaction transaction(call.lake);
  call.GrantsIn(transaction).NeedToSee(GetTable(transaction.Snapshot(), call.name));
  return {};
}

RestResponse PostTable(const RestCall& call) {
  const JsonValue body = call.Body();
  const Name name = {call.name.db, body.Get("name").String()};
  const auto staged = body.Find("stage-create");
  table::Transaction transaction(call.lake);
  CheckFree(call, name);
  const Name free = transaction.FreeName(name);
  table::Table table = table::StagedTable(call.lake, free, RequestedTable(body, DatabaseFolder(call.lake, free.db)));
  try {
    if (!staged || !staged->Bool()) table = StoreNewTable(call.lake, std::move(table));
  } catch (const ConflictError&) {
    CheckFree(call, name);
    throw;
  }
  return Loaded(call, {std::make_shared<table::Table>(std::move(table))});
}

RestResponse Register(const RestCall& call) {
  const JsonValue body = call.Body();
  const Name name = {call.name.db, body.Get("name").String()};
  if (const auto overwrite = body.Find("overwrite"); overwrite && overwrite->Bool()) {
    throw InputError("registering cannot overwrite a table; drop {} first", name.ToString());
  }
  table::Transaction transaction(call.lake);
  call.GrantsIn(transaction).NeedAdmin("registering a table");
  CheckFree(call, name);
  const auto check = [&](const std::string& url) { call.request.rights.CheckUrl(call.lake, url); };
  return Loaded(call, {table::RegisterTable(call.lake, name, body.Get("metadata-location").String(), check).table});
}

RestResponse DeleteTable(const RestCall& call) {
  const bool purge = ParseBool("purgeRequested", PropertyOr(call.query, "purgeRequested", "false"));
  RunTransaction(call.lake, [&](table::Transaction& transaction) {
    transaction.DropTable(GetWholeTable(call, transaction, call.name), purge);
  });
  return {};
}

RestResponse Rename(const RestCall& call) {
  const JsonValue body = call.Body();
  const Name from = NameIn(body.Get("source"));
  const Name to = NameIn(body.Get("destination"));
  RunTransaction(call.lake, [&](table::Transaction& transaction) {
    const ObjectId id = GetWholeTable(call, transaction, from);
    if (!table::SameName(from, to)) {
      CheckFree(call, to);
      sql::CheckMayRename(transaction, from);
    }
    transaction.RenameTable(id, to);
  });
  return {};
}

/// Each of `changes` is a CommitTableRequest, with the table that it is for.
std::vector<ShownStore> CommitAll(const RestCall& call, const std::vector<std::pair<Name, JsonValue>>& changes) {
  std::vector<table::OutsideCommit> commits;
  std::vector<std::string> keys;
  for (const auto& [name, request] : changes) {
    const StoreName named(name);
    table::OutsideCommit commit{named.table, named.store, request.Get("requirements").Items(),
                                request.Get("updates").Items()};
    table::Transaction transaction(call.lake);
    const auto creates = [](const JsonValue& requirement) { return requirement.FindString("type") == "assert-create"; };
    if (std::ranges::any_of(commit.requirements, creates)) {
      table::CheckName(name.name);
      CheckFree(call, name);
      keys.emplace_back();
    } else {
      const catalog::TableRecord record = GetTable(transaction.Snapshot(), name);
      if (IsTrino(call.request.client)) IgnoreTrinosMove(commit.updates);
      NeedToCommit(call, call.GrantsIn(transaction), record, commit);
      commit.id = record.id;
      keys.push_back(Shown::KeyOf(call.request.client, record.id, named.store));
      commit.shown = call.shown.BaseForCommit(keys.back());
      commit.only_try = IsDuckDb(call.request.agent) || IsClickHouse(call.request.agent);
    }
    commits.push_back(std::move(commit));
  }
  std::vector<ShownStore> views;
  try {
    for (table::Table& table : CommitOutside(call.lake, commits)) {
      views.push_back({std::make_shared<table::Table>(std::move(table)), commits[views.size()].store});
    }
  } catch (const Error&) {
    for (const std::string& key : keys) call.shown.NoteConflict(key);
    throw;
  }
  for (size_t i = 0; i < views.size(); ++i) call.shown.NoteCommit(keys[i], views[i]);
  return views;
}

RestResponse Commit(const RestCall& call) {
  const JsonValue body = call.Body();
  if (const auto named = body.Find("identifier"); named && !table::SameName(NameIn(*named), call.name)) {
    throw InputError("the path names {}, but the body {}", call.name.ToString(), NameIn(*named).ToString());
  }
  return Loaded(call, CommitAll(call, {{call.name, body}}).front());
}

RestResponse CommitTransaction(const RestCall& call) {
  std::vector<std::pair<Name, JsonValue>> changes;
  for (const JsonValue& change : call.Body().Get("table-changes").Items()) {
    changes.emplace_back(NameIn(change.Get("identifier")), change);
  }
  CommitAll(call, changes);
  return {};
}

RestResponse Report(const RestCall& call) {
  const JsonValue report = call.Body();
  table::Transaction transaction(call.lake);
  const catalog::TableRecord record = GetTableToRead(call, transaction);
  const Store store = StoreName(call.name).store;
  const std::string type =
      ParseChoice("report-type", report.Get("report-type").String(), {"scan-report", "commit-report"});
  const SnapshotId snapshot(report.Get("snapshot-id").Long());
  if (type != "scan-report") {
    call.lake.Reports().Add(table::kOutsideWriteEvent, record.id, ReadCommitReport(report));
    return {};
  }
  if (store != Store::kBase) return {};
  call.lake.Reports().Add(table::kScanEvent, record.id, ReadScanReport(report, *call.lake.Load(record)));
  // Spark reads each row's file only to delete or rewrite it.
  constexpr int32_t kFileColumn = 2147483646;
  const auto is_file = [](const JsonValue& id) { return id.Int() == kFileColumn; };
  if (std::ranges::any_of(report.Get("projected-field-ids").Items(), is_file)) {
    call.shown.NoteScanToChange(Shown::KeyOf(call.request.client, record.id, store), snapshot);
  }
  return {};
}

}  // namespace

std::vector<Route> TableRoutes() {
  const std::string tables = "namespaces/{namespace}/tables";
  const std::string table = tables + "/{table}";
  const auto with_paths = [](Route route) {
    route.uses_paths = true;
    return route;
  };
  return {{"GET", tables, ListTables},
          with_paths({"POST", tables, PostTable}),
          with_paths({"GET", table, LoadTable}),
          {"HEAD", table, TableExists},
          with_paths({"POST", table, Commit}),
          {"DELETE", table, DeleteTable},
          {"POST", table + "/metrics", Report, true},
          with_paths({"POST", "namespaces/{namespace}/register", Register}),
          {"GET", "namespaces/{namespace}/views", ListViews},
          {"POST", "tables/rename", Rename},
          with_paths({"POST", "transactions/commit", CommitTransaction})};
}

}  // namespace moulin::server::rest
