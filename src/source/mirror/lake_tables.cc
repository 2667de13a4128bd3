#include "source/mirror/lake_tables.h"

#include <duckdb.hpp>

#include "catalog/schema.h"
#include "common/text/text.h"
#include "load/feed/backfill.h"
#include "source/mirror/rows/definitions.h"
#include "table/commit/pending_commit.h"
#include "table/lake/database.h"
#include "table/lake/role.h"

namespace moulin::mirror {
namespace {

using catalog::ObjectKind;

/// Runs `change`, whose errors are about a table in the lake, and come from a change in the source.
template <typename Change>
auto Following(const MirroredTable& table, const Change& change) {
  try {
    return change();
  } catch (const InputError& error) {
    throw InputError("{} has changed in the source, and its copy {} cannot follow: {}", table.shape.FullName(),
                     table.name, error.what());
  }
}

std::set<ObjectId> OwnedBy(const std::vector<MirroredTable>& tables) {
  std::set<ObjectId> ids;
  for (const MirroredTable& table : tables) {
    if (table.phase != TablePhase::kDropped && table.table != ObjectId()) ids.insert(table.table);
  }
  return ids;
}

/// Absent if the column cannot hold it.
std::optional<duckdb::Value> ValueOf(columnar::Engine& engine, const ColumnShape& column, iceberg::Field field,
                                     const format::Cell& cell) {
  const TableShape alone{.columns = {column}};
  field.required = false;
  RowBuilder builder(engine, alone, {.columns = {field}});
  builder.Add(table::Action::kInsert, std::array{cell});
  std::optional<duckdb::Value> value;
  builder.Finish().ForEach([&](duckdb::DataChunk& batch) { value = batch.GetValue(0, 0); });
  return value;
}

bool ReplacesColumn(const table::Definition& before, const table::Definition& after) {
  return std::ranges::any_of(before.columns, [&](const iceberg::Field& column) {
    return iceberg::FindField(after.columns, column.id) == nullptr &&
           iceberg::FindField(after.columns, column.name) != nullptr;
  });
}

/// The versions of a shadow have rows that the source never had together.
void ForgetPast(const table::Lake& lake, ObjectId table) {
  table::NewFiles files(lake);
  ChangeTable(lake, files, table, [](table::PendingCommit& commit, catalog::Reader& /*now*/) {
    commit.ForgetBefore(commit.Current().record.last_txn);
  });
}

}  // namespace

LakeTables::LakeTables(table::Transaction& transaction, ObjectId pipe, std::string database)
    : transaction_(transaction),
      pipe_(pipe),
      database_(std::move(database)),
      workshop_(Formatted("_copying_{:016x}", pipe.value)) {
  transaction.ActAs(pipe);
}

table::TablePtr LakeTables::Get(ObjectId id) const {
  if (table::TablePtr table = transaction_.FindTable(id)) return table;
  throw InputError("a table of the mirror is gone from the lake; create the pipe again");
}

table::Definition LakeTables::DefinitionFor(const MirroredTable& table, const Alteration* alteration) const {
  if (table.phase != TablePhase::kStreaming) return DefinitionOf(table.shape);
  table::Definition definition = Get(table.table)->definition;
  if (alteration == nullptr || !alteration->shape) return definition;
  return Following(table, [&] { return Reshaped(definition, table.shape, *alteration->shape).value(); });
}

ObjectId LakeTables::ShadowOf(MirroredTable& table) {
  if (table.copy.shadow != ObjectId()) return table.copy.shadow;
  EnsureDatabase(transaction_.GetObjects(), workshop_);
  EnsureDatabase(transaction_.GetObjects(), database_);
  const catalog::Name hidden{workshop_, table.name};
  // A table's folder is named as the table first was.
  catalog::Name first{database_, table.name};
  if (table.table != ObjectId())
    first.name = Formatted("{}_{:08x}", ValidUtf8(table.name.substr(0, 200)), static_cast<uint32_t>(NewRandomId()));
  table.copy.shadow = transaction_.CreateTable(first, DefinitionOf(table.shape))->record.id;
  transaction_.RenameTable(table.copy.shadow, hidden);
  return table.copy.shadow;
}

void LakeTables::Rename(MirroredTable& table, const Selection& selection) {
  const catalog::Name name{database_, selection.LakeName(table.shape)};
  Following(table, [&] { transaction_.RenameTable(table.table, name); });
  table.name = name.name;
}

bool LakeTables::Alter(MirroredTable& table, const Alteration& alteration, const Selection& selection) {
  const table::Definition definition = DefinitionFor(table, &alteration);
  if (definition != Get(table.table)->definition)
    Following(table, [&] { transaction_.AlterTable(table.table, definition); });
  table.shape = *alteration.shape;
  Rename(table, selection);

  std::map<size_t, duckdb::Value> values;
  const std::vector<const ColumnShape*> columns = table.shape.Stored();
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto fill = alteration.fills.find(columns[i]->id);
    if (fill == alteration.fills.end()) continue;
    const auto value =
        ValueOf(transaction_.GetLake().Engine(), *columns[i], definition.columns[i], fill->second.AsCell());
    if (!value) return false;
    if (!value->IsNull()) values[i] = *value;
  }
  load::Backfill(transaction_, table.table, values, kMirrorOperation);
  return true;
}

