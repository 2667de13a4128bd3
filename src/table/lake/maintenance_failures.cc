#include "table/lake/maintenance_failures.h"

#include "catalog/json_encoding.h"
#include "common/error.h"
#include "common/text/text.h"

namespace moulin::table {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MaintenanceFailure, table, kind, since, attempts, error, watermark)

namespace {

constexpr const char* kState = "upkeep-failure";

std::string StateNameOf(const MaintenanceFailure& failure) {
  return Formatted("{}/{}", failure.table.value, NameOf(failure.kind));
}

std::vector<MaintenanceFailure> Stored(catalog::Reader& reader) {
  std::vector<MaintenanceFailure> failures;
  for (const catalog::StateRecord& state : reader.States(kState)) {
    failures.push_back(catalog::FromJson<MaintenanceFailure>(state.body, "failed maintenance"));
  }
  return failures;
}

bool IsOutdated(catalog::Reader& reader, const MaintenanceFailure& failure) {
  if (failure.table == ObjectId()) return false;
  const auto record = reader.FindTable(failure.table);
  return !record || record->dropped_at ||
         (failure.kind == MaintenanceKind::kFold && record->watermark != failure.watermark);
}

void IfPossible(const std::function<void()>& record) {
  try {
    record();
  } catch (const Error&) {
    // The caller has the maintenance's own outcome to deal with, and the next attempt comes here again.
  }
}

}  // namespace

void NoteMaintenanceFailure(const Lake& lake, ObjectId table, MaintenanceKind kind, const std::string& error) {
  IfPossible([&] {
    lake.Catalog().Commit([&](catalog::Writer& writer) {
      MaintenanceFailure failure{table, kind, lake.Now()};
      for (const MaintenanceFailure& earlier : Stored(writer)) {
        if (IsOutdated(writer, earlier)) {
          writer.DeleteState(kState, StateNameOf(earlier));
        } else if (earlier.table == table && earlier.kind == kind) {
          failure = earlier;
        }
      }
      if (!failure.Persists()) ++failure.attempts;
      failure.error = ValidUtf8(error);
      if (const auto record = writer.FindTable(table)) failure.watermark = record->watermark;
      writer.PutState(kState, {StateNameOf(failure), lake.Now(), catalog::ToJson(failure)});
    });
  });
}

void ForgetMaintenanceFailures(const Lake& lake, ObjectId table, const std::function<bool(MaintenanceKind)>& is_over) {
  IfPossible([&] {
    std::vector<MaintenanceFailure> over = Stored(*lake.Catalog().Snapshot());
    std::erase_if(over,
                  [&](const MaintenanceFailure& failure) { return failure.table != table || !is_over(failure.kind); });
    if (over.empty()) return;
    lake.Catalog().Commit([&](catalog::Writer& writer) {
      for (const MaintenanceFailure& failure : over) writer.DeleteState(kState, StateNameOf(failure));
    });
  });
}

std::vector<MaintenanceFailure> MaintenanceFailures(catalog::Reader& snapshot) {
  std::vector<MaintenanceFailure> failures = Stored(snapshot);
  std::erase_if(failures, [&](const MaintenanceFailure& failure) { return IsOutdated(snapshot, failure); });
  return failures;
}

}  // namespace moulin::table
