#pragma once

#include <optional>
#include <string>

#include "sql/context/context.h"

namespace moulin::sql {

/// `COMMENT [=] '...'`, or nothing.
std::optional<std::string> TakeComment(Tokens& tokens);

/// A name as SQL, quoted only where it has to be, and without its database if that is the current one.
std::string SqlName(std::string_view name);

std::string SqlName(const Context& context, const catalog::Name& name);

/// `('k' = 'v', ...)`
std::string SqlProperties(const Properties& properties);

}  // namespace moulin::sql
