#include "common/text/properties.h"

#include <charconv>
#include <optional>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin {
namespace {

using Units = std::map<std::string, int64_t, std::less<>>;

std::optional<int64_t> ParseWithUnit(std::string_view text, const Units& units) {
  text = Trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  const auto unit = units.find(Lower(Trim({end, text.end()})));
  if (unit == units.end()) return std::nullopt;
  const double total = number * static_cast<double>(unit->second);
  if (!(total >= 0)) return std::nullopt;
  // Far beyond any real size or time, with room left to add a few of them.
  constexpr int64_t kLargest = INT64_MAX / 8;
  return total < static_cast<double>(kLargest) ? static_cast<int64_t>(total) : kLargest;
}

}  // namespace

std::string PropertyOr(const Properties& properties, std::string_view key, std::string_view fallback) {
  const auto found = properties.find(key);
  return found == properties.end() ? std::string(fallback) : found->second;
}

bool ParseBool(std::string_view name, std::string_view value) {
  return ParseChoice(name, value, {"true", "false"}) == "true";
}

int64_t ParseNumber(std::string_view name, std::string_view value, int64_t min, int64_t max) {
  const auto number = ParseInteger(Trim(value));
  if (number && *number >= min && *number <= max) return *number;
  throw InputError("{} must be a whole number {}, not '{}'", name,
                   max == INT64_MAX ? Formatted("of at least {}", min) : Formatted("from {} to {}", min, max), value);
}

Millis ParseDuration(std::string_view name, std::string_view value, Millis bare_unit) {
  const Units units = {
      {"", bare_unit},      {"ms", 1},         {"s", kSecond},   {"sec", kSecond},    {"second", kSecond},
      {"seconds", kSecond}, {"m", kMinute},    {"min", kMinute}, {"minute", kMinute}, {"minutes", kMinute},
      {"h", kHour},         {"hour", kHour},   {"hours", kHour}, {"d", kDay},         {"day", kDay},
      {"days", kDay},       {"secs", kSecond}, {"mins", kMinute}};
  if (const auto duration = ParseWithUnit(value, units)) return *duration;
  throw InputError("{} must be a duration such as 500ms, 90s, 30min, 12h or 7d, not '{}'", name, value);
}

int64_t ParseSize(std::string_view name, std::string_view value) {
  Units units = {{"", 1}, {"b", 1}};
  int64_t bytes = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    bytes *= 1024;
    units[prefix] = units[prefix + "b"] = units[prefix + "ib"] = bytes;
  }
  if (const auto size = ParseWithUnit(value, units)) return *size;
  throw InputError("{} must be a size such as 1048576, 128MB or 2GiB, not '{}'", name, value);
}

std::string ParseChoice(std::string_view name, std::string_view value, const std::vector<std::string>& choices) {
  for (const std::string& choice : choices) {
    if (EqualsIgnoreCase(choice, Trim(value))) return choice;
  }
  throw InputError("{} cannot be '{}'; use one of: {}", name, value, Join(choices, ", "));
}

std::string KnownName(std::string_view kind, std::string_view name, const std::vector<std::string>& known) {
  for (const std::string& candidate : known) {
    if (EqualsIgnoreCase(candidate, name)) return candidate;
  }
  throw InputError("unknown {} '{}'; did you mean '{}'?", kind, name, Nearest(name, known));
}

}  // namespace moulin
