#pragma once

// PostgreSQL's binary `numeric`: digits in base 10,000, with a weight, a sign and a scale.

#include <string>
#include <string_view>

namespace moulin::server::postgres {

/// `decimal` is like "-12.50".
void PutNumeric(std::string& out, std::string_view decimal);
/// The reverse, which may also give "NaN" or an infinity. Throws InputError.
std::string NumericAsText(std::string_view bytes);

}  // namespace moulin::server::postgres
