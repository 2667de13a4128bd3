#include "catalog/lake_time.h"

#include <utility>

namespace moulin::catalog {
namespace {

LakeTime AfterPassing(LakeTime time, Millis passed) {
  time.held += std::max<Millis>(passed, 0);
  return time.DoubtLeft() > 0 ? time : LakeTime{time.reading};
}

LakeTime AfterJump(const LakeTime& time, Millis jump) {
  return {time.reading, std::abs(time.lead + jump) > kClockSlack ? time.lead + jump : 0};
}

}  // namespace

LakeTime Advanced(LakeTime time, const ClockReading& next) {
  const ClockReading last = std::exchange(time.reading, next);
  const Millis moved = next.wall - last.wall;
  const bool is_witnessed = next.boot == last.boot && next.uptime >= last.uptime;
  const Millis jump = moved - (is_witnessed ? next.uptime - last.uptime : 0);
  if (std::abs(jump) <= kClockSlack) return AfterPassing(time, moved);
  const bool has_caught_up = time.lead < 0 && time.lead + jump >= -kClockSlack;
  if (is_witnessed || jump < 0 || has_caught_up) return AfterJump(time, jump);
  // The gap counts towards an earlier doubt, or a lake that is only ever opened after a boot would never expire a
  // thing.
  time = AfterPassing(time, jump);
  return time.lead != 0 ? time : AfterJump(time, jump);
}

}  // namespace moulin::catalog
