#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "catalog/writer.h"

namespace moulin::table {

/// The lake's objects other than tables, as one transaction sees them: a snapshot, with its own changes on top.
class Objects {
 public:
  /// What it creates belongs to `role`.
  Objects(catalog::Reader& snapshot, Millis now, ObjectId role) : snapshot_(snapshot), now_(now), role_(role) {}

  /// When the transaction began.
  Millis Now() const { return now_; }

  std::optional<catalog::ObjectRecord> Find(catalog::ObjectKind kind, const catalog::Name& name) const;
  /// Throws InputError if there is none. It suggests the nearest only to `admin`, who may know of all.
  catalog::ObjectRecord Get(catalog::ObjectKind kind, const catalog::Name& name) const;
  std::optional<catalog::ObjectRecord> Find(ObjectId id) const;
  /// By database and name.
  std::vector<catalog::ObjectRecord> List(catalog::ObjectKind kind) const;

  /// The name as it will be stored. Throws InputError if its database does not exist or another of the kind has it.
  catalog::Name FreeName(catalog::ObjectKind kind, const catalog::Name& name) const;
  /// The caller has checked that the name is free.
  catalog::ObjectRecord Create(catalog::ObjectKind kind, const catalog::Name& name, std::string definition);
  void Update(catalog::ObjectRecord object);
  void Drop(const catalog::ObjectRecord& object);

  /// As Transaction::Savepoint.
  std::function<void()> Savepoint() {
    return [this, changes = changes_] { changes_ = changes; };
  }

  bool Changed() const { return !changes_.empty(); }
  /// Throws ConflictError if another commit changed one of the same objects.
  void Save(catalog::Writer& writer) const;
  /// Once tables have been saved too: throws ConflictError if a concurrent commit has left the names inconsistent.
  void Verify(catalog::Writer& writer) const;

 private:
  struct Change {
    catalog::ObjectRecord object;
    bool dropped = false;
  };

  catalog::Reader& snapshot_;
  Millis now_;
  ObjectId role_;
  std::map<ObjectId, Change> changes_;
};

bool SameName(const catalog::Name& a, const catalog::Name& b);

/// Throws InputError for a name that a table, view or stream cannot have.
void CheckName(const std::string& name);
/// With `_` for each character that such a name cannot have.
std::string WithNameCharacters(std::string name);

/// Throws ConflictError unless the database exists and only one table, view or stream has the name.
void VerifyName(catalog::Writer& writer, const catalog::Name& name);

}  // namespace moulin::table
