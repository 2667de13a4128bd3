#include "catalog/sql_name.h"

#include <algorithm>
#include <cctype>

#include "common/text/text.h"

namespace moulin::catalog {
namespace {

std::string Part(const std::string& name) {
  const bool plain = !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
                     std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  return plain ? name : QuoteName(name);
}

}  // namespace

std::string AsSql(const Name& name) { return (name.db.empty() ? "" : Part(name.db) + ".") + Part(name.name); }

}  // namespace moulin::catalog
