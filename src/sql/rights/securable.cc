#include "sql/rights/securable.h"

#include <array>

#include "catalog/sql_name.h"
#include "common/error.h"
#include "common/text/text.h"

namespace moulin::sql {
namespace {

Securable::Kind KindOf(catalog::ObjectKind kind) {
  using enum Securable::Kind;
  switch (kind) {
    case catalog::ObjectKind::kDatabase:
      return kDatabase;
    case catalog::ObjectKind::kDynamicTable:
      return kTable;
    case catalog::ObjectKind::kView:
      return kView;
    case catalog::ObjectKind::kStream:
      return kStream;
    case catalog::ObjectKind::kPipe:
      return kPipe;
    case catalog::ObjectKind::kVolume:
      return kVolume;
    default:
      throw BugError("a {} has no grants", NameOf(kind));
  }
}

}  // namespace

Securable::Securable(const catalog::ObjectRecord& object)
    : kind(KindOf(object.kind)), id(object.id), name(object.name), owner(object.role) {}

Securable::Securable(const table::Objects& objects, const catalog::TableRecord& table)
    : kind(Kind::kTable), id(table.id), name(table.name), owner(table.role) {
  try {
    const auto dynamic = table.dropped_at ? std::nullopt : objects.Find(catalog::ObjectKind::kDynamicTable, table.name);
    if (dynamic) *this = Securable(*dynamic);
  } catch (const CorruptError&) {
    // Until the dynamic table's record is repaired, the grants on it count for nothing.
    owner = ObjectId();
  }
}

std::string Securable::Noun() const {
  constexpr std::array kNouns = {"database", "database", "table", "view", "stream", "pipe", "volume"};
  return kNouns.at(static_cast<size_t>(kind));
}

std::string Securable::ToString() const { return Noun() + " " + name.ToString(); }

std::string Securable::ToSql() const { return Upper(Noun()) + " " + AsSql(name); }

Privileges Securable::Grantable() const {
  using enum Privilege;
  switch (kind) {
    case Kind::kTable:
      return {kSelect, kInsert, kUpdate, kDelete, kOperate};
    case Kind::kView:
      return {kSelect};
    case Kind::kStream:
    case Kind::kPipe:
      return {kSelect, kOperate};
    case Kind::kVolume:
      return {kSelect, kInsert, kDelete};
    default:
      return {kSelect, kInsert, kUpdate, kDelete, kCreate, kOperate};
  }
}

std::vector<Securable> AllSecurables(table::Transaction& transaction) {
  using enum catalog::ObjectKind;
  const table::Objects& objects = transaction.GetObjects();
  std::vector<Securable> all(1);
  for (const catalog::ObjectRecord& database : objects.List(kDatabase)) all.emplace_back(database);
  for (const catalog::TableRecord& table : transaction.Tables()) all.emplace_back(objects, table);
  for (const catalog::ObjectKind kind : {kView, kStream, kPipe, kVolume}) {
    for (const catalog::ObjectRecord& object : objects.List(kind)) all.emplace_back(object);
  }
  return all;
}

}  // namespace moulin::sql
