#pragma once

#include <cstdint>
#include <string>

#include "catalog/records.h"

namespace moulin::table {

enum class ProblemKind : uint8_t {
  kPipeBlocked,
  kPipeInvalid,
  kFileFailed,
  kFileSkipped,
  kRowsRejected,
  kOutage,
  kTableLeftOut,
  kSourceTableDropped,
  kLogRetained,
  kStreamStale,
  kStreamNearlyStale,
  kMaintenanceFailing,
  kRefreshFailed,
  kLagMissed,
};

/// Something that needs a person, and that stays until one has dealt with it.
struct Problem {
  ProblemKind kind = ProblemKind::kPipeBlocked;
  /// The pipe, table or stream.
  catalog::Name object;
  Millis since = 0;
  std::string message;
  std::string remedy;
};

}  // namespace moulin::table
