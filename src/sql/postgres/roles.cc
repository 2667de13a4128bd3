#include "sql/postgres/roles.h"

#include "common/compression.h"
#include "common/text/text.h"

namespace moulin::sql::pg {
namespace {

constexpr Oid kAdminOid = 10;

/// Those of PostgreSQL's privileges that we have, with their letters in an `aclitem`.
constexpr auto kPrivilegeLetters = std::to_array<std::pair<Privilege, char>>({{Privilege::kInsert, 'a'},
                                                                              {Privilege::kSelect, 'r'},
                                                                              {Privilege::kUpdate, 'w'},
                                                                              {Privilege::kDelete, 'd'},
                                                                              {Privilege::kCreate, 'C'}});

}  // namespace

Oid OidPool::Take(int64_t id, const std::string& part) {
  constexpr Oid kFirst = 16384;
  constexpr Oid kCount = (Oid{1} << 31) - kFirst;
  const auto [given, is_new] = given_.try_emplace({id, part});
  if (!is_new) return given->second;
  Oid place = Crc32(std::to_string(id) + " " + part) % kCount;
  while (!taken_.insert(place).second) place = (place + 1) % kCount;
  return given->second = kFirst + place;
}

Roles::Roles(StatementState& state, OidPool& oids) : state_(state) {
  std::vector<Role> roles = AllRoles(state.Transaction().GetObjects());
  std::ranges::stable_sort(roles, {}, [](const Role& role) { return role.record.created_at; });
  for (const Role& role : roles) {
    const ObjectId id = role.record.id;
    by_id_[id] = {id == kAdmin ? kAdminOid : oids.Take(id.value), id, role.Name(), role.is_user};
    for (const ObjectId other : role.roles) memberships_.emplace(id, other);
    for (const auto& [object, privileges] : role.grants) grants_[object][id] = privileges;
  }
}

const ListedRole& Roles::Listed(ObjectId id) const { return by_id_.at(by_id_.contains(id) ? id : kAdmin); }

const ListedRole& Roles::OwnerOf(const Protected& object) const {
  return object.is_temporary ? User() : Listed(object.securable ? object.securable->owner : kAdmin);
}

const std::vector<ListedRole>& Roles::All() {
  if (!shown_.empty()) return shown_;
  std::set<ObjectId> owners = {kAdmin};
  if (!Own().IsAdmin()) {
    for (const Securable& object : AllSecurables(state_.Transaction())) {
      if (Own().Sees(object)) owners.insert(object.owner);
    }
  }
  const auto knows = [&](ObjectId id) { return Own().IsAdmin() || Own().ActsAs(id); };
  std::vector<ListedRole> shown;
  for (auto [id, role] : by_id_) {
    if (!knows(id) && !owners.contains(id)) continue;
    role.is_admin = knows(id) ? state_.GrantsOf(id).IsAdmin() : id == kAdmin;
    for (const auto& [member, granted] : memberships_) {
      if (granted == id && knows(member)) role.members.push_back(Listed(member).oid);
    }
    shown.push_back(std::move(role));
  }
  return shown_ = std::move(shown);
}

bool Roles::IsMember(const ListedRole& member, const ListedRole& role) const {
  if (!Own().IsAdmin() && !Own().ActsAs(member.id)) return member.id == role.id;
  return state_.GrantsOf(member.id).IsAdmin() || state_.GrantsOf(member.id).ActsAs(role.id);
}

std::optional<bool> Roles::Has(const ListedRole& role, std::string privilege, const Protected& object) const {
  constexpr std::string_view kToGrant = " WITH GRANT OPTION";
  constexpr std::array kKnown = {"SELECT",     "INSERT",  "UPDATE",   "DELETE", "TRUNCATE",
                                 "REFERENCES", "TRIGGER", "MAINTAIN", "CREATE", "USAGE"};
  const bool to_grant = privilege.ends_with(kToGrant);
  if (to_grant) privilege.resize(privilege.size() - kToGrant.size());
  if (std::ranges::count(kKnown, privilege) == 0)
    throw InputError(sql_state::kBadParameter, "there is no privilege '{}'", OnOneLine(privilege));
  const bool reads = privilege == "SELECT" || privilege == "USAGE";
  if (!reads && role.id == state_.rights.role && state_.rights.read_only) return false;
  if (!object.securable) return object.is_temporary || (reads && !to_grant);

  const Securable& securable = *object.securable;
  if (!Own().ActsAs(role.id) && !Own().Has(Privilege::kOwn, securable)) return std::nullopt;
  const Grants& grants = state_.GrantsOf(role.id);
  if (to_grant) return grants.Has(Privilege::kOwn, securable);
  if (privilege == "USAGE") return grants.Sees(securable);
  if (privilege == "MAINTAIN") return grants.Has(Privilege::kOperate, securable);
  for (const auto& [ours, letter] : kPrivilegeLetters) {
    if (NameOf(ours) == (privilege == "TRUNCATE" ? "DELETE" : privilege))
      return securable.Grantable().contains(ours) && grants.Has(ours, securable);
  }
  return grants.Has(Privilege::kOwn, securable);
}

std::vector<std::pair<std::string, std::string>> Roles::GrantsOn(const Protected& object) const {
  std::vector<std::pair<std::string, std::string>> found;
  if (!object.securable) return found;
  const Securable& securable = *object.securable;
  const auto add = [&](ObjectId grantee, const Privileges& privileges) {
    for (const auto& [privilege, letter] : kPrivilegeLetters) {
      if (privileges.contains(privilege)) found.emplace_back(Listed(grantee).name, NameOf(privilege));
    }
  };
  add(securable.owner, securable.Grantable());
  if (!grants_.contains(securable.id)) return found;
  for (const auto& [grantee, privileges] : grants_.at(securable.id)) {
    if (grantee != securable.owner && (Own().ActsAs(grantee) || Own().Has(Privilege::kOwn, securable)))
      add(grantee, privileges);
  }
  return found;
}

std::vector<std::string> Roles::AccessList(const Protected& object) const {
  if (!object.securable || !grants_.contains(object.securable->id)) return {};
  const bool is_schema = object.securable->kind == Securable::Kind::kDatabase;
  std::map<std::string, std::string> letters;
  for (const auto& [grantee, name] : GrantsOn(object)) {
    std::string& own = letters.try_emplace(grantee, is_schema ? "U" : "").first->second;
    for (const auto& [privilege, letter] : kPrivilegeLetters) {
      if (NameOf(privilege) == name && (!is_schema || privilege == Privilege::kCreate)) own += letter;
    }
  }
  const auto quoted = [](const std::string& name) {
    return std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; })
               ? name
               : QuoteName(name);
  };
  std::vector<std::string> items;
  items.reserve(letters.size());
  for (const auto& [grantee, own] : letters)
    items.push_back(Formatted("{}={}/{}", quoted(grantee), own, quoted(OwnerOf(object).name)));
  return items.size() > 1 ? items : std::vector<std::string>();
}

}  // namespace moulin::sql::pg
