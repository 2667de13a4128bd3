#pragma once

#include <map>

#include "promises/fake_disk.h"
#include "promises/simulated_catalog.h"
#include "support/gated_backend.h"
#include "support/test_lake.h"

namespace moulin::testing {

/// Whether MOULIN_SWEEP=all asks for every point of the fault sweep and of the races, and not a share of them.
bool SweepsAll();

/// All that a lake's processes share: a real catalog, a fake disk and a clock. It can be put back as it was.
class World {
 public:
  struct Saved;

  std::string LakeFolder() const { return folder_.Path("lake"); }
  std::unique_ptr<catalog::Backend> OpenCatalog() const { return catalog_->Open(); }
  /// The statement that makes a volume of this name.
  std::string CreateVolume(const std::string& name) const;
  /// Puts a file in a volume, as `volume/name`.
  void Put(const std::string& path, const std::string& text);
  int64_t FilesEndingIn(const std::string& ending) const;

  std::shared_ptr<const Saved> Save() const;
  /// No transaction may be open.
  void Restore(const Saved& saved);

  MovableClock clock;
  FakeDisk disk;

 private:
  TempFolder folder_;
  std::unique_ptr<SimulatedCatalog> catalog_ = SimulatedCatalog::Make(LakeFolder());
};

/// By what was asked: the rows of each table, of each retained version and of each stream, and each table's ledger.
using Answers = std::map<std::string, std::string>;

/// Names the first answer that differs. Empty if none does.
std::string Difference(const Answers& found, const Answers& expected);

/// A process of a World, with its own cache, locks and leases.
class Process {
 public:
  explicit Process(World& world, int threads = 1);

  const table::Lake& Lake() const { return lake_.Get(); }

  /// The rows of all its statements, with spaces between them. A failure ends any transaction.
  std::string Sql(const std::string& script);
  /// Throws CorruptError unless every table is sound and every stream can be read. Reading a stream folds its table.
  Answers Ask();
  /// Forgets all that it has cached.
  void Restart();

  Gate gate;
  FakeStore store;
  GatedBackend backend;

 private:
  table::OpenedLake lake_;
  sql::Session session_;
};

}  // namespace moulin::testing
