#pragma once

#include "common/text/properties.h"

namespace moulin::kafka {

/// A connection's settings under librdkafka's names. Throws InputError for any that are unknown or cannot work.
Properties CheckKafkaSettings(const Properties& given);

inline constexpr std::string_view kBrokers = "bootstrap.servers";
inline constexpr std::string_view kGroup = "group.id";
inline constexpr std::string_view kOffsetReset = "auto.offset.reset";

/// What a client is made with: settings that CheckKafkaSettings gave, with their references to the environment
/// resolved, and without those that Moulin acts on itself.
Properties ClientSettings(const Properties& checked);

}  // namespace moulin::kafka
