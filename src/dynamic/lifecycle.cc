#include "dynamic/lifecycle.h"

#include "dynamic/model/history.h"
#include "table/cleanup/retention.h"

namespace moulin::dynamic {

void Drop(table::Transaction& transaction, const DynamicTable& table, bool purge) {
  transaction.GetObjects().Drop(table.record);
  transaction.DropTable(table.progress.table, purge);
  for (const ObjectId hidden : table.progress.hidden_tables) transaction.DropTable(hidden, true);
  transaction.OnCommit(
      [id = table.record.id](catalog::Writer& writer, table::CommitInfo& /*info*/) { ForgetRefreshes(writer, id); });
}

void Rename(table::Transaction& transaction, DynamicTable table, const std::string& name) {
  table.record.name.name = name;
  transaction.ActAs(table.record.id);
  transaction.RenameTable(table.progress.table, table.record.name);
  transaction.ActAs({});
  transaction.GetObjects().Update(table.Encoded());
}

void StartAnew(catalog::Writer& writer, DynamicTable table, bool has_lost_rows) {
  RefreshProgress& progress = table.progress;
  for (const ObjectId hidden : std::exchange(progress.hidden_tables, {})) {
    if (const auto record = writer.FindTable(hidden)) table::PurgeTable(writer, *record);
  }
  for (const SourceMark& source : progress.sources) table::HoldVersions(writer, table.record.id, source.id, {});
  progress.fingerprint.clear();
  progress.is_erased = true;
  progress.lacks_rows = progress.lacks_rows || has_lost_rows;
  writer.PutObject(table.Encoded());
}

}  // namespace moulin::dynamic
