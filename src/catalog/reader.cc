#include "catalog/reader.h"

#include <algorithm>
#include <array>

#include "catalog/schema.h"
#include "common/error.h"
#include "common/text/text.h"

namespace moulin::catalog {
namespace {

constexpr std::array<std::string_view, 9> kKindNames = {"database",   "view",     "stream",        "volume", "pipe",
                                                        "connection", "vcluster", "dynamic table", "role"};

ObjectKind KindNamed(const std::string& name) {
  const auto* const found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) throw CorruptError("the catalog holds an object of the unknown kind '{}'", name);
  return static_cast<ObjectKind>(found - kKindNames.begin());
}

template <typename Record>
std::optional<Record> First(std::vector<Record> records) {
  return records.empty() ? std::nullopt : std::optional(std::move(records.front()));
}

template <typename Id>
std::optional<Id> OptionalId(std::optional<int64_t> value) {
  return value ? std::optional(Id(*value)) : std::nullopt;
}

LoadStatus StatusNamed(const std::string& name) {
  const auto* found = std::ranges::find(kLoadStatusNames, name);
  if (found == kLoadStatusNames.end()) throw CorruptError("the catalog has a load whose status is '{}'", name);
  return static_cast<LoadStatus>(found - kLoadStatusNames.begin());
}

}  // namespace

std::string NameOf(ObjectKind kind) { return std::string(kKindNames[static_cast<size_t>(kind)]); }

std::vector<Row> Reader::Query(const std::string& sql, const std::vector<SqlValue>& parameters) {
  const std::scoped_lock lock(mutex_);
  return connection_.Query(sql, parameters);
}

int64_t Reader::Execute(const std::string& sql, const std::vector<SqlValue>& parameters) {
  const std::scoped_lock lock(mutex_);
  return connection_.Execute(sql, parameters);
}

std::optional<std::string> Reader::Setting(const std::string& name) {
  auto rows = Query("SELECT value FROM moulin_settings WHERE name = ?", {name});
  return rows.empty() ? std::nullopt : std::optional(rows.front().Text());
}

std::vector<TableRecord> Reader::SelectTables(const std::string& clauses, const std::vector<SqlValue>& parameters) {
  std::vector<TableRecord> records;
  for (Row& row :
       Query("SELECT id, db, name, version, last_txn, watermark, oldest_txn, base_metadata, "
             "change_metadata, binlog_metadata, created_at, dropped_at, inlined, role_id FROM moulin_tables " +
                 clauses,
             parameters)) {
    records.push_back({ObjectId(row.Integer()), Name{row.Text(), row.Text()}, row.Integer(), TxnId(row.Integer()),
                       TxnId(row.Integer()), TxnId(row.Integer()), row.Text(), row.Text(), row.Text(), row.Integer(),
                       row.OptionalInteger(), row.Integer(), ObjectId(row.Integer())});
  }
  return records;
}

std::optional<TableRecord> Reader::FindTable(const Name& name) {
  return First(SelectTables("WHERE lower(db) = ? AND lower(name) = ? AND dropped_at IS NULL",
                            {Lower(name.db), Lower(name.name)}));
}

std::optional<TableRecord> Reader::FindTable(ObjectId id) { return First(SelectTables("WHERE id = ?", {id.value})); }

std::vector<TableRecord> Reader::Tables() {
  return SelectTables("WHERE dropped_at IS NULL ORDER BY lower(db), lower(name)");
}

std::vector<TableRecord> Reader::DroppedTables() {
  return SelectTables("WHERE dropped_at IS NOT NULL ORDER BY dropped_at DESC, created_at DESC");
}

std::vector<TransactionRecord> Reader::SelectTransactions(const std::string& clauses,
                                                          const std::vector<SqlValue>& parameters) {
  std::vector<TransactionRecord> records;
  for (Row& row : Query("SELECT txn, committed_at, operation, row_count, direct, schema_id, base_snapshot_id, "
                        "merge_rules FROM moulin_transactions " +
                            clauses,
                        parameters)) {
    records.push_back({TxnId(row.Integer()), row.Integer(), row.Text(), row.Integer(), row.Integer() != 0,
                       static_cast<int>(row.Integer()), OptionalId<SnapshotId>(row.OptionalInteger()), row.Text()});
  }
  return records;
}

std::vector<TransactionRecord> Reader::Transactions(ObjectId table, TxnId after, TxnId through) {
  return SelectTransactions("WHERE table_id = ? AND txn > ? AND txn <= ? ORDER BY txn",
                            {table.value, after.value, through.value});
}

