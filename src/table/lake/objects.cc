#include "table/lake/objects.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "table/lake/role.h"

namespace moulin::table {

using catalog::Name;
using catalog::ObjectKind;
using catalog::ObjectRecord;

namespace {

bool IsRelation(ObjectKind kind) { return kind == ObjectKind::kView || kind == ObjectKind::kStream; }

}  // namespace

std::optional<ObjectRecord> Objects::Find(ObjectKind kind, const Name& name) const {
  for (const auto& [id, change] : changes_) {
    if (!change.dropped && change.object.kind == kind && SameName(change.object.name, name)) return change.object;
  }
  auto stored = snapshot_.FindObject(kind, name);
  return stored && !changes_.contains(stored->id) ? stored : std::nullopt;
}

ObjectRecord Objects::Get(ObjectKind kind, const Name& name) const {
  if (auto found = Find(kind, name)) return std::move(*found);
  std::vector<std::string> names;
  if (role_ == ObjectId()) {
    for (const ObjectRecord& object : List(kind)) names.push_back(object.name.name);
  }
  const SqlState state = kind == ObjectKind::kDatabase ? sql_state::kNoDatabase
                         : IsRelation(kind)            ? sql_state::kNoTable
                                                       : sql_state::kNoObject;
  throw InputError(state, "{} {} does not exist{}", NameOf(kind), name.ToString(), DidYouMean(name.name, names));
}

std::optional<ObjectRecord> Objects::Find(ObjectId id) const {
  const auto changed = changes_.find(id);
  if (changed == changes_.end()) return snapshot_.FindObject(id);
  return changed->second.dropped ? std::nullopt : std::optional(changed->second.object);
}

std::vector<ObjectRecord> Objects::List(ObjectKind kind) const {
  std::vector<ObjectRecord> objects = snapshot_.Objects(kind);
  std::erase_if(objects, [&](const ObjectRecord& object) { return changes_.contains(object.id); });
  for (const auto& [id, change] : changes_) {
    if (!change.dropped && change.object.kind == kind) objects.push_back(change.object);
  }
  std::ranges::sort(objects, {},
                    [](const auto& object) { return std::pair(Lower(object.name.db), Lower(object.name.name)); });
  return objects;
}

Name Objects::FreeName(ObjectKind kind, const Name& name) const {
  CheckName(name.name);
  const SqlState state = kind == ObjectKind::kDatabase ? sql_state::kDatabaseExists
                         : IsRelation(kind)            ? sql_state::kTableExists
                                                       : sql_state::kObjectExists;
  if (Find(kind, name)) throw InputError(state, "{} {} already exists", NameOf(kind), name.ToString());
  return !InDatabase(kind) ? name : Name{Get(ObjectKind::kDatabase, {"", name.db}).name.name, name.name};
}

ObjectRecord Objects::Create(ObjectKind kind, const Name& name, std::string definition) {
  const ObjectId id(NewRandomId());
  return (changes_[id] = {{id, kind, name, 0, std::move(definition), now_, now_, role_}}).object;
}

void Objects::Update(ObjectRecord object) {
  object.modified_at = now_;
  const ObjectId id = object.id;
  changes_[id] = {std::move(object)};
}

void Objects::Drop(const ObjectRecord& object) {
  if (object.version == 0) {
    changes_.erase(object.id);
  } else {
    changes_[object.id] = {object, true};
  }
}

void Objects::Save(catalog::Writer& writer) const {
  // Drops come first, as they free names.
  std::vector<ObjectRecord> kept;
  for (const auto& [id, change] : changes_) {
    if (change.dropped) {
      writer.DeleteObject(change.object);
    } else {
      const bool is_role = change.object.kind == ObjectKind::kRole;
      kept.push_back(is_role ? MergedRole(snapshot_, writer, change.object) : change.object);
    }
  }
  writer.PutObjects(kept);
}

void Objects::Verify(catalog::Writer& writer) const {
  for (const auto& [id, change] : changes_) {
    const ObjectRecord& object = change.object;
    if (InDatabase(object.kind)) {
      if (!change.dropped) VerifyName(writer, object.name);
    } else if (change.dropped && object.kind == ObjectKind::kDatabase) {
      for (const catalog::TableRecord& table : writer.Tables()) VerifyName(writer, table.name);
      for (const ObjectKind kind : {ObjectKind::kView, ObjectKind::kStream, ObjectKind::kVolume, ObjectKind::kPipe}) {
        for (const ObjectRecord& other : writer.Objects(kind)) VerifyName(writer, other.name);
      }
    }
  }
}

bool SameName(const Name& a, const Name& b) { return EqualsIgnoreCase(a.db, b.db) && EqualsIgnoreCase(a.name, b.name); }

void CheckName(const std::string& name) {
  constexpr size_t kLongest = 240;
  if (name.empty() || name.size() > kLongest) throw InputError("a name must have from 1 to {} bytes", kLongest);
  const std::string lower = Lower(name);
  if (WithNameCharacters(name) != name || lower.ends_with(catalog::kChangeSuffix) ||
      lower.ends_with(catalog::kBinlogSuffix)) {
    throw InputError(
        "the name '{}' cannot have '$' or '.' in it, or end in {} or {}, which name a table's parts; "
        "choose another",
        name, catalog::kChangeSuffix, catalog::kBinlogSuffix);
  }
}

std::string WithNameCharacters(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '.' || c == '$'; }, '_');
  return name;
}

void VerifyName(catalog::Writer& writer, const Name& name) {
  const int holders = (writer.FindTable(name) ? 1 : 0) + (writer.FindObject(ObjectKind::kView, name) ? 1 : 0) +
                      (writer.FindObject(ObjectKind::kStream, name) ? 1 : 0);
  if (holders > 1 || !writer.FindObject(ObjectKind::kDatabase, {"", name.db})) {
    throw ConflictError("another commit took the name {} or changed its database; try again", name.ToString());
  }
}

}  // namespace moulin::table
