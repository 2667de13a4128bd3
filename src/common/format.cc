#include "common/format.h"

namespace moulin {

std::string FormattedFrom(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

}  // namespace moulin
