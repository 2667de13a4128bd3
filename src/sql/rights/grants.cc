#include "sql/rights/grants.h"

#include <algorithm>

#include "catalog/sql_name.h"
#include "common/text/text.h"
#include "stream/stream.h"

namespace moulin::sql {

Grants::Grants(table::Transaction& transaction, catalog::Reader& roles, ObjectId role)
    : transaction_(transaction), roles_snapshot_(roles) {
  for (std::vector<ObjectId> unread = {role}; !unread.empty();) {
    const ObjectId id = unread.back();
    unread.pop_back();
    if (id == kAdmin) roles_.insert(id);
    auto record = ActsAs(id) ? std::nullopt : roles.FindObject(id);
    if (!record) continue;
    const Role found = Role::From(std::move(*record));
    if (id == role) name_ = AsSql(found.record.name);
    roles_.insert(id);
    unread.insert(unread.end(), found.roles.begin(), found.roles.end());
    for (const auto& [object, privileges] : found.grants) grants_[object].insert(privileges.begin(), privileges.end());
  }
}

bool Grants::Owns(const Securable& object) const {
  if (!ActsAs(object.owner) || IsAdmin() || &roles_snapshot_ == &transaction_.Snapshot()) return ActsAs(object.owner);
  // It may have been handed over since the transaction began.
  const auto [owner, is_new] = owners_.try_emplace(object.id, object.owner);
  if (is_new) {
    if (const auto record = roles_snapshot_.FindObject(object.id)) owner->second = record->role;
    if (const auto table = roles_snapshot_.FindTable(object.id)) owner->second = table->role;
  }
  return ActsAs(owner->second);
}

bool Grants::HasOnItself(Privilege privilege, const Securable& object) const {
  const auto found = grants_.find(object.id);
  return Owns(object) || (found != grants_.end() && found->second.contains(privilege));
}

bool Grants::Has(Privilege privilege, const Securable& object) const {
  if (HasOnItself(privilege, Securable()) || HasOnItself(privilege, object)) return true;
  if (object.name.db.empty()) return false;
  const auto [database, is_new] = databases_.try_emplace(Lower(object.name.db));
  if (is_new) {
    const auto record = transaction_.GetObjects().Find(catalog::ObjectKind::kDatabase, {"", object.name.db});
    if (record) database->second.emplace(*record);
  }
  return database->second && HasOnItself(privilege, *database->second);
}

bool Grants::Has(Privilege privilege, const catalog::TableRecord& table) const {
  return IsAdmin() || (!table.IsHidden() && Has(privilege, Securable(transaction_.GetObjects(), table)));
}

bool Grants::Sees(const Securable& object) const {
  if (std::ranges::any_of(object.Grantable(), [&](Privilege privilege) { return Has(privilege, object); })) return true;
  if (object.kind != Securable::Kind::kDatabase) return false;
  if (!databases_with_seen_) {
    std::set<std::string> names;
    for (const Securable& member : AllSecurables(transaction_)) {
      if (!member.name.db.empty() && Sees(member)) names.insert(Lower(member.name.db));
    }
    databases_with_seen_ = std::move(names);
  }
  return databases_with_seen_->contains(Lower(object.name.name));
}

bool Grants::Sees(const catalog::TableRecord& table) const {
  return IsAdmin() || (!table.IsHidden() && Sees(Securable(transaction_.GetObjects(), table)));
}

bool Grants::Sees(const catalog::ObjectRecord& object) const {
  if (IsAdmin()) return true;
  if (object.kind == catalog::ObjectKind::kRole) return ActsAs(object.id);
  return (InDatabase(object.kind) || object.kind == catalog::ObjectKind::kDatabase) && Sees(Securable(object));
}

void Grants::Need(Privilege privilege, const Securable& object) const {
  if (Has(privilege, object)) return;
  if (IsDropped()) throw ForbiddenError("permission denied for {}: its user has been dropped", object.ToString());
  if (privilege == Privilege::kOwn)
    throw ForbiddenError("permission denied for {}: this is for its owner, which {} is not", object.ToString(), name_);
  throw ForbiddenError("permission denied for {}: this takes GRANT {} ON {} TO {}", object.ToString(),
                       NameOf(privilege), object.ToSql(), name_);
}

void Grants::Need(Privilege privilege, const catalog::TableRecord& table) const {
  if (table.IsHidden()) NeedAdmin("a hidden table");
  if (!IsAdmin()) Need(privilege, Securable(transaction_.GetObjects(), table));
}

void Grants::NeedToCreateIn(const std::string& database) const {
  if (!IsAdmin())
    Need(Privilege::kCreate, transaction_.GetObjects().Get(catalog::ObjectKind::kDatabase, {"", database}));
}

void Grants::NeedAdmin(std::string_view what) const {
  if (!IsAdmin()) throw ForbiddenError("permission denied: {} is for the role {}", what, table::kAdminName);
}

bool Grants::MayRead(const catalog::ObjectRecord& stream) const {
  if (!Has(Privilege::kSelect, stream)) return false;
  if (IsAdmin() || stream.role == kAdmin) return true;
  const table::TablePtr table = transaction_.FindTable(stream::Stream::From(stream).state.table);
  return !table || Has(Privilege::kSelect, table->record) ||
         Grants(transaction_, roles_snapshot_, stream.role).Has(Privilege::kSelect, table->record);
}

void Grants::NeedToRead(const catalog::ObjectRecord& stream) const {
  Need(Privilege::kSelect, stream);
  if (MayRead(stream)) return;
  throw ForbiddenError("permission denied for stream {}: its owner no longer has SELECT on its table",
                       stream.name.ToString());
}

}  // namespace moulin::sql
