#pragma once

#include <string>

namespace moulin {

/// All of a small file that the user named, which may be a pipe. Throws InputError if it cannot be read.
std::string ReadTextFile(const std::string& path);

}  // namespace moulin
