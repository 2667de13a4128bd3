#pragma once

// Folds and rewrites, in the two halves that let another process write their files.

#include <string>

#include "optimize/tasks/task.h"
#include "table/commit/fold.h"

namespace moulin::optimize {

/// Needs no catalog. A rewrite fills only the base store's files.
table::Folded WriteMerge(const table::Lake& lake, table::NewFiles& files, const table::TablePtr& planned,
                         MaintenanceKind kind);

/// The caller has held a snapshot of the catalog since it read `planned`.
TaskResult CommitMerge(const table::Lake& lake, table::NewFiles& files, const table::Table& planned,
                       MaintenanceKind kind, const table::Folded& written);

std::vector<iceberg::DataFile> AddedFiles(const table::Folded& written);

}  // namespace moulin::optimize
