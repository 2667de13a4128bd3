#include "connector/run_summary.h"

#include "common/text/text.h"

namespace moulin::pipe {

std::string PassSummary(const std::vector<FileOutcome>& outcomes) {
  int64_t files = 0;
  int64_t rows = 0;
  for (const FileOutcome& outcome : outcomes) {
    // The outcome of reading a stream names no file.
    files += outcome.status == kLoaded && !outcome.file.url.empty() ? 1 : 0;
    rows += outcome.rows_loaded;
  }
  return Counted(rows, "row") + (files > 0 ? " from " + Counted(files, "file") : "");
}

}  // namespace moulin::pipe
