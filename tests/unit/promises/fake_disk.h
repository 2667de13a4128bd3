#pragma once

#include <map>
#include <random>

#include "storage/object_store.h"
#include "support/gate.h"

namespace moulin::testing {

/// Files in memory, which keep no more through a power cut than a file system promises to.
struct FakeDisk {
  struct File {
    std::shared_ptr<const std::string> bytes;
    Millis modified = 0;
    std::string version;
    bool synced = false;
  };

  /// Adds a file that is whole and durable.
  void Put(const std::string& url, const std::string& bytes, Millis now);
  /// Each file that was not synced is lost, cut short or zeroed, and each that was deleted since its folder was last
  /// synced may be back.
  void CutPower(std::mt19937& random);

  std::map<std::string, File> files;
  std::map<std::string, File> deleted;
};

/// One process's way to a FakeDisk, through its gate. Processes that share a disk run one at a time.
class FakeStore final : public storage::ObjectStore {
 public:
  FakeStore(FakeDisk& disk, const Clock& clock, Gate& gate) : disk_(disk), clock_(clock), gate_(gate) {}

  std::unique_ptr<storage::ObjectReader> Open(const std::string& url) override;
  std::unique_ptr<storage::ObjectWriter> Create(const std::string& url) override;
  void Sync(const std::vector<std::string>& urls) override;
  std::optional<storage::ObjectInfo> Stat(const std::string& url) override;
  std::vector<storage::ObjectInfo> List(const std::string& folder, bool recursive) override;
  bool IsBeingWritten(const std::string& /*url*/) override { return false; }
  void Move(const std::string& from, const std::string& to) override;
  void Delete(const std::string& url) override;
  bool DeleteVersion(const storage::ObjectInfo& object) override;
  void DeleteFolder(const std::string& folder) override;

 private:
  class Reader;
  class Writer;

  template <typename Work>
  auto Pass(std::string_view call, const std::string& url, const Work& work) {
    return gate_.Pass({Side::kStore, call, url}, work);
  }

  std::optional<storage::ObjectInfo> Find(const std::string& url) const;
  void Unlink(const std::string& url);
  void SyncFolderOf(const std::string& url);

  FakeDisk& disk_;
  const Clock& clock_;
  Gate& gate_;
};

}  // namespace moulin::testing
