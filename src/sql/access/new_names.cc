#include "sql/access/new_names.h"

#include "common/text/text.h"
#include "connector/pipe.h"
#include "dynamic/model/dynamic_table.h"
#include "sql/parse/lexer.h"
#include "sql/state/view.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;

/// SQL that runs later, and the databases in which it looks for a bare name before `main`.
struct StoredSql {
  std::string text;
  std::vector<std::string> path;
};

bool IsTaken(catalog::Reader& snapshot, const catalog::Name& name) {
  return snapshot.FindTable(name) || snapshot.FindObject(ObjectKind::kView, name) ||
         snapshot.FindObject(ObjectKind::kStream, name);
}

bool MayNameBare(const std::string& sql, const std::string& name) {
  const std::vector<Token> tokens = Lex(sql);
  for (size_t i = 1; i < tokens.size(); ++i) {
    const std::string_view text = tokens[i].text;
    if (tokens[i - 1].text != "." && EqualsIgnoreCase(text.substr(0, text.find('$')), name)) return true;
  }
  return false;
}

std::vector<StoredSql> OthersSql(const Grants& grants, const table::Objects& objects) {
  std::vector<StoredSql> all;
  for (const catalog::ObjectRecord& record : objects.List(ObjectKind::kPipe)) {
    const connector::PipeState state = connector::Pipe::From(record).state;
    if (!grants.ActsAs(record.role)) all.push_back({state.statement + " " + state.query, {state.database}});
  }
  for (const catalog::ObjectRecord& record : objects.List(ObjectKind::kDynamicTable)) {
    const dynamic::Declaration declared = dynamic::DynamicTable::From(record).declared;
    if (!grants.ActsAs(record.role)) all.push_back({declared.query, declared.search_path});
  }
  // A view also looks where its owner's pipes and dynamic tables do, when one of those reads it.
  std::set<std::string> searched;
  for (const StoredSql& sql : all) searched.insert(sql.path.begin(), sql.path.end());
  for (const catalog::ObjectRecord& record : objects.List(ObjectKind::kView)) {
    if (grants.ActsAs(record.role)) continue;
    all.push_back({View::From(record).query, {record.name.db}});
    all.back().path.insert(all.back().path.end(), searched.begin(), searched.end());
  }
  return all;
}

}  // namespace

void NeedToTakeName(const Grants& grants, table::Transaction& transaction, const catalog::Name& name) {
  grants.NeedToCreateIn(name.db);
  if (grants.IsAdmin() || IsTaken(transaction.Snapshot(), name)) return;
  for (StoredSql& sql : OthersSql(grants, transaction.GetObjects())) {
    sql.path.emplace_back(catalog::kDefaultDatabase);
    const auto own =
        std::ranges::find_if(sql.path, [&](const std::string& db) { return EqualsIgnoreCase(db, name.db); });
    if (own == sql.path.end() || !MayNameBare(sql.text, name.name)) continue;
    const auto meant = std::ranges::find_if(
        sql.path, [&](const std::string& db) { return IsTaken(transaction.Snapshot(), {db, name.name}); });
    if (meant == sql.path.end() || meant < own) continue;
    throw ForbiddenError(
        "permission denied: another's view, pipe or dynamic table would then mean {} by that name; choose another",
        name.ToString());
  }
}

}  // namespace moulin::sql
