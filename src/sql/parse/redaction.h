#pragma once

// A statement's secrets are the values that follow a name such as SECRET_KEY or 'sasl.password': after `=` in a
// statement that is no query, and after `,` or `:` in the arguments of read_kafka. The statement need not parse.

#include <string>
#include <string_view>

namespace moulin::sql {

bool HoldsSecrets(std::string_view sql);

/// `sql` with its secrets hidden.
std::string Redacted(std::string_view sql);

/// Hides what looks like a password in a URL or a connection string, wherever that is. It may be mere data, so this
/// is only for text that is shown and never run.
std::string WithPasswordsHidden(std::string_view text);

/// Whether some statement of a script is an ERASE, whose constants must be kept nowhere. It need not parse.
bool HasErasure(std::string_view sql);
/// With `?` in the place of each string and number, and without comments.
std::string WithoutConstants(std::string_view sql);

/// The start of a text, as histories and listings show it, with those hidden.
std::string Abridged(std::string_view whole);
/// How much of a statement AbridgedStatement looks at. A secret that begins in what is shown may end after it.
inline constexpr size_t kStatementHeadBytes = 64 << 10;
/// The same for a statement, with its secrets hidden. An ERASE is cut at its WHERE.
std::string AbridgedStatement(std::string_view sql);

/// Whether an error that quotes some of `sql` could show a secret.
bool MayShowSecrets(std::string_view sql);

}  // namespace moulin::sql
