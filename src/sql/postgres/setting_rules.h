#pragma once

#include <span>
#include <string>

#include "common/clock.h"

namespace moulin::sql::pg {

/// One of PostgreSQL's settings.
struct SettingRule {
  const char* name;
  const char* usual;
  /// Returns a value as it is shown, or throws InputError with what would do. Null if the setting is fixed.
  std::string (*check)(const std::string& value);
  const char* description;
  bool reported = false;
};

/// By name.
std::span<const SettingRule> SettingRules();
/// Null if there is none.
const SettingRule* FindSettingRule(const std::string& name);

/// The value as it is shown. Throws InputError unless the setting can have it.
std::string CheckSetting(const std::string& name, const std::string& value);

/// Of text like "30s" or "500".
Millis DurationOf(const std::string& value);

}  // namespace moulin::sql::pg
