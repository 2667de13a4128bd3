#include "connector/run_summary.h"

#include "common/text/text.h"

namespace moulin::connector {

std::string RunSummary(const std::vector<load::LoadOutcome>& outcomes) {
  int64_t files = 0;
  int64_t rows = 0;
  for (const load::LoadOutcome& outcome : outcomes) {
    // The outcome of reading a stream names no file.
    files += outcome.status == load::kLoaded && !outcome.file.url.empty() ? 1 : 0;
    rows += outcome.rows_loaded;
  }
  return Counted(rows, "row") + (files > 0 ? " from " + Counted(files, "file") : "");
}

}  // namespace moulin::connector
