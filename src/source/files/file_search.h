#pragma once

// Finding the files that a pipe has yet to load.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connector/pipe.h"
#include "connector/source.h"
#include "load/ledger/ledger.h"
#include "load/ledger/load_problems.h"

namespace moulin::source {

/// Where a run looks for files.
struct Search {
  /// Whether to list the volume. If not, it looks only at `urls`, unless their order matters.
  bool list = true;
  std::set<std::string> urls;
  /// Those that are known to be whole, so that there is no need to wait and see.
  std::set<std::string> whole;
};

inline constexpr std::string_view kOvertaken =
    "files after it have been loaded, and its rows would overwrite theirs; to load it all the same, copy it to a new "
    "name";

/// What a pipe makes of the files that it finds, in one snapshot.
class FileFilter {
 public:
  FileFilter(table::Transaction& transaction, const connector::Pipe& pipe);

  struct Decision {
    load::FileAction action = load::FileAction::kLoad;
    /// Why it is skipped.
    std::string_view reason;
    /// Whether this version of it has failed before.
    bool has_failed = false;
    /// Whether the ledger has no entry for it.
    bool is_new = false;
  };
  /// `has_place` if it is among the WaitingFiles.
  Decision On(const storage::ObjectInfo& file, bool has_place);

  const std::map<std::string, load::LoadProblem>& Problems();

  const load::Copy copy;
  const ObjectId table;
  const volume::Volume volume;
  const std::string conditions;
  const bool in_order;
  /// Whether it waits at a file that fails.
  const bool waits;

 private:
  /// Whether files after one that failed have been loaded.
  bool IsOvertaken(const catalog::LoadRecord& failed);

  catalog::Reader& snapshot_;
  Millis created_at_;
  bool loads_changed_files_;
  load::PrunedFiles pruned_;
  std::optional<std::map<std::string, load::LoadProblem>> problems_;
  /// When a file of the volume was last loaded, and the last by name that was then.
  std::optional<std::pair<Millis, std::string>> last_load_;
};

struct Findings {
  bool listed = false;
  size_t files_seen = 0;
  /// To be loaded, or recorded as skipped.
  std::vector<storage::ObjectInfo> fresh;
  /// The URLs of those among them that have failed as they are.
  std::set<std::string> failed;
  /// Loaded earlier, and still to be purged.
  std::vector<storage::ObjectInfo> loaded;
};

class WaitingFiles;

/// Also has the commit end the problems of files that are gone, and note again those of files that are back.
Findings FindFiles(table::Transaction& transaction, const connector::Pipe& pipe, FileFilter& filter,
                   const WaitingFiles& waiting, const Search& search);

/// Waits, if it is to `settle`, for local files that were written a moment ago. Returns the URLs of those that are
/// still being written, or have changed or gone since they were found.
std::set<std::string> Unfinished(const volume::Volume& volume, const std::vector<storage::ObjectInfo>& files,
                                 const Search& search, bool settle, int threads);

}  // namespace moulin::source
