#include "catalog/postgres/modules/postgres_url.h"

#include <libpq-fe.h>

#include <memory>

#include "common/error.h"
#include "common/text/secrets.h"
#include "common/text/text.h"

namespace moulin::catalog {
namespace {

bool Parses(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfoParse(url.c_str(), nullptr),
                                                                             PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    const bool port = std::string_view(option->keyword) == "port" && option->val != nullptr;
    if (port && std::string_view(option->val).find_first_not_of("0123456789,") != std::string_view::npos) return false;
  }
  return options != nullptr;
}

}  // namespace

std::string ShownUrl(const std::string& url) {
  const size_t start = url.find("://") + 3;
  const size_t at = url.find('@');
  // Given a stray @, / or ? in a password, libpq takes a part of it for a host or a database, and names that in errors.
  const bool ambiguous = at != std::string::npos && (at != url.rfind('@') || url.find_first_of("/?", start) < at);
  if (ambiguous || !Parses(url)) {
    throw InputError(
        "the PostgreSQL URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with names "
        "that libpq knows; inside a part, write @ as %40, / as %2F, ? as %3F and % as %25");
  }
  const size_t query = url.find('?');
  std::string shown = url.substr(0, query);
  if (const size_t colon = url.find(':', start); at != std::string::npos && colon < at) shown.erase(colon, at - colon);
  if (query == std::string::npos) return shown;
  std::vector<std::string> parameters = Split(url.substr(query + 1), '&');
  std::erase_if(parameters, [](const std::string& parameter) {
    const std::string name = parameter.substr(0, parameter.find('='));
    return IsSecretName(name) || name.ends_with("_key") || name.find('%') != std::string::npos;
  });
  return parameters.empty() ? shown : shown + "?" + Join(parameters, "&");
}

}  // namespace moulin::catalog
