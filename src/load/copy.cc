#include "load/copy.h"

#include "format/file_reader.h"
#include "load/ledger/ledger.h"
#include "load/query_names.h"
#include "load/stage/stage.h"
#include "source/files/file_order.h"
#include "source/kafka/kafka.h"
#include "table/model/change_columns.h"
#include "volume/read_ahead.h"

namespace moulin::load {
namespace {

/// Hands an open file to `work`. Throws UnavailableError, whatever `work` made of it, if it changed meanwhile.
template <typename Work>
auto WithUnchanged(const volume::Volume& volume, const storage::ObjectInfo& file, const Work& work) {
  // An object store serves only the version that was opened, but a local file can be written in place.
  const auto check = [&] {
    if (!volume.IsLocal()) return;
    const auto now = volume.store->Stat(file.url);
    if (now && now->version == file.version) return;
    throw UnavailableError("{} {} while it was being read; try again", volume.NameOf(file.url),
                           now ? "changed" : "vanished");
  };
  decltype(work(*volume.Open(file))) result;
  try {
    result = work(*volume.Open(file));
  } catch (const Error&) {
    check();
    throw;
  }
  check();
  return result;
}

LoadUnit UnitOf(columnar::Engine& engine, const volume::Volume& volume, const storage::ObjectInfo& file,
                const format::FileFormat& format) {
  const std::string name = volume.NameOf(file.url);
  return {file, name,
          [&, name](const format::FeedRules& rules) {
            return WithUnchanged(
                volume, file, [&](auto& object) { return format::DescribeFile(engine, object, name, format, rules); });
          },
          [&, name](const format::LoadTarget& target, const format::ReadOptions& options) {
            return WithUnchanged(volume, file, [&](auto& object) {
              return format::ReadFile(engine, object, name, format, target, options);
            });
          }};
}

}  // namespace

format::LoadTarget TargetOf(const table::Definition& definition, const std::vector<std::string>& columns) {
  format::LoadTarget target{
      .key = {definition.key.begin(), definition.key.end()}, .json = definition.json, .for_table = true};
  const table::MergeRules rules = table::MergeRules::From(definition);
  target.sequence = {rules.sequence.begin(), rules.sequence.end()};
  target.retracts = rules.Retracts() && !rules.ignore_delete;
  if (const auto column = rules.CannotRetract(); column && target.retracts) {
    target.cannot_retract = definition.Column(*column).name;
  }
  for (const auto& [id, sql] : definition.defaults) target.defaulted.insert(id);
  for (const std::string& name : columns) {
    const iceberg::Field& column = definition.Column(name);
    if (iceberg::FindField(target.columns, column.id) != nullptr) throw InputError("COPY names '{}' twice", name);
    target.columns.push_back(column);
  }
  if (columns.empty()) target.columns = definition.columns;
  for (const iceberg::Field& column : definition.columns) {
    if (column.required && !target.defaulted.contains(column.id) &&
        iceberg::FindField(target.columns, column.id) == nullptr) {
      throw InputError("COPY leaves out '{}', which cannot be NULL; add it to the list of columns", column.name);
    }
  }
  return target;
}

bool OrderMatters(const Copy& copy, const table::Table& table) {
  const format::FileFormat& format = copy.source.format;
  return table.definition.HasKey() || format::IsChangeFormat(format) || format.options.contains("action_column") ||
         iceberg::FindField(format.declared, table::ActionField().name) != nullptr ||
         (!copy.query.empty() && QueryNames(copy.query).Mentions(table::ActionField().name));
}

std::vector<LoadOutcome> StageFiles(table::Transaction& transaction, const Copy& copy, const volume::Volume& volume,
                                    const std::vector<storage::ObjectInfo>& files, OnFailure on_failure,
                                    const LoadHooks& hooks) {
  const volume::Volume ahead = volume::ReadingAhead(transaction.GetLake(), volume, files);
  const bool in_order = OrderMatters(copy, *transaction.GetTable(copy.table));
  std::vector<LoadUnit> units;
  units.reserve(files.size());
  for (const storage::ObjectInfo& file : files) {
    units.push_back(UnitOf(transaction.GetLake().Engine(), ahead, file, copy.source.format));
    if (in_order) units.back().lane = "";
  }
  FeedTracker tracker(transaction, copy, volume.location);
  std::vector<LoadOutcome> outcomes = Stage(transaction, copy, units, on_failure, tracker, hooks);
  tracker.SaveOnCommit();
  return outcomes;
}

std::vector<LoadOutcome> RunCopy(table::Transaction& transaction, const Copy& copy, const LoadHooks& hooks) {
  if (!copy.source.kafka.empty()) return kafka::CopyFromKafka(transaction, copy, hooks);
  const table::Lake& lake = transaction.GetLake();
  const ObjectId id = transaction.GetTable(copy.table)->record.id;
  const volume::Volume volume = volume::GetVolume(transaction, copy.source.volume);
  std::vector<storage::ObjectInfo> files = volume::ListFiles(lake, volume, copy.source.choice);
  source::SortFiles(copy.source.format, files);
  for (const storage::ObjectInfo& file : files) {
    if (volume.store->IsBeingWritten(file.url)) {
      throw UnavailableError("{} is still being written; try again when it is whole", volume.NameOf(file.url));
    }
  }
  if (const auto doubt = source::FindAmbiguousOrder(transaction, copy, volume, files, files, hooks)) {
    throw InputError("{}; set the option 'order' to 'name' or to 'modified'", doubt->reason);
  }
  if (copy.overwrite) transaction.Truncate(id, "COPY OVERWRITE");
  const std::vector<LoadOutcome> outcomes = StageFiles(transaction, copy, volume, files, OnFailure::kThrow, hooks);
  if (copy.overwrite && std::ranges::count(outcomes, kLoaded, &LoadOutcome::status) == 0) {
    throw InputError("COPY OVERWRITE found no file that it could load in {}; to empty the table, use TRUNCATE",
                     volume.location);
  }
  RecordLoads(transaction, copy, outcomes, {});
  if (copy.purge) {
    transaction.AfterCommit([&lake, id, volume, files = LoadedFiles(outcomes)] { Purge(lake, id, volume, files); });
  }
  return outcomes;
}

}  // namespace moulin::load
