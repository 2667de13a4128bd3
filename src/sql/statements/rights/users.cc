#include "common/text/secrets.h"
#include "common/text/text.h"
#include "sql/rights/password.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"

namespace moulin::sql {
namespace {

/// `[WITH] [ENCRYPTED] PASSWORD {'text' | NULL}`, as a verifier. Its errors quote no token, as any may be the password.
std::string TakeVerifier(Tokens& tokens) {
  constexpr size_t kLongest = 1024;
  tokens.Accept("WITH");
  tokens.Accept("LOGIN");
  tokens.Accept("ENCRYPTED");
  const bool is_named = tokens.Accept("PASSWORD");
  tokens.Accept("=");
  if (is_named && tokens.Accept("NULL") && tokens.AtEnd()) return "";
  std::string password = is_named && tokens.Peek().kind == TokenKind::kString ? tokens.Take().text : "";
  tokens.Accept("LOGIN");
  if (password.empty() || password.size() > kLongest || !tokens.AtEnd()) {
    throw InputError(
        sql_state::kSyntax,
        "after the user's name, write only PASSWORD and from 1 to {} bytes in single quotes, or PASSWORD NULL",
        kLongest);
  }
  if (IsReference(password)) throw InputError("a password is not taken from a variable; write the password itself");
  // psql's \password sends a verifier, so that the server never sees the password.
  if (!password.starts_with("SCRAM-SHA-256$"))
    return Verifier::Of(password, RandomBytes(Verifier::kSaltBytes)).Encode();
  if (!Verifier::Decode(password)) throw InputError("this is no SCRAM-SHA-256 verifier of 4,096 to 100,000 iterations");
  return password;
}

catalog::Name FreeRoleName(Context& context, const std::string& name) {
  // The last three stand for something else in PostgreSQL's GRANT.
  for (const char* reserved : {table::kAdminName, "public", "current_user", "session_user"}) {
    if (EqualsIgnoreCase(name, reserved)) throw InputError("the name '{}' is reserved; choose another", name);
  }
  constexpr size_t kLongest = 63;
  // HTTP's Basic login ends the name at a colon.
  if (name.empty() || name.size() > kLongest || name.find(':') != std::string::npos || OnOneLine(name) != name)
    throw InputError("the name of a user or a role has from 1 to {} bytes, and no colon or control character",
                     kLongest);
  if (const auto taken = context.Objects().Find(catalog::ObjectKind::kRole, {"", name}))
    throw InputError(sql_state::kObjectExists, "{} {} already exists", Role::From(*taken).Noun(), taken->name.name);
  return {"", name};
}

template <bool IsUser>
StatementResult CreateRole(Tokens& tokens, Context& context) {
  const bool if_absent = tokens.Accept("IF NOT EXISTS");
  const std::string name = tokens.Name();
  // In PostgreSQL, a user is a role that logs in.
  Role role{.is_user = IsUser || tokens.Sees("LOGIN") || tokens.Sees("WITH LOGIN")};
  if (role.is_user) {
    role.verifier = TakeVerifier(tokens);
  } else if (tokens.Accept("NOLOGIN"); !tokens.AtEnd()) {
    throw InputError(sql_state::kSyntax, "a role has only a name; for a login, write CREATE USER name PASSWORD '...'");
  }
  if (if_absent && context.Objects().Find(catalog::ObjectKind::kRole, {"", name})) return {};
  context.Objects().Create(catalog::ObjectKind::kRole, FreeRoleName(context, name), role.Encoded().definition);
  return {};
}

Role TakeStoredRole(Tokens& tokens, Context& context) {
  Role role = GetRole(context.Objects(), tokens.Name());
  if (role.record.id == kAdmin) throw InputError("the role {} is built in, and stays as it is", role.Name());
  return role;
}

StatementResult AlterRole(Tokens& tokens, Context& context) {
  const auto named = context.Objects().Find(catalog::ObjectKind::kRole, {"", tokens.Peek().text});
  if (!named || named->id != context.Rights().role) context.NeedAdmin("altering another user or a role");
  Role role = TakeStoredRole(tokens, context);
  if (tokens.Accept("RENAME TO")) {
    context.NeedAdmin("renaming a user");
    role.record.name = FreeRoleName(context, tokens.Name());
  } else {
    role.verifier = TakeVerifier(tokens);
    if (!role.is_user) throw InputError("{} is a role, which has no password; grant it to a user", role.Name());
  }
  context.Objects().Update(role.Encoded());
  return {};
}

StatementResult DropRole(Tokens& tokens, Context& context) {
  table::Objects& objects = context.Objects();
  if (tokens.Accept("IF EXISTS") && !objects.Find(catalog::ObjectKind::kRole, {"", tokens.Peek().text})) {
    tokens.Name();
    return {};
  }
  const Role role = TakeStoredRole(tokens, context);
  for (const Securable& object : AllSecurables(context.Transaction())) {
    if (object.owner != role.record.id) continue;
    throw InputError(sql_state::kHasDependents,
                     "{} {} owns {}; drop that, or first run REASSIGN OWNED BY {} TO another user or role", role.Noun(),
                     role.Name(), object.ToString(), SqlName(role.Name()));
  }
  for (Role& member : AllRoles(objects)) {
    if (member.roles.erase(role.record.id) > 0) objects.Update(member.Encoded());
  }
  objects.Drop(role.record);
  return {};
}

template <bool IsUser>
StatementResult ShowRoles(Tokens& tokens, Context& context) {
  const ShowFilter filter(tokens, context);
  const std::vector<Role> roles = AllRoles(context.Objects());
  Listing listing("name text, roles text, created_time time");
  for (const Role& role : roles) {
    if (role.is_user != IsUser || !context.GetGrants().Sees(role.record) || !filter.Passes(role.record.name)) continue;
    std::vector<std::string> granted;
    for (const Role& other : roles) {
      if (role.roles.contains(other.record.id)) granted.push_back(other.Name());
    }
    listing.Add({role.Name(), TextOrNull(Join(granted, ", ")),
                 role.record.id == kAdmin ? std::nullopt : std::optional(role.record.created_at)});
  }
  return {Filtered(tokens, context, std::move(listing))};
}

}  // namespace

std::vector<Syntax> UserSyntax() {
  return {{"CREATE USER", CreateRole<true>, Right::kAdmin}, {"CREATE ROLE", CreateRole<false>, Right::kAdmin},
          {"ALTER USER", AlterRole, Right::kWrite},         {"ALTER ROLE", AlterRole, Right::kWrite},
          {"DROP USER", DropRole, Right::kAdmin},           {"DROP ROLE", DropRole, Right::kAdmin},
          {"SHOW USERS", ShowRoles<true>, Right::kRead},    {"SHOW ROLES", ShowRoles<false>, Right::kRead}};
}

}  // namespace moulin::sql
