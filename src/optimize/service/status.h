#pragma once

// What servers write to the catalog about their optimizing, so that any process can show it.

#include <map>
#include <string>
#include <vector>

#include "catalog/writer.h"
#include "optimize/service/queue.h"

namespace moulin::optimize {

/// Why a table has no task, where that is not just that nothing is due.
struct Note {
  std::string reason;
  /// Set if the service could not read the table.
  std::string error;
};

struct Status {
  std::vector<Task> tasks;
  std::vector<Optimizer> optimizers;
  std::map<ObjectId, Note> notes;
  /// As Queue::Use.
  std::map<ObjectId, double> use;

  std::string Encode() const;
};

/// A server publishes at least this often.
inline constexpr Millis kPublishInterval = 10 * kSecond;

/// Also forgets what servers that are long gone have left.
void Publish(catalog::Writer& writer, const std::string& server, Millis now, const std::string& encoded_status);
/// That of all these servers together.
Status PublishedStatus(catalog::Reader& snapshot, const std::vector<std::string>& servers);

/// Keeps an attempt that has ended for a week.
void AddToHistory(catalog::Writer& writer, const Task& task);
/// The last 10,000 attempts, newest first.
std::vector<Task> History(catalog::Reader& snapshot);

}  // namespace moulin::optimize
