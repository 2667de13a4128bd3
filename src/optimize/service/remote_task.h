#pragma once

// The messages between the service and an optimizer process, as JSON. Decoding throws InputError. The two must be the
// same version of Moulin.

#include <string>

#include "optimize/tasks/routine.h"
#include "optimize/tasks/task.h"
#include "table/commit/fold.h"

namespace moulin::optimize {

/// A fold or rewrite to write.
struct RemoteTask {
  int64_t task = 0;
  MaintenanceKind kind = kFold;
  std::string warehouse;
  catalog::TableRecord table;
  /// The time between two signs of life.
  Millis heartbeat = 0;

  std::string Encode() const;
  static RemoteTask Decode(const std::string& json);
};

/// What an optimizer sends with each call.
struct OptimizerMessage {
  std::string optimizer;
  std::string group;
  int64_t task = 0;
  /// When it hands a task in: its files, or why there are none.
  table::Folded written;
  std::string error;

  std::string Encode() const;
  static OptimizerMessage Decode(const std::string& json);
};

}  // namespace moulin::optimize
