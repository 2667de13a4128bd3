#include "common/os/module.h"

#include <dlfcn.h>

#include "common/error.h"
#include "common/os/installation.h"

namespace moulin {

void* ModuleSymbol(const std::string& name, const char* symbol) {
  const auto path = ProgramFolder() / ("libmoulin_" + name + ".so");
  void* module = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* address = module == nullptr ? nullptr : dlsym(module, symbol);
  if (address != nullptr) return address;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one message for each thread.
  throw UnavailableError("a part of the program cannot be loaded, and must lie beside it: {}", dlerror());
}

}  // namespace moulin
