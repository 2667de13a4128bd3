// DuckDB's allocator, jemalloc, keeps the addresses of the memory that it gives back. That is faster, but `ulimit -d`
// and `ulimit -v` count those addresses as used. So under such a limit it is told to give them back too, and large
// blocks at once.

#include <sys/resource.h>

extern "C" {
/// jemalloc's name for options that come after all others. The program's definition takes the place of the library's.
const char* duckdb_je_malloc_conf_2_conf_harder = nullptr;
}

namespace moulin::cli {
namespace {

[[clang::disable_sanitizer_instrumentation]] void SuitAllocatorToLimits(int /*argc*/, char** /*argv*/, char** /*env*/) {
  rlimit data{};
  rlimit addresses{};
  getrlimit(RLIMIT_DATA, &data);
  getrlimit(RLIMIT_AS, &addresses);
  if (data.rlim_cur == RLIM_INFINITY && addresses.rlim_cur == RLIM_INFINITY) return;
  duckdb_je_malloc_conf_2_conf_harder = "retain:false,oversize_threshold:8388608";
}

/// It reads its options as its library loads, and only this section runs before that.
[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kBeforeLibraries = SuitAllocatorToLimits;

}  // namespace
}  // namespace moulin::cli
