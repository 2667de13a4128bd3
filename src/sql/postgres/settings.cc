#include "sql/postgres/settings.h"

#include <duckdb/execution/operator/helper/physical_set.hpp>

#include "common/text/text.h"
#include "sql/postgres/names.h"
#include "sql/postgres/setting_rules.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {
namespace {

bool IsClientsOwn(const std::string& name) { return name.find('.') != std::string::npos; }

bool IsSuperuser(StatementState& state) {
  return state.HasTransaction() ? state.GrantsOf(state.rights.role).IsAdmin() : state.rights.role == kAdmin;
}

std::string TimeZoneIn(duckdb::ClientContext& context) {
  duckdb::Value zone;
  return context.TryGetCurrentSetting("TimeZone", zone) ? zone.ToString() : "UTC";
}

/// PostgreSQL reads `GMT+2` as POSIX does, west of Greenwich, and a bare number as east. ICU reads the first as east.
std::string IcuZone(const std::string& zone) {
  const bool is_posix = Upper(zone).starts_with("GMT") || Upper(zone).starts_with("UTC");
  const std::string offset = is_posix ? zone.substr(3) : zone;
  if (offset.empty() || offset.find_first_not_of("+-0123456789:") != std::string::npos) return zone;
  const std::vector<std::string> parts = Split(offset.substr(offset[0] == '+' || offset[0] == '-' ? 1 : 0), ':');
  const auto hours = parts.empty() ? std::nullopt : ParseInteger(parts[0]);
  if (!hours || parts.size() > 2 || (parts.size() == 2 && ParseInteger(parts[1]) != 0)) {
    throw InputError(sql_state::kBadParameter, "a TimeZone that is an offset has whole hours; name the zone of '{}'",
                     zone);
  }
  const bool is_west = (offset[0] == '-') != (is_posix || parts.size() == 2);
  return *hours == 0 ? "UTC" : Formatted("Etc/GMT{}{}", is_west ? '+' : '-', *hours);
}

// Not by a statement, as set_config() is called in the middle of one.
void StoreTimeZone(duckdb::ClientContext& context, const std::string& zone) {
  duckdb::ExtensionOption option;
  if (!duckdb::DBConfig::GetConfig(context).TryGetExtensionOption("TimeZone", option))
    throw BugError("DuckDB has no time zones");
  try {
    duckdb::PhysicalSet::SetExtensionVariable(context, option, "TimeZone", duckdb::SetScope::SESSION, IcuZone(zone));
  } catch (const duckdb::Exception&) {
    throw InputError(sql_state::kBadParameter, "there is no time zone '{}'; pg_timezone_names lists them",
                     OnOneLine(zone));
  }
}

}  // namespace

PostgresSettings& PostgresSettings::Of(duckdb::ClientContext& context) {
  return *context.registered_state->GetOrCreate<PostgresSettings>("moulin_postgres", context);
}

std::optional<std::string> PostgresSettings::Get(const std::string& name) const {
  const std::string key = Lower(name);
  if (key == "timezone") return TimeZoneIn(context_);
  if (key == "search_path") {
    std::vector<std::string> path = SearchPath(context_);
    std::ranges::transform(path, path.begin(), pg::QuoteIfNeeded);
    return Join(path, ", ");
  }
  if (key == "session_authorization") return user;
  if (key == "is_superuser") return IsSuperuser(StatementState::Of(context_)) ? "on" : "off";
  if (key.ends_with("transaction_read_only") && !IsClientsOwn(key) && StatementState::Of(context_).rights.read_only)
    return "on";
  if (const auto set = values_.find(key); set != values_.end()) return set->second;
  if (key == "transaction_read_only") return Get("default_transaction_read_only");
  const pg::SettingRule* rule = pg::FindSettingRule(key);
  return rule != nullptr ? std::optional<std::string>(rule->usual) : std::nullopt;
}

std::vector<PostgresSetting> PostgresSettings::All() const {
  std::vector<PostgresSetting> all;
  for (const pg::SettingRule& rule : pg::SettingRules()) {
    const std::string value = Get(rule.name).value_or("");
    const bool fixed = rule.check == nullptr;
    all.push_back({rule.name, value, rule.reported, fixed ? value : InitialValue(rule.name), rule.description, fixed});
  }
  return all;
}

Millis PostgresSettings::TimeLimit(const std::string& name) const { return pg::DurationOf(Get(name).value_or("0")); }

void PostgresSettings::Set(const std::string& name, const std::string& value) {
  Remember(name);
  Store(name, value);
  before_local_.erase(Lower(name));
}

