#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "optimize/service/queue.h"
#include "optimize/service/status.h"

namespace moulin::optimize {

/// A server's part of a lake's maintenance. Servers that see the same list have no work in common.
struct Share {
  /// For each live server, the only virtual cluster that it works for, or nothing.
  std::vector<std::string> clusters = {""};
  /// This server's place in that list. It has no work if it is not in it.
  size_t self = 0;

  bool Owns(ObjectId table, const std::string& group) const;
  bool operator==(const Share&) const = default;
};

/// The scheduler. It looks at a table when an event says that it has been written or read, or when some of its work
/// falls due, and keeps the queue filled. An idle table costs it nothing. For one thread.
class Scheduler {
 public:
  /// `report` is told what was done to a table, or what failed.
  using Report = std::function<void(const std::string& table, const std::string& what, bool failed)>;

  Scheduler(const table::Lake& lake, Queue& queue, std::string server, Report report)
      : lake_(lake), queue_(queue), server_(std::move(server)), report_(std::move(report)), started_at_(lake.Now()) {}

  void Tick(const Share& share = {});

  /// The scheduler as a writer calls it, so that a lake without a server stays fast and small: does at once, on this
  /// thread, those of the table's tasks that cannot wait. Throws the first failure, after trying all.
  static void AfterWrite(const table::Lake& lake, ObjectId table);

 private:
  struct TableMemory {
    Millis look_at = 0;
    /// Looking costs time too, so it is spaced as tasks are.
    Millis rested_at = 0;
    /// Absent if there have been scans since it was read.
    std::optional<table::Usage> usage;
    std::map<MaintenanceKind, LastRun> runs;
    /// Looks in a row at which the table could not be read.
    int failures = 0;
  };

  /// Keeps all waits as long as they were, if the clock has gone back.
  void FollowClock();
  void ReadEvents(const Share& share);
  void NoteEnd(const Task& task);
  /// False if the table is gone, or is another server's.
  bool Look(ObjectId id, TableMemory& memory);
  void PublishStatus();

  const table::Lake& lake_;
  Queue& queue_;
  const std::string server_;
  Report report_;
  Millis started_at_;
  Millis ticked_at_ = 0;
  std::optional<Share> share_;
  int64_t last_event_ = 0;
  std::map<ObjectId, TableMemory> tables_;
  std::map<ObjectId, Note> notes_;
  /// What has yet to reach the history.
  std::vector<Task> ended_;
  std::string published_;
  Millis published_at_ = 0;
  Millis compared_at_ = 0;
};

}  // namespace moulin::optimize
