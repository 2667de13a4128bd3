#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "columnar/engine/engine.h"
#include "common/clock.h"
#include "iceberg/manifest.h"
#include "table/lake/table.h"

namespace moulin::table {

class Lake;
class Reporter;
class SmallCommits;

using Manifests = std::vector<iceberg::ManifestFile>;
using Entries = std::vector<iceberg::ManifestEntry>;

/// What the program does once a commit has landed. Either may be null, and is called on any thread.
struct CommitHooks {
  /// For each table whose files got rows, or that was purged.
  std::function<void(const Lake& lake, ObjectId table)> maintain;
  /// Of a failure in any step after the commit, which its caller must not take for the commit's.
  std::function<void(const std::string& message)> warn;
};

struct LakePlaces {
  /// Where the warehouse is now. The tables' metadata names where it was first.
  std::string warehouse;
  /// The URLs of the lake's own files start with one of these.
  std::vector<std::string> own_prefixes;
};

/// An open lake: its catalog, its files and the clock, with metadata read through the engine's cache. It holds no
/// state of its own. Safe on any thread.
class Lake {
 public:
  Lake(catalog::Catalog& catalog, columnar::Engine& engine, const Clock& clock, Reporter& reporter,
       SmallCommits& small_commits, const CommitHooks& hooks, LakePlaces places)
      : catalog_(catalog),
        engine_(engine),
        clock_(clock),
        reporter_(reporter),
        small_commits_(small_commits),
        hooks_(hooks),
        places_(std::move(places)) {}

  catalog::Catalog& Catalog() const { return catalog_; }
  columnar::Engine& Engine() const { return engine_; }
  storage::ObjectStore& Files() const { return engine_.Store(); }
  Reporter& Reports() const { return reporter_; }
  SmallCommits& Small() const { return small_commits_; }
  const CommitHooks& Hooks() const { return hooks_; }
  /// What things are dated by. Whatever destroys asks Ago or Time instead, as the clock may have jumped.
  Millis Now() const { return clock_.Now(); }
  /// What the lake has dated up to this time is surely `age` old.
  Millis Ago(Millis age) const {
    const catalog::LakeTime time = Time();
    return time.Surely(time.Now() - age);
  }
  catalog::LakeTime Time() const { return catalog_.GetClock().Time(); }

  /// The same lake, worked on by another engine.
  Lake On(columnar::Engine& engine) const {
    return Lake(catalog_, engine, clock_, reporter_, small_commits_, hooks_, places_).As(role_);
  }
  /// The same lake, where what is created belongs to a user or a role.
  Lake As(ObjectId role) const {
    Lake lake = *this;
    lake.role_ = role;
    return lake;
  }
  /// Zero for `admin`.
  ObjectId Role() const { return role_; }

  /// Where the warehouse is now, which for a lake that was moved is not where the metadata says.
  const std::string& WarehouseNow() const { return places_.warehouse; }
  /// Whether a file is part of the lake itself, and so is never loaded or purged.
  bool Owns(const std::string& url) const;
  /// Throws InputError if the paths in the metadata lead to another copy of the lake, among whose files a program that
  /// follows them would write and delete.
  void CheckPathsLeadNowhereElse() const;

  /// A table with no rows, in memory only.
  Table NewTable(const catalog::Name& name, const Definition& definition, ObjectId id = ObjectId(NewRandomId())) const;

  /// Throws CorruptError if the record or the metadata is damaged.
  TablePtr Load(const catalog::TableRecord& record) const;
  /// Throws InputError if the table has been dropped.
  TablePtr Load(catalog::Reader& snapshot, ObjectId id) const;

  /// An empty `path` has no manifests.
  std::shared_ptr<const Manifests> ReadManifestList(const std::string& path) const;
  std::shared_ptr<const Entries> ReadManifest(const iceberg::ManifestFile& manifest) const;
  /// Brings those that were written after `after_sequence` into the cache, side by side, if they are in a bucket.
  void FetchManifests(const Manifests& manifests, int64_t after_sequence) const;

  /// Held to encode and commit.
  std::unique_ptr<catalog::Lease> TakeWriteLock(ObjectId table) const;
  /// Held for all of a fold or rewrite, so that two do not do the same work. Taken before the write lock.
  std::unique_ptr<catalog::Lease> TakeMaintenanceLock(ObjectId table, bool wait = true) const;

 private:
  MetadataPtr ReadMetadata(const std::string& path) const;

  catalog::Catalog& catalog_;
  columnar::Engine& engine_;
  const Clock& clock_;
  Reporter& reporter_;
  SmallCommits& small_commits_;
  const CommitHooks& hooks_;
  LakePlaces places_;
  ObjectId role_;
};

/// What a decoded metadata file is counted as in the cache.
int64_t DecodedBytes(const Entries& entries);
int64_t DecodedBytes(const Manifests& manifests);
int64_t DecodedBytes(const iceberg::TableMetadata& metadata);

}  // namespace moulin::table
