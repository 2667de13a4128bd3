#pragma once

#include <filesystem>
#include <string>

namespace moulin {

/// The folder of the running program, with links resolved.
std::filesystem::path ProgramFolder();

/// Libraries look for certificate authorities, time zones and terminal descriptions where they were first installed,
/// which is not there once the program has been packaged. This points them at the system's, or else at the copies
/// beside the program, by setting those of their variables that the user has not. Call it before any thread starts.
void LocateSystemFiles();

/// The value of an environment variable, or "".
std::string FromEnvironment(const char* variable);

}  // namespace moulin
