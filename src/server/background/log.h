#pragma once

#include <cstdint>
#include <string>

namespace moulin::server {

enum class Severity : uint8_t { kInfo, kWarning, kError };

/// Writes one line to standard error. Control characters, as a file's name may have, are escaped. Safe on any thread.
void Log(Severity severity, const std::string& message);

}  // namespace moulin::server
