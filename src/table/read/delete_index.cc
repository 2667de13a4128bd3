#include <duckdb.hpp>
#include <mutex>
#include <roaring/roaring.hh>
#include <unordered_map>

#include "columnar/vectors.h"
#include "common/error.h"
#include "common/threads/parallel.h"
#include "table/read/equality_deletes.h"
#include "table/read/files.h"

namespace moulin::table {
namespace {

using iceberg::FileContent;

PositionsByFile ReadDeletes(const Lake& lake, const iceberg::DataFile& file) {
  std::map<std::string, columnar::Positions, std::less<>> found;
  std::vector<uint32_t> run;
  columnar::FileSource(lake.Engine(), file)->ReadAll({DeleteColumns()}, {}, [&](duckdb::DataChunk& batch) {
    batch.Flatten();
    if (duckdb::VectorOperations::HasNull(batch.data[0], batch.size()) ||
        duckdb::VectorOperations::HasNull(batch.data[1], batch.size())) {
      throw CorruptError("{} is not a position delete file", file.path);
    }
    const auto* paths = columnar::FlatData<duckdb::string_t>(batch.data[0]);
    const auto* positions = columnar::FlatData<int64_t>(batch.data[1]);
    for (size_t row = 0; row < batch.size(); ++row) {
      if (!std::in_range<uint32_t>(positions[row])) {
        throw CorruptError("{} deletes position {}, which no file has", file.path, positions[row]);
      }
      run.push_back(static_cast<uint32_t>(positions[row]));
      if (row + 1 < batch.size() && paths[row + 1] == paths[row]) continue;
      found[paths[row].GetString()].addMany(run.size(), run.data());
      run.clear();
    }
  });
  PositionsByFile result;
  for (auto& [path, positions] : found) result[path] = std::make_shared<columnar::Positions>(std::move(positions));
  return result;
}

/// Position delete files, in the order of their commits. Once all have been added, safe on any thread.
class PositionDeletes {
 public:
  void Add(const FilePtr& file) { files_.push_back(file); }

  /// Those that may name a data file. Many are indexed first, or each data file would have to ask each of them.
  Files Naming(const Lake& lake, const std::string& path) const {
    constexpr size_t kFew = 64;
    if (files_.size() <= kFew) return files_;
    const std::scoped_lock lock(mutex_);
    if (!by_path_) {
      ByPath by_path;
      for (const FilePtr& file : files_) {
        const auto positions = ReadPositionDeletes(lake, *file);
        for (const auto& [named, rows] : *positions) by_path[named].push_back(file);
      }
      by_path_ = std::move(by_path);
    }
    const auto found = by_path_->find(path);
    return found == by_path_->end() ? Files() : found->second;
  }

 private:
  using ByPath = std::unordered_map<std::string, Files>;

  Files files_;
  mutable std::mutex mutex_;
  mutable std::optional<ByPath> by_path_;
};

/// The delete files of one partition, or those of every partition.
struct Scope {
  PositionDeletes by_position;
  /// By their delete columns.
  std::map<std::vector<FieldId>, EqualityDeletes> by_equality;
};

}  // namespace

struct DeleteIndex::State {
  const Lake& lake;
  MetadataPtr base;
  Files files;
  std::map<int, std::map<iceberg::PartitionValues, Scope, iceberg::PartitionLess>> by_partition;
  Scope global;
  /// By path, for all live files. Empty if they cannot matter.
  std::unordered_map<std::string, int64_t> sequence_numbers;

  void NoteSequenceNumbers(const std::string& manifest_list) {
    const auto manifests = lake.ReadManifestList(manifest_list);
    for (const iceberg::ManifestFile& manifest : *manifests) {
      const auto entries = lake.ReadManifest(manifest);
      for (const iceberg::ManifestEntry& entry : *entries) {
        if (entry.IsLive()) sequence_numbers[entry.file.path] = entry.sequence_number;
      }
    }
  }

  int64_t SequenceNumber(const iceberg::DataFile& file) const {
    return sequence_numbers.empty() ? 0 : sequence_numbers.at(file.path);
  }

  void Add(const FilePtr& file) {
    Scope& partition = by_partition[file->spec_id][file->partition];
    if (file->content == FileContent::kPositionDeletes) return partition.by_position.Add(file);
    const bool unpartitioned = std::ranges::all_of(base->SpecById(file->spec_id).fields, [](const auto& field) {
      return field.transform.kind == iceberg::TransformKind::kVoid;
    });
    auto& groups = (unpartitioned ? global : partition).by_equality;
    groups.try_emplace(file->equality_ids, lake, *base, file->equality_ids)
        .first->second.Add(file, SequenceNumber(*file));
  }

  const Scope& PartitionOf(const iceberg::DataFile& data) const {
    static const Scope kNone;
    const auto spec = by_partition.find(data.spec_id);
    if (spec == by_partition.end()) return kNone;
    const auto partition = spec->second.find(data.partition);
    return partition == spec->second.end() ? kNone : partition->second;
  }

  PositionsPtr DeadByPosition(const iceberg::DataFile& data) const {
    Files deletes = PartitionOf(data).by_position.Naming(lake, data.path);
    std::erase_if(deletes, [&](const FilePtr& file) { return SequenceNumber(*file) < SequenceNumber(data); });
    return Remembered("", data, deletes, [&](std::span<const FilePtr> unread) {
      PositionsPtr dead;
      for (const FilePtr& file : unread) {
        const auto positions = ReadPositionDeletes(lake, *file);
        if (const auto found = positions->find(data.path); found != positions->end()) dead = Union(dead, found->second);
      }
      return dead;
    });
  }

