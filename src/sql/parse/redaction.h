#pragma once

// A statement's secrets are the values that follow a name such as SECRET_KEY or 'sasl.password': after `=` in a
// statement that is no query, and after `,` or `:` in the arguments of read_kafka. The statement need not parse.

#include <string>
#include <string_view>

namespace moulin::sql {

bool HoldsSecrets(std::string_view sql);

/// `sql` with its secrets hidden.
std::string Redacted(std::string_view sql);

/// Whether an error that quotes some of `sql` could show a secret.
bool MayShowSecrets(std::string_view sql);

}  // namespace moulin::sql
