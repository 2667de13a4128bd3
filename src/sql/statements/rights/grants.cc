#include "common/text/text.h"
#include "dynamic/model/dynamic_table.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;

std::vector<std::string> TakeNames(Tokens& tokens) {
  std::vector<std::string> names;
  do {
    if (tokens.Peek(1).kind == TokenKind::kWord && !EqualsIgnoreCase(tokens.Peek(1).text, "TO") &&
        !EqualsIgnoreCase(tokens.Peek(1).text, "FROM") && !tokens.Accept("ROLE")) {
      tokens.Accept("USER");
    }
    names.push_back(tokens.Name());
  } while (tokens.Accept(","));
  return names;
}

/// A role, and all that it has through others.
std::vector<Role> WithItsRoles(const table::Objects& objects, Role role) {
  std::vector<Role> roles = {std::move(role)};
  const std::vector<Role> all = AllRoles(objects);
  for (size_t i = 0; i < roles.size(); ++i) {
    for (const Role& other : all) {
      const auto is_it = [&](const Role& known) { return known.record.id == other.record.id; };
      if (roles[i].roles.contains(other.record.id) && std::ranges::none_of(roles, is_it)) roles.push_back(other);
    }
  }
  return roles;
}

/// After TO or FROM.
std::vector<Role> TakeGrantees(Tokens& tokens, Context& context, bool grants) {
  tokens.Expect(grants ? "TO" : "FROM");
  std::vector<Role> roles;
  for (const std::string& name : TakeNames(tokens)) {
    if (EqualsIgnoreCase(name, "public"))
      throw InputError("nothing is granted to all; grant to a role, and that to its users");
    roles.push_back(GetRole(context.Objects(), name));
  }
  if (!grants && !tokens.Accept("CASCADE")) tokens.Accept("RESTRICT");
  return roles;
}

void SaveRole(Context& context, const Role& role) {
  if (role.record.id == kAdmin) throw InputError("the role {} has all grants, and stays as it is", role.Name());
  context.Objects().Update(role.Encoded());
}

Securable TakeDatabase(Tokens& tokens, Context& context) {
  const std::string name = tokens.DottedName().back();
  if (EqualsIgnoreCase(name, kWorkspace)) return {};
  return Securable(context.Objects().Get(ObjectKind::kDatabase, {"", name}));
}

/// As in PostgreSQL, TABLE also stands for what else can be queried.
Securable TakeRelation(Tokens& tokens, Context& context) {
  const catalog::Name name = context.TakeName(tokens);
  for (const ObjectKind kind : {ObjectKind::kView, ObjectKind::kStream}) {
    if (const auto object = context.Objects().Find(kind, name)) return Securable(*object);
  }
  return {context.Objects(), context.Transaction().GetTable(name)->record};
}

/// After ON.
std::vector<Securable> TakeSecurables(Tokens& tokens, Context& context) {
  using Kind = Securable::Kind;
  if (tokens.Accept("ALL TABLES IN")) {
    if (!tokens.Accept("SCHEMA")) tokens.Expect("DATABASE");
    const Securable database = TakeDatabase(tokens, context);
    context.GetGrants().Need(Privilege::kOwn, database);
    std::vector<Securable> all = AllSecurables(context.Transaction());
    std::erase_if(all, [&](const Securable& object) {
      return (database.kind != Kind::kLake && object.name.db != database.name.name) ||
             (object.kind != Kind::kTable && object.kind != Kind::kView);
    });
    return all;
  }
  const auto says = [&](const char* word) {
    const Token& next = tokens.Peek(1);
    const bool is_name =
        next.kind == TokenKind::kQuotedName ||
        (next.kind == TokenKind::kWord && !EqualsIgnoreCase(next.text, "TO") && !EqualsIgnoreCase(next.text, "FROM"));
    return is_name && tokens.Accept(word);
  };
  std::optional<ObjectKind> kind;
  for (const auto& [word, named] : {std::pair("DATABASE", ObjectKind::kDatabase),
                                    {"SCHEMA", ObjectKind::kDatabase},
                                    {"VIEW", ObjectKind::kView},
                                    {"STREAM", ObjectKind::kStream},
                                    {"PIPE", ObjectKind::kPipe},
                                    {"VOLUME", ObjectKind::kVolume},
                                    {"DYNAMIC TABLE", ObjectKind::kDynamicTable},
                                    {"MATERIALIZED VIEW", ObjectKind::kDynamicTable}}) {
    if (!kind && says(word)) kind = named;
  }
  if (!kind) says("TABLE");
  std::vector<Securable> objects;
  do {
    objects.push_back(!kind ? TakeRelation(tokens, context)
                      : kind == ObjectKind::kDatabase
                          ? TakeDatabase(tokens, context)
                          : Securable(context.Objects().Get(*kind, context.TakeName(tokens))));
  } while (tokens.Accept(","));
  return objects;
}

