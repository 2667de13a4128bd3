#include "dynamic/source_changes.h"

#include "common/format.h"

namespace moulin::dynamic {
namespace {

struct SharedChanges {
  columnar::Fields columns;
  table::RowChanges changes;
};

/// Adds the columns of all that have yet to follow the source from this version. Returns how many they are.
int AddColumnsOfFollowers(catalog::Reader& snapshot, const table::Table& source, const table::RowsVersion& version,
                          columnar::Fields& columns) {
  int followers = 0;
  for (const DynamicTable& table : AllDynamicTables(snapshot)) {
    const auto mark = std::ranges::find(table.progress.sources, source.record.id, &SourceMark::id);
    if (mark == table.progress.sources.end() || mark->version != version || table.progress.fingerprint.empty())
      continue;
    ++followers;
    for (const FieldId id : mark->columns) {
      if (const iceberg::Field* field = iceberg::FindField(source.definition.columns, id))
        columnar::AddMissing(columns, {*field});
    }
  }
  return followers;
}

}  // namespace

std::optional<table::RowChanges> SharedChangesSince(const table::Lake& lake, catalog::Reader& snapshot,
                                                    const table::TablePtr& source, const table::RowsVersion& version,
                                                    columnar::Fields columns, int64_t most_rows) {
  const table::RowsVersion now = VersionOfRows(*source);
  if (now == version) return table::RowChanges();
  columnar::Engine& engine = lake.Engine();
  const std::string name = Formatted("changes of {} from {}/{} to {}/{}", source->record.id.value, version.txn.value,
                                     version.snapshot.value, now.txn.value, now.snapshot.value);
  if (const auto cached = engine.Cached().Get<SharedChanges>(name)) {
    const auto has = [&](const iceberg::Field& column) { return std::ranges::count(cached->columns, column) > 0; };
    if (std::ranges::all_of(columns, has)) return cached->changes;
  }
  const bool is_shared = AddColumnsOfFollowers(snapshot, *source, version, columns) > 1;
  std::optional<table::RowChanges> changes = ChangesSince(lake, snapshot, source, version, columns, most_rows);
  if (!is_shared || !changes || changes->rows > most_rows || columns.empty()) return changes;
  int64_t bytes = 0;
  for (auto* parts : {&changes->removed, &changes->added}) {
    const columnar::RowBuffer rows = Collect(engine, columns, columnar::PiecesOf(std::exchange(*parts, {}), {columns}));
    if (!rows.Empty()) parts->push_back({columnar::BufferSource(engine, rows)});
    bytes += rows.Bytes();
  }
  engine.Cached().Put<SharedChanges>(name, std::make_shared<SharedChanges>(std::move(columns), *changes), bytes);
  return changes;
}

}  // namespace moulin::dynamic
