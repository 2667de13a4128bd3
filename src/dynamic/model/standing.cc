#include "dynamic/model/standing.h"

#include "catalog/sql_name.h"
#include "common/error.h"

namespace moulin::dynamic {
namespace {

void NoteEarlier(std::optional<Millis>& earliest, std::optional<Millis> time) {
  if (time && (!earliest || *time < *earliest)) earliest = time;
}

class Surveyor {
 public:
  Surveyor(const table::Lake& lake, catalog::Reader& snapshot) : lake_(lake), snapshot_(snapshot) {
    for (DynamicTable& table : AllDynamicTables(snapshot)) {
      owners_[table.progress.table] = table.record.id;
      const ObjectId id = table.record.id;
      standings_[id].table = std::move(table);
    }
  }

  Standings Survey() {
    for (auto& [id, standing] : standings_) Settle(standing);
    return std::move(standings_);
  }

 private:
  void Settle(Standing& standing) {
    if (!seen_.insert(standing.table.record.id).second) return;
    const RefreshProgress& progress = standing.table.progress;
    const bool names_hold = NamesStillHold(snapshot_, progress);
    if (!names_hold || progress.is_erased) standing.behind_since = progress.data_time;
    if (!progress.error.empty()) NoteEarlier(standing.behind_since, progress.failing_since);
    for (const SourceMark& source : progress.sources) NoteEarlier(standing.behind_since, ChangeOf(source, progress));
    standing.is_prompted = standing.behind_since.has_value();
    if (progress.is_unstable) standing.behind_since = progress.data_time;
    // What it reads now is known only once it has been bound again.
    if (!names_hold) return;
    for (const SourceMark& source : progress.sources) {
      if (const auto owner = owners_.find(source.id); owner != owners_.end())
        Follow(standing, standings_.at(owner->second));
    }
  }

  void Follow(Standing& standing, Standing& upstream) {
    Settle(upstream);
    const DynamicTable& table = upstream.table;
    standing.upstream.insert(table.record.id);
    standing.upstream.insert(upstream.upstream.begin(), upstream.upstream.end());
    const Schedule schedule = table.declared.schedule;
    // One that reads the clock is as new as its own schedule makes it, if it has one.
    const bool lacks_changes = table.progress.is_unstable ? upstream.is_prompted : upstream.behind_since.has_value();
    if (lacks_changes || schedule == Schedule::kDownstream) NoteEarlier(standing.behind_since, upstream.behind_since);
    if (schedule == Schedule::kOnChange || schedule == Schedule::kDownstream)
      standing.is_prompted |= upstream.is_prompted;
    if (upstream.waits_for) standing.waits_for = upstream.waits_for;
    if (!table.progress.error.empty() || (table.declared.is_suspended && lacks_changes))
      standing.waits_for = table.record.id;
  }

  std::optional<Millis> ChangeOf(const SourceMark& mark, const RefreshProgress& progress) const {
    try {
      return ChangedSince(snapshot_, *lake_.Load(snapshot_, mark.id), mark);
    } catch (const InputError&) {
      return progress.data_time;
    } catch (const CorruptError&) {
      // The refresh will say so.
      return progress.data_time;
    }
  }

