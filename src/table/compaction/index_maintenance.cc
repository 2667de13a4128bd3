#include "table/compaction/index_maintenance.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "table/commit/pending_commit.h"

namespace moulin::table {
namespace {

constexpr size_t kMostIndexes = 32;
constexpr size_t kMostAutomatic = 4;
// An automatic index comes after this many lookups in a table of this many rows, and goes after this many scans
// without one.
constexpr int64_t kLookupsForIndex = 5;
constexpr int64_t kRowsForIndex = 10'000;
constexpr int64_t kScansToForget = 200;

void Add(PendingCommit& commit, Index index) {
  index.id = Formatted("{:016x}", NewRandomId());
  commit.Edit(Store::kBase).properties[index.Property()] = index.Encode();
}

/// The commit discards its folder.
void Remove(PendingCommit& commit, const Index& index) { commit.Edit(Store::kBase).properties.erase(index.Property()); }

bool HasName(const std::vector<Index>& indexes, const std::string& name) {
  return std::ranges::any_of(indexes, [&](const Index& index) { return EqualsIgnoreCase(index.name, name); });
}

/// Whether partitions already find a value of the column.
bool IsPartitionedBy(const Definition& definition, FieldId column) {
  return column == definition.bucket_key || std::ranges::any_of(definition.partitioning, [&](const auto& field) {
           return field.source_id == column && field.transform.kind == iceberg::TransformKind::kIdentity;
         });
}

struct AutomaticChanges {
  std::vector<Index> added;
  std::vector<Index> removed;
};

AutomaticChanges PlanAutomatic(const Table& table, const Usage& usage) {
  const auto lookups = [&](FieldId column) { return usage.lookups.contains(column) ? usage.lookups.at(column) : 0; };
  AutomaticChanges changes;
  std::vector<Index> kept;
  for (const Index& index : IndexesOf(table.Base())) {
    const bool unwanted = !table.settings.auto_index || (usage.scans >= kScansToForget && lookups(index.column) == 0);
    (index.automatic && unwanted ? changes.removed : kept).push_back(index);
  }
  if (!table.settings.auto_index || SummaryNumber(table.Base().CurrentSnapshot(), "total-records") < kRowsForIndex) {
    return changes;
  }
  columnar::Fields columns = table.definition.columns;
  std::erase_if(columns, [&](const iceberg::Field& column) {
    return lookups(column.id) < kLookupsForIndex || column.type.IsNested() ||
           column.type.id == iceberg::TypeId::kBoolean || IsPartitionedBy(table.definition, column.id) ||
           std::ranges::count(kept, column.id, &Index::column) > 0;
  });
  std::ranges::stable_sort(columns, std::greater(), [&](const iceberg::Field& column) { return lookups(column.id); });
  for (const iceberg::Field& column : columns) {
    if (std::cmp_greater_equal(std::ranges::count(kept, true, &Index::automatic), kMostAutomatic)) break;
    Index index{.name = "auto_" + column.name, .column = column.id, .automatic = true};
    while (HasName(kept, index.name)) index.name += '_';
    kept.push_back(index);
    changes.added.push_back(index);
  }
  return changes;
}

columnar::IndexFile FileOf(const Lake& lake, const Table& table, const Index& index, const iceberg::DataFile& data) {
  return {lake.Engine(), IndexUrl(table.Base(), index, data.path), data, table.definition.Column(index.column)};
}

Files DataFiles(const Lake& lake, const Table& table) {
  return LiveFiles(lake, ManifestListOf(table.Base().CurrentSnapshot()));
}

}  // namespace

void CreateIndex(const Lake& lake, ObjectId table, const std::string& name, columnar::IndexKind kind,
                 const std::string& column, bool if_not_exists) {
  if (name.empty()) throw InputError("an index needs a name");
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*snapshot*/) {
    const Table& current = commit.Current();
    const iceberg::Field field = current.definition.Column(column);
    const std::vector<Index> indexes = IndexesOf(current.Base());
    if (HasName(indexes, name)) {
      if (if_not_exists) return;
      throw InputError("table {} already has an index '{}'; drop it, or choose another name", current.Name(), name);
    }
    if (field.type.IsNested()) {
      throw InputError("cannot index '{}', which is a {}; only columns of simple types can have an index", field.name,
                       iceberg::TypeName(field.type));
    }
    if (indexes.size() >= kMostIndexes) throw InputError("a table has at most {} indexes; drop one", kMostIndexes);
    for (const Index& other : indexes) {
      if (other.column != field.id) continue;
      if (other.automatic) Remove(commit, other);
      if (!other.automatic && other.kind == kind) {
        throw InputError("'{}' already has the {} index '{}'", field.name, other.KindName(), other.name);
      }
    }
    Add(commit, {.name = name, .kind = kind, .column = field.id});
  });
}

