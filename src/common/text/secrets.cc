#include "common/text/secrets.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin {
namespace {

/// Empty unless `value` is a reference.
std::string_view VariableOf(std::string_view value) {
  if (!value.starts_with("${") || !value.ends_with('}')) return {};
  value = value.substr(2, value.size() - 3);
  if (value.starts_with("env:")) value.remove_prefix(4);
  const bool is_name = std::ranges::all_of(value, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  return is_name ? value : std::string_view();
}

}  // namespace

bool IsSecretName(std::string_view name) {
  std::string letters = Lower(name);
  std::erase_if(letters, [](char c) { return c == '_' || c == '.' || c == '-'; });
  // ACCESS_KEY is the id for some services and the secret for others, so ids are hidden too.
  static constexpr auto kParts = std::to_array<std::string_view>(
      {"secret", "password", "passphrase", "accesskey", "accessid", "externalid", "jaas", "keypem", "privatekey"});
  return letters.ends_with("token") ||
         std::ranges::any_of(kParts, [&](std::string_view part) { return letters.find(part) != std::string::npos; });
}

bool IsReference(std::string_view value) { return !VariableOf(value).empty(); }

std::string Dereferenced(std::string_view setting, const std::string& value) {
  const std::string variable(VariableOf(value));
  if (variable.empty()) return value;
  if (const char* found = std::getenv(variable.c_str())) return found;
  throw UnavailableError("{} refers to the environment variable {}; set it where Moulin runs", setting, variable);
}

std::string Masked(std::string_view setting, const std::string& value) {
  return IsSecretName(setting) && !IsReference(value) ? std::string(kHiddenSecret) : value;
}

std::string WithoutLogin(const std::string& text) {
  const size_t scheme = text.find("://");
  const bool plain = scheme == std::string::npos || text.find_first_of("@?", scheme) == std::string::npos;
  return plain ? text : text.substr(0, scheme) + "://" + std::string(kHiddenSecret);
}

}  // namespace moulin
