#include "sql/system_tables/view_sources.h"

#include "catalog/sql_name.h"
#include "sql/state/named_relations.h"
#include "sql/system_tables/sight.h"

namespace moulin::sql {

Listing ViewSources(StatementState& state) {
  table::Transaction& transaction = state.Transaction();
  Listing listing("db_name text, view_name text, source_db_name text, source_name text");
  for (const catalog::ObjectRecord& view : SeenObjects(state, catalog::ObjectKind::kView)) {
    std::vector<catalog::Name> sources;
    std::vector<catalog::Name> reached;
    state.UnlessDamaged(view.name, [&] {
      reached = RelationsReachedBy(transaction, "FROM " + AsSql(view.name), std::string(catalog::kDefaultDatabase));
    });
    for (const catalog::Name& name : reached) {
      const auto table = transaction.Snapshot().FindTable(name);
      if (table && !HasName(sources, name) && SightOf(state, Securable::Kind::kTable, name) != Sight::kNothing)
        sources.push_back(table->name);
    }
    if (sources.empty()) sources.emplace_back();
    for (const catalog::Name& source : sources)
      listing.Add({view.name.db, view.name.name, TextOrNull(source.db), TextOrNull(source.name)});
  }
  return listing;
}

}  // namespace moulin::sql