std::optional<TransactionRecord> Reader::TransactionAt(ObjectId table, Millis time) {
  return First(
      SelectTransactions("WHERE table_id = ? AND committed_at <= ? ORDER BY txn DESC LIMIT 1", {table.value, time}));
}

std::vector<InlinedRecord> Reader::InlinedRows(ObjectId table, TxnId after, TxnId through) {
  std::vector<InlinedRecord> records;
  for (Row& row : Query("SELECT txn, checksum, body FROM moulin_inlined_rows WHERE table_id = ? AND txn > ? AND "
                        "txn <= ? ORDER BY txn",
                        {table.value, after.value, through.value})) {
    records.push_back({TxnId(row.Integer()), row.Integer(), row.Text()});
  }
  return records;
}

std::vector<ObjectRecord> Reader::SelectObjects(const std::string& clauses, const std::vector<SqlValue>& parameters) {
  std::vector<ObjectRecord> records;
  for (Row& row :
       Query("SELECT id, kind, db, name, version, definition, created_at, modified_at, role_id FROM moulin_objects " +
                 clauses,
             parameters)) {
    records.push_back({ObjectId(row.Integer()), KindNamed(row.Text()), Name{row.Text(), row.Text()}, row.Integer(),
                       row.Text(), row.Integer(), row.Integer(), ObjectId(row.Integer())});
  }
  return records;
}

std::optional<ObjectRecord> Reader::FindObject(ObjectKind kind, const Name& name) {
  return First(SelectObjects("WHERE kind = ? AND lower(db) = ? AND lower(name) = ?",
                             {NameOf(kind), Lower(name.db), Lower(name.name)}));
}

std::optional<ObjectRecord> Reader::FindObject(ObjectId id) { return First(SelectObjects("WHERE id = ?", {id.value})); }

std::vector<ObjectRecord> Reader::Objects(ObjectKind kind) {
  return SelectObjects("WHERE kind = ? ORDER BY lower(db), lower(name)", {NameOf(kind)});
}

Versions Reader::AllVersions(bool with_tables) {
  const std::string objects = "SELECT id, version FROM moulin_objects";
  Versions versions;
  for (Row& row : Query(with_tables ? objects + " UNION ALL SELECT id, version FROM moulin_tables" : objects)) {
    const ObjectId id(row.Integer());
    versions.emplace(id, row.Integer());
  }
  return versions;
}

std::vector<LoadRecord> Reader::SelectLoads(const std::string& clauses, const std::vector<SqlValue>& parameters) {
  std::vector<LoadRecord> records;
  for (Row& row : Query("SELECT url, size, version, loaded_version, status, error, rows_loaded, rows_rejected, txn, "
                        "loaded_at FROM moulin_loads " +
                            clauses,
                        parameters)) {
    records.push_back({row.Text(), row.Integer(), row.Text(), row.Text(), StatusNamed(row.Text()), row.Text(),
                       row.Integer(), row.Integer(), OptionalId<TxnId>(row.OptionalInteger()), row.Integer()});
  }
  return records;
}

std::optional<LoadRecord> Reader::FindLoad(ObjectId table, const std::string& url) {
  return First(SelectLoads(kOfFile, {table.value, url}));
}

std::vector<LoadRecord> Reader::Loads(ObjectId table, const std::string& prefix) {
  if (prefix.empty()) return SelectLoads("WHERE table_id = ? ORDER BY url", {table.value});
  // The least text that sorts after all that start with the prefix.
  std::string beyond = prefix.substr(0, prefix.find_last_not_of('\xFF') + 1);
  ++beyond.at(beyond.size() - 1);
  return SelectLoads("WHERE table_id = ? AND url >= ? AND url < ? ORDER BY url", {table.value, prefix, beyond});
}

std::vector<std::pair<std::string, std::string>> Reader::LoadedVersions(ObjectId table, const std::string& first,
                                                                        const std::string& last) {
  std::vector<std::pair<std::string, std::string>> versions;
  for (Row& row : Query("SELECT url, loaded_version FROM moulin_loads WHERE table_id = ? AND url BETWEEN ? AND ? "
                        "ORDER BY url",
                        {table.value, first, last})) {
    std::string url = row.Text();
    versions.emplace_back(std::move(url), row.Text());
  }
  return versions;
}

std::vector<LoadRecord> Reader::LoadsBefore(ObjectId table, Millis time) {
  return SelectLoads("WHERE table_id = ? AND loaded_at < ?", {table.value, time});
}