  PositionsPtr DeadByEquality(const iceberg::DataFile& data) const {
    PositionsPtr dead;
    int number = 0;
    for (const Scope* scope : {&PartitionOf(data), &global}) {
      for (const auto& group : scope->by_equality) {
        const EqualityDeletes& deletes = group.second;
        const auto find = [&](std::span<const FilePtr> /*unread*/) {
          return deletes.DeadRows(data, SequenceNumber(data));
        };
        dead =
            Union(dead, Remembered(std::to_string(++number), data, deletes.Reaching(data, SequenceNumber(data)), find));
      }
    }
    return dead;
  }

  /// The rows of `data` that `deletes` delete. Usually they are the files of the last call, or those and a few more.
  PositionsPtr Remembered(const std::string& slot, const iceberg::DataFile& data, const Files& deletes,
                          const std::function<PositionsPtr(std::span<const FilePtr> unread)>& find) const {
    struct Known {
      std::vector<std::string> read;
      PositionsPtr dead;
    };
    if (deletes.empty()) return nullptr;
    Known now;
    for (const FilePtr& file : deletes) now.read.push_back(file->path);
    Cache& cache = lake.Engine().Cached();
    const std::string name = slot + " " + data.path;
    size_t done = 0;
    if (const auto known = cache.Get<Known>(name);
        known && std::ranges::mismatch(known->read, now.read).in1 == known->read.end()) {
      done = known->read.size();
      now.dead = known->dead;
    }
    if (done == deletes.size()) return now.dead;
    now.dead = Union(now.dead, find(std::span(deletes).subspan(done)));
    const size_t bytes = (now.dead ? now.dead->getSizeInBytes() : 0) + (200 * now.read.size());
    cache.Put(name, std::make_shared<const Known>(now), static_cast<int64_t>(bytes));
    return now.dead;
  }
};

DeleteIndex::DeleteIndex(const Lake& lake, const Table& table, const iceberg::SnapshotPtr& snapshot) {
  const auto state =
      std::make_shared<State>(lake, table.Metadata(Store::kBase),
                              LiveFiles(lake, ManifestListOf(snapshot), iceberg::ManifestContent::kDeletes));
  // A position delete misses a file only if that was removed and added again, which never happens under a key.
  const auto needs_numbers = [&](const FilePtr& file) {
    return file->content == FileContent::kEqualityDeletes || !snapshot->summary.contains(kChangeSequenceSummary);
  };
  if (std::ranges::any_of(state->files, needs_numbers)) state->NoteSequenceNumbers(snapshot->manifest_list);
  for (const FilePtr& file : state->files) state->Add(file);
  state_ = state;
}

const Files& DeleteIndex::All() const { return state_->files; }

std::vector<columnar::ScanPart> DeleteIndex::Unread() const {
  columnar::Engine& engine = state_->lake.Engine();
  std::vector<columnar::ScanPart> unread;
  for (const FilePtr& file : All()) {
    if (file->content != FileContent::kPositionDeletes || engine.Cached().Get<PositionsByFile>(file->path)) continue;
    unread.push_back({columnar::FileSource(engine, *file)});
  }
  return unread;
}

PositionsPtr DeleteIndex::DeadRows(const iceberg::DataFile& data) const {
  return Union(state_->DeadByPosition(data), state_->DeadByEquality(data));
}

std::vector<PositionsPtr> DeleteIndex::DeadRows(const Files& data) const {
  constexpr size_t kFilesWorthThreads = 64;
  const int threads = std::min(data.size(), All().size()) < kFilesWorthThreads ? 1 : state_->lake.Engine().Threads();
  std::vector<PositionsPtr> dead(data.size());
  ParallelFor(threads, data.size(), [&](size_t i) { dead[i] = DeadRows(*data[i]); });
  return dead;
}

Files DeleteIndex::UnusedBy(const Files& data) const {
  std::set<std::string> data_paths;
  std::set<FilePtr> reaching;
  for (const FilePtr& file : data) {
    data_paths.insert(file->path);
    for (const Scope* scope : {&state_->PartitionOf(*file), &state_->global}) {
      for (const auto& [ids, deletes] : scope->by_equality) {
        for (const FilePtr& used : deletes.Reaching(*file, state_->SequenceNumber(*file))) reaching.insert(used);
      }
    }
  }
  Files unused = All();
  std::erase_if(unused, [&](const FilePtr& file) {
    if (file->content == FileContent::kEqualityDeletes) return reaching.contains(file);
    return std::ranges::any_of(*ReadPositionDeletes(state_->lake, *file),
                               [&](const auto& entry) { return data_paths.contains(entry.first); });
  });
  return unused;
}

std::shared_ptr<const PositionsByFile> ReadPositionDeletes(const Lake& lake, const iceberg::DataFile& deletes) {
  Cache& cache = lake.Engine().Cached();
  if (auto cached = cache.Get<PositionsByFile>(deletes.path)) return cached;
  const auto positions = std::make_shared<const PositionsByFile>(ReadDeletes(lake, deletes));
  cache.Put(deletes.path, positions, (2 * deletes.record_count) + (300 * std::ssize(*positions)));
  return positions;
}

}  // namespace moulin::table
