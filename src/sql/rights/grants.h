#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/error.h"
#include "sql/rights/securable.h"

namespace moulin::sql {

/// The client may not do this. Trying again gives the same error until the operator allows it.
class ForbiddenError : public InputError {
  using InputError::InputError;
};

/// What one user or role may do with the objects that a transaction sees. It is the one check of grants, for SQL and
/// for the REST catalog. For one thread at a time.
class Grants {
 public:
  /// Reads the role and those that it has from `roles`, which may be newer than the transaction. One that has been
  /// dropped may do nothing.
  Grants(table::Transaction& transaction, catalog::Reader& roles, ObjectId role);
  Grants(table::Transaction& transaction, ObjectId role) : Grants(transaction, transaction.Snapshot(), role) {}

  /// Whether it is this role, or was granted it.
  bool ActsAs(ObjectId role) const { return roles_.contains(role); }
  bool IsAdmin() const { return ActsAs(kAdmin); }
  bool IsDropped() const { return roles_.empty(); }
  /// Whether it was granted anything on anything.
  bool HasAny() const { return IsAdmin() || !grants_.empty(); }

  bool Has(Privilege privilege, const Securable& object) const;
  bool Has(Privilege privilege, const catalog::TableRecord& table) const;
  bool Has(Privilege privilege, const catalog::ObjectRecord& object) const { return Has(privilege, Securable(object)); }

  /// Reading a stream takes SELECT on it, and that the reader or the stream's owner may read its table.
  bool MayRead(const catalog::ObjectRecord& stream) const;

  /// Whether listings show it: with any privilege on it, and a database also with any on something in it.
  bool Sees(const Securable& object) const;
  bool Sees(const catalog::TableRecord& table) const;
  bool Sees(const catalog::ObjectRecord& object) const;

  // These throw ForbiddenError, which says what would allow it.
  void Need(Privilege privilege, const Securable& object) const;
  void Need(Privilege privilege, const catalog::TableRecord& table) const;
  void Need(Privilege privilege, const catalog::ObjectRecord& object) const { Need(privilege, Securable(object)); }
  template <typename Record>
  void NeedToSee(const Record& record) const {
    if (!Sees(record)) Need(Privilege::kSelect, record);
  }
  /// Throws InputError if there is no such database.
  void NeedToCreateIn(const std::string& database) const;
  /// `what` starts the message.
  void NeedAdmin(std::string_view what) const;
  void NeedToRead(const catalog::ObjectRecord& stream) const;

 private:
  bool Owns(const Securable& object) const;
  bool HasOnItself(Privilege privilege, const Securable& object) const;

  table::Transaction& transaction_;
  catalog::Reader& roles_snapshot_;
  std::string name_;
  std::set<ObjectId> roles_;
  std::map<ObjectId, Privileges> grants_;
  /// As the newer snapshot has them.
  mutable std::map<ObjectId, ObjectId> owners_;
  /// By name in lower case.
  mutable std::map<std::string, std::optional<Securable>> databases_;
  mutable std::optional<std::set<std::string>> databases_with_seen_;
};

}  // namespace moulin::sql
