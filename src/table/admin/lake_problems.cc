#include "table/admin/lake_problems.h"

#include <set>

#include "common/error.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "table/admin/met_damage.h"
#include "table/lake/maintenance_failures.h"
#include "table/read/files.h"

namespace moulin::table {
namespace {

std::string Roughly(Millis time) {
  if (time >= 2 * kDay) return Counted((time + (kDay / 2)) / kDay, "day");
  if (time >= 2 * kHour) return Counted((time + (kHour / 2)) / kHour, "hour");
  return Counted((time + kMinute - 1) / kMinute, "minute");
}

/// Empty if it is sound.
std::string DamageOfMetadata(const Lake& lake, const catalog::TableRecord& record) {
  try {
    const TablePtr table = lake.Load(record);
    for (const MetadataPtr& store : table->stores) {
      const auto manifests = lake.ReadManifestList(ManifestListOf(store ? store->CurrentSnapshot() : nullptr));
      for (const iceberg::ManifestFile& manifest : *manifests) lake.ReadManifest(manifest);
    }
  } catch (const CorruptError& error) {
    return error.what();
  } catch (const UnavailableError&) {
    // That is no damage, and whatever needs the table reports the outage.
  }
  return "";
}

}  // namespace

std::optional<Problem> JumpOfClock(const catalog::LakeTime& time) {
  if (time.lead == 0) return std::nullopt;
  const std::string jump =
      time.lead > 0 ? Formatted(
                          "the clock is {} ahead of the time that the lake has seen pass, so nothing "
                          "expires because of that",
                          Roughly(time.lead))
                    : Formatted("the clock has gone back by {}, so the lake keeps its own time", Roughly(-time.lead));
  return Problem{ProblemKind::kClockJumped,
                 {},
                 time.Now() - time.held,
                 Formatted("{} for another {}", jump, Roughly(time.DoubtLeft())),
                 "if the clock is wrong, set it right before then"};
}

std::vector<Problem> ProblemsOfLake(const Lake& lake, catalog::Reader& snapshot) {
  std::vector<Problem> problems;
  const catalog::LakeTime time = lake.Time();
  // A machine that was off for a night or a weekend needs nobody.
  if (time.lead < 0 || time.lead > catalog::kLongestDoubt) problems.push_back(*JumpOfClock(time));
  for (const catalog::DamagedRow& row : snapshot.Damage(false))
    problems.push_back({ProblemKind::kDamaged,
                        row.object,
                        0,
                        row.message,
                        row.remedy,
                        {{"Repair the catalog", "CALL repair_catalog()"}}});

  std::vector<catalog::TableRecord> tables = snapshot.Tables();
  std::set<ObjectId> reported;
  for (const MaintenanceFailure& failure : MaintenanceFailures(snapshot)) {
    if (failure.kind == MaintenanceKind::kReading && failure.Persists()) reported.insert(failure.table);
  }
  // A refresh makes a hidden table anew, and the other two have their problems already.
  std::erase_if(tables, [&](const catalog::TableRecord& table) {
    return table.IsHidden() || !table.damage.empty() || reported.contains(table.id);
  });
  std::vector<std::string> damage(tables.size());
  SideBySide(tables.size(), [&](size_t i) { damage[i] = DamageOfMetadata(lake, tables[i]); });
  for (size_t i = 0; i < tables.size(); ++i) {
    if (damage[i].empty()) continue;
    const auto last = snapshot.TransactionAt(tables[i].id, INT64_MAX);
    problems.push_back({ProblemKind::kDamaged, tables[i].name, last ? last->committed_at : tables[i].created_at,
                        "the table cannot be read: " + damage[i],
                        "run moulin check, and restore the files that it names"});
  }
  std::ranges::move(ProblemsOfDamageMet(lake, snapshot), std::back_inserter(problems));
  return problems;
}

}  // namespace moulin::table
