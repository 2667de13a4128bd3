#pragma once

#include <functional>
#include <map>
#include <string>

#include "table/commit/new_files.h"

namespace moulin::table {

/// Called with a file's URL before the file is touched. It throws to forbid that.
using UrlCheck = std::function<void(const std::string& url)>;

/// The files of an Iceberg table outside the lake, found where they are today: a table that was moved or copied, or
/// that has relative paths, is read from the folder around its metadata file. Throws CorruptError for a file that is
/// missing or that we cannot read.
class ForeignFiles {
 public:
  /// `written` gets the copies.
  ForeignFiles(const Lake& lake, NewFiles& written, const std::string& metadata_location, UrlCheck check);

  const iceberg::TableMetadata& Metadata() const { return metadata_; }

  /// Gives one of the table's snapshots a manifest list and manifests in the base store of `table`, with each file's
  /// present URL and true size, and the totals that follow.
  void CopyManifests(const Table& table, iceberg::Snapshot& snapshot);

 private:
  struct Copied {
    iceberg::ManifestFile manifest;
    std::map<std::string, int64_t> totals;
  };

  std::string Relocated(const std::string& recorded) const;
  /// The same, for a file that will be read.
  std::string Reached(const std::string& recorded) const;
  std::string Read(const std::string& url) const;
  const Copied& CopyManifest(const Table& table, const iceberg::ManifestFile& manifest);
  void FindFiles(Entries& entries);
  /// Position deletes name data files by their paths, so those of a moved table are written anew.
  std::vector<iceberg::DataFile> RelocatedDeletes(const Table& table, const iceberg::DataFile& deletes);

  const Lake& lake_;
  NewFiles& written_;
  UrlCheck check_;
  iceberg::TableMetadata metadata_;
  /// The table's folder, if that is not where its metadata says.
  std::string moved_to_;
  // By path, as snapshots share manifests, and manifests share files.
  std::map<std::string, Copied> manifests_;
  std::map<std::string, int64_t> sizes_;
  std::map<std::string, std::vector<iceberg::DataFile>> deletes_;
};

}  // namespace moulin::table
