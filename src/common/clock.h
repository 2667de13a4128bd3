#pragma once

#include <chrono>
#include <cstdint>

namespace moulin {

/// Milliseconds: a duration, or a time since the Unix epoch.
using Millis = int64_t;

inline constexpr Millis kSecond = 1000;
inline constexpr Millis kMinute = 60 * kSecond;
inline constexpr Millis kHour = 60 * kMinute;
inline constexpr Millis kDay = 24 * kHour;

/// The wall clock beside a count that nobody can set, so that two readings tell a jump from time that has passed.
struct ClockReading {
  Millis wall = 0;
  /// Only uptimes of the same boot can be compared.
  int64_t boot = 0;
  Millis uptime = 0;
};

/// The wall clock, passed in so that tests can move time. Safe on any thread.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Millis Now() const = 0;
  /// By default, that of a clock which never jumps.
  virtual ClockReading Read() const {
    const Millis now = Now();
    return {.wall = now, .uptime = now};
  }
};

class SystemClock final : public Clock {
 public:
  Millis Now() const override {
    return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
        .count();
  }
  ClockReading Read() const override;
};

}  // namespace moulin
