#include "table/admin/met_damage.h"

#include "columnar/engine/block_checksums.h"
#include "common/error.h"
#include "common/text/text.h"
#include "storage/checksums.h"
#include "table/read/files.h"

namespace moulin::table {
namespace {

/// Named after the table's id, with the file's URL as the body.
constexpr const char* kDamageState = "damage-met";

/// The first of a table's present files with checksums that `text` names. Empty if there is none.
std::string PresentFileIn(const Lake& lake, const catalog::TableRecord& record, std::string_view text) {
  const TablePtr table = lake.Load(record);
  for (const MetadataPtr& store : table->stores) {
    for (const auto content : {iceberg::ManifestContent::kData, iceberg::ManifestContent::kDeletes}) {
      for (const FilePtr& file : LiveFiles(lake, ManifestListOf(store ? store->CurrentSnapshot() : nullptr), content)) {
        const std::string_view uuid = storage::BlockChecksumsUuidIn(file->path);
        if (!uuid.empty() && text.find(uuid) != std::string::npos) return file->path;
      }
    }
  }
  return "";
}

void InPassing(const Lake& lake, const std::function<void(catalog::Writer&)>& change) {
  try {
    const catalog::Impatience impatience;
    lake.Catalog().Commit(change);
  } catch (const Error&) {
    // The next statement comes here again.
  }
}

}  // namespace

void NoteDamageMet(const Lake& lake, std::string_view message) {
  try {
    for (const catalog::TableRecord& record : lake.Catalog().Snapshot()->Tables()) {
      // Its id ends the name of its folder.
      if (message.find(Formatted("-{:016x}/", record.id.value)) == std::string::npos) continue;
      const catalog::StateRecord state{std::to_string(record.id.value), lake.Now(),
                                       PresentFileIn(lake, record, message)};
      if (state.body.empty()) continue;
      InPassing(lake, [&](catalog::Writer& writer) {
        const auto is_it = [&](const catalog::StateRecord& noted) { return noted.body == state.body; };
        if (std::ranges::none_of(writer.States(kDamageState), is_it)) writer.PutState(kDamageState, state);
      });
    }
  } catch (const Error&) {
    // Damage to the table's metadata is a problem already.
  }
}

std::vector<Problem> ProblemsOfDamageMet(const Lake& lake, catalog::Reader& snapshot) {
  std::vector<Problem> problems;
  for (const catalog::StateRecord& state : snapshot.States(kDamageState)) {
    const auto record = snapshot.FindTable(ObjectId(ParseInteger(state.name).value_or(0)));
    bool is_needed = false;
    try {
      is_needed = record && !record->dropped_at && !PresentFileIn(lake, *record, state.body).empty();
      if (is_needed) columnar::VerifyAllBlocks(lake.Files(), state.body);
      InPassing(lake, [&](catalog::Writer& writer) { writer.DeleteState(kDamageState, state.name); });
    } catch (const CorruptError& error) {
      if (!is_needed) continue;
      problems.push_back({ProblemKind::kDamaged, record->name, state.at, error.what(),
                          "run moulin check, and restore the files that it names"});
    } catch (const UnavailableError&) {
      // That is no damage, and whatever needs the table reports the outage.
    }
  }
  return problems;
}

}  // namespace moulin::table
