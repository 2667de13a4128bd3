#include "catalog/writer.h"

#include "catalog/schema.h"
#include "common/error.h"
#include "common/text/text.h"

namespace moulin::catalog {
namespace {

SqlValue Nullable(std::optional<int64_t> value) { return value ? SqlValue(*value) : SqlValue(); }

template <typename Id>
SqlValue Nullable(std::optional<Id> id) {
  return id ? SqlValue(id->value) : SqlValue();
}

template <typename Record>
void CheckVersion(const std::optional<Record>& stored, const Record& record, const std::string& kind) {
  if ((stored ? stored->version : 0) != record.version) {
    throw ConflictError("{} {} was changed by another commit; try again", kind, record.name.ToString());
  }
}

}  // namespace

void Writer::Insert(const RowLayout& layout, RowValues cells) {
  cells = WithChecksum(layout, std::move(cells));
  const bool is_counted = cells.front() == SqlValue();
  if (is_counted) cells.erase(cells.begin());
  Execute(is_counted ? layout.append : layout.insert, cells);
}

void Writer::Rewrite(const RowLayout& layout, const std::string& clauses, const RowValues& parameters,
                     const std::function<void(RowValues&)>& edit) {
  const std::vector<Row> rows = Query(layout.select + clauses, parameters);
  std::vector<RowValues> edited;
  for (const Row& row : rows) {
    RowValues& cells = edited.emplace_back(row.Cells());
    if (!IsSound(layout, cells)) continue;
    cells.pop_back();
    edit(cells);
    cells = WithChecksum(layout, std::move(cells));
  }
  if (std::ranges::equal(rows, edited, {}, &Row::Cells)) return;
  Execute("DELETE FROM " + layout.table + " " + clauses, parameters);
  for (const RowValues& cells : edited) Execute(layout.insert, cells);
}

void Writer::PutSetting(const std::string& name, const std::string& value) {
  if (HasChecksum(name)) return Insert(kSettingRows, {name, value});
  Execute(
      "INSERT INTO moulin_settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
      {name, value});
}

void Writer::PutTables(const std::vector<TableRecord>& tables) {
  std::vector<TableRecord> before;
  for (const TableRecord& table : tables) {
    const auto stored = FindTable(table.id);
    CheckVersion(stored, table, "table");
    // A new checksum would make the damage pass for the truth.
    if (!table.damage.empty() && !table.dropped_at) throw CorruptError("{}", table.damage);
    before.push_back(stored.value_or(TableRecord{.dropped_at = 0}));
    const bool leaves_name = table.dropped_at || table.name.ToString() != before.back().name.ToString();
    if (before.back().dropped_at || !leaves_name) continue;
    // As if dropped, so that its name is free before any table takes a new one.
    before.back().dropped_at = 0;
    PutTable(before.back(), *stored);
  }
  for (size_t i = 0; i < tables.size(); ++i) PutTable(tables[i], before[i]);
}

void Writer::PutTable(const TableRecord& table, const TableRecord& before) {
  Insert(kTableRows,
         {table.id.value, table.name.db, table.name.name, table.version + 1, table.last_txn.value,
          table.watermark.value, table.oldest_txn.value, table.base_metadata, table.change_metadata,
          table.binlog_metadata, table.created_at, Nullable(table.dropped_at), table.inlined, table.role.value});
  if (table.IsHidden()) return;

  const auto move = [&](std::string_view suffix, std::string TableRecord::* location) {
    MovePointer({table.name.db, table.name.name + std::string(suffix)}, before.dropped_at ? "" : before.*location,
                table.dropped_at ? "" : table.*location);
  };
  move("", &TableRecord::base_metadata);
  move(kChangeSuffix, &TableRecord::change_metadata);
  move(kBinlogSuffix, &TableRecord::binlog_metadata);
}

void Writer::MovePointer(const Name& name, const std::string& from, const std::string& to) {
  const std::string where = " WHERE catalog_name = 'moulin' AND table_namespace = ? AND table_name = ?";
  if (from == to) return;
  if (to.empty()) {
    Execute("DELETE FROM iceberg_tables" + where, {name.db, name.name});
  } else if (!from.empty()) {
    Execute("UPDATE iceberg_tables SET previous_metadata_location = metadata_location, metadata_location = ?" + where,
            {to, name.db, name.name});
  } else if (Query("SELECT 1 FROM iceberg_tables" + where, {name.db, name.name}).empty()) {
    Execute("INSERT INTO iceberg_tables VALUES ('moulin', ?, ?, ?, NULL, 'TABLE')", {name.db, name.name, to});
  } else {
    throw InputError("another engine has a table named {} in this catalog; choose another name", name.ToString());
  }
}

void Writer::PurgeTable(const TableRecord& table) {
  CheckVersion(FindTable(table.id), table, "table");
  Execute("DELETE FROM moulin_tables WHERE id = ?", {table.id.value});
  Execute("DELETE FROM moulin_transactions WHERE table_id = ?", {table.id.value});
  ForgetLoading(table.id);
}

void Writer::ForgetLoading(ObjectId owner) {
  Execute("DELETE FROM moulin_loads WHERE table_id = ?", {owner.value});
  Execute("DELETE FROM moulin_load_errors WHERE table_id = ?", {owner.value});
  Execute("DELETE FROM moulin_checkpoints WHERE owner_id = ?", {owner.value});
  // The kinds that start with its id and a slash, which '0' follows in ASCII.
  Execute("DELETE FROM moulin_states WHERE kind > ? AND kind < ?",
          {Formatted("{:016x}/", owner.value), Formatted("{:016x}0", owner.value)});
}

void Writer::AddTransaction(ObjectId table, const TransactionRecord& transaction) {
  Insert(kTransactionRows, {table.value, transaction.id.value, transaction.committed_at, transaction.operation,
                            transaction.rows, transaction.direct ? 1 : 0, transaction.schema_id,
                            Nullable(transaction.base_snapshot), transaction.merge_rules});
}

void Writer::ForgetTransactions(ObjectId table, TxnId before) {
  Execute("DELETE FROM moulin_transactions WHERE table_id = ? AND txn < ?", {table.value, before.value});
}

void Writer::AddInlinedRows(ObjectId table, const InlinedRecord& record) {
  Execute("INSERT INTO moulin_inlined_rows VALUES (?, ?, ?, ?)",
          {table.value, record.txn.value, record.checksum, record.rows});
}

void Writer::DiscardInlinedRows(ObjectId table, TxnId through) {
  AddGarbage(Formatted("{}{}/{}", kInlinedStart, table.value, through.value), 0);
}

void Writer::PutObject(const ObjectRecord& object) {
  CheckVersion(FindObject(object.id), object, NameOf(object.kind));
  Insert(kObjectRows, {object.id.value, NameOf(object.kind), object.name.db, object.name.name, object.version + 1,
                       object.definition, object.created_at, object.modified_at, object.role.value});
  if (object.kind == ObjectKind::kDatabase) {
    // This row is how Iceberg's catalogs know of a namespace that has no tables.
    Execute("INSERT INTO iceberg_namespace_properties VALUES ('moulin', ?, 'exists', 'true') ON CONFLICT DO NOTHING",
            {object.name.name});
  }
}

void Writer::PutObjects(const std::vector<ObjectRecord>& objects) {
  for (const ObjectRecord& object : objects) {
    if (object.version == 0 || objects.size() == 1) continue;
    // No name has a '$'.
    Rewrite(kObjectRows, "WHERE id = ? AND (db <> ? OR name <> ?)", {object.id.value, object.name.db, object.name.name},
            [&](RowValues& row) { row[kObjectRows.Place("name")] = Formatted("${}", object.id.value); });
  }
  for (const ObjectRecord& object : objects) PutObject(object);
}

void Writer::DeleteObject(const ObjectRecord& object) {
  CheckVersion(FindObject(object.id), object, NameOf(object.kind));
  Execute("DELETE FROM moulin_objects WHERE id = ?", {object.id.value});
  ForgetLoading(object.id);
  if (object.kind == ObjectKind::kDatabase) {
    Execute("DELETE FROM iceberg_namespace_properties WHERE catalog_name = 'moulin' AND namespace = ?",
            {object.name.name});
  }
}

void Writer::PutLoad(ObjectId table, const LoadRecord& load) {
  Execute("DELETE FROM moulin_loads" + kOfFile, {table.value, load.url});
  Insert(kLoadRows, {table.value, load.url, load.size, load.version, load.loaded_version, NameOf(load.status),
                     load.error, load.rows_loaded, load.rows_rejected, Nullable(load.txn), load.loaded_at});
}

void Writer::DeleteLoad(ObjectId table, const std::string& url) {
  Execute("DELETE FROM moulin_loads" + kOfFile, {table.value, url});
  Execute("DELETE FROM moulin_load_errors" + kOfFile, {table.value, url});
}

void Writer::AddLoadError(ObjectId table, const LoadErrorRecord& error) {
  Insert(kLoadErrorRows,
         {table.value, error.url, Nullable(error.line), error.column, error.error, error.raw, error.loaded_at});
}

void Writer::ForgetLoadErrors(ObjectId table, Millis before) {
  Execute(
      "DELETE FROM moulin_load_errors WHERE table_id = ? AND loaded_at < ? AND NOT EXISTS (SELECT 1 FROM moulin_loads "
      "WHERE table_id = moulin_load_errors.table_id AND url = moulin_load_errors.url)",
      {table.value, before});
}

void Writer::PutCheckpoint(ObjectId owner, const std::string& name, const std::string& body) {
  if (body.empty()) {
    Execute("DELETE FROM moulin_checkpoints WHERE owner_id = ? AND name = ?", {owner.value, name});
  } else {
    Insert(kCheckpointRows, {owner.value, name, body});
  }
}

void Writer::AddJob(const JobRecord& job) {
  Insert(kJobRows, {job.id, job.type, job.status, job.text, job.started_at, job.ended_at, job.input_bytes, job.rows,
                    job.error, job.cluster, job.tag, job.role.value});
}

void Writer::ForgetJobs(Millis before) {
  Execute("DELETE FROM moulin_jobs WHERE started_at < ?", {time_.Surely(before)});
}

void Writer::KeepLastJobs(const std::string& tag, int64_t count) {
  Execute(
      "DELETE FROM moulin_jobs WHERE tag = ?1 AND length(error) = 0 AND started_at < "
      "(SELECT started_at FROM moulin_jobs WHERE tag = ?1 ORDER BY started_at DESC LIMIT 1 OFFSET ?2)",
      {tag, count});
}

void Writer::AddQueryBatch(ObjectId role, const std::string& body, Millis now, int64_t most_bytes) {
  const int64_t through =
      Query("SELECT max(bytes_through) FROM moulin_queries WHERE role_id = ?", {role.value}).front().Integer() +
      std::ssize(body);
  Insert(kQueryRows, {role.value, through, now, body});
  Execute("DELETE FROM moulin_queries WHERE role_id = ? AND bytes_through <= ?", {role.value, through - most_bytes});
}

void Writer::ForgetQueryBatches(Millis before) {
  Execute("DELETE FROM moulin_queries WHERE made_at < ?", {time_.Surely(before)});
}

void Writer::AddEvent(const EventRecord& event) {
  Insert(kEventRows, {SqlValue(), event.table.value, event.kind, event.at, event.body});
}

void Writer::ForgetEvents(const std::string& kind, Millis before) {
  Execute("DELETE FROM moulin_events WHERE kind = ? AND made_at < ?", {kind, time_.Surely(before)});
}

void Writer::KeepLastEvents(const std::string& kind, std::optional<ObjectId> table, int64_t count) {
  RowValues parameters = {count, kind};
  if (table) parameters.emplace_back(table->value);
  Execute(Formatted("DELETE FROM moulin_events WHERE {0} AND id <= "
                    "(SELECT id FROM moulin_events WHERE {0} ORDER BY id DESC LIMIT 1 OFFSET ?1)",
                    table ? "table_id = ?3 AND kind = ?2" : "kind = ?2"),
          parameters);
}

void Writer::PutState(const std::string& kind, const StateRecord& state) {
  Insert(kStateRows, {kind, state.name, state.at, state.body});
}

void Writer::DeleteState(const std::string& kind, const std::string& name) {
  Execute("DELETE FROM moulin_states WHERE kind = ? AND name = ?", {kind, name});
}

void Writer::AddGarbage(const std::string& url, Millis not_before) {
  Insert(kGarbageRows, {SqlValue(), url, not_before});
}

void Writer::AddSuspectedOrphan(const std::string& url) { AddGarbage(url + std::string(kSuspectEnding), 0); }

void Writer::DeleteGarbage(const GarbageRecord& garbage) {
  Execute("DELETE FROM moulin_garbage WHERE id = ?", {garbage.id});
  if (garbage.kind != GarbageKind::kInlinedRows) return;
  const auto numbers = Split(garbage.url.substr(kInlinedStart.size()), '/');
  Execute("DELETE FROM moulin_inlined_rows WHERE table_id = ? AND txn <= ?",
          {ParseInteger(numbers.at(0)).value(), ParseInteger(numbers.at(1)).value()});
}

}  // namespace moulin::catalog
