#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sql/state/statement_state.h"

namespace moulin::sql::pg {

using Oid = uint32_t;

/// Gives our objects numbers like PostgreSQL's: below 2^31, each its own, and the same in every statement.
class OidPool {
 public:
  /// For an object, or a named part of it. Of two whose numbers would be the same, the first to be asked for gets it.
  Oid Take(int64_t id, const std::string& part = "");

 private:
  std::map<std::pair<int64_t, std::string>, Oid> given_;
  std::set<Oid> taken_;
};

/// What decides the rights on a schema or a relation.
struct Protected {
  /// Absent for the catalog's own, which all may read, and for the session's.
  std::optional<Securable> securable;
  bool is_temporary = false;
};

struct ListedRole {
  Oid oid = 0;
  ObjectId id;
  std::string name;
  bool is_user = false;
  bool is_admin = false;
  /// Those that were granted it, of the ones that are listed.
  std::vector<Oid> members;
};

/// Users, roles and grants, as far as the session's user may know them.
class Roles {
 public:
  Roles(StatementState& state, OidPool& oids);

  const Grants& Own() const { return state_.GrantsOf(state_.rights.role); }
  const ListedRole& User() const { return Listed(state_.rights.role); }
  const ListedRole& OwnerOf(const Protected& object) const;
  /// For `admin`, all. For others, their own roles and the owners of what they see.
  const std::vector<ListedRole>& All();

  bool IsMember(const ListedRole& member, const ListedRole& role) const;
  /// `privilege` is PostgreSQL's, in upper case. Absent if the answer is not for this user.
  std::optional<bool> Has(const ListedRole& role, std::string privilege, const Protected& object) const;

  /// Grantees and privileges: the owner's, and those that were granted on the object itself.
  std::vector<std::pair<std::string, std::string>> GrantsOn(const Protected& object) const;
  /// The same as `aclitem`s. Empty if only the owner has any.
  std::vector<std::string> AccessList(const Protected& object) const;

 private:
  const ListedRole& Listed(ObjectId id) const;

  StatementState& state_;
  std::map<ObjectId, ListedRole> by_id_;
  /// By the role that has them.
  std::multimap<ObjectId, ObjectId> memberships_;
  /// By what they are on, and then by grantee.
  std::map<ObjectId, std::map<ObjectId, Privileges>> grants_;
  std::vector<ListedRole> shown_;
};

}  // namespace moulin::sql::pg