/// Up to ON. Absent for ALL.
std::optional<Privileges> TakePrivileges(Tokens& tokens) {
  if (tokens.Accept("ALL PRIVILEGES") || tokens.Accept("ALL")) return std::nullopt;
  Privileges privileges;
  do {
    // PostgreSQL's scripts grant these, which every user has here.
    if (tokens.Accept("USAGE") || tokens.Accept("CONNECT")) continue;
    const Privileges known = Securable().Grantable();
    const auto named =
        std::ranges::find_if(known, [&](Privilege privilege) { return tokens.Accept(NameOf(privilege)); });
    if (named == known.end()) tokens.Fail("SELECT, INSERT, UPDATE, DELETE, CREATE, OPERATE or ALL");
    privileges.insert(*named);
  } while (tokens.Accept(","));
  if (tokens.Sees("(")) tokens.Fail("ON; to show only some columns, grant a view of them");
  return privileges;
}

/// Whether a list of words and then ON comes next.
bool SeesPrivileges(const Tokens& tokens) {
  for (size_t ahead = 1; tokens.Peek(ahead).kind != TokenKind::kEnd; ++ahead) {
    if (tokens.Peek(ahead).kind == TokenKind::kWord && EqualsIgnoreCase(tokens.Peek(ahead).text, "ON")) return true;
  }
  return false;
}

void Give(Context& context, const Securable& object, ObjectId role) {
  if (auto record = context.Objects().Find(object.id)) {
    record->role = role;
    // Its table can outlive it, for UNDROP.
    if (record->kind == ObjectKind::kDynamicTable)
      context.Transaction().GiveTable(dynamic::DynamicTable::From(*record).progress.table, role);
    return context.Objects().Update(*record);
  }
  if (object.kind == Securable::Kind::kLake) throw InputError("the lake stays admin's; GRANT admin instead");
  context.Transaction().GiveTable(object.id, role);
}

/// A view, a pipe or a dynamic table would run with its new owner's grants, so only admin may choose that.
StatementResult GrantOwnership(Tokens& tokens, Context& context) {
  const std::vector<Securable> objects = TakeSecurables(tokens, context);
  const std::vector<Role> roles = TakeGrantees(tokens, context, true);
  if (roles.size() > 1) throw InputError("an object has one owner; for several, make it a role's");
  for (const Securable& object : objects) Give(context, object, roles.front().record.id);
  return {};
}

StatementResult Reassign(Tokens& tokens, Context& context) {
  const Role from = GetRole(context.Objects(), tokens.Name());
  if (from.record.id == kAdmin) throw InputError("hand over what admin owns one by one, with GRANT OWNERSHIP");
  tokens.Expect("TO");
  const Role to = GetRole(context.Objects(), tokens.Name());
  for (const Securable& object : AllSecurables(context.Transaction())) {
    if (object.owner == from.record.id) Give(context, object, to.record.id);
  }
  return {};
}

StatementResult ChangeMembers(Tokens& tokens, Context& context, bool grants) {
  context.NeedAdmin(grants ? "granting a role" : "revoking a role");
  const std::vector<std::string> names = TakeNames(tokens);
  for (Role& member : TakeGrantees(tokens, context, grants)) {
    for (const std::string& name : names) {
      const Role role = GetRole(context.Objects(), name);
      if (role.is_user) throw InputError("{} is a user, and only a role can be granted", role.Name());
      const auto is_member = [&](const Role& other) { return other.record.id == member.record.id; };
      if (grants && std::ranges::any_of(WithItsRoles(context.Objects(), role), is_member))
        throw InputError("{} already has the role {}, so it cannot be granted to that", role.Name(), member.Name());
      if (grants) {
        member.roles.insert(role.record.id);
      } else {
        member.roles.erase(role.record.id);
      }
    }
    SaveRole(context, member);
  }
  return {};
}

/// Forgets the grants on what is gone for good.
void Tidy(Context& context, Role& role) {
  table::Transaction& transaction = context.Transaction();
  std::set<ObjectId> tables;
  for (const catalog::TableRecord& table : transaction.Tables()) tables.insert(table.id);
  std::erase_if(role.grants, [&](const auto& grant) {
    const ObjectId id = grant.first;
    return grant.second.empty() || (id != Securable().id && !tables.contains(id) && !context.Objects().Find(id) &&
                                    !transaction.Snapshot().FindTable(id));
  });
}

