#pragma once

#include "common/text/properties.h"

namespace moulin::kafka {

/// A connection's settings under librdkafka's names. Throws InputError for any that are unknown or cannot work.
Properties CheckKafkaSettings(const Properties& given);

inline constexpr std::string_view kBrokers = "bootstrap.servers";
inline constexpr std::string_view kGroup = "group.id";
inline constexpr std::string_view kOffsetReset = "auto.offset.reset";
inline constexpr std::string_view kRegistryPrefix = "schema.registry.";
inline constexpr std::string_view kRegistryUrl = "schema.registry.url";
inline constexpr std::string_view kRegistryUser = "schema.registry.user";
inline constexpr std::string_view kRegistryPassword = "schema.registry.password";
inline constexpr std::string_view kRegistryCertificates = "schema.registry.ssl.ca.location";

/// Those of the schema registry, with their references to the environment resolved.
Properties RegistrySettings(const Properties& checked);

/// False for a setting that Moulin acts on itself.
bool IsForClient(std::string_view name);

/// What a client is made with: settings that CheckKafkaSettings gave, with their references to the environment
/// resolved, and without those that are not for it.
Properties ClientSettings(const Properties& checked);

}  // namespace moulin::kafka
