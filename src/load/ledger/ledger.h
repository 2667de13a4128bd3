#pragma once

#include <optional>
#include <vector>

#include "load/copy.h"

namespace moulin::load {

/// What a pipe does with a file that it finds.
enum class FileAction : uint8_t {
  kLoad,
  kAlreadyLoaded,
  /// Another version was loaded under its name, which is to be recorded.
  kSkip,
  /// This version has been recorded as failed or skipped.
  kLeave,
};

FileAction ActionFor(const storage::ObjectInfo& file, const catalog::LoadRecord* recorded, bool load_changed_files);

/// Has the commit write the outcomes to the table's ledger, with its rows, and note their problems. A pipe gives its
/// Conditions, and its commit conflicts when another has recorded one of the files since the transaction's snapshot.
void RecordLoads(table::Transaction& transaction, const Copy& copy, const std::vector<LoadOutcome>& outcomes,
                 const std::optional<std::string>& conditions);

/// Makes a problem of a file that failed or was skipped.
void NoteProblem(catalog::Writer& writer, ObjectId table, const catalog::LoadRecord& record,
                 const std::string& conditions);

/// Gives up the file as it was last met, and its rejected rows. False if it had no problem.
bool Dismiss(catalog::Writer& writer, ObjectId table, const std::string& url, Millis now);
/// The same for all input of the table, but for the places at which pipes wait.
void DismissAll(catalog::Writer& writer, ObjectId table, const std::set<std::string>& waited_at, Millis now);

/// Knows the loaded files whose entries have been pruned, by a few bytes each. A file that seemed to be gone may only
/// have been out of reach. For one thread.
class PrunedFiles {
 public:
  PrunedFiles(catalog::Reader& snapshot, ObjectId table) : snapshot_(snapshot), table_(table) {}

  bool Has(const storage::ObjectInfo& file);

 private:
  catalog::Reader& snapshot_;
  ObjectId table_;
  /// All were loaded before this time.
  std::optional<Millis> before_;
  std::map<std::string, std::set<std::string>> shards_;
};

std::vector<storage::ObjectInfo> LoadedFiles(const std::vector<LoadOutcome>& outcomes);

/// How many threads are worth having wait for a volume's store.
int RequestsAtOnce(const volume::Volume& volume);

/// Deletes files whose load has been committed, unless they have changed. A failure is noted in the ledger.
void Purge(const table::Lake& lake, ObjectId table, const volume::Volume& volume,
           const std::vector<storage::ObjectInfo>& files);

/// Prunes entries that are older than kHistoryAge, have no problem, and whose files seem to be gone.
void PruneLedger(const table::Lake& lake, ObjectId table);

}  // namespace moulin::load
