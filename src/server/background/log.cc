#include "server/background/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "common/text/text.h"

namespace moulin::server {

void Log(Severity severity, const std::string& message) {
  static auto logger = [] {
    spdlog::logger made("moulin", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  const std::string line = OnOneLine(message);
  logger.log(kLevels.at(static_cast<size_t>(severity)), spdlog::string_view_t(line));
}

}  // namespace moulin::server
