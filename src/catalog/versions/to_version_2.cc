#include <map>
#include <nlohmann/json.hpp>

#include "catalog/migrations.h"
#include "catalog/schema.h"

namespace moulin::catalog {
namespace {

using nlohmann::json;

json StoredJson(const std::string& text) {
  json parsed = json::parse(text, nullptr, false);
  // The parser's own message would quote the text, which may hold a password.
  if (!parsed.is_object()) throw CorruptError("the catalog has a record that cannot be read; restore it from a backup");
  return parsed;
}

void AddCheckpoint(Connection& connection, int64_t owner, const std::string& name, const std::string& body) {
  connection.Execute("INSERT INTO moulin_checkpoints VALUES (?, ?, ?)", {owner, name, body});
}

/// A program of version 1 that is still running cannot write a marker of this shape, and so commits nothing more.
void AddVersionToMarkers(Connection& connection, Dialect dialect) {
  connection.Execute("CREATE TABLE moulin_old_commits AS SELECT * FROM moulin_commits");
  connection.Execute("DROP TABLE moulin_commits");
  connection.Execute(InDialect(
      "CREATE TABLE moulin_commits (id $TEXT PRIMARY KEY, made_at $INT NOT NULL, format_version $INT NOT NULL) $BY_KEY",
      dialect));
  connection.Execute("INSERT INTO moulin_commits SELECT id, made_at, 1 FROM moulin_old_commits");
  connection.Execute("DROP TABLE moulin_old_commits");
}

/// A topic had a row for each partition, and its id in that of partition -1. Other rows held one number.
void MakeCheckpointsOfOffsets(Connection& connection, Dialect dialect) {
  connection.Execute(
      InDialect("CREATE TABLE moulin_checkpoints (owner_id $INT NOT NULL, name $TEXT NOT NULL, body $BYTES NOT NULL, "
                "PRIMARY KEY (owner_id, name)) $BY_KEY",
                dialect));
  std::map<std::pair<int64_t, std::string>, json> topics;
  for (Row& row : connection.Query("SELECT table_id, source, partition_id, next_offset, message_time, consumed_at FROM "
                                   "moulin_offsets ORDER BY 1, 2, 3")) {
    const std::pair<int64_t, std::string> key{row.Integer(), row.Text()};
    const auto [partition, next, time, consumed] =
        std::array{row.Integer(), row.Integer(), row.Integer(), row.Integer()};
    if (key.second.starts_with("kafka/") && partition < 0) {
      topics[key]["topic_id"] = {next, time};
    } else if (key.second.starts_with("kafka/")) {
      topics[key]["partitions"].push_back(
          {partition, {{"next_offset", next}, {"message_time", time}, {"consumed_at", consumed}}});
    } else if (key.second.starts_with("kafka-pipe/")) {
      AddCheckpoint(connection, key.first, key.second, "started");
    } else if (next != 0) {
      AddCheckpoint(connection, key.first, key.second, std::to_string(next));
    }
  }
  for (const auto& [key, topic] : topics) AddCheckpoint(connection, key.first, key.second, topic.dump());
  connection.Execute("DROP TABLE moulin_offsets");
}

/// A COPY read a topic if its `kafka` was not empty.
std::string WithSourceType(const std::string& text) {
  if (text.empty()) return text;
  json origin = StoredJson(text);
  origin["address"] = origin.value("kafka", "");
  origin["type"] = origin.value("kafka", "").empty() ? "volume" : "kafka";
  origin.erase("kafka");
  return origin.dump();
}

/// One word named a pipe's source and sink together. A pipe that wrote files numbered them by its record's version, and
/// kept the last one's ticket in that record.
void NameSourcesAndSinks(Connection& connection) {
  const std::map<std::string, std::pair<std::string, std::string>> ends = {{"files-to-table", {"volume", ""}},
                                                                           {"kafka-to-table", {"kafka", ""}},
                                                                           {"stream-to-table", {"stream", "table"}},
                                                                           {"stream-to-files", {"stream", "volume"}},
                                                                           {"stream-to-kafka", {"stream", "kafka"}}};
  for (Row& row :
       connection.Query("SELECT id, version, created_at, definition FROM moulin_objects WHERE kind = 'pipe'")) {
    const auto [id, version, created_at] = std::array{row.Integer(), row.Integer(), row.Integer()};
    json pipe = StoredJson(row.Text());
    const auto& [source, sink] = ends.at(pipe.value("kind", "files-to-table"));
    pipe["source_type"] = source;
    pipe["sink_type"] = sink;
    pipe["origin"] = WithSourceType(pipe.value("source", ""));
    pipe["sink_address"] = pipe.value("kafka", "");
    if (sink == "volume") {
      std::vector<std::string> note = pipe.value("unpublished", std::vector<std::string>());
      note.resize(4);
      const json checkpoint = {{"series", created_at},     {"next_file", version},
                               {"ticket", note[0]},        {"url", note[1]},
                               {"stream_before", note[2]}, {"through", note[3].empty() ? 0 : std::stoll(note[3])}};
      AddCheckpoint(connection, id, "files", checkpoint.dump());
    }
    for (const char* gone : {"kind", "source", "kafka", "unpublished"}) pipe.erase(gone);
    connection.Execute("UPDATE moulin_objects SET definition = ?, version = version + 1 WHERE id = ?",
                       {pipe.dump(), id});
  }
  for (Row& row : connection.Query("SELECT kind, name, body FROM moulin_states WHERE kind LIKE '%/rejected'")) {
    const std::string kind = row.Text();
    const std::string name = row.Text();
    json rejected = StoredJson(row.Text());
    rejected["source"] = WithSourceType(rejected.value("source", ""));
    connection.Execute("UPDATE moulin_states SET body = ? WHERE kind = ? AND name = ?", {rejected.dump(), kind, name});
  }
}

}  // namespace

void ToVersion2(Connection& connection, Dialect dialect) {
  AddVersionToMarkers(connection, dialect);
  MakeCheckpointsOfOffsets(connection, dialect);
  NameSourcesAndSinks(connection);
}

}  // namespace moulin::catalog
