#pragma once

#include <string>
#include <vector>

#include "table/commit/transaction.h"
#include "table/lake/role.h"

namespace moulin::sql {

using table::kAdmin;
using table::Privilege;
using table::Privileges;
using table::Role;

/// Something that grants are on. Those on the lake or a database hold for all that is or will be in it.
struct Securable {
  enum class Kind : uint8_t { kLake, kDatabase, kTable, kView, kStream, kPipe, kVolume };

  /// The lake.
  Securable() = default;
  /// A dynamic table's record stands for its table, which a refresh may replace.
  explicit Securable(const catalog::ObjectRecord& object);
  Securable(const table::Objects& objects, const catalog::TableRecord& table);

  /// As in "table".
  std::string Noun() const;
  /// As in "table sales.orders".
  std::string ToString() const;
  /// As in `TABLE sales.orders`.
  std::string ToSql() const;
  /// Those that can be granted on it.
  Privileges Grantable() const;

  Kind kind = Kind::kLake;
  ObjectId id;
  catalog::Name name = {"", "moulin"};
  ObjectId owner;
};

/// The lake, and all in it that is not dropped.
std::vector<Securable> AllSecurables(table::Transaction& transaction);

}  // namespace moulin::sql
