#include "storage/object_store.h"

#include <algorithm>

#include "common/error.h"
#include "common/ids.h"
#include "storage/checksums.h"

namespace moulin::storage {
namespace {

std::string FolderHolding(const std::string& url) { return url.substr(0, url.rfind('/')); }

/// An empty file beside a hidden one, which outlasts its renaming. Without either, the folder is out of reach, and that
/// is no sign that a reader has taken the file.
std::string MarkerOf(const std::string& ticket) { return ticket + "-seen"; }

}  // namespace

HiddenObject ObjectStore::CreateHidden(const std::string& url, const std::string& owner, Millis stale_before) {
  const std::string prefix = Formatted("{}/.moulin-{}-", FolderHolding(url), owner);
  for (const ObjectInfo& file : List(FolderHolding(url), false)) {
    if (file.url.starts_with(prefix) && file.modified < stale_before) Delete(file.url);
  }
  const std::string ticket = prefix + NewUuid();
  try {
    Create(MarkerOf(ticket))->Finish();
    Sync({MarkerOf(ticket)});
    return {Create(ticket), ticket};
  } catch (const UnavailableError&) {
    Discard(url, ticket);
    throw;
  }
}

Publication ObjectStore::Publish(const std::string& url, const std::string& ticket) {
  // One answer for all three names.
  const std::vector<ObjectInfo> files = List(FolderHolding(ticket), false);
  const auto has = [&](const std::string& name) { return std::ranges::count(files, name, &ObjectInfo::url) > 0; };
  if (has(ticket)) Move(ticket, url);
  return has(ticket) || has(MarkerOf(ticket)) || has(url) ? Publication::kDone : Publication::kUnknown;
}

void ObjectStore::Release(const std::string& /*url*/, const std::string& ticket) { Delete(MarkerOf(ticket)); }

void ObjectStore::Discard(const std::string& url, const std::string& ticket) {
  Release(url, ticket);
  Delete(ticket);
}

std::unique_ptr<ObjectReader> OpenStored(ObjectStore& store, const std::string& url) {
  auto reader = store.Open(url);
  if (!reader) throw CorruptError("{} is missing; restore it from a backup", url);
  return reader;
}

std::string ReadStored(ObjectStore& store, const std::string& url) {
  const auto reader = OpenStored(store, url);
  std::string bytes(reader->Info().size, '\0');
  bytes.resize(reader->ReadAt(0, bytes));
  if (const auto checksum = ChecksumIn(url); checksum && *checksum != Crc32c(bytes)) {
    ThrowDamaged(url, bytes.empty() ? "it is empty" : "it fails the checksum in its name");
  }
  return bytes;
}

void WriteObject(ObjectStore& store, const std::string& url, std::string_view bytes) {
  const auto writer = store.Create(url);
  writer->Append(bytes);
  writer->Finish();
}

}  // namespace moulin::storage
