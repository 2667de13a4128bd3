#include "source/files/waiting_files.h"

#include "common/text/text.h"
#include "load/table_state.h"

namespace moulin::source {

namespace {

using storage::ObjectInfo;

std::string KindOf(ObjectId table, const std::string& location) {
  return load::StateKind(table, "waiting/" + load::Fingerprint(location));
}

}  // namespace

WaitingFiles::WaitingFiles(catalog::Reader& snapshot, ObjectId table, const std::string& location)
    : kind_(KindOf(table, location)) {
  for (const catalog::StateRecord& state : snapshot.States(kind_)) {
    const int64_t number = ParseInteger(state.body).value_or(0);
    entries_[state.name] = {{number, state.at}, true};
    any_stored_ = true;
    next_number_ = std::max(next_number_, number + 1);
  }
}

void WaitingFiles::Remove(table::Transaction& transaction, ObjectId table, const std::string& location,
                          const std::string& url) {
  transaction.OnCommit([kind = KindOf(table, location), url](catalog::Writer& writer, table::CommitInfo& /*info*/) {
    writer.DeleteState(kind, load::Fingerprint(url));
  });
}

bool WaitingFiles::Has(const std::string& url) const {
  const auto entry = any_stored_ ? entries_.find(load::Fingerprint(url)) : entries_.end();
  return entry != entries_.end() && entry->second.stored;
}

WaitingFiles::Sighting WaitingFiles::See(const ObjectInfo& file) {
  Entry& entry = entries_.try_emplace(load::Fingerprint(file.url), Sighting{next_number_, file.modified}).first->second;
  entry.seen = true;
  all_stored_ = all_stored_ && entry.stored;
  return entry.sighting;
}

void WaitingFiles::SaveOnCommit(table::Transaction& transaction, std::span<const ObjectInfo> done,
                                std::span<const ObjectInfo> waiting, bool loads) const {
  std::vector<std::string> ended;
  for (const ObjectInfo& file : any_stored_ ? done : done.first(0)) {
    std::string name = load::Fingerprint(file.url);
    if (entries_.at(name).stored) ended.push_back(std::move(name));
  }
  if (loads && !has_dropped_gone_) {
    for (const auto& [name, entry] : entries_) {
      if (!entry.seen) ended.push_back(name);
    }
  }
  std::vector<catalog::StateRecord> added;
  for (const ObjectInfo& file : all_stored_ ? waiting.first(0) : waiting) {
    const std::string name = load::Fingerprint(file.url);
    const Entry& entry = entries_.at(name);
    if (!entry.stored) added.push_back({name, entry.sighting.modified, std::to_string(entry.sighting.number)});
  }
  if (ended.empty() && added.empty()) return;
  transaction.OnCommit([kind = kind_, ended = std::move(ended), added = std::move(added)](catalog::Writer& writer,
                                                                                          table::CommitInfo& /*info*/) {
    for (const std::string& name : ended) writer.DeleteState(kind, name);
    for (const catalog::StateRecord& state : added) writer.PutState(kind, state);
  });
}

void WaitingFiles::Saved(std::span<const ObjectInfo> done, std::span<const ObjectInfo> waiting, bool loads) {
  for (const ObjectInfo& file : done) entries_.erase(load::Fingerprint(file.url));
  for (const ObjectInfo& file : all_stored_ ? waiting.first(0) : waiting) {
    entries_.at(load::Fingerprint(file.url)).stored = true;
  }
  any_stored_ = any_stored_ || !waiting.empty();
  all_stored_ = all_stored_ || !waiting.empty();
  has_dropped_gone_ = has_dropped_gone_ || loads;
}

}  // namespace moulin::source
