#include "server/rest/shown.h"

#include <algorithm>

#include "common/format.h"

namespace moulin::server::rest {
namespace {

constexpr Millis kLongestWrite = kHour;
/// Longer than a client waits between two tries.
constexpr Millis kLongestRetry = 2 * kMinute;
/// A statement loads a table several times, and need not scan the last.
constexpr size_t kViewsKept = 4;

}  // namespace

std::string Shown::KeyOf(const std::string& client, ObjectId table, table::Store store) {
  return client.empty() ? "" : Formatted("{} {} {}", table.value, static_cast<int>(store), client);
}

void Shown::Change(const std::string& key, const std::function<void(Client&)>& change) {
  if (key.empty()) return;
  const std::scoped_lock lock(mutex_);
  const auto before = clients_.Get<Client>(key);
  const auto client = before ? std::make_shared<Client>(*before) : std::make_shared<Client>();
  change(*client);
  int64_t bytes = std::ssize(key);
  for (const ShownStore& view : client->views) bytes += table::DecodedBytes(*view.Metadata());
  clients_.Put<Client>(key, client, bytes);
}

void Shown::NoteLoad(const std::string& key, const ShownStore& view, bool may_change) {
  Change(key, [&](Client& client) {
    std::erase_if(client.views, [&](const ShownStore& earlier) {
      return earlier.Metadata()->current_snapshot_id == view.Metadata()->current_snapshot_id;
    });
    if (client.views.size() == kViewsKept) client.views.erase(client.views.begin());
    client.views.push_back(view);
    client.held_until = may_change ? lake_.Now() + kLongestWrite : 0;
  });
}

void Shown::NoteScanToChange(const std::string& key, SnapshotId snapshot) {
  Change(key, [&](Client& client) {
    const auto scanned = std::ranges::find_if(
        client.views, [&](const ShownStore& view) { return view.Metadata()->current_snapshot_id == snapshot; });
    if (scanned == client.views.end()) return;
    std::rotate(scanned, scanned + 1, client.views.end());
    client.held_until = lake_.Now() + kLongestWrite;
  });
}

void Shown::NoteConflict(const std::string& key) {
  Change(key, [&](Client& client) { client = {.contended_until = lake_.Now() + kLongestRetry}; });
}

void Shown::NoteCommit(const std::string& key, const ShownStore& view) {
  Change(key, [&](Client& client) { client = {.views = {view}}; });
}

std::optional<ShownStore> Shown::Held(const std::string& key) {
  const auto client = clients_.Get<Client>(key);
  return client && client->held_until > lake_.Now() ? std::optional(client->views.back()) : std::nullopt;
}

table::MetadataPtr Shown::BaseForCommit(const std::string& key) {
  const auto client = clients_.Get<Client>(key);
  if (!client || client->views.empty() || std::max(client->held_until, client->contended_until) <= lake_.Now()) {
    return nullptr;
  }
  return client->views.back().Metadata();
}

}  // namespace moulin::server::rest
