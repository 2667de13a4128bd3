#pragma once

// Files in the warehouse that no commit has made part of a table, such as those of a killed writer.
//
// A running writer's files look the same, but it holds a catalog snapshot until it has committed. So a file is first
// only listed as a suspect among the garbage. When no snapshot from before that is held any more, it is looked for
// again, and deleted only if still nothing reaches it.

#include <optional>
#include <string>
#include <vector>

#include "table/lake/lake.h"

namespace moulin::table {

/// The suspects among the files in a table's folder that were written up to `older_than`, by default the table's
/// `clean-orphan-file.min-existing-time-minutes` ago. What another engine may still commit is left out for a day.
std::vector<std::string> FindOrphans(const Lake& lake, const Table& table, std::optional<Millis> older_than = {});

/// The same among the folders of tables whose creation never committed: all, or those of `namesake`'s name
/// and of its hidden tables'.
std::vector<std::string> FindAbandonedFiles(const Lake& lake, Millis older_than, const Table* namesake = nullptr);

/// Leaves suspects to DeleteGarbage.
void DiscardIfOrphans(const Lake& lake, const std::vector<std::string>& suspects);

/// Those of `urls` that no table reaches now, and that no commit has made garbage.
std::vector<std::string> Unreferenced(const Lake& lake, std::vector<std::string> urls);

}  // namespace moulin::table