std::vector<LoadErrorRecord> Reader::LoadErrors(ObjectId table) {
  std::vector<LoadErrorRecord> records;
  for (Row& row : Query("SELECT url, line, column_name, error, raw, loaded_at FROM moulin_load_errors "
                        "WHERE table_id = ? ORDER BY loaded_at, url, line NULLS FIRST",
                        {table.value})) {
    records.push_back({row.Text(), row.OptionalInteger(), row.Text(), row.Text(), row.Text(), row.Integer()});
  }
  return records;
}

std::string Reader::Checkpoint(ObjectId owner, const std::string& name) {
  std::vector<Row> rows =
      Query("SELECT body FROM moulin_checkpoints WHERE owner_id = ? AND name = ?", {owner.value, name});
  return rows.empty() ? "" : rows.front().Text();
}

std::vector<std::string> Reader::CheckpointsNamed(const std::string& name) {
  std::vector<std::string> bodies;
  for (Row& row : Query("SELECT body FROM moulin_checkpoints WHERE name = ?", {name})) bodies.push_back(row.Text());
  return bodies;
}

std::vector<JobRecord> Reader::Jobs(Millis since) {
  std::vector<JobRecord> records;
  for (Row& row :
       Query("SELECT id, type, status, statement, started_at, ended_at, input_bytes, row_count, error, "
             "cluster, tag, role_id FROM moulin_jobs WHERE started_at >= ? ORDER BY started_at DESC, ended_at DESC",
             {since})) {
    records.push_back({row.Text(), row.Text(), row.Text(), row.Text(), row.Integer(), row.Integer(), row.Integer(),
                       row.Integer(), row.Text(), row.Text(), row.Text(), ObjectId(row.Integer())});
  }
  return records;
}

std::vector<std::string> Reader::QueryBatches(std::optional<ObjectId> role, Millis since) {
  std::vector<std::string> bodies;
  const std::string select = "SELECT body FROM moulin_queries WHERE made_at >= ?";
  for (Row& row : role ? Query(select + " AND role_id = ?", {since, role->value}) : Query(select, {since}))
    bodies.push_back(row.Text());
  return bodies;
}

int64_t Reader::LastEventId() { return Query("SELECT max(id) FROM moulin_events").front().Integer(); }

std::vector<EventRecord> Reader::SelectEvents(const std::string& clauses, const std::vector<SqlValue>& parameters) {
  std::vector<EventRecord> events;
  for (Row& row : Query("SELECT id, table_id, kind, made_at, body FROM moulin_events " + clauses, parameters)) {
    events.push_back({row.Integer(), ObjectId(row.Integer()), row.Text(), row.Integer(), row.Text()});
  }
  return events;
}

std::vector<EventRecord> Reader::EventsAfter(int64_t id, int64_t limit) {
  return SelectEvents("WHERE id > ? ORDER BY id LIMIT ?", {id, limit});
}

std::vector<EventRecord> Reader::LastEvents(const std::string& kind, std::optional<ObjectId> table, int64_t limit) {
  if (!table) return SelectEvents("WHERE kind = ? ORDER BY made_at DESC, id DESC LIMIT ?", {kind, limit});
  return SelectEvents("WHERE table_id = ? AND kind = ? ORDER BY id DESC LIMIT ?", {table->value, kind, limit});
}

std::vector<StateRecord> Reader::States(const std::string& kind) {
  std::vector<StateRecord> states;
  for (Row& row : Query("SELECT name, made_at, body FROM moulin_states WHERE kind = ? ORDER BY name", {kind})) {
    states.push_back({row.Text(), row.Integer(), row.Text()});
  }
  return states;
}

std::vector<GarbageRecord> Reader::DueGarbage(Millis now, int64_t limit) {
  std::vector<GarbageRecord> records;
  for (Row& row : Query("SELECT id, url, not_before FROM moulin_garbage WHERE not_before <= ? "
                        "ORDER BY id LIMIT ?",
                        {now, limit})) {
    GarbageRecord record{.id = row.Integer(), .url = row.Text(), .not_before = row.Integer()};
    if (record.url.ends_with(kSuspectEnding)) {
      record.kind = GarbageKind::kSuspectedOrphan;
      record.url.resize(record.url.size() - kSuspectEnding.size());
    } else if (record.url.starts_with(kInlinedStart)) {
      record.kind = GarbageKind::kInlinedRows;
    } else if (record.url.ends_with('/')) {
      record.kind = GarbageKind::kFolder;
    }
    records.push_back(std::move(record));
  }
  return records;
}

}  // namespace moulin::catalog
