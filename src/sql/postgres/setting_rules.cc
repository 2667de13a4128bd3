#include "sql/postgres/setting_rules.h"

#include <charconv>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::sql::pg {
namespace {

constexpr auto kTimeUnits = std::to_array<std::pair<std::string_view, Millis>>(
    {{"d", kDay}, {"h", kHour}, {"min", kMinute}, {"s", kSecond}, {"ms", 1}});

std::string OneOf(const std::string& value, const std::vector<std::string>& choices) {
  for (const std::string& choice : choices) {
    if (EqualsIgnoreCase(choice, value)) return choice;
  }
  throw InputError("{}", Join(choices, " or "));
}

std::string AnyText(const std::string& value) { return value; }

std::string OnOrOff(const std::string& value) {
  constexpr std::array kOn = {"true", "t", "yes", "y", "1"};
  constexpr std::array kOff = {"false", "f", "no", "n", "0"};
  if (std::ranges::count(kOn, Lower(value)) > 0) return "on";
  return std::ranges::count(kOff, Lower(value)) > 0 ? "off" : OneOf(value, {"on", "off"});
}

std::string OnlyOn(const std::string& value) { return OneOf(OnOrOff(value), {"on"}); }
std::string OnlyScram(const std::string& value) { return OneOf(value, {"scram-sha-256"}); }
std::string OnlyHex(const std::string& value) { return OneOf(value, {"hex"}); }
std::string OnlyPostgres(const std::string& value) { return OneOf(value, {"postgres"}); }

std::string TimeLimit(const std::string& value) {
  const Millis time = DurationOf(value);
  const auto& [unit, size] =
      *std::ranges::find_if(kTimeUnits, [&](const auto& each) { return time % each.second == 0; });
  return time == 0 ? "0" : Formatted("{}{}", time / size, unit);
}

std::string ClientEncoding(const std::string& value) {
  std::string letters = Upper(value);
  std::erase_if(letters, [](unsigned char c) { return std::isalnum(c) == 0; });
  if (letters == "UTF8" || letters == "UNICODE") return "UTF8";
  return letters == "SQLASCII" ? "SQL_ASCII" : OneOf(value, {"UTF8", "SQL_ASCII"});
}

std::string IsoDateStyle(const std::string& value) {
  std::string order = "MDY";
  for (const std::string& part : Split(Upper(value), ',')) {
    if (part == "MDY" || part == "DMY" || part == "YMD") {
      order = part;
    } else {
      OneOf(part, {"ISO"});
    }
  }
  return "ISO, " + order;
}

// A transaction may always get more isolation than it asks for.
std::string Isolation(const std::string& value) {
  if (EqualsIgnoreCase(value, "serializable"))
    throw InputError(sql_state::kNotSupported, "repeatable read, as transactions have snapshot isolation");
  OneOf(value, {"repeatable read", "read committed", "read uncommitted"});
  return "repeatable read";
}

std::string FloatDigits(const std::string& value) {
  const auto digits = ParseInteger(value);
  if (!digits || *digits < -15 || *digits > 3) throw InputError("a number from -15 to 3");
  return std::to_string(*digits);
}

std::string MessageLevel(const std::string& value) {
  return OneOf(value, {"debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning",
                       "error", "fatal", "panic"});
}

constexpr const char* kNoEffect = "Has no effect.";

constexpr auto kSettingRules = std::to_array<SettingRule>({
    {"application_name", "", AnyText, "What the client calls itself.", true},
    {"bytea_output", "hex", OnlyHex, "How bytes are written as text."},
    {"check_function_bodies", "on", OnOrOff, kNoEffect},
    {"client_encoding", "UTF8", ClientEncoding, "The encoding of the client's text.", true},
    {"client_min_messages", "notice", MessageLevel, "The least grave messages that the client wants."},
    {"DateStyle", "ISO, MDY", IsoDateStyle, "How dates are written.", true},
    {"default_table_access_method", "iceberg", nullptr, "The format of tables."},
    {"default_tablespace", "", AnyText, kNoEffect},
    {"default_transaction_deferrable", "off", OnOrOff, kNoEffect},
    {"default_transaction_isolation", "repeatable read", Isolation, "Every transaction reads one snapshot."},
    {"default_transaction_read_only", "off", OnOrOff, "Whether new transactions may only read.", true},
    {"escape_string_warning", "on", OnOrOff, kNoEffect},
    {"extra_float_digits", "1", FloatDigits, "Has no effect, as floats are always written exactly."},
    {"idle_in_transaction_session_timeout", "0", TimeLimit, "How long it may be idle in a transaction."},
    {"idle_session_timeout", "0", TimeLimit, "How long it may be idle outside a transaction."},
    {"in_hot_standby", "off", nullptr, "Whether this server is a replica.", true},
    {"integer_datetimes", "on", nullptr, "Whether binary times are integers.", true},
    {"IntervalStyle", "postgres", OnlyPostgres, "How intervals are written.", true},
    {"is_superuser", "off", nullptr, "Whether the user may do everything.", true},
    {"jit", "off", OnOrOff, kNoEffect},
    {"lc_collate", "C", nullptr, "Text sorts by its bytes."},
    {"lc_ctype", "C.UTF-8", nullptr, "Upper and lower case are Unicode's."},
    {"lc_messages", "C", AnyText, kNoEffect},
    {"lc_monetary", "C", AnyText, kNoEffect},
    {"lock_timeout", "0", TimeLimit, "Has no effect, as a transaction holds no locks between its statements."},
    {"max_identifier_length", "63", nullptr, "The length to which a client should cut names that it makes up."},
    {"max_index_keys", "32", nullptr, "How many columns of a key a client should look for."},
    {"password_encryption", "scram-sha-256", OnlyScram, "How passwords are kept."},
    {"row_security", "on", OnOrOff, kNoEffect},
    {"search_path", "main", AnyText, "The databases in which a bare name is looked for."},
    {"server_encoding", "UTF8", nullptr, "The encoding of stored text.", true},
    {"server_version", "16.4 (Moulin)", nullptr, "The release of PostgreSQL whose catalog this is.", true},
    {"server_version_num", "160004", nullptr, "That release as a number."},
    {"session_authorization", "", nullptr, "The user.", true},
    {"standard_conforming_strings", "on", OnlyOn, "A backslash in a plain string is only a backslash.", true},
    {"statement_timeout", "0", TimeLimit, "How long a statement may take. Zero sets no limit."},
    {"synchronize_seqscans", "on", OnOrOff, kNoEffect},
    {"synchronous_commit", "on", AnyText, "Has no effect, as every commit is durable."},
    {"TimeZone", "UTC", AnyText, "The zone in which times are read and written.", true},
    {"transaction_deferrable", "off", OnOrOff, kNoEffect},
    {"transaction_isolation", "repeatable read", Isolation, "Every transaction reads one snapshot."},
    {"transaction_read_only", "off", OnOrOff, "Whether this transaction may only read."},
    {"work_mem", "4MB", AnyText, kNoEffect},
    {"xmloption", "content", AnyText, kNoEffect},
});

}  // namespace

