#include "promises/fake_disk.h"

#include "common/error.h"
#include "common/ids.h"

namespace moulin::testing {
namespace {

using storage::ObjectInfo;

std::string_view FolderOf(std::string_view url) { return url.substr(0, url.rfind('/')); }

}  // namespace

void FakeDisk::Put(const std::string& url, const std::string& bytes, Millis now) {
  files[url] = {std::make_shared<std::string>(bytes), now, NewUuid(), true};
}

void FakeDisk::CutPower(std::mt19937& random) {
  // One fate for all, as the files' names are random and would decide which got which.
  const auto fate = random() % 3;
  if (fate == 0) std::erase_if(files, [](const auto& entry) { return !entry.second.synced; });
  for (auto& [url, file] : files) {
    if (std::exchange(file.synced, true)) continue;
    const size_t size = file.bytes->size();
    file.bytes = std::make_shared<std::string>(fate == 1 ? file.bytes->substr(0, size / 2) : std::string(size, '\0'));
  }
  if (random() % 2 == 0) files.merge(deleted);
  deleted.clear();
}

class FakeStore::Reader final : public storage::ObjectReader {
 public:
  Reader(FakeStore& store, ObjectInfo info)
      : store_(store), info_(std::move(info)), bytes_(store.disk_.files.at(info_.url).bytes) {}

  const ObjectInfo& Info() const override { return info_; }
  size_t ReadAt(int64_t offset, std::span<char> buffer) override {
    return store_.Pass("read", info_.url,
                       [&] { return bytes_->copy(buffer.data(), buffer.size(), std::min(offset, info_.size)); });
  }

 private:
  FakeStore& store_;
  ObjectInfo info_;
  std::shared_ptr<const std::string> bytes_;
};

class FakeStore::Writer final : public storage::ObjectWriter {
 public:
  Writer(FakeStore& store, std::string url) : store_(store), url_(std::move(url)) {}

  // Half of what is written is there before Finish, so that a file without it is torn.
  void Append(std::string_view bytes) override {
    store_.Pass("append", url_, [&] { Show(written_.append(bytes).size() / 2); });
  }
  void Finish() override {
    store_.Pass("finish", url_, [&] { Show(written_.size()); });
  }

 private:
  void Show(size_t size) {
    const auto file = store_.disk_.files.find(url_);
    if (file == store_.disk_.files.end()) return;
    file->second = {std::make_shared<std::string>(written_, 0, size), store_.clock_.Now(), NewUuid()};
  }

  FakeStore& store_;
  std::string url_;
  std::string written_;
};

std::optional<ObjectInfo> FakeStore::Find(const std::string& url) const {
  const auto found = disk_.files.find(url);
  if (found == disk_.files.end()) return std::nullopt;
  const FakeDisk::File& file = found->second;
  return ObjectInfo{url, std::ssize(*file.bytes), file.modified, file.version};
}

void FakeStore::Unlink(const std::string& url) {
  if (auto file = disk_.files.extract(url); file && file.mapped().synced) disk_.deleted.insert(std::move(file));
}

void FakeStore::SyncFolderOf(const std::string& url) {
  std::erase_if(disk_.deleted, [&](const auto& entry) { return FolderOf(entry.first) == FolderOf(url); });
}

std::unique_ptr<storage::ObjectReader> FakeStore::Open(const std::string& url) {
  return Pass("open", url, [&] {
    const auto info = Find(url);
    return info ? std::make_unique<Reader>(*this, *info) : nullptr;
  });
}

std::unique_ptr<storage::ObjectWriter> FakeStore::Create(const std::string& url) {
  return Pass("create", url, [&] {
    if (!disk_.files.try_emplace(url, std::make_shared<std::string>(), clock_.Now(), NewUuid()).second) {
      throw UnavailableError("cannot create {}: it exists", url);
    }
    return std::make_unique<Writer>(*this, url);
  });
}

void FakeStore::Sync(const std::vector<std::string>& urls) {
  if (urls.empty()) return;
  Pass("sync", urls.front(), [&] {
    for (const std::string& url : urls) {
      if (!Find(url)) throw UnavailableError("cannot sync {}: there is no such file", url);
      disk_.files.at(url).synced = true;
      SyncFolderOf(url);
    }
  });
}

std::optional<ObjectInfo> FakeStore::Stat(const std::string& url) {
  return Pass("stat", url, [&] { return Find(url); });
}

std::vector<ObjectInfo> FakeStore::List(const std::string& folder, bool recursive) {
  return Pass("list", folder, [&] {
    std::vector<ObjectInfo> found;
    for (const auto& [url, file] : disk_.files) {
      if (recursive ? url.starts_with(folder + "/") : FolderOf(url) == folder) found.push_back(*Find(url));
    }
    return found;
  });
}

void FakeStore::Move(const std::string& from, const std::string& to) {
  Pass("move", from, [&] {
    if (!Find(from) || Find(to)) throw UnavailableError("cannot move {} to {}", from, to);
    disk_.files[to] = disk_.files.extract(from).mapped();
    SyncFolderOf(to);
  });
}

void FakeStore::Delete(const std::string& url) {
  Pass("delete", url, [&] { Unlink(url); });
}

bool FakeStore::DeleteVersion(const ObjectInfo& object) {
  return Pass("purge", object.url, [&] {
    if (Find(object.url).value_or(object).version != object.version) return false;
    Unlink(object.url);
    return true;
  });
}

void FakeStore::DeleteFolder(const std::string& folder) {
  const std::string prefix = folder.ends_with('/') ? folder : folder + "/";
  Pass("delete folder", folder, [&] {
    for (auto* files : {&disk_.files, &disk_.deleted}) {
      std::erase_if(*files, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    }
  });
}

}  // namespace moulin::testing
