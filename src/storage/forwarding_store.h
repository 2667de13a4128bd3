#pragma once

#include "storage/object_store.h"

namespace moulin::storage {

/// Hands each call to another store, which must outlive it. For a store that changes only a few.
class ForwardingStore : public ObjectStore {
 public:
  explicit ForwardingStore(ObjectStore& store) : store_(store) {}

  std::unique_ptr<ObjectReader> Open(const std::string& url) override { return store_.Open(url); }
  std::unique_ptr<ObjectWriter> Create(const std::string& url) override { return store_.Create(url); }
  void Sync(const std::vector<std::string>& urls) override { store_.Sync(urls); }
  std::optional<ObjectInfo> Stat(const std::string& url) override { return store_.Stat(url); }
  std::vector<ObjectInfo> List(const std::string& folder, bool recursive) override {
    return store_.List(folder, recursive);
  }
  bool IsBeingWritten(const std::string& url) override { return store_.IsBeingWritten(url); }
  void Move(const std::string& from, const std::string& to) override { store_.Move(from, to); }
  void Delete(const std::string& url) override { store_.Delete(url); }
  bool DeleteVersion(const ObjectInfo& object) override { return store_.DeleteVersion(object); }
  void DeleteFolder(const std::string& folder) override { store_.DeleteFolder(folder); }
  HiddenObject CreateHidden(const std::string& url, const std::string& owner, Millis stale_before) override {
    return store_.CreateHidden(url, owner, stale_before);
  }
  Publication Publish(const std::string& url, const std::string& ticket) override {
    return store_.Publish(url, ticket);
  }
  void Release(const std::string& url, const std::string& ticket) override { store_.Release(url, ticket); }
  void Discard(const std::string& url, const std::string& ticket) override { store_.Discard(url, ticket); }

 private:
  ObjectStore& store_;
};

}  // namespace moulin::storage
