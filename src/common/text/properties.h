#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"

namespace moulin {

/// Settings as users and Iceberg write them.
using Properties = std::map<std::string, std::string, std::less<>>;

/// The value of `key`, or `fallback`.
std::string PropertyOr(const Properties& properties, std::string_view key, std::string_view fallback = "");

// Each of these reads the `value` given for the setting `name`, or throws an InputError that says what would work.

bool ParseBool(std::string_view name, std::string_view value);
int64_t ParseNumber(std::string_view name, std::string_view value, int64_t min, int64_t max = INT64_MAX);
/// A number with a unit from ms to d, such as 90s or 720min. A bare number counts in `bare_unit`.
Millis ParseDuration(std::string_view name, std::string_view value, Millis bare_unit = 1);
/// A number of bytes, bare or with a unit such as MB or GiB. Every unit is a power of 1,024.
int64_t ParseSize(std::string_view name, std::string_view value);
/// The one of `choices` that `value` spells, ignoring case.
std::string ParseChoice(std::string_view name, std::string_view value, const std::vector<std::string>& choices);

/// The one of `known` that `name` spells, ignoring case. The error calls it a `kind` and suggests the nearest.
std::string KnownName(std::string_view kind, std::string_view name, const std::vector<std::string>& known);

}  // namespace moulin
