#include "catalog/lake_clock.h"

#include "catalog/json_encoding.h"
#include "common/error.h"

namespace moulin {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ClockReading, wall, boot, uptime)
}  // namespace moulin

namespace moulin::catalog {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LakeTime, reading, lead, held)

namespace {

constexpr const char* kClockSetting = "clock";

/// `ahead` is the last time that was stored before the clock came back to `now`.
void Redate(Writer& writer, const LakeTime& ahead, const LakeTime& now) {
  const Millis fall = ahead.lead - std::max<Millis>(now.lead, 0);
  const Millis left_at = std::min(ahead.Believed() - ahead.held, now.Now());
  // The grace that garbage had before the jump also ends in the future.
  const Millis first = std::max(now.Now(), left_at + std::min(fall, kHour) - kClockSlack);
  for (const RowLayout* layout : AllRowLayouts()) {
    for (const std::string& column : layout->columns) {
      if (!column.ends_with("_at") && column != "not_before") continue;
      writer.Rewrite(*layout, "WHERE " + column + " > ?", {first}, [&](RowValues& row) {
        auto& date = std::get<int64_t>(row[layout->Place(column)]);
        date = std::clamp(date - fall, left_at, column == "not_before" ? INT64_MAX : now.Now());
      });
    }
  }
}

}  // namespace

LakeTime LakeClock::Time() const {
  const std::scoped_lock lock(mutex_);
  const ClockReading reading = wall_.Read();
  time_ = time_ ? Advanced(*time_, reading) : LakeTime{reading};
  return *time_;
}

LakeTime LakeClock::Stored(Reader& reader) const {
  try {
    if (const auto stored = reader.Setting(kClockSetting)) return FromJson<LakeTime>(*stored, "the clock");
  } catch (const CorruptError&) {
    // The last commit does nearly as well, and the next replaces the setting.
  }
  const ClockReading now = wall_.Read();
  const std::optional<Millis> last_commit = reader.LastCommitBy(now.wall);
  return {last_commit ? ClockReading{.wall = *last_commit, .boot = -1} : now};
}

void LakeClock::Load(Reader& reader) {
  const LakeTime stored = Stored(reader);
  const std::scoped_lock lock(mutex_);
  time_ = stored;
  // A new lake has nothing stored yet.
  stored_ = reader.LastCommitBy(INT64_MAX) ? stored : LakeTime();
}

bool LakeClock::HasNews() const {
  const LakeTime now = Time();
  const std::scoped_lock lock(mutex_);
  return now.lead != stored_.lead || std::abs(now.reading.wall - stored_.reading.wall) > kClockSlack / 4;
}

LakeTime LakeClock::Save(Writer& writer) const {
  const LakeTime stored = Stored(writer);
  const LakeTime now = Advanced(stored, wall_.Read());
  const bool has_come_back = stored.lead > 0 && now.lead < stored.lead && now.Now() < stored.Now();
  if (has_come_back) Redate(writer, stored, now);
  writer.PutSetting(kClockSetting, ToJson(now));
  return now;
}

void LakeClock::NoteSaved(const LakeTime& time) {
  const std::scoped_lock lock(mutex_);
  time_ = stored_ = time;
}

}  // namespace moulin::catalog