bool DropIndex(const Lake& lake, ObjectId table, const std::string& name) {
  bool found = false;
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*snapshot*/) {
    for (const Index& index : IndexesOf(commit.Current().Base())) {
      if (!EqualsIgnoreCase(index.name, name)) continue;
      Remove(commit, index);
      found = true;
    }
  });
  return found;
}

BuiltIndexes BuildIndexes(const Lake& lake, ObjectId table) {
  if (IndexesOf(lake.Load(*lake.Catalog().Snapshot(), table)->Base()).empty()) return {};
  const auto held = lake.Catalog().TakeLock(Formatted("{:016x}.index", table.value));
  // Its lease holds back the deletion of the data files, and so of their index files, until those have been written.
  const auto snapshot = lake.Catalog().Snapshot();
  const TablePtr current = lake.Load(*snapshot, table);
  const std::vector<Index> indexes = IndexesOf(current->Base());
  const Files files = DataFiles(lake, *current);
  std::atomic<int64_t> count = 0;
  std::atomic<int64_t> size = 0;
  ParallelFor(lake.Engine().Threads(), files.size(), [&](size_t i) {
    const iceberg::DataFile& data = *files[i];
    for (const Index& index : indexes) {
      const columnar::IndexFile file = FileOf(lake, *current, index, data);
      if (file.IsSound()) continue;
      const std::string bytes = BuildIndexFile(*DataSource(lake, current->Base(), data), data,
                                               current->definition.Column(index.column), index.kind);
      // Not synced: what a power cut tears fails its checksum.
      file.Replace(bytes);
      ++count;
      size += std::ssize(bytes);
    }
  });
  return {count, size};
}

int64_t IndexedFiles(const Lake& lake, const Table& table, const Index& index) {
  return std::ranges::count_if(DataFiles(lake, table),
                               [&](const FilePtr& data) { return FileOf(lake, table, index, *data).IsSound(); });
}

std::string IndexWorkDue(const Lake& lake, const Table& table, const Usage& usage) {
  const AutomaticChanges changes = PlanAutomatic(table, usage);
  if (!changes.added.empty()) {
    return "queries keep looking up " + table.definition.Column(changes.added.front().column).name;
  }
  if (!changes.removed.empty()) return Formatted("index {} is no longer wanted", changes.removed.front().name);
  for (const Index& index : IndexesOf(table.Base())) {
    const auto covers = [&](const FilePtr& data) { return FileOf(lake, table, index, *data).IsSound(); };
    if (!std::ranges::all_of(DataFiles(lake, table), covers)) return Formatted("index {} lacks files", index.name);
  }
  return "";
}

BuiltIndexes TendIndexes(const Lake& lake, ObjectId table, const Usage& usage) {
  const AutomaticChanges likely = PlanAutomatic(*lake.Load(*lake.Catalog().Snapshot(), table), usage);
  if (!likely.added.empty() || !likely.removed.empty()) {
    NewFiles files(lake);
    ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*snapshot*/) {
      const AutomaticChanges changes = PlanAutomatic(commit.Current(), usage);
      for (const Index& index : changes.removed) Remove(commit, index);
      for (const Index& index : changes.added) Add(commit, index);
    });
  }
  return BuildIndexes(lake, table);
}

}  // namespace moulin::table
