#include "sql/access/pipe_grants.h"

#include "format/file_reader.h"
#include "sql/access/new_names.h"

namespace moulin::sql {

void NeedToCopy(const Grants& grants, table::Transaction& transaction, const load::Copy& copy) {
  using enum Privilege;
  if (grants.IsAdmin()) return;
  const table::Objects& objects = transaction.GetObjects();
  if (!copy.source.IsVolume()) return grants.NeedAdmin("reading what is outside the lake");
  const catalog::ObjectRecord volume = objects.Get(catalog::ObjectKind::kVolume, copy.source.volume);
  grants.Need(kSelect, volume);
  if (copy.purge) grants.Need(kDelete, volume);
  if (copy.IntoDatabase()) {
    const auto database = objects.Find(catalog::ObjectKind::kDatabase, {"", copy.table.db});
    return database ? grants.Need(kOwn, *database) : grants.Need(kCreate, Securable());
  }
  const table::TablePtr table =
      copy.schema_evolution ? transaction.FindTable(copy.table) : transaction.GetTable(copy.table);
  if (!table) return NeedToTakeName(grants, transaction, copy.table);
  grants.Need(copy.schema_evolution ? kOwn : kInsert, table->record);
  // Any file may say of a row that it deletes its key.
  const bool has_changes = format::IsChangeFormat(copy.source.format) || table->definition.HasKey();
  if (has_changes) grants.Need(kUpdate, table->record);
  if (has_changes || copy.overwrite) grants.Need(kDelete, table->record);
}

void NeedToRun(const Grants& grants, table::Transaction& transaction, const connector::Pipe& pipe) {
  if (grants.IsAdmin()) return;
  if (pipe.Loads()) return NeedToCopy(grants, transaction, CopyOf(transaction, pipe));
  const table::Objects& objects = transaction.GetObjects();
  const catalog::ObjectRecord stream = objects.Get(catalog::ObjectKind::kStream, pipe.state.input);
  grants.NeedToRead(stream);
  grants.Need(Privilege::kOperate, stream);
  if (pipe.state.sink_type == connector::kVolumeSink) {
    grants.Need(Privilege::kInsert, objects.Get(catalog::ObjectKind::kVolume, pipe.state.output));
  } else if (pipe.state.sink_type != connector::kTableSink) {
    grants.NeedAdmin("writing outside the lake");
  }
}

bool SeesErrorsOf(const Grants& grants, table::Transaction& transaction, const connector::Pipe& pipe) {
  if (grants.Has(Privilege::kOwn, pipe.record) || grants.Has(Privilege::kSelect, Securable())) return true;
  // A query may leave out of the table what an error would quote.
  if (!pipe.Loads() || pipe.LoadsDatabase() || !pipe.state.query.empty()) return false;
  const auto table = transaction.Snapshot().FindTable(pipe.state.table);
  return table && grants.Has(Privilege::kSelect, *table);
}

void Veiled(bool may_see, std::string_view what, const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError&) {
    if (may_see) throw;
    throw InputError("{} failed; {}", what, kHiddenError);
  }
}

}  // namespace moulin::sql
