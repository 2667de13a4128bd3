#pragma once

#include <memory>
#include <string>
#include <vector>

#include "storage/stores/stores.h"
#include "table/commit/transaction.h"

namespace moulin::volume {

/// A named folder of files, on this machine or in an object store.
struct Volume {
  std::string location;  ///< A URL with no final slash.
  bool recursive = false;
  std::string comment;
  std::string connection;  ///< Empty if it has none.
  // Only OpenVolume sets these: what its connection says now, with its secrets, and where its files are.
  storage::StoreAccess access;
  std::shared_ptr<storage::ObjectStore> store;

  static Volume From(const catalog::ObjectRecord& record);
  /// A file's name within the volume.
  std::string NameOf(const std::string& url) const { return url.substr(location.size() + 1); }
  bool IsLocal() const { return location.starts_with("file:"); }
  /// Opens the version that was listed. Throws UnavailableError if that is no longer there.
  std::unique_ptr<storage::ObjectReader> Open(const storage::ObjectInfo& file) const;
};

/// `volume.location` is as the user gave it. A folder that is not there is made.
void CreateVolume(table::Transaction& transaction, const catalog::Name& name, Volume volume);
/// `volume`, ready for use. Throws UnavailableError if this process lacks a variable that its connection refers to.
Volume OpenVolume(table::Transaction& transaction, Volume volume);
/// The same, by name.
Volume GetVolume(table::Transaction& transaction, const catalog::Name& name);

/// Whether a listing of the volume would give this URL: it is inside, and neither hidden, temporary nor the lake's own.
bool Lists(const table::Lake& lake, const Volume& volume, const std::string& url);

/// Which of a volume's files a COPY takes. At most one is given.
struct FileChoice {
  std::vector<std::string> files;
  std::string subdirectory;
  std::string regexp;

  bool All() const { return files.empty() && subdirectory.empty() && regexp.empty(); }
};

/// The chosen files in name order. Unless they are named one by one, hidden and temporary files are left out.
/// Throws InputError if a named file is missing or outside the volume.
std::vector<storage::ObjectInfo> ListFiles(const table::Lake& lake, const Volume& volume,
                                           const FileChoice& choice = {});

}  // namespace moulin::volume
