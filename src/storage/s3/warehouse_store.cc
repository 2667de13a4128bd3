#include "storage/s3/warehouse_store.h"

#include "common/error.h"
#include "common/scope_exit.h"
#include "common/threads/cancellation.h"
#include "storage/url.h"

namespace moulin::storage {
namespace {

int64_t CachedBytes(const OpenedObject& object) {
  return 200 + (2 * std::ssize(object.info.url)) + std::ssize(object.head);
}

/// Iceberg's metadata is cached once it has been decoded.
bool IsWorthCaching(const std::string& url) { return url.ends_with(".parquet"); }

}  // namespace

class WarehouseStore::Writer final : public ObjectWriter {
 public:
  Writer(WarehouseStore& store, const std::string& url)
      : store_(store), out_(store.bucket_.Create(url)), written_{.info = {.url = url}} {}

  void Append(std::string_view bytes) override {
    out_->Append(bytes);
    written_.info.size += std::ssize(bytes);
    if (IsKept()) written_.head += bytes;
  }

  void Finish() override {
    const std::string url = written_.info.url;
    store_.StartUpload(url, std::move(out_));
    if (!IsKept()) return;
    // It needs no version, as no read of it goes to the bucket.
    const int64_t bytes = CachedBytes(written_);
    store_.opened_.Put<OpenedObject>(url, std::make_shared<OpenedObject>(std::move(written_)), bytes);
  }

 private:
  bool IsKept() const { return written_.info.size <= BucketStore::kHeadBytes && IsWorthCaching(written_.info.url); }

  WarehouseStore& store_;
  std::unique_ptr<ObjectWriter> out_;
  OpenedObject written_;
};

WarehouseStore::WarehouseStore(const std::string& warehouse, ObjectStore& local, int64_t cache_bytes)
    : prefix_(warehouse + "/"),
      local_(local),
      bucket_(CloudSettings::From(BucketLocation::Parse(warehouse).scheme, {})),
      opened_(cache_bytes) {}

std::unique_ptr<ObjectReader> WarehouseStore::Open(const std::string& url) {
  if (!Holds(url)) return local_.Open(url);
  if (auto cached = opened_.Get<OpenedObject>(url)) return bucket_.ReaderOf(std::move(cached));
  AwaitUpload(url);
  auto object = bucket_.Fetch(url);
  if (object && IsWorthCaching(url)) opened_.Put<OpenedObject>(url, object, CachedBytes(*object));
  return bucket_.ReaderOf(std::move(object));
}

std::unique_ptr<ObjectWriter> WarehouseStore::Create(const std::string& url) {
  return Holds(url) ? std::make_unique<Writer>(*this, url) : local_.Create(url);
}

void WarehouseStore::StartUpload(const std::string& url, std::unique_ptr<ObjectWriter> writer) {
  while (!free_uploads_.try_acquire_for(std::chrono::milliseconds(50))) CheckCancelled();
  const auto upload = [this](std::unique_ptr<ObjectWriter> out) {
    const ScopeExit release([this] { free_uploads_.release(); });
    try {
      out->Finish();
      failing_ = false;
    } catch (...) {
      failing_ = true;
      throw;
    }
  };
  // In an outage the writer waits, and so fails at its first file instead of after its last.
  if (failing_) return upload(std::move(writer));
  std::shared_future<void> started = std::async(std::launch::async, CancelledWithCaller(upload), std::move(writer));
  const std::scoped_lock lock(mutex_);
  uploads_[url] = std::move(started);
}

void WarehouseStore::AwaitUpload(const std::string& url) {
  std::unique_lock lock(mutex_);
  const auto found = uploads_.find(url);
  if (found == uploads_.end()) return;
  const std::shared_future<void> upload = found->second;
  lock.unlock();
  upload.get();
}

void WarehouseStore::ForgetUpload(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  uploads_.erase(url);
}

void WarehouseStore::Sync(const std::vector<std::string>& urls) {
  std::vector<std::string> local;
  for (const std::string& url : urls) {
    if (!Holds(url)) local.push_back(url);
    AwaitUpload(url);
    ForgetUpload(url);
  }
  local_.Sync(local);
}

std::optional<ObjectInfo> WarehouseStore::Stat(const std::string& url) {
  AwaitUpload(url);
  return StoreOf(url).Stat(url);
}

std::vector<ObjectInfo> WarehouseStore::List(const std::string& folder, bool recursive) {
  return StoreOf(folder).List(folder, recursive);
}

void WarehouseStore::Delete(const std::string& url) {
  try {
    AwaitUpload(url);
  } catch (const Error&) {
    // It may have arrived all the same.
  }
  ForgetUpload(url);
  opened_.Erase<OpenedObject>(url);
  StoreOf(url).Delete(url);
}

}  // namespace moulin::storage
