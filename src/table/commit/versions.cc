#include "table/commit/versions.h"

#include "common/error.h"
#include "common/text/text.h"
#include "table/commit/fold.h"
#include "table/model/change_columns.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {

void CreateTag(const Lake& lake, ObjectId table, const std::string& tag) {
  if (tag.empty() || ParseInteger(tag)) throw InputError("a tag's name cannot be empty or a number, as '{}' is", tag);
  Fold(lake, table);
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*snapshot*/) {
    const Table& current = commit.Current();
    if (tag == iceberg::kMainBranch || current.Base().refs.contains(tag)) {
      throw InputError("table {} already has a tag or branch '{}'; choose another name", current.Name(), tag);
    }
    FoldInCommit(commit);
    // A tag is read in its snapshot's schema, so the snapshot must have today's.
    const iceberg::SnapshotPtr last = current.Base().CurrentSnapshot();
    if (!last || last->schema_id != current.Base().current_schema_id) commit.AddBaseSnapshot({});
    const SnapshotId tagged = *current.Base().current_snapshot_id;
    commit.Edit(Store::kBase).refs[tag] = {.snapshot_id = tagged, .is_tag = true};
  });
}

void DropTag(const Lake& lake, ObjectId table, const std::string& tag) {
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*snapshot*/) {
    if (tag == iceberg::kMainBranch || commit.Edit(Store::kBase).refs.erase(tag) == 0) {
      throw InputError("table {} has no tag '{}'", commit.Current().Name(), tag);
    }
  });
}

void RollBack(Transaction& transaction, const TableView& version) {
  const Lake& lake = transaction.GetLake();
  const Table& table = *version.table;
  // Merged in the version's own columns, and only then converted to today's.
  const columnar::Fields& columns = table.definition.columns;
  const columnar::RowBuffer rows = columnar::Collect(
      lake.Engine(), WithStagingColumns(columns),
      WithConstants(columnar::PiecesOf(PlanScan(lake, version, {version.columns}).parts, {columns}),
                    {{ActionField(), std::string(NameOf(Action::kInsert))}, {HintField(), std::string(kExactHint)}}));
  transaction.Truncate(table.record.id, "ROLLBACK");
  transaction.Stage(table.record.id, rows, "ROLLBACK");
}

}  // namespace moulin::table
