#include "connector/pipe.h"

#include "catalog/json_encoding.h"
#include "common/format.h"
#include "common/text/text.h"
#include "compute/jobs.h"
#include "connector/sink.h"
#include "connector/source.h"
#include "format/bytes/characters.h"
#include "load/table_state.h"
#include "volume/roots.h"

namespace moulin::connector {

using catalog::ObjectKind;

NLOHMANN_JSON_SERIALIZE_ENUM(BlockKind, {{BlockKind::kStatement, "statement"},
                                         {BlockKind::kBadFile, "bad-file"},
                                         {BlockKind::kOpenFile, "open-file"},
                                         {BlockKind::kOrder, "order"},
                                         {BlockKind::kBadMessage, "bad-message"},
                                         {BlockKind::kLostMessages, "lost-messages"},
                                         {BlockKind::kLostLog, "lost-log"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Block, kind, place, offset, reason, conditions, since)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PipeState, source_type, sink_type, statement, database, creator,
                                                comment, options, confined, roots, input, output, table, origin,
                                                columns, purge, continue_on_error, schema_evolution, query,
                                                output_format, sink_address, checkpoints_moved, paused,
                                                failures_in_a_row, invalid_reason, time_zone, settings, named,
                                                invalid_since, blocks, outage, outage_since)

namespace {

Properties ParseHints(const std::string& text) {
  Properties hints;
  if (Trim(text).empty()) return hints;
  const auto object = nlohmann::json::parse(text, nullptr, false);
  if (!object.is_object() || std::ranges::any_of(object, [](const auto& value) { return value.is_structured(); })) {
    throw InputError(R"({} takes a JSON object of plain values, such as '{{"name": "value"}}')", kHintsOption);
  }
  for (const auto& [name, value] : object.items()) {
    hints[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return hints;
}

}  // namespace

Pipe Pipe::From(catalog::ObjectRecord record) {
  auto state = catalog::FromJson<PipeState>(record.definition, "pipe " + record.name.ToString());
  return {std::move(record), std::move(state)};
}

catalog::ObjectRecord Pipe::Encoded() const {
  catalog::ObjectRecord encoded = record;
  encoded.definition = catalog::ToJson(state);
  return encoded;
}

std::string Pipe::Status() const {
  if (!state.invalid_reason.empty()) return "INVALID";
  if (state.paused) return "PAUSED";
  return state.blocks.empty() ? "RUNNING" : "BLOCKED";
}

std::string Pipe::Reason() const {
  if (!state.invalid_reason.empty()) return state.invalid_reason;
  std::vector<std::string> reasons;
  reasons.reserve(state.blocks.size());
  for (const Block& block : state.blocks) {
    reasons.push_back(Formatted("{}. To go on, {}", block.reason, RemedyFor(block, record.name)));
  }
  return Join(reasons, "\n");
}

PipeOptions Pipe::Options() const {
  constexpr Millis kShortestInterval = 50;
  PipeOptions options{.interval_given = state.options.contains(kIntervalOption)};
  for (const auto& [name, value] : state.options) {
    if (name == kIntervalOption) options.interval = std::max(ParseDuration(name, value, kSecond), kShortestInterval);
    if (name == kDelayOption) options.initial_delay = ParseDuration(name, value, kSecond);
    if (name == kMostFailuresOption) options.most_failures = ParseNumber(name, value, 0);
    if (name == kClusterOption) options.cluster = value;
    if (name == kHintsOption) options.hints = ParseHints(value);
  }
  return options;
}

bool Pipe::MayUse(const table::Lake& lake, const std::string& url) const {
  return !state.confined || volume::IsUnderRoots(lake, state.roots, url);
}

volume::Volume Pipe::OpenVolume(table::Transaction& transaction) const {
  volume::Volume volume = volume::GetVolume(transaction, Loads() ? state.input : state.output);
  if (MayUse(transaction.GetLake(), volume.location)) return volume;
  throw InputError("a remote client made pipe {}, and {} is outside the folders that it was allowed", Name(),
                   volume.location);
}

load::Copy CopyOf(table::Transaction& transaction, const Pipe& pipe) {
  const PipeState& state = pipe.state;
  // If the table was dropped, one that has been created under its name takes over.
  const table::TablePtr table = transaction.FindTable(state.table);
  load::Origin source = load::DecodeOrigin(state.origin);
  if (const std::string order = PropertyOr(state.options, kOrderOption); !order.empty())
    source.format.options["order"] = order;
  return {table ? table->record.name : state.output,
          state.columns,
          std::move(source),
          false,
          state.purge,
          state.continue_on_error,
          state.schema_evolution,
          state.query};
}

std::vector<Pipe> AllPipes(table::Transaction& transaction) {
  std::vector<Pipe> pipes;
  for (catalog::ObjectRecord& record : transaction.GetObjects().List(ObjectKind::kPipe)) {
    pipes.push_back(Pipe::From(std::move(record)));
  }
  return pipes;
}

std::vector<Pipe> PipesUsing(table::Transaction& transaction, const catalog::ObjectRecord& object) {
  std::vector<Pipe> pipes = AllPipes(transaction);
  std::erase_if(pipes, [&](const Pipe& pipe) {
    const PipeState& state = pipe.state;
    const bool reads = SourceOf(state).reads == object.kind && table::SameName(state.input, object.name);
    const bool writes =
        !pipe.Loads() && SinkOf(state).writes == object.kind && table::SameName(state.output, object.name);
    return !reads && !writes;
  });
  return pipes;
}

BatchSummary BatchOf(const std::vector<load::LoadOutcome>& outcomes) {
  BatchSummary batch;
  for (const load::LoadOutcome& outcome : outcomes) {
    if (outcome.status == load::kLoadFailed && batch.error.empty()) batch.error = outcome.error;
    batch.input_bytes += outcome.file.size;
    batch.rows += outcome.rows_loaded;
  }
  return batch;
}

catalog::JobRecord JobOf(const Pipe& pipe, Millis now) {
  return {.type = "PIPE",
          .text = pipe.state.statement,
          .started_at = now,
          .cluster = pipe.Options().cluster,
          .tag = Formatted("pipe.moulin.{}.{}", pipe.record.name.db, pipe.record.name.name)};
}

void NoteBatch(table::Transaction& transaction, Pipe pipe, const BatchSummary& batch) {
  const std::string& error = batch.error;
  catalog::JobRecord job = JobOf(pipe, transaction.GetObjects().Now());
  job.input_bytes = batch.input_bytes;
  job.rows = batch.rows;
  job.error = error;
  compute::RecordJob(transaction, std::move(job));
  PipeState& state = pipe.state;
  const bool counts = !error.empty() && !batch.waits;
  state.failures_in_a_row = counts ? state.failures_in_a_row + 1 : 0;
  if (counts && state.failures_in_a_row >= pipe.Options().most_failures) {
    state.invalid_reason = Formatted("{} in a row failed, the last with: {}",
                                     Counted(state.failures_in_a_row, "batch", "batches"), ValidUtf8(error));
    state.invalid_since = transaction.GetObjects().Now();
  }
  SavePipe(transaction, pipe);
}

void SavePipe(table::Transaction& transaction, const Pipe& pipe) {
  transaction.OnCommit([encoded = pipe.Encoded()](catalog::Writer& writer, table::CommitInfo& /*info*/) {
    const auto stored = writer.FindObject(encoded.id);
    if (!stored || stored->version != encoded.version || stored->definition != encoded.definition)
      writer.PutObject(encoded);
  });
}

bool SetBlock(Pipe& pipe, Block block, Millis now) {
  // It is shown in lists, and may quote a whole row.
  constexpr size_t kLongestReason = 2000;
  block.reason = format::Printable(block.reason, kLongestReason);
  std::vector<Block>& blocks = pipe.state.blocks;
  const auto known = std::ranges::find(blocks, block.place, &Block::place);
  block.since = known != blocks.end() && known->offset == block.offset ? known->since : now;
  if (known != blocks.end()) return std::exchange(*known, block) != block;
  blocks.push_back(std::move(block));
  return true;
}

const Block* BlockAt(const Pipe& pipe, const std::string& place) {
  const auto found = std::ranges::find(pipe.state.blocks, place, &Block::place);
  return found == pipe.state.blocks.end() ? nullptr : &*found;
}

std::string Conditions(table::Transaction& transaction, const Pipe& pipe) {
  const auto of = [&](const table::Table& table) {
    const table::Definition& definition = table.definition;
    return catalog::ToJson(std::tuple(pipe.record.id, pipe.state.options, table.record.id,
                                      iceberg::EncodeSchema({.fields = definition.columns}), definition.key,
                                      definition.properties, definition.defaults, definition.json));
  };
  if (!pipe.LoadsDatabase()) return load::Fingerprint(of(*transaction.GetTable(CopyOf(transaction, pipe).table)));
  // A database's tables are many. Its first block so gets one more try.
  if (pipe.state.blocks.empty()) return "";
  std::string all = std::to_string(pipe.record.id.value);
  for (const catalog::TableRecord& table : transaction.Tables()) {
    try {
      if (table.name.db == pipe.state.output.db) all += of(*transaction.FindTable(table.id));
    } catch (const CorruptError&) {
      // If the pipe needs that table, it says so. Its repair then changes the fingerprint.
    }
  }
  return load::Fingerprint(all);
}

std::optional<Pipe> FindRunningPipe(table::Transaction& transaction, ObjectId id, bool asked_for) {
  std::optional<Pipe> pipe = FindPipe(transaction, id);
  return pipe && pipe->state.invalid_reason.empty() && (asked_for || !pipe->state.paused) ? pipe : std::nullopt;
}

std::optional<Pipe> FindPipe(table::Transaction& transaction, ObjectId id) {
  auto record = transaction.GetObjects().Find(id);
  return record ? std::optional(Pipe::From(std::move(*record))) : std::nullopt;
}

std::unique_ptr<catalog::Lease> TakePipeLock(const table::Lake& lake, ObjectId pipe, bool wait) {
  return lake.Catalog().TakeLock(Formatted("{:016x}.pipe", pipe.value), wait);
}

}  // namespace moulin::connector
