#include "sql/postgres/functions.h"

#include "common/text/text.h"
#include "sql/postgres/names.h"
#include "sql/postgres/relations.h"
#include "sql/postgres/settings.h"
#include "sql/state/statement_state.h"

namespace moulin::sql::pg {
namespace {

using duckdb::Value;

PostgresSettings& SettingsOf(const FunctionCall& call) { return PostgresSettings::Of(call.contents.Client()); }

Value CurrentSetting(const FunctionCall& call) {
  const auto value = SettingsOf(call).Get(call.Text(0));
  if (value || call.Flag(1)) return ValueOf(value);
  throw InputError(sql_state::kNoObject, "there is no setting '{}'; SHOW ALL lists them", OnOneLine(call.Text(0)));
}

Value SetConfig(const FunctionCall& call) {
  PostgresSettings& settings = SettingsOf(call);
  if (!call.arguments[1]) {
    settings.Reset(call.Text(0));
  } else if (call.Flag(2)) {
    settings.SetLocal(call.Text(0), call.Text(1));
  } else {
    settings.Set(call.Text(0), call.Text(1));
  }
  return ValueOf(settings.Get(call.Text(0)));
}

Value CurrentUser(const FunctionCall& call) {
  const StatementState& state = StatementState::Of(call.contents.Client());
  if (state.rights.role == kAdmin) return table::kAdminName;
  const auto role = state.Transaction().GetObjects().Find(state.rights.role);
  return role ? role->name.name : state.rights.user;
}

/// A client that has a token, or whose lake has no users, acts as `admin` under a name of its own.
Value SessionUser(const FunctionCall& call) {
  const bool has_own_name =
      StatementState::Of(call.contents.Client()).rights.role == kAdmin && !SettingsOf(call).user.empty();
  return has_own_name ? SettingsOf(call).user : CurrentUser(call);
}

Value ServerVersion(const FunctionCall& call) {
  return Formatted("PostgreSQL {} on x86_64-pc-linux-gnu, with the SQL of DuckDB {}, 64-bit",
                   SettingsOf(call).Get("server_version").value_or(""), duckdb::DuckDB::LibraryVersion());
}

Value CurrentSchemas(const FunctionCall& call) {
  std::vector<std::string> names;
  if (call.Flag(0) && call.contents.FindSchema(kTemporarySchemaOid) != nullptr) names.emplace_back(kTemporarySchema);
  if (call.Flag(0)) names.emplace_back(kCatalogSchema);
  for (const std::string& name : SearchPath(call.contents.Client())) {
    if (const ListedSchema* schema = call.contents.FindSchema(name)) names.push_back(schema->name);
  }
  return ValueOf(names);
}

Value PrettySize(const FunctionCall& call) {
  constexpr std::array kUnits = {"bytes", "kB", "MB", "GB", "TB", "PB"};
  constexpr double kMost = 10 * 1024;
  auto size = Value(call.Text(0)).GetValue<double>();
  size_t unit = 0;
  for (; std::abs(size) >= kMost && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return Formatted("{} {}", std::llround(size), kUnits.at(unit));
}

Value SleepFor(const FunctionCall& call) {
  constexpr double kMostSeconds = 365.0 * 24 * 3600;
  const auto seconds = Value(call.Text(0)).GetValue<double>();
  if (seconds > 0) Sleep(std::chrono::microseconds(std::llround(std::min(seconds, kMostSeconds) * 1e6)));
  return "";
}

Value StopSession(const FunctionCall& call, bool ends) {
  ServedSessions* served = SettingsOf(call).served;
  const std::vector<ServedSession> all = served != nullptr ? served->List() : std::vector<ServedSession>();
  const auto found = std::ranges::find(all, call.Number(0), &ServedSession::process);
  if (served == nullptr || found == all.end()) return ValueOf(false);
  if (!Oversees(StatementState::Of(call.contents.Client()), *found))
    throw ForbiddenError("permission denied: stopping another user's session takes the role admin");
  served->Stop(found->process, ends);
  const Millis wait = call.arguments.size() > 1 ? std::min<Millis>(call.Number(1), INT32_MAX) : 0;
  const Deadline end = Deadline::clock::now() + std::chrono::milliseconds(std::max<Millis>(wait, 0));
  while (wait > 0 && std::ranges::count(served->List(), found->process, &ServedSession::process) > 0) {
    if (Deadline::clock::now() >= end) return ValueOf(false);
    Sleep(std::chrono::milliseconds(10));
  }
  return ValueOf(true);
}

Value QuoteOrNull(const FunctionCall& call) { return call.arguments[0] ? QuoteString(call.Text(0)) : "NULL"; }

/// PostgreSQL's format(), with `%s`, `%I` and `%L`, and positions as in `%1$s`.
Value FormatText(const FunctionCall& call) {
  const std::string pattern = call.Text(0);
  std::string text;
  size_t next = 1;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_plain = pattern[at] != '%';
    if (!is_plain) ++at;
    if (is_plain || pattern[at] == '%') {
      text += pattern[at];
      continue;
    }
    if (const size_t end = pattern.find_first_not_of("0123456789", at);
        end != std::string::npos && pattern[end] == '$') {
      next = ParseInteger(pattern.substr(at, end - at)).value_or(0);
      at = end + 1;
    }
    const char kind = pattern[at];
    if (next == 0 || next >= call.arguments.size() || (kind != 's' && kind != 'I' && kind != 'L'))
      throw InputError(sql_state::kBadParameter, "format() takes %s, %I and %L, and an argument for each");
    const std::string value = call.Text(next);
    text += kind == 's'            ? value
            : kind == 'I'          ? QuoteIfNeeded(value)
            : call.arguments[next] ? QuoteString(value)
                                   : "NULL";
    ++next;
  }
  return text;
}

std::vector<CatalogFunction> SessionFunctions() {
  using Call = const FunctionCall&;
  return {
      {"current_schemas", 1, "b", "_text", CurrentSchemas},
      {"current_setting", 1, "tb", "text", CurrentSetting},
      {"current_user", 0, "", "text", CurrentUser},
      {"getdatabaseencoding", 0, "", "text", [](Call) { return Value("UTF8"); }},
      {"parse_ident", 1, "tb", "_text", [](Call call) { return ValueOf(SplitNames(call.Text(0), '.')); }},
      {"pg_backend_pid", 0, "", "int4", [](Call call) { return ValueOf(SettingsOf(call).backend_pid); }},
      {"pg_cancel_backend", 1, "i", "bool", [](Call call) { return StopSession(call, false); }, false, true},
      {"pg_char_to_encoding", 1, "t", "int4",
       [](Call call) {
         return Value(call.Text(0) == "UTF8" ? 6 : call.Text(0) == "SQL_ASCII" ? 0 : -1);
       }},
      {"pg_client_encoding", 0, "", "text", [](Call call) { return ValueOf(SettingsOf(call).Get("client_encoding")); }},
      {"pg_encoding_to_char", 1, "i", "text",
       [](Call call) {
         return Value(call.Number(0) == 6 ? "UTF8" : call.Number(0) == 0 ? "SQL_ASCII" : "");
       }},
      {"pg_is_in_recovery", 0, "", "bool", [](Call) { return ValueOf(false); }},
      // Pools call this on a connection that comes back, and no session can take such a lock.
      {"pg_advisory_unlock_all", 0, "", "text", [](Call) { return Value(""); }},
      {"pg_size_pretty", 1, "i", "text", PrettySize},
      {"pg_sleep", 1, "f", "text", SleepFor, false, true},
      {"pg_terminate_backend", 1, "ii", "bool", [](Call call) { return StopSession(call, true); }, false, true},
      {"quote_ident", 1, "t", "text", [](Call call) { return Value(QuoteIfNeeded(call.Text(0))); }},
      {"quote_literal", 1, "t", "text", QuoteOrNull},
      {"quote_nullable", 1, "t", "text", QuoteOrNull, true},
      {"session_user", 0, "", "text", SessionUser},
      {"set_config", 3, "ttb", "text", SetConfig, true, true},
      {"text_format", 1, "tttttttttttttttttttttttttttttttt", "text", FormatText, true},
      {"version", 0, "", "text", ServerVersion},
  };
}

}  // namespace

bool FunctionCall::Flag(size_t place) const {
  const std::string text = Lower(Text(place));
  return text == "true" || text == "t" || text == "on" || text == "1";
}

int64_t FunctionCall::Number(size_t place) const {
  if (const auto number = ParseInteger(Text(place))) return *number;
  throw InputError(sql_state::kBadText, "'{}' is not a whole number", OnOneLine(Text(place)));
}

std::optional<Oid> FunctionCall::OidAt(size_t place) const {
  const auto number = ParseInteger(Text(place));
  if (!number) return std::nullopt;
  return std::in_range<int32_t>(*number) && *number > 0 ? static_cast<Oid>(*number) : 0;
}

const CatalogFunction* FindFunction(const std::string& name) {
  static const std::map<std::string, CatalogFunction> kAll = [] {
    std::map<std::string, CatalogFunction> all;
    for (const auto group : {SessionFunctions, ObjectFunctions}) {
      for (const CatalogFunction& function : group()) all.emplace(function.name, function);
    }
    return all;
  }();
  const auto found = kAll.find(name);
  return found == kAll.end() ? nullptr : &found->second;
}

}  // namespace moulin::sql::pg
