#include "common/text/name_pattern.h"

#include "common/error.h"
#include "common/os/module.h"

namespace moulin {

NamePattern CompileNamePattern(std::string_view option, const std::string& pattern) {
  constexpr size_t kLongest = 1000;
  if (pattern.size() > kLongest) throw InputError("{} has at most {} characters", option, kLongest);
  NamePattern compiled;
  reinterpret_cast<decltype(&MoulinCompileNamePattern)>(ModuleSymbol("regex", "MoulinCompileNamePattern"))(
      option, pattern, compiled);
  return compiled;
}

}  // namespace moulin
