#include "optimize/tasks/merge.h"

#include "optimize/tasks/background.h"
#include "table/compaction/rewrite.h"

namespace moulin::optimize {

table::Folded WriteMerge(const table::Lake& lake, table::NewFiles& files, const table::TablePtr& planned,
                         MaintenanceKind kind) {
  if (kind == kFold) return planned->HasPendingChanges() ? WriteFold(lake, files, planned) : table::Folded();
  table::Folded written;
  InBackground([&] { written.base.files = WriteRewrite(lake, files, *planned, table::RewriteKind::kDue); });
  return written;
}

TaskResult CommitMerge(const table::Lake& lake, table::NewFiles& files, const table::Table& planned,
                       MaintenanceKind kind, const table::Folded& written) {
  TaskMetrics done{.files_removed = std::ssize(written.base.files.removed)};
  if (kind == kRewrite) {
    if (done.files_removed == 0) return {kSuperseded};
    CommitRewrite(lake, files, planned, written.base.files);
  } else {
    if (!written.base.watermark || !CommitFold(lake, files, planned, written)) return {kSuperseded};
    done.files_removed = BacklogOf(lake, planned).files;
  }
  for (const iceberg::DataFile& file : AddedFiles(written)) {
    ++done.files_added;
    done.bytes_added += file.size;
  }
  return {.done = done};
}

std::vector<iceberg::DataFile> AddedFiles(const table::Folded& written) {
  std::vector<iceberg::DataFile> files;
  for (const table::FileChanges* changes : {&written.base.files, &written.base.tombstones, &written.binlog}) {
    files.insert(files.end(), changes->added.begin(), changes->added.end());
  }
  return files;
}

}  // namespace moulin::optimize
