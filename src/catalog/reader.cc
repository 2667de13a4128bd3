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
  auto rows = HasChecksum(name) ? Select(kSettingRows, "WHERE name = ?", {name})
                                : Query("SELECT name, value FROM moulin_settings WHERE name = ?", {name});
  return rows.empty() ? std::nullopt : std::optional(rows.front().Skip().Text());
}

std::vector<TableRecord> Reader::SelectTables(const std::string& clauses, const std::vector<SqlValue>& parameters) {
  std::vector<TableRecord> records;
  for (Row& row : Query(kTableRows.select + clauses, parameters)) {
    const std::string damage = IsSound(kTableRows, row.Cells()) ? "" : Describe(kTableRows, row.Cells()).ToString();
    records.push_back({ObjectId(row.Integer()), Name{row.Text(), row.Text()}, row.Integer(), TxnId(row.Integer()),
                       TxnId(row.Integer()), TxnId(row.Integer()), row.Text(), row.Text(), row.Text(), row.Integer(),
                       row.OptionalInteger(), row.Integer(), ObjectId(row.Integer()), damage});
    if (damage.empty()) continue;
    TableRecord& damaged = records.back();
    damaged.name = {ValidUtf8(damaged.name.db), ValidUtf8(damaged.name.name)};
    damaged.role = ObjectId();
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
  for (Row& row : Select(kTransactionRows, clauses, parameters)) {
    records.push_back({TxnId(row.Skip().Integer()), row.Integer(), row.Text(), row.Integer(), row.Integer() != 0,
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

std::vector<ObjectRecord> Reader::SelectObjects(const std::string& clauses, const std::vector<SqlValue>& parameters,
                                                bool leaves_out_damage) {
  std::vector<ObjectRecord> records;
  for (Row& row : Select(kObjectRows, clauses, parameters, leaves_out_damage)) {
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
  return SelectObjects("WHERE kind = ? ORDER BY lower(db), lower(name)", {NameOf(kind)}, true);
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
  for (Row& row : Select(kLoadRows, clauses, parameters)) {
    records.push_back({row.Skip().Text(), row.Integer(), row.Text(), row.Text(), StatusNamed(row.Text()), row.Text(),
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
  for (Row& row :
       Select(kLoadRows, "WHERE table_id = ? AND url BETWEEN ? AND ? ORDER BY url", {table.value, first, last})) {
    std::string url = row.Skip().Text();
    versions.emplace_back(std::move(url), row.Skip().Skip().Text());
  }
  return versions;
}

std::vector<LoadRecord> Reader::LoadsBefore(ObjectId table, Millis time) {
  return SelectLoads("WHERE table_id = ? AND loaded_at < ?", {table.value, time});
}

std::vector<LoadErrorRecord> Reader::LoadErrors(ObjectId table) {
  std::vector<LoadErrorRecord> records;
  for (Row& row :
       Select(kLoadErrorRows, "WHERE table_id = ? ORDER BY loaded_at, url, line NULLS FIRST", {table.value})) {
    records.push_back({row.Skip().Text(), row.OptionalInteger(), row.Text(), row.Text(), row.Text(), row.Integer()});
  }
  return records;
}

std::string Reader::Checkpoint(ObjectId owner, const std::string& name) {
  std::vector<Row> rows = Select(kCheckpointRows, "WHERE owner_id = ? AND name = ?", {owner.value, name});
  if (!rows.empty()) return rows.front().Skip().Skip().Text();
  // A changed bit in its key would pass for having none, and the source would start over.
  for (const Row& near :
       Query(kCheckpointRows.select + "WHERE name = ?2 OR (owner_id = ?1 AND length(name) = length(?2))",
             {owner.value, name})) {
    const RowValues as_wanted = {owner.value, name, near.Cells()[2], near.Cells()[3]};
    if (IsSound(kCheckpointRows, as_wanted)) throw CorruptError("{}", Describe(kCheckpointRows, as_wanted).ToString());
  }
  return "";
}

std::vector<std::string> Reader::CheckpointsNamed(const std::string& name) {
  std::vector<std::string> bodies;
  for (Row& row : Select(kCheckpointRows, "WHERE name = ?", {name})) bodies.push_back(row.Skip().Skip().Text());
  return bodies;
}

std::vector<JobRecord> Reader::Jobs(Millis since) {
  std::vector<JobRecord> records;
  for (Row& row : Select(kJobRows, "WHERE started_at >= ? ORDER BY started_at DESC, ended_at DESC", {since})) {
    records.push_back({row.Text(), row.Text(), row.Text(), row.Text(), row.Integer(), row.Integer(), row.Integer(),
                       row.Integer(), row.Text(), row.Text(), row.Text(), ObjectId(row.Integer())});
  }
  return records;
}

std::vector<std::string> Reader::QueryBatches(std::optional<ObjectId> role, Millis since) {
  std::vector<std::string> bodies;
  for (Row& row : role ? Select(kQueryRows, "WHERE made_at >= ? AND role_id = ?", {since, role->value})
                       : Select(kQueryRows, "WHERE made_at >= ?", {since})) {
    bodies.push_back(row.Skip().Skip().Skip().Text());
  }
  return bodies;
}

int64_t Reader::LastEventId() { return Query("SELECT max(id) FROM moulin_events").front().Integer(); }

std::vector<EventRecord> Reader::SelectEvents(const std::string& clauses, const std::vector<SqlValue>& parameters) {
  std::vector<EventRecord> events;
  for (Row& row : Select(kEventRows, clauses, parameters)) {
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
  for (Row& row : Select(kStateRows, "WHERE kind = ? ORDER BY name", {kind})) {
    states.push_back({row.Skip().Text(), row.Integer(), row.Text()});
  }
  return states;
}

std::vector<GarbageRecord> Reader::DueGarbage(Millis now, int64_t limit) {
  std::vector<GarbageRecord> records;
  for (Row& row : Select(kGarbageRows, "WHERE not_before <= ? ORDER BY id LIMIT ?", {now, limit})) {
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

std::optional<Millis> Reader::LastCommitBy(Millis time) {
  std::vector<Row> rows =
      Query("SELECT made_at FROM moulin_commits WHERE made_at <= ? ORDER BY id DESC LIMIT 1", {time});
  return rows.empty() ? std::nullopt : rows.front().OptionalInteger();
}

}  // namespace moulin::catalog