/// Says so if a revoke leaves the role with the privilege by another way.
std::string OtherWay(Context& context, const Role& role, const Securable& object, const Privileges& privileges) {
  std::vector<Securable> covers = {object, Securable()};
  if (!object.name.db.empty()) covers.emplace_back(context.Objects().Get(ObjectKind::kDatabase, {"", object.name.db}));
  for (Role& holder : WithItsRoles(context.Objects(), role)) {
    for (const Securable& cover : covers) {
      const auto is_held = [&](Privilege privilege) { return holder.grants[cover.id].contains(privilege); };
      if (cover.owner != holder.record.id && std::ranges::none_of(privileges, is_held)) continue;
      return Formatted("{} keeps it, through what {} has on {}", role.Name(), holder.Name(), cover.ToString());
    }
  }
  return "";
}

template <bool Gives>
StatementResult Grant(Tokens& tokens, Context& context) {
  if (!SeesPrivileges(tokens)) return ChangeMembers(tokens, context, Gives);
  const std::optional<Privileges> named = TakePrivileges(tokens);
  tokens.Expect("ON");
  const bool is_many = tokens.Sees("ALL TABLES IN");
  std::vector<std::pair<Securable, Privileges>> changes;
  for (Securable& object : TakeSecurables(tokens, context)) {
    context.GetGrants().Need(Privilege::kOwn, object);
    Privileges privileges = object.Grantable();
    for (const Privilege privilege : named.value_or(Privileges())) {
      if (!is_many && !privileges.contains(privilege))
        throw InputError("a {} has no {} privilege", object.Noun(), NameOf(privilege));
    }
    std::erase_if(privileges, [&](Privilege privilege) { return named && !named->contains(privilege); });
    changes.emplace_back(std::move(object), std::move(privileges));
  }
  StatementResult result;
  for (Role& role : TakeGrantees(tokens, context, Gives)) {
    for (const auto& [object, privileges] : changes) {
      Privileges& held = role.grants[object.id];
      std::erase_if(held, [&](Privilege privilege) { return privileges.contains(privilege); });
      if (Gives) held.insert(privileges.begin(), privileges.end());
    }
    Tidy(context, role);
    SaveRole(context, role);
    for (const auto& [object, privileges] : changes) {
      if (!Gives && result.note.empty()) result.note = OtherWay(context, role, object, privileges);
    }
  }
  return result;
}

/// `[ON object] [FOR role]`
StatementResult ShowGrants(Tokens& tokens, Context& context) {
  const Grants& own = context.GetGrants();
  const bool is_on = tokens.Accept("ON");
  const std::vector<Securable> objects = is_on ? TakeSecurables(tokens, context) : AllSecurables(context.Transaction());
  for (const Securable& object : objects) {
    if (is_on) own.NeedToSee(object);
  }
  const std::vector<Role> all = AllRoles(context.Objects());
  std::vector<Role> roles = all;
  if (tokens.Accept("FOR") || tokens.Accept("TO")) {
    if (tokens.Peek(1).kind != TokenKind::kEnd && !tokens.Accept("USER")) tokens.Accept("ROLE");
    roles = WithItsRoles(context.Objects(), GetRole(context.Objects(), tokens.Name()));
    if (!own.Sees(roles.front().record)) own.NeedAdmin("showing another's grants");
  }
  Listing listing("grantee text, privilege text, object_type text, object_name text");
  for (Role& role : roles) {
    const bool is_seen = own.Sees(role.record);
    for (const Role& other : all) {
      if (!is_on && is_seen && role.roles.contains(other.record.id))
        listing.Add({role.Name(), "MEMBER", "ROLE", other.Name()});
    }
    for (const Securable& object : objects) {
      Privileges& held = role.grants[object.id];
      if (object.owner == role.record.id && (is_on || object.owner != kAdmin)) held.insert(Privilege::kOwn);
      if (held.empty() || (!is_seen && !own.Has(Privilege::kOwn, object))) continue;
      for (const Privilege privilege : held)
        listing.Add({role.Name(), NameOf(privilege), Upper(object.Noun()), object.name.ToString()});
    }
  }
  return {Filtered(tokens, context, std::move(listing))};
}

}  // namespace

std::vector<Syntax> GrantSyntax() {
  return {{"GRANT", Grant<true>, Right::kWrite},
          {"REVOKE", Grant<false>, Right::kWrite},
          {"GRANT OWNERSHIP ON", GrantOwnership, Right::kAdmin},
          {"REASSIGN OWNED BY", Reassign, Right::kAdmin},
          {"SHOW GRANTS", ShowGrants, Right::kRead}};
}

}  // namespace moulin::sql
