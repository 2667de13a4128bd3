#include "table/lake/role.h"

#include <algorithm>

#include "catalog/json_encoding.h"
#include "common/text/text.h"

namespace moulin::table {

NLOHMANN_JSON_SERIALIZE_ENUM(Privilege, {{Privilege::kSelect, "SELECT"},
                                         {Privilege::kInsert, "INSERT"},
                                         {Privilege::kUpdate, "UPDATE"},
                                         {Privilege::kDelete, "DELETE"},
                                         {Privilege::kCreate, "CREATE"},
                                         {Privilege::kOperate, "OPERATE"},
                                         {Privilege::kOwn, "OWNERSHIP"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Role, is_user, verifier, roles, grants)

namespace {

Role Admin() { return {{.id = kAdmin, .kind = catalog::ObjectKind::kRole, .name = {"", kAdminName}}}; }

}  // namespace

std::string NameOf(Privilege privilege) { return nlohmann::json(privilege).get<std::string>(); }

Role Role::From(catalog::ObjectRecord record) {
  // The parser's own message would quote the verifier.
  if (!nlohmann::json::accept(record.definition))
    throw CorruptError("the catalog's record of role {} cannot be read", record.name.name);
  auto role = catalog::FromJson<Role>(record.definition, "role " + record.name.name);
  role.record = std::move(record);
  return role;
}

catalog::ObjectRecord Role::Encoded() const {
  catalog::ObjectRecord encoded = record;
  encoded.definition = catalog::ToJson(*this);
  return encoded;
}

std::vector<Role> AllRoles(const Objects& objects) {
  std::vector<Role> roles = {Admin()};
  std::ranges::transform(objects.List(catalog::ObjectKind::kRole), std::back_inserter(roles), Role::From);
  std::ranges::sort(roles, {}, [](const Role& role) { return Lower(role.Name()); });
  return roles;
}

Role GetRole(const Objects& objects, const std::string& name) {
  if (EqualsIgnoreCase(name, kAdminName)) return Admin();
  if (auto record = objects.Find(catalog::ObjectKind::kRole, {"", name})) return Role::From(std::move(*record));
  throw InputError(sql_state::kNoObject, "there is no user or role {}; SHOW USERS and SHOW ROLES list them", name);
}

std::optional<Role> FindUser(catalog::Reader& snapshot, const std::string& name) {
  auto record = snapshot.FindObject(catalog::ObjectKind::kRole, {"", name});
  if (!record) return std::nullopt;
  Role role = Role::From(std::move(*record));
  return role.is_user ? std::optional(std::move(role)) : std::nullopt;
}

bool HasUsers(catalog::Reader& snapshot) {
  // A damaged one may be the only user, without whom a server would ask nobody for a password.
  return std::ranges::any_of(snapshot.Objects(catalog::ObjectKind::kRole),
                             [](const catalog::ObjectRecord& record) { return Role::From(record).is_user; }) ||
         snapshot.AnyDamaged(catalog::ObjectKind::kRole);
}

catalog::ObjectRecord MergedRole(catalog::Reader& snapshot, catalog::Reader& now,
                                 const catalog::ObjectRecord& changed) {
  const auto old_record = snapshot.FindObject(changed.id);
  const auto new_record = now.FindObject(changed.id);
  if (!old_record || !new_record || new_record->version == changed.version) return changed;
  Role before = Role::From(*old_record);
  Role mine = Role::From(changed);
  Role merged = Role::From(*new_record);
  const auto merge = [&](const auto& old_part, const auto& my_part, auto& part) {
    if (my_part == old_part) return;
    if (part != old_part)
      throw ConflictError("{} {} was changed by another commit; try again", mine.Noun(), mine.Name());
    part = my_part;
  };
  merge(before.verifier, mine.verifier, merged.verifier);
  merge(before.record.name.name, mine.record.name.name, merged.record.name.name);
  merge(before.roles, mine.roles, merged.roles);
  for (const auto& grant : before.grants) mine.grants.try_emplace(grant.first);
  for (const auto& [object, privileges] : mine.grants) {
    // Both may have forgotten the grants on what is long gone.
    const bool is_forgotten = privileges.empty() && !merged.grants.contains(object);
    if (is_forgotten && !snapshot.FindObject(object) && !snapshot.FindTable(object)) continue;
    merge(before.grants[object], privileges, merged.grants[object]);
  }
  std::erase_if(merged.grants, [](const auto& grant) { return grant.second.empty(); });
  return merged.Encoded();
}

void MoveGrants(Objects& objects, ObjectId from, ObjectId to) {
  for (Role& role : AllRoles(objects)) {
    auto grant = role.grants.extract(from);
    if (!grant) continue;
    role.grants[to] = std::move(grant.mapped());
    objects.Update(role.Encoded());
  }
}

}  // namespace moulin::table
