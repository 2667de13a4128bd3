#pragma once

#include <string>

namespace moulin {

/// The address of `symbol` in the module libmoulin_NAME.so, which lies beside the program and stays loaded from the
/// first call on. Safe on any thread. Throws UnavailableError if the module cannot be loaded.
void* ModuleSymbol(const std::string& name, const char* symbol);

}  // namespace moulin
