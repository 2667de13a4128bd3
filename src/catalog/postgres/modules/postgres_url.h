#pragma once

#include <string>

namespace moulin::catalog {

/// A libpq URL without its secrets. Throws InputError, which does not quote it, if it is malformed.
std::string ShownUrl(const std::string& url);

}  // namespace moulin::catalog
