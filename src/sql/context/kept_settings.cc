#include "sql/context/kept_settings.h"

#include "common/text/text.h"

namespace moulin::sql {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 8> kDefaults = {{
    {"Calendar", "gregorian"},
    {"default_collation", ""},
    {"default_null_order", "NULLS_LAST"},
    {"default_order", "ASCENDING"},
    {"ieee_floating_point_ops", "true"},
    {"integer_division", "false"},
    {"old_implicit_casting", "false"},
    {"scalar_subquery_error_on_multiple_rows", "true"},
}};

}  // namespace

Properties SettingsToKeep(Context& context) {
  Properties kept;
  for (const auto& [name, usual] : kDefaults) {
    duckdb::Value value;
    if (context.DuckDb().TryGetCurrentSetting(name, value) && value.ToString() != usual) kept[name] = value.ToString();
  }
  return kept;
}

std::string TimeZoneOf(Context& context) {
  duckdb::Value zone;
  return context.DuckDb().TryGetCurrentSetting("TimeZone", zone) ? zone.ToString() : "";
}

void RestoreSettings(Context& context, const Properties& kept, const std::string& time_zone) {
  if (!time_zone.empty()) context.Run("SET SESSION TimeZone = " + QuoteString(time_zone));
  if (SettingsToKeep(context) == kept) return;
  for (const auto& [name, usual] : kDefaults) {
    // Past the checks of a remote client's SQL, as the names are ours.
    const auto result = context.DuckDb().Query(
        Formatted("SET SESSION {} = {}", name, QuoteString(PropertyOr(kept, name, usual))), false);
    if (result->HasError()) context.State().Throw(result->GetErrorObject());
  }
}

}  // namespace moulin::sql