void PostgresSettings::SetLocal(const std::string& name, const std::string& value) {
  const std::string before = Get(name).value_or("");
  Remember(name);
  Store(name, value);
  before_local_.emplace(Lower(name), before);
}

void PostgresSettings::Remember(const std::string& name) {
  const std::string key = Lower(name);
  const bool is_stored = values_.contains(key) || key == "timezone" || key == "search_path";
  const auto local = before_local_.find(key);
  undo_.back().try_emplace(key, Before{is_stored ? Get(key) : std::nullopt,
                                       local != before_local_.end() ? std::optional(local->second) : std::nullopt});
}

void PostgresSettings::Undo() {
  for (const auto& [key, before] : std::exchange(undo_.back(), {})) {
    values_.erase(key);
    before_local_.erase(key);
    if (before.value) Store(key, *before.value);
    if (before.before_local) before_local_.emplace(key, *before.before_local);
  }
}

void PostgresSettings::FollowSavepoints(size_t count, bool undoes) {
  for (; undo_.size() > count + 1; undo_.pop_back()) undo_[undo_.size() - 2].merge(undo_.back());
  undo_.resize(count + 1);
  if (undoes) Undo();
}

void PostgresSettings::EndTransaction(bool commits) {
  FollowSavepoints(0, !commits);
  undo_.back().clear();
  for (const auto& [name, value] : std::exchange(before_local_, {})) Store(name, value);
  values_.erase("transaction_read_only");
}

void PostgresSettings::Reset(const std::string& name) {
  Set(name, InitialValue(name));
  if (EqualsIgnoreCase(name, "transaction_read_only")) values_.erase("transaction_read_only");
}

void PostgresSettings::ResetAll() {
  for (const auto* changed : {&values_, &initial_}) {
    for (const auto& [name, value] : *changed) Remember(name);
  }
  std::erase_if(values_, [](const auto& set) { return set.first != "transaction_read_only"; });
  before_local_.clear();
  for (const auto& [name, value] : initial_) Store(name, value);
  Reset("TimeZone");
  Reset("search_path");
}

void PostgresSettings::KeepAsInitial() {
  undo_.back().clear();
  initial_ = values_;
  for (const char* name : {"timezone", "search_path"}) initial_[name] = Get(name).value_or("");
}

std::string PostgresSettings::InitialValue(const std::string& name) const {
  const std::string key = Lower(name);
  if (const auto kept = initial_.find(key); kept != initial_.end()) return kept->second;
  if (key == "timezone") return TimeZoneIn(context_);
  const pg::SettingRule* rule = pg::FindSettingRule(key);
  return rule != nullptr ? rule->usual : "";
}

void PostgresSettings::Store(const std::string& name, const std::string& value) {
  constexpr size_t kMostSettings = 1000;
  constexpr size_t kMostBytes = 64 << 10;
  const std::string key = Lower(name);
  if (name.size() + value.size() > kMostBytes || (values_.size() >= kMostSettings && !values_.contains(key)))
    throw InputError(sql_state::kTooLarge, "a session has at most 1,000 settings, each of at most 64 KiB");
  if (key == "timezone") {
    initial_.emplace(key, TimeZoneIn(context_));
    StoreTimeZone(context_, value);
  } else if (key == "search_path") {
    StoreSearchPath(value);
  } else {
    values_[key] = IsClientsOwn(key) ? value : pg::CheckSetting(name, value);
  }
}

void PostgresSettings::StoreSearchPath(const std::string& value) {
  StatementState& state = StatementState::Of(context_);
  std::vector<std::string> existing;
  if (state.HasTransaction()) {
    for (const catalog::ObjectRecord& database : SeenObjects(state, catalog::ObjectKind::kDatabase))
      existing.push_back(database.name.name);
  } else if (databases) {
    existing = databases();
  }
  constexpr std::array kPassedOver = {
      "$user", "public", "pg_temp", pg::kCatalogSchema, pg::kStandardSchema, pg::kTemporarySchema};
  std::vector<std::string> path;
  std::vector<std::string> absent;
  for (const std::string& name :
       Trim(value).empty() || value == "\"\"" ? std::vector<std::string>() : pg::SplitNames(value, ',')) {
    const auto found = std::ranges::find_if(existing, [&](const auto& other) { return EqualsIgnoreCase(name, other); });
    if (found != existing.end()) {
      path.push_back(*found);
    } else if (std::ranges::count(kPassedOver, name) == 0) {
      absent.push_back(name);
    }
  }
  // New tables go to the first that exists. The others may yet be created.
  path.insert(path.end(), absent.begin(), absent.end());
  if (path.empty()) path.emplace_back(catalog::kDefaultDatabase);
  SetSearchPath(context_, path);
}

}  // namespace moulin::sql