std::span<const SettingRule> SettingRules() { return kSettingRules; }

const SettingRule* FindSettingRule(const std::string& name) {
  const auto* found =
      std::ranges::find_if(kSettingRules, [&](const SettingRule& rule) { return EqualsIgnoreCase(rule.name, name); });
  return found == kSettingRules.end() ? nullptr : found;
}

std::string CheckSetting(const std::string& name, const std::string& value) {
  const SettingRule* rule = FindSettingRule(name);
  if (rule == nullptr)
    throw InputError(sql_state::kNoObject, "there is no setting '{}'; SHOW ALL lists them", OnOneLine(name));
  if (rule->check == nullptr) throw InputError(SqlState{"55P02"}, "the setting {} cannot be changed", rule->name);
  try {
    return rule->check(value);
  } catch (const InputError& expected) {
    const SqlState state = expected.State().code.empty() ? sql_state::kBadParameter : expected.State();
    throw InputError(state, "{} cannot be '{}' here; it takes {}", rule->name, OnOneLine(value), expected.what());
  }
}

Millis DurationOf(const std::string& value) {
  const std::string_view text = Trim(value);
  double number = -1;
  const auto parsed = std::from_chars(text.begin(), text.end(), number).ptr;
  const std::string_view unit = Trim({parsed, text.end()});
  for (const auto& [name, size] : kTimeUnits) {
    const double millis = std::ceil(number * static_cast<double>(size));
    if (name == (unit.empty() ? "ms" : unit) && millis >= 0 && millis <= std::numeric_limits<int32_t>::max())
      return static_cast<Millis>(millis);
  }
  throw InputError("a time of at most 24 days, such as 500ms, 30s or 5min");
}

}  // namespace moulin::sql::pg