  const table::Lake& lake_;
  catalog::Reader& snapshot_;
  Standings standings_;
  /// By the id of a table, that of the dynamic table whose rows it holds.
  std::map<ObjectId, ObjectId> owners_;
  std::set<ObjectId> seen_;
};

/// From when a table counts as having missed its schedule. Absent if it has none to miss.
std::optional<Millis> LateFrom(const Standing& standing) {
  const Declaration& declared = standing.table.declared;
  if (!standing.behind_since || declared.is_suspended) return std::nullopt;
  if (declared.schedule == Schedule::kTargetLag) return *standing.behind_since + declared.period;
  // A change waits for up to one interval, and its refresh may take another.
  if (declared.schedule == Schedule::kInterval) return *standing.behind_since + (2 * declared.period);
  return std::nullopt;
}

}  // namespace

bool NamesStillHold(catalog::Reader& snapshot, const RefreshProgress& progress) {
  return std::ranges::all_of(progress.sources,
                             [&](const SourceMark& source) {
                               const auto record = snapshot.FindTable(source.name);
                               return record && record->id == source.id;
                             }) &&
         std::ranges::all_of(progress.views,
                             [&](const ViewMark& view) {
                               const auto record = snapshot.FindObject(view.id);
                               return record && record->version == view.version;
                             }) &&
         std::ranges::none_of(progress.free_names, [&](const catalog::Name& name) {
           return snapshot.FindTable(name) || snapshot.FindObject(catalog::ObjectKind::kView, name);
         });
}

std::optional<Millis> ChangedSince(catalog::Reader& snapshot, const table::Table& source, const SourceMark& mark) {
  std::optional<Millis> since = FirstChangeAfter(snapshot, source, mark.version);
  if (source.Base().current_schema_id != mark.schema_id) NoteEarlier(since, source.Base().last_updated);
  return since;
}

std::string Standing::State() const {
  if (table.declared.is_suspended) return "SUSPENDED";
  if (!table.progress.error.empty()) return "FAILED";
  return waits_for ? "WAITING" : "ACTIVE";
}

bool Standing::IsDueAt(Millis now) const {
  const Declaration& declared = table.declared;
  if (declared.is_suspended || !behind_since || waits_for) return false;
  // Those that read it wait until it is mended.
  if (!table.progress.error.empty()) return true;
  // The clock has come back from a jump, and would take as long to reach these again.
  const bool is_of_the_future = std::max(*behind_since, table.progress.data_time) > now + catalog::kClockSlack;
  if (is_of_the_future && (declared.schedule == Schedule::kTargetLag || declared.schedule == Schedule::kInterval))
    return true;
  switch (declared.schedule) {
    case Schedule::kOnChange:
      return is_prompted;
    case Schedule::kTargetLag:
      return LagAt(now) + (2 * table.progress.duration) >= declared.period / 2;
    case Schedule::kInterval: {
      const Millis last_tick = now - ((now - table.record.created_at) % declared.period);
      // Its first snapshot is a little older than it is, so its creation is no tick.
      return last_tick > table.record.created_at && *behind_since < last_tick && table.progress.data_time < last_tick;
    }
    default:
      return false;
  }
}

Standings StandingsOf(const table::Lake& lake, catalog::Reader& snapshot) { return Surveyor(lake, snapshot).Survey(); }

std::vector<table::Problem> ProblemsOfDynamicTables(const table::Lake& lake, catalog::Reader& snapshot) {
  const Standings standings = StandingsOf(lake, snapshot);
  std::vector<table::Problem> problems;
  for (const auto& [id, standing] : standings) {
    const DynamicTable& table = standing.table;
    const std::string name = AsSql(table.record.name);
    const table::Fix refresh{"Refresh now", "REFRESH DYNAMIC TABLE " + name};
    const DynamicTable* awaited = standing.waits_for ? &standings.at(*standing.waits_for).table : nullptr;
    if (!table.progress.error.empty()) {
      problems.push_back(
          {table::ProblemKind::kRefreshFailed,
           table.record.name,
           table.progress.failing_since,
           "its refresh failed, so it keeps its old rows: " + table.progress.error,
           Formatted("mend its sources, or give it another query with CREATE OR REPLACE DYNAMIC TABLE; a "
                     "server tries again by itself, as does REFRESH DYNAMIC TABLE {}",
                     name),
           {refresh}});
    } else if (awaited != nullptr && awaited->declared.is_suspended && !table.declared.is_suspended) {
      const table::Fix resume{"Resume its source",
                              Formatted("ALTER DYNAMIC TABLE {} RESUME", AsSql(awaited->record.name))};
      problems.push_back(
          {table::ProblemKind::kLagMissed,
           table.record.name,
           standing.behind_since.value_or(lake.Now()),
           Formatted("it is not refreshed, as it reads {}, which is suspended and behind", awaited->Name()),
           Formatted("run {}, or suspend {} too", resume.statement, name),
           {resume}});
    } else if (const auto late = LateFrom(standing); late && *late < lake.Now()) {
      problems.push_back(
          {table::ProblemKind::kLagMissed,
           table.record.name,
           *late,
           Formatted("it lacks changes that are older than its {} allows", table.ScheduleClause()),
           awaited != nullptr
               ? Formatted("mend {}, which it reads", awaited->Name())
               : Formatted(
                     "see that `moulin serve` runs for its vcluster; if refreshes take too long, as "
                     "information_schema.dynamic_table_refreshes shows, allow more with ALTER DYNAMIC TABLE {} SET",
                     name),
           {refresh}});
    }
  }
  return problems;
}

}  // namespace moulin::dynamic
