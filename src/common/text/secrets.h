#pragma once

#include <string>
#include <string_view>

namespace moulin {

/// What stands in for a secret wherever one would be shown.
inline constexpr std::string_view kHiddenSecret = "******";

/// Whether a setting of this name, such as SECRET_KEY or sasl.password, holds a credential.
bool IsSecretName(std::string_view name);

/// Whether `value` is `${NAME}` or `${env:NAME}`, which stand for an environment variable.
bool IsReference(std::string_view value);

/// `value`, or that of the variable that it refers to. Throws UnavailableError if this process lacks the variable.
std::string Dereferenced(std::string_view setting, const std::string& value);

/// A setting's value as it may be shown. A reference gives nothing away, so it stays.
std::string Masked(std::string_view setting, const std::string& value);

/// Text that was not understood, as it may be shown: of a URL that may hold a password, only the scheme.
std::string WithoutLogin(const std::string& text);

}  // namespace moulin