bool LakeTables::Remove(const MirroredTable& table, const GoneRange& range, const TableChanges& changes) {
  const std::vector<const ColumnShape*> columns = table.shape.Stored();
  const size_t place = std::ranges::find(columns, range.column, &ColumnShape::id) - columns.begin();
  const iceberg::Field field = Get(table.table)->definition.columns.at(place);
  const auto bound = [&](const std::string& text) {
    return ValueOf(transaction_.GetLake().Engine(), *columns[place], field,
                   text.empty() ? format::Cell() : format::Cell(text, format::CellKind::kText));
  };
  const auto from = bound(range.from);
  const auto until = bound(range.until);
  return from && until && StageRemovalOfRange(transaction_, table.table, field, *from, *until, changes);
}

void LakeTables::Publish(MirroredTable& table, const Selection& selection) {
  const ObjectId shadow = ShadowOf(table);
  EnsureDatabase(transaction_.GetObjects(), database_);
  if (table.table != ObjectId()) {
    Following(table, [&] {
      const table::Definition shown = Get(table.table)->definition;
      if (auto reshaped = Reshaped(*Get(table.table), table.shown, table.shape)) {
        if (Get(table.table)->record.last_txn > TxnId() && ReplacesColumn(shown, *reshaped)) ++reshaped->column_epoch;
        if (*reshaped != shown) transaction_.AlterTable(table.table, *reshaped);
        StageDifference(transaction_, table.table, shadow);
        return;
      }
      // It cannot change, as for another key, so the copy takes its place.
      transaction_.AlterTable(shadow, StoredLike(Get(shadow)->definition, shown));
      MoveGrants(transaction_.GetObjects(), table.table, shadow);
      Drop(table);
    });
  }
  if (table.table == ObjectId()) {
    table.table = shadow;
    if (Get(shadow)->record.last_txn.value + (transaction_.WrittenTables().contains(shadow) ? 1 : 0) > 1) {
      transaction_.AfterCommit([&lake = transaction_.GetLake(), shadow] { ForgetPast(lake, shadow); });
    }
  }
  Rename(table, selection);
  table = {.shape = table.shape,
           .surveyed_at = table.surveyed_at,
           .phase = TablePhase::kStreaming,
           .table = table.table,
           .name = table.name,
           .note = table.note,
           .times_copied = table.times_copied + 1};
}

void LakeTables::Drop(MirroredTable& table) {
  SetOwner(table.table, {});
  transaction_.DropTable(std::exchange(table.table, {}));
}

void LakeTables::SetOwner(ObjectId table, ObjectId owner) {
  const table::TablePtr found = transaction_.FindTable(table);
  transaction_.OnCommit(
      [pipe = pipe_, table, owns = owner == pipe_](catalog::Writer& writer, table::CommitInfo& /*info*/) {
        writer.PutCheckpoint(pipe, Formatted("{}{}", catalog::kOwnedStart, table.value), owns ? "true" : "");
      });
  if (!found || found->definition.owner == owner) return;
  table::Definition definition = found->definition;
  definition.owner = owner;
  transaction_.AlterTable(table, definition);
}

void LakeTables::Reconcile(const std::vector<MirroredTable>& before, const std::vector<MirroredTable>& after) {
  const std::set<ObjectId> owned = OwnedBy(after);
  const std::set<ObjectId> was_owned = OwnedBy(before);
  for (const ObjectId id : owned) {
    if (!was_owned.contains(id)) SetOwner(id, pipe_);
  }
  for (const ObjectId id : was_owned) {
    if (!owned.contains(id)) SetOwner(id, {});
  }
  const auto workshop = transaction_.GetObjects().Find(ObjectKind::kDatabase, {"", workshop_});
  if (!workshop) return;
  std::set<ObjectId> shadows;
  for (const MirroredTable& table : after) shadows.insert(table.copy.shadow);
  bool is_empty = true;
  for (const catalog::TableRecord& table : transaction_.Tables()) {
    if (table.name.db != workshop_) continue;
    const bool stays = shadows.contains(table.id) || Get(table.id)->definition.owner != pipe_;
    if (!stays) transaction_.DropTable(table.id, true);
    is_empty = is_empty && !stays;
  }
  if (is_empty) transaction_.GetObjects().Drop(*workshop);
}

}  // namespace moulin::mirror
