#include "load/copy.h"

#include "format/file_reader.h"
#include "load/ledger/ledger.h"
#include "load/query_names.h"
#include "load/stage/stage.h"
#include "source/files/file_order.h"
#include "source/kafka/kafka.h"
#include "table/model/change_columns.h"
#include "volume/read_ahead.h"

namespace moulin::pipe {
namespace {

/// Hands an open file to `work`. Throws UnavailableError, whatever `work` made of it, if it changed meanwhile.
template <typename Work>
auto WithUnchanged(const Volume& volume, const storage::ObjectInfo& file, const Work& work) {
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

Portion PortionOf(columnar::Engine& engine, const Volume& volume, const storage::ObjectInfo& file,
                  const FileFormat& format) {
  const std::string name = volume.NameOf(file.url);
  return {file, name,
          [&, name](const FeedRules& rules) {
            return WithUnchanged(volume, file,
                                 [&](auto& object) { return DescribeFile(engine, object, name, format, rules); });
          },
          [&, name](const LoadTarget& target, const ReadOptions& options) {
            return WithUnchanged(volume, file,
                                 [&](auto& object) { return ReadFile(engine, object, name, format, target, options); });
          }};
}

}  // namespace

LoadTarget TargetOf(const table::Definition& definition, const std::vector<std::string>& columns) {
  LoadTarget target{.key = {definition.key.begin(), definition.key.end()}, .json = definition.json, .for_table = true};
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
  const FileFormat& format = copy.source.format;
  return table.definition.HasKey() || IsChangeFormat(format) || format.options.contains("action_column") ||
         iceberg::FindField(format.declared, table::ActionField().name) != nullptr ||
         (!copy.query.empty() && QueryNames(copy.query).Mentions(table::ActionField().name));
}

std::vector<FileOutcome> StageFiles(table::Transaction& transaction, const Copy& copy, const Volume& volume,
                                    const std::vector<storage::ObjectInfo>& files, OnFailure on_failure,
                                    const LoadHooks& hooks) {
  const Volume ahead = ReadingAhead(transaction.GetLake(), volume, files);
  const bool in_order = OrderMatters(copy, *transaction.GetTable(copy.table));
  std::vector<Portion> portions;
  portions.reserve(files.size());
  for (const storage::ObjectInfo& file : files) {
    portions.push_back(PortionOf(transaction.GetLake().Engine(), ahead, file, copy.source.format));
    if (in_order) portions.back().lane = "";
  }
  Follower follower(transaction, copy, volume.location);
  std::vector<FileOutcome> outcomes = Stage(transaction, copy, portions, on_failure, follower, hooks);
  follower.SaveOnCommit();
  return outcomes;
}

std::vector<FileOutcome> RunCopy(table::Transaction& transaction, const Copy& copy, const LoadHooks& hooks) {
  if (!copy.source.kafka.empty()) return CopyFromKafka(transaction, copy, hooks);
  const table::Lake& lake = transaction.GetLake();
  const ObjectId id = transaction.GetTable(copy.table)->record.id;
  const Volume volume = GetVolume(transaction, copy.source.volume);
  std::vector<storage::ObjectInfo> files = ListFiles(lake, volume, copy.source.choice);
  SortFiles(copy.source.format, files);
  for (const storage::ObjectInfo& file : files) {
    if (volume.store->IsBeingWritten(file.url)) {
      throw UnavailableError("{} is still being written; try again when it is whole", volume.NameOf(file.url));
    }
  }
  if (const auto doubt = FindDoubtOfOrder(transaction, copy, volume, files, files, hooks)) {
    throw InputError("{}; set the option 'order' to 'name' or to 'modified'", doubt->reason);
  }
  if (copy.overwrite) transaction.Truncate(id, "COPY OVERWRITE");
  const std::vector<FileOutcome> outcomes = StageFiles(transaction, copy, volume, files, OnFailure::kThrow, hooks);
  if (copy.overwrite && std::ranges::count(outcomes, kLoaded, &FileOutcome::status) == 0) {
    throw InputError("COPY OVERWRITE found no file that it could load in {}; to empty the table, use TRUNCATE",
                     volume.location);
  }
  RecordLoads(transaction, copy, outcomes, {});
  if (copy.purge) {
    transaction.AfterCommit([&lake, id, volume, files = LoadedFiles(outcomes)] { Purge(lake, id, volume, files); });
  }
  return outcomes;
}

}  // namespace moulin::pipe
