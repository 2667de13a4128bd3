#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "table/lake/objects.h"

namespace moulin::table {

enum class Privilege : uint8_t {
  kSelect,
  kInsert,
  kUpdate,
  kDelete,
  kCreate,
  kOperate,
  /// To alter, drop and grant. It is never granted: the owner has it, and all others with it.
  kOwn,
};

using Privileges = std::set<Privilege>;

/// As it is typed and stored.
std::string NameOf(Privilege privilege);

/// The role that has all grants, and owns what no user does. It is stored nowhere.
inline constexpr ObjectId kAdmin;
inline constexpr const char* kAdminName = "admin";

/// A user or a role, which share their names.
struct Role {
  catalog::ObjectRecord record;
  bool is_user = false;
  /// What SCRAM keeps of its password. Without one, a user cannot log in.
  std::string verifier;
  /// The roles that it was granted.
  std::set<ObjectId> roles;
  /// By what they are on.
  std::map<ObjectId, Privileges> grants;

  static Role From(catalog::ObjectRecord record);
  catalog::ObjectRecord Encoded() const;

  const std::string& Name() const { return record.name.name; }
  std::string Noun() const { return is_user ? "user" : "role"; }
};

/// With `admin`, by name.
std::vector<Role> AllRoles(const Objects& objects);
/// Throws InputError if there is none.
Role GetRole(const Objects& objects, const std::string& name);
/// Absent for a role, and for a name that nobody has.
std::optional<Role> FindUser(catalog::Reader& snapshot, const std::string& name);
bool HasUsers(catalog::Reader& snapshot);

/// A role as a transaction that read `snapshot` has `changed` it, with what others have committed since. Throws
/// ConflictError if both changed the same part, such as the grants on one object.
catalog::ObjectRecord MergedRole(catalog::Reader& snapshot, catalog::Reader& now, const catalog::ObjectRecord& changed);

/// Gives what replaces an object the grants that were on that.
void MoveGrants(Objects& objects, ObjectId from, ObjectId to);

}  // namespace moulin::table
