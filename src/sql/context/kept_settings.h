#pragma once

// The settings that bear on what a query means. A statement that is stored runs with those of its creator.

#include "sql/context/context.h"

namespace moulin::sql {

/// Those that differ from their defaults.
Properties SettingsToKeep(Context& context);

/// It has no fixed default, so it is always kept.
std::string TimeZoneOf(Context& context);

/// Gives the session these, and the defaults for the rest, whatever another session has set for the whole process.
void RestoreSettings(Context& context, const Properties& kept, const std::string& time_zone);

}  // namespace moulin::sql
