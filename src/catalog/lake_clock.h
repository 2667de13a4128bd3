#pragma once

#include <mutex>
#include <optional>

#include "catalog/lake_time.h"
#include "catalog/writer.h"
#include "common/clock.h"

namespace moulin::catalog {

/// The clock of a lake, which outlasts jumps of the wall clock. Its processes share what they have seen through a
/// setting of the catalog. Safe on any thread.
class LakeClock final : public Clock {
 public:
  explicit LakeClock(const Clock& wall) : wall_(wall) {}

  Millis Now() const override { return Time().Now(); }
  LakeTime Time() const;

  /// Goes on from what the catalog has.
  void Load(Reader& reader);
  /// Whether the catalog lacks a jump, or the last half minute.
  bool HasNews() const;
  /// Stores the time. If the clock has come back from a jump, all that the catalog dated by it is dated again.
  LakeTime Save(Writer& writer) const;
  /// Once that has been committed.
  void NoteSaved(const LakeTime& time);

 private:
  LakeTime Stored(Reader& reader) const;

  const Clock& wall_;
  mutable std::mutex mutex_;
  mutable std::optional<LakeTime> time_;
  LakeTime stored_;
};

}  // namespace moulin::catalog
