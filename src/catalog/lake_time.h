#pragma once

#include <algorithm>
#include <cstdlib>

#include "common/clock.h"

namespace moulin::catalog {

/// Clocks may differ or step by this much, and it is no jump.
inline constexpr Millis kClockSlack = 2 * kMinute;
/// A jump is believed once the clock has kept to it for as long as the jump, or for this long.
inline constexpr Millis kLongestDoubt = 3 * kDay;

/// What a lake makes of the wall clock at one moment.
struct LakeTime {
  ClockReading reading;
  /// How far the wall clock is ahead of the time that the lake has seen pass. Negative if it is behind.
  Millis lead = 0;
  /// For how long it has kept that lead.
  Millis held = 0;

  /// The time, if the jump was a mistake.
  Millis Believed() const { return reading.wall - lead; }
  /// What things are dated by: the later of the two, so that nothing new looks old when the doubt is over.
  Millis Now() const { return std::max(reading.wall, Believed()); }
  /// The earlier of the two. What others have dated, such as rows and files, expires by this.
  Millis Sure() const { return std::min(reading.wall, Believed()); }
  /// What to take off Now when asking whether something that the lake has dated is `age` old. Once that long has passed
  /// since the jump, all from before it is old enough either way.
  Millis Doubt(Millis age) const { return held + kClockSlack >= age ? 0 : Now() - Believed(); }
  /// Corrects a cutoff that was worked out from Now.
  Millis Surely(Millis cutoff) const { return cutoff - Doubt(Now() - cutoff); }
  /// How much longer the clock has to keep its lead to be believed.
  Millis DoubtLeft() const { return std::min(std::abs(lead), kLongestDoubt) - held; }
};

/// What the lake makes of the next reading. Within one boot the uptime tells a jump from time that has passed. Across
/// boots nothing does, so every gap is doubted as a jump is.
LakeTime Advanced(LakeTime time, const ClockReading& next);

}  // namespace moulin::catalog
