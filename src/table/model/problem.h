#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "catalog/records.h"

namespace moulin::table {

enum class ProblemKind : uint8_t {
  kPipeBlocked,
  kPipeInvalid,
  kFileFailed,
  kFileSkipped,
  kRowsRejected,
  kRowsErased,
  kOutage,
  kTableLeftOut,
  kSourceTableDropped,
  kLogRetained,
  kStreamStale,
  kStreamNearlyStale,
  kMaintenanceFailing,
  kRefreshFailed,
  kLagMissed,
  kDamaged,
  kClockJumped,
};

/// A part of a remedy that can be run as it is.
struct Fix {
  /// A few words for a button.
  std::string label;
  std::string statement;
  /// What is given up for good by running it, in sentences. Empty if nothing is.
  std::string loss;
};

/// Something that needs a person, and that stays until one has dealt with it.
struct Problem {
  ProblemKind kind = ProblemKind::kPipeBlocked;
  /// The pipe, table or stream.
  catalog::Name object;
  Millis since = 0;
  std::string message;
  std::string remedy;
  /// Those that lose nothing come first.
  std::vector<Fix> fixes;
};

}  // namespace moulin::table
