#include "erase/copies.h"

#include "catalog/backend.h"
#include "common/text/text.h"
#include "connector/fed_streams.h"
#include "connector/sink.h"
#include "connector/source.h"
#include "dynamic/model/dynamic_table.h"
#include "storage/url.h"

namespace moulin::erase {
namespace {

Outcome Beyond(std::string place, const catalog::ObjectRecord& object, std::string to_do) {
  return {.place = std::move(place), .name = object.name.ToString(), .object = object.id, .to_do = std::move(to_do)};
}

/// A line for each folder that files were loaded from.
void AddLoadedFiles(catalog::Reader& snapshot, ObjectId owner, std::vector<Outcome>& places) {
  constexpr size_t kMostFolders = 10;
  std::map<std::string, int64_t> folders;
  for (const catalog::LoadRecord& load : snapshot.Loads(owner)) ++folders[load.url.substr(0, load.url.rfind('/') + 1)];
  while (folders.size() > kMostFolders) {
    auto deepest =
        folders.extract(std::ranges::max_element(folders, {}, [](const auto& one) { return one.first.size(); }));
    const std::string& url = deepest.key();
    folders[url.substr(0, url.rfind('/', url.size() - 2) + 1)] += deepest.mapped();
  }
  for (const auto& [folder, files] : folders) {
    places.push_back(
        {.place = "source files",
         .name = ValidUtf8(folder),
         .to_do = Formatted("of the {} loaded from there, remove those that have the rows", Counted(files, "file"))});
  }
}

std::string WhatItGets(const stream::Stream& stream, const table::ErasedRows& rows) {
  if (!rows.Keys()) return "without a key, it gets no delete";
  if (stream::ParseConsumeType(stream.state.type) == stream::ConsumeType::kAppendOnly)
    return "as it is append-only, it gets no delete";
  return "it gets a delete with only the key";
}

}  // namespace

std::vector<Outcome> SourcesOf(table::Transaction& transaction, const table::ErasedRows& rows, bool with_database) {
  const table::Table& table = rows.GetTable();
  const catalog::ObjectRecord database =
      transaction.GetObjects().Get(catalog::ObjectKind::kDatabase, {"", table.record.name.db});
  std::vector<Outcome> places;
  AddLoadedFiles(transaction.Snapshot(), table.record.id, places);
  if (with_database) AddLoadedFiles(transaction.Snapshot(), database.id, places);
  for (const connector::Pipe& pipe : connector::AllPipes(transaction)) {
    const connector::PipeState& state = pipe.state;
    if (state.table == table.record.id && !pipe.Reason().empty())
      places.push_back(Beyond("pipe", pipe.record,
                              "its error may quote a row that it could not load; deal with that, and erase again"));
    if (pipe.record.id == table.definition.owner) {
      places.push_back(Beyond("database of pipe", pipe.record,
                              rows.Present() == 0
                                  ? "see to its backups and its log"
                                  : Formatted("it still has {}, which the mirror now lacks; delete them there",
                                              Counted(rows.Present(), "row"))));
    } else if (!pipe.Loads()) {
      if (state.sink_type == connector::kTableSink && table::SameName(TableWrittenBy(state), table.record.name))
        places.push_back(Beyond("source of pipe", pipe.record, "erase the rows from the table whose stream it reads"));
    } else if (const std::string& noun = connector::SourceOf(state).noun;
               noun == "topic" && (state.table == table.record.id ||
                                   (pipe.LoadsDatabase() && EqualsIgnoreCase(state.output.db, database.name.name)))) {
      places.push_back(Beyond("topic of pipe", pipe.record, "its messages stay until the brokers drop them"));
    }
  }
  return places;
}

std::vector<Outcome> ConsumersOf(table::Transaction& transaction, const table::ErasedRows& rows, bool are_stale) {
  std::vector<Outcome> places;
  if (rows.Versions().Empty()) return places;
  const table::Table& table = rows.GetTable();
  for (const stream::Stream& stream : stream::StreamsOn(transaction.Snapshot(), table.record.id)) {
    const std::string gets = are_stale ? "its stream is stale, and must be reseeded" : WhatItGets(stream, rows);
    const auto pipe = connector::PipeFedBy(transaction, stream);
    const table::TablePtr target = pipe && pipe->state.sink_type == connector::kTableSink
                                       ? transaction.FindTable(TableWrittenBy(pipe->state))
                                       : nullptr;
    if (target) {
      places.push_back({.place = "table fed by a stream",
                        .name = target->Name(),
                        .object = target->record.id,
                        .to_do = gets + "; run ERASE on it too"});
    } else if (pipe) {
      places.push_back(Beyond(connector::SinkOf(pipe->state).noun + " of pipe", pipe->record,
                              gets + "; remove what it was sent before"));
    } else {
      places.push_back(Beyond("stream", stream.record, gets + "; erase what its consumer has kept"));
    }
  }
  if (table.HasBinlog() && rows.Keys()) {
    places.push_back({.place = "binlog",
                      .name = table.Name(),
                      .object = table.record.id,
                      .to_do = "the deletes keep the keys until it is trimmed"});
  }
  return places;
}

std::vector<Outcome> DefinitionsWith(table::Transaction& transaction, const Traces& traces) {
  std::vector<Outcome> places;
  const auto check = [&](const catalog::ObjectRecord& object, const std::string& sql) {
    if (!traces.AreIn(sql, Strength::kTelling)) return;
    places.emplace_back(Beyond(NameOf(object.kind), object, "its SQL has one of the values; replace it")).is_private =
        true;
  };
  for (const auto& view : transaction.Snapshot().Objects(catalog::ObjectKind::kView)) check(view, view.definition);
  for (const auto& pipe : connector::AllPipes(transaction)) check(pipe.record, pipe.state.statement);
  for (const auto& table : dynamic::AllDynamicTables(transaction.Snapshot())) check(table.record, table.declared.query);
  return places;
}

std::vector<Outcome> CopiesOfLake(const table::Lake& lake) {
  std::vector<Outcome> places = {
      {.place = "backups", .to_do = "take a new one, and delete those from before"},
      {.place = "replicas", .to_do = "run ERASE on each"},
      {.place = "servers' logs", .to_do = "their errors may quote values; delete those from before"}};
  if (storage::IsBucketUrl(lake.WarehouseNow())) {
    places.push_back({.place = "bucket",
                      .name = lake.WarehouseNow(),
                      .to_do = "if it keeps versions of deleted objects, have it expire them"});
  }
  if (lake.Catalog().GetBackend().GetDialect() == catalog::Dialect::kPostgres) {
    places.push_back(
        {.place = "catalog's server",
         .to_do = "its write-ahead log and its standbys' keep small commits and statements until they are reused"});
  }
  return places;
}

}  // namespace moulin::erase
