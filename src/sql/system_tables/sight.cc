#include "sql/system_tables/sight.h"

#include "sql/access/pipe_grants.h"

namespace moulin::sql {

Sight SightOf(StatementState& state, Securable::Kind kind, const catalog::Name& name) {
  using enum Sight;
  using Kind = Securable::Kind;
  const Grants& grants = state.GrantsToBind();
  if (grants.IsAdmin()) return kAll;
  table::Transaction& transaction = state.Transaction();
  const table::Objects& objects = transaction.GetObjects();
  if (kind == Kind::kTable) {
    const auto table = transaction.Snapshot().FindTable(name);
    if (!table || !(grants.Has(Privilege::kSelect, *table) || grants.Has(Privilege::kOperate, *table))) return kNothing;
    if (grants.Has(Privilege::kOwn, *table) || grants.Has(Privilege::kSelect, Securable())) return kAll;
    const bool is_dynamic = objects.Find(catalog::ObjectKind::kDynamicTable, name).has_value();
    return !is_dynamic && grants.Has(Privilege::kSelect, *table) ? kAll : kWithoutErrors;
  }
  if (kind != Kind::kPipe && kind != Kind::kStream) return kNothing;
  const auto object =
      objects.Find(kind == Kind::kPipe ? catalog::ObjectKind::kPipe : catalog::ObjectKind::kStream, name);
  if (!object || !grants.Sees(*object)) return kNothing;
  return kind == Kind::kStream || SeesErrorsOf(grants, transaction, connector::Pipe::From(*object)) ? kAll
                                                                                                    : kWithoutErrors;
}

Listing Censored(StatementState& state, Listing listing, const RowSubject& subject) {
  if (state.GrantsToBind().IsAdmin()) return listing;
  std::map<std::pair<std::string, std::string>, Sight> known;
  listing.KeepIf([&](const Listing::Row& row) {
    if (subject.kind == Securable::Kind::kLake) return false;
    const catalog::Name name = {row("db_name").ToString(), row(subject.name_column).ToString()};
    const auto [sight, is_new] = known.try_emplace({name.db, name.name});
    if (is_new) sight->second = SightOf(state, subject.kind, name);
    for (const std::string& column : subject.error_columns) {
      if (sight->second != Sight::kAll && !row(column).IsNull()) row(column) = kHiddenError;
    }
    return sight->second != Sight::kNothing;
  });
  return listing;
}

}  // namespace moulin::sql
